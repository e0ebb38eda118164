//! The selector and `/countersign`: showing a session's approval mode, and switching it.

use std::sync::Arc;

use agent_client_protocol_schema::v1::{Error, PromptResponse, StopReason};
use serde_json::json;

use super::{backlog::Cause, effects::NextStep, pending::AwaitedResponse, state::Router};
use crate::{
    agent_options::LegacySelector,
    approval_mode::{ApprovalMode, SELECTOR_ID},
    json::Json,
    markdown::escape_line,
    messages,
    store_call::{LogOperation, SessionStatus},
    wire::{self, Message, Side},
};

const USAGE: &str = "Use `/countersign auto`, `ask`, `never` or `status`.";

impl Router {
    /// Handles `session/set_config_option`. Returns the response to await, if the agent got the request.
    pub(super) fn route_set_option(&mut self, message: &Message<'_>) -> Option<AwaitedResponse> {
        let params = message.params();
        let (Some(request_id), Some(id), Some(option)) =
            (message.id(), params.get_text("sessionId"), params.get_text("configId"))
        else {
            self.effects.send(Side::Agent, message.bytes);
            return None;
        };
        let (raw_id, value) = (request_id.raw(), params.get_text("value").unwrap_or_default());
        if option == SELECTOR_ID {
            let error = match (self.find_session_id(&id), ApprovalMode::parse(&value)) {
                (Some(id), Some(mode)) => {
                    let step = NextStep::AnswerSelector { raw_id: raw_id.to_owned(), mode };
                    self.switch_mode(&id, mode, step);
                    return None;
                }
                (None, _) => "There is no such session: open or load it first.",
                (_, None) => "Choose auto, ask or never.",
            };
            self.effects
                .send(Side::Client, wire::format_error(raw_id, Error::invalid_params(), error));
            return None;
        }
        let session = self.sessions.get(&*id);
        let Some(selector) = session.and_then(|session| session.options.find_translated(&option))
        else {
            self.effects.send(Side::Agent, message.bytes);
            return Some(AwaitedResponse::SetOption(id.into()));
        };
        let params = json!({ "sessionId": id, selector.parameter: value });
        self.effects.send(Side::Agent, wire::format_request(raw_id, selector.method, params));
        let (session, value) = (id.into(), value.into());
        Some(AwaitedResponse::SetLegacy { session, selector, value, is_translated: true })
    }

    /// Handles `/countersign ARGUMENT`, which the agent never receives.
    pub(super) fn run_slash_command(&mut self, id: &Arc<str>, raw_id: &str, argument: &str) {
        let mode = ApprovalMode::parse(argument);
        let step = NextStep::AnswerCommand { raw_id: raw_id.to_owned(), mode };
        match mode {
            Some(mode) => self.switch_mode(id, mode, step),
            None if argument.is_empty() || argument.eq_ignore_ascii_case("status") => {
                let open = LogOperation::Open { reopen: false };
                self.call_store_then(id, open, Cause::Other(Side::Client), step);
            }
            None => self.send_command_reply(id, raw_id, &format!("Nothing was changed. {USAGE}")),
        }
    }

    fn switch_mode(&mut self, id: &Arc<str>, mode: ApprovalMode, step: NextStep) {
        // A subagent has no selector of its own, and an unannounced session may be a subagent.
        let mut followers = self.list_session_tree(id).split_off(1);
        if mode == ApprovalMode::Never {
            let unannounced = self.sessions.iter().filter(|(_, session)| session.is_unannounced());
            followers.extend(unannounced.map(|(id, _)| id.clone()));
            if let Some(session) = self.sessions.get_mut(id) {
                session.is_never = true;
            }
        }
        for follower in followers {
            self.call_store(&follower, LogOperation::Tighten(mode));
        }
        self.call_store_then(id, LogOperation::Switch(mode), Cause::UserInput, step);
    }

    /// The outcome of a switch to `mode`. One that tightens is in force even if it is not logged.
    fn check_switch(
        &mut self,
        id: &str,
        mode: ApprovalMode,
        error: Option<&str>,
    ) -> Result<(), String> {
        let Some(cause) = error else { return Ok(()) };
        let status = self.sessions.get(id).and_then(|session| session.status.as_ref());
        if mode == ApprovalMode::Auto || status.is_none_or(|status| status.own_mode != mode) {
            return Err(format!(
                "The switch failed, because the audit log cannot be written: {cause}"
            ));
        }
        let warning =
            format!("{} is in force, but the audit log cannot be written: {cause}", mode.name());
        self.effects.warn(&warning);
        self.effects.send(Side::Client, messages::format_notice(id, &warning));
        Ok(())
    }

    pub(super) fn answer_selector(
        &mut self,
        id: &str,
        raw_id: &str,
        mode: ApprovalMode,
        error: Option<&str>,
    ) {
        let response = match self.check_switch(id, mode, error) {
            Ok(()) => {
                let options = self.format_options(id);
                wire::format_response(raw_id, format_args!("{{\"configOptions\":{options}}}"))
            }
            Err(message) => wire::format_error(raw_id, Error::internal_error(), message),
        };
        self.effects.send(Side::Client, response);
    }

