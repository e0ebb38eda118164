//! Replaces credentials, in plain text or in each decoded string of a JSON document.

use std::{borrow::Cow, ops::Range};

use serde::de::IgnoredAny;

use crate::{
    MASK,
    label::Label,
    scan,
    value::{self, Context},
};

/// How many levels of JSON inside JSON strings are decoded. Deeper levels are scanned as plain text.
const MAX_NESTING: usize = 3;

pub struct Redacted {
    pub text: String,
    pub may_hide_code: bool,
}

/// `text` with its credentials masked, or `None` if it has none.
pub fn redact(text: &str) -> Option<Redacted> {
    redact_nested(text, None, 0)
}

/// `whole_value` is set if the text is the value of a key that may label it as a credential.
fn redact_nested(text: &str, whole_value: Option<Context>, depth: usize) -> Option<Redacted> {
    let is_json = depth < MAX_NESTING
        && text.trim_start().starts_with(['{', '[', '"'])
        && serde_json::from_str::<IgnoredAny>(text).is_ok();
    if is_json {
        return redact_document(text, depth);
    }
    let mut spans = scan::find_credentials(text);
    if whole_value.is_some_and(|context| value::is_credential(text, context)) {
        spans.push(0..text.len());
    }
    replace_spans(text, spans)
}

fn redact_document(json: &str, depth: usize) -> Option<Redacted> {
    let mut result = Redacted { text: String::new(), may_hide_code: false };
    let (mut copied, mut position) = (0, 0);
    let (mut previous, mut second_previous) = ("", "");
    while let Some(literal) = find_string_literal(json, position) {
        let separator = json[position..literal.start].trim();
        let raw = &json[literal.start + 1..literal.end - 1];
        let context = match separator {
            ":" if previous == "value" => Label::classify(second_previous).map(Context::quoted),
            ":" => Label::classify(previous).map(Context::quoted),
            "," if previous.starts_with("--") => Label::classify(previous).map(Context::explicit),
            _ => None,
        };
        // A literal with a lone surrogate cannot be decoded, and is scanned as it is written.
        let decoded = match raw.contains('\\') {
            true => serde_json::from_str::<String>(&json[literal.clone()]).ok().map(Cow::Owned),
            false => Some(Cow::Borrowed(raw)),
        };
        let redacted = match &decoded {
            Some(decoded) => redact_nested(decoded, context, depth + 1),
            None => replace_spans(raw, scan::find_credentials(raw)),
        };
        if let Some(Redacted { text, may_hide_code }) = redacted {
            result.text.push_str(&json[copied..literal.start]);
            result.text.push_str(&match decoded {
                Some(_) => serde_json::Value::String(text).to_string(),
                None => format!("\"{text}\""),
            });
            result.may_hide_code |= may_hide_code;
            copied = literal.end;
        }
        (second_previous, previous, position) = (previous, raw, literal.end);
    }
    (copied > 0).then(|| Redacted { text: result.text + &json[copied..], ..result })
}

/// The next string literal of valid JSON, with its quotes.
fn find_string_literal(json: &str, from: usize) -> Option<Range<usize>> {
    let bytes = json.as_bytes();
    let start = from + memchr::memchr(b'"', &bytes[from..])?;
    let mut position = start + 1;
    loop {
        position += memchr::memchr2(b'"', b'\\', bytes.get(position..)?)?;
        if bytes[position] == b'"' {
            return Some(start..position + 1);
        }
        position += 2;
    }
}

/// Masks each word of each span, and keeps the delimiters between the words.
fn replace_spans(text: &str, mut spans: Vec<Range<usize>>) -> Option<Redacted> {
    if spans.is_empty() {
        return None;
    }
    spans.sort_by_key(|span| span.start);
    let mut result = Redacted { text: String::with_capacity(text.len()), may_hide_code: false };
    let (bytes, mut copied, mut masked_end) = (text.as_bytes(), 0, None);
    for span in spans {
        let (mut position, mut word_count) = (span.start.max(copied), 0);
        while position < span.end {
            let rest = &bytes[position..span.end];
            let length = rest.iter().take_while(|byte| !value::is_delimiter(**byte)).count();
            if length == 0 {
                position += value::get_delimiter_length(rest);
                continue;
            }
            if masked_end != Some(position) {
                result.text.push_str(&text[copied..position]);
                result.text.push_str(MASK);
                word_count += 1;
            }
            position += length;
            (copied, masked_end) = (position, Some(position));
        }
        result.may_hide_code |= word_count > 1;
    }
    masked_end.map(|_| Redacted { text: result.text + &text[copied..], ..result })
}
