//! Deadlines, retries and the circuit breaker, on a paused clock.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use approval_core::{Action, ApprovalPolicy, Decider, FailureKind, Request, Service};
use futures::executor::block_on;
use guardian::ModelError;
use serde_json::json;
use tokio::time;

use crate::support::*;

fn create_outage() -> Step {
    Step::Fail(ModelError::new(FailureKind::Provider, "it is down"))
}

#[tokio::test(start_paused = true)]
async fn one_deadline_covers_waiting_and_retries() {
    let harness = TestHarness::new();
    harness.queue_steps([create_busy_step(Duration::from_secs(60)), Step::Hang]);
    let review = harness.run_review().await;
    assert_eq!(
        (get_failure_kind(&review), review.duration_ms),
        (Some(FailureKind::Timeout), 90_000)
    );
    assert!(review.explanation().ends_with("busy"), "{review:?}");
}

#[tokio::test(start_paused = true)]
async fn retries_back_off_or_wait_as_long_as_asked() {
    let seconds = Duration::from_secs;
    for (script, allowed, calls, ms) in [
        (vec![create_busy_step(seconds(0)), create_busy_step(seconds(0))], true, 3, 600),
        (vec![create_busy_step(seconds(7))], true, 2, 7000),
        (
            vec![
                create_busy_step(seconds(0)),
                create_busy_step(seconds(0)),
                create_busy_step(seconds(0)),
            ],
            false,
            3,
            600,
        ),
        // The person is asked at once if the wait would outlast the deadline.
        (vec![create_busy_step(seconds(90))], false, 1, 0),
        (vec![create_busy_step(Duration::MAX)], false, 1, 0),
        (vec![create_outage()], false, 1, 0),
    ] {
        let harness = TestHarness::new();
        harness.queue_steps(script);
        let review = harness.run_review().await;
        assert_eq!(
            (review.allows(), harness.count_calls(), review.duration_ms),
            (allowed, calls, ms)
        );
        assert_eq!(review.steps, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn three_failures_open_the_circuit_breaker_for_a_minute_also_across_processes() {
    let mut harness = TestHarness::new();
    harness.queue_steps([
        create_outage(),
        create_outage(),
        format_verdict("high", "low", "deny").into(),
    ]);
    harness.queue_steps([create_outage(), create_outage(), create_outage(), create_outage()]);
    for calls in 1..=6 {
        harness.run_review().await;
        assert_eq!(harness.count_calls(), calls);
    }
    harness.restart_guardian();
    time::advance(Duration::from_secs(59)).await;
    let skipped = harness.run_review().await;
    assert_eq!(
        (get_failure_kind(&skipped), harness.count_calls()),
        (Some(FailureKind::Resting), 6)
    );
    assert_eq!(
        skipped.explanation(),
        "the judge is skipped for 1 s more, after 3 failures in a row; the last: it is down"
    );
    time::advance(Duration::from_secs(1)).await;
    assert_eq!(get_failure_kind(&harness.run_review().await), Some(FailureKind::Provider));
    assert_eq!(get_failure_kind(&harness.run_review().await), Some(FailureKind::Resting));
    time::advance(Duration::from_secs(60)).await;
    assert!(harness.run_review().await.allows());
}

#[tokio::test(start_paused = true)]
async fn new_settings_close_the_circuit_breaker() {
    let harness = TestHarness::new();
    harness.queue_steps([create_outage(), create_outage(), create_outage()]);
    for _ in 0..4 {
        assert!(!harness.run_review().await.allows());
    }
    harness.set_settings(json!({"timeoutMs": 5000}));
    assert!(harness.run_review().await.allows());
}

#[tokio::test(start_paused = true)]
async fn switching_auto_off_in_the_settings_ends_a_slow_review() {
    let harness = TestHarness::new();
    harness.queue_steps([Step::Hang]);
    let (review, ()) = tokio::join!(harness.run_review(), async {
        harness.model.called.notified().await;
        harness.set_settings(json!({"enabled": false}));
    });
    assert_eq!(
        (get_failure_kind(&review), review.duration_ms),
        (Some(FailureKind::Interrupted), 500)
    );
}

#[test]
fn without_tokio_a_review_starts_its_own_runtime_and_only_then_gets_its_model() {
    let harness = TestHarness::new();
    let (model, start_count) = (harness.model.clone(), Arc::new(AtomicUsize::new(0)));
    let counters = [start_count.clone(), start_count.clone()];
    let [on_start, on_lend] = counters.map(|count| move || count.fetch_add(1, Ordering::Relaxed));
    let guardian = harness.create_guardian().on_review_start(move || {
        tokio::runtime::Handle::current();
        on_start();
    });
    guardian.lend_model_with(move || (on_lend() == 0).then_some(model as _));
    let service = Service::new(ApprovalPolicy::Ask);
    let request = |command| {
        block_on(service.request_with(
            &harness.session,
            harness.create_shell_request(command),
            &guardian,
        ))
        .unwrap()
    };

    assert_eq!(request("cat notes.txt").decided().by, Some(Decider::Screen));
    assert_eq!(start_count.load(Ordering::Relaxed), 0);
    // The retry needs a timer.
    harness.queue_steps([create_busy_step(Duration::ZERO)]);
    assert_eq!(get_result(&request("touch x")), BY_JUDGE);
    assert_eq!(start_count.load(Ordering::Relaxed), 2);
}

#[tokio::test]
async fn a_model_that_panics_or_uses_a_tool_leaves_the_request_to_the_person() {
    let harness = TestHarness::new();
    let activity = Step::Fail(ModelError::new(FailureKind::ToolActivity, "it ran bash"));
    harness.queue_steps([Step::RunThenAllow(Box::new(|| panic!("a bug"))), activity]);
    assert_eq!(get_failure_kind(&harness.run_review().await), Some(FailureKind::Provider));
    assert_eq!(get_failure_kind(&harness.run_review().await), Some(FailureKind::ToolActivity));
}

#[tokio::test]
async fn an_action_is_shown_whole_or_not_at_all() {
    let harness = TestHarness::new();
    let create_write = |size: usize| {
        let content = format!("{0}MIDDLE{0}", "é ".repeat(size / 6));
        let action = Action::shell("touch x", &harness.workspace);
        let action =
            Action { arguments: json!({"content": content}), leaves_sandbox: true, ..action };
        (content, Request { reason: Some("a reason".into()), ..Request::about("write", action) })
    };
    // Being too large is no failure of the model's, so it never opens the circuit breaker.
    for _ in 0..4 {
        let review =
            harness.send_request(create_write(100 << 10).1).await.remarks().review.clone().unwrap();
        assert_eq!(
            (get_failure_kind(&review), harness.count_calls()),
            (Some(FailureKind::TooLarge), 0)
        );
    }
    let (content, request) = create_write(90 << 10);
    assert_eq!(get_result(&harness.send_request(request).await), BY_JUDGE);
    let shown = json!({
        "tool": "write",
        "operation": {"kind": "shell", "command": "touch x"},
        "arguments": {"content": content},
        "reason": "a reason",
        "directory": {"known": harness.workspace},
        "workspace": harness.workspace,
        "leaves_sandbox": true,
    });
    assert!(harness.parse_frame("ACTION") == [shown]);
}
