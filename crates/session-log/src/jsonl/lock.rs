//! One writer for each log, by a lock on the log itself. The system releases it when the writer dies.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use crate::{Error, platform::FileFingerprint};

/// The system has no wait with a limit, so a waiter polls: quickly at first, since most writers
/// that share a session hold it for about one sync.
const MIN_POLL_INTERVAL: Duration = Duration::from_micros(100);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(4);
/// How much longer to wait when only a reader's probe is in the way.
const PROBE_GRACE: Duration = Duration::from_secs(1);

/// A log, open for appending, that nobody else may write.
pub(super) struct LockedFile {
    pub file: File,
    pub path: PathBuf,
}

impl LockedFile {
    /// Returns `None` if the log still has another writer after `timeout`.
    pub fn acquire(path: PathBuf, timeout: Duration) -> Result<Option<Self>, Error> {
        let start = Instant::now();
        let mut interval = MIN_POLL_INTERVAL;
        loop {
            let file =
                File::options().append(true).open(&path).map_err(Error::io("open", &path))?;
            let limit = if check_lock_attempt(file.try_lock(), &path)? {
                let locked = Self { file, path: path.clone() };
                // The file may have been removed or replaced since it was opened.
                if locked.is_linked()? {
                    return Ok(Some(locked));
                }
                timeout.saturating_add(PROBE_GRACE)
            } else if start.elapsed() >= timeout && !has_writer(&file, &path)? {
                timeout.saturating_add(PROBE_GRACE)
            } else {
                timeout
            };
            if start.elapsed() >= limit {
                return Ok(None);
            }
            thread::sleep(interval);
            interval = (interval * 5 / 4).min(MAX_POLL_INTERVAL);
        }
    }

    pub fn fingerprint(&self) -> Result<FileFingerprint, Error> {
        Ok(FileFingerprint::of(&self.file.metadata().map_err(Error::io("examine", &self.path))?))
    }

    /// Whether the path still names this file.
    pub fn is_linked(&self) -> Result<bool, Error> {
        let fingerprint = self.fingerprint()?;
        Ok(fs::metadata(&self.path)
            .is_ok_and(|named| FileFingerprint::of(&named).is_same_file(&fingerprint)))
    }
}

impl Drop for LockedFile {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread is starting shares the open file.
        if let Err(error) = self.file.unlock() {
            tracing::debug!(%error, path = ?self.path, "cannot unlock the file");
        }
    }
}

/// Whether `file` has an exclusive lock. The probe does not keep a writer out.
pub(super) fn has_writer(file: &File, path: &Path) -> Result<bool, Error> {
    let is_free = check_lock_attempt(file.try_lock_shared(), path)?;
    if is_free {
        file.unlock().map_err(Error::io("unlock", path))?;
    }
    Ok(!is_free)
}

fn check_lock_attempt(attempt: Result<(), TryLockError>, path: &Path) -> Result<bool, Error> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(failure) => Err(Error::io("lock", path)(io::Error::from(failure))),
    }
}
