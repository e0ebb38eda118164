use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use serde_json::{Value, json};

use super::{Panel, get_column};
use crate::{
    history::{LogFixture, log_request},
    support::Sandbox,
};

fn read_settings(sandbox: &Sandbox) -> String {
    fs::read_to_string(sandbox.home.join("settings.yaml")).unwrap()
}

/// Each suggestion's example, count and offer.
fn list_offers(suggestions: &Value) -> Value {
    let items = suggestions.as_array().unwrap().iter();
    items
        .map(|item| {
            json!([item["action"], item["times"], item["offer"]["list"], item["offer"]["rule"]])
        })
        .collect()
}

#[test]
fn the_switches_create_a_missing_file() {
    let sandbox = Sandbox::new();
    fs::remove_dir(&sandbox.home).unwrap();
    let panel = Panel::start(&sandbox);
    for change in [json!({ "auto": false }), json!({ "shadow": true })] {
        assert_eq!(panel.post("settings", &change).status, 204);
    }
    assert_eq!(read_settings(&sandbox), "auto-approval:\n  enabled: false\n  shadow: true\n");
    let shown = &panel.get_view("")["settings"];
    assert_eq!([&shown["auto"], &shown["shadow"]], [false, true]);
}

#[test]
fn an_edit_keeps_the_link_the_permissions_and_every_other_byte() {
    let sandbox = Sandbox::new();
    let text =
        "\u{feff}# Mine\r\nauto-approval:\r\n  enabled: true  # for now\r\n\r\nother: [1,  2]\r\n";
    let (real, link) = (sandbox.user.join("dotfile.yaml"), sandbox.home.join("settings.yaml"));
    fs::write(&real, text).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();

    let panel = Panel::start(&sandbox);
    panel.post("settings", &json!({ "auto": false }));
    assert_eq!(read_settings(&sandbox), text.replace("true", "false"));
    panel.post("settings", &json!({ "auto": true }));
    assert_eq!(read_settings(&sandbox), text);
    assert!(link.is_symlink());
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(&sandbox.user).unwrap().count(), 1);
}

#[test]
fn a_broken_file_is_shown_and_left_alone() {
    let broken = "auto-approval:\n  enabeld: false\n";
    let sandbox = Sandbox::with_settings(broken);
    let panel = Panel::start(&sandbox);
    let view = panel.get_view("");
    assert!(
        view["settings"]["auto"] == false
            && view["settings"]["error"].as_str().unwrap().contains("line 2"),
        "{view}"
    );
    let reply = panel.post("settings", &json!({ "auto": true }));
    assert!(reply.status == 409 && reply.body.contains("line 2"), "{reply:?}");
    assert_eq!(read_settings(&sandbox), broken);

    sandbox.write_settings("auto-approval: {judgeProvider: ollama, judgeModel: small}\n");
    assert_eq!(
        panel.wait_for_view(|view| view["settings"]["error"].is_null())["settings"]["judge"],
        "small at ollama"
    );
}

#[test]
fn a_broken_or_missing_file_shows_the_restrictions_that_still_hold() {
    let text = "approval: {policy: never}\nauto-approval:\n  rules: {deny: [terraform]}\n";
    let sandbox = Sandbox::with_settings(text);
    let panel = Panel::start(&sandbox);
    let assert_restricted = |settings: &Value| {
        assert_eq!([&settings["policy"], &settings["rules"][0]["rule"]], ["never", "terraform"]);
        assert_eq!(settings["auto"], false);
    };
    assert_eq!(panel.get_view("")["settings"]["auto"], true);
    sandbox.write_settings(&format!("{text}  enabeld: true\n"));
    assert_restricted(
        &panel.wait_for_view(|view| view["settings"]["error"].is_string())["settings"],
    );
    fs::rename(sandbox.home.join("settings.yaml"), sandbox.home.join("old.yaml")).unwrap();
    let view = panel.wait_for_view(|view| view["settings"]["fileExists"] == false);
    assert!(view["settings"]["error"].is_string());
    assert_restricted(&view["settings"]);
}

#[test]
fn suggestions_follow_the_persons_answers() {
    let sandbox = Sandbox::with_settings("auto-approval: {rules: {deny: [go]}}");
    let session = LogFixture::in_real_workspace(&sandbox).start_session("s", "codex");
    #[rustfmt::skip]
    let allowed = [
        "cargo test", "cargo test -p a", "cargo test -q", "python x.py", "python x.py", "go vet",
        "go vet", "npm test", "npm test", "make check",
    ];
    for command in allowed {
        log_request(&session, command).log_decision("allowed-once", "human");
    }
    log_request(&session, "npm test").log_decision("rejected", "human");
    for _ in 0..2 {
        log_request(&session, "cargo fmt").log_decision("allowed-once", "judge");
        let request = log_request(&session, "git add .").log_referral(json!({ "rule": "git add" }));
        request.log_decision("allowed-once", "human");
    }
    for (command, verdict, outcome) in [
        ("rm -rf build", "deny", "allowed-once"),
        ("make lint", "deny", "allowed-once"),
        ("git commit -m x", "allow", "rejected"),
        ("pytest", "deny", "rejected"),
    ] {
        log_request(&session, command)
            .log_verdict("low", verdict, 1)
            .log_decision(outcome, "human");
    }
    log_request(&session, "mypy").log_failure("timeout", 1).log_decision("allowed-once", "human");

    let suggestions = &Panel::start(&sandbox).get_view("")["suggestions"];
    assert_eq!(
        list_offers(&suggestions["disagreements"]),
        json!([
            ["git commit -m x", 1, "ask", "git commit"],
            ["make lint", 1, "allow", "make lint"],
            ["rm -rf build", 1, null, null]
        ])
    );
    assert_eq!(
        list_offers(&suggestions["habits"]),
        json!([
            ["cargo test -q", 3, "allow", "cargo test"],
            ["npm test", 2, null, null],
            ["go vet", 2, null, null],
            ["python x.py", 2, null, null]
        ])
    );
}

