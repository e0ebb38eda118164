//! Reads log files, without locking or changing them.

mod blocks;
mod cursor;
#[cfg(feature = "zstd")]
mod frames;
mod reader;
mod scan;

use std::path::Path;

pub(crate) use self::{
    cursor::{Cursor, OpenedLog},
    scan::{Scanned, scan},
};
pub use self::{reader::Reader, scan::Summary};
use crate::{Error, format::KindSet};

/// Folds the log at `path`, in memory that does not grow with it.
///
/// Every line's syntax, seq and checksum are checked, and so is everything that the state is
/// folded from. Any corruption is an error.
pub fn inspect(path: impl AsRef<Path>) -> Result<Summary, Error> {
    scan(OpenedLog::open(path.as_ref())?, KindSet::of([]), None).map(Scanned::into_summary)
}
