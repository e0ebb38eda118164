//! Claude Code. `BUILTIN_TOOL_NAMES` in its SDK lists the tools.

use approval_core::ToolCategory;
use serde_json::Value;

use super::definition::{Table, parse_prefixed_mcp_name};
use crate::{
    interpretation::{Interpretation, is_flag_set},
    tool::{HumanOnlyReason, MODE_SWITCH, OUTLASTS_CALL, QUESTION, Tool},
};

pub const TABLE: Table = Table {
    question_tool: "AskUserQuestion",
    find_tool,
    parse_mcp_name: parse_prefixed_mcp_name,
    apply_options,
};

fn find_tool(name: &str, _: &Value) -> Option<Tool> {
    Some(match name {
        "Bash" | "Monitor" => Tool::Shell { directory: &[] },
        "PowerShell" => Tool::ShellInput { text: &["command"], directory: &[] },
        "Read" => Tool::Read { path: &["file_path"] },
        "Grep" => Tool::Search { path: &["path"] },
        "Glob" => Tool::Glob { path: &["path"] },
        "LS" => Tool::List { path: &["path"] },
        "Edit" | "MultiEdit" | "Write" => Tool::Write { path: &["file_path"] },
        "NotebookEdit" => Tool::Write { path: &["notebook_path"] },
        "WebFetch" => Tool::WebFetch { text: &["url"] },
        "WebSearch" => Tool::WebSearch,
        "EnterPlanMode" | "ExitPlanMode" | "EnterWorktree" | "ExitWorktree" => MODE_SWITCH,
        "AskUserQuestion" | "OfferChromeSetup" | "ProposeGoal" | "ProposeSkills" => QUESTION,
        "propose_skills" | "SendFeedback" | "SetGoal" | "ShowOnboardingRolePicker" => QUESTION,
        "SandboxNetworkAccess" => OUTLASTS_CALL,
        _ if name.starts_with("mcp__computer-use__") => OUTLASTS_CALL,
        "Agent" | "Task" | "ListAgents" | "SendMessage" | "SubagentHandback" | "Workflow"
        | "Skill" | "ToolSearch" | "LSP" | "EndConversation" | "ReportFindings" => Tool::Other,
        "CronCreate" | "CronDelete" | "CronList" | "RemoteTrigger" | "ScheduleWakeup" => {
            Tool::Other
        }
        "TaskCreate" | "TaskGet" | "TaskList" | "TaskStop" | "TaskUpdate" | "TodoWrite" => {
            Tool::Other
        }
        "ListMcpResourcesTool"
        | "ReadMcpResourceDirTool"
        | "ReadMcpResourceTool"
        | "WaitForMcpServers" => Tool::Other,
        "Artifact"
        | "ClaudeDesign"
        | "Projects"
        | "PushNotification"
        | "ReadNotifications"
        | "SendUserFile"
        | "SendUserMessage"
        | "ShareOnboardingGuide" => Tool::Other,
        "DeferredToolPlaceholder" => Tool::Other,
        _ => return None,
    })
}

fn apply_options(name: &str, interpretation: &mut Interpretation) {
    let action = &mut interpretation.action;
    let input = &action.arguments;
    let domains = &input["allowed_domains"];
    // `WebSearch` has an argument of the same name, which only filters its results.
    let requests_domains = matches!(name, "Bash" | "Monitor" | "PowerShell")
        && is_flag_set(domains)
        && domains.as_array().is_none_or(|domains| !domains.is_empty());
    action.leaves_sandbox |= requests_domains || is_flag_set(&input["dangerouslyDisableSandbox"]);
    // A subagent runs in the background unless its call says otherwise.
    action.runs_in_background |= name == "Agent" && input["run_in_background"] != false;
    if name != "Monitor" {
        return;
    }
    action.runs_in_background = true;
    if !input["ws"].is_null() {
        let urls = input["ws"]["url"].as_str().map(str::to_owned).into_iter().collect();
        action.category = Some(ToolCategory::WebFetch { urls });
        interpretation.human_only = Some(HumanOnlyReason::OutlastsCall);
    }
}
