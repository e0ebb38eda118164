//! The agents that have a table.

use approval_core::Request;
use serde_json::Value;

use crate::{
    context::CallContext,
    host_rules::RuleHost,
    interpretation::{Interpretation, interpret},
    tables::{Table, claude_code, codex, dsh, gemini, opencode, qwen},
    tool::Tool,
};

/// A coding agent whose tools are known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Agent {
    /// Claude Code, in the terminal or behind its ACP adapter.
    ClaudeCode,
    /// Codex, with tools named as its hooks name them.
    Codex,
    /// DeepSeek Harness.
    Dsh,
    /// OpenCode, versions 1 and 2.
    OpenCode,
    /// Gemini CLI.
    Gemini,
    /// Qwen Code.
    Qwen,
}

impl Agent {
    /// The request for a call of `tool_name` with `input`.
    ///
    /// Input that the table cannot interpret gives a request that only a person may grant.
    pub fn build_request(self, tool_name: &str, input: Value, context: &CallContext) -> Request {
        self.interpret_call(tool_name, input, context).into_request(tool_name)
    }

    /// What a call of `tool_name` with `input` would do.
    pub fn interpret_call(
        self,
        tool_name: &str,
        input: Value,
        context: &CallContext,
    ) -> Interpretation {
        let table = self.table();
        let tool = (table.find_tool)(tool_name, &input);
        let mut interpretation = interpret(tool.unwrap_or(Tool::Other), input, context);
        if let Some(category) = (table.parse_mcp_name)(tool_name) {
            interpretation.action.category.get_or_insert(category);
        }
        (table.apply_options)(tool_name, &mut interpretation);
        interpretation
    }

    /// Whether the table has a row for the built-in tool `tool_name`.
    pub fn is_known_tool(self, tool_name: &str) -> bool {
        (self.table().find_tool)(tool_name, &Value::Null).is_some()
    }

    /// The tool with which the agent asks the person a question.
    pub fn question_tool(self) -> &'static str {
        self.table().question_tool
    }

    fn table(self) -> &'static Table {
        match self {
            Self::ClaudeCode => &claude_code::TABLE,
            Self::Codex => &codex::TABLE,
            Self::Dsh => &dsh::TABLE,
            Self::OpenCode => &opencode::TABLE,
            Self::Gemini => &gemini::TABLE,
            Self::Qwen => &qwen::TABLE,
        }
    }
}

impl RuleHost {
    /// The reader of the permission rules of `agent`. dsh has no such rules.
    pub fn for_agent(agent: Agent) -> Option<Self> {
        match agent {
            Agent::ClaudeCode => Some(Self::ClaudeCode),
            Agent::Codex => Some(Self::Codex),
            Agent::OpenCode => Some(Self::OpenCode),
            Agent::Gemini => Some(Self::Gemini),
            Agent::Qwen => Some(Self::Qwen),
            Agent::Dsh => None,
        }
    }
}
