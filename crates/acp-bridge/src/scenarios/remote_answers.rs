//! The editor's prompt races an answer from elsewhere. The first wins, and the other is withdrawn.

use approval_core::{Channel, Decider, Decision, Outcome, Payload, Responder};
use serde_json::json;

use super::harness::*;
use crate::wire::Side;

fn start_prompt(agent: &str) -> TestHarness {
    let harness = TestHarness::for_agent(agent).with_judge(Judge::Absent);
    let mut request = build_shell_request(0, "s");
    request["params"]["toolCall"]["rawInput"]["cwd"] = "/w".into();
    assert!(harness.send_from_agent(request).asks_person());
    harness
}

fn answer_in_panel(harness: &TestHarness, outcome: Outcome, feedback: Option<&str>) -> Output {
    *harness.environment.remote_decision.lock() = Some(Decision {
        responder: Some(Responder { via: Channel::Panel, name: None }),
        feedback: feedback.map(Into::into),
        ..Decision::new(outcome, Decider::Human)
    });
    harness.run_until_idle()
}

fn list_channels(harness: &TestHarness) -> Vec<Channel> {
    let to_channel = |payload| match payload {
        Payload::Decided(decided) => Some(decided.responder?.via),
        _ => None,
    };
    harness.read_events("s").into_iter().filter_map(|event| to_channel(event.payload)).collect()
}

#[test]
fn a_remote_answer_withdraws_the_editors_prompt() {
    let harness = start_prompt("fake");
    let output = answer_in_panel(&harness, Outcome::AllowedOnce, None);
    assert_eq!(output.list_answers(), ["once"]);
    assert_eq!(output.parse_client_messages()[0]["method"], "$/cancel_request");
    assert!(output.client.contains("✓ Allowed through Countersign (panel)"), "{output:?}");
    assert_eq!(harness.send_from_client(build_choice(0, "always")).agent, "");
    assert_eq!(list_channels(&harness), [Channel::Panel]);
}

#[test]
fn an_editors_answer_is_logged_as_such_and_a_later_remote_one_is_ignored() {
    let harness = start_prompt("fake");
    assert_eq!(harness.send_from_client(build_choice(0, "no")).list_answers(), ["no"]);
    assert_eq!(answer_in_panel(&harness, Outcome::AllowedOnce, None), Output::default());
    assert_eq!(list_channels(&harness), [Channel::Editor]);
}

#[test]
fn of_two_simultaneous_answers_the_agent_gets_the_logged_one() {
    let harness = start_prompt("fake");
    harness.route_line(Side::Client, build_choice(0, "always"));
    assert_eq!(answer_in_panel(&harness, Outcome::Rejected, None).list_answers(), ["no"]);
    assert_eq!(harness.list_decisions("s"), ["rejected by human"]);
}

#[test]
fn a_request_that_cannot_be_granted_once_is_offered_only_to_the_editor() {
    let harness = TestHarness::new();
    let mut request = build_shell_request(0, "s");
    request["params"]["options"] = json!([{ "optionId": "always", "kind": "allow_always" }]);
    assert!(harness.send_from_agent(request).asks_person());
    assert_eq!(answer_in_panel(&harness, Outcome::AllowedOnce, None), Output::default());
}

#[test]
fn a_rejections_message_reaches_the_agent_once() {
    const FEEDBACK: &str = "Use the staging database.";
    for (agent, steering_outcome) in [
        ("codex-acp", None),
        ("claude-agent-acp", Some("injected")),
        ("claude-agent-acp", Some("promptRequired")),
    ] {
        let harness = start_prompt(agent);
        let output = answer_in_panel(&harness, Outcome::Rejected, Some(FEEDBACK));
        assert_eq!(output.list_answers(), ["no"]);
        assert_eq!(output.agent.contains(FEEDBACK), steering_outcome.is_some());
        if let Some(outcome) = steering_outcome {
            let steering = &output.parse_agent_messages()[0];
            assert_eq!(steering["method"], "_session/steering");
            let response = build_response(steering["id"].clone(), json!({ "outcome": outcome }));
            assert_eq!(harness.send_from_agent(response), Output::default());
        }
        for is_expected in [steering_outcome != Some("injected"), false] {
            harness.end_turn("s");
            assert_eq!(harness.send_prompt("s", "Go on.").agent.contains(FEEDBACK), is_expected);
        }
    }
}
