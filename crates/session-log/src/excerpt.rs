//! A seed of bounded size for a subagent's log.

use std::collections::{BTreeMap, HashMap};

use approval_core::{
    Action, Block, Decider, EndReason, Event, Header, MessageLost, Operation, Outcome, Payload,
    Projection, RequestId, Seq, Session, SessionId, Source, Timestamp, TurnEnd, TurnStart,
    text::clip,
};

use crate::Error;

/// The limit for the person's input, and that for edits that no review has seen.
const MAX_REQUIRED_BYTES: usize = 128 << 10;
/// The limit for the rest of the conversation.
const MAX_RECENT_BYTES: usize = 32 << 10;
const MAX_ATTACHMENT_BYTES: usize = 2 << 10;

/// The header and seed of a session that `parent` delegates to.
///
/// The seed is one finished turn with the person's input, the edits that were granted by precedent
/// and not yet reviewed, and the most recent 32 KiB of the other messages and tool calls. If either
/// of the first two exceeds 128 KiB, it ends in `user/lost`, so the judge grants nothing in the child.
pub fn build_excerpt(
    parent: &Session,
    child: SessionId,
    created_at: Timestamp,
) -> Result<(Header, Vec<Event>), Error> {
    let entries = parent.project(|excerpt: &mut Excerpt| excerpt.list_entries(created_at));
    let entries = entries.map_err(approval_core::Error::from)?;
    let start = (created_at, Payload::TurnStart(TurnStart { turn: 1 }));
    let end = (created_at, Payload::TurnEnd(TurnEnd { turn: 1, reason: EndReason::Completed }));
    let events: Vec<_> = (0..)
        .zip([start].into_iter().chain(entries).chain([end]))
        .map(|(seq, (time, payload))| Event { seq: Seq(seq), time, payload })
        .collect();
    let seed_length = Some(events.len() as u64);
    Ok((parent.header().delegate(child, created_at, &parent.state(), seed_length), events))
}

/// Events by seq, each with its serialized size.
#[derive(Default)]
struct EventSet {
    events: BTreeMap<Seq, (Event, usize)>,
    size: usize,
}

impl EventSet {
    /// Adds `event` unless the set would then exceed `max_size`, and returns whether it did.
    fn try_insert(&mut self, event: Event, max_size: usize) -> bool {
        let size = serde_json::to_vec(&event.payload).map_or(usize::MAX, |json| json.len());
        let fits = self.size.saturating_add(size) <= max_size;
        if fits {
            self.size += size;
            self.events.insert(event.seq, (event, size));
        }
        fits
    }

    fn remove(&mut self, seq: Seq) {
        self.size -= self.events.remove(&seq).map_or(0, |(_, size)| size);
    }
}

#[derive(Default)]
struct Excerpt {
    /// In a delegated session, messages in the user's role from this seq on are the parent agent's.
    delegated_from: Option<Seq>,
    user_input: EventSet,
    is_input_incomplete: bool,
    recent: EventSet,
    edits: EventSet,
    /// The seqs of the `approval/asked` and `approval/decided` of each edit in `edits`.
    edit_pairs: Vec<(Seq, Seq)>,
    /// The `approval/decided` of the last edit that did not fit.
    omitted_edit: Option<Seq>,
    pending_requests: HashMap<RequestId, Event>,
    /// For each pending request, the last edit that its review was shown.
    pending_reviews: HashMap<RequestId, Seq>,
}

impl Excerpt {
    fn list_entries(&self, now: Timestamp) -> Vec<(Timestamp, Payload)> {
        let sets = [&self.user_input, &self.edits, &self.recent].into_iter();
        let events: BTreeMap<_, _> = sets.flat_map(|set| &set.events).collect();
        let reason =
            "the parent session's evidence exceeds the limit of a subagent's seed".to_owned();
        let is_incomplete = self.is_input_incomplete || self.omitted_edit.is_some();
        let lost = is_incomplete.then_some((now, Payload::MessageLost(MessageLost { reason })));
        events.values().map(|(event, _)| (event.time, event.payload.clone())).chain(lost).collect()
    }

