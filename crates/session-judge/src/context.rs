//! What a session judge needs from the program that uses it.

use std::{
    collections::HashMap,
    env,
    ffi::{OsStr, OsString},
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use session_log::Store;

use crate::error::{Result, SessionJudgeError};

/// The directory, store and environment of a session judge. `Debug` prints no variable.
#[derive(Clone)]
pub struct JudgeContext {
    pub(crate) private_root: PathBuf,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) variables: HashMap<OsString, OsString>,
    pub(crate) current_directory: PathBuf,
}

impl fmt::Debug for JudgeContext {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("JudgeContext")
            .field("private_root", &self.private_root)
            .finish_non_exhaustive()
    }
}

impl JudgeContext {
    /// Each copy of the agent gets a directory below `private_root`, which the agent under review must
    /// not be able to write to. `store` gives a session's working directory. `variables` and
    /// `current_directory` are those of the agent under review; of two values for a name, the last counts.
    pub fn new(
        private_root: impl Into<PathBuf>,
        store: Arc<dyn Store>,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
        current_directory: impl Into<PathBuf>,
    ) -> Self {
        Self {
            private_root: private_root.into(),
            store,
            variables: variables.into_iter().collect(),
            current_directory: current_directory.into(),
        }
    }

    /// The value of `name`, unless it is unset or empty.
    fn get_variable(&self, name: &str) -> Option<&OsStr> {
        self.variables
            .get(OsStr::new(name))
            .map(OsString::as_os_str)
            .filter(|value| !value.is_empty())
    }

    pub(crate) fn get_text_variable(&self, name: &str) -> Option<&str> {
        self.get_variable(name)?.to_str()
    }

    pub(crate) fn get_path_variable(&self, name: &str) -> Option<PathBuf> {
        self.get_variable(name).map(PathBuf::from)
    }

    pub(crate) fn get_home_directory(&self) -> Result<PathBuf> {
        self.get_path_variable("HOME").ok_or(SessionJudgeError::NoHomeDirectory)
    }

    /// Makes the files in `command_line` absolute, since the copy starts in another directory.
    pub(crate) fn make_files_absolute(&self, command_line: &[OsString]) -> Vec<OsString> {
        let convert = |(index, word): (usize, &OsString)| {
            let path = Path::new(word);
            // A bare first word is looked up on PATH, and a bare later one may be a subcommand.
            let names_file =
                path.components().count() > 1 || index > 0 && path.extension().is_some();
            let absolute = self.current_directory.join(path);
            if names_file && absolute.is_file() { absolute.into() } else { word.clone() }
        };
        command_line.iter().enumerate().map(convert).collect()
    }

    /// Removes the directories inside `workspace` from `PATH`, and returns whether `program` is still on
    /// it. The agent can plant a program, or its interpreter, in a directory such as `.venv/bin`.
    pub(crate) fn restrict_search_path(&mut self, program: &str, workspace: Option<&Path>) -> bool {
        let workspace = workspace
            .map(|workspace| workspace.canonicalize().unwrap_or_else(|_| workspace.to_owned()));
        let is_outside = |path: &Path| {
            let is_inside =
                |real: PathBuf| workspace.as_ref().is_some_and(|root| real.starts_with(root));
            path.is_absolute() && path.canonicalize().is_ok_and(|real| !is_inside(real))
        };
        let search_path = self.get_variable("PATH").unwrap_or_default();
        let directories: Vec<_> =
            env::split_paths(search_path).filter(|directory| is_outside(directory)).collect();
        let file =
            directories.iter().map(|directory| directory.join(program)).find(|file| file.is_file());
        let Ok(search_path) = env::join_paths(directories) else { return false };
        self.variables.insert("PATH".into(), search_path);
        file.is_some_and(|file| is_outside(&file))
    }
}
