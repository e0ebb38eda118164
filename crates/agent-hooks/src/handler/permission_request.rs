//! PermissionRequest: the host is about to ask the person, or is asking.

use approval_core::{Remarks, Request};

use super::scope::Handler;
use crate::{
    approvals::{Approvals, Fallback, PendingRequest, Progress},
    dialect::{CallOrigin, Mode, PromptState},
    error::HookError,
    input::Tool,
    open_calls::{OpenCall, RequestStatus, compute_fingerprint},
    reply::Reply,
};

/// Tools whose prompt collects input or picks a mode, so that an "allow" cannot answer it.
const INTERACTIVE_TOOLS: [&str; 2] = ["ExitPlanMode", "exit_plan_mode"];

/// Which call of PreToolUse a PermissionRequest is about.
enum Pairing {
    /// `open_call` is `None` without a PreToolUse. `is_direct` if no other open call can be meant.
    Known { open_call: Option<Box<OpenCall>>, is_direct: bool },
    /// Logged inputs are clipped and masked, so an answer could be bound to the wrong request.
    Ambiguous,
}

impl Handler<'_> {
    pub fn handle_permission_request(&self, mut tool: Tool) -> Result<Reply, HookError> {
        let scope = &self.scope;
        let Pairing::Known { open_call, is_direct } = self.pair_with_open_call(&tool)? else {
            return Ok(Reply::AbstainBecause(
                "several waiting calls look the same in the log".into(),
            ));
        };
        tool.call_id = open_call.as_ref().map(|call| call.call_id.clone());
        let origin = CallOrigin::PermissionRequest { is_direct };
        let mut request = scope.build_request(&tool, origin);
        let approvals = self.create_approvals(origin);

        let earlier_request = open_call.and_then(|call| call.request);
        let progress = match earlier_request {
            Some(earlier) if earlier.status == RequestStatus::Pending => {
                let remarks = Remarks { review: earlier.review, referral: earlier.referral };
                Progress::Pending(PendingRequest { id: earlier.id, request, remarks })
            }
            Some(earlier) if earlier.status != RequestStatus::Granted => return Ok(Reply::Abstain),
            granted => {
                self.reserve_for_person(&mut request, granted.is_some());
                self.log_unreported_messages(None)?;
                approvals.start_request(request)?
            }
        };
        match progress {
            Progress::Pending(pending) => self.ask_person(&approvals, &tool, pending),
            decided => self.finish_without_prompt(&approvals, &tool, decided, Fallback::HostPrompt),
        }
    }

    fn pair_with_open_call(&self, tool: &Tool) -> Result<Pairing, HookError> {
        let fingerprint = compute_fingerprint(&self.scope.build_tool_call(tool, "".into()));
        // Codex shows no prompt that PreToolUse caused, so an earlier request is not about this one.
        let is_eligible =
            |call: &&OpenCall| self.scope.dialect.can_force_prompt() || !call.is_unanswered();
        self.read_open_calls(|open| {
            let same_tool = || open.calls.iter().filter(|call| call.tool_name == tool.name);
            let matches =
                || same_tool().filter(|call| call.fingerprint == fingerprint).filter(is_eligible);
            let is_pending = |call: &OpenCall| call.status() == Some(RequestStatus::Pending);
            if matches().count() > 1 && matches().any(is_pending) {
                return Pairing::Ambiguous;
            }
            let newest = matches().next_back();
            // Of identical parallel calls, each gets its own request.
            let call = match newest.and_then(OpenCall::status) {
                Some(RequestStatus::Granted) => {
                    matches().rfind(|call| call.request.is_none()).or(newest)
                }
                _ => newest,
            };
            let is_direct = call.is_some_and(|call| call.request.is_none())
                && same_tool().filter(|call| call.request.is_none()).count() == 1;
            Pairing::Known { open_call: call.cloned().map(Box::new), is_direct }
        })
    }

    /// A grant here overrides the host's own ask rules, so it needs to be sure that none applies.
    fn reserve_for_person(&self, request: &mut Request, was_granted: bool) {
        let scope = &self.scope;
        scope.apply_host_rules(request);
        let reason = if was_granted && scope.dialect.prompts_during_hook() {
            Some("the host asks about it even after a grant")
        } else if scope.mode() == Mode::Unprompted && scope.dialect.can_force_prompt() {
            Some("the host asks about it even in a mode without prompts")
        } else {
            None
        };
        request.person_only = request.person_only.take().or(reason.map(Into::into));
    }

    fn ask_person(
        &self,
        approvals: &Approvals,
        tool: &Tool,
        pending: PendingRequest,
    ) -> Result<Reply, HookError> {
        let scope = &self.scope;
        if scope.is_question_tool(&tool.name) || INTERACTIVE_TOOLS.contains(&tool.name.as_str()) {
            return approvals.leave_to_host(&pending);
        }
        // Entries without PreToolUse have no later hook that reports the person's answer.
        let has_all_hooks = tool.call_id.is_some();
        if has_all_hooks && scope.dialect.is_unattended(scope.context, scope.call) {
            return self.finish_without_prompt(
                approvals,
                tool,
                Progress::Pending(pending),
                Fallback::Nobody,
            );
        }
        let inbox = &scope.context.inbox;
        match scope.dialect.find_prompt_state(scope.context, scope.call) {
            PromptState::Monitored(is_absent) if has_all_hooks => {
                approvals.race_host_prompt(&pending, &is_absent)
            }
            PromptState::Monitored(is_absent) if inbox.is_configured() => {
                match approvals.race_host_prompt(&pending, &is_absent)? {
                    Reply::Abstain => approvals.leave_to_host(&pending),
                    reply => Ok(reply),
                }
            }
            PromptState::Unmonitored if has_all_hooks && inbox.is_panel_running() => {
                approvals.race_host_prompt(&pending, &|| false)
            }
            _ => self.finish_without_prompt(
                approvals,
                tool,
                Progress::Pending(pending),
                Fallback::HostPrompt,
            ),
        }
    }

    fn finish_without_prompt(
        &self,
        approvals: &Approvals,
        tool: &Tool,
        progress: Progress,
        fallback: Fallback,
    ) -> Result<Reply, HookError> {
        let reply = approvals.finish_request(progress, fallback)?;
        let dialect = self.scope.dialect;
        if !dialect.prompts_during_hook() {
            self.log_denial(tool, &reply);
        }
        Ok(match reply {
            // Codex, whose PreToolUse cannot show a reason, prints this one above its prompt.
            Reply::AbstainBecause(reason)
                if tool.call_id.is_some() && !dialect.can_force_prompt() =>
            {
                Reply::ask(&reason)
            }
            reply => reply,
        })
    }
}
