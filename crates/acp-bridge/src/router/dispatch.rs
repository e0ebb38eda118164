//! The router's one entry point, and the parsing of lines.

use std::mem;

use agent_client_protocol_schema::v1::Error;
use approval_core::{Decision, EndReason, Remarks, RequestId, Ruling};
use futures::channel::oneshot;
use memchr::memchr;

use super::{
    backlog::Deferred,
    effects::{Continuation, Effects, NextStep},
    pending::Stage,
    state::Router,
};
use crate::{
    json::{Json, Object},
    messages,
    store_call::{Reply, RequestKey, SessionStatus},
    wire::{self, Id, MAX_LINE_BYTES, Message, Side},
};

pub enum Input<'a> {
    /// Whole lines from one side.
    Lines(Side, &'a [u8]),
    /// The start of a line that exceeds [`MAX_LINE_BYTES`]. It is not relayed.
    OversizedLine(Side, &'a [u8]),
    /// One side's output has ended.
    Disconnected(Side),
    /// Closes every log.
    ShutDown,
    StoreReply(Continuation, Reply),
    /// The status that a request is about to start under.
    RequestStarting(RequestKey, SessionStatus),
    /// The request's `approval/asked` is logged.
    Asked(RequestKey, &'a RequestId),
    ReviewStarted {
        id: &'a RequestId,
        model: &'a str,
    },
    /// The request is left to the person, whose answer goes to the sender.
    Forward(RequestKey, &'a Remarks, oneshot::Sender<Decision>),
    /// The request's decision is on disk, or has failed to get there.
    Settled(RequestKey, Result<&'a Ruling, &'a str>),
    /// The update that the request waits for has not come.
    UpdateTimeout(RequestKey),
}

/// Whether a line may still be deferred.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Arrival {
    New,
    FromBacklog,
}

impl Router {
    /// Applies `input`. The caller must perform and remove the effects before the next input.
    pub fn handle_input(&mut self, input: Input<'_>) -> &mut Effects {
        match input {
            Input::Lines(from, mut lines) => {
                while !lines.is_empty() {
                    let length = memchr(b'\n', lines).map_or(lines.len(), |index| index + 1);
                    self.route_line(from, &lines[..length], Arrival::New);
                    lines = &lines[length..];
                }
            }
            Input::OversizedLine(from, head) => {
                let fault = format!("is longer than {} MiB", MAX_LINE_BYTES >> 20);
                self.reject_line(from, &wire::decode_line(head), &fault);
            }
            Input::Disconnected(side) => self.disconnect(side),
            Input::ShutDown => {
                for id in self.sessions.keys().cloned().collect::<Vec<_>>() {
                    self.remove_session(&id, EndReason::Interrupted);
                }
            }
            Input::StoreReply(continuation, reply) => self.run_continuation(continuation, reply),
            Input::RequestStarting(key, status) => {
                if let Some(id) = self.pending.get(&key).map(|pending| pending.session.clone()) {
                    self.set_status(&id, status);
                    self.refresh_selector(&id);
                }
            }
            Input::Asked(key, id) => {
                if let Some(pending) = self.pending.get_mut(&key) {
                    pending.audit_id = Some(id.clone());
                }
            }
            Input::ReviewStarted { id, model } => self.show_review_progress(id, model),
            Input::Forward(key, remarks, sender) => self.forward_request(key, remarks, sender),
            Input::Settled(key, ruling) => self.settle_request(key, ruling),
            Input::UpdateTimeout(key) => self.start_waiting_request(key),
        }
        while let Some(deferred) = self.backlogs.pop_ready() {
            match deferred {
                Deferred::Line(from, line) => self.route_line(from, &line, Arrival::FromBacklog),
                Deferred::Retry(key) => self.start_waiting_request(key),
            }
        }
        self.flush_dirty_sessions();
        &mut self.effects
    }

    fn run_continuation(&mut self, continuation: Continuation, reply: Reply) {
        let Continuation { session: id, hold, step } = continuation;
        let error = reply.error.as_deref();
        if let Some(session) = self.sessions.get_mut(&id) {
            session.has_log_failed |= error.is_some();
        }
        if let Some(status) = reply.status {
            self.set_status(&id, status);
        }
        match step {
            NextStep::Relay(to, line) => self.effects.send(to, line),
            NextStep::RelayPrompt { line, feedback } => {
                self.refresh_selector(&id);
                self.relay_prompt(&line, &[feedback, reply.notices].concat());
            }
            NextStep::RelayOpenResponse(line) => self.relay_open_response(&id, &line, error),
            NextStep::AnswerSelector { raw_id, mode } => {
                self.answer_selector(&id, &raw_id, mode, error)
            }
            NextStep::AnswerCommand { raw_id, mode } => {
                self.answer_slash_command(&id, &raw_id, mode, error)
            }
            NextStep::AwaitDecision(key) => {
                if let Some(cause) = error {
                    self.refresh_selector(&id);
                    self.settle_request(key, Err(cause));
                }
            }
            NextStep::Nothing => {}
        }
        self.backlogs.release(hold);
    }

    fn disconnect(&mut self, side: Side) {
        self.is_closed = true;
        if side == Side::Client {
            self.abandon_forwarded_requests();
        }
        for id in self.sessions.keys().cloned().collect::<Vec<_>>() {
            self.abort_requests(&id, |pending| !matches!(pending.stage, Stage::Answered(_)));
            if let Some(session) = self.sessions.get_mut(&id).filter(|_| side == Side::Agent) {
                (session.prompt_count, session.end_reason) = (0, EndReason::Interrupted);
                self.end_turn_if_idle(&id);
            }
        }
    }

    fn route_line(&mut self, from: Side, bytes: &[u8], arrival: Arrival) {
        let text = wire::decode_line(bytes);
        // Some readers also end a line at a carriage return, and would find other messages in this one.
        let has_inner_return = memchr(b'\r', text.trim_ascii().as_bytes()).is_some();
        if from == Side::Agent
            && !has_inner_return
            && let Some(params) = wire::parse_update(&text)
        {
            let (id, update) = (&params.session_id, &params.update);
            if arrival == Arrival::FromBacklog || !self.defer_update(bytes, id, update) {
                let message = Message { bytes, text: &text, envelope: Object::default() };
                self.route_update(&message, id, update);
            }
            return;
        }
        if let Some(envelope) = Object::parse(&text) {
            if has_inner_return && wire::has_string_ending(&text, "request_permission") {
                // In valid JSON it can only be white space.
                let line = format!("{}\n", text.trim_ascii().replace('\r', " "));
                return self.route_line(from, line.as_bytes(), arrival);
            }
            let message = Message { bytes, text: &text, envelope };
            if arrival == Arrival::FromBacklog || !self.defer_message(from, &message) {
                self.route_message(from, &message);
            }
            return;
        }
        let batch = Json::parse(&text).filter(|_| !has_inner_return).map(Json::to_array);
        if let Some(batch) = batch.filter(|batch| !batch.is_empty())
            && batch.iter().all(|item| !item.is_array())
        {
            return self.route_batch(from, bytes, &batch);
        }
        // Other text passes, unless a more lenient parser could find a request or its answer in it.
        let marker = match from {
            Side::Agent => "request_permission",
            Side::Client => "optionId",
        };
        if wire::has_string_ending(&text, marker) {
            return self.reject_line(from, &text, "is not valid JSON-RPC");
        }
        if from == Side::Client {
            self.record_unreadable_input(&text);
        }
        self.effects.send(from.opposite(), bytes);
    }

    fn route_message(&mut self, from: Side, message: &Message<'_>) {
        match (from, message.method().as_deref()) {
            (Side::Agent, _) if message.is_permission_request() => {
                self.route_permission_request(message)
            }
            (Side::Agent, Some(wire::UPDATE)) => {
                let params = message.params();
                let id = params.get_text("sessionId").unwrap_or_default();
                self.route_update(message, &id, &params.get_object("update"));
            }
            (Side::Agent, Some(wire::CANCEL_REQUEST)) => self.route_agent_cancellation(message),
            (Side::Agent, Some(method)) => self.route_agent_request(method, message),
            (Side::Agent, None) => self.route_agent_response(message),
            (Side::Client, Some(method)) => self.route_client_request(method, message),
            (Side::Client, None) => self.route_client_response(message),
        }
    }

    /// A batch stays one line, unless one of its messages must change or wait.
    fn route_batch(&mut self, from: Side, bytes: &[u8], items: &[Json<'_>]) {
        let earlier_to_client = mem::take(&mut self.effects.to_client);
        let earlier_to_agent = mem::take(&mut self.effects.to_agent);
        let mut unchanged = Effects::default();
        for item in items {
            let line = format!("{}\n", item.raw());
            self.route_line(from, line.as_bytes(), Arrival::New);
            unchanged.send(from.opposite(), line);
        }
        let to_client = mem::replace(&mut self.effects.to_client, earlier_to_client);
        let to_agent = mem::replace(&mut self.effects.to_agent, earlier_to_agent);
        if to_client == unchanged.to_client && to_agent == unchanged.to_agent {
            self.effects.send(from.opposite(), bytes);
        } else {
            self.effects.send(Side::Client, to_client);
            self.effects.send(Side::Agent, to_agent);
        }
    }

    /// Drops a line, and fails the request that it is or answers, so that nobody waits indefinitely.
    fn reject_line(&mut self, from: Side, text: &str, fault: &str) {
        let reason = format!(
            "a message from the {} {fault}, so it was dropped; try again with less, or report it to its makers",
            from.name()
        );
        self.effects.warn(&reason);
        for (id, _) in self.sessions.iter().filter(|(_, session)| session.prompt_count > 0) {
            self.effects.send(Side::Client, messages::format_notice(id, &reason));
        }
        if from == Side::Client {
            self.record_unreadable_input(text);
        }
        let head = Object::parse_prefix(text);
        let Some(id) = head.get("id") else { return };
        let error = wire::format_error(
            id.raw(),
            Error::invalid_request(),
            format!("Countersign: {reason}"),
        );
        let is_request = head.get("method").is_some()
            || ["\"params\":", "\"method\":"].iter().any(|key| text.contains(key));
        if is_request {
            return self.effects.send(from, error);
        }
        if let Some(form) = self.find_form(&Id::from(id)).filter(|_| from == Side::Client) {
            self.record_lost_input(&form.session.clone(), "the answer to a form was dropped");
        }
        self.route_line(from, error.as_bytes(), Arrival::New);
    }
}
