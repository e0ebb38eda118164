//! JSON-RPC as ACP uses it: parsing a line, and framing one.

use std::{borrow::Cow, fmt::Display};

use agent_client_protocol_schema::v1::Error;
use memchr::memmem;
use serde::Deserialize;
use serde_json::json;

use crate::json::{Json, Object, Patch};

/// The longest line that is relayed, without its line feed.
pub const MAX_LINE_BYTES: usize = 128 << 20;

pub const PERMISSION: &str = "session/request_permission";
pub const UPDATE: &str = "session/update";
pub const PROMPT: &str = "session/prompt";
/// The extension with which Claude and Codex accept the person's words during a turn.
pub const STEERING: &str = "_session/steering";
pub const SET_OPTION: &str = "session/set_config_option";
pub const CANCEL_SESSION: &str = "session/cancel";
pub const CANCEL_REQUEST: &str = "$/cancel_request";

/// One end of a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    Client,
    Agent,
}

impl Side {
    pub const fn opposite(self) -> Self {
        match self {
            Self::Client => Self::Agent,
            Self::Agent => Self::Client,
        }
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Client => "editor",
            Self::Agent => "agent",
        }
    }
}

/// A request's id, compared by value: a peer that parses `1.0` or `"\u0061"` echoes `1` or `"a"`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Id {
    Integer(i128),
    Text(Box<str>),
    Other(Box<str>),
}

impl From<Json<'_>> for Id {
    fn from(id: Json<'_>) -> Self {
        if let Some(text) = id.to_text() {
            return Self::Text(text.into());
        }
        let to_integer =
            |number: f64| (number.fract() == 0.0 && number.abs() < 1e15).then_some(number as i128);
        let integer = id.raw().parse().ok().or_else(|| to_integer(id.raw().parse().ok()?));
        integer.map_or_else(|| Self::Other(id.raw().into()), Self::Integer)
    }
}

/// An id with the spelling that its sender used.
#[derive(Debug, Clone)]
pub struct SpelledId {
    pub raw: String,
    pub value: Id,
}

impl SpelledId {
    /// An id for a request that the proxy originates. `name` must need no escaping.
    pub fn from_name(name: &str) -> Self {
        Self { raw: format!("\"{name}\""), value: Id::Text(name.into()) }
    }
}

impl From<Json<'_>> for SpelledId {
    fn from(id: Json<'_>) -> Self {
        Self { raw: id.raw().to_owned(), value: id.into() }
    }
}

/// A line that holds one JSON object.
pub struct Message<'a> {
    /// The line as it was received, with its ending.
    pub bytes: &'a [u8],
    /// The same as text, without a byte order mark.
    pub text: &'a str,
    pub envelope: Object<'a>,
}

impl<'a> Message<'a> {
    pub fn id(&self) -> Option<Json<'a>> {
        self.envelope.get_nullable("id")
    }

    pub fn method(&self) -> Option<Cow<'a, str>> {
        self.envelope.get_text("method")
    }

    pub fn params(&self) -> Object<'a> {
        self.envelope.get_object("params")
    }

    /// The `result` of a response that is not an error.
    pub fn result(&self) -> Option<Json<'a>> {
        self.envelope.get_nullable("result").filter(|_| self.envelope.get("error").is_none())
    }

    pub fn start_patch(&self) -> Patch<'a> {
        Patch::new(self.text)
    }

    /// Whether any parser would see a permission request. Some take the first of two keys, and Go's ignores case.
    pub fn is_permission_request(&self) -> bool {
        self.envelope.iter().any(|(key, value)| {
            key.eq_ignore_ascii_case("method")
                && value.to_text().is_some_and(|method| method == PERMISSION)
        })
    }
}

/// The `params` of a `session/update` notification.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct UpdateParams<'a> {
    #[serde(borrow)]
    pub session_id: Cow<'a, str>,
    #[serde(borrow)]
    pub update: Object<'a>,
}

