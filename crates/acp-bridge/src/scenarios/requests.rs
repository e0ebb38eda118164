//! The life cycle of a permission request.

use serde_json::json;

use super::harness::*;
use crate::{router::Input, wire::Side};

fn build_cancel() -> serde_json::Value {
    build_notification("session/cancel", json!({ "sessionId": "s" }))
}

#[test]
fn a_grant_is_by_kind_and_leaves_a_note_that_outlasts_the_output() {
    let harness = TestHarness::new();
    let output = harness.send_from_agent(build_shell_request(0, "s"));
    assert_eq!((output.list_answers(), output.asks_person()), (vec!["once".into()], false));
    assert!(output.client.contains("Auto-approved"));

    let output = json!([{ "type": "terminal", "terminalId": "t" }]);
    harness.send_from_agent(build_update(
        "s",
        json!({ "sessionUpdate": "tool_call", "toolCallId": "c1" }),
    ));
    harness.send_from_agent(build_shell_request(1, "s"));
    let done = build_update(
        "s",
        json!({ "sessionUpdate": "tool_call_update", "toolCallId": "c1", "status": "completed", "content": output }),
    );
    let [relayed, marked] =
        harness.send_from_agent(&done).parse_client_messages().try_into().unwrap();
    assert_eq!((relayed, &marked["params"]["update"]["content"][0]), (done, &output[0]));
    assert!(marked.to_string().contains("Auto-approved"));
}

#[test]
fn without_exactly_one_allow_once_the_person_decides() {
    for options in [
        vec![],
        vec![("a", "allow_always")],
        vec![("a", "allow_once"), ("b", "allow_once")],
        vec![("a", "allow_once"), ("a", "allow_always")],
    ] {
        let mut request = build_shell_request(0, "s");
        request["params"]["options"] =
            options.iter().map(|(id, kind)| json!({ "optionId": id, "kind": kind })).collect();
        let output = TestHarness::new().send_from_agent(&request);
        assert_eq!((output.parse_client_messages(), output.agent.as_str()), (vec![request], ""));
    }
}

#[test]
fn a_forwarded_prompt_keeps_the_agents_content_and_gains_the_verdict() {
    let harness = TestHarness::new().with_judge(Judge::Denies);
    let diff = json!({ "type": "diff", "path": "/w/a", "newText": "x" });
    harness.send_from_agent(build_update(
        "s",
        json!({ "sessionUpdate": "tool_call", "toolCallId": "c", "content": [diff] }),
    ));
    let request = build_permission_request(
        0,
        "s",
        json!({ "toolCallId": "c", "kind": "execute", "title": "ls\u{202e}", "rawInput": { "command": "ls\u{202e}" } }),
    );
    let [mut shown] = harness.send_from_agent(&request).parse_client_messages().try_into().unwrap();

    let call = shown["params"]["toolCall"].as_object_mut().unwrap();
    let content = call.shift_remove("content").unwrap();
    assert_eq!(content[0], diff);
    let note = content[1]["content"]["text"].as_str().unwrap();
    assert!(
        note.contains("[high·auth:low·3 steps] Too risky.") && note.contains(r"ls\u{202e}"),
        "{note}"
    );
    assert_eq!(call.insert("title".into(), "ls\u{202e}".into()).unwrap(), r"ls\u{202e}");
    assert_eq!(shown, request);
}

