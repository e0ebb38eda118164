//! The behaviour that every [`Store`] must have, as a suite to run on your own.
//!
//! ```
//! session_log::conformance::run(session_log::MemoryStore::new);
//! ```

mod lifecycle;
mod lineage;

use approval_core::{
    Asked, Decider, EndReason, Header, Outcome, Payload, Place, Request, Service, Session,
    SessionId, Source, UserMessage, testing,
};
use futures::{FutureExt, executor::block_on};

use crate::{Error, Resume, Store};

/// A check panics, or returns the store's own error, if the store misbehaves.
type CheckResult = Result<(), Error>;
type Check = (&'static str, fn(&dyn Store) -> CheckResult);

macro_rules! checks {
    ($($check:ident),+ $(,)?) => {
        pub(super) const CHECKS: &[super::Check] = &[$((stringify!($check), $check)),+];
    };
}
use checks;

/// Runs every check, each on an empty store of its own from `empty_store`.
///
/// # Panics
///
/// At the first check that the store fails.
pub fn run<S: Store>(mut empty_store: impl FnMut() -> S) {
    for (name, check) in lifecycle::CHECKS.iter().chain(lineage::CHECKS) {
        if let Err(error) = check(&empty_store()) {
            panic!("{name}: {error}");
        }
    }
}

fn id(text: &str) -> SessionId {
    text.into()
}

fn header(store: &dyn Store, name: &str) -> Header {
    Header { cwd: Some("/project".into()), ..Header::new(id(name), store.now()) }
}

fn create(store: &dyn Store, name: &str) -> Result<Session, Error> {
    store.create(header(store, name))
}

/// Closes a session and resumes it, so that what is checked next comes from the store.
fn reopen_session(store: &dyn Store, session: Session, how: Resume) -> Result<Session, Error> {
    let id = session.id().clone();
    drop(session);
    store.resume(&id, how)
}

/// Five events: a turn with a message and an audit pair.
fn append_complete_turn(session: &Session) -> CheckResult {
    session.start_turn()?;
    session.append(Payload::UserMessage(UserMessage::new(Source::User, "a \"line\"\n配置")))?;
    let service = Service::new(Default::default());
    service.add(Place::PERSON, testing::Always::decides(Outcome::AllowedOnce, Decider::Human));
    _ = block_on(service.request(session, Request::new("bash")))?;
    Ok(session.end_turn(EndReason::Completed)?)
}

/// Creates a session whose log ends in an undecided request, as a crash would leave it. Only a seed
/// can get one there: a request that is dropped logs its own decision.
fn create_crashed_session(store: &dyn Store, name: &str) -> Result<(Session, Asked), Error> {
    struct PendingAnswerer;
    impl approval_core::Answerer for PendingAnswerer {
        fn answer<'a>(
            &'a self,
            _: &'a approval_core::Question<'a>,
        ) -> approval_core::AnswerFuture<'a> {
            Box::pin(std::future::pending())
        }
    }
    let parent = create(store, &format!("before-{name}"))?;
    parent.start_turn()?;
    let service = Service::new(Default::default());
    let mut request =
        Box::pin(service.request_with(&parent, Request::new("bash"), &PendingAnswerer));
    assert!(request.as_mut().now_or_never().is_none());
    parent.flush()?;
    let child = store.create(parent.header().fork(id(name), store.now(), &parent.state()))?;
    match list_payloads(&child).pop() {
        Some(Payload::Asked(asked)) => Ok((child, asked)),
        last => panic!("the seed should end in the request, not in {last:?}"),
    }
}

fn list_payloads(session: &Session) -> Vec<Payload> {
    testing::events(session).into_iter().map(|event| event.payload).collect()
}

macro_rules! assert_fails {
    ($result:expr, $error:pat) => {
        match $result.map(drop) {
            Err($error) => {}
            other => panic!("expected {}, got {other:?}", stringify!($error)),
        }
    };
}
use assert_fails;
