//! A permission request, from the agent's line to the service's question.

use std::{mem, sync::Arc};

use agent_tools::{Agent, HumanOnlyReason};
use approval_core::{AbortSignal, Action, Operation, Payload, Request, RequestId};

use super::{
    backlog::Cause,
    effects::NextStep,
    interpretation::{CallAnalysis, GrantBlocker},
    pending::{MAX_PENDING_COUNT, PendingRequest, Stage},
    state::Router,
};
use crate::{
    approval_mode::ApprovalMode,
    call_tracker::TrackedCall,
    json::{self, Object},
    markdown,
    permission_options::PermissionOptions,
    store_call::{Job, LogOperation, RequestKey},
    tool_call::CallState,
    wire::{self, Message, Side, SpelledId},
};

impl Router {
    pub(super) fn route_permission_request(&mut self, message: &Message<'_>) {
        let params = message.params();
        // If its session is ambiguous, the request belongs to none, so any session's Never covers it.
        let names_one_session =
            [(&message.envelope, "params"), (&params, "sessionId")].iter().all(|(object, name)| {
                object.iter().filter(|(key, _)| key.eq_ignore_ascii_case(name)).count() == 1
            });
        let session = params.get_text("sessionId").filter(|id| names_one_session && !id.is_empty());
        let session = self.get_or_create_session(session.as_deref().unwrap_or("(no session)"));
        let key = RequestKey(self.increment_counter());
        let Some(conversation) = self.sessions.get_mut(&session) else { return };
        conversation.requests.insert(key);
        let is_in_prompt = conversation.prompt_count > 0;

        let (id, signal) = (message.id().map(SpelledId::from), AbortSignal::new());
        // The agent could not distinguish the answers to two requests with one id.
        let duplicate =
            id.as_ref().and_then(|id| self.agent_ids.pending.insert(id.value.clone(), key));
        if let Some(duplicate) = duplicate {
            self.abort_request(duplicate);
        }
        let is_cancelled = self.list_ancestors(&session).any(|session| session.is_cancelled);
        if id.is_none() || duplicate.is_some() || self.is_closed || is_cancelled {
            signal.abort();
        }

        let fields = params.get_object("toolCall");
        let mut call = CallState::new(&fields.get_text("toolCallId").unwrap_or_default(), None);
        call.merge(&fields);
        let earlier = self.calls.get_mut(&session, &call.id).map(|tracked| &tracked.state);
        let awaits_update = !signal.is_aborted()
            && self.dialect.awaits_update(&call, earlier)
            && self.pending.len() < MAX_PENDING_COUNT;
        let pending = PendingRequest {
            session,
            id,
            line: message.bytes.to_vec(),
            options: PermissionOptions::parse(&params.get_array("options")),
            call,
            is_ambiguous: str::from_utf8(message.bytes).is_err()
                || !json::is_unambiguous(message.text)
                || message.method().is_none_or(|method| method != wire::PERMISSION),
            is_in_prompt,
            signal,
            ..PendingRequest::default()
        };
        self.pending.insert(key, pending);
        if awaits_update {
            self.effects.timers.push(key);
        } else {
            self.start_request(key, &fields);
        }
    }

    /// Starts a request that is still waiting, with whatever is known by now.
    pub(super) fn start_waiting_request(&mut self, key: RequestKey) {
        if let Some(PendingRequest { stage: Stage::Waiting, line, .. }) = self.pending.get(&key) {
            let text = wire::decode_line(line).into_owned();
            let envelope = Object::parse(&text).unwrap_or_default();
            self.start_request(key, &envelope.get_object("params").get_object("toolCall"));
        }
    }

    /// Determines the action, and puts the request to the service. `fields` is its `toolCall`.
    fn start_request(&mut self, key: RequestKey, fields: &Object<'_>) {
        let Some(mut pending) = self.pending.remove(&key) else { return };
        let id = pending.session.clone();
        let (call, earlier, call_event) = self.merge_request_fields(&id, fields);
        let CallAnalysis { action, blocker, reason } =
            self.analyze_call(&id, &call, earlier.as_ref(), Some(&pending.options));
        let has_single_grant = pending.options.find_grant().is_some();
        let blocker = (pending.is_ambiguous.then_some(HumanOnlyReason::Ambiguous.into()))
            .or(blocker)
            .or((!has_single_grant).then_some(GrantBlocker::NoSingleGrant))
            .or((self.pending.len() >= MAX_PENDING_COUNT).then_some(GrantBlocker::TooManyPending));
        let tool_reason = match blocker {
            Some(GrantBlocker::Tool(reason)) => Some(reason),
            _ => None,
        };
        pending.switches_mode = tool_reason == Some(HumanOnlyReason::ModeSwitch);
        pending.summary = action
            .as_ref()
            .filter(|action| action.operation != Operation::Other)
            .map(Action::summary);
        pending.has_misleading_title = self.dialect.is(Agent::Codex)
            && pending.summary.as_ref().is_some_and(|summary| *summary != call.title);
        let job = Job {
            key,
            agent: self.dialect.0,
            is_self_explanatory: matches!(
                tool_reason,
                Some(
                    HumanOnlyReason::NoAction
                        | HumanOnlyReason::ModeSwitch
                        | HumanOnlyReason::Question
                )
            ),
            accepts_remote_answer: has_single_grant && !pending.is_ambiguous && action.is_some(),
            request: Request {
                call_id: (!call.id.is_empty()).then(|| call.logged_id()),
                reason,
                action,
                agent: Some((*self.agent_name).into()),
                person_only: blocker.map(|blocker| blocker.to_string()),
                signal: Some(pending.signal.clone()),
                ..Request::new(call.tool_name())
            },
        };
        pending.is_announced |= earlier.is_some();
        self.pending.insert(key, PendingRequest { call, stage: Stage::Reviewing, ..pending });

        let is_unannounced = self.sessions.get(&id).is_some_and(|session| session.is_unannounced());
        if is_unannounced && self.is_any_session_never() {
            self.call_store(&id, LogOperation::Tighten(ApprovalMode::Never));
        }
        self.flush_inherited_inputs(&id);
        let Some(session) = self.sessions.get_mut(&id) else { return };
        session.has_open_turn = true;
        session.queue_agent_events(call_event);
        let ask = LogOperation::Ask { agent_events: session.take_agent_events(), job: job.into() };
        self.call_store_then(&id, ask, Cause::Other(Side::Agent), NextStep::AwaitDecision(key));
    }

