//! A small workspace, and assertions on findings.

use std::{fs, os::unix::fs::symlink, path::PathBuf, process::Command};

use approval_core::Action;
use command_screen::{Finding, Rules, ScreenLevel, Surroundings, screen_tool_call};
use serde_json::Value;
use tempfile::TempDir;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Denied,
    /// Sent to the person by a rule.
    Asked,
    /// Denied or asked.
    Restricted,
    /// Sent to the person, because it names Countersign's own files.
    SelfAccess,
    Allowed,
    NotAllowed,
    AllowedByRule,
    AllowedByScreen,
    /// Left to the judge.
    Reviewed,
    /// Neither denied nor asked.
    Unrestricted,
}

pub struct Fixture {
    root: TempDir,
    pub rules: Rules,
    pub level: ScreenLevel,
    pub surroundings: Surroundings,
}

impl Fixture {
    pub fn new(rules: Value) -> Self {
        let root = tempfile::tempdir().expect("a temporary directory");
        for file in [
            "home/notes/diary.txt",
            "shared/guide.md",
            "shared/.env",
            "work/.dev.vars",
            "work/README.md",
            "work/docs/guide.md",
            "work/migrations/001.sql",
            "work/private/plan.txt",
            "work/src/main.rs",
            "work/vendor/private/list.txt",
        ] {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().expect("a parent")).expect("a directory");
            fs::write(path, "text\n").expect("a file");
        }
        for (target, link) in [
            ("private/plan.txt", "plan-link"),
            ("migrations", "schema"),
            ("../../shared", "docs/shared"),
        ] {
            symlink(target, root.path().join("work").join(link)).expect("a link");
        }
        let home = root.path().join("home");
        let mut surroundings = Surroundings::from_environment(|name| match name {
            "HOME" => Some(home.clone().into()),
            "PATH" => Some("/usr/bin:/bin".into()),
            _ => None,
        });
        surroundings.own_paths = ["settings.yaml", "sessions"]
            .map(|name| home.join(".config/countersign").join(name))
            .into();
        let rules = serde_json::from_value(rules).expect("valid rules");
        Self { root, rules, level: ScreenLevel::Reads, surroundings }
    }

    /// Changes the fixture with a script that runs in the workspace.
    pub fn run_script(&self, script: &str) {
        let mut bash = Command::new("bash");
        bash.args(["-ec", script]).current_dir(self.workspace()).env_clear();
        bash.envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("GIT_CONFIG_NOSYSTEM", "1");
        assert!(bash.status().expect("bash").success(), "{script}");
    }

    pub fn workspace(&self) -> PathBuf {
        self.root.path().join("work")
    }

    pub fn screen_call(&self, tool_name: &str, action: &Action) -> Finding {
        screen_tool_call(tool_name, action, &self.rules, self.level, None, &self.surroundings)
    }

    #[track_caller]
    pub fn assert_call(&self, expected: Outcome, tool_name: &str, action: &Action) {
        let finding = self.screen_call(tool_name, action);
        assert!(
            has_outcome(&finding, expected),
            "expected {expected:?} for {tool_name} {action:?}: {finding:?}"
        );
    }

    /// `@WORK` stands for the workspace's path.
    #[track_caller]
    pub fn assert_commands(&self, expected: Outcome, commands: &[&str]) {
        let workspace = self.workspace();
        let mismatches = commands.iter().filter_map(|command| {
            let action =
                Action::shell(command.replace("@WORK", &workspace.to_string_lossy()), &workspace);
            let finding = self.screen_call("Bash", &action);
            (!has_outcome(&finding, expected)).then(|| format!("{command:?}: {finding:?}"))
        });
        let mismatches: Vec<_> = mismatches.collect();
        assert!(
            mismatches.is_empty(),
            "expected {expected:?} under {:?}:\n{}",
            self.rules.deny.first().map(ToString::to_string),
            mismatches.join("\n")
        );
    }
}

fn has_outcome(finding: &Finding, expected: Outcome) -> bool {
    use Outcome::*;
    let outcomes = match finding {
        Finding::Deny { .. } => [Denied, Restricted, NotAllowed],
        Finding::Person { rule: Some(_), .. } => [Asked, Restricted, NotAllowed],
        Finding::Person { rule: None, .. } => [SelfAccess, SelfAccess, NotAllowed],
        Finding::Allow { rule: Some(_), .. } => [AllowedByRule, Unrestricted, Allowed],
        Finding::Allow { rule: None, .. } => [AllowedByScreen, Unrestricted, Allowed],
        Finding::Pass { .. } => [Reviewed, Unrestricted, NotAllowed],
    };
    outcomes.contains(&expected)
}
