//! OpenCode. Version 2 renamed `bash` to `shell`, `apply_patch` to `patch` and `filePath` to `path`.

use approval_core::ToolCategory;
use serde_json::Value;

use super::definition::Table;
use crate::tool::{Keys, MODE_SWITCH, QUESTION, Tool};

pub const TABLE: Table =
    Table { question_tool: "question", find_tool, parse_mcp_name, apply_options: |_, _| {} };

const FILE_KEYS: Keys = &["filePath", "path"];

fn find_tool(name: &str, _: &Value) -> Option<Tool> {
    Some(match name {
        "bash" | "shell" => Tool::Shell { directory: &["workdir"] },
        "read" => Tool::Read { path: FILE_KEYS },
        "grep" => Tool::Search { path: &["path"] },
        "glob" => Tool::Glob { path: &["path"] },
        "list" => Tool::List { path: &["path"] },
        "edit" | "write" => Tool::Write { path: FILE_KEYS },
        "apply_patch" | "patch" => Tool::Patch { text: &["patchText"] },
        "webfetch" => Tool::WebFetch { text: &["url"] },
        "websearch" | "codesearch" => Tool::WebSearch,
        "question" => QUESTION,
        "plan_enter" | "plan_exit" => MODE_SWITCH,
        "task" | "subagent" | "skill" | "todowrite" | "lsp" => Tool::Other,
        _ => return None,
    })
}

/// Parses `SERVER_TOOL`. Either part may contain an underscore, so they cannot be separated.
fn parse_mcp_name(name: &str) -> Option<ToolCategory> {
    let is_mcp = name.contains('_') && find_tool(name, &Value::Null).is_none();
    is_mcp.then(|| ToolCategory::Mcp { server: None, tool: name.to_owned() })
}
