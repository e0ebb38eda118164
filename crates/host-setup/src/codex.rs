//! Whether Codex runs a hook. It runs only those that the user has trusted in their current form.

use std::{
    collections::HashSet,
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{ChildStdout, Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use crate::{error::Error, json_file::read_text};

/// The administrator's file, whose hooks need no trust.
pub const CODEX_REQUIREMENTS_PATH: &str = "/etc/codex/requirements.toml";

const QUERY_TIMEOUT: Duration = Duration::from_secs(20);
const LIST_METHOD: &str = "hooks/list";

/// Codex's `config.toml`.
#[derive(Debug)]
pub struct CodexConfig {
    pub(crate) path: PathBuf,
    pub(crate) value: Value,
}

impl CodexConfig {
    /// Reads the file beside `hooks_path`. One that does not exist reads as empty.
    pub fn read(hooks_path: &Path) -> Result<Self, Error> {
        Self::read_path(hooks_path.with_file_name("config.toml"))
    }

    pub(crate) fn read_path(path: PathBuf) -> Result<Self, Error> {
        match toml::from_str(&read_text(&path)?) {
            Ok(value) => Ok(Self { path, value }),
            // The error's own text quotes the line, which may hold a key.
            Err(error) => Err(Error::InvalidFile { path, source: error.message().into() }),
        }
    }

    /// The key under which Codex records its trust in a hook.
    pub fn format_hook_key(
        hooks_path: &Path,
        event: &str,
        (group, index): (usize, usize),
    ) -> String {
        let words = event.chars().enumerate().flat_map(|(offset, character)| {
            let separator = (offset > 0 && character.is_ascii_uppercase()).then_some('_');
            separator.into_iter().chain([character.to_ascii_lowercase()])
        });
        format!("{}:{}:{group}:{index}", hooks_path.display(), String::from_iter(words))
    }

    /// The keys of the enabled hooks that were trusted at some time. Only Codex can tell whether
    /// they have changed since: see [`query_trusted_hooks`].
    pub fn list_trusted_hooks(&self) -> HashSet<String> {
        let states = self.value["hooks"]["state"].as_object().into_iter().flatten();
        states
            .filter(|(_, state)| state["trusted_hash"].is_string() && state["enabled"] != false)
            .map(|(key, _)| key.clone())
            .collect()
    }
}

/// Asks the Codex at `program` for the keys of the hooks that it runs in `workspace`.
pub fn query_trusted_hooks(program: &Path, workspace: &Path) -> Result<HashSet<String>, Error> {
    let query = || {
        let mut command = Command::new(program);
        command
            .arg("app-server")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut server = command.spawn()?;
        let (mut input, output) =
            server.stdin.take().zip(server.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(read_hook_list(output)));
        let client =
            json!({"clientInfo": {"name": "countersign", "version": env!("CARGO_PKG_VERSION")}});
        let directories = json!({"cwds": [workspace.to_string_lossy()]});
        let sent = [("initialize", client), (LIST_METHOD, directories)].iter().try_for_each(
            |(method, params)| {
                writeln!(input, "{}", json!({"id": method, "method": method, "params": params}))
            },
        );
        let reply =
            sent.and_then(|()| receiver.recv_timeout(QUERY_TIMEOUT).map_err(io::Error::other));
        // The server exits at the end of its input.
        drop(input);
        if reply.is_err() {
            server.kill()?;
        }
        server.wait()?;
        reply?
    };
    let hooks = query().map_err(|source| Error::Io {
        operation: "query",
        path: program.to_owned(),
        source,
    })?;
    let running =
        hooks.iter().filter(|hook| hook["enabled"] == true && hook["trustStatus"] == "trusted");
    Ok(running.filter_map(|hook| hook["key"].as_str()).map(str::to_owned).collect())
}

fn read_hook_list(output: ChildStdout) -> io::Result<Vec<Value>> {
    for line in BufReader::new(output).lines() {
        let message: Value = serde_json::from_str(&line?)?;
        if message["id"] == LIST_METHOD {
            let hooks = message["result"]["data"][0]["hooks"].as_array().cloned();
            return hooks.ok_or_else(|| io::Error::other("the reply has no list of hooks"));
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}
