//! Codex's `.rules` files, its managed requirements, and the MCP tools that it is told to ask about.

use std::path::Path;

use approval_core::{Action, Operation, ToolCategory};
use command_screen::{Rule, RuleList};
use serde_json::Value;

use super::{
    collector::{AllowRule, COMMAND_LINE, Collector, SHELL_TOOLS},
    environment::HostEnvironment,
    starlark::{Call, Literal, parse_calls},
};

const MCP_TOOLS: &str = "mcp__*";
/// The most prefixes that the alternatives in one pattern may make.
const MAX_PREFIX_COUNT: usize = 1024;

pub(super) fn load(collector: &mut Collector, action: &Action, environment: &HostEnvironment) {
    let primary = environment
        .get_path_variable("CODEX_HOME", action)
        .or_else(|| environment.join_home(".codex"));
    let system = environment.get_system_path("etc/codex", "etc/codex", "ProgramData/OpenAI/Codex");
    let mut directories = environment.list_user_directories(primary);
    directories.extend(
        environment
            .list_project_directories(action)
            .iter()
            .map(|directory| directory.join(".codex")),
    );
    directories.push(system.clone());
    let may_be_mcp_tool = action.operation == Operation::Other
        && matches!(action.category, None | Some(ToolCategory::Mcp { .. }));
    for directory in directories {
        for path in collector.list_files(&directory.join("rules"), ".rules", SHELL_TOOLS) {
            add_rules_file(collector, &path);
        }
        // This also finds `managed_config.toml` and each profile's `NAME.config.toml`.
        let configs = if may_be_mcp_tool {
            collector.list_files(&directory, "config.toml", MCP_TOOLS)
        } else {
            Vec::new()
        };
        for path in configs {
            let config = collector.read_toml(&path, MCP_TOOLS).unwrap_or_default();
            add_mcp_approvals(collector, &config, &path);
        }
    }
    if may_be_mcp_tool {
        add_overrides(collector, environment);
    }
    add_requirements(collector, &system.join("requirements.toml"));
}

fn add_rules_file(collector: &mut Collector, path: &Path) {
    let Some(text) = collector.read_text(path, SHELL_TOOLS) else { return };
    let calls = match parse_calls(&text) {
        Ok(calls) => calls,
        Err(error) => return collector.add_failure(SHELL_TOOLS, path, error),
    };
    for call in calls {
        if add_call(collector, &call, path).is_none() {
            collector.add_failure(
                SHELL_TOOLS,
                path,
                format_args!("a call of `{}` has an unknown form", call.function),
            );
        }
    }
}

/// Returns `None` if the call cannot be interpreted.
fn add_call(collector: &mut Collector, call: &Call, path: &Path) -> Option<()> {
    match call.function {
        "prefix_rule" => {
            let Literal::List(tokens) = call.get_argument(0, "pattern")? else { return None };
            let pattern = tokens.iter().map(|token| match token {
                Literal::List(alternatives) => alternatives.iter().map(Literal::as_str).collect(),
                single => Some(vec![single.as_str()?]),
            });
            let decision =
                call.get_argument(1, "decision").map_or(Some("allow"), Literal::as_str)?;
            add_prefix_rule(collector, &pattern.collect::<Option<Vec<_>>>()?, decision, path)
        }
        "network_rule" => {
            if call.get_argument(2, "decision")?.as_str()? != "allow" {
                collector.add_ask_rule(
                    &format!("WebFetch(domain:{})", call.get_argument(0, "host")?.as_str()?),
                    path,
                );
            }
            Some(())
        }
        // It only narrows the paths that a rule for a bare name matches.
        "host_executable" => Some(()),
        _ => None,
    }
}

/// `pattern` lists the alternatives for each word. Returns `None` if the rule cannot be interpreted.
fn add_prefix_rule(
    collector: &mut Collector,
    pattern: &[Vec<&str>],
    decision: &str,
    path: &Path,
) -> Option<()> {
    let list = match decision {
        "allow" => None,
        "prompt" | "prompt-user" => Some(RuleList::Ask),
        "forbidden" => Some(RuleList::Deny),
        _ => return None,
    };
    let mut prefixes = vec![Vec::new()];
    for alternatives in pattern {
        if let [only] = alternatives.as_slice() {
            prefixes.iter_mut().for_each(|prefix| prefix.push((*only).to_owned()));
            continue;
        }
        // A restriction that is cut short covers more.
        if prefixes.len() * alternatives.len() > MAX_PREFIX_COUNT {
            list?;
            break;
        }
        let extend = |prefix: &Vec<String>| {
            alternatives
                .iter()
                .map(|word| [prefix.as_slice(), &[(*word).to_owned()]].concat())
                .collect::<Vec<_>>()
        };
        prefixes = prefixes.iter().flat_map(extend).collect();
    }
    for words in prefixes {
        let rule = Rule::from_words(words.join(" "), words)?;
        match list {
            Some(list) => collector.add_restriction(list, rule, path),
            None => collector.allow_rules.push(AllowRule::Parsed(rule)),
        }
    }
    Some(())
}

