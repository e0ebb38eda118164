//! What the JSONL store puts on disk, and how it copes with what others do there.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use approval_core::{Action, ApprovalPolicy, EventKind, Header, Outcome, Payload};
use serde_json::{Value, json};
use session_log::{Error, LineCodec, Resume, Store, inspect, is_live, remove_log, verify};

use crate::support::{TestStore, create_message, id, read_all, request_grant, request_grant_for};

/// Written by the first release, with one event of every type. It must never be changed.
const VERSION_1: &str = include_str!("fixtures/countersign-1.jsonl");

/// Written by the first release of format 2, with one event of every type. It must never be changed.
const VERSION_2: &str = include_str!("fixtures/countersign-2.jsonl");

#[test]
fn a_log_of_each_version_opens_whole_and_resumes() {
    for text in [VERSION_1, VERSION_2] {
        let fixture = TestStore::with_log(text);
        let events = read_all(&fixture.log).unwrap();
        assert_eq!(events.len(), text.lines().count() - 1);
        for (event, line) in events.iter().zip(text.lines().skip(1)) {
            let line: Value = serde_json::from_str(line).unwrap();
            assert_eq!(event.payload.kind(), EventKind::from_name(line["type"].as_str().unwrap()));
            assert_eq!(serde_json::to_value(&event.payload).unwrap(), line["data"]);
        }
        let session = fixture.resume().unwrap();
        assert_eq!(session.state().overrides().approval, Some(ApprovalPolicy::Never));
        session.append(create_message("years later")).unwrap();
        assert_eq!(verify(&fixture.log).unwrap().state, session.state());
    }
}

#[test]
fn the_line_codec_reproduces_a_log_and_checks_its_chain() {
    let mut lines = VERSION_2.lines();
    let first = lines.next().unwrap();
    let (mut decoder, header) = LineCodec::decode_header(first, Path::new("sample")).unwrap();
    let (mut encoder, encoded) = LineCodec::encode_header(&header).unwrap();
    assert_eq!(encoded, first);
    for line in lines {
        assert!(decoder.with_checksum(0).decode_event(line).is_err());
        assert_eq!(encoder.encode_event(&decoder.decode_event(line).unwrap()).unwrap(), line);
    }
    let dsh = r#"{"type":"session","version":0,"id":"s","createdAt":0}"#;
    assert!(matches!(LineCodec::decode_header(dsh, Path::new("s")), Err(Error::Foreign { .. })));
}

