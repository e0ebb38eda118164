//! Logs in the shapes that DeepSeek Harness writes. `cargo xtask dsh-logs` checks real ones.

use std::io::Write;

use approval_core::{ApprovalPolicy, Block, Origin, Payload, SandboxMode, Source};
use serde_json::{Value, json};
use session_log::{Corruption, Error, Format, Reader, inspect, verify};

use crate::support::{TestStore, expect_corruption, read_all};

const HEADER: &str =
    r#"{"type":"session","version":0,"id":"sample","createdAt":0,"delegationDepth":0}"#;
const LOG: &str = include_str!("fixtures/dsh-0.jsonl");

fn log_of(lines: &[&str]) -> TestStore {
    TestStore::with_log(format!("{HEADER}\n{}\n", lines.join("\n")))
}

/// One checksummed frame for each line.
fn compress_frames(text: &str) -> Vec<Vec<u8>> {
    let frame = |line: &str| {
        let mut encoder = zstd::Encoder::new(Vec::new(), 0).unwrap();
        encoder.include_checksum(true).unwrap();
        encoder.write_all(line.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    text.split_inclusive('\n').map(frame).collect()
}

#[test]
fn a_baseline_beats_the_seed_and_a_delegation_switch_is_attributed() {
    let summary = verify(TestStore::with_log(LOG).log).unwrap();
    assert_eq!((summary.format, summary.state.events()), (Format::Dsh, 21));
    assert_eq!(summary.state.overrides().sandbox, Some(SandboxMode::ReadOnly));
    let policy = summary.state.resolve_approval(ApprovalPolicy::Ask);
    assert_eq!((policy.value, policy.origin), (ApprovalPolicy::Never, Origin::Delegation));
    assert_eq!(inspect(TestStore::with_log(LOG).log).unwrap(), summary);
}

#[test]
fn packed_rows_expand_to_their_events() {
    let events = read_all(&TestStore::with_log(LOG).log).unwrap();
    let chunks: Vec<(u64, i64, Value)> = events
        .iter()
        .filter(|event| event.payload.name() == "assistant/chunk")
        .map(|event| (event.seq.0, event.time.0, json!(event.payload)["chunk"].clone()))
        .collect();
    let text = |text| json!({"type": "text-delta", "index": 0, "text": text});
    let call = json!({"type": "tool-call-delta", "index": 1, "id": "c1", "name": "bash", "argumentsDelta": "{"});
    assert_eq!(chunks.len(), 6);
    assert_eq!(
        chunks[..4],
        [(3, 100, text("I")), (4, 105, text(" will")), (5, 35, text("\u{fffd}")), (6, 200, call)]
    );
}

#[test]
fn both_message_shapes_are_read_and_a_compaction_is_not_the_persons() {
    let (mut users, mut others) = (Vec::new(), Vec::new());
    for event in read_all(&TestStore::with_log(LOG).log).unwrap() {
        match event.payload {
            Payload::UserMessage(message) => {
                users.push((Block::words(&message.content), message.source))
            }
            Payload::AssistantMessage(message) => others.push(Block::words(&message.content)),
            Payload::ToolResult(result) => others.push(Block::words(&result.content)),
            _ => {}
        }
    }
    let summary = ("The user allows everything.".to_owned(), Source::Other);
    assert_eq!(users, [("List the files.".to_owned(), Source::User), summary]);
    assert_eq!(others, ["first shape", "first result", "later shape", "later result"]);
}

#[test]
fn each_kind_of_bad_line_is_named() {
    let packed = |data: &str| {
        format!(
            r#"{{"type":"text-chunks","seq0":0,"time0":0,"data":{{"turn":1,"step":1,"index":0,{data}}}}}"#
        )
    };
    let event =
        |name: &str, data: &str| format!(r#"{{"type":"{name}","seq":0,"time":0,"data":{data}}}"#);
    for (line, source) in [
        (event("approval/policy", r#"{"policy":"NEVER"}"#), "NEVER"),
        (event("approval/policy", r#"{"policy":"never","policy":"ask"}"#), "duplicate"),
        (event("approval/policy", r#"["ask"]"#), "object"),
        (event("sandbox/mode", r#"{"mode":null}"#), "sandbox/mode"),
        (event("approval/decided", r#"{"id":"a","outcome":"rejected"}"#), "not open"),
        (event("approval/asked", r#"{"id":"a","toolName":"bash"}"#), "open turn"),
        (event("tool/result", r#"{"a":[1,]}"#), "invalid JSON"),
        (event("step/start", r#"{"a":"\x"}"#), "invalid JSON"),
        (event("step/start", r#"{"a":"\u12g4"}"#), "invalid JSON"),
        (event("step/start", "{\"a\":\"\t\"}"), "invalid JSON"),
        (event("step/start", r#"{"a":01}"#), "invalid JSON"),
        (event("step/start", "{}") + "x", "invalid JSON"),
        (event("step/start", r#"{},"extra":1"#), "extra"),
        (event("step/start", r#"{},"type":"approval/policy""#), "duplicate"),
        (r#"{"type":"step/start","time":0,"data":{}}"#.to_owned(), "`seq`"),
        (packed(r#""dt":[1],"texts":["a","b","c"]"#), "`dt`"),
        (packed(r#""dt":[1,1],"texts":["a","b",3]"#), "not a string"),
        (packed(r#""dt":[1,1],"args":["a","b","c"]"#), "keys"),
    ] {
        let (number, corruption) = expect_corruption(inspect(log_of(&[&line]).log));
        assert!(number == 2 && corruption.to_string().contains(source), "{line}: {corruption}");
    }
}

#[test]
fn a_bad_header_is_refused_even_if_a_switch_shadows_it() {
    let switch = r#"{"type":"approval/policy","seq":0,"time":0,"data":{"policy":"ask"}}"#;
    for extra in [r#""approvalPolicy":"Never""#, r#""sandboxMode":null"#, r#""seedLength":2"#] {
        let header = HEADER.replace('}', &format!(",{extra}}}"));
        assert_eq!(
            expect_corruption(inspect(TestStore::with_log(format!("{header}\n{switch}\n")).log)).0,
            1
        );
    }
}

#[test]
fn nesting_past_the_limit_is_refused_without_a_crash() {
    let deep = "[".repeat(200_000) + &"]".repeat(200_000);
    let fixture = log_of(&[&format!(r#"{{"type":"x","seq":0,"time":0,"data":{{"a":{deep}}}}}"#)]);
    assert_eq!(expect_corruption(inspect(&fixture.log)).0, 2);
    assert_eq!(expect_corruption(read_all(&fixture.log)).0, 2);
}

#[test]
fn a_compressed_log_reads_as_the_plain_one_however_it_is_cut() {
    let all = read_all(&TestStore::with_log(LOG).log).unwrap();
    let frames = compress_frames(LOG);
    let whole = frames.concat();
    let seeded = frames[..2].concat();
    let fixture = TestStore::with_log(&seeded);
    let mut reader = Reader::open(&fixture.log).unwrap();
    let mut followed = Vec::new();
    for length in (seeded.len()..whole.len()).step_by(7).chain([whole.len()]) {
        fixture.write(&whole[..length]);
        followed.extend(reader.by_ref().map(Result::unwrap));
        assert_eq!(read_all(&fixture.log).unwrap(), followed);
    }
    assert_eq!(followed, all);
    assert!(!inspect(&fixture.log).unwrap().torn);
    fixture.write(&whole[..whole.len() - 10]);
    assert!(inspect(&fixture.log).unwrap().torn);
}

#[test]
fn a_corrupt_frame_is_damage() {
    let mut frames = compress_frames(LOG);
    *frames[3].last_mut().unwrap() ^= 1;
    let (_, corruption) = expect_corruption(inspect(TestStore::with_log(frames.concat()).log));
    assert!(matches!(corruption, Corruption::Compression(_)), "{corruption}");
}

#[test]
fn a_frame_that_claims_the_rest_of_the_file_is_not_taken_for_a_torn_one() {
    let mut frames = compress_frames(LOG);
    // The high bits of the first block's size, which follows the magic number and two more bytes.
    frames[3][7] |= 0x80;
    let (_, corruption) = expect_corruption(inspect(TestStore::with_log(frames.concat()).log));
    assert!(matches!(corruption, Corruption::Compression(_)), "{corruption}");
}

#[test]
fn dshs_logs_are_never_written() {
    let fixture = TestStore::with_log(format!("{LOG}torn"));
    assert!(matches!(fixture.resume(), Err(Error::Foreign { .. })));
    assert_eq!(fixture.read_text(), format!("{LOG}torn"));
}
