//! Tells a waiting process whether any panel is running, by a lock file for each panel.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::Path,
};

use crate::directory::{create_private_directory, generate_path, list_files};

const LOCK_EXTENSION: &str = "panel";

/// Marks a panel as running until it is dropped or its process ends.
#[derive(Debug)]
pub struct PanelPresence {
    _file: File,
}

impl PanelPresence {
    /// Announces a panel to the inboxes that use `directory`.
    pub fn announce(directory: &Path) -> io::Result<Self> {
        create_private_directory(directory)?;
        for path in list_files(directory, LOCK_EXTENSION)? {
            if !is_locked(&path)
                && let Err(error) = fs::remove_file(&path)
            {
                tracing::debug!(?path, %error, "cannot remove a stale panel lock");
            }
        }
        // It gets its name only once it is locked, so that another panel does not remove it.
        let temporary_path = generate_path(directory);
        let file = File::create_new(&temporary_path)?;
        file.lock()?;
        fs::rename(&temporary_path, temporary_path.with_extension(LOCK_EXTENSION))?;
        Ok(Self { _file: file })
    }
}

pub(crate) fn is_panel_running(directory: &Path) -> bool {
    list_files(directory, LOCK_EXTENSION)
        .inspect_err(|error| tracing::debug!(?directory, %error, "cannot list the panel locks"))
        .is_ok_and(|paths| paths.iter().any(|path| is_locked(path)))
}

fn is_locked(path: &Path) -> bool {
    match File::open(path).map_err(TryLockError::Error).and_then(|file| file.try_lock_shared()) {
        Ok(()) => false,
        Err(TryLockError::WouldBlock) => true,
        Err(TryLockError::Error(error)) => {
            tracing::debug!(?path, %error, "cannot test a panel lock");
            false
        }
    }
}
