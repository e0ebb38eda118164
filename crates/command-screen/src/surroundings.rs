//! Facts about the machine that the caller supplies.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
};

/// The location of git's system configuration depends on how git was built.
const SYSTEM_GIT_CONFIG: [&str; 3] =
    ["/etc/gitconfig", "/usr/local/etc/gitconfig", "/opt/homebrew/etc/gitconfig"];

/// What the program knows about the machine and a library may not look up. All paths are absolute.
///
/// An empty field means "unknown", and the screen then approves only what holds for any value, so the
/// default is safe. [`from_environment`](Self::from_environment) lets it approve more.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Surroundings {
    /// The user's home directory. If unknown, no word with `~` and no edit is approved.
    pub home: Option<PathBuf>,
    /// Countersign's own settings file and log directory. An action that names one goes to the
    /// person. If empty, their default locations are assumed.
    pub own_paths: Vec<PathBuf>,
    /// Where git looks for system and user configuration. The files need not exist. If empty, no git
    /// command and no edit is approved.
    pub git_config: Vec<PathBuf>,
    /// The directories of `PATH`, relative ones included. A program that one of them would find inside
    /// the workspace is not trusted. If empty, any directory may be on `PATH`, `CDPATH` may be set, and
    /// no edit is approved.
    pub search_path: Vec<PathBuf>,
    /// Whether `CDPATH` is set, so that `cd name` may lead anywhere.
    pub has_cdpath: bool,
    /// Directories outside the workspace in which the screen approves reads too.
    pub readable_directories: Vec<PathBuf>,
}

impl Surroundings {
    /// Derives every field but `own_paths` and `readable_directories` from the agent's environment variables.
    ///
    /// ```
    /// let surroundings = command_screen::Surroundings::from_environment(|name| std::env::var_os(name));
    /// assert!(!surroundings.git_config.is_empty());
    /// ```
    pub fn from_environment(get_variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let get_path =
            |name: &str| get_variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let home = get_path("HOME").or_else(|| get_path("USERPROFILE"));
        let below_home = |name: &str| home.as_deref().map(|home: &Path| home.join(name));
        let mut git_config = get_path("GIT_CONFIG_SYSTEM")
            .map_or_else(|| SYSTEM_GIT_CONFIG.map(PathBuf::from).into(), |file| vec![file]);
        if let Some(file) = get_path("GIT_CONFIG_GLOBAL") {
            git_config.push(file);
        } else {
            let config_home = get_path("XDG_CONFIG_HOME").or_else(|| below_home(".config"));
            git_config.extend(config_home.map(|directory| directory.join("git/config")));
            git_config.extend(below_home(".gitconfig"));
        }
        Self {
            git_config,
            has_cdpath: get_variable("CDPATH").is_some_and(|value| !value.is_empty()),
            search_path: get_variable("PATH")
                .map(|value| env::split_paths(&value).collect())
                .unwrap_or_default(),
            home,
            ..Self::default()
        }
    }
}
