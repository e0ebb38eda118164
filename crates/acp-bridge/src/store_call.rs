//! The store calls that the router requests, and their replies.

use std::{path::PathBuf, sync::Arc};

use agent_tools::Agent;
use approval_core::{EndReason, Payload, Request, SessionId};

use crate::approval_mode::ApprovalMode;

/// Identifies a session's log for as long as the router tracks the session. ACP's ids may repeat.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LogKey(pub u64);

/// Identifies a permission request for as long as it is pending. The agent's own ids may repeat.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestKey(pub u64);

/// What is needed to find or create a session's log.
#[derive(Debug, Clone)]
pub struct LogSpec {
    /// The agent's id for the session.
    pub session: Arc<str>,
    pub agent: Arc<str>,
    pub workspace: Option<PathBuf>,
    pub origin: Origin,
}

/// How a session was created, which decides how its log is opened.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    New,
    /// Loaded, resumed, or used without ever being announced.
    Reopened,
    /// The key is present if this proxy has the parent open.
    ForkOf(Arc<str>, Option<LogKey>),
    ChildOf(Arc<str>, LogKey),
}

/// A message or an answer of the person's.
#[derive(Debug, Default)]
pub struct UserInput {
    pub events: Vec<Payload>,
    /// Why `events` is not all of it, if that is so.
    pub loss: Option<&'static str>,
}

impl UserInput {
    pub fn lost(reason: &'static str) -> Self {
        Self { events: Vec::new(), loss: Some(reason) }
    }
}

/// A request to put to the approval service.
#[derive(Debug)]
pub struct Job {
    pub key: RequestKey,
    pub request: Request,
    /// The agent whose own permission rules apply.
    pub agent: Option<Agent>,
    /// Whether the editor already shows why only a person may answer: it is a plan or a question,
    /// or Auto is off.
    pub is_self_explanatory: bool,
    /// Whether a grant from outside the editor could be bound to the action and passed to the agent.
    pub accepts_remote_answer: bool,
}

/// One step on one log. `agent_events` are what the agent said and did since the previous step.
#[derive(Debug)]
pub enum LogOperation {
    /// Performs no I/O. It precedes every other operation on the log.
    Register(LogSpec),
    /// Opens the log if it is not open. With `reopen`, an open one is closed first.
    Open {
        reopen: bool,
    },
    Append {
        agent_events: Vec<Payload>,
    },
    /// Logs `input` inside a turn. With `add_notices`, also what the model must be told.
    RecordInput {
        agent_events: Vec<Payload>,
        input: Arc<UserInput>,
        add_notices: bool,
    },
    /// Logs `agent_events` inside a turn, then starts `job`.
    Ask {
        agent_events: Vec<Payload>,
        job: Box<Job>,
    },
    EndTurn {
        agent_events: Vec<Payload>,
        reason: EndReason,
    },
    Switch(ApprovalMode),
    /// Makes the log at least as strict as this mode.
    Tighten(ApprovalMode),
    ReportModel(String),
    Close,
}

/// What the selector and `/countersign status` show.
#[derive(Debug, Clone)]
pub struct SessionStatus {
    /// What happens to requests now. With no usable log it is Never.
    pub mode: ApprovalMode,
    /// The mode that the person chose for this session, whatever the settings say.
    pub own_mode: ApprovalMode,
    /// Why Auto has no effect, if that is so.
    pub blocker: Option<String>,
    pub details: Vec<String>,
    pub log_id: Option<SessionId>,
}

/// The result of a [`LogOperation`].
#[derive(Debug, Default)]
pub struct Reply {
    /// Why the operation failed, for the person.
    pub error: Option<String>,
    pub status: Option<SessionStatus>,
    /// What the model must be told with the prompt.
    pub notices: Vec<String>,
}
