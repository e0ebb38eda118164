//! Starts the background process that talks to the team server, so that no request waits for it.

use std::{
    env,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use approval_settings::{Environment, Home, LiveSettings};
use team_client::AgentLock;

const WAKE_INTERVAL: Duration = Duration::from_secs(5);

pub struct AgentLauncher {
    pub environment: Environment,
    pub home: Home,
    pub settings: LiveSettings,
}

impl AgentLauncher {
    /// Starts the agent if `team` is set and none is running. A failure only delays the sending.
    pub fn wake_agent(&self) {
        if let Err(error) = self.try_wake_agent() {
            tracing::warn!("cannot start the team agent: {error:#}");
        }
    }

    /// Wakes the agent at intervals, for as long as this process runs.
    pub fn keep_agent_awake(self) {
        let spawned = thread::Builder::new().spawn(move || {
            loop {
                self.wake_agent();
                thread::sleep(WAKE_INTERVAL);
            }
        });
        if let Err(error) = spawned {
            tracing::warn!(%error, "cannot keep the team agent running");
        }
    }

    fn try_wake_agent(&self) -> anyhow::Result<()> {
        let Some(team) = self.settings.load_team() else { return Ok(()) };
        if AgentLock::wake_agent(&self.home)? {
            return Ok(());
        }
        // The agent serves every project, so none may choose its token, proxy or certificates.
        let is_trusted = |name: &str| !self.environment.is_set_by_project(name);
        let variable = team.token_env.as_str();
        anyhow::ensure!(
            self.environment.get(variable).is_some() && is_trusted(variable),
            "{variable} is not set"
        );
        let variables =
            self.environment.iter().filter(|(name, _)| name.to_str().is_some_and(is_trusted));
        let mut command = Command::new(env::current_exe()?);
        command.args(["log", "push", "--background"]).env_clear().envs(variables).current_dir("/");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        let mut agent = command.spawn()?;
        thread::Builder::new().spawn(move || agent.wait())?;
        Ok(())
    }
}
