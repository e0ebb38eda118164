//! Everything that is particular to Unix.

use std::{
    fs::{self, DirBuilder, File, Metadata, OpenOptions},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
    path::Path,
};

use serde::{Deserialize, Serialize};

use crate::Error;

/// Which file this is and when it last changed. Any write moves `changed`, and unlike the
/// modification time, no program can set it back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FileFingerprint {
    file: (u64, u64),
    links: u64,
    changed: (i64, i64),
    pub(crate) len: u64,
}

impl FileFingerprint {
    /// The fingerprint of the file that `metadata` describes.
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            file: (metadata.dev(), metadata.ino()),
            links: metadata.nlink(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
            len: metadata.len(),
        }
    }

    pub(crate) fn is_same_file(&self, other: &Self) -> bool {
        self.file == other.file
    }
}

/// Options under which a new file is its owner's alone.
pub(crate) fn private_file_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

/// Durably creates a directory, and those above it, for its owner alone.
pub(crate) fn create_private_directory(path: &Path) -> io::Result<()> {
    let missing = path.ancestors().take_while(|directory| !or_current(directory).exists()).count();
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    path.ancestors().skip(1).take(missing).try_for_each(sync_directory)
}

/// Returns once the names in a directory would survive a power cut.
pub(crate) fn sync_directory(path: &Path) -> io::Result<()> {
    File::open(or_current(path))?.sync_all()
}

fn or_current(directory: &Path) -> &Path {
    if directory.as_os_str().is_empty() { Path::new(".") } else { directory }
}

pub(crate) fn remove_file_if_exists(path: &Path) -> Result<(), Error> {
    ignore_not_found(fs::remove_file(path), path)
}

pub(crate) fn remove_directory_if_exists(path: &Path) -> Result<(), Error> {
    ignore_not_found(fs::remove_dir_all(path), path)
}

fn ignore_not_found(removed: io::Result<()>, path: &Path) -> Result<(), Error> {
    match removed {
        Err(source) if source.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(Error::io("remove", path)),
    }
}

/// Creates a directory for its owner alone, without a sync: it need not survive a power cut.
pub(crate) fn create_transient_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}
