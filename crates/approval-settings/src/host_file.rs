//! Parses the `auto-approval` settings in a host's own file, such as dsh's.

use std::fmt;

use guardian::JudgeProvider;
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};

use crate::{
    document::{Node, NodeValue, create_options, parse_yaml},
    error::SettingsError,
    layer::{AutoApprovalLayer, SettingsLayer},
    lint,
};

const SECTION: &str = "auto-approval";

#[derive(Clone, Copy, PartialEq)]
enum PathSegment {
    Key(&'static str),
    Index(usize),
}

/// Parses a mapping with an `auto-approval:` section, or a list of dsh's plugin entries.
/// `judgeProvider` may name one of the host's providers, so it is not checked.
pub(crate) fn parse_host_layer(text: &str) -> Result<SettingsLayer, SettingsError> {
    let text = text.trim_start_matches('\u{feff}');
    let document: Node = parse_yaml(text)?;
    let mut sections = Vec::new();
    match &document.value {
        NodeValue::Scalar(_) => {
            return Err(SettingsError::new(Some(document.line), "write `key: value` lines here"));
        }
        NodeValue::Sequence(_) => find_plugin_sections(&document, &[], &mut sections),
        _ => sections
            .extend(document.get(&[SECTION]).map(|node| (vec![PathSegment::Key(SECTION)], node))),
    }
    let mut layer = SettingsLayer::default();
    for (path, node) in sections {
        let mut section = serde_saphyr::with_deserializer_from_str_with_options(
            text,
            create_options(),
            |deserializer| SectionAt(&path).deserialize(deserializer),
        )?;
        lint::check_scalars(node, text)?;
        // A model with no provider is one of the session's own provider.
        if section.judge_model.is_some() && layer.auto_approval.judge_provider.is_none() {
            section.judge_provider.get_or_insert(JudgeProvider::Session);
        }
        layer.auto_approval.apply_layer(&section);
    }
    Ok(layer)
}

/// Collects the settings of our entries in `list`, and in the `insert:` lists below it.
fn find_plugin_sections<'a>(
    list: &'a Node,
    list_path: &[PathSegment],
    sections: &mut Vec<(Vec<PathSegment>, &'a Node)>,
) {
    for (index, entry) in list.items().iter().enumerate() {
        let build_path = |keys: &[&'static str]| {
            let keys = keys.iter().copied().map(PathSegment::Key);
            list_path
                .iter()
                .copied()
                .chain([PathSegment::Index(index)])
                .chain(keys)
                .collect::<Vec<_>>()
        };
        let keys: Option<&[_]> = match entry.get(&["id"]).and_then(Node::as_str) {
            Some(SECTION) => Some(&["config"]),
            Some("countersign") => Some(&["config", SECTION]),
            _ => None,
        };
        sections.extend(keys.and_then(|keys| Some((build_path(keys), entry.get(keys)?))));
        if let Some(inserted) = entry.get(&["insert"]) {
            find_plugin_sections(inserted, &build_path(&["insert"]), sections);
        }
    }
}

/// Deserializes the section at a path and skips the rest, so that an error has the file's line number.
struct SectionAt<'a>(&'a [PathSegment]);

impl<'de> DeserializeSeed<'de> for SectionAt<'_> {
    type Value = AutoApprovalLayer;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        match self.0.first() {
            None => Option::deserialize(deserializer).map(Option::unwrap_or_default),
            Some(PathSegment::Key(_)) => deserializer.deserialize_map(self),
            Some(PathSegment::Index(_)) => deserializer.deserialize_seq(self),
        }
    }
}

impl<'de> Visitor<'de> for SectionAt<'_> {
    type Value = AutoApprovalLayer;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a mapping or a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut mapping: A) -> Result<Self::Value, A::Error> {
        let mut section = AutoApprovalLayer::default();
        while let Some(key) = mapping.next_key::<Option<String>>()? {
            match self.0 {
                [PathSegment::Key(expected), rest @ ..] if key.as_deref() == Some(expected) => {
                    section = mapping.next_value_seed(SectionAt(rest))?;
                }
                _ => IgnoredAny = mapping.next_value()?,
            }
        }
        Ok(section)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut section = None;
        if let [PathSegment::Index(index), rest @ ..] = self.0 {
            for _ in 0..*index {
                list.next_element::<IgnoredAny>()?;
            }
            section = list.next_element_seed(SectionAt(rest))?;
        }
        while list.next_element::<IgnoredAny>()?.is_some() {}
        Ok(section.unwrap_or_default())
    }
}
