//! Edits that passed with no review, kept until a review or the person has seen them.

use std::path::PathBuf;

use approval_core::{Action, Operation, Seq};
use serde::{Deserialize, Serialize};

use crate::diff::Diff;

/// Maximum size of the diff of the edits that precedents granted. Beyond it the person is asked.
pub const MAX_DIFF_BYTES: usize = 96 << 10;
/// Maximum size of the diff of the edits that the screen, a rule or the host let through.
const MAX_OTHER_DIFF_BYTES: usize = 24 << 10;
/// What an edit adds to a prompt besides its diff.
const RECORD_OVERHEAD: usize = 64;
/// Maximum number of paths that are kept for edits whose diff is omitted.
const MAX_OMITTED_PATHS: usize = 16;

/// An edit that neither the judge nor the person has seen.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UnreviewedEdit {
    /// The event that let it through.
    pub seq: Seq,
    /// The absolute paths of its files.
    pub paths: Vec<PathBuf>,
    /// What it changed.
    pub content: EditContent,
    /// Whether a precedent granted it, so that no code may run until it has been seen.
    pub is_by_precedent: bool,
}

/// What the log holds of an edit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum EditContent {
    /// The change, as a diff.
    Diff(String),
    /// The tool's arguments, which hold no known form of change. Only the files can show it.
    Arguments(String),
    /// Nothing, because it exceeds the size limit. One such entry may stand for several edits.
    Omitted,
}

impl UnreviewedEdit {
    /// `None` if `action` is no edit.
    pub(crate) fn from_action(action: &Action, seq: Seq) -> Option<Self> {
        let Operation::Edit { changes } = &action.operation else { return None };
        let base =
            action.directory.candidates().and_then(<[_]>::first).unwrap_or(&action.workspace);
        let diff = Diff::from_arguments(&action.arguments, MAX_DIFF_BYTES);
        let content = match diff.has_content() {
            true => EditContent::Diff(diff.text),
            false => EditContent::Arguments(diff.text),
        };
        let paths = changes.iter().map(|change| base.join(&change.path)).collect();
        Some(Self { seq, paths, content, is_by_precedent: false })
    }

    fn get_size(&self) -> usize {
        match &self.content {
            EditContent::Diff(text) | EditContent::Arguments(text) => text.len() + RECORD_OVERHEAD,
            EditContent::Omitted => 0,
        }
    }
}

/// Appends `edit`, or only its paths if the diffs would exceed their limit.
pub(crate) fn append_edit(edits: &mut Vec<UnreviewedEdit>, mut edit: UnreviewedEdit) {
    let is_by_precedent = edit.is_by_precedent;
    let same_kind = edits.iter().filter(|other| other.is_by_precedent == is_by_precedent);
    let limit = if is_by_precedent { MAX_DIFF_BYTES } else { MAX_OTHER_DIFF_BYTES };
    if same_kind.map(UnreviewedEdit::get_size).sum::<usize>() + edit.get_size() > limit {
        edit.content = EditContent::Omitted;
    }
    if edit.content == EditContent::Omitted {
        let is_omitted = |other: &mut UnreviewedEdit| {
            other.is_by_precedent == is_by_precedent && other.content == EditContent::Omitted
        };
        edit.paths.extend(edits.extract_if(.., is_omitted).flat_map(|earlier| earlier.paths));
        edit.paths.sort();
        edit.paths.dedup();
        edit.paths.truncate(MAX_OMITTED_PATHS);
    }
    edits.push(edit);
}
