//! A scripted editor and agent that keep many sessions busy, and record what each side saw.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};

use super::harness::{ProxyHarness, Side};

/// The rules that [`Kind`] counts on, for the `auto-approval` section.
pub const RULES: &str = "rules: { ask: [git push], deny: [terraform destroy] }";

const REQUESTS_PER_TURN: u32 = 20;

/// What a request asks to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Read,
    JudgeAllows,
    JudgeDenies,
    AskRule,
    DenyRule,
}

impl Kind {
    pub fn from_number(number: u64) -> Self {
        match fastrand::Rng::with_seed(number).u8(..100) {
            0..45 => Self::Read,
            45..80 => Self::JudgeAllows,
            80..90 => Self::JudgeDenies,
            90..95 => Self::AskRule,
            _ => Self::DenyRule,
        }
    }

    fn format_command(self, number: u64) -> String {
        match self {
            Self::Read => "cat notes.txt".to_owned(),
            Self::JudgeAllows | Self::JudgeDenies => format!("touch number-{number}"),
            Self::AskRule => "git push".to_owned(),
            Self::DenyRule => "terraform destroy".to_owned(),
        }
    }
}

/// A permission request whose id and call id are both `number`.
pub fn build_request(session: &str, number: u64, command: &str) -> Value {
    json!({"id": number, "method": "session/request_permission", "params": {
        "sessionId": session,
        "toolCall": {"toolCallId": number.to_string(), "title": command, "kind": "execute", "rawInput": {"command": command}},
        "options": [
            {"optionId": "no", "name": "No", "kind": "reject_once"},
            {"optionId": "yes", "name": "Yes", "kind": "allow_once"},
        ],
    }})
}

pub fn build_prompt(session: &str) -> Value {
    let params = json!({"sessionId": session, "prompt": [{"type": "text", "text": "Carry on."}]});
    json!({"id": format!("prompt {session}"), "method": "session/prompt", "params": params})
}

pub fn is_grant(response: &Value) -> bool {
    response["result"]["outcome"]["optionId"] == "yes"
}

/// Everything that was asked and answered, over any number of proxies.
#[derive(Default)]
pub struct Counters {
    pub asked: u64,
    pub answered: u64,
    pub cancels: u64,
    /// The grants that reached the agent.
    pub granted: HashSet<u64>,
    /// The requests that the person allowed.
    pub person_allowed: HashSet<u64>,
}

pub struct Traffic<'a> {
    harness: &'a ProxyHarness,
    pub counters: &'a mut Counters,
    /// The agent stops asking when `counters.asked` reaches this.
    limit: u64,
    rng: fastrand::Rng,
    busy_sessions: usize,
    /// How many more requests each session makes in its present turn.
    turns: HashMap<String, u32>,
    waiting: HashMap<u64, String>,
}

impl<'a> Traffic<'a> {
    /// Opens each session, as new or with `session/load`, and keeps it busy from then on.
    pub fn start(
        harness: &'a ProxyHarness,
        counters: &'a mut Counters,
        limit: u64,
        workspace: &Path,
        sessions: &[String],
        load: bool,
    ) -> Self {
        harness.send_message(
            Side::Editor,
            json!({"id": "hello", "method": "initialize", "params": {"protocolVersion": 1}}),
        );
        for session in sessions {
            let mut params = json!({"cwd": workspace, "mcpServers": []});
            if load {
                params["sessionId"] = json!(session);
            }
            let method = if load { "session/load" } else { "session/new" };
            harness.send_message(
                Side::Editor,
                json!({"id": format!("open {session}"), "method": method, "params": params}),
            );
        }
        let rng = fastrand::Rng::with_seed(counters.asked);
        Self {
            harness,
            counters,
            limit,
            rng,
            busy_sessions: sessions.len(),
            turns: HashMap::new(),
            waiting: HashMap::new(),
        }
    }

    pub fn is_done(&self) -> bool {
        self.busy_sessions == 0
    }

