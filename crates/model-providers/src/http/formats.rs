//! The wire formats. Each keeps the model's turn in [`Reply::native`] and sends it back verbatim,
//! since providers sign reasoning and refuse it if it is changed or reordered.

mod chat_completions;
mod converse;
mod fields;
mod generate_content;
mod messages;
mod ollama;
mod responses;

use serde_json::Value;

use super::{call::Call, endpoint::Format, error::RequestError};
use crate::Reply;

pub fn build_body(call: &Call) -> Value {
    let mut body = match call.endpoint.format {
        Format::ChatCompletions => chat_completions::build_body(call),
        Format::Responses => responses::build_body(call),
        Format::Messages => messages::build_body(call),
        Format::GenerateContent => generate_content::build_body(call),
        Format::Converse => converse::build_body(call),
        Format::Ollama => ollama::build_body(call),
    };
    // The formats write an unused feature as `null`, and servers expect it to be absent.
    if let Value::Object(members) = &mut body {
        members.retain(|_, value| !value.is_null());
    }
    body
}

pub fn parse_reply(format: Format, body: &Value) -> Result<Reply, RequestError> {
    if let Some(error) = RequestError::find_embedded(body) {
        return Err(error);
    }
    match format {
        Format::ChatCompletions => chat_completions::parse_reply(body),
        Format::Responses => responses::parse_reply(body),
        Format::Messages => messages::parse_reply(body),
        Format::GenerateContent => generate_content::parse_reply(body),
        Format::Converse => converse::parse_reply(body),
        Format::Ollama => ollama::parse_reply(body),
    }
}
