//! The request sequence: what is logged, and when a request is withdrawn or fails.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use approval_core::{Decider::*, Outcome::*, *};
use futures::executor::block_on;
use parking_lot::Mutex;
use serde_json::json;

use crate::support::*;

fn create_abortable_request() -> (AbortSignal, Request) {
    let signal = AbortSignal::new();
    (signal.clone(), Request { signal: Some(signal), ..Request::new("bash") })
}

#[test]
fn asking_before_or_between_turns_fails_and_logs_nothing() {
    let (service, session) = (create_allowing_service(), testing::session());
    assert!(matches!(
        send_request(&service, &session),
        Err(Error::Violation(Violation::NoOpenTurn(_)))
    ));
    session.start_turn().unwrap();
    session.end_turn(EndReason::Completed).unwrap();
    assert!(send_request(&service, &session).is_err());
    assert_eq!(list_event_names(&session), ["turn/start", "turn/end"]);
}

#[test]
fn with_no_answerer_the_pair_is_logged_as_unavailable_without_absent_fields() {
    let session = create_session_in_turn();
    assert_eq!(
        get_outcome(send_request(&Service::new(ApprovalPolicy::Ask), &session)),
        (Unavailable, Nobody)
    );
    let data: Vec<_> = testing::events(&session).iter().map(|event| json!(event.payload)).collect();
    assert_eq!(data[1], json!({"id": "request-1", "toolName": "bash"}));
    assert_eq!(
        data[2],
        json!({"id": "request-1", "outcome": "unavailable", "by": "nobody", "reason": "no answerer took the request"})
    );
}

#[test]
fn a_grant_carries_the_logged_action_under_a_fresh_id() {
    let (service, session) = (create_allowing_service(), create_session_in_turn());
    let action = Action::shell("make", "/project");
    let grant = || {
        block_on(service.request(&session, Request::about("bash", action.clone())))
            .unwrap()
            .into_grant()
            .unwrap()
    };
    let (first, second) = (grant(), grant());
    assert_ne!(first.id(), second.id());
    assert_eq!(first.request().action.as_ref(), Some(&action));
    assert!(
        matches!(&testing::events(&session)[1].payload, Payload::Asked(asked) if asked.action == Some(action))
    );
}

#[test]
fn only_allowed_once_is_a_grant() {
    for &outcome in Outcome::ALL {
        let ruling = send_request(
            &create_service(testing::Always::decides(outcome, Human)),
            &create_session_in_turn(),
        )
        .unwrap();
        assert_eq!(ruling.into_grant().is_ok(), outcome == AllowedOnce);
    }
}

#[test]
fn a_decision_is_on_disk_before_the_reply_with_one_sync() {
    let (disk, session) = FakeDisk::with_session();
    assert_eq!(
        get_outcome(send_request(&create_allowing_service(), &session)),
        (AllowedOnce, Human)
    );
    assert_eq!((disk.durable.load(SeqCst), disk.syncs.load(SeqCst)), (3, 1));
}

#[test]
fn every_switch_is_synced() {
    let (disk, session) = FakeDisk::with_session();
    session.set_policy(ApprovalPolicy::Never).unwrap();
    session.set_sandbox(SandboxMode::ReadOnly).unwrap();
    session.set_auto(AutoApproval::Off).unwrap();
    assert_eq!((disk.durable.load(SeqCst), disk.syncs.load(SeqCst)), (4, 3));
}

