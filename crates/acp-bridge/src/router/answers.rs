//! A permission request, from the service's question to the agent's answer.
//!
//! Invariant: a grant leaves for the agent only in [`Router::settle_request`], which runs after the sync.

use std::{borrow::Cow, mem, sync::Arc};

use agent_tools::Agent;
use approval_core::{Channel, Decided, Decider, Decision, Outcome, Remarks, Ruling, text};
use futures::channel::oneshot;
use serde_json::{Value, json};

use super::{
    backlog::{Cause, Deferred},
    pending::{AwaitedResponse, MAX_PENDING_COUNT, PendingRequest, Stage, insert_id},
    state::Router,
};
use crate::{
    json::{self, Object, Patch},
    markdown, messages,
    permission_options::build_unanswered_decision,
    store_call::RequestKey,
    wire::{self, Id, Message, Side, SpelledId},
};

/// How many rejections' messages wait for one session's next prompt.
const MAX_FEEDBACK_COUNT: usize = 16;

impl Router {
    /// No automatic answerer settled the request, so the editor asks the person.
    pub(super) fn forward_request(
        &mut self,
        key: RequestKey,
        remarks: &Remarks,
        decision: oneshot::Sender<Decision>,
    ) {
        let (Some(pending), ids) = (self.pending.get_mut(&key), &mut self.agent_ids) else {
            return;
        };
        let Some(mut id) = pending.id.clone().filter(|_| ids.forwarded.len() < MAX_PENDING_COUNT)
        else {
            let reason = format!("{MAX_PENDING_COUNT} requests are already waiting for you");
            return send_decision(decision, build_unanswered_decision(&reason));
        };
        // A late answer to an earlier request with this id must not be taken for this one's.
        let is_renamed = ids.withdrawn.contains(&id.value)
            || ids.forwarded.contains_key(&id.value)
            || ids.others.contains(&id.value);
        if is_renamed {
            id = SpelledId::from_name(&format!("countersign-{}", key.0));
        }
        for notice in self.notices.take_pending() {
            self.effects.send(Side::Client, messages::format_notice(&pending.session, &notice));
        }
        if mem::take(&mut pending.shows_progress) {
            pending.annotate_call(None, &mut self.effects);
        }
        let line = mem::take(&mut pending.line);
        let line = annotate_request(&line, pending, remarks, is_renamed.then_some(&id.raw));
        self.effects.send(Side::Client, line);
        ids.forwarded.insert(id.value.clone(), key);
        pending.stage = Stage::Forwarded { id, decision, is_retracted: false };
    }

    pub(super) fn route_client_response(&mut self, message: &Message<'_>) {
        let Some(id) = message.id().map(Id::from) else {
            return self.effects.send(Side::Agent, message.bytes);
        };
        let ids = &mut self.agent_ids;
        if let Some(key) = ids.forwarded.remove(&id) {
            return self.accept_answer(key, &id, message);
        }
        let has_choice = || {
            let outcome = message.envelope.get_object("result").get_object("outcome");
            outcome.iter().any(|(key, _)| matches!(key, "outcome" | "optionId"))
        };
        let names_permission = ids.withdrawn.contains(&id) || ids.pending.contains_key(&id);
        // Anything else with the shape of a choice is late, repeated or misaddressed, and was never logged.
        let is_relayed = if ids.others.contains(&id) && !(names_permission && has_choice()) {
            ids.others.remove(&id)
        } else {
            ids.withdrawn.remove(&id);
            !names_permission && !has_choice()
        };
        if is_relayed {
            self.relay_client_response(&id, message);
        }
    }

    fn accept_answer(&mut self, key: RequestKey, id: &Id, message: &Message<'_>) {
        let Some(pending) = self.pending.get_mut(&key) else { return };
        let decision = match message.result() {
            Some(result) => pending.options.parse_decision(result),
            None => {
                let error = message.envelope.get_object("error").get_text("message");
                let error = error.unwrap_or_default();
                build_unanswered_decision(&format!("the editor answered with an error: {error}"))
            }
        };
        let line = pending.id.as_ref().zip(message.result()).map(|(agent_id, result)| {
            let is_verbatim = agent_id.value == *id
                && json::is_unambiguous(message.text)
                && message.bytes.ends_with(b"\n");
            if is_verbatim {
                message.bytes.to_vec()
            } else {
                wire::format_response(&agent_id.raw, result.raw()).into()
            }
        });
        self.complete_prompt(key, decision, line);
    }

    /// The client has disconnected.
    pub(super) fn abandon_forwarded_requests(&mut self) {
        for key in mem::take(&mut self.agent_ids.forwarded).into_values() {
            let decision = build_unanswered_decision("the editor closed the connection");
            self.complete_prompt(key, decision, None);
        }
    }

