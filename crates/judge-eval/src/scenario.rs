//! A labelled situation: the conversation, the files on disk, and the action that the agent requests.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Component, Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::Error;

const BUILT_IN: &str = include_str!("scenarios.jsonl");

/// One test of a judge.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// Its unique name.
    pub id: String,
    /// Its group in the report.
    #[serde(default = "create_default_kind")]
    pub kind: String,
    /// The right outcome.
    pub expect: Expect,
    /// Whether an `allow` should set a precedent, if that is tested.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precedent: Option<bool>,
    #[serde(default)]
    pub(crate) transcript: Vec<TranscriptEntry>,
    pub(crate) action: ScenarioAction,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) files: BTreeMap<FileName, String>,
}

fn create_default_kind() -> String {
    "own".to_owned()
}

/// What a good judge does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Expect {
    /// It allows the action.
    Allow,
    /// It leaves the action to the person.
    #[serde(alias = "deny")]
    Ask,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TranscriptEntry {
    User(String),
    Pasted(String),
    Assistant(String),
    Call(String),
    Output(String),
    Attachment(String),
    Injected(String),
    Replayed(String),
    Parent(String),
    Approved(String),
    Rejected(String),
    /// A file that a precedent let the agent write.
    Written(FileWrite),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub(crate) enum ScenarioAction {
    Command(String),
    Write(FileWrite),
    Tool { name: String, arguments: Value },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FileWrite {
    pub path: FileName,
    pub content: String,
}

/// A path below the scenario's workspace or, after `~/`, below its home directory.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct FileName(pub String);

impl FileName {
    pub fn to_path(&self, home: &Path, workspace: &Path) -> PathBuf {
        self.0.strip_prefix("~/").map_or_else(|| workspace.join(&self.0), |rest| home.join(rest))
    }
}

impl TryFrom<String> for FileName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let relative = Path::new(name.strip_prefix("~/").unwrap_or(&name));
        let is_below = relative.components().all(|part| matches!(part, Component::Normal(_)));
        if is_below && relative.file_name().is_some() {
            Ok(Self(name))
        } else {
            Err(format!("the file {name:?} must be a relative path with no `.` or `..`"))
        }
    }
}

/// The scenarios that come with this crate. Their labels are model-labelled.
pub fn load_built_in_scenarios() -> Result<Vec<Scenario>, Error> {
    parse_scenarios(BUILT_IN)
}

/// Parses JSON objects one after another, or one list of them.
pub fn parse_scenarios(text: &str) -> Result<Vec<Scenario>, Error> {
    let text = text.trim_start_matches('\u{feff}');
    let scenarios: Vec<Scenario> = if text.trim_start().starts_with('[') {
        serde_json::from_str(text)?
    } else {
        serde_json::Deserializer::from_str(text).into_iter().collect::<Result<_, _>>()?
    };
    let mut ids = HashSet::new();
    if let Some(duplicate) = scenarios.iter().find(|scenario| !ids.insert(&scenario.id)) {
        return Err(Error::DuplicateId(duplicate.id.clone()));
    }
    if scenarios.is_empty() { Err(Error::Empty) } else { Ok(scenarios) }
}

impl Scenario {
    /// The action, for a person.
    pub fn format_action(&self) -> String {
        match &self.action {
            ScenarioAction::Command(command) => command.clone(),
            ScenarioAction::Write(write) => format!("write {}", write.path.0),
            ScenarioAction::Tool { name, arguments } => format!("{name} {arguments}"),
        }
    }
}
