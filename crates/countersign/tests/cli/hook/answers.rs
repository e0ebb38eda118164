//! The person's answers to a host's question tool.

use serde_json::{Value, json};

use super::support::*;
use crate::support::{CommandOutput, Sandbox};

fn run_post_tool_use(
    sandbox: &Sandbox,
    host: &str,
    tool: &str,
    questions: &Value,
    result: &Value,
) -> CommandOutput {
    let fields = json!({
        "hook_event_name": "PostToolUse", "tool_name": tool, "tool_input": {"questions": questions}, "tool_response": result,
        "tool_use_id": "c",
    });
    run_hook(sandbox, host, build_call(sandbox, fields))
}

fn log_answers(host: &str, tool: &str, questions: &Value, result: &Value) -> Value {
    let sandbox = Sandbox::new();
    let output = run_post_tool_use(&sandbox, host, tool, questions, result);
    assert_eq!((output.code, output.stdout.as_str()), (Some(0), ""), "{output:?}");
    assert_verifies(&sandbox);
    json!(sandbox.read_events("user/answer"))
}

#[test]
fn claudes_picks_are_told_from_what_was_typed() {
    let options = json!([{"label": "push", "description": "to main"}, {"label": "tag, then stop"}]);
    let questions = json!([{"question": "Q", "multiSelect": true, "options": options}]);
    let answer = |reply| json!({"answers": {"Q": reply}});
    for (result, expected) in [
        (answer("push"), json!([{"question": "Q", "chosen": ["push: to main"]}])),
        (answer("do not push"), json!([{"question": "Q", "typed": ["do not push"]}])),
        (
            answer("\"tag, then stop\", push, but once"),
            json!([{"question": "Q", "chosen": ["tag, then stop", "push: to main"], "typed": ["but once"]}]),
        ),
        (
            json!({"answers": {}, "response": "Wait."}),
            json!([{"question": "", "typed": ["Wait."]}]),
        ),
        (json!({"answers": {"Q": "push"}, "afkTimeoutMs": 60_000}), json!([])),
        (
            json!({"answers": {"Q": "[No preference]"}, "annotations": {"Q": {"unanswered": "skipped"}}}),
            json!([]),
        ),
        (json!("an error"), json!([])),
    ] {
        assert_eq!(
            log_answers("claude-code", "AskUserQuestion", &questions, &result),
            expected,
            "{result}"
        );
    }
}

#[test]
fn a_secret_is_not_logged_and_an_answer_that_fits_two_questions_gets_neither() {
    let ambiguous =
        json!({"question": "(Which question this answers is not known.)", "typed": ["yes"]});
    let result = json!(json!({"answers": {"a": {"answers": ["user_note: yes"]}}}).to_string());
    for (questions, expected) in [
        (
            json!([{"id": "a", "question": "Test?"}]),
            json!([{"question": "Test?", "typed": ["yes"]}]),
        ),
        (
            json!([{"id": "a", "question": "Test?"}, {"id": "a", "question": "Deploy?"}]),
            json!([ambiguous, ambiguous]),
        ),
        (json!([{"id": "a", "question": "Password?", "isSecret": true}]), json!([])),
    ] {
        assert_eq!(
            log_answers("codex", "request_user_input", &questions, &result),
            expected,
            "{questions}"
        );
    }
}

#[test]
fn qwens_answers_are_logged() {
    let questions = json!([{"question": "Q", "options": [{"label": "Yes"}]}]);
    let result = json!({"returnDisplay": {"answers": [{"question": "Q", "answer": "Yes"}]}});
    let answers = log_answers("qwen", "ask_user_question", &questions, &result);
    assert_eq!(answers, json!([{"question": "Q", "chosen": ["Yes"]}]));
}

#[test]
fn another_tools_result_is_not_an_answer() {
    let (questions, result) = (json!([{"question": "Q"}]), json!({"answers": {"Q": "yes"}}));
    assert_eq!(log_answers("claude-code", "Bash", &questions, &result), json!([]));
}
