//! OpenAI's chat completions, and the servers that imitate it.

use approval_core::Tokens;
use serde_json::{Value, json};

use super::{
    fields::{build_tool_call, check_stop_reason, get_count, get_items, join_text, require_format},
    messages,
};
use crate::{
    Api, Reply, Tool,
    http::{call::Call, error::RequestError},
};

pub fn describe_tool(tool: Tool) -> Value {
    let function = json!({"name": tool.name(), "description": tool.description(), "parameters": tool.parameters()});
    json!({"type": "function", "function": function})
}

pub fn build_body(call: &Call) -> Value {
    // These models cache only at explicit breakpoints.
    let needs_breakpoints =
        call.endpoint.api == Api::OpenRouter && call.endpoint.model.starts_with("anthropic/");
    let (system, user) = if needs_breakpoints {
        messages::build_cached_blocks(call)
    } else {
        (json!(call.prompt.system), json!(call.build_user_text()))
    };
    let mut messages = vec![
        json!({"role": "system", "content": system}),
        json!({"role": "user", "content": user}),
    ];
    for round in call.get_rounds() {
        messages.push(round.reply.native.clone());
        if round.reply.calls.is_empty() {
            messages.push(json!({"role": "user", "content": round.text()}));
        }
        messages.extend(round.reply.calls.iter().zip(&round.results).map(
            |(tool_call, result)| json!({"role": "tool", "tool_call_id": tool_call.id, "content": result}),
        ));
    }
    json!({
        "model": call.endpoint.model,
        "messages": messages,
        "tools": call.build_tools(describe_tool),
        "prompt_cache_key": call.build_cache_key(),
        "response_format": call.build_schema().map(|schema| {
            json!({"type": "json_schema", "json_schema": {"name": "verdict", "strict": true, "schema": schema}})
        }),
    })
}

pub fn parse_reply(body: &Value) -> Result<Reply, RequestError> {
    let (choice, usage) = (&body["choices"][0], &body["usage"]);
    let message = &choice["message"];
    let truncated = check_stop_reason(&choice["finish_reason"])?;
    require_format(message.is_object())?;
    if let Some(refusal) = message["refusal"].as_str().filter(|refusal| !refusal.is_empty()) {
        return Err(RequestError::Refused(refusal.into()));
    }
    let calls = get_items(&message["tool_calls"]).iter().map(|call| {
        build_tool_call(&call["id"], &call["function"]["name"], &call["function"]["arguments"])
    });
    let mut native = message.clone();
    native["role"] = "assistant".into();
    Ok(Reply {
        text: message["content"]
            .as_str()
            .map_or_else(|| join_text(&message["content"], "text"), str::to_owned),
        calls: calls.collect(),
        truncated,
        tokens: Tokens {
            input: get_count(&usage["prompt_tokens"]),
            output: get_count(&usage["completion_tokens"]),
            cached: get_count(&usage["prompt_tokens_details"]["cached_tokens"]),
        },
        native,
    })
}
