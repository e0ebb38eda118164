//! Shows who holds a pending request while its log is unlocked.
//!
//! A lease is a file that its holder keeps locked, so the system ends it when the holder exits. The
//! lease of a deferred request is unlocked, and contains its expiry time. Leases are created and
//! removed only under the log's lock.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use approval_core::{Ambient, HolderStatus, RequestId, Timestamp};

use super::{
    lock::{LockedFile, has_writer},
    names::{Sidecar, encode_id},
};
use crate::{Error, SystemAmbient, platform};

fn get_lease_path(log: &Path, request: &RequestId) -> PathBuf {
    Sidecar::Leases.path_for(log).join(encode_id(request.as_str()))
}

fn create_lease_file(log: &Path, request: &RequestId) -> Result<(File, PathBuf), Error> {
    let path = get_lease_path(log, request);
    platform::create_transient_directory(&Sidecar::Leases.path_for(log))
        .and_then(|()| {
            platform::private_file_options().write(true).create(true).truncate(true).open(&path)
        })
        .map_err(Error::io("create", &path))
        .map(|file| (file, path.clone()))
}

/// The lease lasts until the result is dropped.
pub(super) fn acquire_lease(log: &Path, request: &RequestId) -> Result<LockedFile, Error> {
    let (file, path) = create_lease_file(log, request)?;
    // Only a reader's probe can be in the way.
    file.lock().map_err(Error::io("lock", &path))?;
    Ok(LockedFile { file, path })
}

pub(super) fn defer_lease(
    log: &Path,
    request: &RequestId,
    expires_at: Timestamp,
) -> Result<(), Error> {
    let (mut file, path) = create_lease_file(log, request)?;
    io::Write::write_all(&mut file, expires_at.0.to_string().as_bytes())
        .map_err(Error::io("write", &path))
}

/// Removes the lease of a decided request, and the directory with the last lease.
pub(super) fn remove_lease(log: &Path, request: &RequestId) {
    let removed = fs::remove_file(get_lease_path(log, request))
        .and_then(|()| fs::remove_dir(Sidecar::Leases.path_for(log)));
    if let Err(error) = removed
        && !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::DirectoryNotEmpty)
    {
        tracing::debug!(%error, ?log, "cannot remove the lease");
    }
}

pub(super) fn get_holder_status(
    log: &Path,
    request: &RequestId,
    now: Timestamp,
) -> Result<HolderStatus, Error> {
    read_lease(&get_lease_path(log, request), now)
}

fn read_lease(path: &Path, now: Timestamp) -> Result<HolderStatus, Error> {
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Ok(HolderStatus::Unregistered);
        }
        file => file.map_err(Error::io("read", path))?,
    };
    if has_writer(&file, path)? {
        return Ok(HolderStatus::Alive);
    }
    let mut text = Vec::new();
    file.take(32).read_to_end(&mut text).map_err(Error::io("read", path))?;
    let is_deferred =
        String::from_utf8_lossy(&text).parse().is_ok_and(|expiry: i64| now.0 < expiry);
    Ok(if is_deferred { HolderStatus::Deferred } else { HolderStatus::Abandoned })
}

pub(super) fn has_active_lease(log: &Path, now: Timestamp) -> Result<bool, Error> {
    let directory = Sidecar::Leases.path_for(log);
    let entries = match fs::read_dir(&directory) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        entries => entries.map_err(Error::io("list", &directory))?,
    };
    for entry in entries {
        if read_lease(&entry.map_err(Error::io("list", &directory))?.path(), now)?.is_active() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_locked(log: &Path) -> Result<bool, Error> {
    has_writer(&File::open(log).map_err(Error::io("read", log))?, log)
}

/// Whether a process is writing the log at `path`, or holds or has deferred one of its requests.
/// Asking does not keep a writer out.
pub fn is_live(path: impl AsRef<Path>) -> Result<bool, Error> {
    is_live_at(path.as_ref(), SystemAmbient.now())
}

/// The log is checked first, since a holder takes its lease before it unlocks the log.
pub(super) fn is_live_at(log: &Path, now: Timestamp) -> Result<bool, Error> {
    Ok(is_locked(log)? || has_active_lease(log, now)?)
}

pub(super) fn is_request_alive(
    log: &Path,
    request: &RequestId,
    now: Timestamp,
) -> Result<bool, Error> {
    let is_locked = is_locked(log)?;
    let status = get_holder_status(log, request, now)?;
    Ok(status.is_active() || status == HolderStatus::Unregistered && is_locked)
}
