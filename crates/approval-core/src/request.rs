//! What a caller asks the service, and what it gets back.

use std::path::Path;

use crate::{AbortSignal, Action, AgentId, Asked, CallId, Decided, Outcome, Remarks, RequestId};

/// Asks whether one action may go ahead.
#[derive(Debug, Clone)]
pub struct Request {
    /// The tool that would run. It may not be empty.
    pub tool_name: String,
    /// The tool call that is waiting.
    pub call_id: Option<CallId>,
    /// Why approval is needed.
    pub reason: Option<String>,
    /// What would run. Without it, only a person has anything to go on.
    pub action: Option<Action>,
    /// The agent that is asking. Answerers scoped to another are not consulted.
    pub agent: Option<AgentId>,
    /// Why only a person may grant this, if that is so.
    pub person_only: Option<String>,
    /// Withdraws the request.
    pub signal: Option<AbortSignal>,
}

impl Request {
    /// A request that names only its tool.
    pub fn new(tool_name: impl Into<String>) -> Self {
        Self {
            tool_name: tool_name.into(),
            call_id: None,
            reason: None,
            action: None,
            agent: None,
            person_only: None,
            signal: None,
        }
    }

    /// A request that carries its action.
    pub fn about(tool_name: impl Into<String>, action: Action) -> Self {
        Self { action: Some(action), ..Self::new(tool_name) }
    }

    /// A request to run the shell command `command` at the root of `workspace`.
    pub fn shell(command: impl Into<String>, workspace: impl AsRef<Path>) -> Self {
        Self::about("bash", Action::shell(command, workspace))
    }

    pub(crate) fn is_aborted(&self) -> bool {
        self.signal.as_ref().is_some_and(AbortSignal::is_aborted)
    }

    pub(crate) fn to_asked(&self, id: RequestId) -> Asked {
        Asked {
            id,
            tool_name: self.tool_name.clone(),
            call_id: self.call_id.clone(),
            reason: self.reason.clone(),
            action: self.action.clone(),
        }
    }
}

/// A decision that is already on disk.
#[derive(Debug)]
#[must_use = "the action may run only if the ruling grants it"]
pub struct Ruling {
    pub(crate) request: Request,
    pub(crate) decided: Decided,
    pub(crate) remarks: Remarks,
}

impl Ruling {
    /// How the request ended.
    pub fn outcome(&self) -> Outcome {
        self.decided.outcome
    }

    /// The decision, as it was logged.
    pub fn decided(&self) -> &Decided {
        &self.decided
    }

    /// What automatic answerers recorded on the way.
    pub fn remarks(&self) -> &Remarks {
        &self.remarks
    }

    /// The grant, or the decision that is not one.
    pub fn into_grant(self) -> Result<Grant, Box<Decided>> {
        match self.decided.outcome {
            Outcome::AllowedOnce => Ok(Grant { id: self.decided.id, request: self.request }),
            Outcome::Rejected | Outcome::Cancelled | Outcome::Unavailable => {
                Err(Box::new(self.decided))
            }
        }
    }
}

/// Proof that one request was allowed and logged. Only the service makes one, and it cannot be copied.
#[derive(Debug)]
pub struct Grant {
    id: RequestId,
    request: Request,
}

impl Grant {
    /// The id of its audit pair.
    pub fn id(&self) -> &RequestId {
        &self.id
    }

    /// What was allowed. Run this, and not a copy that might have changed since.
    pub fn request(&self) -> &Request {
        &self.request
    }
}
