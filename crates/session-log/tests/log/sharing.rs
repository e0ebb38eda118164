//! Several processes share one log while a request is pending.

use std::{
    env,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};

use approval_core::{
    Answer, AnswerFuture, Answerer, ApprovalPolicy, AutoApproval, Decider, Decision, Deferral,
    EndReason, EventKind, Header, Outcome, Payload, Place, Question, Request, RequestId,
    Restriction, Seq, Service, Session, SessionId, State, Timestamp, testing,
};
use futures::{FutureExt, channel::oneshot, executor::block_on, future::Shared};
use session_log::{Error, EventStream, JsonlStore, MemoryStore, Resume, Store};

use crate::support::{create_message, id};

const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

fn for_each_store(test: impl Fn(Arc<dyn Store>)) {
    let directory = tempfile::tempdir().unwrap();
    test(Arc::new(JsonlStore::new(directory.path())));
    test(Arc::new(MemoryStore::new()));
}

fn open_session(store: &dyn Store) -> Session {
    let session = store.open_shared(Header::new(id(), store.now()), LOCK_TIMEOUT).unwrap();
    if session.state().open_turn().is_none() {
        session.start_turn().unwrap();
    }
    session
}

/// Allows once its sender is dropped.
struct DelayedJudge(Shared<oneshot::Receiver<()>>);

impl Answerer for DelayedJudge {
    fn answer<'a>(&'a self, question: &'a Question<'a>) -> AnswerFuture<'a> {
        Box::pin(async {
            question.start_review("model")?;
            _ = self.0.clone().await;
            Ok(Answer::Decide(Decision::new(Outcome::AllowedOnce, Decider::Judge)))
        })
    }
}

fn create_delayed_service() -> (oneshot::Sender<()>, Service) {
    let (sender, receiver) = oneshot::channel();
    (
        sender,
        Service::new(ApprovalPolicy::Ask)
            .with_answerer(Place::AUTOMATIC, DelayedJudge(receiver.shared())),
    )
}

fn get_pending_id(session: &Session) -> RequestId {
    session.state().pending().first().unwrap().clone()
}

fn decide_pending(session: &Session, outcome: Outcome) {
    let (service, decision) =
        (Service::new(ApprovalPolicy::Ask), Decision::new(outcome, Decider::Human));
    service.decide(session, &get_pending_id(session), decision).unwrap().unwrap();
}

#[test]
fn what_another_process_appends_during_a_review_decides_the_outcome() {
    use {Decider::*, Outcome::*};
    let cases: [(fn(&Session), _); 8] = [
        (|_| (), (AllowedOnce, Judge)),
        (|other| _ = crate::support::request_grant(other, "ls").unwrap(), (AllowedOnce, Judge)),
        (|other| other.append(create_message("Hold off.")).unwrap(), (Unavailable, Nobody)),
        (|other| other.set_auto(AutoApproval::Off).unwrap(), (Unavailable, Nobody)),
        (|other| other.set_policy(ApprovalPolicy::Never).unwrap(), (Rejected, Policy)),
        (|other| other.end_turn(EndReason::Completed).unwrap(), (Cancelled, Host)),
        (|other| decide_pending(other, Rejected), (Rejected, Human)),
        (|other| decide_pending(other, AllowedOnce), (AllowedOnce, Human)),
    ];
    for (append_meanwhile, expected) in cases {
        for_each_store(|store| {
            let ((verdict, service), session) = (create_delayed_service(), open_session(&*store));
            assert_eq!(testing::events(&session).len(), 1);
            let mut request = Box::pin(service.request(&session, Request::new("bash")));
            assert!(request.as_mut().now_or_never().is_none());
            assert!(store.is_live(&id()).unwrap());
            assert!(store.is_request_alive(&id(), &get_pending_id(&session)).unwrap());
            assert!(matches!(store.remove(&id()), Err(Error::Locked(_))));

            append_meanwhile(&open_session(&*store));
            drop(verdict);
            let ruling = block_on(request).unwrap();
            assert_eq!((ruling.outcome(), ruling.decided().by.unwrap()), expected);
            assert_eq!(testing::events(&session), store.read_events(&id(), Seq(0), 99).unwrap());
            assert!(session.state().pending().is_empty() && !store.is_live(&id()).unwrap());
        });
    }
}

#[test]
fn polling_ends_a_withdrawn_request_before_its_answer() {
    for_each_store(|store| {
        let ((_verdict, service), session) = (create_delayed_service(), open_session(&*store));
        let mut request = Box::pin(service.request(&session, Request::new("bash")));
        assert!(request.as_mut().now_or_never().is_none());
        open_session(&*store).set_policy(ApprovalPolicy::Never).unwrap();
        let polling = async { panic!("{}", session_log::poll_changes(session.clone()).await) };
        assert_eq!(
            block_on(futures_lite::future::or(request, polling)).unwrap().outcome(),
            Outcome::Rejected
        );
    });
}