#[test]
fn the_persons_choice_passes_unchanged_and_nothing_else_grants() {
    let twice =
        r#"{"id":0,"result":{"outcome":{"outcome":"selected","optionId":"no","optionId":"once"}}}"#;
    let both = json!({ "id": 0, "error": { "code": 1, "message": "x" }, "result": build_choice(0, "once")["result"] });
    for (answer, decision) in [
        (r#"{"result": {"outcome":{"outcome":"selected","optionId":"always"},"_meta":{"n":1.10}}, "id":0}"#.into(), "allowed-once by human"),
        (build_choice(0, "no-more").to_string(), "rejected by human"),
        (build_response(0, json!({ "outcome": { "outcome": "cancelled" } })).to_string(), "cancelled by human"),
        (build_choice(0, "allow_once").to_string(), "unavailable by nobody"),
        (build_response(0, json!(null)).to_string(), "unavailable by nobody"),
        (both.to_string(), "unavailable by nobody"),
        (twice.into(), "unavailable by nobody"),
        (format!("{} trailing", build_choice(0, "once")), "unavailable by nobody"),
    ] {
        let harness = TestHarness::new().with_judge(Judge::Absent);
        harness.send_from_agent(build_shell_request(0, "s"));
        let output = harness.send_from_client(&answer);
        assert_eq!(harness.list_decisions("s"), [decision], "{answer}");
        if decision.ends_with("human") {
            assert_eq!(output.agent.trim_end(), answer);
        } else {
            assert_eq!(output.list_answers(), ["no"]);
        }
        assert_eq!(harness.send_from_client(build_choice(0, "once")).agent, "");
    }
}

#[test]
fn a_review_shows_progress_and_holds_up_nothing() {
    let harness = TestHarness::new().with_judge(Judge::Waits);
    assert!(
        harness
            .send_from_agent(build_shell_request(0, "s"))
            .client
            .contains("is reviewing this with some-model")
    );
    // The client has not seen the request, so this is no answer to it. Its own id 0 is another matter.
    assert_eq!(harness.send_from_client(build_choice(0, "once")).agent, "");
    assert_eq!(
        harness
            .send_from_client(build_request(0, "session/list", json!({})))
            .parse_agent_messages()
            .len(),
        1
    );
    assert_eq!(
        harness
            .send_from_client(build_notification("$/cancel_request", json!({ "requestId": 0 })))
            .parse_agent_messages()
            .len(),
        1
    );
    assert_eq!(
        harness.send_from_agent(build_response(0, json!({}))).parse_client_messages().len(),
        1
    );
    assert_eq!(harness.finish_review().list_answers(), ["once"]);
}

#[test]
fn a_withdrawal_settles_once_and_late_answers_are_dropped() {
    let withdrawals = [
        (Side::Client, build_cancel()),
        (Side::Client, build_notification("$/cancel_request", json!({ "requestId": "s" }))),
        (Side::Client, build_request(9, "session/close", json!({ "sessionId": "s" }))),
        (Side::Agent, build_notification("$/cancel_request", json!({ "requestId": 0 }))),
        (Side::Agent, build_response("s", json!({ "stopReason": "end_turn" }))),
    ];
    for ((from, line), judge) in
        withdrawals.iter().flat_map(|case| [(case, Judge::Waits), (case, Judge::Absent)])
    {
        let harness = TestHarness::new().with_judge(judge);
        let forwarded = harness.send_from_agent(build_shell_request(0, "s")).asks_person();
        let output = harness.send_line(*from, line);
        assert_eq!(output.list_answers(), ["cancelled"], "{line}");
        assert_eq!(
            output.client.matches("$/cancel_request").count(),
            usize::from(forwarded),
            "{line}"
        );
        for late in [
            harness.send_from_client(build_choice(0, "once")),
            harness.finish_review(),
            harness.send_line(*from, line),
        ] {
            assert!(late.list_answers().is_empty());
        }
        assert_eq!(harness.list_decisions("s"), ["cancelled by host"]);
    }
}

#[test]
fn a_request_that_crosses_a_cancel_is_not_granted() {
    let harness = TestHarness::new();
    harness.send_from_client(build_cancel());
    assert_eq!(harness.send_from_agent(build_shell_request(0, "s")).list_answers(), ["cancelled"]);
    harness.end_turn("s");
    harness.send_prompt("s", "Again.");
    assert_eq!(harness.send_from_agent(build_shell_request(1, "s")).list_answers(), ["once"]);
}

#[test]
fn an_id_used_again_does_not_inherit_an_answer() {
    let harness = TestHarness::new().with_judge(Judge::Absent);
    harness.send_from_agent(build_shell_request(0, "s"));
    harness.send_from_agent(build_notification("$/cancel_request", json!({ "requestId": 0 })));
    let renamed =
        harness.send_from_agent(build_shell_request(0, "s")).parse_client_messages()[0]["id"]
            .clone();
    assert_eq!(harness.send_from_client(build_choice(0, "once")).agent, "");
    assert_eq!(
        harness.send_from_client(build_choice(renamed, "no")).parse_agent_messages(),
        [build_choice(0, "no")]
    );

    harness.send_from_agent(build_shell_request(1, "s"));
    assert_eq!(
        harness
            .with_judge(Judge::Allows)
            .send_from_agent(build_shell_request(1, "s"))
            .list_answers(),
        ["cancelled", "cancelled"]
    );
}

#[test]
fn a_command_that_changes_under_review_is_not_granted() {
    let harness = TestHarness::new().with_judge(Judge::Waits);
    let becomes = |command| {
        build_update(
            "s",
            json!({ "sessionUpdate": "tool_call_update", "toolCallId": "c0", "rawInput": { "command": command } }),
        )
    };
    harness.send_from_agent(becomes("ls"));
    harness.send_from_agent(build_shell_request(0, "s"));
    assert_eq!(harness.send_from_agent(becomes("ls")).agent, "");
    assert_eq!(harness.send_from_agent(becomes("rm -r .")).list_answers(), ["cancelled"]);
}

#[test]
fn a_request_outside_a_turn_gets_its_own_and_outlives_a_prompt() {
    let harness = TestHarness::new().with_judge(Judge::Absent);
    harness.end_turn("s");
    let before = harness.list_event_names("s").len();
    harness.send_from_agent(build_shell_request(0, "s"));
    harness.send_prompt("s", "Meanwhile.");
    harness.end_turn("s");
    assert_eq!(harness.send_from_client(build_choice(0, "once")).list_answers(), ["once"]);
    assert_eq!(
        harness.list_event_names("s")[before..],
        [
            "turn/start",
            "tool/call",
            "approval/asked",
            "user/message",
            "approval/decided",
            "turn/end"
        ]
    );
}

#[test]
fn many_requests_in_many_sessions_each_get_their_own_answer() {
    let harness = TestHarness::uninitialized().with_judge(Judge::Absent);
    let session = |id: u32| format!("s{}", id % 20);
    (0..20).for_each(|id| _ = harness.open_session("session/new", &session(id)));
    (0..200).for_each(|id| _ = harness.send_from_agent(build_shell_request(id, &session(id))));
    for id in (0..200).rev() {
        let answer = build_choice(id, if id % 20 == 7 { "no" } else { "once" });
        assert_eq!(harness.send_from_client(&answer).parse_agent_messages(), [answer]);
    }
    assert_eq!(harness.list_decisions("s7"), ["rejected by human"; 10]);
    assert_eq!(harness.list_decisions("s8"), ["allowed-once by human"; 10]);
}

#[test]
fn when_the_editor_disconnects_its_requests_are_refused() {
    let harness = TestHarness::new().with_judge(Judge::Absent);
    harness.send_from_agent(build_shell_request(0, "s"));
    harness.bridge.handle_input(Input::Disconnected(Side::Client));
    assert_eq!(harness.run_until_idle().list_answers(), ["no"]);
    assert_eq!(harness.list_decisions("s"), ["unavailable by nobody"]);
}

#[test]
fn a_notice_is_shown_once() {
    let harness = TestHarness::new().with_judge(Judge::Absent);
    for id in 0..2 {
        harness.notices.tell_once("There is no judge.");
        assert_eq!(
            harness
                .send_from_agent(build_shell_request(id, "s"))
                .client
                .contains("There is no judge."),
            id == 0
        );
    }
}

#[test]
fn a_request_evicts_no_unfinished_call_of_an_earlier_turn() {
    let harness = TestHarness::new();
    for index in 0..2100 {
        let call = json!({ "sessionUpdate": "tool_call", "toolCallId": format!("old{index}") });
        harness.route_line(Side::Agent, build_update("s", call));
    }
    harness.end_turn("s");
    harness.send_prompt("s", "Again.");
    for id in 0..3 {
        assert_eq!(harness.send_from_agent(build_shell_request(id, "s")).list_answers(), ["once"]);
    }
}
