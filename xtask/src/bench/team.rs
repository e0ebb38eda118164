//! The PostgreSQL store and the team server, beside bare SQL on the same throwaway database.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use approval_core::{
    Action, Decider, Event, Header, Outcome, Payload, Place, Request, Seq, Service, Timestamp,
    testing,
};
use approval_server::{Role, Server};
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use postgres_fixture::Postgres;
use serde_json::{Value, json};
use session_log::{LineCodec, Store};
use session_log_postgres::{PostgresStore, ReplicaBatch};
use team_client::protocol::EVENTS_PATH;

use super::{
    Bench,
    measure::{Samples, peak_resident},
    row::{Figure, Row, Target},
};

const SAMPLE_COUNT: usize = 300;
const MACHINE_COUNT: usize = 200;
const BATCHES_PER_MACHINE: usize = 10;
const EVENTS_PER_BATCH: usize = 50;
const INGESTION_ROUNDS: usize = 5;
const HISTORY_SESSION_COUNT: usize = 2000;
const HISTORY_DECISIONS_PER_SESSION: usize = 500;

const BARE_INSERT: &str = "INSERT INTO countersign_events \
    SELECT $1, $2 + number - 1, line FROM unnest($3::text[]) WITH ORDINALITY AS batch (line, number)";

pub fn rows(bench: &Bench) -> anyhow::Result<Vec<Row>> {
    let postgres = Postgres::start()?;
    let runtime = tokio::runtime::Runtime::new()?;
    let mut rows = vec![measure_request(&postgres)?];
    rows.extend(runtime.block_on(measure_ingestion(bench, &postgres))?);
    rows.push(runtime.block_on(measure_hook(bench, &postgres))?);
    rows.extend(runtime.block_on(measure_first_paint(bench, &postgres))?);
    Ok(rows)
}

/// A server process on a database of its own.
struct Deployment {
    store: PostgresStore,
    library: Server,
    process: Child,
    url: String,
    http: reqwest::Client,
}

impl Deployment {
    async fn start(bench: &Bench, database_url: &str) -> anyhow::Result<Self> {
        let store = PostgresStore::connect(database_url)?;
        let library = Server::open(store.clone()).await?;
        let mut command = Command::new(&bench.binary);
        command.args(["serve", "--listen", "127.0.0.1:0", "--database-url", database_url]);
        let mut process = command.stdout(Stdio::piped()).spawn()?;
        let stdout = process.stdout.take().context("stdout is piped")?;
        let url =
            BufReader::new(stdout).lines().next().context("the server printed no address")??;
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        Ok(Self { store, library, process, url, http })
    }

    async fn create_token(&self, name: &str, role: Role) -> anyhow::Result<String> {
        Ok(self.library.tokens().create_token(&name.parse()?, role).await?)
    }

    async fn fetch_text(&self, path: &str, token: &str) -> anyhow::Result<String> {
        let response =
            self.http.get(format!("{}{path}", self.url)).bearer_auth(token).send().await?;
        Ok(response.error_for_status()?.text().await?)
    }
}

impl Drop for Deployment {
    fn drop(&mut self) {
        if let Err(error) = self.process.kill().and_then(|()| self.process.wait()) {
            eprintln!("cannot stop the server: {error}");
        }
    }
}

fn create_request() -> Request {
    Request::about("bash", Action::shell("git status --short", "/code/project"))
}

