//! Scripted answerers, a journal that can fail, and a short notation for logs.

use std::{
    future::Future,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use approval_core::{Projection, testing::Always, *};
use futures::{FutureExt, channel::oneshot, executor::block_on};
use parking_lot::Mutex;

pub fn create_session_in_turn() -> Session {
    let session = testing::session();
    session.start_turn().unwrap();
    session
}

pub fn create_header() -> Header {
    Header::new("test".into(), Timestamp(0))
}

pub fn create_service(answerer: Arc<dyn Answerer>) -> Service {
    let service = Service::new(ApprovalPolicy::Ask);
    service.add(Place::AUTOMATIC, answerer);
    service
}

pub fn create_allowing_service() -> Service {
    create_service(Always::decides(Outcome::AllowedOnce, Decider::Human))
}

pub fn send_request(service: &Service, session: &Session) -> Result<Ruling, Error> {
    block_on(service.request(session, Request::new("bash")))
}

pub fn get_outcome(ruling: Result<Ruling, Error>) -> (Outcome, Decider) {
    let ruling = ruling.unwrap();
    (ruling.outcome(), ruling.decided().by.unwrap())
}

/// A request that has been polled until it waits for an answer.
pub fn start_request<'a>(
    service: &'a Service,
    session: &'a Session,
    request: Request,
) -> Pin<Box<impl Future<Output = Result<Ruling, Error>> + 'a>> {
    let mut future = Box::pin(service.request(session, request));
    assert!(future.as_mut().now_or_never().is_none(), "the request should be waiting");
    future
}

/// The log's event types, with each decision's outcome and decider.
pub fn list_event_names(session: &Session) -> Vec<String> {
    let describe = |event: Event| match event.payload {
        Payload::Decided(decided) => format!("{} by {}", decided.outcome, decided.by.unwrap()),
        other => other.name().to_owned(),
    };
    testing::events(session).into_iter().map(describe).collect()
}

/// Events from lines of `type data`.
pub fn parse_events(lines: &[&str]) -> Vec<Event> {
    let event = |(seq, line): (u64, &&str)| {
        let (name, data) = line.split_once(' ').unwrap();
        Event { seq: Seq(seq), time: Timestamp(0), payload: Payload::decode(name, data).unwrap() }
    };
    (0..).zip(lines).map(event).collect()
}

/// An answerer made of a function that answers at once.
pub struct FnAnswerer<F>(pub F);

impl<F: Fn(&Question<'_>) -> Result<Answer, AnswerError> + Send + Sync> Answerer for FnAnswerer<F> {
    fn answer<'a>(&'a self, question: &'a Question<'a>) -> AnswerFuture<'a> {
        Box::pin(std::future::ready(self.0(question)))
    }
}

/// An answerer that waits until the test answers for it.
#[derive(Default)]
pub struct ManualAnswerer(Mutex<Vec<oneshot::Sender<Answer>>>);

impl ManualAnswerer {
    pub fn with_service() -> (Arc<Self>, Service) {
        let manual = Arc::<Self>::default();
        (manual.clone(), create_service(manual))
    }

    /// Answers every open question, and says how many were still being listened to.
    pub fn answer_all(&self, answer: Answer) -> usize {
        self.0.lock().drain(..).filter_map(|reply| reply.send(answer.clone()).ok()).count()
    }

    pub fn allow(&self, by: Decider) -> usize {
        self.answer_all(Answer::Decide(Decision::new(Outcome::AllowedOnce, by)))
    }
}

impl Answerer for ManualAnswerer {
    fn answer<'a>(&'a self, _: &'a Question<'a>) -> AnswerFuture<'a> {
        let (reply, answer) = oneshot::channel();
        self.0.lock().push(reply);
        Box::pin(async { Ok(answer.await?) })
    }
}

#[derive(Default)]
pub struct FakeDisk {
    pub full: AtomicBool,
    pub sync_fails: AtomicBool,
    pub appends: AtomicUsize,
    pub syncs: AtomicUsize,
    pub replays: AtomicUsize,
    /// How many events a power cut would leave.
    pub durable: AtomicUsize,
}

struct FakeDiskJournal(Arc<FakeDisk>, MemoryJournal);

impl FakeDisk {
    pub fn with_session() -> (Arc<Self>, Session) {
        let disk = Arc::<Self>::default();
        let session = testing::session_on(
            create_header(),
            FakeDiskJournal(disk.clone(), MemoryJournal::default()),
        );
        session.start_turn().unwrap();
        (disk, session)
    }
}

impl Journal for FakeDiskJournal {
    fn append(&mut self, events: &[Event]) -> Result<(), JournalError> {
        if self.0.full.load(Ordering::SeqCst) {
            return Err(JournalError::new("the disk is full"));
        }
        self.0.appends.fetch_add(1, Ordering::SeqCst);
        self.1.append(events)
    }

    fn sync(&mut self) -> Result<(), JournalError> {
        if self.0.sync_fails.load(Ordering::SeqCst) {
            return Err(JournalError::new("the sync failed"));
        }
        self.0.syncs.fetch_add(1, Ordering::SeqCst);
        self.0.durable.store(self.1.with_events(<[_]>::len), Ordering::SeqCst);
        Ok(())
    }

    fn replay(&mut self, projection: &mut dyn Projection) -> Result<(), JournalError> {
        self.0.replays.fetch_add(1, Ordering::SeqCst);
        self.1.replay(projection)
    }

    fn is_blocking(&self) -> bool {
        false
    }
}
