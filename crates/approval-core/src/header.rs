//! The facts about a session that are fixed when it is created.

use std::{path::PathBuf, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{ApprovalPolicy, AutoApproval, SandboxMode, SessionId, State, Timestamp, UnknownWord};

/// The first line of a log. It never changes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Header {
    /// The session's name.
    pub id: SessionId,
    /// When the session was created.
    pub created_at: Timestamp,
    /// The session's workspace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    /// The agent or host that the session belongs to, for display.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The session that this one was forked or delegated from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_session: Option<SessionId>,
    /// How many events were copied from the parent. Later ones are the session's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed_length: Option<u64>,
    /// How many delegations lie between this session and a top-level one.
    #[serde(default)]
    pub delegation_depth: u32,
    /// The sandbox mode inherited from the delegating session.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "never_null")]
    pub sandbox_mode: Option<SandboxMode>,
    /// The approval policy inherited from the delegating session.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "never_null")]
    pub approval_policy: Option<ApprovalPolicy>,
    /// The Auto switch inherited from the delegating session.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "never_null")]
    pub auto_approval: Option<AutoApproval>,
}

/// `null` is outside every vocabulary: reading it as "no baseline" could loosen a policy.
fn never_null<'de, D: Deserializer<'de>, T: FromStr<Err = UnknownWord>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    String::deserialize(from)?.parse().map(Some).map_err(de::Error::custom)
}

impl Header {
    /// The header of a top-level session.
    pub fn new(id: SessionId, created_at: Timestamp) -> Self {
        Self {
            id,
            created_at,
            cwd: None,
            agent: None,
            parent_session: None,
            seed_length: None,
            delegation_depth: 0,
            sandbox_mode: None,
            approval_policy: None,
            auto_approval: None,
        }
    }

    /// The header of a fork of this session. `at` is this session's state at the fork point, and
    /// the fork's log must start with the events that it was folded from.
    ///
    /// Where this session has a baseline, switches in its seed do not count. The fork therefore
    /// needs a baseline too, or those stale switches would come back to life.
    pub fn fork(&self, id: SessionId, created_at: Timestamp, at: &State) -> Self {
        let overrides = at.overrides();
        Self {
            seed_length: Some(at.events()),
            delegation_depth: self.delegation_depth,
            sandbox_mode: self.sandbox_mode.and(overrides.sandbox),
            approval_policy: self.approval_policy.and(overrides.approval),
            auto_approval: self.auto_approval.and(overrides.auto),
            ..self.create_child(id, created_at)
        }
    }

    /// The header of a session that this one delegates to. `now` is this session's current state,
    /// and `seed_length` is how many of its events the child's log starts with, if any.
    pub fn delegate(
        &self,
        id: SessionId,
        created_at: Timestamp,
        now: &State,
        seed_length: Option<u64>,
    ) -> Self {
        let overrides = now.overrides();
        Self {
            seed_length,
            delegation_depth: self.delegation_depth.saturating_add(1),
            sandbox_mode: overrides.sandbox,
            approval_policy: overrides.approval,
            auto_approval: overrides.auto,
            ..self.create_child(id, created_at)
        }
    }

    fn create_child(&self, id: SessionId, created_at: Timestamp) -> Self {
        Self {
            cwd: self.cwd.clone(),
            agent: self.agent.clone(),
            parent_session: Some(self.id.clone()),
            ..Self::new(id, created_at)
        }
    }
}
