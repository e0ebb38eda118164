//! What a provider's failure means: whether to try again, and what to tell the user.

use std::{
    error::Error,
    iter,
    time::{Duration, SystemTime},
};

use approval_core::{FailureKind, text};
use reqwest::{StatusCode, header::HeaderMap};
use secret_detector::{MASK, mask};
use serde_json::Value;

use super::call::Features;
use crate::{BaseUrl, ModelError};

/// How much of an error's body is masked and quoted from.
const MAX_BODY_BYTES: usize = 16 << 10;
const MAX_DETAIL_BYTES: usize = 400;

const REFUSAL_ADVICE: &str =
    "decide this request yourself, or choose another judgeModel if refusals are common";
const CONTEXT_ADVICE: &str = "choose a judgeModel with a larger context window";
const OVERLOAD_ADVICE: &str = "the provider is overloaded or failing, so try later";

/// Phrases, in lower case, by which providers name the cause of an error status.
const CONTEXT_PHRASES: &[&str] = &[
    "context_length",
    "context length",
    "context window",
    "context size",
    "prompt is too long",
    "input is too long",
    "maximum number of tokens",
    "request_too_large",
    "exceed context limit",
];
const REFUSAL_PHRASES: &[&str] = &["content_filter", "content_policy", "invalid_prompt", "flagged"];
const SCHEMA_PHRASES: &[&str] = &[
    "schema",
    "response_format",
    "text.format",
    "output_config",
    "outputconfig",
    "mime type",
    "output format",
    "structured output",
    "grammar",
];

#[derive(Debug)]
pub enum RequestError {
    /// The server answered with an error.
    Status { status: StatusCode, body: String, retry_after: Option<Duration> },
    /// The exchange failed, or never began.
    Transport(reqwest::Error),
    /// The answer is not a reply in the expected format.
    Malformed(String),
    /// The model or a content filter declined, for this reason.
    Refused(String),
    /// The prompt and the reply do not fit the model's context.
    ContextExceeded(String),
    /// Generation stopped for a reason that may not recur.
    Interrupted(String),
}

impl From<reqwest::Error> for RequestError {
    fn from(error: reqwest::Error) -> Self {
        Self::Transport(error.without_url())
    }
}

impl RequestError {
    pub fn from_status(status: StatusCode, headers: &HeaderMap, body: String) -> Self {
        // A rate limit's message may mention tokens too.
        let names_cause = matches!(status.as_u16(), 400 | 403 | 413 | 422 | 500);
        let describe = || format!("HTTP {}: {}", status.as_u16(), extract_message(&body));
        if status == StatusCode::PAYLOAD_TOO_LARGE
            || (names_cause && contains_phrase(&body, CONTEXT_PHRASES))
        {
            return Self::ContextExceeded(describe());
        }
        if names_cause && contains_phrase(&body, REFUSAL_PHRASES) {
            return Self::Refused(describe());
        }
        let retry_after = parse_retry_headers(headers).or_else(|| parse_retry_delay(&body));
        Self::Status { status, body, retry_after }
    }

