//! Checks a model's tool call before the tool runs.

use crate::{Decided, Decider, Grant, Outcome, Request, Service, Session};

/// What the host's own checks say of a tool call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Gate {
    /// Run it without asking.
    Allow,
    /// Refuse it without asking, for this reason.
    Deny(String),
    /// Ask for approval.
    Ask,
}

/// Permission to run a tool call.
#[derive(Debug)]
pub enum Passage {
    /// It needed no approval.
    Unasked,
    /// It was approved.
    Granted(Box<Grant>),
}

/// Why a call may not run. It displays as the model's tool result, which is marked as an error.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The host's own checks refused it.
    #[error("Error: {0}")]
    Denied(String),
    /// The person refused it.
    #[error(
        "Error: the user declined this use of {0:?}. Do not retry it; ask them how to proceed."
    )]
    Declined(String),
    /// The `never` policy refused it.
    #[error(
        "Error: this use of {0:?} needs approval, and approval prompts are disabled in this session."
    )]
    PromptsDisabled(String),
    /// A standing rule refused it.
    #[error("Error: one of the user's rules forbids this use of {0:?}.")]
    Forbidden(String),
    /// The question was withdrawn.
    #[error(
        "Error: the request to approve this use of {0:?} was cancelled before anyone answered."
    )]
    Cancelled(String),
    /// The caller itself aborted the call.
    #[error("Error: this use of {0:?} was aborted before it started.")]
    Aborted(String),
    /// There is no service, or nobody answered.
    #[error("Error: this use of {0:?} needs approval, and there is nobody to ask.")]
    Unavailable(String),
    /// The request could not be logged.
    #[error(
        "Error: this use of {tool:?} needs approval, and the request could not be recorded: {cause}"
    )]
    Unrecorded {
        /// The tool.
        tool: String,
        /// What went wrong.
        cause: String,
    },
}

/// Applies `gate` to the call that `request` describes. With no service, asking refuses and logs nothing.
pub async fn pass(
    gate: Gate,
    service: Option<&Service>,
    session: &Session,
    request: Request,
) -> Result<Passage, Refusal> {
    match gate {
        Gate::Allow => Ok(Passage::Unasked),
        Gate::Deny(reason) => Err(Refusal::Denied(reason)),
        Gate::Ask => request_grant(service, session, request)
            .await
            .map(|grant| Passage::Granted(Box::new(grant))),
    }
}

pub(crate) async fn request_grant(
    service: Option<&Service>,
    session: &Session,
    request: Request,
) -> Result<Grant, Refusal> {
    let (tool, signal) = (request.tool_name.clone(), request.signal.clone());
    let Some(service) = service else { return Err(Refusal::Unavailable(tool)) };
    let ruling = match service.request(session, request).await {
        Ok(ruling) => ruling,
        Err(error) => return Err(Refusal::Unrecorded { tool, cause: error.to_string() }),
    };
    ruling.into_grant().map_err(|decided| match *decided {
        Decided { outcome: Outcome::Rejected, by: Some(Decider::Policy), .. } => {
            Refusal::PromptsDisabled(tool)
        }
        Decided { outcome: Outcome::Rejected, by: Some(Decider::Human), .. } => {
            Refusal::Declined(tool)
        }
        Decided { outcome: Outcome::Rejected, .. } => Refusal::Forbidden(tool),
        Decided { outcome: Outcome::Cancelled, .. }
            if signal.is_some_and(|signal| signal.is_aborted()) =>
        {
            Refusal::Aborted(tool)
        }
        Decided { outcome: Outcome::Cancelled, .. } => Refusal::Cancelled(tool),
        Decided { .. } => Refusal::Unavailable(tool),
    })
}
