//! The client's requests, and the agent's responses to them.

use std::sync::Arc;

use agent_tools::Agent;
use approval_core::{EndReason, text::clip};

use super::{
    backlog::Cause,
    conversation::SessionSetup,
    effects::{HostCall, NextStep},
    pending::AwaitedResponse,
    sessions::parse_setup,
    state::Router,
};
use crate::{
    agent_options::{MODE, MODEL},
    dialect::Dialect,
    json::{Json, Object, Patch},
    messages,
    store_call::{LogOperation, Origin},
    wire::{self, Id, Message, Side},
};

/// Version 2 is a draft, and its requests and turns have other shapes.
const PROTOCOL_VERSION: u8 = 1;

impl Router {
    pub(super) fn route_client_request(&mut self, method: &str, message: &Message<'_>) {
        let awaited = match method {
            "initialize" => Some(self.route_initialize(message)),
            wire::PROMPT => self.route_prompt(message),
            wire::SET_OPTION => self.route_set_option(message),
            wire::STEERING => return self.route_steering(message),
            _ => {
                self.effects.send(Side::Agent, message.bytes);
                self.observe_client_request(method, message)
            }
        };
        // With its id reused, an earlier prompt has no response of its own to end it.
        if let Some((id, awaited)) = message.id().zip(awaited)
            && let Some(AwaitedResponse::Prompt(session)) = self.awaited.insert(id.into(), awaited)
        {
            self.finish_prompt(&session, None, b"");
        }
    }

    /// Handles a request that is relayed unchanged. Returns the response to await, if it matters here.
    fn observe_client_request(
        &mut self,
        method: &str,
        message: &Message<'_>,
    ) -> Option<AwaitedResponse> {
        let params = message.params();
        let session = params.get_text("sessionId").map(Arc::<str>::from);
        if let Some(cancelled) = self.find_cancelled_session(method, &params) {
            self.cancel_session(&cancelled);
        }
        match method {
            "session/new" => Some(AwaitedResponse::Create(Origin::New, parse_setup(&params))),
            "session/fork" => {
                let parent = session?;
                let key = self.sessions.get(&parent).map(|parent| parent.log);
                Some(AwaitedResponse::Create(Origin::ForkOf(parent, key), parse_setup(&params)))
            }
            "session/load" | "session/resume" if message.id().is_some() => {
                let (id, setup) =
                    (self.insert_session(&session?, Origin::Reopened), parse_setup(&params));
                let session = self.sessions.get_mut(&id)?;
                session.is_replaying = true;
                // A replayed `cd` may still hold, and it starts from here.
                session.directory.clone_from(&setup.workspace);
                Some(AwaitedResponse::Reopen(id, setup))
            }
            "session/close" | "session/delete" => session.map(AwaitedResponse::Close),
            "providers/set" | "authenticate" => {
                if method == "providers/set" || params.get("_meta").is_some() {
                    self.effects.host_calls.push(HostCall::Rerouted);
                }
                None
            }
            _ => {
                let selector =
                    [&MODE, &MODEL].into_iter().find(|selector| selector.method == method)?;
                let value = params.get_text(selector.parameter)?.into();
                Some(AwaitedResponse::SetLegacy {
                    session: session?,
                    selector,
                    value,
                    is_translated: false,
                })
            }
        }
    }

