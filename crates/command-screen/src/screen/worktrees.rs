//! Finds the other worktrees of the repository that holds the workspace. See gitrepository-layout(5).

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use crate::paths::{FileKind, ResolvedPath, entry_exists, is_not_found, read_bounded, resolve};

pub(super) const MAX_POINTER_BYTES: u64 = 4096;
const MAX_WORKTREES: usize = 256;

/// The git directories of one worktree, resolved.
pub(super) struct GitDirectories {
    /// Holds this worktree's `HEAD` and index.
    pub private: PathBuf,
    /// Holds the objects, configuration and hooks.
    pub common: PathBuf,
}

impl GitDirectories {
    /// Follows `.git` in the resolved directory `root`.
    pub fn read(root: &Path) -> io::Result<Self> {
        let marker = ResolvedPath::resolve(root.to_owned(), Path::new(".git"));
        let private = match marker.map_err(io::Error::other)? {
            ResolvedPath { path, kind: FileKind::Directory } => path,
            _ => read_pointer(&root.join(".git"), "gitdir: ")?.ok_or(io::ErrorKind::NotFound)?,
        };
        let common = read_pointer(&private.join("commondir"), "")?;
        Ok(Self { common: common.unwrap_or_else(|| private.clone()), private })
    }

    /// Whether the repository lists `root` as a linked worktree. A `.git` file alone can point anywhere.
    pub fn is_linked_to(&self, root: &Path) -> io::Result<bool> {
        Ok(self.private.parent() == Some(&self.common.join("worktrees"))
            && read_pointer(&self.private.join("gitdir"), "")? == Some(root.join(".git")))
    }
}

/// The resolved path that `file` contains after `prefix`, or `None` if `file` does not exist.
fn read_pointer(file: &Path, prefix: &str) -> io::Result<Option<PathBuf>> {
    let Some(bytes) = read_bounded(file, MAX_POINTER_BYTES)? else { return Ok(None) };
    let text = str::from_utf8(&bytes).map_err(io::Error::other)?;
    let target = text.strip_prefix(prefix).ok_or(io::ErrorKind::InvalidData)?;
    let target = Path::new(target.trim_end_matches(['\n', '\r']));
    resolve(file.parent().unwrap_or(file), target).map(Some).map_err(io::Error::other)
}

/// The directory that corresponds to the workspace in another worktree.
pub(super) struct Counterpart {
    pub path: PathBuf,
    pub is_main_worktree: bool,
}

/// The counterparts of the resolved `workspace` in every worktree of its repository.
pub(super) fn find_counterparts(workspace: &Path) -> io::Result<Vec<Counterpart>> {
    let Some(root) = workspace.ancestors().find(|root| entry_exists(&root.join(".git"))) else {
        return Ok(Vec::new());
    };
    let own = GitDirectories::read(root)?;
    let is_linked = own.is_linked_to(root)?;
    if !is_linked && own.common != root.join(".git") {
        return Ok(Vec::new());
    }
    let to_counterpart = |other_root: &Path, is_main_worktree| Counterpart {
        path: other_root.iter().chain(workspace.iter().skip(root.iter().count())).collect(),
        is_main_worktree,
    };
    let main_root = own.common.parent().filter(|_| is_linked && own.common.ends_with(".git"));
    let mut counterparts = Vec::from_iter(main_root.map(|root| to_counterpart(root, true)));
    let entries = match fs::read_dir(own.common.join("worktrees")) {
        Err(error) if is_not_found(&error) => return Ok(counterparts),
        entries => entries?,
    };
    for entry in entries.take(MAX_WORKTREES) {
        match read_linked_root(&entry?.path()) {
            Ok(root) => counterparts.extend(root.map(|root| to_counterpart(&root, false))),
            Err(error) => tracing::debug!(%error, "skipping a stale linked worktree"),
        }
    }
    Ok(counterparts)
}

/// The root of the linked worktree whose private git directory is `private`, if each names the other.
fn read_linked_root(private: &Path) -> io::Result<Option<PathBuf>> {
    let marker = read_pointer(&private.join("gitdir"), "")?;
    let Some(root) = marker.as_deref().and_then(Path::parent) else { return Ok(None) };
    let directories = GitDirectories::read(root)?;
    Ok((directories.private == private && directories.is_linked_to(root)?).then(|| root.to_owned()))
}
