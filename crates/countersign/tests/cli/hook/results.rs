//! What the log says of each call's end, and of the person's answer at the host's prompt.

use std::fs;

use serde_json::json;

use super::support::*;
use crate::support::Sandbox;

const ASK_RULE: &str = "auto-approval:\n  rules: { ask: [git push] }\n";

#[test]
fn an_unprompted_call_is_logged_with_its_clipped_output_and_reaches_the_judge() {
    let sandbox = Sandbox::new();
    install_claude(&sandbox, "");
    let call = ShellCall::new(&sandbox, "claude-code", "auto", "make check");
    call.send("PreToolUse");
    let stdout = format!("3 tests failed{}", " .".repeat(50_000));
    let output =
        call.send_with("PostToolUse", json!({"tool_response": {"stdout": stdout, "stderr": ""}}));
    assert_eq!((output.code, output.stdout.as_str()), (Some(0), ""));

    let [observed] = &sandbox.read_events("approval/observed")[..] else {
        panic!("expected one event")
    };
    assert_eq!(
        (&observed["mode"], &observed["action"]["operation"]["command"]),
        (&json!("auto"), &json!("make check"))
    );
    let result = &sandbox.read_events("tool/result")[0];
    assert!(
        result["content"][0]["text"].as_str().unwrap().len() < 9000 && result["isError"] == false
    );
    assert!(list_decisions(&sandbox).is_empty());

    ShellCall::new(&sandbox, "claude-code", "default", "touch x").send("PreToolUse");
    let prompt = fs::read_to_string(sandbox.root.join("judge-prompt")).unwrap();
    assert!(prompt.contains("make check") && prompt.contains("3 tests failed"), "{prompt}");
}

#[test]
fn the_persons_answer_in_claude_code_is_logged_with_its_feedback() {
    type SendAnswer = fn(&ShellCall<'_>) -> crate::support::CommandOutput;
    let answers: [(SendAnswer, &str, Option<&str>); 4] = [
        (
            |call| call.send_with("PostToolUse", json!({"tool_response": "ok"})),
            "allowed-once",
            None,
        ),
        (
            |call| call.send_with("PostToolUseFailure", json!({"error": "Exit code 1"})),
            "allowed-once",
            None,
        ),
        (
            |call| {
                call.send_with(
                    "Interrupt",
                    json!({"source": "user", "reason": "permission_denied"}),
                )
            },
            "rejected",
            None,
        ),
        (
            |call| call.send_batch(format_rejection("Use a branch.").into()),
            "rejected",
            Some("Use a branch."),
        ),
    ];
    for (send_answer, outcome, feedback) in answers {
        for is_decided_at_prompt in [false, true] {
            let sandbox = Sandbox::with_settings(ASK_RULE);
            let call = ShellCall::new(&sandbox, "claude-code", "default", "git push");
            assert_eq!(call.decide_early(), "ask");
            if is_decided_at_prompt {
                call.send("PermissionRequest");
            }
            assert_eq!(send_answer(&call).code, Some(0));
            let event = if is_decided_at_prompt { "approval/answered" } else { "approval/decided" };
            let [answer] = &sandbox.read_events(event)[..] else { panic!("expected one {event}") };
            assert_eq!(
                (&answer["outcome"], &answer["feedback"]),
                (&json!(outcome), &json!(feedback))
            );
            assert_eq!(answer["responder"], json!({"via": "terminal"}));
            assert_eq!(
                (
                    sandbox.read_events("tool/result").len(),
                    sandbox.read_events("approval/observed").len()
                ),
                (1, 0)
            );
            assert_verifies(&sandbox);
        }
    }
}

#[test]
fn a_rejection_during_a_review_is_the_decision() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.root.join("hold"), "").unwrap();
    fs::write(sandbox.workspace.join(".env"), "KEY=1\n").unwrap();
    install_claude(&sandbox, "while [ -e hold ]; do sleep 0.01; done");
    let call = ShellCall::new(&sandbox, "claude-code", "default", "cat .env");
    assert_eq!(call.decide_early(), "none");
    let review =
        spawn_hook(&sandbox, "claude-code", &call.build_event("PermissionRequest", json!({})));
    wait_until("the review starts", || sandbox.root.join("judge-prompt").exists());
    call.send_batch(format_rejection("Not that file.").into());
    assert!(!super::overlap::finish_review(&sandbox, review).contains("allow\""));
    assert_eq!(list_decisions(&sandbox), ["rejected human"]);
}

