//! A store call that has not returned delays only its own session's family, and reorders nothing in it.
//!
//! A worker that the test has not run stands for a store call that takes any length of time.

use std::mem;

use serde_json::{Value, json};

use super::harness::*;
use crate::wire::Side;

fn build_chunk(session: &str, text: &str) -> Value {
    let content = json!({ "type": "text", "text": text });
    build_update(session, json!({ "sessionUpdate": "agent_message_chunk", "content": content }))
}

/// Runs `callback` while the store calls requested so far do not return, then lets them return.
fn stall_store(harness: &TestHarness, callback: impl FnOnce()) -> Output {
    let stalled = mem::take(&mut *harness.environment.workers.lock());
    assert!(!stalled.is_empty(), "no store call was requested");
    callback();
    harness.environment.workers.lock().extend(stalled);
    harness.run_until_idle()
}

#[test]
fn another_session_runs_a_whole_turn_while_a_store_call_is_stalled() {
    let switch = json!({ "sessionId": "s", "configId": "countersign", "value": "never" });
    for (from, line) in [
        (Side::Client, build_prompt("s", "More.")),
        (Side::Client, build_request(9, "session/set_config_option", switch)),
        (Side::Agent, build_shell_request(9, "s")),
        (Side::Agent, build_response("s", json!({ "stopReason": "end_turn" }))),
    ] {
        let harness = TestHarness::new();
        harness.route_line(from, &line);
        let output = stall_store(&harness, || {
            assert_eq!(harness.send_from_agent(build_chunk("s", "later")), Output::default());
            harness.open_session("session/new", "t");
            assert_eq!(harness.send_prompt("t", "Go.").parse_agent_messages().len(), 1);
            let chunk = build_chunk("t", "Hello");
            assert_eq!(harness.send_from_agent(&chunk).parse_client_messages(), [chunk]);
            assert_eq!(
                harness.send_from_agent(build_shell_request(0, "t")).list_answers(),
                ["once"]
            );
            assert_eq!(harness.end_turn("t").parse_client_messages().len(), 1);
            assert_eq!(harness.exchange_messages("session/list", json!({}), json!(7)), 7);
        });
        assert_eq!(output.parse_client_messages().pop(), Some(build_chunk("s", "later")), "{line}");
    }
}

#[test]
fn a_session_keeps_streaming_while_its_own_events_are_written() {
    let harness = TestHarness::new();
    let call = json!({ "sessionUpdate": "tool_call", "toolCallId": "c", "status": "completed" });
    harness.route_line(Side::Agent, build_update("s", call));
    harness.take_output();
    stall_store(&harness, || {
        let chunk = build_chunk("s", "Hello");
        assert_eq!(harness.send_from_agent(&chunk).parse_client_messages(), [chunk]);
    });
    assert!(harness.list_event_names("s").contains(&"tool/result".into()));
}

#[test]
fn the_response_that_opens_a_session_precedes_its_updates() {
    let harness = TestHarness::uninitialized();
    harness.send_from_client(build_request(1, "session/new", json!({ "cwd": "/w" })));
    harness.route_line(Side::Agent, build_response(1, json!({ "sessionId": "s" })));
    harness.route_line(Side::Agent, build_chunk("s", "Welcome"));
    assert_eq!(harness.take_output(), Output::default());
    let [response, chunk] = harness.run_until_idle().parse_client_messages().try_into().unwrap();
    assert_eq!((&response["id"], chunk), (&json!(1), build_chunk("s", "Welcome")));
}

#[test]
fn a_subagent_waits_for_its_deferred_announcement() {
    let harness = TestHarness::new();
    harness.route_line(Side::Agent, build_shell_request(0, "s"));
    let announcement = json!({ "sessionUpdate": "subagent_update", "sessionId": "child" });
    harness.route_line(Side::Agent, build_update("s", announcement));
    harness.route_line(Side::Agent, build_shell_request(1, "child"));
    assert_eq!(harness.run_until_idle().list_answers(), ["once", "once"]);
}

#[test]
fn a_cancellation_follows_the_deferred_request_that_it_names() {
    let harness = TestHarness::new().with_judge(Judge::Waits);
    for id in 0..2 {
        harness.route_line(Side::Agent, build_shell_request(id, "s"));
    }
    harness
        .route_line(Side::Agent, build_notification("$/cancel_request", json!({ "requestId": 1 })));
    assert_eq!(harness.run_until_idle().list_answers(), ["cancelled"]);
    assert_eq!(harness.finish_review().list_answers(), ["once"]);
}

#[test]
fn no_grant_overtakes_input_of_the_persons_that_is_not_yet_logged() {
    let never = json!({ "sessionId": "s", "configId": "countersign", "value": "never" });
    for (line, expected_answers) in [
        (build_prompt("s", "Hold off."), &[][..]),
        (build_request(9, "session/set_config_option", never), &["no"]),
    ] {
        let harness = TestHarness::new().with_judge(Judge::Waits);
        harness.send_from_agent(build_shell_request(0, "s"));
        harness.route_line(Side::Client, line);
        let output = stall_store(&harness, || {
            assert_eq!(harness.finish_review().agent, "");
            *harness.environment.judge.lock() = Judge::Denies;
        });
        assert_eq!(output.list_answers(), expected_answers);
        assert_eq!(output.asks_person(), expected_answers.is_empty());
    }
}

#[test]
fn no_grant_overtakes_a_deferred_cancellation() {
    let harness = TestHarness::new().with_judge(Judge::Waits);
    harness.send_from_agent(build_shell_request(0, "s"));
    harness.route_line(Side::Agent, build_shell_request(1, "s"));
    harness.route_line(
        Side::Client,
        build_notification("session/cancel", json!({ "sessionId": "s" })),
    );
    stall_store(&harness, || assert_eq!(harness.finish_review().list_answers(), ["cancelled"]));
    assert_eq!(harness.list_decisions("s")[0], "cancelled by host");
}
