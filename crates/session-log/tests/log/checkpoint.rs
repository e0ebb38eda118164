//! A checkpoint saves time and changes nothing else.

use std::{fs, thread, time::Duration};

use approval_core::{ApprovalPolicy, State};
use session_log::{Corruption, inspect, verify};

use crate::support::{TestStore, create_message, expect_corruption};

/// A closed session under `never`, long enough for its checkpoint to be used.
fn create_long_log() -> (TestStore, State) {
    let fixture = TestStore::sample();
    let session = fixture.resume().unwrap();
    session.append_all(vec![create_message(&"filler ".repeat(1000)); 100]).unwrap();
    (fixture, session.state())
}

#[test]
#[cfg(target_os = "linux")]
fn resuming_a_long_log_reads_next_to_none_of_it() {
    let bytes_read = || -> u64 {
        let counters = fs::read_to_string("/proc/thread-self/io").unwrap_or_default();
        counters.split_whitespace().nth(1).map_or(0, |count| count.parse().unwrap())
    };
    let (fixture, state) = create_long_log();
    let before = bytes_read();
    assert_eq!(fixture.resume().unwrap().state(), state);
    assert!(bytes_read() - before < 16 << 10);
}

#[test]
fn writing_on_from_a_checkpoint_keeps_the_chain() {
    let (fixture, _) = create_long_log();
    for _ in 0..3 {
        let session = fixture.resume().unwrap();
        session.append(create_message("more")).unwrap();
        assert_eq!(verify(&fixture.log).unwrap().state, session.state());
    }
}

#[test]
fn a_missing_torn_or_edited_checkpoint_is_not_used() {
    let (fixture, state) = create_long_log();
    let path = fixture.get_sidecar_path("checkpoint");
    let saved = fs::read_to_string(&path).unwrap();
    assert!(saved.contains("\"never\""));
    for text in [&*saved.replace("\"never\"", "\"ask\""), &saved[..saved.len() / 2], "", "{}\n"] {
        fs::write(&path, text).unwrap();
        assert_eq!(fixture.resume().unwrap().state(), state);
        assert!(fs::read_to_string(&path).unwrap().contains("\"never\""), "it is written anew");
    }
    fs::remove_file(&path).unwrap();
    fs::create_dir(&path).unwrap();
    assert_eq!(fixture.resume().unwrap().state(), state);
}

#[test]
fn an_old_checkpoint_does_not_undo_a_later_switch() {
    let (fixture, _) = create_long_log();
    fixture.resume().unwrap().set_policy(ApprovalPolicy::Ask).unwrap();
    let old = fs::read(fixture.get_sidecar_path("checkpoint")).unwrap();
    fixture.resume().unwrap().set_policy(ApprovalPolicy::Never).unwrap();
    fs::write(fixture.get_sidecar_path("checkpoint"), old).unwrap();
    let state = fixture.resume().unwrap().state();
    assert_eq!(state.overrides().approval, Some(ApprovalPolicy::Never));
    assert_eq!(state, inspect(&fixture.log).unwrap().state);
}

/// Changes the log in index, and leaves its length and modification time as they were.
fn edit_preserving_mtime(fixture: &TestStore) {
    // Older kernels fingerprint files by a clock that ticks only every few milliseconds.
    thread::sleep(Duration::from_millis(20));
    let modified = fs::metadata(&fixture.log).unwrap().modified().unwrap();
    fixture.write(fixture.read_text().replace("héllo", "hèllo"));
    fs::File::open(&fixture.log).unwrap().set_modified(modified).unwrap();
}

#[test]
fn an_edit_is_noticed_in_spite_of_the_checkpoint() {
    let (fixture, _) = create_long_log();
    edit_preserving_mtime(&fixture);
    assert_eq!(expect_corruption(fixture.resume()), (4, Corruption::Checksum));
}

#[test]
fn a_writer_does_not_vouch_for_an_edit_made_under_it() {
    let (fixture, _) = create_long_log();
    let session = fixture.resume().unwrap();
    edit_preserving_mtime(&fixture);
    assert!(session.append(create_message("more")).unwrap_err().to_string().contains("line 4"));
    drop(session);
    assert_eq!(expect_corruption(fixture.resume()), (4, Corruption::Checksum));
}
