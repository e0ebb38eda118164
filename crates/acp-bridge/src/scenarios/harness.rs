//! A bridge whose two sides, judge, timers and worker threads are all controlled by the test.

use std::{mem, sync::Arc, time::Duration};

use agent_tools::Agent;
use approval_core::{
    AbortSignal, Answer, AnswerFuture, Answerer, ApprovalPolicy, Asked, Authorization, Decider,
    Decision, Event, Operation, Outcome, Payload, Place, Question, Request, RequestId, Review,
    ReviewResult, RiskLevel, Seq, Service, SessionId, Tokens, Verdict, VerdictOutcome,
};
use futures::{
    FutureExt,
    future::{self, BoxFuture},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use session_log::{MemoryStore, Store};

use crate::{
    bridge::{Bridge, Ports},
    host::{Config, Host, Notices},
    router::Input,
    wire::Side,
};

/// What the automatic answerer does.
#[derive(Clone, Copy, Default)]
pub enum Judge {
    /// Grants whatever it is shown, so that only the bridge can prevent a grant.
    #[default]
    Allows,
    Denies,
    Absent,
    /// Allows once [`TestHarness::finish_review`] is called.
    Waits,
}

type Worker = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub struct TestEnvironment {
    pub judge: Mutex<Judge>,
    pub auto_off: Mutex<Option<String>>,
    pub models: Mutex<Vec<String>>,
    /// A command that the agent's own rules ask about.
    pub agent_rule: Mutex<Option<String>>,
    /// Answers every request that races the editor's prompt, once it is set.
    pub remote_decision: Arc<Mutex<Option<Decision>>>,
    /// Store calls that have been requested and not started.
    pub workers: Mutex<Vec<Worker>>,
    /// What the automatic answerer was shown.
    requests: Mutex<Vec<(RequestId, Request)>>,
    review_finished: AbortSignal,
    timers_expired: AbortSignal,
    to_client: Mutex<Vec<u8>>,
    to_agent: Mutex<Vec<u8>>,
    tasks: Mutex<Vec<BoxFuture<'static, ()>>>,
}

impl Ports for TestEnvironment {
    fn queue_output(&self, to: Side, lines: &mut Vec<u8>, _: bool) {
        if to == Side::Client { &self.to_client } else { &self.to_agent }.lock().append(lines);
    }

    fn deliver_output(&self, _: bool) {}

    fn spawn_task(&self, task: BoxFuture<'static, ()>) {
        self.tasks.lock().push(task);
    }

    fn spawn_worker(&self, worker: Worker) {
        self.workers.lock().push(worker);
    }

    fn sleep(&self, _: Duration) -> BoxFuture<'static, ()> {
        let expired = self.timers_expired.clone();
        Box::pin(async move { expired.aborted().await })
    }
}

impl Host for TestEnvironment {
    fn auto_off(&self) -> Option<String> {
        self.auto_off.lock().clone()
    }

    fn session_uses(&self, _: &SessionId, model: &str) {
        self.models.lock().push(model.into());
    }

    fn apply_agent_rules(&self, agent: Agent, request: &mut Request) {
        let summary = request.action.as_ref().map(|action| action.summary());
        if let Some(rule) =
            self.agent_rule.lock().as_ref().filter(|rule| Some(*rule) == summary.as_ref())
        {
            request.person_only = Some(format!("{agent:?} asks about `{rule}`"));
        }
    }

    fn wrap_editor_prompt(&self, editor: Arc<dyn Answerer>) -> Arc<dyn Answerer> {
        Arc::new(RemoteAnswerer { editor, decision: self.remote_decision.clone() })
    }
}

/// Races the editor's prompt, and wins a tie. The harness polls every task, so it needs no waker.
struct RemoteAnswerer {
    editor: Arc<dyn Answerer>,
    decision: Arc<Mutex<Option<Decision>>>,
}

