//! A store that lasts as long as the process.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    sync::{Arc, Weak},
    task::Poll,
    time::Duration,
};

use approval_core::{
    Ambient, Event, Header, HolderStatus, Journal, JournalError, MemoryJournal, Payload,
    Projection, RequestId, Restriction, Seq, Session, SessionId, SharedJournal, State, Strictness,
    Timestamp,
};
use parking_lot::{Condvar, Mutex};

use crate::{
    Error, EventStream, Resume, Store, SystemAmbient, build_excerpt, follow, store::get_seed_source,
};

/// Keeps sessions in memory. Its clones are views of the same sessions, and a fork shares its
/// parent's events.
#[derive(Clone)]
pub struct MemoryStore {
    logs: Arc<Mutex<HashMap<SessionId, Arc<Log>>>>,
    /// Restrictions that are not in a log: those of removed sessions, and those recorded without a writer.
    restrictions: Arc<Mutex<HashMap<SessionId, BTreeSet<Restriction>>>>,
    ambient: Arc<dyn Ambient>,
}

struct Log {
    header: Header,
    journal: MemoryJournal,
    status: Mutex<Status>,
    closed: Condvar,
    leases: Mutex<HashMap<RequestId, Lease>>,
}

enum Lease {
    /// Held as long as the writer's token exists.
    Held(Weak<()>),
    DeferredUntil(Timestamp),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Live,
    Closed,
    Removed,
}

impl MemoryStore {
    /// An empty store on the system's clock.
    pub fn new() -> Self {
        Self::with_ambient(Arc::new(SystemAmbient))
    }

    /// An empty store that takes time and ids from `ambient`.
    pub fn with_ambient(ambient: Arc<dyn Ambient>) -> Self {
        Self { logs: Arc::default(), restrictions: Arc::default(), ambient }
    }

    fn get_log(&self, id: &SessionId) -> Result<Arc<Log>, Error> {
        self.logs.lock().get(id).cloned().ok_or_else(|| Error::NotFound(id.clone()))
    }

    fn create_session(&self, header: Header, seed: Vec<Arc<Event>>) -> Result<Session, Error> {
        let state = State::fold(&header, seed.iter().map(Arc::as_ref))?;
        let mut logs = self.logs.lock();
        if logs.contains_key(&header.id) {
            return Err(Error::AlreadyExists(header.id));
        }
        let log = Arc::new(Log {
            header,
            journal: MemoryJournal::seeded(seed),
            status: Mutex::new(Status::Live),
            closed: Condvar::new(),
            leases: Mutex::default(),
        });
        logs.insert(log.header.id.clone(), log.clone());
        Ok(self.start_session(log, state))
    }

