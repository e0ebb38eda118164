//! Writers that are cut off: at any byte, by `kill -9`, or by a full disk.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use approval_core::{
    ApprovalPolicy, EndReason, Header, Outcome, Payload, Restriction, Session, State,
};
use session_log::{Error, JsonlStore, Resume, Store, inspect, verify};

use crate::support::{TestStore, create_message, id, read_all, request_grant};

#[test]
fn a_log_cut_at_any_byte_loses_only_its_unterminated_line() {
    let fixture = TestStore::sample();
    let (whole, all) = (fixture.read_text().into_bytes(), read_all(&fixture.log).unwrap());
    let header = inspect(&fixture.log).unwrap().header;
    for length in 0..=whole.len() {
        let cut = &whole[..length];
        fixture.write(cut);
        for extension in ["torn", "checkpoint", "never", "lost"] {
            _ = fs::remove_file(fixture.get_sidecar_path(extension));
        }
        let Some(newline) = cut.iter().rposition(|byte| *byte == b'\n') else {
            assert!(matches!(fixture.resume(), Err(Error::NotALog { .. })), "at {length}");
            assert_eq!(fs::read(&fixture.log).unwrap(), cut);
            continue;
        };
        let (intact, torn) = cut.split_at(newline + 1);
        let kept = &all[..intact.iter().filter(|byte| **byte == b'\n').count() - 1];
        let expected = State::fold(&header, kept).unwrap();

        let summary = inspect(&fixture.log).unwrap();
        assert_eq!((&summary.state, summary.torn), (&expected, !torn.is_empty()), "at {length}");
        assert_eq!(fs::read(&fixture.log).unwrap(), cut, "reading changed the file");

        let overrides = fixture.resume().unwrap().state().overrides();
        let lacks_only_newline = !torn.is_empty() && whole[length] == b'\n';
        let kept = &all[..kept.len() + usize::from(lacks_only_newline)];
        let expected = State::fold(&header, kept).unwrap();
        let has_never = String::from_utf8_lossy(cut).contains("\"approval/p");
        assert_eq!(overrides.approval, has_never.then_some(ApprovalPolicy::Never), "at {length}");
        assert_eq!(overrides.sandbox, expected.overrides().sandbox, "at {length}");

        let appended = read_all(&fixture.log).unwrap().split_off(kept.len());
        let mut appended: Vec<Payload> = appended.into_iter().map(|event| event.payload).collect();
        appended.retain(|payload| Restriction::required_by(payload).is_none());
        assert_eq!(appended, expected.closing_events(EndReason::Interrupted), "at {length}");
        assert!(fs::read(&fixture.log).unwrap().starts_with(intact));
        let saved = fs::read(fixture.get_sidecar_path("torn")).unwrap_or_else(|_| b"\n".to_vec());
        assert_eq!(saved, [if lacks_only_newline { b"" } else { torn }, b"\n"].concat());
        assert!(!verify(&fixture.log).unwrap().torn);
    }
}

#[test]
fn a_torn_line_interrupts_a_turn_that_would_have_been_kept() {
    let fixture = TestStore::new();
    fixture.create().start_turn().unwrap();
    for torn in ["{\"type\":\"appro", "\0\0\0"] {
        fixture.write(fixture.read_text() + torn);
        let session = fixture.store.resume(&id(), Resume::shared(Duration::ZERO)).unwrap();
        assert_eq!(session.state().open_turn(), None);
        session.start_turn().unwrap();
    }
    assert_eq!(fs::read(fixture.get_sidecar_path("torn")).unwrap(), b"{\"type\":\"appro\n\0\0\0\n");
}

const ROOT: &str = "SESSION_LOG_TEST_ROOT";

