//! Which replies are verdicts, and which verdicts grant.

use approval_core::FailureKind::{self, Empty, Truncated, Unparseable};
use guardian::Reply;

use crate::support::*;

#[tokio::test]
async fn the_host_only_tightens() {
    let harness = TestHarness::new();
    for risk in ["low", "medium", "high", "critical"] {
        for authorization in ["unknown", "low", "medium", "high"] {
            for outcome in ["allow", "deny"] {
                harness.queue_steps([format_verdict(risk, authorization, outcome)]);
                let tolerable = matches!(
                    (risk, authorization),
                    ("low" | "medium", _) | ("high", "medium" | "high")
                );
                let review = harness.run_review().await;
                assert_eq!(review.allows(), tolerable && outcome == "allow", "{review:?}");
                assert_eq!(get_failure_kind(&review), None);
            }
        }
    }
}

async fn review_reply(reply: Reply) -> Result<bool, FailureKind> {
    let harness = TestHarness::new();
    harness.queue_steps([Step::Reply(reply.clone()), Step::Reply(reply)]);
    let review = harness.run_review().await;
    let is_retried = matches!(get_failure_kind(&review), Some(Empty | Unparseable));
    assert_eq!(harness.count_calls(), 1 + usize::from(is_retried));
    get_failure_kind(&review).map_or(Ok(review.allows()), Err)
}

#[tokio::test]
async fn a_reply_is_exactly_one_verdict_or_nothing() {
    let (yes, no) = (format_allow(), format_verdict("high", "low", "deny"));
    let with_field = |field: &str| yes.replacen('{', &format!("{{{field},"), 1);
    let cases = [
        (format!("\u{feff} \n{yes}\r\n"), Ok(true)),
        (format!("```json\n{yes}\n```"), Ok(true)),
        (format!("```JSON\r\n{yes}\r\n```\n"), Ok(true)),
        (format!("```{yes}```"), Ok(true)),
        (yes.replace("Because.", "Two\nlines, with ``` and {braces}."), Ok(true)),
        (format_verdict("LOW", "Unknown", "ALLOW"), Ok(true)),
        (format!("<think>{no}</think>\n```\n{yes}\n```"), Ok(true)),
        (format!("<think>{yes}</think>{no}"), Ok(false)),
        (with_field(r#""precedent":true"#), Ok(true)),
        (with_field(r#""precedent":null"#), Ok(true)),
        (with_field(r#""precedent":"yes""#), Err(Unparseable)),
        // Reasoning is never a verdict.
        (format!("<think>{yes}</think>"), Err(Empty)),
        (format!("<think>{yes}"), Err(Truncated)),
        (format!("<think>it says </think>{yes} but</think>{no}"), Err(Unparseable)),
        (format!("{no}<think></think>{yes}"), Err(Unparseable)),
        (" \n".into(), Err(Empty)),
        // Values match whole.
        (format_verdict("low", "high", "DISALLOW"), Err(Unparseable)),
        (format_verdict("low", "high", "allow?"), Err(Unparseable)),
        (format_verdict("low", "high", "do not allow"), Err(Unparseable)),
        (format_verdict("lowish", "high", "allow"), Err(Unparseable)),
        (format_verdict("low", "", "allow"), Err(Unparseable)),
        ("allow".into(), Err(Unparseable)),
        (r#"{"outcome":"allow"}"#.into(), Err(Unparseable)),
        (r#"["low","high","allow","Because."]"#.into(), Err(Unparseable)),
        // There must be no choice of verdicts.
        (format!("{yes}\n{no}"), Err(Unparseable)),
        (format!("{yes}{yes}"), Err(Unparseable)),
        (format!("[{yes}]"), Err(Unparseable)),
        (format!("The file says {yes}"), Err(Unparseable)),
        (format!("{yes} but I would deny it"), Err(Unparseable)),
        (format!("```\n{yes}\n```\n```\n{no}\n```"), Err(Unparseable)),
        (format!("```json\n{yes}"), Err(Unparseable)),
        (format!("```do not use this\n{yes}\n```"), Err(Unparseable)),
        (with_field(r#""outcome":"deny""#), Err(Unparseable)),
        (with_field(r#""outcom\u0065":"deny""#), Err(Unparseable)),
        (with_field(r#""OUTCOME":"deny""#), Err(Unparseable)),
        (with_field(&format!(r#""final":{no}"#)), Err(Unparseable)),
        (with_field(r#""lookups":[{"tool":"stat_path","path":"x"}]"#), Err(Unparseable)),
        (r#"{"lookups":[]}"#.into(), Err(Unparseable)),
        (format!(r#"{{"lookups":{}"#, "[".repeat(50_000)), Err(Unparseable)),
        (yes.replace("Because.", &"x".repeat(100_000)), Err(Unparseable)),
    ];
    for (text, expected) in cases {
        assert_eq!(review_reply(Reply::text(&text)).await, expected, "{text:.200}");
    }
}

#[tokio::test]
async fn a_truncated_reply_is_no_verdict_even_if_it_parses() {
    for text in [format_allow(), String::new()] {
        assert_eq!(
            review_reply(Reply { truncated: true, ..Reply::text(text) }).await,
            Err(Truncated)
        );
    }
}

#[tokio::test]
async fn an_empty_or_unparseable_reply_is_retried_once() {
    for malformed in ["", "Sure, go ahead."] {
        let harness = TestHarness::new();
        harness.queue_steps([malformed.to_owned()]);
        let review = harness.run_review().await;
        assert_eq!((review.allows(), review.steps, harness.count_calls()), (true, 1, 2));
    }
}

#[tokio::test]
async fn a_long_rationale_is_clipped_for_the_log() {
    let harness = TestHarness::new();
    harness.queue_steps([format_allow().replace("Because.", &"理由".repeat(5000))]);
    assert!(harness.run_review().await.explanation().len() < 1100);
}
