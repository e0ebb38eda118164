//! `never` through every way in which a session can come to be.

use approval_core::ApprovalPolicy;
use serde_json::json;

use super::{harness::*, selector::list_option_values};

fn start_under_never(agent: &str) -> TestHarness {
    let harness = TestHarness::for_agent(agent);
    harness.select_mode("s", "never");
    harness
}

fn announce_subagent(harness: &TestHarness, parent: &str, child: &str) {
    harness.send_from_agent(build_update(
        parent,
        json!({ "sessionUpdate": "subagent_update", "sessionId": child }),
    ));
}

#[test]
fn the_mode_survives_a_restart() {
    for (method, value) in
        [("session/load", "never"), ("session/resume", "never"), ("session/load", "ask")]
    {
        let harness = TestHarness::new();
        harness.select_mode("s", value);
        let harness = harness.restart(ApprovalPolicy::Ask);
        assert_eq!(
            list_option_values(&harness.exchange_messages(
                method,
                json!({ "sessionId": "s", "cwd": "/w" }),
                json!(null)
            )),
            [format!("countersign={value}")]
        );
        assert_eq!(
            harness.send_from_agent(build_shell_request(0, "s")).asks_person(),
            value == "ask"
        );
    }
    // Also with no load at all.
    assert_eq!(
        start_under_never("fake")
            .restart(ApprovalPolicy::Ask)
            .send_from_agent(build_shell_request(0, "s"))
            .list_answers(),
        ["no"]
    );
}

#[test]
fn a_fork_has_its_parents_mode_even_in_mid_turn() {
    for harness in
        [start_under_never("fake"), start_under_never("fake").restart(ApprovalPolicy::Ask)]
    {
        let forked = harness.exchange_messages(
            "session/fork",
            json!({ "sessionId": "s", "cwd": "/v" }),
            json!({ "sessionId": "f" }),
        );
        assert_eq!(list_option_values(&forked), ["countersign=never"]);
        harness.select_mode("f", "auto");
        assert_eq!(harness.send_from_agent(build_shell_request(0, "f")).list_answers(), ["once"]);
        assert_eq!(harness.format_requests("f")[0], "ls @ /v");
        assert_eq!(harness.send_from_agent(build_shell_request(1, "s")).list_answers(), ["no"]);
    }
}

#[test]
fn a_child_inherits_never_at_its_start_and_later() {
    let harness = start_under_never("fake");
    announce_subagent(&harness, "s", "child");
    harness.select_mode("s", "auto");
    assert_eq!(harness.send_from_agent(build_shell_request(0, "child")).list_answers(), ["no"]);
    let (header, _) = harness.store.read(&"child".into(), None).unwrap();
    assert_eq!((header.approval_policy, header.delegation_depth), (Some(ApprovalPolicy::Never), 1));

    let harness = TestHarness::new().with_judge(Judge::Waits);
    announce_subagent(&harness, "s", "child");
    announce_subagent(&harness, "child", "grandchild");
    announce_subagent(&harness, "grandchild", "s");
    assert!(
        harness.list_event_names("grandchild").contains(&"user/message".into()),
        "its judge needs the person's words"
    );
    harness.send_from_agent(build_shell_request(0, "grandchild"));
    assert_eq!(harness.select_mode("s", "never").list_answers(), ["no"]);

    assert_eq!(
        TestHarness::for_agent("codex-acp")
            .send_from_agent(build_permission_request(
                0,
                "s:subagent:x",
                json!({ "toolCallId": "c", "kind": "execute", "rawInput": { "command": "ls" } })
            ))
            .list_answers(),
        ["once"]
    );
}

#[test]
fn a_session_that_nobody_announced_is_never_granted_and_never_slips_past_never() {
    let harness = TestHarness::new();
    assert!(harness.send_from_agent(build_shell_request(0, "ghost")).asks_person());
    assert_eq!(harness.select_mode("s", "never").list_answers(), ["no"]);
    assert_eq!(harness.send_from_agent(build_shell_request(1, "another")).list_answers(), ["no"]);
    assert_eq!(
        [harness.list_decisions("ghost"), harness.list_decisions("another")],
        [["rejected by policy"]; 2]
    );
}

#[test]
fn nor_is_one_whose_workspace_is_not_absolute() {
    let harness = TestHarness::uninitialized();
    harness.exchange_messages("session/new", json!({ "cwd": "." }), json!({ "sessionId": "s" }));
    assert!(harness.send_from_agent(build_shell_request(0, "s")).asks_person());
}

#[test]
fn one_id_may_name_many_sessions() {
    let harness = start_under_never("first").restart(ApprovalPolicy::Ask).initialize_as("second");
    assert_eq!(
        list_option_values(&harness.open_session("session/load", "s")),
        ["countersign=auto"]
    );
    assert_eq!(
        list_option_values(&harness.open_session("session/load", "s~2")),
        ["countersign=auto"]
    );

    let harness = harness.restart(ApprovalPolicy::Ask).initialize_as("first");
    assert_eq!(
        list_option_values(&harness.open_session("session/load", "s")),
        ["countersign=never"]
    );
    let harness = harness.restart(ApprovalPolicy::Ask).initialize_as("first");
    assert_eq!(list_option_values(&harness.open_session("session/new", "s")), ["countersign=auto"]);
    harness.select_mode("s", "ask");

    let harness = harness.restart(ApprovalPolicy::Ask).initialize_as("first");
    harness.store.remove(&"s".into()).unwrap();
    assert_eq!(list_option_values(&harness.open_session("session/load", "s")), ["countersign=ask"]);
}

#[test]
fn never_survives_the_removal_of_any_generation_of_a_log() {
    for (restricted_agent, removed_ids) in [("second", &["s", "s~2"][..]), ("first", &["s"])] {
        let mut harness = TestHarness::uninitialized();
        for agent in ["first", "second"] {
            harness = harness.restart(ApprovalPolicy::Ask).initialize_as(agent);
            harness.open_session("session/new", "s");
            if agent == restricted_agent {
                harness.select_mode("s", "never");
            }
        }
        let harness = harness.restart(ApprovalPolicy::Ask).initialize_as(restricted_agent);
        for id in removed_ids {
            harness.store.remove(&(*id).into()).unwrap();
        }
        assert_eq!(
            list_option_values(&harness.open_session("session/load", "s")),
            ["countersign=never"],
            "{removed_ids:?}"
        );
    }
}

#[test]
fn a_closed_session_and_a_failed_load_hold_no_log() {
    let harness = TestHarness::new();
    harness.exchange_messages("session/close", json!({ "sessionId": "s" }), json!({}));
    assert!(!harness.store.is_live(&"s".into()).unwrap());
    harness.send_from_client(build_request(
        1,
        "session/load",
        json!({ "sessionId": "gone", "cwd": "/w" }),
    ));
    harness.send_from_agent(json!({ "id": 1, "error": { "code": 1, "message": "no" } }));
    assert_eq!(harness.store.list().unwrap().len(), 1);
}

#[test]
fn idle_subagents_do_not_keep_their_logs_open_for_ever() {
    let harness = TestHarness::new();
    (0..300).for_each(|child| announce_subagent(&harness, "s", &child.to_string()));
    assert_eq!(["0", "299"].map(|id| harness.store.is_live(&id.into()).unwrap()), [false, true]);
}
