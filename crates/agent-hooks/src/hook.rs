//! One hook call from start to end, including what still holds when it fails.

use std::{
    io::{Read, Write},
    panic::{self, AssertUnwindSafe},
    path::PathBuf,
};

use approval_core::{ApprovalPolicy, CallId, Restriction, SessionId};

use crate::{
    approvals::restrict_without_log,
    context::{BEHIND_PROXY, HookContext},
    dialect::{
        CallOrigin, Dialect, Mode, can_rely_on_proxy, claude::ClaudeCode, codex::Codex, qwen::Qwen,
    },
    error::{HookError, format_causes},
    handler::{CallScope, Handler},
    host::Host,
    input::{
        BatchEntry, Call, Envelope, Event, InvalidInput, Tool, extract_response_text, read_call,
    },
    reply::{DecisionEvent, Diagnostic, PRODUCT_NAME, Reply},
};

/// Reads one hook call of `host` from `input`, logs it, and writes the reply, if any, to `output`.
///
/// A grant is on disk before it is written. On an error nothing is written. A failure in an event
/// that could let a restricted call run is not an error: the reply then denies the call or asks.
pub fn answer_hook(
    host: Host,
    context: &HookContext,
    input: impl Read,
    output: impl Write,
) -> Result<Option<Diagnostic>, HookError> {
    let dialect: &dyn Dialect = match host {
        Host::ClaudeCode => &ClaudeCode::default(),
        Host::Codex => &Codex,
        Host::Qwen => &Qwen,
    };
    answer_with_dialect(host.name(), dialect, context, input, output)
}

pub(crate) fn answer_with_dialect(
    host_name: &'static str,
    dialect: &dyn Dialect,
    context: &HookContext,
    input: impl Read,
    mut output: impl Write,
) -> Result<Option<Diagnostic>, HookError> {
    let parsed = read_call(input);
    let (reply, event) = match parsed {
        Ok((call, event)) => {
            let reply = HookCall { host_name, context, dialect, call: &call }.answer(&event)?;
            let is_early = matches!(event, Event::PreToolUse(_));
            (
                reply,
                if is_early { DecisionEvent::PreToolUse } else { DecisionEvent::PermissionRequest },
            )
        }
        Err(_) if dialect.find_bypass_variable(context).is_some() => return Ok(None),
        Err(invalid) => {
            (answer_invalid_input(context, dialect, invalid)?, DecisionEvent::PreToolUse)
        }
    };
    if let Some(json) = reply.to_json(event) {
        output.write_all(format!("{json}\n").as_bytes()).map_err(HookError::Output)?;
    }
    Ok(reply.into_diagnostic())
}

struct HookCall<'a> {
    host_name: &'static str,
    context: &'a HookContext,
    dialect: &'a dyn Dialect,
    call: &'a Call,
}

