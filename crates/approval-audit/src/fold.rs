//! Folds a log's events into one record for each request.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use approval_core::{
    Answered, Asked, Channel, Decider, Event, EventKind, Header, Observed, Operation, Outcome,
    Payload, RequestContext, RequestId, Seq, Timestamp, ToolCall, text::clip,
};
use itertools::Itertools;
use serde_json::Value;

use crate::{
    metrics::RequestStatus,
    record::{LoggedDecision, PrecedentLink, RequestRecord},
};

/// A request follows its tool call closely, so older calls are dropped.
const MAX_CALLS: usize = 64;
const MAX_AMENDABLE_RECORDS: usize = 32;
const MAX_PRECEDENTS: usize = 128;
const PRECEDENT_SUMMARY_BYTES: usize = 120;

pub(crate) const FOLDED_KINDS: &[EventKind] = &[
    EventKind::ToolCall,
    EventKind::TurnEnd,
    EventKind::RequestContext,
    EventKind::Asked,
    EventKind::ReviewStart,
    EventKind::Review,
    EventKind::Referral,
    EventKind::Decided,
    EventKind::Answered,
    EventKind::Observed,
];

/// Holds only the records that may still change, so its size does not grow with the log.
#[derive(Debug, Default)]
pub(crate) struct RequestFold {
    seed_length: u64,
    pub drops_shell_arguments: bool,
    context: Option<Arc<RequestContext>>,
    calls: VecDeque<ToolCall>,
    precedents: VecDeque<PrecedentLink>,
    undecided: HashMap<RequestId, RequestRecord>,
    /// Decided, but an `approval/answered` may follow until the end of the next turn. Oldest first.
    amendable: VecDeque<RequestRecord>,
    last_turn_end: Seq,
    completed: VecDeque<RequestRecord>,
}

impl RequestFold {
    pub fn new(header: &Header) -> Self {
        Self { seed_length: header.seed_length.unwrap_or(0), ..Self::default() }
    }

    pub fn apply_event(&mut self, Event { seq, time, mut payload }: Event) {
        // The seed is a copy of the parent's events, and the parent's own log accounts for them.
        if seq.0 < self.seed_length && !matches!(payload, Payload::RequestContext(_)) {
            return;
        }
        if self.drops_shell_arguments
            && let Payload::Asked(Asked { action: Some(action), .. })
            | Payload::Observed(Observed { action: Some(action), .. }) = &mut payload
            && matches!(action.operation, Operation::Shell { .. })
        {
            action.arguments = Value::Null;
        }
        // Format 1 and dsh's logs hold credentials in clear. A call is masked only if it is used.
        if !matches!(payload, Payload::ToolCall(_)) {
            payload.mask_credentials();
        }
        match payload {
            Payload::ToolCall(call) => {
                self.calls.truncate(MAX_CALLS - 1);
                self.calls.push_front(call);
            }
            Payload::TurnEnd(_) => self.end_turn(seq),
            Payload::RequestContext(context) => self.context = Some(Arc::new(context)),
            Payload::Asked(asked) => {
                let record = RequestRecord {
                    call_arguments: self.find_call_arguments(&asked),
                    context: self.context.clone(),
                    ..RequestRecord::new(seq, time, RequestStatus::Waiting, asked)
                };
                self.undecided.insert(record.asked.id.clone(), record);
            }
            Payload::ReviewStart(start) => {
                self.set_status(&start.id, RequestStatus::Reviewing);
            }
            Payload::Review(review) => {
                if let Some(record) = self.set_status(&review.id, RequestStatus::Waiting) {
                    record.review = Some(review);
                }
            }
            Payload::Referral(referral) => {
                if let Some(record) = self.set_status(&referral.id, RequestStatus::Waiting) {
                    record.referrals.push(referral);
                }
            }
            Payload::Decided(data) => self.apply_decision(LoggedDecision { seq, time, data }),
            Payload::Answered(answer) => self.apply_answer(time, answer),
            Payload::Observed(Observed { tool_name, call_id, action, mode }) => {
                let asked = Asked { id: "".into(), tool_name, call_id, reason: None, action };
                let call_arguments = self.find_call_arguments(&asked);
                self.completed.push_back(RequestRecord {
                    call_arguments,
                    context: self.context.clone(),
                    host_mode: mode,
                    ..RequestRecord::new(seq, time, RequestStatus::Observed, asked)
                });
            }
            _ => {}
        }
    }

