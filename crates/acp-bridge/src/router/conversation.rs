//! What the router keeps of one ACP session.

use std::{collections::BTreeSet, mem, path::PathBuf, sync::Arc};

use approval_core::{AssistantMessage, Block, EndReason, Payload};

use crate::{
    agent_options::AgentOptions,
    approval_mode::ApprovalMode,
    dialect::ShellDirectories,
    message_buffer::MessageBuffer,
    store_call::{LogKey, Origin, RequestKey, SessionStatus, UserInput},
};

/// How the client opened a session.
#[derive(Debug, Clone, Default)]
pub struct SessionSetup {
    /// `None` until the client has opened the session in an absolute directory.
    pub workspace: Option<PathBuf>,
    pub additional_directories: Vec<PathBuf>,
    /// The client passed the agent ask rules, which are in none of the agent's own files.
    pub has_client_rules: bool,
}

#[derive(Debug)]
pub struct Conversation {
    /// The id of its top-level session.
    pub family: Arc<str>,
    pub log: LogKey,
    pub origin: Origin,
    pub setup: SessionSetup,
    /// A subagent's own directory.
    pub directory: Option<PathBuf>,
    pub shell_directories: ShellDirectories,
    pub options: AgentOptions,
    /// The latest that a store call reported.
    pub status: Option<SessionStatus>,
    /// What the editor's selector shows.
    pub shown_mode: Option<ApprovalMode>,
    /// The person has switched this session to Never, whether or not that is logged yet.
    pub is_never: bool,
    /// The agent is replaying history, which the log either has or never got from the person.
    pub is_replaying: bool,
    /// The client has sent a prompt since it opened the session, so no replay can follow.
    pub has_prompted: bool,
    /// How many of the client's prompts the agent has yet to answer.
    pub prompt_count: usize,
    /// The client cancelled those prompts.
    pub is_cancelled: bool,
    pub has_open_turn: bool,
    /// How the log's turn ends, once its last request is settled.
    pub end_reason: EndReason,
    pub requests: BTreeSet<RequestKey>,
    /// The person has just approved a mode switch.
    pub expects_mode: bool,
    pub message: MessageBuffer,
    /// Events of the agent's that wait to be written together.
    pub agent_events: Vec<Payload>,
    /// What the person wrote in other sessions of the family. It is logged before the next request.
    pub inherited_inputs: Vec<Arc<UserInput>>,
    /// Messages of rejections from outside the editor, for the agent's next prompt.
    pub feedback: Vec<String>,
    /// The notices about the agent's permission modes that were already shown.
    pub shown_bypass_notices: BTreeSet<String>,
    /// An unfinished call was evicted in this turn, to bound memory.
    pub has_evicted_call: bool,
    pub has_log_failed: bool,
    /// The person has been told in this turn that the log fails.
    pub has_reported_failure: bool,
    /// When it was last used, counted in uses of any session.
    pub last_used: u64,
}

impl Conversation {
    pub fn new(family: Arc<str>, log: LogKey, origin: Origin) -> Self {
        Self {
            family,
            log,
            origin,
            setup: SessionSetup::default(),
            directory: None,
            shell_directories: ShellDirectories::default(),
            options: AgentOptions::default(),
            status: None,
            shown_mode: None,
            is_never: false,
            is_replaying: false,
            has_prompted: false,
            prompt_count: 0,
            is_cancelled: false,
            has_open_turn: false,
            end_reason: EndReason::Completed,
            requests: BTreeSet::new(),
            expects_mode: false,
            message: MessageBuffer::default(),
            agent_events: Vec::new(),
            inherited_inputs: Vec::new(),
            feedback: Vec::new(),
            shown_bypass_notices: BTreeSet::new(),
            has_evicted_call: false,
            has_log_failed: false,
            has_reported_failure: false,
            last_used: 0,
        }
    }

    pub fn parent(&self) -> Option<&Arc<str>> {
        match &self.origin {
            Origin::ChildOf(parent, _) => Some(parent),
            Origin::New | Origin::Reopened | Origin::ForkOf(..) => None,
        }
    }

    /// Whether nobody announced it. It may then be any session's subagent.
    pub fn is_unannounced(&self) -> bool {
        self.setup.workspace.is_none() && self.origin == Origin::Reopened && !self.is_replaying
    }

    /// Whether the agent's updates are logged. Outside a prompt they may be a replay that runs late.
    pub fn is_recording(&self) -> bool {
        !self.is_replaying && (self.prompt_count > 0 || self.parent().is_some())
    }

    pub fn is_idle(&self) -> bool {
        self.prompt_count == 0 && self.requests.is_empty()
    }

    /// Ends the message that the agent is streaming, and queues it and `events` for the next write.
    pub fn queue_agent_events(&mut self, events: impl IntoIterator<Item = Payload>) {
        let message =
            self.message.take().map(|text| AssistantMessage { content: vec![Block::text(text)] });
        self.agent_events.extend(message.map(Payload::AssistantMessage).into_iter().chain(events));
    }

    /// All that the agent has said and done since the last write.
    pub fn take_agent_events(&mut self) -> Vec<Payload> {
        self.queue_agent_events([]);
        mem::take(&mut self.agent_events)
    }
}
