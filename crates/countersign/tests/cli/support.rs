//! Runs the binary with a cleared environment, in throwaway directories.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, SystemTime},
};

use serde_json::Value;
use tempfile::TempDir;

/// `state/` is `COUNTERSIGN_HOME`, `user/` is `HOME`, and `workspace/` holds `notes.txt` and is the current directory.
pub struct Sandbox {
    _directory: TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    pub user: PathBuf,
    pub workspace: PathBuf,
}

/// What a run printed, and its exit code.
#[derive(Debug)]
pub struct CommandOutput {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap();
        let [home, user, workspace] = ["state", "user", "workspace"].map(|name| root.join(name));
        for path in [&home, &user, &workspace] {
            fs::create_dir(path).unwrap();
        }
        fs::write(workspace.join("notes.txt"), "alpha\nbeta\n").unwrap();
        Self { _directory: directory, root, home, user, workspace }
    }

    pub fn with_settings(text: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write_settings(text);
        sandbox
    }

    /// Saves atomically with an old mtime, so that no process waits for the file to stabilize.
    pub fn write_settings(&self, text: &str) {
        let mut file = tempfile::NamedTempFile::new_in(&self.root).unwrap();
        file.write_all(text.as_bytes()).unwrap();
        file.as_file().set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
        file.persist(self.home.join("settings.yaml")).unwrap();
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_countersign"));
        command.args(args).current_dir(&self.workspace).env_clear();
        command
            .env("COUNTERSIGN_HOME", &self.home)
            .env("HOME", &self.user)
            .env("PATH", "/usr/bin:/bin");
        command
    }

    pub fn run(&self, args: &[&str]) -> CommandOutput {
        self.run_with_input(args, "")
    }

    pub fn run_with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> CommandOutput {
        CommandOutput::capture(self.command(args), input)
    }

    /// Every log file, in no particular order.
    pub fn list_logs(&self) -> Vec<PathBuf> {
        fn list_files(directory: &Path) -> Vec<PathBuf> {
            let paths =
                fs::read_dir(directory).into_iter().flatten().map(|entry| entry.unwrap().path());
            paths
                .flat_map(|path| if path.is_dir() { list_files(&path) } else { vec![path] })
                .collect()
        }
        let mut files = list_files(&self.home.join("sessions"));
        files.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
        files
    }

    /// The `data` of every logged event of this type.
    pub fn read_events(&self, kind: &str) -> Vec<Value> {
        let texts: Vec<String> =
            self.list_logs().iter().map(|path| fs::read_to_string(path).unwrap()).collect();
        let lines = texts.iter().flat_map(|text| parse_json_lines(text));
        lines.filter(|line| line["type"] == kind).map(|line| line["data"].clone()).collect()
    }

    /// `text` with this sandbox's directory written as `[ROOT]`, for snapshots.
    pub fn redact(&self, text: &str) -> String {
        text.replace(self.root.to_str().unwrap(), "[ROOT]")
    }
}

impl CommandOutput {
    pub fn capture(mut command: Command, input: impl AsRef<[u8]>) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
        let output = thread::scope(|scope| {
            // The program may exit without reading it all.
            scope.spawn(move || _ = stdin.write_all(input));
            child.wait_with_output().unwrap()
        });
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

pub fn parse_json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
