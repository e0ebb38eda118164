//! With a blocking journal, async callers make no journal call on their own thread.

use std::{
    collections::HashSet,
    sync::{Arc, mpsc},
    thread::{self, ThreadId},
    time::Duration,
};

use approval_core::{Decider::*, Outcome::*, testing::AllEvents, *};
use futures::{FutureExt, executor::block_on};
use parking_lot::Mutex;

use crate::support::*;

#[derive(Default)]
struct Control {
    /// The threads that called the journal.
    threads: Mutex<HashSet<ThreadId>>,
    /// A sync waits for this lock.
    sync_gate: Mutex<()>,
    sync_started: Mutex<Option<mpsc::Sender<()>>>,
    /// Appends of this event type fail.
    failing_type: Mutex<Option<&'static str>>,
    events: MemoryJournal,
    coalescing_delay: Option<Duration>,
    /// The number of events in each append.
    append_sizes: Mutex<Vec<usize>>,
}

struct BlockingJournal(Arc<Control>);

impl Journal for BlockingJournal {
    fn append(&mut self, events: &[Event]) -> Result<(), JournalError> {
        self.0.threads.lock().insert(thread::current().id());
        self.0.append_sizes.lock().push(events.len());
        match *self.0.failing_type.lock() {
            Some("panic") => panic!("the journal has a bug"),
            Some(name) if events.iter().any(|event| event.payload.name() == name) => {
                Err(JournalError::new("the disk is full"))
            }
            _ => self.0.events.clone().append(events),
        }
    }

    fn sync(&mut self) -> Result<(), JournalError> {
        self.0.threads.lock().insert(thread::current().id());
        self.0.sync_started.lock().take().iter().for_each(|sender| sender.send(()).unwrap());
        drop(self.0.sync_gate.lock());
        Ok(())
    }

    fn replay(&mut self, projection: &mut dyn Projection) -> Result<(), JournalError> {
        self.0.threads.lock().insert(thread::current().id());
        self.0.events.clone().replay(projection)
    }

    fn get_coalescing_delay(&self) -> Option<Duration> {
        self.0.coalescing_delay
    }
}

impl Control {
    fn list_written(&self) -> Vec<String> {
        self.events.with_events(|events| {
            events.iter().map(|event| event.payload.name().to_owned()).collect()
        })
    }
}

fn create_blocking_session() -> (Arc<Control>, Session) {
    create_session_with_delay(None)
}

fn create_session_with_delay(coalescing_delay: Option<Duration>) -> (Arc<Control>, Session) {
    let control = Arc::new(Control { coalescing_delay, ..Control::default() });
    let session = testing::session_on(create_header(), BlockingJournal(control.clone()));
    block_on(session.start_turn_async()).unwrap();
    (control, session)
}

/// Runs `callback` while a switch is being synced in the background.
fn run_during_sync(control: &Control, session: &Session, callback: impl FnOnce()) {
    let (sender, started) = mpsc::channel();
    *control.sync_started.lock() = Some(sender);
    let gate = control.sync_gate.lock();
    let mut switch = Box::pin(session.set_auto_async(AutoApproval::On));
    assert!(switch.as_mut().now_or_never().is_none());
    started.recv().unwrap();
    callback();
    assert!(switch.as_mut().now_or_never().is_none(), "the switch returned before its sync");
    drop(gate);
    block_on(switch).unwrap();
}

#[test]
fn the_async_methods_call_the_journal_only_on_other_threads() {
    let (control, session) = create_blocking_session();
    let reviewer = FnAnswerer(|question: &Question<'_>| {
        question.start_review("model")?;
        Ok(Answer::Decide(Decision::new(AllowedOnce, Judge)))
    });
    let service = create_service(Arc::new(reviewer));
    block_on(async {
        session.append_async(Payload::user_message("go")).await.unwrap();
        assert_eq!(session.project_async(|all: &mut AllEvents| all.0.len()).await.unwrap(), 2);
        assert_eq!(service.take_notice_async(&session).await.unwrap(), None);
        let ruling = service.request(&session, Request::new("bash")).await;
        assert_eq!(get_outcome(ruling), (AllowedOnce, Judge));
        assert_eq!(
            control.list_written()[2..],
            ["approval/asked", "review/start", "approval/decided"]
        );
        session.end_turn_async(EndReason::Completed).await.unwrap();
        session.close().await;
    });
    assert!(!control.threads.lock().contains(&thread::current().id()));
}

