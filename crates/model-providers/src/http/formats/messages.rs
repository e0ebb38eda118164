//! Anthropic's Messages API, directly or on Vertex AI.

use approval_core::Tokens;
use serde_json::{Value, json};

use super::fields::{
    build_tool_call, check_stop_reason, get_count, get_items, join_text, require_format, sum_counts,
};
use crate::{
    Api, Reply,
    http::{call::Call, error::RequestError},
};

/// The API requires a limit. This one leaves room for reasoning.
const MAX_REPLY_TOKENS: u32 = 8192;

/// The contents of the system message and of the first user message. The cache is searched only at
/// the ends of blocks, so a breakpoint goes on the last one that the next review repeats.
pub fn build_cached_blocks(call: &Call) -> (Value, Value) {
    if call.is_plain() {
        return (json!(call.prompt.system), json!(call.build_user_text()));
    }
    let build_block = |(text, is_breakpoint): (&str, bool)| {
        let mut block = json!({"type": "text", "text": text});
        if is_breakpoint {
            block["cache_control"] = json!({"type": "ephemeral"});
        }
        block
    };
    (
        json!([build_block((&call.prompt.system, true))]),
        call.split_evidence().map(build_block).collect(),
    )
}

pub fn build_body(call: &Call) -> Value {
    let (system, user) = build_cached_blocks(call);
    let mut messages = vec![json!({"role": "user", "content": user})];
    for round in call.get_rounds() {
        let results = round.reply.calls.iter().zip(&round.results).map(
            |(tool_call, result)| json!({"type": "tool_result", "tool_use_id": tool_call.id, "content": result}),
        );
        let content =
            if round.reply.calls.is_empty() { json!(round.text()) } else { results.collect() };
        messages.push(json!({"role": "assistant", "content": round.reply.native}));
        messages.push(json!({"role": "user", "content": content}));
    }
    let is_vertex = call.endpoint.api == Api::Vertex;
    json!({
        "model": (!is_vertex).then_some(&call.endpoint.model),
        "anthropic_version": is_vertex.then_some("vertex-2023-10-16"),
        "max_tokens": MAX_REPLY_TOKENS,
        "system": system,
        "messages": messages,
        "tools": call.build_tools(|tool| {
            json!({"name": tool.name(), "description": tool.description(), "input_schema": tool.parameters()})
        }),
        "output_config": call.build_schema().map(|schema| json!({"format": {"type": "json_schema", "schema": schema}})),
    })
}

pub fn parse_reply(body: &Value) -> Result<Reply, RequestError> {
    let (content, usage) = (&body["content"], &body["usage"]);
    require_format(content.is_array())?;
    let calls = get_items(content).iter().filter(|block| block["type"] == "tool_use");
    Ok(Reply {
        text: join_text(content, "text"),
        calls: calls
            .map(|call| build_tool_call(&call["id"], &call["name"], &call["input"]))
            .collect(),
        truncated: check_stop_reason(&body["stop_reason"])?,
        tokens: Tokens {
            input: sum_counts(
                usage,
                ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"],
            ),
            output: get_count(&usage["output_tokens"]),
            cached: get_count(&usage["cache_read_input_tokens"]),
        },
        native: content.clone(),
    })
}
