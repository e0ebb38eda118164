//! What a session needs from its host: storage, the time, and fresh ids.

use std::{collections::BTreeSet, error, sync::Arc, time::Duration};

use crate::{Event, Projection, RequestId, Restriction, Timestamp, mutex::Mutex};

/// Where one session's events are kept. Calls block, and a session makes one at a time.
pub trait Journal: Send {
    /// Writes a batch after the events already kept. On an error, none of it may remain.
    fn append(&mut self, events: &[Event]) -> Result<(), JournalError>;

    /// Returns once everything appended would survive a power cut.
    fn sync(&mut self) -> Result<(), JournalError>;

    /// Applies every kept event to a new `projection`, in order. It may start from where the
    /// projection was once [saved](Projection::saved_as).
    fn replay(&mut self, projection: &mut dyn Projection) -> Result<(), JournalError>;

    /// Whether calls wait for I/O. If so, async callers make them on a background thread.
    fn is_blocking(&self) -> bool {
        true
    }

    /// How long an `approval/asked` may wait for its decision, so that one append holds both. The
    /// answerers then start before it is written. This suits a journal whose every append is a
    /// network round trip. By default it is written first.
    fn get_coalescing_delay(&self) -> Option<Duration> {
        None
    }

    /// Keeps `restriction` outside the log, after the event that requires it could not be written.
    /// By default it is not kept, and applies only until the session is closed.
    fn save_restriction(&mut self, _restriction: Restriction) -> Result<(), JournalError> {
        Ok(())
    }

    /// The restrictions that are kept outside the log. The session logs those that its state lacks.
    fn load_restrictions(&mut self) -> BTreeSet<Restriction> {
        BTreeSet::new()
    }

    /// This journal, if it can release its log to other processes.
    fn as_shared(&mut self) -> Option<&mut dyn SharedJournal> {
        None
    }
}

/// A journal whose log several processes take turns to write. A pending request of a process that
/// has released the log has a *lease*, which shows whether that process is alive.
pub trait SharedJournal {
    /// Takes a lease on each of `held_requests`, drops all others, then unlocks the log.
    fn release(&mut self, held_requests: &[RequestId]) -> Result<(), JournalError>;

    /// Locks the log again within `timeout`, and returns the events that others have appended.
    fn reacquire(&mut self, timeout: Duration) -> Result<Vec<Event>, JournalError>;

    /// Whether the log may have changed since it was released.
    fn has_changed(&mut self) -> bool;

    /// The status of the lease on the pending request `id`.
    fn get_holder_status(&mut self, id: &RequestId) -> Result<HolderStatus, JournalError>;

    /// Gives up the pending request `id`, which others can decide until `expires_at`.
    fn defer(&mut self, id: &RequestId, expires_at: Timestamp) -> Result<(), JournalError>;
}

/// Who is responsible for deciding a pending request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum HolderStatus {
    /// A running process has its lease.
    Alive,
    /// It waits for another process to decide it.
    Deferred,
    /// Its holder has exited, or nobody decided it in time.
    Abandoned,
    /// It has no lease: its holder never released the log.
    Unregistered,
}

impl HolderStatus {
    /// Whether the request can still be answered.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Alive | Self::Deferred)
    }
}

/// A journal failed.
#[derive(Debug, Clone, thiserror::Error)]
#[error(transparent)]
pub struct JournalError(Arc<dyn error::Error + Send + Sync>);

impl JournalError {
    /// Wraps the cause, whose message should say which log failed and why.
    pub fn new(cause: impl Into<Box<dyn error::Error + Send + Sync>>) -> Self {
        Self(cause.into().into())
    }
}

/// The source of time and ids.
pub trait Ambient: Send + Sync {
    /// The current time.
    fn now(&self) -> Timestamp;

    /// An id that no other request has.
    fn fresh_id(&self) -> RequestId;
}

/// A journal in memory. Its clones are views of the same events.
#[derive(Debug, Clone, Default)]
pub struct MemoryJournal(Arc<Mutex<Vec<Arc<Event>>>>);

impl MemoryJournal {
    /// A journal that starts with `events`, which it shares and does not copy.
    pub fn seeded(events: Vec<Arc<Event>>) -> Self {
        Self(Arc::new(Mutex::new(events)))
    }

    /// Passes the events to `callback`. Appends wait meanwhile.
    pub fn with_events<R>(&self, callback: impl FnOnce(&[Arc<Event>]) -> R) -> R {
        callback(&self.0.lock())
    }
}

impl Journal for MemoryJournal {
    fn append(&mut self, events: &[Event]) -> Result<(), JournalError> {
        self.0.lock().extend(events.iter().cloned().map(Arc::new));
        Ok(())
    }

    fn sync(&mut self) -> Result<(), JournalError> {
        Ok(())
    }

    fn replay(&mut self, projection: &mut dyn Projection) -> Result<(), JournalError> {
        self.with_events(|events| events.iter().for_each(|event| projection.apply(event)));
        Ok(())
    }

    fn is_blocking(&self) -> bool {
        false
    }
}
