//! Never and Auto off survive whatever happens to the log.

use std::{fs, time::Duration};

use approval_core::{ApprovalPolicy, AutoApproval, Header, Restriction, Session};
use session_log::{Corruption, Error, JsonlStore, MemoryStore, Resume, Seed, Store, verify};

use crate::support::{TestStore, create_message, expect_corruption, id};

const SWITCHES: [Restriction; 2] = [Restriction::Never, Restriction::AutoOff];

/// A closed session whose last line logs `restriction`.
fn create_restricted(restriction: Restriction) -> TestStore {
    let fixture = TestStore::new();
    fixture.create().append_all(vec![create_message("hello"), restriction.to_payload()]).unwrap();
    fixture
}

fn remove_last_line(fixture: &TestStore) {
    let text = fixture.read_text();
    fixture.write(&text[..=text.trim_end().rfind('\n').unwrap()]);
}

fn reopen_session(store: &dyn Store, name: &str) -> Session {
    store.open_shared(Header::new(name.into(), store.now()), Duration::ZERO).unwrap()
}

#[test]
fn a_lost_line_feed_is_restored_even_without_sidecar_files() {
    for restriction in SWITCHES {
        let text = create_restricted(restriction).read_text();
        let fixture = TestStore::with_log(text.trim_end());
        assert!(fixture.resume().unwrap().state().has_restriction(restriction));
        assert_eq!(fixture.read_text(), text);
    }
}

#[test]
fn a_switch_survives_a_cut_anywhere_in_its_line_and_reaches_a_fork() {
    for restriction in SWITCHES {
        for removed_bytes in [1, 30, 100] {
            let fixture = create_restricted(restriction);
            let text = fixture.read_text();
            let last_line = text.lines().last().unwrap();
            fixture.write(&text[..text.len() - removed_bytes.min(last_line.len())]);
            let fork = fixture.store.fork(&id(), "fork".into(), None).unwrap();
            assert!(fork.state().has_restriction(restriction));
            assert!(fixture.resume().unwrap().state().has_restriction(restriction));
        }
    }
}

#[test]
fn known_truncation_is_refused_and_stays_reported() {
    for restriction in SWITCHES {
        let fixture = create_restricted(restriction);
        remove_last_line(&fixture);
        let expected = (3, Corruption::Truncated { found: 1, written: 2 });
        assert_eq!(expect_corruption(fixture.resume()), expected);
        assert_eq!(expect_corruption(fixture.store.fork(&id(), "fork".into(), None)), expected);
        assert_eq!(expect_corruption(verify(&fixture.log)), expected);

        // A killed writer leaves no checkpoint.
        fs::remove_file(fixture.get_sidecar_path("checkpoint")).unwrap();
        drop(fixture.resume().unwrap());
        assert!(verify(&fixture.log).unwrap().state.has_restriction(restriction));
    }
}

#[test]
fn an_unsynced_line_that_is_gone_counts_as_a_lost_message() {
    let fixture = TestStore::new();
    fixture.create().append(create_message("Do not push.")).unwrap();
    remove_last_line(&fixture);
    assert!(fixture.resume().unwrap().state().is_last_input_lost());
}

#[test]
fn an_emptied_log_is_an_error_that_a_listing_finds() {
    let fixture = create_restricted(Restriction::Never);
    fixture.write("");
    let opened = fixture.store.open_shared(Header::new(id(), fixture.store.now()), Duration::ZERO);
    assert!(matches!(opened, Err(Error::NotALog { .. })));
    let location = fixture.store.list_logs().unwrap().remove(0).unwrap();
    assert!(matches!(fixture.store.verify_log(&location), Err(Error::NotALog { .. })));
    fs::remove_file(&fixture.log).unwrap();
    assert!(fixture.create().state().has_restriction(Restriction::Never));
}

#[test]
fn a_removed_session_starts_restricted_until_the_person_loosens_it() {
    let directory = tempfile::tempdir().unwrap();
    let stores: [&dyn Store; 2] = [&JsonlStore::new(directory.path()), &MemoryStore::new()];
    for store in stores {
        let parent = reopen_session(store, "parent");
        parent.append_all(SWITCHES.map(Restriction::to_payload).into()).unwrap();
        drop(store.delegate(&parent, "child".into(), Seed::Empty).unwrap());
        drop(parent);
        for name in ["parent", "child"] {
            store.remove(&name.into()).unwrap();
            let session = reopen_session(store, name);
            assert!(
                SWITCHES.iter().all(|restriction| session.state().has_restriction(*restriction))
            );
            session.set_policy(ApprovalPolicy::Ask).unwrap();
            session.set_auto(AutoApproval::On).unwrap();
            drop(session);
            assert_eq!(
                reopen_session(store, name).state().overrides().auto,
                Some(AutoApproval::On)
            );
            store.remove(&name.into()).unwrap();
            assert_eq!(reopen_session(store, name).state().events(), 0);
        }
    }
}

#[test]
fn a_restriction_can_be_recorded_while_the_log_is_locked_and_is_logged_once() {
    let fixture = TestStore::new();
    let session = fixture.create();
    fixture.store.record_restriction(&id(), Restriction::MessageLost).unwrap();
    drop(session);
    for _ in 0..2 {
        let state = fixture.store.resume(&id(), Resume::default()).unwrap().state();
        assert_eq!((state.is_last_input_lost(), state.events()), (true, 1));
    }
}
