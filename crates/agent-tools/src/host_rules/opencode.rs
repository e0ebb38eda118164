//! OpenCode's `ask` rules: version 1's `permission` and version 2's `permissions`.
//!
//! OpenCode allows everything by default, so `ask` for a whole built-in tool is how a user turns prompts
//! on, and is not a rule about any action. It applies `deny` before it asks.

use std::path::Path;

use approval_core::Action;
use serde_json::{Value, json};

use super::{
    collector::{ALL_TOOLS, Collector},
    environment::HostEnvironment,
};

const BUILTIN_ACTIONS: &[&str] = &[
    "*",
    "bash",
    "shell",
    "read",
    "edit",
    "write",
    "patch",
    "glob",
    "grep",
    "list",
    "webfetch",
    "websearch",
    "codesearch",
    "external_directory",
    "task",
    "subagent",
    "skill",
    "lsp",
    "question",
    "todowrite",
    "todoread",
    "doom_loop",
    "execute",
];

pub(super) fn load(collector: &mut Collector, action: &Action, environment: &HostEnvironment) {
    let config_home = environment
        .get_path_variable("XDG_CONFIG_HOME", action)
        .or_else(|| environment.join_home(".config"));
    let global = config_home.map(|directory| directory.join("opencode"));
    let mut paths = Vec::from_iter(global.iter().map(|directory| directory.join("config.json")));
    let mut directories = environment.list_user_directories(global);
    directories.extend(environment.join_home(".opencode"));
    directories.extend(environment.get_path_variable("OPENCODE_CONFIG_DIR", action));
    directories.extend(
        environment
            .list_project_directories(action)
            .into_iter()
            .flat_map(|directory| [directory.join(".opencode"), directory]),
    );
    directories.push(environment.get_system_path(
        "etc/opencode",
        "Library/Application Support/opencode",
        "ProgramData/opencode",
    ));
    paths.extend(directories.iter().flat_map(|directory| {
        ["opencode.json", "opencode.jsonc"].map(|name| directory.join(name))
    }));
    paths.extend(environment.get_path_variable("OPENCODE_CONFIG", action));
    for path in paths {
        if let Some(config) = collector.read_json(&path) {
            add_config(collector, &config, &path);
        }
    }
    for name in ["OPENCODE_CONFIG_CONTENT", "OPENCODE_PERMISSION"] {
        let text = environment.get_variable(name).map(|value| value.to_string_lossy());
        if let Some(value) = text.and_then(|text| collector.parse_json(&text, Path::new(name))) {
            let config =
                if name == "OPENCODE_PERMISSION" { json!({"permission": value}) } else { value };
            add_config(collector, &config, Path::new(name));
        }
    }
}

/// The request does not say which of OpenCode's agents made it, so the rules of all of them count.
fn add_config(collector: &mut Collector, config: &Value, source: &Path) {
    let agents = ["agent", "agents", "mode"]
        .into_iter()
        .filter_map(|key| config[key].as_object())
        .flat_map(|agents| agents.values());
    for scope in [config].into_iter().chain(agents) {
        for (action, rules) in scope["permission"].as_object().into_iter().flatten() {
            let patterns = rules
                .as_object()
                .into_iter()
                .flatten()
                .map(|(resource, effect)| (resource.as_str(), effect));
            for (resource, _) in
                patterns.chain([("*", rules)]).filter(|(_, effect)| *effect == "ask")
            {
                add_rule(collector, action, resource, source);
            }
        }
        for rule in scope["permissions"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|rule| rule["effect"] == "ask")
        {
            match (rule["action"].as_str(), rule["resource"].as_str()) {
                (Some(action), Some(resource)) => add_rule(collector, action, resource, source),
                _ => collector.add_failure(
                    ALL_TOOLS,
                    source,
                    "a rule has no `action` or no `resource`",
                ),
            }
        }
    }
}

fn add_rule(collector: &mut Collector, action: &str, resource: &str, source: &Path) {
    let resource = resource.replace('?', "*");
    let is_catch_all = resource.chars().all(|c| c == '*');
    let shell_rule = || format!("Bash({resource})");
    let path_rule = |tool| format!("{tool}({})", convert_path_pattern(&resource));
    let rules = match action {
        _ if is_catch_all && BUILTIN_ACTIONS.contains(&action) => Vec::new(),
        "bash" | "shell" => vec![shell_rule()],
        "read" | "list" => vec![path_rule("Read")],
        "edit" | "write" | "patch" => vec![path_rule("Edit")],
        "external_directory" => vec![path_rule("Read"), path_rule("Edit")],
        "*" => vec![shell_rule(), path_rule("Read"), path_rule("Edit")],
        "webfetch" => vec!["WebFetch".to_owned()],
        "websearch" => vec!["WebSearch".to_owned()],
        "task" | "subagent" => vec!["Agent".to_owned()],
        // Any other name is an MCP tool's or a plugin's.
        _ if action.contains(['_', '*']) => vec![format!("mcp__{}", action.replacen('_', "__", 1))],
        _ => vec![action.to_owned()],
    };
    rules.iter().for_each(|rule| collector.add_ask_rule(rule, source));
}

/// OpenCode's `*` also matches `/`, and its absolute paths have one leading slash.
fn convert_path_pattern(pattern: &str) -> String {
    let segments = pattern.split('/').map(|segment| match segment.split_once('*') {
        _ if segment == "**" => segment.to_owned(),
        Some(("", _)) => format!("**/{segment}"),
        // `a*b` may span directories, so everything that starts with `a` is covered.
        Some((prefix, _)) => format!("{prefix}*"),
        None => segment.to_owned(),
    });
    let converted = segments.collect::<Vec<_>>().join("/");
    if pattern.starts_with('/') { format!("/{converted}") } else { converted }
}
