//! Ollama's chat API. It silently drops what exceeds a small default context, so each request sets the size.

use approval_core::Tokens;
use serde_json::{Value, json};

use super::{
    chat_completions::describe_tool,
    fields::{build_tool_call, get_count, get_items, require_format},
};
use crate::{
    Reply, Tool,
    http::{call::Call, error::RequestError},
};

/// Each change of size reloads the model, so the context starts large and doubles.
const MIN_CONTEXT_TOKENS: usize = 16_384;
const REPLY_TOKENS: usize = 4096;
const BYTES_PER_TOKEN: usize = 3;

pub fn build_body(call: &Call) -> Value {
    let build_message = |role: &str, text: &str| json!({"role": role, "content": text});
    let mut messages = vec![
        build_message("system", &call.prompt.system),
        build_message("user", &call.build_user_text()),
    ];
    for round in call.get_rounds() {
        messages.push(round.reply.native.clone());
        if round.reply.calls.is_empty() {
            messages.push(build_message("user", &round.text()));
        } else {
            messages.extend(round.results.iter().map(|result| build_message("tool", result)));
        }
    }
    let token_count =
        (call.prompt.system.len() + call.prompt.text().len()) / BYTES_PER_TOKEN + REPLY_TOKENS;
    json!({
        "model": call.endpoint.model,
        "stream": false,
        "truncate": false,
        "shift": false,
        "options": {"num_ctx": token_count.next_power_of_two().max(MIN_CONTEXT_TOKENS)},
        "messages": messages,
        "tools": call.build_tools(describe_tool),
        // The schema constrains the whole reply, so it must also admit look-ups written as text.
        "format": call.build_schema().map(|verdict| json!({"anyOf": [verdict, build_lookups_schema()]})),
    })
}

fn build_lookups_schema() -> Value {
    let lookup = json!({
        "type": "object",
        "properties": {"tool": {"type": "string", "enum": Tool::ALL.map(Tool::name)}, "path": {"type": "string"}},
        "required": ["tool", "path"],
    });
    json!({"type": "object", "properties": {"lookups": {"type": "array", "items": lookup}}, "required": ["lookups"]})
}

pub fn parse_reply(body: &Value) -> Result<Reply, RequestError> {
    let message = &body["message"];
    require_format(message.is_object())?;
    let calls = get_items(&message["tool_calls"]).iter().map(|call| {
        build_tool_call(&call["id"], &call["function"]["name"], &call["function"]["arguments"])
    });
    Ok(Reply {
        text: message["content"].as_str().unwrap_or_default().to_owned(),
        calls: calls.collect(),
        truncated: body["done"] == false
            || body["done_reason"].as_str().is_some_and(|reason| reason != "stop"),
        tokens: Tokens {
            input: get_count(&body["prompt_eval_count"]),
            output: get_count(&body["eval_count"]),
            cached: get_count(&body["prompt_eval_cached_count"]),
        },
        native: message.clone(),
    })
}