impl Answerer for RemoteAnswerer {
    fn answer<'a>(&'a self, question: &'a Question<'a>) -> AnswerFuture<'a> {
        let mut editor = self.editor.answer(question);
        Box::pin(future::poll_fn(move |context| match self.decision.lock().clone() {
            Some(decision) => Ok(Answer::Decide(decision)).into(),
            None => editor.poll_unpin(context),
        }))
    }
}

impl Answerer for TestEnvironment {
    fn answer<'a>(&'a self, question: &'a Question<'a>) -> AnswerFuture<'a> {
        let judge = *self.judge.lock();
        self.requests.lock().push((question.id().clone(), question.request().clone()));
        Box::pin(async move {
            match judge {
                Judge::Allows => {}
                Judge::Absent => return Ok(Answer::Pass),
                Judge::Waits => {
                    question.start_review("some-model")?;
                    let finished = self.review_finished.aborted().boxed();
                    future::select(finished, question.handed_over().boxed()).await;
                }
                Judge::Denies => {
                    let verdict = Verdict {
                        risk_level: RiskLevel::High,
                        user_authorization: Authorization::Low,
                        outcome: VerdictOutcome::Deny,
                        rationale: "Too risky.".into(),
                        precedent: false,
                    };
                    question.record_review(Review {
                        id: question.id().clone(),
                        result: ReviewResult::Judged { verdict, overruled: None },
                        steps: 3,
                        model: "some-model".into(),
                        duration_ms: 0,
                        tokens: Tokens::default(),
                        lookups: Vec::new(),
                    })?;
                    return Ok(Answer::Pass);
                }
            }
            Ok(Answer::Decide(Decision::new(Outcome::AllowedOnce, Decider::Judge)))
        })
    }
}

/// What each side received.
#[derive(Debug, Default, PartialEq)]
pub struct Output {
    pub client: String,
    pub agent: String,
}