impl HookCall<'_> {
    fn answer(&self, event: &Event) -> Result<Reply, HookError> {
        if let Some(name) = self.dialect.find_bypass_variable(self.context) {
            let restriction = match can_rely_on_proxy(self.context) {
                true => self.route_restriction_to_proxy(event),
                false => self.find_unlogged_restriction(event),
            };
            let owner = if name == BEHIND_PROXY { "proxy" } else { "judge" };
            let reason = format!("left to the {owner}, since {name} is set");
            return Ok(restriction.unwrap_or(Reply::AbstainBecause(reason)));
        }
        let result = panic::catch_unwind(AssertUnwindSafe(|| self.handle_event(event)));
        result.unwrap_or(Err(HookError::Panic)).or_else(|error| self.recover(event, error))
    }

    fn handle_event(&self, event: &Event) -> Result<Reply, HookError> {
        let refused_calls = match event {
            Event::PostToolBatch(entries) => self.find_refused_calls(entries),
            Event::PermissionDenied { tool: Tool { call_id: Some(id), .. }, reason } => {
                vec![(id.clone(), format!("The host's own reviewer refused this call: {reason}"))]
            }
            _ => Vec::new(),
        };
        if refused_calls.is_empty() && matches!(event, Event::PostToolBatch(_)) {
            return Ok(Reply::Abstain);
        }
        // A host that is started and closed again must leave no log.
        if matches!(event, Event::SessionEnd) && !self.context.has_session(&self.call.session_id)? {
            return Ok(Reply::Abstain);
        }
        let Some(handler) = self.open_handler()? else {
            return Ok(Reply::AbstainBecause(
                "left to the proxy that has the session's log open".into(),
            ));
        };
        match event {
            Event::PreToolUse(tool) => return handler.handle_pre_tool_use(tool),
            Event::PermissionRequest(tool) => {
                handler.log_unreported_answers(false)?;
                return handler.handle_permission_request(tool.clone());
            }
            Event::UserPromptSubmit(prompt) => {
                handler.log_unreported_answers(false)?;
                handler.log_prompt(prompt)?;
            }
            Event::ToolFinished { tool, output } => handler.log_finished_call(tool, output)?,
            Event::PermissionDenied { .. } | Event::PostToolBatch(_) => {
                for (call_id, response) in &refused_calls {
                    handler.log_refused_call(call_id, response)?;
                }
            }
            Event::Interrupt { is_rejection_by_user } => {
                handler.log_interrupt(*is_rejection_by_user)?
            }
            Event::Stop => handler.log_unreported_answers(false)?,
            Event::SessionEnd => handler.end_session()?,
        }
        Ok(Reply::Abstain)
    }

    /// The calls that the person or Countersign may have refused. The others have been logged by
    /// PostToolUse, so most batches need no log.
    fn find_refused_calls(&self, entries: &[BatchEntry]) -> Vec<(CallId, String)> {
        let find_refusal = |entry: &BatchEntry| {
            let text = extract_response_text(entry.response.as_deref()?);
            let is_refusal =
                self.dialect.parse_rejection(&text).is_some() || text.contains(PRODUCT_NAME);
            is_refusal.then(|| (entry.call_id.clone(), text.into_owned()))
        };
        entries.iter().filter_map(find_refusal).collect()
    }

    fn open_handler(&self) -> Result<Option<Handler<'_>>, HookError> {
        let opened = self.dialect.find_workspace(self.context);
        let first_directory = opened.as_ref().unwrap_or(&self.call.cwd);
        let session =
            self.context.open_session(&self.call.session_id, self.host_name, first_directory)?;
        Ok(session.map(|session| {
            // The call's `cwd` may have left the project since the session's first call.
            let workspace = opened.or_else(|| session.header().cwd.clone());
            Handler { scope: self.build_scope(workspace), session }
        }))
    }

    fn build_scope(&self, workspace: Option<PathBuf>) -> CallScope<'_> {
        let workspace = workspace.unwrap_or_else(|| self.call.cwd.clone());
        CallScope { context: self.context, dialect: self.dialect, call: self.call, workspace }
    }

    /// Enforces what does not depend on the log, after `error` kept `event` from being handled.
    fn recover(&self, event: &Event, error: HookError) -> Result<Reply, HookError> {
        let scope = self.build_scope(self.dialect.find_workspace(self.context));
        let may_hold_message = match event {
            Event::UserPromptSubmit(_) | Event::PostToolBatch(_) | Event::Interrupt { .. } => true,
            Event::ToolFinished { tool, .. } => scope.is_question_tool(&tool.name),
            _ => false,
        };
        if may_hold_message {
            record_lost_message(self.context, &self.call.session_id);
        }
        if let Some(reply) = self.find_unlogged_restriction(event) {
            tracing::warn!(error = format_causes(&error), "the call cannot be logged");
            return Ok(reply);
        }
        match (event, error) {
            (Event::PreToolUse(_), error @ HookError::Panic) => {
                Ok(scope.require_person(&error.to_string()))
            }
            (_, error) => Err(error),
        }
    }

    /// The proxy sees only what the host asks about, so a call that a deny or ask rule covers is
    /// made to reach it, or else is restricted here.
    fn route_restriction_to_proxy(&self, event: &Event) -> Option<Reply> {
        let Event::PreToolUse(tool) = event else { return None };
        let scope = self.build_scope(self.dialect.find_workspace(self.context));
        let request = scope.build_request(tool, CallOrigin::ToolUse);
        let settings = self.context.settings.for_workspace(&scope.workspace);
        // The editor's selector sets the policy, so the default one does not apply.
        match restrict_without_log(&settings, &self.context.surroundings, &request, false)? {
            _ if self.dialect.is_certain_to_prompt(self.call, &request, None) => None,
            Reply::AbstainBecause(reason) => Some(scope.require_person(&reason)),
            Reply::Deny(_)
                if self.dialect.can_force_prompt() && scope.mode() != Mode::Unprompted =>
            {
                Some(Reply::ask("a deny rule matches"))
            }
            reply => Some(reply),
        }
    }

    /// The reply that a deny rule, an ask rule or the policy `never` requires, found without the log.
    fn find_unlogged_restriction(&self, event: &Event) -> Option<Reply> {
        let (Event::PreToolUse(tool) | Event::PermissionRequest(tool)) = event else { return None };
        let is_early = matches!(event, Event::PreToolUse(_));
        let scope = self.build_scope(self.dialect.find_workspace(self.context));
        let request = scope.build_request(tool, CallOrigin::ToolUse);
        let applies_never = !is_early || scope.is_rejected_under_never(&request);
        let settings = self.context.settings.for_workspace(&scope.workspace);
        match restrict_without_log(&settings, &self.context.surroundings, &request, applies_never)?
        {
            Reply::AbstainBecause(reason) => is_early.then(|| scope.require_person(&reason)),
            reply => Some(reply),
        }
    }
}

/// No rule can be checked against an unreadable call, and an unreadable message may withdraw consent.
fn answer_invalid_input(
    context: &HookContext,
    dialect: &dyn Dialect,
    invalid: InvalidInput,
) -> Result<Reply, HookError> {
    let InvalidInput { error, envelope: Envelope { session_id, event_name, tool_name } } = invalid;
    let may_hold_message = match event_name.as_deref() {
        Some("PreToolUse") => {
            let reason = format!("the call cannot be checked: {}", format_causes(&error));
            let is_never = context.settings.policy() == ApprovalPolicy::Never;
            return Ok(if dialect.can_force_prompt() && !is_never {
                Reply::ask(&reason)
            } else {
                Reply::refuse(&reason)
            });
        }
        Some("PostToolUse") => tool_name.is_none_or(|name| name == dialect.agent().question_tool()),
        Some("UserPromptSubmit" | "PostToolBatch") => true,
        Some(_) => false,
        None => tool_name.is_none(),
    };
    if let Some(session_id) = session_id.filter(|id| may_hold_message && !id.is_empty()) {
        record_lost_message(context, &session_id.as_str().into());
    }
    Err(error.into())
}

fn record_lost_message(context: &HookContext, session_id: &SessionId) {
    if let Err(error) = context.store.record_restriction(session_id, Restriction::MessageLost) {
        tracing::error!(error = format_causes(&error), "cannot record that a message was lost");
    }
}
