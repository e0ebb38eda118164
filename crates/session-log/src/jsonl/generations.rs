//! dsh names a session's log `session.jsonl` in format 0 and `session.vN.jsonl` in format N. When
//! it migrates a session, the older file stays in the same directory.

use std::{ffi::OsStr, fs, path::Path};

use crate::{Format, read::OpenedLog};

/// Whether `path` is a dsh log with a higher generation beside it.
pub(super) fn is_superseded(path: &Path) -> bool {
    let Some(generation) = path.file_name().and_then(parse_generation) else { return false };
    let siblings = path.parent().map(fs::read_dir).into_iter().flatten().flatten().flatten();
    let mut generations = siblings.filter_map(|entry| parse_generation(&entry.file_name()));
    // A Countersign session may have the id `session`.
    generations.any(|other| other > generation)
        && !OpenedLog::open(path).is_ok_and(|log| log.cursor.format() == Format::Countersign)
}

fn parse_generation(file_name: &OsStr) -> Option<u64> {
    let name = file_name.to_str()?.strip_prefix("session")?;
    match name.strip_suffix(".zstd").unwrap_or(name).strip_suffix(".jsonl")? {
        "" => Some(0),
        suffix => {
            suffix.strip_prefix(".v").filter(|digits| !digits.starts_with(['0', '+']))?.parse().ok()
        }
    }
}
