//! The pool of private copies behind one [`Model`].

use std::{
    collections::HashMap,
    ffi::OsString,
    fmt,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use approval_core::SessionId;
use guardian::{Model, ModelFuture, Prompt, Reply};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::{
    acp,
    agent::{Agent, ModelCall, Route, TerminalHost},
    claude, codex,
    context::JudgeContext,
    error::{Result, SessionJudgeError},
    gemini, opencode,
    private_directory::PrivateDirectory,
    process::Launcher,
    project,
};

/// How many copies of the agent may run at once. Each takes hundreds of megabytes.
const MAX_INSTANCE_COUNT: usize = 3;
/// How many calls one copy serves. No agent frees all the memory of a finished session.
const MAX_CALLS_PER_INSTANCE: u32 = 100;

/// An agent's own model, as a [`Model`]. It starts nothing until its first call, and then keeps one
/// copy of the agent running. Calls need a Tokio runtime with I/O enabled.
pub struct SessionJudge {
    agent: Agent,
    command_line: Vec<OsString>,
    context: Arc<JudgeContext>,
    routes: Mutex<HashMap<SessionId, Route>>,
    is_provider_overridden: AtomicBool,
    instance_permits: Semaphore,
    idle_instance: Mutex<Option<Instance>>,
}

/// A running copy of the agent. A call owns it, so a call that fails or is dropped ends it.
struct Instance {
    connection: Connection,
    /// Some agents take their instructions only at startup.
    system: String,
    call_count: u32,
    _directory: PrivateDirectory,
}

enum Connection {
    Acp(acp::Connection),
    Codex(codex::Connection),
}

impl fmt::Debug for SessionJudge {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SessionJudge").field("agent", &self.agent).finish_non_exhaustive()
    }
}

impl SessionJudge {
    /// A judge for the ACP agent that `command_line` starts and whose `agentInfo` has `agent_name`, if
    /// that agent is supported.
    pub fn for_acp_agent(
        context: JudgeContext,
        agent_name: &str,
        command_line: &[OsString],
    ) -> Option<Self> {
        let mut command_line = context.make_files_absolute(command_line);
        let agent = match agent_name {
            "@agentclientprotocol/claude-agent-acp" => Agent::ClaudeAdapter,
            "@agentclientprotocol/codex-acp" => {
                command_line.push("cli".into());
                Agent::Codex
            }
            "gemini-cli" => Agent::Gemini,
            "OpenCode" => Agent::OpenCode,
            _ => return None,
        };
        Some(Self::new(context, agent, command_line))
    }

    /// A judge on the program of `host`, if that is on `PATH` outside `workspace`.
    pub fn for_terminal_host(
        mut context: JudgeContext,
        host: TerminalHost,
        workspace: Option<&Path>,
    ) -> Option<Self> {
        let (agent, program) = match host {
            TerminalHost::ClaudeCode => (Agent::ClaudeHeadless, "claude"),
            TerminalHost::Codex => (Agent::Codex, "codex"),
        };
        let is_installed = context.restrict_search_path(program, workspace);
        is_installed.then(|| Self::new(context, agent, vec![program.into()]))
    }

    /// The judge that the hook of each installed host would use, with the host's name.
    pub fn list_installed(context: &JudgeContext) -> Vec<(&'static str, Arc<dyn Model>)> {
        let hosts = [("claude-code", TerminalHost::ClaudeCode), ("codex", TerminalHost::Codex)];
        let create = |(name, host)| {
            Some((name, Arc::new(Self::for_terminal_host(context.clone(), host, None)?) as _))
        };
        hosts.into_iter().filter_map(create).collect()
    }

    fn new(context: JudgeContext, agent: Agent, command_line: Vec<OsString>) -> Self {
        Self {
            agent,
            command_line,
            context: Arc::new(context),
            routes: Mutex::default(),
            is_provider_overridden: AtomicBool::new(false),
            instance_permits: Semaphore::new(MAX_INSTANCE_COUNT),
            idle_instance: Mutex::default(),
        }
    }

    /// Sends the reviews of `session` where its own model calls go.
    pub fn set_route(&self, session: SessionId, mut route: Route) {
        // Codex's adapter may name a model with its effort, as in `gpt-5.5[medium]`.
        if self.agent == Agent::Codex
            && let Some(model) = &mut route.model
        {
            model.truncate(model.find('[').unwrap_or(model.len()));
        }
        self.routes.lock().insert(session, route);
    }

