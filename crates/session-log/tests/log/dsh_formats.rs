//! dsh's formats 1 to 4, and the generations in a session's directory.

use std::fs;

use approval_core::{ApprovalPolicy, Block, Header, Origin, Payload, Source, ToolResult};
use serde_json::{Value, json};
use session_log::{Store, inspect, verify};

use crate::support::{TestStore, expect_corruption, read_all};

fn build_log(version: u64, header_keys: Value, events: &[(&str, Value)]) -> String {
    let mut header = json!({"type": "session", "version": version, "id": "s", "createdAt": 0, "delegationDepth": 0});
    header.as_object_mut().unwrap().extend(header_keys.as_object().unwrap().clone());
    let rows = events
        .iter()
        .enumerate()
        .map(|(seq, (name, data))| json!({"type": name, "seq": seq, "time": 0, "data": data}));
    [header].into_iter().chain(rows).map(|row| format!("{row}\n")).collect()
}

fn create_seed_marker() -> (&'static str, Value) {
    ("session/end-seed", json!({"inherited": true}))
}

#[test]
fn the_seed_ends_where_each_format_says_and_the_last_switch_applies() {
    let events = [
        ("approval/policy", json!({"policy": "ask"})),
        create_seed_marker(),
        ("approval/policy", json!({"policy": "never"})),
        create_seed_marker(),
        ("session/end-seed", json!({})),
        ("session/title", json!({"title": "session/end-seed", "inherited": true})),
    ];
    for version in 1..=4 {
        let keys = if version == 1 { json!({"seedLength": 3}) } else { json!({"isSeeded": true}) };
        let text = build_log(version, keys, &events);
        for bytes in [text.clone().into_bytes(), zstd::encode_all(text.as_bytes(), 0).unwrap()] {
            let summary = verify(TestStore::with_log(bytes).log).unwrap();
            let policy = summary.state.resolve_approval(ApprovalPolicy::Ask);
            assert_eq!(summary.header.seed_length, Some(3));
            assert_eq!((policy.value, policy.origin), (ApprovalPolicy::Never, Origin::Seed));
        }
    }
}

#[test]
fn what_dsh_refuses_in_a_header_or_seed_is_corruption() {
    for (version, keys, events, line) in [
        (1, json!({"approvalPolicy": "ask"}), vec![], 1),
        (2, json!({}), vec![], 1),
        (2, json!({"isSeeded": false, "seedLength": 0}), vec![], 1),
        (3, json!({"isSeeded": true}), vec![("session/end-seed", json!({}))], 1),
        (4, json!({"isSeeded": false}), vec![create_seed_marker()], 2),
    ] {
        let fixture = TestStore::with_log(build_log(version, keys, &events));
        assert_eq!(expect_corruption(inspect(&fixture.log)).0, line);
    }
}

#[test]
fn format_4_has_direct_tool_results_and_plugin_kinds() {
    let create_content = |text: &str| json!([{"type": "text", "text": text}]);
    let notice = r#"The user changed the approval policy from "ask the user for approval" to "never ask the user for approval"."#;
    let events = [
        (
            "tool/result",
            json!({"message": {"role": "tool", "toolCallId": "c", "content": create_content("no"), "isError": true}}),
        ),
        (
            "user/message",
            json!({"content": create_content("hello"), "source": {"kind": "plugin:greeter"}}),
        ),
        (
            "user/message",
            json!({"content": create_content(notice), "source": {"kind": "user-approval"}}),
        ),
    ];
    let fixture = TestStore::with_log(build_log(4, json!({"isSeeded": false}), &events));
    let read = read_all(&fixture.log).unwrap();
    let expected =
        ToolResult { call_id: "c".into(), content: vec![Block::text("no")], is_error: true };
    assert_eq!(read[0].payload, Payload::ToolResult(expected));
    let greeter = Source::Plugin { plugin: "greeter".into() };
    assert!(matches!(&read[1].payload, Payload::UserMessage(message) if message.source == greeter));
    assert_eq!(inspect(&fixture.log).unwrap().state.told(), Some(ApprovalPolicy::Never));
}

#[test]
fn a_walk_takes_only_the_highest_generation_of_a_dsh_session() {
    let fixture = TestStore::new();
    for name in ["session", "session.v2"] {
        fixture.store.create(Header::new(name.into(), fixture.store.now())).unwrap();
    }
    let root = fixture.store.root();
    for name in
        ["a/session.jsonl", "a/session.v2.jsonl", "a/session.v10.jsonl.zstd", "b/session.jsonl"]
    {
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), build_log(0, json!({}), &[])).unwrap();
    }
    let mut found: Vec<_> = fixture.store.walk().map(Result::unwrap).collect();
    found.sort();
    let expected =
        ["a/session.v10.jsonl.zstd", "b/session.jsonl", "session.jsonl", "session.v2.jsonl"];
    assert_eq!(found, expected.map(|name| root.join(name)));
}
