//! One session's life: creation, writers, recovery, following and removal.

use std::{collections::BTreeSet, thread, time::Duration};

use approval_core::{
    ApprovalPolicy, EndReason, Outcome, Payload, SandboxMode, Seq, TurnEnd, Violation,
    testing::events,
};
use futures::{FutureExt, StreamExt, executor::block_on};

use super::{
    CheckResult, append_complete_turn, assert_fails, create, create_crashed_session, header, id,
    list_payloads, reopen_session,
};
use crate::{Error, Resume, Store};

super::checks![
    a_resumed_session_has_all_that_was_written,
    a_missing_session_is_not_found,
    an_id_is_taken_once,
    every_id_names_a_session_of_its_own,
    a_session_has_one_writer,
    concurrent_writers_are_serialized,
    an_open_turn_is_interrupted_unless_kept,
    a_pending_request_is_cancelled_even_if_turns_are_kept,
    reading_changes_nothing,
    a_refused_batch_leaves_nothing,
    unknown_events_are_kept,
    a_follower_gets_old_events_then_new_ones,
    a_live_session_is_not_removed,
];

const LOCK_TIMEOUT: Duration = Duration::from_secs(60);
const INTERRUPTED: Payload = Payload::TurnEnd(TurnEnd { turn: 1, reason: EndReason::Interrupted });

fn a_resumed_session_has_all_that_was_written(store: &dyn Store) -> CheckResult {
    let session = create(store, "a")?;
    assert_eq!(events(&session), []);
    append_complete_turn(&session)?;
    session.set_policy(ApprovalPolicy::Never)?;
    session.set_sandbox(SandboxMode::WorkspaceWrite)?;
    // These events come from the session's own fold, which was started before they were appended.
    let written = (session.header().clone(), session.state(), events(&session));
    let session = reopen_session(store, session, Resume::default())?;
    assert_eq!((session.header().clone(), session.state(), events(&session)), written);
    append_complete_turn(&session)?;
    assert_eq!(store.read(&id("a"), None)?.1.events(), 12);
    Ok(())
}

fn a_missing_session_is_not_found(store: &dyn Store) -> CheckResult {
    let missing = id("missing");
    assert_fails!(store.resume(&missing, Resume::shared(LOCK_TIMEOUT)), Error::NotFound(_));
    assert_fails!(store.read(&missing, None), Error::NotFound(_));
    assert_fails!(store.fork(&missing, id("child"), None), Error::NotFound(_));
    assert_fails!(store.follow(&missing, Seq(0)), Error::NotFound(_));
    assert_fails!(store.is_live(&missing), Error::NotFound(_));
    assert_fails!(store.remove(&missing), Error::NotFound(_));
    assert!(store.list()?.is_empty());
    Ok(())
}

fn an_id_is_taken_once(store: &dyn Store) -> CheckResult {
    let session = create(store, "a")?;
    append_complete_turn(&session)?;
    assert_fails!(create(store, "a"), Error::AlreadyExists(_));
    drop(session);
    assert_fails!(create(store, "a"), Error::AlreadyExists(_));
    assert_eq!(store.read(&id("a"), None)?.1.events(), 5);
    Ok(())
}

fn every_id_names_a_session_of_its_own(store: &dyn Store) -> CheckResult {
    let long = ["a", "b"].map(|end| "é".repeat(3000) + end);
    let unusual =
        ["", ".", "..", "../up", "/abs", "a/b", "a%2Fb", "a\\b", "nul\0", "-rf", "x", "x.jsonl"];
    let names: BTreeSet<&str> =
        unusual.into_iter().chain(long.iter().map(String::as_str)).collect();
    for name in &names {
        let session = reopen_session(store, create(store, name)?, Resume::default())?;
        assert_eq!(session.id().as_str(), *name);
    }
    let listed = store.list()?.into_iter().collect::<Result<Vec<_>, _>>()?;
    assert_eq!(listed.iter().map(|header| header.id.as_str()).collect::<BTreeSet<_>>(), names);
    Ok(())
}

fn a_session_has_one_writer(store: &dyn Store) -> CheckResult {
    let session = create(store, "a")?;
    let clone = session.clone();
    drop(session);
    assert!(store.is_live(&id("a"))?);
    assert_fails!(store.resume(&id("a"), Resume::default()), Error::Locked(_));
    let short_wait = Resume::shared(Duration::from_millis(10));
    assert_fails!(store.open_or_create(header(store, "a"), short_wait), Error::Locked(_));
    drop(clone);
    assert!(!store.is_live(&id("a"))?);
    let _resumed = store.resume(&id("a"), Resume::default())?;
    assert_fails!(store.resume(&id("a"), Resume::default()), Error::Locked(_));
    Ok(())
}

