//! The inputs and the result of an edit.

use std::path::{Path, PathBuf};

use approval_settings::Environment;
use serde_json::Value;

use crate::error::Error;

/// The user's environment and the Countersign program to register.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Setup {
    /// Locates the hosts' files, and supplies the values that a hook's command pins.
    pub environment: Environment,
    /// The absolute path by which a host starts Countersign.
    pub program: String,
}

/// The result of an edit in memory.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Edit {
    /// Countersign's entries, as they would be added to an empty file.
    pub entries: Value,
    /// The names of Countersign entries that the user wrote or changed, and that were left unchanged.
    pub preserved: Vec<String>,
}

impl Setup {
    /// Fails if `program` is not UTF-8.
    pub fn new(environment: Environment, program: PathBuf) -> Result<Self, Error> {
        Ok(Self { environment, program: convert_to_utf8(program)? })
    }

    /// The directory that `variable` names, else `default` in the home directory.
    pub fn locate_directory(
        &self,
        variable: Option<&str>,
        default: &str,
    ) -> Result<PathBuf, Error> {
        match variable.and_then(|name| self.environment.get(name)) {
            Some(directory) => Ok(directory.into()),
            None => {
                Ok(self.environment.home_directory().ok_or(Error::NoHomeDirectory)?.join(default))
            }
        }
    }

    /// Whether `program` is Countersign in any directory, or this program under another name.
    pub fn is_countersign(&self, program: &str) -> bool {
        program == self.program
            || Path::new(program).file_stem().is_some_and(|name| name == "countersign")
    }

    /// The absolute path of `program`, if it is executable and on `PATH` or given by its path.
    pub fn find_executable(&self, program: &str) -> Option<PathBuf> {
        which::which_in(program, self.environment.get("PATH"), ".")
            .inspect_err(|error| tracing::debug!(program, %error, "the program is not executable"))
            .ok()
            .map(|path| std::path::absolute(&path).unwrap_or(path))
    }
}

pub(crate) fn convert_to_utf8(path: PathBuf) -> Result<String, Error> {
    path.into_os_string().into_string().map_err(|path| Error::InvalidPath(path.into()))
}
