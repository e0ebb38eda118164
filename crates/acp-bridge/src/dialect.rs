//! How each agent reports a tool call over ACP. A dialect recovers the tool's name and input, and
//! the agent's table in `agent-tools` says what they mean.

mod claude;
mod codex;
mod diffs;
mod gemini;
mod generic;
mod opencode;
mod report;
mod shell_directories;

use agent_tools::{Agent, HumanOnlyReason, Interpretation};
use approval_core::{Operation, ToolCategory};

pub use self::{report::CallReport, shell_directories::ShellDirectories};
use crate::{
    json::Object,
    tool_call::{CallState, ToolKind},
};

/// The agent behind the proxy, if it is a known one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Dialect(pub Option<Agent>);

impl Dialect {
    /// By `agentInfo.name`.
    pub fn from_agent_name(name: &str) -> Self {
        Self(match name.rsplit('/').next().unwrap_or(name).to_ascii_lowercase().as_str() {
            "opencode" => Some(Agent::OpenCode),
            "gemini-cli" => Some(Agent::Gemini),
            "qwen-code" => Some(Agent::Qwen),
            "claude-agent-acp" | "claude-code-acp" => Some(Agent::ClaudeCode),
            "codex-acp" => Some(Agent::Codex),
            "deepseek-harness-acp" => Some(Agent::Dsh),
            _ => None,
        })
    }

    pub fn is(self, agent: Agent) -> bool {
        self.0 == Some(agent)
    }

    /// What the call in `report` would do. `None` if the agent sent nothing about it but its id.
    pub fn interpret_call(self, report: &CallReport<'_>) -> Option<Interpretation> {
        let result = match self.0 {
            Some(Agent::ClaudeCode) => claude::interpret_call(report),
            Some(Agent::Codex) => codex::interpret_call(report),
            Some(Agent::Gemini) => gemini::interpret_call(report),
            Some(Agent::OpenCode) => opencode::interpret_call(report),
            Some(Agent::Qwen) if let Some(name) = &report.call.state.name => {
                Ok(Agent::Qwen.interpret_call(name, report.call.input.clone(), &report.context))
            }
            Some(Agent::Qwen | Agent::Dsh) | None => generic::interpret_call(report),
        };
        let mut interpretation = match result {
            Ok(interpretation) => interpretation,
            Err(reason) => self.describe_uninterpreted_call(report, reason)?,
        };
        let earlier_kind = report.earlier.as_ref().map(|earlier| earlier.state.kind);
        if [Some(report.call.state.kind), earlier_kind].contains(&Some(ToolKind::SwitchMode)) {
            interpretation.human_only = Some(HumanOnlyReason::ModeSwitch);
        }
        // These two ask only about what their sandboxes forbid.
        interpretation.action.leaves_sandbox |=
            report.options.is_some() && matches!(self.0, Some(Agent::Codex | Agent::Dsh));
        Some(interpretation)
    }

    /// An action that holds all that the agent sent, with the category that the tool's name or kind
    /// implies, so that rules for whole tools apply.
    fn describe_uninterpreted_call(
        self,
        report: &CallReport<'_>,
        reason: HumanOnlyReason,
    ) -> Option<Interpretation> {
        let call = &report.call;
        let arguments = call.state.to_uninterpreted_arguments()?;
        let is_unasked_read = report.options.is_none() && call.state.kind == ToolKind::Read;
        let operation = if is_unasked_read {
            Operation::Read { paths: call.locations.clone() }
        } else {
            Operation::Other
        };
        let mut interpretation = Interpretation::new(operation, arguments, &report.context);
        let from_table = self
            .0
            .zip(call.state.name.as_deref())
            .map(|(agent, name)| agent.interpret_call(name, call.input.clone(), &report.context));
        let (category, table_reason) =
            from_table.map(|table| (table.action.category, table.human_only)).unwrap_or_default();
        interpretation.action.category = category.or_else(|| find_category(report));
        interpretation.require_human(match reason {
            HumanOnlyReason::NoAction => table_reason.unwrap_or(reason),
            _ => reason,
        });
        Some(interpretation)
    }

    /// The tool's name, if the update or request `fields` gives it.
    pub fn find_tool_name(self, call_id: &str, fields: &Object<'_>) -> Option<String> {
        let name = match self.0 {
            Some(Agent::OpenCode) => opencode::find_tool_name(fields),
            Some(Agent::Gemini) => gemini::find_tool_name(call_id),
            Some(Agent::ClaudeCode) => claude::find_tool_name(fields),
            Some(Agent::Qwen) => fields.get_object("_meta").get_text("toolName").map(String::from),
            Some(Agent::Codex | Agent::Dsh) | None => None,
        };
        name.or_else(|| fields.get_text("name").map(String::from))
    }

    /// Whether `request` has overtaken an update without which it cannot be interpreted.
    pub fn awaits_update(self, request: &CallState, earlier: Option<&CallState>) -> bool {
        self.is(Agent::OpenCode) && opencode::awaits_update(request, earlier)
    }

    /// The key of the field whose question is answered by text typed in the field `key` of `form`,
    /// if the form is the agent's own question tool and the text is not secret.
    pub fn find_free_text_target(
        self,
        form: &Object<'_>,
        key: &str,
        field: &Object<'_>,
    ) -> Option<String> {
        match self.0? {
            Agent::ClaudeCode => claude::find_free_text_target(form, key),
            Agent::Codex => codex::find_free_text_target(key, field),
            _ => None,
        }
    }

    /// The mode that a chunk of the agent's message announces.
    pub fn find_announced_mode(self, text: &str) -> Option<&str> {
        gemini::find_announced_mode(text).filter(|_| self.is(Agent::Gemini))
    }

    /// The session that delegated to `session`, if its id names it.
    pub fn find_parent_session(self, session: &str) -> Option<&str> {
        self.is(Agent::Codex).then(|| codex::find_parent_session(session))?
    }

    /// The calls that the agent decides by itself in `mode`, and a mode in which it asks.
    pub fn find_bypass(self, mode: &str) -> Option<(&'static str, &'static str)> {
        const EDITS: &str = "edits";
        const MOST_CALLS: &str = "commands and edits";
        Some(match (self.0?, mode) {
            (Agent::ClaudeCode, "acceptEdits") => (EDITS, "default"),
            (Agent::ClaudeCode, "auto" | "bypassPermissions" | "dontAsk") => {
                (MOST_CALLS, "default")
            }
            (Agent::Codex, "agent" | "agent-full-access") => (MOST_CALLS, "workspace-write"),
            (Agent::Gemini, "autoEdit") | (Agent::Qwen, "auto-edit") => (EDITS, "default"),
            (Agent::Gemini, "yolo") | (Agent::Qwen, "auto" | "yolo") => (MOST_CALLS, "default"),
            _ => return None,
        })
    }
}

/// The category of a call that no table describes.
fn find_category(report: &CallReport<'_>) -> Option<ToolCategory> {
    let mut calls = [Some(&report.call), report.earlier.as_ref()].into_iter().flatten();
    // Codex reports an MCP call so, before the request that asks about it.
    let mcp = calls.find_map(|call| call.get_text("server").zip(call.get_text("tool")));
    match mcp {
        Some((server, tool)) => {
            Some(ToolCategory::Mcp { server: Some(server.into()), tool: tool.into() })
        }
        None => generic::find_category(&report.call),
    }
}
