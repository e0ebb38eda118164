//! The real proxy, with this process as both its editor and its agent.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use anyhow::Context;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::project;

/// No step of a healthy run takes nearly this long.
const STEP_TIMEOUT: Duration = Duration::from_secs(60);

/// A home and a workspace that outlast one proxy.
pub struct Fixture {
    directory: TempDir,
    binary: PathBuf,
    pub workspace: PathBuf,
    pub home: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Editor,
    Agent,
}

/// What a side received. `None` is the end of its input.
pub type Received = (Side, Option<Value>);

pub struct ProxyHarness {
    pub proxy: Child,
    /// While this is held, the editor does not read.
    pub editor_pause: Arc<Mutex<()>>,
    received: mpsc::Receiver<Received>,
    editor: mpsc::Sender<String>,
    agent: mpsc::Sender<String>,
}

impl Fixture {
    pub fn new(binary: &Path, settings: &str) -> anyhow::Result<Self> {
        fs::create_dir_all(project::get_target_directory())?;
        let directory = tempfile::tempdir_in(project::get_target_directory())?;
        let [workspace, home] = ["workspace", "home"].map(|name| directory.path().join(name));
        fs::create_dir(&workspace)?;
        fs::create_dir_all(home.join("sessions"))?;
        fs::write(workspace.join("notes.txt"), "alpha\n")?;
        fs::write(home.join("settings.yaml"), settings)?;
        Ok(Self { directory, binary: binary.to_owned(), workspace, home })
    }

    pub fn start(&self) -> anyhow::Result<ProxyHarness> {
        self.start_with(Command::new(&self.binary))
    }

    /// Starts the proxy in a mount namespace of its own, with a tmpfs of these options as its log directory.
    pub fn start_on_tmpfs(&self, options: &str) -> anyhow::Result<ProxyHarness> {
        let script = format!(
            r#"mount -t tmpfs -o {options} tmpfs "$COUNTERSIGN_HOME/sessions" && exec "$@""#
        );
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--mount", "sh", "-c", &script, "sh"]).arg(&self.binary);
        self.start_with(unshare)
    }

    fn start_with(&self, mut command: Command) -> anyhow::Result<ProxyHarness> {
        // The agent only copies between its stdio and two named pipes, and exits when we close ours.
        let pipes = tempfile::tempdir_in(&self.directory)?.keep();
        let [agent_output, agent_input] =
            ["agent_output", "agent_input"].map(|name| pipes.join(name));
        project::run_command(Command::new("mkfifo").args([&agent_output, &agent_input]))?;
        let agent = r#"exec 3<&0 4>"$2" 5<"$1"; cat <&3 >&4 & exec cat <&5"#;
        command.args(["proxy", "--", "sh", "-c", agent, "sh"]).args([&agent_output, &agent_input]);
        command.env("COUNTERSIGN_HOME", &self.home).current_dir(&self.workspace);
        let mut proxy =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;

        let (opened, ends) = mpsc::channel();
        thread::spawn(move || {
            opened.send(
                File::open(agent_input)
                    .and_then(|from| Ok((from, File::options().write(true).open(agent_output)?))),
            )
        });
        let (from_proxy, to_proxy) =
            ends.recv_timeout(STEP_TIMEOUT).context("the agent was not started")??;

        let (sender, received) = mpsc::channel();
        let editor_pause = Arc::default();
        spawn_reader(
            Side::Editor,
            proxy.stdout.take().context("stdout is piped")?,
            sender.clone(),
            Arc::clone(&editor_pause),
        );
        spawn_reader(Side::Agent, from_proxy, sender, Arc::default());
        let editor = spawn_writer(proxy.stdin.take().context("stdin is piped")?);
        Ok(ProxyHarness { proxy, editor_pause, received, editor, agent: spawn_writer(to_proxy) })
    }
}

fn spawn_reader(
    side: Side,
    source: impl Read + Send + 'static,
    sender: mpsc::Sender<Received>,
    pause: Arc<Mutex<()>>,
) {
    thread::spawn(move || {
        // A kill may tear the last line, which no real peer would act on either.
        for message in
            BufReader::new(source).lines().map_while(|line| serde_json::from_str(&line.ok()?).ok())
        {
            drop(pause.lock());
            _ = sender.send((side, Some(message)));
        }
        _ = sender.send((side, None));
    });
}

/// Sending never blocks, so a full pipe cannot stop the test from reading.
fn spawn_writer(mut sink: impl Write + Send + 'static) -> mpsc::Sender<String> {
    let (sender, lines) = mpsc::channel::<String>();
    thread::spawn(move || lines.iter().try_for_each(|line| sink.write_all(line.as_bytes())));
    sender
}

impl ProxyHarness {
    pub fn send_message(&self, from: Side, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.send_line(from, format!("{message}\n"));
    }

    /// A proxy that has exited shows as the end of what is received.
    pub fn send_line(&self, from: Side, line: String) {
        _ = if from == Side::Editor { &self.editor } else { &self.agent }.send(line);
    }

    pub fn receive_message(&self) -> anyhow::Result<Received> {
        self.received
            .recv_timeout(STEP_TIMEOUT)
            .context("timed out waiting for a message from the proxy")
    }

    /// The next message to `side` that satisfies `predicate`. All else is skipped.
    pub fn receive_until(
        &self,
        side: Side,
        predicate: impl Fn(&Value) -> bool,
    ) -> anyhow::Result<Value> {
        loop {
            match self.receive_message()? {
                (to, Some(message)) if to == side && predicate(&message) => return Ok(message),
                (to, None) if to == side => {
                    anyhow::bail!("the proxy closed the input of the {side:?}")
                }
                _ => {}
            }
        }
    }

    /// Ends one side's output, as its exit would.
    pub fn close_output(&mut self, side: Side) {
        *if side == Side::Editor { &mut self.editor } else { &mut self.agent } = mpsc::channel().0;
    }

    pub fn wait_for_exit(mut self) -> anyhow::Result<()> {
        self.close_output(Side::Editor);
        self.close_output(Side::Agent);
        self.proxy.wait()?;
        Ok(())
    }
}

impl Drop for ProxyHarness {
    fn drop(&mut self) {
        _ = self.proxy.kill();
        _ = self.proxy.wait();
    }
}
