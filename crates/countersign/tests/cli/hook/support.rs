//! Builds hook calls, runs the hook, and reads its replies.

use std::{
    fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::support::{CommandOutput, Sandbox};

pub const HOSTS: [&str; 2] = ["claude-code", "codex"];

/// A PermissionRequest in the session `s`, with `fields` replacing its defaults.
pub fn build_call(sandbox: &Sandbox, fields: Value) -> String {
    let mut call = json!({
        "session_id": "s", "transcript_path": null, "cwd": sandbox.workspace,
        "permission_mode": "default", "hook_event_name": "PermissionRequest",
    });
    call.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    call.to_string()
}

pub fn build_bash_request(sandbox: &Sandbox, command: &str) -> String {
    build_call(sandbox, json!({"tool_name": "Bash", "tool_input": {"command": command}}))
}

pub fn build_prompt(sandbox: &Sandbox, text: &str) -> String {
    build_call(sandbox, json!({"hook_event_name": "UserPromptSubmit", "prompt": text}))
}

/// What Claude Code tells its model when the person says no with `feedback`.
pub fn format_rejection(feedback: &str) -> String {
    format!(
        "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n{feedback}"
    )
}

/// One shell command on its way through a host's events.
pub struct ShellCall<'a> {
    pub sandbox: &'a Sandbox,
    pub host: &'a str,
    pub fields: Value,
}

impl<'a> ShellCall<'a> {
    /// The command is also the call's id.
    pub fn new(sandbox: &'a Sandbox, host: &'a str, mode: &str, command: &str) -> Self {
        let tool_name = if host == "qwen" { "run_shell_command" } else { "Bash" };
        let fields = json!({
            "permission_mode": mode, "tool_name": tool_name, "tool_input": {"command": command},
            "tool_use_id": command,
        });
        Self { sandbox, host, fields }
    }

    pub fn build_event(&self, event: &str, extra_fields: Value) -> String {
        let mut fields = self.fields.as_object().unwrap().clone();
        if event == "PermissionRequest" {
            fields.remove("tool_use_id");
        }
        fields.insert("hook_event_name".into(), event.into());
        fields.extend(extra_fields.as_object().unwrap().clone());
        build_call(self.sandbox, fields.into())
    }

    pub fn send_with(&self, event: &str, extra_fields: Value) -> CommandOutput {
        run_hook(self.sandbox, self.host, self.build_event(event, extra_fields))
    }

    pub fn send(&self, event: &str) -> CommandOutput {
        self.send_with(event, json!({}))
    }

    /// Sends PreToolUse, and returns `allow`, `deny`, `ask` or `none`.
    pub fn decide_early(&self) -> String {
        parse_early_decision(&self.send("PreToolUse"))
    }

    pub fn send_batch(&self, response: Value) -> CommandOutput {
        let entry = json!({"tool_use_id": self.fields["tool_use_id"], "tool_response": response});
        self.send_with("PostToolBatch", json!({"tool_calls": [entry]}))
    }
}

/// The hook, with nothing on its `PATH` but what [`install_claude`] put there.
pub fn build_command(sandbox: &Sandbox, host: &str) -> Command {
    let mut command = sandbox.command(&["hook", host]);
    command.env("PATH", sandbox.root.join("bin"));
    command
}

pub fn run_hook(sandbox: &Sandbox, host: &str, input: impl AsRef<[u8]>) -> CommandOutput {
    CommandOutput::capture(build_command(sandbox, host), input)
}

pub fn spawn_hook(sandbox: &Sandbox, host: &str, input: &str) -> Child {
    spawn_with_input(build_command(sandbox, host), input)
}

pub fn spawn_with_input(mut command: Command, input: &str) -> Child {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut hook = command.spawn().unwrap();
    hook.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    hook
}

pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    const TIMEOUT: Duration = Duration::from_secs(60);
    let start = Instant::now();
    while !condition() {
        assert!(
            start.elapsed() < TIMEOUT,
            "timed out after {TIMEOUT:?} waiting until {description}"
        );
        thread::sleep(Duration::from_millis(5));
    }
}

fn parse_reply(output: &CommandOutput) -> Value {
    assert_eq!(output.code, Some(0), "{output:?}");
    if output.stdout.is_empty() {
        Value::Null
    } else {
        serde_json::from_str(&output.stdout).unwrap()
    }
}

/// PermissionRequest's `allow` or `deny`, or `ask` for no decision.
pub fn parse_behavior(output: &CommandOutput) -> String {
    parse_reply(output)["hookSpecificOutput"]["decision"]["behavior"]
        .as_str()
        .unwrap_or("ask")
        .into()
}

/// PreToolUse's `allow`, `deny` or `ask`, or `none` for no decision.
pub fn parse_early_decision(output: &CommandOutput) -> String {
    parse_reply(output)["hookSpecificOutput"]["permissionDecision"]
        .as_str()
        .unwrap_or("none")
        .into()
}

/// Each decision as `outcome by`.
pub fn list_decisions(sandbox: &Sandbox) -> Vec<String> {
    let format = |data: &Value| format!("{} {}", data["outcome"], data["by"]).replace('"', "");
    sandbox.read_events("approval/decided").iter().map(format).collect()
}

pub fn assert_verifies(sandbox: &Sandbox) {
    session_log::verify(&sandbox.list_logs()[0]).unwrap();
    assert_eq!(
        sandbox.read_events("approval/asked").len(),
        sandbox.read_events("approval/decided").len()
    );
}

/// A `claude` that saves its prompt in `judge-prompt`, runs `script` in the sandbox's root, and
/// allows. With `outcome=deny` in `script`, it denies.
pub fn install_claude(sandbox: &Sandbox, script: &str) {
    let verdict = json!({"risk_level": "low", "user_authorization": "high", "outcome": "%s", "rationale": "Scripted rationale."});
    let result = json!({"type": "result", "subtype": "success", "is_error": false, "result": verdict.to_string()});
    let (root, result) = (sandbox.root.display(), result.to_string().replace('\\', "\\\\"));
    let text = format!(
        "#!/bin/sh\nPATH=/usr/bin:/bin\ncd '{root}'\ncat > judge-prompt.new\nmv judge-prompt.new judge-prompt\n\
         outcome=allow\n{script}\nprintf '{result}\\n' $outcome\n"
    );
    // A review may be running the old file.
    let draft = sandbox.root.join("bin/claude.new");
    fs::create_dir_all(sandbox.root.join("bin")).unwrap();
    fs::write(&draft, text).unwrap();
    fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).unwrap();
    fs::rename(draft, sandbox.root.join("bin/claude")).unwrap();
}

pub fn write_claude_settings(directory: &std::path::Path, name: &str, settings: &Value) {
    fs::create_dir_all(directory.join(".claude")).unwrap();
    fs::write(directory.join(".claude").join(name), settings.to_string()).unwrap();
}