    /// Whether the person has switched any session of theirs to Never.
    fn is_any_session_never(&self) -> bool {
        self.sessions.values().any(|session| session.is_never && !session.is_unannounced())
    }

    /// The call with the request's `fields`, the call without them, and its `tool/call` if the log lacks it.
    fn merge_request_fields(
        &mut self,
        session: &Arc<str>,
        fields: &Object<'_>,
    ) -> (CallState, Option<CallState>, Option<Payload>) {
        let call_id = fields.get_text("toolCallId").unwrap_or_default();
        let mut tracked = self.take_tracked_call(session, &call_id);
        let earlier = tracked.is_announced.then(|| tracked.state.clone());
        let mut call = tracked.state.clone();
        self.merge_call_fields(session, &mut call, fields);
        tracked.is_asked = true;
        let is_logged = mem::replace(&mut tracked.is_logged, true) || call_id.is_empty();
        self.store_tracked_call(session, tracked);
        let event = (!is_logged).then(|| Payload::ToolCall(call.to_call_event()));
        (call, earlier, event)
    }

    pub(super) fn take_tracked_call(&mut self, session: &str, call_id: &str) -> Box<TrackedCall> {
        let tracked = self.calls.remove(session, call_id);
        tracked.or_else(|| self.unannounced_calls.remove(session, call_id)).unwrap_or_else(|| {
            Box::new(TrackedCall { state: CallState::new(call_id, None), ..TrackedCall::default() })
        })
    }

    pub(super) fn store_tracked_call(&mut self, session: &Arc<str>, call: Box<TrackedCall>) {
        let tracker = if call.is_announced { &mut self.calls } else { &mut self.unannounced_calls };
        tracker.insert(session, call, |evicted_session| {
            if let Some(session) = self.sessions.get_mut(evicted_session) {
                session.has_evicted_call = true;
            }
        });
    }

    /// Folds an update, or a request's `toolCall`, into `call`.
    pub(super) fn merge_call_fields(
        &mut self,
        id: &str,
        call: &mut CallState,
        fields: &Object<'_>,
    ) {
        call.merge(fields);
        if call.name.is_none() {
            call.name = self.dialect.find_tool_name(&call.id, fields);
        }
        if self.dialect.is(Agent::ClaudeCode)
            && fields.get("rawInput").is_some()
            && let Some(session) = self.sessions.get_mut(id)
            && let Some(root) = session.directory.as_ref().or(session.setup.workspace.as_ref())
        {
            session.shell_directories.observe_call(call, root);
        }
    }

    pub(super) fn show_review_progress(&mut self, audit_id: &RequestId, model: &str) {
        let mut requests = self.pending.values_mut();
        if let Some(pending) = requests.find(|pending| pending.audit_id.as_ref() == Some(audit_id))
        {
            pending.shows_progress = true;
            pending.annotate_call(Some(&markdown::format_progress(model)), &mut self.effects);
        }
    }

    /// The requests of session `id` that satisfy `predicate`.
    pub(super) fn filter_requests(
        &self,
        id: &str,
        predicate: impl Fn(&PendingRequest) -> bool,
    ) -> Vec<RequestKey> {
        let keys = self.sessions.get(id).into_iter().flat_map(|session| &session.requests);
        keys.filter(|key| self.pending.get(key).is_some_and(&predicate)).copied().collect()
    }

    /// Cancels the requests of session `id` that satisfy `predicate`.
    pub(super) fn abort_requests(&mut self, id: &str, predicate: impl Fn(&PendingRequest) -> bool) {
        for key in self.filter_requests(id, predicate) {
            self.abort_request(key);
        }
    }

    pub(super) fn abort_request(&mut self, key: RequestKey) {
        if let Some(pending) = self.pending.get(&key) {
            pending.signal.abort();
            self.start_waiting_request(key);
            self.hold_until_settled(key, Side::Agent);
        }
    }

    /// Defers the family's lines until the request, which needs no further input, is settled.
    pub(super) fn hold_until_settled(&mut self, key: RequestKey, side: Side) {
        if let Some(pending) = self.pending.get_mut(&key).filter(|pending| pending.hold.is_none())
            && let Some(session) = self.sessions.get(&pending.session)
        {
            pending.hold = Some(self.backlogs.hold(&session.family, Cause::Other(side)));
        }
    }
}
