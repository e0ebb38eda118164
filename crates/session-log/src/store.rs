//! What every store does.

use std::{collections::BTreeSet, pin::Pin, sync::Arc, time::Duration};

use approval_core::{
    EndReason, Event, EventKind, Header, RequestId, Restriction, Seq, Session, SessionId, State,
    Timestamp,
};
use futures_lite::{Stream, StreamExt, future::block_on};

use crate::{Error, Format, LogLocation, LogReader, Resume, Summary, paged_reader::PagedReader};

/// A session's events as they are appended.
pub type EventStream = Pin<Box<dyn Stream<Item = Result<Event, Error>> + Send>>;

/// What a delegated session's log starts with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Seed {
    /// Nothing.
    Empty,
    /// The parent's events through its last `turn/end`.
    FinishedTurns,
}

/// Storage for sessions. Each has at most one writer: the [`Session`] that a call
/// returned, until its last clone is dropped. Calls block: in async code, wrap them in
/// [`approval_core::unblock`].
pub trait Store: Send + Sync {
    /// The present time, by the clock that stamps this store's events.
    fn now(&self) -> Timestamp;

    /// Creates a session, whole or not at all. If the header has a parent and a seed length, the
    /// log starts with that many of the parent's events: [`fork`](Self::fork) and
    /// [`delegate`](Self::delegate) make such headers.
    ///
    /// Fails with [`Error::AlreadyExists`] if the id is taken.
    fn create(&self, header: Header) -> Result<Session, Error>;

    /// Takes over a session, and [recovers](Resume::recover) it.
    ///
    /// Fails with [`Error::NotFound`], or with [`Error::Locked`] if it still has a writer after the wait.
    fn resume(&self, id: &SessionId, how: Resume) -> Result<Session, Error>;

    /// A session's header, and its state just after event `through`, or else at the end of its log.
    /// The session may be live, and is not changed.
    ///
    /// Fails with [`Error::InvalidBoundary`] if there is no such event.
    fn read(&self, id: &SessionId, through: Option<Seq>) -> Result<(Header, State), Error>;

    /// Every session's header, in no set order. A log that cannot be read is an error in the
    /// list, and hides no other.
    fn list(&self) -> Result<Vec<Result<Header, Error>>, Error>;

    /// A session's events from `from` on, then each new one, whoever writes it. The stream needs no
    /// particular runtime. It ends after an error, or when the session is removed.
    fn follow(&self, id: &SessionId, from: Seq) -> Result<EventStream, Error>;

    /// Whether the session has a writer, or a request that a process holds or has deferred.
    fn is_live(&self, id: &SessionId) -> Result<bool, Error>;

    /// Deletes a session. Its forks and delegates are not affected. This crate's stores keep its
    /// [`Restriction`]s for a later session with the same id.
    ///
    /// Fails with [`Error::Locked`] if it is [live](Self::is_live).
    fn remove(&self, id: &SessionId) -> Result<(), Error>;

    /// Resumes the session that `header` names, or creates it. Of several callers at once, one
    /// creates it and the others resume it.
    fn open_or_create(&self, header: Header, how: Resume) -> Result<Session, Error> {
        match self.resume(&header.id, how) {
            Err(Error::NotFound(_)) => {}
            resumed => return resumed,
        }
        match self.create(header) {
            Err(Error::AlreadyExists(id)) => self.resume(&id, how),
            created => created,
        }
    }

    /// Creates `child` from `parent`'s events through `boundary`, or else from all of them. The
    /// child has the overrides that the parent had at that point. The parent may be live.
    ///
    /// Fails with [`Error::OpenTurn`] if that point is inside a turn.
    fn fork(
        &self,
        parent: &SessionId,
        child: SessionId,
        boundary: Option<Seq>,
    ) -> Result<Session, Error> {
        let (header, state) = self.read(parent, boundary)?;
        if let Some(turn) = state.open_turn() {
            return Err(Error::OpenTurn(turn));
        }
        self.create(header.fork(child, self.now(), &state))
    }

    /// Creates `child` with `parent`'s present overrides as its baselines. `parent` must be a
    /// session of this store, and may be in the middle of a turn.
    fn delegate(&self, parent: &Session, child: SessionId, seed: Seed) -> Result<Session, Error> {
        let state = parent.state();
        parent.flush()?;
        let seed_length = (seed == Seed::FinishedTurns).then(|| state.settled_events());
        self.create(parent.header().delegate(child, self.now(), &state, seed_length))
    }