/// Parses `line` in one pass, if it is a `session/update` with no unknown or duplicate member
/// in its envelope or `params`. Any other line needs [`Message`], which parses once for each level.
pub fn parse_update(line: &str) -> Option<UpdateParams<'_>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Notification<'a> {
        jsonrpc: &'a str,
        method: &'a str,
        #[serde(borrow)]
        params: UpdateParams<'a>,
    }
    let notification: Notification<'_> = serde_json::from_str(line).ok()?;
    let is_update = notification.jsonrpc == "2.0" && notification.method == UPDATE;
    // serde also reads a struct from an array.
    (is_update && line.starts_with('{')).then_some(notification.params)
}

/// A line as text. Bytes that are not UTF-8 are replaced, as JavaScript peers replace them.
pub fn decode_line(line: &[u8]) -> Cow<'_, str> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Cow::Borrowed)
}

/// Whether `line` has a JSON string that ends in `suffix`, however it is escaped. The line need not be valid.
pub fn has_string_ending(line: &str, suffix: &str) -> bool {
    let mut unescaped = Vec::with_capacity(line.len());
    for (index, piece) in line.split("\\u00").enumerate() {
        let byte =
            piece.get(..2).filter(|_| index > 0).and_then(|hex| u8::from_str_radix(hex, 16).ok());
        unescaped.extend(byte);
        unescaped.extend(&piece.as_bytes()[if byte.is_some() { 2 } else { 0 }..]);
    }
    memmem::find(&unescaped, format!("{suffix}\"").as_bytes()).is_some()
}

// An id is echoed as its sender spelled it, which a typed envelope cannot do.

pub fn format_response(raw_id: &str, result: impl Display) -> String {
    format!("{{\"jsonrpc\":\"2.0\",\"id\":{raw_id},\"result\":{result}}}\n")
}

pub fn format_error(raw_id: &str, mut error: Error, message: impl Into<String>) -> String {
    error.message = message.into();
    format!("{{\"jsonrpc\":\"2.0\",\"id\":{raw_id},\"error\":{}}}\n", json!(error))
}

pub fn format_request(raw_id: &str, method: &str, params: impl Display) -> String {
    format!("{{\"jsonrpc\":\"2.0\",\"id\":{raw_id},\"method\":\"{method}\",\"params\":{params}}}\n")
}

pub fn format_notification(method: &str, params: impl Display) -> String {
    format!("{{\"jsonrpc\":\"2.0\",\"method\":\"{method}\",\"params\":{params}}}\n")
}

pub fn format_cancel_request(raw_id: &str) -> String {
    format_notification(CANCEL_REQUEST, format_args!("{{\"requestId\":{raw_id}}}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_compared_by_value() {
        let parse_id = |text| Id::from(Json::parse(text).unwrap());
        assert_eq!(parse_id("1.0"), parse_id("1"));
        assert_eq!(parse_id(r#""\u0061""#), parse_id(r#""a""#));
        assert_ne!(parse_id("1"), parse_id(r#""1""#));
        assert_ne!(parse_id("9007199254740993"), parse_id("9007199254740992"));
    }

    #[test]
    fn the_one_pass_parser_takes_any_key_order_and_no_extra_member() {
        let line = r#"{ "params": {"update": {"a": 1}, "sessionId": "é"}, "method": "session/update", "jsonrpc": "2.0" }"#;
        let params = parse_update(line).unwrap();
        assert_eq!((&*params.session_id, params.update.get("a").unwrap().raw()), ("é", "1"));
        for (original, replacement) in [
            (r#""method""#, r#""method": "session/request_permission", "method""#),
            (r#""method""#, r#""Method": "session/request_permission", "method""#),
            (r#""method""#, r#""id": 1, "method""#),
            (r#""sessionId""#, r#""sessionId": "t", "sessionId""#),
            ("session/update", "session/request_permission"),
            (r#""2.0" }"#, r#""2.0" }{}"#),
        ] {
            let line = line.replace(original, replacement);
            assert!(parse_update(&line).is_none(), "{line}");
        }
    }
}
