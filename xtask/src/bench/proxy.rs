//! The proxy beside a bare pipe relay, `cat | agent | cat`, with the same agent and client.

pub mod agent;
mod slow_store;

use std::{
    env, fs,
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use self::agent::Task;
use super::{
    Bench,
    measure::{self, Samples},
    row::{Figure, Row, Target},
};
use crate::project;

const UPDATES: usize = 100_000;
const SESSIONS: usize = 8;
const ROUNDS: usize = 7;

struct Client {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Client {
    fn start(
        command: &mut Command,
        workspace: &Path,
        session_count: usize,
    ) -> anyhow::Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output =
            BufReader::with_capacity(64 << 10, child.stdout.take().context("stdout is piped")?);
        let mut client = Self { child, output };
        for _ in 0..session_count {
            client.send_request("session/new", &json!({ "cwd": workspace, "mcpServers": [] }))?;
        }
        Ok(client)
    }

    /// Returns the result, and how many notifications came before it.
    fn send_request(&mut self, method: &str, params: &Value) -> anyhow::Result<(Value, usize)> {
        let request = json!({ "jsonrpc": "2.0", "id": 0, "method": method, "params": params });
        self.child
            .stdin
            .as_mut()
            .context("stdin is piped")?
            .write_all(format!("{request}\n").as_bytes())?;
        let (mut line, mut notifications) = (Vec::new(), 0);
        loop {
            ensure!(self.output.read_until(b'\n', &mut line)? > 0, "the agent ended early");
            if !line.starts_with(br#"{"jsonrpc":"2.0","method""#) {
                let mut response: Value = serde_json::from_slice(&line)?;
                ensure!(response.get("result").is_some(), "expected a response: {response}");
                return Ok((response["result"].take(), notifications));
            }
            notifications += 1;
            line.clear();
        }
    }

    fn send_prompt(&mut self, task: Task) -> anyhow::Result<(Value, usize)> {
        let prompt = json!([{ "type": "text", "text": json!(task).to_string() }]);
        self.send_request(
            "session/prompt",
            &json!({ "sessionId": agent::format_session_id(0), "prompt": prompt }),
        )
    }

    fn time_stream(&mut self, task: Task) -> anyhow::Result<Duration> {
        let start = Instant::now();
        let (_, updates) = self.send_prompt(task)?;
        ensure!(updates == UPDATES, "{updates} updates arrived");
        Ok(start.elapsed())
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // This ends its input first.
        if let Err(error) = self.child.wait() {
            eprintln!("cannot wait for the benchmark's child: {error}");
        }
    }
}

pub fn rows(bench: &Bench) -> anyhow::Result<Vec<Row>> {
    let (home, workspace) = (bench.scratch()?, bench.scratch()?);
    fs::write(workspace.path().join("notes.txt"), "alpha\n")?;
    project::capture_output(bench.countersign(home.path()).arg("init"))?;
    let agent = [env::current_exe()?.into_os_string(), "bench-agent".into()];
    let mut command = bench.countersign(home.path());
    let mut proxy =
        Client::start(command.args(["proxy", "--"]).args(&agent), workspace.path(), SESSIONS)?;
    let mut command = Command::new("sh");
    command.args(["-c", r#"cat | "$@" | cat"#, "sh"]).args(&agent);
    let mut relay = Client::start(&mut command, workspace.path(), SESSIONS)?;

    proxy.time_stream(Task::Chunks { count: UPDATES, sessions: 1, batched: false })?;
    let resident = Row::new("Resident after 100,000 updates", measure::resident(proxy.child.id())?)
        .target(Target::AtMost(Figure::mebibytes(15)));

    // Taking turns spreads the machine's noise over both.
    let mut compare =
        |name: &str, max_ratio: f64, time: &dyn Fn(&mut Client) -> anyhow::Result<Duration>| {
            let pairs = (0..ROUNDS).map(|_| Ok((time(&mut proxy)?, time(&mut relay)?)));
            let (ours, bare): (Vec<_>, Vec<_>) = pairs.collect::<anyhow::Result<_>>()?;
            let [ours, bare] = [ours, bare].map(|times| Samples::from_iter(times).median());
            anyhow::Ok(
                Row::new(name, ours)
                    .with_baseline("bare relay", bare)
                    .target(Target::Within(max_ratio)),
            )
        };
    let chunks = |sessions, batched| {
        move |client: &mut Client| {
            client.time_stream(Task::Chunks { count: UPDATES, sessions, batched })
        }
    };
    let mut rows = vec![
        compare("100,000 chunks, written one by one", 2.0, &chunks(1, false))?,
        compare("100,000 chunks, written in 64 KiB batches", 2.0, &chunks(1, true))?,
        compare("100,000 chunks of 8 sessions, interleaved", 2.0, &chunks(SESSIONS, false))?,
        compare("100,000 tool calls", 5.0, &|client| {
            client.time_stream(Task::Calls { count: UPDATES })
        })?,
        compare("Round trip of a request", 2.0, &|client| {
            Ok(Samples::measure(1000, || {
                client.send_request("session/list", &json!({})).map(drop)
            })?
            .median())
        })?,
        compare("Round trip of a prompt, logged as a turn", 2.0, &|client| {
            Ok(Samples::measure(1000, || client.send_prompt(Task::Nothing).map(drop))?.median())
        })?,
    ];

    let (mut result, _) = proxy.send_prompt(Task::Requests { count: 2000 })?;
    let screened: Duration = serde_json::from_value(result["_meta"].take())?;
    let mut file = fs::File::create(home.path().join("floor"))?;
    let sync = Samples::measure(500, || {
        Ok(file.write_all(&[b'x'; 600]).and_then(|()| file.sync_data())?)
    })?
    .median();
    rows.push(
        Row::new("A screened request, sync included", screened)
            .with_baseline("one append and sync", sync)
            .target(Target::AtMost(Duration::from_millis(1).into())),
    );

    let final_resident = measure::resident(proxy.child.id())?;
    rows.extend([
        resident,
        Row::new("Resident after all of the above, 2.9 million updates", final_resident),
    ]);
    rows.push(measure_slow_store(workspace.path())?);
    Ok(rows)
}

/// One session's round trip while another waits for its store, beside the same with no store delay.
fn measure_slow_store(workspace: &Path) -> anyhow::Result<Row> {
    let measure_round_trip = |delay_ms: &str| {
        let mut command = Command::new(env::current_exe()?);
        command.arg("bench-agent").env(slow_store::DELAY_VARIABLE, delay_ms);
        let mut client = Client::start(&mut command, workspace, 2)?;
        let params = json!({ "sessionId": agent::format_session_id(0) });
        let samples = Samples::measure(20, || {
            client.send_request(agent::INTERLEAVE_METHOD, &params).map(drop)
        })?;
        anyhow::Ok(samples.median())
    };
    let name = "Round trip while another session waits for a store whose calls take 50 ms";
    Ok(Row::new(name, measure_round_trip("50")?)
        .with_baseline("no store delay", measure_round_trip("0")?)
        .target(Target::Within(2.0)))
}
