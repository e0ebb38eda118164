//! A guardian, a scripted model, a session and a workspace.

use std::{
    collections::VecDeque,
    fs, future,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use approval_core::{
    Action, Ambient, ApprovalPolicy, AssistantMessage, Block, Decider, FailureKind, Header,
    MemoryJournal, Outcome, Payload, Place, Request, RequestId, Review, ReviewResult, Ruling,
    Service, Session, Source, State, Strictness, Timestamp, ToolCall, ToolResult, UserMessage,
    testing::{self, Counting},
};
use guardian::{
    Current, Guardian, Model, ModelError, ModelFuture, Prompt, Reply, Settings, Surroundings,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{sync::Notify, time::Instant};

pub fn format_verdict(risk: &str, authorization: &str, outcome: &str) -> String {
    json!({"risk_level": risk, "user_authorization": authorization, "outcome": outcome, "rationale": "Because."})
        .to_string()
}

pub fn format_allow() -> String {
    format_verdict("low", "unknown", "allow")
}

pub fn add_precedent(verdict: &str) -> String {
    verdict.replacen('{', r#"{"precedent":true,"#, 1)
}

pub enum Step {
    Reply(Reply),
    Fail(ModelError),
    /// Runs something, then allows.
    RunThenAllow(Box<dyn FnOnce() + Send>),
    Hang,
}

impl From<String> for Step {
    fn from(text: String) -> Self {
        Self::Reply(Reply::text(text))
    }
}

pub fn create_busy_step(wait: Duration) -> Step {
    Step::Fail(ModelError::new(FailureKind::Provider, "busy").retry_after(wait))
}

/// Follows its script, and allows once that has run out.
#[derive(Default)]
pub struct ScriptedModel {
    script: Mutex<VecDeque<Step>>,
    pub prompts: Mutex<Vec<Prompt>>,
    pub called: Notify,
    /// Whether its default verdict sets a precedent.
    pub sets_precedents: AtomicBool,
}

impl Model for ScriptedModel {
    fn name(&self) -> String {
        "scripted".to_owned()
    }

    fn complete<'a>(&'a self, prompt: &'a Prompt) -> ModelFuture<'a> {
        self.prompts.lock().push(prompt.clone());
        self.called.notify_one();
        let default_verdict = match self.sets_precedents.load(Ordering::Relaxed) {
            true => add_precedent(&format_allow()),
            false => format_allow(),
        };
        let step = self.script.lock().pop_front().unwrap_or_else(|| default_verdict.clone().into());
        Box::pin(async move {
            match step {
                Step::Reply(reply) => Ok(reply),
                Step::Fail(error) => Err(error),
                Step::RunThenAllow(callback) => {
                    callback();
                    Ok(Reply::text(default_verdict))
                }
                Step::Hang => future::pending().await,
            }
        })
    }
}

/// Tokio's clock, which a test can pause.
struct Clock(Instant, Counting);

impl Ambient for Clock {
    fn now(&self) -> Timestamp {
        Timestamp(self.0.elapsed().as_millis().try_into().unwrap())
    }

    fn fresh_id(&self) -> RequestId {
        self.1.fresh_id()
    }
}

/// The workspace is `project` in the home directory, and holds `notes.txt`. There is no person.
pub struct TestHarness {
    _directory: TempDir,
    pub home: PathBuf,
    pub workspace: PathBuf,
    pub current: Arc<Mutex<Current>>,
    pub model: Arc<ScriptedModel>,
    pub service: Service,
    pub session: Session,
}

impl TestHarness {
    pub fn new() -> Self {
        Self::with_header(|_| {})
    }

    pub fn with_header(change: impl FnOnce(&mut Header)) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let home = directory.path().canonicalize().unwrap();
        let mut header = Header::new("test".into(), Timestamp(0));
        change(&mut header);
        let state = State::new(&header, Strictness::Strict);
        let clock = Arc::new(Clock(Instant::now(), Counting::default()));
        let mut harness = Self {
            _directory: directory,
            workspace: home.join("project"),
            home,
            current: Arc::default(),
            model: Arc::default(),
            service: Service::new(ApprovalPolicy::Ask),
            session: Session::new(header, state, Box::new(MemoryJournal::default()), clock),
        };
        harness.restart_guardian();
        harness.write_file("notes.txt", "alpha\n");
        harness.session.start_turn().unwrap();
        harness
    }

    /// A guardian with no lent model.
    pub fn create_guardian(&self) -> Guardian {
        let current = self.current.clone();
        Guardian::new(move || current.lock().clone(), self.create_surroundings())
    }

    pub fn create_surroundings(&self) -> Surroundings {
        Surroundings {
            home: Some(self.home.clone()),
            own_paths: vec![self.workspace.join("state")],
            git_config: vec![self.home.join(".gitconfig")],
            search_path: vec!["/usr/bin".into(), "/bin".into()],
            ..Surroundings::default()
        }
    }

    /// Replaces the guardian, as a new process would.
    pub fn restart_guardian(&mut self) {
        let guardian = self.create_guardian();
        guardian.lend_model(self.model.clone());
        self.service = Service::new(ApprovalPolicy::Ask);
        self.service.add(Place::AUTOMATIC, Arc::new(guardian));
    }

    pub fn set_settings(&self, auto_approval: Value) {
        *self.current.lock() = create_settings(auto_approval);
    }

    pub fn queue_steps(&self, steps: impl IntoIterator<Item = impl Into<Step>>) {
        self.model.script.lock().extend(steps.into_iter().map(Into::into));
    }

    pub fn write_file(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.workspace.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn create_shell_request(&self, command: &str) -> Request {
        Request::about("bash", Action::shell(command, &self.workspace))
    }

    pub async fn send_request(&self, request: Request) -> Ruling {
        self.service.request(&self.session, request).await.unwrap()
    }

    pub async fn request_command(&self, command: &str) -> Ruling {
        self.send_request(self.create_shell_request(command)).await
    }

    /// The review of a command that the screen leaves to the judge.
    pub async fn run_review(&self) -> Review {
        let ruling = self.request_command("touch made.txt").await;
        let review = ruling.remarks().review.clone().unwrap();
        assert_eq!(get_result(&ruling), if review.allows() { BY_JUDGE } else { PASSED });
        review
    }

    pub fn count_calls(&self) -> usize {
        self.model.prompts.lock().len()
    }

    pub fn get_last_prompt(&self) -> Prompt {
        self.model.prompts.lock().last().cloned().unwrap()
    }

    /// The records in one frame of the last prompt.
    pub fn parse_frame(&self, frame: &str) -> Vec<Value> {
        let (start, end) = (format!(">>> {frame} START"), format!(">>> {frame} END"));
        let text = self.get_last_prompt().text();
        let inside = text.lines().skip_while(|line| *line != start).skip(1);
        inside
            .take_while(|line| *line != end)
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub fn list_logged_reviews(&self) -> Vec<Review> {
        let reviews =
            testing::events(&self.session).into_iter().filter_map(|event| match event.payload {
                Payload::Review(review) => Some(review),
                _ => None,
            });
        reviews.collect()
    }

    pub fn append_message(&self, source: Source, text: &str) {
        self.session.append(Payload::UserMessage(UserMessage::new(source, text))).unwrap();
    }

    pub fn append_user_message(&self, text: &str) {
        self.append_message(Source::User, text);
    }

    pub fn append_assistant_message(&self, text: &str) {
        let message = AssistantMessage { content: vec![Block::text(text)] };
        self.session.append(Payload::AssistantMessage(message)).unwrap();
    }

    pub fn append_tool_call(&self, arguments: &str, output: &str) {
        let call =
            ToolCall { call_id: "c".into(), name: "bash".into(), arguments: arguments.into() };
        let result =
            ToolResult { call_id: "c".into(), content: vec![Block::text(output)], is_error: false };
        self.session
            .append_all(vec![Payload::ToolCall(call), Payload::ToolResult(result)])
            .unwrap();
    }
}

pub fn create_settings(auto_approval: Value) -> Current {
    let auto_approval = serde_json::from_value(auto_approval).unwrap();
    Settings { auto_approval, ..Settings::default() }.into()
}

pub type RequestResult = (Outcome, Decider);
pub const BY_JUDGE: RequestResult = (Outcome::AllowedOnce, Decider::Judge);
pub const DENIED: RequestResult = (Outcome::Rejected, Decider::Rule);
/// The guardian passed, and nobody was there.
pub const PASSED: RequestResult = (Outcome::Unavailable, Decider::Nobody);

pub fn get_result(ruling: &Ruling) -> RequestResult {
    // A guardian that failed would end the request in the same way, without the person's turn.
    if ruling.outcome() == Outcome::Unavailable {
        assert_eq!(ruling.decided().reason.as_deref(), Some("no answerer took the request"));
    }
    (ruling.outcome(), ruling.decided().by.unwrap())
}

pub fn get_failure_kind(review: &Review) -> Option<FailureKind> {
    match &review.result {
        ReviewResult::Failed { failure } => Some(failure.kind),
        ReviewResult::Judged { .. } => None,
    }
}
