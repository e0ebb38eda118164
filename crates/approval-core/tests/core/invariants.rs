//! The log's rules, before an append and on replay.

use approval_core::*;

use crate::support::*;

const START: &str = r#"turn/start {"turn":1}"#;
const END: &str = r#"turn/end {"turn":1,"reason":{"kind":"completed"}}"#;
const ASKED: &str = r#"approval/asked {"id":"a","toolName":"bash"}"#;
const DECIDED: &str = r#"approval/decided {"id":"a","outcome":"rejected"}"#;

#[test]
fn a_broken_rule_is_named_and_leaves_the_state_unchanged() {
    let not_open = r#"request "a" is not open: it was never asked, or is already decided"#;
    let review = r#"guardian/review {"id":"a","failure":{"kind":"empty","message":""},"steps":1,"model":"m","durationMs":1,"tokens":{"input":0,"output":0,"cached":0}}"#;
    let cases: &[(&[&str], &str)] = &[
        (&[ASKED], "approval/asked needs an open turn"),
        (&[START, END, ASKED], "approval/asked needs an open turn"),
        (&[END], "turn/end needs an open turn"),
        (&[START, START], "turn 1 is still open"),
        (&[START, ASKED, END], r#"the turn ends with request "a" undecided"#),
        (&[START, ASKED, ASKED], r#"request "a" is already open"#),
        (
            &[START, r#"approval/asked {"id":"a","toolName":""}"#],
            "approval/asked has an empty toolName",
        ),
        (&[START, DECIDED], not_open),
        (&[START, ASKED, DECIDED, DECIDED], not_open),
        (&[START, r#"review/start {"id":"a","model":"m"}"#], not_open),
        (&[START, r#"review/referral {"id":"a","reason":""}"#], not_open),
        (&[START, review], not_open),
    ];
    for (lines, message) in cases {
        let events = parse_events(lines);
        let (last, before) = events.split_last().unwrap();
        let before = State::fold(&create_header(), before).unwrap();
        let mut after = before.clone();
        assert_eq!(after.apply(last).unwrap_err().to_string(), *message);
        assert_eq!(after, before);
    }
}

#[test]
fn a_word_outside_its_vocabulary_does_not_decode() {
    for (name, data) in [
        ("approval/policy", r#"{"policy":"NEVER"}"#),
        ("approval/policy", r#"{"policy":null}"#),
        ("approval/policy", r#"{"policy":"never","policy":"ask"}"#),
        ("approval/policy", "{}"),
        ("sandbox/mode", r#"{"mode":"full"}"#),
        ("permission/auto", r#"{"auto":true}"#),
        ("approval/decided", r#"{"id":"a","outcome":"allowed-always"}"#),
        ("approval/decided", r#"{"id":"a","outcome":"rejected","by":"cat"}"#),
    ] {
        assert!(Payload::decode(name, data).is_err(), "{name} {data}");
    }
    for baseline in
        [r#""approvalPolicy":"sometimes""#, r#""approvalPolicy":null"#, r#""sandboxMode":"open""#]
    {
        assert!(
            serde_json::from_str::<Header>(&format!(r#"{{"id":"a","createdAt":0,{baseline}}}"#))
                .is_err()
        );
    }
    assert_eq!(
        "Ask".parse::<ApprovalPolicy>().unwrap_err().to_string(),
        r#"unknown value "Ask": expected one of ask, never"#
    );
}

#[test]
fn seq_has_no_gaps_or_repeats_also_across_skipped_events() {
    let mut state = State::new(&create_header(), Strictness::Strict);
    let start = |seq| Event { seq: Seq(seq), ..parse_events(&[START]).remove(0) };
    assert_eq!(state.apply(&start(1)), Err(Violation::Gap { expected: Seq(0), found: Seq(1) }));
    state.skip(Seq(0), 3).unwrap();
    assert!(state.skip(Seq(2), 1).is_err() && state.apply(&start(2)).is_err());
    state.apply(&start(3)).unwrap();
    assert_eq!(state.events(), 4);
}

#[test]
fn only_messages_and_tool_traffic_may_be_skipped() {
    let skipped =
        EventKind::ALL.iter().filter(|kind| !State::reads(**kind)).map(|kind| kind.name());
    assert_eq!(
        skipped.collect::<Vec<_>>(),
        ["assistant/message", "tool/call", "tool/result", "approval/observed"]
    );
}

#[test]
fn a_seed_longer_than_the_log_is_an_error() {
    let fold = |length| {
        State::fold(
            &Header { seed_length: Some(length), ..create_header() },
            &parse_events(&[START, END]),
        )
    };
    assert!(fold(2).is_ok());
    assert_eq!(fold(3), Err(Violation::SeedTooLong { seed_length: 3, events: 2 }));
}

#[test]
fn a_lenient_fold_lets_a_request_outlast_its_turn() {
    let mut state = State::new(&create_header(), Strictness::Lenient);
    parse_events(&[START, ASKED, END, DECIDED])
        .iter()
        .try_for_each(|event| state.apply(event))
        .unwrap();
    assert!(state.pending().is_empty());
}

#[test]
fn open_requests_are_rebuilt_from_a_log_and_can_be_closed() {
    let state = State::fold(&create_header(), &parse_events(&[START, ASKED])).unwrap();
    assert_eq!((state.open_turn(), state.next_turn()), (Some(1), 2));
    assert_eq!(
        serde_json::json!(state.closing_events(EndReason::Interrupted)),
        serde_json::json!([
            {"id": "a", "outcome": "cancelled", "by": "host", "reason": "the session was interrupted"},
            {"turn": 1, "reason": {"kind": "interrupted"}},
        ])
    );
}

#[test]
fn a_batch_with_one_bad_event_writes_nothing() {
    let session = testing::session();
    let batch = parse_events(&[START, START]).into_iter().map(|event| event.payload).collect();
    assert!(session.append_all(batch).is_err());
    assert_eq!((session.state().open_turn(), testing::events(&session).len()), (None, 0));
}

#[test]
fn only_a_request_can_write_audit_events() {
    for event in parse_events(&[ASKED, DECIDED]) {
        assert!(matches!(
            create_session_in_turn().append(event.payload),
            Err(Error::Violation(Violation::Reserved(_)))
        ));
    }
}
