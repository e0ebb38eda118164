//! An unknown agent. Only `rawInput` and diffs are trusted, never a title.

use std::{collections::HashSet, path::PathBuf};

use agent_tools::{HumanOnlyReason, parse_prefixed_mcp_name};
use approval_core::{Operation, ToolCategory};
use serde_json::Value;

use super::{
    diffs,
    report::{CallReport, DialectResult, require_literal_path},
};
use crate::tool_call::{ParsedCall, ToolKind};

/// Suffixes of the names of arguments that say where a command runs.
const DIRECTORY_SUFFIXES: [&str; 6] = ["cwd", "cd", "dir", "dirpath", "directory", "folder"];
/// Suffixes of the names of arguments that name a file.
const FILE_SUFFIXES: [&str; 4] = ["path", "file", "filename", "destination"];
/// With one of these arguments, `command` is not all that decides what runs.
const BEYOND_COMMAND_KEYS: [&str; 7] =
    ["args", "argv", "arguments", "env", "environment", "shell", "stdin"];
const PATH_KEYS: [&str; 3] = ["path", "file_path", "filePath"];
const RANGE_KEYS: [&str; 3] = ["offset", "limit", "line"];

pub fn interpret_call(report: &CallReport<'_>) -> DialectResult {
    use ToolKind::{Delete, Edit, Fetch, Move, Read, Search};
    let call = &report.call;
    let mut interpretation = match call.state.kind {
        _ if call.has_argument("command") => interpret_command(report)?,
        Edit if diffs::has_diff(call) => interpret_edit(report)?,
        Read if let Some(path) = find_only_path(call) => {
            let paths = vec![require_literal_path(Some(path))?.into()];
            report.build_interpretation(Operation::Read { paths })
        }
        Read | Edit | Delete | Move | Search | Fetch if call.has_input() => {
            report.build_interpretation(Operation::Other)
        }
        // `other` is also how questions and plans arrive.
        _ => return Err(HumanOnlyReason::NoAction),
    };
    interpretation.action.category = find_category(call);
    Ok(interpretation)
}

/// The category that the call's name or kind implies.
pub fn find_category(call: &ParsedCall<'_>) -> Option<ToolCategory> {
    let mcp = call.state.name.as_deref().and_then(parse_prefixed_mcp_name);
    let urls = call.get_text("url").map(String::from).into_iter().collect();
    mcp.or((call.state.kind == ToolKind::Fetch).then_some(ToolCategory::WebFetch { urls }))
}

/// The arguments whose names end in one of `suffixes`, in any case and with any separators.
fn filter_arguments<'a>(
    call: &'a ParsedCall<'_>,
    suffixes: &'a [&str],
) -> impl Iterator<Item = &'a Value> {
    call.input.as_object().into_iter().flatten().filter_map(|(key, value)| {
        let key = key.to_ascii_lowercase().replace(['_', '-'], "");
        let matches = suffixes.iter().any(|suffix| key.ends_with(suffix));
        (matches && !value.is_null() && !value.is_boolean()).then_some(value)
    })
}

/// A diff is for display and the arguments are what runs, so they must name the same files.
fn interpret_edit(report: &CallReport<'_>) -> DialectResult {
    let mut interpretation = diffs::interpret_diffs(report)?;
    let directory = report.session_directory;
    let changed_paths: HashSet<PathBuf> = match &interpretation.action.operation {
        Operation::Edit { changes } => {
            changes.iter().map(|change| directory.join(&change.path)).collect()
        }
        _ => HashSet::new(),
    };
    let is_changed = |path: &str| changed_paths.contains(&directory.join(path));
    let mut named_paths = filter_arguments(&report.call, &FILE_SUFFIXES);
    if !named_paths.all(|path| path.as_str().is_some_and(is_changed)) {
        interpretation.require_human(HumanOnlyReason::Ambiguous);
    }
    Ok(interpretation)
}

fn interpret_command(report: &CallReport<'_>) -> DialectResult {
    let call = &report.call;
    let (command, reason) = match &call.input["command"] {
        Value::String(command) => {
            let is_plain = call.state.kind == ToolKind::Execute
                && !BEYOND_COMMAND_KEYS.into_iter().any(|key| call.has_argument(key));
            (Some(command.clone()), (!is_plain).then_some(HumanOnlyReason::BeyondCommand))
        }
        Value::Array(words) => {
            let words: Option<Vec<&str>> = words.iter().map(Value::as_str).collect();
            (words.and_then(|words| shlex::try_join(words).ok()), Some(HumanOnlyReason::Ambiguous))
        }
        _ => (None, None),
    };
    let command =
        command.filter(|command| !command.trim().is_empty()).ok_or(HumanOnlyReason::NoAction)?;
    // A request that repeats the command and omits the directory has not changed it.
    let names_directory = filter_arguments(call, &DIRECTORY_SUFFIXES).next().is_some();
    let source = report.earlier.as_ref().filter(|_| !names_directory).unwrap_or(call);
    let mut interpretation = report.build_interpretation(Operation::Shell { command });
    interpretation.action.directory = report
        .resolve_directories(filter_arguments(source, &DIRECTORY_SUFFIXES).map(Value::as_str));
    interpretation.action.runs_in_background = call.input.as_object().is_some_and(|input| {
        input.iter().any(|(key, value)| key.to_lowercase().ends_with("background") && value == true)
    });
    interpretation.human_only = reason;
    Ok(interpretation)
}

/// The file to read, if the call holds nothing else that could matter.
fn find_only_path<'a>(call: &'a ParsedCall<'_>) -> Option<&'a str> {
    let mut keys = call.input.as_object()?.keys().filter(|key| !RANGE_KEYS.contains(&key.as_str()));
    let key =
        keys.next().filter(|key| PATH_KEYS.contains(&key.as_str()) && keys.next().is_none())?;
    call.get_text(key).filter(|path| call.locations.iter().all(|location| location.ends_with(path)))
}