    /// The error in a body that came with status 200, as routers send when a backend fails.
    pub fn find_embedded(body: &Value) -> Option<Self> {
        let holder = [body, &body["choices"][0]].into_iter().find(|at| !at["error"].is_null())?;
        let code = &holder["error"]["code"];
        let status = match code.as_str() {
            Some("server_error") => Some(StatusCode::INTERNAL_SERVER_ERROR),
            Some("rate_limit_exceeded") => Some(StatusCode::TOO_MANY_REQUESTS),
            Some("invalid_prompt" | "context_length_exceeded") => Some(StatusCode::BAD_REQUEST),
            _ => code.as_u64().and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok()),
        };
        let body = serde_json::json!({"error": holder["error"]}).to_string();
        Some(match status {
            Some(status) => Self::from_status(status, &HeaderMap::new(), body),
            None => Self::Malformed(extract_message(&body)),
        })
    }

    /// The features with which the same request might be accepted. Servers refuse functions, schemas
    /// and cache hints with no agreed code, and not all say why.
    pub fn find_fallback(&self, used: Features) -> Option<Features> {
        let Self::Status { status, body, .. } = self else { return None };
        let names_schema = used == Features::All && contains_phrase(body, SCHEMA_PHRASES);
        let fallback = match status.as_u16() {
            400 | 404 | 422 | 500 | 501 if names_schema => Features::NoSchema,
            400 | 422 => Features::Plain,
            404 | 500 | 501 if contains_phrase(body, &["tool", "function call"]) => Features::Plain,
            _ => return None,
        };
        (fallback > used).then_some(fallback)
    }

    /// `missing_key` is the advice for a key that is configured and unset.
    pub fn into_model_error(
        self,
        address: &BaseUrl,
        key: Option<&str>,
        missing_key: Option<&str>,
    ) -> ModelError {
        let mut retry_after = None;
        let (summary, detail, advice) = match self {
            Self::Status { status, body, retry_after: delay } => {
                let is_unpaid =
                    status == StatusCode::PAYMENT_REQUIRED || body.contains("insufficient_quota");
                if matches!(status.as_u16(), 408 | 429 | 500..) && !is_unpaid {
                    retry_after = Some(delay.unwrap_or_default());
                }
                let advice = match status.as_u16() {
                    _ if is_unpaid => "check your credit with the provider",
                    300..=399 => "set baseUrl to the address that it redirects to",
                    401 | 403 => {
                        missing_key.unwrap_or("check the key in the variable that apiKeyEnv names")
                    }
                    429 => "you have reached the provider's rate limit, so try later",
                    408 | 500.. => OVERLOAD_ADVICE,
                    _ => "check judgeModel and the provider's api and baseUrl",
                };
                (format!("answered HTTP {}", status.as_u16()), extract_message(&body), advice)
            }
            Self::Transport(error) => {
                let causes = iter::successors(Some(&error as &dyn Error), |&error| error.source());
                let cause = causes.last().map(ToString::to_string).unwrap_or_default();
                let summary =
                    if error.is_connect() { "cannot be reached" } else { "gave no reply" };
                (summary.to_owned(), cause, "check that it is running, and its baseUrl")
            }
            Self::Malformed(detail) => {
                ("gave no reply".into(), detail, "check the provider's api and baseUrl")
            }
            Self::Refused(reason) => {
                ("refused to review this action".into(), reason, REFUSAL_ADVICE)
            }
            Self::ContextExceeded(reason) => {
                ("exceeded its context".into(), reason, CONTEXT_ADVICE)
            }
            Self::Interrupted(reason) => ("stopped early twice".into(), reason, OVERLOAD_ADVICE),
        };
        // Masked before it is clipped, since half of a key is not recognised.
        let detail = key.iter().fold(detail, |detail, key| detail.replace(key, MASK));
        let detail = mask(text::clip(&detail, MAX_BODY_BYTES).trim()).into_owned();
        let detail = text::clip(detail.trim_end_matches('.'), MAX_DETAIL_BYTES);
        let separator = if detail.is_empty() { "" } else { ": " };
        let message = format!("the judge at {address} {summary}{separator}{detail}; {advice}");
        ModelError { kind: FailureKind::Provider, message, retry_after }
    }
}

fn contains_phrase(body: &str, phrases: &[&str]) -> bool {
    let body = body.to_ascii_lowercase();
    phrases.iter().any(|phrase| body.contains(phrase))
}

/// The message in an error's body, wherever this provider keeps it.
fn extract_message(body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let fields = [&json["error"]["message"], &json["error"], &json["message"], &json["detail"]];
    fields.into_iter().find_map(Value::as_str).unwrap_or(body).to_owned()
}

fn parse_retry_headers(headers: &HeaderMap) -> Option<Duration> {
    let get_header = |name| headers.get(name)?.to_str().ok();
    if let Some(delay) = get_header("retry-after-ms").and_then(parse_seconds) {
        return Some(delay / 1000);
    }
    let value = get_header("retry-after")?;
    parse_seconds(value)
        .or_else(|| httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok())
}

/// Gemini gives its delay among the error's details, as `"retryDelay": "7s"`.
fn parse_retry_delay(body: &str) -> Option<Duration> {
    let json: Value = serde_json::from_str(body).ok()?;
    let details = json["error"]["details"].as_array()?;
    details
        .iter()
        .find_map(|detail| parse_seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?))
}

fn parse_seconds(number: &str) -> Option<Duration> {
    let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0)?;
    Some(Duration::try_from_secs_f64(number).unwrap_or(Duration::MAX))
}
