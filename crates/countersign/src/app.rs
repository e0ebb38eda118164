//! Wires the libraries to this machine: its directories, its environment and the settings files.

use std::{
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use anyhow::{Context, ensure};
use approval_core::{ApprovalPolicy, Place, RequestContext, Service};
use approval_inbox::Inbox;
use approval_settings::{Environment, Home, LiveSettings, Pin};
use guardian::{Guardian, Surroundings};
use session_judge::JudgeContext;
use session_log::JsonlStore;
use uzers::os::unix::UserExt;

use crate::team::AgentLauncher;

/// What the subcommands share. Creating one starts no thread and loads no settings.
pub struct App {
    pub environment: Environment,
    pub home: Home,
    pub settings: LiveSettings,
    pub store: Arc<JsonlStore>,
}

/// The locations that `init` writes into a hook's command line.
#[derive(clap::Args)]
pub struct Pins {
    /// Take HOME, COUNTERSIGN_HOME, XDG_* and the hosts' directories from here, and none from the environment
    #[arg(long = "pin", value_name = "NAME=VALUE")]
    pins: Vec<Pin>,
}

impl App {
    pub fn new() -> anyhow::Result<Self> {
        Self::with_environment(Environment::new(env::vars_os()))
    }

    /// The app of a hook, whose environment the project may have changed.
    pub fn for_hook(pins: &Pins) -> anyhow::Result<Self> {
        let environment = Environment::new(env::vars_os());
        let workspace = match environment.get_path("CLAUDE_PROJECT_DIR") {
            Some(directory) => directory.to_owned(),
            None => env::current_dir().context("cannot find the current directory")?,
        };
        Self::with_environment(environment.for_hook(&pins.pins, &workspace))
    }

    fn with_environment(environment: Environment) -> anyhow::Result<Self> {
        let environment = environment.with_default_home(|| {
            uzers::get_user_by_uid(uzers::get_current_uid()).map(|user| user.home_dir().to_owned())
        });
        let home = Home::locate(&environment).context("cannot locate the settings and the logs")?;
        tracing::debug!(settings = ?home.settings, data = ?home.data, "located the files");
        let settings =
            LiveSettings::for_home(&home, &environment).with_process_context(describe_process);
        let store = Arc::new(JsonlStore::new(home.sessions()));
        Ok(Self { environment, home, settings, store })
    }

    pub fn create_team_launcher(&self) -> AgentLauncher {
        AgentLauncher {
            environment: self.environment.clone(),
            home: self.home.clone(),
            settings: self.settings.clone(),
        }
    }

    /// A guardian that follows the settings of each request's workspace.
    pub fn create_guardian(&self) -> Arc<Guardian> {
        let settings = self.settings.clone();
        let load_settings = move |workspace: Option<&Path>| match workspace {
            Some(workspace) => settings.for_workspace(workspace).for_guardian(),
            None => settings.for_guardian(),
        };
        self.attach_environment(Guardian::for_workspaces(load_settings, self.read_surroundings()))
    }

    /// A guardian that takes its settings from `source`.
    pub fn create_guardian_with(
        &self,
        source: impl Fn() -> guardian::Current + Send + Sync + 'static,
    ) -> Arc<Guardian> {
        self.attach_environment(Guardian::new(source, self.read_surroundings()))
    }

    fn attach_environment(&self, guardian: Guardian) -> Arc<Guardian> {
        let environment = self.environment.clone();
        Arc::new(
            guardian
                .with_environment(move |name| Some(environment.get(name)?.to_str()?.to_owned())),
        )
    }

    /// A service whose first answerer is `guardian`. `policy` replaces the settings' default.
    /// From now on, this process keeps the team agent running.
    pub fn create_service(
        &self,
        guardian: Arc<Guardian>,
        policy: Option<ApprovalPolicy>,
    ) -> Service {
        self.create_team_launcher().keep_agent_awake();
        let service = self.settings.create_service(policy);
        service.add(Place::AUTOMATIC, guardian);
        service
    }

    /// The inbox through which the panel and the approver command answer.
    pub fn create_inbox(&self) -> Inbox {
        let (settings, team_settings) = (self.settings.clone(), self.settings.clone());
        let inbox = Inbox::new(self.home.inbox(), move || settings.resolve().for_inbox())
            .with_remote_panel(move || team_settings.load_team().is_some());
        match env::current_exe() {
            Ok(program) => {
                inbox.with_notification_command([program, "panel".into(), "notify".into()])
            }
            Err(error) => {
                tracing::debug!(%error, "notifications are sent in-process");
                inbox
            }
        }
    }

    /// What a session judge needs of this process.
    pub fn build_judge_context(&self) -> JudgeContext {
        let directory = env::current_dir().unwrap_or_else(|error| {
            tracing::debug!(%error, "the current directory is unknown");
            "/".into()
        });
        JudgeContext::new(self.home.judge(), self.store.clone(), self.environment.iter(), directory)
    }

    /// What the screen must know of this machine.
    pub fn read_surroundings(&self) -> Surroundings {
        let mut surroundings =
            Surroundings::from_environment(|name| self.environment.get(name).map(OsStr::to_owned));
        // The agent's commands see the unpinned environment.
        let unpinned = Surroundings::from_environment(|name| env::var_os(name));
        if unpinned.git_config != surroundings.git_config {
            surroundings.git_config.extend(unpinned.git_config);
        }
        Surroundings { own_paths: self.home.own_paths(), ..surroundings }
    }
}

/// The user comes from the account database, since a project can set `USER`.
fn describe_process() -> RequestContext {
    static CONTEXT: LazyLock<RequestContext> = LazyLock::new(|| RequestContext {
        user: uzers::get_current_username().map(|name| name.to_string_lossy().into_owned()),
        machine: Some(rustix::system::uname().nodename().to_string_lossy().into_owned()),
        release: Some(env!("CARGO_PKG_VERSION").to_owned()),
        ..RequestContext::default()
    });
    CONTEXT.clone()
}

/// The canonical path of a directory that the user named as the workspace.
pub fn resolve_workspace(directory: &Path) -> anyhow::Result<PathBuf> {
    let canonical = directory
        .canonicalize()
        .with_context(|| format!("cannot use {directory:?} as the workspace"))?;
    ensure!(canonical.is_dir(), "cannot use {directory:?} as the workspace: it is not a directory");
    Ok(canonical)
}

/// An async runtime on the calling thread.
pub fn create_runtime() -> anyhow::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context("cannot start the async runtime")
}