fn concurrent_writers_are_serialized(store: &dyn Store) -> CheckResult {
    let write = || {
        append_complete_turn(
            &store.open_or_create(header(store, "a"), Resume::shared(LOCK_TIMEOUT))?,
        )
    };
    thread::scope(|scope| {
        let writers: Vec<_> = (0..8).map(|_| scope.spawn(write)).collect();
        writers.into_iter().try_for_each(|writer| writer.join().expect("a writer panicked"))
    })?;
    let (_, state) = store.read(&id("a"), None)?;
    assert_eq!((state.events(), state.next_turn()), (40, 9));
    Ok(())
}

fn an_open_turn_is_interrupted_unless_kept(store: &dyn Store) -> CheckResult {
    let session = create(store, "a")?;
    session.start_turn()?;
    let session = reopen_session(store, session, Resume::shared(LOCK_TIMEOUT))?;
    assert_eq!(session.state().open_turn(), Some(1));
    let session = reopen_session(store, session, Resume::default())?;
    assert_eq!(list_payloads(&session)[1..], [INTERRUPTED]);
    Ok(())
}

fn a_pending_request_is_cancelled_even_if_turns_are_kept(store: &dyn Store) -> CheckResult {
    for (name, how) in [("a", Resume::default()), ("b", Resume::shared(LOCK_TIMEOUT))] {
        let (session, asked) = create_crashed_session(store, name)?;
        match &list_payloads(&reopen_session(store, session, how)?)[2..] {
            [Payload::Decided(decided), end] => {
                assert_eq!((&decided.id, decided.outcome), (&asked.id, Outcome::Cancelled));
                assert_eq!(*end, INTERRUPTED);
            }
            other => {
                panic!("recovery should cancel the request and end the turn, not log {other:?}")
            }
        }
    }
    Ok(())
}

fn reading_changes_nothing(store: &dyn Store) -> CheckResult {
    let (session, _) = create_crashed_session(store, "a")?;
    let written = (session.header().clone(), session.state());
    assert_eq!(store.read(&id("a"), None)?, written);
    drop(session);
    assert_eq!(store.read(&id("a"), Some(Seq(0)))?.1.events(), 1);
    assert_eq!(store.list()?.len(), 2);
    assert_eq!(store.read(&id("a"), None)?, written);
    Ok(())
}

fn a_refused_batch_leaves_nothing(store: &dyn Store) -> CheckResult {
    let session = create(store, "a")?;
    let start = || Payload::TurnStart(approval_core::TurnStart { turn: 1 });
    assert_fails!(
        session.append_all(vec![start(), start()]),
        approval_core::Error::Violation(Violation::TurnStillOpen(1))
    );
    assert_eq!(list_payloads(&reopen_session(store, session, Resume::default())?), []);
    Ok(())
}

fn unknown_events_are_kept(store: &dyn Store) -> CheckResult {
    let unknown = Payload::decode("future/thing", r#"{"b":[1,null],"a":"é"}"#).expect("it is JSON");
    create(store, "a")?.append(unknown.clone())?;
    let fork = store.fork(&id("a"), id("b"), None)?;
    assert_eq!(list_payloads(&reopen_session(store, fork, Resume::default())?), [unknown]);
    Ok(())
}

fn a_follower_gets_old_events_then_new_ones(store: &dyn Store) -> CheckResult {
    let session = create(store, "a")?;
    append_complete_turn(&session)?;
    let mut stream = store.follow(&id("a"), Seq(3))?;
    let mut followed: Vec<_> = block_on(stream.by_ref().take(2).collect());
    assert!(stream.next().now_or_never().is_none(), "nothing more has been written");
    let session = reopen_session(store, session, Resume::default())?;
    append_complete_turn(&session)?;
    followed.extend(block_on(stream.by_ref().take(5).collect::<Vec<_>>()));
    assert_eq!(followed.into_iter().collect::<Result<Vec<_>, _>>()?, events(&session)[3..]);
    drop(session);
    store.remove(&id("a"))?;
    assert!(block_on(stream.next()).is_none(), "the stream ends with the session");
    Ok(())
}

fn a_live_session_is_not_removed(store: &dyn Store) -> CheckResult {
    let session = create(store, "a")?;
    append_complete_turn(&session)?;
    drop(store.fork(&id("a"), id("b"), None)?);
    assert_fails!(store.remove(&id("a")), Error::Locked(_));
    drop(session);
    store.remove(&id("a"))?;
    assert_fails!(store.resume(&id("a"), Resume::default()), Error::NotFound(_));
    assert_eq!(list_payloads(&store.resume(&id("b"), Resume::default())?).len(), 5);
    assert_eq!(list_payloads(&reopen_session(store, create(store, "a")?, Resume::default())?), []);
    Ok(())
}