    fn add_conversation(&mut self, mut event: Event) {
        if let Payload::UserMessage(message) | Payload::SteeringMessage(message) =
            &mut event.payload
        {
            if message.source == Source::User
                && self.delegated_from.is_some_and(|seq| event.seq >= seq)
            {
                message.source = Source::Agent;
            }
            for block in &mut message.content {
                if let Block::Attachment { text: Some(text), .. } = block {
                    *text = clip(text, MAX_ATTACHMENT_BYTES).into_owned();
                }
            }
        }
        if event.payload.is_user_input() {
            self.is_input_incomplete |= !self.user_input.try_insert(event, MAX_REQUIRED_BYTES);
        } else if self.recent.try_insert(event, self.recent.size + MAX_RECENT_BYTES) {
            while self.recent.size > MAX_RECENT_BYTES
                && let Some(&oldest) = self.recent.events.keys().next()
            {
                self.recent.remove(oldest);
            }
        }
    }

    fn add_edit(&mut self, asked: Event, decided: Event) {
        let pair = (asked.seq, decided.seq);
        if self.edits.try_insert(asked, MAX_REQUIRED_BYTES)
            && self.edits.try_insert(decided, usize::MAX)
        {
            self.edit_pairs.push(pair);
        } else {
            self.omitted_edit = Some(pair.1);
        }
    }

    fn remove_edits_through(&mut self, last: Seq) {
        self.omitted_edit.take_if(|decided| *decided <= last);
        for (asked, decided) in self.edit_pairs.extract_if(.., |(_, decided)| *decided <= last) {
            self.edits.remove(asked);
            self.edits.remove(decided);
        }
    }
}

impl Projection for Excerpt {
    fn new(header: &Header) -> Self {
        let own_from = Seq(header.seed_length.unwrap_or(0));
        Self {
            delegated_from: (header.delegation_depth > 0).then_some(own_from),
            ..Self::default()
        }
    }

    fn apply(&mut self, event: &Event) {
        match &event.payload {
            Payload::UserMessage(_)
            | Payload::SteeringMessage(_)
            | Payload::UserAnswer(_)
            | Payload::MessageLost(_)
            | Payload::AssistantMessage(_)
            | Payload::ToolCall(_)
            | Payload::ToolResult(_) => self.add_conversation(event.clone()),
            Payload::Asked(asked) => {
                self.pending_requests.insert(asked.id.clone(), event.clone());
            }
            Payload::ReviewScope(scope) if let Some(last) = scope.edits_through => {
                self.pending_reviews.insert(scope.id.clone(), last);
            }
            Payload::Decided(decided) => {
                let reviewed_through = self.pending_reviews.remove(&decided.id);
                if let Some(last) =
                    reviewed_through.filter(|_| decided.outcome == Outcome::AllowedOnce)
                {
                    self.remove_edits_through(last);
                }
                let Some(asked) = self.pending_requests.remove(&decided.id) else { return };
                if decided.by == Some(Decider::Precedent) && is_edit(&asked) {
                    self.add_edit(asked, event.clone());
                } else if event.payload.is_user_input() {
                    self.is_input_incomplete |=
                        !(self.user_input.try_insert(asked, MAX_REQUIRED_BYTES)
                            && self.user_input.try_insert(event.clone(), usize::MAX));
                }
            }
            Payload::Answered(_) if event.payload.is_user_input() => {
                self.add_conversation(event.clone())
            }
            _ => {}
        }
    }
}

fn is_edit(event: &Event) -> bool {
    matches!(&event.payload, Payload::Asked(asked)
        if matches!(asked.action, Some(Action { operation: Operation::Edit { .. }, .. })))
}
