//! The Claude adapter. Its requests are complete but for the directory, which earlier commands change.

use agent_tools::Agent;

use super::{
    generic,
    report::{CallReport, DialectResult},
};
use crate::{json::Object, tool_call::ToolKind};

pub fn find_tool_name(fields: &Object<'_>) -> Option<String> {
    fields
        .get_text("name")
        .or_else(|| fields.get_object("_meta").get_object("claudeCode").get_text("toolName"))
        .map(String::from)
}

pub fn interpret_call(report: &CallReport<'_>) -> DialectResult {
    let state = report.call.state;
    let directory =
        report.shell_directories.find_start_directory(&state.id, report.session_directory);
    let name = state.name.as_deref().or((state.kind == ToolKind::Execute).then_some("Bash"));
    let Some(name) = name else {
        let mut interpretation = generic::interpret_call(report)?;
        interpretation.action.directory = directory;
        return Ok(interpretation);
    };
    let context = report.build_context(directory);
    Ok(Agent::ClaudeCode.interpret_call(name, report.call.input.clone(), &context))
}

/// An MCP server's form names no tool call.
pub fn find_free_text_target(form: &Object<'_>, key: &str) -> Option<String> {
    form.get("toolCallId").and(key.strip_suffix("_custom")).map(str::to_owned)
}
