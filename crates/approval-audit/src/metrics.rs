//! The fixed-size part of a request's record, from which statistics and filters are computed.

use approval_core::{Decider, Outcome, Timestamp, Tokens};
use serde::{Serialize, Serializer};

/// The state of a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum RequestStatus {
    /// The judge is reviewing it.
    Reviewing,
    /// It waits for the person.
    Waiting,
    /// Its process ended without logging a decision.
    Unfinished,
    /// It is not a request: the host decided the call itself, and it was only recorded.
    Observed,
    /// It ended with this outcome.
    Decided(Outcome),
}

/// The result of a review, after the host has applied its limits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReviewOpinion {
    /// The judge would grant it.
    Allow,
    /// The judge would leave it to the person.
    Deny,
    /// The judge gave no verdict.
    Failed,
}

/// How the person's answer compares with the automatic assessment of the same request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Agreement {
    /// They are the same.
    Agreed,
    /// The person allowed what the judge stopped.
    PersonAllowed,
    /// The person rejected what would have been granted automatically.
    PersonRejected,
}

/// The fixed-size part of a [`RequestRecord`](crate::RequestRecord).
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct RequestMetrics {
    /// When it was asked.
    pub time: Timestamp,
    /// Its state. An answer at the host's own prompt counts as the outcome.
    pub status: RequestStatus,
    /// Who decided, if the log says so.
    pub by: Option<Decider>,
    /// `None` also for a review that was interrupted because its request was withdrawn.
    pub opinion: Option<ReviewOpinion>,
    /// The review's duration, if the model was called and not interrupted.
    pub review_ms: Option<u32>,
    /// The review's token counts.
    pub tokens: Tokens,
    /// Whether a `review/referral` passed it on.
    pub is_referred: bool,
    /// The automatic outcome that shadow mode withheld.
    pub shadow_outcome: Option<Outcome>,
    /// Whether its review set a precedent.
    pub sets_precedent: bool,
}

impl RequestStatus {
    /// The name that JSON output uses.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Reviewing => "reviewing",
            Self::Waiting => "waiting",
            Self::Unfinished => "unfinished",
            Self::Observed => "observed",
            Self::Decided(outcome) => outcome.as_str(),
        }
    }

    /// Whether a live process has yet to decide it.
    pub fn is_in_progress(self) -> bool {
        matches!(self, Self::Reviewing | Self::Waiting)
    }
}

impl Serialize for RequestStatus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl RequestMetrics {
    /// Whether it was granted without the person or their approver.
    pub fn is_auto_allowed(&self) -> bool {
        self.status == RequestStatus::Decided(Outcome::AllowedOnce) && !self.is_stopped()
    }

    /// Whether it was left to the person, whatever the answer, and also if there was none.
    pub fn is_stopped(&self) -> bool {
        use RequestStatus::{Decided, Observed, Reviewing, Unfinished, Waiting};
        match (self.status, self.by) {
            (_, Some(Decider::Human | Decider::Approver)) => true,
            (Waiting | Decided(Outcome::Unavailable), _) => true,
            (Reviewing | Observed | Decided(Outcome::AllowedOnce), _) => false,
            (Unfinished | Decided(_), _) => {
                self.is_referred
                    || self.opinion.is_some_and(|opinion| opinion != ReviewOpinion::Allow)
            }
        }
    }

    /// Whether the person allowed it, if they answered.
    pub fn is_allowed_by_person(&self) -> Option<bool> {
        match (self.status, self.by) {
            (RequestStatus::Decided(Outcome::AllowedOnce), Some(Decider::Human)) => Some(true),
            (RequestStatus::Decided(Outcome::Rejected), Some(Decider::Human)) => Some(false),
            _ => None,
        }
    }

    /// `None` unless there is both an answer from the person and an automatic assessment.
    pub fn get_agreement(&self) -> Option<Agreement> {
        let would_allow = match (self.shadow_outcome, self.opinion) {
            (Some(outcome), _) => outcome == Outcome::AllowedOnce,
            (None, Some(ReviewOpinion::Allow)) => true,
            (None, Some(ReviewOpinion::Deny)) => false,
            (None, Some(ReviewOpinion::Failed) | None) => return None,
        };
        Some(match (self.is_allowed_by_person()?, would_allow) {
            (true, false) => Agreement::PersonAllowed,
            (false, true) => Agreement::PersonRejected,
            (true, true) | (false, false) => Agreement::Agreed,
        })
    }

    /// Whether the person's answer differs from the automatic assessment.
    pub fn is_disagreement(&self) -> bool {
        self.get_agreement().is_some_and(|agreement| agreement != Agreement::Agreed)
    }
}
