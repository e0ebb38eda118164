//! A new hook process while the settings file is being saved.

use std::fs;

use serde_json::json;

use crate::support::Sandbox;

const PREFIX: &str = "auto-approval:\n  screen: reads\n";

fn run_hook(sandbox: &Sandbox) -> String {
    let input = json!({
        "hook_event_name": "PermissionRequest", "session_id": "s", "cwd": sandbox.workspace,
        "permission_mode": "default", "tool_name": "Bash", "tool_input": {"command": "ls"},
    });
    sandbox.run_with_input(&["hook", "claude-code"], input.to_string()).stdout
}

#[test]
fn restrictions_hold_while_the_file_is_missing_or_half_written() {
    for restriction in ["approval: {policy: never}\n", "  rules: {deny: [ls]}\n"] {
        let sandbox = Sandbox::with_settings(&[PREFIX, restriction].concat());
        assert!(run_hook(&sandbox).contains("\"deny\""));
        fs::remove_file(sandbox.home.join("settings.yaml")).unwrap();
        assert!(run_hook(&sandbox).contains("\"deny\""), "{restriction}");
        sandbox.write_settings(&[PREFIX, &restriction[..14]].concat());
        assert!(run_hook(&sandbox).contains("\"deny\""), "{restriction}");
        sandbox.write_settings(PREFIX);
        assert!(run_hook(&sandbox).contains("\"allow\""), "{restriction}");
    }
}
