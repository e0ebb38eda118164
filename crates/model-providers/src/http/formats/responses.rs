//! OpenAI's Responses API, used without server-side storage.

use approval_core::Tokens;
use serde_json::{Value, json};

use super::fields::{
    build_tool_call, check_stop_reason, get_count, get_items, join_text, require_format,
};
use crate::{
    Reply,
    http::{call::Call, error::RequestError},
};

pub fn build_body(call: &Call) -> Value {
    let mut input = vec![json!({"role": "user", "content": call.build_user_text()})];
    for round in call.get_rounds() {
        input.extend_from_slice(get_items(&round.reply.native));
        if round.reply.calls.is_empty() {
            input.push(json!({"role": "user", "content": round.text()}));
        }
        input.extend(round.reply.calls.iter().zip(&round.results).map(
            |(tool_call, result)| json!({"type": "function_call_output", "call_id": tool_call.id, "output": result}),
        ));
    }
    // With nothing stored, reasoning can be sent back only in this form. GPT-4 models refuse the option.
    let has_reasoning = !call.is_plain() && !call.endpoint.model.starts_with("gpt-4");
    json!({
        "model": call.endpoint.model,
        "store": false,
        "instructions": call.prompt.system,
        "input": input,
        "include": has_reasoning.then_some(["reasoning.encrypted_content"]),
        "tools": call.build_tools(|tool| json!({
            "type": "function",
            "name": tool.name(),
            "description": tool.description(),
            "parameters": tool.parameters(),
            "strict": false,
        })),
        "prompt_cache_key": call.build_cache_key(),
        "text": call.build_schema().map(|schema| {
            json!({"format": {"type": "json_schema", "name": "verdict", "strict": true, "schema": schema}})
        }),
    })
}

pub fn parse_reply(body: &Value) -> Result<Reply, RequestError> {
    let (output, usage) = (&body["output"], &body["usage"]);
    require_format(output.is_array())?;
    let truncated = match body["status"].as_str() {
        None | Some("completed") => false,
        Some("incomplete") => {
            check_stop_reason(&body["incomplete_details"]["reason"]).map(|_| true)?
        }
        Some(status) => return Err(RequestError::Interrupted(status.into())),
    };
    let find_items =
        |kind: &'static str| get_items(output).iter().filter(move |item| item["type"] == kind);
    let mut parts = find_items("message").flat_map(|message| get_items(&message["content"]));
    if let Some(refusal) = parts.find_map(|part| part["refusal"].as_str()) {
        return Err(RequestError::Refused(refusal.into()));
    }
    let answers = find_items("message").filter(|message| message["phase"] != "commentary");
    Ok(Reply {
        text: answers.map(|message| join_text(&message["content"], "output_text")).collect(),
        calls: find_items("function_call")
            .map(|call| build_tool_call(&call["call_id"], &call["name"], &call["arguments"]))
            .collect(),
        truncated,
        tokens: Tokens {
            input: get_count(&usage["input_tokens"]),
            output: get_count(&usage["output_tokens"]),
            cached: get_count(&usage["input_tokens_details"]["cached_tokens"]),
        },
        native: output.clone(),
    })
}
