//! The inbox, the approver and notifications, with `countersign review` as the waiting process.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    process::{Child, Stdio},
};

use serde_json::{Value, json};

use super::{Panel, wait_until};
use crate::support::Sandbox;

const WAITING_SETTINGS: &str =
    "approval: {inboxWaitMs: 600000}\nauto-approval: {judgeProvider: none}\n";

fn start_review(sandbox: &Sandbox, command: &str) -> Child {
    let mut review = sandbox.command(&["review", command]);
    review.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

fn wait_for_cards(panel: &Panel, count: usize) -> Vec<Value> {
    wait_until(|| {
        let inbox: Value = serde_json::from_str(&panel.get("/api/inbox", "").body).unwrap();
        inbox["cards"].as_array().filter(|cards| cards.len() == count).cloned()
    })
}

fn post_grant(panel: &Panel, id: &Value, nonce: &Value) -> u16 {
    panel.post("answer", &json!({ "id": id, "nonce": nonce, "outcome": "allowed-once" })).status
}

#[test]
fn an_answer_grants_only_the_request_that_was_shown() {
    let sandbox = Sandbox::with_settings(WAITING_SETTINGS);
    let (panel, second_panel) = (Panel::start(&sandbox), Panel::start(&sandbox));
    let mut first = start_review(&sandbox, "make deploy\u{202e}");
    wait_for_cards(&panel, 1);
    let mut second = start_review(&sandbox, "make clean");
    let cards = wait_for_cards(&panel, 2);
    assert_eq!(cards[0]["action"]["summary"], r"make deploy\u{202e}");

    assert_eq!(post_grant(&panel, &cards[0]["id"], &cards[1]["nonce"]), 409);
    assert_eq!(post_grant(&panel, &cards[0]["id"], &json!("")), 409);
    assert_eq!(post_grant(&second_panel, &cards[0]["id"], &cards[0]["nonce"]), 204);
    assert_eq!(post_grant(&panel, &cards[0]["id"], &cards[0]["nonce"]), 409);
    assert!(first.wait().unwrap().success());
    let decisions = sandbox.read_events("approval/decided");
    assert_eq!(decisions.len(), 1);
    assert_eq!([&decisions[0]["by"], &decisions[0]["responder"]["via"]], ["human", "panel"]);

    // Its log has no event newer than the cutoff, and it is in use all the same.
    let output = sandbox.run(&["log", "prune", "--older-than", "0s", "--yes"]);
    assert!(output.stdout.ends_with("Removed 1 session. Kept 1 live session.\n"), "{output:?}");

    second.kill().unwrap();
    second.wait().unwrap();
    assert_eq!(post_grant(&panel, &cards[1]["id"], &cards[1]["nonce"]), 409);
    wait_for_cards(&panel, 0);
    assert!(sandbox.read_events("approval/decided").is_empty());
}

#[test]
fn the_approver_is_consulted_after_deny_rules_and_never() {
    let approver =
        json!({ "command": ["echo", r#"{"outcome":"allowed-once","approver":"on-call"}"#] });
    for (policy, command, code, decider) in [
        ("ask", "make deploy", 0, "approver"),
        ("ask", "terraform destroy", 1, "rule"),
        ("never", "make deploy", 1, "policy"),
    ] {
        let settings = json!({
            "approval": { "policy": policy, "approver": approver },
            "auto-approval": { "judgeProvider": "none", "rules": { "deny": ["terraform"] } },
        });
        let sandbox = Sandbox::with_settings(&settings.to_string());
        assert_eq!(sandbox.run(&["review", command]).code, Some(code), "{command}");
        assert_eq!(sandbox.read_events("approval/decided")[0]["by"], decider);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_desktop_notification_outlives_its_process_and_delays_nothing() {
    let sandbox = Sandbox::with_settings(
        "approval: {notify: {desktop: true}}\nauto-approval: {judgeProvider: none}\n",
    );
    // It writes its arguments only once the review has ended.
    let script = "#!/bin/sh\nwhile [ ! -e \"$HOME/ended\" ]; do /bin/sleep 0.02; done\n\
                  printf '%s\\n' \"$@\" > \"$HOME/notification\"\n";
    let program = sandbox.user.join("notify-send");
    fs::write(&program, script).unwrap();
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    let mut review = sandbox.command(&["review", "psql postgres://app:Dummy123pw@db/x <b"]);
    assert_eq!(review.env("PATH", &sandbox.user).output().unwrap().status.code(), Some(1));

    fs::write(sandbox.user.join("ended"), "").unwrap();
    let text = wait_until(|| {
        fs::read_to_string(sandbox.user.join("notification"))
            .ok()
            .filter(|text| text.contains("psql"))
    });
    assert!(
        text.contains("needs approval in workspace\npsql postgres://app:[masked]@db/x &lt;b"),
        "{text}"
    );
}
