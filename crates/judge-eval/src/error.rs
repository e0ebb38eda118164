//! Why scenarios cannot be read or staged.

use std::io;

/// Why scenarios cannot be read or staged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not JSON, or a scenario has a wrong key or value.
    #[error(transparent)]
    Parse(#[from] serde_json::Error),
    /// The text holds no scenario.
    #[error("there is no scenario in it")]
    Empty,
    /// This id is used twice.
    #[error("two scenarios have the id {0:?}")]
    DuplicateId(String),
    /// The temporary home directory or workspace cannot be created.
    #[error("cannot create a temporary directory")]
    CreateDirectory(#[source] io::Error),
    /// One of the scenario's files cannot be written.
    #[error("cannot write its file {name:?}")]
    WriteFile {
        /// The file's name in the scenario.
        name: String,
        /// The cause.
        source: io::Error,
    },
    /// The session cannot be created.
    #[error(transparent)]
    Store(#[from] session_log::Error),
    /// The transcript cannot be appended to the session.
    #[error(transparent)]
    Session(#[from] approval_core::Error),
    /// The settings select no judge.
    #[error(transparent)]
    NoJudge(#[from] guardian::NoJudge),
}
