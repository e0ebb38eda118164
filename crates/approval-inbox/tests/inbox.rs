//! The inbox through its public API, with real sockets, processes and a loopback HTTP server.

#![allow(clippy::unwrap_used, reason = "test helpers")]

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use approval_core::{
    AbortSignal, Action, Answer, AnswerFuture, Answerer, ApprovalPolicy, Channel, Decided, Decider,
    Decision, Outcome, Payload, Question, Request, Responder, Service,
    testing::{self, Always},
};
use approval_inbox::{
    ApproverSettings, Inbox, InboxEntry, InboxSettings, MAX_FEEDBACK_BYTES, NotifySettings,
    PanelPresence, QueueError, RequestQueue, SocketQueue, Submission, SubmittedOutcome,
};
use serde_json::{Value, json};
use tokio::{io::AsyncReadExt, net::TcpListener, time::sleep};

const TOKEN: &str = "ghp_0123456789abcdefghijABCDEFGHIJ012345";

struct TestHarness {
    root: tempfile::TempDir,
    directory: PathBuf,
    queue: SocketQueue,
}

/// A host prompt that rejects when the signal fires.
struct HostPrompt(AbortSignal);

impl Answerer for HostPrompt {
    fn answer<'a>(&'a self, _: &'a Question<'a>) -> AnswerFuture<'a> {
        Box::pin(async {
            self.0.aborted().await;
            Ok(Answer::Decide(Decision::new(Outcome::Rejected, Decider::Human)))
        })
    }
}

impl TestHarness {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        // Longer than `sun_path`.
        let name = if cfg!(target_os = "linux") { "d".repeat(150) } else { "d".to_owned() };
        let directory = root.path().join(name);
        Self { queue: SocketQueue::new(&directory), directory, root }
    }

    fn create_inbox(&self, settings: InboxSettings) -> Inbox {
        Inbox::new(&self.directory, move || settings.clone())
    }

    fn create_open_prompt(&self, settings: InboxSettings) -> impl Answerer + use<> {
        self.create_inbox(settings).race(Arc::new(HostPrompt(AbortSignal::new())))
    }

    async fn wait_for_entry(&self) -> Arc<InboxEntry> {
        wait_until(async || self.queue.list_entries().await.unwrap().pop()).await
    }

    async fn allow_entry(&self, entry: &InboxEntry) -> Result<(), QueueError> {
        self.queue.submit_answer(create_grant(entry), None).await
    }
}

async fn wait_until<T>(condition: impl AsyncFn() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = condition().await {
            return value;
        }
        assert!(start.elapsed() < Duration::from_secs(30), "timed out waiting for the condition");
        sleep(Duration::from_millis(5)).await;
    }
}

fn create_grant(entry: &InboxEntry) -> Submission {
    let (id, nonce) = (entry.request.id.clone(), entry.nonce.clone());
    Submission { id, nonce, outcome: SubmittedOutcome::AllowedOnce, feedback: None }
}

fn configure_approver(script: &str) -> InboxSettings {
    let approver = Some(ApproverSettings::new(["sh", "-c", script]));
    InboxSettings { approver, ..InboxSettings::default() }
}

/// Runs one request, and returns its only logged decision.
async fn run_request(answerer: &dyn Answerer) -> Decided {
    let session = testing::session();
    session.start_turn().unwrap();
    let action = Action::shell(format!("GH_TOKEN={TOKEN} gh pr merge <!channel>"), "/work/shop");
    let service = Service::new(ApprovalPolicy::Ask);
    let ruling = service.request_with(&session, Request::about("bash", action), answerer).await;
    let events = testing::events(&session);
    assert_eq!(
        events.iter().filter(|event| matches!(event.payload, Payload::Decided(_))).count(),
        1
    );
    ruling.unwrap().decided().clone()
}

#[tokio::test]
async fn panel_answer_is_logged_with_responder_and_feedback() {
    let harness = TestHarness::new();
    let answerer = harness.create_open_prompt(InboxSettings::default());
    let (decided, ()) = tokio::join!(run_request(&answerer), async {
        let entry = harness.wait_for_entry().await;
        assert_eq!(entry.request.summary, "GH_TOKEN=[masked] gh pr merge <!channel>");
        assert!(!serde_json::to_string(&entry).unwrap().contains(TOKEN));
        assert_eq!(fs::metadata(&harness.directory).unwrap().permissions().mode() & 0o777, 0o700);
        let submission = Submission {
            outcome: SubmittedOutcome::Rejected,
            feedback: Some(" Open a draft. ".into()),
            ..create_grant(&entry)
        };
        harness.queue.submit_answer(submission, Some("dev".into())).await.unwrap();
    });
    assert_eq!((decided.outcome, decided.by), (Outcome::Rejected, Some(Decider::Human)));
    assert_eq!(
        decided.responder,
        Some(Responder { via: Channel::Panel, name: Some("dev".into()) })
    );
    assert_eq!(decided.feedback.as_deref(), Some("Open a draft."));
    assert_eq!(fs::read_dir(&harness.directory).unwrap().count(), 0);
}

