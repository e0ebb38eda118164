//! Checks one file whose contents a git command would print.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    fs::Metadata,
    path::{Path, PathBuf},
};

use gix_hash::ObjectId;

use crate::screen::{
    content::{ContentFilter, scan_content, scan_searched_file},
    failure::{FailureKind, Proof, ProofFailure},
    repository::objects::Objects,
    scope::Scope,
};

/// How many bytes can be scanned in the time that it takes to decompress one.
const DECOMPRESSION_COST: u64 = 3;

/// What a command prints from the index and the worktree.
pub(super) enum TrackedOutput {
    Nothing,
    /// The files that differ between the worktree and the index.
    Unstaged,
    /// The files that differ between a commit and the index, and optionally the unstaged ones too.
    Differences {
        base: HashMap<PathBuf, ObjectId>,
        includes_worktree: bool,
    },
    Everything,
}

pub(super) struct OutputChecker<'a> {
    scope: &'a Scope<'a>,
    filter: ContentFilter,
    scanned_blobs: RefCell<HashSet<ObjectId>>,
}

impl<'a> OutputChecker<'a> {
    pub fn new(scope: &'a Scope<'a>, filter: ContentFilter) -> Self {
        Self { scope, filter, scanned_blobs: RefCell::default() }
    }

    /// Proves that the absolute path `file` is readable and is no secret by name.
    pub fn check_path(&self, file: &Path) -> Proof {
        let scope = self.scope;
        let Some(tree) = scope.roots.find_tree(file) else {
            return Err(scope.fail_at(file, "could be printed, and is outside the workspace"));
        };
        if tree.is_secret(file) {
            let failure = scope.fail_at(file, "is in git, could be printed, and may hold a secret");
            return Err(failure.with_kind(FailureKind::Secret));
        }
        if scope.self_access.is_own_path(file) {
            return Err(ProofFailure::self_access(&file.to_string_lossy()));
        }
        scope.check_not_hidden(file, false)
    }

    /// Checks the version `id` of `file`.
    pub fn check_blob(&self, objects: &Objects, file: &Path, id: ObjectId) -> Proof {
        self.check_path(file)?;
        if !self.scanned_blobs.borrow_mut().insert(id) {
            return Ok(());
        }
        let (blob, budget) = (objects.read_blob(id)?, &self.scope.scan_budget);
        let size = blob.len() as u64;
        budget
            .charge_bytes(DECOMPRESSION_COST * size)
            .and_then(|()| scan_content(blob.as_slice(), size, &self.filter, budget))
            .map_err(|error| error.into_failure(self.scope, file))
    }

    /// Scans the worktree's version of `file`. For a link, git prints only the target's name.
    pub fn scan_worktree_file(&self, file: &Path, metadata: &Metadata) -> Proof {
        scan_searched_file(file, metadata, &self.filter, &self.scope.scan_budget)
            .map_err(|error| error.into_failure(self.scope, file))
    }
}
