//! Facts about the Claude Code process that started the hook, which its hook input omits.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::{
    context::HookContext,
    dialect::process::read_arguments,
    input::Call,
    transcript::{parse_record, trace_error},
};

/// How long after the start of PermissionRequest the dialog may take to open.
const PROMPT_OPEN_TIMEOUT: Duration = Duration::from_secs(3);

fn get_host_pid(context: &HookContext) -> Option<u32> {
    const NAME: &str = "CLAUDE_PID";
    let value =
        context.environment.get(NAME).filter(|_| !context.environment.is_set_by_project(NAME));
    value?.to_str()?.parse().ok()
}

/// The arguments that Claude Code was started with.
pub struct CommandLine(pub Vec<String>);

impl CommandLine {
    pub fn read(context: &HookContext) -> Option<Self> {
        trace_error(read_arguments(get_host_pid(context)?)).map(Self)
    }

    pub fn has_prompt_tool(&self) -> bool {
        self.find_values("--permission-prompt-tool").next().is_some()
    }

    /// Whether the prompt is an SDK client's, which is asked while PermissionRequest runs.
    pub fn has_client_prompt(&self) -> bool {
        self.find_values("--permission-prompt-tool").any(|tool| tool == "stdio")
    }

    pub fn has_allow_rules(&self) -> bool {
        let has_option = |name| self.find_values(name).next().is_some();
        has_option("--allowedTools") || has_option("--allowed-tools")
    }

    /// The values of `--add-dir`, which takes every argument up to the next option.
    pub fn list_added_directories(&self) -> Vec<&str> {
        let (mut directories, mut is_listing) = (Vec::new(), false);
        for argument in self.0.iter().take_while(|argument| *argument != "--") {
            if argument.starts_with('-') {
                is_listing = argument == "--add-dir";
                directories.extend(argument.strip_prefix("--add-dir="));
            } else if is_listing && !argument.is_empty() {
                directories.push(argument.as_str());
            }
        }
        directories
    }

    fn find_values(&self, option: &str) -> impl Iterator<Item = &str> {
        self.0.iter().enumerate().filter_map(move |(index, argument)| {
            match argument.strip_prefix(option)? {
                "" => self.0.get(index + 1).map(String::as_str),
                rest => rest.strip_prefix('='),
            }
        })
    }
}

/// The file in which an interactive Claude Code says whether it is waiting for the person.
pub struct StatusFile {
    path: PathBuf,
    start_time: Instant,
    has_waited: AtomicBool,
}

impl StatusFile {
    pub fn find(context: &HookContext, call: &Call) -> Option<Self> {
        let name = format!("sessions/{}.json", get_host_pid(context)?);
        let directory = match context.environment.get_path("CLAUDE_CONFIG_DIR") {
            Some(directory) => directory.to_owned(),
            None => context.environment.home_directory()?.join(".claude"),
        };
        let path = directory.join(name);
        let status = read_json_file(&path)?;
        let is_terminal = status["kind"] == "interactive" && status["entrypoint"] == "cli";
        let has_waited = AtomicBool::new(status["status"] == "waiting");
        (is_terminal && status["sessionId"] == call.session_id.as_str()).then(|| Self {
            path,
            start_time: Instant::now(),
            has_waited,
        })
    }

    /// Whether the dialog was open at an earlier check, and has closed since.
    pub fn has_prompt_closed(&self) -> bool {
        // A file that cannot be parsed is being rewritten.
        let Some(status) = read_json_file(&self.path) else { return false };
        let is_waiting = status["status"] == "waiting";
        self.has_waited.fetch_or(is_waiting, Ordering::Relaxed) && !is_waiting
    }

    /// Whether the dialog has closed, or has not opened in time.
    pub fn is_prompt_absent(&self) -> bool {
        self.has_prompt_closed()
            || !self.has_waited.load(Ordering::Relaxed)
                && self.start_time.elapsed() > PROMPT_OPEN_TIMEOUT
    }
}

fn read_json_file(path: &Path) -> Option<Value> {
    // Opening a FIFO would block.
    path.is_file().then(|| parse_record(&trace_error(fs::read(path))?))?
}
