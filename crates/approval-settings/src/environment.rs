//! A process's environment, without the values that a workspace may have set.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fmt, io,
    path::{Path, PathBuf},
    str::FromStr,
};

use serde::{Deserialize, de::IgnoredAny};

use crate::{project::resolve_links, source::read_regular_file};

/// The variables that locate Countersign's files and the hosts' user settings.
const LOCATION_VARIABLES: [&str; 7] = [
    "HOME",
    "COUNTERSIGN_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "QWEN_HOME",
];

/// The workspace files whose `env` a host passes to its hooks.
const PROJECT_SETTINGS_FILES: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];

/// Environment variables. `Debug` prints no value.
#[derive(Clone, Default)]
pub struct Environment {
    variables: BTreeMap<OsString, OsString>,
    project_variables: Vec<String>,
    distrust_reason: Option<String>,
}

/// The value of a location variable, given on a hook's command line as `NAME=VALUE`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pin {
    name: &'static str,
    value: String,
}

/// A [`Pin`] is invalid.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PinError {
    /// The text does not start with a location variable and `=`.
    #[error("expected NAME=VALUE, where NAME is one of {}", LOCATION_VARIABLES.join(", "))]
    UnknownVariable,
    /// The value of this variable is neither empty nor an absolute path in UTF-8.
    #[error("{0} must be an absolute path in UTF-8")]
    InvalidPath(&'static str),
}

impl FromStr for Pin {
    type Err = PinError;

    fn from_str(text: &str) -> Result<Self, PinError> {
        let (name, value) = text.split_once('=').ok_or(PinError::UnknownVariable)?;
        let name = LOCATION_VARIABLES.into_iter().find(|known| *known == name);
        let name = name.ok_or(PinError::UnknownVariable)?;
        if !value.is_empty() && !Path::new(value).is_absolute() {
            return Err(PinError::InvalidPath(name));
        }
        Ok(Self { name, value: value.to_owned() })
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}={}", self.name, self.value)
    }
}

impl Environment {
    /// An environment with `variables`, such as [`std::env::vars_os`].
    pub fn new(
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self { variables: variables.collect(), ..Self::default() }
    }

