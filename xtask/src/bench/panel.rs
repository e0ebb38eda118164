//! The panel and the `log` commands, on a long history of real commands.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, BufWriter, Read, Write},
    iter,
    net::TcpStream,
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use approval_core::Action;
use serde_json::{Value, json};
use twox_hash::XxHash3_64;

use super::{
    Bench,
    measure::{Samples, measure_peak_memory, peak_resident},
    row::{Figure, Row, Target},
};

const REQUESTS_PER_SESSION: usize = 100;
const RUN_COUNT: usize = 5;
const ANSWER_COUNT: usize = 40;
const TIME_TARGET: Target = Target::AtMost(Figure::Time(Duration::from_secs(1)));
const MEMORY_TARGET: Target = Target::AtMost(Figure::mebibytes(100));

pub fn rows(bench: &Bench) -> anyhow::Result<Vec<Row>> {
    let cases = fs::read_to_string(bench.shared.join("cases/real-commands.jsonl"))?;
    let parse_command = |line| {
        Ok(serde_json::from_str::<Value>(line)?["command"]
            .as_str()
            .context("no command")?
            .to_owned())
    };
    let commands: Vec<String> = cases.lines().map(parse_command).collect::<anyhow::Result<_>>()?;

    let mut rows = Vec::new();
    for sessions in [100, 1000] {
        let requests = sessions * REQUESTS_PER_SESSION;
        let (home, single) = (bench.scratch()?, bench.scratch()?);
        write_history(home.path(), sessions, REQUESTS_PER_SESSION, &commands)?;
        let size = format!("{sessions} sessions, {requests} decisions");
        rows.extend(measure_panel(bench, home.path(), &size, requests)?);
        for name in ["stats", "list"] {
            rows.extend(measure_command(
                bench.countersign(home.path()).args(["log", name]),
                &format!("`log {name}`, {size}"),
                name == "stats",
            )?);
        }
        write_history(single.path(), 1, requests, &commands)?;
        let label = format!("`log show`, one session of {requests} decisions");
        rows.extend(measure_command(
            bench.countersign(single.path()).args(["log", "show", "s0"]),
            &label,
            false,
        )?);
    }
    rows.push(measure_answer(bench)?);
    Ok(rows)
}

/// From the POST that a click sends to the exit of the waiting process, which includes its sync.
fn measure_answer(bench: &Bench) -> anyhow::Result<Row> {
    let (home, workspace) = (bench.scratch()?, bench.scratch()?);
    let settings = "approval: {inboxWaitMs: 60000}\nauto-approval: {judgeProvider: none}\n";
    fs::write(home.path().join("settings.yaml"), settings)?;
    let panel = Panel::start(bench.countersign(home.path()))?;
    let measure_once = |_| {
        let mut command = bench.countersign(home.path());
        command.args(["review", "make deploy"]).current_dir(workspace.path());
        let mut review = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn()?;
        let card = loop {
            let inbox: Value = serde_json::from_str(&panel.get("/api/inbox", "")?)?;
            if let Some(card) = inbox["cards"].get(0) {
                break card.clone();
            }
            ensure!(review.try_wait()?.is_none(), "`review` did not wait for the inbox");
        };
        let answer = json!({ "id": card["id"], "nonce": card["nonce"], "outcome": "allowed-once" });
        let start = Instant::now();
        panel.send_request("POST /api/answer", "", &answer.to_string())?;
        ensure!(review.wait()?.success(), "the answer granted nothing");
        Ok(start.elapsed())
    };
    let samples: Samples = (0..ANSWER_COUNT).map(measure_once).collect::<anyhow::Result<_>>()?;
    let row = Row::new("an answer from the inbox reaches the agent, p95", samples.percentile(95));
    Ok(row.target(Target::AtMost(Figure::Time(Duration::from_millis(100)))))
}

fn measure_command(
    command: &mut Command,
    label: &str,
    has_target: bool,
) -> anyhow::Result<[Row; 2]> {
    let time = Row::new(label, Samples::measure_process(RUN_COUNT, command, b"", 0)?.median());
    let memory = Row::new(format!("{label}: peak memory"), measure_peak_memory(command)?);
    Ok(if has_target {
        [time.target(TIME_TARGET), memory.target(MEMORY_TARGET)]
    } else {
        [time, memory]
    })
}

/// First paint runs from the start of the process to the last byte of all that the page draws from.
fn measure_panel(
    bench: &Bench,
    home: &Path,
    size: &str,
    requests: usize,
) -> anyhow::Result<Vec<Row>> {
    let mut panels = Vec::new();
    let paint = Samples::measure(RUN_COUNT, || {
        let panel = Panel::start(bench.countersign(home))?;
        panel.load_page()?;
        let view: Value = serde_json::from_str(&panel.get("/api/view", "")?)?;
        ensure!(view["statistics"]["seen"] == requests, "the panel shows {}", view["statistics"]);
        panels.push(panel);
        Ok(())
    })?;
    let panel = panels.pop().context("there was a run")?;
    let update = Samples::measure(RUN_COUNT, || panel.get("/api/view", "").map(drop))?;
    let mut words = ["fix", "test", "git", "cargo", "nowhere"].into_iter().cycle();
    let search = Samples::measure(RUN_COUNT, || {
        panel.get("/api/view", &format!("search={}", words.next().unwrap_or_default())).map(drop)
    })?;
    Ok(vec![
        Row::new(format!("first paint, {size}"), paint.median()).target(TIME_TARGET),
        Row::new(format!("an update of the page, {size}"), update.median()),
        Row::new(format!("a new search, {size}"), search.median()),
        Row::new(format!("panel, {size}: peak memory"), peak_resident(panel.child.id())?)
            .target(MEMORY_TARGET),
    ])
}

