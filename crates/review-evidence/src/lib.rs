//! Gathers the paths that an agent's action names and the code that it would run.
//!
//! [`gather_facts`] follows a shell command through wrappers, scripts and task runners. It returns
//! each script whole and each recipe with its prerequisites, or says which code it could not
//! return. [`WorkspaceFiles`] does all of its file I/O, and can later tell whether any result has
//! changed. Nothing here writes, runs a program or uses the network.

mod code;
mod error;
mod files;
mod imports;
mod named_paths;
mod programs;
mod runners;
mod shell;
mod sources;
mod step;

use approval_core::Action;
use serde_json::Value;

pub use code::NestedCommand;
pub use error::{MissingCode, ReadError};
pub use files::{FileText, PathKind, WorkspaceFiles};

/// What is on disk for one action.
#[derive(Debug)]
#[non_exhaustive]
pub struct Facts {
    /// One JSON object for each named path, script and task file. Credentials in them are not masked.
    pub records: Vec<Value>,
    /// The first code that the action may run and that `records` lacks.
    pub missing_code: Option<MissingCode>,
    /// The commands inside those scripts and recipes.
    pub commands: Vec<NestedCommand>,
}

/// Describes the paths that `action` names, and reads the code that it would run. Blocks on file I/O.
pub fn gather_facts(action: &Action, files: &mut WorkspaceFiles) -> Facts {
    let mut records = named_paths::describe_named_paths(action, files);
    let (sources, missing_code, commands) = code::collect_code(action, files);
    records.extend(sources);
    Facts { records, missing_code, commands }
}
