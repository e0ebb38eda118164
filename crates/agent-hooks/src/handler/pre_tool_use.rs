//! PreToolUse: logs every call, makes the user's restrictions bind in every mode, and reviews a
//! call before the host opens its prompt.

use agent_tools::host_rules::{HostEffect, HostRules};
use approval_core::{Payload, Request};
use guardian::Finding;

use super::scope::{CallScope, Handler};
use crate::{
    approvals::{Approvals, Fallback, Progress, Switches},
    conversation::{append_in_turn, build_tool_result},
    dialect::{CallOrigin, Mode, ReviewTime, is_accepted_edit},
    error::HookError,
    input::Tool,
    reply::Reply,
};

/// Tells Codex's model how to reach the person.
const ESCALATION_ADVICE: &str = "To have the user asked, request escalated permissions for this \
                                 command, in a tool call of its own.";

/// Why PreToolUse runs a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// The call may not run on the host's own decision. A grant leaves that decision to the host.
    Restrict,
    /// The host would prompt. A grant replaces the prompt.
    Review,
}

impl Handler<'_> {
    pub fn handle_pre_tool_use(&self, tool: &Tool) -> Result<Reply, HookError> {
        let scope = &self.scope;
        self.log_unreported_messages(None)?;
        let tool_call = tool.call_id.clone().map(|id| scope.build_tool_call(tool, id));
        append_in_turn(&self.session, tool_call.map(Payload::ToolCall).into_iter().collect())?;

        let mut request = scope.build_request(tool, CallOrigin::ToolUse);
        let host_rules = scope.apply_host_rules(&mut request);
        let approvals = self.create_approvals(CallOrigin::ToolUse);
        let Some(purpose) = self.find_purpose(&approvals, &request, host_rules.as_ref()) else {
            return Ok(Reply::Abstain);
        };
        let progress = approvals.start_request(request)?;

        let is_unattended = || scope.dialect.is_unattended(scope.context, scope.call);
        let reply = match progress {
            Progress::Pending(pending)
                if scope.dialect.prompts_during_hook() && !is_unattended() =>
            {
                return Ok(Reply::ask(&approvals.explain_referral(&pending.remarks)));
            }
            Progress::Pending(_) if !scope.dialect.can_force_prompt() || is_unattended() => {
                approvals.finish_request(progress, Fallback::Nobody)?
            }
            _ => approvals.finish_request(progress, Fallback::HostPrompt)?,
        };
        let reply = match reply {
            Reply::Allow if purpose == Purpose::Restrict => Reply::Abstain,
            Reply::AbstainBecause(reason) => scope.require_person(&reason),
            Reply::Refuse(message)
                if !scope.dialect.can_force_prompt() && scope.mode() == Mode::Prompting =>
            {
                Reply::Refuse(format!("{message}. {ESCALATION_ADVICE}"))
            }
            reply => reply,
        };
        self.log_denial(tool, &reply);
        Ok(reply)
    }

    /// Logs the result of a call that `reply` stops, since not every host reports one.
    pub(super) fn log_denial(&self, tool: &Tool, reply: &Reply) {
        if let (Reply::Deny(message) | Reply::Refuse(message), Some(id)) = (reply, &tool.call_id)
            && let Err(error) =
                append_in_turn(&self.session, vec![build_tool_result(id.clone(), message, true)])
        {
            tracing::warn!(%error, "cannot log the result of a denied call");
        }
    }

    /// `None` if the call is left to the host, which may still send PermissionRequest.
    fn find_purpose(
        &self,
        approvals: &Approvals,
        request: &Request,
        host_rules: Option<&HostRules>,
    ) -> Option<Purpose> {
        let (scope, guardian, switches) =
            (&self.scope, approvals.guardian(), approvals.read_switches());
        let host_rule =
            host_rules.and_then(|rules| rules.evaluate(request, &scope.context.surroundings));
        let is_host_allowed =
            host_rules.is_some_and(|rules| rules.runs_unasked(request, host_rule.as_ref()));
        let may_review = !is_host_allowed && self.may_review_before_prompt(&switches, request);
        // The screen may scan many files, so it runs only where its grant would count.
        let finding = match may_review {
            true => guardian.preview_request(&self.session, request),
            false => guardian.find_restriction(request),
        };
        if matches!(finding, Some(Finding::Deny { .. })) {
            return Some(Purpose::Restrict);
        }
        if host_rule.as_ref().is_some_and(|rule| rule.effect == HostEffect::Deny && rule.is_certain)
        {
            return None;
        }
        if !is_host_allowed && switches.is_policy_never && scope.is_rejected_under_never(request) {
            return Some(Purpose::Restrict);
        }
        let is_granted = switches.can_grant && matches!(finding, Some(Finding::Allow { .. }));
        if may_review
            && (is_granted
                || switches.is_judge_enabled && !scope.dialect.needs_no_approval(request))
        {
            return Some(Purpose::Review);
        }
        let is_held = matches!(finding, Some(Finding::Person { .. }))
            || guardian.needs_edit_review(&self.session, request);
        let prompts_anyway =
            || scope.dialect.is_certain_to_prompt(scope.call, request, host_rule.as_ref());
        (is_held && !prompts_anyway()).then_some(Purpose::Restrict)
    }

    /// A prompt that PreToolUse forces lacks the host's "don't ask again", so a call that only the
    /// person can decide is left to the host's usual prompt.
    fn may_review_before_prompt(&self, switches: &Switches, request: &Request) -> bool {
        let scope = &self.scope;
        let would_prompt = match scope.mode() {
            Mode::Prompting => true,
            Mode::AcceptingEdits => !request.action.as_ref().is_some_and(is_accepted_edit),
            Mode::Planning | Mode::ReviewingFirst | Mode::Unprompted => false,
        };
        would_prompt
            && request.person_only.is_none()
            && scope.dialect.choose_review_time(scope.context) == ReviewTime::BeforePrompt
            && !switches.is_policy_never
            && switches.is_auto_enabled
    }
}

impl CallScope<'_> {
    /// Whether `never` must reject `request` in PreToolUse: it needs approval, and either the mode
    /// would skip PermissionRequest, or the prompt would be on screen by then.
    pub fn is_rejected_under_never(&self, request: &Request) -> bool {
        (self.mode() != Mode::Prompting || self.dialect.prompts_during_hook())
            && !self.dialect.needs_no_approval(request)
    }

    /// The PreToolUse reply for a call that may run only with the person's approval.
    pub fn require_person(&self, reason: &str) -> Reply {
        if self.dialect.can_force_prompt() { Reply::ask(reason) } else { Reply::refuse(reason) }
    }
}
