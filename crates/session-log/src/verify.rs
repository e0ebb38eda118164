//! The strictest reading of a log.

use std::path::Path;

use approval_core::EventKind;

use crate::{
    Error, Summary,
    format::KindSet,
    jsonl::scan_complete,
    read::{OpenedLog, Scanned},
};

/// Checks all that [`inspect`](crate::inspect) does, and decodes every event of a known type.
///
/// No checksum can show that a log's last lines were dropped. That is reported if the checkpoint
/// that the last writer left is still beside the log.
pub fn verify(path: impl AsRef<Path>) -> Result<Summary, Error> {
    scan_complete(OpenedLog::open(path.as_ref())?, KindSet::of(EventKind::ALL.iter().copied()))
        .map(Scanned::into_summary)
}
