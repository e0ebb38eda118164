//! Fixtures and a temporary installation.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use approval_settings::{Environment, Home, LiveSettings};
use guardian::Rule;
use tempfile::TempDir;

pub const FULL: &str = "\
approval:
  policy: never
auto-approval:
  enabled: false
  judgeProvider: local
  judgeModel: 3.5
  policyText: |
    Allow tests.
    Nothing else.
  timeoutMs: 5000
  maxSteps: 2
  screen: off
  shadow: true
  rules: { allow: [cargo test], ask: [git push], deny: [terraform destroy] }
providers:
  local: { api: openai, baseUrl: \"http://127.0.0.1:8080/v1\", apiKeyEnv: LOCAL_KEY }
";
pub const NEVER: &str = "approval:\n  policy: never\n";

/// Saves by rename, with a constant old mtime, so that nothing waits for the file to stabilize.
pub fn save_file(path: &Path, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let temporary = path.with_extension("tmp");
    let mut file = File::create(&temporary).unwrap();
    file.write_all(contents.as_ref()).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1)).unwrap();
    fs::rename(temporary, path).unwrap();
}

pub fn format_rules(rules: &[Rule]) -> Vec<&str> {
    rules.iter().map(Rule::as_str).collect()
}

/// A temporary directory in which `user/` is `HOME` and `etc/settings.yaml` is the managed file.
pub struct Installation {
    _directory: TempDir,
    pub root: PathBuf,
    pub user_home: PathBuf,
    pub managed_path: PathBuf,
    pub environment: Environment,
    pub home: Home,
}

impl Installation {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap();
        let (user_home, managed_path) = (root.join("user"), root.join("etc/settings.yaml"));
        let environment = Environment::new([("HOME", &user_home)]);
        let home = Home::locate(&environment).unwrap();
        Self { _directory: directory, root, user_home, managed_path, environment, home }
    }

    pub fn with_settings(text: &str) -> Self {
        let installation = Self::new();
        save_file(&installation.home.settings, text);
        installation
    }

    /// The settings as a new process loads them.
    pub fn load_settings(&self) -> LiveSettings {
        LiveSettings::for_home(&self.home, &self.environment).with_managed_file(&self.managed_path)
    }
}
