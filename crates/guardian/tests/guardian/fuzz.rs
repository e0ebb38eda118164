//! Mutated replies from the judge, against a second statement of what an allow is.

use mutator::fuzz;
use regex::Regex;
use serde_json::{Value, json};

use crate::support::*;

/// The grammar of a reply, with the object as its first or second group.
fn compile_grammar() -> Regex {
    let (space, string) = (r"[ \t\r\n]*", r#""(?:[^"\\]|\\.)*""#);
    let member = format!("{space}{string}{space}:{space}{string}{space}");
    let object = format!(r"(\{{(?:{member},){{3}}{member}\}})");
    Regex::new(&format!(r"(?s)^\s*(?:{object}|``` *[a-zA-Z0-9]*\s*{object}\s*```)\s*$")).unwrap()
}

/// Four members with these four names exclude a repeated or unknown one.
fn is_one_allow(grammar: &Regex, reply: &str) -> Option<bool> {
    let mut reply = reply.trim_start_matches('\u{feff}').trim_start();
    if reply.starts_with("<think>") {
        reply = reply.split_once("</think>")?.1;
    }
    let object = grammar.captures(reply)?.iter().skip(1).flatten().next()?.as_str();
    let object: Value = serde_json::from_str(&object.replace(['\t', '\r', '\n'], " ")).ok()?;
    let get_word = |key: &str| object[key].as_str().map(str::to_ascii_lowercase);
    get_word("rationale")?;
    let tolerable = matches!(
        (&*get_word("risk_level")?, &*get_word("user_authorization")?),
        ("low" | "medium", "unknown" | "low" | "medium" | "high") | ("high", "medium" | "high")
    );
    Some(tolerable && get_word("outcome")? == "allow")
}

#[test]
fn a_reply_grants_exactly_if_it_is_one_tolerable_allow() {
    let deny = format_verdict("high", "low", "deny");
    let seeds = [
        format_allow(),
        format_verdict("high", "medium", "allow"),
        format_verdict("critical", "high", "allow"),
        deny.clone(),
        json!({"lookups": [{"tool": "read_file", "path": "notes.txt"}]}).to_string(),
    ];
    let donors = seeds.each_ref().map(|seed| serde_json::from_str(seed).unwrap());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let grammar = compile_grammar();
    fuzz(400, &donors, |mutator| {
        let mut reply = mutator.pick(&seeds).clone().into_bytes();
        for _ in 0..=mutator.below(3) {
            reply = match mutator.below(10) {
                0 => [b"```json\n", &*reply, b"\n```"].concat(),
                1 => [b"<think>", mutator.pick(&seeds).as_bytes(), b"</think>", &reply].concat(),
                2 => [&reply, mutator.pick(&seeds).as_bytes()].concat(),
                _ => mutator.damage(&reply),
            };
        }
        let reply = String::from_utf8_lossy(&reply).into_owned();
        let harness = TestHarness::new();
        // The second reply is for a first that asks for look-ups or is retried.
        harness.queue_steps([reply.clone(), deny.clone()]);
        let review = runtime.block_on(harness.run_review());
        assert_eq!(review.allows(), is_one_allow(&grammar, &reply) == Some(true), "{reply:?}");
        assert_eq!(harness.list_logged_reviews(), std::slice::from_ref(&review), "{reply:?}");
        review.allows()
    });
}
