//! The shape of a table, and the conventions that several agents share.

use approval_core::ToolCategory;
use serde_json::Value;

use crate::{
    interpretation::Interpretation,
    tool::{HumanOnlyReason, Tool},
};

pub struct Table {
    pub question_tool: &'static str,
    /// The row for a tool name. The input selects among the modes of a multi-purpose tool.
    pub find_tool: fn(&str, &Value) -> Option<Tool>,
    /// The MCP tool that a tool name denotes.
    pub parse_mcp_name: fn(&str) -> Option<ToolCategory>,
    /// Applies the arguments that only this agent has, such as its sandbox options.
    pub apply_options: fn(&str, &mut Interpretation),
}

/// The category of a tool named `mcp__SERVER__TOOL`, as most agents name MCP tools.
pub fn parse_prefixed_mcp_name(name: &str) -> Option<ToolCategory> {
    let rest = name.strip_prefix("mcp__")?;
    let (server, tool) = rest.split_once("__").unzip();
    Some(ToolCategory::Mcp {
        server: server.map(str::to_owned),
        tool: tool.unwrap_or(rest).to_owned(),
    })
}

/// Gemini CLI and its forks decode `file://` URLs, percent escapes, backslash escapes and a
/// leading `@` in paths, each in some tools and not in others.
pub fn require_human_for_encoded_paths(_: &str, interpretation: &mut Interpretation) {
    let is_encoded =
        |path: &str| path.contains(['%', '\\']) || path.starts_with('@') || path.contains("file:");
    if interpretation.list_paths().iter().any(|path| is_encoded(&path.to_string_lossy())) {
        interpretation.require_human(HumanOnlyReason::Ambiguous);
    }
}
