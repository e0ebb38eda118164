//! Why a host's configuration was not read or changed.

use std::{io, path::PathBuf};

/// A host's configuration was not read or changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// `HOME` is not an absolute path.
    #[error("HOME is not an absolute path")]
    NoHomeDirectory,
    /// A file cannot be read or written.
    #[error("cannot {operation} {path:?}")]
    Io {
        /// What was attempted, as a verb.
        operation: &'static str,
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// The host would reject the file, or read it differently.
    #[error("{path:?} is not valid for its host")]
    InvalidFile {
        /// The file.
        path: PathBuf,
        /// The syntax error, duplicate key or unexpected value.
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// Another program saved the file after it was read.
    #[error("{0:?} changed during the edit")]
    ConcurrentEdit(PathBuf),
    /// A path cannot be written into a configuration file.
    #[error("{0:?} is not UTF-8")]
    InvalidPath(PathBuf),
    /// A location cannot be pinned.
    #[error(transparent)]
    Pin(#[from] approval_settings::PinError),
    /// A word of the hook's command contains a NUL byte.
    #[error(transparent)]
    Quote(#[from] shlex::QuoteError),
}
