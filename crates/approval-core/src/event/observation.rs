//! What happened outside a request: calls that the host did not ask about, answers given at the
//! host's own prompt, and messages that could not be logged.

use serde::{Deserialize, Serialize};

use crate::{Action, CallId, Outcome, RequestId, Responder};

/// A tool call that the host decides by itself. Countersign neither granted nor rejected it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Observed {
    /// The tool.
    pub tool_name: String,
    /// The tool call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<CallId>,
    /// What the call does, with long arguments clipped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    /// The host's permission mode, by the host's name for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
}

/// The person answered the host's own prompt for a request that was already decided as `unavailable`
/// by `host`. It records what happened, and grants nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Answered {
    /// The request.
    pub id: RequestId,
    /// `allowed-once` or `rejected`.
    pub outcome: Outcome,
    /// Who answered.
    pub responder: Responder,
    /// What the person wrote for the agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub feedback: Option<String>,
}

/// A message or answer of the person's is missing from the log, so no review can rely on the earlier ones.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct MessageLost {
    /// Why it could not be logged.
    pub reason: String,
}
