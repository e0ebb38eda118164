//! Proves that a recursive search prints no secret, by walking the directories that it would walk.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::{
    agent_ignores::AgentIgnores,
    argument::MAX_NAMES,
    content::{ContentFilter, Extent, scan_named_file},
    failure::{FailureKind, Proof, ProofFailure, require},
    filter::Filter,
    repository::config::is_credential_free_config,
    scan_queue::{DirectoryFiles, scan_while_walking},
    scope::{Entry, Scope},
};
use crate::paths::{FileKind, PathError, ResolvedPath};

/// How many patterns can be tried in the time of one step.
const PATTERNS_PER_STEP: usize = 16;

pub(super) struct Search<'a> {
    pub scope: &'a Scope<'a>,
    pub follows_links: bool,
    /// `None` if the program only lists names.
    pub content_filter: Option<ContentFilter>,
    /// If set, collects the display path of each file that might be read.
    pub names: Option<Vec<String>>,
}

/// A directory that is still to be walked.
struct PendingDirectory<F> {
    path: PathBuf,
    display_path: String,
    filter: F,
    agent_ignores: AgentIgnores,
}

impl<'a> Search<'a> {
    /// A search that may print any text file.
    pub fn of_text_files(scope: &'a Scope<'a>, follows_links: bool) -> Self {
        Self { scope, follows_links, content_filter: Some(ContentFilter::TEXT_FILES), names: None }
    }

    /// Proves a search of the readable `root`, which the program prints as `display_path`.
    pub fn prove_root(
        &mut self,
        root: ResolvedPath,
        display_path: &str,
        filter: impl Filter,
    ) -> Proof {
        if root.kind != FileKind::Directory {
            return self.prove_named_file(&root, display_path);
        }
        match self.content_filter.clone().filter(|_| self.scope.checks_contents) {
            Some(content_filter) => scan_while_walking(self.scope, &content_filter, |scan_files| {
                self.walk_directory(root, display_path, filter, scan_files)
            }),
            None if self.names.is_none() && !self.scope.checks_contents => Ok(()),
            None => self.walk_directory(root, display_path, filter, &mut |_| Ok(())),
        }
    }

    /// Checks the names below `root`, and passes each directory's regular files to `scan_files`.
    fn walk_directory<F: Filter>(
        &mut self,
        root: ResolvedPath,
        display_path: &str,
        filter: F,
        scan_files: &mut dyn FnMut(DirectoryFiles<F>) -> Proof,
    ) -> Proof {
        let scope = self.scope;
        let mut visited_links = HashSet::new();
        let mut pending = vec![PendingDirectory {
            agent_ignores: scope.load_agent_ignores(&root.path)?,
            path: root.path,
            display_path: display_path.to_owned(),
            filter,
        }];
        while let Some(directory) = pending.pop() {
            let PendingDirectory { path: parent, mut display_path, filter, agent_ignores } =
                directory;
            let entries = scope.read_directory(&parent)?;
            let filter = filter.enter_directory(scope, &parent, &entries)?;
            let has_entry = |name: &str| entries.iter().any(|entry| entry.name == name);
            let agent_ignores = agent_ignores.enter_directory(&parent, has_entry)?;
            let context = scope.roots.get_tree(&parent).get_directory_context(&parent);
            let has_path_rules = scope.self_access.may_contain_own_path(&parent)
                || !scope.read_restrictions.is_empty()
                || self.names.is_some();
            // Objects are compressed, and a local clone hard-links them.
            let is_object_store = parent.ancestors().any(|path| path.ends_with(".git/objects"));
            if !display_path.is_empty() && !display_path.ends_with('/') {
                display_path.push('/');
            }
            let (mut path, prefix_length) = (PathBuf::new(), display_path.len());
            let mut files = Vec::new();
            for entry in entries {
                path.clone_from(&parent);
                path.push(&entry.name);
                display_path.replace_range(prefix_length.., &entry.name);
                // Filters cost the most, so they are consulted only for an entry that needs a check.
                let is_skipped = || {
                    scope.charge_steps(filter.pattern_count() / PATTERNS_PER_STEP)?;
                    Proof::Ok(filter.skips_entry(&entry, &path, &display_path))
                };
                let mut push_directory = |path, agent_ignores| {
                    let (display_path, filter) = (display_path.clone(), filter.clone());
                    pending.push(PendingDirectory { path, display_path, filter, agent_ignores });
                };
                if entry.kind.is_dir() {
                    if !is_skipped()? {
                        push_directory(path.clone(), agent_ignores.clone());
                    }
                } else if !entry.kind.is_symlink() {
                    let is_ignored = agent_ignores.is_ignored(&path, false);
                    let is_ordinary = entry.kind.is_file()
                        && !is_ignored
                        && !context.is_secret_entry(entry.name.as_ref());
                    if !is_ordinary || has_path_rules {
                        if is_skipped()? {
                            continue;
                        }
                        self.check_path(&entry, &path, is_ignored)?;
                        self.record_name(&display_path)?;
                    }
                    if !(is_ordinary && is_object_store) {
                        files.push(entry);
                    }
                } else if self.follows_links {
                    let target = scope.resolve_readable(&parent, &entry.name)?;
                    if target.kind != FileKind::Directory {
                        self.prove_named_file(&target, &display_path)?;
                    } else if visited_links.insert(target.path.clone()) || self.names.is_some() {
                        self.record_name(&display_path)?;
                        let agent_ignores = scope.load_agent_ignores(&target.path)?;
                        push_directory(target.path, agent_ignores);
                    }
                }
            }
            display_path.truncate(prefix_length);
            scan_files(DirectoryFiles {
                path: parent,
                display_prefix: display_path,
                filter,
                files,
            })?;
        }
        Ok(())
    }

    fn prove_named_file(&mut self, file: &ResolvedPath, display_path: &str) -> Proof {
        if self.content_filter.is_some() {
            scan_named_file(self.scope, file, Extent::All)?;
        }
        self.record_name(display_path)
    }

    fn check_path(&self, entry: &Entry, path: &Path, is_ignored: bool) -> Proof {
        let scope = self.scope;
        let fail = |error| scope.fail_at(path, format_args!("would be searched, and {error}"));
        if scope.self_access.is_own_path(path) {
            return Err(ProofFailure::self_access(&path.to_string_lossy()));
        }
        if !entry.kind.is_file() {
            return Err(fail(PathError::Special));
        }
        if is_ignored || !scope.read_restrictions.is_empty() {
            scope.check_not_hidden(path, false)?;
        }
        if scope.roots.is_secret(path) && !is_credential_free_config(scope, path)? {
            return Err(fail(PathError::Secret).with_kind(FailureKind::Secret));
        }
        Ok(())
    }

    fn record_name(&mut self, display_path: &str) -> Proof {
        let Some(names) = &mut self.names else { return Ok(()) };
        names.push(display_path.to_owned());
        require(names.len() <= MAX_NAMES, display_path, "is one of too many files to pass on")
    }
}