/// A header line, then one `turn/start` and audit pairs, `event_count` events in all.
fn generate_log(id: &str, event_count: usize) -> anyhow::Result<Vec<String>> {
    const START: i64 = 1_750_000_000_000;
    let (mut codec, header) = LineCodec::encode_header(&Header::new(id.into(), Timestamp(START)))?;
    let action = serde_json::to_string(&create_request().action)?;
    let mut lines = vec![header];
    for seq in 0..event_count as u64 {
        let id = format!("{:036}", seq.div_ceil(2));
        let (name, data) = match seq {
            0 => ("turn/start", r#"{"turn":1}"#.to_owned()),
            _ if seq % 2 == 1 => (
                "approval/asked",
                format!(r#"{{"id":"{id}","toolName":"bash","action":{action}}}"#),
            ),
            _ => (
                "approval/decided",
                format!(r#"{{"id":"{id}","outcome":"allowed-once","by":"screen"}}"#),
            ),
        };
        let time = Timestamp(START + 4000 * seq.cast_signed());
        lines.push(codec.encode_event(&Event {
            seq: Seq(seq),
            time,
            payload: Payload::decode(name, &data)?,
        })?);
    }
    Ok(lines)
}

/// Alternates the two, so that a load spike slows both alike, and returns their medians.
fn measure_interleaved(
    mut work: impl FnMut(bool) -> anyhow::Result<()>,
) -> anyhow::Result<[Duration; 2]> {
    let mut times = [Vec::new(), Vec::new()];
    for index in 0..2 * SAMPLE_COUNT {
        times[index % 2].push(Samples::measure(1, || work(index % 2 == 0))?.median());
    }
    Ok(times.map(|times| Samples::from_iter(times).median()))
}

fn measure_request(postgres: &Postgres) -> anyhow::Result<Row> {
    let store = PostgresStore::connect(&postgres.create_database()?)?;
    let session = store.create(Header::new("bench".into(), store.now()))?;
    session.start_turn()?;
    let service = Service::new(Default::default());
    service.add(Place::AUTOMATIC, testing::Always::decides(Outcome::AllowedOnce, Decider::Screen));
    let (lines, mut seq) = (generate_log("bare", 3)?.split_off(2), 0_i64);
    let [ours, bare] = measure_interleaved(|is_ours| {
        futures::executor::block_on(async {
            if is_ours {
                ensure!(
                    service.request(&session, create_request()).await?.outcome()
                        == Outcome::AllowedOnce
                );
            } else {
                seq += 2;
                store.database().query(BARE_INSERT, &[&-1_i64, &seq, &lines]).await?;
            }
            Ok(())
        })
    })?;
    let row = Row::new("a durable request on PostgreSQL", ours);
    Ok(row.with_baseline("one INSERT and COMMIT of its two rows", bare).target(Target::Within(1.5)))
}

async fn measure_ingestion(bench: &Bench, postgres: &Postgres) -> anyhow::Result<[Row; 2]> {
    let server = &Deployment::start(bench, &postgres.create_database()?).await?;
    let log = generate_log("same", BATCHES_PER_MACHINE * EVENTS_PER_BATCH)?;
    let batches =
        &Vec::from_iter((0..).step_by(EVENTS_PER_BATCH).zip(log[1..].chunks(EVENTS_PER_BATCH)));
    let bodies = &Vec::from_iter(
        batches.iter().map(|(seq, lines)| (seq, format!("{}\n{}\n", log[0], lines.join("\n")))),
    );
    let names = Vec::from_iter((0..MACHINE_COUNT).map(|number| format!("machine{number}")));
    let tokens =
        try_join_all(names.iter().map(|name| server.create_token(name, Role::Machine))).await?;

    let send_batches = async |token: &String, generation: i64| {
        for (seq, body) in bodies {
            let url =
                format!("{}{EVENTS_PATH}?generation={generation}&from={seq}&live=true", server.url);
            let request = server.http.post(url).bearer_auth(token).body(body.clone());
            request.send().await?.error_for_status()?.bytes().await?;
        }
        anyhow::Ok(())
    };
    let insert_batches = async |key: i64| {
        for (seq, lines) in batches {
            let seq: &i64 = seq;
            server.store.database().query(BARE_INSERT, &[&-key, seq, lines]).await?;
        }
        anyhow::Ok(())
    };
    // The median leaves out the first round, which also opens the connections.
    let (mut ours, mut bare) = (Vec::new(), Vec::new());
    for round in 0..INGESTION_ROUNDS as i64 {
        let started = Instant::now();
        try_join_all(tokens.iter().map(|token| send_batches(token, round))).await?;
        ours.push(started.elapsed());
        let (started, first_key) = (Instant::now(), round * MACHINE_COUNT as i64 + 1);
        try_join_all((first_key..).take(MACHINE_COUNT).map(insert_batches)).await?;
        bare.push(started.elapsed());
    }
    let [ours, bare] = [ours, bare].map(|times| Samples::from_iter(times).median());
    let event_count = MACHINE_COUNT * BATCHES_PER_MACHINE * EVENTS_PER_BATCH;
    ensure!(
        server.store.count_logs().await?.event_count == (INGESTION_ROUNDS * event_count) as u64,
        "events are missing"
    );
    let label = format!(
        "ingesting {event_count} events from {MACHINE_COUNT} machines, {EVENTS_PER_BATCH} to a batch"
    );
    Ok([
        Row::new(label, ours)
            .with_baseline("bare batched INSERTs", bare)
            .target(Target::Within(2.0)),
        Row::new("ingestion, per 1,000 events", ours / (event_count / 1000) as u32),
    ])
}

async fn measure_hook(bench: &Bench, postgres: &Postgres) -> anyhow::Result<Row> {
    let server = Deployment::start(bench, &postgres.create_database()?).await?;
    let token = server.create_token("laptop", Role::Machine).await?;
    let [with_team, without_team, workspace] =
        [bench.scratch()?, bench.scratch()?, bench.scratch()?];
    let rules = "auto-approval: { rules: { deny: [terraform destroy] } }\n";
    fs::write(
        with_team.path().join("settings.yaml"),
        format!("{rules}team: {{ url: '{}' }}\n", server.url),
    )?;
    fs::write(without_team.path().join("settings.yaml"), rules)?;
    let input = json!({
        "hook_event_name": "PreToolUse", "session_id": "s", "cwd": workspace.path(), "permission_mode": "default",
        "tool_name": "Bash", "tool_input": {"command": "ls -la"},
    });
    let input = input.to_string();
    let [ours, plain] = measure_interleaved(|has_team| {
        let mut hook = bench.countersign(if has_team { &with_team } else { &without_team }.path());
        hook.args(["hook", "claude-code"])
            .current_dir(workspace.path())
            .env("COUNTERSIGN_TEAM_TOKEN", &token);
        Samples::measure_process(1, &mut hook, input.as_bytes(), 0).map(drop)
    })?;
    ensure!(server.store.count_logs().await?.event_count > 0, "the hook's agent sent nothing");
    Ok(Row::new("a screened hook process with `team` set", ours)
        .with_baseline("without", plain)
        .target(Target::Within(1.1)))
}

async fn measure_first_paint(bench: &Bench, postgres: &Postgres) -> anyhow::Result<[Row; 4]> {
    let database_url = postgres.create_database()?;
    let store = &PostgresStore::connect(&database_url)?;
    let log = generate_log("same", 2 * HISTORY_DECISIONS_PER_SESSION + 1)?;
    let (header, lines) = (&log[0], &Vec::from_iter(log[1..].iter().map(String::as_str)));
    let appends = (0..HISTORY_SESSION_COUNT).map(async |number| {
        let (machine, generation) =
            (&format!("machine{}", number % MACHINE_COUNT), (number / MACHINE_COUNT) as i32);
        let batch = ReplicaBatch {
            machine,
            generation,
            header,
            first_seq: 0,
            lines,
            live_duration: Duration::ZERO,
        };
        store.append_replica(batch).await.map(drop)
    });
    stream::iter(appends).buffer_unordered(4).try_collect::<()>().await?;

    let decision_count = HISTORY_SESSION_COUNT * HISTORY_DECISIONS_PER_SESSION;
    let started = Instant::now();
    let server = Deployment::start(bench, &database_url).await?;
    let token = server.create_token("viewer", Role::Viewer).await?;
    let load_page = async || {
        for path in ["/", "/main.js", "/api/inbox"] {
            server.fetch_text(path, &token).await?;
        }
        anyhow::Ok(serde_json::from_str::<Value>(&server.fetch_text("/api/view", &token).await?)?)
    };
    let mut view = load_page().await?;
    let first_paint = started.elapsed();
    ensure!(view["page"]["rows"][0].is_object(), "the first page is empty");
    while view["unloadedCount"] != 0 {
        tokio::time::sleep(Duration::from_millis(500)).await;
        view = load_page().await?;
    }
    let indexing = started.elapsed();
    let mut times = Vec::new();
    for _ in 0..5 {
        let started = Instant::now();
        let statistics = load_page().await?["statistics"].take();
        times.push(started.elapsed());
        ensure!(statistics["seen"] == decision_count, "the panel shows {statistics}");
    }
    let target = Target::AtMost(Figure::Time(Duration::from_secs(1)));
    let label = format!("first paint from a running server, {decision_count} decisions");
    Ok([
        Row::new(label, Samples::from_iter(times).median()).target(target),
        Row::new("the same from the server's start, with the newest logs", first_paint)
            .target(target),
        Row::new("from the server's start until every log is read", indexing),
        Row::new("that server's peak memory", peak_resident(server.process.id())?),
    ])
}
