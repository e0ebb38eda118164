//! What each host's tools are taken to do, and where.

use std::{fs, os::unix::fs::symlink};

use serde_json::{Value, json};

use super::support::*;
use crate::support::{CommandOutput, Sandbox};

fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::with_settings("auto-approval:\n  screen: edits\n");
    fs::create_dir_all(sandbox.workspace.join("sub/deep")).unwrap();
    fs::write(sandbox.user.join("notes.txt"), "private").unwrap();
    sandbox
}

fn build_request(sandbox: &Sandbox, name: &str, input: Value) -> String {
    build_call(sandbox, json!({"tool_name": name, "tool_input": input}))
}

fn build_patch(body: &str) -> Value {
    json!({"command": format!("*** Begin Patch\n{body}\n*** End Patch")})
}

#[test]
fn claudes_file_tools_get_the_path_rules() {
    let sandbox = create_sandbox();
    // The kernel stays inside for `down/../..`, and Claude Code, which cancels `..` first, does not.
    symlink("sub/deep", sandbox.workspace.join("down")).unwrap();
    for (name, input, expected) in [
        ("Read", json!({"file_path": sandbox.workspace.join("notes.txt")}), "allow"),
        ("Read", json!({"file_path": "~/notes.txt"}), "ask"),
        ("Read", json!({"file_path": " /etc/passwd"}), "ask"),
        ("Read", json!({"file_path": ".env"}), "ask"),
        ("Read", json!({"file_path": "down/../../user/notes.txt"}), "ask"),
        ("Grep", json!({"pattern": "a", "path": "sub"}), "allow"),
        ("Grep", json!({"pattern": "a", "path": "~"}), "ask"),
        ("Glob", json!({"pattern": "sub/**/*.{rs,md}"}), "allow"),
        ("Glob", json!({"pattern": "/etc/*"}), "ask"),
        ("Glob", json!({"pattern": "{sub,/etc}/*"}), "ask"),
        ("Glob", json!({"pattern": "*/../../*"}), "ask"),
        ("Glob", json!({"pattern": "*", "path": "/"}), "ask"),
        ("Write", json!({"file_path": "new.txt", "content": ""}), "allow"),
        ("Write", json!({"file_path": "~/.profile", "content": ""}), "ask"),
        ("Edit", json!({"file_path": ".claude/settings.json"}), "ask"),
        ("MultiEdit", json!({"file_path": "notes.txt", "edits": []}), "allow"),
        ("NotebookEdit", json!({"notebook_path": "a.ipynb"}), "allow"),
        ("NotebookEdit", json!({"notebook_path": "../a.ipynb", "file_path": "notes.txt"}), "ask"),
        ("PowerShell", json!({"command": "ls"}), "ask"),
        ("mcp__box__Bash", json!({"command": "ls"}), "ask"),
    ] {
        let output =
            run_hook(&sandbox, "claude-code", build_request(&sandbox, name, input.clone()));
        assert_eq!(parse_behavior(&output), expected, "{name} {input}: {output:?}");
    }
}

#[test]
fn a_patch_is_screened_by_every_file_that_it_touches() {
    let sandbox = create_sandbox();
    for (body, expected) in [
        (
            "*** Add File: a\n+*** Delete File: b\n*** Update File: notes.txt\n@@\n-alpha\n+a\n*** End of File",
            "allow",
        ),
        ("*** Add File: a\r\n+x\r", "allow"),
        ("*** Delete File: notes.txt", "ask"),
        ("*** Add File: a\n+x\n  *** Delete File: notes.txt", "ask"),
        ("*** Update File: notes.txt\n*** Move to: moved.txt", "ask"),
        ("*** Add File: a\n+x\n*** Add File: ../b\n+x", "ask"),
        ("*** Add File: .git/hooks/pre-commit\n+x", "ask"),
        ("*** Environment ID: remote\n*** Add File: a\n+x", "ask"),
        ("", "ask"),
    ] {
        let output =
            run_hook(&sandbox, "codex", build_request(&sandbox, "apply_patch", build_patch(body)));
        assert_eq!(parse_behavior(&output), expected, "{body}: {output:?}");
    }
}

