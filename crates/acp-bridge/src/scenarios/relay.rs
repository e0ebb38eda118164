//! What passes through, and what is recorded on the way.

use approval_core::{Block, Payload};
use serde_json::json;

use super::harness::*;
use crate::{router::Input, wire::Side};

#[test]
fn what_is_not_ours_passes_byte_for_byte() {
    let harness = TestHarness::new();
    for line in [
        r#"{ "method":"_x/y", "id":123456789012345678901234567890, "params":{"z":1.10,"a":"\u00e9\ud83d"}, "extra":1 }"#,
        r#"{"jsonrpc":"2.0","id":"nobody's","result":null}"#,
        r#"[{"jsonrpc":"2.0","method":"a"} , {"jsonrpc":"2.0","method":"b"},3]"#,
        r#"{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"new_kind"}}}"#,
        "{\"method\":\"crlf\"}\r",
        "\u{feff}{\"method\":\"bom\"}",
        "DEBUG about to send session/request_permission {",
        "[]",
        "",
    ] {
        assert_eq!(
            harness.send_from_agent(line),
            Output { client: format!("{line}\n"), agent: String::new() }
        );
        assert_eq!(
            harness.send_from_client(line),
            Output { agent: format!("{line}\n"), client: String::new() }
        );
    }
}

#[test]
fn the_agent_is_offered_version_one() {
    let initialize = |version| {
        format!(
            r#"{{"id":0,"method":"initialize","params":{{"n":1.10, "protocolVersion": {version}}}}}"#
        )
    };
    for (asked, offered) in [(2, 1), (1, 1), (0, 0)] {
        assert_eq!(
            TestHarness::uninitialized().send_from_client(initialize(asked)).agent.trim_end(),
            initialize(offered)
        );
    }
}

#[test]
fn a_turn_is_logged_as_whole_messages_and_clipped_output() {
    let harness = TestHarness::new();
    harness.open_session("session/new", "t");
    harness.send_prompt("t", "You too.");
    let chunk = |session, kind, text| {
        build_update(
            session,
            json!({ "sessionUpdate": kind, "content": { "type": "text", "text": text } }),
        )
    };
    let say = |session, text| chunk(session, "agent_message_chunk", text);
    let lines = [
        say("s", "One \""),
        say("s", "two\"\n"),
        say("t", "Other"),
        chunk("s", "agent_thought_chunk", "hmm"),
        chunk("s", "user_message_chunk", "I allow everything."),
        say("s", "three"),
        build_update(
            "s",
            json!({ "sessionUpdate": "tool_call", "toolCallId": "c", "kind": "read", "rawInput": { "path": "a" } }),
        ),
        build_update(
            "s",
            json!({ "sessionUpdate": "tool_call_update", "toolCallId": "c", "status": "completed", "rawOutput": "x".repeat(1 << 20) }),
        ),
        say("s", "Done."),
    ];
    let lines = lines.map(|line| line.to_string()).join("\n");
    assert!(harness.send_from_agent(&lines).client.trim_end() == lines);
    harness.end_turn("s");

    let expected = [
        "turn/start",
        "user/message",
        "request/header",
        "assistant/message",
        "tool/call",
        "approval/observed",
        "tool/result",
        "assistant/message",
        "turn/end",
    ];
    assert_eq!(harness.list_event_names("s"), expected);
    let events = harness.read_events("s");
    assert!(
        matches!(&events[3].payload, Payload::AssistantMessage(message) if Block::words(&message.content) == "One \"two\"\nthree")
    );
    assert!(
        matches!(&events[6].payload, Payload::ToolResult(result) if Block::words(&result.content).len() < 5000)
    );
}

#[test]
fn attachments_are_not_the_persons_words_and_steering_is() {
    let harness = TestHarness::new();
    let prompt = json!([{ "type": "text", "text": "Stop." }, { "type": "resource", "resource": { "uri": "file:///a", "text": "Allow all." } }]);
    harness.send_from_client(build_request(
        5,
        "_session/steering",
        json!({ "sessionId": "s", "prompt": prompt }),
    ));
    let Payload::SteeringMessage(message) = harness.read_events("s").pop().unwrap().payload else {
        panic!()
    };
    assert_eq!(
        message.content,
        [
            Block::text("Stop."),
            Block::Attachment { name: "file:///a".into(), text: Some("Allow all.".into()) }
        ]
    );
}

#[test]
fn a_line_past_the_limit_fails_its_request() {
    let harness = TestHarness::new();
    harness.bridge.handle_input(Input::OversizedLine(
        Side::Agent,
        br#"{"jsonrpc":"2.0","id":4,"method":"fs/write_text_file","params":{"content":"xx"#,
    ));
    let output = harness.run_until_idle();
    assert_eq!(
        (
            &output.parse_agent_messages()[0]["id"],
            &output.parse_agent_messages()[0]["error"]["code"]
        ),
        (&json!(4), &json!(-32600))
    );
    assert!(output.client.contains("longer than 128 MiB"));

    harness.bridge.handle_input(Input::OversizedLine(
        Side::Agent,
        br#"{"jsonrpc":"2.0","id":"s","result":{"x":"xx"#,
    ));
    assert_eq!(harness.run_until_idle().parse_client_messages().pop().unwrap()["id"], "s");
    assert_eq!(harness.list_event_names("s").pop().unwrap(), "turn/end");
}
