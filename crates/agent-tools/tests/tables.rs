//! What each agent's tool calls mean.

use std::path::PathBuf;

use agent_tools::{
    Agent::{self, ClaudeCode, Codex, Dsh, Gemini, OpenCode, Qwen},
    CallContext, HumanOnlyReason,
};
use approval_core::{Directory, Operation, ToolCategory};
use serde_json::{Value, json};

fn create_context() -> CallContext {
    let mut context = CallContext::new("/w");
    context.home_directory = Some("/home/u".into());
    context
}

/// Every field of the interpretation that a table sets, on one line.
fn format_call(agent: Agent, name: &str, input: Value, context: &CallContext) -> String {
    let interpretation = agent.interpret_call(name, input.clone(), context);
    let action = interpretation.action;
    assert_eq!(action.arguments, input, "the action holds the whole input");
    let summary = match (&action.operation, &action.category) {
        (Operation::Other, Some(category)) => json!(category).to_string(),
        (Operation::Other, None) => "other".to_owned(),
        _ => action.summary(),
    };
    let directories = action.directory.candidates().map_or("?".to_owned(), |paths| {
        paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(" | ")
    });
    let sandbox = if action.leaves_sandbox { " unsandboxed" } else { "" };
    let background = if action.runs_in_background { " background" } else { "" };
    let reason = interpretation.human_only.map(|reason| format!(" [{reason:?}]"));
    format!("{summary} @ {directories}{sandbox}{background}{}", reason.unwrap_or_default())
}

#[track_caller]
fn assert_calls<const N: usize>(agent: Agent, cases: [(&str, Value, &str); N]) {
    for (name, input, expected) in cases {
        let actual = format_call(agent, name, input.clone(), &create_context());
        assert_eq!(actual, expected, "{agent:?} {name} {input}");
    }
}

#[test]
fn claude_code_shell_tools_report_sandbox_and_background_options() {
    let domains = json!({"command": "ls", "allowed_domains": ["example.org"]});
    assert_calls(
        ClaudeCode,
        [
            ("Bash", json!({"command": "ls", "allowed_domains": []}), "ls @ /w"),
            ("Bash", domains.clone(), "ls @ /w unsandboxed"),
            ("Monitor", domains, "ls @ /w unsandboxed background"),
            (
                "Bash",
                json!({"command": "ls", "dangerouslyDisableSandbox": "true"}),
                "ls @ /w unsandboxed",
            ),
            ("Bash", json!({"command": "ls", "run_in_background": true}), "ls @ /w background"),
            ("Agent", json!({"prompt": "p"}), "other @ /w background"),
            ("Agent", json!({"prompt": "p", "run_in_background": false}), "other @ /w"),
            ("Bash", json!({"command": 7}), "other @ /w [NoAction]"),
            ("Bash", json!("ls"), "other @ /w [NoAction]"),
            (
                "PowerShell",
                json!({"command": "dir"}),
                r#"{"kind":"shell-input","text":"dir"} @ /w"#,
            ),
            (
                "Monitor",
                json!({"ws": {"url": "wss://example.org"}}),
                r#"{"kind":"web-fetch","urls":["wss://example.org"]} @ /w background [OutlastsCall]"#,
            ),
            (
                "WebSearch",
                json!({"query": "q", "allowed_domains": ["example.org"]}),
                r#"{"kind":"web-search"} @ /w"#,
            ),
        ],
    );
}

#[test]
fn file_tools_list_every_interpretation_of_a_path() {
    assert_calls(
        ClaudeCode,
        [
            ("Read", json!({"file_path": "a/../b"}), "read a/../b, read /w/b @ /w"),
            ("Read", json!({"file_path": " a"}), "read  a, read a @ /w"),
            ("Read", json!({"file_path": "~/a"}), "read ~/a, read /home/u/a @ /w [Ambiguous]"),
            ("Grep", json!({"pattern": "x"}), "read . @ /w"),
            ("Grep", json!({"pattern": "x", "path": ["/etc"]}), "other @ /w [NoAction]"),
            ("Grep", json!({"pattern": "x", "glob": "../*"}), "read . @ /w [Ambiguous]"),
            ("Glob", json!({"pattern": "src/**/*.rs", "path": "a"}), "list a/src @ /w"),
            ("Glob", json!({"pattern": "{a,/etc}/*"}), "other @ /w"),
            ("NotebookEdit", json!({"notebook_path": "/w/a.ipynb"}), "write /w/a.ipynb @ /w"),
            ("Write", json!({"content": "x"}), "other @ /w [NoAction]"),
        ],
    );
}

#[test]
fn questions_mode_switches_and_lasting_grants_are_human_only() {
    use HumanOnlyReason::{ModeSwitch, OutlastsCall, Question};
    for (agent, name, expected) in [
        (ClaudeCode, "EnterWorktree", ModeSwitch),
        (ClaudeCode, "ExitPlanMode", ModeSwitch),
        (ClaudeCode, "SendFeedback", Question),
        (ClaudeCode, "SetGoal", Question),
        (ClaudeCode, "propose_skills", Question),
        (ClaudeCode, "mcp__computer-use__request_access", OutlastsCall),
        (Codex, "request_permissions", OutlastsCall),
        (Dsh, "change_host", ModeSwitch),
        (OpenCode, "plan_exit", ModeSwitch),
        (Gemini, "exit_plan_mode", ModeSwitch),
        (Qwen, "enter_worktree", ModeSwitch),
    ] {
        let interpretation = agent.interpret_call(name, json!({"a": 1}), &create_context());
        assert_eq!(interpretation.human_only, Some(expected), "{name}");
    }
    for agent in [ClaudeCode, Codex, Dsh, OpenCode, Gemini, Qwen] {
        let request = agent.build_request(agent.question_tool(), json!({}), &create_context());
        assert_eq!(request.person_only, Some(Question.to_string()), "{agent:?}");
    }
}

