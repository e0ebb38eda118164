//! What forks and delegated sessions inherit.

use approval_core::{
    ApprovalPolicy::{self, Ask, Never},
    Header, Overrides,
    SandboxMode::{self, DangerFullAccess, ReadOnly},
    Seq, Session,
    testing::events,
};

use super::{CheckResult, append_complete_turn, assert_fails, create, header, id, reopen_session};
use crate::{Error, Resume, Seed, Store};

super::checks![
    a_fork_has_its_parents_events_and_idle_switches,
    a_fork_stops_at_its_boundary,
    a_fork_cannot_start_inside_a_turn,
    an_empty_session_forks_empty,
    a_seed_must_be_there,
    a_delegate_inherits_overrides_and_never_defaults,
    a_seeded_delegate_has_a_baseline_newer_than_its_seed,
    a_fork_of_a_delegate_keeps_its_baselines,
];

/// What a session's overrides are after a restart.
fn read_stored_overrides(
    store: &dyn Store,
    session: Session,
) -> Result<(Option<ApprovalPolicy>, Option<SandboxMode>), Error> {
    let state = session.state();
    assert_eq!(reopen_session(store, session, Resume::default())?.state(), state);
    let Overrides { approval, sandbox, .. } = state.overrides();
    Ok((approval, sandbox))
}

fn a_fork_has_its_parents_events_and_idle_switches(store: &dyn Store) -> CheckResult {
    let parent = create(store, "parent")?;
    append_complete_turn(&parent)?;
    parent.set_policy(Never)?;
    let child = store.fork(parent.id(), id("child"), None)?;
    assert_eq!(events(&child), events(&parent));
    let Header { parent_session, seed_length, cwd, .. } = child.header();
    assert_eq!((parent_session, *seed_length), (&Some(id("parent")), Some(6)));
    assert_eq!(*cwd, parent.header().cwd);

    parent.set_policy(Ask)?;
    append_complete_turn(&child)?;
    assert_eq!(store.read(parent.id(), None)?.1.events(), 7);
    assert_eq!(read_stored_overrides(store, child)?, (Some(Never), None));
    Ok(())
}

fn a_fork_stops_at_its_boundary(store: &dyn Store) -> CheckResult {
    let parent = create(store, "parent")?;
    parent.set_policy(Never)?;
    append_complete_turn(&parent)?;
    parent.set_policy(Ask)?;
    let all = events(&parent);
    drop(parent);
    let child = store.fork(&id("parent"), id("child"), Some(Seq(5)))?;
    assert_eq!(events(&child), all[..6]);
    assert_eq!(read_stored_overrides(store, child)?, (Some(Never), None));
    for past in [7, u64::MAX] {
        let forked = store.fork(&id("parent"), id("other"), Some(Seq(past)));
        assert_fails!(forked, Error::InvalidBoundary { events: 7, .. });
    }
    Ok(())
}

fn a_fork_cannot_start_inside_a_turn(store: &dyn Store) -> CheckResult {
    let parent = create(store, "parent")?;
    append_complete_turn(&parent)?;
    parent.start_turn()?;
    assert_fails!(store.fork(parent.id(), id("child"), None), Error::OpenTurn(2));
    assert_fails!(store.fork(parent.id(), id("child"), Some(Seq(1))), Error::OpenTurn(1));
    assert_eq!(store.fork(parent.id(), id("child"), Some(Seq(4)))?.state().events(), 5);
    Ok(())
}

fn an_empty_session_forks_empty(store: &dyn Store) -> CheckResult {
    let parent = create(store, "parent")?;
    assert_eq!(events(&store.fork(parent.id(), id("child"), None)?), []);
    assert_fails!(store.fork(parent.id(), id("parent"), None), Error::AlreadyExists(_));
    Ok(())
}

fn a_seed_must_be_there(store: &dyn Store) -> CheckResult {
    append_complete_turn(&create(store, "parent")?)?;
    let orphan = Header { seed_length: Some(6), ..header(store, "child") };
    let greedy = Header { parent_session: Some(id("parent")), ..orphan.clone() };
    assert_fails!(store.create(orphan), Error::Session(_));
    assert_fails!(store.create(greedy), Error::InvalidBoundary { events: 5, .. });
    assert_eq!(store.list()?.len(), 1);
    Ok(())
}

fn a_delegate_inherits_overrides_and_never_defaults(store: &dyn Store) -> CheckResult {
    let parent = create(store, "parent")?;
    assert_eq!(
        read_stored_overrides(store, store.delegate(&parent, id("free"), Seed::Empty)?)?,
        (None, None)
    );

    parent.set_sandbox(ReadOnly)?;
    let child = store.delegate(&parent, id("child"), Seed::Empty)?;
    parent.set_sandbox(DangerFullAccess)?;
    let grandchild = store.delegate(&child, id("grandchild"), Seed::Empty)?;
    assert_eq!((events(&child), grandchild.header().delegation_depth), (vec![], 2));
    assert_eq!(read_stored_overrides(store, child)?, (None, Some(ReadOnly)));
    assert_eq!(read_stored_overrides(store, grandchild)?, (None, Some(ReadOnly)));
    Ok(())
}

/// A child whose seed says `ask` and `danger-full-access`, and whose baselines say otherwise.
fn tightened_delegate(store: &dyn Store) -> Result<Session, Error> {
    let parent = create(store, "parent")?;
    parent.set_policy(Ask)?;
    parent.set_sandbox(DangerFullAccess)?;
    append_complete_turn(&parent)?;
    parent.start_turn()?;
    parent.set_policy(Never)?;
    parent.set_sandbox(ReadOnly)?;
    let child = store.delegate(&parent, id("child"), Seed::FinishedTurns)?;
    assert_eq!(events(&child), events(&parent)[..7]);
    Ok(child)
}

fn a_seeded_delegate_has_a_baseline_newer_than_its_seed(store: &dyn Store) -> CheckResult {
    assert_eq!(
        read_stored_overrides(store, tightened_delegate(store)?)?,
        (Some(Never), Some(ReadOnly))
    );
    let child = store.resume(&id("child"), Resume::default())?;
    child.set_policy(Ask)?;
    assert_eq!(read_stored_overrides(store, child)?, (Some(Ask), Some(ReadOnly)));
    Ok(())
}

fn a_fork_of_a_delegate_keeps_its_baselines(store: &dyn Store) -> CheckResult {
    let child = tightened_delegate(store)?;
    for (name, boundary) in [("whole", None), ("inside-the-seed", Some(Seq(1)))] {
        let fork = store.fork(child.id(), id(name), boundary)?;
        assert_eq!(fork.header().delegation_depth, 1);
        assert_eq!(read_stored_overrides(store, fork)?, (Some(Never), Some(ReadOnly)));
    }
    Ok(())
}
