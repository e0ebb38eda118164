//! A store in a throwaway directory, and a sample session.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use approval_core::{
    Action, ApprovalPolicy, Decider, EndReason, Event, Header, Outcome, Payload, Request, Ruling,
    SandboxMode, Service, Session, SessionId, Source, UserMessage,
    testing::{Always, Counting},
};
use session_log::{Corruption, Error, JsonlStore, Reader, Resume, Store};
use tempfile::TempDir;

/// A store with repeatable times and ids, and the path of its session [`id`].
pub struct TestStore {
    pub temporary: TempDir,
    pub store: JsonlStore,
    pub log: PathBuf,
}

pub fn id() -> SessionId {
    "sample".into()
}

impl TestStore {
    pub fn new() -> Self {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().join("data/sessions");
        let store = JsonlStore::with_ambient(root, Arc::new(Counting::default()));
        Self { log: store.path(&id()), temporary, store }
    }

    /// With `text` as the session's log, and nothing beside it.
    pub fn with_log(text: impl AsRef<[u8]>) -> Self {
        let fixture = Self::new();
        fs::create_dir_all(fixture.store.root()).unwrap();
        fixture.write(text);
        fixture
    }

    /// With a closed session of seven events, whose line 7 switches to `never`.
    pub fn sample() -> Self {
        let fixture = Self::new();
        let session = fixture.create();
        session.set_sandbox(SandboxMode::WorkspaceWrite).unwrap();
        session.start_turn().unwrap();
        session.append(create_message("héllo")).unwrap();
        assert_eq!(request_grant(&session, "ls").unwrap().outcome(), Outcome::AllowedOnce);
        session.set_policy(ApprovalPolicy::Never).unwrap();
        session.end_turn(EndReason::Completed).unwrap();
        fixture
    }

    pub fn create(&self) -> Session {
        self.store.create(Header::new(id(), self.store.now())).unwrap()
    }

    pub fn resume(&self) -> Result<Session, Error> {
        self.store.resume(&id(), Resume::default())
    }

    pub fn read_text(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn write(&self, text: impl AsRef<[u8]>) {
        fs::write(&self.log, text).unwrap();
    }

    pub fn get_sidecar_path(&self, extension: &str) -> PathBuf {
        self.log.with_added_extension(extension)
    }

    /// The name of everything in the store's directory, sorted.
    pub fn list_file_names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.store.root()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

pub fn create_message(text: &str) -> Payload {
    Payload::UserMessage(UserMessage::new(Source::User, text))
}

/// Asks a person who allows everything about a shell command.
pub fn request_grant(session: &Session, command: &str) -> Result<Ruling, approval_core::Error> {
    request_grant_for(session, Action::shell(command, "/project"))
}

pub fn request_grant_for(
    session: &Session,
    action: Action,
) -> Result<Ruling, approval_core::Error> {
    let person = Always::decides(Outcome::AllowedOnce, Decider::Human);
    let service = Service::new(ApprovalPolicy::Ask);
    futures::executor::block_on(service.request_with(
        session,
        Request::about("bash", action),
        &*person,
    ))
}

pub fn read_all(path: &Path) -> Result<Vec<Event>, Error> {
    Reader::open(path)?.collect()
}

/// The line and the corruption that `result` reports.
#[track_caller]
pub fn expect_corruption<T>(result: Result<T, Error>) -> (u64, Corruption) {
    match result.map(drop) {
        Err(Error::Damaged { line, corruption, .. }) => (line, corruption),
        other => panic!("expected corruption, got {other:?}"),
    }
}
