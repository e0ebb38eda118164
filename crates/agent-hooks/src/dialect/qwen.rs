//! Qwen Code.

use std::path::{Path, PathBuf};

use agent_tools::{Agent, host_rules::RuleHost};
use approval_core::{Payload, Request};
use serde_json::Value;

use super::{
    interface::{Dialect, Mode},
    prediction::is_read_only_call,
    process::has_proxy_ancestor,
};
use crate::{
    approvals::ModelFactory,
    context::{BEHIND_PROXY, HookContext},
    input::Call,
    questions::parse_qwen_answers,
    transcript::join_text_blocks,
};

const REJECTION_RESPONSE: &str = "[Operation Cancelled] Reason: User did not allow tool call";

pub struct Qwen;

impl Dialect for Qwen {
    fn agent(&self) -> Agent {
        Agent::Qwen
    }

    fn rule_host(&self) -> RuleHost {
        RuleHost::Qwen
    }

    fn classify_mode(&self, permission_mode: Option<&str>) -> Mode {
        match permission_mode {
            None | Some("default") => Mode::Prompting,
            Some("auto_edit") => Mode::AcceptingEdits,
            Some("plan") => Mode::Planning,
            Some("auto") => Mode::ReviewingFirst,
            Some(_) => Mode::Unprompted,
        }
    }

    fn find_workspace(&self, context: &HookContext) -> Option<PathBuf> {
        context.environment.get_path("QWEN_PROJECT_DIR").map(Path::to_owned)
    }

    /// `session-judge` has no judge on Qwen Code, so a review needs a provider.
    fn build_model_factory(&self, _: &HookContext, _: &Call, _: &Path) -> ModelFactory {
        Box::new(|| None)
    }

    fn parse_answers(&self, input: &Value, result: &Value) -> Vec<Payload> {
        parse_qwen_answers(input, result)
    }

    fn find_last_assistant_message(&self, call: &Call) -> Option<String> {
        // The new prompt may already be in the transcript.
        let is_message =
            |record: &Value| record["type"] == "assistant" || record["type"] == "tool_result";
        let mut last =
            call.open_transcript()?.find_recent_records("\"message\"").find(is_message)?;
        let parts = &mut last["message"]["parts"];
        parts.as_array_mut()?.retain(|part| part["thought"] != true);
        join_text_blocks(parts)
    }

    /// Qwen Code passes its hooks the variables of any `.env` file in or above the workspace.
    fn find_bypass_variable(&self, context: &HookContext) -> Option<&'static str> {
        (context.is_behind_proxy() && has_proxy_ancestor()).then_some(BEHIND_PROXY)
    }

    fn needs_no_approval(&self, request: &Request) -> bool {
        is_read_only_call(request)
    }

    fn parse_rejection<'a>(&self, response: &'a str) -> Option<Option<&'a str>> {
        response.starts_with(REJECTION_RESPONSE).then_some(None)
    }
}
