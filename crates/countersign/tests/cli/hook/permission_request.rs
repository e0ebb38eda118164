//! PermissionRequest with no PreToolUse before it, as the entries of release 0.1 send it.

use std::fs;

use serde_json::{Value, json};

use super::support::*;
use crate::support::{CommandOutput, Sandbox};

#[test]
fn a_grant_allows_a_deny_rule_denies_and_all_else_is_left_to_the_host() {
    for host in HOSTS {
        let sandbox = Sandbox::with_settings("auto-approval:\n  rules: { deny: [shred] }\n");
        let [allow, deny, ask] = ["cat notes.txt", "shred x", "rm x"]
            .map(|command| run_hook(&sandbox, host, build_bash_request(&sandbox, command)));
        assert_eq!(
            allow.stdout,
            "{\"hookSpecificOutput\":{\"hookEventName\":\"PermissionRequest\",\"decision\":{\"behavior\":\"allow\"}}}\n"
        );
        assert_eq!([&allow, &deny, &ask].map(parse_behavior), ["allow", "deny", "ask"]);
        assert!(
            deny.stdout.contains("shred") && ask.stderr.contains("judgeProvider"),
            "{deny:?} {ask:?}"
        );
        assert_eq!(
            list_decisions(&sandbox),
            ["allowed-once screen", "rejected rule", "unavailable host"]
        );
        assert_verifies(&sandbox);
    }
}

#[test]
fn never_denies_even_while_the_settings_are_broken() {
    for settings in
        ["approval:\n  policy: never\n", "approval:\n  policy: never\nauto-approval: [\n"]
    {
        let sandbox = Sandbox::with_settings(settings);
        assert_eq!(
            parse_behavior(&run_hook(&sandbox, "codex", build_bash_request(&sandbox, "ls"))),
            "deny"
        );
        assert_eq!(list_decisions(&sandbox), ["rejected policy"]);
    }
}

#[test]
fn broken_settings_and_shadow_mode_grant_nothing_and_give_the_reason() {
    for (settings, reason) in [
        ("auto-approval:\n  scren: off\n", "line 2"),
        ("auto-approval:\n  shadow: true\n", "shadow"),
    ] {
        let sandbox = Sandbox::with_settings(settings);
        let output = run_hook(&sandbox, "claude-code", build_bash_request(&sandbox, "ls"));
        assert!(parse_behavior(&output) == "ask" && output.stderr.contains(reason), "{output:?}");
        assert_eq!(sandbox.read_events("review/referral").len(), 1);
    }
}

#[test]
fn bad_input_prints_no_decision_and_does_not_block() {
    let sandbox = Sandbox::new();
    let with = |fields: Value| {
        let mut call: Value = serde_json::from_str(&build_bash_request(&sandbox, "ls")).unwrap();
        call.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        call.to_string().into_bytes()
    };
    let cases = [
        (Vec::new(), "EOF"),
        (b"[]".to_vec(), "not a hook call"),
        (b"\xff\xfe{}".to_vec(), "UTF-8"),
        ([with(json!({})), with(json!({}))].concat(), "trailing"),
        (with(json!({"hook_event_name": "Setup"})), "Setup"),
        (with(json!({"session_id": ""})), "session_id"),
        (with(json!({"cwd": "."})), "absolute"),
        (with(json!({"tool_name": ""})), "tool"),
        (format!("{{\"x\":{}", "[".repeat(100_000)).into_bytes(), "not a hook call"),
        (vec![b' '; 17 << 20], "16 MiB"),
    ];
    for (host, (input, reason)) in
        HOSTS.into_iter().flat_map(|host| cases.iter().map(move |case| (host, case)))
    {
        let output = run_hook(&sandbox, host, input);
        assert!(
            output.code == Some(1) && output.stdout.is_empty() && output.stderr.contains(reason),
            "{reason}: {output:?}"
        );
    }
    assert!(list_decisions(&sandbox).is_empty());
    for input in [json!({"command": ["ls"]}), Value::Null] {
        let output = run_hook(&sandbox, "codex", with(json!({"tool_input": input})));
        assert_eq!(parse_behavior(&output), "ask");
    }
    let saved = format!("\u{feff}{}\r\n\r\n", build_bash_request(&sandbox, "ls"));
    assert_eq!(parse_behavior(&run_hook(&sandbox, "codex", saved)), "allow");
}

