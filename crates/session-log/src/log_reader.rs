//! Reads the logs of any store.

use std::{fmt, path::PathBuf};

use approval_core::{Event, Header, RequestId, SessionId, State, Timestamp};

use crate::{Error, Format};

/// Identifies one log in a store. A file may be corrupt or another program's, so it need not have
/// a session id of its own.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LogLocation {
    /// A log file.
    File(PathBuf),
    /// The log of this session.
    Session(SessionId),
}

impl LogLocation {
    /// The session's id. A store without files has no log at a path.
    pub fn to_session_id(&self) -> Result<&SessionId, Error> {
        match self {
            Self::Session(id) => Ok(id),
            Self::File(path) => Err(Error::NotFound(path.display().to_string().into())),
        }
    }
}

impl fmt::Display for LogLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Session(id) => id.fmt(f),
        }
    }
}

/// Yields a log's events in order. `None` means that there are no more for now, and the next call
/// continues from the same position. After an error it yields nothing more.
pub trait LogReader: Iterator<Item = Result<Event, Error>> + Send + Sync + fmt::Debug {
    /// Where the log is.
    fn location(&self) -> LogLocation;

    /// The log's header.
    fn header(&self) -> &Header;

    /// Whose format the log is in.
    fn format(&self) -> Format;

    /// The fold of the events read so far, whatever their types.
    fn state(&self) -> &State;

    /// The time of the last event read so far, whatever its type.
    fn last_time(&self) -> Option<Timestamp>;

    /// Whether the session has a writer, or a request that a process holds or has deferred.
    fn is_live(&self) -> Result<bool, Error>;

    /// Whether a process can still decide the pending request `request`. After `false`, read once
    /// more: it may have been decided since the last read.
    fn is_request_alive(&self, request: &RequestId) -> Result<bool, Error>;
}
