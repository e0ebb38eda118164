//! Codex, with tools named as its hooks name them.

use approval_core::Directory;
use serde_json::Value;

use super::definition::{Table, parse_prefixed_mcp_name};
use crate::{
    interpretation::Interpretation,
    tool::{HumanOnlyReason, OUTLASTS_CALL, QUESTION, Tool},
};

pub const TABLE: Table = Table {
    question_tool: "request_user_input",
    find_tool,
    parse_mcp_name: parse_prefixed_mcp_name,
    apply_options,
};

fn find_tool(name: &str, _: &Value) -> Option<Tool> {
    Some(match name {
        "Bash" => Tool::Shell { directory: &["workdir", "cwd"] },
        // The name that its model uses. Hooks report such a call as `Bash`.
        "exec_command" => Tool::ShellInput { text: &["cmd"], directory: &["workdir"] },
        "write_stdin" => Tool::ShellInput { text: &["chars"], directory: &[] },
        "apply_patch" => Tool::Patch { text: &["command"] },
        "view_image" => Tool::Read { path: &["path"] },
        "web_search" => Tool::WebSearch,
        "request_user_input" | "request_plugin_install" => QUESTION,
        "request_permissions" => OUTLASTS_CALL,
        "update_plan" | "spawn_agent" | "send_input" | "wait_agent" | "close_agent" => Tool::Other,
        "list_mcp_resources" | "list_mcp_resource_templates" | "read_mcp_resource" => Tool::Other,
        "list_agent_models" => Tool::Other,
        _ => return None,
    })
}

fn apply_options(name: &str, interpretation: &mut Interpretation) {
    if !matches!(name, "Bash" | "exec_command" | "write_stdin") {
        return;
    }
    let action = &mut interpretation.action;
    let input = &action.arguments;
    let sandbox_permissions = &input["sandbox_permissions"];
    action.leaves_sandbox |= !sandbox_permissions.is_null() && sandbox_permissions != "use_default";
    let environment = &input["environment_id"];
    let is_remote = !environment.is_null() && environment != "local";
    // A running process may have changed its directory since it started.
    if is_remote || name == "write_stdin" {
        action.directory = Directory::Unknown;
    }
    action.runs_in_background |= name == "write_stdin";

    // The ACP adapter reports the same two requests as `additionalPermissions` and `url`.
    let requests_permissions = sandbox_permissions == "with_additional_permissions"
        || !input["additional_permissions"].is_null()
        || !input["additionalPermissions"].is_null();
    let description = input["description"].as_str();
    let requests_network = !input["url"].is_null()
        || description.is_some_and(|description| description.starts_with("network-access"));
    interpretation.reason = description.map(str::to_owned).or(interpretation.reason.take());
    if requests_network {
        interpretation.require_human(HumanOnlyReason::NetworkAccess);
    }
    if requests_permissions {
        interpretation.require_human(HumanOnlyReason::BeyondCommand);
    }
}
