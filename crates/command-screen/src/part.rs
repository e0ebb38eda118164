//! The parts of a shell command that the screen cannot prove.

use std::path::PathBuf;

/// A simple command that is not proved to only read.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct UnprovenPart {
    /// The expanded words, without wrappers such as `timeout` and without `git -C directory`.
    pub words: Vec<String>,
    /// The inert variables that are set for it, as names and values.
    pub variables: Vec<(String, String)>,
    /// The resolved directory that it runs in.
    pub directory: PathBuf,
    /// Its standard input.
    pub input: PartInput,
    /// Whether any word is a possible match of a glob, or a name from another program.
    pub has_glob_matches: bool,
    /// The first `allow` rule that covers it.
    pub allow_rule: Option<String>,
}

/// The standard input of an [`UnprovenPart`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub enum PartInput {
    /// That of the agent's shell.
    #[default]
    Inherited,
    /// A literal here-document or here-string.
    Text(String),
    /// A pipe or a file.
    Unknown,
}