/// The release that wrote format 1 refuses a line with an unknown key.
#[test]
fn lines_added_to_a_version_1_log_name_the_format_that_they_require() {
    for (text, is_marked) in [(VERSION_1, true), (VERSION_2, false)] {
        let fixture = TestStore::with_log(text);
        fixture.resume().unwrap().record_lost_message("too long").unwrap();
        let resumed = fixture.read_text();
        let added = resumed.strip_prefix(text).unwrap();
        assert!(added.contains("user/lost"));
        assert!(added.lines().all(|line| line.contains(r#""requiresFormat":2"#) == is_marked));
        let fork = fixture.store.fork(&id(), "fork".into(), None).unwrap();
        assert!(verify(fixture.store.path(fork.id())).unwrap().state.is_last_input_lost());
    }
}

#[test]
fn a_fork_of_a_version_1_log_masks_its_credentials() {
    use approval_core::{Event, Payload, Seq, Source, Timestamp, UserMessage};
    let header = VERSION_1.lines().next().unwrap();
    let (mut codec, _) = session_log::LineCodec::decode_header(header, Path::new("log")).unwrap();
    let mut text = format!("{header}\n");
    for (seq, words) in (0..).zip(["Run `curl -u me:Dummy123pw`.", "Go on."]) {
        let payload = Payload::UserMessage(UserMessage::new(Source::User, words));
        text += &codec.encode_event(&Event { seq: Seq(seq), time: Timestamp(1), payload }).unwrap();
        text += "\n";
    }
    let fixture = TestStore::with_log(&text);
    let fork = fixture.store.fork(&id(), "fork".into(), None).unwrap();
    let path = fixture.store.path(fork.id());
    let copy = fs::read_to_string(&path).unwrap();
    assert!(copy.contains("curl -u me:[masked]") && copy.contains("Go on."), "{copy}");
    assert_eq!(verify(path).unwrap().state.events(), 2);
}

/// A new type needs a new fixture, or nothing would notice a later change to how it is stored.
#[test]
fn every_event_type_is_in_a_fixture() {
    for name in EventKind::ALL.iter().map(|kind| kind.name()) {
        assert!(VERSION_2.contains(&format!("\n{{\"type\":\"{name}\"")), "{name}");
    }
}

#[test]
fn only_what_the_model_sees_has_a_surface_op() {
    let text = TestStore::sample().read_text();
    let marked: Vec<_> = text.lines().filter(|line| line.contains("surfaceOp")).collect();
    assert_eq!(marked.len(), 1);
    let line: Value = serde_json::from_str(marked[0]).unwrap();
    assert_eq!((&line["type"], &line["surfaceOp"]), (&json!("user/message"), &json!("append")));
}

#[test]
fn files_are_private_and_removal_leaves_only_markers() {
    let fixture = TestStore::sample();
    fixture.write(fixture.read_text() + "torn");
    drop(fixture.resume().unwrap());
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let root = fixture.store.root();
    assert_eq!([mode(root), mode(root.parent().unwrap())], [0o700; 2]);
    assert_eq!(
        fixture.list_file_names(),
        ["sample.jsonl", "sample.jsonl.checkpoint", "sample.jsonl.never", "sample.jsonl.torn"]
    );
    assert!(fixture.list_file_names().iter().all(|name| mode(&root.join(name)) == 0o600));

    fixture.write("damaged\n");
    assert!(remove_log(&fixture.log).unwrap());
    assert_eq!(fixture.list_file_names(), ["sample.jsonl.auto-off", "sample.jsonl.never"]);
}

#[test]
fn a_hostile_id_cannot_leave_the_root() {
    let fixture = TestStore::new();
    let absolute = fixture.temporary.path().join("out");
    for name in ["..", "../out", "../../out", absolute.to_str().unwrap(), "a/../../out", ".hidden"]
    {
        fixture.store.create(Header::new(name.into(), fixture.store.now())).unwrap();
    }
    assert_eq!(fixture.list_file_names().iter().filter(|name| name.ends_with(".jsonl")).count(), 6);
    assert!(fixture.list_file_names().iter().all(|name| !name.starts_with('.')));
    for above in fixture.store.root().ancestors().skip(1).take(2) {
        assert_eq!(fs::read_dir(above).unwrap().count(), 1);
    }
}

#[test]
fn a_log_that_went_through_an_editor_reads_and_grows_as_a_clean_one() {
    let fixture = TestStore::sample();
    let clean = (verify(&fixture.log).unwrap(), read_all(&fixture.log).unwrap());
    fixture.write(format!("\u{feff}\r\n{}  ", fixture.read_text().replace('\n', " \r\n\r\n")));
    assert_eq!((verify(&fixture.log).unwrap(), read_all(&fixture.log).unwrap()), clean);

    let fork = fixture.store.fork(&id(), "fork".into(), None).unwrap();
    assert_eq!(read_all(&fixture.store.path(fork.id())).unwrap(), clean.1);
    fixture.resume().unwrap().append(create_message("more")).unwrap();
    assert_eq!(verify(&fixture.log).unwrap().state.events(), 8);
    assert!(!fixture.get_sidecar_path("torn").exists());
}

#[test]
fn nothing_is_granted_once_the_log_is_deleted_replaced_or_added_to() {
    let modifications: [fn(&TestStore); 3] = [
        |fixture| fs::remove_file(&fixture.log).unwrap(),
        |fixture| {
            fs::copy(&fixture.log, fixture.get_sidecar_path("new")).unwrap();
            fs::rename(fixture.get_sidecar_path("new"), &fixture.log).unwrap();
        },
        |fixture| fixture.write(fixture.read_text() + "more"),
    ];
    for modify in modifications {
        let fixture = TestStore::new();
        let session = fixture.create();
        session.start_turn().unwrap();
        modify(&fixture);
        assert!(request_grant(&session, "ls").unwrap_err().to_string().contains("another program"));
    }
}

#[test]
fn a_backup_does_not_disturb_a_writer() {
    let fixture = TestStore::new();
    let session = fixture.create();
    session.start_turn().unwrap();
    fs::hard_link(&fixture.log, fixture.temporary.path().join("backup")).unwrap();
    assert_eq!(request_grant(&session, "ls").unwrap().outcome(), Outcome::AllowedOnce);
}

#[test]
fn what_could_not_be_read_back_is_not_written() {
    let fixture = TestStore::new();
    let session = fixture.create();
    session.start_turn().unwrap();
    let nested = |depth| Action {
        arguments: (0..depth).fold(json!(0), |inner, _| json!([inner])),
        ..Action::shell("ls", "/project")
    };
    assert!(request_grant_for(&session, nested(120)).is_ok());
    assert!(request_grant_for(&session, nested(127)).is_err());
    assert!(session.append(Payload::decode("text-chunks", "{}").unwrap()).is_err());
    assert_eq!(verify(&fixture.log).unwrap().state.events(), 3);
}

#[test]
fn a_copied_log_can_be_read_but_is_not_another_session() {
    let fixture = TestStore::sample();
    let copy = fixture.store.path(&"copy".into());
    fs::copy(&fixture.log, &copy).unwrap();
    fs::create_dir(fixture.store.root().join("deep")).unwrap();
    fs::write(fixture.store.root().join("deep/broken.jsonl"), "broken\n").unwrap();

    let resumed = fixture.store.resume(&"copy".into(), Resume::default());
    assert!(matches!(resumed, Err(Error::Foreign { .. })));
    assert_eq!(inspect(&copy).unwrap().header.id, id());
    assert_eq!(fixture.store.walk().flatten().count(), 3);
    let listed = fixture.store.list().unwrap();
    assert_eq!((listed.len(), listed.iter().flatten().count()), (2, 1));
}

#[test]
fn asking_whether_a_log_is_live_never_keeps_a_writer_out() {
    let fixture = TestStore::sample();
    let done = AtomicBool::new(false);
    let refused = thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                is_live(&fixture.log).unwrap();
                thread::yield_now();
            }
        });
        let refused = (0..200).filter(|_| fixture.resume().is_err()).count();
        done.store(true, Ordering::Relaxed);
        refused
    });
    assert_eq!(refused, 0);
}

#[test]
fn only_old_drafts_are_abandoned() {
    let fixture = TestStore::sample();
    fs::write(fixture.store.root().join(".draft-new"), "").unwrap();
    for path in [fixture.store.root().join(".draft-old"), fixture.log.clone()] {
        let file = fs::File::options().append(true).create(true).open(path).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    fixture.store.remove_abandoned_drafts().unwrap();
    assert_eq!(
        fixture.list_file_names(),
        [".draft-new", "sample.jsonl", "sample.jsonl.checkpoint", "sample.jsonl.never"]
    );
}
