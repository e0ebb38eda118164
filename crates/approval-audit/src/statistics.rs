//! Counts, latency and token use over any set of requests.

use approval_core::{Decider, Outcome, Tokens};
use serde::{Serialize, Serializer};

use crate::metrics::{Agreement, RequestMetrics, RequestStatus, ReviewOpinion};

/// What `countersign log stats` prints and the top of the panel shows.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Statistics {
    /// All requests. Observed calls are not requests.
    pub seen: u64,
    /// Granted without the person or their approver.
    pub allowed: u64,
    /// Left to the person.
    pub stopped: u64,
    /// Reviews that gave no verdict.
    pub judge_failures: u64,
    /// Under review or waiting.
    pub in_progress: u64,
    /// Abandoned without a decision.
    pub unfinished: u64,
    /// Granted by the person.
    pub allowed_by_person: u64,
    /// Decided by a rule, the screen, a precedent or the judge.
    pub prompts_saved: u64,
    /// Would have been decided automatically without shadow mode.
    pub held_by_shadow: u64,
    /// Decided requests, by outcome.
    pub outcomes: OutcomeCounts,
    /// Decided requests, by decider.
    pub by: DeciderCounts,
    /// Reviews that were not interrupted.
    pub reviews: u64,
    /// Their durations.
    pub review_ms: LatencySamples,
    /// The tokens that all reviews used.
    pub tokens: Tokens,
    /// Reviews that set a precedent.
    pub precedents_set: u64,
    /// The person's answers, compared with the automatic assessments.
    pub agreement: AgreementCounts,
    /// Calls that the host decided itself.
    pub observed: u64,
}

/// A count for each [`Outcome`].
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub struct OutcomeCounts {
    /// Requests whose outcome is `allowed-once`.
    pub allowed_once: u64,
    /// Requests whose outcome is `rejected`.
    pub rejected: u64,
    /// Requests whose outcome is `cancelled`.
    pub cancelled: u64,
    /// Requests whose outcome is `unavailable`.
    pub unavailable: u64,
}

/// A count for each [`Decider`].
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct DeciderCounts {
    /// Requests decided by `rule`.
    pub rule: u64,
    /// Requests decided by `screen`.
    pub screen: u64,
    /// Requests decided by `precedent`.
    pub precedent: u64,
    /// Requests decided by `judge`.
    pub judge: u64,
    /// Requests decided by `human`.
    pub human: u64,
    /// Requests decided by `approver`.
    pub approver: u64,
    /// Requests decided by `policy`.
    pub policy: u64,
    /// Requests decided by `host`.
    pub host: u64,
    /// Requests decided by `nobody`.
    pub nobody: u64,
    /// dsh does not log who decided.
    pub unrecorded: u64,
}

/// A count for each kind of [`Agreement`].
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AgreementCounts {
    /// The person answered as the judge or a rule would have.
    pub agreed: u64,
    /// The person allowed what would have been stopped.
    pub person_allowed: u64,
    /// The person rejected what would have been allowed.
    pub person_rejected: u64,
}

/// Durations in milliseconds. They serialize as their [`Percentiles`].
#[derive(Debug, Default)]
pub struct LatencySamples(Vec<u32>);

/// Nearest-rank percentiles, in milliseconds.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Percentiles {
    /// The 50th.
    pub median: u32,
    /// The 95th.
    pub p95: u32,
}

impl LatencySamples {
    /// `None` if there are no samples.
    pub fn compute_percentiles(&self) -> Option<Percentiles> {
        let mut samples = self.0.clone();
        let mut select_percentile = |percentile: usize| {
            let index = (samples.len() * percentile).div_ceil(100).checked_sub(1)?;
            Some(*samples.select_nth_unstable(index).1)
        };
        Some(Percentiles { median: select_percentile(50)?, p95: select_percentile(95)? })
    }
}

impl Serialize for LatencySamples {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.compute_percentiles().serialize(serializer)
    }
}

impl Statistics {
    /// Counts one request or observed call.
    pub fn add_request(&mut self, metrics: &RequestMetrics) {
        match metrics.status {
            RequestStatus::Observed => return self.observed += 1,
            RequestStatus::Reviewing | RequestStatus::Waiting => self.in_progress += 1,
            RequestStatus::Unfinished => self.unfinished += 1,
            RequestStatus::Decided(outcome) => self.add_decision(outcome, metrics.by),
        }
        self.seen += 1;
        self.allowed += u64::from(metrics.is_auto_allowed());
        self.stopped += u64::from(metrics.is_stopped());
        self.judge_failures += u64::from(metrics.opinion == Some(ReviewOpinion::Failed));
        self.allowed_by_person += u64::from(metrics.is_allowed_by_person() == Some(true));
        self.held_by_shadow += u64::from(metrics.shadow_outcome.is_some());
        self.reviews += u64::from(metrics.opinion.is_some());
        self.precedents_set += u64::from(metrics.sets_precedent);
        self.review_ms.0.extend(metrics.review_ms);
        // A provider's numbers are logged as it gave them, however large.
        self.tokens = Tokens {
            input: self.tokens.input.saturating_add(metrics.tokens.input),
            output: self.tokens.output.saturating_add(metrics.tokens.output),
            cached: self.tokens.cached.saturating_add(metrics.tokens.cached),
        };
        match metrics.get_agreement() {
            Some(Agreement::Agreed) => self.agreement.agreed += 1,
            Some(Agreement::PersonAllowed) => self.agreement.person_allowed += 1,
            Some(Agreement::PersonRejected) => self.agreement.person_rejected += 1,
            None => {}
        }
    }

    fn add_decision(&mut self, outcome: Outcome, decider: Option<Decider>) {
        *match outcome {
            Outcome::AllowedOnce => &mut self.outcomes.allowed_once,
            Outcome::Rejected => &mut self.outcomes.rejected,
            Outcome::Cancelled => &mut self.outcomes.cancelled,
            Outcome::Unavailable => &mut self.outcomes.unavailable,
        } += 1;
        *match decider {
            Some(Decider::Rule) => &mut self.by.rule,
            Some(Decider::Screen) => &mut self.by.screen,
            Some(Decider::Precedent) => &mut self.by.precedent,
            Some(Decider::Judge) => &mut self.by.judge,
            Some(Decider::Human) => &mut self.by.human,
            Some(Decider::Approver) => &mut self.by.approver,
            Some(Decider::Policy) => &mut self.by.policy,
            Some(Decider::Host) => &mut self.by.host,
            Some(Decider::Nobody) => &mut self.by.nobody,
            None => &mut self.by.unrecorded,
        } += 1;
        self.prompts_saved = self.by.rule + self.by.screen + self.by.precedent + self.by.judge;
    }
}

impl<'a> FromIterator<&'a RequestMetrics> for Statistics {
    fn from_iter<I: IntoIterator<Item = &'a RequestMetrics>>(requests: I) -> Self {
        let mut statistics = Self::default();
        requests.into_iter().for_each(|metrics| statistics.add_request(metrics));
        statistics
    }
}
