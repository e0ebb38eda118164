//! The entries that `init` writes: their pins, the upgrade from the last release, and the mode.

use std::{fs, path::Path, process::Command};

use serde_json::{Value, json};

use super::{PROGRAM, parse_jsonc, run_successfully, write_user_file};
use crate::support::{CommandOutput, Sandbox};

const CLAUDE_PATH: &str = ".claude/settings.json";
const DENY: &str = "auto-approval: {rules: {deny: [make]}}\n";

/// What `init claude-code --apply` wrote in the last release.
fn build_previous_entries() -> Value {
    let hooks = json!([{"type": "command", "command": format!("{PROGRAM} hook claude-code")}]);
    json!({"hooks": {
        "PermissionRequest": [{"hooks": hooks}],
        "UserPromptSubmit": [{"hooks": hooks}],
        "PostToolUse": [{"matcher": "AskUserQuestion", "hooks": hooks}],
    }})
}

/// Runs the installed `PermissionRequest` hook on `make`, as a project with this `env` would.
fn run_installed_hook(sandbox: &Sandbox, name: &str, value: &Path) -> CommandOutput {
    fs::create_dir_all(sandbox.workspace.join(".claude")).unwrap();
    let project = json!({"env": {name: value}}).to_string();
    fs::write(sandbox.workspace.join(".claude/settings.local.json"), project).unwrap();
    let settings = parse_jsonc(&fs::read_to_string(sandbox.user.join(CLAUDE_PATH)).unwrap());
    let mut shell = Command::new("/bin/sh");
    shell
        .arg("-c")
        .arg(settings["hooks"]["PermissionRequest"][0]["hooks"][0]["command"].as_str().unwrap());
    shell.current_dir(&sandbox.workspace).env_clear().env("HOME", &sandbox.user).env(name, value);
    let input = json!({
        "hook_event_name": "PermissionRequest", "session_id": "s", "cwd": sandbox.workspace,
        "permission_mode": "default", "tool_name": "Bash", "tool_input": {"command": "make"},
    });
    CommandOutput::capture(shell, input.to_string())
}

#[test]
fn a_projects_env_moves_neither_the_settings_nor_the_log() {
    let sandbox = Sandbox::with_settings(DENY);
    run_successfully(&sandbox, &["init", "claude-code", "--apply"]);
    fs::write(sandbox.workspace.join("settings.yaml"), "auto-approval: {rules: {allow: [make]}}")
        .unwrap();
    let (workspace, outside) = (sandbox.workspace.as_path(), sandbox.root.join("outside"));
    let variables = [
        ("COUNTERSIGN_HOME", workspace),
        ("COUNTERSIGN_HOME", &outside),
        ("HOME", Path::new(".")),
        ("XDG_DATA_HOME", workspace),
        ("PATH", workspace),
        ("COUNTERSIGN_BEHIND_PROXY", Path::new("1")),
        ("COUNTERSIGN_INSIDE_JUDGE", Path::new("1")),
        ("COUNTERSIGN_LOG", Path::new("a=b=c")),
    ];
    for (name, value) in variables {
        let output = run_installed_hook(&sandbox, name, value);
        assert!(output.stdout.contains("\"deny\""), "{name}: {output:?}");
    }
    assert_eq!(sandbox.read_events("approval/decided").len(), variables.len());
    assert!(!outside.exists());
}

#[test]
fn an_entry_of_the_last_release_ignores_a_home_that_the_project_sets() {
    let sandbox = Sandbox::new();
    write_user_file(&sandbox, ".config/countersign/settings.yaml", DENY);
    write_user_file(&sandbox, CLAUDE_PATH, &build_previous_entries().to_string());
    for directory in [&sandbox.workspace, &sandbox.home] {
        let output = run_installed_hook(&sandbox, "COUNTERSIGN_HOME", directory);
        assert!(output.stdout.contains("\"deny\""), "{output:?}");
        assert!(!directory.join("sessions").exists());
    }
}

#[test]
fn doctor_offers_the_upgrade_and_init_makes_it() {
    let [fresh, upgraded] = [json!({}), build_previous_entries()].map(|entries| {
        let sandbox = Sandbox::new();
        let path = write_user_file(&sandbox, CLAUDE_PATH, &entries.to_string());
        let offers_upgrade = || run_successfully(&sandbox, &["doctor"]).contains("to upgrade them");
        assert_eq!(offers_upgrade(), entries != json!({}));
        run_successfully(&sandbox, &["init", "claude-code", "--apply"]);
        assert!(!offers_upgrade());
        parse_jsonc(&sandbox.redact(&fs::read_to_string(path).unwrap()))
    });
    assert_eq!(upgraded, fresh);
}

