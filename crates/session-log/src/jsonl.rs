//! A store of one JSONL file for each session.

mod checkpoint;
mod create;
mod folds;
mod generations;
mod journal;
mod lease;
mod lock;
mod markers;
mod names;
mod recovery;
mod removal;
mod sidecar_cache;

use std::{
    collections::BTreeSet,
    fmt, fs,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    path::{Path, PathBuf},
    sync::Arc,
    task::Poll,
};

use approval_core::{
    Ambient, Event, EventKind, Header, Projection, RequestId, Restriction, Seq, Session, SessionId,
    State, Timestamp,
};
use walkdir::WalkDir;

pub(crate) use self::recovery::scan_complete;
use self::{checkpoint::Checkpoint, create::SeedSource, journal::FileJournal, lock::LockedFile};
pub use self::{lease::is_live, removal::remove_log};
use crate::{
    Error, EventStream, Format, LogLocation, LogReader, Reader, Resume, Store, Summary,
    SystemAmbient, build_excerpt, follow,
    format::KindSet,
    platform::{self, FileFingerprint},
    read::{OpenedLog, scan},
    store::get_seed_source,
};

/// Keeps each session in a file of its own under one directory. Several processes may share the directory.
#[derive(Clone)]
pub struct JsonlStore {
    root: PathBuf,
    ambient: Arc<dyn Ambient>,
}

impl JsonlStore {
    /// A store in `root`, on the system's clock. The directory is created with the first session.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self::with_ambient(root, Arc::new(SystemAmbient))
    }

    /// A store in `root` that takes time and ids from `ambient`.
    pub fn with_ambient(root: impl Into<PathBuf>, ambient: Arc<dyn Ambient>) -> Self {
        Self { root: root.into(), ambient }
    }

    /// The store's directory.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where a session's log is, or would be. Whatever the id, that is directly inside the root.
    pub fn path(&self, id: &SessionId) -> PathBuf {
        self.root.join(names::build_log_name(id))
    }

    /// Every `*.jsonl` and `*.jsonl.zstd` file at any depth under the root, in no set order. That
    /// includes logs that were copied in, which can be read by path but not resumed. A directory that
    /// cannot be listed is an error in the sequence, and hides no other.
    ///
    /// dsh keeps a session's older formats beside the newest, and only the newest is included.
    pub fn walk(&self) -> impl Iterator<Item = Result<PathBuf, Error>> {
        WalkDir::new(&self.root).into_iter().filter_map(|entry| match entry {
            Ok(entry) => (entry.file_type().is_file()
                && names::is_log(entry.path())
                && !generations::is_superseded(entry.path()))
            .then(|| Ok(entry.into_path())),
            Err(error) => {
                let path = error.path().unwrap_or(&self.root).to_owned();
                let error = Error::io("list", &path)(error.into_io_error()?);
                // The root is not made yet, or a directory went away during the walk.
                (!error.is_not_found()).then_some(Err(error))
            }
        })
    }

    /// Deletes the unfinished logs of writers that were killed while creating a session.
    pub fn remove_abandoned_drafts(&self) -> Result<(), Error> {
        create::list_abandoned_drafts(&self.root)
            .try_for_each(|draft| platform::remove_file_if_exists(&draft))
    }

    /// Brings a new `projection` up to the first `events` events of a session, without its lock.
    ///
    /// This is for a process that has just had the session open. It may go on from a fold that is
    /// [saved](Projection::saved_as) beside the log, and then does not check the lines before that again.
    pub fn fold(
        &self,
        id: &SessionId,
        events: u64,
        projection: &mut dyn Projection,
    ) -> Result<(), Error> {
        folds::replay_projection(self.open(id)?, events, projection)
    }

    /// Reads a session's header, and checks that the file is that session's own log.
    fn open(&self, id: &SessionId) -> Result<OpenedLog, Error> {
        let log = OpenedLog::open(&self.path(id)).map_err(map_not_found(id))?;
        if !self.owns_log(&log) {
            return Err(Error::Foreign { path: log.path, id: id.clone() });
        }
        Ok(log)
    }

    fn owns_log(&self, log: &OpenedLog) -> bool {
        log.cursor.format() == Format::Countersign
            && !log.blocks.compressed
            && log.path == self.path(&log.header.id)
    }

    fn start_session(&self, header: Header, lock: LockedFile, checkpoint: Checkpoint) -> Session {
        let state = checkpoint.cursor.state.clone();
        let journal = FileJournal::new(header.id.clone(), lock, checkpoint, self.ambient.clone());
        Session::new(header, state, Box::new(journal), self.ambient.clone())
    }

    fn create_session(&self, header: Header, seed: SeedSource<'_>) -> Result<Session, Error> {
        let (lock, checkpoint) =
            create::create_log(&self.root, self.path(&header.id), &header, seed)?;
        Ok(self.start_session(header, lock, checkpoint))
    }

    fn resolve_location(&self, location: &LogLocation) -> PathBuf {
        match location {
            LogLocation::File(path) => path.clone(),
            LogLocation::Session(id) => self.path(id),
        }
    }
}

impl fmt::Debug for JsonlStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JsonlStore").field("root", &self.root).finish_non_exhaustive()
    }
}

impl Store for JsonlStore {
    fn now(&self) -> Timestamp {
        self.ambient.now()
    }

    fn create(&self, header: Header) -> Result<Session, Error> {
        let seed = match get_seed_source(&header) {
            Some((parent, last)) => SeedSource::Parent(Box::new(self.open(parent)?), last),
            None => SeedSource::Events(&[]),
        };
        self.create_session(header, seed)
    }

