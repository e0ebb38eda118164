//! Damaged copies of the fixtures, read in every way.

use std::fs;

use approval_core::{ApprovalPolicy, EventKind, State, Strictness};
use mutator::fuzz;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use session_log::{Format, Reader, inspect, verify};
use twox_hash::XxHash3_64;

use crate::support::{TestStore, read_all};

const OURS: &str = include_str!("fixtures/countersign-1.jsonl");

/// Without its half of a surrogate pair, which a [`Value`] cannot hold. Mutations add their own.
fn load_dsh_log() -> String {
    include_str!("fixtures/dsh-0.jsonl").replace(r"\ud83d", "!")
}

fn load_donors() -> Vec<Value> {
    OURS.lines()
        .chain(load_dsh_log().lines())
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// The terminated lines that are not blank.
fn whole_lines(text: &[u8]) -> Vec<&[u8]> {
    let lines = text.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"));
    let lines = lines.map(|line| line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line).trim_ascii());
    lines.filter(|line| !line.is_empty()).collect()
}

fn is_json(text: &[u8]) -> bool {
    str::from_utf8(text).is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok())
}

/// Only the loss of its end can go unnoticed, since a crash leaves the same.
#[test]
fn a_damaged_log_of_ours_opens_only_as_it_once_was() {
    let fixture = TestStore::with_log(OURS);
    let (header, events) = (inspect(&fixture.log).unwrap().header, read_all(&fixture.log).unwrap());
    fuzz(600, &load_donors(), |mutator| {
        let text = mutator.lines(OURS.as_bytes());
        let escape_text = text.escape_ascii();
        fixture.write(&text);
        let Ok(summary) = inspect(&fixture.log) else {
            assert!(read_all(&fixture.log).is_err() && fixture.resume().is_err(), "{escape_text}");
            assert!(fs::read(&fixture.log).unwrap() == text, "the file was changed: {escape_text}");
            return false;
        };
        let lines = whole_lines(&text);
        assert!(whole_lines(OURS.as_bytes()).starts_with(&lines), "{escape_text}");
        let kept = &events[..lines.len() - 1];
        assert_eq!(summary.state, State::fold(&header, kept).unwrap(), "{escape_text}");
        assert_eq!(read_all(&fixture.log).unwrap(), kept, "{escape_text}");
        true
    });
}

/// Gives each line the right checksum, so that corruption reaches the decoders.
fn add_checksums(text: &[u8]) -> Vec<u8> {
    let mut sum = 0;
    let seal = |line: &[u8]| {
        let body = line.strip_suffix(b"}").unwrap_or(line);
        sum = XxHash3_64::oneshot_with_seed(sum, body);
        [body, format!(",\"sum\":\"{sum:016x}\"}}\n").as_bytes()].concat()
    };
    whole_lines(text).into_iter().flat_map(seal).collect()
}

/// The approval override by the documented chain, unless a line is beyond a [`Value`].
fn plain_override(lines: &[&[u8]]) -> Option<Value> {
    let lines = lines.iter().map(|line| serde_json::from_slice(line).ok());
    let lines: Vec<Value> = lines.collect::<Option<_>>()?;
    let baseline = &lines[0]["approvalPolicy"];
    let seed = lines[0]["seedLength"].as_u64().filter(|_| !baseline.is_null());
    let switch = lines.iter().rfind(|line| {
        line["type"] == "approval/policy" && line["seq"].as_u64() >= Some(seed.unwrap_or(0))
    });
    Some(switch.map_or(baseline, |switch| &switch["data"]["policy"]).clone())
}

#[test]
fn every_reader_makes_the_same_of_a_log_that_no_checksum_guards() {
    let unsealed = OURS.lines().map(|line| line.rsplit_once(",\"sum\"").unwrap().0);
    let unsealed: String = unsealed.flat_map(|body| [body, "}\n"]).collect();
    assert_eq!(add_checksums(unsealed.as_bytes()), OURS.as_bytes());
    let (fixture, dshs) = (TestStore::with_log(""), load_dsh_log());
    fuzz(500, &load_donors(), |mutator| {
        let text = if mutator.one_in(2) {
            add_checksums(&mutator.lines(unsealed.as_bytes()))
        } else {
            mutator.lines(dshs.as_bytes())
        };
        let (lines, escape_text) = (whole_lines(&text), text.escape_ascii());
        fixture.write(&text);
        _ = fs::remove_file(fixture.get_sidecar_path("checkpoint"));
        let (verified, events) = (verify(&fixture.log), read_all(&fixture.log));
        // `verify` checks only the syntax of unknown types, and `1e999` passes that.
        let known = Reader::open(&fixture.log).and_then(|log| {
            log.only(EventKind::ALL.iter().copied()).try_for_each(|event| event.map(drop))
        });
        assert_eq!(verified.is_ok(), known.is_ok(), "{verified:?} {known:?} {escape_text}");
        assert!(verified.is_ok() || events.is_err(), "{escape_text}");
        let Ok(summary) = inspect(&fixture.log) else {
            assert!(verified.is_err(), "{escape_text}");
            return false;
        };
        assert!(lines.iter().all(|line| is_json(line) && line.starts_with(b"{")), "{escape_text}");
        if let Some(expected) = plain_override(&lines) {
            assert_eq!(json!(summary.state.overrides().approval), expected, "{escape_text}");
        }
        let Ok(events) = events else { return false };
        let ours = summary.format == Format::Countersign;
        let strictness = if ours { Strictness::Strict } else { Strictness::Lenient };
        let mut state = State::new(&summary.header, strictness);
        events.iter().for_each(|event| state.apply(event).unwrap());
        assert_eq!([&state, &verified.unwrap().state], [&summary.state; 2], "{escape_text}");
        // Resuming syncs, which is slow.
        if mutator.one_in(10)
            && let Ok(session) = fixture.resume()
        {
            session.set_policy(ApprovalPolicy::Never).unwrap();
            drop(session);
            let policy = verify(&fixture.log).unwrap().state.overrides().approval;
            assert_eq!(policy, Some(ApprovalPolicy::Never), "{escape_text}");
        }
        true
    });
}

#[test]
fn the_line_reader_and_serde_json_agree_on_what_is_json() {
    let header = br#"{"type":"session","version":0,"id":"sample","createdAt":0}"#;
    let (fixture, donors) = (TestStore::with_log(""), load_donors());
    fuzz(1500, &donors, |mutator| {
        let seed = mutator.pick(&donors).to_string();
        let mut data = mutator.damage(seed.as_bytes());
        data.retain(|byte| *byte != b'\n');
        let line = [br#"{"type":"plugin/note","seq":0,"time":0,"data":"#, &*data, b"}"].concat();
        fixture.write([header, &b"\n"[..], &line, b"\n"].concat());
        let (read, escape_text) = (inspect(&fixture.log), line.escape_ascii());
        let shallow = data.iter().filter(|byte| b"[{".contains(byte)).count() < 120;
        match &read {
            Ok(_) => assert!(is_json(&line), "{escape_text}"),
            Err(error) => assert!(!(is_json(&data) && shallow), "{error}: {escape_text}"),
        }
        read.is_ok()
    });
}
