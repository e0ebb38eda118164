//! A database, server processes and machines.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use postgres_fixture::Postgres;
use serde_json::{Value, json};

use crate::support::{CommandOutput, Sandbox};

pub struct Team {
    pub postgres: Postgres,
    pub database_url: String,
    pub operator: Sandbox,
}

/// A child process that is killed on drop.
pub struct ChildGuard(pub Child);

pub struct Instance {
    _process: ChildGuard,
    pub url: String,
}

pub struct Machine {
    pub sandbox: Sandbox,
    pub token: String,
}

impl Drop for ChildGuard {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

impl Team {
    pub fn start() -> Self {
        let postgres = Postgres::start().unwrap();
        Self {
            database_url: postgres.create_database().unwrap(),
            postgres,
            operator: Sandbox::with_settings(""),
        }
    }

    /// Runs a command with `--database-url`.
    pub fn run_command(&self, arguments: &[&str]) -> CommandOutput {
        self.operator.run(&[arguments, &["--database-url", &self.database_url]].concat())
    }

    pub fn run_sql(&self, sql: &str) -> String {
        self.postgres.run_sql(&self.database_url, sql).unwrap()
    }

    pub fn create_token(&self, role: &str, name: &str) -> String {
        let output = self.run_command(&["token", "create", "--role", role, name]);
        assert_eq!((output.code, output.stdout.lines().count()), (Some(0), 1), "{output:?}");
        output.stdout.trim().to_owned()
    }

    pub fn start_instance(&self, flags: &[&str]) -> Instance {
        self.start_instance_at("127.0.0.1:0", flags)
    }

    pub fn start_instance_at(&self, address: &str, flags: &[&str]) -> Instance {
        let mut command = self.operator.command(&[
            "serve",
            "--database-url",
            &self.database_url,
            "--listen",
            address,
        ]);
        let mut process = ChildGuard(command.args(flags).stdout(Stdio::piped()).spawn().unwrap());
        let url = BufReader::new(process.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Instance { _process: process, url }
    }

    pub fn create_machine(&self, name: &str, server_url: &str, inbox_wait_ms: u64) -> Machine {
        let settings = json!({
            "team": {"url": server_url, "tokenEnv": "TEAM_TOKEN"},
            "approval": {"inboxWaitMs": inbox_wait_ms},
            "auto-approval": {"judgeProvider": "none"},
        });
        Machine {
            sandbox: Sandbox::with_settings(&settings.to_string()),
            token: self.create_token("machine", name),
        }
    }
}

impl Machine {
    /// A command that has the token. One of the sandbox's own has none, and starts no agent.
    pub fn create_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.sandbox.command(arguments);
        command.env("TEAM_TOKEN", &self.token);
        command
    }

    pub fn push_logs(&self) -> CommandOutput {
        CommandOutput::capture(self.create_command(&["log", "push"]), "")
    }

    pub fn format_hook_input(&self, command: &str) -> String {
        let input = json!({
            "hook_event_name": "PermissionRequest", "session_id": "same", "cwd": self.sandbox.workspace,
            "permission_mode": "default", "tool_name": "Bash", "tool_input": {"command": command},
        });
        input.to_string()
    }

    /// Logs a request in the session `same`, and sends nothing.
    pub fn run_offline_hook(&self, command: &str) {
        let output =
            self.sandbox.run_with_input(&["hook", "claude-code"], self.format_hook_input(command));
        assert_eq!(output.code, Some(0), "{output:?}");
    }
}

impl Instance {
    /// The status and the text of the reply.
    pub fn send_request(
        &self,
        method: &str,
        path: &str,
        token: &str,
        body: impl Into<Vec<u8>>,
    ) -> (u16, String) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
            let request = client.request(method.parse().unwrap(), format!("{}{path}", self.url));
            let request = request.bearer_auth(token).header("content-type", "application/json");
            let response = request.body(body.into()).send().await.unwrap();
            (response.status().as_u16(), response.text().await.unwrap())
        })
    }

    pub fn fetch_json(&self, path: &str, token: &str) -> Value {
        let (status, text) = self.send_request("GET", path, token, "");
        assert_eq!(status, 200, "{text}");
        serde_json::from_str(&text).unwrap()
    }
}

pub fn wait_until<T>(condition: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    const TIMEOUT: Duration = Duration::from_secs(60);
    let started = Instant::now();
    loop {
        if let Some(value) = poll() {
            return value;
        }
        assert!(started.elapsed() < TIMEOUT, "timed out after {TIMEOUT:?} waiting for {condition}");
        thread::sleep(Duration::from_millis(50));
    }
}
