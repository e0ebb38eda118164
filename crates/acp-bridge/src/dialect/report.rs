//! The input of a dialect.

use std::path::Path;

use agent_tools::{CallContext, HumanOnlyReason, Interpretation, resolve_directories};
use approval_core::{Directory, Operation};

use super::shell_directories::ShellDirectories;
use crate::{permission_options::PermissionOptions, tool_call::ParsedCall};

/// What a call would do, or why that cannot be determined.
pub type DialectResult = Result<Interpretation, HumanOnlyReason>;

/// Everything that is known about one tool call.
pub struct CallReport<'a> {
    /// The request's fields, over those of the earlier updates.
    pub call: ParsedCall<'a>,
    /// The earlier updates alone.
    pub earlier: Option<ParsedCall<'a>>,
    /// `None` for a call that the agent ran without asking.
    pub options: Option<&'a PermissionOptions>,
    /// Its `directory` is `session_directory`.
    pub context: CallContext,
    pub session_directory: &'a Path,
    /// Where the agent's process was started.
    pub agent_directory: &'a Path,
    pub shell_directories: &'a ShellDirectories,
}

impl CallReport<'_> {
    /// `operation` in the session's directory, with `rawInput` as its arguments.
    pub fn build_interpretation(&self, operation: Operation) -> Interpretation {
        Interpretation::new(operation, self.call.input.clone(), &self.context)
    }

    /// The context of a call that starts in `directory`.
    pub fn build_context(&self, directory: Directory) -> CallContext {
        let mut context = self.context.clone();
        context.directory = directory;
        context
    }

    /// The directories that `names` lead to from the session's.
    pub fn resolve_directories<'n>(
        &self,
        names: impl IntoIterator<Item = Option<&'n str>>,
    ) -> Directory {
        resolve_directories(&self.context.directory, names)
    }

    pub fn offers_option(&self, id: &str) -> bool {
        self.options.is_some_and(|options| options.contains(id))
    }
}

/// Some tools expand a leading `~` or `$` and some do not, so such a path could be anywhere.
pub fn require_literal_path(path: Option<&str>) -> Result<&Path, HumanOnlyReason> {
    path.filter(|path| !path.is_empty() && !path.starts_with(['~', '$']))
        .map(Path::new)
        .ok_or(HumanOnlyReason::NoAction)
}
