//! Parses untrusted JSON into a [`Value`] whose size is proportional to the text's.
//!
//! A `Value` needs about 75 bytes for each byte of `[{"a":0},…]`. Here, an array or object that
//! exceeds the memory budget is *collapsed*: its text is kept whole, as `{"$json": "<text>"}`.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

pub use crate::surrogates::replace_lone_surrogates;

/// The only key of a collapsed value.
pub const COLLAPSED_KEY: &str = "$json";

/// The budget of any text, in bytes. Each byte of text adds [`BUDGET_PER_BYTE`].
const BASE_BUDGET: usize = 2 << 20;
const BUDGET_PER_BYTE: usize = 1;
/// Estimated heap bytes of an array or object, and of each of its elements, keys and values.
const CONTAINER_COST: usize = 512;
const ELEMENT_COST: usize = 128;
/// How deep to descend in search of the dense part. Each level scans its text again.
const MAX_SPLIT_DEPTH: usize = 6;

/// Parses `text`. Apart from its strings, the result takes at most about 2 MiB plus `text.len()`.
/// An unpaired UTF-16 surrogate is read as U+FFFD.
pub fn parse(text: &str) -> serde_json::Result<Value> {
    let parse_text = |text: &str| parse_within(text, &mut get_budget(text), MAX_SPLIT_DEPTH);
    parse_text(text).or_else(|_| parse_text(&replace_lone_surrogates(text)))
}

/// [`parse`], for `#[serde(deserialize_with = "approval_core::json::deserialize")]`. It needs
/// `serde_json`'s own deserializer, so it fails below `flatten`, `untagged` or `tag`.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    parse(Box::<RawValue>::deserialize(deserializer)?.get()).map_err(de::Error::custom)
}

/// Whether any part of `value` is collapsed, and so hidden from code that inspects its structure.
pub fn is_collapsed(value: &Value) -> bool {
    match value {
        Value::Array(elements) => elements.iter().any(is_collapsed),
        Value::Object(members) => {
            members.contains_key(COLLAPSED_KEY) || members.values().any(is_collapsed)
        }
        _ => false,
    }
}

/// Whether [`parse`] would collapse a part of `text`.
pub(crate) fn exceeds_budget(text: &str) -> bool {
    text.len() > BASE_BUDGET / CONTAINER_COST && estimate_cost(text).total > get_budget(text)
}

fn get_budget(text: &str) -> usize {
    BASE_BUDGET + BUDGET_PER_BYTE * text.len()
}

fn parse_within(text: &str, budget: &mut usize, depth: usize) -> serde_json::Result<Value> {
    let cost = estimate_cost(text);
    if let Some(remaining) = budget.checked_sub(cost.total) {
        *budget = remaining;
        return serde_json::from_str(text);
    }
    // Every child may turn into a collapsed value, which is an object itself.
    let split_cost = cost.child_count.saturating_mul(CONTAINER_COST + 2 * ELEMENT_COST);
    let Some(remaining) = budget.checked_sub(split_cost).filter(|_| depth > 0) else {
        let text = serde_json::from_str::<&RawValue>(text)?.get();
        return Ok(Value::from_iter([(COLLAPSED_KEY, text)]));
    };
    *budget = remaining;
    let mut parse_child = |child: &RawValue| parse_within(child.get(), budget, depth - 1);
    if text.trim_start().starts_with('[') {
        serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter().map(parse_child).collect()
    } else {
        let Members(members) = serde_json::from_str(text)?;
        members.into_iter().map(|(key, child)| Ok((key, parse_child(child)?))).collect()
    }
}

struct Cost {
    /// Estimated heap bytes of the parsed value, without the contents of its strings.
    total: usize,
    /// The number of elements or members at the top level.
    child_count: usize,
}

fn estimate_cost(text: &str) -> Cost {
    let mut cost = Cost { total: 0, child_count: 1 };
    let (mut depth, mut in_string) = (0_usize, false);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' if in_string => _ = bytes.next(),
            _ if in_string => {}
            b'[' | b'{' => (depth, cost.total) = (depth + 1, cost.total + CONTAINER_COST),
            b']' | b'}' => depth = depth.saturating_sub(1),
            b',' | b':' => {
                cost.total += ELEMENT_COST;
                cost.child_count += usize::from(byte == b',' && depth == 1);
            }
            _ => {}
        }
    }
    cost
}

/// An object's members, unparsed and in order.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
