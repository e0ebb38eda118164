use std::{convert::Infallible, time::Duration};

use approval_core::FailureKind;
use axum::{
    body::Body,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::json;

use crate::support::*;

fn respond_with_stop(format: Format, reason: &str) -> Response {
    respond_with_turn(format, build_text_turn(format), reason)
}

fn respond_with_header(status: u16, name: &'static str, value: &'static str) -> Response {
    (StatusCode::from_u16(status).unwrap(), [(name, value)], "wait").into_response()
}

#[tokio::test]
async fn a_refused_feature_is_dropped_and_not_offered_again() {
    for (api, status, message, keeps_tools) in [
        ("openai", 400, "bad request", false),
        ("openai", 500, "tools param requires --jinja flag", false),
        ("openrouter", 404, "No endpoints found that support tool use.", false),
        ("gemini", 400, "Function calling is not enabled for this model", false),
        ("ollama", 400, "this model does not support tools", false),
        ("openai", 400, "This response_format type is unavailable", true),
        ("gemini", 400, "Function calling with a response mime type is unsupported", true),
        ("bedrock", 400, "This model doesn't support the outputConfig field", true),
    ] {
        let target @ Target { format, .. } = find_target(api);
        let responses = vec![
            respond_with_error(status, message),
            respond_with_verdict(format),
            respond_with_verdict(format),
        ];
        let harness = TestHarness::start(target, None, responses).await;
        for _ in 0..2 {
            assert_eq!(harness.complete().await.unwrap().text, VERDICT);
        }
        let features = harness
            .get_bodies()
            .into_iter()
            .map(|body| (body.contains("stat_path"), body.contains("risk_level")));
        assert_eq!(
            features.collect::<Vec<_>>(),
            [(true, true), (keeps_tools, false), (keeps_tools, false)],
            "{message}"
        );
    }
}

#[tokio::test]
async fn a_transient_stop_is_retried_once() {
    for (api, reason) in [
        ("deepseek", "insufficient_system_resource"),
        ("openrouter", "error"),
        ("anthropic", "pause_turn"),
        ("gemini", "MALFORMED_FUNCTION_CALL"),
        ("bedrock", "malformed_model_output"),
    ] {
        let target @ Target { format, .. } = find_target(api);
        let stop = || respond_with_stop(format, reason);
        let responses = vec![
            stop(),
            respond_with_verdict(format),
            stop(),
            stop(),
            respond_with_verdict(format),
        ];
        let harness = TestHarness::start(target, None, responses).await;
        assert_eq!(harness.complete().await.unwrap().text, VERDICT);
        let error = harness.complete().await.unwrap_err();
        assert!(
            error.message.contains(&format!("{reason}; the provider is overloaded")),
            "{error}"
        );
        assert_eq!((error.retry_after, harness.get_bodies().len()), (None, 4));
    }
}

#[tokio::test]
async fn a_transient_status_carries_the_delay_before_a_retry() {
    let retry_delay = json!({"error": {"message": "Quota", "details": [{"retryDelay": "7s"}]}});
    for (api, response, seconds, expected) in [
        (
            "openai",
            respond_with_error(429, "Too many tokens for your context length tier"),
            0,
            "rate limit",
        ),
        ("openai", respond_with_header(429, "retry-after", "120"), 120, "rate limit"),
        ("openai", respond_with_header(503, "retry-after-ms", "3000"), 3, "overloaded"),
        ("openai", respond_with_error(408, "Timeout"), 0, "try later"),
        (
            "openrouter",
            respond(200, json!({"error": {"code": 502, "message": "Backend"}})),
            0,
            "overloaded",
        ),
        (
            "azure",
            respond(200, json!({"status": "failed", "error": {"code": "server_error"}})),
            0,
            "overloaded",
        ),
        ("anthropic", respond_with_error(529, "Overloaded"), 0, "the provider is overloaded"),
        ("gemini", respond(429, retry_delay), 7, "rate limit"),
        (
            "bedrock",
            respond(503, json!({"message": "Unavailable"})),
            0,
            "Unavailable; the provider is overloaded",
        ),
    ] {
        let error = TestHarness::start(find_target(api), None, vec![response])
            .await
            .complete()
            .await
            .unwrap_err();
        assert_eq!(error.retry_after, Some(Duration::from_secs(seconds)), "{error}");
        assert!(error.message.contains(expected) && !error.message.contains("baseUrl"), "{error}");
    }
}

#[tokio::test]
async fn a_permanent_error_gets_its_own_advice_at_once_and_without_the_key() {
    const REFUSAL: &str = "if refusals are common";
    const CONTEXT: &str = "larger context window";
    let refusal = json!([{"type": "message", "content": [{"type": "refusal", "refusal": "No"}]}]);
    let endless = futures::stream::repeat_with(|| Ok::<_, Infallible>(vec![b' '; 1 << 16]));
    let embedded =
        json!({"choices": [{"message": {"content": VERDICT}, "error": {"message": "lost"}}]});
    for (api, response, expected) in [
        (
            "openai",
            respond_with_error(401, &format!("Incorrect key: {KEY}")),
            "HTTP 401: Incorrect key: [masked]; check the key",
        ),
        (
            "openai",
            respond(429, json!({"error": {"code": "insufficient_quota"}})),
            "check your credit",
        ),
        ("deepseek", respond_with_error(402, "Insufficient Balance"), "check your credit"),
        (
            "ollama",
            respond(404, json!({"error": "model 'm' not found"})),
            "not found; check judgeModel",
        ),
        ("ollama", respond(200, json!({"error": "out of memory"})), "out of memory"),
        ("openai", respond_with_header(307, "location", "/elsewhere"), "HTTP 307"),
        ("openai", "<html>".into_response(), "is not JSON"),
        ("openai", Body::from_stream(endless.clone()).into_response(), "over the limit of 2 MiB"),
        (
            "ollama",
            (StatusCode::BAD_GATEWAY, Body::from_stream(endless)).into_response(),
            "over the limit of 2 MiB",
        ),
        ("openrouter", respond(200, embedded), "lost"),
        ("anthropic", respond_with_verdict(Format::Chat), "not in the format"),
        ("openai", respond_with_stop(Format::Chat, "content_filter"), REFUSAL),
        ("openai", respond_with_turn(Format::Chat, json!({"refusal": "No"}), "stop"), REFUSAL),
        ("azure", respond_with_turn(Format::Responses, refusal, "completed"), REFUSAL),
        ("azure", respond(400, json!({"error": {"code": "content_filter"}})), REFUSAL),
        ("anthropic", respond_with_stop(Format::Messages, "refusal"), REFUSAL),
        ("gemini", respond(200, json!({"promptFeedback": {"blockReason": "SAFETY"}})), REFUSAL),
        ("bedrock", respond_with_stop(Format::Converse, "guardrail_intervened"), REFUSAL),
        ("openai", respond(400, json!({"error": {"code": "context_length_exceeded"}})), CONTEXT),
        ("anthropic", respond_with_error(400, "prompt is too long: 300000 tokens"), CONTEXT),
        (
            "anthropic",
            respond_with_stop(Format::Messages, "model_context_window_exceeded"),
            CONTEXT,
        ),
        (
            "gemini",
            respond_with_error(400, "The input token count exceeds the maximum number of tokens"),
            CONTEXT,
        ),
        (
            "bedrock",
            respond(400, json!({"message": "Input is too long for requested model."})),
            CONTEXT,
        ),
    ] {
        let harness = TestHarness::start(find_target(api), Some(KEY), vec![response]).await;
        let error = harness.complete().await.unwrap_err();
        assert!(error.message.contains(expected), "{error}");
        assert_eq!(
            (error.kind, error.retry_after, harness.get_bodies().len()),
            (FailureKind::Provider, None, 1),
            "{error}"
        );
    }
}

#[tokio::test]
async fn an_unset_key_and_a_missing_address_are_named() {
    let harness =
        TestHarness::start(find_target("openai"), None, vec![respond_with_error(401, "")]).await;
    assert!(harness.complete().await.unwrap_err().message.contains("set JUDGE_KEY"));
    let azure = model_providers::connect(
        &serde_json::from_value(json!({"api": "azure"})).unwrap(),
        "m",
        None,
    );
    assert!(azure.complete(&build_prompt()).await.unwrap_err().message.contains("needs a baseUrl"));
}
