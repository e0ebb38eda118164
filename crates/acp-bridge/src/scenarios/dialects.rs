//! Requests that the agents' sources allow, and that a model or a stranger could make.

use agent_tools::{Agent, CallContext};
use approval_core::Request;
use serde_json::{Value, json};

use super::harness::*;

/// Checks the whole interpretation of a request. The judge allows everything, so the request is
/// granted unless only a person may grant it.
#[track_caller]
fn assert_request(agent: &str, earlier: Value, mut call: Value, expected: &str) {
    let harness = TestHarness::for_agent(agent);
    if call["toolCallId"].is_null() {
        call["toolCallId"] = "c".into();
    }
    if let Value::Object(mut fields) = earlier {
        fields.extend([
            ("sessionUpdate".into(), "tool_call".into()),
            ("toolCallId".into(), call["toolCallId"].clone()),
        ]);
        harness.send_from_agent(build_update("s", fields.into()));
    }
    harness.send_from_agent(build_permission_request(0, "s", call));
    harness.expire_timers();
    assert_eq!(harness.format_requests("s"), [expected]);
    assert_eq!(harness.list_decisions("s").is_empty(), expected.ends_with(']'), "{expected}");
}

const NONE: Value = Value::Null;
const NO_ACTION: &str = "other @ /w [the request does not say what it would do]";
const AMBIGUOUS: &str = "[the request can be read in more than one way]";
const BEYOND_COMMAND: &str = "ls @ /w [the request holds more than its command]";

fn build_execute_call(input: Value) -> Value {
    json!({ "kind": "execute", "title": "echo title", "rawInput": input })
}

#[test]
fn an_unknown_agent_is_trusted_only_in_raw_input() {
    for (input, expected) in [
        (json!({ "command": "ls" }), "ls @ /w"),
        (json!({ "command": "ls", "cwd": "/etc" }), "ls @ /etc"),
        (json!({ "command": "ls", "cwd": "sub", "workdir": "/etc" }), "ls @ /etc | /w/sub"),
        (json!({ "command": "ls", "cd": "/etc" }), "ls @ /etc"),
        (json!({ "command": "ls", "working_dir": "/etc" }), "ls @ /etc"),
        (json!({ "command": "ls", "WorkingDirectory": "/etc", "cwd": null }), "ls @ /etc"),
        (json!({ "command": "ls", "cwd": ["/etc"] }), "ls @ ?"),
        (json!({ "command": "ls", "cwd": "~" }), "ls @ ?"),
        (json!({ "command": "ls", "env": { "LD_PRELOAD": "x" } }), BEYOND_COMMAND),
        (json!({ "command": ["rm", "a b"] }), &format!("rm 'a b' @ /w {AMBIGUOUS}")),
        (json!({ "command": 7 }), NO_ACTION),
        (json!({ "cmd": "ls" }), NO_ACTION),
        (NONE, NO_ACTION),
    ] {
        assert_request("stranger", NONE, build_execute_call(input), expected);
    }
    assert_request(
        "stranger",
        build_execute_call(json!({ "command": "ls", "cwd": "/etc" })),
        json!({}),
        "ls @ /etc",
    );
    assert_request(
        "stranger",
        build_execute_call(json!({ "command": "ls", "cwd": "/etc" })),
        build_execute_call(json!({ "command": "id" })),
        "id @ /etc",
    );
    assert_request(
        "stranger",
        NONE,
        json!({ "kind": "read", "rawInput": { "path": "a" } }),
        "read a @ /w",
    );
    assert_request(
        "stranger",
        NONE,
        json!({ "kind": "read", "locations": [{ "path": "/w/a" }] }),
        NO_ACTION,
    );
    assert_request(
        "stranger",
        NONE,
        json!({ "kind": "read", "rawInput": { "command": "ls" } }),
        BEYOND_COMMAND,
    );
    assert_request(
        "stranger",
        NONE,
        json!({ "kind": "other", "rawInput": { "question": "Which?" } }),
        NO_ACTION,
    );
    assert_request(
        "stranger",
        NONE,
        json!({ "kind": "switch_mode", "rawInput": { "command": "ls" } }),
        "ls @ /w [it switches the agent's mode or approves a plan]",
    );
}

