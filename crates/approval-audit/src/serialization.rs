//! The JSON form of a request's record.

use std::borrow::Cow;

use approval_core::{
    Action, CallId, ChosenOption, Decider, Outcome, Referral, RequestContext, RequestId, Responder,
    Review, Seq, Timestamp,
};
use serde::{Serialize, Serializer};

use crate::{
    metrics::RequestStatus,
    record::{PrecedentLink, RequestRecord},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SerializedRecord<'a> {
    id: &'a RequestId,
    seq: Seq,
    time: Timestamp,
    decided_at: Option<Timestamp>,
    outcome: RequestStatus,
    by: Option<Decider>,
    tool: &'a str,
    summary: Cow<'a, str>,
    badge: Option<String>,
    rationale: Cow<'a, str>,
    rule: Option<&'a str>,
    option: Option<&'a ChosenOption>,
    asked_because: Option<&'a str>,
    decided_because: Option<&'a str>,
    call_id: Option<&'a CallId>,
    action: Option<&'a Action>,
    review: Option<&'a Review>,
    referrals: &'a [Referral],
    responder: Option<&'a Responder>,
    feedback: Option<&'a str>,
    /// The outcome in `approval/decided`. It differs from `outcome` after an `approval/answered`.
    logged_outcome: Option<Outcome>,
    precedent: Option<&'a RequestId>,
    precedent_review: Option<&'a PrecedentLink>,
    context: Option<&'a RequestContext>,
    host_mode: Option<&'a str>,
}

impl Serialize for RequestRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (decided, explanation) = (self.decided(), self.explain_status());
        let answered_at = self.answer.as_ref().map(|(time, _)| *time);
        SerializedRecord {
            id: &self.asked.id,
            seq: self.seq,
            time: self.time,
            decided_at: answered_at.or(self.decision.as_ref().map(|decision| decision.time)),
            outcome: self.status,
            by: self.decider(),
            tool: &self.asked.tool_name,
            summary: self.format_summary(),
            badge: explanation.badge,
            rationale: explanation.text,
            rule: self.rule(),
            option: decided.and_then(|decided| decided.option.as_ref()),
            asked_because: self.asked.reason.as_deref(),
            decided_because: decided.and_then(|decided| decided.reason.as_deref()),
            call_id: self.asked.call_id.as_ref(),
            action: self.asked.action.as_ref(),
            review: self.review.as_ref(),
            referrals: &self.referrals,
            responder: self.responder(),
            feedback: self.feedback(),
            logged_outcome: decided.map(|decided| decided.outcome),
            precedent: decided.and_then(|decided| decided.precedent.as_ref()),
            precedent_review: self.precedent.as_ref(),
            context: self.context.as_deref(),
            host_mode: self.host_mode.as_deref(),
        }
        .serialize(serializer)
    }
}
