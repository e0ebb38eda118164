//! The view after sequences of events that span sessions, writers and panels.

use approval_core::{Action, Change, ChangeKind, Operation};
use serde_json::json;
use session_log::{Resume, Store};

use super::{Panel, get_column};
use crate::{
    history::{LogFixture, log_action, log_request},
    support::Sandbox,
};

#[test]
fn every_disagreement_is_counted_listed_and_filtered() {
    let sandbox = Sandbox::new();
    let session = LogFixture::new(&sandbox).start_session("s", "codex");
    log_request(&session, "git add -f .env").log_shadow_grant().log_decision("rejected", "human");
    log_request(&session, "git add src/main.rs")
        .log_shadow_grant()
        .log_decision("allowed-once", "human");
    for index in 0..8 {
        let request = log_request(&session, &format!("rm {index}")).log_verdict("high", "deny", 1);
        request.log_decision("allowed-once", "human");
    }
    let panel = Panel::start(&sandbox);
    let view = panel.get_view("");
    assert_eq!(
        view["statistics"]["agreement"],
        json!({ "agreed": 1, "personAllowed": 8, "personRejected": 1 })
    );
    let listed = get_column(&view["suggestions"]["disagreements"], "action");
    assert_eq!((listed.len(), listed[8].as_str()), (9, "git add -f .env"));
    assert_eq!(panel.list_actions("show=disagreed"), listed);
    assert_eq!(panel.list_actions("show=agreed"), ["git add src/main.rs"]);
}

#[test]
fn clear_holds_across_a_killed_writer_a_resume_and_a_second_panel() {
    let sandbox = Sandbox::new();
    let fixture = LogFixture::new(&sandbox);
    log_request(&fixture.start_session("crashed", "codex"), "abandoned");
    let session = fixture.start_session("busy", "codex");
    log_request(&session, "pending");
    let (panel, second_panel) = (Panel::start(&sandbox), Panel::start(&sandbox));
    assert_eq!(second_panel.list_actions("show=unfinished"), ["abandoned"]);

    panel.post("clear", &json!({}));
    assert_eq!(second_panel.list_actions(""), ["pending"]);
    drop(session);
    panel.wait_for_view(|view| view["page"]["rows"][0]["status"] == "unfinished");
    for id in ["crashed", "busy"] {
        fixture.store.resume(&id.into(), Resume::default()).unwrap();
    }
    let view = panel.wait_for_view(|view| view["page"]["rows"][0]["status"] == "cancelled");
    assert_eq!(get_column(&view["page"]["rows"], "action"), ["pending"]);
    assert_eq!(panel.list_actions("show=cancelled"), ["pending"]);
}

#[test]
fn a_review_does_not_explain_a_decision_that_overrode_it() {
    let sandbox = Sandbox::new();
    let session = LogFixture::new(&sandbox).start_session("s", "codex");
    let log_approval = || log_request(&session, "make").log_verdict("low", "allow", 1);
    let rejection =
        json!({ "outcome": "rejected", "by": "policy", "reason": "the policy is never" });
    log_approval().log_event("approval/decided", rejection);
    log_approval().log_event(
        "approval/decided",
        json!({ "outcome": "cancelled", "by": "host", "reason": "aborted" }),
    );
    log_approval().log_referral(json!({})).log_decision("rejected", "human");
    log_approval().log_shadow_grant().log_decision("rejected", "human");
    let rows = &Panel::start(&sandbox).get_view("")["page"]["rows"];
    assert_eq!(
        get_column(rows, "rationale"),
        ["The risk is low.", "It is left to you.", "aborted", "the policy is never"]
    );
    assert_eq!(get_column(rows, "badge"), ["[low·auth:low·3 steps]", "", "", ""]);
}

#[test]
fn an_edit_is_a_diff_with_a_short_path_and_searchable_masked_text() {
    let sandbox = Sandbox::new();
    let session = LogFixture::new(&sandbox).start_session("s", "claude-code");
    let path = "/code/shop/src/cart.rs";
    let new_text = "keep\nlet \"needle\" = ghp_0123456789abcdefghijABCDEFGHIJ012345\n";
    let changes = vec![Change { path: path.into(), kind: ChangeKind::Write }];
    let action = Action {
        arguments: json!({ "file_path": path, "old_string": "keep\nold\n", "new_string": new_text }),
        ..Action::new(Operation::Edit { changes }, "/code/shop")
    };
    log_action(&session, action).log_decision("allowed-once", "judge");
    log_request(&session, "ls").log_decision("allowed-once", "screen");
    let panel = Panel::start(&sandbox);
    assert_eq!(panel.list_actions("search=%22NEEDLE%22"), ["write src/cart.rs"]);
    assert!(panel.list_actions("search=ghp_0123").is_empty());
    let diff = &panel.get_detail("search=needle")["action"]["diffs"][0];
    assert_eq!(diff["path"], path);
    assert_eq!(get_column(&diff["lines"], "kind"), ["context", "removed", "added"]);
    assert_eq!(diff["lines"][2]["text"], "let \"needle\" = [masked]");
}

#[test]
fn chart_days_start_at_local_midnight_across_a_daylight_saving_change() {
    let sandbox = Sandbox::new();
    let fixture = LogFixture::new(&sandbox);
    let session = fixture.start_session("s", "codex");
    for time in ["2024-03-20T23:30+01:00", "2024-04-10T00:30+02:00"] {
        fixture.set_clock(time);
        log_request(&session, "ls").log_decision("allowed-once", "screen");
    }
    let chart = &Panel::start(&sandbox).get_view("zone=Europe/Berlin")["chart"];
    let bars = chart["bars"].as_array().unwrap().iter().filter(|bar| bar["allowed"] == 1);
    let starts =
        bars.map(|bar| jiff::Timestamp::from_millisecond(bar["start"].as_i64().unwrap()).unwrap());
    let expected =
        ["2024-03-20T00:00+01:00", "2024-04-10T00:00+02:00"].map(|time| time.parse().unwrap());
    assert_eq!(starts.collect::<Vec<_>>(), expected as [jiff::Timestamp; 2]);
}

#[test]
fn a_request_at_a_hosts_prompt_is_listed_until_it_is_answered() {
    let sandbox = Sandbox::new();
    let fixture = LogFixture::new(&sandbox);
    let session = fixture.start_session("s", "codex");
    log_request(&session, "stale").log_decision("unavailable", "host");
    fixture.skip_to_now();
    let decided = json!({ "outcome": "unavailable", "by": "host" });
    let request = log_request(&session, "git push").log_event("approval/decided", decided);
    session.log_event("approval/observed", json!({ "toolName": "Glob" }));
    let panel = Panel::start(&sandbox);
    assert_eq!(get_column(&panel.get_view("")["waiting"], "id"), std::slice::from_ref(&request.id));
    assert_eq!(panel.list_actions("show=observed"), ["Glob"]);

    let answer = json!({ "outcome": "allowed-once", "responder": { "via": "terminal" } });
    request.log_event("approval/answered", answer);
    let view = panel.wait_for_view(|view| view["waiting"] == json!([]));
    assert_eq!(get_column(&view["page"]["rows"], "by"), ["human", "host"]);
}