#[test]
fn a_deferred_request_stays_pending_until_it_is_decided_or_expires() {
    for (timeout, is_pending) in [(Duration::from_secs(3600), true), (Duration::ZERO, false)] {
        for_each_store(|store| {
            let (service, session) = (Service::new(ApprovalPolicy::Ask), open_session(&*store));
            let deferral =
                block_on(service.request_or_defer(&session, Request::new("bash"), timeout));
            let Ok(Deferral::Deferred { id: request, .. }) = deferral else {
                panic!("{deferral:?}")
            };
            drop(session);
            assert_eq!(store.is_request_alive(&id(), &request).unwrap(), is_pending);

            let decision = Decision::new(Outcome::AllowedOnce, Decider::Human);
            let decided = service.decide(&open_session(&*store), &request, decision).unwrap();
            assert_eq!(decided.is_some(), is_pending);
            let state = store.read(&id(), None).unwrap().1;
            assert_eq!((state.events(), state.open_turn()), (3, Some(1)));
            store.remove(&id()).unwrap();
        });
    }
}

const ROOT_VARIABLE: &str = "SESSION_LOG_SHARED_ROOT";

#[test]
#[ignore = "the other process of the test below"]
fn hold_a_request_until_killed() {
    let Some(root) = env::var_os(ROOT_VARIABLE) else { return };
    let ((_verdict, service), session) =
        (create_delayed_service(), open_session(&JsonlStore::new(root)));
    let mut request = Box::pin(service.request(&session, Request::new("bash")));
    assert!(request.as_mut().now_or_never().is_none());
    println!("holding {}", get_pending_id(&session));
    std::io::stdin().lines().next();
}

#[test]
fn a_killed_holders_request_is_cancelled_and_a_live_ones_is_not() {
    let directory = tempfile::tempdir().unwrap();
    let store = JsonlStore::new(directory.path());
    let mut child = Command::new(env::current_exe().unwrap())
        .args(["--exact", "sharing::hold_a_request_until_killed", "--ignored", "--nocapture"])
        .env(ROOT_VARIABLE, directory.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let held: RequestId =
        lines.find_map(|line| Some(line.unwrap().split_once("holding ")?.1.into())).unwrap();

    let ((verdict, service), session) = (create_delayed_service(), open_session(&store));
    let mut request = Box::pin(service.request(&session, Request::new("bash")));
    assert!(request.as_mut().now_or_never().is_none());
    assert!(store.is_request_alive(&id(), &held).unwrap());
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(!store.is_request_alive(&id(), &held).unwrap());

    let state = open_session(&store).state();
    assert_eq!((state.pending().len(), state.open_turn()), (1, Some(1)));
    assert!(!state.pending().contains(&held));
    drop(verdict);
    assert_eq!(block_on(request).unwrap().outcome(), Outcome::AllowedOnce);
    assert!(!store.path(&id()).with_added_extension("leases").exists());
}

#[test]
fn a_log_reader_continues_where_it_stopped() {
    for_each_store(|store| {
        let session = open_session(&*store);
        session.append(create_message("first")).unwrap();
        let location = store.list_logs().unwrap().remove(0).unwrap();
        assert_eq!(location, store.locate_log(&id()));
        let mut reader = store.clone().open_log(&location, &[EventKind::UserMessage]).unwrap();
        let mut read_new =
            || reader.by_ref().map(|event| event.unwrap().payload).collect::<Vec<_>>();
        assert_eq!(read_new(), [Payload::user_message("first")]);
        let revision = store.get_log_revision(&location).unwrap();
        session.append(create_message("second")).unwrap();
        assert_eq!(read_new(), [Payload::user_message("second")]);
        assert_ne!(store.get_log_revision(&location).unwrap(), revision);
        assert_eq!(*reader.state(), store.verify_log(&location).unwrap().state);
        assert_eq!(store.read_events(&id(), Seq(1), 1).unwrap(), testing::events(&session)[1..2]);
        assert_eq!(store.read_events(&id(), Seq(9), 1).unwrap(), []);
        assert!(!store.remove_log(&location).unwrap());
        drop(session);
        assert!(store.remove_log(&location).unwrap());
    });
}

/// A store with only the required methods.
struct MinimalStore(MemoryStore);

impl Store for MinimalStore {
    fn now(&self) -> Timestamp {
        self.0.now()
    }

    fn create(&self, header: Header) -> Result<Session, Error> {
        self.0.create(header)
    }

    fn resume(&self, id: &SessionId, how: Resume) -> Result<Session, Error> {
        self.0.resume(id, how)
    }

    fn read(&self, id: &SessionId, through: Option<Seq>) -> Result<(Header, State), Error> {
        self.0.read(id, through)
    }

    fn list(&self) -> Result<Vec<Result<Header, Error>>, Error> {
        self.0.list()
    }

    fn follow(&self, id: &SessionId, from: Seq) -> Result<EventStream, Error> {
        self.0.follow(id, from)
    }

    fn is_live(&self, id: &SessionId) -> Result<bool, Error> {
        self.0.is_live(id)
    }

    fn remove(&self, id: &SessionId) -> Result<(), Error> {
        self.0.remove(id)
    }
}

#[test]
fn the_default_methods_work_over_the_required_ones() {
    let store = MinimalStore(MemoryStore::new());
    let session = open_session(&store);
    session.append(create_message("first")).unwrap();
    assert_eq!(store.read_events(&id(), Seq(1), 9).unwrap(), testing::events(&session)[1..]);
    assert_eq!(store.read_events(&id(), Seq(2), 9).unwrap(), []);
    let child = store.delegate_with_excerpt(&session, "child".into()).unwrap().state();
    assert_eq!((child.open_turn(), child.last_user_input()), (None, Some(Seq(1))));
    drop(session);
    store.record_restriction(&id(), Restriction::Never).unwrap();
    assert!(store.read(&id(), None).unwrap().1.has_restriction(Restriction::Never));
}
