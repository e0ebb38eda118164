//! Turns findings and reviews into answers, and logs why a request is passed on.

use approval_core::{
    Answer, Decider, Decision, FailureKind, Outcome, Question, Referral, ReviewResult, ReviewScope,
    Shadow,
};
use command_screen::Finding;
use model_providers::ModelError;

use crate::{
    judge::{self, Progress},
    settings::Current,
};

/// Logs a review that is dropped half way, with what it had used by then.
pub(crate) struct ReviewGuard<'a> {
    pub question: &'a Question<'a>,
    pub progress: Progress,
    pub is_finished: bool,
}

impl Drop for ReviewGuard<'_> {
    fn drop(&mut self) {
        if !self.is_finished {
            let result =
                to_failure(FailureKind::Interrupted, "the request was withdrawn during the review");
            // This fails if the request is already decided, and the log then has the reason.
            if let Err(error) = self.question.record_review(self.progress.to_review(result)) {
                tracing::debug!(%error, "cannot log a withdrawn review");
            }
        }
    }
}

pub(crate) fn to_failure(kind: FailureKind, message: &str) -> ReviewResult {
    judge::to_failed_result(ModelError::new(kind, message))
}

pub(crate) fn apply_finding(
    question: &Question<'_>,
    current: &Current,
    finding: &Finding,
    blocker: Option<&str>,
) -> Answer {
    let to_decision = |outcome| Decision {
        rule: finding.rule().map(str::to_owned),
        ..Decision::new(outcome, finding.by()).because(finding.reason())
    };
    match (finding, blocker) {
        (Finding::Deny { .. }, Some(_)) => Answer::Decide(to_decision(Outcome::Rejected)),
        (Finding::Deny { .. }, None) => {
            apply_decision(question, current, to_decision(Outcome::Rejected))
        }
        (Finding::Person { reason, rule }, _) => refer_request(question, reason, rule.clone()),
        (_, Some(reason)) => refer_request(question, reason, None),
        (Finding::Allow { .. }, None) => {
            apply_decision(question, current, to_decision(Outcome::AllowedOnce))
        }
        (Finding::Pass { reason }, None) => refer_request(question, reason, None),
    }
}

/// Decides, or in shadow mode records the decision and passes.
pub(crate) fn apply_decision(
    question: &Question<'_>,
    current: &Current,
    decision: Decision,
) -> Answer {
    if !current.settings.auto_approval.shadow {
        return Answer::Decide(decision);
    }
    let Decision { outcome, by, reason, rule, .. } = decision;
    let verb = if outcome == Outcome::AllowedOnce { "allowed" } else { "rejected" };
    let reason = match reason.filter(|_| by != Decider::Judge) {
        Some(reason) => format!("shadow mode: this would have been {verb}: {reason}"),
        None => format!("shadow mode: the {by} would have {verb} this"),
    };
    let shadow = Some(Shadow { outcome, by });
    record_referral(question, Referral { id: question.id().clone(), reason, rule, shadow })
}

pub(crate) fn refer_request(
    question: &Question<'_>,
    reason: impl Into<String>,
    rule: Option<String>,
) -> Answer {
    record_referral(
        question,
        Referral { id: question.id().clone(), reason: reason.into(), rule, shadow: None },
    )
}

/// Passes. If the referral cannot be logged, the person is still asked.
fn record_referral(question: &Question<'_>, referral: Referral) -> Answer {
    question.refer(referral).unwrap_or_else(|error| trace_log_error(&error));
    Answer::Pass
}

/// Logs `scope` unless it is empty. Returns false if that fails.
pub(crate) fn record_scope(question: &Question<'_>, scope: ReviewScope) -> bool {
    scope == ReviewScope::new(scope.id.clone())
        || question.record_scope(scope).inspect_err(trace_log_error).is_ok()
}

pub(crate) fn trace_log_error(error: &approval_core::Error) {
    tracing::warn!(%error, "cannot log the guardian's record of a request");
}
