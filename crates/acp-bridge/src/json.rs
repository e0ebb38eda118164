//! Reads JSON as slices of its text, and edits one part without changing the rest.
//!
//! A `serde_json::Value` would round big numbers, merge duplicate keys and refuse the lone surrogates that
//! JavaScript programs write. Slices of the original text do none of that.

use std::{borrow::Cow, collections::HashSet, fmt, ops::Range};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, MapAccess, SeqAccess, Visitor},
};
use serde_json::{json, value::RawValue};

/// Maximum number of members or items indexed for one object or array. It bounds memory use.
const MAX_ELEMENT_COUNT: usize = 1 << 16;

/// The text of one valid JSON value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Json<'a>(&'a str);

impl<'de: 'a, 'a> Deserialize<'de> for Json<'a> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(from).map(|raw| Self(raw.get()))
    }
}

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    pub fn raw(self) -> &'a str {
        self.0
    }

    /// Its members. Anything but an object has none.
    pub fn to_object(self) -> Object<'a> {
        Object::parse(self.0).unwrap_or_default()
    }

    /// Its items. Anything that [`parse_array`](Self::parse_array) refuses has none.
    pub fn to_array(self) -> Vec<Self> {
        self.parse_array().unwrap_or_default()
    }

    /// Its items, if it is an array of at most `MAX_ELEMENT_COUNT`.
    pub fn parse_array(self) -> Option<Vec<Self>> {
        serde_json::Deserializer::from_str(self.0).deserialize_seq(ArrayVisitor).ok()
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    /// Its decoded text, if it is a string. A lone surrogate becomes replacement characters.
    pub fn to_text(self) -> Option<Cow<'a, str>> {
        let inside = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if !inside.contains('\\') {
            return Some(Cow::Borrowed(inside));
        }
        serde_json::Deserializer::from_str(self.0)
            .deserialize_bytes(LossyTextVisitor)
            .ok()
            .map(Cow::Owned)
    }

    /// Its byte range in `source`, which it must be a slice of.
    fn span_in(self, source: &str) -> Range<usize> {
        let start = self.0.as_ptr().addr() - source.as_ptr().addr();
        start..start + self.0.len()
    }
}

struct ArrayVisitor;

impl<'de> Visitor<'de> for ArrayVisitor {
    type Value = Vec<Json<'de>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = sequence.next_element()? {
            if items.len() == MAX_ELEMENT_COUNT {
                return Err(de::Error::custom("too many items"));
            }
            items.push(item);
        }
        Ok(items)
    }
}

struct LossyTextVisitor;

impl Visitor<'_> for LossyTextVisitor {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}

/// The members of an object, in order, duplicates included.
#[derive(Debug, Clone, Default)]
pub struct Object<'a>(Vec<(Cow<'a, str>, Json<'a>)>);

impl<'a> Object<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    /// The members that come before the first syntax error in `text`.
    pub fn parse_prefix(text: &'a str) -> Self {
        let mut object = Self::default();
        if let Err(error) = serde_json::Deserializer::from_str(text).deserialize_map(&mut object) {
            tracing::debug!(column = error.column(), "parsed only a prefix of the message");
        }
        object
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&str, Json<'a>)> {
        self.0.iter().map(|(key, value)| (&**key, *value))
    }

    /// The last member of this name, as in JavaScript, even if it is `null`.
    pub fn get_nullable(&self, key: &str) -> Option<Json<'a>> {
        self.iter().rfind(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// The same, with `null` as absent: ACP gives the two one meaning.
    pub fn get(&self, key: &str) -> Option<Json<'a>> {
        self.get_nullable(key).filter(|value| value.0 != "null")
    }

    pub fn get_text(&self, key: &str) -> Option<Cow<'a, str>> {
        self.get(key)?.to_text()
    }

    pub fn get_object(&self, key: &str) -> Self {
        self.get(key).map(Json::to_object).unwrap_or_default()
    }

    pub fn get_array(&self, key: &str) -> Vec<Json<'a>> {
        self.get(key).map(Json::to_array).unwrap_or_default()
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Object<'a> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut object = Object(Vec::with_capacity(8));
        from.deserialize_map(&mut object)?;
        Ok(object)
    }
}

impl<'de> Visitor<'de> for &mut Object<'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some((key, value)) = map.next_entry::<Json<'de>, _>()? {
            if self.0.len() == MAX_ELEMENT_COUNT {
                return Err(de::Error::custom("too many members"));
            }
            self.0.push((key.to_text().unwrap_or_default(), value));
        }
        Ok(())
    }
}

