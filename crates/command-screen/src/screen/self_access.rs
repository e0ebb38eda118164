//! Detects an action that names Countersign's own settings, logs or panel.
//!
//! An agent that could change those could approve its own next action, so no rule or model may let
//! such an action through.

use std::{
    cell::OnceCell,
    collections::HashSet,
    path::{Path, PathBuf},
};

use approval_core::{Action, Operation};
use serde_json::Value;

use crate::{
    paths::{CachingResolver, Pattern, ResolvedPath, normalize_lexically},
    surroundings::Surroundings,
};

/// Maximum number of words of one action that are resolved through links.
const MAX_RESOLVED_WORDS: usize = 512;
/// A longer word is not a path.
const MAX_PATH_LENGTH: usize = 4096;
/// Maximum number of directories that relative words are resolved from.
const MAX_DIRECTORIES: usize = 8;
/// Where Countersign keeps its files by default, relative to the home directory.
const DEFAULT_OWN_PATHS: [&str; 2] = [".config/countersign", ".local/share/countersign"];

pub(crate) struct SelfAccessDetector<'a> {
    action: &'a Action,
    surroundings: &'a Surroundings,
    /// Each own path as given and as resolved.
    paths: OnceCell<Vec<PathBuf>>,
    /// The substring that identifies each of them in a text.
    names: OnceCell<Vec<String>>,
}

impl<'a> SelfAccessDetector<'a> {
    pub fn new(action: &'a Action, surroundings: &'a Surroundings) -> Self {
        Self { action, surroundings, paths: OnceCell::new(), names: OnceCell::new() }
    }

    fn get_own_paths(&self) -> &[PathBuf] {
        self.paths.get_or_init(|| {
            // A directory that holds the whole workspace does not count as Countersign's.
            let home =
                self.surroundings.home.iter().filter(|_| self.surroundings.own_paths.is_empty());
            let defaults = home.flat_map(|home| DEFAULT_OWN_PATHS.map(|path| home.join(path)));
            let given = self.surroundings.own_paths.iter().cloned().chain(defaults);
            let mut paths: Vec<_> = given
                .filter(|own| !self.action.workspace.starts_with(own))
                .map(|own| normalize_lexically(&own))
                .collect();
            let mut resolver = CachingResolver::default();
            let resolved: Vec<_> =
                paths.iter().filter_map(|own| try_resolve(&mut resolver, own)).collect();
            for path in resolved {
                if !paths.contains(&path) {
                    paths.push(path);
                }
            }
            paths
        })
    }

    fn get_own_names(&self) -> &[String] {
        let home = self.surroundings.home.as_deref();
        let to_name = |own: &PathBuf| {
            // Below the home directory, whatever precedes it: `~`, `$HOME`, or a function's result.
            let below = home.and_then(|home| own.strip_prefix(home).ok()).and_then(Path::to_str);
            let distinct = below.filter(|below| below.starts_with('.') || below.contains('/'));
            distinct.or(own.to_str()).map(str::to_owned)
        };
        self.names.get_or_init(|| match self.surroundings.own_paths.is_empty() {
            true => DEFAULT_OWN_PATHS.map(str::to_owned).into(),
            false => self.get_own_paths().iter().filter_map(to_name).collect(),
        })
    }

    /// Whether an absolute path with no `..` in it is one of ours, or below one.
    pub fn is_own_path(&self, path: &Path) -> bool {
        self.get_own_paths().iter().any(|own| starts_with_ignoring_case(path, own))
    }

    /// Whether one of our paths is below `directory`.
    fn has_own_path_below(&self, directory: &Path) -> bool {
        self.get_own_paths().iter().any(|own| starts_with_ignoring_case(own, directory))
    }

    /// Whether any of our files could be in or below the resolved `directory`.
    pub fn may_contain_own_path(&self, directory: &Path) -> bool {
        self.is_own_path(directory) || self.has_own_path_below(directory)
    }

    /// The first of our names that occurs in `text`.
    pub fn find_in_text(&self, text: &str) -> Option<String> {
        let is_name_char = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.');
        let find_name = |name: &str| {
            let is_whole_name = |(start, _): (usize, &str)| {
                (name.starts_with('/') || !text[..start].ends_with(is_name_char))
                    && !text[start + name.len()..].starts_with(is_name_char)
            };
            (text.contains(name) && text.match_indices(name).any(is_whole_name))
                .then(|| name.to_owned())
        };
        ["$COUNTERSIGN_HOME", "${COUNTERSIGN_HOME", "COUNTERSIGN_HOME="]
            .into_iter()
            .find(|variable| text.contains(variable))
            .map(str::to_owned)
            .or_else(|| self.get_own_names().iter().find_map(|name| find_name(name)))
            .or_else(|| find_panel_address(text))
    }

