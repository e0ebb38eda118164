//! The fold that carries a tool call from one hook process to the next.

use std::mem;

use approval_core::{
    Action, Block, CallId, Decided, Decider, Event, Header, Outcome, Payload, Projection, Referral,
    RequestId, Review, Saved, Timestamp, ToolCall, ToolResult, text::clip,
};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

/// A host does not report the end of every call, so the oldest are dropped beyond this count.
const MAX_OPEN_CALLS: usize = 64;

const MAX_REFUSALS: usize = 20;
const MAX_SUMMARY_BYTES: usize = 200;

/// The tool calls that have no result yet, oldest first.
#[derive(Default, Serialize, Deserialize)]
pub struct OpenCalls {
    pub calls: Vec<OpenCall>,
    pub message_times: MessageTimes,
    /// The latest calls of this turn that Countersign stopped, each with its reason.
    pub refusals: Vec<String>,
}

/// When the latest messages were logged.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct MessageTimes {
    /// The person's last message, answer or rejection.
    pub last_input: Option<Timestamp>,
    /// The last message in the user's role, whoever wrote it.
    pub last_prompt: Option<Timestamp>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct OpenCall {
    pub call_id: CallId,
    pub tool_name: String,
    /// PermissionRequest has no call id, so it is matched by [`compute_fingerprint`].
    pub fingerprint: u64,
    /// The call's latest request.
    pub request: Option<CallRequest>,
    /// Whether its turn has ended. A background agent's call can outlast a turn.
    is_from_earlier_turn: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CallRequest {
    pub id: RequestId,
    pub status: RequestStatus,
    summary: String,
    pub review: Option<Review>,
    pub referral: Option<Referral>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum RequestStatus {
    Pending,
    /// Decided without an answer, so the host's prompt determines whether the call runs.
    LeftToHost,
    Granted,
    Rejected,
    /// Nobody could be asked.
    Refused,
}

impl OpenCall {
    pub fn status(&self) -> Option<RequestStatus> {
        self.request.as_ref().map(|request| request.status)
    }

    /// Whether the log still lacks the person's answer.
    pub fn is_unanswered(&self) -> bool {
        matches!(self.status(), Some(RequestStatus::Pending | RequestStatus::LeftToHost))
    }
}

/// A hash of a call's name and arguments as they are logged, with credentials masked.
pub fn compute_fingerprint(call: &ToolCall) -> u64 {
    let seed = XxHash3_64::oneshot(call.name.as_bytes());
    XxHash3_64::oneshot_with_seed(seed, call.arguments.as_bytes())
}

impl OpenCalls {
    pub fn find_call(&self, call_id: &CallId) -> Option<&OpenCall> {
        self.calls.iter().rfind(|call| call.call_id == *call_id)
    }

    fn close_call(&mut self, result: &ToolResult) {
        let request = self.find_call(&result.call_id).and_then(|call| call.request.as_ref());
        if let Some(CallRequest {
            status: RequestStatus::Rejected | RequestStatus::Refused,
            summary,
            ..
        }) = request
            && result.is_error
        {
            let refusal = format!("{summary}: {}", Block::words(&result.content));
            if self.refusals.len() == MAX_REFUSALS {
                self.refusals.remove(0);
            }
            self.refusals.push(refusal);
        }
        self.calls.retain(|call| call.call_id != result.call_id);
    }

    fn find_request(&mut self, id: &RequestId) -> Option<&mut CallRequest> {
        let mut requests = self.calls.iter_mut().filter_map(|call| call.request.as_mut());
        requests.find(|request| request.id == *id)
    }

    fn set_status(&mut self, id: &RequestId, status: RequestStatus) {
        if let Some(request) = self.find_request(id) {
            (request.status, request.review, request.referral) = (status, None, None);
        }
    }
}

fn classify_decision(decided: &Decided) -> RequestStatus {
    match decided.outcome {
        Outcome::AllowedOnce => RequestStatus::Granted,
        Outcome::Rejected => RequestStatus::Rejected,
        Outcome::Unavailable if decided.by == Some(Decider::Nobody) => RequestStatus::Refused,
        Outcome::Unavailable | Outcome::Cancelled => RequestStatus::LeftToHost,
    }
}

impl Projection for OpenCalls {
    fn new(_: &Header) -> Self {
        Self::default()
    }

    fn apply(&mut self, event: &Event) {
        if event.payload.is_user_input() {
            self.message_times.last_input = Some(event.time);
        }
        match &event.payload {
            Payload::UserMessage(_) | Payload::SteeringMessage(_) => {
                self.message_times.last_prompt = Some(event.time);
            }
            Payload::ToolCall(call) => {
                if self.calls.len() == MAX_OPEN_CALLS {
                    self.calls.remove(0);
                }
                self.calls.push(OpenCall {
                    call_id: call.call_id.clone(),
                    tool_name: call.name.clone(),
                    fingerprint: compute_fingerprint(call),
                    request: None,
                    is_from_earlier_turn: false,
                });
            }
            Payload::ToolResult(result) => self.close_call(result),
            Payload::TurnEnd(_) => {
                self.refusals.clear();
                self.calls.retain_mut(|call| {
                    call.request.is_some() && !mem::replace(&mut call.is_from_earlier_turn, true)
                });
            }
            Payload::Asked(asked) => {
                let is_asked = |call: &&mut OpenCall| asked.call_id.as_ref() == Some(&call.call_id);
                if let Some(call) = self.calls.iter_mut().rfind(is_asked) {
                    let (id, status) = (asked.id.clone(), RequestStatus::Pending);
                    let summary = asked.action.as_ref().map(Action::summary).unwrap_or_default();
                    let summary = clip(&summary, MAX_SUMMARY_BYTES).into_owned();
                    call.request =
                        Some(CallRequest { id, status, summary, review: None, referral: None });
                }
            }
            Payload::Review(review) if let Some(request) = self.find_request(&review.id) => {
                request.review = Some(review.clone());
            }
            Payload::Referral(referral) if let Some(request) = self.find_request(&referral.id) => {
                request.referral = Some(referral.clone());
            }
            Payload::Decided(decided) => self.set_status(&decided.id, classify_decision(decided)),
            Payload::Answered(answered) if answered.outcome == Outcome::AllowedOnce => {
                self.set_status(&answered.id, RequestStatus::Granted);
            }
            Payload::Answered(answered) => self.set_status(&answered.id, RequestStatus::Rejected),
            _ => {}
        }
    }

    fn saved_as(&mut self) -> Option<(&'static str, &mut dyn Saved)> {
        Some(("open-calls-3", self))
    }
}
