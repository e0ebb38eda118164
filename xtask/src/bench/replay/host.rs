//! Calls the installed hooks as Claude Code does.

use std::{
    env,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::SystemTime,
};

use anyhow::{Context, ensure};
use serde_json::{Value, json};

pub struct Host {
    home: PathBuf,
    workspace: PathBuf,
    transcript: PathBuf,
    session_id: String,
    /// The `hooks` of Claude Code's settings.
    hooks: Value,
}

impl Host {
    /// Runs `init claude-code` in a new home directory below `directory`, with the judge at `port`.
    pub fn install(
        binary: &Path,
        directory: &Path,
        workspace: &Path,
        session_id: &str,
        port: u16,
    ) -> anyhow::Result<Self> {
        let mut host = Self {
            home: directory.join("home"),
            workspace: workspace.to_owned(),
            transcript: directory.join("transcript.jsonl"),
            session_id: session_id.to_owned(),
            hooks: Value::Null,
        };
        fs::create_dir_all(host.home.join("state"))?;
        let mut settings = File::create(host.home.join("state/settings.yaml"))?;
        writeln!(settings, "auto-approval: {{ judgeProvider: local, judgeModel: m }}")?;
        writeln!(
            settings,
            "providers: {{ local: {{ api: openai, baseUrl: 'http://127.0.0.1:{port}/v1' }} }}"
        )?;
        // A hook waits for a file that was just saved to stop changing.
        settings.set_modified(SystemTime::UNIX_EPOCH)?;
        let output =
            host.create_command(binary).args(["init", "claude-code", "--apply"]).output()?;
        ensure!(
            output.status.success(),
            "init failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        let installed: Value =
            serde_json::from_slice(&fs::read(host.home.join(".claude/settings.json"))?)?;
        host.hooks = installed["hooks"].clone();
        Ok(host)
    }

    fn create_command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap_or_default())
            .current_dir(&self.workspace);
        command.env("HOME", &self.home).env("COUNTERSIGN_HOME", self.home.join("state"));
        command.env("CLAUDE_PROJECT_DIR", &self.workspace);
        command
    }

    /// Runs the hooks of `event` that match the tool in `fields`, and returns their output.
    pub fn run_hooks(&self, event: &str, mut fields: Value) -> anyhow::Result<String> {
        fields["session_id"] = json!(self.session_id);
        fields["transcript_path"] = json!(self.transcript);
        fields["cwd"] = json!(self.workspace);
        fields["permission_mode"] = json!("default");
        fields["hook_event_name"] = json!(event);
        let is_match = |group: &&Value| match group["matcher"].as_str() {
            None | Some("" | "*") => true,
            Some(names) => names.split('|').any(|name| fields["tool_name"] == name),
        };
        let groups = self.hooks[event].as_array().into_iter().flatten().filter(is_match);
        let mut output = String::new();
        for hook in groups.flat_map(|group| group["hooks"].as_array().into_iter().flatten()) {
            let mut command = self.create_command(Path::new("sh"));
            command.args(["-c", hook["command"].as_str().context("a hook has no command")?]);
            let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
            child.stdin.take().context("no stdin")?.write_all(fields.to_string().as_bytes())?;
            output += &String::from_utf8(child.wait_with_output()?.stdout)?;
        }
        Ok(output)
    }

    /// Appends to the host's own transcript.
    pub fn append_message(&self, role: &str, content: Value) -> anyhow::Result<()> {
        let record = json!({
            "type": role, "uuid": fastrand::u128(..).to_string(), "sessionId": self.session_id, "cwd": self.workspace,
            "message": {"role": role, "content": content},
        });
        Ok(writeln!(File::options().create(true).append(true).open(&self.transcript)?, "{record}")?)
    }
}
