//! Copies the conversation from dsh's log to ours.

use std::collections::HashMap;

use agent_tools::Agent;
use approval_core::{
    Block, CallId, Event, EventKind, Header, Payload, Projection, Saved, Session, Source,
    ToolResult,
};
use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};

use super::channel::Channel;
use crate::{
    conversation::{append_in_turn, build_excerpt},
    error::{HookError, InputError},
    questions::parse_dsh_answers,
    transcript::parse_record,
};

/// The events that are copied, one for one.
const COPIED_KINDS: [EventKind; 5] = [
    EventKind::UserMessage,
    EventKind::SteeringMessage,
    EventKind::AssistantMessage,
    EventKind::ToolCall,
    EventKind::ToolResult,
];

/// How many events are asked for at once. dsh caps a tool's output, so they fit in one line.
const BATCH_SIZE: usize = 64;

/// What a log holds of dsh's events. The plugin keeps no cursor of its own, so no restart or failure
/// can skip an event or repeat one.
#[derive(Default, Serialize, Deserialize)]
struct CopiedEvents {
    count: usize,
    open: HashMap<CallId, CallsWithId>,
}

/// The calls with one id that have no result yet.
#[derive(Default, Serialize, Deserialize)]
struct CallsWithId {
    count: usize,
    /// The arguments of a question. The model chooses call ids, so if it gave another the same id,
    /// that one's output could pose as the person's answer.
    question: Option<String>,
}

impl Projection for CopiedEvents {
    fn new(_: &Header) -> Self {
        Self::default()
    }

    fn apply(&mut self, event: &Event) {
        self.count +=
            usize::from(event.payload.kind().is_some_and(|kind| COPIED_KINDS.contains(&kind)));
        match &event.payload {
            Payload::ToolCall(call) => {
                let open = self.open.entry(call.call_id.clone()).or_default();
                let is_question = open.count == 0 && call.name == Agent::Dsh.question_tool();
                open.question = is_question.then(|| call.arguments.clone());
                open.count += 1;
            }
            Payload::ToolResult(result) => match self.open.get_mut(&result.call_id) {
                Some(open) if open.count > 1 => open.count -= 1,
                _ => drop(self.open.remove(&result.call_id)),
            },
            _ => {}
        }
    }

    fn saved_as(&mut self) -> Option<(&'static str, &mut dyn Saved)> {
        Some(("dsh", self))
    }
}

impl CopiedEvents {
    fn parse_answers(&self, result: &ToolResult) -> Vec<Payload> {
        let question = self.open.get(&result.call_id).and_then(|open| open.question.as_ref());
        let Some(question) = question.filter(|_| !result.is_error) else { return Vec::new() };
        let parse = |text: &str| parse_record(text.as_bytes()).unwrap_or_default();
        parse_dsh_answers(&parse(question), &parse(&Block::words(&result.content)))
    }
}

#[derive(Deserialize)]
struct DshEvent {
    r#type: String,
    data: Box<RawValue>,
}

pub fn copy_new_events(
    channel: &Channel,
    session: &Session,
    is_delegated: bool,
) -> Result<(), HookError> {
    loop {
        let from = session.project(|copied: &mut CopiedEvents| copied.count)?;
        let types = COPIED_KINDS.map(EventKind::name);
        channel
            .send(&json!({"events": {"types": types, "from": from, "to": from + BATCH_SIZE}}))?;
        let events: Vec<DshEvent> = channel.receive("the session's events")?;
        for DshEvent { r#type, data } in &events {
            let payload = Payload::decode(r#type, data.get()).map_err(|source| {
                InputError::Json { expected: "an event in a known format of dsh's", source }
            })?;
            let answers = match &payload {
                Payload::ToolResult(result) => {
                    session.project(|copied: &mut CopiedEvents| copied.parse_answers(result))?
                }
                _ => Vec::new(),
            };
            append_in_turn(
                session,
                [vec![convert_event(payload, is_delegated)?], answers].concat(),
            )?;
        }
        if events.len() < BATCH_SIZE {
            return Ok(());
        }
    }
}

/// What our log keeps of one of dsh's events.
fn convert_event(mut payload: Payload, is_delegated: bool) -> Result<Payload, InputError> {
    let shorten =
        |blocks: &mut Vec<Block>| *blocks = vec![Block::text(build_excerpt(&Block::words(blocks)))];
    match &mut payload {
        Payload::UserMessage(message) | Payload::SteeringMessage(message) => match message.source {
            // dsh marks a parent agent's prompt as the user's.
            Source::User if is_delegated => message.source = Source::Agent,
            Source::User => {}
            _ => shorten(&mut message.content),
        },
        Payload::AssistantMessage(message) => shorten(&mut message.content),
        Payload::ToolResult(result) => shorten(&mut result.content),
        // Its answer may be copied by a later call of the hook.
        Payload::ToolCall(call) if call.name == Agent::Dsh.question_tool() => {}
        Payload::ToolCall(call) => call.arguments = build_excerpt(&call.arguments),
        other => return Err(InputError::UnsupportedEvent(other.name().to_owned())),
    }
    Ok(payload)
}
