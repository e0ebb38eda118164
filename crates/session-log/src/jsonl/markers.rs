//! Restrictions, kept as empty files beside a log. Creating one needs no data block and no lock,
//! and it stays when the log is truncated or removed.

use std::{collections::BTreeSet, io, path::Path};

use approval_core::Restriction;

use super::names::Sidecar;
use crate::{Error, platform};

/// Durably creates the marker of `restriction`.
pub(super) fn save_marker(log: &Path, restriction: Restriction) -> Result<(), Error> {
    let path = Sidecar::Marker(restriction).path_for(log);
    match platform::private_file_options().write(true).create_new(true).open(&path) {
        Ok(_) => path.parent().map_or(Ok(()), platform::sync_directory),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error),
    }
    .map_err(Error::io("create", &path))
}

/// A marker whose existence cannot be determined counts as present.
pub(super) fn load_markers(log: &Path) -> BTreeSet<Restriction> {
    let exists = |restriction: &Restriction| {
        let path = Sidecar::Marker(*restriction).path_for(log);
        path.try_exists().unwrap_or_else(|error| {
            tracing::warn!(%error, ?path, "cannot check the marker");
            true
        })
    };
    Restriction::ALL.iter().copied().filter(exists).collect()
}

pub(super) fn remove_marker(log: &Path, restriction: Restriction) -> Result<(), Error> {
    platform::remove_file_if_exists(&Sidecar::Marker(restriction).path_for(log))
}
