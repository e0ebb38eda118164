//! Amazon Bedrock's Converse API.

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
    // Other models refuse a cache point.
    let has_cache = !call.is_plain() && call.endpoint.model.contains("anthropic.");
    let build_blocks = |(text, is_breakpoint): (&str, bool)| {
        let cache_point =
            (has_cache && is_breakpoint).then(|| json!({"cachePoint": {"type": "default"}}));
        [json!({"text": text})].into_iter().chain(cache_point)
    };
    let user: Value = if has_cache {
        call.split_evidence().flat_map(build_blocks).collect()
    } else {
        json!([{"text": call.build_user_text()}])
    };
    let mut messages = vec![json!({"role": "user", "content": user})];
    for round in call.get_rounds() {
        let results = round.reply.calls.iter().zip(&round.results).map(
            |(tool_call, result)| json!({"toolResult": {"toolUseId": tool_call.id, "content": [{"text": result}]}}),
        );
        let content = if round.reply.calls.is_empty() {
            json!([{"text": round.text()}])
        } else {
            results.collect()
        };
        messages.push(json!({"role": "assistant", "content": round.reply.native}));
        messages.push(json!({"role": "user", "content": content}));
    }
    let tools = call.build_tools(|tool| {
        let schema = json!({"json": tool.parameters()});
        json!({"toolSpec": {"name": tool.name(), "description": tool.description(), "inputSchema": schema}})
    });
    json!({
        "system": build_blocks((&call.prompt.system, true)).collect::<Value>(),
        "messages": messages,
        "toolConfig": tools.map(|tools| json!({"tools": tools})),
        "outputConfig": call.build_schema().map(|schema| {
            let structure = json!({"jsonSchema": {"name": "verdict", "schema": schema.to_string()}});
            json!({"textFormat": {"type": "json_schema", "structure": structure}})
        }),
    })
}

pub fn parse_reply(body: &Value) -> Result<Reply, RequestError> {
    let (content, usage) = (&body["output"]["message"]["content"], &body["usage"]);
    let truncated = check_stop_reason(&body["stopReason"])?;
    require_format(content.is_array())?;
    let calls = get_items(content).iter().filter_map(|block| block.get("toolUse"));
    Ok(Reply {
        text: get_items(content).iter().filter_map(|block| block["text"].as_str()).collect(),
        calls: calls
            .map(|call| build_tool_call(&call["toolUseId"], &call["name"], &call["input"]))
            .collect(),
        truncated,
        tokens: Tokens {
            input: sum_counts(
                usage,
                ["inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"],
            ),
            output: get_count(&usage["outputTokens"]),
            cached: get_count(&usage["cacheReadInputTokens"]),
        },
        native: content.clone(),
    })
}
