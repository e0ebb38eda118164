//! The trait that each host implements.

use std::path::{Path, PathBuf};

use agent_tools::{
    Agent,
    host_rules::{HostDecision, RuleHost},
};
use approval_core::{Action, Directory, Outcome, Payload, Request, UserMessage};
use serde_json::Value;
use session_judge::INSIDE_JUDGE;

use crate::{
    approvals::{GrantCheck, ModelFactory},
    context::{BEHIND_PROXY, HookContext},
    input::{Call, Tool},
    open_calls::{MessageTimes, OpenCall},
};

/// What a host's permission mode does with a call that needs approval.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// It prompts.
    Prompting,
    /// It prompts, except for edits in the workspace.
    AcceptingEdits,
    /// It refuses edits, and decides other calls by itself or prompts.
    Planning,
    /// It decides by itself, and prompts if its own reviewer cannot.
    ReviewingFirst,
    /// It decides by itself. What it still prompts for is the person's to answer.
    Unprompted,
}

/// The event in which a call that the host would prompt for is reviewed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReviewTime {
    /// PreToolUse, because the host's prompt is already on screen during PermissionRequest.
    BeforePrompt,
    /// PermissionRequest, which tells exactly which calls need approval.
    AtPrompt,
}

/// The event that reported a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CallOrigin {
    /// PreToolUse or PostToolUse, whose `cwd` is where the tool runs.
    ToolUse,
    /// PermissionRequest. `is_direct` if PreToolUse showed that no other call contains this one.
    PermissionRequest { is_direct: bool },
}

/// The host's own prompt while PermissionRequest runs.
pub enum PromptState {
    /// It opens only after the hook has exited.
    Closed,
    /// It is open in a terminal. The function returns true once it is not.
    Monitored(Box<dyn Fn() -> bool>),
    /// It is open, and only later hooks tell that it was answered.
    Unmonitored,
}

pub trait Dialect {
    fn agent(&self) -> Agent;

    fn rule_host(&self) -> RuleHost;

    fn classify_mode(&self, permission_mode: Option<&str>) -> Mode;

    /// The directory that the person opened, if the way in which the hook was started shows it.
    fn find_workspace(&self, context: &HookContext) -> Option<PathBuf>;

    /// The host's own model.
    fn build_model_factory(
        &self,
        context: &HookContext,
        call: &Call,
        workspace: &Path,
    ) -> ModelFactory;

    /// The person's answers, from the input and the result of the host's question tool.
    fn parse_answers(&self, input: &Value, result: &Value) -> Vec<Payload>;

    /// The agent's message that a new prompt answers. Without it, "yes" would mean nothing.
    fn find_last_assistant_message(&self, call: &Call) -> Option<String>;

    /// Whether PreToolUse can make the host prompt.
    fn can_force_prompt(&self) -> bool {
        true
    }

    fn choose_review_time(&self, _context: &HookContext) -> ReviewTime {
        ReviewTime::AtPrompt
    }

    /// Whether the host's prompt is on screen while PermissionRequest runs.
    fn prompts_during_hook(&self) -> bool {
        false
    }

    fn find_prompt_state(&self, _context: &HookContext, _call: &Call) -> PromptState {
        PromptState::Closed
    }

    /// The environment variable which says that the proxy or a review started the host. The hook
    /// then logs and grants nothing.
    fn find_bypass_variable(&self, context: &HookContext) -> Option<&'static str> {
        [BEHIND_PROXY, INSIDE_JUDGE]
            .into_iter()
            .find(|name| context.environment.get(name).is_some())
    }

    /// Whether the host runs without anybody to ask.
    fn is_unattended(&self, _context: &HookContext, _call: &Call) -> bool {
        false
    }

    /// Whether the host's prompt is answered by the person, and not by its own reviewer.
    fn is_prompt_for_person(&self, _call: &Call) -> bool {
        true
    }

    /// Whether the host's built-in rules let `request` run with no prompt in every mode. A wrong
    /// answer costs a prompt or a review, and never a grant.
    fn needs_no_approval(&self, request: &Request) -> bool;

    /// The directories that the person added to the session when starting the host.
    fn find_added_directories(
        &self,
        _context: &HookContext,
        _call: &Call,
        _workspace: &Path,
    ) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether PermissionRequest, and then the person, is certain to follow this PreToolUse.
    fn is_certain_to_prompt(
        &self,
        _call: &Call,
        _request: &Request,
        _rule: Option<&HostDecision>,
    ) -> bool {
        false
    }

    /// The host's command line, if it may hold rules about `action`.
    fn read_host_arguments(&self, _context: &HookContext, _action: &Action) -> Vec<String> {
        Vec::new()
    }

    /// The input as JSON text that is equal in every event about the call.
    fn serialize_input(&self, tool: &Tool, _call: &Call) -> String {
        tool.input.to_string()
    }

    /// Where the call starts, and whether a grant lifts the host's sandbox.
    fn locate_call(
        &self,
        _context: &HookContext,
        call: &Call,
        _tool: &Tool,
        _workspace: &Path,
        _origin: CallOrigin,
    ) -> (Directory, bool) {
        (Directory::Known(call.cwd.clone()), false)
    }

    /// Whether the model wrote `prompt` earlier, to be sent back to it now.
    fn was_scheduled(&self, _call: &Call, _prompt: &str, _workspace: &Path) -> bool {
        false
    }

    /// What the host's own record shows of messages that the log lacks, oldest first.
    fn find_unreported_messages(&self, _call: &Call, _logged: MessageTimes) -> Vec<UserMessage> {
        Vec::new()
    }

    fn build_grant_check(
        &self,
        _context: &HookContext,
        _call: &Call,
        _origin: CallOrigin,
    ) -> GrantCheck {
        Box::new(|_, _| None)
    }

    /// If `response` is what the model is told when the person says no, the person's feedback.
    fn parse_rejection<'a>(&self, _response: &'a str) -> Option<Option<&'a str>> {
        None
    }

    /// The person's answer for a call that ended with no event of its own.
    fn find_unreported_answer(
        &self,
        _call: &Call,
        _open_call: &OpenCall,
        _is_interrupted: bool,
    ) -> Option<Outcome> {
        None
    }
}