    /// The caller has locked `log`.
    fn start_session(&self, log: Arc<Log>, state: State) -> Session {
        let header = log.header.clone();
        let writer = Writer { store: self.clone(), log, released_at: None, token: Arc::default() };
        Session::new(header, state, Box::new(writer), self.ambient.clone())
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

impl Store for MemoryStore {
    fn now(&self) -> Timestamp {
        self.ambient.now()
    }

    fn create(&self, header: Header) -> Result<Session, Error> {
        let seed = match get_seed_source(&header) {
            Some((parent, last)) => self
                .get_log(parent)?
                .journal
                .with_events(|events| take_prefix(events, Some(last)).map(<[_]>::to_vec))?,
            None => Vec::new(),
        };
        self.create_session(header, seed)
    }

    fn resume(&self, id: &SessionId, how: Resume) -> Result<Session, Error> {
        let log = self.get_log(id)?;
        log.lock(how.wait)?;
        let state = log.fold_state(None).inspect_err(|_| log.unlock())?;
        how.recover(self.start_session(log, state), false)
    }

    fn read(&self, id: &SessionId, through: Option<Seq>) -> Result<(Header, State), Error> {
        let log = self.get_log(id)?;
        Ok((log.header.clone(), log.fold_state(through)?))
    }

    fn list(&self) -> Result<Vec<Result<Header, Error>>, Error> {
        Ok(self.logs.lock().values().map(|log| Ok(log.header.clone())).collect())
    }

    fn follow(&self, id: &SessionId, from: Seq) -> Result<EventStream, Error> {
        let log: Weak<Log> = Arc::downgrade(&self.get_log(id)?);
        let mut next = usize::try_from(from.0).unwrap_or(usize::MAX);
        Ok(follow::poll_into_stream(move || {
            let Some(log) = log.upgrade() else { return Ok(Poll::Ready(None)) };
            let Some(event) = log.journal.with_events(|events| events.get(next).cloned()) else {
                return Ok(Poll::Pending);
            };
            next += 1;
            Ok(Poll::Ready(Some(Event::clone(&event))))
        }))
    }

    fn is_live(&self, id: &SessionId) -> Result<bool, Error> {
        let log = self.get_log(id)?;
        let has_writer = *log.status.lock() == Status::Live;
        Ok(has_writer || log.has_active_lease(self.now()))
    }

    fn remove(&self, id: &SessionId) -> Result<(), Error> {
        let mut logs = self.logs.lock();
        let log = logs.get(id).ok_or_else(|| Error::NotFound(id.clone()))?;
        let mut status = log.status.lock();
        if log.has_active_lease(self.now()) {
            return Err(Error::Locked(id.clone()));
        }
        let state = log.fold_state(None)?;
        status.transition_from_closed(id, Status::Removed)?;
        drop(status);
        for restriction in
            Restriction::ALL.iter().filter(|restriction| state.has_restriction(**restriction))
        {
            self.record_restriction(id, *restriction)?;
        }
        logs.remove(id);
        Ok(())
    }

    fn delegate_with_excerpt(&self, parent: &Session, child: SessionId) -> Result<Session, Error> {
        let (header, events) = build_excerpt(parent, child, self.now())?;
        self.create_session(header, events.into_iter().map(Arc::new).collect())
    }

    fn record_restriction(&self, id: &SessionId, restriction: Restriction) -> Result<(), Error> {
        self.restrictions.lock().entry(id.clone()).or_default().insert(restriction);
        Ok(())
    }

    fn read_restrictions(&self, id: &SessionId) -> Result<BTreeSet<Restriction>, Error> {
        Ok(self.restrictions.lock().get(id).cloned().unwrap_or_default())
    }

    fn is_request_alive(&self, id: &SessionId, request: &RequestId) -> Result<bool, Error> {
        let log = self.get_log(id)?;
        let has_writer = *log.status.lock() == Status::Live;
        let status = log.get_holder_status(request, self.now());
        Ok(status.is_active() || status == HolderStatus::Unregistered && has_writer)
    }

    fn read_events(&self, id: &SessionId, from: Seq, limit: usize) -> Result<Vec<Event>, Error> {
        Ok(self.get_log(id)?.copy_events(usize::try_from(from.0).unwrap_or(usize::MAX), limit))
    }
}

impl Status {
    fn transition_from_closed(&mut self, id: &SessionId, next: Self) -> Result<(), Error> {
        match self {
            Self::Live => return Err(Error::Locked(id.clone())),
            Self::Removed => return Err(Error::NotFound(id.clone())),
            Self::Closed => *self = next,
        }
        Ok(())
    }
}

impl Lease {
    fn get_status(&self, now: Timestamp) -> HolderStatus {
        match self {
            Self::Held(token) if token.strong_count() > 0 => HolderStatus::Alive,
            Self::DeferredUntil(expires_at) if now < *expires_at => HolderStatus::Deferred,
            _ => HolderStatus::Abandoned,
        }
    }
}

impl Log {
    fn lock(&self, timeout: Duration) -> Result<(), Error> {
        let mut status = self.status.lock();
        self.closed.wait_while_for(&mut status, |status| *status == Status::Live, timeout);
        status.transition_from_closed(&self.header.id, Status::Live)
    }

    fn unlock(&self) {
        *self.status.lock() = Status::Closed;
        self.closed.notify_all();
    }

    fn copy_events(&self, start: usize, limit: usize) -> Vec<Event> {
        self.journal.with_events(|events| {
            events.iter().skip(start).take(limit).map(|event| Event::clone(event)).collect()
        })
    }

    fn get_holder_status(&self, request: &RequestId, now: Timestamp) -> HolderStatus {
        self.leases
            .lock()
            .get(request)
            .map_or(HolderStatus::Unregistered, |lease| lease.get_status(now))
    }

    fn has_active_lease(&self, now: Timestamp) -> bool {
        self.leases.lock().values().any(|lease| lease.get_status(now).is_active())
    }

    fn fold_state(&self, through: Option<Seq>) -> Result<State, Error> {
        self.journal.with_events(|events| {
            let mut state = State::new(&self.header, Strictness::Strict);
            take_prefix(events, through)?.iter().try_for_each(|event| state.apply(event))?;
            Ok(state)
        })
    }
}

fn take_prefix(events: &[Arc<Event>], through: Option<Seq>) -> Result<&[Arc<Event>], Error> {
    let Some(boundary) = through else { return Ok(events) };
    usize::try_from(boundary.0)
        .ok()
        .and_then(|last| events.get(..=last))
        .ok_or(Error::InvalidBoundary { boundary, events: events.len() as u64 })
}

/// Keeps a log locked until it is released or dropped.
struct Writer {
    store: MemoryStore,
    log: Arc<Log>,
    /// The log's length when it was released.
    released_at: Option<usize>,
    token: Arc<()>,
}

impl Journal for Writer {
    fn append(&mut self, events: &[Event]) -> Result<(), JournalError> {
        for event in events {
            if let Payload::Decided(decided) = &event.payload {
                self.log.leases.lock().remove(&decided.id);
            }
            if let Some(restriction) = Restriction::cleared_by(&event.payload)
                && let Some(saved) = self.store.restrictions.lock().get_mut(&self.log.header.id)
            {
                saved.remove(&restriction);
            }
        }
        self.log.journal.clone().append(events)
    }

    fn sync(&mut self) -> Result<(), JournalError> {
        Ok(())
    }

    fn replay(&mut self, projection: &mut dyn Projection) -> Result<(), JournalError> {
        let event_count = self.released_at.unwrap_or(usize::MAX);
        self.log.journal.with_events(|events| {
            events.iter().take(event_count).for_each(|event| projection.apply(event))
        });
        Ok(())
    }

    fn is_blocking(&self) -> bool {
        false
    }

    fn save_restriction(&mut self, restriction: Restriction) -> Result<(), JournalError> {
        Ok(self.store.record_restriction(&self.log.header.id, restriction)?)
    }

    fn load_restrictions(&mut self) -> BTreeSet<Restriction> {
        self.store.restrictions.lock().get(&self.log.header.id).cloned().unwrap_or_default()
    }

    fn as_shared(&mut self) -> Option<&mut dyn SharedJournal> {
        Some(self)
    }
}

impl SharedJournal for Writer {
    fn release(&mut self, held_requests: &[RequestId]) -> Result<(), JournalError> {
        let token = Arc::default();
        let leases =
            held_requests.iter().map(|id| (id.clone(), Lease::Held(Arc::downgrade(&token))));
        self.log.leases.lock().extend(leases);
        self.token = token;
        self.released_at = Some(self.log.journal.with_events(<[_]>::len));
        self.log.unlock();
        Ok(())
    }

    fn reacquire(&mut self, timeout: Duration) -> Result<Vec<Event>, JournalError> {
        self.log.lock(timeout)?;
        Ok(self.log.copy_events(self.released_at.take().unwrap_or(usize::MAX), usize::MAX))
    }

    fn has_changed(&mut self) -> bool {
        self.released_at != Some(self.log.journal.with_events(<[_]>::len))
    }

    fn get_holder_status(&mut self, id: &RequestId) -> Result<HolderStatus, JournalError> {
        Ok(self.log.get_holder_status(id, self.store.now()))
    }

    fn defer(&mut self, id: &RequestId, expires_at: Timestamp) -> Result<(), JournalError> {
        self.log.leases.lock().insert(id.clone(), Lease::DeferredUntil(expires_at));
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if self.released_at.is_none() {
            self.log.unlock();
        }
    }
}