    /// The value of `name`, unless it is unset or empty.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.variables
            .get(OsStr::new(name))
            .map(OsString::as_os_str)
            .filter(|value| !value.is_empty())
    }

    /// The value of `name`, if it is an absolute path. A relative one would resolve in the workspace.
    pub fn get_path(&self, name: &str) -> Option<&Path> {
        self.get(name).map(Path::new).filter(|path| path.is_absolute())
    }

    /// Every variable, with its value.
    pub fn iter(&self) -> impl Iterator<Item = (OsString, OsString)> {
        self.variables.iter().map(|(name, value)| (name.clone(), value.clone()))
    }

    /// `HOME`, if it is an absolute path.
    pub fn home_directory(&self) -> Option<&Path> {
        self.get_path("HOME")
    }

    /// Why the user's real settings may be elsewhere. Nothing is granted automatically while it is set.
    pub fn distrust_reason(&self) -> Option<&str> {
        self.distrust_reason.as_deref()
    }

    /// Sets `HOME` from the account database if it is not an absolute path.
    #[must_use]
    pub fn with_default_home(
        mut self,
        find_account_home: impl FnOnce() -> Option<PathBuf>,
    ) -> Self {
        if self.home_directory().is_none()
            && let Some(directory) = find_account_home()
        {
            self.variables.insert("HOME".into(), directory.into());
        }
        self
    }

    /// The pins that reproduce this environment's locations in a hook.
    pub fn list_pins(&self) -> Result<Vec<Pin>, PinError> {
        let locations =
            LOCATION_VARIABLES.into_iter().filter_map(|name| Some((name, self.get_path(name)?)));
        locations
            .map(|(name, path)| {
                let value = path.to_str().ok_or(PinError::InvalidPath(name))?;
                Ok(Pin { name, value: value.to_owned() })
            })
            .collect()
    }

    /// Replaces all location variables with `pins`.
    #[must_use]
    pub fn with_pins(mut self, pins: &[Pin]) -> Self {
        self.variables.retain(|name, _| !LOCATION_VARIABLES.iter().any(|pinned| name == pinned));
        self.project_variables.retain(|name| !LOCATION_VARIABLES.contains(&name.as_str()));
        self.variables.extend(pins.iter().map(|pin| (pin.name.into(), pin.value.clone().into())));
        self
    }

    /// The environment of a hook that a host started in `workspace`.
    ///
    /// With any `pins`, the location variables come from those alone. With none, a location is
    /// removed if it is relative, lies in the workspace or is set by the project's settings, and the
    /// environment is then distrusted. Either way, `COUNTERSIGN_*` variables that the project's
    /// settings set are removed.
    #[must_use]
    pub fn for_hook(mut self, pins: &[Pin], workspace: &Path) -> Self {
        match read_project_variables(workspace) {
            Ok(names) => self.project_variables = names,
            Err(error) => {
                tracing::warn!(%error, "cannot read the project's env settings");
                let names = self.variables.keys().filter_map(|name| name.to_str());
                self.project_variables = names
                    .filter(|name| is_own_variable(name) && *name != "COUNTERSIGN_HOME")
                    .map(str::to_owned)
                    .collect();
                if pins.is_empty() {
                    self.distrust_reason =
                        Some("the project's .claude settings are unreadable".into());
                }
            }
        }
        if pins.is_empty() {
            self.remove_workspace_locations(workspace);
        } else {
            self = self.with_pins(pins);
        }
        for name in self.project_variables.iter().filter(|name| is_own_variable(name)) {
            self.variables.remove(OsStr::new(name));
        }
        self
    }

    /// Whether the workspace's settings set `name`. Only [`for_hook`](Self::for_hook) detects that.
    pub fn is_set_by_project(&self, name: &str) -> bool {
        self.project_variables.iter().any(|variable| variable == name)
    }

    fn remove_workspace_locations(&mut self, workspace: &Path) {
        let workspace = resolve_links(workspace);
        let home = self.home_directory().filter(|_| !self.is_set_by_project("HOME"));
        // In the home directory, `.claude/settings.json` is the user's own file.
        if home.is_some_and(|home| resolve_links(home).starts_with(&workspace)) {
            return self.project_variables.clear();
        }
        for name in LOCATION_VARIABLES {
            let is_in_workspace = self.get(name).map(Path::new).is_some_and(|path| {
                path.is_relative() || resolve_links(path).starts_with(&workspace)
            });
            if self.is_set_by_project(name) || is_in_workspace {
                self.variables.remove(OsStr::new(name));
                self.project_variables.retain(|variable| variable != name);
                self.distrust_reason =
                    Some(format!("{name} is set by the project or points into it"));
            }
        }
    }
}

fn is_own_variable(name: &str) -> bool {
    name.starts_with("COUNTERSIGN_")
}

impl fmt::Debug for Environment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Environment")
            .field("names", &self.variables.keys())
            .field("project_variables", &self.project_variables)
            .field("distrust_reason", &self.distrust_reason)
            .finish()
    }
}

/// The names of the variables that the settings in `workspace` set.
fn read_project_variables(workspace: &Path) -> io::Result<Vec<String>> {
    #[derive(Deserialize)]
    struct ProjectSettings {
        env: Option<BTreeMap<String, IgnoredAny>>,
    }
    let mut names = Vec::new();
    for file in PROJECT_SETTINGS_FILES {
        let bytes = match read_regular_file(&workspace.join(file)) {
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                continue;
            }
            bytes => bytes?,
        };
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        if !json.trim_ascii().is_empty() {
            let settings: ProjectSettings = serde_json::from_slice(json)?;
            names.extend(settings.env.into_iter().flat_map(BTreeMap::into_keys));
        }
    }
    Ok(names)
}