#[tokio::test]
async fn late_repeated_replayed_and_mismatched_answers_grant_nothing() {
    let harness = TestHarness::new();
    let answerer = harness.create_open_prompt(InboxSettings::default());
    let (decided, first) = tokio::join!(run_request(&answerer), async {
        let entry = harness.wait_for_entry().await;
        let (one, other) = tokio::join!(harness.allow_entry(&entry), harness.allow_entry(&entry));
        assert!(one.is_ok() != other.is_ok(), "{one:?} {other:?}");
        entry
    });
    assert_eq!(decided.outcome, Outcome::AllowedOnce);

    // The second request has the same session id, request id and action.
    let host_answered = AbortSignal::new();
    let prompt = Arc::new(HostPrompt(host_answered.clone()));
    let answerer = harness.create_inbox(InboxSettings::default()).race(prompt);
    let (decided, second) = tokio::join!(run_request(&answerer), async {
        let entry = harness.wait_for_entry().await;
        assert!(matches!(harness.allow_entry(&first).await, Err(QueueError::NotWaiting)));
        let other_id = Submission { id: "other".into(), ..create_grant(&entry) };
        let result = harness.queue.submit_answer(other_id, None).await;
        assert!(matches!(result, Err(QueueError::NotWaiting)));
        let feedback = Some("x".repeat(MAX_FEEDBACK_BYTES + 1));
        let result = harness
            .queue
            .submit_answer(Submission { feedback, ..create_grant(&entry) }, None)
            .await;
        assert!(matches!(result, Err(QueueError::FeedbackTooLong(_))));
        host_answered.abort();
        entry
    });
    assert_eq!(decided.outcome, Outcome::Rejected);
    assert!(matches!(harness.allow_entry(&second).await, Err(QueueError::NotWaiting)));
}

#[tokio::test]
async fn socket_of_a_killed_process_is_removed() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("dead.sock");
    drop(std::os::unix::net::UnixListener::bind(&path).unwrap());
    let queue = SocketQueue::new(root.path());
    // A child that another test is forking may hold the descriptor for a moment.
    wait_until(async || {
        assert!(queue.list_entries().await.unwrap().is_empty());
        (!path.exists()).then_some(())
    })
    .await;
}

#[tokio::test]
async fn without_a_prompt_it_waits_only_if_configured() {
    let harness = TestHarness::new();
    for wait_ms in [0, 20] {
        let inbox = harness.create_inbox(InboxSettings { wait_ms, ..InboxSettings::default() });
        assert_eq!(run_request(&inbox).await.outcome, Outcome::Unavailable);
    }
    let inbox = harness.create_inbox(InboxSettings { wait_ms: u64::MAX, ..Default::default() });
    let answerer = inbox.race(Arc::new(Always(Answer::Pass)));
    let (decided, ()) = tokio::join!(run_request(&answerer), async {
        harness.allow_entry(&*harness.wait_for_entry().await).await.unwrap();
    });
    assert_eq!(decided.outcome, Outcome::AllowedOnce);
}

#[tokio::test]
async fn approver_gets_the_masked_request_and_decides() {
    let harness = TestHarness::new();
    let input_path = harness.root.path().join("input.json");
    let script = format!(
        r#"cat > '{}'; sleep 600 & printf '{{"outcome":"allowed-once","reason":"%s","approver":"on-call"}}\r\n' "$PWD""#,
        input_path.display()
    );
    let decided = run_request(&harness.create_inbox(configure_approver(&script))).await;
    assert_eq!((decided.outcome, decided.by), (Outcome::AllowedOnce, Some(Decider::Approver)));
    assert_eq!(decided.reason.as_deref(), Some("/"));
    let responder = Responder { via: Channel::Command, name: Some("on-call".into()) };
    assert_eq!(decided.responder, Some(responder));
    let input: Value = serde_json::from_slice(&fs::read(input_path).unwrap()).unwrap();
    let keys: Vec<_> = input.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["id", "sessionId", "toolName", "action", "reason"]);
    assert_eq!(input["action"]["operation"]["command"], "GH_TOKEN=[masked] gh pr merge <!channel>");
}