#[test]
fn questions_plans_and_network_access_are_for_the_person_whatever_the_judge_thinks() {
    let sandbox = create_sandbox();
    install_claude(&sandbox, "");
    let planned =
        json!({"tool_name": "Write", "tool_input": {"file_path": "a"}, "permission_mode": "plan"});
    for (host, input) in [
        ("claude-code", build_request(&sandbox, "AskUserQuestion", json!({"questions": []}))),
        (
            "claude-code",
            build_request(&sandbox, "ExitPlanMode", json!({"plan": "ls", "command": "ls"})),
        ),
        ("claude-code", build_request(&sandbox, "EnterPlanMode", json!({}))),
        ("claude-code", build_call(&sandbox, planned)),
        (
            "codex",
            build_request(
                &sandbox,
                "Bash",
                json!({"command": "ls", "description": "network-access https://a.example"}),
            ),
        ),
        ("codex", build_request(&sandbox, "request_permissions", json!({}))),
    ] {
        assert_eq!(parse_behavior(&run_hook(&sandbox, host, &input)), "ask", "{input}");
    }
    assert!(sandbox.read_events("guardian/review").is_empty());
}

#[test]
fn the_workspace_stays_where_the_session_began() {
    let outside = |sandbox: &Sandbox| {
        build_call(
            sandbox,
            json!({"cwd": sandbox.user, "tool_name": "Bash", "tool_input": {"command": "cat notes.txt"}}),
        )
    };
    for host in HOSTS {
        let sandbox = create_sandbox();
        run_hook(&sandbox, host, build_prompt(&sandbox, "Hello"));
        assert_eq!(parse_behavior(&run_hook(&sandbox, host, outside(&sandbox))), "ask");
    }
    // Even in a session's first call, the host shows it by how it starts the hook.
    for (host, name, value) in
        [("claude-code", "CLAUDE_PROJECT_DIR", "workspace"), ("codex", "PATH", "codex-arg0abc")]
    {
        let sandbox = create_sandbox();
        let mut hook = build_command(&sandbox, host);
        hook.env(name, sandbox.root.join(value));
        assert_eq!(parse_behavior(&CommandOutput::capture(hook, outside(&sandbox))), "ask");
        assert_eq!(
            parse_behavior(&run_hook(
                &sandbox,
                host,
                build_bash_request(&sandbox, "cat notes.txt")
            )),
            "allow"
        );
    }
}

#[test]
fn codexs_transcript_shows_where_a_call_really_runs() {
    let sandbox = create_sandbox();
    let (added, cat) = (build_patch("*** Add File: a\n+x"), json!({"command": "cat notes.txt"}));
    let shell = |cmd: &str, workdir: &str| json!({"type": "function_call", "name": "exec_command", "arguments": json!({"cmd": cmd, "workdir": workdir}).to_string()});
    let direct =
        json!({"type": "custom_tool_call", "name": "apply_patch", "input": added["command"]});
    let done = json!({"type": "function_call_output"});
    for (name, input, items, expected) in [
        ("Bash", &cat, vec![shell("cat notes.txt", ".")], "allow"),
        ("Bash", &cat, vec![shell("cat notes.txt", "../user")], "ask"),
        ("Bash", &cat, vec![shell("cat notes.txt", "/"), done.clone(), shell("ls", "/")], "allow"),
        ("Bash", &json!({"command": "cat notes.txt", "workdir": "../user"}), vec![], "ask"),
        ("apply_patch", &added, vec![shell("ls", "/"), done.clone(), direct.clone()], "allow"),
        ("apply_patch", &added, vec![direct.clone(), done, shell("apply_patch …", "/")], "ask"),
        ("apply_patch", &added, vec![shell("apply_patch …", "/"), direct], "ask"),
    ] {
        let transcript = sandbox.root.join("rollout");
        let lines = items
            .iter()
            .map(|item| format!("{}\n", json!({"type": "response_item", "payload": item})));
        fs::write(&transcript, lines.collect::<String>()).unwrap();
        let input = build_call(
            &sandbox,
            json!({"tool_name": name, "tool_input": input, "transcript_path": transcript}),
        );
        assert_eq!(parse_behavior(&run_hook(&sandbox, "codex", input)), expected, "{items:?}");
    }
    let mut no_transcript = build_command(&sandbox, "codex");
    no_transcript.env("PATH", "/codex-arg0abc");
    assert_eq!(
        parse_behavior(&CommandOutput::capture(
            no_transcript,
            build_request(&sandbox, "apply_patch", added)
        )),
        "ask"
    );
}
