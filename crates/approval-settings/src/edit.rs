//! Changes one value in `settings.yaml`, and preserves the rest of its text.

use std::{
    error::Error,
    io,
    path::{Path, PathBuf},
};

use guardian::Rule;
use serde_json::{Map, Value};
use yaml_edit::{Document, YamlFile, path::YamlPath};

use crate::{
    document::parse_yaml,
    error::SettingsError,
    file::SettingsFile,
    layer::{RuleList, SettingsLayer},
    parse::parse_layer,
    project::resolve_links,
};

const BOM: &str = "\u{feff}";
const SECTION: &str = "auto-approval";

/// A change to the user's file.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum SettingsEdit {
    /// Sets `auto-approval.enabled`.
    SetEnabled(bool),
    /// Sets `auto-approval.shadow`.
    SetShadow(bool),
    /// Adds a rule, unless the list has it.
    AddRule {
        /// The list.
        list: RuleList,
        /// The rule.
        rule: Rule,
        /// A project's key or absolute directory. `None` is the list for all projects.
        project: Option<PathBuf>,
    },
    /// Removes a rule, however it is spaced.
    RemoveRule {
        /// The list.
        list: RuleList,
        /// The rule.
        rule: Rule,
        /// A project's key or absolute directory. `None` is the list for all projects.
        project: Option<PathBuf>,
    },
}

/// The file was not changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EditError {
    /// The file is broken, or would be after the edit.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// The YAML editor cannot reach the value.
    #[error("the settings file cannot be changed in place")]
    UnsupportedLayout(#[source] Box<dyn Error + Send + Sync>),
    /// The value is shared through an anchor, or the edit would lose a comment.
    #[error("the edit would change more than the requested value")]
    SideEffect,
    /// Another program saved the file during the edit.
    #[error("the settings file changed during the edit")]
    ConcurrentEdit,
    /// The file cannot be written.
    #[error("cannot write {}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
}

impl SettingsEdit {
    /// The new text and its layer, or `None` if `text`, which parses as `layer`, needs no change.
    pub(crate) fn apply_to_text(
        &self,
        text: &str,
        layer: &SettingsLayer,
        locate_project: impl Fn(&str) -> Option<PathBuf>,
    ) -> Result<Option<(String, SettingsLayer)>, EditError> {
        let project_key = self.project().map(|project| {
            let directory = project.to_str().and_then(&locate_project);
            let directory = directory.unwrap_or_else(|| resolve_links(project));
            let mut keys = layer.projects.keys();
            let existing = keys
                .clone()
                .find(|key| Path::new(key) == project)
                .or_else(|| keys.find(|key| locate_project(key).as_ref() == Some(&directory)));
            existing.cloned().unwrap_or_else(|| project.to_string_lossy().into_owned())
        });
        let before = SettingsFile::from(layer.clone());
        let expected = self.apply_to_settings(before.clone(), project_key.as_deref());
        if expected == before {
            return Ok(None);
        }
        let (bom, body) = text.split_at(if text.starts_with(BOM) { BOM.len() } else { 0 });
        let file =
            body.parse::<YamlFile>().map_err(|error| EditError::UnsupportedLayout(error.into()))?;
        let comment_count = file.comments().count();
        let removed_count = self
            .apply_to_document(&file.ensure_document(), project_key.as_deref())
            .map_err(EditError::UnsupportedLayout)?;
        let edited = format!("{bom}{file}");

        // The editing library is not the parser that loads the settings, so its output is verified.
        let edited_layer = parse_layer(&edited)?;
        let section = if project_key.is_some() { "projects" } else { SECTION };
        let is_exact = SettingsFile::from(edited_layer.clone()) == expected
            && parse_other_sections(&edited, section) == parse_other_sections(text, section)
            // A removed rule takes the comment on its own line with it.
            && file.comments().count() + removed_count >= comment_count;
        if is_exact { Ok(Some((edited, edited_layer))) } else { Err(EditError::SideEffect) }
    }

    fn project(&self) -> Option<&Path> {
        match self {
            Self::AddRule { project, .. } | Self::RemoveRule { project, .. } => project.as_deref(),
            Self::SetEnabled(_) | Self::SetShadow(_) => None,
        }
    }

    fn apply_to_settings(&self, mut file: SettingsFile, project_key: Option<&str>) -> SettingsFile {
        match self {
            Self::SetEnabled(enabled) => file.auto_approval.enabled = *enabled,
            Self::SetShadow(shadow) => file.auto_approval.shadow = *shadow,
            Self::AddRule { list, rule, .. } => {
                let rules = list.get_mut(match project_key {
                    Some(key) => {
                        &mut file.projects.entry(key.to_owned()).or_default().auto_approval.rules
                    }
                    None => &mut file.auto_approval.rules,
                });
                if !rules.iter().any(|other| is_same_rule(rule, other)) {
                    rules.push(rule.clone());
                }
            }
            Self::RemoveRule { list, rule, .. } => {
                let rules = match project_key {
                    Some(key) => {
                        file.projects.get_mut(key).map(|project| &mut project.auto_approval.rules)
                    }
                    None => Some(&mut file.auto_approval.rules),
                };
                if let Some(rules) = rules {
                    list.get_mut(rules).retain(|other| !is_same_rule(rule, other));
                }
            }
        }
        file
    }

    /// Returns the number of rules removed.
    fn apply_to_document(
        &self,
        document: &Document,
        project_key: Option<&str>,
    ) -> Result<usize, Box<dyn Error + Send + Sync>> {
        let prefix = project_key.map_or_else(String::new, |key| {
            let escaped: String = key.chars().flat_map(|character| ['\\', character]).collect();
            format!("projects.{escaped}.")
        });
        let find_list = |list: &RuleList| {
            let path = format!("{prefix}{SECTION}.rules.{}", list.as_str());
            // A list that is missing is an error of `try_get_path`.
            let sequence =
                document.try_get_path(&path).ok().and_then(|node| node.as_sequence().cloned());
            (path, sequence)
        };
        match self {
            Self::SetEnabled(enabled) => {
                document.try_set_path(&format!("{SECTION}.enabled"), *enabled)?
            }
            Self::SetShadow(shadow) => {
                document.try_set_path(&format!("{SECTION}.shadow"), *shadow)?
            }
            Self::AddRule { list, rule, .. } => match find_list(list) {
                (_, Some(rules)) => rules.push(rule.as_str()),
                (path, None) => document.try_set_path(&format!("{path}[0]"), rule.as_str())?,
            },
            Self::RemoveRule { list, rule, .. } => {
                let rules = find_list(list).1.ok_or("the list of rules is an alias")?;
                let is_match = |index: &usize| {
                    let text =
                        rules.get(*index).and_then(|node| Some(node.as_scalar()?.as_string()));
                    text.is_some_and(|text| {
                        text.parse().is_ok_and(|other| is_same_rule(rule, &other))
                    })
                };
                let indices = (0..rules.len()).rev().filter(is_match);
                return Ok(indices.filter_map(|index| rules.remove(index)).count());
            }
        }
        Ok(0)
    }
}

fn is_same_rule(first: &Rule, second: &Rule) -> bool {
    first.as_str() == second.as_str()
        || !first.words().is_empty() && first.words() == second.words()
}

/// Every section but `edited`, other programs' included. `None` if JSON cannot represent them.
fn parse_other_sections(text: &str, edited: &str) -> Option<Map<String, Value>> {
    let mut sections = parse_yaml::<Map<String, Value>>(text)
        .inspect_err(|error| tracing::debug!(%error, "cannot compare the other sections"))
        .ok()?;
    sections.remove(edited);
    Some(sections)
}
