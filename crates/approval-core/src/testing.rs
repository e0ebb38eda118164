//! Repeatable sessions and answerers, for tests and examples.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use crate::{
    Ambient, Answer, AnswerFuture, Answerer, Decider, Decision, Event, Header, Journal,
    MemoryJournal, Outcome, Projection, Question, RequestId, Session, State, Strictness, Timestamp,
};

/// A clock that always reads 0, and the ids `request-1`, `request-2` and so on.
#[derive(Debug, Default)]
pub struct Counting(AtomicU32);

impl Ambient for Counting {
    fn now(&self) -> Timestamp {
        Timestamp(0)
    }

    fn fresh_id(&self) -> RequestId {
        format!("request-{}", self.0.fetch_add(1, Ordering::Relaxed) + 1).into()
    }
}

/// An empty top-level session in memory.
pub fn session() -> Session {
    session_on(Header::new("test".into(), Timestamp(0)), MemoryJournal::default())
}

/// An empty session with this header, on this empty journal.
pub fn session_on(header: Header, journal: impl Journal + 'static) -> Session {
    let state = State::new(&header, Strictness::Strict);
    Session::new(header, state, Box::new(journal), Arc::new(Counting::default()))
}

/// A projection that keeps every event.
#[derive(Debug)]
pub struct AllEvents(pub Vec<Event>);

impl Projection for AllEvents {
    fn new(_: &Header) -> Self {
        Self(Vec::new())
    }

    fn apply(&mut self, event: &Event) {
        self.0.push(event.clone());
    }
}

/// Every event of `session`.
///
/// # Panics
///
/// If its journal cannot be read.
pub fn events(session: &Session) -> Vec<Event> {
    session.project(|all: &mut AllEvents| all.0.clone()).expect("the journal can be read")
}

/// An answerer that gives the same answer every time.
#[derive(Debug, Clone)]
pub struct Always(pub Answer);

impl Always {
    /// One that always decides so.
    pub fn decides(outcome: Outcome, by: Decider) -> Arc<Self> {
        Arc::new(Self(Answer::Decide(Decision::new(outcome, by))))
    }
}

impl Answerer for Always {
    fn answer<'a>(&'a self, _: &'a Question<'a>) -> AnswerFuture<'a> {
        Box::pin(std::future::ready(Ok(self.0.clone())))
    }
}
