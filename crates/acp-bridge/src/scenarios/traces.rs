//! What the five real agents sent, played through the bridge.

use std::{fs, path::Path, sync::Arc};

use approval_core::{ApprovalPolicy, Payload, Source};
use proptest::{
    prelude::*,
    test_runner::{RngAlgorithm, TestRng},
};
use serde_json::{Value, json};
use session_log::MemoryStore;

use super::harness::*;
use crate::wire::Side;

const SWITCH: &str = "other @ /workspace [it switches the agent's mode or approves a plan]";
const NO_ACTION: &str = "[the request does not say what it would do]";

pub fn load_trace(name: &str) -> Vec<(Side, Value)> {
    let trace = fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("traces/{name}.jsonl")),
    )
    .unwrap();
    let entries = trace.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    entries
        .map(|mut entry| {
            (
                if entry["from"] == "client" { Side::Client } else { Side::Agent },
                entry["msg"].take(),
            )
        })
        .collect()
}

/// Plays a trace with no judge, so that each side must get all that the other sent. Returns the logs, oldest first.
fn replay_trace(name: &str) -> (TestHarness, Vec<String>) {
    let (mut harness, mut output, mut expected_lines) =
        (TestHarness::uninitialized().with_judge(Judge::Absent), Output::default(), Vec::new());
    for (from, message) in &load_trace(name) {
        let from = *from;
        if message["method"] == "initialize" {
            harness = harness.restart(ApprovalPolicy::Ask).with_judge(Judge::Absent);
        }
        let Output { client, agent } = harness.send_line(from, message);
        output = Output { client: output.client + &client, agent: output.agent + &agent };
        // An opening response gains the selector, and a Codex request may gain its real command.
        let opens = from == Side::Agent && client.contains("configOptions");
        if !opens && !client.contains("The whole action is") {
            expected_lines.push((from, message.to_string()));
        }
    }
    for (from, line) in expected_lines {
        let received = if from == Side::Client { &output.agent } else { &output.client };
        assert!(received.lines().any(|output| output == line), "{name} lost {line}");
    }
    let mut headers: Vec<_> =
        harness.store.list().unwrap().into_iter().map(Result::unwrap).collect();
    headers.sort_by_key(|header| header.parent_session.is_some());
    (harness, headers.iter().map(|header| header.id.to_string()).collect())
}

#[track_caller]
fn assert_trace_requests(name: &str, expected: &[&str]) {
    let (harness, logs) = replay_trace(name);
    let log = logs.last().unwrap();
    assert_eq!(harness.format_requests(log), expected, "{name}");
    assert_eq!(
        harness.list_decisions(log),
        vec!["allowed-once by human"; expected.len()],
        "{name}"
    );
}

#[test]
fn opencode_names_its_directory_only_in_an_earlier_update() {
    assert_trace_requests(
        "opencode-workdir",
        &[
            "touch here.txt @ /workspace/sub",
            "touch there.txt @ /home/user",
            "touch there.txt @ /home/user",
        ],
    );
}

#[test]
fn opencode_asks_about_outside_paths_without_saying_read_or_write() {
    let [write, touch] =
        ["write /home/user/new.txt @ /workspace", "touch /home/user/made.txt @ /workspace"];
    assert_trace_requests(
        "opencode-outside",
        &["read /home/user/outside.txt @ /workspace", write, write, touch, touch],
    );
}

#[test]
fn edits_are_found_in_every_dialect() {
    for name in ["opencode-edit", "gemini-edit", "claude-edit"] {
        assert_trace_requests(
            name,
            &["write /workspace/new.txt @ /workspace", "write /workspace/notes.txt @ /workspace"],
        );
    }
}

#[test]
fn gemini_has_the_command_in_its_title_and_the_directory_in_prose() {
    let long = format!("touch long.txt && echo {} @ /workspace", "word ".repeat(50));
    assert_trace_requests(
        "gemini-workdir",
        &["touch here.txt @ /workspace/sub", &long, "touch a.txt\ntouch b.txt @ /workspace"],
    );
    assert_trace_requests("gemini-outside", &["touch /home/user/made.txt @ /workspace"]);
}

#[test]
fn plans_are_the_persons() {
    for name in ["gemini-plan-exit", "claude-plan"] {
        assert_trace_requests(name, &[SWITCH, "touch made.txt @ /workspace"]);
    }
    let (harness, logs) = replay_trace("gemini-plan");
    assert_eq!(harness.format_requests(&logs[0])[0], SWITCH);
}

#[test]
fn claudes_unasked_cd_persists() {
    let python = r#"python3 -c "import os; print(os.getcwd())" @ /workspace | /workspace/sub"#;
    assert_trace_requests(
        "claude-workdir",
        &[python, "touch here.txt @ /workspace | /workspace/sub"],
    );
}

#[test]
fn codex_titles_mislead_and_its_commands_may_be_quoted_again() {
    let commands = [
        r#"echo "hello world" > a.txt"#,
        "echo 'hello world' > b.txt",
        r#"echo "$HOME" > c.txt"#,
        "echo 'a' $HOME > d.txt",
        "cat notes.txt | tee e.txt",
        "sed -n 1p notes.txt",
    ];
    let expected = commands.map(|command| format!("{command} @ /workspace unsandboxed"));
    assert_trace_requests("codex-quoting", &expected.each_ref().map(String::as_str));
    assert_trace_requests(
        "codex-workdir",
        &[
            "touch here.txt @ /workspace/sub unsandboxed",
            "cat notes.txt @ /workspace unsandboxed",
            "echo \"it's $HOME\" > q.txt\ntouch b.txt @ /workspace unsandboxed",
            "touch sh.txt @ /workspace unsandboxed",
        ],
    );
}

