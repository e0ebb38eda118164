//! Patterns for tools other than the shell: names, MCP tools, domains and parameters.

use approval_core::{Action, Operation, ToolCategory};
use serde_json::Value;
use url::Url;

use super::matching::{Certainty, matches_wildcard};

/// The tools that a rule can name without parentheses: Claude Code's, present and past.
pub(super) const TOOL_NAMES: &str = "Agent Artifact AskUserQuestion Bash BashOutput CodeHost CronCreate CronDelete CronList Edit \
    EndConversation EnterPlanMode EnterWorktree ExitPlanMode ExitWorktree Glob Grep KillShell ListAgents ListConnectors \
    ListMcpResourcesTool ListPlugins ListSkills LS LSP McpEvents Monitor MultiEdit NotebookEdit NotebookRead PowerShell \
    PushNotification Read ReadMcpResourceTool ReadNotifications RemoteTrigger REPL ReportFindings ScheduleWakeup \
    SearchMcpRegistry SearchPlugins SearchSkills SendFeedback SendMessage SendUserFile SetGoal ShareOnboardingGuide Skill \
    SlashCommand SubagentHandback SuggestConnectors SuggestPluginInstall SuggestSkills Task TaskCreate TaskGet TaskList \
    TaskOutput TaskStop TaskUpdate TodoWrite ToolSearch WaitForMcpServers WebFetch WebSearch Workflow Write";
pub(super) const MCP_PREFIX: &str = "mcp__";

/// A tool call, as rules see it.
#[derive(Debug, Clone, Copy)]
pub(super) struct ToolCall<'a> {
    /// Empty if the caller did not give it.
    pub name: &'a str,
    pub action: Option<&'a Action>,
}

impl<'a> ToolCall<'a> {
    pub fn operation(self) -> &'a Operation {
        self.action.map_or(&Operation::Other, |action| &action.operation)
    }

    pub fn category(self) -> Option<&'a ToolCategory> {
        self.action?.category.as_ref()
    }

    pub fn arguments(self) -> &'a Value {
        self.action.map_or(&Value::Null, |action| &action.arguments)
    }

    /// Whether the call is one of Claude Code's `tool`, or another agent's equivalent.
    pub fn is_tool(self, tool: &str) -> bool {
        let is_claude_tool = super::word::is_listed(TOOL_NAMES, self.name);
        let lowercase_name = self.name.to_ascii_lowercase();
        let is_search = ["grep", "search"].iter().any(|part| lowercase_name.contains(part));
        lowercase_name.replace('_', "").eq_ignore_ascii_case(tool)
            || match (tool, self.operation(), self.category()) {
                ("Bash", Operation::Shell { .. }, _)
                | ("Read", Operation::Read { .. }, _)
                | ("Edit", Operation::Edit { .. }, _)
                | ("WebFetch", _, Some(ToolCategory::WebFetch { .. }))
                | ("WebSearch", _, Some(ToolCategory::WebSearch)) => true,
                ("Write" | "MultiEdit", Operation::Edit { .. }, _)
                | ("Glob" | "LS", Operation::List { .. }, _) => !is_claude_tool,
                ("Grep", Operation::Read { .. }, _) => is_search,
                ("Agent" | "Task", ..) => {
                    matches!(lowercase_name.as_str(), "agent" | "task" | "spawn_agent" | "subagent")
                }
                _ => false,
            }
    }

    /// The call's name in the form `SERVER__TOOL`, if it is an MCP tool whose server is known.
    fn get_qualified_mcp_name(self) -> Option<String> {
        match self.category() {
            Some(ToolCategory::Mcp { server: Some(server), tool }) => {
                Some(sanitize_mcp_name(&format!("{server}__{tool}")))
            }
            _ => self.name.strip_prefix(MCP_PREFIX).map(sanitize_mcp_name),
        }
    }

    /// The call's name in the form `SERVER_TOOL`, if it may be an MCP tool whose server is not known.
    fn get_unqualified_mcp_name(self) -> Option<String> {
        let name = match (self.operation(), self.category()) {
            (_, Some(ToolCategory::Mcp { server: None, tool })) => tool,
            (Operation::Other, None) if !super::word::is_listed(TOOL_NAMES, self.name) => self.name,
            _ => return None,
        };
        let name = fold_mcp_name(name);
        Some(name.strip_prefix("mcp_").map(str::to_owned).unwrap_or(name))
    }

    /// Matches `pattern`, the text after `mcp__`, as a restriction.
    pub fn match_mcp_restriction(self, pattern: &str) -> Option<Certainty> {
        if let Some(name) = self.get_qualified_mcp_name() {
            let [pattern, name] =
                [pattern, &name].map(|text| text.to_ascii_lowercase().replace('-', "_"));
            let matches = matches_wildcard(&pattern, '*', &name)
                || matches_wildcard(&format!("{pattern}__*"), '*', &name);
            return matches.then_some(Certainty::Certain);
        }
        let (name, folded) = (self.get_unqualified_mcp_name()?, fold_mcp_name(pattern));
        let is_mcp = self.category().is_some() || self.name.starts_with("mcp_");
        if !is_mcp && folded.starts_with('*') {
            return None;
        }
        let is_server_rule = !pattern.contains("__");
        let is_match =
            matches_wildcard(&folded, '*', &name) && (!is_server_rule || pattern.contains('*'));
        let is_on_server = is_server_rule && matches_wildcard(&format!("{folded}_*"), '*', &name);
        // Without a category, `web_search` may be a built-in tool or the tool `search` of a server `web`.
        (is_match || is_on_server).then_some(if is_mcp || is_match {
            Certainty::Certain
        } else {
            Certainty::Possible
        })
    }

    /// Whether `pattern`, the text after `mcp__`, covers the call as an `allow` rule.
    pub fn matches_mcp_allow(self, pattern: &str) -> bool {
        match self.get_qualified_mcp_name() {
            Some(name) if pattern.contains("__") => matches_wildcard(pattern, '*', &name),
            Some(name) => name.split_once("__").is_some_and(|(server, tool)| {
                server == pattern && !tool.contains("__") && !tool.starts_with('_')
            }),
            // `db_admin_drop` may belong to `db` or to `db_admin`, so only a whole name is allowed.
            None => {
                self.category().is_some()
                    && pattern.contains("__")
                    && self.get_unqualified_mcp_name() == Some(fold_mcp_name(pattern))
            }
        }
    }

    /// Matches a restriction on the top-level argument `parameter`.
    pub fn match_parameter(self, parameter: &str, pattern: &str) -> Option<Certainty> {
        let Value::Object(arguments) = self.arguments() else {
            return self.action.is_none().then_some(Certainty::Possible);
        };
        let values = arguments.iter().filter(|(key, _)| key.eq_ignore_ascii_case(parameter));
        values.filter_map(|(_, value)| match_value(&pattern.to_lowercase(), value)).min()
    }

    /// The URLs that the call fetches, if it is a fetch. An empty list means that they are not known.
    pub fn list_fetched_urls(self) -> Option<Vec<&'a str>> {
        match self.category() {
            Some(ToolCategory::WebFetch { urls }) => {
                Some(urls.iter().map(String::as_str).collect())
            }
            _ => self
                .is_tool("WebFetch")
                .then(|| self.arguments()["url"].as_str().into_iter().collect()),
        }
    }

    /// Each string among the arguments, with the lowercase key that it is under. A list of strings is joined.
    pub fn list_string_arguments(self) -> Vec<(String, Vec<&'a str>)> {
        let mut found = Vec::new();
        let mut pending = vec![("", self.arguments())];
        while let Some((key, value)) = pending.pop() {
            match value {
                Value::String(text) => found.push((key.to_ascii_lowercase(), vec![text.as_str()])),
                Value::Array(items) => {
                    found.push((
                        key.to_ascii_lowercase(),
                        items.iter().filter_map(Value::as_str).collect(),
                    ));
                    pending.extend(
                        items.iter().filter(|item| !item.is_string()).map(|item| (key, item)),
                    );
                }
                Value::Object(fields) => {
                    pending.extend(fields.iter().rev().map(|(key, value)| (key.as_str(), value)))
                }
                _ => {}
            }
            found.pop_if(|(_, texts)| texts.is_empty());
        }
        found
    }
}

