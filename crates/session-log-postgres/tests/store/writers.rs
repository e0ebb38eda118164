//! One writer for each session, durability, and the stored text.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use approval_core::{ApprovalPolicy, Payload, Seq, testing::events};
use futures_lite::{StreamExt, future::block_on};
use session_log::{Error, Resume, Store};
use session_log_postgres::{PostgresStore, Subscription};

use crate::{create_session, request_grant, start_store};

const TERMINATE_LOCK_HOLDERS: &str =
    "SELECT pg_terminate_backend(pid, 10000) FROM pg_locks WHERE locktype = 'advisory'";

#[test]
#[ignore = "needs PostgreSQL"]
fn a_writer_that_lost_its_lock_cannot_append_again() {
    let (server, url, store) = start_store();
    let other_store = PostgresStore::connect(&url).unwrap();
    let [taken_over, abandoned] = ["a", "b"].map(|id| create_session(&store, id));
    assert!(matches!(other_store.resume(&"a".into(), Resume::default()), Err(Error::Locked(_))));
    taken_over.start_turn().unwrap();
    server.run_sql(&url, TERMINATE_LOCK_HOLDERS).unwrap();

    let successor = other_store.resume(&"a".into(), Resume::shared(Duration::ZERO)).unwrap();
    assert!(request_grant(&taken_over).is_err());
    // A new connection of the same store does not revive its old writers.
    let _reconnected = create_session(&store, "c");
    assert!(abandoned.start_turn().is_err());
    drop(taken_over);
    assert_eq!(request_grant(&successor).unwrap().outcome(), approval_core::Outcome::AllowedOnce);
    assert_eq!(["a", "b"].map(|id| store.read(&id.into(), None).unwrap().1.events()), [3, 0]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_decision_and_a_switch_survive_a_crash_of_the_server() {
    let (server, url, _) = start_store();
    // The store must not depend on the server's default, and no background flush may hide that.
    for setting in ["synchronous_commit = off", "wal_writer_delay = 10000"] {
        server.run_sql(&url, &format!("ALTER SYSTEM SET {setting}")).unwrap();
    }
    let restart_server = || server.crash().and_then(|()| server.resume()).unwrap();
    restart_server();
    let store = PostgresStore::connect(&url).unwrap();
    let session = create_session(&store, "a");
    session.start_turn().unwrap();
    assert!(request_grant(&session).is_ok());
    restart_server();
    assert!(request_grant(&session).is_err());

    let session = store.resume(&"a".into(), Resume::shared(Duration::ZERO)).unwrap();
    assert_eq!(session.state().events(), 3);
    session.set_policy(ApprovalPolicy::Never).unwrap();
    restart_server();
    let (_, state) = store.read(&"a".into(), None).unwrap();
    assert_eq!(state.overrides().approval, Some(ApprovalPolicy::Never));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_switch_to_never_while_the_server_is_down_is_kept() {
    let (server, url, store) = start_store();
    let sessions = ["a", "b"].map(|id| create_session(&store, id));
    server.crash().unwrap();
    for session in sessions {
        assert!(session.set_policy(ApprovalPolicy::Never).is_err());
    }
    server.resume().unwrap();
    let is_never = |store: &PostgresStore, id: &str| {
        let session = store.resume(&id.into(), Resume::default()).unwrap();
        session.state().overrides().approval == Some(ApprovalPolicy::Never)
    };
    assert!(is_never(&store, "a"));
    let other_machine = PostgresStore::connect(&url).unwrap();
    assert!((0..100).any(|_| {
        std::thread::sleep(Duration::from_millis(100));
        is_never(&other_machine, "b")
    }));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn never_survives_a_lost_lock_and_a_removal() {
    let (server, url, store) = start_store();
    let get_policy = |session: approval_core::Session| {
        session.sync().unwrap();
        session.state().overrides().approval
    };
    let session = create_session(&store, "a");
    server.run_sql(&url, TERMINATE_LOCK_HOLDERS).unwrap();
    assert!(session.set_policy(ApprovalPolicy::Never).is_err());
    drop(session);
    let resume = || store.resume(&"a".into(), Resume::default()).unwrap();
    assert_eq!(get_policy(resume()), Some(ApprovalPolicy::Never));
    store.remove(&"a".into()).unwrap();
    assert_eq!(get_policy(create_session(&store, "a")), Some(ApprovalPolicy::Never));
    resume().set_policy(ApprovalPolicy::Ask).unwrap();
    assert_eq!(get_policy(resume()), Some(ApprovalPolicy::Ask));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn open_sessions_share_connections() {
    let (server, url, store) = start_store();
    let sessions: Vec<_> =
        (0..200).map(|number| create_session(&store, &number.to_string())).collect();
    sessions.iter().for_each(|session| session.start_turn().unwrap());
    let count = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'countersign'";
    assert_eq!(server.run_sql(&url, count).unwrap(), "2");
    let cached = Arc::new(store.with_status_cache(Duration::ZERO));
    let reader = cached.open_log(&store.locate_log(&"7".into()), &[]).unwrap();
    assert!(reader.is_live().unwrap());
    server.run_sql(&url, TERMINATE_LOCK_HOLDERS).unwrap();
    assert!(!reader.is_live().unwrap());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn any_text_survives_and_an_edited_row_is_detected() {
    let (server, url, store) = start_store();
    let session = create_session(&store, "a");
    let texts =
        ["nul\0 \\u0000 '\"\n\u{ffff}😀".to_owned(), "x".repeat(9 << 20), "last".to_owned()];
    texts.iter().for_each(|text| session.append(Payload::user_message(text)).unwrap());
    let payloads = events(&session).into_iter().map(|event| event.payload);
    assert!(payloads.eq(texts.iter().map(Payload::user_message)));
    for (from, limit, expected) in [(0, 1, 0..1), (1, 5, 1..3), (2, 1, 2..3), (3, 1, 0..0)] {
        let read = store.read_events(&"a".into(), Seq(from), limit).unwrap();
        assert!(read.iter().map(|event| event.seq.0).eq(expected));
    }
    drop(session);
    for (edit, expected_line) in [
        ("DELETE FROM countersign_events WHERE seq = 2", 4),
        ("UPDATE countersign_events SET line = replace(line, 'nul', 'nil')", 2),
    ] {
        server.run_sql(&url, edit).unwrap();
        let result = store.resume(&"a".into(), Resume::default());
        assert!(
            matches!(result, Err(Error::Damaged { line, .. }) if line == expected_line),
            "{result:?}"
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_follower_is_notified_and_does_not_wait_for_its_recheck() {
    let (_server, url, store) = start_store();
    let session = create_session(&store, "a");
    let mut stream = PostgresStore::connect(&url).unwrap().follow(&"a".into(), Seq(0)).unwrap();
    let (started, event_count) = (Instant::now(), 20);
    for seq in 0..event_count {
        assert!(block_on(futures_lite::future::poll_once(stream.next())).is_none());
        std::thread::sleep(Duration::from_millis(20));
        session.append(Payload::user_message("text")).unwrap();
        assert_eq!(block_on(stream.next()).unwrap().unwrap().seq.0, u64::from(seq));
    }
    assert!(started.elapsed() < Subscription::RECHECK_INTERVAL * event_count / 2);
}