#[test]
fn an_offer_covers_what_was_allowed_and_nothing_that_was_rejected() {
    let sandbox = Sandbox::new();
    let session = LogFixture::in_real_workspace(&sandbox).start_session("s", "codex");
    log_request(&session, "git add -f .env").log_shadow_grant().log_decision("rejected", "human");
    log_request(&session, "CI=1 npm test -- -u").log_decision("rejected", "human");
    let panel = Panel::start(&sandbox);
    assert_eq!(panel.post("clear", &json!({})).status, 204);
    for command in ["git add notes.txt", "git add notes.txt", "npm test", "npm test"] {
        log_request(&session, command).log_decision("allowed-once", "human");
    }
    for command in ["npm audit fix --force", "cd /tmp && cargo build", "cargo doc --no-deps"] {
        log_request(&session, command)
            .log_verdict("low", "deny", 1)
            .log_decision("allowed-once", "human");
    }
    let suggestions =
        &panel.wait_for_view(|view| view["statistics"]["allowedByPerson"] == 7)["suggestions"];
    assert_eq!(
        list_offers(&suggestions["habits"]),
        json!([
            ["npm test", 2, null, null],
            ["git add notes.txt", 2, "allow", "git add notes.txt"]
        ])
    );
    assert_eq!(
        list_offers(&suggestions["disagreements"]),
        json!([
            ["cargo doc --no-deps", 1, "allow", "cargo doc --no-deps"],
            ["cd /tmp && cargo build", 1, null, null],
            ["npm audit fix --force", 1, null, null]
        ])
    );

    let dismissal = json!({ "key": suggestions["habits"][0]["key"] });
    assert_eq!(panel.post("dismiss", &dismissal).status, 204);
    let view = Panel::start(&sandbox).get_view("");
    assert_eq!(get_column(&view["suggestions"]["habits"], "action"), ["git add notes.txt"]);
    panel.post("dismiss", &json!({}));
    assert_eq!(panel.get_view("")["suggestions"]["habits"], suggestions["habits"]);
}

#[test]
fn a_suggested_rule_is_added_for_its_project_and_stays_listed_after_a_clear() {
    let text = "auto-approval:\n  rules:\n    deny: [git push]  # mine\n";
    let sandbox = Sandbox::with_settings(text);
    let session = LogFixture::in_real_workspace(&sandbox).start_session("s", "codex");
    for command in ["cargo test", "cargo test", "rm x", "rm x"] {
        log_request(&session, command).log_decision("allowed-once", "human");
    }
    let panel = Panel::start(&sandbox);
    let keys = get_column(&panel.get_view("")["suggestions"]["habits"], "key");
    for change in [
        json!({ "addRule": { "key": keys[0], "rule": "cargo" } }),
        json!({ "addRule": { "key": keys[1], "rule": "rm x" } }),
        json!({ "removeRule": { "list": "deny", "rule": "git push" } }),
    ] {
        assert_eq!(panel.post("settings", &change).status, 409, "{change}");
    }
    assert_eq!(read_settings(&sandbox), text);

    let is_allowed_in = |directory| {
        let output =
            sandbox.command(&["check", "cargo test --lib"]).current_dir(directory).output();
        String::from_utf8(output.unwrap().stdout).unwrap().contains(r#""decision":"allow""#)
    };
    for _ in 0..2 {
        let reply =
            panel.post("settings", &json!({ "addRule": { "key": keys[0], "rule": "cargo test" } }));
        assert_eq!(reply.status, 204, "{reply:?}");
    }
    assert_eq!(panel.get_view("")["suggestions"]["habits"][0]["added"], true);
    let other_project = sandbox.root.join("other");
    fs::create_dir(&other_project).unwrap();
    assert!(is_allowed_in(&sandbox.workspace) && !is_allowed_in(&other_project));

    panel.post("clear", &json!({}));
    let rules = &panel.get_view("")["settings"]["rules"];
    assert_eq!(get_column(rules, "rule"), ["git push", "cargo test"]);
    let removal =
        json!({ "list": "allow", "rule": "cargo test", "project": rules[1]["layer"]["project"] });
    assert_eq!(panel.post("settings", &json!({ "removeRule": removal })).status, 204);
    assert!(!is_allowed_in(&sandbox.workspace) && read_settings(&sandbox).starts_with(text));
}
