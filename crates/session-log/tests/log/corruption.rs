//! Corruption is an error that names its line, however the log is read, and the file is left as it is.

use std::fs;

use approval_core::{ApprovalPolicy, Seq, Violation};
use proptest::{prelude::*, test_runner::RngSeed};
use session_log::{Corruption, Error, MAX_LINE_BYTES, Store, inspect, verify};

use crate::support::{TestStore, create_message, expect_corruption, id, read_all};

/// What every way of reading reports for `text`.
#[track_caller]
fn check_all_readers(text: impl AsRef<[u8]>) -> (u64, Corruption) {
    let fixture = TestStore::with_log(&text);
    let found = expect_corruption(inspect(&fixture.log));
    assert_eq!(expect_corruption(verify(&fixture.log)), found);
    assert_eq!(expect_corruption(read_all(&fixture.log)), found);
    assert_eq!(expect_corruption(fixture.resume()), found);
    assert_eq!(expect_corruption(fixture.store.fork(&id(), "child".into(), None)), found);
    assert!(fs::read(&fixture.log).unwrap() == text.as_ref(), "the file was changed");
    assert_eq!(fixture.list_file_names(), ["sample.jsonl"]);
    found
}

fn with_lines(text: &str, change: impl FnOnce(&mut Vec<&str>)) -> String {
    let mut lines = text.lines().collect();
    change(&mut lines);
    lines.join("\n") + "\n"
}

fn create_gap(expected: u64, found: u64) -> Corruption {
    Violation::Gap { expected: Seq(expected), found: Seq(found) }.into()
}

#[test]
fn an_edited_dropped_repeated_or_reordered_line_is_named() {
    let text = TestStore::sample().read_text();
    assert_eq!(check_all_readers(text.replace("\"never\"", "\"ask\"")), (7, Corruption::Checksum));
    assert_eq!(check_all_readers(text.replace("héllo", "hello")), (4, Corruption::Checksum));
    assert_eq!(
        check_all_readers(text.replace("\"createdAt\":0", "\"createdAt\":1")),
        (1, Corruption::Checksum)
    );
    assert_eq!(
        check_all_readers(with_lines(&text, |lines| _ = lines.remove(6))),
        (7, create_gap(5, 6))
    );
    assert_eq!(
        check_all_readers(with_lines(&text, |lines| lines.swap(2, 3))),
        (3, create_gap(1, 2))
    );
    assert_eq!(
        check_all_readers(with_lines(&text, |lines| lines.push(lines[7]))),
        (9, create_gap(7, 6))
    );
    let renumbered =
        with_lines(&text, |lines| _ = lines.remove(6)).replace("\"seq\":6", "\"seq\":5");
    assert_eq!(check_all_readers(renumbered), (7, Corruption::Checksum));
    let added = r#"{"type":"approval/policy","seq":7,"time":0,"data":{"policy":"ask"}}"#;
    assert_eq!(check_all_readers(format!("{text}{added}\n")), (9, Corruption::Checksum));
}

#[test]
fn a_bad_line_is_never_dropped_even_after_the_last_turn() {
    let text = TestStore::sample().read_text();
    for bad in [&b"{\"type\":"[..], b"[]", b"null", b"{}", b"{\"type\":\"\xff\"}", b"\0\0"] {
        let (line, corruption) = check_all_readers([text.as_bytes(), bad, b"\n"].concat());
        assert!(matches!((line, &corruption), (9, Corruption::Malformed(_))), "{corruption}");
    }
}

#[test]
fn relabelling_a_log_as_dshs_does_not_switch_its_checksums_off() {
    let text = TestStore::sample()
        .read_text()
        .replace(r#""version":2,"writer":"countersign""#, r#""version":0"#);
    assert_eq!(
        expect_corruption(inspect(TestStore::with_log(&text).log)),
        (1, Corruption::Checksum)
    );
    let bare = r#"{"type":"session","version":0,"id":"sample","createdAt":0}"#;
    let text = with_lines(&text, |lines| lines[0] = bare);
    assert_eq!(expect_corruption(inspect(TestStore::with_log(text).log)).0, 2);
}

#[test]
fn verify_misses_the_last_lines_while_the_checkpoint_is_there() {
    let fixture = TestStore::sample();
    fixture.resume().unwrap().set_policy(ApprovalPolicy::Ask).unwrap();
    fixture.write(with_lines(&fixture.read_text(), |lines| _ = lines.pop()));
    assert_eq!(
        expect_corruption(verify(&fixture.log)),
        (9, Corruption::Truncated { found: 7, written: 8 })
    );
    fs::remove_file(fixture.get_sidecar_path("checkpoint")).unwrap();
    assert_eq!(verify(&fixture.log).unwrap().state.events(), 7);
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let newer = TestStore::sample().read_text().replace("\"version\":2", "\"version\":3");
    let dsh = "{\"type\":\"session\",\"version\":5,\"isSeeded\":true}\n";
    for (text, name) in [(&*newer, "countersign format version 3"), (dsh, "dsh format version 5")] {
        let error = TestStore::with_log(text).resume().unwrap_err();
        assert!(matches!(error, Error::UnsupportedVersion { .. }));
        assert!(error.to_string().contains(name), "{error}");
    }
}

#[test]
fn other_files_are_not_logs() {
    for text in
        ["", "\n\n", "hello\n", "[1]\n", "{\"type\":\"turn/start\"}\n", "{\"type\":\"session\"}\n"]
    {
        assert!(
            matches!(inspect(TestStore::with_log(text).log), Err(Error::NotALog { .. })),
            "{text}"
        );
    }
}

#[test]
fn a_header_is_an_object_in_utf8_even_where_it_is_not_read() {
    let unread =
        b"{\"type\":\"session\",\"version\":0,\"id\":\"s\",\"createdAt\":0,\"origin\":\"\xff\"}\n";
    for text in [&unread[..], b"[\"session\",0,null,null]\n"] {
        assert!(matches!(inspect(TestStore::with_log(text).log), Err(Error::NotALog { .. })));
    }
}

#[test]
fn an_endless_line_is_refused_at_the_limit() {
    let fixture = TestStore::sample();
    let file = fs::File::options().append(true).open(&fixture.log).unwrap();
    file.set_len(20 * MAX_LINE_BYTES as u64).unwrap();
    assert_eq!(expect_corruption(inspect(&fixture.log)), (9, Corruption::TooLong));
}

#[test]
fn the_first_corruption_is_the_one_named_when_threads_share_the_work() {
    let fixture = TestStore::new();
    let messages =
        (0..3000).map(|number| create_message(&format!("<{number}>{}", "x".repeat(600))));
    fixture.create().append_all(messages.collect()).unwrap();
    let text = fixture.read_text();
    assert_eq!(inspect(&fixture.log).unwrap().state.events(), 3000);
    for number in [0, 1400, 2998] {
        fixture.write(text.replace(&format!("<{number}>"), "edited").replace("<2999>", "\""));
        assert_eq!(expect_corruption(inspect(&fixture.log)), (number + 2, Corruption::Checksum));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(400)
    })]

    #[test]
    fn no_changed_byte_goes_unnoticed(index: prop::sample::Index, flip in 1..=u8::MAX) {
        let mut text = include_bytes!("fixtures/countersign-1.jsonl").to_vec();
        // Without its last newline a log is torn, which is not corruption.
        let index = index.index(text.len() - 1);
        text[index] ^= flip;
        prop_assert!(inspect(TestStore::with_log(text).log).is_err());
    }
}
