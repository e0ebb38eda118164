//! Why a file or a piece of code is not shown.

use std::{io, path::PathBuf};

use command_screen::paths::PathError;

/// Why a path's contents are not returned. Each message completes a sentence about the path.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The path is outside the workspace, a secret, or cannot be resolved.
    #[error(transparent)]
    Path(#[from] PathError),
    /// The operating system refused.
    #[error("cannot be read: {}", .0.kind())]
    Io(#[from] io::Error),
    /// It is a directory, device, pipe or socket.
    #[error("is not a regular file")]
    NotAFile,
    /// It holds a NUL byte.
    #[error("is not text")]
    Binary,
    /// It is longer than this many bytes.
    #[error("is larger than {} KiB", .0 >> 10)]
    TooLarge(usize),
}

/// Code that an action may run and that cannot be shown.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MissingCode {
    /// A script or task file cannot be read whole.
    #[error("{} {source}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: ReadError,
    },
    /// A task file cannot be parsed, so the recipe that runs is not known.
    #[error("{} is not valid {format}", path.display())]
    InvalidSyntax {
        /// The file.
        path: PathBuf,
        /// The expected format.
        format: &'static str,
        /// The parser's error.
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// The location of a script or task file is known only at run time.
    #[error("the location of {0} is not known")]
    UnknownLocation(String),
    /// The code exceeds the named limit.
    #[error("it exceeds the limit of {limit} {unit}")]
    LimitExceeded {
        /// The limit.
        limit: usize,
        /// What is counted.
        unit: &'static str,
    },
}
