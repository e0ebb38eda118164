//! The audit pair, and the switches that set a session's policy.

use serde::{Deserialize, Serialize};

use crate::{
    Action, ApprovalPolicy, AutoApproval, CallId, Channel, Decider, Outcome, RequestId, SandboxMode,
};

/// An action needs approval. Exactly one `approval/decided` with the same id follows, in the same turn.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Asked {
    /// Names the request.
    pub id: RequestId,
    /// The tool that would run. Never empty.
    pub tool_name: String,
    /// The tool call that is waiting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<CallId>,
    /// Why approval is needed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What would run, if the host knows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
}

/// A request was settled. This is on disk before the agent gets the reply.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Decided {
    /// The request.
    pub id: RequestId,
    /// How it ended.
    pub outcome: Outcome,
    /// Who settled it. Only dsh's logs leave this out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<Decider>,
    /// Why, in a sentence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The user's rule that settled it, as they wrote it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The agent's own option that was chosen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub option: Option<ChosenOption>,
    /// Who answered, if a person or an approver did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub responder: Option<Responder>,
    /// What the responder wrote for the agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub feedback: Option<String>,
    /// For a grant by precedent, the request whose review set the precedent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precedent: Option<RequestId>,
}

/// Who answered a request, and through which interface.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Responder {
    /// The interface.
    pub via: Channel,
    /// The name of the person or approver, if it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// One of the answers that an agent offered.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ChosenOption {
    /// The agent's name for it.
    pub id: String,
    /// What choosing it means.
    pub kind: OptionKind,
}

/// What one of an agent's options means.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum OptionKind {
    /// Allow this call.
    AllowOnce,
    /// Allow this call; the agent will not ask about similar ones again.
    AllowAlways,
    /// Refuse this call.
    RejectOnce,
    /// Refuse this call; the agent will refuse similar ones itself.
    RejectAlways,
}

/// An answerer's decision: a [`Decided`] that does not yet belong to a request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decision {
    /// How the request ends.
    pub outcome: Outcome,
    /// Who settles it.
    pub by: Decider,
    /// Why, in a sentence.
    pub reason: Option<String>,
    /// The user's rule that settles it.
    pub rule: Option<String>,
    /// The agent's own option that was chosen.
    pub option: Option<ChosenOption>,
    /// Who answered, if a person or an approver did.
    pub responder: Option<Responder>,
    /// What the responder wrote for the agent.
    pub feedback: Option<String>,
    /// For a grant by precedent, the request whose review set the precedent.
    pub precedent: Option<RequestId>,
}

impl Decision {
    /// A decision with no further detail.
    pub fn new(outcome: Outcome, by: Decider) -> Self {
        Self {
            outcome,
            by,
            reason: None,
            rule: None,
            option: None,
            responder: None,
            feedback: None,
            precedent: None,
        }
    }

    /// The rejection by the `never` policy.
    pub(crate) fn rejected_by_policy() -> Self {
        Self::new(Outcome::Rejected, Decider::Policy).because("the approval policy is \"never\"")
    }

    /// Adds the reason.
    #[must_use]
    pub fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// The event that records this decision for request `id`.
    pub fn of(self, id: RequestId) -> Decided {
        let Self { outcome, by, reason, rule, option, responder, feedback, precedent } = self;
        Decided { id, outcome, by: Some(by), reason, rule, option, responder, feedback, precedent }
    }
}

/// Who made a switch, when it was not the user.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum SwitchSource {
    /// The delegating session. Later dsh releases log this in place of a header baseline.
    Delegation,
}

/// The session's approval policy was switched.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PolicySwitch {
    /// The new policy.
    pub policy: ApprovalPolicy,
    /// Absent when the user switched it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SwitchSource>,
}

/// The session's sandbox mode was switched.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SandboxSwitch {
    /// The new mode.
    pub mode: SandboxMode,
    /// Absent when the user switched it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SwitchSource>,
}

/// The session's Auto switch was turned on or off.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AutoSwitch {
    /// The new position.
    pub auto: AutoApproval,
}

/// The user chose a permission preset. The switches that it implies are logged in the same batch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PresetChoice {
    /// The preset's name.
    pub preset: String,
}