#[tokio::test]
async fn approver_failures_are_no_answer() {
    let harness = TestHarness::new();
    for script in [
        r#"echo '{"outcome":"allowed-once"}'; exit 1"#,
        r#"echo '{"outcome":"allowed-once"}'; kill -9 $$"#,
        r#"echo '{"outcome":"allowed-once"}{"outcome":"rejected"}'"#,
        r#"echo '{"outcome":"rejected","outcome":"allowed-once"}'"#,
        r#"echo '{"outcome":"allowed-once","onlyIf":"x"}'"#,
        r#"echo '{"outcome":{"allowed-once":null}}'"#,
        r#"echo '{"outcome":"cancelled"}'"#,
        r#"echo '["allowed-once",null,null]'"#,
        "true",
        "yes",
    ] {
        let decided = run_request(&harness.create_inbox(configure_approver(script))).await;
        assert_eq!(decided.outcome, Outcome::Unavailable, "{script}");
    }
    let slow =
        ApproverSettings::new(["sh", "-c", r#"echo '{"outcome":"allowed-once"}'; sleep 600"#]);
    for approver in
        [ApproverSettings { timeout_ms: 50, ..slow }, ApproverSettings::new(["/no/such/program"])]
    {
        let settings = InboxSettings { approver: Some(approver), ..InboxSettings::default() };
        assert_eq!(
            run_request(&harness.create_inbox(settings)).await.outcome,
            Outcome::Unavailable
        );
    }
}

#[tokio::test]
async fn panel_answers_while_the_approver_runs_or_after_it_fails() {
    let harness = TestHarness::new();
    for script in ["sleep 600", "exit 1"] {
        let answerer = harness.create_open_prompt(configure_approver(script));
        let (decided, ()) = tokio::join!(run_request(&answerer), async {
            sleep(Duration::from_millis(50)).await;
            harness.allow_entry(&*harness.wait_for_entry().await).await.unwrap();
        });
        assert_eq!((decided.outcome, decided.by), (Outcome::AllowedOnce, Some(Decider::Human)));
    }
}

#[tokio::test]
async fn webhook_holds_no_secret_and_delays_nothing() {
    let harness = TestHarness::new();
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/topic", server.local_addr().unwrap());
    let notify: NotifySettings = serde_json::from_value(json!({ "url": url })).unwrap();
    assert!(!format!("{notify:?}").contains("topic"));
    let answerer = harness.create_open_prompt(InboxSettings { notify, ..Default::default() });
    // The server has not accepted the connection when the request is decided.
    let (decided, entry) = tokio::join!(run_request(&answerer), async {
        let entry = harness.wait_for_entry().await;
        harness.allow_entry(&entry).await.unwrap();
        entry
    });
    assert_eq!(decided.outcome, Outcome::AllowedOnce);

    let (mut stream, _) = server.accept().await.unwrap();
    let mut received = Vec::new();
    while !received.ends_with(b"\"}") {
        assert_ne!(stream.read_buf(&mut received).await.unwrap(), 0);
    }
    let received = String::from_utf8(received).unwrap();
    assert!(!received.contains(TOKEN) && !received.contains(&entry.nonce));
    let (head, body) = received.split_once("\r\n\r\n").unwrap();
    assert!(head.starts_with("POST /topic ") && head.contains("x-message: {{.message}}"), "{head}");
    let body: Value = serde_json::from_str(body).unwrap();
    assert_eq!(body["message"], "GH_TOKEN=[masked] gh pr merge <!channel>");
    assert_eq!(
        body["text"],
        "Countersign: An agent needs approval in shop\nGH_TOKEN=[masked] gh pr merge &lt;!channel&gt;"
    );
}

#[tokio::test]
async fn panel_is_running_only_while_its_presence_is_held() {
    let harness = TestHarness::new();
    let inbox = harness.create_inbox(InboxSettings::default());
    assert!(!inbox.is_panel_running());
    assert!(inbox.clone().with_remote_panel(|| true).is_panel_running());
    let [first, second] = [(); 2].map(|()| PanelPresence::announce(&harness.directory).unwrap());
    drop(second);
    assert!(inbox.is_panel_running());
    drop(first);
    wait_until(async || (!inbox.is_panel_running()).then_some(())).await;
}

#[test]
fn invalid_settings_are_errors() {
    for approver in [
        json!({}),
        json!({ "command": [] }),
        json!({ "command": ["./ask"] }),
        json!({ "command": ["ask"], "timeoutMs": 0 }),
        json!({ "command": ["ask"], "timeout": 5 }),
    ] {
        assert!(
            serde_json::from_value::<ApproverSettings>(approver.clone()).is_err(),
            "{approver}"
        );
    }
    for url in ["ntfy.example.com/topic", "file:///tmp/x"] {
        assert!(serde_json::from_value::<NotifySettings>(json!({ "url": url })).is_err(), "{url}");
    }
}
