//! The approver command, which answers what is left to the person.

use std::fs;

use serde_json::json;

use super::support::*;
use crate::support::Sandbox;

/// Settings whose approver runs `script` in the sandbox's root.
fn create_sandbox(script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let script = format!(
        "PATH=/usr/bin:/bin; cd '{}'; cat > approver-input; {script}",
        sandbox.root.display()
    );
    let settings = json!({
        "approval": {"approver": {"command": ["/bin/sh", "-c", script]}},
        "auto-approval": {"judgeProvider": "none", "rules": {"deny": ["shred"], "ask": ["git push"]}},
    });
    sandbox.write_settings(&settings.to_string());
    sandbox
}

#[test]
fn the_approver_answers_for_every_host_and_a_failure_leaves_the_hosts_prompt() {
    for (script, behavior, decision) in [
        (
            r#"echo '{"outcome": "allowed-once", "approver": "ci"}'"#,
            "allow",
            "allowed-once approver",
        ),
        (r#"echo '{"outcome": "rejected", "reason": "Not today."}'"#, "deny", "rejected approver"),
        (r#"echo '{"outcome": "allowed-once"}'; exit 1"#, "ask", "unavailable host"),
    ] {
        for host in ["claude-code", "codex", "qwen"] {
            let sandbox = create_sandbox(script);
            let call = ShellCall::new(&sandbox, host, "default", "touch x");
            assert_eq!(call.decide_early(), "none");
            let output = call.send("PermissionRequest");
            assert_eq!(parse_behavior(&output), behavior, "{host} {script}");
            assert_eq!(output.stdout.contains("Not today."), behavior == "deny");
            assert_eq!(list_decisions(&sandbox), [decision]);
            assert!(
                fs::read_to_string(sandbox.root.join("approver-input"))
                    .unwrap()
                    .contains("touch x")
            );
            assert_verifies(&sandbox);
        }
    }
}

#[test]
fn the_approver_decides_the_request_that_pre_tool_use_left_pending() {
    let sandbox = create_sandbox(r#"echo '{"outcome": "allowed-once"}'"#);
    let call = ShellCall::new(&sandbox, "claude-code", "default", "git push");
    assert_eq!(call.decide_early(), "ask");
    assert_eq!(parse_behavior(&call.send("PermissionRequest")), "allow");
    call.send_with("PostToolUse", json!({"tool_response": "ok"}));
    assert_eq!(list_decisions(&sandbox), ["allowed-once approver"]);
    assert!(sandbox.read_events("approval/answered").is_empty());
}

#[test]
fn a_deny_rule_comes_before_the_approver_and_a_restriction_added_meanwhile_wins() {
    for (restriction, decision) in [
        ("approval: {policy: never}", "rejected policy"),
        ("auto-approval: {rules: {deny: [touch]}}", "rejected rule"),
    ] {
        let script = format!(
            r#"echo '{restriction}' > state/settings.yaml; echo '{{"outcome": "allowed-once"}}'"#
        );
        let sandbox = create_sandbox(&script);
        assert_eq!(
            parse_behavior(&run_hook(&sandbox, "codex", build_bash_request(&sandbox, "shred x"))),
            "deny"
        );
        assert!(!sandbox.root.join("approver-input").exists());
        assert_eq!(
            parse_behavior(&run_hook(&sandbox, "codex", build_bash_request(&sandbox, "touch x"))),
            "deny"
        );
        assert_eq!(list_decisions(&sandbox), ["rejected rule", decision]);
    }
}

#[test]
fn an_answer_in_the_terminal_ends_the_wait_for_the_approver() {
    let sandbox = create_sandbox("sleep 600");
    let call = ShellCall::new(&sandbox, "claude-code", "default", "git push");
    call.send("PreToolUse");
    let waiting =
        spawn_hook(&sandbox, "claude-code", &call.build_event("PermissionRequest", json!({})));
    wait_until("the approver starts", || sandbox.root.join("approver-input").exists());
    call.send_with("PostToolUse", json!({"tool_response": "ok"}));
    assert_eq!(waiting.wait_with_output().unwrap().stdout, b"");
    assert_eq!(list_decisions(&sandbox), ["allowed-once human"]);
    assert_verifies(&sandbox);
}

#[test]
fn calls_that_look_the_same_in_the_log_are_answered_only_in_the_dialog() {
    let sandbox = create_sandbox(r#"echo '{"outcome": "allowed-once"}'"#);
    let padding = "x".repeat(8 << 10);
    let calls = ["a", "b"].map(|id| {
        let command = format!("git push {padding} {id} {padding}");
        let mut call = ShellCall::new(&sandbox, "claude-code", "default", &command);
        call.fields["tool_use_id"] = id.into();
        assert_eq!(call.decide_early(), "ask");
        call
    });
    assert_eq!(parse_behavior(&calls[0].send("PermissionRequest")), "ask");
    assert!(!sandbox.root.join("approver-input").exists());
    calls[0].send("PostToolUse");
    assert_eq!(
        sandbox.read_events("approval/decided")[0]["id"],
        sandbox.read_events("approval/asked")[0]["id"]
    );
}
