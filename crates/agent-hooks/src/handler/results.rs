//! Logs how calls ended, and what the person answered at the host's own prompt.

use approval_core::{
    Answered, CallId, Channel, Decider, Decision, EndReason, Observed, Outcome, Payload, Responder,
    Service, json,
};
use serde_json::Value;

use super::scope::Handler;
use crate::{
    approvals::{Fallback, build_cancellation, build_fallback_decision},
    conversation::{append_in_turn, build_excerpt, build_tool_result},
    dialect::CallOrigin,
    error::{HookError, InputError},
    input::{Tool, ToolOutput, extract_response_text},
    open_calls::{OpenCall, RequestStatus},
    reply::format_reason,
};

/// Longer arguments of an observed call are replaced by an excerpt of their JSON.
const MAX_OBSERVED_ARGUMENT_BYTES: usize = 8 << 10;

impl Handler<'_> {
    /// PostToolUse and PostToolUseFailure.
    pub fn log_finished_call(&self, tool: &Tool, output: &ToolOutput) -> Result<(), HookError> {
        let open_call = self.find_call(tool.call_id.as_ref())?;
        let mut events = Vec::new();
        if let ToolOutput::Success(Some(response)) = output
            && self.scope.is_question_tool(&tool.name)
        {
            let result = json::parse(response.get())
                .map_err(|source| InputError::Json { expected: "a tool's response", source })?;
            events = self.scope.dialect.parse_answers(&tool.input, &result);
            // The last release registered this event for the question tool alone.
            if open_call.is_none() {
                return Ok(append_in_turn(&self.session, events)?);
            }
        }
        let call_id = tool.call_id.clone().ok_or(InputError::MissingField("tool_use_id"))?;
        let mut batch = Vec::new();
        match &open_call {
            Some(call) if call.status() == Some(RequestStatus::Granted) => {}
            Some(call) if call.request.is_some() => {
                self.log_answer(call, Outcome::AllowedOnce, None)?
            }
            Some(_) => batch.push(self.build_observed(tool)),
            None => {
                batch.push(Payload::ToolCall(self.scope.build_tool_call(tool, call_id.clone())));
                batch.push(self.build_observed(tool));
            }
        }
        batch.push(match output {
            // The answers are logged apart, where a secret one is left out.
            ToolOutput::Success(Some(response)) if !self.scope.is_question_tool(&tool.name) => {
                build_tool_result(call_id, &extract_response_text(response), false)
            }
            ToolOutput::Success(_) => build_tool_result(call_id, "", false),
            ToolOutput::Failure(message) => build_tool_result(call_id, message, true),
        });
        batch.extend(events);
        Ok(append_in_turn(&self.session, batch)?)
    }

    /// PermissionDenied, and the entries of PostToolBatch: the call did not run, and the model was
    /// told `response`. A call that ran is closed by then, so its output cannot pose as an answer.
    pub fn log_refused_call(&self, call_id: &CallId, response: &str) -> Result<(), HookError> {
        let Some(call) = self.find_call(Some(call_id))? else { return Ok(()) };
        match self.scope.dialect.parse_rejection(response) {
            Some(feedback) => self.log_answer(&call, Outcome::Rejected, feedback)?,
            None => self.withdraw_request(&call, build_fallback_decision(Fallback::Nobody))?,
        }
        self.close_call(&call, response, true)
    }

    /// Interrupt. With several prompts queued, the person answered the oldest.
    pub fn log_interrupt(&self, is_rejection_by_user: bool) -> Result<(), HookError> {
        self.log_unreported_answers(true)?;
        let calls = self.read_open_calls(|open| open.calls.clone())?;
        // If none is pending, the request was decided before the person said no.
        let rejected = (calls.iter().find(|call| call.status() == Some(RequestStatus::Pending)))
            .or(calls.iter().rfind(|call| call.request.is_some()))
            .filter(|_| is_rejection_by_user);
        if let Some(call) = rejected {
            self.log_answer(call, Outcome::Rejected, None)?;
            self.close_call(call, "The user rejected this call.", true)?;
        }
        calls.iter().try_for_each(|call| self.withdraw_request(call, build_cancellation()))
    }

    /// SessionEnd: cancels the pending requests, and reports a headless job's refusals.
    pub fn end_session(&self) -> Result<(), HookError> {
        let refusals = self.read_open_calls(|open| open.refusals.clone())?;
        self.session.end_turn(EndReason::Completed)?;
        let scope = &self.scope;
        let is_reported =
            !refusals.is_empty() && scope.dialect.is_unattended(scope.context, scope.call);
        if is_reported {
            return Err(HookError::Refusals(
                refusals.iter().map(|line| format_reason(line)).collect(),
            ));
        }
        Ok(())
    }

    /// Logs the answers that only the host's transcript shows.
    pub fn log_unreported_answers(&self, is_interrupted: bool) -> Result<(), HookError> {
        let scope = &self.scope;
        let calls = self.read_open_calls(|open| {
            open.calls.iter().filter(|call| call.is_unanswered()).cloned().collect::<Vec<_>>()
        })?;
        for call in &calls {
            if let Some(outcome) =
                scope.dialect.find_unreported_answer(scope.call, call, is_interrupted)
            {
                self.log_answer(call, outcome, None)?;
                let is_rejected = outcome == Outcome::Rejected;
                self.close_call(
                    call,
                    if is_rejected { "The call was rejected." } else { "" },
                    is_rejected,
                )?;
            }
        }
        Ok(())
    }

    fn find_call(&self, call_id: Option<&CallId>) -> Result<Option<OpenCall>, HookError> {
        self.read_open_calls(|open| open.find_call(call_id?).cloned())
    }

    /// Logs the person's answer: as the decision if the request is pending, else after it.
    fn log_answer(
        &self,
        call: &OpenCall,
        outcome: Outcome,
        feedback: Option<&str>,
    ) -> Result<(), HookError> {
        let scope = &self.scope;
        let Some(request) = &call.request else { return Ok(()) };
        if !scope.dialect.is_prompt_for_person(scope.call) {
            return Ok(());
        }
        let responder = Responder { via: Channel::Terminal, name: None };
        let feedback = feedback.map(str::to_owned);
        let mut decision =
            Decision::new(outcome, Decider::Human).because("answered at the host's prompt");
        (decision.responder, decision.feedback) = (Some(responder.clone()), feedback.clone());
        if self.create_service().decide(&self.session, &request.id, decision)?.is_none() {
            let answered = Answered { id: request.id.clone(), outcome, responder, feedback };
            append_in_turn(&self.session, vec![Payload::Answered(answered)])?;
        }
        Ok(())
    }

    fn withdraw_request(&self, call: &OpenCall, decision: Decision) -> Result<(), HookError> {
        if let Some(request) =
            call.request.as_ref().filter(|request| request.status == RequestStatus::Pending)
        {
            self.create_service().decide(&self.session, &request.id, decision)?;
        }
        Ok(())
    }

    fn close_call(&self, call: &OpenCall, text: &str, is_error: bool) -> Result<(), HookError> {
        let result = build_tool_result(call.call_id.clone(), text, is_error);
        Ok(append_in_turn(&self.session, vec![result])?)
    }

    fn create_service(&self) -> Service {
        self.scope.context.settings.for_workspace(&self.scope.workspace).create_service(None)
    }

    fn build_observed(&self, tool: &Tool) -> Payload {
        let mut action = self.scope.build_request(tool, CallOrigin::ToolUse).action;
        if let Some(action) = &mut action {
            let arguments = action.arguments.to_string();
            if arguments.len() > MAX_OBSERVED_ARGUMENT_BYTES {
                action.arguments = Value::String(build_excerpt(&arguments));
            }
        }
        Payload::Observed(Observed {
            tool_name: tool.name.clone(),
            call_id: tool.call_id.clone(),
            action,
            mode: self.scope.call.permission_mode.clone(),
        })
    }
}
