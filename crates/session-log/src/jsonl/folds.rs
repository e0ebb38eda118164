//! Projections that are saved beside a log, so that a short-lived process folds only what is new.

use std::{io, path::Path};

use approval_core::{Projection, Saved};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{names::Sidecar, sidecar_cache};
use crate::{
    Error, Reader, platform,
    read::{Cursor, OpenedLog},
};

/// Replaying fewer events than this takes less time than saving the fold.
const MIN_EVENTS_TO_SAVE: u64 = 128;

#[derive(Serialize, Deserialize)]
struct Fold {
    cursor: Cursor,
    value: Box<RawValue>,
}

/// Brings a new `projection` up to the log's first `events` events, which a writer has checked.
pub(super) fn replay_projection(
    mut log: OpenedLog,
    events: u64,
    projection: &mut dyn Projection,
) -> Result<(), Error> {
    let directory = Sidecar::Folds.path_for(&log.path);
    if let Some((name, value)) = projection.saved_as()
        && let Some(saved) = sidecar_cache::load::<Fold>(&directory.join(name))
        && saved.cursor.state.events() <= events
        && let Some(rest) = log.seek_to(saved.cursor)
        && value.restore(&saved.value).is_ok()
    {
        log = rest;
    }
    let mut reader = Reader::new(log);
    let new = events.saturating_sub(reader.state().events());
    for (_, event) in (0..new).zip(&mut reader) {
        projection.apply(&event?);
    }
    if reader.state().events() < events {
        return Err(Error::Changed(reader.path().to_owned()));
    }
    if new >= MIN_EVENTS_TO_SAVE
        && let Some((name, value)) = projection.saved_as()
    {
        // Without it the next process reads more, and loses only time.
        if let Err(error) = save_projection(&directory, name, reader.cursor().clone(), value) {
            tracing::debug!(%error, name, "cannot save the projection");
        }
    }
    Ok(())
}

fn save_projection(
    directory: &Path,
    name: &str,
    cursor: Cursor,
    value: &dyn Saved,
) -> io::Result<()> {
    platform::create_private_directory(directory)?;
    sidecar_cache::save(&directory.join(name), &Fold { cursor, value: value.save()? })
}