    pub(super) fn answer_slash_command(
        &mut self,
        id: &str,
        raw_id: &str,
        mode: Option<ApprovalMode>,
        error: Option<&str>,
    ) {
        let status = self.sessions.get(id).and_then(|session| session.status.as_ref());
        let description = status.map(|status| format_status(status, error)).unwrap_or_default();
        let reply = match mode.map(|mode| self.check_switch(id, mode, error)) {
            Some(Ok(())) => {
                self.send_options(id);
                description
            }
            Some(Err(message)) => escape_line(&message),
            None => format!("{description}\n\n{USAGE}"),
        };
        self.send_command_reply(id, raw_id, &reply);
    }

    fn send_command_reply(&mut self, id: &str, raw_id: &str, text: &str) {
        let result = json!(PromptResponse::new(StopReason::EndTurn));
        self.effects.send(Side::Client, messages::format_agent_message(id, text));
        self.effects.send(Side::Client, wire::format_response(raw_id, result));
    }

    pub(super) fn set_status(&mut self, id: &str, status: SessionStatus) {
        if let Some(session) = self.sessions.get_mut(id) {
            session.is_never = status.own_mode == ApprovalMode::Never;
            session.status = Some(status);
        }
    }

    /// The session's whole `configOptions` array, which the caller must send to the client.
    pub(super) fn format_options(&mut self, id: &str) -> String {
        let Some(session) = self.sessions.get_mut(id) else { return "[]".to_owned() };
        let status = session.status.as_ref();
        session.shown_mode = status.map(|status| status.mode);
        let selector = status
            .map(|status| status.mode.build_selector(status.blocker.as_deref(), &status.details));
        session.options.format_list(selector)
    }

    /// Updates the editor's selector if the settings have changed what it should show.
    pub(super) fn refresh_selector(&mut self, id: &str) {
        if let Some(session) = self.sessions.get(id)
            && let Some((shown_mode, status)) = session.shown_mode.zip(session.status.as_ref())
            && shown_mode != status.mode
        {
            self.send_options(id);
        }
    }

    pub(super) fn send_options(&mut self, id: &str) {
        let update = messages::format_options_update(id, &self.format_options(id));
        self.effects.send(Side::Client, update);
    }

    /// Relays a message in which the agent replaces its options with `list`.
    pub(super) fn relay_options(&mut self, id: &str, message: &Message<'_>, list: Json<'_>) {
        let Some(session) = self.sessions.get_mut(id).filter(|_| list.is_array()) else {
            return self.effects.send(Side::Client, message.bytes);
        };
        session.options.replace_list(list);
        // A subagent has no selector, and a session that is loading gets it with its response.
        if session.parent().is_none() && session.status.is_some() {
            let line = message.start_patch().replace(list, self.format_options(id)).finish();
            self.effects.send(Side::Client, line);
        } else {
            self.effects.send(Side::Client, message.bytes);
        }
        self.report_model(id);
    }

    /// Records a new mode or model, and returns whether the editor's options changed.
    pub(super) fn set_legacy_value(
        &mut self,
        id: &str,
        selector: &LegacySelector,
        value: &str,
    ) -> bool {
        let session = self.sessions.get_mut(id);
        let changed =
            session.is_some_and(|session| session.options.set_legacy_value(selector, value));
        self.report_model(id);
        changed
    }

    /// Says, once for each mode of a session, that the agent's mode keeps calls from Countersign.
    pub(super) fn report_bypassing_mode(&mut self, id: &str) {
        let mode = self.sessions.get(id).and_then(|session| session.options.mode.as_deref());
        if let Some(mode) = mode
            && let Some((calls, asking_mode)) = self.dialect.find_bypass(mode)
        {
            let notice = format!(
                "in its `{mode}` mode the agent decides about {calls} itself, so your rules, Never and the judge do not apply to them. Switch it to `{asking_mode}` to have them reviewed."
            );
            self.send_bypass_notice(id, notice);
        }
    }

    pub(super) fn send_bypass_notice(&mut self, id: &str, notice: String) {
        if let Some(session) = self.sessions.get_mut(id)
            && !session.shown_bypass_notices.contains(&notice)
        {
            self.effects.send(Side::Client, messages::format_notice(id, &notice));
            session.shown_bypass_notices.insert(notice);
        }
    }
}

fn format_status(status: &SessionStatus, error: Option<&str>) -> String {
    let log = match &status.log_id {
        Some(id) => format!("Decisions are logged as session {id}."),
        None => format!("The audit log cannot be opened: {}", error.unwrap_or("unknown error")),
    };
    let (name, description) = (status.mode.name(), status.mode.description());
    let heading = format!("Countersign is on **{name}** in this session. {description}");
    let details = status.blocker.iter().chain(&status.details).chain([&log]);
    [heading]
        .into_iter()
        .chain(details.map(|line| escape_line(line)))
        .collect::<Vec<_>>()
        .join("\n\n")
}
