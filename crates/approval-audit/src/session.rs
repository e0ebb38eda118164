//! The summary of a session as a whole.

use approval_core::{
    ApprovalPolicy, AutoApproval, Origin, Resolved, SandboxMode, SessionId, Timestamp,
};
use serde::Serialize;
use session_log::Format;

use crate::reader::AuditReader;

/// A session, its settings with the origin of each, and its parent.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SessionSummary {
    /// Its id.
    pub id: SessionId,
    /// The agent's name.
    pub agent: Option<String>,
    /// Its workspace.
    pub workspace: Option<String>,
    /// The session that it was forked or delegated from.
    pub parent: Option<SessionId>,
    /// When it was created.
    pub created_at: Timestamp,
    /// The time of its last event.
    pub last_active: Timestamp,
    /// Whether a process has it open.
    pub live: bool,
    /// Absent, like the other settings, if the log is corrupt: a switch may be among the lost events.
    pub policy: Option<Resolved<ApprovalPolicy>>,
    /// The session's Auto switch.
    pub auto: Option<Resolved<AutoApproval>>,
    /// Absent unless the log sets it: the default is the host's, which is not logged.
    pub sandbox: Option<Resolved<SandboxMode>>,
    /// The account that its last request ran as.
    pub user: Option<String>,
    /// The machine that its last request ran on.
    pub machine: Option<String>,
    /// The release that logged its last request.
    pub release: Option<String>,
    /// The log's path, or its name in a store without files.
    pub file: String,
}

impl AuditReader {
    /// The agent's name. dsh does not write its own.
    pub fn agent(&self) -> Option<&str> {
        let dsh = (self.log().format() == Format::Dsh).then_some("dsh");
        self.log().header().agent.as_deref().or(dsh)
    }

    /// The session's workspace.
    pub fn workspace(&self) -> Option<&str> {
        self.log().header().cwd.as_deref()?.to_str()
    }

    /// Summarizes the session as far as it has been read. `configured_policy` is the default in the
    /// current settings. It applies only to a live session: others show the default that they ran under.
    pub fn summarize_session(&self, configured_policy: ApprovalPolicy) -> SessionSummary {
        let (header, state, live) = (self.log().header(), self.log().state(), self.is_live());
        let context = state.context();
        let logged_default = match (context, state.told()) {
            (Some(context), _) => context.default_policy,
            (None, Some(ApprovalPolicy::Never)) => ApprovalPolicy::Never,
            (None, _) => self.implied_default,
        };
        // A logged `never` may come from `--policy`, which the settings do not override.
        let default_policy = if live && logged_default != ApprovalPolicy::Never {
            configured_policy
        } else {
            logged_default
        };
        let sandbox = state.resolve_sandbox(None, SandboxMode::default());
        let is_intact = !self.is_corrupt();
        SessionSummary {
            id: header.id.clone(),
            agent: self.agent().map(str::to_owned),
            workspace: self.workspace().map(str::to_owned),
            parent: header.parent_session.clone(),
            created_at: header.created_at,
            last_active: self.last_active(),
            live,
            policy: is_intact.then(|| state.resolve_approval(default_policy)),
            auto: is_intact.then(|| state.resolve_auto()),
            sandbox: Some(sandbox).filter(|mode| is_intact && mode.origin != Origin::Default),
            user: context.and_then(|context| context.user.clone()),
            machine: context.and_then(|context| context.machine.clone()),
            release: context.and_then(|context| context.release.clone()),
            file: self.log().location().to_string(),
        }
    }
}
