//! Everything that a log records about one request.

use std::{borrow::Cow, sync::Arc};

use approval_core::{
    Answered, Asked, Decided, Decider, FailureKind, Operation, Outcome, Referral, RequestContext,
    RequestId, Responder, Review, ReviewResult, Seq, Timestamp,
};
use serde::Serialize;
use serde_json::Value;

use crate::metrics::{RequestMetrics, RequestStatus, ReviewOpinion};

/// One request, from its `approval/asked` to its decision, or one observed call.
///
/// It serializes as a line of `countersign log show --json`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RequestRecord {
    /// The sequence number of its first event.
    pub seq: Seq,
    /// When it was asked.
    pub time: Timestamp,
    /// Its state. An answer at the host's own prompt counts as the outcome.
    pub status: RequestStatus,
    /// What was asked. An observed call has an empty id.
    pub asked: Asked,
    /// The arguments of the `tool/call`, for a request that carries no action.
    pub call_arguments: Option<Value>,
    /// The last review.
    pub review: Option<Review>,
    /// Why automatic answerers passed it on.
    pub referrals: Vec<Referral>,
    /// The `approval/decided`.
    pub decision: Option<LoggedDecision>,
    /// The person's later answer at the host's own prompt, and its time.
    pub answer: Option<(Timestamp, Answered)>,
    /// For a grant by precedent, the request whose review set it.
    pub precedent: Option<PrecedentLink>,
    /// The user, machine, release and settings that it ran under.
    pub context: Option<Arc<RequestContext>>,
    /// For an observed call, the host's permission mode.
    pub host_mode: Option<String>,
    /// Whether it was left to the host's prompt in the current turn, with no answer logged since.
    pub is_at_host_prompt: bool,
}

/// An `approval/decided` and its position in the log.
#[derive(Debug, Clone)]
pub struct LoggedDecision {
    /// Its sequence number.
    pub seq: Seq,
    /// When it was logged.
    pub time: Timestamp,
    /// Its data.
    pub data: Decided,
}

/// A request, in the same log, whose review set a precedent.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct PrecedentLink {
    /// Its id.
    pub id: RequestId,
    /// The sequence number of its `approval/asked`.
    pub seq: Seq,
    /// When it was asked.
    pub time: Timestamp,
    /// Its action, clipped.
    pub summary: String,
}

/// The text that best explains a request's state.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Explanation<'a> {
    /// The review's badge, if the text is the review's.
    pub badge: Option<String>,
    /// The text. It is empty if the log gives no reason.
    pub text: Cow<'a, str>,
}

impl RequestRecord {
    pub(crate) fn new(seq: Seq, time: Timestamp, status: RequestStatus, asked: Asked) -> Self {
        Self {
            seq,
            time,
            status,
            asked,
            call_arguments: None,
            review: None,
            referrals: Vec::new(),
            decision: None,
            answer: None,
            precedent: None,
            context: None,
            host_mode: None,
            is_at_host_prompt: false,
        }
    }

    /// The data of the `approval/decided`.
    pub fn decided(&self) -> Option<&Decided> {
        self.decision.as_ref().map(|decision| &decision.data)
    }

    /// Who determined the outcome.
    pub fn decider(&self) -> Option<Decider> {
        if self.answer.is_some() { Some(Decider::Human) } else { self.decided()?.by }
    }

    /// Who answered and through which interface, if a person or an approver did.
    pub fn responder(&self) -> Option<&Responder> {
        match &self.answer {
            Some((_, answer)) => Some(&answer.responder),
            None => self.decided()?.responder.as_ref(),
        }
    }

    /// What the responder wrote for the agent.
    pub fn feedback(&self) -> Option<&str> {
        match &self.answer {
            Some((_, answer)) => answer.feedback.as_deref(),
            None => self.decided()?.feedback.as_deref(),
        }
    }

    /// The shell command, if the request's action is one.
    pub fn command(&self) -> Option<&str> {
        match &self.asked.action.as_ref()?.operation {
            Operation::Shell { command } => Some(command),
            _ => None,
        }
    }

    /// The tool's arguments, as the agent gave them.
    pub fn arguments(&self) -> Option<&Value> {
        let own_arguments = self.asked.action.as_ref().map(|action| &action.arguments);
        own_arguments.or(self.call_arguments.as_ref()).filter(|arguments| !arguments.is_null())
    }

