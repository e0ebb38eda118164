//! Appends messages, tool calls and results to a session's log.

use approval_core::{
    Block, CallId, EndReason, Error, Payload, Session, Source, State, ToolResult, TurnStart,
    text::clip,
};
use secret_detector::mask;

/// Maximum logged size of one message from the agent, or of one tool call's input or output.
const MAX_EXCERPT_BYTES: usize = 8 << 10;

/// Masks first, since a credential that is cut in two is no longer recognized.
pub fn build_excerpt(text: &str) -> String {
    clip(&mask(text), MAX_EXCERPT_BYTES).into_owned()
}

pub fn build_tool_result(call_id: CallId, text: &str, is_error: bool) -> Payload {
    let content = vec![Block::text(build_excerpt(text))];
    Payload::ToolResult(ToolResult { call_id, content, is_error })
}

/// Appends `events` inside a turn, without a sync.
///
/// No hook marks the end of a turn reliably, so the person's next message does. A message that
/// arrives while a request is pending stays in the turn, whose end would cancel the request.
pub fn append_in_turn(session: &Session, events: Vec<Payload>) -> Result<(), Error> {
    let starts_turn = matches!(
        events.first(),
        Some(Payload::UserMessage(message)) if message.source == Source::User
    );
    session.append_with(|state: &State| {
        let mut batch = Vec::new();
        if starts_turn && state.pending().is_empty() {
            batch = state.closing_events(EndReason::Completed);
        }
        if state.open_turn().is_none() || !batch.is_empty() {
            batch.push(Payload::TurnStart(TurnStart { turn: state.next_turn() }));
        }
        batch.extend(events);
        batch
    })
}
