//! What an agent wants to do, in terms that belong to no particular agent.

use std::{
    path::{Path, PathBuf},
    slice,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The action that a request asks about, so that what is judged is what runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Action {
    /// What the action does, as far as the host can tell.
    pub operation: Operation,
    /// The tool's full arguments, as the agent gave them.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub arguments: Value,
    /// The absolute path of the directory that the person opened.
    pub workspace: PathBuf,
    /// Where the action would run. Relative paths start there.
    pub directory: Directory,
    /// Whether a grant would run the action outside the agent's own sandbox.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub leaves_sandbox: bool,
    /// Whether the action keeps running after the tool call returns.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub runs_in_background: bool,
    /// Absolute paths of directories that the person added to the session in the host.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub additional_directories: Vec<PathBuf>,
    /// The kind of tool, for one whose `operation` is `other`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub category: Option<ToolCategory>,
    /// The host's permission mode, by the host's name for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
}

/// Kinds of tool that rules can name in the same way for every agent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ToolCategory {
    /// Fetches web pages.
    WebFetch {
        /// The URLs. Empty if the arguments do not show them.
        urls: Vec<String>,
    },
    /// Searches the web.
    WebSearch,
    /// A tool of an MCP server.
    Mcp {
        /// The server's name, if the agent gives it apart from the tool's.
        server: Option<String>,
        /// The tool's name. Without `server`, it includes the server's name.
        tool: String,
    },
    /// Text that may run as a command, and that the screen cannot parse: PowerShell, or input to a running process.
    ShellInput {
        /// The text.
        text: String,
    },
}

/// The kinds of action that can be reasoned about without a model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Operation {
    /// Runs a shell command.
    Shell {
        /// The exact text that the shell gets.
        command: String,
    },
    /// Reads the contents of files, and of everything below any directory among them.
    Read {
        /// What is read.
        paths: Vec<PathBuf>,
    },
    /// Lists the names in directories, without reading any file.
    List {
        /// What is listed.
        paths: Vec<PathBuf>,
    },
    /// Changes files and does nothing else.
    Edit {
        /// Every file touched. A move is a deletion and a write.
        changes: Vec<Change>,
    },
    /// Anything else. Only the arguments say what it does.
    Other,
}

/// One file that an edit touches.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Change {
    /// The file.
    pub path: PathBuf,
    /// What happens to it.
    pub kind: ChangeKind,
}

/// What an edit does to a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    /// Creates it or changes its contents.
    Write,
    /// Removes it.
    Delete,
}

/// What is known of the directory that an action would run in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Directory {
    /// This absolute path.
    Known(PathBuf),
    /// One of these absolute paths. A proof must hold in each of them.
    OneOf(Vec<PathBuf>),
    /// It could be anywhere.
    Unknown,
}

impl Directory {
    /// Every directory that the action might run in, or `None` if it could be anywhere.
    pub fn candidates(&self) -> Option<&[PathBuf]> {
        match self {
            Self::Known(path) => Some(slice::from_ref(path)),
            Self::OneOf(paths) if !paths.is_empty() => Some(paths),
            Self::OneOf(_) | Self::Unknown => None,
        }
    }
}

impl Action {
    /// An action that runs at the root of `workspace`.
    pub fn new(operation: Operation, workspace: impl AsRef<Path>) -> Self {
        let workspace = workspace.as_ref().to_owned();
        Self {
            operation,
            arguments: Value::Null,
            directory: Directory::Known(workspace.clone()),
            workspace,
            leaves_sandbox: false,
            runs_in_background: false,
            additional_directories: Vec::new(),
            category: None,
            mode: None,
        }
    }

    /// A shell command that runs at the root of `workspace`.
    pub fn shell(command: impl Into<String>, workspace: impl AsRef<Path>) -> Self {
        Self::new(Operation::Shell { command: command.into() }, workspace)
    }

    /// One line or more that tells a person what the action is. It is the agent's text: pass it
    /// through [`text::visible`](crate::text::visible) before showing it.
    pub fn summary(&self) -> String {
        let named = |verb: &str, path: &PathBuf| format!("{verb} {}", path.display());
        let parts: Vec<String> = match &self.operation {
            Operation::Shell { command } => return command.clone(),
            Operation::Other => return self.arguments.to_string(),
            Operation::Read { paths } => paths.iter().map(|path| named("read", path)).collect(),
            Operation::List { paths } => paths.iter().map(|path| named("list", path)).collect(),
            Operation::Edit { changes } => changes
                .iter()
                .map(|change| match change.kind {
                    ChangeKind::Write => named("write", &change.path),
                    ChangeKind::Delete => named("delete", &change.path),
                })
                .collect(),
        };
        parts.join(", ")
    }
}