#[test]
fn another_task_can_use_the_session_during_a_sync() {
    let (control, session) = create_blocking_session();
    let service = create_allowing_service();
    run_during_sync(&control, &session, || {
        session.append(Payload::user_message("meanwhile")).unwrap();
        assert_eq!(session.state().last_user_input(), Some(Seq(2)));
        drop(start_request(&service, &session, Request::new("bash")));
    });
    drop(session);
    assert_eq!(control.list_written()[2..], ["user/message", "approval/asked", "approval/decided"]);
}

#[test]
fn a_queued_message_that_cannot_be_written_is_logged_as_lost() {
    let (control, session) = create_blocking_session();
    *control.failing_type.lock() = Some("user/message");
    run_during_sync(&control, &session, || session.append(Payload::user_message("stop")).unwrap());
    // This fails only if it is queued behind the message.
    _ = session.flush();
    let service = create_service(testing::Always::decides(AllowedOnce, Judge));
    assert_eq!(get_outcome(send_request(&service, &session)), (Unavailable, Nobody));
    assert_eq!(control.list_written()[2..4], ["user/lost", "approval/asked"]);
}

#[test]
fn a_review_that_cannot_be_written_stops_its_own_grant_only() {
    let (control, session) = create_blocking_session();
    let service = create_service(Arc::new(FnAnswerer(|question: &Question<'_>| {
        question.start_review("model")?;
        // This fails only if it is queued behind the review.
        _ = question.session().flush();
        Ok(Answer::Decide(Decision::new(AllowedOnce, Judge)))
    })));
    *control.failing_type.lock() = Some("review/start");
    assert_eq!(get_outcome(send_request(&service, &session)), (Unavailable, Nobody));
    *control.failing_type.lock() = None;
    assert_eq!(get_outcome(send_request(&service, &session)), (AllowedOnce, Judge));
}

#[test]
fn a_failed_or_panicking_background_write_is_an_error() {
    for failing_type in ["approval/asked", "approval/decided", "panic"] {
        let (control, session) = create_blocking_session();
        *control.failing_type.lock() = Some(failing_type);
        assert!(matches!(
            send_request(&create_allowing_service(), &session),
            Err(Error::Journal(_))
        ));
        assert_eq!(session.state().events(), control.list_written().len() as u64);
    }
}

#[test]
fn concurrent_requests_are_written_and_observed_in_order() {
    let ((control, session), service) = (create_blocking_session(), create_allowing_service());
    let observed = Arc::<Mutex<Vec<u64>>>::default();
    let recorder = observed.clone();
    session.observe(move |event| recorder.lock().push(event.seq.0));
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..50 {
                    session.append(Payload::user_message("next")).unwrap();
                    assert_eq!(get_outcome(send_request(&service, &session)), (AllowedOnce, Human));
                }
            });
        }
    });
    assert_eq!(*observed.lock(), (1..=600).collect::<Vec<_>>());
    let written = control
        .events
        .with_events(|events| State::fold(&create_header(), events.iter().map(Arc::as_ref)));
    assert_eq!(written.unwrap(), session.state());
}

#[test]
fn a_coalescing_journal_gets_a_request_and_its_decision_in_one_append() {
    let (control, session) = create_session_with_delay(Some(Duration::from_secs(3600)));
    let service = create_allowing_service();
    for _ in 0..100 {
        assert_eq!(
            get_outcome(block_on(service.request(&session, Request::new("bash")))).0,
            AllowedOnce
        );
    }
    let sizes = control.append_sizes.lock().clone();
    assert_eq!(sizes.iter().sum::<usize>(), 201);
    // A spurious wake-up may end the delay early.
    assert!(sizes.len() < 110, "{sizes:?}");

    *control.failing_type.lock() = Some("approval/decided");
    let error = block_on(service.request(&session, Request::new("bash"))).unwrap_err();
    assert!(matches!(error, Error::Journal(_)), "{error}");
}

#[test]
fn a_coalescing_journal_gets_a_waiting_request_after_its_delay() {
    struct Unanswered;
    impl Answerer for Unanswered {
        fn answer<'a>(&'a self, _: &'a Question<'a>) -> AnswerFuture<'a> {
            Box::pin(std::future::pending())
        }
    }
    let (control, session) = create_session_with_delay(Some(Duration::from_millis(1)));
    let service = create_service(Arc::new(Unanswered));
    let (sender, written) = mpsc::channel();
    session.observe(move |event| drop(sender.send(event.payload.name().to_owned())));
    let mut request = Box::pin(service.request(&session, Request::new("bash")));
    assert!(request.as_mut().now_or_never().is_none());
    assert_eq!(written.recv().unwrap(), "approval/asked");

    // A request that cannot be written ends without an answer.
    *control.failing_type.lock() = Some("approval/asked");
    let error = block_on(service.request(&session, Request::new("bash"))).unwrap_err();
    assert!(matches!(error, Error::Journal(_)), "{error}");
}
