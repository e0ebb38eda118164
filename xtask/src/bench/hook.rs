//! All the hook processes of one tool call that the screen answers, beside the one hook of nah and
//! of safe-chains, and a hook process that the judge answers.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use approval_core::{Block, CallId, Header, Payload, ToolCall, ToolResult};
use serde_json::{Value, json};
use session_log::{JsonlStore, Store};

use super::{
    Bench,
    measure::Samples,
    row::{Row, Target},
};
use crate::project;

const NAH: &str = "0.11.0";
const SAFE_CHAINS: &str = "0.241.2";

/// All three approve each of these.
const COMMANDS: [&str; 4] = [
    "ls -la",
    "git status --short",
    "cat README.md | head -20",
    "grep -n fn src/main.rs && wc -l src/main.rs",
];

const ROUNDS: usize = 40;

/// The events of one approved call, in order, for each host. `true` marks the one that grants it.
const CLAUDE_CODE_EVENTS: &[(&str, bool)] =
    &[("PreToolUse", true), ("PostToolUse", false), ("PostToolBatch", false)];
const CODEX_EVENTS: &[(&str, bool)] =
    &[("PreToolUse", false), ("PermissionRequest", true), ("PostToolUse", false)];
const PEER_EVENTS: &[(&str, bool)] = &[("PreToolUse", true)];

/// Returns the input fields that vary with the case and the round.
type BuildFields = Box<dyn Fn(usize) -> Value>;

/// A program, its events, and the total time of each call's processes.
struct Hook {
    command: Command,
    events: &'static [(&'static str, bool)],
    build_fields: BuildFields,
    times: Vec<Duration>,
}

pub fn rows(bench: &Bench) -> anyhow::Result<Vec<Row>> {
    let scratch = bench.scratch()?;
    let [user, state, workspace] =
        ["user", "state", "workspace"].map(|name| scratch.path().join(name));
    for directory in [&user, &state, &workspace.join("src")] {
        fs::create_dir_all(directory)?;
    }
    fs::write(workspace.join("README.md"), "# A project\n")?;
    fs::write(workspace.join("src/main.rs"), "fn main() {}\n")?;
    project::run_command(Command::new("git").args(["init", "--quiet"]).arg(&workspace))?;
    fs::write(
        state.join("settings.yaml"),
        "auto-approval:\n  rules: { allow: [cargo test], deny: [terraform destroy] }\n",
    )?;
    write_session(&state, &workspace, "long", 10_000)?;
    let rollout = write_rollout(scratch.path())?;
    // Claude Code's hook finds no record of its own there, and so reads the whole tail.
    let transcript = rollout.clone();

    let create_hook =
        |mut command: Command, arguments: &[&str], events, build_fields: BuildFields| {
            command.args(arguments).current_dir(&workspace).env("HOME", &user);
            Hook { command, events, build_fields, times: Vec::new() }
        };
    let pins = [
        format!("--pin=HOME={}", user.display()),
        format!("--pin=COUNTERSIGN_HOME={}", state.display()),
    ];
    let create_ours = |host, events, build_fields| {
        create_hook(
            bench.countersign(&state),
            &["hook", host, &pins[0], &pins[1]],
            events,
            build_fields,
        )
    };
    let create_claude = |build_fields| create_ours("claude-code", CLAUDE_CODE_EVENTS, build_fields);
    let create_peer = |program: PathBuf, arguments: &[&str]| {
        create_hook(
            Command::new(program),
            arguments,
            PEER_EVENTS,
            Box::new(|_| json!({"session_id": "peer"})),
        )
    };
    let mut peers = [
        (format!("nah {NAH}"), create_peer(install_nah()?, &["_claude-hook"])),
        (format!("safe-chains {SAFE_CHAINS}"), create_peer(install_safe_chains()?, &[])),
    ];
    let mut cases = [
        ("a short session", create_claude(Box::new(|_| json!({"session_id": "short"})))),
        (
            "a session of 10,000 events, with a 20 MB transcript",
            create_claude(Box::new(
                move |_| json!({"session_id": "long", "transcript_path": transcript}),
            )),
        ),
        (
            "a session that it creates",
            create_claude(Box::new(|round| json!({"session_id": round.to_string()}))),
        ),
        (
            "Codex, with a 20 MB transcript",
            create_ours(
                "codex",
                CODEX_EVENTS,
                Box::new(move |_| json!({"session_id": "codex", "transcript_path": rollout})),
            ),
        ),
    ];
    // Interleaved, so that a load spike slows every case alike.
    for round in 0..ROUNDS {
        let hooks = peers
            .iter_mut()
            .map(|peer| &mut peer.1)
            .chain(cases.iter_mut().map(|case| &mut case.1));
        for hook in hooks {
            hook.measure_call(round, &workspace)?;
        }
    }
    let rows = cases.iter().flat_map(|(case, ours)| {
        peers.iter().map(move |(name, peer)| {
            Row::new(format!("All hooks of a screened call, sync included: {case}"), ours.median())
                .with_baseline(name, peer.median())
                .target(Target::TimesFaster(10.0))
        })
    });
    let [usual, long] =
        [1000, 100_000].map(|events| measure_review(bench, &state, &workspace, events));
    let reviewed = Row::new("Reviewed hook process at 100,000 events, sync included", long?)
        .with_baseline("at 1,000", usual?)
        .target(Target::Within(1.5));
    Ok(rows.chain([reviewed]).collect())
}

