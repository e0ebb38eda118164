//! OpenCode, through its plugin.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use agent_tools::{
    Agent,
    host_rules::{HostDecision, RuleHost},
};
use approval_core::{Payload, Request};
use serde::Deserialize;
use serde_json::Value;
use session_judge::{JudgeContext, Route, SessionJudge};

use super::{
    interface::{Dialect, Mode},
    prediction::is_read_only_call,
};
use crate::{
    approvals::ModelFactory, context::HookContext, input::Call, questions::parse_opencode_answers,
};

/// How the plugin starts the response of a call that the person rejected. Their feedback follows.
const REJECTION_PREFIX: &str = "The user rejected this call.";

/// What the plugin can do about a call that needs the person.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum PromptControl {
    /// It can open a prompt: version 2.
    Forcible,
    /// It cannot, but OpenCode's own rules will.
    Certain,
    /// It cannot, and OpenCode may run the call unasked.
    Unknown,
}

/// The header of a call: what only the plugin knows.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenCode {
    workspace: PathBuf,
    /// OpenCode's own executable.
    program: PathBuf,
    prompt_control: PromptControl,
    last_assistant_message: Option<String>,
}

impl Dialect for OpenCode {
    fn agent(&self) -> Agent {
        Agent::OpenCode
    }

    fn rule_host(&self) -> RuleHost {
        RuleHost::OpenCode
    }

    /// OpenCode has no modes. Its rules run a call or prompt for it, and by default they run it.
    fn classify_mode(&self, _: Option<&str>) -> Mode {
        Mode::ReviewingFirst
    }

    fn find_workspace(&self, _: &HookContext) -> Option<PathBuf> {
        Some(self.workspace.clone())
    }

    fn build_model_factory(
        &self,
        context: &HookContext,
        call: &Call,
        workspace: &Path,
    ) -> ModelFactory {
        let (context, call) = (context.clone(), call.clone());
        let (program, workspace) = (self.program.clone(), workspace.to_owned());
        Box::new(move || {
            // The agent could replace a program inside the workspace, unless that is the whole home directory.
            if program.starts_with(&workspace)
                && context.environment.home_directory() != Some(&workspace)
            {
                return None;
            }
            let judge_context = JudgeContext::new(
                context.home.judge(),
                context.store,
                context.environment.iter(),
                workspace,
            );
            let judge = SessionJudge::for_acp_agent(
                judge_context,
                "OpenCode",
                &[program.into(), "acp".into()],
            )?;
            judge.set_route(call.session_id, Route { model: call.model, provider: None });
            Some(Arc::new(judge))
        })
    }

    fn parse_answers(&self, input: &Value, result: &Value) -> Vec<Payload> {
        parse_opencode_answers(input, result)
    }

    fn find_last_assistant_message(&self, _: &Call) -> Option<String> {
        self.last_assistant_message.clone()
    }

    fn can_force_prompt(&self) -> bool {
        self.prompt_control == PromptControl::Forcible
    }

    fn is_certain_to_prompt(&self, _: &Call, _: &Request, _: Option<&HostDecision>) -> bool {
        self.prompt_control == PromptControl::Certain
    }

    fn needs_no_approval(&self, request: &Request) -> bool {
        is_read_only_call(request)
    }

    fn parse_rejection<'a>(&self, response: &'a str) -> Option<Option<&'a str>> {
        response
            .strip_prefix(REJECTION_PREFIX)
            .map(|feedback| Some(feedback).filter(|feedback| !feedback.is_empty()))
    }
}
