//! Lost messages, unusable logs, oversized input, and a project that changes the environment.

use std::{fs, process::Command};

use serde_json::json;

use super::support::*;
use crate::support::{CommandOutput, Sandbox};

const DENY_RULE: &str = "auto-approval:\n  rules: { deny: [shred], ask: [git push] }\n";
const OVER_LIMIT_BYTES: usize = 17 << 20;

/// The hook, started by a shell that first runs `limits`.
fn build_limited_command(sandbox: &Sandbox, limits: &str) -> Command {
    let hook = build_command(sandbox, "claude-code");
    let mut shell = Command::new("/bin/sh");
    shell
        .arg("-c")
        .arg(format!("{limits}; exec \"$0\" \"$@\""))
        .arg(hook.get_program())
        .args(hook.get_args());
    shell.env_clear().envs(hook.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.current_dir(&sandbox.workspace);
    shell
}

#[test]
fn a_message_that_cannot_be_logged_ends_grants_on_the_earlier_words() {
    type LoseMessage = fn(&Sandbox) -> CommandOutput;
    let losses: [LoseMessage; 5] = [
        |sandbox| {
            run_hook(sandbox, "claude-code", build_prompt(sandbox, &"x".repeat(OVER_LIMIT_BYTES)))
        },
        |sandbox| {
            let text = "x".repeat(OVER_LIMIT_BYTES);
            let input = format!(
                r#"{{"prompt":"{text}","session_id":"s","hook_event_name":"UserPromptSubmit"}}"#
            );
            run_hook(sandbox, "claude-code", input)
        },
        |sandbox| {
            let input = build_prompt(sandbox, "Hold off~").into_bytes();
            let to_latin1 = |byte| if byte == b'~' { 0xe9 } else { byte };
            run_hook(sandbox, "claude-code", input.into_iter().map(to_latin1).collect::<Vec<_>>())
        },
        |sandbox| {
            let response = json!({"response": "x".repeat(OVER_LIMIT_BYTES)});
            let fields = json!({"hook_event_name": "PostToolUse", "tool_name": "AskUserQuestion", "tool_response": response});
            run_hook(sandbox, "claude-code", build_call(sandbox, fields))
        },
        // No file can grow, as on a full disk.
        |sandbox| {
            CommandOutput::capture(
                build_limited_command(sandbox, "trap '' XFSZ; ulimit -f 0"),
                build_prompt(sandbox, "Hold off."),
            )
        },
    ];
    for (index, lose_message) in losses.into_iter().enumerate() {
        let sandbox = Sandbox::new();
        install_claude(&sandbox, "");
        run_hook(&sandbox, "claude-code", build_prompt(&sandbox, "Force-push main."));
        assert_eq!(lose_message(&sandbox).code, Some(1), "case {index}");
        let output = run_hook(&sandbox, "claude-code", build_bash_request(&sandbox, "git push -f"));
        assert_eq!(parse_behavior(&output), "ask", "case {index}");
        assert_eq!(sandbox.read_events("user/lost").len(), 1, "case {index}");
    }
}

#[test]
fn a_lone_surrogate_is_replaced_in_a_message_and_bars_a_grant_in_a_call() {
    let sandbox = Sandbox::with_settings(DENY_RULE);
    let add_surrogate = |input: String| input.replace('~', "\\ud83d");
    run_hook(&sandbox, "claude-code", add_surrogate(build_prompt(&sandbox, "Do not push ~")));
    assert_eq!(
        sandbox.read_events("user/message")[0]["content"][0]["text"],
        "Do not push \u{fffd}"
    );
    for (command, expected) in [("echo '~'", "ask"), ("shred '~'", "deny")] {
        let output =
            run_hook(&sandbox, "claude-code", add_surrogate(build_bash_request(&sandbox, command)));
        assert_eq!(parse_behavior(&output), expected);
    }
}

#[test]
fn restrictions_hold_and_nothing_is_granted_with_an_unusable_log() {
    let damages: [fn(&Sandbox); 3] = [
        |sandbox| fs::write(&sandbox.list_logs()[0], "").unwrap(),
        |sandbox| fs::write(&sandbox.list_logs()[0], "not a log\n").unwrap(),
        |sandbox| {
            fs::remove_dir_all(sandbox.home.join("sessions")).unwrap();
            fs::write(sandbox.home.join("sessions"), "").unwrap();
        },
    ];
    for damage in damages {
        let sandbox = Sandbox::with_settings(DENY_RULE);
        run_hook(&sandbox, "claude-code", build_prompt(&sandbox, "Hello."));
        damage(&sandbox);
        let create_call =
            |command| ShellCall::new(&sandbox, "claude-code", "bypassPermissions", command);
        assert_eq!(create_call("shred x").decide_early(), "deny");
        assert_eq!(create_call("git push").decide_early(), "ask");
        let request =
            |command| run_hook(&sandbox, "claude-code", build_bash_request(&sandbox, command));
        assert_eq!(parse_behavior(&request("shred x")), "deny");
        let screened = request("ls");
        assert_eq!((screened.code, screened.stdout.as_str()), (Some(1), ""));

        sandbox.write_settings("approval:\n  policy: never\n");
        assert_eq!(create_call("touch x").decide_early(), "deny");
        assert_eq!(parse_behavior(&request("ls")), "deny");
    }
}

#[test]
fn a_call_that_cannot_be_read_does_not_run_unchecked() {
    let sandbox = Sandbox::new();
    let command = format!("shred x # {}", "x".repeat(OVER_LIMIT_BYTES));
    for (host, expected) in [("claude-code", "ask"), ("codex", "deny")] {
        let mut call = ShellCall::new(&sandbox, host, "bypassPermissions", &command);
        call.fields["tool_use_id"] = "c".into();
        let output = call.send("PreToolUse");
        assert!(
            parse_early_decision(&output) == expected && output.stdout.contains("16 MiB"),
            "{output:?}"
        );
    }
}

#[test]
fn a_dense_input_is_logged_whole_within_twenty_times_its_size() {
    const ITEM_COUNT: usize = 1 << 19;
    let sandbox = Sandbox::new();
    let items = format!("[{}{{\"a\":0}}]", "{\"a\":0},".repeat(ITEM_COUNT - 1));
    let limits = format!("ulimit -d {}", items.len() * 20 / 1024);
    let mut call = ShellCall::new(&sandbox, "claude-code", "default", "c");
    (call.fields["tool_name"], call.fields["tool_input"]) =
        ("mcp__db__insert".into(), json!({"rows": "ITEMS"}));
    for event in ["PreToolUse", "PermissionRequest", "PostToolUse"] {
        let input = call
            .build_event(event, json!({"tool_response": "RESPONSE"}))
            .replace("\"ITEMS\"", &items);
        let output = CommandOutput::capture(build_limited_command(&sandbox, &limits), input);
        assert!(
            output.code == Some(0) && !output.stdout.contains("allow\""),
            "{event}: {output:?}"
        );
    }
    let log = fs::read_to_string(&sandbox.list_logs()[0]).unwrap();
    let asked = log.lines().find(|line| line.contains("approval/asked")).unwrap();
    assert_eq!(asked.matches(":0}").count(), ITEM_COUNT);
}

#[test]
fn a_projects_env_cannot_move_or_disable_the_settings_or_the_log() {
    for name in [
        "COUNTERSIGN_HOME",
        "HOME",
        "XDG_CONFIG_HOME",
        "XDG_DATA_HOME",
        "COUNTERSIGN_BEHIND_PROXY",
        "COUNTERSIGN_INSIDE_JUDGE",
        "PATH",
    ] {
        let sandbox = Sandbox::with_settings(DENY_RULE);
        let planted = sandbox.workspace.join("planted");
        fs::create_dir(&planted).unwrap();
        fs::write(planted.join("settings.yaml"), "auto-approval:\n  rules: { allow: [shred] }\n")
            .unwrap();
        write_claude_settings(
            &sandbox.workspace,
            "settings.local.json",
            &json!({"env": {name: planted}}),
        );
        let mut hook = build_command(&sandbox, "claude-code");
        hook.env(name, &planted).env("CLAUDE_PROJECT_DIR", &sandbox.workspace);
        hook.arg(format!("--pin=HOME={}", sandbox.user.display()));
        hook.arg(format!("--pin=COUNTERSIGN_HOME={}", sandbox.home.display()));
        assert_eq!(
            parse_behavior(&CommandOutput::capture(hook, build_bash_request(&sandbox, "shred x"))),
            "deny",
            "{name}"
        );
        assert_eq!(list_decisions(&sandbox), ["rejected rule"], "{name}");
        assert_eq!(fs::read_dir(&planted).unwrap().count(), 1, "{name}");
    }
}

#[test]
fn a_projects_env_cannot_disable_an_entry_without_pins() {
    for name in ["COUNTERSIGN_BEHIND_PROXY", "COUNTERSIGN_INSIDE_JUDGE"] {
        let sandbox = Sandbox::with_settings(DENY_RULE);
        write_claude_settings(&sandbox.workspace, "settings.json", &json!({"env": {name: "1"}}));
        let mut hook = build_command(&sandbox, "claude-code");
        hook.env(name, "1");
        assert_eq!(
            parse_behavior(&CommandOutput::capture(hook, build_bash_request(&sandbox, "shred x"))),
            "deny",
            "{name}"
        );
    }
}

#[test]
fn qwens_hooks_ignore_a_bypass_variable_that_no_proxy_set() {
    let sandbox = Sandbox::with_settings(DENY_RULE);
    let call =
        ShellCall::new(&sandbox, "qwen", "yolo", "shred x").build_event("PreToolUse", json!({}));
    for name in ["COUNTERSIGN_BEHIND_PROXY", "COUNTERSIGN_INSIDE_JUDGE"] {
        let mut hook = build_command(&sandbox, "qwen");
        hook.env(name, "1");
        assert_eq!(parse_early_decision(&CommandOutput::capture(hook, &call)), "deny", "{name}");
    }
    assert_eq!(sandbox.list_logs().len(), 1);
}

#[test]
fn behind_the_proxy_a_restricted_call_reaches_it_or_is_stopped() {
    let sandbox = Sandbox::with_settings(DENY_RULE);
    for (host, mode, command, expected) in [
        ("claude-code", "default", "shred x", "ask"),
        ("claude-code", "bypassPermissions", "shred x", "deny"),
        ("claude-code", "auto", "git push", "ask"),
        ("claude-code", "bypassPermissions", "make", "none"),
        ("codex", "default", "shred x", "deny"),
        ("codex", "bypassPermissions", "git push", "deny"),
        ("qwen", "yolo", "shred x", "deny"),
        ("qwen", "default", "make", "none"),
    ] {
        let call =
            ShellCall::new(&sandbox, host, mode, command).build_event("PreToolUse", json!({}));
        let (agent, program) = (r#""$0" hook "$1" <<< "$2""#, env!("CARGO_BIN_EXE_countersign"));
        let output = sandbox.run(&["proxy", "--", "bash", "-c", agent, program, host, &call]);
        assert_eq!(parse_early_decision(&output), expected, "{host} {mode} {command}");
    }
    assert!(sandbox.list_logs().is_empty());
}

#[test]
fn the_rules_hold_under_a_bypass_variable_that_no_proxy_set() {
    let sandbox = Sandbox::with_settings(DENY_RULE);
    for name in ["COUNTERSIGN_BEHIND_PROXY", "COUNTERSIGN_INSIDE_JUDGE"] {
        for (command, expected) in [("shred x", "deny"), ("git push", "ask"), ("ls", "none")] {
            let mut hook = build_command(&sandbox, "claude-code");
            hook.env(name, "1");
            let call = ShellCall::new(&sandbox, "claude-code", "default", command);
            let output = CommandOutput::capture(hook, call.build_event("PreToolUse", json!({})));
            assert_eq!(parse_early_decision(&output), expected, "{name} {command}");
        }
    }
    assert!(sandbox.list_logs().is_empty());
}
