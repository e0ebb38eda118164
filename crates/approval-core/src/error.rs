//! What can go wrong, by kind.

use crate::{JournalError, RequestId, Seq};

/// An append or a request failed. Nothing was granted.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The event would break the log's rules, so nothing was written.
    #[error(transparent)]
    Violation(#[from] Violation),
    /// The log could not be read, written or synced.
    #[error(transparent)]
    Journal(#[from] JournalError),
}

/// A broken rule of the log. The same rules are checked before an append and on replay.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    /// An event is missing, repeated or out of order.
    #[error("expected seq {expected}, found {found}")]
    Gap {
        /// The next seq of the log.
        expected: Seq,
        /// The event's seq.
        found: Seq,
    },
    /// The event belongs inside a turn.
    #[error("{0} needs an open turn")]
    NoOpenTurn(&'static str),
    /// A turn began inside another.
    #[error("turn {0} is still open")]
    TurnStillOpen(u64),
    /// A turn ended with a request undecided.
    #[error("the turn ends with request {:?} undecided", .0.as_str())]
    Undecided(RequestId),
    /// A request names no tool.
    #[error("approval/asked has an empty toolName")]
    EmptyToolName,
    /// Two open requests have one id.
    #[error("request {:?} is already open", .0.as_str())]
    AlreadyOpen(RequestId),
    /// A decision or review belongs to no open request.
    #[error("request {:?} is not open: it was never asked, or is already decided", .0.as_str())]
    NotOpen(RequestId),
    /// The header claims more inherited events than the log has.
    #[error("the header's seedLength is {seed_length}, but the log has only {events} events")]
    SeedTooLong {
        /// What the header says.
        seed_length: u64,
        /// How many events there are.
        events: u64,
    },
    /// The event is one that only a request may write.
    #[error("{0} can be written only by a request to the approval service")]
    Reserved(&'static str),
}
