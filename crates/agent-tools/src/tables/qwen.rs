//! Qwen Code.

use serde_json::Value;

use super::definition::{Table, parse_prefixed_mcp_name, require_human_for_encoded_paths};
use crate::{
    interpretation::Interpretation,
    tool::{HumanOnlyReason, MODE_SWITCH, OUTLASTS_CALL, QUESTION, Tool},
};

pub const TABLE: Table = Table {
    question_tool: "ask_user_question",
    find_tool,
    parse_mcp_name: parse_prefixed_mcp_name,
    apply_options,
};

fn find_tool(name: &str, _: &Value) -> Option<Tool> {
    Some(match name {
        "run_shell_command" | "monitor" => Tool::Shell { directory: &["directory"] },
        "read_file" | "zoom_image" => Tool::Read { path: &["file_path"] },
        "grep_search" => Tool::Search { path: &["path"] },
        "glob" => Tool::Glob { path: &["path"] },
        "list_directory" => Tool::List { path: &["path"] },
        "write_file" | "edit" => Tool::Write { path: &["file_path"] },
        "notebook_edit" => Tool::Write { path: &["notebook_path"] },
        "web_fetch" => Tool::WebFetch { text: &["url"] },
        "web_search" => Tool::WebSearch,
        // These call other tools, to which rules could not be applied.
        "exec" | "tool_call" => Tool::HumanOnly(HumanOnlyReason::Ambiguous),
        "ask_user_question" | "ask_user_question_async" | "wait_for_user_input" => QUESTION,
        "propose_goal" => QUESTION,
        "enter_plan_mode" | "exit_plan_mode" | "team_plan_approval" => MODE_SWITCH,
        "enter_worktree" | "exit_worktree" => MODE_SWITCH,
        "autofix_pr" | "save_memory" | "manage_memory" => OUTLASTS_CALL,
        "agent" | "skill" | "todo_write" | "lsp" | "tool_search" | "workflow" => Tool::Other,
        _ => return None,
    })
}

fn apply_options(name: &str, interpretation: &mut Interpretation) {
    interpretation.action.runs_in_background |= name == "monitor";
    require_human_for_encoded_paths(name, interpretation);
}