    /// The user's rule that decided it or sent it to the person.
    pub fn rule(&self) -> Option<&str> {
        let deciding_rule = self.decided().and_then(|decided| decided.rule.as_deref());
        deciding_rule
            .or_else(|| self.referrals.iter().find_map(|referral| referral.rule.as_deref()))
    }

    /// The values that statistics and filters use.
    pub fn get_metrics(&self) -> RequestMetrics {
        let review = self.review.as_ref();
        let failure = review.and_then(|review| match &review.result {
            ReviewResult::Failed { failure } => Some(failure.kind),
            ReviewResult::Judged { .. } => None,
        });
        let opinion = review.and_then(|review| match failure {
            Some(FailureKind::Interrupted) => None,
            Some(_) => Some(ReviewOpinion::Failed),
            None if review.allows() => Some(ReviewOpinion::Allow),
            None => Some(ReviewOpinion::Deny),
        });
        let has_duration = !matches!(
            failure,
            Some(FailureKind::Interrupted | FailureKind::Resting | FailureKind::TooLarge)
        );
        let shadow = self.referrals.iter().find_map(|referral| referral.shadow);
        RequestMetrics {
            time: self.time,
            status: self.status,
            by: self.decider(),
            opinion,
            review_ms: review
                .filter(|_| has_duration)
                .map(|review| review.duration_ms.try_into().unwrap_or(u32::MAX)),
            tokens: review.map(|review| review.tokens).unwrap_or_default(),
            is_referred: !self.referrals.is_empty(),
            shadow_outcome: shadow.map(|shadow| shadow.outcome),
            sets_precedent: self.sets_precedent(),
        }
    }

    pub(crate) fn sets_precedent(&self) -> bool {
        let result = self.review.as_ref().map(|review| &review.result);
        self.status == RequestStatus::Decided(Outcome::AllowedOnce)
            && self.decider() == Some(Decider::Judge)
            && matches!(result, Some(ReviewResult::Judged { verdict, .. }) if verdict.precedent)
    }

    /// The command, the affected paths, or the tool and its arguments.
    pub fn format_summary(&self) -> Cow<'_, str> {
        let tool = &self.asked.tool_name;
        let called_command = self.call_arguments.as_ref().and_then(|call| call["command"].as_str());
        if let Some(command) = self.command().or(called_command.filter(|_| tool == "bash")) {
            return command.into();
        }
        match (&self.asked.action, self.arguments()) {
            (Some(action), _) if action.operation != Operation::Other => action.summary().into(),
            (_, Some(arguments)) => format!("{tool} {arguments}").into(),
            (_, None) => tool.into(),
        }
    }

    /// Why the request is in its state. A review explains it only if nothing later overrode the review.
    pub fn explain_status(&self) -> Explanation<'_> {
        let decided = self.decided();
        let decision_reason = decided.and_then(|decided| decided.reason.as_deref());
        let is_review_overridden = self.review.as_ref().is_some_and(Review::allows)
            && self.decider() != Some(Decider::Judge);
        let overriding_reason = match self.decider() {
            Some(Decider::Policy) if self.review.is_some() => {
                decision_reason.or(Some("the approval policy is never"))
            }
            Some(Decider::Policy | Decider::Rule | Decider::Screen) => decision_reason,
            Some(Decider::Precedent | Decider::Approver) => decision_reason,
            _ if is_review_overridden => {
                let referral = self.referrals.iter().rfind(|referral| referral.shadow.is_none());
                let is_cancelled = self.status == RequestStatus::Decided(Outcome::Cancelled);
                let referral_reason = referral.map(|referral| referral.reason.as_str());
                referral_reason.or(decision_reason.filter(|_| is_cancelled))
            }
            _ => None,
        };
        if let (None, Some(review)) = (overriding_reason, &self.review) {
            return Explanation { badge: Some(review.badge()), text: review.explanation().into() };
        }
        let referral_reason = self.referrals.last().map(|referral| referral.reason.as_str());
        let text = overriding_reason.or(referral_reason).or(decision_reason);
        let text = text.or(self.asked.reason.as_deref()).unwrap_or_default();
        Explanation { badge: None, text: text.into() }
    }
}