#[test]
fn never_rejects_before_any_answerer_runs() {
    let service = Service::new(ApprovalPolicy::Never);
    service.add(Place::at(i32::MIN), Arc::new(FnAnswerer(|_: &Question<'_>| unreachable!())));
    let session = create_session_in_turn();
    assert_eq!(get_outcome(send_request(&service, &session)), (Rejected, Policy));
}

#[test]
fn an_override_beats_the_default_both_ways() {
    for (default, switch, expected) in [
        (ApprovalPolicy::Never, ApprovalPolicy::Ask, Unavailable),
        (ApprovalPolicy::Ask, ApprovalPolicy::Never, Rejected),
    ] {
        let session = create_session_in_turn();
        session.set_policy(switch).unwrap();
        assert_eq!(get_outcome(send_request(&Service::new(default), &session)).0, expected);
    }
}

#[test]
fn a_request_that_is_already_aborted_consults_nobody_even_under_never() {
    let ((manual, service), session) = (ManualAnswerer::with_service(), create_session_in_turn());
    let (signal, request) = create_abortable_request();
    signal.abort();
    assert_eq!(
        get_outcome(block_on(service.request(&session, request.clone()))),
        (Cancelled, Host)
    );
    session.set_policy(ApprovalPolicy::Never).unwrap();
    assert_eq!(get_outcome(block_on(service.request(&session, request))), (Cancelled, Host));
    assert_eq!(manual.allow(Human), 0);
}

#[test]
fn an_unfired_signal_changes_nothing() {
    assert_eq!(
        get_outcome(block_on(
            create_allowing_service()
                .request(&create_session_in_turn(), create_abortable_request().1)
        )),
        (AllowedOnce, Human)
    );
}

#[test]
fn an_abort_ends_the_wait_and_drops_the_answerer() {
    let ((manual, service), session, (signal, request)) =
        (ManualAnswerer::with_service(), create_session_in_turn(), create_abortable_request());
    let waiting = start_request(&service, &session, request);
    signal.abort();
    assert_eq!(get_outcome(block_on(waiting)), (Cancelled, Host));
    assert_eq!(manual.allow(Human), 0);
}

#[test]
fn an_abort_wins_over_an_answer_that_has_already_arrived() {
    let ((manual, service), session, (signal, request)) =
        (ManualAnswerer::with_service(), create_session_in_turn(), create_abortable_request());
    let waiting = start_request(&service, &session, request);
    assert_eq!(manual.allow(Human), 1);
    signal.abort();
    assert_eq!(get_outcome(block_on(waiting)), (Cancelled, Host));
}

#[test]
fn an_abort_during_the_answer_itself_wins() {
    let (signal, request) = create_abortable_request();
    let service = create_service(Arc::new(FnAnswerer(move |_: &Question<'_>| {
        signal.abort();
        Ok(Answer::Decide(Decision::new(AllowedOnce, Human)))
    })));
    assert_eq!(
        get_outcome(block_on(service.request(&create_session_in_turn(), request))),
        (Cancelled, Host)
    );
}

#[test]
fn a_dropped_request_is_logged_as_cancelled() {
    let ((_manual, service), session) = (ManualAnswerer::with_service(), create_session_in_turn());
    drop(start_request(&service, &session, Request::new("bash")));
    assert_eq!(list_event_names(&session), ["turn/start", "approval/asked", "cancelled by host"]);
}

#[test]
fn a_switch_to_never_rejects_what_is_pending_even_if_switched_back() {
    let ((manual, service), session) = (ManualAnswerer::with_service(), create_session_in_turn());
    let waiting = start_request(&service, &session, Request::new("bash"));
    session.set_policy(ApprovalPolicy::Never).unwrap();
    session.set_policy(ApprovalPolicy::Ask).unwrap();
    manual.allow(Human);
    assert_eq!(get_outcome(block_on(waiting)), (Rejected, Policy));
    assert_eq!(
        list_event_names(&session)[2..],
        ["approval/policy", "rejected by policy", "approval/policy"]
    );
}

#[test]
fn a_default_that_becomes_never_stops_a_pending_grant() {
    let never = Arc::new(AtomicBool::new(false));
    let captured = never.clone();
    let service = Service::with_live_default(move || {
        if captured.load(SeqCst) { ApprovalPolicy::Never } else { ApprovalPolicy::Ask }
    });
    let (manual, session) = (Arc::<ManualAnswerer>::default(), create_session_in_turn());
    service.add(Place::PERSON, manual.clone());
    let waiting = start_request(&service, &session, Request::new("bash"));
    never.store(true, SeqCst);
    manual.allow(Human);
    assert_eq!(get_outcome(block_on(waiting)), (Rejected, Policy));
}

#[test]
fn the_turns_end_cancels_each_pending_request_once() {
    let ((_manual, service), session) = (ManualAnswerer::with_service(), create_session_in_turn());
    let [awaited, dropped] =
        [(); 2].map(|()| start_request(&service, &session, Request::new("bash")));
    session.append(Payload::TurnEnd(TurnEnd { turn: 1, reason: EndReason::Aborted })).unwrap();
    assert_eq!(get_outcome(block_on(awaited)), (Cancelled, Host));
    drop(dropped);
    session.end_turn(EndReason::Completed).unwrap();
    assert_eq!(
        list_event_names(&session)[3..],
        ["cancelled by host", "cancelled by host", "turn/end"]
    );
}

#[test]
fn a_failed_first_append_fails_the_request_and_consults_nobody() {
    let ((manual, service), (disk, session)) =
        (ManualAnswerer::with_service(), FakeDisk::with_session());
    disk.full.store(true, SeqCst);
    assert_eq!(send_request(&service, &session).unwrap_err().to_string(), "the disk is full");
    assert_eq!((manual.allow(Human), session.state().events()), (0, 1));
}

#[test]
fn a_failed_second_append_is_no_grant_and_the_turns_end_closes_the_pair() {
    let ((manual, service), (disk, session)) =
        (ManualAnswerer::with_service(), FakeDisk::with_session());
    let waiting = start_request(&service, &session, Request::new("bash"));
    disk.full.store(true, SeqCst);
    manual.allow(Human);
    assert!(matches!(block_on(waiting), Err(Error::Journal(_))));
    disk.full.store(false, SeqCst);
    session.end_turn(EndReason::Completed).unwrap();
    assert_eq!(
        list_event_names(&session)[1..],
        ["approval/asked", "cancelled by host", "turn/end"]
    );
}

#[test]
fn a_failed_sync_is_no_grant() {
    let (disk, session) = FakeDisk::with_session();
    disk.sync_fails.store(true, SeqCst);
    assert_eq!(
        send_request(&create_allowing_service(), &session).unwrap_err().to_string(),
        "the sync failed"
    );
}

#[test]
fn a_withdrawal_that_cannot_be_logged_still_stops_the_grant() {
    let ((manual, service), (disk, session)) =
        (ManualAnswerer::with_service(), FakeDisk::with_session());
    let waiting = start_request(&service, &session, Request::new("bash"));
    disk.full.store(true, SeqCst);
    assert!(session.set_policy(ApprovalPolicy::Never).is_err());
    disk.full.store(false, SeqCst);
    manual.allow(Human);
    assert!(block_on(waiting).is_err());
}

#[test]
fn a_panicking_observer_is_contained_and_the_next_still_hears() {
    let (session, observed) = (create_session_in_turn(), Arc::<Mutex<Vec<Seq>>>::default());
    session.observe(|_| panic!("observer"));
    let record = observed.clone();
    session.observe(move |event| record.lock().push(event.seq));
    assert_eq!(
        get_outcome(send_request(&create_allowing_service(), &session)),
        (AllowedOnce, Human)
    );
    assert_eq!(*observed.lock(), [Seq(1), Seq(2)]);
}

#[test]
fn a_projection_replays_once_and_then_follows_appends() {
    let (disk, session) = FakeDisk::with_session();
    assert_eq!(testing::events(&session).len(), 1);
    _ = send_request(&create_allowing_service(), &session);
    assert_eq!((testing::events(&session).len(), disk.replays.load(SeqCst)), (3, 1));
}

#[test]
fn requests_from_many_threads_each_get_one_decision_while_turns_end() {
    let (service, session) = (create_allowing_service(), create_session_in_turn());
    let granted: usize = std::thread::scope(|scope| {
        let grants = || {
            (0..200)
                .filter(|_| {
                    send_request(&service, &session)
                        .is_ok_and(|ruling| ruling.outcome() == AllowedOnce)
                })
                .count()
        };
        let requesters = [(); 4].map(|()| scope.spawn(grants));
        for _ in 0..100 {
            session.end_turn(EndReason::Completed).unwrap();
            session.start_turn().unwrap();
        }
        requesters.into_iter().map(|requester| requester.join().unwrap()).sum()
    });
    assert!(
        State::fold(&create_header(), &testing::events(&session)).unwrap().pending().is_empty()
    );
    assert_eq!(
        list_event_names(&session).iter().filter(|line| *line == "allowed-once by human").count(),
        granted
    );
}