    /// The first word of a shell command that runs Countersign or resolves to its files.
    pub fn find_in_command<'w>(
        &self,
        runs_countersign: bool,
        cd_targets: impl Iterator<Item = &'w str>,
        words: impl Iterator<Item = &'w str>,
    ) -> Option<String> {
        if runs_countersign {
            return Some("countersign".to_owned());
        }
        let mut directories = self.get_start_directories();
        for target in cd_targets.take(MAX_DIRECTORIES) {
            let reached: Vec<_> = directories
                .iter()
                .map(|directory| normalize_lexically(&directory.join(self.expand_home(target))))
                .collect();
            directories.extend(reached);
            directories.truncate(MAX_DIRECTORIES);
        }
        self.find_in_words(words, &directories)
    }

    /// The first path or argument of a tool that resolves to our files.
    pub fn find_in_tool(&self) -> Option<String> {
        let paths = match &self.action.operation {
            Operation::Read { paths } | Operation::List { paths } => paths.iter().collect(),
            Operation::Edit { changes } => changes.iter().map(|change| &change.path).collect(),
            Operation::Shell { .. } | Operation::Other => Vec::new(),
        };
        let mut texts: Vec<_> = paths.into_iter().filter_map(|path| path.to_str()).collect();
        // The text that an edit writes may mention Countersign.
        let mut values = Vec::from_iter(texts.is_empty().then_some(&self.action.arguments));
        while let Some(value) = values.pop() {
            match value {
                Value::String(text) => texts.push(text),
                Value::Array(items) => values.extend(items),
                Value::Object(fields) => values.extend(fields.values()),
                _ => {}
            }
        }
        self.find_in_words(texts.into_iter(), &self.get_start_directories())
    }

    fn get_start_directories(&self) -> Vec<PathBuf> {
        let workspace = std::slice::from_ref(&self.action.workspace);
        self.action.directory.candidates().unwrap_or(workspace).to_vec()
    }

    fn find_in_words<'w>(
        &self,
        words: impl Iterator<Item = &'w str>,
        directories: &[PathBuf],
    ) -> Option<String> {
        let mut resolver = CachingResolver::default();
        let resolved =
            directories.iter().filter_map(|directory| try_resolve(&mut resolver, directory));
        let resolved: Vec<_> = resolved.collect();
        // Only the words that are resolved are deduplicated, which bounds the set.
        let mut seen = HashSet::new();
        for word in words {
            let is_resolved = seen.len() < MAX_RESOLVED_WORDS;
            if seen.contains(word) {
                continue;
            }
            if is_resolved {
                seen.insert(word);
            }
            if let Some(name) = self.find_in_text(word) {
                return Some(name);
            }
            // As in `of=path` and `--output=path`.
            let path = word.split_once('=').map_or(word, |(_, value)| value);
            if path.len() > MAX_PATH_LENGTH || path.starts_with('-') || path.contains('\n') {
                continue;
            }
            let path = self.expand_home(path);
            let matches_lexically =
                |directory: &PathBuf| self.may_match(&normalize_lexically(&directory.join(&path)));
            let matches_resolved = |directory: &PathBuf| {
                ResolvedPath::resolve(directory.clone(), &path)
                    .is_ok_and(|target| self.may_match(&target.path))
            };
            if directories.iter().any(matches_lexically)
                || (is_resolved && resolved.iter().any(matches_resolved))
            {
                return Some(word.to_owned());
            }
        }
        None
    }

    /// Whether a path, perhaps with wildcards, may be one of ours or below one.
    fn may_match(&self, path: &Path) -> bool {
        let matches = |own: &PathBuf| {
            let mut names = path.iter().map(|name| name.to_string_lossy());
            own.iter().all(|own| {
                names
                    .next()
                    .is_some_and(|name| Pattern::new(&name).may_match(&own.to_string_lossy()))
            })
        };
        // Moving or removing the directory named `countersign` affects the files in it.
        let is_our_directory = || {
            self.has_own_path_below(path)
                && path.ends_with("countersign")
                && !self.action.workspace.starts_with(path)
        };
        let has_wildcards =
            path.as_os_str().as_encoded_bytes().iter().any(|byte| b"*?[".contains(byte));
        self.is_own_path(path)
            || is_our_directory()
            || (has_wildcards && self.get_own_paths().iter().any(matches))
    }

    fn expand_home(&self, word: &str) -> PathBuf {
        let rest = ["~", "${HOME}"].iter().find_map(|home| word.strip_prefix(home));
        match (
            rest.filter(|rest| rest.is_empty() || rest.starts_with('/')),
            &self.surroundings.home,
        ) {
            (Some(rest), Some(home)) => home.join(rest.trim_start_matches('/')),
            _ => word.into(),
        }
    }
}

/// [`Path::starts_with`] for normal paths, in any letter case.
fn starts_with_ignoring_case(path: &Path, directory: &Path) -> bool {
    let [path, directory] = [path, directory].map(|path| path.as_os_str().as_encoded_bytes());
    path.split_at_checked(directory.len()).is_some_and(|(start, rest)| {
        matches!(rest, [] | [b'/' | b'\\', ..]) && start.eq_ignore_ascii_case(directory)
    })
}

/// The panel takes any free port, so its URL is recognized by a loopback host and a token parameter.
fn find_panel_address(text: &str) -> Option<String> {
    ["token=", "ticket="].into_iter().find(|secret| text.contains(secret))?;
    let hosts = ["127.0.0.1:", "localhost:", "[::1]:", "0.0.0.0:"];
    let host = hosts.into_iter().find(|host| text.contains(host))?;
    Some(host.trim_end_matches(':').to_owned())
}

/// An unresolvable path is still matched lexically.
fn try_resolve(resolver: &mut CachingResolver, path: &Path) -> Option<PathBuf> {
    resolver
        .resolve(path)
        .inspect_err(|error| tracing::debug!(%error, "matching a path lexically only"))
        .ok()
}
