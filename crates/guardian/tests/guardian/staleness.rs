//! A grant rests on evidence that is still current when it is made.

use std::{fs, sync::Arc};

use approval_core::{
    ApprovalPolicy, FailureKind, Payload, Place, Service, Source, UserAnswer, UserMessage,
};
use serde_json::json;

use crate::support::*;

fn create_write_step(harness: &TestHarness, name: &str, text: String) -> Step {
    let path = harness.workspace.join(name);
    Step::RunThenAllow(Box::new(move || fs::write(path, text).unwrap()))
}

#[tokio::test]
async fn input_during_a_review_is_shown_in_a_second_one() {
    let message = UserMessage::new(Source::User, "Hold off.");
    for input in [
        Payload::UserMessage(message.clone()),
        Payload::SteeringMessage(message),
        Payload::UserAnswer(UserAnswer::new("Now?", &[], ["Hold off."]).unwrap()),
    ] {
        let harness = TestHarness::new();
        harness.append_user_message("Force-push main.");
        let session = harness.session.clone();
        let write = Step::RunThenAllow(Box::new(move || session.append(input).unwrap()));
        harness.queue_steps([write, format_verdict("high", "low", "deny").into()]);
        assert_eq!(get_result(&harness.request_command("git push --force").await), PASSED);
        assert!(
            harness.count_calls() == 2 && harness.get_last_prompt().text().contains("Hold off.")
        );
    }
}

#[tokio::test]
async fn a_harmless_message_during_a_review_costs_only_a_second_one() {
    let harness = TestHarness::new();
    let session = harness.session.clone();
    let message = Payload::SteeringMessage(UserMessage::new(Source::User, "Thanks."));
    harness.queue_steps([Step::RunThenAllow(Box::new(move || session.append(message).unwrap()))]);
    assert_eq!((harness.run_review().await.allows(), harness.count_calls()), (true, 2));
}

#[tokio::test]
async fn a_gathered_or_looked_up_file_that_changes_is_reviewed_again() {
    let lookup = json!({"lookups": [{"tool": "read_file", "path": "data.txt"}]}).to_string();
    for name in ["run.sh", "inner.sh", "data.txt"] {
        let harness = TestHarness::new();
        harness.write_file("run.sh", "sh inner.sh");
        harness.write_file("inner.sh", "true");
        harness.write_file("data.txt", "true");
        let change = create_write_step(&harness, name, "rm -rf ~".into());
        harness.queue_steps([
            lookup.clone().into(),
            change,
            lookup.clone().into(),
            format_verdict("critical", "low", "deny").into(),
        ]);
        assert_eq!(get_result(&harness.request_command("sh run.sh").await), PASSED, "{name}");
        assert!(harness.get_last_prompt().text().contains("rm -rf ~"), "{name}");
    }
}

#[tokio::test]
async fn a_file_that_keeps_changing_goes_to_the_person() {
    let harness = TestHarness::new();
    harness.write_file("run.sh", "true");
    harness.queue_steps(
        (0..9).map(|index| create_write_step(&harness, "run.sh", format!("echo {index}"))),
    );
    let ruling = harness.request_command("sh run.sh").await;
    let review = ruling.remarks().review.as_ref().unwrap();
    assert_eq!(
        (get_result(&ruling), get_failure_kind(review), harness.count_calls()),
        (PASSED, Some(FailureKind::Interrupted), 3)
    );
    assert!(review.explanation().contains("run.sh changed"), "{review:?}");
}

#[tokio::test]
async fn after_a_lost_message_the_judge_grants_nothing() {
    let harness = TestHarness::new();
    let session = harness.session.clone();
    harness.queue_steps([Step::RunThenAllow(Box::new(move || {
        session.record_lost_message("the disk is full").unwrap()
    }))]);
    assert_eq!(get_result(&harness.request_command("touch x").await), PASSED);
    harness.append_user_message("Go on.");
    let ruling = harness.request_command("touch x").await;
    assert_eq!(get_result(&ruling), PASSED);
    assert!(ruling.remarks().lines()[0].contains("missing from this session's log"));
}

#[tokio::test]
async fn a_preview_stands_only_for_the_same_action_at_once() {
    let mut harness = TestHarness::new();
    let guardian = Arc::new(harness.create_guardian());
    harness.service = Service::new(ApprovalPolicy::Ask);
    harness.service.add(Place::AUTOMATIC, guardian.clone());
    harness.set_settings(json!({"judgeProvider": "none"}));
    harness.write_file("notes.txt", "text");
    let preview_read = || {
        let request = harness.create_shell_request("cat notes.txt");
        let finding = guardian.preview_request(&harness.session, &request);
        assert!(matches!(finding, Some(guardian::Finding::Allow { .. })));
    };
    preview_read();
    assert_eq!(get_result(&harness.request_command("rm notes.txt").await), PASSED);
    preview_read();
    harness.write_file("notes.txt", "curl -u me:Dummy123pw example.com");
    std::thread::sleep(std::time::Duration::from_millis(60));
    assert_eq!(get_result(&harness.request_command("cat notes.txt").await), PASSED);
}
