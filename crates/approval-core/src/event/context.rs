//! The circumstances under which requests run.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ApprovalPolicy;

/// The user, machine, release and settings of the requests that follow, up to the next such event.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct RequestContext {
    /// The account that the agent runs as.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The machine's host name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
    /// The version of the program that writes the log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    /// The approval policy that applies where the session has no override.
    #[serde(default)]
    pub default_policy: ApprovalPolicy,
    /// The effective settings, with the keys of `settings.yaml`.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub settings: Value,
}
