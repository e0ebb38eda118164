//! Gemini CLI. It sends no `rawInput`: the command is the title, and the directory is in prose.

use agent_tools::{Agent, HumanOnlyReason};
use approval_core::Directory;
use serde_json::json;

use super::{
    diffs,
    report::{CallReport, DialectResult},
};
use crate::tool_call::ToolKind;

const MAX_CANDIDATE_COUNT: usize = 8;

/// Releases whose titles mix the command with the model's description have no `__` in their ids.
pub fn find_tool_name(call_id: &str) -> Option<String> {
    call_id.split_once("__").map(|(name, _)| name.to_owned())
}

/// It sends no `current_mode_update`.
pub fn find_announced_mode(text: &str) -> Option<&str> {
    text.strip_prefix("[MODE_UPDATE] ")
}

pub fn interpret_call(report: &CallReport<'_>) -> DialectResult {
    let state = report.call.state;
    match (state.name.as_deref(), state.kind) {
        (Some(name @ "run_shell_command"), ToolKind::Execute) => {
            let prose = match report.call.content.as_slice() {
                [item] => item["content"]["text"].as_str().unwrap_or_default(),
                _ => "",
            };
            let input = json!({ "command": state.title, "details": prose });
            let context = report.build_context(parse_directory(report, prose));
            let mut interpretation = Agent::Gemini.interpret_call(name, input, &context);
            interpretation.action.runs_in_background = prose.ends_with(" [background]");
            Ok(interpretation)
        }
        (Some("write_file" | "replace"), ToolKind::Edit) => diffs::interpret_diffs(report),
        _ => Err(HumanOnlyReason::NoAction),
    }
}

/// The prose is `[in DIR]` or `[current working directory DIR]`, then perhaps ` (DESCRIPTION)` and
/// ` [background]`. The model writes the description, so only the prefix can be trusted.
fn parse_directory(report: &CallReport<'_>, prose: &str) -> Directory {
    if let Some(rest) = prose.strip_prefix("[in ") {
        // The model also names the directory, which may contain brackets, so every bracket that
        // could close it counts.
        let names: Vec<_> = list_candidates(rest).take(MAX_CANDIDATE_COUNT + 1).map(Some).collect();
        return if (1..=MAX_CANDIDATE_COUNT).contains(&names.len()) {
            report.resolve_directories(names)
        } else {
            Directory::Unknown
        };
    }
    // This is the process's directory, though the command runs in the session's.
    let rest = prose.strip_prefix("[current working directory ");
    match rest.and_then(|rest| list_candidates(rest).next()) {
        Some(name) if report.agent_directory == name => report.context.directory.clone(),
        Some(name) if name.starts_with('/') => {
            report.resolve_directories([Some(name), report.session_directory.to_str()])
        }
        _ => Directory::Unknown,
    }
}

/// Each prefix of `text` that ends before a bracket that could close the directory's name.
fn list_candidates(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(']').filter_map(|(index, _)| {
        let rest = &text[index + 1..];
        (rest.is_empty() || rest == " [background]" || rest.starts_with(" ("))
            .then(|| &text[..index])
    })
}
