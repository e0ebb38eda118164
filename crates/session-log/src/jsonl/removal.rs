//! Deletes a log, and keeps its restrictions.

use std::{path::Path, time::Duration};

use approval_core::{Ambient, Restriction, Timestamp};

use super::{lease, lock::LockedFile, markers, names::Sidecar, recovery::scan_complete};
use crate::{Error, Format, SystemAmbient, format::KindSet, platform, read::OpenedLog};

/// Deletes the log at `path` and the files beside it, unless it is [live](crate::is_live). Returns
/// whether it did. The log may be corrupt.
///
/// If the session is under `never` or has Auto off, an empty marker file stays, so that the same
/// session id starts with that restriction again.
pub fn remove_log(path: impl AsRef<Path>) -> Result<bool, Error> {
    remove_log_at(path.as_ref(), SystemAmbient.now())
}

pub(super) fn remove_log_at(path: &Path, now: Timestamp) -> Result<bool, Error> {
    let Some(_lock) = LockedFile::acquire(path.to_owned(), Duration::ZERO)? else {
        return Ok(false);
    };
    if lease::has_active_lease(path, now)? {
        return Ok(false);
    }
    for restriction in list_logged_restrictions(path) {
        markers::save_marker(path, restriction)?;
    }
    for sidecar in [Sidecar::Folds, Sidecar::Leases] {
        platform::remove_directory_if_exists(&sidecar.path_for(path))?;
    }
    for sidecar in [Sidecar::Checkpoint, Sidecar::Torn, Sidecar::Marker(Restriction::MessageLost)] {
        platform::remove_file_if_exists(&sidecar.path_for(path))?;
    }
    // The log goes last: while it exists and is locked, nobody can create its successor.
    platform::remove_file_if_exists(path)?;
    Ok(true)
}

/// A baseline, a seed and a log of format 1 have restrictions for which there is no marker yet.
fn list_logged_restrictions(path: &Path) -> Vec<Restriction> {
    let read_state = || {
        let log = OpenedLog::open(path)?;
        let is_resumable = log.cursor.format() == Format::Countersign;
        is_resumable.then(|| scan_complete(log, KindSet::of([]))).transpose()
    };
    match read_state() {
        Ok(scanned) => {
            let is_in_force = |restriction: &Restriction| {
                scanned.as_ref().is_some_and(|log| log.cursor.state.has_restriction(*restriction))
            };
            Restriction::ALL.iter().copied().filter(is_in_force).collect()
        }
        Err(error) => {
            tracing::debug!(%error, "cannot read the restrictions of a log that is being removed");
            let was_session = Sidecar::Checkpoint.path_for(path).exists();
            was_session.then_some(Restriction::AutoOff).into_iter().collect()
        }
    }
}
