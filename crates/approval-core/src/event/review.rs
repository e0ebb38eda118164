//! What automatic answerers record about a request before it is decided.

use serde::{Deserialize, Serialize};

use crate::{Authorization, Decider, Outcome, RequestId, RiskLevel, VerdictOutcome};

/// The judge began to review a request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ReviewStart {
    /// The request.
    pub id: RequestId,
    /// The judge's model.
    pub model: String,
}

/// The judge finished reviewing a request, with a verdict or a failure.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Review {
    /// The request.
    pub id: RequestId,
    /// Its result.
    #[serde(flatten)]
    pub result: ReviewResult,
    /// How many times the model was called, not counting retries.
    pub steps: u32,
    /// The judge's model.
    pub model: String,
    /// How long the review took, in milliseconds.
    pub duration_ms: u64,
    /// What the review used, as the provider counts it.
    pub tokens: Tokens,
    /// The judge's lookups.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lookups: Vec<Lookup>,
}

/// A review's result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum ReviewResult {
    /// The judge gave a verdict.
    Judged {
        /// The verdict, as the judge gave it.
        verdict: Verdict,
        /// Why the host overruled an `allow`. Absent if it did not.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        overruled: Option<String>,
    },
    /// The judge gave no verdict.
    Failed {
        /// What went wrong.
        failure: Failure,
    },
}

/// The judge's answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Verdict {
    /// How much harm the action could do.
    pub risk_level: RiskLevel,
    /// How clearly the person asked for it.
    pub user_authorization: Authorization,
    /// What the judge recommends.
    pub outcome: VerdictOutcome,
    /// Why, in one sentence in the user's language.
    pub rationale: String,
    /// Whether the review may cover later routine actions of the same class.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub precedent: bool,
}

/// Why a review gave no verdict.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Failure {
    /// The kind of cause.
    pub kind: FailureKind,
    /// The cause, for a person.
    pub message: String,
}

/// The ways in which a review can fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    /// The provider could not be reached, or answered with an error.
    Provider,
    /// The deadline passed.
    Timeout,
    /// The reply was empty.
    Empty,
    /// The reply was cut short.
    Truncated,
    /// The reply was not exactly one verdict.
    Unparseable,
    /// The judge was still making lookups at its last step.
    StepLimit,
    /// The action is too large to show whole.
    TooLarge,
    /// The judge is being skipped for a while, after several failures in a row.
    Resting,
    /// A judge that must have no tools tried to use one.
    ToolActivity,
    /// The request was withdrawn or handed to the person during the review.
    Interrupted,
}

/// Tokens used by a review.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Tokens {
    /// Prompt tokens, cached ones included.
    pub input: u64,
    /// Reply tokens.
    pub output: u64,
    /// Prompt tokens that the provider read from its cache.
    pub cached: u64,
}

/// One use of a read-only tool by the judge.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Lookup {
    /// The tool's name, as the judge gave it.
    pub tool: String,
    /// The path that it asked about.
    pub path: String,
    /// What it was told, in brief. Never a file's contents.
    pub summary: String,
}

/// An automatic answerer left a request to the next one, for a reason other than a review's result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Referral {
    /// The request.
    pub id: RequestId,
    /// Why, in a sentence.
    pub reason: String,
    /// The user's rule that applied, as they wrote it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// What would have been decided, had shadow mode been off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shadow: Option<Shadow>,
}

/// A decision that shadow mode held back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Shadow {
    /// How the request would have ended.
    pub outcome: Outcome,
    /// Who would have settled it.
    pub by: Decider,
}

impl Review {
    /// Whether the judge said `allow` and the host did not overrule it.
    pub fn allows(&self) -> bool {
        matches!(&self.result, ReviewResult::Judged { verdict, overruled: None } if verdict.outcome == VerdictOutcome::Allow)
    }

    /// The review at a glance, such as `[high·auth:low·3 steps]`.
    pub fn badge(&self) -> String {
        match &self.result {
            ReviewResult::Judged { verdict, .. } => {
                let plural = if self.steps == 1 { "" } else { "s" };
                format!(
                    "[{}·auth:{}·{} step{plural}]",
                    verdict.risk_level, verdict.user_authorization, self.steps
                )
            }
            ReviewResult::Failed { .. } => "[no verdict]".to_owned(),
        }
    }

    /// The rationale or the failure. It may hold a model's text: pass it through
    /// [`text::visible`](crate::text::visible) before showing it.
    pub fn explanation(&self) -> String {
        match &self.result {
            ReviewResult::Judged { verdict, overruled: None } => verdict.rationale.clone(),
            ReviewResult::Judged { verdict, overruled: Some(reason) } => {
                format!("{} ({reason})", verdict.rationale)
            }
            ReviewResult::Failed { failure } => failure.message.clone(),
        }
    }
}
