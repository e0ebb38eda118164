//! Lookups in Codex's transcript, the rollout file. A record that is not found is `null`.

use approval_core::CallId;
use serde_json::Value;

use crate::{
    input::Call,
    transcript::{Transcript, join_text_blocks},
};

pub fn find_session_meta(call: &Call) -> Value {
    let record = call.open_transcript().and_then(|transcript| transcript.read_first_record());
    record.map(take_payload).unwrap_or_default()
}

/// The settings of the current turn. They precede its output, so they may be far from the end.
pub fn find_turn_context(call: &Call) -> Value {
    const NEEDLE: &str = "\"turn_context\"";
    let is_context = |record: &Value| record["type"] == "turn_context";
    let record = call.open_transcript().and_then(|transcript| {
        let recent = transcript.find_recent_records(NEEDLE).find(is_context);
        recent.or_else(|| transcript.find_records(&[NEEDLE]).filter(is_context).last())
    });
    record.map(take_payload).unwrap_or_default()
}

/// The `status` with which a call ended.
pub fn find_item_status(call: &Call, call_id: &CallId) -> Value {
    let record = call.open_transcript().and_then(|transcript| {
        transcript.find_recent_records(call_id.as_str()).find(|record| {
            record["type"] == "event_msg" && record["payload"]["item"]["id"] == call_id.as_str()
        })
    });
    record.map(|record| record["payload"]["item"]["status"].clone()).unwrap_or_default()
}

/// The agent's message, if it is the last item of the conversation.
pub fn find_last_message(call: &Call) -> Option<String> {
    // Codex records its own context, in the user's role, before it reports the prompt.
    let is_context = |item: &Value| {
        let is_tagged =
            item["content"][0]["text"].as_str().is_some_and(|text| text.starts_with('<'));
        item["role"] == "developer" || item["role"] == "user" && is_tagged
    };
    let last = find_recent_items(&call.open_transcript()?).find(|item| !is_context(item))?;
    (last["role"] == "assistant").then(|| join_text_blocks(&last["content"]))?
}

/// The tool calls in the model's latest reply.
pub fn find_latest_calls(call: &Call) -> Vec<Value> {
    let has_type_suffix =
        |item: &Value, suffix| item["type"].as_str().is_some_and(|name| name.ends_with(suffix));
    let Some(transcript) = call.open_transcript() else { return Vec::new() };
    find_recent_items(&transcript)
        .skip_while(|item| has_type_suffix(item, "_output"))
        .take_while(|item| !has_type_suffix(item, "_output") && item["role"] != "user")
        .filter(|item| has_type_suffix(item, "_call"))
        .collect()
}

/// The conversation's items, newest first.
fn find_recent_items(transcript: &Transcript) -> impl Iterator<Item = Value> + use<> {
    let records = transcript.find_recent_records("\"response_item\"");
    records.filter(|record| record["type"] == "response_item").map(take_payload)
}

fn take_payload(mut record: Value) -> Value {
    record.get_mut("payload").map(Value::take).unwrap_or_default()
}
