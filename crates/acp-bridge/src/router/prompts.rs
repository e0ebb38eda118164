//! Prompts: the turns that they open, and what the agent's model is told with them.

use std::{mem, sync::Arc};

use approval_core::{EndReason, Payload, Source, UserMessage};

use super::{backlog::Cause, effects::NextStep, pending::AwaitedResponse, state::Router};
use crate::{
    approval_mode::SELECTOR_ID,
    content::convert_content,
    json::{Json, Object, Patch},
    messages,
    store_call::UserInput,
    wire::{self, Message, Side},
};

impl Router {
    /// Handles `session/prompt`. Returns the response to await, if the agent gets the request.
    pub(super) fn route_prompt(&mut self, message: &Message<'_>) -> Option<AwaitedResponse> {
        let params = message.params();
        let (Some(request_id), Some(id)) = (message.id(), params.get_text("sessionId")) else {
            self.route_steering(message);
            return None;
        };
        let id = self.get_or_create_session(&id);
        let first_block = params.get_array("prompt").first().map(|block| block.to_object());
        let text = first_block.and_then(|block| block.get_text("text")).unwrap_or_default();
        let command = parse_slash_command(&text);
        if let Some((SELECTOR_ID, argument)) = command {
            self.run_slash_command(&id, request_id.raw(), argument);
            return None;
        }

        let input = self.build_message_input(&id, &params);
        let session = self.sessions.get_mut(&id)?;
        session.prompt_count += 1;
        session.has_prompted = true;
        (session.is_cancelled, session.has_reported_failure) = (false, false);
        // Text added to one of the agent's own commands would become its argument, so that waits.
        let add_notices = command.is_none();
        let feedback = if add_notices { mem::take(&mut session.feedback) } else { Vec::new() };
        let step = NextStep::RelayPrompt { line: message.bytes.to_vec(), feedback };
        self.record_user_input(&id, input, add_notices, step);
        self.report_bypassing_mode(&id);
        Some(AwaitedResponse::Prompt(id))
    }

    /// Sends the prompt in `line` to the agent, with one more text block for each of `additions`.
    pub(super) fn relay_prompt(&mut self, line: &[u8], additions: &[String]) {
        if additions.is_empty() {
            return self.effects.send(Side::Agent, line);
        }
        let text = wire::decode_line(line);
        let params = Object::parse(&text).unwrap_or_default().get_object("params");
        let Some(list) = params.get("prompt").filter(|list| list.is_array()) else {
            return self.effects.send(Side::Agent, line);
        };
        let blocks: Vec<String> =
            additions.iter().map(|text| messages::build_text_block(text).to_string()).collect();
        self.effects.send(Side::Agent, Patch::new(&text).append(list, blocks.join(",")).finish());
    }

    /// Handles a message of the person's that starts no turn of its own.
    pub(super) fn route_steering(&mut self, message: &Message<'_>) {
        let params = message.params();
        let Some(id) = params.get_text("sessionId") else {
            return self.effects.send(Side::Agent, message.bytes);
        };
        let id = self.get_or_create_session(&id);
        let input = self.build_message_input(&id, &params);
        let step = NextStep::Relay(Side::Agent, message.bytes.to_vec());
        self.record_user_input(&id, input, false, step);
        self.end_turn_if_idle(&id);
    }

    fn build_message_input(&self, id: &str, params: &Object<'_>) -> UserInput {
        let content = convert_content(params.get("prompt"));
        let message = UserMessage { content: content.blocks, source: Source::User, envelope: None };
        let event = if self.sessions.get(id).is_some_and(|session| session.prompt_count > 0) {
            Payload::SteeringMessage(message)
        } else {
            Payload::UserMessage(message)
        };
        let loss = (!content.is_complete).then_some("the message is too long or malformed");
        UserInput { events: vec![event], loss }
    }

    /// Records that the person wrote something in session `id` that cannot be logged.
    pub(super) fn record_lost_input(&mut self, id: &Arc<str>, reason: &'static str) {
        self.record_user_input(id, UserInput::lost(reason), false, NextStep::Nothing);
        self.end_turn_if_idle(id);
    }