    fn resume(&self, id: &SessionId, how: Resume) -> Result<Session, Error> {
        let lock = LockedFile::acquire(self.path(id), how.wait).map_err(map_not_found(id))?;
        let lock = lock.ok_or_else(|| Error::Locked(id.clone()))?;
        let log = self.open(id)?;
        let header = log.header.clone();
        let (checkpoint, is_torn) = recovery::recover_log(&lock, log)?;
        how.recover(self.start_session(header, lock, checkpoint), is_torn)
    }

    fn read(&self, id: &SessionId, through: Option<Seq>) -> Result<(Header, State), Error> {
        let scanned = match through {
            Some(_) => scan(self.open(id)?, KindSet::of([]), through)?,
            None => scan_complete(self.open(id)?, KindSet::of([]))?,
        };
        Ok((scanned.header, scanned.cursor.state))
    }

    fn list(&self) -> Result<Vec<Result<Header, Error>>, Error> {
        let header =
            |path: Result<PathBuf, Error>| match path.and_then(|path| OpenedLog::open(&path)) {
                Ok(log) => self.owns_log(&log).then_some(Ok(log.header)),
                Err(error) => (!error.is_not_found()).then_some(Err(error)),
            };
        Ok(self.walk().filter_map(header).collect())
    }

    fn follow(&self, id: &SessionId, from: Seq) -> Result<EventStream, Error> {
        let mut reader = Reader::new(self.open(id)?);
        Ok(follow::poll_into_stream(move || {
            match reader.find(|read| !read.as_ref().is_ok_and(|event| event.seq < from)) {
                None => Ok(Poll::Pending),
                Some(Err(error)) if error.is_not_found() => Ok(Poll::Ready(None)),
                Some(read) => read.map(|event| Poll::Ready(Some(event))),
            }
        }))
    }

    fn is_live(&self, id: &SessionId) -> Result<bool, Error> {
        lease::is_live_at(&self.path(id), self.now()).map_err(map_not_found(id))
    }

    fn remove(&self, id: &SessionId) -> Result<(), Error> {
        let removed =
            removal::remove_log_at(&self.path(id), self.now()).map_err(map_not_found(id))?;
        if removed { Ok(()) } else { Err(Error::Locked(id.clone())) }
    }

    fn delegate_with_excerpt(&self, parent: &Session, child: SessionId) -> Result<Session, Error> {
        let (header, events) = build_excerpt(parent, child, self.now())?;
        self.create_session(header, SeedSource::Events(&events))
    }

    fn record_restriction(&self, id: &SessionId, restriction: Restriction) -> Result<(), Error> {
        platform::create_private_directory(&self.root)
            .map_err(Error::io("create the directory", &self.root))?;
        markers::save_marker(&self.path(id), restriction)
    }

    fn read_restrictions(&self, id: &SessionId) -> Result<BTreeSet<Restriction>, Error> {
        Ok(markers::load_markers(&self.path(id)))
    }

    fn is_request_alive(&self, id: &SessionId, request: &RequestId) -> Result<bool, Error> {
        lease::is_request_alive(&self.path(id), request, self.now()).map_err(map_not_found(id))
    }

    fn read_events(&self, id: &SessionId, from: Seq, limit: usize) -> Result<Vec<Event>, Error> {
        Reader::new(self.open(id)?).skip_to(from)?.take(limit).collect()
    }

    fn locate_log(&self, id: &SessionId) -> LogLocation {
        LogLocation::File(self.path(id))
    }

    fn list_logs(&self) -> Result<Vec<Result<LogLocation, Error>>, Error> {
        Ok(self.walk().map(|path| path.map(LogLocation::File)).collect())
    }

    fn open_log(
        self: Arc<Self>,
        location: &LogLocation,
        kinds: &[EventKind],
    ) -> Result<Box<dyn LogReader>, Error> {
        Ok(Box::new(Reader::open(self.resolve_location(location))?.only(kinds.iter().copied())))
    }

    fn get_log_revision(&self, location: &LogLocation) -> Result<u64, Error> {
        let path = self.resolve_location(location);
        let metadata = fs::metadata(&path).map_err(Error::io("read", &path))?;
        Ok(BuildHasherDefault::<DefaultHasher>::new().hash_one(FileFingerprint::of(&metadata)))
    }

    fn verify_log(&self, location: &LogLocation) -> Result<Summary, Error> {
        let kinds = KindSet::of(EventKind::ALL.iter().copied());
        Ok(scan_complete(OpenedLog::open(&self.resolve_location(location))?, kinds)?.into_summary())
    }

    fn remove_log(&self, location: &LogLocation) -> Result<bool, Error> {
        removal::remove_log_at(&self.resolve_location(location), self.now())
    }
}

impl LogReader for Reader {
    fn location(&self) -> LogLocation {
        LogLocation::File(self.path().to_owned())
    }

    fn header(&self) -> &Header {
        self.header()
    }

    fn format(&self) -> Format {
        self.format()
    }

    fn state(&self) -> &State {
        self.state()
    }

    fn last_time(&self) -> Option<Timestamp> {
        self.last_time()
    }

    fn is_live(&self) -> Result<bool, Error> {
        is_live(self.path())
    }

    fn is_request_alive(&self, request: &RequestId) -> Result<bool, Error> {
        lease::is_request_alive(self.path(), request, SystemAmbient.now())
    }
}

fn map_not_found(id: &SessionId) -> impl FnOnce(Error) -> Error {
    move |error| if error.is_not_found() { Error::NotFound(id.clone()) } else { error }
}