fn add_requirements(collector: &mut Collector, path: &Path) {
    let Some(requirements) = collector.read_toml(path, SHELL_TOOLS) else { return };
    fn list_alternatives(token: &Value) -> Option<Vec<&str>> {
        match token["any_of"].as_array() {
            Some(alternatives) => alternatives.iter().map(Value::as_str).collect(),
            None => Some(vec![token["token"].as_str()?]),
        }
    }
    let mut add_rule = |rule: &Value| {
        let pattern = rule["pattern"]
            .as_array()?
            .iter()
            .map(list_alternatives)
            .collect::<Option<Vec<_>>>()?;
        add_prefix_rule(collector, &pattern, rule["decision"].as_str()?, path)
    };
    let rules = &requirements["rules"];
    let is_interpreted = rules.is_null()
        || rules["prefix_rules"]
            .as_array()
            .is_some_and(|rules| rules.iter().all(|rule| add_rule(rule).is_some()));
    if !is_interpreted {
        collector.add_failure(SHELL_TOOLS, path, "`rules` has an unknown form");
    }
}

/// The overrides of `--config`, and those that the ACP adapter takes from `CODEX_CONFIG`.
fn add_overrides(collector: &mut Collector, environment: &HostEnvironment) {
    let add_override = |collector: &mut Collector, key: &str, value: Value, source: &Path| {
        let nest = |value, name: &str| Value::from_iter([(name.trim().trim_matches('"'), value)]);
        add_mcp_approvals(collector, &key.rsplit('.').fold(value, nest), source);
    };
    let options = ["-c", "--config"].map(|option| environment.list_option_values(option));
    for (key, text) in options.into_iter().flatten().filter_map(|option| option.split_once('=')) {
        // Codex takes a value that is not TOML as a string.
        let table = toml::from_str::<Value>(&format!("value = {text}"));
        let value = table.map_or_else(|_| text.trim().into(), |mut table| table["value"].take());
        add_override(collector, key, value, Path::new(COMMAND_LINE));
    }
    let source = Path::new("CODEX_CONFIG");
    if let Some(text) = environment.get_variable("CODEX_CONFIG")
        && let Some(Value::Object(config)) = collector.parse_json(&text.to_string_lossy(), source)
    {
        config.into_iter().for_each(|(key, value)| add_override(collector, &key, value, source));
    }
}

fn add_mcp_approvals(collector: &mut Collector, config: &Value, path: &Path) {
    let prompts =
        |mode: &Value| mode.as_str().is_some_and(|mode| !matches!(mode, "auto" | "approve"));
    let list_entries = |table: &Value| table.as_object().cloned().unwrap_or_default();
    let plugin_servers = list_entries(&config["plugins"])
        .into_iter()
        .flat_map(|(_, plugin)| list_entries(&plugin["mcp_servers"]));
    let servers = list_entries(&config["mcp_servers"]).into_iter().chain(plugin_servers);
    // An app's tools are served by `codex_apps`, under names that its configuration does not give.
    let apps =
        list_entries(&config["apps"]).into_iter().map(|(_, app)| ("codex_apps*".to_owned(), app));
    let sanitize =
        |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-*".contains(c), "_");
    for (server, settings) in servers.chain(apps) {
        let tools = list_entries(&settings["tools"])
            .into_iter()
            .filter(|(_, tool)| prompts(&tool["approval_mode"]));
        let mut tools = tools.map(|(name, _)| sanitize(&name)).peekable();
        if prompts(&settings["default_tools_approval_mode"])
            || (server.ends_with('*') && tools.peek().is_some())
        {
            collector.add_ask_rule(&format!("mcp__{}", sanitize(&server)), path);
        }
        tools.for_each(|tool| {
            collector.add_ask_rule(&format!("mcp__{}__{tool}", sanitize(&server)), path)
        });
    }
}
