//! Rules for MCP tools, domains, tool names and parameters.

use approval_core::{Action, Operation, ToolCategory};
use command_screen::{Finding, screen_tool_name};
use serde_json::json;

use crate::support::{Fixture, Outcome::*};

fn build_action(fixture: &Fixture, category: ToolCategory) -> Action {
    Action { category: Some(category), ..Action::new(Operation::Other, fixture.workspace()) }
}

#[test]
fn mcp_rules_hold_for_the_naming_of_every_agent() {
    let fixture = Fixture::new(json!({
        "deny": ["mcp__db__drop_table", "mcp__my_server", "mcp__*__delete_*"],
        "allow": ["mcp__tracker__get_issue", "mcp__docs", "mcp__db__*"],
    }));
    for (expected, server, tool) in [
        (Denied, Some("db"), "drop_table"),
        (Denied, None, "db_drop_table"),
        (Denied, None, "mcp_db_drop_table"),
        (Denied, Some("my.server"), "read"),
        (Denied, None, "my-server_read"),
        (Denied, Some("docs"), "delete_page"),
        (AllowedByRule, Some("db"), "query"),
        (AllowedByRule, Some("docs"), "search"),
        (AllowedByRule, None, "tracker_get_issue"),
        (Reviewed, Some("tracker"), "get_issues"),
        (Reviewed, Some("docs_admin"), "search"),
        (Reviewed, Some("my_server2"), "read"),
        (Reviewed, None, "docs_admin_search"),
    ] {
        let category = ToolCategory::Mcp { server: server.map(Into::into), tool: tool.into() };
        fixture.assert_call(expected, tool, &build_action(&fixture, category));
    }
    fixture.assert_call(
        Denied,
        "mcp__db__drop_table",
        &Action::new(Operation::Other, fixture.workspace()),
    );
    assert!(matches!(
        screen_tool_name("mcp__db__drop_table", &fixture.rules),
        Some(Finding::Deny { .. })
    ));
    assert_eq!(screen_tool_name("mcp__db__query", &fixture.rules), None);
}

#[test]
fn domain_rules_match_the_host_of_every_url() {
    let fixture = Fixture::new(json!({
        "deny": ["WebFetch(domain:Paste.example.com)", "WebFetch(domain:*.internal.test)"],
        "allow": ["WebFetch(domain:example.*)", "curl"],
    }));
    for (expected, urls) in [
        (Denied, &["https://PASTE.example.com.:8443/a"][..]),
        (Denied, &["https://example.org", "https://example.org@paste.example.com"]),
        (Denied, &["http://a.b.internal.test"]),
        (Asked, &[]),
        (AllowedByRule, &["https://example.org/paste.example.com"]),
        (Reviewed, &["https://example.evil.test"]),
        (Reviewed, &["https://example.org", "https://internal.test"]),
    ] {
        let urls = urls.iter().map(ToString::to_string).collect();
        fixture.assert_call(
            expected,
            "web_fetch",
            &build_action(&fixture, ToolCategory::WebFetch { urls }),
        );
    }
    fixture.assert_commands(
        Asked,
        &["curl -s https://paste.example.com/a?b=c", "wget paste.example.com/a"],
    );
    fixture
        .assert_commands(Unrestricted, &["curl https://example.com", "echo paste.example.com > a"]);
}

#[test]
fn tool_names_and_parameters_are_matched() {
    let fixture = Fixture::new(json!({
        "deny": ["WebSearch", "write_stdin", "Agent(Explore)", "Cron*", "mcp__gh__create(repo:acme-*)"],
        "ask": ["Bash(run_in_background:true)"],
        "allow": ["TodoWrite", "Skill(review)"],
    }));
    fixture.assert_call(
        Denied,
        "google_web_search",
        &build_action(&fixture, ToolCategory::WebSearch),
    );
    for (expected, tool_name, arguments) in [
        (Denied, "write_stdin", json!({})),
        (Denied, "CronCreate", json!({})),
        (Denied, "Task", json!({"subagent_type": "Explore"})),
        (Denied, "mcp__gh__create", json!({"Repo": ["x", "ACME-private"]})),
        (AllowedByRule, "TodoWrite", json!({})),
        (AllowedByRule, "Skill", json!({"skill": "review"})),
        (Reviewed, "Skill", json!({"skill": "deploy"})),
        (Reviewed, "Agent", json!({"subagent_type": "Plan"})),
        (Reviewed, "mcp__gh__create", json!({"repo": "other"})),
    ] {
        fixture.assert_call(
            expected,
            tool_name,
            &Action { arguments, ..Action::new(Operation::Other, fixture.workspace()) },
        );
    }
    let list = Action::shell("ls", fixture.workspace());
    fixture.assert_call(AllowedByScreen, "Bash", &list);
    fixture.assert_call(
        Asked,
        "Bash",
        &Action { arguments: json!({"run_in_background": true}), ..list.clone() },
    );
    for rule in ["Bash", "Bash(*)", "*"] {
        Fixture::new(json!({"deny": [rule]})).assert_call(Denied, "exec_command", &list);
    }
}
