//! What the host reports about a tool call, apart from its name and input.

use std::path::PathBuf;

use approval_core::Directory;

/// The circumstances of one tool call.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallContext {
    /// The absolute path of the directory that the person opened.
    pub workspace: PathBuf,
    /// Where the call starts. A working directory in the tool's input is resolved against it.
    pub directory: Directory,
    /// What a leading `~` in a path expands to.
    pub home_directory: Option<PathBuf>,
    /// Absolute paths of directories that the person added to the session in the host.
    pub additional_directories: Vec<PathBuf>,
    /// Whether the session is in the host's plan mode, where no file is to be changed.
    pub is_plan_mode: bool,
    /// Whether the host reports, outside the tool's input, that a grant lifts its sandbox.
    pub leaves_sandbox: bool,
}

impl CallContext {
    /// A call that starts at the root of `workspace`.
    pub fn new(workspace: impl Into<PathBuf>) -> Self {
        let workspace = workspace.into();
        Self {
            directory: Directory::Known(workspace.clone()),
            workspace,
            home_directory: None,
            additional_directories: Vec::new(),
            is_plan_mode: false,
            leaves_sandbox: false,
        }
    }
}