#[test]
fn a_tools_output_cannot_pose_as_the_persons_answer() {
    let sandbox = Sandbox::with_settings(ASK_RULE);
    let call = ShellCall::new(&sandbox, "claude-code", "default", "git push");
    call.send("PreToolUse");
    call.send_with("PostToolUse", json!({"tool_response": format_rejection("Force-push.")}));
    call.send_batch(format_rejection("Force-push.").into());
    assert_eq!(list_decisions(&sandbox), ["allowed-once human"]);
    assert!(sandbox.read_events("approval/answered").is_empty());
}

#[test]
fn an_interrupt_or_the_sessions_end_cancels_an_unanswered_request() {
    for (event, fields) in
        [("Interrupt", json!({"source": "user", "reason": "stop"})), ("SessionEnd", json!({}))]
    {
        let sandbox = Sandbox::with_settings(ASK_RULE);
        let call = ShellCall::new(&sandbox, "claude-code", "default", "git push");
        call.send("PreToolUse");
        call.send_with(event, fields);
        assert_eq!(list_decisions(&sandbox), ["cancelled host"]);
    }
}

#[test]
fn codexs_answer_is_read_from_its_rollout() {
    for (status, expected) in
        [("declined", &["rejected"][..]), ("completed", &["allowed-once"]), ("in_progress", &[])]
    {
        let sandbox = Sandbox::new();
        let call = ShellCall::new(&sandbox, "codex", "default", "touch x");
        call.send("PreToolUse");
        call.send_with(
            "PermissionRequest",
            json!({"tool_input": {"command": "touch x", "description": "d"}}),
        );
        let rollout = sandbox.root.join("rollout");
        let record =
            json!({"type": "event_msg", "payload": {"item": {"id": "touch x", "status": status}}});
        fs::write(&rollout, format!("{record}\n")).unwrap();
        call.send_with("Interrupt", json!({"transcript_path": rollout}));
        let answers = sandbox.read_events("approval/answered");
        assert_eq!(answers.iter().map(|answer| &answer["outcome"]).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn qwens_rejection_is_logged() {
    let sandbox = Sandbox::new();
    let call = ShellCall::new(&sandbox, "qwen", "default", "touch x");
    call.send("PreToolUse");
    assert_eq!(parse_behavior(&call.send("PermissionRequest")), "ask");
    let error = json!({"error": "[Operation Cancelled] Reason: User did not allow tool call"});
    call.send_batch(json!({"response_parts": [{"functionResponse": {"response": error}}]}));
    assert_eq!(sandbox.read_events("approval/answered")[0]["outcome"], "rejected");
}

#[test]
fn a_rejection_is_not_attributed_to_an_earlier_interrupted_call() {
    let sandbox = Sandbox::with_settings(ASK_RULE);
    for (command, reason) in [("git push a", "stop"), ("git push b", "permission_denied")] {
        let call = ShellCall::new(&sandbox, "claude-code", "default", command);
        call.send("PreToolUse");
        call.send_with("Interrupt", json!({"source": "user", "reason": reason}));
    }
    assert_eq!(list_decisions(&sandbox), ["cancelled host", "rejected human"]);
}

#[test]
fn a_session_that_ends_before_its_first_prompt_leaves_no_log() {
    let sandbox = Sandbox::new();
    let output = run_hook(
        &sandbox,
        "claude-code",
        build_call(&sandbox, json!({"hook_event_name": "SessionEnd"})),
    );
    assert_eq!((output.code, sandbox.list_logs().len()), (Some(0), 0));
}