    /// The client sent `text`, which cannot be parsed. If it may be a message of the person's, that
    /// is recorded in the sessions that it names or, if it names none, in all.
    pub(super) fn record_unreadable_input(&mut self, text: &str) {
        if !["prompt", "steering"].iter().any(|word| wire::has_string_ending(text, word)) {
            return;
        }
        let top_level = self.sessions.iter().filter(|(_, session)| session.parent().is_none());
        let (named, others): (Vec<_>, Vec<_>) =
            top_level.map(|(id, _)| id.clone()).partition(|id| text.contains(&format!("\"{id}\"")));
        for id in if named.is_empty() { others } else { named } {
            self.record_lost_input(&id, "the editor's message is too long or is not valid JSON");
        }
    }

    /// The agent answered a prompt with `result`, or with an error. `response` is relayed once the
    /// turn's end is logged.
    pub(super) fn finish_prompt(
        &mut self,
        id: &Arc<str>,
        result: Option<Json<'_>>,
        response: &[u8],
    ) {
        let Some(session) = self.sessions.get_mut(id) else {
            return self.effects.send(Side::Client, response);
        };
        session.prompt_count = session.prompt_count.saturating_sub(1);
        if session.prompt_count > 0 {
            return self.effects.send(Side::Client, response);
        }
        let stop_reason = result.map(|result| result.to_object().get_text("stopReason"));
        session.end_reason = match stop_reason.as_ref().map(Option::as_deref) {
            None => EndReason::Error,
            Some(Some("cancelled")) => EndReason::Aborted,
            Some(Some("max_tokens" | "max_turn_requests")) => EndReason::MaxTokens,
            Some(Some("refusal")) => EndReason::Rejected,
            Some(_) => EndReason::Completed,
        };
        (session.is_cancelled, session.has_evicted_call) = (false, false);
        self.queue_unfinished_calls(id);
        match self.build_turn_end(id) {
            Some(operation) => {
                let step = NextStep::Relay(Side::Client, response.to_vec());
                self.call_store_then(id, operation, Cause::Other(Side::Agent), step);
            }
            None => self.effects.send(Side::Client, response),
        }
        // A request that came outside a prompt is a background task's, which continues.
        self.abort_requests(id, |pending| pending.is_in_prompt);
    }

    /// Queues what the log lacks of the calls that outlast a turn.
    fn queue_unfinished_calls(&mut self, id: &Arc<str>) {
        let (mut events, mut unasked) = (Vec::new(), Vec::new());
        for call in self.calls.list_unlogged(id) {
            if !mem::replace(&mut call.is_logged, true) {
                events.push(Payload::ToolCall(call.state.to_call_event()));
            }
            if call.needs_observation() {
                call.is_observed = true;
                unasked.push(call.state.clone());
            }
        }
        for call in unasked {
            let mut event = self.build_observation(id, &call);
            if let Payload::Observed(observed) = &mut event
                && let Some(action) = &mut observed.action
            {
                action.runs_in_background = true;
            }
            events.push(event);
        }
        if let Some(session) = self.sessions.get_mut(id) {
            session.queue_agent_events(events);
            self.mark_dirty(id);
        }
    }

    /// The person stopped session `id`, and with it its subagents.
    pub(super) fn cancel_session(&mut self, id: &Arc<str>) {
        if let Some(session) = self.sessions.get_mut(id) {
            session.is_cancelled = session.prompt_count > 0;
        }
        for id in self.list_session_tree(id) {
            self.abort_requests(&id, |_| true);
        }
    }
}

/// The name and argument of `/name argument`. A prompt may also start with a path.
fn parse_slash_command(text: &str) -> Option<(&str, &str)> {
    let rest = text.trim().strip_prefix('/')?;
    let (name, argument) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    let is_name =
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_:$".contains(c));
    is_name.then(|| (name, argument.trim()))
}
