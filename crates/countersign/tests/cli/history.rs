//! Writes logs in the documented format, so that a test can stop a request at any step.

use std::{
    cell::{Cell, RefCell},
    fs::{self, File},
    io::Write,
    path::PathBuf,
    rc::Rc,
};

use approval_core::Action;
use serde_json::{Value, json};
use session_log::JsonlStore;
use twox_hash::XxHash3_64;

use crate::support::Sandbox;

/// 2024-01-01 00:00:00 UTC.
pub const START_TIME: i64 = 1_704_067_200_000;

pub struct LogFixture {
    pub store: JsonlStore,
    /// The time of the next line. Each is a second after the last.
    clock: Rc<Cell<i64>>,
    workspace: PathBuf,
}

/// A log that is live until this is dropped.
pub struct Session {
    file: File,
    clock: Rc<Cell<i64>>,
    workspace: PathBuf,
    sum: Cell<u64>,
    events: RefCell<Vec<Value>>,
}

/// A request that has been asked.
pub struct PendingRequest<'a> {
    session: &'a Session,
    pub id: String,
}

impl Session {
    pub fn log_event(&self, kind: &str, data: Value) {
        let (seq, time) = (self.events.borrow().len(), self.clock.replace(self.clock.get() + 1000));
        self.append_event(json!({ "type": kind, "seq": seq, "time": time, "data": data }));
    }

    fn append_event(&self, event: Value) {
        self.write_line(&event);
        self.events.borrow_mut().push(event);
    }

    fn write_line(&self, line: &Value) {
        let text = line.to_string();
        let body = text.strip_suffix('}').unwrap();
        self.sum.set(XxHash3_64::oneshot_with_seed(self.sum.get(), body.as_bytes()));
        let sealed = format!("{body},\"sum\":\"{:016x}\"}}\n", self.sum.get());
        (&self.file).write_all(sealed.as_bytes()).unwrap();
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Closing is not enough: a child that another test is starting shares the open file.
        self.file.unlock().unwrap();
    }
}

impl LogFixture {
    pub fn new(sandbox: &Sandbox) -> Self {
        Self {
            store: JsonlStore::new(sandbox.home.join("sessions")),
            clock: Rc::new(START_TIME.into()),
            workspace: "/code/shop".into(),
        }
    }

    /// The screen, which confirms a suggested rule, needs a workspace that exists.
    pub fn in_real_workspace(sandbox: &Sandbox) -> Self {
        Self { workspace: sandbox.workspace.clone(), ..Self::new(sandbox) }
    }

    pub fn set_clock(&self, time: &str) {
        self.clock.set(time.parse::<jiff::Timestamp>().unwrap().as_millisecond());
    }

    pub fn skip_to_now(&self) {
        self.clock.set(jiff::Timestamp::now().as_millisecond());
    }

    pub fn get_path(&self, id: &str) -> PathBuf {
        self.store.path(&id.into())
    }

    /// A session in its first turn.
    pub fn start_session(&self, id: &str, agent: &str) -> Session {
        self.create_session(id, json!({ "agent": agent }), &[])
    }

    fn create_session(&self, id: &str, extra_fields: Value, seed: &[Value]) -> Session {
        let mut header = json!({
            "type": "session", "version": 1, "writer": "countersign", "id": id,
            "createdAt": self.clock.get(), "cwd": self.workspace, "delegationDepth": 0,
        });
        header.as_object_mut().unwrap().extend(extra_fields.as_object().unwrap().clone());
        fs::create_dir_all(self.store.root()).unwrap();
        let file = File::create_new(self.get_path(id)).unwrap();
        file.lock().unwrap();
        let session = Session {
            file,
            clock: self.clock.clone(),
            workspace: self.workspace.clone(),
            sum: 0.into(),
            events: RefCell::default(),
        };
        session.write_line(&header);
        seed.iter().for_each(|event| session.append_event(event.clone()));
        session.log_event("turn/start", json!({ "turn": if seed.is_empty() { 1 } else { 2 } }));
        session
    }

