//! The ACP messages that the proxy originates, built from the protocol's schema types.

use agent_client_protocol_schema::v1::{
    AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, ConfigOptionUpdate,
    ContentBlock, ContentChunk, RequestPermissionOutcome, RequestPermissionResponse,
    SelectedPermissionOutcome, SessionNotification, SessionUpdate, ToolCall, ToolCallContent,
    ToolCallUpdate, ToolCallUpdateFields, ToolKind, UnstructuredCommandInput,
};
use serde_json::{Value, json};

use crate::{
    approval_mode::SELECTOR_ID,
    json::{self, Object, Patch},
    markdown, wire,
};

fn format_update(session: &str, update: SessionUpdate) -> String {
    let params = SessionNotification::new(session.to_owned(), update);
    wire::format_notification(wire::UPDATE, json!(params))
}

/// An update whose member `key` is `raw_value`, which holds the agent's own JSON. The schema types
/// would drop the members that they do not know.
fn format_update_with(session: &str, update: SessionUpdate, key: &str, raw_value: &str) -> String {
    let line = format_update(session, update);
    match Object::parse(&line).unwrap_or_default().get_object("params").get("update") {
        Some(update) => Patch::new(&line).set(update, key, raw_value).finish(),
        None => line,
    }
}

/// `text`, as a chunk of the agent's message.
pub fn format_agent_message(session: &str, text: &str) -> String {
    format_update(session, SessionUpdate::AgentMessageChunk(ContentChunk::new(text.into())))
}

/// A sentence of Countersign's that interrupts the agent's message.
pub fn format_notice(session: &str, text: &str) -> String {
    let text = format!("\n\nCountersign: {}\n\n", markdown::escape_line(text));
    format_agent_message(session, &text)
}

pub fn format_tool_call(session: &str, call_id: &str, title: &str, kind: ToolKind) -> String {
    let call = ToolCall::new(call_id.to_owned(), title).kind(kind);
    format_update(session, SessionUpdate::ToolCall(call))
}

/// An update replaces a call's content, so it repeats the agent's `raw_content` before `note`.
pub fn format_annotation(
    session: &str,
    call_id: &str,
    raw_content: Option<&str>,
    note: Option<&str>,
) -> String {
    let update = ToolCallUpdate::new(call_id.to_owned(), ToolCallUpdateFields::new());
    let content = json::extend_array(raw_content, note.map(build_call_content));
    format_update_with(session, SessionUpdate::ToolCallUpdate(update), "content", &content)
}

pub fn format_options_update(session: &str, raw_options: &str) -> String {
    let update = SessionUpdate::ConfigOptionUpdate(ConfigOptionUpdate::new(Vec::new()));
    format_update_with(session, update, "configOptions", raw_options)
}

/// A list of commands that holds only `/countersign`.
pub fn format_commands_update(session: &str) -> String {
    let commands = AvailableCommandsUpdate::new(vec![build_slash_command()]);
    format_update(session, SessionUpdate::AvailableCommandsUpdate(commands))
}

pub fn build_slash_command() -> AvailableCommand {
    let input = UnstructuredCommandInput::new("auto | ask | never | status");
    AvailableCommand::new(SELECTOR_ID, "Show or switch how permission requests are answered")
        .input(AvailableCommandInput::Unstructured(input))
}

/// An item of a tool call's `content`.
pub fn build_call_content(text: &str) -> ToolCallContent {
    ContentBlock::from(text).into()
}

/// An item of a prompt.
pub fn build_text_block(text: &str) -> Value {
    json!(ContentBlock::from(text))
}

/// The `result` that selects `option_id` or, with none, cancels.
pub fn build_permission_result(option_id: Option<&str>) -> Value {
    let outcome = option_id.map_or(RequestPermissionOutcome::Cancelled, |id| {
        RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(id.to_owned()))
    });
    json!(RequestPermissionResponse::new(outcome))
}
