//! `init` never replaces or removes what it did not write.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use serde_json::{Value, json};

use super::{CLAUDE, PROGRAM, parse_jsonc, run_successfully, write_user_file};
use crate::support::Sandbox;

const ZED_PATH: &str = ".config/zed/settings.json";

fn read_json(path: &Path) -> Value {
    parse_jsonc(&fs::read_to_string(path).unwrap())
}

fn edit_json(path: &Path, edit: impl FnOnce(&mut Value)) -> Value {
    let mut value = read_json(path);
    edit(&mut value);
    fs::write(path, format!("{value:#}")).unwrap();
    value
}

#[test]
fn two_agents_with_one_launcher_get_two_entries() {
    let sandbox = Sandbox::new();
    let path = write_user_file(&sandbox, ZED_PATH, "{}");
    for agent in ["A", "B", "A", "B"] {
        run_successfully(&sandbox, &["init", "zed", "--apply", "--", "/tools/npx", "-y", agent]);
    }
    let agents = read_json(&path)["agent_servers"].as_object().unwrap().clone();
    let packages: Vec<_> =
        agents.iter().map(|(name, entry)| (name.as_str(), &entry["args"][4])).collect();
    assert_eq!(
        packages,
        [("npx (Countersign)", &json!("A")), ("npx 2 (Countersign)", &json!("B"))]
    );
    run_successfully(&sandbox, &["init", "zed", "--undo"]);
    assert_eq!(read_json(&path), json!({}));
}

#[test]
fn undo_keeps_hand_written_entries() {
    let sandbox = Sandbox::new();
    let arguments = ["proxy", "--", "opencode", "acp"];
    let text = json!({"agent_servers": {
        "Work agent (Countersign)": {"type": "custom", "command": PROGRAM, "args": arguments, "env": {"A": "1"}},
        "Home agent (Countersign)": {"type": "custom", "command": PROGRAM, "args": arguments},
        "OpenCode (Countersign)": {"type": "custom", "command": "countersign", "args": arguments},
    }})
    .to_string();
    let path = write_user_file(&sandbox, ZED_PATH, &text);
    let output = run_successfully(&sandbox, &["init", "zed", "--undo"]);
    assert_eq!(
        (output.matches("Kept the entry").count(), fs::read_to_string(path).unwrap()),
        (3, text)
    );
}

#[test]
fn a_flag_that_the_user_added_to_a_proxy_entry_is_kept() {
    let named = ["init", "zed", "--apply", "--", "/tools/opencode", "acp"];
    let custom =
        r#"{"agent_servers": {"OpenCode": {"command": "/tools/opencode", "args": ["acp"]}}}"#;
    for (text, arguments) in [("{}", &named[..]), (custom, &named[..3])] {
        let sandbox = Sandbox::new();
        let path = write_user_file(&sandbox, ZED_PATH, text);
        run_successfully(&sandbox, arguments);
        let mut expected = edit_json(&path, |value| {
            let entry = &mut value["agent_servers"]["OpenCode (Countersign)"];
            entry["args"] = json!(["proxy", "--policy", "never", "--", "/tools/opencode", "acp"]);
            entry["command"] = json!("/moved/countersign");
        });
        expected["agent_servers"]["OpenCode (Countersign)"]["command"] = json!(PROGRAM);
        for arguments in [arguments, &named[..3], &["init", "zed", "--undo"]] {
            run_successfully(&sandbox, arguments);
            assert_eq!(read_json(&path), expected, "{arguments:?}");
        }
    }
}

#[test]
fn the_users_changes_to_a_hook_are_kept() {
    let sandbox = Sandbox::new();
    let path = write_user_file(&sandbox, ".claude/settings.json", "{}");
    run_successfully(&sandbox, &["init", "claude-code", "--apply"]);
    let expected = edit_json(&path, |value| {
        let group = &mut value["hooks"]["PermissionRequest"][0];
        let command = group["hooks"][0]["command"].as_str().unwrap();
        group["hooks"][0] =
            json!({"type": "command", "command": format!("nice {command} 2>>log"), "timeout": 5});
        group["matcher"] = json!("Bash");
    });
    run_successfully(&sandbox, &["init", "claude-code", "--apply"]);
    assert_eq!(read_json(&path), expected);
    let output = run_successfully(&sandbox, &["init", "claude-code", "--undo"]);
    assert!(output.contains("Kept the entry \"PermissionRequest\""), "{output}");
    assert_eq!(
        read_json(&path),
        json!({"hooks": {"PermissionRequest": expected["hooks"]["PermissionRequest"]}})
    );
}

