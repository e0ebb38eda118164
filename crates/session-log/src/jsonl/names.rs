//! What a session's files are called.

use std::path::{Path, PathBuf};

use approval_core::{Restriction, SessionId};
use twox_hash::XxHash3_64;

/// Leaves room, within the usual limit of 255 bytes, for a hash and the longest ending.
const MAX_STEM: usize = 200;

/// A name that is one plain, visible path component. Should two ids ever get the same name, as on
/// a file system that ignores case, the id in the header tells them apart.
pub(super) fn encode_id(id: &str) -> String {
    let id = id.as_bytes();
    let mut stem = String::with_capacity(id.len());
    for &byte in id.iter().take(MAX_STEM + 1) {
        match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' => stem.push(byte.into()),
            b'.' | b'-' if !stem.is_empty() => stem.push(byte.into()),
            _ => stem += &format!("%{byte:02X}"),
        }
    }
    if stem.is_empty() || stem.len() > MAX_STEM {
        stem.truncate(MAX_STEM);
        stem += &format!("+{:016x}", XxHash3_64::oneshot(id));
    }
    stem
}

pub(super) fn build_log_name(id: &SessionId) -> String {
    encode_id(id.as_str()) + ".jsonl"
}

pub(super) fn is_log(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    name.ends_with(b".jsonl") || name.ends_with(b".jsonl.zstd")
}

/// A file that is kept beside a log.
#[derive(Debug, Clone, Copy)]
pub(super) enum Sidecar {
    Checkpoint,
    /// A directory of saved projections.
    Folds,
    /// The unterminated lines that recovery dropped.
    Torn,
    /// A directory with one file for each request that is pending while the log is released.
    Leases,
    /// An empty file that marks a restriction.
    Marker(Restriction),
}

impl Sidecar {
    pub fn path_for(self, log: &Path) -> PathBuf {
        log.with_added_extension(match self {
            Self::Checkpoint => "checkpoint",
            Self::Folds => "folds",
            Self::Torn => "torn",
            Self::Leases => "leases",
            Self::Marker(Restriction::Never) => "never",
            Self::Marker(Restriction::AutoOff) => "auto-off",
            Self::Marker(_) => "lost",
        })
    }
}