/// Through dsh's exchange, in which the caller plays the model.
fn measure_review(
    bench: &Bench,
    state: &Path,
    workspace: &Path,
    events: usize,
) -> anyhow::Result<Duration> {
    let id = format!("reviewed-{events}");
    write_session(state, workspace, &id, events)?;
    let question = json!({
        "header": {"id": id, "cwd": workspace}, "toolName": "bash", "callId": "c",
        "calls": [{"callId": "c", "name": "bash", "arguments": r#"{"command":"touch made"}"#}],
    });
    let verdict = json!({"risk_level": "low", "user_authorization": "high", "outcome": "allow", "rationale": "Fine."});
    let reply = json!({"blocks": [{"type": "text", "text": verdict.to_string()}], "finish": {"kind": "stop"}});
    let mut command = bench.countersign(state);
    command.args(["hook", "dsh"]).current_dir(workspace);
    let input = format!("{question}\n[]\n{reply}\n");
    let times = (0..ROUNDS).map(|_| measure_process(&mut command, &input, r#""allowed-once""#));
    Ok(times.collect::<anyhow::Result<Samples>>()?.median())
}

/// Fails unless the output contains `expected`.
fn measure_process(command: &mut Command, input: &str, expected: &str) -> anyhow::Result<Duration> {
    let start = Instant::now();
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    child.stdin.take().context("stdin is piped")?.write_all(input.as_bytes())?;
    let result = child.wait_with_output()?;
    let (elapsed, output) = (start.elapsed(), String::from_utf8(result.stdout)?);
    ensure!(
        result.status.success() && output.contains(expected),
        "{command:?} answered {input} with {output:?}"
    );
    Ok(elapsed)
}

impl Hook {
    fn measure_call(&mut self, round: usize, workspace: &Path) -> anyhow::Result<()> {
        let (call_id, stdout) = (format!("call-{round}"), "a line of output\n".repeat(20));
        let mut input = json!({
            "cwd": workspace, "permission_mode": "default", "tool_use_id": call_id,
            "tool_name": "Bash", "tool_input": {"command": COMMANDS[round % COMMANDS.len()]},
        });
        for (key, value) in
            (self.build_fields)(round).as_object().context("fields are an object")?
        {
            input[key] = value.clone();
        }
        let mut total = Duration::ZERO;
        for &(event, is_grant) in self.events {
            let mut input = input.clone();
            input["hook_event_name"] = event.into();
            match event {
                "PostToolUse" => input["tool_response"] = json!({"stdout": stdout, "stderr": ""}),
                "PostToolBatch" => {
                    input["tool_calls"] = json!([{"tool_use_id": call_id, "tool_response": stdout}])
                }
                _ => {}
            }
            let expected = if is_grant { r#""allow""# } else { "" };
            total += measure_process(&mut self.command, &input.to_string(), expected)?;
        }
        self.times.push(total);
        Ok(())
    }

    fn median(&self) -> Duration {
        self.times.iter().copied().collect::<Samples>().median()
    }
}

fn write_session(state: &Path, workspace: &Path, id: &str, events: usize) -> anyhow::Result<()> {
    let store = JsonlStore::new(state.join("sessions"));
    let session = store
        .create(Header { cwd: Some(workspace.into()), ..Header::new(id.into(), store.now()) })?;
    session.start_turn()?;
    session.append(Payload::user_message("Fix the failing tests."))?;
    let (text, arguments) = ("a line of output\n".repeat(20), r#"{"command":"cat notes.txt"}"#);
    let build_step = |index: usize| {
        let call_id = CallId::from(format!("earlier-{index}"));
        let call =
            ToolCall { call_id: call_id.clone(), name: "Bash".into(), arguments: arguments.into() };
        let result = ToolResult { call_id, content: vec![Block::text(&text)], is_error: false };
        [Payload::ToolCall(call), Payload::ToolResult(result)]
    };
    session.append_all((0..events / 2).flat_map(build_step).collect())?;
    Ok(session.sync()?)
}

fn write_rollout(directory: &Path) -> anyhow::Result<PathBuf> {
    let line = |item: Value| format!("{}\n", json!({"type": "response_item", "payload": item}));
    let call = line(
        json!({"type": "function_call", "name": "exec_command", "arguments": r#"{"cmd":"ls"}"#}),
    );
    let output =
        line(json!({"type": "function_call_output", "output": "a line of output\n".repeat(220)}));
    let path = directory.join("rollout.jsonl");
    let mut file = fs::File::create(&path)?;
    file.write_all((output + &call).repeat(5000).as_bytes())?;
    // Or a hook's first sync would pay for it.
    file.sync_all()?;
    Ok(path)
}

fn install_nah() -> anyhow::Result<PathBuf> {
    let directory = project::get_tools_directory().join(format!("nah-{NAH}"));
    let program = directory.join("bin/nah");
    if !program.exists() {
        project::run_command(Command::new("python3").args(["-m", "venv"]).arg(&directory))?;
        project::run_command(Command::new(directory.join("bin/pip")).args([
            "install",
            "--quiet",
            &format!("nah=={NAH}"),
        ]))?;
    }
    Ok(program)
}

fn install_safe_chains() -> anyhow::Result<PathBuf> {
    let directory = project::get_tools_directory().join(format!("safe-chains-{SAFE_CHAINS}"));
    let program = directory.join("bin/safe-chains");
    if !program.exists() {
        let install = ["install", "safe-chains", "--locked", "--version", SAFE_CHAINS, "--root"];
        project::run_command(project::create_cargo_command().args(install).arg(&directory))?;
    }
    Ok(program)
}
