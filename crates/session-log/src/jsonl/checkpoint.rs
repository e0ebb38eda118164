//! What a writer leaves beside a log, so that the next one need not read it all. One that is older
//! than the log's last change is not used.

use std::{io, path::Path};

use serde::{Deserialize, Serialize};

use super::{names::Sidecar, sidecar_cache};
use crate::{
    Corruption, Error,
    format::Checksum,
    platform::FileFingerprint,
    read::{Cursor, Scanned},
};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    /// The checksum of the log's header.
    pub first: Checksum,
    /// The log as it was at `cursor`.
    #[serde(rename = "stamp")]
    pub fingerprint: FileFingerprint,
    pub cursor: Cursor,
    /// How many events are known to be on the disk itself.
    pub synced_events: u64,
}

impl Checkpoint {
    pub fn load(log: &Path) -> Option<Self> {
        sidecar_cache::load(&Sidecar::Checkpoint.path_for(log))
    }

    /// Only under the log's lock.
    pub fn save(&self, log: &Path) -> io::Result<()> {
        sidecar_cache::save(&Sidecar::Checkpoint.path_for(log), self)
    }
}

/// The part of any release's checkpoint that says how long the log was.
#[derive(Debug, Deserialize)]
pub(crate) struct KnownLength {
    first: Checksum,
    cursor: KnownCursor,
    pub synced_events: u64,
}

#[derive(Debug, Deserialize)]
struct KnownCursor {
    lines: u64,
}

impl KnownLength {
    /// Call this before reading the log: a live log only grows, so it cannot then seem too short.
    /// `first` is the checksum of the log's header.
    pub fn load(log: &Path, first: Option<Checksum>) -> Option<Self> {
        let known: Self = sidecar_cache::load_from_any_release(&Sidecar::Checkpoint.path_for(log))?;
        (Some(known.first) == first).then_some(known)
    }

    /// Fails if whole lines that were synced are missing from `scanned`.
    pub fn check(&self, scanned: &Scanned, log: &Path) -> Result<(), Error> {
        let (found, written) = (scanned.cursor.state.events(), self.synced_events);
        if found + u64::from(scanned.torn.is_some()) < written {
            return Err(Corruption::Truncated { found, written }
                .into_error(log, scanned.cursor.next_line()));
        }
        Ok(())
    }

    /// Whether the log had more lines than `line_count`, synced or not.
    pub fn exceeds(&self, line_count: u64) -> bool {
        self.cursor.lines > line_count
    }
}
