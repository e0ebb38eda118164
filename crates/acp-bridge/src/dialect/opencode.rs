//! OpenCode. Its requests omit what its earlier updates said, the working directory above all.

use agent_tools::{Agent, HumanOnlyReason::NoAction};
use approval_core::{Change, ChangeKind, Directory, Operation};
use serde_json::{Value, json};

use super::report::{CallReport, DialectResult, require_literal_path};
use crate::{
    json::Object,
    tool_call::{CallState, ToolKind},
};

/// The title of a call that has not started is the tool's name.
pub fn find_tool_name(fields: &Object<'_>) -> Option<String> {
    let is_first_update = fields.get_text("sessionUpdate").is_some_and(|kind| kind == "tool_call");
    let title = fields.get_text("title").filter(|_| is_first_update)?;
    title.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)).then(|| title.into())
}

/// Requests and updates leave OpenCode by separate queues, and either may come first.
pub fn awaits_update(request: &CallState, earlier: Option<&CallState>) -> bool {
    let is_blank = |call: &CallState| call.parse_arguments().iter().next().is_none();
    match request.find_command() {
        Some(command) => earlier.and_then(CallState::find_command) != Some(command),
        None => {
            (is_blank(request) || request.parse_arguments().get("parentDir").is_some())
                && earlier.is_none_or(is_blank)
        }
    }
}

pub fn interpret_call(report: &CallReport<'_>) -> DialectResult {
    let call = &report.call;
    let earlier = report.earlier.as_ref().filter(|earlier| earlier.has_input());
    let earlier_input = earlier.map(|earlier| &earlier.input).ok_or(NoAction);
    let apply_table = |name, input: &Value| {
        Ok(Agent::OpenCode.interpret_call(name, input.clone(), &report.context))
    };
    match (call.state.kind, call.state.name.as_deref()) {
        // A call that was not asked about still has the tool's own input.
        (_, Some(name)) if report.options.is_none() => apply_table(name, &call.input),
        (_, Some(name @ ("plan_enter" | "plan_exit" | "question"))) => {
            apply_table(name, &call.input)
        }
        (ToolKind::Execute, _) => interpret_command(report),
        (ToolKind::Edit, _) => interpret_edit(report),
        (ToolKind::Read | ToolKind::Fetch | ToolKind::Search, Some(name)) => {
            apply_table(name, if call.has_input() { &call.input } else { earlier_input? })
        }
        (ToolKind::Fetch, None) if call.has_input() => apply_table("webfetch", &call.input),
        (ToolKind::Search, None) if call.has_input() => {
            Ok(report.build_interpretation(Operation::Other))
        }
        // A path outside the workspace gets a request of its own, which may be the call's only one.
        (ToolKind::Other, _) if call.has_argument("directories") => interpret_command(report),
        (ToolKind::Other, Some("read")) if call.has_argument("parentDir") => {
            interpret_file_tool(report, "read", &call.input)
        }
        (ToolKind::Other, Some(name @ ("write" | "edit"))) if call.has_argument("parentDir") => {
            interpret_file_tool(report, name, earlier_input?)
        }
        // A request for an MCP tool has no arguments of its own.
        (ToolKind::Other, Some(name)) if !call.has_input() => apply_table(name, earlier_input?),
        _ => Err(NoAction),
    }
}

fn interpret_command(report: &CallReport<'_>) -> DialectResult {
    let command = report.call.get_text("command").ok_or(NoAction)?;
    // The first update has a `cwd` before the model has named a directory, so only an update with
    // the command counts.
    let earlier =
        report.earlier.as_ref().filter(|earlier| earlier.get_text("command") == Some(command));
    let directory = match earlier {
        // The tool ignores `cwd`, which the model may have written.
        Some(earlier) if earlier.has_argument("cwd") && !earlier.has_argument("workdir") => {
            report.resolve_directories([report.session_directory.to_str(), earlier.get_text("cwd")])
        }
        Some(_) => report.context.directory.clone(),
        None => Directory::Unknown,
    };
    let input = earlier.unwrap_or(&report.call).input.clone();
    Ok(Agent::OpenCode.interpret_call("bash", input, &report.build_context(directory)))
}

/// A request names its file in `filepath`, where the tool's own input has `filePath`.
fn interpret_file_tool(report: &CallReport<'_>, name: &str, arguments: &Value) -> DialectResult {
    let input = json!({ "filePath": report.call.get_text("filepath") });
    let mut interpretation = Agent::OpenCode.interpret_call(name, input, &report.context);
    interpretation.action.arguments = arguments.clone();
    Ok(interpretation)
}

fn interpret_edit(report: &CallReport<'_>) -> DialectResult {
    // For a patch, `filepath` is a list of names joined by commas.
    let Value::Array(files) = &report.call.input["files"] else {
        return interpret_file_tool(report, "edit", &report.call.input);
    };
    let mut changes = Vec::new();
    for file in files {
        let is_moved = !file["movePath"].is_null();
        let is_kept = matches!(file["type"].as_str(), Some("add" | "update")) && !is_moved;
        let kind = if is_kept { ChangeKind::Write } else { ChangeKind::Delete };
        changes
            .push(Change { path: require_literal_path(file["filePath"].as_str())?.into(), kind });
        if is_moved {
            let path = require_literal_path(file["movePath"].as_str())?.into();
            changes.push(Change { path, kind: ChangeKind::Write });
        }
    }
    if changes.is_empty() {
        return Err(NoAction);
    }
    Ok(report.build_interpretation(Operation::Edit { changes }))
}