    /// Handles the next message. Returns false once the agent's input has ended.
    pub fn handle_next_message(&mut self) -> anyhow::Result<bool> {
        match self.harness.receive_message()? {
            (Side::Agent, Some(message)) => self.handle_agent_message(&message)?,
            (Side::Editor, Some(message)) => self.handle_editor_message(&message)?,
            (side, None) => return Ok(side != Side::Agent),
        }
        Ok(true)
    }

    fn handle_agent_message(&mut self, message: &Value) -> anyhow::Result<()> {
        let send_response = |result| {
            self.harness.send_message(Side::Agent, json!({"id": message["id"], "result": result}))
        };
        let session = message["params"]["sessionId"].as_str().unwrap_or_default().to_owned();
        match message["method"].as_str() {
            Some("initialize") => send_response(
                json!({"protocolVersion": 1, "agentInfo": {"name": "stress", "version": "1"}}),
            ),
            Some("session/new") => {
                send_response(json!({"sessionId": parse_session(&message["id"])?}))
            }
            Some("session/load") => send_response(json!({})),
            Some("session/prompt") => {
                self.turns.insert(session.clone(), REQUESTS_PER_TURN);
                self.continue_turn(session);
            }
            Some("session/cancel") => {
                self.turns.get_mut(&session).into_iter().for_each(|remaining| *remaining = 0)
            }
            Some(method) => bail!("the agent got an unexpected {method}"),
            None => {
                let number = message["id"].as_u64().context("an answer has a number as its id")?;
                let session = self
                    .waiting
                    .remove(&number)
                    .with_context(|| format!("request {number} was answered twice"))?;
                ensure!(message["result"]["outcome"].is_object(), "request {number} got {message}");
                self.counters.answered += 1;
                self.counters.granted.extend(is_grant(message).then_some(number));
                self.continue_turn(session);
            }
        }
        Ok(())
    }

    fn continue_turn(&mut self, session: String) {
        let Some(remaining) = self
            .turns
            .get_mut(&session)
            .filter(|remaining| **remaining > 0 && self.counters.asked < self.limit)
        else {
            self.turns.remove(&session);
            return self.harness.send_message(
                Side::Agent,
                json!({"id": format!("prompt {session}"), "result": {"stopReason": "end_turn"}}),
            );
        };
        *remaining -= 1;
        self.counters.asked += 1;
        let number = self.counters.asked;
        self.harness.send_message(
            Side::Agent,
            build_request(&session, number, &Kind::from_number(number).format_command(number)),
        );
        if self.rng.u8(..100) == 0 {
            self.counters.cancels += 1;
            self.harness.send_message(
                Side::Editor,
                json!({"method": "session/cancel", "params": {"sessionId": session}}),
            );
        }
        self.waiting.insert(number, session);
    }

    fn handle_editor_message(&mut self, message: &Value) -> anyhow::Result<()> {
        if message["method"] == "session/request_permission" {
            let number = message["params"]["toolCall"]["toolCallId"]
                .as_str()
                .unwrap_or_default()
                .parse::<u64>()?;
            let yes = self.rng.bool();
            self.counters.person_allowed.extend(yes.then_some(number));
            let outcome =
                json!({"outcome": "selected", "optionId": if yes { "yes" } else { "no" }});
            self.harness.send_message(
                Side::Editor,
                json!({"id": message["id"], "result": {"outcome": outcome}}),
            );
        } else if message["method"].is_null() && message["id"] != "hello" {
            ensure!(message["error"].is_null(), "the editor got {message}");
            if self.counters.asked < self.limit {
                self.harness
                    .send_message(Side::Editor, build_prompt(parse_session(&message["id"])?));
            } else {
                self.busy_sessions -= 1;
            }
        }
        Ok(())
    }
}

/// The editor's request ids are a verb and a session.
fn parse_session(id: &Value) -> anyhow::Result<&str> {
    Ok(id
        .as_str()
        .and_then(|id| id.split_once(' '))
        .with_context(|| format!("{id} names no session"))?
        .1)
}
