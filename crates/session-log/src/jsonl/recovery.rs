//! Checks and repairs a log that a writer takes over.

use std::io::Write;

use approval_core::Restriction;

use super::{
    checkpoint::{Checkpoint, KnownLength},
    lock::LockedFile,
    markers,
    names::Sidecar,
};
use crate::{
    Error,
    format::{Checksum, KindSet, Row},
    platform,
    read::{Cursor, OpenedLog, Scanned, scan},
};

/// A log this short is read whole, which is quick and needs no trust in timestamps.
const ALWAYS_READ_BYTES: u64 = 32 << 10;

/// Folds a whole log, and fails if its checkpoint shows that synced lines are missing.
pub(crate) fn scan_complete(log: OpenedLog, decode: KindSet) -> Result<Scanned, Error> {
    scan_against_checkpoint(log, decode).map(|(scanned, _)| scanned)
}

fn scan_against_checkpoint(
    log: OpenedLog,
    decode: KindSet,
) -> Result<(Scanned, Option<KnownLength>), Error> {
    let path = log.path.clone();
    let known = KnownLength::load(&path, log.cursor.sum);
    let scanned = scan(log, decode, None)?;
    known.iter().try_for_each(|known| known.check(&scanned, &path))?;
    Ok((scanned, known))
}

/// Returns the position at the log's end, and whether a torn line was dropped. On corruption it
/// changes nothing, so that the evidence stays.
pub(super) fn recover_log(lock: &LockedFile, log: OpenedLog) -> Result<(Checkpoint, bool), Error> {
    let fingerprint = lock.fingerprint()?;
    if !log.blocks.fingerprint.is_same_file(&fingerprint) {
        return Err(Error::Changed(log.path));
    }
    let first = log.cursor.sum.unwrap_or(Checksum::START);
    if fingerprint.len > ALWAYS_READ_BYTES
        && let Some(saved) = Checkpoint::load(&lock.path)
        && saved.first == first
        && saved.fingerprint == fingerprint
    {
        return Ok((saved, false));
    }

    let (Scanned { mut cursor, mut torn, .. }, known) =
        scan_against_checkpoint(log, KindSet::of([]))?;
    if let Some(advanced) = torn.as_deref().and_then(|line| advance_past_line(&cursor, line)) {
        (&lock.file).write_all(b"\n").map_err(Error::io("repair", &lock.path))?;
        (cursor, torn) = (advanced, None);
    }
    // Lines that were never synced can vanish in a power cut, and one may have been a message.
    let line_count = cursor.lines + u64::from(torn.is_some());
    if known.as_ref().is_some_and(|known| known.exceeds(line_count)) {
        markers::save_marker(&lock.path, Restriction::MessageLost)?;
    }
    if let Some(torn) = &torn {
        if let Some(restriction) = find_torn_restriction(torn) {
            markers::save_marker(&lock.path, restriction)?;
        }
        save_torn_line(lock, torn)?;
    }
    if lock.fingerprint()?.len > cursor.offset {
        lock.file.set_len(cursor.offset).map_err(Error::io("repair", &lock.path))?;
    }
    let synced_events = known.map_or(0, |known| known.synced_events).min(cursor.state.events());
    Ok((
        Checkpoint { first, fingerprint: lock.fingerprint()?, cursor, synced_events },
        torn.is_some(),
    ))
}

/// The position after `line`, if it lacks nothing but its line feed.
fn advance_past_line(cursor: &Cursor, line: &[u8]) -> Option<Cursor> {
    let (line, mut cursor) = ([line, b"\n"].concat(), cursor.clone());
    let advanced = Row::parse(&line, cursor.dialect, KindSet::of([]).and_state())
        .and_then(|row| cursor.advance(&line, &row));
    advanced.is_ok().then_some(cursor)
}

/// The restriction that a partly written line may have held, judging by what is left of it.
fn find_torn_restriction(line: &[u8]) -> Option<Restriction> {
    let event_type = line.strip_prefix(br#"{"type":""#)?;
    let contains = |text: &[u8]| memchr::memmem::find(line, text).is_some();
    if event_type.starts_with(b"approval/p") && !contains(br#""policy":"a"#) {
        Some(Restriction::Never)
    } else if event_type.starts_with(b"permission/a") && !contains(br#""auto":"on"#) {
        Some(Restriction::AutoOff)
    } else {
        (event_type.starts_with(b"u") || event_type.starts_with(b"st"))
            .then_some(Restriction::MessageLost)
    }
}

/// The bytes are on disk in their new file before they leave the log.
fn save_torn_line(lock: &LockedFile, line: &[u8]) -> Result<(), Error> {
    let path = Sidecar::Torn.path_for(&lock.path);
    let append_line = || {
        let mut file = platform::private_file_options().append(true).create(true).open(&path)?;
        file.write_all(&[line, b"\n"].concat())?;
        file.sync_data()?;
        path.parent().map_or(Ok(()), platform::sync_directory)
    };
    append_line().map_err(Error::io("write", &path))
}
