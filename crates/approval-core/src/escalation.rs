//! Widens the sandbox for one call. Enforcing the sandbox is the host's job.

use crate::{
    Grant, Request, SandboxMode, Service, Session,
    gate::{self, Refusal},
};

/// A model's request to run one call in a wider sandbox.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Escalation {
    mode: SandboxMode,
    justification: String,
}

/// Why a call may not run in a wider sandbox. It displays as the model's tool result.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum EscalationError {
    /// A mode came with no justification, or a blank one.
    #[error("Error: `sandbox_permissions` needs a `justification` that tells the user why.")]
    MissingJustification,
    /// A justification came with no mode.
    #[error("Error: `justification` goes with `sandbox_permissions`; give both or neither.")]
    MissingMode,
    /// The mode is not strictly wider than the one in force.
    #[error(
        "Error: \"{wanted}\" is no wider than the current sandbox mode, \"{current}\"; leave out `sandbox_permissions`."
    )]
    NotWider {
        /// The mode asked for.
        wanted: SandboxMode,
        /// The mode in force.
        current: SandboxMode,
    },
    /// Approval was not given.
    #[error(transparent)]
    Refused(#[from] Refusal),
}

/// Permission to run one call in a wider sandbox. The session's own mode is unchanged.
#[derive(Debug)]
pub struct Widened {
    mode: SandboxMode,
    grant: Grant,
}

impl Widened {
    /// The mode to run the call in.
    pub fn mode(&self) -> SandboxMode {
        self.mode
    }

    /// The approval behind it.
    pub fn grant(&self) -> &Grant {
        &self.grant
    }
}

impl Escalation {
    /// Reads a tool call's `sandbox_permissions` and `justification`. `None` means it asked for nothing.
    pub fn from_arguments(
        mode: Option<SandboxMode>,
        justification: Option<&str>,
    ) -> Result<Option<Self>, EscalationError> {
        match (mode, justification.map(str::trim)) {
            (None, None) => Ok(None),
            (None, Some(_)) => Err(EscalationError::MissingMode),
            (Some(_), None | Some("")) => Err(EscalationError::MissingJustification),
            (Some(mode), Some(reason)) => Ok(Some(Self { mode, justification: reason.to_owned() })),
        }
    }

    /// Asks for approval of the call that `request` describes. `default` is the host's default mode.
    /// A mode that is not strictly wider fails without asking.
    pub async fn request(
        self,
        service: Option<&Service>,
        session: &Session,
        default: SandboxMode,
        mut request: Request,
    ) -> Result<Widened, EscalationError> {
        let Self { mode, justification } = self;
        let current = session.with_state(|state| state.resolve_sandbox(None, default).value);
        if mode <= current {
            return Err(EscalationError::NotWider { wanted: mode, current });
        }
        request.reason = Some(format!("escalate sandbox to {mode}: {justification}"));
        if let Some(action) = &mut request.action {
            action.leaves_sandbox = true;
        }
        Ok(Widened { mode, grant: gate::request_grant(service, session, request).await? })
    }
}
