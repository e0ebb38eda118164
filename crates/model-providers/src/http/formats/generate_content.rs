//! Google's `generateContent`, in the Gemini API or on Vertex AI.

use approval_core::Tokens;
use serde_json::{Value, json};

use super::fields::{
    build_tool_call, check_stop_reason, get_count, get_items, require_format, sum_counts,
};
use crate::{
    Reply,
    http::{call::Call, error::RequestError},
};

pub fn build_body(call: &Call) -> Value {
    let mut contents = vec![json!({"role": "user", "parts": [{"text": call.build_user_text()}]})];
    for round in call.get_rounds() {
        let results = round.reply.calls.iter().zip(&round.results).map(|(tool_call, result)| {
            let mut response = json!({"name": tool_call.name, "response": {"output": result}});
            if !tool_call.id.is_empty() {
                response["id"] = json!(tool_call.id);
            }
            json!({"functionResponse": response})
        });
        let parts = if round.reply.calls.is_empty() {
            json!([{"text": round.text()}])
        } else {
            results.collect()
        };
        contents.push(json!({"role": "model", "parts": round.reply.native}));
        contents.push(json!({"role": "user", "parts": parts}));
    }
    let functions = call.build_tools(|tool| {
        json!({"name": tool.name(), "description": tool.description(), "parametersJsonSchema": tool.parameters()})
    });
    json!({
        "systemInstruction": {"parts": [{"text": call.prompt.system}]},
        "contents": contents,
        "tools": functions.map(|functions| json!([{"functionDeclarations": functions}])),
        "generationConfig": call.build_schema().map(|schema| {
            json!({"responseMimeType": "application/json", "responseJsonSchema": schema})
        }),
    })
}

pub fn parse_reply(body: &Value) -> Result<Reply, RequestError> {
    if let Some(reason) = body["promptFeedback"]["blockReason"].as_str() {
        return Err(RequestError::Refused(format!("it blocked the prompt ({reason})")));
    }
    let (candidate, usage) = (&body["candidates"][0], &body["usageMetadata"]);
    require_format(candidate.is_object())?;
    let parts = &candidate["content"]["parts"];
    let visible_parts = get_items(parts).iter().filter(|part| part["thought"] != true);
    let calls = get_items(parts).iter().filter_map(|part| part.get("functionCall"));
    Ok(Reply {
        text: visible_parts.filter_map(|part| part["text"].as_str()).collect(),
        calls: calls
            .map(|call| build_tool_call(&call["id"], &call["name"], &call["args"]))
            .collect(),
        truncated: check_stop_reason(&candidate["finishReason"])?,
        tokens: Tokens {
            input: get_count(&usage["promptTokenCount"]),
            output: sum_counts(usage, ["candidatesTokenCount", "thoughtsTokenCount"]),
            cached: get_count(&usage["cachedContentTokenCount"]),
        },
        native: parts.clone(),
    })
}