#[test]
fn mcp_tools_are_categorized_for_every_agent() {
    for (agent, name, server, tool) in [
        (ClaudeCode, "mcp__db__drop_table", Some("db"), "drop_table"),
        (Codex, "mcp__db__drop_table", Some("db"), "drop_table"),
        (Dsh, "mcp__db__drop_table", Some("db"), "drop_table"),
        (Qwen, "mcp__db__drop_table", Some("db"), "drop_table"),
        (Gemini, "mcp_db_drop_table", None, "db_drop_table"),
        (OpenCode, "db_drop_table", None, "db_drop_table"),
    ] {
        let request = agent.build_request(name, json!({"command": "ls"}), &create_context());
        let action = request.action.unwrap();
        let expected = ToolCategory::Mcp { server: server.map(Into::into), tool: tool.into() };
        assert_eq!((action.operation, action.category), (Operation::Other, Some(expected)));
        assert_eq!(request.person_only, None);
    }
}

#[test]
fn codex_reports_escalations_and_extra_permissions() {
    let build_input = |key: &str, value: Value| json!({"command": "ls", key: value});
    assert_calls(
        Codex,
        [
            ("Bash", build_input("sandbox_permissions", json!("use_default")), "ls @ /w"),
            (
                "Bash",
                build_input("sandbox_permissions", json!("require_escalated")),
                "ls @ /w unsandboxed",
            ),
            (
                "Bash",
                build_input("sandbox_permissions", json!("with_additional_permissions")),
                "ls @ /w unsandboxed [BeyondCommand]",
            ),
            (
                "Bash",
                build_input("additional_permissions", json!({"network": {}})),
                "ls @ /w [BeyondCommand]",
            ),
            (
                "Bash",
                build_input("description", json!("network-access example.org")),
                "ls @ /w [NetworkAccess]",
            ),
            ("Bash", build_input("workdir", json!("sub")), "ls @ /w/sub"),
            ("Bash", build_input("workdir", json!("a/../b")), "ls @ /w/a/../b | /w/b"),
            ("Bash", build_input("workdir", json!(7)), "ls @ ?"),
            ("Bash", build_input("environment_id", json!("remote")), "ls @ ?"),
            (
                "write_stdin",
                json!({"chars": "id\n", "additional_permissions": null}),
                r#"{"kind":"shell-input","text":"id\n"} @ ? background"#,
            ),
        ],
    );
}

#[test]
fn patches_list_writes_moves_and_deletions() {
    let patch =
        "*** Begin Patch\n*** Update File: a\n*** Move to: b\n  *** Delete File: c\n*** End Patch";
    let expected = "write a, delete a, write b, delete c @ /w";
    assert_calls(Codex, [("apply_patch", json!({"command": patch}), expected)]);
    assert_calls(Dsh, [("apply_patch", json!({"input": patch}), expected)]);
    assert_calls(
        OpenCode,
        [
            ("patch", json!({"patchText": patch}), expected),
            ("patch", json!({"patchText": "*** Add File:a"}), "other @ /w [Ambiguous]"),
            (
                "patch",
                json!({"patchText": "*** Add File: a\n".repeat(1025)}),
                "other @ /w [Ambiguous]",
            ),
        ],
    );
}

#[test]
fn conflicting_or_encoded_paths_are_human_only() {
    assert_calls(
        OpenCode,
        [
            ("read", json!({"path": "a"}), "read a @ /w"),
            ("read", json!({"filePath": "a", "path": "/etc/a"}), "read a @ /w [Ambiguous]"),
        ],
    );
    for agent in [Gemini, Qwen] {
        assert_calls(
            agent,
            [("read_file", json!({"file_path": "%2eenv"}), "read %2eenv @ /w [Ambiguous]")],
        );
    }
    assert_calls(
        Gemini,
        [(
            "web_fetch",
            json!({"prompt": "Compare https://a.example and https://b.example"}),
            r#"{"kind":"web-fetch","urls":["https://a.example","https://b.example"]} @ /w"#,
        )],
    );
}

#[test]
fn the_context_sets_directory_mode_and_sandbox() {
    let mut context = create_context();
    let input = json!({"command": "ls", "workdir": "sub"});
    assert_eq!(format_call(Dsh, "bash", input.clone(), &context), "ls @ ?");
    context.leaves_sandbox = true;
    assert_eq!(format_call(Dsh, "bash", input, &context), "ls @ /w/sub unsandboxed");

    let mut context = create_context();
    context.directory = Directory::Unknown;
    context.is_plan_mode = true;
    context.additional_directories = vec![PathBuf::from("/lib")];
    for (name, path, expected) in [
        ("Read", "a", "read a @ ?"),
        ("Read", "/w/a", "read /w/a @ /w"),
        ("Write", "/w/a", "write /w/a @ /w [EditInPlanMode]"),
    ] {
        assert_eq!(format_call(ClaudeCode, name, json!({"file_path": path}), &context), expected);
    }
    let request = ClaudeCode.build_request("Bash", json!({"command": "ls"}), &context);
    assert_eq!(request.action.unwrap().additional_directories, context.additional_directories);
}