    /// `main` with seven requests, its fork with one of its own, and a delegated child with one.
    pub fn write_session_tree(&self) {
        let main = self.start_session("main", "opencode");
        log_request(&main, "cat notes.txt").log_decision("allowed-once", "screen");
        log_request(&main, "cargo check").log_decision("allowed-once", "rule");
        log_request(&main, "touch made.txt")
            .log_verdict("low", "allow", 100)
            .log_decision("allowed-once", "judge");
        log_request(&main, "rm -rf build")
            .log_verdict("high", "deny", 300)
            .log_decision("allowed-once", "human");
        log_request(&main, "make deploy")
            .log_failure("timeout", 900)
            .log_decision("rejected", "human");
        log_request(&main, "git push").log_referral(json!({})).log_decision("unavailable", "host");
        log_request(&main, "npm ci")
            .log_failure("interrupted", 5)
            .log_decision("cancelled", "host");
        main.log_event("turn/end", json!({ "turn": 1, "reason": { "kind": "completed" } }));

        let seed = main.events.borrow().clone();
        let mut header =
            json!({ "agent": "opencode", "parentSession": "main", "seedLength": seed.len() });
        log_request(&self.create_session("fork", header.clone(), &seed), "ls")
            .log_decision("allowed-once", "screen");

        main.log_event("approval/policy", json!({ "policy": "never" }));
        (header["approvalPolicy"], header["delegationDepth"]) = ("never".into(), 1.into());
        log_request(&self.create_session("child", header, &seed), "pwd")
            .log_decision("rejected", "policy");
    }

    /// Alters the line that holds `word`, which breaks its checksum.
    pub fn corrupt_line(&self, id: &str, word: &str) {
        let text = fs::read_to_string(self.get_path(id)).unwrap();
        assert!(text.contains(word));
        fs::write(self.get_path(id), text.replace(word, "tampered")).unwrap();
    }
}

pub fn log_request<'a>(session: &'a Session, command: &str) -> PendingRequest<'a> {
    log_action(session, Action::shell(command, &session.workspace))
}

pub fn log_action(session: &Session, action: Action) -> PendingRequest<'_> {
    let request = PendingRequest { session, id: format!("r{}", session.events.borrow().len()) };
    request.log_event("approval/asked", json!({ "toolName": "bash", "action": action }))
}

impl PendingRequest<'_> {
    pub fn log_event(self, kind: &str, mut data: Value) -> Self {
        data["id"] = self.id.as_str().into();
        self.session.log_event(kind, data);
        self
    }

    pub fn log_review_start(self) -> Self {
        self.log_event("review/start", json!({ "model": "m" }))
    }

    fn log_review(self, result: &str, value: Value, ms: u64) -> Self {
        let tokens = json!({ "input": 1000, "output": 50, "cached": 900 });
        let lookups = json!([{ "tool": "stat_path", "path": "build", "summary": "a directory" }]);
        let review = json!({ result: value, "steps": 3, "model": "m", "durationMs": ms, "tokens": tokens, "lookups": lookups });
        self.log_event("guardian/review", review)
    }

    pub fn log_verdict(self, risk: &str, outcome: &str, ms: u64) -> Self {
        let rationale = format!("The risk is {risk}.");
        let verdict = json!({ "risk_level": risk, "user_authorization": "low", "outcome": outcome, "rationale": rationale });
        self.log_review("verdict", verdict, ms)
    }

    pub fn log_failure(self, kind: &str, ms: u64) -> Self {
        self.log_review(
            "failure",
            json!({ "kind": kind, "message": format!("The review ended: {kind}.") }),
            ms,
        )
    }

    pub fn log_referral(self, mut extra_fields: Value) -> Self {
        extra_fields["reason"] = "It is left to you.".into();
        self.log_event("review/referral", extra_fields)
    }

    /// What shadow mode logs for a request that the screen would have granted.
    pub fn log_shadow_grant(self) -> Self {
        self.log_referral(json!({ "shadow": { "outcome": "allowed-once", "by": "screen" } }))
    }

    pub fn log_decision(self, outcome: &str, by: &str) {
        self.log_event("approval/decided", json!({ "outcome": outcome, "by": by }));
    }
}

/// A log in dsh's format, in which a command is allowed and a write is rejected.
pub fn build_dsh_log() -> String {
    let call = |id, name, arguments: Value| json!({ "callId": id, "name": name, "arguments": arguments.to_string() });
    let events = [
        ("turn/start", json!({ "turn": 1 })),
        ("tool/call", call("c1", "bash", json!({ "command": "echo hi > /tmp/hi" }))),
        ("tool/call", call("c2", "write", json!({ "file_path": "a.md" }))),
        (
            "approval/asked",
            json!({ "id": "a", "toolName": "bash", "callId": "c1", "reason": "escalate sandbox" }),
        ),
        ("approval/decided", json!({ "id": "a", "outcome": "allowed-once" })),
        ("approval/asked", json!({ "id": "b", "toolName": "write", "callId": "c2" })),
        ("approval/decided", json!({ "id": "b", "outcome": "rejected" })),
    ];
    let header = json!({ "type": "session", "version": 0, "id": "from-dsh", "createdAt": START_TIME, "delegationDepth": 0 });
    let events = events.iter().enumerate().map(
        |(seq, (kind, data))| json!({ "type": kind, "seq": seq, "time": START_TIME, "data": data }),
    );
    [header].into_iter().chain(events).map(|line| format!("{line}\n")).collect()
}
