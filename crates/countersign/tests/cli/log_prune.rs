//! `log prune`.

use std::{
    fs,
    io::{Read, Write},
    os::unix::fs::symlink,
};

use approval_core::{ApprovalPolicy, Header};
use serde_json::{Value, json};
use session_log::{Resume, Store};

use crate::{
    history::{LogFixture, build_dsh_log, log_request},
    review::start_at_terminal,
    support::Sandbox,
};

const PRUNE: [&str; 4] = ["log", "prune", "--older-than", "30d"];

fn list_names(sandbox: &Sandbox) -> Vec<String> {
    let entries = fs::read_dir(sandbox.home.join("sessions")).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn create_old_session() -> Sandbox {
    let sandbox = Sandbox::new();
    LogFixture::new(&sandbox).start_session("old", "codex");
    sandbox
}

#[test]
fn only_idle_whole_logs_inside_the_sessions_directory_are_removed() {
    let sandbox = create_old_session();
    let fixture = LogFixture::new(&sandbox);
    let _live = fixture.start_session("live", "codex");
    log_request(&fixture.start_session("damaged", "codex"), "make")
        .log_decision("rejected", "human");
    fixture.corrupt_line("damaged", "make");
    let resumed = fixture.start_session("resumed", "codex");
    fixture.skip_to_now();
    resumed.log_event("approval/policy", json!({ "policy": "ask" }));
    drop(resumed);

    let (sessions, outside) = (sandbox.home.join("sessions"), sandbox.user.join("session.jsonl"));
    fs::write(&outside, build_dsh_log()).unwrap();
    symlink(&outside, sessions.join("link.jsonl")).unwrap();
    symlink(&sandbox.user, sessions.join("linked-directory")).unwrap();
    fs::write(sessions.join("data.jsonl"), "{}\n").unwrap();
    fs::write(sessions.join("notes.txt"), "mine").unwrap();
    let before = list_names(&sandbox);

    let dry = sandbox.run(&[&PRUNE[..], &["--dry-run", "--json"]].concat());
    let report: Value = serde_json::from_str(&dry.stdout).unwrap();
    assert_eq!([&report["removed"][0]["id"], &report["spared"][0]["id"]], ["old", "live"]);
    assert_eq!(list_names(&sandbox), before);

    let output = sandbox.run(&[&PRUNE[..], &["--yes"]].concat());
    let lines: Vec<_> = output.stdout.lines().collect();
    assert!(
        lines[0].ends_with("these will be removed:") && lines[2].starts_with("old "),
        "{output:?}"
    );
    assert_eq!(
        (&lines[3..], output.code),
        (&["Removed 1 session. Kept 1 live session."][..], Some(0))
    );
    assert!(
        output.stderr.contains("damaged.jsonl") && output.stderr.contains("data.jsonl"),
        "{output:?}"
    );
    let kept: Vec<_> = before.into_iter().filter(|name| !name.starts_with("old.")).collect();
    assert_eq!(list_names(&sandbox), kept);
    assert!(outside.exists());
}

#[test]
fn in_a_script_it_removes_only_after_a_yes() {
    for format in [&[][..], &["--json"]] {
        for (input, code, log_count) in
            [("n\n", 1, 1), ("", 1, 1), ("yes?\n", 1, 1), ("Y\r\n", 0, 0)]
        {
            let sandbox = create_old_session();
            let output = sandbox.run_with_input(&[&PRUNE[..], format].concat(), input);
            assert_eq!(
                (output.code, sandbox.list_logs().len()),
                (Some(code), log_count),
                "{input:?}"
            );
        }
    }
}

#[test]
fn a_pruned_session_resumes_on_never() {
    let sandbox = Sandbox::new();
    let fixture = LogFixture::new(&sandbox);
    fixture
        .start_session("old", "codex")
        .log_event("approval/policy", json!({ "policy": "never" }));
    assert_eq!(sandbox.run(&[&PRUNE[..], &["--yes"]].concat()).code, Some(0));
    assert!(sandbox.list_logs().is_empty());
    let header = Header::new("old".into(), fixture.store.now());
    let session = fixture.store.open_or_create(header, Resume::default()).unwrap();
    assert_eq!(session.state().overrides().approval, Some(ApprovalPolicy::Never));
}

#[test]
fn at_a_terminal_it_takes_a_yes() {
    for (typed, code, left) in [("\n", 1, 1), ("nope\n", 1, 1), ("y\n", 0, 0)] {
        let sandbox = create_old_session();
        let (mut child, mut keyboard) = start_at_terminal(&sandbox, &PRUNE);
        keyboard.write_all(typed.as_bytes()).unwrap();
        assert_eq!(
            (child.wait().unwrap().code(), sandbox.list_logs().len()),
            (Some(code), left),
            "{typed:?}"
        );
    }
    let sandbox = create_old_session();
    let (mut child, _keyboard) = start_at_terminal(&sandbox, &[&PRUNE[..], &["--yes"]].concat());
    assert!(child.wait().unwrap().success() && sandbox.list_logs().is_empty());
}

#[test]
fn a_session_that_is_used_while_the_question_is_open_is_kept() {
    let sandbox = create_old_session();
    let (mut child, mut keyboard) = start_at_terminal(&sandbox, &PRUNE);
    child.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    LogFixture::new(&sandbox)
        .store
        .resume(&"old".into(), Resume::default())
        .unwrap()
        .start_turn()
        .unwrap();
    keyboard.write_all(b"y\n").unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(sandbox.list_logs().len(), 1);
}

#[test]
fn an_age_that_is_not_one_removes_nothing() {
    let sandbox = create_old_session();
    for age in ["30", "", "-1d", "1d ago", "soon", "19000y"] {
        let output = sandbox.run(&["log", "prune", &format!("--older-than={age}")]);
        assert!(output.code == Some(2) && output.stderr.contains("--older-than"), "{output:?}");
    }
    assert_eq!(sandbox.run(&["log", "prune"]).code, Some(2));
    assert_eq!(sandbox.list_logs().len(), 1);
}
