//! Numbered copies of a file, beside it.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt, fchown},
    path::{Path, PathBuf},
};

use crate::error::Error;

/// Replaces the contents of `path`, which need not exist. Returns the backup of the old contents.
pub fn write_with_backup(path: &Path, contents: &str) -> Result<Option<PathBuf>, Error> {
    let create_error =
        |operation| move |source| Error::Io { operation, path: path.to_owned(), source };
    let backup = match fs::read(path) {
        Ok(original) => Some(create_backup(path, &original).map_err(create_error("back up"))?),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(create_error("read")(error)),
    };
    approval_settings::replace_file(path, contents).map_err(create_error("write"))?;
    Ok(backup)
}

/// The existing backup of `path` that holds exactly `contents`.
pub(crate) fn find_backup(path: &Path, contents: &[u8]) -> Option<PathBuf> {
    let mut existing = list_backup_paths(path).take_while(|backup| backup.exists());
    existing.find(|backup| fs::read(backup).is_ok_and(|bytes| bytes == contents))
}

fn list_backup_paths(path: &Path) -> impl Iterator<Item = PathBuf> {
    (1_u32..).map(|number| path.with_added_extension(format!("countersign-{number}.bak")))
}

fn create_backup(path: &Path, contents: &[u8]) -> io::Result<PathBuf> {
    if let Some(backup) = find_backup(path, contents) {
        return Ok(backup);
    }
    let backup = list_backup_paths(path).find(|backup| backup.symlink_metadata().is_err());
    let backup = backup.ok_or(io::ErrorKind::AlreadyExists)?;
    // A host's settings may hold API keys.
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&backup)?;
    let original = fs::metadata(path)?;
    if let Err(error) = fchown(&file, Some(original.uid()), Some(original.gid())) {
        tracing::debug!(?backup, %error, "the backup keeps this process's owner");
    }
    file.write_all(contents)?;
    file.sync_all()?;
    Ok(backup)
}
