//! A judge's process, and JSON-RPC over its standard streams.

use std::{ffi::OsString, path::PathBuf, process::Stdio, time::Duration};

use approval_core::text::clip;
use process_group::ProcessGroup;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStderr, ChildStdin, ChildStdout, Command},
    sync::watch,
};

use crate::{
    context::JudgeContext,
    error::{Result, SessionJudgeError, is_rate_limit},
    private_directory::PrivateDirectory,
};

/// Set in a judge's environment, so that a hook which it runs all the same does nothing.
pub const INSIDE_JUDGE: &str = "COUNTERSIGN_INSIDE_JUDGE";

/// The longest line that a judge's process may print. Codex's list of models is the largest seen.
const MAX_LINE_BYTES: usize = 8 << 20;
/// The most that a judge's process may print between two of our requests.
const MAX_OUTPUT_BYTES: usize = 32 << 20;
const MAX_DIAGNOSTIC_BYTES: usize = 4096;
/// Maximum time to wait for the last diagnostics of a process that has closed its output.
const DIAGNOSTICS_TIMEOUT: Duration = Duration::from_millis(200);
/// How OpenCode 1 logs a provider's error. It tells its ACP client nothing while it retries.
const STREAM_ERROR_MARKER: &str = "message=\"stream error\"";

/// Builds the commands that start an agent in its private directory.
#[derive(Clone, Copy)]
pub struct Launcher<'a> {
    pub context: &'a JudgeContext,
    pub command_line: &'a [OsString],
    pub directory: &'a PrivateDirectory,
}

impl Launcher<'_> {
    pub fn build_command(self) -> Result<Command> {
        let (program, arguments) = self
            .command_line
            .split_first()
            .ok_or(SessionJudgeError::Protocol("the agent's command line is empty"))?;
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.directory.working_directory());
        command.env_clear().envs(&self.context.variables);
        command.env("PWD", self.directory.working_directory()).env(INSIDE_JUDGE, "1");
        Ok(command)
    }

    pub fn format_working_directory(self) -> String {
        self.directory.working_directory().to_string_lossy().into_owned()
    }
}

/// What a process has written to its standard error.
#[derive(Default)]
struct Diagnostics {
    last_line: String,
    rate_limit: Option<String>,
}

/// A child that is killed on drop, with all that it started.
pub struct Process {
    _group: ProcessGroup,
    program: PathBuf,
    stdin: Option<ChildStdin>,
    stdout: BufReader<ChildStdout>,
    diagnostics: watch::Receiver<Diagnostics>,
    request_count: u64,
    output_byte_count: usize,
}

/// A request whose response has not been read yet.
pub struct PendingRequest {
    id: u64,
    method: &'static str,
}

impl Process {
    pub fn spawn(mut command: Command) -> Result<Self> {
        let program = PathBuf::from(command.as_std().get_program());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (group, mut child) = ProcessGroup::spawn(&mut command)
            .map_err(SessionJudgeError::from_io("start", &program))?;
        let (stdout, stderr) = child
            .stdout
            .take()
            .zip(child.stderr.take())
            .ok_or(SessionJudgeError::Protocol("its output is not a pipe"))?;
        let (sender, diagnostics) = watch::channel(Diagnostics::default());
        tokio::spawn(collect_diagnostics(stderr, sender));
        let (stdin, stdout) = (child.stdin.take(), BufReader::new(stdout));
        Ok(Self {
            _group: group,
            program,
            stdin,
            stdout,
            diagnostics,
            request_count: 0,
            output_byte_count: 0,
        })
    }

    /// Runs `command` on `input`, and returns all that it prints.
    pub async fn capture_output(command: Command, input: &str) -> Result<String> {
        let mut process = Self::spawn(command)?;
        process.write_input(input).await?;
        process.close_input();
        let mut output = Vec::new();
        let result =
            (&mut process.stdout).take(MAX_LINE_BYTES as u64).read_to_end(&mut output).await;
        match result.map_err(SessionJudgeError::from_io("read from", &process.program))? {
            MAX_LINE_BYTES => {
                Err(SessionJudgeError::OutputTooLarge { limit_bytes: MAX_LINE_BYTES })
            }
            _ => Ok(String::from_utf8_lossy(&output).into_owned()),
        }
    }

    pub async fn write_input(&mut self, text: &str) -> Result<()> {
        self.output_byte_count = 0;
        let stdin =
            self.stdin.as_mut().ok_or(SessionJudgeError::Protocol("its input is closed"))?;
        if let Err(error) = stdin.write_all(text.as_bytes()).await {
            tracing::debug!(%error, "cannot write to the judge's process");
            return Err(self.describe_exit().await);
        }
        Ok(())
    }

    pub fn close_input(&mut self) {
        self.stdin = None;
    }

