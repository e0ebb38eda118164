//! Why a log or an answer was not exchanged.

use std::{
    io,
    path::{Path, PathBuf},
};

/// A log or an answer was not exchanged. No message contains the token.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The variable that `team.tokenEnv` names is unset, or is not a token.
    #[error("the environment variable {0} does not hold a token")]
    MissingToken(String),
    /// The server is unreachable, or its reply is invalid.
    #[error("cannot reach the team server")]
    Transport(#[from] reqwest::Error),
    /// The server replied with an error.
    #[error("the team server replied {status}: {message}")]
    Refused {
        /// The HTTP status.
        status: u16,
        /// The server's explanation, escaped for display.
        message: String,
    },
    /// The local log is shorter than what the server has stored.
    #[error("the log has {local} events, but the server has stored {stored}")]
    Truncated {
        /// The number of events in the file.
        local: u64,
        /// The number of events on the server.
        stored: u64,
    },
    /// The local log is unusable.
    #[error(transparent)]
    Log(#[from] session_log::Error),
    /// A local file cannot be read or written.
    #[error("cannot access {path:?}")]
    Io {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
}

impl Error {
    /// Whether the same failure would occur for every other log.
    pub fn affects_all_logs(&self) -> bool {
        match self {
            Self::MissingToken(_) | Self::Transport(_) => true,
            Self::Refused { status, .. } => ![400, 409, 413].contains(status),
            Self::Truncated { .. } | Self::Log(_) | Self::Io { .. } => false,
        }
    }

    pub(crate) fn wrap_io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }
}