/// Runs one of this module's ignored tests as another process, after the shell commands in `setup`.
fn spawn_child(test: &str, setup: &str, fixture: &TestStore) -> Child {
    Command::new("bash")
        .args(["-c", &format!("{setup} exec \"$0\" --exact crashes::{test} --ignored --nocapture")])
        .arg(env::current_exe().unwrap())
        .env(ROOT, fixture.store.root())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

/// The store and session of a process that [`spawn_child`] began.
fn open_child_session() -> Option<(JsonlStore, Session)> {
    let store = JsonlStore::new(env::var_os(ROOT)?);
    let session = store.open_or_create(Header::new(id(), store.now()), Resume::default()).unwrap();
    Some((store, session))
}

/// The ids of the grants that a child reports, as it reports them.
fn read_reported_grants(child: &mut Child) -> impl Iterator<Item = String> + use<> {
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    lines.filter_map(|line| Some(line.unwrap().split_once("granted ")?.1.to_owned()))
}

fn list_logged_grants(fixture: &TestStore) -> Vec<String> {
    let events = read_all(&fixture.log).unwrap().into_iter();
    let granted = events.filter_map(|event| match event.payload {
        Payload::Decided(decided) if decided.outcome == Outcome::AllowedOnce => Some(decided.id),
        _ => None,
    });
    granted.map(|id| id.to_string()).collect()
}

#[test]
#[ignore = "the other process of a test below"]
fn write_until_killed() {
    let Some((store, session)) = open_child_session() else { return };
    for _ in 0..10_000 {
        session.start_turn().unwrap();
        session.append(create_message(&"long enough for several pages ".repeat(300))).unwrap();
        println!("granted {}", request_grant(&session, "ls").unwrap().decided().id);
        session.end_turn(EndReason::Completed).unwrap();
        let child = session_log::SystemAmbient::fresh_session_id();
        store.fork(&id(), child, Some(approval_core::Seq(4))).unwrap();
    }
}

#[test]
fn a_killed_writer_keeps_every_grant_and_releases_its_lock() {
    let fixture = TestStore::new();
    let mut granted = Vec::new();
    for round in 0..16 {
        let mut child = spawn_child("write_until_killed", "", &fixture);
        let mut reports = read_reported_grants(&mut child);
        granted.push(reports.next().unwrap());
        assert!(matches!(fixture.resume(), Err(Error::Locked(_))));
        assert!(fixture.store.is_live(&id()).unwrap());
        verify(&fixture.log).unwrap();
        thread::sleep(Duration::from_micros(170 * round));
        child.kill().unwrap();
        child.wait().unwrap();
        granted.extend(reports);
    }
    for header in fixture.store.list().unwrap() {
        let session = fixture.store.resume(&header.unwrap().id, Resume::default()).unwrap();
        let state = verify(fixture.store.path(session.id())).unwrap().state;
        assert_eq!((state.open_turn(), state.pending().len()), (None, 0));
    }
    let logged = list_logged_grants(&fixture);
    assert!(granted.iter().all(|id| logged.contains(id)));
}

#[test]
#[ignore = "the other process of a test below"]
fn write_until_the_disk_is_full() {
    let Some((store, session)) = open_child_session() else { return };
    session.start_turn().unwrap();
    let before = fs::read(store.path(&id())).unwrap();
    let error = session
        .append_all(vec![create_message("fits"), create_message(&"x".repeat(8192))])
        .unwrap_err();
    assert!(error.to_string().contains("File too large"), "{error}");
    assert_eq!(fs::read(store.path(&id())).unwrap(), before);

    let too_big =
        Header { agent: Some("x".repeat(8192)), ..Header::new("big".into(), store.now()) };
    assert!(matches!(store.create(too_big), Err(Error::Io { .. })));
    while let Ok(ruling) = request_grant(&session, "ls") {
        println!("granted {}", ruling.decided().id);
    }
    while session.append(create_message("")).is_ok() {}
    assert!(session.set_policy(ApprovalPolicy::Never).is_err());
}

#[test]
fn a_full_disk_leaves_no_partial_line_and_no_unlogged_grant_and_no_lost_restriction() {
    let fixture = TestStore::new();
    // A limit on file size stops a write part of the way through, as a full disk does, for any user.
    let mut child =
        spawn_child("write_until_the_disk_is_full", "trap '' XFSZ; ulimit -f 4;", &fixture);
    let granted: Vec<String> = read_reported_grants(&mut child).collect();
    assert!(child.wait().unwrap().success());
    assert!(!granted.is_empty());
    assert_eq!(list_logged_grants(&fixture), granted);
    assert!(!verify(&fixture.log).unwrap().torn);
    assert_eq!(
        fixture.list_file_names(),
        ["sample.jsonl", "sample.jsonl.checkpoint", "sample.jsonl.lost", "sample.jsonl.never"]
    );
    let state = fixture.resume().unwrap().state();
    assert!(state.pending().is_empty() && state.is_last_input_lost());
    assert_eq!(
        verify(&fixture.log).unwrap().state.overrides().approval,
        Some(ApprovalPolicy::Never)
    );
}