    /// Records that the editor gave the agent a provider which a copy would not have. Later calls fail.
    pub fn mark_provider_overridden(&self) {
        self.is_provider_overridden.store(true, Ordering::Relaxed);
    }

    /// Ends the idle copy, if there is one.
    pub fn close(&self) {
        self.idle_instance.lock().take();
    }

    async fn call_model(&self, prompt: &Prompt) -> Result<Reply> {
        if self.is_provider_overridden.load(Ordering::Relaxed) {
            return Err(SessionJudgeError::ProviderOverridden(
                "the editor chose the agent's provider".into(),
            ));
        }
        let (agent, context, session) = (self.agent, self.context.clone(), prompt.session.clone());
        let check =
            tokio::task::spawn_blocking(move || check_project_files(agent, &context, &session));
        check.await.map_err(|_| {
            SessionJudgeError::Protocol("the check of the project's files did not finish")
        })??;
        // The semaphore is never closed.
        let _permit = self.instance_permits.acquire().await;
        let call = ModelCall {
            system: &prompt.system,
            text: &prompt.text(),
            judge_model: prompt.model.as_deref(),
            route: self.routes.lock().get(&prompt.session).cloned().unwrap_or_default(),
        };
        let idle =
            self.idle_instance.lock().take().filter(|instance| instance.system == call.system);
        if let Some(instance) = idle {
            match self.call_instance(instance, &call).await {
                Err(SessionJudgeError::Exited(_)) => {
                    tracing::debug!("the idle judge process had exited; starting another")
                }
                result => return result,
            }
        }
        let directory = PrivateDirectory::create(&self.context.private_root)?;
        let launcher = Launcher {
            context: &self.context,
            command_line: &self.command_line,
            directory: &directory,
        };
        let connection = match self.agent {
            Agent::ClaudeHeadless => return claude::call_headless(launcher, &call).await,
            Agent::ClaudeAdapter => Connection::Acp(claude::connect(launcher, call.system).await?),
            Agent::Gemini => Connection::Acp(gemini::connect(launcher, call.system).await?),
            Agent::OpenCode => Connection::Acp(opencode::connect(launcher, call.system).await?),
            Agent::Codex => Connection::Codex(codex::connect(launcher).await?),
        };
        let instance = Instance {
            connection,
            system: call.system.into(),
            call_count: 0,
            _directory: directory,
        };
        self.call_instance(instance, &call).await
    }

    async fn call_instance(&self, mut instance: Instance, call: &ModelCall<'_>) -> Result<Reply> {
        let reply = match &mut instance.connection {
            Connection::Acp(connection) => connection.call_model(call).await?,
            Connection::Codex(connection) => connection.call_model(call).await?,
        };
        instance.call_count += 1;
        if instance.call_count < MAX_CALLS_PER_INSTANCE {
            *self.idle_instance.lock() = Some(instance);
        }
        Ok(reply)
    }
}

fn check_project_files(agent: Agent, context: &JudgeContext, session: &SessionId) -> Result<()> {
    let session_directory: Option<PathBuf> =
        match context.store.clone().open_log(&context.store.locate_log(session), &[]) {
            Ok(reader) => reader.header().cwd.clone(),
            // A trial of the judge has no log, and nothing of a project in it.
            Err(session_log::Error::NotFound(_)) => return Ok(()),
            Err(session_log::Error::Io { source, .. })
                if source.kind() == std::io::ErrorKind::NotFound =>
            {
                return Ok(());
            }
            Err(error) => return Err(error.into()),
        };
    let home = context.get_path_variable("HOME");
    // An agent looks for a project's files both in the session's directory and in its own.
    let mut directories = session_directory.iter().chain([&context.current_directory]);
    directories.try_for_each(|directory| {
        project::check_provider_settings(agent, directory, home.as_deref())
    })
}

impl Model for SessionJudge {
    fn name(&self) -> String {
        let agent = match self.agent {
            Agent::ClaudeAdapter | Agent::ClaudeHeadless => "Claude Code",
            Agent::Codex => "Codex",
            Agent::Gemini => "Gemini CLI",
            Agent::OpenCode => "OpenCode",
        };
        format!("{agent}'s own model")
    }

    fn complete<'a>(&'a self, prompt: &'a Prompt) -> ModelFuture<'a> {
        Box::pin(async {
            self.call_model(prompt).await.map_err(|error| error.to_model_error(&self.name()))
        })
    }
}