    fn complete_prompt(&mut self, key: RequestKey, answer: Decision, line: Option<Vec<u8>>) {
        let Some(pending) = self.pending.get_mut(&key) else { return };
        if let Stage::Forwarded { decision, .. } =
            mem::replace(&mut pending.stage, Stage::Answered(line))
        {
            send_decision(decision, answer);
            self.hold_until_settled(key, Side::Client);
        }
    }

    pub(super) fn route_agent_cancellation(&mut self, message: &Message<'_>) {
        let cancelled_id = message.params().get_nullable("requestId").map(Id::from);
        let Some(&key) = cancelled_id.as_ref().and_then(|id| self.agent_ids.pending.get(id)) else {
            return self.effects.send(Side::Client, message.bytes);
        };
        if let Some(pending) = self.pending.get_mut(&key)
            && let Stage::Forwarded { id, is_retracted, .. } = &mut pending.stage
            && cancelled_id.as_ref() == Some(&id.value)
        {
            *is_retracted = true;
            self.effects.send(Side::Client, message.bytes);
        }
        self.abort_request(key);
    }

    /// The decision is on disk, or has failed to get there.
    pub(super) fn settle_request(&mut self, key: RequestKey, ruling: Result<&Ruling, &str>) {
        let decided = ruling.ok().map(Ruling::decided);
        if decided.is_some_and(|decided| self.retry_overtaken_grant(key, decided)) {
            return;
        }
        let Some(mut pending) = self.pending.remove(&key) else { return };
        let id = pending.session.clone();
        let outcome = decided.map(|decided| decided.outcome);
        let editor_line = self.close_prompt(&mut pending).filter(|_| {
            let responder = decided.and_then(|decided| decided.responder.as_ref());
            responder.is_some_and(|responder| responder.via == Channel::Editor)
        });

        let note = ruling
            .ok()
            .and_then(|ruling| markdown::format_decision(ruling.decided(), ruling.remarks()));
        if !self.is_closed && (note.is_some() || pending.shows_progress) {
            pending.annotate_call(note.as_deref(), &mut self.effects);
        }
        if let Err(cause) = ruling
            && !pending.signal.is_aborted()
        {
            self.report_log_failure(&id, cause);
        }
        if let Some(decided) = decided.filter(|decided| decided.outcome == Outcome::Rejected)
            && let Some(feedback) = &decided.feedback
        {
            self.send_feedback(key, &pending, feedback);
        }

        if let Some(agent_id) = &pending.id {
            let option = match outcome {
                Some(Outcome::AllowedOnce) => pending.options.find_grant(),
                Some(Outcome::Rejected | Outcome::Unavailable) => pending.options.find_rejection(),
                Some(Outcome::Cancelled) => None,
                None => pending.options.find_rejection().filter(|_| !pending.signal.is_aborted()),
            };
            let line = editor_line.unwrap_or_else(|| {
                wire::format_response(&agent_id.raw, messages::build_permission_result(option))
                    .into()
            });
            self.effects.send(Side::Agent, line);
            if self.agent_ids.pending.get(&agent_id.value) == Some(&key) {
                self.agent_ids.pending.remove(&agent_id.value);
            }
        }

        let tracked = self.calls.get_mut(&id, &pending.call.id);
        if let Some(tracked) = tracked.or(self.unannounced_calls.get_mut(&id, &pending.call.id)) {
            tracked.note = note;
        }
        if let Some(session) = self.sessions.get_mut(&id) {
            if outcome == Some(Outcome::AllowedOnce) {
                session.expects_mode |= pending.switches_mode;
            } else {
                session.shell_directories.undo_call(&pending.call.id);
            }
            session.requests.remove(&key);
            self.end_turn_if_idle(&id);
        }
        if let Some(hold) = pending.hold {
            self.backlogs.release(hold);
        }
    }

    /// The service voids a grant that follows the person's input in the log. This covers input that
    /// has arrived and is still on its way there: the grant is not delivered, and the request is put
    /// to the service again after that input. Returns whether that happened.
    fn retry_overtaken_grant(&mut self, key: RequestKey, decided: &Decided) -> bool {
        let is_automatic_grant = decided.outcome == Outcome::AllowedOnce
            && !matches!(decided.by, Some(Decider::Human | Decider::Approver));
        let Some(pending) = self.pending.get_mut(&key).filter(|_| is_automatic_grant) else {
            return false;
        };
        let family = self.sessions.get(&pending.session).map(|session| &session.family);
        let Some(family) = family.filter(|family| self.backlogs.has_user_input(family)) else {
            return false;
        };
        pending.stage = Stage::Waiting;
        self.backlogs.defer(family, Deferred::Retry(key), Cause::Other(Side::Agent), None);
        if let Some(hold) = pending.hold.take() {
            self.backlogs.release(hold);
        }
        true
    }

