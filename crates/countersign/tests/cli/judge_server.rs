//! A scripted judge on loopback.

use std::{net::TcpListener, thread};

use axum::{Json, Router, http::StatusCode};
use serde_json::{Value, json};

use crate::support::Sandbox;

/// A sandbox whose judge answers each user message with `reply`, or with 401 for `None`.
pub fn create_judged_sandbox(reply: fn(&str) -> Option<String>) -> Sandbox {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let answer = async move |Json(body): Json<Value>| {
        let content = reply(body["messages"][1]["content"].as_str().unwrap());
        Ok::<_, StatusCode>(Json(json!({
            "choices": [{"message": {"content": content.ok_or(StatusCode::UNAUTHORIZED)?}, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 7},
        })))
    };
    thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        listener.set_nonblocking(true).unwrap();
        runtime.block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            axum::serve(listener, Router::new().fallback(answer)).await
        })
    });
    Sandbox::with_settings(&format!(
        "auto-approval: {{ judgeProvider: local, judgeModel: tiny }}\n\
         providers: {{ local: {{ api: openai, baseUrl: 'http://{address}/v1' }} }}\n"
    ))
}

pub fn verdict(outcome: &str) -> Option<String> {
    let rationale = "Because.\u{1b}[2J";
    Some(json!({"risk_level": "low", "user_authorization": "low", "outcome": outcome, "rationale": rationale}).to_string())
}