    /// The next line that is a JSON object. Launchers print other things.
    pub async fn read_object(&mut self) -> Result<Value> {
        loop {
            let mut line = Vec::new();
            let mut limited = (&mut self.stdout).take(MAX_LINE_BYTES as u64);
            let rate_limit = async {
                self.diagnostics
                    .wait_for(|diagnostics| diagnostics.rate_limit.is_some())
                    .await
                    .ok()?
                    .rate_limit
                    .clone()
            };
            let result = tokio::select! {
                result = limited.read_until(b'\n', &mut line) => result,
                Some(message) = rate_limit => return Err(SessionJudgeError::from_agent_message(&message, Some(429))),
            };
            self.output_byte_count += line.len();
            match result.map_err(SessionJudgeError::from_io("read from", &self.program))? {
                0 => return Err(self.describe_exit().await),
                MAX_LINE_BYTES => {
                    return Err(SessionJudgeError::OutputTooLarge { limit_bytes: MAX_LINE_BYTES });
                }
                _ if self.output_byte_count > MAX_OUTPUT_BYTES => {
                    return Err(SessionJudgeError::OutputTooLarge {
                        limit_bytes: MAX_OUTPUT_BYTES,
                    });
                }
                _ => {}
            }
            match serde_json::from_slice(&line) {
                Ok(message @ Value::Object(_)) => return Ok(message),
                _ => tracing::trace!(
                    byte_count = line.len(),
                    "skipping a line that is not a JSON object"
                ),
            }
        }
    }

    /// The next response or notification. A judge has no reason to send us a request.
    pub async fn receive_message(&mut self) -> Result<Value> {
        let message = self.read_object().await?;
        match message["method"].as_str() {
            Some(method) if message.get("id").is_some() => {
                Err(SessionJudgeError::from_tool_activity(method))
            }
            _ => Ok(message),
        }
    }

    pub async fn send_request(
        &mut self,
        method: &'static str,
        params: Value,
    ) -> Result<PendingRequest> {
        self.request_count += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.request_count, "method": method, "params": params});
        self.write_input(&format!("{request}\n")).await?;
        Ok(PendingRequest { id: self.request_count, method })
    }

    /// Waits for a response, and passes each message before it to `callback`.
    pub async fn wait_for_response(
        &mut self,
        PendingRequest { id, method }: PendingRequest,
        mut callback: impl FnMut(&Value) -> Result<()>,
    ) -> Result<Value> {
        loop {
            let mut message = self.receive_message().await?;
            if message["id"] != id {
                callback(&message)?;
            } else if let Some(error) = message.get("error") {
                let cause = error["message"].as_str().unwrap_or("no cause given");
                // Gemini CLI gives the provider's HTTP status as the code.
                return Err(SessionJudgeError::from_agent_message(
                    &format!("{method} failed: {cause}"),
                    error["code"].as_u64(),
                ));
            } else {
                return Ok(message["result"].take());
            }
        }
    }

    pub async fn call_method(&mut self, method: &'static str, params: Value) -> Result<Value> {
        let pending = self.send_request(method, params).await?;
        self.wait_for_response(pending, |_| Ok(())).await
    }

    async fn describe_exit(&mut self) -> SessionJudgeError {
        let until_closed = async { while self.diagnostics.changed().await.is_ok() {} };
        if tokio::time::timeout(DIAGNOSTICS_TIMEOUT, until_closed).await.is_err() {
            tracing::debug!("the judge's process closed its output but not its standard error");
        }
        let diagnostics = self.diagnostics.borrow();
        let cause = if diagnostics.last_line.is_empty() {
            "it gave no cause"
        } else {
            &diagnostics.last_line
        };
        SessionJudgeError::Exited(clip(cause, 300).into_owned())
    }
}

/// Drains `stderr`, also between reviews, until the process ends.
async fn collect_diagnostics(stderr: ChildStderr, sender: watch::Sender<Diagnostics>) {
    let mut reader = BufReader::new(stderr);
    loop {
        let mut bytes = Vec::new();
        match (&mut reader).take(MAX_DIAGNOSTIC_BYTES as u64).read_until(b'\n', &mut bytes).await {
            Ok(0) => return,
            Ok(_) => {}
            Err(error) => return tracing::debug!(%error, "cannot read the judge's standard error"),
        }
        let text = String::from_utf8_lossy(&bytes);
        let line = text.trim();
        let stream_error = line
            .split_once(STREAM_ERROR_MARKER)
            .and_then(|(_, fields)| fields.split_once("error.error="));
        sender.send_modify(|diagnostics| {
            if let Some((_, message)) =
                stream_error.filter(|(_, message)| is_rate_limit(message, None))
            {
                diagnostics.rate_limit = Some(message.trim_matches('"').to_owned());
            }
            if !line.is_empty() {
                line.clone_into(&mut diagnostics.last_line);
            }
        });
    }
}
