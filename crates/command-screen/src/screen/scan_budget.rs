//! The limit on scanning for secrets, and the ways in which a scan fails.

use std::{
    io,
    sync::atomic::{AtomicU64, Ordering},
};

/// Maximum content scanned for one action.
const MAX_SCANNED_BYTES: u64 = 256 << 20;

/// How much content one proof has scanned, on any thread.
#[derive(Default)]
pub(super) struct ScanBudget(AtomicU64);

impl ScanBudget {
    /// Counts `byte_count` bytes, or other work that takes as long as scanning them.
    pub fn charge_bytes(&self, byte_count: u64) -> Result<(), ScanError> {
        let total = self.0.fetch_add(byte_count, Ordering::Relaxed) + byte_count;
        if total > MAX_SCANNED_BYTES { Err(ScanError::BudgetExceeded) } else { Ok(()) }
    }
}

/// Why a file is not proved free of credentials.
#[derive(Debug, thiserror::Error)]
pub(super) enum ScanError {
    #[error("contains a credential")]
    Credential,
    #[error("would be searched, and has another hard link")]
    HardLinked,
    #[error("it reads too much to scan for secrets")]
    BudgetExceeded,
    #[error(transparent)]
    Io(#[from] io::Error),
}