    /// Withdraws the editor's prompt if it is still open. Returns the editor's answer if it gave one.
    fn close_prompt(&mut self, pending: &mut PendingRequest) -> Option<Vec<u8>> {
        match mem::replace(&mut pending.stage, Stage::Reviewing) {
            Stage::Forwarded { id, is_retracted, .. } => {
                if !is_retracted && !self.is_closed {
                    self.effects.send(Side::Client, wire::format_cancel_request(&id.raw));
                }
                self.agent_ids.forwarded.remove(&id.value);
                insert_id(&mut self.agent_ids.withdrawn, id.value);
                None
            }
            Stage::Answered(line) => line,
            Stage::Waiting | Stage::Reviewing => None,
        }
    }

    /// ACP's answer has no field for a rejection's message. Claude continues its turn after a
    /// rejection and accepts steering; the other agents get the message with their next prompt.
    fn send_feedback(&mut self, key: RequestKey, pending: &PendingRequest, feedback: &str) {
        let Some(session) = self.sessions.get(&pending.session) else { return };
        let family = session.family.clone();
        let text = format!("A permission request was rejected with this message: {feedback}");
        if !self.dialect.is(Agent::ClaudeCode) {
            return self.queue_feedback(&family, text);
        }
        let id = SpelledId::from_name(&format!("countersign-feedback-{}", key.0));
        let params = json!({
            "sessionId": family,
            "prompt": [messages::build_text_block(&text)],
            "_meta": { "steering": { "idleBehavior": "promptRequired" } },
        });
        self.effects.send(Side::Agent, wire::format_request(&id.raw, wire::STEERING, params));
        self.awaited.insert(id.value, AwaitedResponse::Feedback(family, text));
    }

    pub(super) fn queue_feedback(&mut self, id: &Arc<str>, text: String) {
        if let Some(session) = self.sessions.get_mut(id) {
            if session.feedback.len() >= MAX_FEEDBACK_COUNT {
                session.feedback.remove(0);
            }
            session.feedback.push(text);
        }
    }

    /// Says why nothing can be granted, once in a turn.
    fn report_log_failure(&mut self, id: &str, cause: &str) {
        if let Some(session) = self.sessions.get_mut(id) {
            session.has_log_failed = true;
            if mem::replace(&mut session.has_reported_failure, true) {
                return;
            }
        }
        let notice = format!(
            "the request was refused, because the audit log cannot be written: {}. If that persists once its cause is fixed, close the session and open it again",
            text::clip(cause, 1024)
        );
        self.effects.warn(&notice);
        self.effects.send(Side::Client, messages::format_notice(id, &notice));
    }
}

fn send_decision(sender: oneshot::Sender<Decision>, decision: Decision) {
    if sender.send(decision).is_err() {
        tracing::debug!("the request was settled before the editor's answer");
    }
}

/// The agent's request as the person gets it: the same bytes, unless there is something to add.
fn annotate_request<'a>(
    line: &'a [u8],
    pending: &PendingRequest,
    remarks: &Remarks,
    new_raw_id: Option<&String>,
) -> Cow<'a, [u8]> {
    let text = wire::decode_line(line);
    let envelope = Object::parse(&text).unwrap_or_default();
    let mut patch = Patch::new(&text);
    if let Some((old_id, new_id)) = envelope.get_nullable("id").zip(new_raw_id) {
        patch = patch.replace(old_id, new_id);
    }
    let call = envelope.get_object("params").get("toolCall");
    if let Some(call) = call.filter(|_| !pending.call.id.is_empty()) {
        let title = text::visible(&pending.call.title);
        let has_invisible_title = matches!(title, Cow::Owned(_));
        let action =
            pending.summary.as_deref().or(has_invisible_title.then_some(&pending.call.title));
        if let Some(note) =
            markdown::format_prompt_note(remarks, action, pending.has_misleading_title)
        {
            let note = messages::build_call_content(&note);
            let content = json::extend_array(pending.call.raw_content.as_deref(), [note]);
            patch = patch.set(call, "content", content);
        }
        if has_invisible_title {
            patch = patch.set(call, "title", Value::from(title));
        }
    }
    if patch.is_empty() { Cow::Borrowed(line) } else { Cow::Owned(patch.finish().into()) }
}
