//! `countersign review`.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    process::{Child, Stdio},
};

use rustix::{
    process::{Pid, Signal, kill_process},
    pty::{self, OpenptFlags},
};
use serde_json::json;

use crate::{
    judge_server::{create_judged_sandbox, verdict},
    support::{CommandOutput, Sandbox, parse_json_lines},
};

fn list_decisions(sandbox: &Sandbox) -> Vec<serde_json::Value> {
    sandbox
        .read_events("approval/decided")
        .iter()
        .map(|data| json!([data["outcome"], data["by"]]))
        .collect()
}

#[test]
fn with_no_settings_the_safe_command_is_allowed_and_the_risky_one_is_not() {
    let sandbox = Sandbox::new();
    let output =
        sandbox.run_with_input(&["review", "cat notes.txt", "rm notes.txt\u{1b}[2K"], "y\n");
    assert_eq!(output.code, Some(1));
    assert_eq!(
        list_decisions(&sandbox),
        [json!(["allowed-once", "screen"]), json!(["unavailable", "nobody"])]
    );
    let heads: Vec<_> = output.stdout.lines().filter(|line| !line.starts_with(' ')).collect();
    insta::assert_snapshot!(heads.join("\n").replace(sandbox.list_logs()[0].to_str().unwrap(), "[LOG]"), @r"
    allowed-once by screen  cat notes.txt
    unavailable  by nobody  rm notes.txt\u{1b}[2K

    Nothing was run. Logged in [LOG]
    No judge took part: here there is no agent to lend its model. To get one, set auto-approval.judgeProvider.
    ");
    assert!(sandbox.workspace.join("notes.txt").exists());
    assert_eq!(sandbox.read_events("turn/end").len(), 1);
}

#[test]
fn json_names_the_decision_and_its_log() {
    let sandbox = Sandbox::with_settings("auto-approval:\n  rules: { allow: [make] }\n");
    let output = sandbox.run(&["review", "--json", "make"]);
    let [line] = &parse_json_lines(&output.stdout)[..] else { panic!("{output:?}") };
    assert_eq!(output.code, Some(0));
    assert_eq!(
        json!([line["command"], line["outcome"], line["by"], line["rule"], line["log"]]),
        json!(["make", "allowed-once", "rule", "make", sandbox.list_logs()[0]])
    );
}

#[test]
fn never_rejects_even_a_safe_command() {
    let sandbox = Sandbox::with_settings("approval:\n  policy: never\n");
    assert_eq!(sandbox.run(&["review", "ls"]).code, Some(1));
    assert_eq!(list_decisions(&sandbox), [json!(["rejected", "policy"])]);
}

#[test]
fn settings_in_the_workspace_are_not_read() {
    let sandbox = Sandbox::new();
    fs::write(
        sandbox.workspace.join("settings.yaml"),
        "auto-approval:\n  rules: { allow: [make] }\n",
    )
    .unwrap();
    assert_eq!(sandbox.run(&["review", "make"]).code, Some(1));
    assert_eq!(
        sandbox
            .command(&["review", "make"])
            .env("COUNTERSIGN_HOME", ".")
            .output()
            .unwrap()
            .status
            .code(),
        Some(2)
    );
}

#[test]
fn a_log_that_cannot_be_written_is_an_error_and_no_grant() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.home.join("sessions"), "not a directory").unwrap();
    let output = sandbox.run(&["review", "ls"]);
    assert_eq!((output.code, output.stdout.as_str()), (Some(2), ""));
    assert!(output.stderr.contains("sessions"), "{output:?}");
}

/// Starts a review whose standard input is a terminal, and returns the controlling end of that terminal.
pub fn start_at_terminal(sandbox: &Sandbox, args: &[&str]) -> (Child, File) {
    let controller = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&controller).and_then(|()| pty::unlockpt(&controller)).unwrap();
    let terminal =
        File::open(pty::ptsname(&controller, Vec::new()).unwrap().to_str().unwrap()).unwrap();
    let child = sandbox
        .command(args)
        .stdin(terminal)
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    (child, controller.into())
}

#[test]
fn at_a_terminal_only_yes_allows() {
    let sandbox = Sandbox::new();
    let (child, mut controller) =
        start_at_terminal(&sandbox, &["review", "make a", "make b", "make c", "make d"]);
    controller.write_all(b"Y\n\nyes please\n\x04").unwrap();
    assert_eq!(child.wait_with_output().unwrap().status.code(), Some(1));
    let (yes, no) = (json!(["allowed-once", "human"]), json!(["rejected", "human"]));
    assert_eq!(list_decisions(&sandbox), [yes, no.clone(), no, json!(["unavailable", "nobody"])]);
    let responder = &sandbox.read_events("approval/decided")[0]["responder"];
    assert_eq!(responder["via"], "terminal");
    assert_eq!(responder["name"], sandbox.read_events("approval/context")[0]["user"]);
}

