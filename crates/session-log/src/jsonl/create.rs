//! Makes a new log. It gets its name only when it is whole, on disk and locked.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use approval_core::{Event, Header, Seq};

use super::{checkpoint::Checkpoint, lock::LockedFile, markers};
use crate::{
    Error, Reader,
    format::{Checksum, Dialect, KindSet, Row, header, write_event},
    platform,
    read::{Cursor, OpenedLog},
};

const DRAFT: &str = ".draft-";
/// No creation pauses for this long.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
/// Logs in an earlier format hold credentials in clear.
const FIRST_MASKED_VERSION: u64 = 2;
const WRITE_BYTES: usize = 256 << 10;

/// The events that a new log starts with.
pub(super) enum SeedSource<'a> {
    /// The parent's log, through this event.
    Parent(Box<OpenedLog>, Seq),
    Events(&'a [Event]),
}

pub(super) fn create_log(
    root: &Path,
    path: PathBuf,
    header: &Header,
    seed: SeedSource<'_>,
) -> Result<(LockedFile, Checkpoint), Error> {
    let mut text = Vec::new();
    let first = header::write(&mut text, header)?;
    let mut cursor = Cursor::new(header, Dialect::CURRENT, Some(first), 1, text.len() as u64);

    platform::create_private_directory(root).map_err(Error::io("create the directory", root))?;
    let mut draft = tempfile::Builder::new()
        .prefix(DRAFT)
        .append(true)
        .tempfile_in(root)
        .map_err(Error::io("create", &path))?;
    let mut write = |text: &mut Vec<u8>| {
        draft
            .as_file_mut()
            .write_all(text)
            .map(|()| text.clear())
            .map_err(Error::io("write", &path))
    };
    let mut inherited = Vec::new();
    if let SeedSource::Events(events) = seed {
        cursor.encode_events(events, &mut text)?;
    } else if let SeedSource::Parent(parent, last) = seed {
        let mut parent = Reader::new(*parent).only([]);
        let is_masked = parent.cursor().dialect.version >= FIRST_MASKED_VERSION;
        while cursor.state.events() <= last.0 {
            let events = cursor.state.events();
            parent
                .next_line(|line, row| copy_line(line, &row, is_masked, &mut text, &mut cursor))?
                .ok_or(Error::InvalidBoundary { boundary: last, events })??;
            if text.len() >= WRITE_BYTES {
                write(&mut text)?;
            }
        }
        // A restriction that the parent could not log comes after its last event.
        if !matches!(parent.next_line(|_, _| ()), Ok(Some(()))) {
            inherited.extend(markers::load_markers(parent.path()));
            inherited.retain(|restriction| !cursor.state.has_restriction(*restriction));
        }
    }
    cursor.state.check_complete()?;
    write(&mut text)?;
    draft.as_file().sync_data().map_err(Error::io("sync", &path))?;
    draft.as_file().lock().map_err(Error::io("lock", &path))?;

    let file = draft.persist_noclobber(&path).map_err(|failure| match failure.error.kind() {
        io::ErrorKind::AlreadyExists => Error::AlreadyExists(header.id.clone()),
        _ => Error::io("create", &path)(failure.error),
    })?;
    let log = LockedFile { file, path };
    inherited
        .into_iter()
        .try_for_each(|restriction| markers::save_marker(&log.path, restriction))?;
    platform::sync_directory(root).map_err(Error::io("sync", root))?;
    let (fingerprint, synced_events) = (log.fingerprint()?, cursor.state.events());
    Ok((log, Checkpoint { first, fingerprint, cursor, synced_events }))
}

/// Copies a line byte for byte, so that what this release does not understand is kept too. Only its
/// checksum changes, since the new log has another header, and credentials unless it `is_masked`.
fn copy_line(
    line: &[u8],
    row: &Row,
    is_masked: bool,
    text: &mut Vec<u8>,
    cursor: &mut Cursor,
) -> Result<(), Error> {
    if !matches!(row, Row::Blank) {
        let start = text.len();
        let masked = if is_masked { None } else { mask_line(line)? };
        text.extend_from_slice(Checksum::get_body(masked.as_deref().unwrap_or(line)));
        cursor.sum = cursor.sum.map(|previous| previous.seal(text, start));
        cursor.fold_row(row, text.len() - start)?;
    }
    Ok(())
}

/// The line of the same event with its credentials masked, if it has any.
fn mask_line(line: &[u8]) -> Result<Option<Vec<u8>>, Error> {
    let Ok(Row::Events(mut events)) = Row::parse(line, Dialect::CURRENT, KindSet::ALL) else {
        return Ok(None);
    };
    let Some(mut event) = events.pop() else { return Ok(None) };
    let original = event.payload.clone();
    event.payload.mask_credentials();
    if event.payload == original {
        return Ok(None);
    }
    let mut masked = Vec::new();
    write_event(&mut masked, &event, Dialect::CURRENT, Checksum::START)?;
    Ok(Some(masked))
}

pub(super) fn list_abandoned_drafts(root: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(root).into_iter().flatten().flatten().filter_map(|entry| {
        entry.file_name().to_str().filter(|name| name.starts_with(DRAFT))?;
        let age = entry.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        (age > ABANDONED_AFTER).then(|| entry.path())
    })
}