fn match_value(pattern: &str, value: &Value) -> Option<Certainty> {
    let text = match value {
        Value::Null => return None,
        Value::Array(items) => {
            return items.iter().filter_map(|item| match_value(pattern, item)).min();
        }
        Value::Object(_) => return Some(Certainty::Possible),
        Value::String(text) => text.to_lowercase(),
        scalar => scalar.to_string(),
    };
    matches_wildcard(pattern, '*', &text).then_some(Certainty::Certain)
}

/// Replaces the characters that hosts do not keep in a tool's name.
pub(super) fn sanitize_mcp_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '*'), "_")
}

fn fold_mcp_name(name: &str) -> String {
    let name = sanitize_mcp_name(name).to_ascii_lowercase();
    name.split(['_', '-']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_")
}

/// The host of `url`, in lowercase ASCII with no trailing dot. The scheme is optional.
pub(super) fn parse_host(url: &str) -> Option<String> {
    let url = url.trim();
    let has_scheme = url.contains("://") || url.starts_with("http:") || url.starts_with("https:");
    let parsed = if has_scheme { Url::parse(url) } else { Url::parse(&format!("https://{url}")) };
    // A text that is no URL has no host, which is the answer and not a failure.
    let Ok(parsed) = parsed else { return None };
    Some(parsed.host_str()?.trim_end_matches('.').to_ascii_lowercase())
}

/// Whether `host` matches `pattern`. Only a leading `*.` or a lone `*` spans dots.
pub(super) fn matches_domain(pattern: &str, host: &str) -> bool {
    let (has_subdomains, pattern) =
        pattern.strip_prefix("*.").map_or((false, pattern), |rest| (true, rest));
    let mut labels = host.rsplit('.');
    pattern == "*" && !has_subdomains
        || (pattern.rsplit('.').all(|expected| {
            labels.next().is_some_and(|label| matches_wildcard(expected, '*', label))
        }) && labels.next().is_some() == has_subdomains)
}
