//! The ignore files that `rg` obeys, as bounds on what they exclude and re-include.
//!
//! The `ignore` crate's own walker would open whatever has such a name, `/dev/zero` included, and
//! would give one version's answer where versions of `rg` differ.

use std::{
    iter,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    paths::Pattern,
    screen::{
        failure::Proof,
        scope::{Entry, Scope},
    },
};

const MAX_BYTES: u64 = 256 * 1024;
const NAMES: [&str; 4] = [".rgignore", ".ignore", ".gitignore", ".git/info/exclude"];

/// The ignore files that apply in one directory.
#[derive(Clone, Default)]
pub(super) struct IgnoreFiles {
    innermost: Option<Arc<IgnoreFile>>,
    /// The root of the repository, outside which git's ignore files do not count.
    repository: Option<Arc<Path>>,
}

struct IgnoreFile {
    directory: PathBuf,
    is_gitignore: bool,
    exclusions: Vec<Line>,
    /// The lines that start with `!`, as patterns for a name at any depth.
    negations: Vec<(Pattern, EntryKind)>,
    outer: Option<Arc<IgnoreFile>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum EntryKind {
    Anything,
    Directory,
}

enum Line {
    Anywhere(Pattern, EntryKind),
    Anchored(Vec<Pattern>, EntryKind),
}

impl IgnoreFiles {
    /// The files in the directories above the resolved `root` of a search.
    pub fn load_ancestors(scope: &Scope, root: &Path) -> Proof<Self> {
        let mut ignores = Self::default();
        for directory in root.ancestors().skip(1).collect::<Vec<_>>().into_iter().rev() {
            let is_repository = directory.join(".git").exists();
            // Some versions misapply anchored lines from above the root.
            ignores
                .load_directory(scope, directory, false, |name| is_repository || name != ".git")?;
        }
        Ok(ignores)
    }

    pub fn enter_directory(
        &self,
        scope: &Scope,
        directory: &Path,
        entries: &[Entry],
    ) -> Proof<Self> {
        let hidden: Vec<_> = entries.iter().filter(|entry| entry.name.starts_with('.')).collect();
        let mut ignores = self.clone();
        let present = |name: &str| hidden.iter().any(|entry| entry.name == name);
        ignores.load_directory(scope, directory, true, present)?;
        Ok(ignores)
    }

    fn load_directory(
        &mut self,
        scope: &Scope,
        directory: &Path,
        anchors: bool,
        may_exist: impl Fn(&str) -> bool,
    ) -> Proof {
        if may_exist(".git") {
            self.repository = Some(directory.into());
        }
        for name in NAMES {
            let first = name.split('/').next().unwrap_or(name);
            if !may_exist(first) {
                continue;
            }
            let Some(bytes) = scope.read_control_file(&directory.join(name), MAX_BYTES)? else {
                continue;
            };
            let mut file = IgnoreFile {
                directory: directory.to_owned(),
                is_gitignore: name.starts_with(".git"),
                exclusions: Vec::new(),
                negations: Vec::new(),
                outer: self.innermost.take(),
            };
            let text = String::from_utf8_lossy(&bytes);
            text.lines().for_each(|line| file.add_line(line, anchors));
            // `rg` stops reading a file at the first line that is not UTF-8.
            if text.contains(char::REPLACEMENT_CHARACTER) {
                file.exclusions.clear();
            }
            self.innermost = Some(Arc::new(file));
        }
        Ok(())
    }

    fn list_files(&self) -> impl Iterator<Item = &IgnoreFile> {
        iter::successors(self.innermost.as_deref(), |file| file.outer.as_deref())
    }

    pub fn pattern_count(&self) -> usize {
        self.list_files().map(|file| file.exclusions.len() + file.negations.len()).sum()
    }

    /// Whether a `!` line might re-include an entry, hidden or not.
    pub fn may_reinclude(&self, name: &str, is_directory: bool) -> bool {
        let mut lines = self.list_files().flat_map(|file| &file.negations);
        lines.any(|(pattern, kind)| kind.matches_entry(is_directory) && pattern.may_match(name))
    }

    /// Whether a line certainly ignores the resolved `path`, provided that no negation matches.
    pub fn must_ignore(&self, path: &Path, is_directory: bool) -> bool {
        let applies = |file: &&IgnoreFile| {
            !file.is_gitignore
                || self.repository.as_ref().is_some_and(|root| file.directory.starts_with(root))
        };
        self.list_files().filter(applies).any(|file| {
            let below = path.strip_prefix(&file.directory).ok().and_then(Path::to_str);
            let names: Vec<_> = below.into_iter().flat_map(|below| below.split('/')).collect();
            file.exclusions.iter().any(|line| match line {
                Line::Anywhere(pattern, kind) => {
                    kind.matches_entry(is_directory)
                        && names.last().is_some_and(|name| pattern.must_match(name))
                }
                Line::Anchored(patterns, kind) => {
                    kind.matches_entry(is_directory)
                        && patterns.len() == names.len()
                        && patterns
                            .iter()
                            .zip(&names)
                            .all(|(pattern, name)| pattern.must_match(name))
                }
            })
        })
    }
}

impl EntryKind {
    fn matches_entry(self, is_directory: bool) -> bool {
        is_directory || self == Self::Anything
    }
}

impl IgnoreFile {
    fn add_line(&mut self, line: &str, anchors: bool) {
        let line = line.trim_end();
        let (line, kind) = match line.strip_suffix('/') {
            Some(line) => (line, EntryKind::Directory),
            None => (line, EntryKind::Anything),
        };
        if let Some(negated) = line.trim_start_matches('\u{feff}').strip_prefix('!') {
            self.negations.push((Pattern::for_name(negated), kind));
            return;
        }
        let name = line.strip_prefix("**/").unwrap_or(line);
        if line.is_empty() || line.starts_with('#') || name.contains("**") {
            return;
        }
        if !name.contains('/') {
            self.exclusions.push(Line::Anywhere(Pattern::new(name), kind));
        } else if anchors {
            let patterns = line.strip_prefix('/').unwrap_or(line).split('/').map(Pattern::new);
            self.exclusions.push(Line::Anchored(patterns.collect(), kind));
        }
    }
}
