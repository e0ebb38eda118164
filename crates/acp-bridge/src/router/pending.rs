//! Requests that await a response: the agent's permission requests, and the client's own.

use std::{
    collections::{HashMap, HashSet},
    mem,
    sync::Arc,
};

use approval_core::{AbortSignal, Decision, RequestId, text};
use futures::channel::oneshot;

use super::{backlog::Hold, conversation::SessionSetup, effects::Effects};
use crate::{
    agent_options::LegacySelector,
    messages,
    permission_options::PermissionOptions,
    store_call::{Origin, RequestKey},
    tool_call::CallState,
    wire::{Id, Side, SpelledId},
};

/// Past this many pending requests none is reviewed, and past this many with the person they are refused.
pub const MAX_PENDING_COUNT: usize = 4096;
/// How many unanswered ids of each kind are remembered.
const MAX_ID_COUNT: usize = 16_384;

/// A permission request that the agent is waiting on.
#[derive(Default)]
pub struct PendingRequest {
    pub session: Arc<str>,
    /// The agent's id for it. A request with none cannot be answered.
    pub id: Option<SpelledId>,
    pub line: Vec<u8>,
    pub options: PermissionOptions,
    /// Whether two parsers might read the line differently.
    pub is_ambiguous: bool,
    /// The call as an editor would show it, were the request forwarded.
    pub call: CallState,
    /// Whether the editor knows the call, so that it can be updated.
    pub is_announced: bool,
    /// The command or the files, for the person.
    pub summary: Option<String>,
    /// Whether the title is a summary that may omit what matters.
    pub has_misleading_title: bool,
    pub switches_mode: bool,
    pub is_in_prompt: bool,
    pub signal: AbortSignal,
    pub audit_id: Option<RequestId>,
    pub shows_progress: bool,
    pub stage: Stage,
    /// Taken once it is answered or withdrawn, so that its reply precedes the family's later lines.
    pub hold: Option<Hold>,
}

#[derive(Default)]
pub enum Stage {
    /// Not yet put to the service: an update that describes it, or the person's input, comes first.
    #[default]
    Waiting,
    Reviewing,
    Forwarded {
        /// The id that the client knows it by.
        id: SpelledId,
        decision: oneshot::Sender<Decision>,
        /// Whether the agent's own `$/cancel_request` has reached the client.
        is_retracted: bool,
    },
    /// With the client's line, if that is fit for the agent.
    Answered(Option<Vec<u8>>),
}

impl PendingRequest {
    /// Shows `note` on the tool call, or removes the previous note.
    pub fn annotate_call(&mut self, note: Option<&str>, effects: &mut Effects) {
        let Self { session, call, .. } = self;
        if call.id.is_empty() {
            return;
        }
        // Editors show an update to an unknown call as an error.
        if !mem::replace(&mut self.is_announced, true) {
            let title = self.summary.as_deref().unwrap_or(&call.title);
            let title = text::visible(if title.is_empty() { "Permission request" } else { title });
            let announcement = messages::format_tool_call(session, &call.id, &title, call.kind);
            effects.send(Side::Client, announcement);
        }
        let content = call.raw_content.as_deref();
        effects.send(Side::Client, messages::format_annotation(session, &call.id, content, note));
    }
}

/// The ids of the agent's requests. The client's own are counted separately, and may be the same.
#[derive(Default)]
pub struct AgentRequestIds {
    /// Permission requests that the agent is waiting on.
    pub pending: HashMap<Id, RequestKey>,
    /// Those that the client is being asked.
    pub forwarded: HashMap<Id, RequestKey>,
    /// Those that were settled while the client had them.
    pub withdrawn: HashSet<Id>,
    /// Requests of other methods.
    pub others: HashSet<Id>,
}

/// Inserts `id` in a set of bounded size.
pub fn insert_id(ids: &mut HashSet<Id>, id: Id) {
    if ids.len() >= MAX_ID_COUNT {
        ids.clear();
    }
    ids.insert(id);
}

/// A request to the agent whose response the router must see.
#[derive(Debug)]
pub enum AwaitedResponse {
    Initialize,
    /// `session/new` or `session/fork`, whose response names the session.
    Create(Origin, SessionSetup),
    /// `session/load` or `session/resume`.
    Reopen(Arc<str>, SessionSetup),
    Prompt(Arc<str>),
    SetOption(Arc<str>),
    SetLegacy {
        session: Arc<str>,
        selector: &'static LegacySelector,
        value: String,
        /// The client set it as a config option, and expects that kind of response.
        is_translated: bool,
    },
    Close(Arc<str>),
    /// The proxy's own request that passes a rejection's message to the agent.
    Feedback(Arc<str>, String),
}

impl AwaitedResponse {
    pub fn session(&self) -> Option<&Arc<str>> {
        match self {
            Self::Initialize | Self::Create(..) => None,
            Self::Reopen(session, _)
            | Self::Prompt(session)
            | Self::SetOption(session)
            | Self::SetLegacy { session, .. }
            | Self::Close(session)
            | Self::Feedback(session, _) => Some(session),
        }
    }
}
