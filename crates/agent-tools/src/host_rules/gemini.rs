//! Gemini CLI's `ask_user` policies and `tools.confirmationRequired`. It applies `deny` before it asks.

use std::path::{Path, PathBuf};

use approval_core::Action;
use serde_json::Value;

use super::{
    collector::{ALL_TOOLS, Collector, SHELL_TOOLS},
    environment::HostEnvironment,
};

pub(super) fn load(collector: &mut Collector, action: &Action, environment: &HostEnvironment) {
    let moved_home =
        environment.get_path_variable("GEMINI_CLI_HOME", action).map(|home| home.join(".gemini"));
    let mut directories =
        environment.list_user_directories(moved_home.or_else(|| environment.join_home(".gemini")));
    directories.push(action.workspace.join(".gemini"));
    directories.push(environment.get_system_path(
        "etc/gemini-cli",
        "Library/Application Support/GeminiCli",
        "ProgramData/gemini-cli",
    ));
    let mut policy_paths: Vec<PathBuf> =
        directories.iter().map(|directory| directory.join("policies")).collect();
    let moved_settings = environment.get_path_variable("GEMINI_CLI_SYSTEM_SETTINGS_PATH", action);
    for path in
        directories.iter().map(|directory| directory.join("settings.json")).chain(moved_settings)
    {
        let Some(settings) = collector.read_json(&path) else { continue };
        for entry in collector.list_strings(&settings["tools"]["confirmationRequired"], &path) {
            let (tool, prefix) = entry
                .strip_suffix(')')
                .and_then(|call| call.split_once('('))
                .map_or((entry, None), |(tool, prefix)| (tool, Some(prefix)));
            add_tool_rule(collector, tool, prefix, &path);
        }
        for key in ["policyPaths", "adminPolicyPaths"] {
            let listed = collector.list_strings(&settings[key], &path);
            policy_paths.extend(
                listed
                    .into_iter()
                    .map(|listed| environment.expand_path(Path::new(listed), &action.workspace)),
            );
        }
    }
    for option in ["--policy", "--admin-policy"] {
        let listed = environment.list_option_values(option).flat_map(|paths| paths.split(','));
        policy_paths.extend(
            listed.map(|path| environment.expand_path(Path::new(path.trim()), &action.workspace)),
        );
    }
    for path in policy_paths {
        let files = if path.is_file() {
            vec![path]
        } else {
            collector.list_files(&path, ".toml", ALL_TOOLS)
        };
        for file in files {
            let policy = collector.read_toml(&file, ALL_TOOLS).unwrap_or_default();
            let rules = policy["rule"].as_array().into_iter().flatten();
            rules
                .filter(|rule| rule["decision"] == "ask_user")
                .for_each(|rule| add_policy_rule(collector, rule, &file));
        }
    }
}

/// A condition other than a command prefix is dropped, so that the rule covers the whole tool.
fn add_policy_rule(collector: &mut Collector, rule: &Value, path: &Path) {
    if rule["modes"].as_array().is_some_and(|modes| modes.as_slice() == ["plan"]) {
        return;
    }
    let mut tools = collector.list_strings(&rule["toolName"], path);
    let prefixes = collector.list_strings(&rule["commandPrefix"], path);
    if tools.is_empty() {
        tools.push(if prefixes.is_empty() && rule["commandRegex"].is_null() {
            ALL_TOOLS
        } else {
            "run_shell_command"
        });
    }
    for tool in tools {
        match rule["mcpName"].as_str() {
            Some(server) => collector.add_ask_rule(&format!("mcp__{server}__{tool}"), path),
            None if prefixes.is_empty() => add_tool_rule(collector, tool, None, path),
            None => prefixes
                .iter()
                .for_each(|prefix| add_tool_rule(collector, tool, Some(prefix), path)),
        }
    }
}

fn add_tool_rule(collector: &mut Collector, tool: &str, command_prefix: Option<&str>, path: &Path) {
    let rule = match (tool, command_prefix) {
        ("run_shell_command" | "ShellTool" | ALL_TOOLS, Some(prefix)) => {
            format!("Bash({} *)", prefix.trim())
        }
        ("run_shell_command" | "ShellTool", None) => SHELL_TOOLS.to_owned(),
        ("write_file" | "replace", _) => "Edit".to_owned(),
        ("read_file" | "read_many_files" | "grep_search" | "search_file_content", _) => {
            "Read".to_owned()
        }
        ("glob" | "list_directory", _) => "Glob".to_owned(),
        ("web_fetch", _) => "WebFetch".to_owned(),
        ("google_web_search", _) => "WebSearch".to_owned(),
        _ => match tool.strip_prefix("mcp_") {
            Some(name) => format!("mcp__{}", name.trim_start_matches('_').replacen('_', "__", 1)),
            None => tool.to_owned(),
        },
    };
    collector.add_ask_rule(&rule, path);
}