impl Output {
    pub fn parse_client_messages(&self) -> Vec<Value> {
        self.client.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn parse_agent_messages(&self) -> Vec<Value> {
        self.agent.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The option of each answer that the agent received, or `cancelled`.
    pub fn list_answers(&self) -> Vec<String> {
        let parse_answer = |response: Value| {
            let outcome = &response["result"]["outcome"];
            outcome["optionId"].as_str().or(outcome["outcome"].as_str()).map(str::to_owned)
        };
        self.parse_agent_messages().into_iter().filter_map(parse_answer).collect()
    }

    pub fn asks_person(&self) -> bool {
        self.client.contains("permission\"")
    }
}

pub struct TestHarness {
    pub environment: Arc<TestEnvironment>,
    pub store: Arc<dyn Store>,
    pub notices: Notices,
    pub bridge: Arc<Bridge>,
}

impl TestHarness {
    pub fn with_store(store: Arc<dyn Store>, default_policy: ApprovalPolicy) -> Self {
        let (environment, notices) = (Arc::<TestEnvironment>::default(), Notices::default());
        let service = Service::new(default_policy);
        service.add(Place::AUTOMATIC, environment.clone());
        let config = Config {
            service: Arc::new(service),
            store: store.clone(),
            host: environment.clone(),
            notices: notices.clone(),
            agent_name: "fake".into(),
            agent_folder: "/started".into(),
        };
        Self { bridge: Bridge::new(config, environment.clone()), environment, store, notices }
    }

    pub fn uninitialized() -> Self {
        Self::with_store(Arc::new(MemoryStore::new()), ApprovalPolicy::Ask)
    }

    /// In the middle of a turn of session `s`, in `/w`.
    pub fn for_agent(agent: &str) -> Self {
        let harness = Self::uninitialized().initialize_as(agent);
        harness.open_session("session/new", "s");
        harness.send_prompt("s", "Do it.");
        harness
    }

    pub fn new() -> Self {
        Self::for_agent("fake")
    }

    pub fn initialize_as(self, agent: &str) -> Self {
        let result = json!({ "agentInfo": { "name": agent } });
        self.exchange_messages("initialize", json!({ "protocolVersion": 1 }), result);
        self
    }

    pub fn shut_down(&self) {
        for input in [Input::Disconnected(Side::Agent), Input::ShutDown] {
            self.bridge.handle_input(input);
            self.run_workers_and_tasks();
        }
    }

    /// Another proxy on the same logs, once this one has ended.
    pub fn restart(self, default_policy: ApprovalPolicy) -> Self {
        self.shut_down();
        Self::with_store(self.store, default_policy)
    }

    pub fn with_judge(self, judge: Judge) -> Self {
        *self.environment.judge.lock() = judge;
        self
    }

    /// Polls each task once, and returns whether any finished.
    pub fn poll_tasks(&self) -> bool {
        let mut tasks = mem::take(&mut *self.environment.tasks.lock());
        let task_count = tasks.len();
        tasks.retain_mut(|task| task.now_or_never().is_none());
        let has_progressed = tasks.len() < task_count;
        self.environment.tasks.lock().splice(..0, tasks);
        has_progressed
    }

    fn run_workers_and_tasks(&self) {
        loop {
            let workers = mem::take(&mut *self.environment.workers.lock());
            workers.into_iter().for_each(|worker| worker());
            if !self.poll_tasks() && self.environment.workers.lock().is_empty() {
                return;
            }
        }
    }

    /// Runs all that can run, and takes the output.
    pub fn run_until_idle(&self) -> Output {
        self.run_workers_and_tasks();
        self.take_output()
    }

    pub fn take_output(&self) -> Output {
        let take_text = |bytes: &Mutex<Vec<u8>>| {
            String::from_utf8_lossy(&mem::take(&mut *bytes.lock())).into_owned()
        };
        let TestEnvironment { to_client, to_agent, .. } = &*self.environment;
        Output { client: take_text(to_client), agent: take_text(to_agent) }
    }

    /// Lets [`Judge::Waits`] answer at its next poll.
    pub fn release_judge(&self) {
        self.environment.review_finished.abort();
    }

    pub fn finish_review(&self) -> Output {
        self.release_judge();
        self.run_until_idle()
    }

    pub fn expire_timers(&self) -> Output {
        self.environment.timers_expired.abort();
        self.run_until_idle()
    }

    /// Routes `line`, and runs no store call or task.
    pub fn route_line(&self, from: Side, line: impl ToString) {
        self.bridge.handle_input(Input::Lines(from, format!("{}\n", line.to_string()).as_bytes()));
    }

    pub fn send_line(&self, from: Side, line: impl ToString) -> Output {
        self.route_line(from, line);
        self.run_until_idle()
    }

    pub fn send_from_agent(&self, line: impl ToString) -> Output {
        self.send_line(Side::Agent, line)
    }

    pub fn send_from_client(&self, line: impl ToString) -> Output {
        self.send_line(Side::Client, line)
    }

    /// A request of the client's and the agent's response. Returns the `result` that the client received.
    pub fn exchange_messages(&self, method: &str, params: Value, result: Value) -> Value {
        self.send_from_client(build_request("x", method, params));
        let messages = self.send_from_agent(build_response("x", result)).parse_client_messages();
        messages.into_iter().find(|message| message["id"] == "x").unwrap()["result"].take()
    }

    pub fn open_session(&self, method: &str, session: &str) -> Value {
        let params = json!({ "sessionId": session, "cwd": "/w" });
        self.exchange_messages(method, params, json!({ "sessionId": session }))
    }

    pub fn send_prompt(&self, session: &str, text: &str) -> Output {
        self.send_from_client(build_prompt(session, text))
    }

    pub fn end_turn(&self, session: &str) -> Output {
        self.send_from_agent(build_response(session, json!({ "stopReason": "end_turn" })))
    }

    pub fn select_mode(&self, session: &str, value: &str) -> Output {
        let params = json!({ "sessionId": session, "configId": "countersign", "value": value });
        self.send_from_client(build_request("set", "session/set_config_option", params))
    }

    /// The last request that the automatic answerer was shown.
    pub fn last_request(&self) -> Request {
        self.environment.requests.lock().last().unwrap().1.clone()
    }

    pub fn read_events(&self, log: &str) -> Vec<Event> {
        self.store.read_events(&log.into(), Seq(0), usize::MAX).unwrap()
    }

    pub fn list_event_names(&self, log: &str) -> Vec<String> {
        self.read_events(log).iter().map(|event| event.payload.name().to_owned()).collect()
    }

    pub fn list_asked(&self, log: &str) -> Vec<Asked> {
        let to_asked = |event: Event| match event.payload {
            Payload::Asked(asked) => Some(asked),
            _ => None,
        };
        self.read_events(log).into_iter().filter_map(to_asked).collect()
    }

    /// Each decision, as `OUTCOME by DECIDER`.
    pub fn list_decisions(&self, log: &str) -> Vec<String> {
        let format_decision = |event: Event| match event.payload {
            Payload::Decided(decided) => Some(format!("{} by {}", decided.outcome, decided.by?)),
            _ => None,
        };
        self.read_events(log).into_iter().filter_map(format_decision).collect()
    }

    /// Each request in one line: what it would do and where, then why only a person may grant it.
    pub fn format_requests(&self, log: &str) -> Vec<String> {
        let requests = self.environment.requests.lock();
        let format_request = |asked: Asked| {
            let request = requests.iter().rfind(|(id, _)| *id == asked.id);
            let blocker = request.and_then(|(_, request)| request.person_only.as_ref());
            let action = asked.action.as_ref().map(format_action);
            let parts = action.into_iter().chain(blocker.map(|blocker| format!("[{blocker}]")));
            parts.collect::<Vec<_>>().join(" ")
        };
        self.list_asked(log).into_iter().map(format_request).collect()
    }
}

pub fn format_action(action: &approval_core::Action) -> String {
    let summary = match (&action.operation, &action.category) {
        (Operation::Other, Some(category)) => json!(category).to_string(),
        (Operation::Other, None) => "other".to_owned(),
        _ => action.summary(),
    };
    let directories = action.directory.candidates().map_or("?".into(), |paths| {
        paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(" | ")
    });
    let sandbox = if action.leaves_sandbox { " unsandboxed" } else { "" };
    format!("{summary} @ {directories}{sandbox}")
}

pub fn build_request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "method": method, "params": params })
}

