//! No automatic grant rests on words of the person's that later ones may have withdrawn.

use approval_core::{Block, Payload};
use serde_json::json;

use super::harness::*;
use crate::{router::Input, wire::Side};

fn announce_subagent(harness: &TestHarness, child: &str) {
    let update = json!({ "sessionUpdate": "subagent_update", "sessionId": child });
    harness.send_from_agent(build_update("s", update));
}

fn list_typed_text(harness: &TestHarness, log: &str) -> Vec<String> {
    let to_text = |payload| match payload {
        Payload::UserMessage(message) | Payload::SteeringMessage(message) => {
            Some(Block::words(&message.content))
        }
        _ => None,
    };
    harness.read_events(log).into_iter().filter_map(|event| to_text(event.payload)).collect()
}

#[test]
fn a_message_during_a_review_voids_its_grant() {
    let params = json!({ "sessionId": "s", "prompt": [{ "type": "text", "text": "Hold off." }] });
    for line in [
        build_request(5, "session/prompt", params.clone()),
        build_request(5, "_session/steering", params.clone()),
        build_notification("session/prompt", params),
    ] {
        for session in ["s", "child"] {
            let harness = TestHarness::new().with_judge(Judge::Waits);
            announce_subagent(&harness, "child");
            harness.send_from_agent(build_shell_request(0, session));
            harness.send_from_client(&line);
            let output = harness.finish_review();
            assert!(output.asks_person() && output.agent.is_empty(), "{session} {line}");
        }
    }
}

#[test]
fn an_idle_subagent_gets_the_persons_later_messages_before_its_next_request() {
    let harness = TestHarness::new();
    announce_subagent(&harness, "child");
    harness.send_prompt("s", "Do not push.");
    assert_eq!(list_typed_text(&harness, "child"), ["Do it."]);
    assert_eq!(harness.send_from_agent(build_shell_request(0, "child")).list_answers(), ["once"]);
    assert_eq!(list_typed_text(&harness, "child"), ["Do it.", "Do not push."]);
}

#[test]
fn a_message_that_cannot_be_logged_whole_leaves_later_requests_to_the_person() {
    let with_prompt = |prompt| {
        build_request(5, "session/prompt", json!({ "sessionId": "s", "prompt": prompt }))
            .to_string()
    };
    let block = json!({ "type": "text", "text": "Hold off." });
    let oversized_head = build_prompt("s", "Hold off.").to_string().replace("\"}]}}", "");
    for (line, is_oversized) in [
        (build_prompt("s", &"x".repeat(2 << 20)).to_string(), false),
        (with_prompt(json!(vec![block; 2000])), false),
        (with_prompt(json!("Hold off.")), false),
        (with_prompt(json!([{ "text": "Hold off." }])), false),
        (format!("{} trailing", build_prompt("s", "Hold off.")), false),
        (oversized_head, true),
    ] {
        let harness = TestHarness::new();
        harness.open_session("session/new", "t");
        announce_subagent(&harness, "child");
        if is_oversized {
            harness.bridge.handle_input(Input::OversizedLine(Side::Client, line.as_bytes()));
        } else {
            harness.route_line(Side::Client, &line);
        }
        harness.run_until_idle();
        harness.send_prompt("s", "Go on.");
        let case = &line[..line.len().min(150)];
        for (id, session) in [(0, "s"), (1, "child")] {
            assert!(
                harness.send_from_agent(build_shell_request(id, session)).asks_person(),
                "{case}"
            );
            assert!(harness.list_event_names(session).contains(&"user/lost".into()), "{case}");
        }
        assert_eq!(harness.send_from_agent(build_shell_request(2, "t")).list_answers(), ["once"]);
    }
}

#[test]
fn a_message_with_a_lone_surrogate_is_logged() {
    let harness = TestHarness::new();
    let line = build_prompt("s", "Hold off. X").to_string().replace('X', r"\ud83d");
    assert_eq!(harness.send_from_client(&line).agent.trim_end(), line);
    assert!(list_typed_text(&harness, "s")[1].starts_with("Hold off. \u{fffd}"));
}

#[test]
fn a_subagents_log_does_not_grow_with_its_parents() {
    let measure_child = |call_count: usize| {
        let harness = TestHarness::new();
        for index in 0..call_count {
            let call = json!({
                "sessionUpdate": "tool_call", "toolCallId": format!("{index:05}"),
                "status": "completed", "rawOutput": "x".repeat(4000),
            });
            harness.send_from_agent(build_update("s", call));
        }
        announce_subagent(&harness, "child");
        assert_eq!(list_typed_text(&harness, "child"), ["Do it."]);
        harness.read_events("child").len()
    };
    assert_eq!(measure_child(200), measure_child(600));
}
