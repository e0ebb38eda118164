//! A YAML document as an untyped tree with source positions.

use std::{fmt, ops::Range};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor},
};
use serde_saphyr::{NonFiniteFloatPolicy, Spanned};

use crate::error::SettingsError;

/// Deserializes a whole document. An empty one is the default.
pub(crate) fn parse_yaml<T: DeserializeOwned + Default>(text: &str) -> Result<T, SettingsError> {
    let value = serde_saphyr::from_str_with_options::<Option<T>>(text, create_options())?;
    Ok(value.unwrap_or_default())
}

pub(crate) fn create_options() -> serde_saphyr::Options {
    // Another program's `.inf` is valid.
    serde_saphyr::options! { non_finite_float_policy: NonFiniteFloatPolicy::AsString }
}

#[derive(Debug, Default)]
pub(crate) struct Node {
    pub value: NodeValue,
    pub line: u64,
    /// The byte range of a scalar in the source text.
    pub range: Range<usize>,
}

#[derive(Debug, Default)]
pub(crate) enum NodeValue {
    #[default]
    Null,
    /// A string, or the text of a boolean or number.
    Scalar(String),
    Sequence(Vec<Node>),
    Mapping(Vec<Entry>),
}

#[derive(Debug)]
pub(crate) struct Entry {
    /// Empty if the key is not a scalar.
    pub key: String,
    pub line: u64,
    pub value: Node,
}

impl Node {
    pub fn as_str(&self) -> Option<&str> {
        match &self.value {
            NodeValue::Scalar(text) => Some(text),
            _ => None,
        }
    }

    pub fn entries(&self) -> &[Entry] {
        match &self.value {
            NodeValue::Mapping(entries) => entries,
            _ => &[],
        }
    }

    pub fn items(&self) -> &[Self] {
        match &self.value {
            NodeValue::Sequence(items) => items,
            _ => &[],
        }
    }

    /// The node at a path of mapping keys.
    pub fn get(&self, keys: &[&str]) -> Option<&Self> {
        keys.iter().try_fold(self, |node, key| {
            node.entries().iter().find(|entry| entry.key == *key).map(|entry| &entry.value)
        })
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, referenced, .. } = Spanned::<NodeValue>::deserialize(deserializer)?;
        let span = referenced.span();
        let start = span.byte_offset().unwrap_or_default() as usize;
        let end = start + span.byte_len().unwrap_or_default() as usize;
        Ok(Self { value, line: referenced.line(), range: start..end })
    }
}

impl<'de> Deserialize<'de> for NodeValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<NodeValue, E> {
            Ok(NodeValue::Scalar(value.to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = NodeValue;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any YAML value")
    }

    visit_scalars!(
        visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128,
        visit_f64: f64, visit_str: &str
    );

    fn visit_bytes<E>(self, _: &[u8]) -> Result<NodeValue, E> {
        Ok(NodeValue::Null)
    }

    fn visit_unit<E>(self) -> Result<NodeValue, E> {
        Ok(NodeValue::Null)
    }

    fn visit_none<E>(self) -> Result<NodeValue, E> {
        Ok(NodeValue::Null)
    }

    /// A tagged value.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<NodeValue, A::Error> {
        tagged.variant::<String>()?.1.newtype_variant()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<NodeValue, A::Error> {
        let items = std::iter::from_fn(|| sequence.next_element().transpose());
        items.collect::<Result<_, _>>().map(NodeValue::Sequence)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut mapping: A) -> Result<NodeValue, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, value)) = mapping.next_entry::<Node, Node>()? {
            let name = key.as_str().unwrap_or_default().to_owned();
            entries.push(Entry { key: name, line: key.line, value });
        }
        Ok(NodeValue::Mapping(entries))
    }
}