#[test]
fn an_unknown_agents_diff_is_trusted_only_if_its_arguments_agree() {
    let ambiguous = &*format!("write /w/a @ /w {AMBIGUOUS}");
    for (input, expected) in [
        (NONE, "write /w/a @ /w"),
        (json!({ "path": "a", "content": "x", "create_file": true }), "write /w/a @ /w"),
        (json!({ "path": "/etc/a" }), ambiguous),
        (json!({ "filePath": "/w/a", "new_path": "../a" }), ambiguous),
    ] {
        let diff = json!({ "type": "diff", "path": "/w/a", "newText": "x" });
        assert_request(
            "stranger",
            NONE,
            json!({ "kind": "edit", "rawInput": input, "content": [diff] }),
            expected,
        );
    }
}

#[test]
fn what_is_too_large_or_deep_goes_to_the_person() {
    let deep = (0..100).fold(json!(0), |inner, _| json!([inner]));
    for extra in [deep, json!("x".repeat(5 << 20))] {
        assert_request(
            "stranger",
            NONE,
            build_execute_call(json!({ "command": "ls", "extra": extra })),
            "other @ /w [the request is too large or too malformed to read]",
        );
    }
}

#[test]
fn geminis_model_cannot_write_its_way_into_the_workspace() {
    for (prose, expected) in [
        ("[in /etc] (see [current working directory /w])", "ls @ /etc"),
        ("[in sub] (x] (y/../../..] (z)", "ls @ / | /w/sub | /w/sub] (x | /w/sub] (x] (y/../../.."),
        ("[current working directory /started] ([in /etc])", "ls @ /w"),
        ("[current working directory /etc]", "ls @ /etc | /w"),
        ("(x) [current working directory /w]", "ls @ ?"),
    ] {
        let content = json!([{ "type": "content", "content": { "type": "text", "text": prose } }]);
        assert_request(
            "gemini-cli",
            NONE,
            json!({ "toolCallId": "run_shell_command__1", "kind": "execute", "title": "ls", "content": content }),
            expected,
        );
    }
    assert_request(
        "gemini-cli",
        NONE,
        json!({ "toolCallId": "mcp_x__1", "kind": "execute", "title": "ls" }),
        &NO_ACTION.replace("other", r#"{"kind":"mcp","server":null,"tool":"x"}"#),
    );
}

#[test]
fn grants_that_outlast_the_call_and_questions_are_the_persons() {
    let [codex, claude] =
        ["@agentclientprotocol/codex-acp", "@agentclientprotocol/claude-agent-acp"];
    assert_request(
        codex,
        NONE,
        json!({ "kind": "other", "rawInput": { "permissions": {} } }),
        "other @ /w unsandboxed [the grant would outlast this call]",
    );
    assert_request(
        codex,
        NONE,
        build_execute_call(json!({ "serverName": "db", "description": "Sure?" })),
        "other @ /w unsandboxed [it is a question for you]",
    );
    assert_request(
        codex,
        NONE,
        build_execute_call(json!({ "command": "ls", "cwd": "/w", "url": "https://example.org" })),
        "ls @ /w unsandboxed [it asks for network access, which the command does not show]",
    );
    assert_request(
        codex,
        NONE,
        json!({ "kind": "edit", "locations": [{ "path": "/w/a" }] }),
        &NO_ACTION.replace("/w", "/w unsandboxed"),
    );
    assert_request(
        claude,
        NONE,
        json!({ "name": "SandboxNetworkAccess", "rawInput": { "host": "example.org" } }),
        "other @ /w [the grant would outlast this call]",
    );
    assert_request(
        claude,
        NONE,
        json!({ "name": "AskUserQuestion", "rawInput": { "questions": [] } }),
        "other @ /w [it is a question for you]",
    );
    assert_request(
        claude,
        NONE,
        json!({ "name": "mcp__db__run", "kind": "execute", "rawInput": { "command": "ls" } }),
        r#"{"kind":"mcp","server":"db","tool":"run"} @ /w"#,
    );
}

#[test]
fn an_opencode_patch_shows_its_moves_and_deletes() {
    let files = json!([{ "filePath": "/w/a", "type": "move", "movePath": "/etc/b" }, { "filePath": "/w/c", "type": "delete" }]);
    let patch = json!({ "kind": "edit", "rawInput": { "filepath": "a, c", "files": files } });
    assert_request("OpenCode", NONE, patch, "delete /w/a, write /etc/b, delete /w/c @ /w");
}

#[test]
fn an_opencode_request_that_overtakes_its_update_waits_for_it() {
    let first = build_execute_call(json!({ "cwd": "/w" }));
    assert_request("OpenCode", first, build_execute_call(json!({ "command": "ls" })), "ls @ ?");

    let harness = TestHarness::for_agent("OpenCode");
    assert_eq!(harness.send_from_agent(build_shell_request(0, "s")), Output::default());
    let described = json!({ "sessionUpdate": "tool_call_update", "toolCallId": "c0", "rawInput": { "command": "ls", "workdir": "/etc" } });
    assert_eq!(harness.send_from_agent(build_update("s", described)).list_answers(), ["once"]);
    assert_eq!(harness.format_requests("s")[0], "ls @ /etc");

    harness.send_from_agent(build_shell_request(1, "s"));
    assert_eq!(harness.end_turn("s").list_answers(), ["cancelled"]);
    assert_eq!(harness.expire_timers(), Output::default());
    assert_eq!(harness.list_decisions("s"), ["allowed-once by judge", "cancelled by host"]);
}

#[test]
fn a_call_that_was_forgotten_to_save_memory_is_not_guessed_at() {
    let harness = TestHarness::new();
    for id in 0..100 {
        let input = json!({ "command": "ls", "cwd": "/etc", "padding": "x".repeat(64 << 10) });
        harness.send_from_agent(build_update("s", json!({ "sessionUpdate": "tool_call", "toolCallId": format!("c{id}"), "rawInput": input })));
    }
    assert!(harness.send_from_agent(build_shell_request(0, "s")).asks_person());
    assert_eq!(harness.send_from_agent(build_shell_request(99, "s")).list_answers(), ["once"]);
}

#[test]
fn the_proxy_and_the_hooks_build_the_same_request() {
    let calls = [
        ("Bash", json!({ "command": "ls", "allowed_domains": ["example.org"] })),
        ("Bash", json!({ "command": "make", "run_in_background": true })),
        ("Monitor", json!({ "command": "tail -f log", "allowed_domains": ["example.org"] })),
        ("PowerShell", json!({ "command": "terraform destroy" })),
        ("Grep", json!({ "pattern": "x", "path": "src" })),
        ("Glob", json!({ "pattern": "src/*.rs" })),
        ("Read", json!({ "file_path": "~/.ssh/config" })),
        ("NotebookEdit", json!({ "notebook_path": "/w/a.ipynb" })),
        ("WebFetch", json!({ "url": "https://example.org" })),
        ("EnterWorktree", json!({ "name": "x" })),
        ("SendFeedback", json!({ "text": "x" })),
        ("SetGoal", json!({ "condition": "x" })),
        ("mcp__computer-use__request_access", json!({ "apps": [] })),
        ("mcp__db__list_tables", json!({})),
        (
            "run_shell_command",
            json!({ "command": "ls", "directory": "/etc", "is_background": true }),
        ),
        ("grep_search", json!({ "pattern": "x" })),
    ];
    for (name, input) in calls {
        for (agent_name, agent) in
            [("claude-agent-acp", Agent::ClaudeCode), ("qwen-code", Agent::Qwen)]
        {
            let harness = TestHarness::for_agent(agent_name);
            let call = json!({ "toolCallId": "c", "name": name, "rawInput": input });
            harness.send_from_agent(build_permission_request(0, "s", call));
            let mut expected = agent.build_request(name, input.clone(), &CallContext::new("/w"));
            if (agent, name) == (Agent::ClaudeCode, "EnterWorktree") {
                // A hook is told the directory; the proxy must assume that the call has changed it.
                expected.action.as_mut().unwrap().directory = approval_core::Directory::Unknown;
            }
            let Request { tool_name, action, person_only, .. } = harness.last_request();
            assert_eq!(
                (tool_name, action, person_only),
                (expected.tool_name, expected.action, expected.person_only)
            );
        }
    }
}

#[test]
fn asked_holds_the_whole_of_a_plan_or_an_uninterpreted_call() {
    let text = format!("{0}the middle{0}", "x".repeat(6 << 10));
    let content = json!([{ "type": "content", "content": { "type": "text", "text": text } }]);
    let oversized = format!("{}{text}", "y".repeat(5 << 20));
    for (agent, mut call) in [
        (
            "claude-agent-acp",
            json!({ "name": "ExitPlanMode", "kind": "switch_mode", "rawInput": { "plan": text } }),
        ),
        ("gemini-cli", json!({ "kind": "other", "content": content })),
        ("codex-acp", json!({ "kind": "switch_mode", "title": text })),
        ("stranger", json!({ "kind": "other", "rawInput": { "anything": text } })),
        ("stranger", json!({ "kind": "execute", "rawInput": { "command": oversized } })),
    ] {
        let harness = TestHarness::for_agent(agent);
        call["toolCallId"] = "c".into();
        assert!(harness.send_from_agent(build_permission_request(0, "s", call)).asks_person());
        let action = harness.list_asked("s").remove(0).action.unwrap();
        assert!(action.arguments.to_string().contains(&text), "{agent}");
    }
}

#[test]
fn a_codex_mcp_approval_names_its_tool_for_the_rules() {
    assert_request(
        "codex-acp",
        json!({ "kind": "execute", "rawInput": { "server": "db", "tool": "drop_table", "arguments": {} } }),
        json!({ "rawInput": { "serverName": "db" } }),
        r#"{"kind":"mcp","server":"db","tool":"drop_table"} @ /w unsandboxed [it is a question for you]"#,
    );
}

#[test]
fn the_agents_own_rules_reserve_a_request_for_the_person() {
    let harness = TestHarness::for_agent("claude-agent-acp");
    *harness.environment.agent_rule.lock() = Some("ls".into());
    assert!(harness.send_from_agent(build_shell_request(0, "s")).asks_person());
    assert_eq!(harness.format_requests("s"), ["ls @ /w [ClaudeCode asks about `ls`]"]);
}

#[test]
fn ask_rules_that_the_client_passes_to_claude_reserve_requests_for_the_person() {
    for (options, asks_person) in [
        (json!({ "settings": { "permissions": { "ask": ["Bash(ls:*)"] } } }), true),
        (json!({ "managedSettings": { "permissions": { "ask": ["Bash"] } } }), true),
        (json!({ "settings": "/etc/team.json" }), true),
        (json!({ "settings": { "permissions": { "ask": [], "allow": ["Read"] } } }), false),
    ] {
        let harness = TestHarness::uninitialized().initialize_as("claude-agent-acp");
        let params = json!({ "cwd": "/w", "_meta": { "claudeCode": { "options": options } } });
        harness.exchange_messages("session/new", params, json!({ "sessionId": "s" }));
        let output = harness.send_from_agent(build_shell_request(0, "s"));
        assert_eq!(output.asks_person(), asks_person, "{options}");
    }
}
