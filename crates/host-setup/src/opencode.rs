//! The plugin file in OpenCode's configuration directory.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use agent_hooks::OPENCODE_PLUGIN;
use serde_json::json;

use crate::{backup::write_with_backup, error::Error, setup::Setup};

/// The line of the plugin's source that `init` replaces.
const DEFAULT_COMMAND_LINE: &str = "const COMMAND = ['countersign', 'hook', 'opencode'];";

/// What is at the plugin's path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum PluginStatus {
    /// Nothing.
    Absent,
    /// The plugin of this release, for this program and these locations.
    Current,
    /// Another release's plugin, or one that was edited.
    Outdated,
    /// A file that Countersign did not write.
    Foreign,
}

/// Countersign's plugin for OpenCode 1 and 2.
#[derive(Debug, Clone)]
pub struct OpenCodePlugin {
    files: [PluginFile; 2],
}

#[derive(Debug, Clone)]
struct PluginFile {
    path: PathBuf,
    contents: String,
}

impl OpenCodePlugin {
    /// The plugin that runs `setup`'s program with its locations pinned.
    pub fn locate(setup: &Setup) -> Result<Self, Error> {
        let directory =
            setup.locate_directory(Some("XDG_CONFIG_HOME"), ".config")?.join("opencode/plugins");
        let mut command = vec![setup.program.clone(), "hook".into(), "opencode".into()];
        command.extend(
            setup.environment.list_pins()?.iter().flat_map(|pin| ["--pin".into(), pin.to_string()]),
        );
        let command_line = format!("const COMMAND = {};", json!(command));
        let files = OPENCODE_PLUGIN.map(|(name, source)| PluginFile {
            path: directory.join(name),
            contents: source.replacen(DEFAULT_COMMAND_LINE, &command_line, 1),
        });
        Ok(Self { files })
    }

    /// The main file, which OpenCode loads without an entry in its configuration.
    pub fn path(&self) -> &Path {
        &self.files[0].path
    }

    /// Compares the installed files with the plugin.
    pub fn inspect(&self) -> Result<PluginStatus, Error> {
        Ok(match [self.files[0].inspect()?, self.files[1].inspect()?] {
            [main, other] if main == other => main,
            [PluginStatus::Foreign, PluginStatus::Absent]
            | [PluginStatus::Absent, PluginStatus::Foreign] => PluginStatus::Foreign,
            _ => PluginStatus::Outdated,
        })
    }

    /// Writes the plugin, and returns the backups of outdated files. Fails on a foreign file.
    pub fn install(&self) -> Result<Vec<PathBuf>, Error> {
        let mut backups = Vec::new();
        for file in &self.files {
            match file.inspect()? {
                PluginStatus::Current => {}
                PluginStatus::Absent | PluginStatus::Outdated => {
                    backups.extend(write_with_backup(&file.path, &file.contents)?)
                }
                PluginStatus::Foreign => {
                    let source = io::Error::new(
                        io::ErrorKind::AlreadyExists,
                        "Countersign did not write this file",
                    );
                    return Err(Error::Io {
                        operation: "replace",
                        path: file.path.clone(),
                        source,
                    });
                }
            }
        }
        Ok(backups)
    }

    /// Removes the plugin, and returns the backups of outdated files. Leaves a foreign file.
    pub fn uninstall(&self) -> Result<Vec<PathBuf>, Error> {
        let mut backups = Vec::new();
        for file in &self.files {
            match file.inspect()? {
                PluginStatus::Absent | PluginStatus::Foreign => continue,
                PluginStatus::Current => {}
                PluginStatus::Outdated => backups.extend(write_with_backup(&file.path, "")?),
            }
            fs::remove_file(&file.path).map_err(|source| Error::Io {
                operation: "remove",
                path: file.path.clone(),
                source,
            })?;
        }
        if let Some(Err(error)) = self.files[1].path.parent().map(fs::remove_dir) {
            tracing::debug!(%error, "the plugin's directory is kept");
        }
        Ok(backups)
    }
}

impl PluginFile {
    fn inspect(&self) -> Result<PluginStatus, Error> {
        let marker = self.contents.lines().next().unwrap_or_default();
        match fs::read(&self.path) {
            Ok(bytes) if bytes == self.contents.as_bytes() => Ok(PluginStatus::Current),
            Ok(bytes) if bytes.starts_with(marker.as_bytes()) => Ok(PluginStatus::Outdated),
            Ok(_) => Ok(PluginStatus::Foreign),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(PluginStatus::Absent),
            Err(source) => Err(Error::Io { operation: "read", path: self.path.clone(), source }),
        }
    }
}

#[cfg(test)]
mod tests {
    use approval_settings::Environment;

    use super::*;

    #[test]
    fn only_a_file_that_init_wrote_is_replaced_or_removed() {
        let home = tempfile::tempdir().unwrap();
        let setup = Setup::new(
            Environment::new([("HOME", home.path())]),
            "/opt/it's \"here\"/countersign".into(),
        )
        .unwrap();
        let plugin = OpenCodePlugin::locate(&setup).unwrap();
        assert_eq!(
            (plugin.install().unwrap(), plugin.inspect().unwrap()),
            (vec![], PluginStatus::Current)
        );
        let installed = fs::read_to_string(plugin.path()).unwrap();
        assert!(installed.contains(
            r#"const COMMAND = ["/opt/it's \"here\"/countersign","hook","opencode","--pin","HOME="#
        ));

        let edited = format!("{installed}// edited");
        fs::write(plugin.path(), &edited).unwrap();
        assert_eq!(fs::read_to_string(&plugin.uninstall().unwrap()[0]).unwrap(), edited);
        assert_eq!(plugin.inspect().unwrap(), PluginStatus::Absent);

        fs::write(plugin.path(), "export default {}").unwrap();
        assert!(plugin.install().is_err() && plugin.uninstall().unwrap().is_empty());
        assert_eq!(fs::read_to_string(plugin.path()).unwrap(), "export default {}");
    }
}
