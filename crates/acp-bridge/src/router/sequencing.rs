//! Keeps each family's lines in order: defers those that arrive while it is held.

use std::sync::Arc;

use super::{
    backlog::{Alias, Cause, Deferred},
    pending::{AwaitedResponse, Stage},
    state::Router,
};
use crate::{
    json::Object,
    wire::{self, Id, Message, Side},
};

impl Router {
    /// Defers the update in `line` if the family of session `id` is held. Returns whether it did.
    pub(super) fn defer_update(&mut self, line: &[u8], id: &str, update: &Object<'_>) -> bool {
        if self.backlogs.is_empty() {
            return false;
        }
        let family = self.find_family(id);
        if !self.backlogs.is_held(&family) {
            return false;
        }
        let is_subagent = update.get_text("sessionUpdate").as_deref() == Some("subagent_update");
        let child = update.get_text("sessionId").filter(|_| is_subagent);
        let deferred = Deferred::Line(Side::Agent, line.to_vec());
        let alias = child.map(|child| Alias::Session(child.into()));
        self.backlogs.defer(&family, deferred, Cause::Other(Side::Agent), alias);
        true
    }

    /// Defers `message` if the family that it belongs to is held. Returns whether it did.
    pub(super) fn defer_message(&mut self, from: Side, message: &Message<'_>) -> bool {
        if self.backlogs.is_empty() {
            return false;
        }
        let (method, params, id) = (message.method(), message.params(), message.id().map(Id::from));
        let family = match method.as_deref() {
            Some(wire::UPDATE) if from == Side::Agent && id.is_none() => {
                let session = params.get_text("sessionId").unwrap_or_default();
                return self.defer_update(message.bytes, &session, &params.get_object("update"));
            }
            Some(wire::CANCEL_REQUEST) => params
                .get_nullable("requestId")
                .and_then(|id| self.find_request_family(from, id.into())),
            Some(_) => params.get_text("sessionId").map(|session| self.find_family(&session)),
            None => id.clone().and_then(|id| self.find_response_family(from, id, message)),
        };
        let Some(family) = family.filter(|family| self.backlogs.is_held(family)) else {
            return false;
        };

        let is_user_input = from == Side::Client
            && match method.as_deref() {
                Some(method) => [wire::PROMPT, wire::STEERING, wire::SET_OPTION].contains(&method),
                None => id.as_ref().is_some_and(|id| self.find_form(id).is_some()),
            };
        if from == Side::Client
            && let Some(method) = &method
            && let Some(session) = self.find_cancelled_session(method, &params)
        {
            self.abort_reviews(&session);
        }
        let cause = if is_user_input { Cause::UserInput } else { Cause::Other(from) };
        let alias = id.filter(|_| method.is_some()).map(|id| Alias::Request(from, id));
        self.backlogs.defer(&family, Deferred::Line(from, message.bytes.to_vec()), cause, alias);
        true
    }

    /// Stops the reviews in the tree of session `id` now, so that no grant overtakes a deferred cancellation.
    fn abort_reviews(&self, id: &Arc<str>) {
        for session in self.list_session_tree(id) {
            let keys =
                self.filter_requests(&session, |pending| matches!(pending.stage, Stage::Reviewing));
            let requests = keys.iter().filter_map(|key| self.pending.get(key));
            requests.for_each(|pending| pending.signal.abort());
        }
    }

    fn find_family(&self, id: &str) -> Arc<str> {
        let find_known_family = |id: &str| match self.sessions.get(id) {
            Some(session) => Some(&session.family),
            None => self.backlogs.find_family(&Alias::Session(id.into())),
        };
        let family = find_known_family(id)
            .or_else(|| find_known_family(self.dialect.find_parent_session(id)?));
        family.cloned().unwrap_or_else(|| id.into())
    }

    fn find_response_family(&self, from: Side, id: Id, response: &Message<'_>) -> Option<Arc<str>> {
        if from == Side::Client {
            let pending = self.agent_ids.forwarded.get(&id).and_then(|key| self.pending.get(key));
            let session = pending.map(|pending| &pending.session);
            return Some(
                self.find_family(session.or(self.find_form(&id).map(|form| &form.session))?),
            );
        }
        if let Some(AwaitedResponse::Create(..)) = self.awaited.get(&id) {
            return Some(self.find_family(&response.result()?.to_object().get_text("sessionId")?));
        }
        self.find_request_family(Side::Client, id)
    }

    /// The family of the request `id` that `sender` made.
    fn find_request_family(&self, sender: Side, id: Id) -> Option<Arc<str>> {
        let session = match sender {
            Side::Client => self.awaited.get(&id).and_then(AwaitedResponse::session),
            Side::Agent => {
                let pending = self.agent_ids.pending.get(&id).and_then(|key| self.pending.get(key));
                pending.map(|pending| &pending.session)
            }
        };
        let family = session.map(|session| self.find_family(session));
        family.or_else(|| self.backlogs.find_family(&Alias::Request(sender, id)).cloned())
    }
}
