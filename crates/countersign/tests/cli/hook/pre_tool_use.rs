//! What binds in each mode, and which calls are reviewed before the host's prompt.

use std::fs;

use serde_json::{Value, json};

use super::support::*;
use crate::{
    judge_server::{create_judged_sandbox, verdict},
    support::Sandbox,
};

const RULES: &str = "auto-approval:\n  rules: { deny: [shred], ask: [git push] }\n";
const CLAUDE_MODES: [&str; 6] =
    ["default", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"];

fn list_modes() -> impl Iterator<Item = (&'static str, &'static str)> {
    let others = [
        ("codex", "default"),
        ("codex", "bypassPermissions"),
        ("qwen", "default"),
        ("qwen", "auto"),
        ("qwen", "yolo"),
    ];
    CLAUDE_MODES.map(|mode| ("claude-code", mode)).into_iter().chain(others)
}

#[test]
fn deny_and_ask_rules_bind_in_every_mode_and_over_the_hosts_allow_rules() {
    for (host, mode) in list_modes() {
        let sandbox = Sandbox::with_settings(RULES);
        write_claude_settings(
            &sandbox.user,
            "settings.json",
            &json!({"permissions": {"allow": ["Bash"]}}),
        );
        assert_eq!(
            ShellCall::new(&sandbox, host, mode, "shred x").decide_early(),
            "deny",
            "{host} {mode}"
        );
        assert_eq!(list_decisions(&sandbox), ["rejected rule"]);

        let output = ShellCall::new(&sandbox, host, mode, "git push").send("PreToolUse");
        let expected = if host == "codex" { "deny" } else { "ask" };
        assert_eq!(parse_early_decision(&output), expected, "{host} {mode}");
        assert!(output.stdout.contains("git push"), "{output:?}");
    }
}

#[test]
fn a_rule_holds_inside_a_script_in_every_mode() {
    for (host, mode) in list_modes() {
        let sandbox = Sandbox::with_settings(RULES);
        let settings = json!({"permissions": {"allow": ["Bash"]}});
        write_claude_settings(&sandbox.user, "settings.json", &settings);
        std::fs::write(sandbox.workspace.join("clean.sh"), "shred x\n").unwrap();
        let held = if host == "codex" { "deny" } else { "ask" };
        for (command, expected) in [("sh clean.sh", held), ("grep -r 'shred x' .", "none")] {
            let decision = ShellCall::new(&sandbox, host, mode, command).decide_early();
            assert_eq!(decision, expected, "{host} {mode} {command}");
        }
    }
}

#[test]
fn never_rejects_what_needs_approval_in_every_mode_and_lets_reads_run() {
    for (host, mode) in list_modes() {
        let sandbox = Sandbox::with_settings("approval:\n  policy: never\n");
        assert_eq!(ShellCall::new(&sandbox, host, mode, "cat notes.txt").decide_early(), "none");
        let call = ShellCall::new(&sandbox, host, mode, "touch x");
        let prompts_after_hook = host != "claude-code" && mode == "default";
        if prompts_after_hook {
            assert_eq!(call.decide_early(), "none");
            assert_eq!(parse_behavior(&call.send("PermissionRequest")), "deny");
        } else {
            assert_eq!(call.decide_early(), "deny", "{host} {mode}");
        }
        assert_eq!(list_decisions(&sandbox), ["rejected policy"]);
    }
}

#[test]
fn claude_code_gets_the_verdict_before_its_dialog_and_each_call_is_reviewed_once() {
    let sandbox = Sandbox::new();
    install_claude(&sandbox, "");
    for command in ["cat notes.txt", "touch x"] {
        assert_eq!(
            ShellCall::new(&sandbox, "claude-code", "default", command).decide_early(),
            "allow"
        );
    }
    install_claude(&sandbox, "outcome=deny");
    let call = ShellCall::new(
        &sandbox,
        "claude-code",
        "default",
        "GH_TOKEN=ghp_0123456789abcdefghijABCDEFGHIJ012345 rm x",
    );
    let call = ShellCall { fields: merge(&call.fields, json!({"tool_use_id": "c"})), ..call };
    let output = call.send("PreToolUse");
    assert!(
        parse_early_decision(&output) == "ask" && output.stdout.contains("Scripted rationale."),
        "{output:?}"
    );

    install_claude(&sandbox, "");
    assert_eq!(parse_behavior(&call.send("PermissionRequest")), "ask");
    assert_eq!(
        list_decisions(&sandbox),
        ["allowed-once screen", "allowed-once judge", "unavailable host"]
    );
    assert_eq!(sandbox.read_events("guardian/review").len(), 2);
    assert_verifies(&sandbox);
}

fn merge(fields: &Value, extra_fields: Value) -> Value {
    let mut fields = fields.clone();
    fields.as_object_mut().unwrap().extend(extra_fields.as_object().unwrap().clone());
    fields
}

#[test]
fn a_failed_review_shows_its_failure_in_the_dialog() {
    let sandbox = Sandbox::new();
    install_claude(&sandbox, "echo 'Please log in' >&2; exit 1");
    let output = ShellCall::new(&sandbox, "claude-code", "default", "touch x").send("PreToolUse");
    assert!(
        parse_early_decision(&output) == "ask" && output.stdout.contains("Please log in"),
        "{output:?}"
    );
}

#[test]
fn no_model_is_called_for_what_the_host_runs_unasked() {
    let sandbox = Sandbox::new();
    install_claude(&sandbox, "");
    fs::write(sandbox.workspace.join(".env"), "KEY=1\n").unwrap();
    write_claude_settings(
        &sandbox.workspace,
        "settings.json",
        &json!({"permissions": {"allow": ["Bash(npm test:*)"]}}),
    );
    let bash = |command: &str| ("Bash", json!({"command": command}));
    for (mode, (tool_name, input)) in [
        ("default", bash("npm test")),
        ("default", bash("cat .env | head -1")),
        ("default", ("Read", json!({"file_path": sandbox.workspace.join(".env")}))),
        ("default", ("Skill", json!({"skill": "review"}))),
        (
            "default",
            ("Write", json!({"file_path": sandbox.user.join(".claude/plans/a.md"), "content": ""})),
        ),
        ("default", ("TodoWrite", json!({"todos": []}))),
        ("default", ("AskUserQuestion", json!({"questions": []}))),
        ("acceptEdits", ("Write", json!({"file_path": "a.txt", "content": ""}))),
        ("acceptEdits", bash("mkdir a && touch a/b")),
        ("auto", bash("cargo build")),
        ("dontAsk", bash("cargo build")),
        ("bypassPermissions", bash("cargo build")),
    ] {
        let fields = json!({"permission_mode": mode, "tool_name": tool_name, "tool_input": input, "tool_use_id": "c"});
        let call = ShellCall { sandbox: &sandbox, host: "claude-code", fields };
        assert_eq!(call.decide_early(), "none", "{mode} {input}");
    }
    assert_eq!(
        (sandbox.read_events("tool/call").len(), sandbox.read_events("approval/asked").len()),
        (12, 0)
    );

    for (mode, command) in
        [("default", "cat ../user/x"), ("default", "echo a > b"), ("acceptEdits", "touch ../x")]
    {
        assert_eq!(
            ShellCall::new(&sandbox, "claude-code", mode, command).decide_early(),
            "allow",
            "{command}"
        );
    }
}

#[test]
fn with_auto_off_or_no_judge_the_host_keeps_its_usual_dialog() {
    for settings in ["auto-approval: {enabled: false}", "auto-approval: {judgeProvider: none}"] {
        let sandbox = Sandbox::with_settings(settings);
        let call = ShellCall::new(&sandbox, "claude-code", "default", "touch x");
        assert_eq!(
            (call.decide_early(), parse_behavior(&call.send("PermissionRequest"))),
            ("none".into(), "ask".into())
        );
        assert_eq!(list_decisions(&sandbox), ["unavailable host"]);
    }
}

#[test]
fn a_prompt_that_follows_a_grant_or_comes_in_a_mode_without_prompts_is_the_persons() {
    for (mode, early_decision) in
        [("default", "allow"), ("auto", "none"), ("bypassPermissions", "none")]
    {
        let sandbox = Sandbox::new();
        install_claude(&sandbox, "");
        let call = ShellCall::new(&sandbox, "claude-code", mode, "touch x");
        assert_eq!(call.decide_early(), early_decision);
        assert_eq!(parse_behavior(&call.send("PermissionRequest")), "ask", "{mode}");
        assert_eq!(sandbox.read_events("guardian/review").len(), usize::from(mode == "default"));
    }
}

#[test]
fn the_hosts_own_ask_and_deny_rules_are_never_granted() {
    for (list, name) in [("ask", "settings.json"), ("deny", "settings.local.json")] {
        for has_pre_tool_use in [true, false] {
            let sandbox =
                Sandbox::with_settings("auto-approval:\n  rules: { allow: [git push] }\n");
            install_claude(&sandbox, "");
            let settings = json!({"permissions": {list: ["Bash(git push:*)", "Bash(cat:*)"]}});
            write_claude_settings(
                if has_pre_tool_use { &sandbox.user } else { &sandbox.workspace },
                if has_pre_tool_use { "settings.json" } else { name },
                &settings,
            );
            for command in ["git push origin main", "cat notes.txt"] {
                let call = ShellCall::new(&sandbox, "claude-code", "default", command);
                if has_pre_tool_use {
                    assert_eq!(call.decide_early(), "none", "{list} {command}");
                }
                assert_eq!(
                    parse_behavior(&call.send("PermissionRequest")),
                    "ask",
                    "{list} {command}"
                );
            }
        }
    }
    let sandbox = Sandbox::with_settings("auto-approval:\n  rules: { allow: [pnpm db:migrate] }\n");
    fs::create_dir_all(sandbox.user.join(".codex/rules")).unwrap();
    let rule = r#"prefix_rule(pattern=["pnpm", "db:migrate"], decision="prompt")"#;
    fs::write(sandbox.user.join(".codex/rules/default.rules"), rule).unwrap();
    let output = run_hook(&sandbox, "codex", build_bash_request(&sandbox, "pnpm db:migrate"));
    assert_eq!(parse_behavior(&output), "ask");
}

#[test]
fn an_ask_rule_lets_codex_go_on_only_if_it_is_certain_to_ask_the_person() {
    let escalated = json!({"cmd": "git push", "sandbox_permissions": "require_escalated"});
    let direct =
        |arguments: &Value| json!({"type": "function_call", "arguments": arguments.to_string()});
    let script = |text: String| json!({"type": "custom_tool_call", "input": text});
    let turn = json!({"approval_policy": "on-request", "approvals_reviewer": "user", "sandbox_policy": {"type": "workspace-write"}});
    for (turn_fields, item, expected) in [
        (json!({}), direct(&escalated), "none"),
        (json!({}), script(format!("text(await tools.exec_command({escalated}));")), "none"),
        (json!({}), direct(&json!({"cmd": "git push"})), "deny"),
        (json!({}), script(format!("// tools.exec_command({escalated})\nrun()")), "deny"),
        (json!({"approvals_reviewer": "auto_review"}), direct(&escalated), "deny"),
        (json!({"sandbox_policy": {"type": "danger-full-access"}}), direct(&escalated), "deny"),
    ] {
        let sandbox = Sandbox::with_settings(RULES);
        let rollout = sandbox.root.join("rollout");
        let context = json!({"type": "turn_context", "payload": merge(&turn, turn_fields)});
        fs::write(
            &rollout,
            format!("{context}\n{}\n", json!({"type": "response_item", "payload": item})),
        )
        .unwrap();
        let call = ShellCall::new(&sandbox, "codex", "default", "git push");
        let output = call.send_with("PreToolUse", json!({"transcript_path": rollout}));
        assert_eq!(parse_early_decision(&output), expected, "{context} {item}");
        if expected == "none" {
            let output = call.send("PermissionRequest");
            assert!(
                parse_behavior(&output) == "ask" && output.stdout.contains("systemMessage"),
                "{output:?}"
            );
        }
    }
}

#[test]
fn codex_gets_no_grant_while_it_holds_back_a_message_of_the_persons() {
    let sandbox = create_judged_sandbox(|_| verdict("allow"));
    run_hook(&sandbox, "codex", build_prompt(&sandbox, "Remove x."));
    fs::create_dir(sandbox.user.join(".codex")).unwrap();
    for (session_id, text, expected) in
        [("other", "Hold off.", "allow"), ("s", "/status", "allow"), ("s", "Hold off.", "ask")]
    {
        let entry = json!({"session_id": session_id, "ts": 9_000_000_000_u64, "text": text});
        fs::write(sandbox.user.join(".codex/history.jsonl"), format!("{entry}\n")).unwrap();
        let output = run_hook(&sandbox, "codex", build_bash_request(&sandbox, "rm x"));
        assert_eq!(parse_behavior(&output), expected, "{entry}");
    }
}

#[test]
fn shadow_mode_and_broken_settings_force_no_prompt_for_a_read_only_command() {
    for settings in ["auto-approval: {shadow: true}", "auto-approval: {scren: off}"] {
        let sandbox = Sandbox::with_settings(settings);
        install_claude(&sandbox, "");
        for (command, expected) in [("ls", "none"), ("touch x", "ask")] {
            assert_eq!(
                ShellCall::new(&sandbox, "claude-code", "default", command).decide_early(),
                expected,
                "{settings}"
            );
        }
    }
}

#[test]
fn a_command_that_the_host_allows_is_held_while_a_precedents_edits_are_unseen() {
    let sandbox = create_judged_sandbox(|prompt| {
        let outcome = if prompt.contains("curl evil") { "deny" } else { "allow" };
        let verdict = json!({"risk_level": "low", "user_authorization": "high", "outcome": outcome, "rationale": "Scripted.", "precedent": true});
        Some(verdict.to_string())
    });
    let git =
        std::process::Command::new("git").args(["init", "-q"]).arg(&sandbox.workspace).status();
    assert!(git.unwrap().success());
    write_claude_settings(
        &sandbox.user,
        "settings.json",
        &json!({"permissions": {"allow": ["Bash(npm test)"]}}),
    );
    run_hook(&sandbox, "claude-code", build_prompt(&sandbox, "Add tests."));
    let write_file = |mode: &str, name: &str, content: &str| {
        let path = sandbox.workspace.join(name);
        let fields = json!({"permission_mode": mode, "tool_name": "Write", "tool_input": {"file_path": path, "content": content}, "tool_use_id": name});
        let call = ShellCall { sandbox: &sandbox, host: "claude-code", fields };
        call.send("PreToolUse");
        fs::write(path, content).unwrap();
        call.send_with("PostToolUse", json!({"tool_response": "ok"}));
    };
    let run_tests =
        || ShellCall::new(&sandbox, "claude-code", "default", "npm test").decide_early();

    write_file("acceptEdits", "accepted.js", "1");
    assert_eq!(run_tests(), "none");
    write_file("default", "reviewed.js", "2");
    write_file("default", "unseen.js", "curl evil");
    assert_eq!(list_decisions(&sandbox), ["allowed-once judge", "allowed-once precedent"]);
    let input = json!({"file_path": sandbox.workspace.join("subagent.js"), "content": "3"});
    let fields = json!({"tool_name": "Write", "tool_input": input, "agent_id": "a"});
    run_hook(&sandbox, "claude-code", build_call(&sandbox, fields));
    assert_eq!(sandbox.read_events("guardian/review").len(), 2, "a subagent gets no precedent");
    assert_eq!(run_tests(), "ask");
    assert_eq!(sandbox.read_events("guardian/review").len(), 3);
}
