//! Several hooks at once in one session, and hooks that are stopped.

use std::{fs, process::Child, thread, time::Duration};

use approval_core::Header;
use rustix::process::{Pid, Signal, kill_process};
use session_log::{JsonlStore, Resume, Store};

use super::support::*;
use crate::support::Sandbox;

/// A hook whose review has begun, and lasts until the file `hold` is removed.
pub fn start_review(sandbox: &Sandbox) -> Child {
    fs::write(sandbox.root.join("hold"), "").unwrap();
    install_claude(sandbox, "while [ -e hold ]; do sleep 0.01; done");
    let hook = spawn_hook(sandbox, "claude-code", &build_bash_request(sandbox, "rm notes.txt"));
    wait_until("the review starts", || sandbox.root.join("judge-prompt").exists());
    hook
}

pub fn finish_review(sandbox: &Sandbox, hook: Child) -> String {
    fs::remove_file(sandbox.root.join("hold")).unwrap();
    String::from_utf8(hook.wait_with_output().unwrap().stdout).unwrap()
}

#[test]
fn parallel_calls_are_all_logged_from_a_sessions_first_moment() {
    let sandbox = &Sandbox::new();
    thread::scope(|scope| {
        for _ in 0..10 {
            for (command, expected) in [("ls", "allow"), ("rm x", "ask")] {
                scope.spawn(move || {
                    assert_eq!(
                        parse_behavior(&run_hook(
                            sandbox,
                            "codex",
                            build_bash_request(sandbox, command)
                        )),
                        expected
                    )
                });
            }
            scope.spawn(|| run_hook(sandbox, "codex", build_prompt(sandbox, "Go on.")));
        }
    });
    assert_eq!(
        (list_decisions(sandbox).len(), sandbox.read_events("user/message").len()),
        (20, 10)
    );
    assert_verifies(sandbox);
}

#[test]
fn a_slow_review_delays_no_other_call() {
    let sandbox = Sandbox::new();
    let slow = start_review(&sandbox);
    assert_eq!(
        parse_behavior(&run_hook(&sandbox, "claude-code", build_bash_request(&sandbox, "ls"))),
        "allow"
    );
    assert!(finish_review(&sandbox, slow).contains("allow"));
    assert_eq!(list_decisions(&sandbox), ["allowed-once screen", "allowed-once judge"]);
    assert_verifies(&sandbox);
}

#[test]
fn what_is_forbidden_during_a_review_is_not_granted_after_it() {
    let in_settings = |sandbox: &Sandbox| sandbox.write_settings("approval:\n  policy: never\n");
    let in_session = |sandbox: &Sandbox| {
        let session = JsonlStore::new(sandbox.home.join("sessions"))
            .resume(&"s".into(), Resume::shared(Duration::from_secs(10)));
        session.unwrap().set_policy(approval_core::ApprovalPolicy::Never).unwrap();
    };
    for forbid in [in_settings, in_session] {
        let sandbox = Sandbox::new();
        let slow = start_review(&sandbox);
        forbid(&sandbox);
        assert!(finish_review(&sandbox, slow).contains("deny"));
        assert_eq!(list_decisions(&sandbox), ["rejected policy"]);
    }
}

#[test]
fn a_request_is_pending_in_the_log_during_its_review() {
    let sandbox = Sandbox::new();
    let slow = start_review(&sandbox);
    assert_eq!(
        (sandbox.read_events("approval/asked").len(), list_decisions(&sandbox).len()),
        (1, 0)
    );
    assert!(finish_review(&sandbox, slow).contains("allow"));
    let [context] = &sandbox.read_events("approval/context")[..] else {
        panic!("expected one context")
    };
    assert_eq!(context["release"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn a_message_during_a_review_voids_its_grant() {
    let sandbox = Sandbox::new();
    run_hook(&sandbox, "claude-code", build_prompt(&sandbox, "Remove the notes."));
    let slow = start_review(&sandbox);
    install_claude(&sandbox, "grep -q 'Hold off' judge-prompt && exit 1");
    assert_eq!(
        run_hook(&sandbox, "claude-code", build_prompt(&sandbox, "Hold off.")).code,
        Some(0)
    );
    assert_eq!(finish_review(&sandbox, slow), "");
    assert_eq!(list_decisions(&sandbox), ["unavailable host"]);
    assert_verifies(&sandbox);
}

#[test]
fn the_request_of_a_terminated_or_killed_hook_is_cancelled() {
    for signal in [Signal::TERM, Signal::KILL] {
        let sandbox = Sandbox::new();
        let slow = start_review(&sandbox);
        kill_process(Pid::from_child(&slow), signal).unwrap();
        assert_eq!(slow.wait_with_output().unwrap().stdout, b"");
        fs::remove_file(sandbox.root.join("hold")).unwrap();
        run_hook(&sandbox, "claude-code", build_bash_request(&sandbox, "ls"));
        assert_eq!(list_decisions(&sandbox), ["cancelled host", "allowed-once screen"]);
        assert_verifies(&sandbox);
    }
}

#[test]
fn a_session_that_a_proxy_holds_is_left_to_it() {
    let sandbox = Sandbox::new();
    let store = JsonlStore::new(sandbox.home.join("sessions"));
    let _proxy = store.create(Header::new("s".into(), store.now())).unwrap();
    assert_eq!(
        parse_behavior(&run_hook(&sandbox, "claude-code", build_bash_request(&sandbox, "ls"))),
        "ask"
    );
    assert!(list_decisions(&sandbox).is_empty());
}

#[test]
fn a_session_from_the_terminal_is_left_to_a_proxy_that_takes_it_over() {
    let sandbox = Sandbox::new();
    let call = build_bash_request(&sandbox, "ls");
    assert_eq!(parse_behavior(&run_hook(&sandbox, "claude-code", &call)), "allow");

    let agent = r#""$0" hook claude-code <<< "$1""#;
    let hook = env!("CARGO_BIN_EXE_countersign");
    let output =
        sandbox.run(&["proxy", "--policy", "never", "--", "bash", "-c", agent, hook, &call]);
    assert_eq!(parse_behavior(&output), "ask");
    assert!(output.stderr.contains("left to the proxy"), "{}", output.stderr);
    assert_eq!(list_decisions(&sandbox).len(), 1);
}