    /// The same as [`delegate`](Self::delegate), with an [excerpt](crate::build_excerpt) of
    /// `parent` as the seed, so that the child's size does not depend on the parent's. The
    /// default copies the whole log instead. The child has no open turn.
    fn delegate_with_excerpt(&self, parent: &Session, child: SessionId) -> Result<Session, Error> {
        let state = parent.state();
        parent.flush()?;
        let header = parent.header().delegate(child, self.now(), &state, Some(state.events()));
        let session = self.create(header)?;
        session.end_turn(EndReason::Interrupted)?;
        Ok(session)
    }

    /// Resumes or creates a session for a short-lived process, as a
    /// [shared](Session::into_shared) one. It waits up to `lock_timeout` for each other writer.
    fn open_shared(&self, header: Header, lock_timeout: Duration) -> Result<Session, Error> {
        Ok(self.open_or_create(header, Resume::shared(lock_timeout))?.into_shared(lock_timeout))
    }

    /// Applies `restriction` to a session that the caller cannot open. This crate's stores need no
    /// lock for it, and log it when the session is next opened. The default resumes the session.
    fn record_restriction(&self, id: &SessionId, restriction: Restriction) -> Result<(), Error> {
        Ok(self.resume(id, Resume::shared(Duration::ZERO))?.append(restriction.to_payload())?)
    }

    /// The restrictions that the store keeps outside the log of `id`, which may have been removed.
    fn read_restrictions(&self, _id: &SessionId) -> Result<BTreeSet<Restriction>, Error> {
        Ok(BTreeSet::new())
    }

    /// Whether a process can still decide the pending request `request`.
    fn is_request_alive(&self, id: &SessionId, _request: &RequestId) -> Result<bool, Error> {
        self.is_live(id)
    }

    /// Up to `limit` of a session's events, from `from` on. It never waits for new ones.
    fn read_events(&self, id: &SessionId, from: Seq, limit: usize) -> Result<Vec<Event>, Error> {
        let available = self.read(id, None)?.1.events().saturating_sub(from.0);
        let count = usize::try_from(available).map_or(limit, |available| available.min(limit));
        block_on(self.follow(id, from)?.take(count).try_collect())
    }

    /// Where the log of session `id` is, or would be.
    fn locate_log(&self, id: &SessionId) -> LogLocation {
        LogLocation::Session(id.clone())
    }

    /// Every log, in no set order, including those that are not usable as sessions. An entry that
    /// cannot be listed is an error in the list, and hides no other.
    fn list_logs(&self) -> Result<Vec<Result<LogLocation, Error>>, Error> {
        Ok(self.list()?.into_iter().map(|header| Ok(self.locate_log(&header?.id))).collect())
    }

    /// A reader of the log's events of the types in `kinds`.
    fn open_log(
        self: Arc<Self>,
        location: &LogLocation,
        kinds: &[EventKind],
    ) -> Result<Box<dyn LogReader>, Error>
    where
        Self: 'static,
    {
        let id = location.to_session_id()?;
        let (header, _) = self.read(id, None)?;
        Ok(Box::new(PagedReader::new(self, header, kinds)))
    }

    /// A number that changes whenever the log does.
    fn get_log_revision(&self, location: &LogLocation) -> Result<u64, Error> {
        Ok(self.read(location.to_session_id()?, None)?.1.events())
    }

    /// Checks a whole log, and returns its folded state.
    fn verify_log(&self, location: &LogLocation) -> Result<Summary, Error> {
        let (header, state) = self.read(location.to_session_id()?, None)?;
        Ok(Summary { header, format: Format::Countersign, state, torn: false })
    }

    /// Deletes a log unless it is [live](Self::is_live), and returns whether it did.
    fn remove_log(&self, location: &LogLocation) -> Result<bool, Error> {
        match self.remove(location.to_session_id()?) {
            Err(Error::Locked(_)) => Ok(false),
            removed => removed.map(|()| true),
        }
    }
}

/// The session that a new log's first events come from, and the last of those events.
pub(crate) fn get_seed_source(header: &Header) -> Option<(&SessionId, Seq)> {
    header.parent_session.as_ref().zip(header.seed_length?.checked_sub(1).map(Seq))
}
