//! What the proxy needs from the program that runs it.

use std::{
    collections::HashSet,
    fmt, mem,
    path::{Path, PathBuf},
    sync::Arc,
};

use agent_tools::Agent;
use approval_core::{Answerer, Request, Service, SessionId};
use parking_lot::Mutex;
use session_log::Store;

/// The dependencies of a proxy.
#[derive(Clone)]
pub struct Config {
    /// Answers requests. The editor is asked after all of its answerers.
    pub service: Arc<Service>,
    /// Keeps the sessions' logs.
    pub store: Arc<dyn Store>,
    /// The program that runs the proxy.
    pub host: Arc<dyn Host>,
    /// Messages for the person.
    pub notices: Notices,
    /// The name in logs of an agent that sends no `agentInfo`.
    pub agent_name: String,
    /// The absolute path of the directory that the agent's process starts in.
    pub agent_folder: PathBuf,
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("agent_name", &self.agent_name)
            .field("agent_folder", &self.agent_folder)
            .finish_non_exhaustive()
    }
}

/// Supplies the proxy's settings, and receives what it learns about the agent.
///
/// No method is called under a lock. Those that concern one session may read files: they delay
/// only that session.
pub trait Host: Send + Sync {
    /// Why only a person may grant, whatever a session's selector says, if that is so now.
    fn auto_off(&self) -> Option<String> {
        None
    }

    /// The same as [`auto_off`](Self::auto_off), for a session in `workspace`.
    fn find_auto_approval_blocker(&self, _workspace: &Path) -> Option<String> {
        self.auto_off()
    }

    /// Sentences for the selector and for `/countersign status`, such as which judge is in use.
    fn details(&self) -> Vec<String> {
        Vec::new()
    }

    /// What a leading `~` in a tool's path expands to. It is read once.
    fn home_directory(&self) -> Option<PathBuf> {
        None
    }

    /// Applies the permission rules that the user gave `agent` itself, before the service sees
    /// `request`. See [`agent_tools::host_rules`].
    fn apply_agent_rules(&self, _agent: Agent, _request: &mut Request) {}

    /// The answerer that asks the person. Dropping the future of `editor_prompt` withdraws the
    /// editor's prompt, so an implementation can race it against another channel.
    fn wrap_editor_prompt(&self, editor_prompt: Arc<dyn Answerer>) -> Arc<dyn Answerer> {
        editor_prompt
    }

    /// Reports an error that an operator should see. `text` is safe to print.
    fn warn(&self, _text: &str) {}

    /// The agent sent its `agentInfo.name`. If it sent none, `name` is [`Config::agent_name`].
    fn agent_is(&self, _name: &str) {}

    /// The client may have pointed the agent at another provider than its own settings name.
    fn rerouted(&self) {}

    /// The session with this log began to use `model`.
    fn session_uses(&self, _session: &SessionId, _model: &str) {}
}

/// A host with the default of every method.
impl Host for () {}

/// Messages for the person. Each appears in the editor before the next request that they are asked.
/// Clones share one queue.
#[derive(Debug, Clone, Default)]
pub struct Notices(Arc<Mutex<NoticeQueue>>);

#[derive(Debug, Default)]
struct NoticeQueue {
    seen: HashSet<String>,
    pending: Vec<String>,
}

impl Notices {
    /// Queues `text`, unless it was queued before.
    pub fn tell_once(&self, text: impl Into<String>) {
        let (mut queue, text) = (self.0.lock(), text.into());
        if queue.seen.insert(text.clone()) {
            queue.pending.push(text);
        }
    }

    pub(crate) fn take_pending(&self) -> Vec<String> {
        mem::take(&mut self.0.lock().pending)
    }
}
