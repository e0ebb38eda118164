//! Event data as it is read and written.

use approval_core::*;
use serde_json::{Value, json};

fn round_trip_payload(name: &str, data: Value) -> Value {
    let payload = Payload::decode(name, &data.to_string()).unwrap();
    assert_eq!(payload.name(), name);
    json!(payload)
}

#[test]
fn both_of_dshs_message_shapes_read_alike() {
    let content = json!([{"type": "text", "text": "hi"}]);
    for data in [
        json!({"turn": 1, "content": content}),
        json!({"message": {"role": "assistant", "content": content}}),
    ] {
        assert_eq!(round_trip_payload("assistant/message", data), json!({"content": content}));
    }
    let flat = json!({"callId": "c", "content": content, "isError": true});
    let nested = json!({"message": {"content": [{"type": "tool-result", "toolCallId": "c", "content": content, "isError": true}]}});
    for data in [flat.clone(), nested] {
        assert_eq!(round_trip_payload("tool/result", data), flat);
    }
}

#[test]
fn an_unknown_type_is_kept_whole() {
    let data = json!({"b": [1, null], "a": "x"});
    assert_eq!(round_trip_payload("future/thing", data.clone()), data);
}

#[test]
fn a_missing_or_unknown_source_is_not_the_person() {
    for data in [r#"{"content":[]}"#, r#"{"content":[],"source":{"kind":"goal","round":2}}"#] {
        assert!(matches!(
            Payload::decode("user/message", data),
            Ok(Payload::UserMessage(UserMessage { source: Source::Other, .. }))
        ));
    }
}

#[test]
fn the_authors_words_leave_out_injected_prefixes_and_attachments() {
    let message: UserMessage = serde_json::from_value(json!({
        "content": [{"type": "text", "text": "injected"}, {"type": "text", "text": "typed"}],
        "envelope": {"displayContent": [{"type": "text", "text": "typed"}, {"type": "attachment", "name": "a", "text": "file"}]},
    }))
    .unwrap();
    assert_eq!(Block::words(message.authored()), "typed");
}

#[test]
fn a_review_allows_only_if_the_host_let_the_verdict_stand() {
    let verdict = |outcome| json!({"risk_level": "high", "user_authorization": "low", "outcome": outcome, "rationale": "Why."});
    for (mut data, allows, line) in [
        (json!({"verdict": verdict("allow")}), true, "[high·auth:low·3 steps] Why."),
        (json!({"verdict": verdict("deny")}), false, "[high·auth:low·3 steps] Why."),
        (
            json!({"verdict": verdict("allow"), "overruled": "too risky"}),
            false,
            "[high·auth:low·3 steps] Why. (too risky)",
        ),
        (
            json!({"failure": {"kind": "timeout", "message": "Too manual."}}),
            false,
            "[no verdict] Too manual.",
        ),
    ] {
        let rest = json!({"id": "a", "steps": 3, "model": "m", "durationMs": 5, "tokens": {"input": 1, "output": 2, "cached": 0}});
        data.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
        assert_eq!(round_trip_payload("guardian/review", data.clone()), data);
        let review: Review = serde_json::from_value(data).unwrap();
        assert_eq!(review.allows(), allows);
        assert_eq!(Remarks { review: Some(review), referral: None }.lines(), [line]);
    }
}

#[test]
fn audit_events_never_reach_the_model() {
    let visible = EventKind::ALL
        .iter()
        .filter(|kind| kind.visibility() == Visibility::ModelVisible)
        .map(|kind| kind.name());
    assert_eq!(
        visible.collect::<Vec<_>>(),
        ["user/message", "steering/message", "assistant/message", "tool/result"]
    );
}

#[test]
fn a_headers_baselines_survive_a_round_trip() {
    let data = json!({
        "id": "a", "createdAt": 1, "delegationDepth": 1,
        "sandboxMode": "read-only", "approvalPolicy": "never", "autoApproval": "off",
    });
    assert_eq!(json!(serde_json::from_value::<Header>(data.clone()).unwrap()), data);
}
