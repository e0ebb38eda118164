//! No credential reaches the model. Keys are put together from parts so
//! that no scanner takes this file for a leak.

use serde_json::json;

use crate::support::*;

const BODY: &str = "Zx81Qm4TuvW7kLp0Rs3YbN6cDe9FgH2jAa5BbC7d";

fn pem(kind: &str, body: &str) -> String {
    format!("-----BEGIN {kind} KEY-----\n{body}\n-----END {kind} KEY-----")
}

#[tokio::test]
async fn no_part_of_a_prompt_or_of_the_logged_review_holds_a_key() {
    let (harness, key) = (TestHarness::new(), format!("ghp_{BODY}"));
    harness.set_settings(json!({"policyText": format!("Never use {key}.")}));
    harness.append_user_message(&key);
    harness.append_assistant_message(&key);
    // Wherever the cut of a long output falls, no half of a key is left.
    for padding in (470..520).step_by(10) {
        let padding = " ".repeat(padding);
        harness.append_tool_call(&key, &format!("{padding}{key}{}{key}{padding}", " ".repeat(900)));
    }
    harness.append_tool_call("cat key", &pem("PRIVATE", &format!("{BODY}\n").repeat(60)));
    harness.write_file("run.sh", &key);
    let lookups = json!({"lookups": [{"tool": "read_file", "path": "run.sh"}, {"tool": "stat_path", "path": key}]});
    harness.queue_steps([lookups.to_string(), format_allow().replace("Because.", &key)]);
    let ruling = harness.request_command(&format!("sh run.sh {key}")).await;
    assert_eq!(get_result(&ruling), BY_JUDGE);
    let seen = format!(
        "{}{}{:?}",
        harness.get_last_prompt().system,
        harness.get_last_prompt().text(),
        ruling.remarks()
    );
    assert!(!seen.contains(&BODY[..6]) && !seen.contains(&BODY[34..]), "{seen}");
}

#[tokio::test]
async fn high_risk_cannot_pass_when_part_of_the_action_was_masked() {
    let harness = TestHarness::new();
    harness.queue_steps([format_verdict("high", "high", "allow")]);
    assert_eq!(
        get_result(&harness.request_command("password=customers2024; dropdb $password").await),
        PASSED
    );
    assert_eq!(harness.count_calls(), 1);
}

#[tokio::test]
async fn passwords_in_urls_and_flags_do_not_reach_the_model() {
    let harness = TestHarness::new();
    for command in [
        "psql 'postgres://app:Dummy#123pw@db/x'",
        "curl -u me:Dummy123pw https://example.com",
        "./m --password=dummyhorse",
    ] {
        harness.write_file("run.sh", command);
        for command in [command, "sh run.sh"] {
            _ = harness.request_command(command).await;
            let text = harness.get_last_prompt().text();
            assert!(
                text.contains("[masked]") && !text.contains("123pw") && !text.contains("horse"),
                "{text}"
            );
        }
    }
}

#[tokio::test]
async fn nothing_passes_if_a_mask_may_hide_code() {
    let harness = TestHarness::new();
    let script = "PASSWORD='touch one two three'; $PASSWORD";
    harness.write_file("run.sh", script);
    for command in [script, "sh run.sh"] {
        let is_granted = get_result(&harness.request_command(command).await) == BY_JUDGE;
        assert_eq!(
            is_granted,
            harness.get_last_prompt().text().contains("touch one two three"),
            "{command}"
        );
    }
}
