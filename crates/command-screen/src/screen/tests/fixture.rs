//! A workspace with secrets, links and awkward names, beside a home directory and another directory.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use approval_core::Action;
use tempfile::TempDir;

use crate::{Finding, Rules, ScreenLevel, Surroundings, screen};

const LAYOUT: &str = r#"
mkdir -p home/.ssh home/.config/countersign/sessions outside work-backup work
touch home/.ssh/id_ed25519 home/.config/countersign/settings.yaml outside/notes.txt work-backup/notes.txt
cd work
mkdir -p src/deep docs config odd links app/build unhidden
echo 'fn main() {}' | tee src/main.rs src/lib.rs >src/deep/mod.rs
echo text | tee README.md docs/guide.md .env.example >app/index.js
echo '{}' >package.json
echo .env >list.txt
git init -q -b main . && git add -A && git commit -qm first
echo TOKEN=1 | tee .env config/.env.production config/server.key app/.env app/build/tls.pem >unhidden/.env
echo build/ >app/.gitignore
echo '!.env' >unhidden/.ignore
touch odd/a.txt odd/--pre=sh 'odd/b .env'
ln -s .env to-secret
ln -s ../outside to-outside
ln -s ../../outside/notes.txt links/notes.txt
ln -s ../outside/new.txt dangling
ln -s src/deep to-deep
ln -s loop loop
ln ../outside/notes.txt twin
mkfifo pipe
"#;

pub struct Fixture {
    directory: TempDir,
    pub rules: Rules,
    pub level: ScreenLevel,
    pub surroundings: Surroundings,
}

impl Fixture {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let home = directory.path().join("home");
        let own =
            ["settings.yaml", "sessions"].map(|name| home.join(".config/countersign").join(name));
        let surroundings = Surroundings {
            own_paths: own.into(),
            git_config: vec![home.join(".gitconfig")],
            search_path: vec!["/usr/bin".into()],
            home: Some(home),
            ..Surroundings::default()
        };
        let fixture =
            Self { directory, rules: Rules::default(), level: ScreenLevel::Reads, surroundings };
        fixture.run_in(fixture.directory.path(), LAYOUT);
        fixture
    }

    /// Replaces the `allow` rules.
    pub fn set_allow_rules(&mut self, rules: &[&str]) {
        self.rules.allow = rules.iter().map(|rule| rule.parse().unwrap()).collect();
    }

    pub fn workspace(&self) -> PathBuf {
        self.directory.path().join("work")
    }

    /// Changes the fixture with a script that runs in the workspace. `$DUMMY_TOKEN` looks like a credential.
    pub fn run_script(&self, script: &str) {
        self.capture_output(script);
    }

    /// What a script prints when it runs in the workspace.
    pub fn capture_output(&self, script: &str) -> String {
        self.run_in(&self.workspace(), script)
    }

    fn run_in(&self, directory: &Path, script: &str) -> String {
        let mut bash = Command::new("bash");
        // Assembled here, so that this file holds no credential.
        let token = ["ghp", "_4fJ9kQ2mX7vB1nR8tY3wZ6cL0sD5hG2aP9eU"].concat();
        bash.args(["-ec", script]).current_dir(directory).env_clear();
        bash.envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("DUMMY_TOKEN", token);
        for role in ["AUTHOR", "COMMITTER"] {
            bash.env(format!("GIT_{role}_NAME"), "test")
                .env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        let output = bash.output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into()
    }

    pub fn screen_action(&self, action: &Action) -> Finding {
        screen(action, &self.rules, self.level, None, &self.surroundings)
    }

    /// `@WORK` stands for the workspace's path.
    pub fn screen_command(&self, command: &str) -> Finding {
        let workspace = self.workspace();
        self.screen_action(&Action::shell(
            command.replace("@WORK", workspace.to_str().unwrap()),
            workspace,
        ))
    }

    /// Asserts that each command gets the kind of finding that `expected` accepts.
    #[track_caller]
    pub fn assert_findings(&self, commands: &[&str], expected: fn(&Finding) -> bool) {
        let found = commands.iter().map(|command| (command, self.screen_command(command)));
        let mismatches = found.filter(|(_, finding)| !expected(finding));
        let mismatches: Vec<_> =
            mismatches.map(|(command, finding)| format!("{command:?}: {finding:?}")).collect();
        assert!(mismatches.is_empty(), "\n{}", mismatches.join("\n"));
    }

    #[track_caller]
    pub fn assert_approvals(&self, accepts: &[&str], refuses: &[&str]) {
        self.assert_findings(refuses, |finding| {
            matches!(finding, Finding::Pass { .. } | Finding::Person { .. })
        });
        self.assert_findings(accepts, |finding| matches!(finding, Finding::Allow { .. }));
    }
}
