//! Calls that the agent runs unasked, its permission modes, and the directories that the client adds.

use std::path::Path;

use approval_core::{Observed, Payload};
use serde_json::{Value, json};

use super::harness::*;

fn list_observations(harness: &TestHarness) -> Vec<Observed> {
    let to_observed = |payload| match payload {
        Payload::Observed(observed) => Some(observed),
        _ => None,
    };
    harness.read_events("s").into_iter().filter_map(|event| to_observed(event.payload)).collect()
}

fn send_call(harness: &TestHarness, id: &str, status: &str, mut fields: Value) -> Output {
    fields["sessionUpdate"] = "tool_call".into();
    (fields["toolCallId"], fields["status"]) = (id.into(), status.into());
    harness.send_from_agent(build_update("s", fields))
}

fn open_in_mode(agent: &str, mode: &str) -> TestHarness {
    let harness = TestHarness::uninitialized().initialize_as(agent);
    let params = json!({ "cwd": "/w", "additionalDirectories": ["/lib", "relative"] });
    let result =
        json!({ "sessionId": "s", "configOptions": [{ "id": "mode", "currentValue": mode }] });
    harness.exchange_messages("session/new", params, result);
    harness
}

#[test]
fn an_unasked_call_is_observed_and_an_asked_one_is_not() {
    let harness = open_in_mode("claude-agent-acp", "acceptEdits");
    harness.send_prompt("s", "Go.");
    let fetch = json!({ "name": "WebFetch", "rawInput": { "url": "https://example.org" } });
    send_call(&harness, "a", "completed", fetch);
    let write = json!({ "name": "Write", "rawInput": { "file_path": "/w/a", "content": "x".repeat(20_000) } });
    send_call(&harness, "b", "completed", write);
    harness.send_from_agent(build_shell_request(0, "s"));
    send_call(&harness, "c0", "completed", json!({}));

    let observations = list_observations(&harness);
    let actions: Vec<_> = observations.iter().flat_map(|observed| &observed.action).collect();
    assert_eq!(
        actions.iter().map(|action| format_action(action)).collect::<Vec<_>>(),
        [r#"{"kind":"web-fetch","urls":["https://example.org"]} @ /w"#, "write /w/a @ /w"]
    );
    assert_eq!(actions[1].arguments, Value::Null);
    assert!(observations.iter().all(|observed| observed.mode.as_deref() == Some("acceptEdits")));
}

#[test]
fn a_command_that_outlasts_its_turn_is_observed_once_as_a_background_command() {
    let harness = TestHarness::for_agent("codex-acp");
    let command =
        json!({ "kind": "execute", "rawInput": { "command": "npm run dev", "cwd": "/w" } });
    send_call(&harness, "c", "in_progress", command);
    harness.end_turn("s");
    send_call(&harness, "c", "completed", json!({}));
    let [observed] = list_observations(&harness).try_into().unwrap();
    let action = observed.action.unwrap();
    assert_eq!(
        (format_action(&action), action.runs_in_background),
        ("npm run dev @ /w".into(), true)
    );
}

#[test]
fn the_start_of_a_subagent_is_observed_once_in_its_parents_log() {
    let harness = TestHarness::new();
    for _ in 0..2 {
        let update = json!({ "sessionUpdate": "subagent_update", "sessionId": "child" });
        harness.send_from_agent(build_update("s", update));
    }
    let [observed] = list_observations(&harness).try_into().unwrap();
    assert_eq!(
        (&*observed.tool_name, observed.action.unwrap().runs_in_background),
        ("subagent", true)
    );
}

#[test]
fn a_request_carries_the_current_mode_and_the_additional_directories() {
    let harness = open_in_mode("claude-agent-acp", "default");
    let update = json!({ "sessionUpdate": "current_mode_update", "currentModeId": "plan" });
    let edit = json!({ "toolCallId": "c", "name": "Write", "rawInput": { "file_path": "/w/a" } });
    assert!(!harness.send_from_agent(build_permission_request(0, "s", edit.clone())).asks_person());
    harness.send_from_agent(build_update("s", update));
    assert!(harness.send_from_agent(build_permission_request(1, "s", edit)).asks_person());
    for (asked, mode) in harness.list_asked("s").into_iter().zip(["default", "plan"]) {
        let action = asked.action.unwrap();
        assert_eq!(action.mode.as_deref(), Some(mode));
        assert_eq!(action.additional_directories, [Path::new("/lib")]);
    }
}

#[test]
fn a_mode_that_bypasses_countersign_is_reported_once() {
    for (agent, mode, is_reported) in [
        ("claude-agent-acp", "auto", true),
        ("claude-agent-acp", "default", false),
        ("codex-acp", "agent", true),
        ("codex-acp", "read-only", false),
        ("gemini-cli", "yolo", true),
        ("stranger", "auto", false),
    ] {
        let harness = open_in_mode(agent, mode);
        for is_expected in [is_reported, false] {
            let output = harness.send_prompt("s", "Go.");
            assert_eq!(
                output.client.contains(&format!("`{mode}` mode")),
                is_expected,
                "{agent} {mode}"
            );
            harness.end_turn("s");
        }
    }

    let harness = TestHarness::for_agent("OpenCode");
    for (id, is_expected) in [("a", true), ("b", false)] {
        let command =
            json!({ "title": "bash", "kind": "execute", "rawInput": { "command": "make" } });
        let output = send_call(&harness, id, "completed", command);
        assert_eq!(output.client.contains("without asking"), is_expected);
    }
}
