//! What is logged of the person's answers to a form.

use approval_core::Payload;
use serde_json::{Value, json};

use super::harness::*;

fn build_form(more: Value, fields: Value) -> Value {
    let mut params = json!({ "sessionId": "s", "mode": "form", "message": "Push?", "requestedSchema": { "properties": fields } });
    params.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    build_request(7, "elicitation/create", params)
}

fn build_acceptance(content: Value) -> Value {
    build_response(7, json!({ "action": "accept", "content": content }))
}

fn list_logged_answers(harness: &TestHarness) -> Value {
    let payloads = harness.read_events("s").into_iter().map(|event| event.payload);
    json!(payloads.filter(|payload| matches!(payload, Payload::UserAnswer(_))).collect::<Vec<_>>())
}

#[test]
fn picks_are_logged_and_words_only_if_they_are_for_the_agent_and_no_secret() {
    let pick = json!({ "type": "string", "oneOf": [{ "const": "y", "title": "Yes", "description": "to main" }] });
    let claude = json!({ "q": pick, "q_custom": { "type": "string" } });
    let codex = |secret| json!({ "q": pick, "q_custom": { "_meta": { "codex": { "questionId": "q", "isSecret": secret } } } });
    let picked = json!([{ "question": "Push?", "chosen": ["Yes: to main"] }]);
    let both = json!([{ "question": "Push?", "chosen": ["Yes: to main"], "typed": ["once"] }]);
    let own = json!({ "toolCallId": "c" });
    for (agent, more, fields, expected) in [
        ("claude-agent-acp", &own, &claude, &both),
        ("claude-agent-acp", &json!({}), &claude, &picked),
        ("codex-acp", &own, &codex(false), &both),
        ("codex-acp", &own, &codex(true), &picked),
        ("codex-acp", &own, &claude, &picked),
        ("fake", &own, &claude, &picked),
    ] {
        let harness = TestHarness::for_agent(agent);
        let (request, response) = (
            build_form(more.clone(), fields.clone()),
            build_acceptance(json!({ "q": "y", "q_custom": "once" })),
        );
        assert_eq!(harness.send_from_agent(&request).client, format!("{request}\n"));
        assert_eq!(harness.send_from_client(&response).agent, format!("{response}\n"));
        assert_eq!(&list_logged_answers(&harness), expected, "{agent} {more} {fields}");
    }
}

#[test]
fn each_field_keeps_its_own_question() {
    let harness = TestHarness::new();
    let many = json!({ "type": "array", "title": "Where?", "items": { "enum": ["a", "b", "c"] } });
    harness.send_from_agent(build_form(
        json!({}),
        json!({ "where": many, "force": { "type": "boolean", "description": "By force?" } }),
    ));
    harness.send_from_client(build_acceptance(
        json!({ "force": false, "where": ["a", "c", "unlisted"], "unasked": true }),
    ));
    let expected = json!([
        { "question": "Push?\nWhere?", "chosen": ["a", "c"] },
        { "question": "Push?\nBy force?", "chosen": ["no"] },
    ]);
    assert_eq!(list_logged_answers(&harness), expected);
}

#[test]
fn only_the_editors_acceptance_of_that_very_form_is_an_answer() {
    let request = build_form(json!({}), json!({ "q": { "type": "boolean" } }));
    let yes = build_acceptance(json!({ "q": true }));
    let declined = build_response(7, json!({ "action": "decline", "content": { "q": true } }));
    for (from_agent, from_client) in [
        (vec![&request, &yes], vec![]),
        (vec![&request], vec![&declined, &yes]),
        (vec![&request, &build_request(7, "fs/read_text_file", json!({}))], vec![&yes]),
    ] {
        let harness = TestHarness::new();
        from_agent.iter().for_each(|line| _ = harness.send_from_agent(line));
        from_client.iter().for_each(|line| _ = harness.send_from_client(line));
        assert_eq!(list_logged_answers(&harness), json!([]));
    }
}

#[test]
fn once_an_answer_may_have_been_lost_only_the_person_grants() {
    let field = json!({ "q": { "type": "boolean" } });
    let usual = build_form(json!({}), field.clone());
    let huge = build_form(json!({ "message": "x".repeat(64 << 10) }), field);
    let no = build_acceptance(json!({ "q": false }));
    let dismissed = build_response(7, json!({ "action": "cancel" }));
    for (request, later_forms, response, asks) in [
        (&usual, 63, &no, false),
        (&usual, 64, &no, true),
        (&huge, 0, &dismissed, false),
        (&huge, 0, &no, true),
    ] {
        let harness = TestHarness::new();
        harness.send_from_agent(request);
        for id in 100..100 + later_forms {
            harness.send_from_agent(build_request(
                id,
                "elicitation/create",
                usual["params"].clone(),
            ));
        }
        harness.send_from_client(response);
        assert_eq!(
            harness.send_from_agent(build_shell_request(1, "s")).asks_person(),
            asks,
            "{later_forms} {response}"
        );
    }
}
