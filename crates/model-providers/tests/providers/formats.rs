use approval_core::Tokens;
use model_providers::Round;
use serde_json::{Value, json};

use crate::support::*;

/// Two calls of `read_file`, between every kind of reasoning that the format has.
fn build_call_turn(format: Format) -> Value {
    let arguments = json!({"path": "notes.txt"});
    let text = arguments.to_string();
    match format {
        Format::Chat => json!({
            "role": "assistant", "content": null, "reasoning_content": "r",
            "reasoning_details": [{"type": "reasoning.encrypted", "data": "blob"}, {"type": "reasoning.text", "text": "t"}],
            "tool_calls": [
                {"id": "c1", "type": "function", "function": {"name": "read_file", "arguments": text},
                 "extra_content": {"google": {"thought_signature": "s1"}}},
                {"id": "c2", "type": "function", "function": {"name": "read_file", "arguments": text}},
            ],
        }),
        Format::Responses => json!([
            {"type": "reasoning", "id": "r1", "summary": [], "encrypted_content": "blob"},
            {"type": "function_call", "id": "f1", "call_id": "c1", "name": "read_file", "arguments": text},
            {"type": "reasoning", "id": "r2", "summary": [], "encrypted_content": "blob"},
            {"type": "function_call", "id": "f2", "call_id": "c2", "name": "read_file", "arguments": text},
        ]),
        Format::Messages => json!([
            {"type": "redacted_thinking", "data": "blob"},
            {"type": "tool_use", "id": "c1", "name": "read_file", "input": arguments},
            {"type": "thinking", "thinking": "t", "signature": "s1"},
            {"type": "tool_use", "id": "c2", "name": "read_file", "input": arguments},
        ]),
        Format::Gemini => json!([
            {"functionCall": {"id": "c1", "name": "read_file", "args": arguments}, "thoughtSignature": "s1"},
            {"functionCall": {"id": "c2", "name": "read_file", "args": arguments}},
        ]),
        Format::Converse => json!([
            {"reasoningContent": {"redactedContent": "blob"}},
            {"toolUse": {"toolUseId": "c1", "name": "read_file", "input": arguments}},
            {"reasoningContent": {"reasoningText": {"text": "t", "signature": "s1"}}},
            {"toolUse": {"toolUseId": "c2", "name": "read_file", "input": arguments}},
        ]),
        Format::Ollama => {
            json!({"role": "assistant", "content": "", "thinking": "t", "tool_calls": [
                {"function": {"name": "read_file", "arguments": arguments}},
                {"function": {"name": "read_file", "arguments": arguments}},
            ]})
        }
    }
}

/// What must follow the first user message: `turn`, then the results `a` and `b`.
fn build_expected_history(format: Format, turn: Value) -> Value {
    let build_results = |build: fn(&str, &str) -> Value| vec![build("c1", "a"), build("c2", "b")];
    match format {
        Format::Chat => [
            vec![turn],
            build_results(|id, text| json!({"role": "tool", "tool_call_id": id, "content": text})),
        ]
        .concat()
        .into(),
        Format::Ollama => {
            [vec![turn], build_results(|_, text| json!({"role": "tool", "content": text}))]
                .concat()
                .into()
        }
        Format::Responses => [
            turn.as_array().unwrap().clone(),
            build_results(
                |id, text| json!({"type": "function_call_output", "call_id": id, "output": text}),
            ),
        ]
        .concat()
        .into(),
        Format::Messages => {
            let results = build_results(
                |id, text| json!({"type": "tool_result", "tool_use_id": id, "content": text}),
            );
            json!([{"role": "assistant", "content": turn}, {"role": "user", "content": results}])
        }
        Format::Gemini => {
            let results = build_results(
                |id, text| json!({"functionResponse": {"id": id, "name": "read_file", "response": {"output": text}}}),
            );
            json!([{"role": "model", "parts": turn}, {"role": "user", "parts": results}])
        }
        Format::Converse => {
            let results = build_results(
                |id, text| json!({"toolResult": {"toolUseId": id, "content": [{"text": text}]}}),
            );
            json!([{"role": "assistant", "content": turn}, {"role": "user", "content": results}])
        }
    }
}

/// The messages up to the first user message, and those after it.
fn split_history(body: &Value) -> (&[Value], &[Value]) {
    let messages =
        ["messages", "input", "contents"].iter().find_map(|key| body[key].as_array()).unwrap();
    messages.split_at(messages.iter().position(|message| message["role"] == "user").unwrap() + 1)
}