#[test]
fn ctrl_c_at_the_prompt_is_logged_as_cancelled() {
    let sandbox = Sandbox::new();
    let (mut child, _controller) = start_at_terminal(&sandbox, &["review", "make"]);
    let mut prompt = BufReader::new(child.stderr.take().unwrap());
    prompt.skip_until(b']').unwrap();
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert_eq!(list_decisions(&sandbox), [json!(["cancelled", "host"])]);
}

#[test]
fn the_judges_allow_is_a_grant_and_its_deny_or_failure_is_left_to_the_person() {
    let sandbox = create_judged_sandbox(|prompt| {
        match prompt.rsplit("make ").next().unwrap().chars().next() {
            Some('a') => verdict("allow"),
            Some('b') => verdict("deny"),
            _ => None,
        }
    });
    let output = sandbox.run(&["review", "make a", "make b", "make c"]);
    let nobody = json!(["unavailable", "nobody"]);
    assert_eq!(
        list_decisions(&sandbox),
        [json!(["allowed-once", "judge"]), nobody.clone(), nobody]
    );
    assert!(output.stdout.contains(r"[low·auth:low·1 step] Because.\u{1b}[2J"), "{output:?}");
    assert_eq!(sandbox.read_events("guardian/review").len(), 3);
}

#[test]
fn settings_and_logs_inside_the_workspace_are_refused_unless_it_is_the_home_directory() {
    let sandbox = Sandbox::new();
    let mut inside = sandbox.command(&["review", "ls"]);
    inside.env("COUNTERSIGN_HOME", sandbox.workspace.join("state"));
    let output = CommandOutput::capture(inside, "");
    assert!(output.code == Some(2) && output.stderr.contains("inside the workspace"), "{output:?}");
    assert!(!sandbox.workspace.join("state").exists());

    let mut at_home = sandbox.command(&["review", "pwd"]);
    at_home.env_remove("COUNTERSIGN_HOME").current_dir(&sandbox.user);
    assert_eq!(CommandOutput::capture(at_home, "").code, Some(0));
}

#[test]
fn the_context_is_logged_once_with_the_projects_settings() {
    let sandbox = Sandbox::new();
    let library = sandbox.root.join("library");
    fs::create_dir(&library).unwrap();
    fs::write(library.join("a.txt"), "a").unwrap();
    let project =
        json!({"readableDirectories": [library], "auto-approval": {"rules": {"allow": ["make"]}}});
    sandbox.write_settings(
        &json!({"projects": {sandbox.workspace.to_str().unwrap(): project}}).to_string(),
    );
    sandbox.run(&["review", "make", "cat ../library/a.txt"]);
    assert_eq!(
        list_decisions(&sandbox),
        [json!(["allowed-once", "rule"]), json!(["allowed-once", "screen"])]
    );
    let [context] = &sandbox.read_events("approval/context")[..] else {
        panic!("expected one context")
    };
    assert_eq!(context["release"], env!("CARGO_PKG_VERSION"));
    assert_eq!(context["machine"], rustix::system::uname().nodename().to_str().unwrap());
    assert_eq!(context["settings"]["auto-approval"]["rules"]["allow"], json!(["make"]));
    assert_eq!(sandbox.run(&["review", "--cwd", "../library", "make"]).code, Some(1));
}

#[test]
fn the_approver_answers_what_no_deny_rule_rejects() {
    let reply = r#"{"outcome": "allowed-once", "approver": "on-call"}"#;
    let settings = json!({
        "approval": {"approver": {"command": ["/bin/sh", "-c", "cat >/dev/null; echo \"$0\"", reply]}},
        "auto-approval": {"rules": {"deny": ["rm"]}},
    });
    let sandbox = Sandbox::with_settings(&settings.to_string());
    sandbox.run(&["review", "make", "rm notes.txt"]);
    assert_eq!(
        list_decisions(&sandbox),
        [json!(["allowed-once", "approver"]), json!(["rejected", "rule"])]
    );
    assert_eq!(
        sandbox.read_events("approval/decided")[0]["responder"],
        json!({"via": "command", "name": "on-call"})
    );
}
