//! The person's answers in the result of each host's question tool.

use approval_core::{Choice, Payload, UserAnswer};
use serde_json::Value;

use crate::transcript::parse_record;

const AMBIGUOUS_QUESTION: &str = "(Which question this answers is not known.)";

/// Claude Code's `AskUserQuestion`. Claude Code drops answers that its model put in the call.
pub fn parse_claude_answers(input: &Value, result: &Value) -> Vec<Payload> {
    // The dialog closed by itself.
    if !result["afkTimeoutMs"].is_null() {
        return Vec::new();
    }
    let mut answers = pair_replies(input, |question, choices| {
        let text = question["question"].as_str().unwrap_or_default();
        let annotations = &result["annotations"][text];
        let reply =
            result["answers"][text].as_str().filter(|_| annotations["unanswered"].is_null());
        let mut replies = match reply {
            Some(list) if question["multiSelect"] == true => split_labels(list, choices),
            reply => Vec::from_iter(reply),
        };
        replies.extend(annotations["notes"].as_str());
        replies.into_iter().map(str::to_owned).collect()
    });
    answers.extend(UserAnswer::new("", &[], result["response"].as_str()).map(Payload::UserAnswer));
    answers
}

/// Codex's `request_user_input`, whose result is JSON in a string.
pub fn parse_codex_answers(input: &Value, result: &Value) -> Vec<Payload> {
    let result: Value =
        parse_record(result.as_str().unwrap_or_default().as_bytes()).unwrap_or_default();
    pair_replies(input, |question, _| {
        let replies = &result["answers"][question["id"].as_str().unwrap_or_default()]["answers"];
        let replies = iter_strings(replies).filter(|_| question["isSecret"] != true);
        replies.map(|reply| reply.strip_prefix("user_note: ").unwrap_or(reply).to_owned()).collect()
    })
}

/// Qwen Code's `ask_user_question`, whose result lists each question with its answer for display.
pub fn parse_qwen_answers(input: &Value, result: &Value) -> Vec<Payload> {
    pair_replies(input, |question, choices| {
        let answers = iter_items(&result["returnDisplay"]["answers"]);
        let answers = answers.filter(|answer| answer["question"] == question["question"]);
        let replies = answers.filter_map(|answer| answer["answer"].as_str()).flat_map(|reply| {
            if question["multiSelect"] == true { split_labels(reply, choices) } else { vec![reply] }
        });
        replies.map(str::to_owned).collect()
    })
}

/// OpenCode's `question`, whose result has one list of replies for each question, in order.
pub fn parse_opencode_answers(input: &Value, result: &Value) -> Vec<Payload> {
    pair_replies(input, |question, _| {
        let pairs = iter_items(&input["questions"]).zip(iter_items(&result["answers"]));
        let replies = pairs.filter(|(other, _)| std::ptr::eq(*other, question));
        replies.flat_map(|(_, replies)| iter_strings(replies)).map(str::to_owned).collect()
    })
}

/// dsh's `ask_user_question`.
pub fn parse_dsh_answers(input: &Value, result: &Value) -> Vec<Payload> {
    pair_replies(input, |question, _| {
        let answers =
            iter_items(&result["answers"]).filter(|answer| answer["id"] == question["id"]);
        let replies = answers
            .flat_map(|answer| iter_strings(&answer["selected"]).chain(answer["custom"].as_str()));
        replies.map(str::to_owned).collect()
    })
}

/// Pairs the questions in a call, which have one format in every host, with their `replies`.
fn pair_replies(input: &Value, replies: impl Fn(&Value, &[Choice]) -> Vec<String>) -> Vec<Payload> {
    let questions = || iter_items(&input["questions"]);
    let build_answer = |question: &Value| {
        // The model names its questions. If two share a name, a "yes" to one must not pass for both,
        // and a "no" must not be lost.
        let is_duplicated = |key| {
            !question[key].is_null()
                && questions().filter(|other| other[key] == question[key]).count() > 1
        };
        let is_unique = !is_duplicated("id") && !is_duplicated("question");
        let text = if is_unique { question["question"].as_str()? } else { AMBIGUOUS_QUESTION };
        let build_choice = |option: &Value| {
            let label = option["label"].as_str()?;
            Some(Choice::new(label, label, option["description"].as_str().filter(|_| is_unique)))
        };
        let choices: Vec<_> = iter_items(&question["options"]).filter_map(build_choice).collect();
        UserAnswer::new(text, &choices, replies(question, &choices))
    };
    questions().filter_map(build_answer).map(Payload::UserAnswer).collect()
}

/// The labels that start a list joined by commas, then the rest of it. A label with a comma is quoted.
fn split_labels<'a>(mut list: &'a str, choices: &'a [Choice]) -> Vec<&'a str> {
    let mut replies = Vec::new();
    while !list.is_empty() {
        let strip_label = |choice: &'a Choice| {
            let label = choice.value.as_str();
            let plain = list.strip_prefix(label).filter(|_| !label.contains(", "));
            let rest = plain.or_else(|| list.strip_prefix(&Value::from(label).to_string()))?;
            Some((label, if rest.is_empty() { rest } else { rest.strip_prefix(", ")? }))
        };
        let (reply, rest) = choices.iter().find_map(strip_label).unwrap_or((list, ""));
        replies.push(reply);
        list = rest;
    }
    replies
}

fn iter_items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn iter_strings(list: &Value) -> impl Iterator<Item = &str> {
    iter_items(list).filter_map(Value::as_str)
}