struct Panel {
    child: Child,
    host: String,
    token: String,
}

impl Panel {
    fn start(mut command: Command) -> anyhow::Result<Self> {
        let mut child = command
            .args(["panel", "--no-open"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let mut url = String::new();
        BufReader::new(child.stdout.take().context("stdout is piped")?).read_line(&mut url)?;
        let (host, token) = url
            .trim()
            .trim_start_matches("http://")
            .split_once("/?token=")
            .context("the panel printed no address")?;
        Ok(Self { host: host.to_owned(), token: token.to_owned(), child })
    }

    fn get(&self, path: &str, query: &str) -> anyhow::Result<String> {
        self.send_request(&format!("GET {path}"), query, "")
    }

    fn send_request(&self, route: &str, query: &str, body: &str) -> anyhow::Result<String> {
        let Self { host, token, .. } = self;
        let mut stream = TcpStream::connect(host)?;
        let headers = format!(
            "Host: {host}\r\nOrigin: http://{host}\r\nContent-Type: application/json\r\nContent-Length: {}",
            body.len()
        );
        let request = format!("{route}?token={token}&{query} HTTP/1.0\r\n{headers}\r\n\r\n{body}");
        stream.write_all(request.as_bytes())?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply)?;
        let (head, body) = reply.split_once("\r\n\r\n").context("the reply has no body")?;
        ensure!(head.starts_with("HTTP/1.0 20"), "{route}: {head}");
        Ok(body.to_owned())
    }

    /// Fetches the page and every file that it links to, directly or not.
    fn load_page(&self) -> anyhow::Result<()> {
        let (mut paths, mut fetched) = (vec!["/".to_owned()], 0);
        while let Some(path) = paths.get(fetched) {
            let text = self.get(path, "")?;
            for before in text.split("?token=").collect::<Vec<_>>().into_iter().rev().skip(1) {
                let link = before[before.rfind('/').context("a link has a slash")?..].to_owned();
                if !paths.contains(&link) {
                    paths.push(link);
                }
            }
            fetched += 1;
        }
        Ok(())
    }
}

impl Drop for Panel {
    fn drop(&mut self) {
        if let Err(error) = self.child.kill().and_then(|()| self.child.wait()) {
            eprintln!("cannot stop the panel: {error}");
        }
    }
}

/// Writes the files directly: going through the service would take a sync for every decision.
fn write_history(
    home: &Path,
    sessions: usize,
    requests: usize,
    commands: &[String],
) -> anyhow::Result<()> {
    fs::create_dir(home.join("sessions"))?;
    let (mut commands, mut time) = (commands.iter().cycle(), 1_750_000_000_000_i64);
    for number in 0..sessions {
        let (id, workspace) = (format!("s{number}"), format!("/code/project-{}", number % 20));
        let header = json!({
            "type": "session", "version": 1, "writer": "countersign", "id": id, "createdAt": time,
            "cwd": workspace, "agent": "opencode", "delegationDepth": 0,
        });
        let events = commands
            .by_ref()
            .take(requests)
            .enumerate()
            .flat_map(|(index, command)| build_request_events(index, command, &workspace));
        let events = iter::once(("turn/start", json!({ "turn": 1 }))).chain(events);
        let lines = events.enumerate().map(|(seq, (kind, data))| {
            time += 4000;
            json!({ "type": kind, "seq": seq, "time": time, "data": data })
        });
        let mut file = BufWriter::new(File::create(home.join(format!("sessions/{id}.jsonl")))?);
        let mut sum = 0;
        for line in iter::once(header).chain(lines) {
            let mut body = line.to_string();
            body.pop();
            sum = XxHash3_64::oneshot_with_seed(sum, body.as_bytes());
            writeln!(file, r#"{body},"sum":"{sum:016x}"}}"#)?;
        }
        file.flush()?;
    }
    Ok(())
}

/// What a proxy logs around one request. Of ten, four are screened, five judged and one is the person's.
fn build_request_events(
    index: usize,
    command: &str,
    workspace: &str,
) -> Vec<(&'static str, Value)> {
    let (id, call) = (format!("{index:036}"), format!("call_{index:024}"));
    let build_text = |words: &str, times| json!([{ "type": "text", "text": words.repeat(times) }]);
    let arguments = json!({ "command": command, "description": "Check the state of the work" });
    let action = Action { arguments: arguments.clone(), ..Action::shell(command, workspace) };
    let rationale =
        "It is a routine step of the task that the user set, and it stays inside the workspace.";
    let by = match index % 10 {
        0..4 => "screen",
        4..9 => "judge",
        _ => "human",
    };
    let mut events = vec![
        ("assistant/message", json!({ "content": build_text("I will look at that next. ", 4) })),
        (
            "tool/call",
            json!({ "callId": call, "name": "bash", "arguments": arguments.to_string() }),
        ),
        (
            "approval/asked",
            json!({ "id": id, "toolName": "bash", "callId": call, "action": action }),
        ),
    ];
    if by != "screen" {
        let outcome = if by == "judge" { "allow" } else { "deny" };
        let verdict = json!({ "risk_level": "low", "user_authorization": "medium", "outcome": outcome, "rationale": rationale });
        let tokens = json!({ "input": 3100, "output": 60, "cached": 2800 });
        events.push(("review/start", json!({ "id": id, "model": "small-judge" })));
        events.push(("guardian/review", json!({ "id": id, "verdict": verdict, "steps": 1, "model": "small-judge", "durationMs": 600 + index % 900, "tokens": tokens })));
    }
    events.push((
        "approval/decided",
        json!({ "id": id, "outcome": "allowed-once", "by": by, "reason": rationale }),
    ));
    events.push(("tool/result", json!({ "callId": call, "content": build_text("a line of the command's output\n", 16), "isError": false })));
    events
}