pub fn build_notification(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": method, "params": params })
}

pub fn build_response(id: impl Into<Value>, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "result": result })
}

pub fn build_update(session: &str, update: Value) -> Value {
    build_notification("session/update", json!({ "sessionId": session, "update": update }))
}

/// The prompt's id is the session's.
pub fn build_prompt(session: &str, text: &str) -> Value {
    let params = json!({ "sessionId": session, "prompt": [{ "type": "text", "text": text }] });
    build_request(session, "session/prompt", params)
}

pub fn build_choice(id: impl Into<Value>, option: &str) -> Value {
    build_response(id, json!({ "outcome": { "outcome": "selected", "optionId": option } }))
}

/// The options are in an order in which position would mislead.
pub fn build_permission_request(id: u32, session: &str, tool_call: Value) -> Value {
    let options = [
        ("always", "allow_always"),
        ("no-more", "reject_always"),
        ("no", "reject_once"),
        ("once", "allow_once"),
    ];
    let options = options.map(|(id, kind)| json!({ "optionId": id, "name": id, "kind": kind }));
    let params = json!({ "sessionId": session, "toolCall": tool_call, "options": options });
    build_request(id, "session/request_permission", params)
}

pub fn build_shell_request(id: u32, session: &str) -> Value {
    let call = json!({
        "toolCallId": format!("c{id}"), "title": "ls", "kind": "execute", "rawInput": { "command": "ls" },
    });
    build_permission_request(id, session, call)
}