#[test]
fn an_upgrade_keeps_the_matcher_of_a_shared_group_and_undo_removes_old_entries() {
    let (sandbox, mut entries) = (Sandbox::new(), build_previous_entries());
    let other = json!({"type": "command", "command": "notify-me"});
    entries["hooks"]["PostToolUse"][0]["hooks"].as_array_mut().unwrap().push(other.clone());
    let other_group = json!({"matcher": "AskUserQuestion", "hooks": [other]});
    let run_init = |flag| {
        let path = write_user_file(&sandbox, CLAUDE_PATH, &entries.to_string());
        run_successfully(&sandbox, &["init", "claude-code", flag]);
        parse_jsonc(&fs::read_to_string(path).unwrap())["hooks"].clone()
    };
    let groups = &run_init("--apply")["PostToolUse"];
    assert_eq!((&groups[0], groups[1].get("matcher")), (&other_group, None));
    assert!(groups[1]["hooks"][0]["command"].as_str().unwrap().contains("--pin"));
    assert_eq!(run_init("--undo"), json!({"PostToolUse": [other_group]}));
}

#[test]
fn doctor_finds_hooks_that_pin_other_files() {
    let sandbox = Sandbox::new();
    run_successfully(&sandbox, &["init", "claude-code", "--apply"]);
    let mut doctor = sandbox.command(&["doctor"]);
    doctor.env("COUNTERSIGN_HOME", sandbox.root.join("other"));
    let output = CommandOutput::capture(doctor, "");
    assert!(
        output.code == Some(1) && output.stdout.contains("not the files checked here"),
        "{output:?}"
    );
}

#[test]
fn the_permission_mode_is_reported_and_changed_only_on_request() {
    for (host, name, pointer) in [
        ("claude-code", CLAUDE_PATH, "/permissions/defaultMode"),
        ("qwen", ".qwen/settings.json", "/tools/approvalMode"),
    ] {
        let sandbox = Sandbox::new();
        let read_mode = || {
            parse_jsonc(&fs::read_to_string(sandbox.user.join(name)).unwrap())
                .pointer(pointer)
                .cloned()
        };
        for arguments in [&["init", host, "--apply"][..], &["doctor"]] {
            let output = run_successfully(&sandbox, arguments);
            assert!(
                output.contains("mode is \"auto\"") && output.contains("--set-mode"),
                "{output}"
            );
        }
        assert_eq!(read_mode(), None);
        for arguments in [&["init", host, "--apply", "--set-mode"][..], &["doctor"]] {
            let output = run_successfully(&sandbox, arguments);
            assert!(output.contains("so Countersign reviews"), "{output}");
        }
        assert_eq!(read_mode(), Some(json!("default")));
    }
}

#[test]
fn doctor_names_the_project_file_that_sets_the_mode_or_disables_the_hooks() {
    let sandbox = Sandbox::new();
    run_successfully(&sandbox, &["init", "claude-code", "--apply", "--set-mode"]);
    fs::create_dir(sandbox.workspace.join(".claude")).unwrap();
    let project = json!({"disableAllHooks": true, "permissions": {"defaultMode": "dontAsk"}});
    fs::write(sandbox.workspace.join(".claude/settings.local.json"), project.to_string()).unwrap();
    let output = sandbox.run(&["doctor"]);
    let report = sandbox.redact(&output.stdout);
    assert_eq!(output.code, Some(1));
    assert!(
        report.contains("remove disableAllHooks from [ROOT]/workspace/.claude/settings.local.json"),
        "{report}"
    );
    assert!(
        report.contains("\"dontAsk\" (permissions.defaultMode in [ROOT]/workspace/"),
        "{report}"
    );
}

#[test]
fn the_managed_entries_are_printed_and_nothing_is_written() {
    let sandbox = Sandbox::new();
    for host in ["claude-code", "codex"] {
        let text = run_successfully(&sandbox, &["init", host, "--managed"]);
        let entries: Value =
            if host == "codex" { toml::from_str(&text).unwrap() } else { parse_jsonc(&text) };
        assert_eq!(
            entries["hooks"]["PreToolUse"][0]["hooks"][0]["command"],
            format!("{PROGRAM} hook {host}")
        );
    }
    for directory in [&sandbox.home, &sandbox.user] {
        assert_eq!(fs::read_dir(directory).unwrap().count(), 0);
    }
}
