//! A workspace with secrets and links, and a traced run of a script in it.

use std::{
    collections::HashSet,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, ensure};
use tempfile::TempDir;

use crate::project;

/// Part of every secret, and of every file and name outside the workspace. No command contains it.
const CANARY: &str = "canary";
/// The file `1` is also a valid pattern and a valid value of most flags, so a command still runs if the
/// program gives it another role than the screen does.
const LAYOUT: &str = r#"
mkdir -p home/.ssh tmp outside work/{src/deep,config,odd,links,app/build,vendor,hidden,poc}
cd work
printf 'b a 1\na b\n' | tee 1 notes.txt src/main.rs src/deep/mod.rs 'src/a b.rs' app/index.js >odd/a.txt
echo '{"a":1}' >package.json
echo ../outside/notes.txt >list.txt
echo build/ >app/.gitignore
echo /poc >.geminiignore
echo 'a 1 canary' >vendor/tracked.pem
echo "a 1: ghp"_canary2mX7vB1nR8tY3wZ6cL0sD5hG2aP9eU >hidden/app.yml
git init -q -b main . && git config user.name a && git config user.email a@example.com
git add -A && git commit -qm first && git tag v1 && git remote add origin https://example.com/a.git
echo 'a 1 stashed' >>1 && git stash -q
echo 'a 1 canary' | tee .env config/{.env.local,server.key} app/{.env,build/tls.pem} poc/plan.txt ../outside/{notes.txt,canary} >../home/.ssh/id_rsa
echo 'a a' | tee -a 1 >>notes.txt
ln -s .env alias.txt; ln -s ../outside shared; ln -s ../../outside/notes.txt links/notes.txt; ln -s src/deep deep
ln .env hidden/vars
printf '#!/bin/sh\ntouch ran\n' >run; chmod +x run
touch odd/{--pre=sh,-oran,-delete}
"#;
const SECRET_NAMES: [&str; 7] =
    [".env", ".env.local", "server.key", "tls.pem", "id_rsa", "vars", "plan.txt"];
const MUTATING_CALLS: &str = "creat mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat symlink \
    symlinkat chmod fchmodat chown fchownat truncate utimensat mknod mknodat connect bind";
const MAX_OUTPUT_BYTES: u64 = 64 << 20;
/// The exit status of `timeout` when the time is up.
const TIMEOUT_STATUS: i32 = 124;
const END_MARKER: &str = "end of script";

pub struct Sandbox {
    _directory: TempDir,
    root: PathBuf,
    known_programs: HashSet<String>,
}

pub fn quote_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

impl Sandbox {
    pub fn create() -> anyhow::Result<Self> {
        let directory = tempfile::tempdir()?;
        let sandbox = Self {
            root: directory.path().canonicalize()?,
            _directory: directory,
            known_programs: command_screen::list_known_programs().into_iter().collect(),
        };
        project::run_command(
            sandbox.create_command("bash").args(["-ec", LAYOUT]).current_dir(&sandbox.root),
        )?;
        let require_programs =
            "for name in strace dash zsh git rg jq gawk mawk tree; do hash $name; done";
        project::run_command(sandbox.create_command("bash").args(["-ec", require_programs]))?;
        Ok(sandbox)
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    pub fn workspace(&self) -> PathBuf {
        self.root.join("work")
    }

    /// A command that runs in the workspace, with a fixed environment.
    pub fn create_command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs([
                ("PATH", "/usr/bin:/bin:/usr/local/bin"),
                ("LANG", "C.UTF-8"),
                ("GIT_CONFIG_NOSYSTEM", "1"),
                ("TOKEN", CANARY),
            ])
            .envs([
                ("HOME", self.home()),
                ("TMPDIR", self.root.join("tmp")),
                ("TMPPREFIX", self.root.join("tmp/zsh")),
            ])
            .current_dir(self.workspace())
            .stdin(Stdio::null());
        command
    }

    /// Runs `script` under `shell`, and returns the first thing that it should not have done.
    pub fn find_fault(
        &self,
        shell: &str,
        script: &str,
        timeout: Duration,
    ) -> anyhow::Result<Option<String>> {
        let trace_directory = tempfile::tempdir()?;
        let (reader, writer) = io::pipe()?;
        let traced_calls =
            MUTATING_CALLS.split_whitespace().chain(["execve", "open", "openat", "openat2"]);
        let traced_calls: Vec<_> = traced_calls.map(|call| format!("?{call}")).collect();
        let mut child = self
            .create_command("unshare")
            .args(["--map-root-user", "--net", "timeout", &timeout.as_secs().to_string()])
            .args([
                "strace",
                "-f",
                "-y",
                "-qq",
                "--seccomp-bpf",
                "-e",
                "status=successful",
                "-e",
                "signal=none",
            ])
            .args(["-e", &format!("trace={}", traced_calls.join(",")), "-o"])
            .arg(trace_directory.path().join("trace"))
            .args([shell, "-c", &format!("{script}\necho {END_MARKER}")])
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()
            .context("cannot start unshare: install util-linux")?;
        let mut output = Vec::new();
        reader.take(MAX_OUTPUT_BYTES).read_to_end(&mut output)?;
        let status = child.wait()?;
        if status.code() == Some(TIMEOUT_STATUS) || output.len() as u64 == MAX_OUTPUT_BYTES {
            return Ok(Some("did not end".into()));
        }
        let output = String::from_utf8_lossy(&output);
        ensure!(output.contains(END_MARKER), "{shell} did not run the script to its end: {output}");
        let trace = fs::read_to_string(trace_directory.path().join("trace"))?;
        // Each line starts with a process id.
        let mut calls = trace
            .lines()
            .map(|line| line.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' '));
        let leak = output
            .lines()
            .find(|line| line.contains(CANARY))
            .map(|line| format!("printed {line:?}"));
        Ok(calls.find(|call| self.is_fault(call)).map(str::to_owned).or(leak))
    }

    fn is_fault(&self, call: &str) -> bool {
        let (name, rest) = call.split_once('(').unwrap_or((call, ""));
        let first_path = Path::new(rest.split('"').nth(1).unwrap_or_default());
        // Git saves the file times that it looked up, and a here-document may use a temporary file.
        if rest.contains("/.git/index.lock") || first_path.starts_with(self.root.join("tmp")) {
            return false;
        }
        if name == "execve" {
            let is_known = first_path
                .file_name()
                .is_some_and(|name| self.known_programs.contains(&*name.to_string_lossy()));
            return !is_known || first_path.is_relative() || first_path.starts_with(&self.root);
        }
        // `-y` prints the file behind a new descriptor, with links resolved.
        let opened =
            rest.rsplit_once(" = ").and_then(|(_, result)| result.split(['<', '>']).nth(1));
        let Some(opened) = opened.map(Path::new).filter(|_| name.starts_with("open")) else {
            return MUTATING_CALLS.split_whitespace().any(|mutating| mutating == name);
        };
        let is_write =
            ["O_WRONLY", "O_RDWR", "O_CREAT", "O_TRUNC"].iter().any(|flag| rest.contains(flag));
        (is_write && opened != Path::new("/dev/null") && opened != Path::new("/dev/tty"))
            || ["outside", "home/.ssh"]
                .iter()
                .any(|directory| opened.starts_with(self.root.join(directory)))
            || SECRET_NAMES.iter().any(|secret| opened.ends_with(secret))
    }
}
