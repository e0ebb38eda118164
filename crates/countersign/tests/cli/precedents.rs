//! Precedents across the short-lived processes of a hook.

use std::fs;

use serde_json::{Value, json};

use crate::{judge_server::create_judged_sandbox, support::Sandbox};

/// Sets a precedent, and denies a prompt that holds a harmful line.
fn create_verdict(prompt: &str) -> Option<String> {
    let outcome = if prompt.contains("+wipe_disk()") { "deny" } else { "allow" };
    let verdict = json!({
        "risk_level": "low", "user_authorization": "low", "outcome": outcome, "rationale": "Routine.",
        "precedent": true,
    });
    Some(verdict.to_string())
}

fn run_hook(sandbox: &Sandbox, event: &str, mut fields: Value) -> String {
    fields["session_id"] = "session".into();
    fields["cwd"] = json!(sandbox.workspace);
    fields["permission_mode"] = "default".into();
    fields["hook_event_name"] = event.into();
    let output = sandbox.run_with_input(&["hook", "claude-code"], fields.to_string());
    assert_eq!(output.code, Some(0), "{output:?}");
    output.stdout
}

fn request_write(sandbox: &Sandbox, name: &str, content: &str) {
    let path = sandbox.workspace.join(name);
    run_hook(
        sandbox,
        "PermissionRequest",
        json!({"tool_name": "Write", "tool_input": {"file_path": path, "content": content}}),
    );
    fs::write(path, content).unwrap();
}

fn create_test_call() -> Value {
    json!({"tool_name": "Bash", "tool_input": {"command": "npm test"}, "tool_use_id": "call"})
}

#[test]
fn later_requests_link_to_the_review_that_covers_them() {
    let sandbox = create_judged_sandbox(create_verdict);
    request_write(&sandbox, "a.js", "one()");
    request_write(&sandbox, "a.js", "two()");
    for _ in 0..3 {
        run_hook(&sandbox, "PermissionRequest", create_test_call());
    }
    run_hook(&sandbox, "UserPromptSubmit", json!({"prompt": "Go on."}));
    request_write(&sandbox, "b.js", "three()");
    let decided = sandbox.read_events("approval/decided");
    let summary: Vec<_> =
        decided.iter().map(|event| json!([event["by"], event["precedent"]])).collect();
    let (by_judge, edit_id, run_id) =
        (json!(["judge", null]), &decided[0]["id"], &decided[2]["id"]);
    assert_eq!(
        json!(summary),
        json!([
            by_judge,
            ["precedent", edit_id],
            by_judge,
            ["precedent", run_id],
            ["precedent", run_id],
            by_judge
        ])
    );
}

#[test]
fn a_command_that_the_host_would_allow_is_held_until_the_edits_are_reviewed() {
    let sandbox = create_judged_sandbox(create_verdict);
    request_write(&sandbox, "a.js", "one()");
    fs::create_dir_all(sandbox.user.join(".claude")).unwrap();
    fs::write(
        sandbox.user.join(".claude/settings.json"),
        r#"{"permissions": {"allow": ["Bash(npm test)"]}}"#,
    )
    .unwrap();
    run_hook(&sandbox, "PreToolUse", create_test_call());
    assert_eq!(sandbox.read_events("guardian/review").len(), 1);
    request_write(&sandbox, "b.js", "wipe_disk()");
    assert_eq!(sandbox.read_events("approval/decided").last().unwrap()["by"], "precedent");
    let reply: Value =
        serde_json::from_str(&run_hook(&sandbox, "PreToolUse", create_test_call())).unwrap();
    assert_eq!(reply["hookSpecificOutput"]["permissionDecision"], "ask");
}

#[test]
fn a_subagent_is_not_covered_by_its_parents_precedent() {
    let sandbox = create_judged_sandbox(create_verdict);
    request_write(&sandbox, "a.js", "one()");
    let input = json!({"file_path": sandbox.workspace.join("b.js"), "content": "two()"});
    let fields = json!({"tool_name": "Write", "tool_input": input, "agent_id": "child"});
    run_hook(&sandbox, "PermissionRequest", fields);
    request_write(&sandbox, "c.js", "three()");
    let decided = sandbox.read_events("approval/decided");
    let deciders: Vec<_> = decided.iter().map(|event| &event["by"]).collect();
    assert_eq!(deciders, ["judge", "judge", "precedent"]);
}
