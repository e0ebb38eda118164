//! DeepSeek Harness.

use approval_core::Directory;
use serde_json::Value;

use super::definition::{Table, parse_prefixed_mcp_name};
use crate::{
    interpretation::Interpretation,
    tool::{MODE_SWITCH, OUTLASTS_CALL, QUESTION, Tool},
};

pub const TABLE: Table = Table {
    question_tool: "ask_user_question",
    find_tool,
    parse_mcp_name: parse_prefixed_mcp_name,
    apply_options,
};

fn find_tool(name: &str, input: &Value) -> Option<Tool> {
    Some(match name {
        "bash" => Tool::Shell { directory: &["workdir"] },
        "pwsh" => Tool::ShellInput { text: &["command"], directory: &["workdir"] },
        "terminal_send" => Tool::ShellInput { text: &["text"], directory: &[] },
        "run_code" | "cua_run_code" => Tool::ShellInput { text: &["code"], directory: &[] },
        "read" | "read_image" => Tool::Read { path: &["file_path"] },
        "grep" => Tool::Search { path: &["path"] },
        "glob" => Tool::Glob { path: &["path"] },
        "write" | "edit" => Tool::Write { path: &["file_path"] },
        "apply_patch" => Tool::Patch { text: &["input"] },
        "str_replace_editor" => match input["command"].as_str() {
            Some("view") => Tool::Read { path: &["path"] },
            _ => Tool::Write { path: &["path"] },
        },
        "web_fetch" => Tool::WebFetch { text: &["url"] },
        "web_search" => Tool::WebSearch,
        "ask_user_question" | "create_goal" => QUESTION,
        "exit_plan_mode" | "enter_worktree" | "exit_worktree" | "change_host" => MODE_SWITCH,
        "plugin_manager" | "terminal_open" => OUTLASTS_CALL,
        _ => return None,
    })
}

fn apply_options(name: &str, interpretation: &mut Interpretation) {
    let action = &mut interpretation.action;
    // dsh has second tools named `bash` and `pwsh`, which keep their directory between calls and
    // never escalate.
    let is_persistent = matches!(name, "bash" | "pwsh") && !action.leaves_sandbox;
    if is_persistent || name == "terminal_send" || !action.arguments["host"].is_null() {
        action.directory = Directory::Unknown;
    }
    action.runs_in_background |= name == "terminal_send";
}
