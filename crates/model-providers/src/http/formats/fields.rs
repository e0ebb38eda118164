//! Readers for the fields that the wire formats have in common.

use serde_json::Value;

use crate::{ToolCall, http::error::RequestError};

pub fn get_items(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}

pub fn get_count(count: &Value) -> u64 {
    count.as_u64().unwrap_or(0)
}

pub fn sum_counts<const N: usize>(usage: &Value, keys: [&str; N]) -> u64 {
    keys.iter().map(|key| get_count(&usage[key])).fold(0, u64::saturating_add)
}

/// The `text` of the blocks whose `type` is `kind`.
pub fn join_text(blocks: &Value, kind: &str) -> String {
    let blocks = get_items(blocks).iter().filter(|block| block["type"] == kind);
    blocks.filter_map(|block| block["text"].as_str()).collect()
}

/// `arguments` may be JSON text. If that is invalid, the call has no arguments, which the judge is then told.
pub fn build_tool_call(id: &Value, name: &Value, arguments: &Value) -> ToolCall {
    let get_text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let arguments = match arguments {
        Value::String(json) => serde_json::from_str(json).unwrap_or_default(),
        arguments => arguments.clone(),
    };
    ToolCall { id: get_text(id), name: get_text(name), arguments }
}

pub fn require_format(is_expected: bool) -> Result<(), RequestError> {
    if is_expected {
        return Ok(());
    }
    Err(RequestError::Malformed("its answer is not in the format of its api".into()))
}

/// Whether a reply that ended for `reason` is truncated. An unknown reason never passes for a whole reply.
pub fn check_stop_reason(reason: &Value) -> Result<bool, RequestError> {
    let Some(reason) = reason.as_str() else { return Ok(false) };
    match reason.to_ascii_lowercase().as_str() {
        "stop" | "eos" | "end_turn" | "stop_sequence" | "tool_calls" | "tool_use"
        | "function_call" => Ok(false),
        "length" | "max_tokens" | "max_output_tokens" => Ok(true),
        "model_context_window_exceeded" | "model_length" => {
            Err(RequestError::ContextExceeded(reason.into()))
        }
        "refusal"
        | "content_filter"
        | "content_filtered"
        | "guardrail_intervened"
        | "safety"
        | "recitation"
        | "blocklist"
        | "prohibited_content"
        | "spii" => Err(RequestError::Refused(reason.into())),
        _ => Err(RequestError::Interrupted(reason.into())),
    }
}
