//! Bounded parsing keeps the whole text, in a number of nodes that is small for the text's size.

use approval_core::{Decider::*, Outcome::*, json::COLLAPSED_KEY, *};
use futures::executor::block_on;
use serde_json::{Value, json};

use crate::support::*;

fn build_dense_array(element: &str, count: usize) -> String {
    format!("[{}]", vec![element; count].join(","))
}

fn count_nodes(value: &Value) -> usize {
    1 + match value {
        Value::Array(elements) => elements.iter().map(count_nodes).sum(),
        Value::Object(members) => members.values().map(count_nodes).sum(),
        _ => 0,
    }
}

/// The JSON text of `value`, with collapsed parts expanded.
fn expand_collapsed(value: &Value) -> String {
    match value {
        Value::Object(members) if let Some(Value::String(text)) = members.get(COLLAPSED_KEY) => {
            text.clone()
        }
        Value::Object(members) => {
            let members: Vec<_> = members
                .iter()
                .map(|(key, value)| format!("{}:{}", json!(key), expand_collapsed(value)))
                .collect();
            format!("{{{}}}", members.join(","))
        }
        Value::Array(elements) => {
            format!("[{}]", elements.iter().map(expand_collapsed).collect::<Vec<_>>().join(","))
        }
        scalar => scalar.to_string(),
    }
}

#[test]
fn ordinary_json_and_long_strings_parse_as_usual() {
    let edits = vec![json!({"old": "a", "new": "b"}); 500];
    let value = json!({"content": "[{\"a\":0},".repeat(100_000), "edits": edits});
    assert_eq!(json::parse(&value.to_string()).unwrap(), value);
    assert_eq!(json::parse(r#""a\ud83d""#).unwrap(), "a\u{fffd}");
}

#[test]
fn dense_json_of_any_shape_is_kept_whole_in_few_nodes() {
    let dense = build_dense_array(r#"{"a":0}"#, 50_000);
    let members: Vec<_> = (0..50_000).map(|index| format!("\"{index}\":0")).collect();
    for text in [
        format!(r#"{{"path":"a","items":{dense},"last":[1]}}"#),
        build_dense_array("0", 200_000),
        build_dense_array(&build_dense_array("[]", 300), 300),
        format!("{{{}}}", members.join(",")),
        format!("{}{dense}{}", "[".repeat(50), "]".repeat(50)),
    ] {
        let value = json::parse(&text).unwrap();
        assert!(json::is_collapsed(&value) && count_nodes(&value) < 10_000);
        assert!(expand_collapsed(&value) == text);
    }
    let value = json::parse(&format!(r#"{{"items":{dense},"path":"a"}}"#)).unwrap();
    assert_eq!(value["path"], "a");
    assert!(json::parse(&dense[..dense.len() - 1]).is_err());
}

#[test]
fn a_logged_action_is_decoded_within_the_bound_and_needs_a_person() {
    let dense = build_dense_array(r#"{"a":0}"#, 50_000);
    let action = format!(
        r#"{{"operation":{{"kind":"other"}},"arguments":{dense},"workspace":"/w","directory":"unknown"}}"#
    );
    let data = format!(r#"{{"id":"r","toolName":"t","action":{action}}}"#);
    let Payload::Asked(Asked { action: Some(action), .. }) =
        Payload::decode("approval/asked", &data).unwrap()
    else {
        panic!("the action is missing")
    };
    assert!(action.arguments[COLLAPSED_KEY] == dense);
    let service = create_service(testing::Always::decides(AllowedOnce, Rule));
    let ruling = block_on(service.request(&create_session_in_turn(), Request::about("t", action)));
    assert_eq!(get_outcome(ruling), (Unavailable, Nobody));
}
