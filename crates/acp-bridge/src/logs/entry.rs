//! One session's log, and the restrictions that hold while it cannot be written.

use approval_core::{
    ApprovalPolicy, Payload, PromptHeader, RequestHeader, Session, State, TurnStart, prompt,
};
use session_log::Store;

use super::locator::LogLocator;
use crate::{
    approval_mode::ApprovalMode,
    store_call::{LogSpec, SessionStatus},
};

pub const MAX_ID_BYTES: usize = 4 << 10;

/// Why a log cannot be opened or written.
#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("the session is closed")]
    Closed,
    #[error("the session's id is longer than {MAX_ID_BYTES} bytes")]
    IdTooLong,
    #[error(transparent)]
    Store(#[from] session_log::Error),
    #[error(transparent)]
    Session(#[from] approval_core::Error),
}

pub struct LogEntry {
    pub spec: LogSpec,
    /// `None` until it opens. Each use tries again.
    pub log: Option<Session>,
    /// The next log to be opened is made at least this strict.
    pub minimum_mode: ApprovalMode,
    /// The log lacks something that the person wrote, so only the person may grant.
    pub has_lost_message: bool,
    pub model: Option<String>,
    pub last_status: Option<SessionStatus>,
}

impl LogEntry {
    pub fn new(spec: LogSpec) -> Self {
        Self {
            spec,
            log: None,
            minimum_mode: ApprovalMode::Auto,
            has_lost_message: false,
            model: None,
            last_status: None,
        }
    }

    pub fn locator<'a>(&'a self, store: &'a dyn Store) -> LogLocator<'a> {
        let LogSpec { agent, session, workspace, .. } = &self.spec;
        LogLocator { store, agent, session, workspace: workspace.as_deref() }
    }

    /// The mode that the person chose for this session, whatever the settings say.
    pub fn own_mode(&self) -> ApprovalMode {
        let log = self.log.as_ref();
        log.map_or(self.minimum_mode, |log| log.with_state(ApprovalMode::from_overrides))
    }

    /// Closes the log, so that its next use opens it again. One that was removed or replaced would
    /// otherwise refuse every write.
    pub fn release_log(&mut self) {
        self.minimum_mode = self.own_mode();
        self.log = None;
    }
}

/// Makes `log` at least as strict as `mode`.
pub fn tighten_mode(log: &Session, mode: ApprovalMode) -> Result<(), approval_core::Error> {
    log.append_with(|state| {
        if mode > ApprovalMode::from_overrides(state) {
            mode.build_switches(state, ApprovalPolicy::Ask)
        } else {
            Vec::new()
        }
    })
}

/// The event that opens a turn, unless one is open.
pub fn build_turn_start(state: &State) -> Option<Payload> {
    state.open_turn().is_none().then(|| Payload::TurnStart(TurnStart { turn: state.next_turn() }))
}

/// What the model must be told of the policy, and the events that record it.
///
/// ACP has no system prompt to put the section in, so under `never` it goes with every prompt and
/// survives compaction. Under `ask` its absence says the same as the marker would.
pub fn build_policy_notices(
    state: &State,
    default_policy: ApprovalPolicy,
) -> (Vec<String>, Vec<Payload>) {
    let policy = state.resolve_approval(default_policy).value;
    let section = prompt::section(policy);
    let (mut notices, mut events) = (Vec::new(), Vec::new());
    if let Some(notice) = state.notice(default_policy) {
        notices.push(notice.to_string());
        events.push(Payload::UserMessage(notice.message()));
    }
    if policy == ApprovalPolicy::Never {
        notices.push(section.to_owned());
    }
    if state.told() != Some(policy) {
        let header = PromptHeader { system: Some(section.to_owned()) };
        events.push(Payload::RequestHeader(RequestHeader { header }));
    }
    (notices, events)
}
