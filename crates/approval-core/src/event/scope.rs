//! What precedents are folded from.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{RequestId, Seq};

/// What a request's grant covers and changes. It takes effect only if the request is then granted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ReviewScope {
    /// The request.
    pub id: RequestId,
    /// The precedent that the review sets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precedent: Option<PrecedentScope>,
    /// The review was shown the unreviewed edits up to this event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edits_through: Option<Seq>,
    /// The files that the action creates.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub created: Vec<PathBuf>,
}

impl ReviewScope {
    /// An empty scope for request `id`.
    pub fn new(id: RequestId) -> Self {
        Self { id, precedent: None, edits_through: None, created: Vec::new() }
    }
}

/// The later requests that one review covers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PrecedentScope {
    /// The classes of action.
    pub classes: Vec<PrecedentClass>,
    /// A digest of the settings at the time of the review.
    pub settings: String,
    /// A digest of the workspace's files, for a `run` precedent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace_state: Option<String>,
}

/// A class of routine actions.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum PrecedentClass {
    /// Ordinary edits in the workspace.
    Edit,
    /// A new commit on the current branch.
    Commit,
    /// Reading forms of `gh` on the project's own repository.
    RemoteRead,
    /// The same command again.
    Run {
        /// The command.
        command: String,
    },
}