#[tokio::test]
async fn a_reasoning_turn_is_sent_back_whole_and_in_order_with_the_same_cache_hints() {
    for target @ Target { format, .. } in TARGETS {
        let turn = build_call_turn(format);
        let responses = vec![
            respond_with_turn(format, turn.clone(), get_normal_stop(format)),
            respond_with_verdict(format),
        ];
        let harness = TestHarness::start(target, Some(KEY), responses).await;
        let mut prompt = build_prompt();
        let reply = harness.model.complete(&prompt).await.unwrap();
        let calls: Vec<_> =
            reply.calls.iter().map(|call| json!([call.name, call.arguments["path"]])).collect();
        assert_eq!(calls, vec![json!(["read_file", "notes.txt"]); 2], "{target:?}");
        prompt.rounds.push(Round { reply, results: vec!["a".into(), "b".into()] });
        let reply = harness.model.complete(&prompt).await.unwrap();
        assert_eq!((reply.text.as_str(), reply.truncated), (VERDICT, false), "{target:?}");
        assert_eq!(reply.tokens, Tokens { input: 100, output: 7, cached: 60 });

        let requests = harness.requests.lock();
        let Request { path, headers, body } = &requests[1];
        assert_eq!(path, target.expected_path);
        assert_eq!(headers[target.key_header].to_str().unwrap().trim_start_matches("Bearer "), KEY);
        assert_eq!(
            json!(split_history(body).1),
            build_expected_history(format, turn),
            "{target:?}"
        );
        assert_eq!(split_history(body).0, split_history(&requests[0].body).0);
        assert!(body.to_string().contains("stat_path") && !body.to_string().contains(KEY));
        let is_model_in_url = matches!(target.api, "gemini" | "vertex" | "bedrock");
        assert_eq!(body["model"].as_str(), (!is_model_in_url).then_some(target.model));
    }
}

#[tokio::test]
async fn a_lookup_written_as_text_is_answered_as_text() {
    for target @ Target { format, .. } in TARGETS {
        let responses = vec![respond_with_verdict(format), respond_with_verdict(format)];
        let harness = TestHarness::start(target, None, responses).await;
        let mut prompt = build_prompt();
        prompt.rounds.push(Round {
            reply: harness.complete().await.unwrap(),
            results: vec!["alpha".into()],
        });
        harness.model.complete(&prompt).await.unwrap();
        let requests = harness.requests.lock();
        let (last, earlier) = split_history(&requests[1].body).1.split_last().unwrap();
        assert!(json!(earlier).to_string().contains("hidden"), "{target:?}");
        assert!(last["role"] == "user" && last.to_string().contains("LOOKUPS START\\nalpha"));
        assert!(!requests[1].headers.contains_key(target.key_header), "no key was given");
    }
}

#[tokio::test]
async fn each_request_asks_for_the_verdict_schema_and_marks_the_cached_prefix() {
    for target in TARGETS {
        let harness =
            TestHarness::start(target, None, vec![respond_with_verdict(target.format)]).await;
        harness.complete().await.unwrap();
        let body = &harness.requests.lock()[0].body;
        let schema = body.pointer(match target.format {
            Format::Chat => "/response_format/json_schema/schema",
            Format::Responses => "/text/format/schema",
            Format::Messages => "/output_config/format/schema",
            Format::Gemini => "/generationConfig/responseJsonSchema",
            Format::Converse => "/outputConfig/textFormat/structure/jsonSchema/schema",
            Format::Ollama => "/format/anyOf/0",
        });
        let has_schema =
            schema.is_some_and(|schema| schema.to_string().contains("user_authorization"));
        assert_eq!(has_schema, target.api != "deepseek", "{target:?}");

        let blocks = split_history(body).0.last().unwrap()["content"].as_array();
        let is_breakpoint =
            |block: &Value| block.get("cache_control").or(block.get("cachePoint")).is_some();
        let breakpoints: Vec<_> = blocks.into_iter().flatten().map(is_breakpoint).collect();
        let expected: &[bool] = match (target.format, target.api) {
            (Format::Messages, _) | (_, "openrouter") => &[false, true, false],
            (Format::Converse, _) => &[false, false, true, false],
            _ => &[],
        };
        assert_eq!(breakpoints, expected, "{target:?}");
        assert_eq!(body["prompt_cache_key"].is_string(), target.api.starts_with("openai"));
        assert_eq!(body["store"] == false, target.format == Format::Responses);
    }
}

#[tokio::test]
async fn a_reply_cut_at_the_token_limit_is_marked_as_truncated() {
    for target @ Target { format, .. } in TARGETS {
        let reason = match format {
            Format::Chat | Format::Ollama => "length",
            Format::Responses => "max_output_tokens",
            Format::Messages | Format::Converse => "max_tokens",
            Format::Gemini => "MAX_TOKENS",
        };
        let response = respond_with_turn(format, build_text_turn(format), reason);
        let harness = TestHarness::start(target, None, vec![response]).await;
        assert!(harness.complete().await.unwrap().truncated, "{target:?}");
    }
}

#[tokio::test]
async fn ollama_is_given_a_context_for_the_whole_prompt() {
    let responses =
        vec![respond_with_verdict(Format::Ollama), respond_with_verdict(Format::Ollama)];
    let harness = TestHarness::start(find_target("ollama"), None, responses).await;
    let mut prompt = build_prompt();
    for _ in 0..2 {
        harness.model.complete(&prompt).await.unwrap();
        prompt.evidence.push("word ".repeat(10_000));
    }
    let requests = harness.requests.lock();
    assert_eq!([0, 1].map(|index| &requests[index].body["options"]["num_ctx"]), [16_384, 32_768]);
    assert_eq!(requests[0].body["truncate"], false);
}
