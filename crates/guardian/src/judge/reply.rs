//! Reads a model's reply as exactly one verdict or one request for look-ups, or as nothing.

use std::str::FromStr;

use approval_core::{FailureKind, UnknownWord, Verdict, text};
use model_providers::{ModelError, Reply};
use serde::Deserialize;

/// Maximum number of look-ups that one reply may ask for.
const MAX_LOOKUPS: usize = 32;
/// Maximum size of a reply besides its reasoning.
const MAX_CONTENT_BYTES: usize = 64 << 10;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum ParsedReply {
    Verdict(Verdict),
    /// Never empty.
    Lookups(Vec<LookupRequest>),
}

/// A look-up as the model asked for it. The tool need not exist.
#[derive(Debug, PartialEq, Eq, Deserialize)]
pub(super) struct LookupRequest {
    pub tool: String,
    pub path: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LookupRequests {
    lookups: Vec<LookupRequest>,
}

/// Serde refuses a repeated key. An unknown one is refused too, since it may hold a second opinion.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct VerdictFields {
    risk_level: String,
    user_authorization: String,
    outcome: String,
    rationale: String,
    precedent: Option<bool>,
}

pub(super) fn parse_reply(reply: &Reply) -> Result<ParsedReply, ModelError> {
    if reply.truncated {
        return Err(create_truncation_error());
    }
    // Text beside a call is reasoning, and not yet a verdict.
    if !reply.calls.is_empty() {
        let requests = reply.calls.iter().map(|call| LookupRequest {
            tool: call.name.clone(),
            path: call.arguments["path"].as_str().map(str::to_owned),
        });
        return validate_lookups(requests.collect());
    }
    let content = strip_reasoning(&reply.text).ok_or_else(create_truncation_error)?;
    if content.is_empty() {
        let message = "the judge's reply was empty; try another judgeModel if this is common";
        return Err(ModelError::new(FailureKind::Empty, message));
    }
    if content.len() > MAX_CONTENT_BYTES {
        return Err(to_parse_error("it is far too long"));
    }
    // Models break long rationales with raw line feeds, which JSON forbids only inside strings.
    let json = strip_code_fence(content).replace(['\n', '\r', '\t'], " ");
    // Serde would also take a list of four values for the struct.
    if !json.starts_with('{') {
        return Err(to_parse_error("it is not a JSON object"));
    }
    if let Ok(requests) = serde_json::from_str::<LookupRequests>(&json) {
        return validate_lookups(requests.lookups);
    }
    let fields: VerdictFields = serde_json::from_str(&json).map_err(to_parse_error)?;
    Ok(ParsedReply::Verdict(Verdict {
        risk_level: parse_word(&fields.risk_level)?,
        user_authorization: parse_word(&fields.user_authorization)?,
        outcome: parse_word(&fields.outcome)?,
        rationale: fields.rationale.trim().to_owned(),
        precedent: fields.precedent.unwrap_or(false),
    }))
}

fn validate_lookups(requests: Vec<LookupRequest>) -> Result<ParsedReply, ModelError> {
    if (1..=MAX_LOOKUPS).contains(&requests.len()) {
        Ok(ParsedReply::Lookups(requests))
    } else {
        Err(to_parse_error(format!("it asks for {} look-ups", requests.len())))
    }
}

/// What follows a leading `<think>` block, or `None` if that never ends.
fn strip_reasoning(reply: &str) -> Option<&str> {
    let reply = reply.trim_start_matches('\u{feff}').trim();
    match reply.strip_prefix("<think>") {
        Some(rest) => Some(rest.split_once("</think>")?.1.trim()),
        None => Some(reply),
    }
}

/// The inside of a code fence that encloses all of `content`, or else all of it.
fn strip_code_fence(content: &str) -> &str {
    let inside = content.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    inside.map_or(content, |inside| {
        inside
            .trim_start_matches(' ')
            .trim_start_matches(|c: char| c.is_ascii_alphanumeric())
            .trim()
    })
}

fn parse_word<T: FromStr<Err = UnknownWord>>(value: &str) -> Result<T, ModelError> {
    value.to_ascii_lowercase().parse().map_err(to_parse_error)
}

fn create_truncation_error() -> ModelError {
    let message = "the judge's reply was truncated; choose a model that reasons less";
    ModelError::new(FailureKind::Truncated, message)
}

fn to_parse_error(cause: impl ToString) -> ModelError {
    let cause = secret_detector::mask(&cause.to_string()).into_owned();
    let message = format!(
        "the judge's reply was not one verdict: {}; try another judgeModel if this is common",
        text::clip(&cause, 200)
    );
    ModelError::new(FailureKind::Unparseable, message)
}
