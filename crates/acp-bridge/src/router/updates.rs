//! The agent's `session/update` notifications, which are nearly all of the traffic.

use std::{mem, sync::Arc};

use agent_tools::Agent;
use approval_core::Payload;
use serde_json::json;

use super::{pending::Stage, state::Router};
use crate::{
    agent_options::MODE,
    call_tracker::TrackedCall,
    json::Object,
    messages,
    tool_call::{CallState, ToolKind},
    wire::{Message, Side},
};

/// Past this size, a finished call's content is not sent again just to keep the decision's note.
const MAX_REANNOTATED_BYTES: usize = 64 << 10;

/// OpenCode has no permission modes, and by default it asks about nothing in the workspace.
const OPENCODE_BYPASS_NOTICE: &str = "OpenCode runs what its own `permission` setting allows without asking, so your rules, Never and the judge do not apply to those calls. Set `bash` and `edit` to `ask` in `opencode.json` to have them reviewed.";

impl Router {
    pub(super) fn route_update(&mut self, message: &Message<'_>, id: &str, update: &Object<'_>) {
        let kind = update.get_text("sessionUpdate").unwrap_or_default();
        match &*kind {
            "config_option_update" if let Some(list) = update.get("configOptions") => {
                return self.relay_options(id, message, list);
            }
            "available_commands_update"
                if let Some(list) =
                    update.get("availableCommands").filter(|list| list.is_array()) =>
            {
                let patch =
                    message.start_patch().append(list, json!(messages::build_slash_command()));
                return self.effects.send(Side::Client, patch.finish());
            }
            _ => self.effects.send(Side::Client, message.bytes),
        }
        let Some(id) = self.find_session_id(id) else { return };
        match &*kind {
            "agent_message_chunk" => self.record_chunk(&id, update),
            "tool_call" | "tool_call_update" => self.record_tool_update(&id, update),
            "subagent_update" => self.update_subagent(&id, update),
            "session_message" => self.record_agent_message(&id, update),
            "current_mode_update" if let Some(mode) = update.get_text("currentModeId") => {
                self.set_agent_mode(&id, &mode)
            }
            _ => {}
        }
    }

    fn set_agent_mode(&mut self, id: &str, mode: &str) {
        if self.set_legacy_value(id, &MODE, mode) {
            self.send_options(id);
        }
    }

    fn record_chunk(&mut self, id: &Arc<str>, update: &Object<'_>) {
        let text = update.get_object("content").get("text");
        let Some((session, text)) = self.sessions.get_mut(id).zip(text) else { return };
        let expects_mode = mem::take(&mut session.expects_mode);
        let escaped = text.raw().strip_prefix('"').and_then(|raw| raw.strip_suffix('"'));
        if let Some(escaped) = escaped.filter(|_| session.is_recording()) {
            let message_id = update.get_text("messageId");
            let is_new_message = session.message.message_id.as_deref() != message_id.as_deref();
            if is_new_message {
                session.queue_agent_events([]);
                session.message.message_id = message_id.map(String::from);
            }
            session.message.push(escaped.as_bytes());
            if is_new_message {
                self.mark_dirty(id);
            }
        }
        // The model could write the same words, so they count only when a switch is expected.
        if expects_mode
            && let Some(text) = text.to_text()
            && let Some(mode) = self.dialect.find_announced_mode(&text)
        {
            self.set_agent_mode(id, mode);
        }
    }

    fn record_tool_update(&mut self, id: &Arc<str>, update: &Object<'_>) {
        let Some(call_id) = update.get_text("toolCallId") else { return };
        let mut tracked = self.take_tracked_call(id, &call_id);
        tracked.is_announced = true;
        let previous = tracked.is_asked.then(|| tracked.state.clone());
        self.merge_call_fields(id, &mut tracked.state, update);
        // What was judged must be what runs.
        let has_changed =
            previous.is_some_and(|previous| has_other_command(&previous, &tracked.state));

        let status = update.get_text("status").unwrap_or_default();
        let is_finished = matches!(&*status, "completed" | "failed");
        self.queue_call_events(id, &mut tracked, update, &status);
        if is_finished {
            self.finish_call(id, &tracked, update, &status);
        } else {
            let ready = self.filter_requests(id, |pending| {
                matches!(pending.stage, Stage::Waiting)
                    && self.dialect.is(Agent::OpenCode)
                    && pending.call.id == tracked.state.id
                    && !self.dialect.awaits_update(&pending.call, Some(&tracked.state))
            });
            self.store_tracked_call(id, tracked);
            ready.into_iter().for_each(|key| self.start_waiting_request(key));
        }
        if has_changed {
            self.abort_requests(id, |pending| *pending.call.id == *call_id);
        }
    }

    fn queue_call_events(
        &mut self,
        id: &Arc<str>,
        call: &mut TrackedCall,
        update: &Object<'_>,
        status: &str,
    ) {
        let Some(session) = self.sessions.get(id) else { return };
        if session.is_replaying {
            (call.is_logged, call.is_observed) = (true, true);
            return;
        }
        let is_finished = matches!(status, "completed" | "failed");
        call.is_started |= status == "in_progress";
        let has_input = call.state.raw_input.as_deref().is_some_and(|input| input != "{}");
        let is_recorded = session.is_recording() || call.is_asked;
        let mut events = Vec::new();
        if (is_finished || status == "in_progress" && has_input)
            && !mem::replace(&mut call.is_logged, true)
            && is_recorded
        {
            events.push(Payload::ToolCall(call.state.to_call_event()));
        }
        // Between prompts too: a background task's call still changes the workspace.
        let is_live = is_recorded || session.has_prompted;
        if is_finished && is_live && !call.is_asked && !call.is_observed {
            events.push(self.build_observation(id, &call.state));
        }
        if is_finished && is_recorded {
            let result = call.state.to_result_event(update.get("rawOutput"), status == "failed");
            events.push(Payload::ToolResult(result));
        }
        if let Some(session) = self.sessions.get_mut(id).filter(|_| !events.is_empty()) {
            session.queue_agent_events(events);
            self.mark_dirty(id);
        }
    }

    fn finish_call(&mut self, id: &str, call: &TrackedCall, update: &Object<'_>, status: &str) {
        let Some(session) = self.sessions.get_mut(id) else { return };
        let state = &call.state;
        if self.dialect.is(Agent::ClaudeCode)
            && status == "completed"
            && update.get_object("_meta").get_object("claudeCode").get("parentToolUseId").is_none()
            && let Some(root) = session.directory.as_ref().or(session.setup.workspace.as_ref())
        {
            session.shell_directories.confirm_call(state, root);
        }
        if self.dialect.is(Agent::OpenCode)
            && status == "completed"
            && !call.is_asked
            && session.is_recording()
            && matches!(state.kind, ToolKind::Execute | ToolKind::Edit)
        {
            self.send_bypass_notice(id, OPENCODE_BYPASS_NOTICE.to_owned());
        }
        if call.note.is_some() && state.byte_count() <= MAX_REANNOTATED_BYTES {
            let (content, note) = (state.raw_content.as_deref(), call.note.as_deref());
            self.effects
                .send(Side::Client, messages::format_annotation(id, &state.id, content, note));
        }
    }
}

fn has_other_command(previous: &CallState, current: &CallState) -> bool {
    previous.raw_input != current.raw_input
        && previous.find_command().zip(current.find_command()).is_some_and(|(old, new)| old != new)
}
