//! The directory trees that an action may read: the workspace, its linked worktrees, and the
//! directories that the user added.

use std::{
    cell::OnceCell,
    path::{Path, PathBuf},
};

use super::worktrees::find_counterparts;
use crate::paths::Workspace;

struct Root {
    tree: Workspace,
    /// Whether it is a linked worktree, in which `allow` rules apply too.
    is_project: bool,
}

pub(super) struct Roots<'a> {
    pub workspace: Workspace,
    /// From the host and from the settings.
    added_directories: [&'a [PathBuf]; 2],
    /// Loaded on the first access outside the workspace.
    others: OnceCell<Vec<Root>>,
}

impl<'a> Roots<'a> {
    pub fn new(workspace: Workspace, added_directories: [&'a [PathBuf]; 2]) -> Self {
        Self { workspace, added_directories, others: OnceCell::new() }
    }

    pub fn added_directories(&self) -> impl Iterator<Item = &'a PathBuf> + use<'a> {
        self.added_directories
            .into_iter()
            .flatten()
            .filter(|directory| directory.parent().is_some())
    }

    fn get_others(&self) -> &[Root] {
        self.others.get_or_init(|| {
            let counterparts = find_counterparts(self.workspace.root())
                .inspect_err(|error| tracing::debug!(%error, "cannot list linked worktrees"))
                .unwrap_or_default();
            let worktrees = counterparts.iter().map(|other| (&other.path, !other.is_main_worktree));
            let added = self.added_directories().map(|directory| (directory, false));
            let roots = worktrees.chain(added).filter_map(|(directory, is_project)| {
                let tree = Workspace::new(directory)
                    .inspect_err(|error| tracing::debug!(%error, "skipping a readable directory"))
                    .ok()?;
                // A link inside another worktree could lead anywhere.
                let is_redirected = tree.root() != directory
                    && counterparts.iter().any(|other| other.path == *directory);
                (!is_redirected && tree.root().parent().is_some())
                    .then_some(Root { tree, is_project })
            });
            roots.collect()
        })
    }

    /// The tree that contains the `resolved` path.
    pub fn find_tree(&self, resolved: &Path) -> Option<&Workspace> {
        if self.workspace.contains(resolved) {
            return Some(&self.workspace);
        }
        self.get_others().iter().map(|root| &root.tree).find(|tree| tree.contains(resolved))
    }

    /// The tree whose name rules apply to the `resolved` path, which may be outside all of them.
    pub fn get_tree(&self, resolved: &Path) -> &Workspace {
        self.find_tree(resolved).unwrap_or(&self.workspace)
    }

    pub fn contains(&self, resolved: &Path) -> bool {
        self.find_tree(resolved).is_some()
    }

    pub fn is_secret(&self, resolved: &Path) -> bool {
        self.get_tree(resolved).is_secret(resolved)
    }

    /// Whether the `resolved` path is in the workspace or one of its linked worktrees.
    pub fn is_in_project(&self, resolved: &Path) -> bool {
        self.workspace.contains(resolved) || self.find_worktree(resolved).is_some()
    }

    /// The innermost linked worktree that contains the `resolved` path.
    pub fn find_worktree(&self, resolved: &Path) -> Option<&Workspace> {
        let worktrees = self.get_others().iter().filter(|root| root.is_project);
        let trees = worktrees.map(|root| &root.tree).filter(|tree| tree.contains(resolved));
        trees.max_by_key(|tree| tree.root().as_os_str().len())
    }
}
