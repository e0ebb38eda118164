//! What git's files say about a workspace.

use std::path::PathBuf;

/// What git's index says about a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GitFileState {
    /// It is not in the index, or the index cannot be read.
    Untracked,
    /// It is tracked, and its size or mtime may differ from the index's.
    Modified,
    /// It is tracked, and its size and mtime are the index's.
    Unmodified,
}

/// Facts about the repository that holds a workspace.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct GitFacts {
    /// The URL of each remote. It may contain a password.
    pub remote_urls: Vec<String>,
    /// Every directory that git may take hooks from: each `core.hooksPath`, and the default.
    pub hook_directories: Vec<PathBuf>,
    /// The common git directory, which linked worktrees share.
    pub git_directory: PathBuf,
    /// Whether `HEAD` is a branch.
    pub is_on_branch: bool,
}
