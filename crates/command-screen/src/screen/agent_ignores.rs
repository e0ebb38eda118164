//! The ignore files with which a user hides paths from coding agents.
//!
//! Every agent's file applies to every agent: a path that is hidden from one needs a review for all.

use std::{
    cell::RefCell,
    collections::HashMap,
    io,
    path::{Path, PathBuf},
    rc::Rc,
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::failure::{FailureKind, Proof, ProofFailure};
use crate::paths::read_bounded;

const MAX_FILE_BYTES: u64 = 256 * 1024;
/// Read in any directory.
const NESTED_NAMES: &[&str] = &[".aiexclude", ".aiignore", ".cursorignore", ".geminiignore"];
/// Read at the root of a workspace only.
#[rustfmt::skip]
const ROOT_NAMES: &[&str] = &[
    ".aiderignore", ".augmentignore", ".claudeignore", ".clineignore", ".codeiumignore", ".codexignore", ".continueignore",
    ".crushignore", ".gooseignore", ".kilocodeignore", ".qwenignore", ".rooignore",
];

/// The ignore files that apply to the entries of one directory.
#[derive(Clone, Default)]
pub(super) struct AgentIgnores(Vec<Rc<Gitignore>>);

impl AgentIgnores {
    /// Whether the resolved `path` or one of its ancestors is ignored.
    pub fn is_ignored(&self, path: &Path, is_directory: bool) -> bool {
        self.0.iter().any(|file| {
            let ancestors = path.strip_prefix(file.path()).into_iter().flat_map(Path::ancestors);
            let mut ancestors = ancestors.filter(|path| !path.as_os_str().is_empty()).enumerate();
            ancestors.any(|(depth, path)| file.matched(path, is_directory || depth > 0).is_ignore())
        })
    }

    /// Adds the ignore files of the subdirectory `directory` for which `may_exist` is true.
    pub fn enter_directory(
        &self,
        directory: &Path,
        may_exist: impl Fn(&str) -> bool,
    ) -> Proof<Self> {
        self.clone().load_files(directory, NESTED_NAMES.iter().filter(|name| may_exist(name)))
    }

    fn load_files<'a>(
        mut self,
        directory: &Path,
        names: impl IntoIterator<Item = &'a &'a str>,
    ) -> Proof<Self> {
        for name in names {
            let file = parse_file(directory, name).map_err(|error| {
                tracing::debug!(%error, name, "cannot read an agent's ignore file");
                ProofFailure::at(name, "cannot be read").with_kind(FailureKind::Secret)
            })?;
            self.0.extend(file.map(Rc::new));
        }
        Ok(self)
    }
}

fn parse_file(directory: &Path, name: &str) -> io::Result<Option<Gitignore>> {
    let Some(bytes) = read_bounded(&directory.join(name), MAX_FILE_BYTES)? else { return Ok(None) };
    // Windows PowerShell writes UTF-16, in which ASCII characters alternate with zero bytes.
    let text = String::from_utf8_lossy(&bytes).replace(['\0', '\u{feff}', '\u{fffd}'], "");
    let mut builder = GitignoreBuilder::new(directory);
    builder.case_insensitive(true).map_err(io::Error::other)?;
    for line in text.lines() {
        builder.add_line(None, line.trim()).map_err(io::Error::other)?;
    }
    builder.build().map(Some).map_err(io::Error::other)
}

/// [`AgentIgnores`] by resolved directory.
#[derive(Default)]
pub(super) struct AgentIgnoreCache(RefCell<HashMap<PathBuf, AgentIgnores>>);

impl AgentIgnoreCache {
    /// The ignore files from `root` down to `directory`.
    pub fn load_for_directory(&self, root: &Path, directory: &Path) -> Proof<AgentIgnores> {
        let mut cache = self.0.borrow_mut();
        let mut ignores = AgentIgnores::default();
        let mut uncached = Vec::new();
        for ancestor in directory.ancestors().take_while(|ancestor| ancestor.starts_with(root)) {
            if let Some(cached) = cache.get(ancestor) {
                ignores = cached.clone();
                break;
            }
            uncached.push(ancestor);
        }
        for ancestor in uncached.into_iter().rev() {
            // A linked worktree inside the workspace has its own copies of the root files.
            if ancestor == root || ancestor.parent().is_some_and(|up| up.ends_with("worktrees")) {
                ignores = ignores.load_files(ancestor, ROOT_NAMES)?;
            }
            ignores = ignores.load_files(ancestor, NESTED_NAMES)?;
            cache.insert(ancestor.to_owned(), ignores.clone());
        }
        Ok(ignores)
    }
}