#[test]
fn codex_moves_and_deletes_look_like_edits() {
    assert_trace_requests(
        "codex-move-delete",
        &[
            "write /home/user/moved.txt, delete /workspace/notes.txt @ /workspace unsandboxed",
            "delete /home/user/outside.txt @ /workspace unsandboxed",
        ],
    );
}

#[test]
fn codex_has_two_requests_pending_at_once() {
    let (harness, logs) = replay_trace("codex-parallel");
    let audit: Vec<_> = harness
        .list_event_names(&logs[0])
        .into_iter()
        .filter(|name| name.starts_with("approval/"))
        .collect();
    assert_eq!(audit, ["approval/asked", "approval/asked", "approval/decided", "approval/decided"]);
}

#[test]
fn dsh_names_no_action() {
    assert_trace_requests("dsh-shell-allow", &[NO_ACTION]);
}

#[test]
fn subagents_are_audited_in_their_own_log_or_their_parents() {
    for (name, logs, suffix) in [
        ("claude-subagent", 1, ""),
        ("claude-subagent-native", 2, ""),
        ("codex-subagent", 1, " unsandboxed"),
        ("codex-subagent-native", 2, " unsandboxed"),
    ] {
        assert_trace_requests(name, &[&format!("touch made.txt && echo ok @ /workspace{suffix}")]);
        assert_eq!(replay_trace(name).1.len(), logs, "{name}");
    }
}

#[test]
fn a_replay_is_neither_logged_nor_taken_for_the_person() {
    for name in ["gemini-load", "opencode-fork"] {
        let (harness, logs) = replay_trace(name);
        let message = |event: approval_core::Event| match event.payload {
            Payload::UserMessage(message) if message.source == Source::User => {
                Some(approval_core::Block::words(&message.content))
            }
            _ => None,
        };
        let log = logs.last().unwrap();
        assert_eq!(
            harness.read_events(log).into_iter().filter_map(message).collect::<Vec<_>>(),
            ["RUN: touch made.txt && echo ok", "RUN: touch again.txt"]
        );
        assert!(!harness.list_event_names(log).contains(&"approval/observed".into()), "{name}");
        for event in ["assistant/message", "tool/call", "tool/result"] {
            assert_eq!(
                harness.list_event_names(log).iter().filter(|name| *name == event).count(),
                2,
                "{name}: {event}"
            );
        }
    }
}

#[test]
fn a_cancel_settles_once_though_codex_follows_it_with_its_own() {
    for name in ["claude-cancel", "codex-cancel"] {
        let (harness, logs) = replay_trace(name);
        assert_eq!(harness.list_decisions(&logs[0]), ["cancelled by host"]);
    }
}

#[test]
fn allow_always_reaches_the_agent_and_is_logged() {
    let (harness, logs) = replay_trace("opencode-shell-always");
    let option = harness.read_events(&logs[0]).into_iter().find_map(|event| match event.payload {
        Payload::Decided(decided) => decided.option,
        _ => None,
    });
    assert_eq!(json!(option), json!({ "id": "always", "kind": "allow_always" }));
}

/// The JSON pointer of everything in `value`.
fn list_pointers(value: &Value, at: String) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(members) => members.iter().map(|(key, child)| (key.clone(), child)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect()
        }
        _ => Vec::new(),
    };
    let mut all: Vec<_> = children
        .into_iter()
        .flat_map(|(key, child)| list_pointers(child, format!("{at}/{key}")))
        .collect();
    all.push(at);
    all
}

#[test]
fn damaged_traffic_never_wins_a_grant_that_is_not_logged() {
    let junk = [
        json!(null),
        json!(0),
        json!(""),
        json!("é\u{202e}] (\"\\"),
        json!([]),
        json!([[]]),
        json!({}),
    ];
    let names = [
        "opencode-outside",
        "gemini-workdir",
        "claude-subagent-native",
        "codex-move-delete",
        "codex-subagent-native",
    ];
    let (traces, mut random) =
        (names.map(load_trace), TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let mut grants = 0;
    for round in 0..150 {
        let policy = if round % 2 == 0 { ApprovalPolicy::Ask } else { ApprovalPolicy::Never };
        let judge = [Judge::Allows, Judge::Denies, Judge::Waits][round % 3];
        let harness =
            TestHarness::with_store(Arc::new(MemoryStore::new()), policy).with_judge(judge);
        let mut granted = 0;
        for (from, mut message) in traces[round % traces.len()].clone() {
            if random.random_ratio(1, 4) {
                // Under another method it is no permission request, and the recorded answer rightly passes.
                let mut all = list_pointers(&message, String::new());
                all.retain(|pointer| pointer != "/method");
                *message.pointer_mut(&all[random.random_range(0..all.len())]).unwrap() =
                    junk[random.random_range(0..junk.len())].clone();
            }
            let output = harness.send_line(from, message);
            assert!(policy == ApprovalPolicy::Ask || !output.asks_person(), "{output:?}");
            granted +=
                output.list_answers().iter().filter(|option| option.ends_with("once")).count();
        }
        harness.shut_down();
        let logs: Vec<_> = harness
            .store
            .list()
            .unwrap()
            .into_iter()
            .map(|header| header.unwrap().id.to_string())
            .collect();
        assert!(
            logs.iter()
                .all(|log| harness.list_asked(log).len() == harness.list_decisions(log).len()),
            "round {round}"
        );
        let logged = logs
            .iter()
            .flat_map(|log| harness.list_decisions(log))
            .filter(|decision| decision.starts_with("allowed"))
            .count();
        assert!(
            granted <= logged && (policy == ApprovalPolicy::Ask || granted == 0),
            "round {round}"
        );
        grants += granted;
    }
    assert!(grants > 20);
}