/// Whether all parsers read `text` alike: it has no duplicate key, lone surrogate, deep nesting
/// or oversized object.
pub fn is_unambiguous(text: &str) -> bool {
    serde_json::from_str::<Unambiguous>(text).is_ok()
}

struct Unambiguous;

impl<'de> Deserialize<'de> for Unambiguous {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($visit:ident($($scalar:ty)?)),+) => {
        $(fn $visit<E>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        })+
    };
}

impl<'de> Visitor<'de> for Unambiguous {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    accept! {
        visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();
        while let Some((key, Self)) = map.next_entry::<String, Self>()? {
            if !keys.insert(key) || keys.len() > MAX_ELEMENT_COUNT {
                return Err(de::Error::custom("duplicate key, or too many members"));
            }
        }
        Ok(self)
    }
}

/// Changes to parts of one text. Each part must be a slice of it, and no two changes may overlap.
pub struct Patch<'a> {
    source: &'a str,
    edits: Vec<(Range<usize>, String)>,
}

impl<'a> Patch<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { source, edits: Vec::new() }
    }

    pub fn replace(mut self, part: Json<'a>, replacement: impl fmt::Display) -> Self {
        self.edits.push((part.span_in(self.source), replacement.to_string()));
        self
    }

    /// Adds `items`, which are JSON texts joined by commas, at the end of an array or object.
    pub fn append(mut self, list: Json<'a>, items: impl fmt::Display) -> Self {
        let end = list.span_in(self.source).end - 1;
        let comma = if strip_brackets(list.0).is_empty() { "" } else { "," };
        self.edits.push((end..end, format!("{comma}{items}")));
        self
    }

    /// Gives `object` this member. If it is not an object, it becomes one.
    pub fn set(self, object: Json<'a>, key: &str, value: impl fmt::Display) -> Self {
        match object.to_object().get_nullable(key) {
            Some(old) => self.replace(old, value),
            None if object.0.starts_with('{') => {
                self.append(object, format_args!("\"{key}\":{value}"))
            }
            None => self.replace(object, format_args!("{{\"{key}\":{value}}}")),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    pub fn finish(mut self) -> String {
        self.edits.sort_by_key(|(span, _)| span.start);
        let (mut text, mut done) = (String::with_capacity(self.source.len() + 256), 0);
        for (span, replacement) in self.edits {
            text.extend([&self.source[done..span.start], &replacement]);
            done = span.end;
        }
        text + &self.source[done..]
    }
}

/// What is between the brackets of an array or object.
fn strip_brackets(list: &str) -> &str {
    list.get(1..list.len().saturating_sub(1)).unwrap_or_default().trim()
}

/// The array `list`, or an empty one, with `more` after its items.
pub fn extend_array(list: Option<&str>, more: impl IntoIterator<Item = impl Serialize>) -> String {
    let old = list.map(strip_brackets).filter(|items| !items.is_empty()).map(str::to_owned);
    let items: Vec<String> =
        old.into_iter().chain(more.into_iter().map(|item| json!(item).to_string())).collect();
    format!("[{}]", items.join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_changes_only_its_part() {
        let line = r#"{"z": 1.10, "list": [ ], "n": 123456789012345678901234567890, "r": null, "o": {"a":1}}"#;
        let object = Object::parse(line).unwrap();
        let [list, null, inner] = ["list", "r", "o"].map(|key| object.get_nullable(key).unwrap());
        assert_eq!(
            Patch::new(line)
                .set(inner, "b", 2)
                .set(inner, "a", 0)
                .set(null, "k", 3)
                .append(list, 4)
                .finish(),
            r#"{"z": 1.10, "list": [ 4], "n": 123456789012345678901234567890, "r": {"k":3}, "o": {"a":0,"b":2}}"#
        );
    }

    #[test]
    fn lone_surrogates_duplicate_keys_and_truncated_objects_are_readable() {
        let object = Object::parse(r#"{"\ud83d":0,"k\u0065y":"a","key":"b\ud83d"}"#).unwrap();
        assert!(object.get_text("key").unwrap().starts_with("b\u{fffd}"));
        assert_eq!(Object::parse_prefix(r#"{"id":7,"params":{"cut"#).get("id").unwrap().raw(), "7");
    }

    #[test]
    fn text_that_parsers_disagree_on_is_ambiguous() {
        assert!(is_unambiguous(r#"{"a":[{"a":null}],"b":123456789012345678901234567890}"#));
        let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
        for text in [r#"{"a":[{"b":1,"\u0062":2}]}"#, r#"["\ud83d"]"#, &deep] {
            assert!(!is_unambiguous(text));
        }
    }
}
