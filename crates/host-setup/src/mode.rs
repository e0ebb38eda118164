//! The settings of a terminal agent that decide whether Countersign is consulted.

use std::path::{Path, PathBuf};

use agent_hooks::Host;
use serde_json::{Value, json};

use crate::{
    codex::CodexConfig,
    error::Error,
    json_file::{JsonFile, Syntax},
};

/// The administrator's settings of Claude Code.
pub const CLAUDE_MANAGED_SETTINGS_PATH: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

/// The permission mode in which a host starts a session.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PermissionMode {
    /// The dotted key of the host's setting.
    pub key: &'static str,
    /// The mode, as the host names it.
    pub name: String,
    /// The file that sets it. `None` if it is the host's default.
    pub source: Option<PathBuf>,
    /// What the host prompts for in this mode, and so what Countersign reviews.
    pub coverage: ReviewCoverage,
    /// The value of `key` that makes Countersign the reviewer.
    pub recommended: &'static str,
}

/// What Countersign reviews in a permission mode. Its restrictions apply in all of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReviewCoverage {
    /// Every action that needs permission.
    Full,
    /// Everything but the file edits that the host accepts by itself.
    ExceptEdits,
    /// Nothing, since the host does not prompt.
    None,
    /// The mode is not one that this release knows.
    Unknown,
}

/// A setting that stops the host from running the user's hooks.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct HookBlocker {
    /// The dotted key.
    pub key: &'static str,
    /// The file that sets it.
    pub source: PathBuf,
}

/// A host's settings files, from highest to lowest precedence.
#[derive(Debug)]
pub struct HostSettings {
    host: Host,
    files: Vec<(PathBuf, Value)>,
}

impl HostSettings {
    /// Reads the settings that apply in `workspace`. `hook_file` is the user's file, with its edits.
    pub fn read(host: Host, hook_file: &JsonFile, workspace: &Path) -> Result<Self, Error> {
        let (paths, syntax) = match host {
            Host::ClaudeCode => {
                let project = ["settings.local.json", "settings.json"]
                    .map(|name| workspace.join(".claude").join(name));
                (
                    [CLAUDE_MANAGED_SETTINGS_PATH.into()].into_iter().chain(project).collect(),
                    Syntax::Json,
                )
            }
            Host::Qwen => (vec![workspace.join(".qwen/settings.json")], Syntax::JsonWithComments),
            Host::Codex => {
                let CodexConfig { path, value } = CodexConfig::read(hook_file.path())?;
                return Ok(Self { host, files: vec![(path, value)] });
            }
        };
        let mut files = Vec::new();
        for path in paths.into_iter().filter(|path| path != hook_file.path()) {
            match JsonFile::read(path.clone(), syntax) {
                Ok(file) => files.push((path, file.to_value())),
                // The host skips such a file too.
                Err(error) => tracing::warn!(?path, %error, "ignoring a settings file of the host"),
            }
        }
        files.push((hook_file.path().to_owned(), hook_file.to_value()));
        Ok(Self { host, files })
    }

    /// The mode of a new session in the terminal.
    pub fn get_permission_mode(&self) -> PermissionMode {
        let (key, recommended) = get_mode_setting(self.host);
        let disables_auto = ["disableAutoMode", "permissions.disableAutoMode"]
            .iter()
            .any(|key| self.find_value(key).is_some_and(|(_, value)| value == "disable"));
        let default = if self.host == Host::Codex || disables_auto { recommended } else { "auto" };
        let setting = self.find_value(key);
        // Codex's granular policy is a table.
        let name = setting.map_or(default, |(_, value)| {
            value.as_str().unwrap_or(if value["granular"].is_object() {
                "granular"
            } else {
                "invalid"
            })
        });
        let coverage = match name {
            "default" | "plan" | "on-request" | "untrusted" | "granular" => ReviewCoverage::Full,
            "acceptEdits" | "auto-edit" => ReviewCoverage::ExceptEdits,
            "auto" | "dontAsk" | "bypassPermissions" | "yolo" | "never" => ReviewCoverage::None,
            _ => ReviewCoverage::Unknown,
        };
        let source = setting.map(|(path, _)| path.to_owned());
        PermissionMode { key, name: name.to_owned(), source, coverage, recommended }
    }

    /// The setting that disables the user's hooks, if there is one.
    pub fn find_hook_blocker(&self) -> Option<HookBlocker> {
        let switches: &[_] = match self.host {
            Host::ClaudeCode => &[("disableAllHooks", true), ("allowManagedHooksOnly", true)],
            Host::Codex => &[("features.hooks", false)],
            Host::Qwen => &[("disableAllHooks", true)],
        };
        switches.iter().find_map(|&(key, disabling_value)| {
            let (source, value) = self.find_value(key)?;
            let is_effective =
                key != "allowManagedHooksOnly" || source == Path::new(CLAUDE_MANAGED_SETTINGS_PATH);
            (*value == disabling_value && is_effective)
                .then(|| HookBlocker { key, source: source.to_owned() })
        })
    }

    /// Sets the mode that makes Countersign the reviewer in the user's `hook_file`. Returns `false`
    /// for Codex, whose setting is in another file.
    pub fn set_recommended_mode(host: Host, hook_file: &JsonFile) -> Result<bool, Error> {
        let (key, recommended) = get_mode_setting(host);
        let Some((section, key)) = key.split_once('.') else { return Ok(false) };
        hook_file.set_value(section, key, &json!(recommended))?;
        Ok(true)
    }

    fn find_value(&self, key: &str) -> Option<(&Path, &Value)> {
        self.files.iter().find_map(|(path, settings)| {
            let value = key.split('.').try_fold(settings, |value, key| value.get(key))?;
            Some((path.as_path(), value))
        })
    }
}

fn get_mode_setting(host: Host) -> (&'static str, &'static str) {
    match host {
        Host::ClaudeCode => ("permissions.defaultMode", "default"),
        Host::Codex => ("approval_policy", "on-request"),
        Host::Qwen => ("tools.approvalMode", "default"),
    }
}
