//! The private directory that holds the sockets and the panels' lock files.

use std::{
    fs::{self, DirBuilder, Permissions},
    io,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use uuid::Uuid;

const PRIVATE_MODE: u32 = 0o700;

pub(crate) fn create_private_directory(directory: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(PRIVATE_MODE).create(directory)?;
    // Access to the directory is the only authentication, and it may have existed with another mode.
    fs::set_permissions(directory, Permissions::from_mode(PRIVATE_MODE))
}

/// A random path in `directory`, with no extension.
pub(crate) fn generate_path(directory: &Path) -> PathBuf {
    directory.join(format!("{:016x}", Uuid::new_v4().as_u64_pair().1))
}

/// A directory that does not exist has no files.
pub(crate) fn list_files(directory: &Path, extension: &str) -> io::Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(directory) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|name| name == extension));
    Ok(paths)
}