    /// The session whose work the client's request stops, if there is one.
    pub(super) fn find_cancelled_session(
        &self,
        method: &str,
        params: &Object<'_>,
    ) -> Option<Arc<str>> {
        match method {
            wire::CANCEL_SESSION | "session/close" | "session/delete" => {
                self.find_session_id(&params.get_text("sessionId")?)
            }
            // The id is one of the client's own, even if a permission request has the same.
            wire::CANCEL_REQUEST => {
                match self.awaited.get(&params.get_nullable("requestId")?.into())? {
                    AwaitedResponse::Prompt(id) => Some(id.clone()),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn route_initialize(&mut self, message: &Message<'_>) -> AwaitedResponse {
        let is_newer = |version: &Json<'_>| {
            version.raw().parse().is_ok_and(|version: f64| version > PROTOCOL_VERSION.into())
        };
        match message.params().get("protocolVersion").filter(is_newer) {
            Some(version) => {
                let line = message.start_patch().replace(version, PROTOCOL_VERSION).finish();
                self.effects.send(Side::Agent, line);
            }
            None => self.effects.send(Side::Agent, message.bytes),
        }
        AwaitedResponse::Initialize
    }

    pub(super) fn route_agent_response(&mut self, message: &Message<'_>) {
        use AwaitedResponse::{
            Close, Create, Feedback, Initialize, Prompt, Reopen, SetLegacy, SetOption,
        };
        let awaited = message.id().and_then(|id| self.awaited.remove(&Id::from(id)));
        match (awaited, message.result()) {
            (Some(Initialize), Some(result)) => self.identify_agent(result),
            (Some(Create(origin, setup)), Some(result)) => {
                if let Some(id) = result.to_object().get_text("sessionId") {
                    return self.open_session(&id, origin, setup, message, result);
                }
            }
            (Some(Reopen(id, setup)), Some(result)) => {
                return self.open_session(&id, Origin::Reopened, setup, message, result);
            }
            (Some(Reopen(id, _)), None) => {
                if let Some(session) = self.sessions.get_mut(&id) {
                    session.is_replaying = false;
                    if session.is_unannounced() {
                        return self.close_session(&id, message);
                    }
                }
            }
            (Some(Prompt(id)), result) => return self.finish_prompt(&id, result, message.bytes),
            (Some(SetOption(id)), Some(result)) => {
                if let Some(list) = result.to_object().get("configOptions") {
                    return self.relay_options(&id, message, list);
                }
            }
            (Some(SetLegacy { session, selector, value, is_translated }), Some(result)) => {
                let has_changed = self.set_legacy_value(&session, selector, &value);
                if is_translated {
                    let options = self.format_options(&session);
                    let line = message.start_patch().set(result, "configOptions", options).finish();
                    return self.effects.send(Side::Client, line);
                } else if has_changed {
                    self.send_options(&session);
                }
            }
            (Some(Close(id)), Some(_)) if self.sessions.contains_key(&id) => {
                return self.close_session(&id, message);
            }
            (Some(Feedback(id, text)), result) => {
                let outcome = result.and_then(|result| result.to_object().get_text("outcome"));
                if outcome.as_deref() != Some("injected") {
                    self.queue_feedback(&id, text);
                }
                return;
            }
            _ => {}
        }
        self.effects.send(Side::Client, message.bytes);
    }

    fn identify_agent(&mut self, result: Json<'_>) {
        if let Some(name) = result.to_object().get_object("agentInfo").get_text("name") {
            self.dialect = Dialect::from_agent_name(&name);
            self.agent_name = clip(&name, 256).into();
        }
        self.effects.host_calls.push(HostCall::AgentIs(self.agent_name.clone()));
    }

    /// The agent has opened a session. Its `response` is relayed once the log is open.
    fn open_session(
        &mut self,
        id: &str,
        origin: Origin,
        setup: SessionSetup,
        response: &Message<'_>,
        result: Json<'_>,
    ) {
        let mut shell_directories = None;
        if let Origin::ForkOf(parent, _) = &origin {
            shell_directories =
                self.sessions.get(parent).map(|parent| parent.shell_directories.clone());
        }
        let id = self.insert_session(id, origin.clone());
        let Some(session) = self.sessions.get_mut(&id) else { return };
        let reopen = session.has_log_failed && session.is_idle();
        if reopen || session.status.as_ref().is_none_or(|status| status.log_id.is_none()) {
            (session.origin, session.has_log_failed) = (origin, false);
        }
        if let Some(shell_directories) = shell_directories {
            session.shell_directories = shell_directories;
        }
        (session.setup, session.is_replaying, session.has_prompted) = (setup, false, false);
        session.options.read_open_response(&result.to_object());
        self.register_log(&id);
        let step = NextStep::RelayOpenResponse(response.bytes.to_vec());
        self.call_store_then(&id, LogOperation::Open { reopen }, Cause::Other(Side::Agent), step);
    }

    /// Sends the response that opened session `id` to the client, with the selector.
    pub(super) fn relay_open_response(&mut self, id: &str, line: &[u8], error: Option<&str>) {
        if let Some(cause) = error {
            self.effects
                .warn(&format!("requests will be refused until the audit log opens: {cause}"));
        }
        let text = wire::decode_line(line);
        let mut patch = Patch::new(&text);
        if let Some(result) = Object::parse(&text).unwrap_or_default().get_nullable("result") {
            patch = patch.set(result, "configOptions", self.format_options(id));
        }
        self.effects.send(Side::Client, patch.finish());
        // Editors refuse a slash command that is not listed, and dsh sends no list to extend.
        if self.dialect.is(Agent::Dsh) {
            self.effects.send(Side::Client, messages::format_commands_update(id));
        }
    }

    /// Closes the logs of session `id` and its subagents. `response` is relayed after that, so that
    /// another process can open them as soon as the client has it.
    fn close_session(&mut self, id: &Arc<str>, response: &Message<'_>) {
        for member in self.list_session_tree(id).iter().rev() {
            self.abort_requests(member, |_| true);
            if member == id {
                self.abandon_turn(id, EndReason::Aborted);
                let step = NextStep::Relay(Side::Client, response.bytes.to_vec());
                self.call_store_then(id, LogOperation::Close, Cause::Other(Side::Agent), step);
                self.sessions.remove(id);
            } else {
                self.remove_session(member, EndReason::Aborted);
            }
        }
    }
}
