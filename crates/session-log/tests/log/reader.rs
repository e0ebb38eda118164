//! Reading a log as it grows.

use approval_core::{ApprovalPolicy, EventKind, Timestamp};
use session_log::{Error, Reader};

use crate::support::{TestStore, create_message};

fn collect_seqs(reader: &mut Reader) -> Vec<u64> {
    reader.map(|event| event.unwrap().seq.0).collect()
}

#[test]
fn chosen_types_are_yielded_and_all_are_folded() {
    let fixture = TestStore::sample();
    let mut reader =
        Reader::open(&fixture.log).unwrap().only([EventKind::Asked, EventKind::Decided]);
    assert_eq!(reader.last_time(), None);
    assert_eq!(collect_seqs(&mut reader), [3, 4]);
    assert_eq!((reader.state().events(), reader.last_time()), (7, Some(Timestamp(0))));
    assert_eq!(reader.state().overrides().approval, Some(ApprovalPolicy::Never));
}

#[test]
fn a_line_is_yielded_once_and_only_when_it_is_whole() {
    let text = TestStore::sample().read_text().into_bytes();
    let header = text.iter().position(|byte| *byte == b'\n').unwrap() + 1;
    let fixture = TestStore::with_log(&text[..header]);
    let mut reader = Reader::open(&fixture.log).unwrap();
    let mut read = Vec::new();
    for length in header..=text.len() {
        fixture.write(&text[..length]);
        read.extend(collect_seqs(&mut reader));
        assert_eq!(reader.is_torn(), text[length - 1] != b'\n');
    }
    assert_eq!(read, [0, 1, 2, 3, 4, 5, 6]);
}

#[test]
fn a_reader_goes_on_after_recovery_replaces_a_torn_line() {
    let fixture = TestStore::sample();
    fixture.write(fixture.read_text() + "{\"type\":\"turn/st");
    let mut reader = Reader::open(&fixture.log).unwrap();
    assert_eq!(collect_seqs(&mut reader).len(), 7);
    fixture.resume().unwrap().append(create_message("more")).unwrap();
    assert_eq!(collect_seqs(&mut reader), [7]);
}

#[test]
fn events_before_damage_are_yielded_and_none_after() {
    let fixture = TestStore::with_log(TestStore::sample().read_text().replace("héllo", "hello"));
    let read: Vec<bool> = Reader::open(&fixture.log).unwrap().map(|event| event.is_ok()).collect();
    assert_eq!(read, [true, true, false]);
}

#[test]
fn a_log_that_is_cut_or_edited_behind_a_reader_is_reported() {
    let edits: [fn(&str) -> String; 3] = [
        |text| text[..200].to_owned(),
        |text| text.replace("héllo", "hèllo"),
        |text| text.replace('\n', "\r\n"),
    ];
    for edit in edits {
        let fixture = TestStore::sample();
        let mut reader = Reader::open(&fixture.log).unwrap();
        assert_eq!(collect_seqs(&mut reader).len(), 7);
        // Older kernels fingerprint files by a clock that ticks only every few milliseconds.
        std::thread::sleep(std::time::Duration::from_millis(20));
        fixture.write(edit(&fixture.read_text()));
        assert!(matches!(reader.next(), Some(Err(Error::Changed(_)))));
    }
}