    pub fn set_status(
        &mut self,
        id: &RequestId,
        status: RequestStatus,
    ) -> Option<&mut RequestRecord> {
        let record = self.undecided.get_mut(id)?;
        record.status = status;
        Some(record)
    }

    /// The next record that can no longer change.
    pub fn pop_completed(&mut self) -> Option<RequestRecord> {
        self.completed.pop_front()
    }

    /// The records that may still change, oldest first.
    pub fn list_open_records(&self) -> impl Iterator<Item = &RequestRecord> {
        self.undecided.values().chain(&self.amendable).sorted_by_key(|record| record.seq)
    }

    pub fn list_ids_in_progress(&self) -> impl Iterator<Item = &RequestId> {
        self.undecided.iter().filter(|(_, record)| record.status.is_in_progress()).map(|(id, _)| id)
    }

    fn end_turn(&mut self, seq: Seq) {
        self.calls = VecDeque::new();
        while let Some(record) = self.amendable.pop_front_if(|it| it.seq < self.last_turn_end) {
            self.completed.push_back(record);
        }
        self.amendable.iter_mut().for_each(|record| record.is_at_host_prompt = false);
        self.last_turn_end = seq;
    }

    fn apply_decision(&mut self, decision: LoggedDecision) {
        let Some(mut record) = self.undecided.remove(&decision.data.id) else { return };
        let decided = &decision.data;
        // The host's prompt may have been open, and the person's answer there is what took effect.
        let is_amendable = matches!(decided.by, Some(Decider::Host | Decider::Nobody))
            || decided.responder.as_ref().is_some_and(|responder| {
                matches!(responder.via, Channel::Panel | Channel::Command | Channel::Server)
            });
        record.status = RequestStatus::Decided(decided.outcome);
        record.is_at_host_prompt =
            (decided.outcome, decided.by) == (Outcome::Unavailable, Some(Decider::Host));
        record.precedent = (decided.precedent.as_ref())
            .and_then(|id| self.precedents.iter().find(|link| link.id == *id).cloned());
        record.decision = Some(decision);
        if record.sets_precedent() {
            self.precedents.truncate(MAX_PRECEDENTS - 1);
            self.precedents.push_front(PrecedentLink {
                id: record.asked.id.clone(),
                seq: record.seq,
                time: record.time,
                summary: clip(&record.format_summary(), PRECEDENT_SUMMARY_BYTES).into_owned(),
            });
        }
        if !is_amendable {
            return self.completed.push_back(record);
        }
        if self.amendable.len() == MAX_AMENDABLE_RECORDS {
            let oldest = self.amendable.pop_front();
            self.completed
                .extend(oldest.map(|record| RequestRecord { is_at_host_prompt: false, ..record }));
        }
        self.amendable.push_back(record);
    }

    fn apply_answer(&mut self, time: Timestamp, answer: Answered) {
        let index = self.amendable.iter().position(|record| record.asked.id == answer.id);
        let Some(record) = index.and_then(|index| self.amendable.remove(index)) else {
            tracing::debug!(id = ?answer.id, "approval/answered matches no recent request");
            return;
        };
        self.completed.push_back(RequestRecord {
            status: RequestStatus::Decided(answer.outcome),
            answer: Some((time, answer)),
            is_at_host_prompt: false,
            ..record
        });
    }

    fn find_call_arguments(&mut self, asked: &Asked) -> Option<Value> {
        let id = asked.call_id.as_ref()?;
        let index = self.calls.iter().position(|call| call.call_id == *id)?;
        if asked.action.is_some() {
            self.calls.remove(index);
            return None;
        }
        // The call stays: dsh may ask about one call twice, for a hook and then for its sandbox.
        let text = secret_detector::mask(&self.calls[index].arguments);
        Some(approval_core::json::parse(&text).unwrap_or_else(|_| Value::from(&*text)))
    }
}