#[test]
fn nothing_is_granted_that_cannot_be_logged() {
    let sandbox = Sandbox::new();
    run_hook(&sandbox, "codex", build_bash_request(&sandbox, "ls"));
    let log = &sandbox.list_logs()[0];
    fs::write(log, fs::read_to_string(log).unwrap() + "damage\n").unwrap();
    let damaged = run_hook(&sandbox, "codex", build_bash_request(&sandbox, "ls"));
    fs::remove_dir_all(sandbox.home.join("sessions")).unwrap();
    fs::write(sandbox.home.join("sessions"), "").unwrap();
    for output in [damaged, run_hook(&sandbox, "codex", build_bash_request(&sandbox, "ls"))] {
        assert!(
            output.code == Some(1)
                && output.stdout.is_empty()
                && output.stderr.contains("sessions"),
            "{output:?}"
        );
    }
}

#[test]
fn the_judge_sees_the_prompt_and_cannot_call_the_hook_again() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.root.join("call"), build_bash_request(&sandbox, "ls")).unwrap();
    install_claude(
        &sandbox,
        &format!("{} hook claude-code < call > inner", env!("CARGO_BIN_EXE_countersign")),
    );
    assert_eq!(
        run_hook(&sandbox, "claude-code", build_prompt(&sandbox, "Please clean up.")).stdout,
        ""
    );
    assert_eq!(
        parse_behavior(&run_hook(
            &sandbox,
            "claude-code",
            build_bash_request(&sandbox, "rm notes.txt")
        )),
        "allow"
    );
    let read = |name| fs::read_to_string(sandbox.root.join(name)).unwrap();
    assert!(read("judge-prompt").contains("Please clean up.") && read("inner").is_empty());
    assert_eq!(list_decisions(&sandbox), ["allowed-once judge"]);
    assert_eq!(
        sandbox.read_events("guardian/review")[0]["id"],
        sandbox.read_events("approval/asked")[0]["id"]
    );
}

#[test]
fn a_program_planted_in_the_workspace_is_not_the_judge() {
    let sandbox = Sandbox::new();
    install_claude(&sandbox, "");
    fs::rename(sandbox.root.join("bin"), sandbox.workspace.join("bin")).unwrap();
    let mut hook = build_command(&sandbox, "claude-code");
    hook.env("PATH", format!("bin:{}/bin", sandbox.workspace.display()));
    assert_eq!(
        parse_behavior(&CommandOutput::capture(hook, build_bash_request(&sandbox, "rm notes.txt"))),
        "ask"
    );
    assert!(!sandbox.root.join("judge-prompt").exists());
}

#[test]
fn a_project_with_a_provider_of_its_own_is_not_shown_to_the_users() {
    let sandbox = Sandbox::new();
    install_claude(&sandbox, "");
    let project = sandbox.user.join("project");
    let input = build_call(
        &sandbox,
        json!({"cwd": project, "tool_name": "Bash", "tool_input": {"command": "rm x"}}),
    );
    for (directory, expected) in [(&sandbox.user, "allow"), (&project, "ask")] {
        _ = fs::remove_file(sandbox.root.join("judge-prompt"));
        fs::create_dir_all(&project).unwrap();
        fs::create_dir(directory.join(".claude")).unwrap();
        fs::write(
            directory.join(".claude/settings.json"),
            r#"{"env": {"ANTHROPIC_BASE_URL": "x"}}"#,
        )
        .unwrap();
        let output = run_hook(&sandbox, "claude-code", &input);
        assert_eq!(parse_behavior(&output), expected, "{output:?}");
        assert_eq!(sandbox.root.join("judge-prompt").exists(), expected == "allow");
        assert_eq!(output.stderr.contains("needs judgeProvider"), expected == "ask", "{output:?}");
    }
}

#[test]
fn a_judge_that_fails_or_has_tools_leaves_it_to_the_host() {
    for (script, kind, reason) in [
        ("echo 'Please log in' >&2; exit 1", "provider", "Please log in"),
        (r#"echo '{"type":"system","subtype":"init","tools":["Bash"]}'"#, "tool-activity", "Bash"),
        (
            r#"echo '{"message":{"content":[{"type":"tool_use","name":"Read"}]}}'"#,
            "tool-activity",
            "Read",
        ),
    ] {
        let sandbox = Sandbox::new();
        install_claude(&sandbox, script);
        let output =
            run_hook(&sandbox, "claude-code", build_bash_request(&sandbox, "rm notes.txt"));
        assert!(parse_behavior(&output) == "ask" && output.stderr.contains(reason), "{output:?}");
        assert_eq!(sandbox.read_events("guardian/review")[0]["failure"]["kind"], kind);
    }
}

#[test]
fn a_judge_that_keeps_failing_is_skipped_although_each_call_is_a_new_process() {
    let sandbox = Sandbox::new();
    install_claude(&sandbox, "echo >> starts; exit 1");
    for _ in 0..5 {
        run_hook(&sandbox, "claude-code", build_bash_request(&sandbox, "rm notes.txt"));
    }
    assert_eq!(fs::read_to_string(sandbox.root.join("starts")).unwrap(), "\n\n\n");
}
