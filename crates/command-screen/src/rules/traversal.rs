//! Follows a file access through directories, globs and links to the paths that restrictions cover.

use std::{
    cell::Cell,
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use approval_core::Action;
use ignore::WalkBuilder;

use super::{
    access::{AccessKind, FileAccess, Recursion},
    matching::{Certainty, PatternMatch},
    path::{PathMatcher, resolve_or_keep},
    word::Expansion,
};
use crate::paths::{Pattern, normalize_lexically};

/// The most directory entries and link lookups for one action.
const MAX_STEP_COUNT: usize = 200_000;
/// What resolving one path costs, in steps.
const RESOLVE_STEP_COUNT: usize = 8;
/// The most directories that a relative path is tried from.
const MAX_DIRECTORY_COUNT: usize = 16;
/// A longer word is not a path.
const MAX_PATH_LENGTH: usize = 4096;

/// A match of the matcher at an index.
pub(super) type IndexedMatch = (usize, PatternMatch);

#[derive(Debug)]
pub(super) struct Traversal<'a> {
    home: Option<&'a Path>,
    /// The directories that the action may run in.
    directories: Vec<PathBuf>,
    has_unknown_directory: bool,
    remaining_step_count: Cell<usize>,
}

impl<'a> Traversal<'a> {
    pub fn new<'t>(
        action: &Action,
        home: Option<&'a Path>,
        directory_changes: impl Iterator<Item = &'t str>,
    ) -> Self {
        let candidates = action.directory.candidates();
        let mut traversal = Self {
            home,
            directories: candidates.map_or_else(|| vec![action.workspace.clone()], <[_]>::to_vec),
            has_unknown_directory: candidates.is_none(),
            remaining_step_count: Cell::new(MAX_STEP_COUNT),
        };
        for target in directory_changes {
            traversal.has_unknown_directory |=
                target == "-" || target.contains(['$', '*', '?', '[']);
            let target = traversal.expand_home(target);
            for directory in traversal.directories.clone() {
                let reached = normalize_lexically(&directory.join(&target));
                if traversal.directories.len() == MAX_DIRECTORY_COUNT {
                    traversal.has_unknown_directory = true;
                } else if !traversal.directories.contains(&reached) {
                    traversal.directories.push(reached);
                }
            }
        }
        traversal
    }

    fn expand_home(&self, text: &str) -> PathBuf {
        match text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
            // Without a known home directory, `~/` patterns match from any directory.
            Some(rest) => self.home.unwrap_or(Path::new("/~")).join(rest.trim_start_matches('/')),
            None => text.strip_prefix("file://").unwrap_or(text).into(),
        }
    }

    fn consume_steps(&self, step_count: usize) -> bool {
        let remaining = self.remaining_step_count.get().checked_sub(step_count);
        self.remaining_step_count.set(remaining.unwrap_or(0));
        remaining.is_some()
    }

    /// The first of `matchers` that covers the absolute `path`, as spelled or as resolved.
    fn find_matcher(&self, matchers: &[&PathMatcher], path: &Path) -> Option<usize> {
        let find = |path: &Path| matchers.iter().position(|matcher| matcher.matches(path));
        find(&normalize_lexically(path)).or_else(|| {
            self.consume_steps(RESOLVE_STEP_COUNT).then(|| find(&resolve_or_keep(path)))?
        })
    }

    /// A matcher that surely covers the path of `access`, wherever the action runs.
    pub fn find_certain(
        &self,
        matchers: &[&PathMatcher],
        access: &FileAccess,
    ) -> Option<IndexedMatch> {
        let path = self.expand_home(&access.path.text);
        if !access.is_certain || (self.has_unknown_directory && path.is_relative()) {
            return None;
        }
        let mut indexes = self.directories.iter().map(|directory| {
            let path = directory.join(&path);
            self.find_matcher(matchers, &path)
                .filter(|_| access.kind != AccessKind::List || path.is_dir())
        });
        let index = indexes.next()??;
        indexes
            .all(|other| other.is_some())
            .then(|| (index, PatternMatch::new(Certainty::Certain, &access.path.text)))
    }

    /// A matcher that covers a path which `access` might reach.
    pub fn find_possible(
        &self,
        matchers: &[&PathMatcher],
        access: &FileAccess,
    ) -> Option<IndexedMatch> {
        let text = &access.path.text;
        if matchers.is_empty() || text.len() > MAX_PATH_LENGTH || access.kind == AccessKind::List {
            return None;
        }
        let possible = |index| (index, PatternMatch::new(Certainty::Possible, text));
        let path = self.expand_home(text);
        let has_unknown_start = access.path.has_variable()
            || text.starts_with('~') && path.is_relative()
            || text.starts_with("/proc/");
        if (has_unknown_start || (self.has_unknown_directory && path.is_relative()))
            && let Some(index) =
                matchers.iter().position(|matcher| matcher.may_match_relative(&path))
        {
            return Some(possible(index));
        }
        let directory_count = if path.is_absolute() { 1 } else { self.directories.len() };
        for directory in self.directories.iter().take(directory_count) {
            let mut paths = vec![directory.join(&path)];
            if access.path.expansion == Expansion::Glob {
                paths.extend(self.expand_glob(directory, &path));
            }
            for path in paths {
                if let Some(index) = self.find_matcher(matchers, &path) {
                    return Some(possible(index));
                }
                if access.recursion != Recursion::None
                    && let Some(found) = self.search_directory(matchers, &path, access.recursion)
                {
                    return Some(found);
                }
            }
        }
        (self.remaining_step_count.get() == 0)
            .then(|| (0, PatternMatch::new(Certainty::Unchecked, "it involves too many files")))
    }

    /// Every existing path that `glob` may become in some shell.
    fn expand_glob(&self, directory: &Path, glob: &Path) -> Vec<PathBuf> {
        let mut paths = vec![directory.to_owned()];
        for name in glob {
            let text = name.to_string_lossy();
            if !text.contains(['*', '?', '[', '{']) {
                paths.iter_mut().for_each(|path| path.push(name));
                continue;
            }
            let pattern = Pattern::new(&text);
            let mut pending = std::mem::take(&mut paths);
            while let Some(parent) = pending.pop() {
                // A path that cannot be listed gives the shell no matches either.
                let entries = fs::read_dir(&parent).into_iter().flatten().flatten();
                for entry in entries.take_while(|_| self.consume_steps(1)) {
                    let entry_name = entry.file_name().to_string_lossy().into_owned();
                    if pattern.may_match(&entry_name)
                        && (!entry_name.starts_with('.') || !text.starts_with(['*', '?']))
                    {
                        paths.push(entry.path());
                        pending.extend(
                            (text == "**" && entry.file_type().is_ok_and(|kind| kind.is_dir()))
                                .then(|| entry.path()),
                        );
                    }
                }
                paths.extend((text == "**").then_some(parent));
            }
        }
        paths
    }

    /// The first covered path below `root`, also through links.
    fn search_directory(
        &self,
        matchers: &[&PathMatcher],
        root: &Path,
        recursion: Recursion,
    ) -> Option<IndexedMatch> {
        if !root.is_dir() {
            return None;
        }
        let mut visited = HashSet::from([resolve_or_keep(root)]);
        let mut pending = Vec::from_iter(visited.iter().cloned());
        while let Some(directory) = pending.pop() {
            let honours_ignore_files = recursion == Recursion::Unignored;
            let mut builder = WalkBuilder::new(&directory);
            builder
                .standard_filters(false)
                .git_ignore(honours_ignore_files)
                .parents(honours_ignore_files);
            builder.filter_entry(move |entry| !honours_ignore_files || entry.file_name() != ".git");
            // What we may not list, the command may not list either.
            for entry in builder.build().flatten() {
                if !self.consume_steps(1) {
                    let index = matchers
                        .iter()
                        .position(|matcher| matcher.may_match_below(&directory))
                        .unwrap_or(0);
                    return Some((
                        index,
                        PatternMatch::new(Certainty::Unchecked, "it involves too many files"),
                    ));
                }
                let index = if entry.path_is_symlink() {
                    let target = resolve_or_keep(entry.path());
                    if target.is_dir()
                        && !target.starts_with(&directory)
                        && visited.insert(target.clone())
                    {
                        pending.push(target);
                    }
                    self.find_matcher(matchers, entry.path())
                } else {
                    matchers.iter().position(|matcher| matcher.matches(entry.path()))
                };
                if let Some(index) = index {
                    return Some((
                        index,
                        PatternMatch::new(Certainty::Possible, entry.path().to_string_lossy()),
                    ));
                }
            }
        }
        None
    }
}
