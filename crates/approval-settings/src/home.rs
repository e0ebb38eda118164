//! The locations of the settings and the logs.

use std::path::{Path, PathBuf};

use crate::{environment::Environment, managed::MANAGED_SETTINGS_PATH};

/// Countersign's own files. They need not exist yet.
#[derive(Debug, Clone)]
pub struct Home {
    /// `settings.yaml`.
    pub settings: PathBuf,
    /// The directory for everything that Countersign writes by itself.
    pub data: PathBuf,
}

/// The environment does not locate Countersign's files.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HomeError {
    /// Hosts start Countersign in the workspace, so a relative path would be the repository's.
    #[error("COUNTERSIGN_HOME is {0:?}, which is not an absolute path")]
    RelativePath(PathBuf),
    /// No variable gives a directory.
    #[error("neither HOME nor COUNTERSIGN_HOME is an absolute path")]
    NoHomeDirectory,
}

impl Home {
    /// `COUNTERSIGN_HOME` if it is set, else the XDG configuration and data directories.
    pub fn locate(environment: &Environment) -> Result<Self, HomeError> {
        if let Some(directory) = environment.get("COUNTERSIGN_HOME").map(PathBuf::from) {
            if directory.is_relative() {
                return Err(HomeError::RelativePath(directory));
            }
            return Ok(Self { settings: directory.join("settings.yaml"), data: directory });
        }
        let locate_directory = |variable, default| {
            let base = environment.get_path(variable).map(Path::to_owned);
            let base = base.or_else(|| Some(environment.home_directory()?.join(default)));
            base.map(|base| base.join("countersign")).ok_or(HomeError::NoHomeDirectory)
        };
        Ok(Self {
            settings: locate_directory("XDG_CONFIG_HOME", ".config")?.join("settings.yaml"),
            data: locate_directory("XDG_DATA_HOME", ".local/share")?,
        })
    }

    /// The root of the session logs.
    pub fn sessions(&self) -> PathBuf {
        self.data.join("sessions")
    }

    /// The directory from which dsh loads the plugin.
    pub fn dsh_plugin(&self) -> PathBuf {
        self.data.join("dsh-plugin")
    }

    /// The parent of the session judge's private directories.
    pub fn judge(&self) -> PathBuf {
        self.data.join("judge")
    }

    /// The directory of the inbox's sockets.
    pub fn inbox(&self) -> PathBuf {
        self.data.join("inbox")
    }

    /// The directory that records what has been sent to the team server.
    pub fn team_directory(&self) -> PathBuf {
        self.data.join("team")
    }

    /// The paths that an agent may access only with the person's approval.
    pub fn own_paths(&self) -> Vec<PathBuf> {
        vec![
            self.settings.clone(),
            MANAGED_SETTINGS_PATH.into(),
            self.sessions(),
            self.dsh_plugin(),
            self.judge(),
            self.inbox(),
            self.team_directory(),
            self.snapshot_directory(),
            self.data.join("panel.json"),
        ]
    }

    /// The copy of the last valid settings. Settings files that share a data directory each have their own.
    pub(crate) fn snapshot_path(&self) -> PathBuf {
        let hash = twox_hash::XxHash3_64::oneshot(self.settings.as_os_str().as_encoded_bytes());
        self.snapshot_directory().join(format!("{hash:016x}.yaml"))
    }

    fn snapshot_directory(&self) -> PathBuf {
        self.data.join("last-settings")
    }
}
