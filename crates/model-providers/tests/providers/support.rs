use std::{collections::VecDeque, sync::Arc};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use model_providers::{Model, ModelError, Prompt, Reply, connect};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub const KEY: &str = "unrecognisable-dummy";
pub const VERDICT: &str = r#"{"outcome":"allow"}"#;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Chat,
    Responses,
    Messages,
    Gemini,
    Converse,
    Ollama,
}

#[derive(Debug, Clone, Copy)]
pub struct Target {
    pub api: &'static str,
    pub base_path: &'static str,
    pub model: &'static str,
    pub format: Format,
    pub expected_path: &'static str,
    pub key_header: &'static str,
}

#[rustfmt::skip]
pub const TARGETS: [Target; 13] = {
    use Format::*;
    const fn define(api: &'static str, base_path: &'static str, model: &'static str, format: Format, expected_path: &'static str, key_header: &'static str) -> Target {
        Target { api, base_path, model, format, expected_path, key_header }
    }
    [
        define("openai", "/v1", "big-max", Chat, "/v1/chat/completions", "authorization"),
        define("openai-responses", "/v1/", "m", Responses, "/v1/responses", "authorization"),
        define("deepseek", "/v1", "m", Chat, "/v1/chat/completions", "authorization"),
        define("openrouter", "/api/v1", "anthropic/m", Chat, "/api/v1/chat/completions", "authorization"),
        define("azure", "", "m", Responses, "/openai/v1/responses", "api-key"),
        define("azure", "/openai/deployments/d?api-version=1", "m", Chat, "/openai/deployments/d/chat/completions?api-version=1", "api-key"),
        define("anthropic", "", "m", Messages, "/v1/messages", "x-api-key"),
        define("gemini", "", "models/m", Gemini, "/v1beta/models/m:generateContent", "x-goog-api-key"),
        define("vertex", "/v1/projects/p/locations/global", "claude-m@1", Messages, "/v1/projects/p/locations/global/publishers/anthropic/models/claude-m@1:rawPredict", "authorization"),
        define("vertex", "/v1/projects/p/locations/global", "gemini-m", Gemini, "/v1/projects/p/locations/global/publishers/google/models/gemini-m:generateContent", "authorization"),
        define("vertex", "", "gemini-m", Gemini, "/v1/publishers/google/models/gemini-m:generateContent", "x-goog-api-key"),
        define("bedrock", "", "arn:p/us.anthropic.m:0", Converse, "/model/arn%3Ap%2Fus.anthropic.m%3A0/converse", "authorization"),
        define("ollama", "/v1", "m", Ollama, "/api/chat", "authorization"),
    ]
};

pub fn find_target(api: &str) -> Target {
    *TARGETS.iter().find(|target| target.api == api).unwrap()
}

pub struct Request {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

/// A model whose server gives scripted responses in order.
pub struct TestHarness {
    pub model: Arc<dyn Model>,
    pub requests: Arc<Mutex<Vec<Request>>>,
}

impl TestHarness {
    pub async fn start(target: Target, key: Option<&str>, responses: Vec<Response>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let base_url = format!("http://{}{}", listener.local_addr().unwrap(), target.base_path);
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let (received, responses) =
            (requests.clone(), Arc::new(Mutex::new(VecDeque::from(responses))));
        let handler = async move |uri: Uri, headers: HeaderMap, Json(body): Json<Value>| {
            received.lock().push(Request { path: uri.to_string(), headers, body });
            responses.lock().pop_front().unwrap_or(StatusCode::GONE.into_response())
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
        let provider = json!({"api": target.api, "baseUrl": base_url, "apiKeyEnv": "JUDGE_KEY"});
        let model =
            connect(&serde_json::from_value(provider).unwrap(), target.model, key.map(Into::into));
        Self { model, requests }
    }

    pub async fn complete(&self) -> Result<Reply, ModelError> {
        self.model.complete(&build_prompt()).await
    }

    pub fn get_bodies(&self) -> Vec<String> {
        self.requests.lock().iter().map(|request| request.body.to_string()).collect()
    }
}

pub fn build_prompt() -> Prompt {
    Prompt {
        session: serde_json::from_value(json!("session")).unwrap(),
        model: None,
        system: "instructions".into(),
        evidence: vec!["first ".into(), format!("my key is {KEY} "), "action".into()],
        rounds: Vec::new(),
    }
}

pub fn respond(status: u16, body: Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
}

pub fn respond_with_error(status: u16, message: &str) -> Response {
    respond(status, json!({"error": {"message": message}}))
}

/// A response that holds `turn`, with 100 input tokens (60 cached) and 7 output tokens.
pub fn respond_with_turn(format: Format, turn: Value, stop_reason: &str) -> Response {
    let body = match format {
        Format::Chat => json!({
            "choices": [{"message": turn, "finish_reason": stop_reason}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 60}},
        }),
        Format::Responses => json!({
            "status": if stop_reason == "completed" { "completed" } else { "incomplete" },
            "incomplete_details": {"reason": stop_reason},
            "error": null,
            "output": turn,
            "usage": {"input_tokens": 100, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 60}},
        }),
        Format::Messages => json!({
            "content": turn, "stop_reason": stop_reason,
            "usage": {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 7},
        }),
        Format::Gemini => json!({
            "candidates": [{"content": {"role": "model", "parts": turn}, "finishReason": stop_reason}],
            "usageMetadata": {"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 7},
        }),
        Format::Converse => json!({
            "output": {"message": {"role": "assistant", "content": turn}}, "stopReason": stop_reason,
            "usage": {"inputTokens": 40, "cacheReadInputTokens": 60, "outputTokens": 7},
        }),
        Format::Ollama => json!({
            "message": turn, "done": true, "done_reason": stop_reason,
            "prompt_eval_count": 100, "prompt_eval_cached_count": 60, "eval_count": 7,
        }),
    };
    respond(200, body)
}

/// A turn of reasoning and then [`VERDICT`].
pub fn build_text_turn(format: Format) -> Value {
    match format {
        Format::Chat => {
            json!({"role": "assistant", "reasoning_content": "hidden", "content": VERDICT})
        }
        Format::Responses => json!([
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "hidden"}]},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": VERDICT}]},
        ]),
        Format::Messages => {
            json!([{"type": "thinking", "thinking": "hidden", "signature": "s"}, {"type": "text", "text": VERDICT}])
        }
        Format::Gemini => json!([{"text": "hidden", "thought": true}, {"text": VERDICT}]),
        Format::Converse => {
            json!([{"reasoningContent": {"reasoningText": {"text": "hidden"}}}, {"text": VERDICT}])
        }
        Format::Ollama => json!({"role": "assistant", "thinking": "hidden", "content": VERDICT}),
    }
}

pub fn get_normal_stop(format: Format) -> &'static str {
    match format {
        Format::Chat | Format::Ollama => "stop",
        Format::Responses => "completed",
        Format::Messages | Format::Converse => "end_turn",
        Format::Gemini => "STOP",
    }
}

pub fn respond_with_verdict(format: Format) -> Response {
    respond_with_turn(format, build_text_turn(format), get_normal_stop(format))
}
