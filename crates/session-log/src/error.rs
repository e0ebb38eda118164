//! What can go wrong, by kind.

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use approval_core::{
    JournalError, Seq, SessionId, Violation,
    text::{clip, visible_line},
};

use crate::{FORMAT_VERSION, MAX_LINE_BYTES, format::MAX_DSH_VERSION};

/// A store or a reader failed. The messages are safe to print: text from a log is escaped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is no such session.
    #[error("there is no session \"{}\"", escape_text(.0))]
    NotFound(SessionId),
    /// The id is taken.
    #[error("session \"{}\" already exists", escape_text(.0))]
    AlreadyExists(SessionId),
    /// The session has a writer.
    #[error("session \"{}\" is open in another program", escape_text(.0))]
    Locked(SessionId),
    /// A fork would start inside a turn.
    #[error("the fork would start inside turn {0}")]
    OpenTurn(u64),
    /// A fork's boundary, or the end of a seed, is past the end of the parent's log.
    #[error("there is no event {boundary} in a log of {events}")]
    InvalidBoundary {
        /// The last event that was asked for.
        boundary: Seq,
        /// How many events the log has.
        events: u64,
    },
    /// A line of a log cannot be trusted, so nothing is derived from that log.
    #[error(
        "{}: line {line}: {corruption}",
        escape_text(path.display())
    )]
    Damaged {
        /// The log.
        path: PathBuf,
        /// The line's number, from 1.
        line: u64,
        /// What is wrong with it.
        #[source]
        corruption: Corruption,
    },
    /// The file does not start with a session's header.
    #[error(
        "{}: line {line} is not a session header ({})",
        escape_text(path.display()), escape_text(reason)
    )]
    NotALog {
        /// The file.
        path: PathBuf,
        /// Where the header should be.
        line: u64,
        /// What is there instead.
        reason: String,
    },
    /// The log is in a format that this release does not read.
    #[error(
        "{}: the log is in {} format version {version}, and this release reads countersign \
         versions 1 to {FORMAT_VERSION} and dsh versions 0 to {MAX_DSH_VERSION}",
        escape_text(path.display()), escape_text(writer)
    )]
    UnsupportedVersion {
        /// The log.
        path: PathBuf,
        /// The program that wrote it.
        writer: String,
        /// That program's format version.
        version: u64,
    },
    /// The file under a session's name is another session's log, a compressed log, or dsh's.
    #[error(
        "{}: this is not a log that Countersign wrote for session \"{}\"",
        escape_text(path.display()), escape_text(id)
    )]
    Foreign {
        /// The file.
        path: PathBuf,
        /// The session that was asked for.
        id: SessionId,
    },
    /// The file was replaced, cut or written by another program while it was in use.
    #[error(
        "{}: another program changed or removed the log while it was open",
        escape_text(.0.display())
    )]
    Changed(PathBuf),
    /// An earlier write or sync failed in a way that leaves the file's contents in doubt.
    #[error(
        "{}: an earlier write may not have reached the disk",
        escape_text(.0.display())
    )]
    InDoubt(PathBuf),
    /// The event or header could not be read back, so it was not written.
    #[error("cannot serialize {subject}: {source}")]
    Unwritable {
        /// The header, or the event's type and seq.
        subject: String,
        /// What a reader would report.
        source: Corruption,
    },
    /// The operating system refused.
    #[error("cannot {action} {}: {source}", escape_text(path.display()))]
    Io {
        /// What was tried, as a verb.
        action: &'static str,
        /// The file or directory.
        path: PathBuf,
        /// The system's error.
        source: io::Error,
    },
    /// A store's backend, such as a database, failed.
    #[error("cannot {operation}: {}", escape_text(source))]
    Backend {
        /// What was tried, as a verb phrase.
        operation: &'static str,
        /// The backend's error.
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// The session refused an append, or its journal failed.
    #[error(transparent)]
    Session(#[from] approval_core::Error),
}

/// What is wrong with a line.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Corruption {
    /// It is not JSON, or not of the right shape, or has a word outside a closed vocabulary.
    #[error("{}", escape_text(.0))]
    Malformed(String),
    /// It breaks a rule of the log.
    #[error("{}", escape_text(.0))]
    Violation(#[from] Violation),
    /// It is not what was written after the line before it.
    #[error("the checksum does not match, so the line was edited, added or moved")]
    Checksum,
    /// It is longer than [`MAX_LINE_BYTES`].
    #[error("the line is longer than {} MiB", MAX_LINE_BYTES >> 20)]
    TooLong,
    /// The zstd frame that holds it is corrupt.
    #[error("the compressed data is corrupt ({0})")]
    Compression(String),
    /// It is gone, with every line after it.
    #[error("the log ends after {found} events, but {written} were written")]
    Truncated {
        /// How many events there are.
        found: u64,
        /// How many the last writer had synced.
        written: u64,
    },
}

impl Error {
    /// For `map_err`: names the file and what was tried on it.
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { action, path: path.to_owned(), source }
    }

    /// For `map_err`: wraps the error of a store's backend.
    pub fn backend<E: Into<Box<dyn std::error::Error + Send + Sync>>>(
        operation: &'static str,
    ) -> impl FnOnce(E) -> Self {
        move |source| Self::Backend { operation, source: source.into() }
    }

    /// Whether the session or file does not exist.
    pub fn is_not_found(&self) -> bool {
        match self {
            Self::Io { source, .. } => source.kind() == io::ErrorKind::NotFound,
            other => matches!(other, Self::NotFound(_)),
        }
    }
}

impl From<Violation> for Error {
    fn from(violation: Violation) -> Self {
        Self::Session(violation.into())
    }
}

impl From<Error> for JournalError {
    fn from(error: Error) -> Self {
        Self::new(error)
    }
}

impl Corruption {
    pub(crate) fn into_error(self, path: &Path, line: u64) -> Error {
        Error::Damaged { path: path.to_owned(), line, corruption: self }
    }

    /// A parser's position counts from the start of a line or of its `data`, which would mislead
    /// next to the line's number in the file.
    pub(crate) fn json(what: &str, error: &dyn fmt::Display) -> Self {
        let message = error.to_string();
        let source = message.rsplit_once(" at line ").map_or(&*message, |(source, _)| source);
        Self::Malformed(format!("invalid {what}: {source}"))
    }
}

fn escape_text(text: impl fmt::Display) -> String {
    visible_line(&clip(&text.to_string(), 400)).to_string()
}
