//! Which directory entries a recursive search skips.

use std::path::Path;

use super::{
    failure::Proof,
    scope::{Entry, Scope},
};

/// The entries that a search skips. When in doubt, it must skip nothing.
pub(super) trait Filter: Clone + Send {
    /// The filter for the `entries` of the resolved `directory`.
    fn enter_directory(
        &self,
        _scope: &Scope,
        _directory: &Path,
        _entries: &[Entry],
    ) -> Proof<Self> {
        Ok(self.clone())
    }

    /// Whether the search skips `entry`, which is at the resolved `path` and which it prints as `display_path`.
    fn skips_entry(&self, entry: &Entry, path: &Path, display_path: &str) -> bool;

    /// How many patterns [`skips_entry`](Self::skips_entry) may try, which counts toward the step limit.
    fn pattern_count(&self) -> usize;
}

/// The filter of a search that reads every file.
#[derive(Clone)]
pub(super) struct AllFiles;

impl Filter for AllFiles {
    fn skips_entry(&self, _: &Entry, _: &Path, _: &str) -> bool {
        false
    }

    fn pattern_count(&self) -> usize {
        0
    }
}
