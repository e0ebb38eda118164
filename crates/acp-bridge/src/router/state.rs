//! The router's state, and how it requests store calls.

use std::{
    collections::{HashMap, VecDeque},
    mem,
    path::PathBuf,
    sync::Arc,
};

use approval_core::EndReason;

use super::{
    backlog::{Backlogs, Cause},
    conversation::Conversation,
    effects::{Continuation, Effects, NextStep, StoreCall},
    pending::{AgentRequestIds, AwaitedResponse, PendingRequest},
};
use crate::{
    call_tracker::CallTracker,
    dialect::Dialect,
    form::Form,
    host::{Config, Notices},
    store_call::{LogOperation, RequestKey},
    wire::{Id, Side},
};

#[derive(Default)]
pub struct Router {
    pub(super) agent_name: Arc<str>,
    pub(super) agent_directory: PathBuf,
    pub(super) home_directory: Option<PathBuf>,
    pub(super) notices: Notices,
    pub(super) dialect: Dialect,
    pub(super) effects: Effects,
    pub(super) backlogs: Backlogs,
    pub(super) sessions: foldhash::HashMap<Arc<str>, Conversation>,
    /// The sessions that have agent events to write once the current input is routed.
    pub(super) dirty_sessions: Vec<Arc<str>>,
    pub(super) calls: CallTracker,
    /// Calls that only a request has named. They are apart so that they evict no announced call.
    pub(super) unannounced_calls: CallTracker,
    pub(super) awaited: HashMap<Id, AwaitedResponse>,
    /// The forms that the client has yet to answer, newest first.
    pub(super) forms: VecDeque<(Id, Form)>,
    pub(super) pending: HashMap<RequestKey, PendingRequest>,
    pub(super) agent_ids: AgentRequestIds,
    /// The source of request keys, log keys and use counts.
    counter: u64,
    /// One side has disconnected, so no request can be answered.
    pub(super) is_closed: bool,
}

impl Router {
    pub fn new(config: &Config, home_directory: Option<PathBuf>) -> Self {
        Self {
            agent_name: config.agent_name.as_str().into(),
            agent_directory: config.agent_folder.clone(),
            home_directory,
            notices: config.notices.clone(),
            ..Self::default()
        }
    }

    /// Whether a line from `side` is deferred, or waits for a store call.
    pub fn has_held_lines(&self, side: Side) -> bool {
        self.backlogs.has_lines_from(side)
    }

    pub fn deferred_byte_count(&self) -> usize {
        self.backlogs.byte_count()
    }

    pub(super) fn increment_counter(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    /// The router's own copy of `id`, if it tracks that session.
    pub(super) fn find_session_id(&self, id: &str) -> Option<Arc<str>> {
        self.sessions.get_key_value(id).map(|(id, _)| id.clone())
    }

    /// Requests `operation` on the log of session `id`. Nothing waits for it.
    pub(super) fn call_store(&mut self, id: &str, operation: LogOperation) {
        self.push_store_call(id, operation, None);
    }

    /// Requests `operation`, and holds the session's family until `step` has run with the reply.
    pub(super) fn call_store_then(
        &mut self,
        id: &Arc<str>,
        operation: LogOperation,
        cause: Cause,
        step: NextStep,
    ) {
        if let Some(session) = self.sessions.get(id) {
            let hold = self.backlogs.hold(&session.family, cause);
            let continuation = Continuation { session: id.clone(), hold, step };
            self.push_store_call(id, operation, Some(continuation));
        }
    }

    fn push_store_call(
        &mut self,
        id: &str,
        operation: LogOperation,
        continuation: Option<Continuation>,
    ) {
        if let Some(Conversation { family, log, .. }) = self.sessions.get(id) {
            let call = StoreCall { family: family.clone(), log: *log, operation, continuation };
            self.effects.store_calls.push(call);
        }
    }

    /// Schedules a write of the queued agent events of session `id`.
    pub(super) fn mark_dirty(&mut self, id: &Arc<str>) {
        if self.dirty_sessions.last() != Some(id) {
            self.dirty_sessions.push(id.clone());
        }
    }

    /// Writes the events of one input together, since a write for each would cost more than relaying it.
    pub(super) fn flush_dirty_sessions(&mut self) {
        while let Some(id) = self.dirty_sessions.pop() {
            if let Some(session) = self.sessions.get_mut(&id)
                && !session.agent_events.is_empty()
            {
                let agent_events = mem::take(&mut session.agent_events);
                self.call_store(&id, LogOperation::Append { agent_events });
            }
        }
    }

    /// The operation that ends the turn of session `id`, unless a prompt or a request still needs it.
    pub(super) fn build_turn_end(&mut self, id: &str) -> Option<LogOperation> {
        let session = self.sessions.get_mut(id).filter(|session| session.is_idle())?;
        let reason = mem::replace(&mut session.end_reason, EndReason::Completed);
        let agent_events = session.take_agent_events();
        (mem::take(&mut session.has_open_turn) || !agent_events.is_empty())
            .then_some(LogOperation::EndTurn { agent_events, reason })
    }

    pub(super) fn end_turn_if_idle(&mut self, id: &str) {
        if let Some(operation) = self.build_turn_end(id) {
            self.call_store(id, operation);
        }
    }
}
