//! Gemini CLI.

use approval_core::ToolCategory;
use serde_json::Value;

use super::definition::{Table, require_human_for_encoded_paths};
use crate::tool::{HumanOnlyReason, MODE_SWITCH, QUESTION, Tool};

pub const TABLE: Table = Table {
    question_tool: "ask_user",
    find_tool,
    parse_mcp_name,
    apply_options: require_human_for_encoded_paths,
};

fn find_tool(name: &str, _: &Value) -> Option<Tool> {
    Some(match name {
        "run_shell_command" => Tool::Shell { directory: &["dir_path"] },
        "read_file" => Tool::Read { path: &["file_path"] },
        "grep_search" => Tool::Search { path: &["dir_path"] },
        "glob" => Tool::Glob { path: &["dir_path"] },
        "list_directory" => Tool::List { path: &["dir_path"] },
        "write_file" | "replace" => Tool::Write { path: &["file_path"] },
        // Its patterns may name any file, so path rules could not be applied.
        "read_many_files" => Tool::HumanOnly(HumanOnlyReason::Ambiguous),
        "web_fetch" => Tool::WebFetch { text: &["url", "prompt"] },
        "google_web_search" => Tool::WebSearch,
        "ask_user" => QUESTION,
        "enter_plan_mode" | "exit_plan_mode" => MODE_SWITCH,
        "activate_skill" | "invoke_agent" | "write_todos" | "get_internal_docs" => Tool::Other,
        "update_topic" | "list_background_processes" | "read_background_output" => Tool::Other,
        _ => return None,
    })
}

/// Parses `mcp_SERVER_TOOL`. Either part may contain an underscore, so they cannot be separated.
fn parse_mcp_name(name: &str) -> Option<ToolCategory> {
    let tool = name.strip_prefix("mcp_")?;
    Some(ToolCategory::Mcp { server: None, tool: tool.to_owned() })
}