#[test]
fn a_command_that_sets_its_own_home_is_used_for_every_event() {
    let sandbox = Sandbox::new();
    let command = "COUNTERSIGN_HOME=~/countersign countersign hook claude-code";
    let path =
        write_user_file(&sandbox, ".claude/settings.json", &CLAUDE.replace("notify-me", command));
    run_successfully(&sandbox, &["init", "claude-code", "--apply"]);
    let hooks = read_json(&path)["hooks"].as_object().unwrap().clone();
    assert!(hooks.len() > 2);
    for groups in hooks.values() {
        assert_eq!(
            (groups.as_array().unwrap().len(), &groups[0]["hooks"][0]["command"]),
            (1, &json!(command))
        );
    }
}

#[test]
fn each_change_leaves_a_private_backup() {
    let sandbox = Sandbox::new();
    let path = write_user_file(&sandbox, ".claude/settings.json", CLAUDE);
    run_successfully(&sandbox, &["init", "claude-code", "--apply"]);
    let applied = fs::read_to_string(&path).unwrap();
    for flag in ["--undo", "--apply"] {
        run_successfully(&sandbox, &["init", "claude-code", flag]);
    }
    for (number, expected) in [(1, CLAUDE), (2, &applied)] {
        let backup = path.with_added_extension(format!("countersign-{number}.bak"));
        assert_eq!(fs::read_to_string(&backup).unwrap(), expected);
        assert_eq!(fs::metadata(backup).unwrap().permissions().mode() & 0o777, 0o600);
    }
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 3);
}

#[test]
fn a_file_that_the_host_would_read_differently_is_refused() {
    let everywhere = [
        r#"{"hooks": {}, "hooks": {}}"#,
        r#"{"hooks": {"Stop": [], "\u0053top": []}}"#,
        r#"{"description": "a" "hooks": {}}"#,
        r#"{"hooks": {"Stop": [{} {}]}}"#,
        "{hooks: {}}",
        "{'hooks': {}}",
        "{\u{a0}\"hooks\": {}}",
        "{\"description\": \"a\tb\"}",
        r#"{"description": 0x10}"#,
        r#"{"description": 010}"#,
    ];
    let (comment, trailing_comma) = ("// mine\n{}", r#"{"hooks": {},}"#);
    let hosts: [(_, _, &[_]); 5] = [
        ("claude-code", ".claude/settings.json", &[comment, trailing_comma]),
        ("codex", ".codex/hooks.json", &[comment, trailing_comma, r#"{"$schema": "a"}"#]),
        ("qwen", ".qwen/settings.json", &[trailing_comma]),
        ("jetbrains", ".jetbrains/acp.json", &[trailing_comma]),
        ("zed", ZED_PATH, &[]),
    ];
    let sandbox = Sandbox::new();
    for (host, name, texts) in hosts {
        for text in everywhere.iter().chain(texts) {
            let path = write_user_file(&sandbox, name, text);
            let output = sandbox.run(&["init", host, "--apply"]);
            assert!(
                output.code == Some(2) && output.stderr.contains("correct it first"),
                "{text}: {output:?}"
            );
            assert_eq!(fs::read_to_string(path).unwrap(), *text);
        }
    }
}

#[test]
fn a_byte_order_mark_is_removed_for_codex() {
    let sandbox = Sandbox::new();
    let path = write_user_file(&sandbox, ".codex/hooks.json", "\u{feff}{}");
    run_successfully(&sandbox, &["init", "codex", "--apply"]);
    let applied = fs::read_to_string(&path).unwrap();
    assert!(applied.starts_with('{'));
    fs::write(&path, format!("\u{feff}{applied}")).unwrap();
    assert!(sandbox.run(&["doctor"]).stdout.contains("byte order mark"));
    run_successfully(&sandbox, &["init", "codex", "--apply"]);
    assert_eq!(fs::read_to_string(&path).unwrap(), applied);
}

#[test]
fn a_settings_file_that_disappeared_is_restored() {
    let text = "auto-approval: {rules: {deny: [rm]}}\n";
    let sandbox = Sandbox::with_settings(text);
    run_successfully(&sandbox, &["review", "ls"]);
    let path = sandbox.home.join("settings.yaml");
    fs::remove_file(&path).unwrap();
    assert_eq!(sandbox.run(&["review", "ls"]).code, Some(2));
    assert!(sandbox.run(&["doctor"]).stdout.contains("`countersign init` restores"));
    run_successfully(&sandbox, &["init"]);
    assert_eq!(fs::read_to_string(path).unwrap(), text);
}
