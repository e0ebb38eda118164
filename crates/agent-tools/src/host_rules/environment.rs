//! Where a host's configuration is.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use approval_core::Action;
use shell_syntax::normalize_lexically;

const VARIABLE_PREFIXES: [&str; 6] = [
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_",
    "OPENCODE_CONFIG",
    "QWEN_",
    "XDG_CONFIG_HOME",
];
const VARIABLE_SUFFIXES: [&str; 5] = ["_DIR", "_HOME", "_PATH", "_CONFIG", "_CONTENT"];

/// The facts that locate a host's configuration.
#[derive(Clone, Default)]
pub struct HostEnvironment {
    home: Option<PathBuf>,
    variables: Vec<(OsString, OsString)>,
    arguments: Vec<String>,
    config_directories: Vec<PathBuf>,
    system_root: Option<PathBuf>,
}

/// Leaves out the variables' values: inline configuration may hold a key.
impl std::fmt::Debug for HostEnvironment {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("HostEnvironment").field("home", &self.home).finish_non_exhaustive()
    }
}

impl HostEnvironment {
    /// Keeps `home` and those of `variables` that locate configuration.
    pub fn new(
        home: Option<PathBuf>,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Self {
        let is_relevant = |name: &str| {
            matches!(name, "CODEX_CONFIG" | "OPENCODE_PERMISSION")
                || (VARIABLE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                    && VARIABLE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)))
        };
        let variables = variables
            .into_iter()
            .filter(|(name, value)| !value.is_empty() && name.to_str().is_some_and(is_relevant));
        Self { home, variables: variables.collect(), ..Self::default() }
    }

    /// Sets the host's command line, whose options may hold rules or name files of them.
    #[must_use]
    pub fn with_arguments(self, arguments: Vec<String>) -> Self {
        Self { arguments, ..self }
    }

    /// Adds a directory of user-level configuration.
    #[must_use]
    pub fn with_config_directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.config_directories.push(directory.into());
        self
    }

    /// Looks for managed configuration below `root` instead of `/`.
    #[must_use]
    pub fn with_system_root(mut self, root: impl Into<PathBuf>) -> Self {
        self.system_root = Some(root.into());
        self
    }

    /// The values of `option` on the host's command line, in any spelling.
    pub(super) fn list_option_values(&self, option: &str) -> impl Iterator<Item = &str> {
        self.arguments.iter().enumerate().filter_map(move |(index, argument)| {
            match argument.strip_prefix(option)? {
                "" => self.arguments.get(index + 1).map(String::as_str),
                rest => rest.strip_prefix('=').or((!option.starts_with("--")).then_some(rest)),
            }
        })
    }

    pub(super) fn get_variable(&self, name: &str) -> Option<&OsString> {
        self.variables.iter().rfind(|(known, _)| known == name).map(|(_, value)| value)
    }

    pub(super) fn get_path_variable(&self, name: &str, action: &Action) -> Option<PathBuf> {
        self.get_variable(name).map(|value| self.expand_path(Path::new(value), &action.workspace))
    }

    /// Expands a leading `~`, and makes `path` absolute from `base`.
    pub(super) fn expand_path(&self, path: &Path, base: &Path) -> PathBuf {
        match (path.strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => base.join(path),
        }
    }

    pub(super) fn join_home(&self, path: &str) -> Option<PathBuf> {
        self.home.as_ref().map(|home| home.join(path))
    }

    /// The host's directory of user-level configuration, and those that the caller added.
    pub(super) fn list_user_directories(&self, primary: Option<PathBuf>) -> Vec<PathBuf> {
        let added =
            self.config_directories.iter().filter(|directory| Some(*directory) != primary.as_ref());
        primary.iter().chain(added).cloned().collect()
    }

    /// The path of managed configuration, given relative to the root for each system.
    pub(super) fn get_system_path(&self, linux: &str, macos: &str, windows: &str) -> PathBuf {
        let path = match std::env::consts::OS {
            "macos" => macos,
            "windows" => windows,
            _ => linux,
        };
        self.system_root
            .as_deref()
            .unwrap_or(Path::new(if cfg!(windows) { "C:\\" } else { "/" }))
            .join(path)
    }

    /// The directories whose project configuration may apply to `action`, outermost first: the workspace,
    /// the directory that the action runs in, those above them, and the main checkout of a linked worktree.
    pub(super) fn list_project_directories(&self, action: &Action) -> Vec<PathBuf> {
        let starts = [&action.workspace]
            .into_iter()
            .chain(action.directory.candidates().unwrap_or_default());
        let mut directories: Vec<PathBuf> = Vec::new();
        for directory in starts.flat_map(|start| start.ancestors()) {
            // The home directory holds user-level configuration, which a variable may have replaced.
            let is_home = Some(directory) == self.home.as_deref() && directory != action.workspace;
            if !is_home && !directories.iter().any(|known| known == directory) {
                directories.push(directory.to_owned());
            }
        }
        let main_checkout = directories
            .iter()
            .find(|directory| directory.join(".git").exists())
            .and_then(|root| find_main_checkout(root));
        directories.extend(main_checkout.filter(|checkout| !directories.contains(checkout)));
        directories.reverse();
        directories
    }
}

/// A linked worktree's `.git` is a file that names `CHECKOUT/.git/worktrees/NAME`.
fn find_main_checkout(worktree: &Path) -> Option<PathBuf> {
    let file = worktree.join(".git");
    if !fs::metadata(&file).is_ok_and(|metadata| metadata.is_file() && metadata.len() <= 4096) {
        return None;
    }
    let text = fs::read_to_string(&file)
        .inspect_err(|error| tracing::debug!(%error, ?file, "cannot read the worktree's link"))
        .ok()?;
    let git_directory = normalize_lexically(&worktree.join(text.strip_prefix("gitdir:")?.trim()));
    git_directory
        .parent()
        .filter(|parent| parent.ends_with(".git/worktrees"))?
        .ancestors()
        .nth(2)
        .map(Path::to_owned)
}
