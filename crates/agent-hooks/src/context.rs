//! What a hook call needs from its process, and how it opens a session.

use std::{
    ffi::OsStr,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use approval_core::{Header, Session, SessionId};
use approval_inbox::Inbox;
use approval_settings::{Environment, Home, LiveSettings};
use guardian::Surroundings;
use session_judge::JudgeContext;
use session_log::{Resume, Store};

/// Set in the environment of an agent behind the proxy. An ACP adapter runs the user's hooks too,
/// and they must leave each request to the proxy.
pub const BEHIND_PROXY: &str = "COUNTERSIGN_BEHIND_PROXY";

/// Maximum time to wait for the log's lock. Another hook holds it for about one sync.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// How long to wait for the lock before checking whether a proxy, which never releases it, has it.
const PROXY_PROBE_TIMEOUT: Duration = Duration::from_millis(100);

/// The environment, settings and store of a hook call.
#[derive(Clone)]
#[non_exhaustive]
pub struct HookContext {
    /// The hook's environment variables, without those that the project may not set.
    pub environment: Environment,
    /// Countersign's own files.
    pub home: Home,
    /// The settings, not yet resolved for a workspace.
    pub settings: LiveSettings,
    /// The session logs.
    pub store: Arc<dyn Store>,
    /// What the screen must know of this machine.
    pub surroundings: Surroundings,
    /// Where the panel and the approver command answer.
    pub inbox: Inbox,
    /// The directory in which the host started the hook.
    pub current_directory: Option<PathBuf>,
    /// Called before a session's log is opened. Some calls need none.
    pub on_log_open: Arc<dyn Fn() + Send + Sync>,
}

impl HookContext {
    /// A context whose settings, surroundings and inbox are derived from `environment` and `home`.
    pub fn new(environment: Environment, home: Home, store: Arc<dyn Store>) -> Self {
        let settings = LiveSettings::for_home(&home, &environment);
        let inbox_settings = settings.clone();
        let mut surroundings =
            Surroundings::from_environment(|name| environment.get(name).map(OsStr::to_owned));
        surroundings.own_paths = home.own_paths();
        let inbox = Inbox::new(home.inbox(), move || inbox_settings.resolve().for_inbox());
        Self {
            environment,
            home,
            settings,
            store,
            surroundings,
            inbox,
            current_directory: None,
            on_log_open: Arc::new(|| {}),
        }
    }

    pub(crate) fn is_behind_proxy(&self) -> bool {
        self.environment.get(BEHIND_PROXY).is_some()
    }

    pub(crate) fn build_judge_context(&self, workspace: &Path) -> JudgeContext {
        let directory = self.current_directory.as_deref().unwrap_or(workspace);
        JudgeContext::new(self.home.judge(), self.store.clone(), self.environment.iter(), directory)
    }

    pub(crate) fn has_session(&self, id: &SessionId) -> Result<bool, session_log::Error> {
        match self.store.is_live(id) {
            Err(session_log::Error::NotFound(_)) => Ok(false),
            result => result.map(|_| true),
        }
    }

    /// Opens or creates a session that other hook processes share. Returns `None` if a proxy has its
    /// log open. `workspace` is used only if the session is new.
    pub(crate) fn open_session(
        &self,
        id: &SessionId,
        host_name: &str,
        workspace: &Path,
    ) -> Result<Option<Session>, session_log::Error> {
        (self.on_log_open)();
        let (cwd, agent) = (Some(workspace.to_owned()), Some(host_name.to_owned()));
        let header = Header { cwd, agent, ..Header::new(id.clone(), self.store.now()) };
        let session = match self.store.open_or_create(header, Resume::shared(PROXY_PROBE_TIMEOUT)) {
            Err(session_log::Error::Locked(_)) => {
                if self.store.read(id, None)?.0.agent.as_deref() != Some(host_name) {
                    return Ok(None);
                }
                self.store.resume(id, Resume::shared(LOCK_TIMEOUT))?
            }
            result => result?,
        };
        Ok(Some(session.into_shared(LOCK_TIMEOUT)))
    }
}

impl fmt::Debug for HookContext {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("HookContext").field("home", &self.home).finish_non_exhaustive()
    }
}
