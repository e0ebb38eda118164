//! What Clear and Dismiss have hidden. It is kept in a file that several panels may share.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::PathBuf,
};

use approval_core::{Seq, Timestamp};
use approval_settings::replace_file;
use serde::{Deserialize, Serialize};

use crate::{error::PanelError, index::IndexedLog, row::Row};

#[derive(Debug, Default, Hash, Serialize, Deserialize)]
pub(crate) struct HiddenState {
    /// The time of the last Clear, or `None` if no row is hidden.
    #[serde(rename = "at")]
    pub cleared_at: Option<Timestamp>,
    /// Positions and not a time, because the writers' clocks need not agree with this one.
    #[serde(rename = "logs")]
    bookmarks: BTreeMap<String, Bookmark>,
    /// The keys of dismissed suggestions.
    #[serde(default)]
    pub dismissed: BTreeSet<String>,
}

/// A log at the time of a Clear.
#[derive(Debug, Hash, Serialize, Deserialize)]
struct Bookmark {
    #[serde(rename = "events")]
    event_count: u64,
    /// The requests that were in progress, which stay visible. Release 0.1.0 did not record them.
    #[serde(rename = "inProgress")]
    in_progress: Option<BTreeSet<Seq>>,
}

impl HiddenState {
    /// Hides every row of `logs`, except the requests in progress.
    pub fn clear_rows(&mut self, logs: &[IndexedLog], now: Timestamp) {
        let bookmarks = logs.iter().map(|log| {
            let rows = log.iter_rows().filter(|row| row.metrics.status.is_in_progress());
            let in_progress = Some(rows.map(|row| row.seq).collect());
            (log.identity.clone(), Bookmark { event_count: log.event_count(), in_progress })
        });
        (self.cleared_at, self.bookmarks) = (Some(now), bookmarks.collect());
    }

    pub fn restore_rows(&mut self) {
        (self.cleared_at, self.bookmarks) = (None, BTreeMap::new());
    }

    pub fn iter_visible_rows<'a>(&'a self, log: &'a IndexedLog) -> impl Iterator<Item = &'a Row> {
        let bookmark = self.bookmarks.get(&log.identity);
        log.iter_rows().filter(move |row| match bookmark {
            Some(Bookmark { event_count, in_progress }) if row.seq.0 < *event_count => {
                match in_progress {
                    Some(in_progress) => in_progress.contains(&row.seq),
                    None => {
                        row.metrics.status.is_in_progress()
                            || row.decision_seq.is_some_and(|seq| seq.0 >= *event_count)
                    }
                }
            }
            _ => true,
        })
    }
}

pub(crate) struct StateFile {
    path: PathBuf,
}

impl StateFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path }
    }

    pub fn load_state(&self) -> Result<HiddenState, PanelError> {
        let mut state: HiddenState = match fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(HiddenState::default()),
            result => result.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        }
        .map_err(|source| PanelError::ReadState { path: self.path.clone(), source })?;
        // Release 0.1.0 named a nested log by its relative path.
        let is_nested = |identity: &String, bookmark: &mut Bookmark| {
            bookmark.in_progress.is_none() && identity.contains('/')
        };
        for (identity, bookmark) in state.bookmarks.extract_if(.., is_nested).collect::<Vec<_>>() {
            state.bookmarks.insert(identity.rsplit('/').take(1).collect(), bookmark);
        }
        Ok(state)
    }

    /// A file that cannot be read is replaced.
    pub fn update_state(&self, update: impl FnOnce(&mut HiddenState)) -> Result<(), PanelError> {
        let mut state = self.load_state().unwrap_or_else(|error| {
            tracing::warn!(?error, "replacing the panel's state file");
            HiddenState::default()
        });
        update(&mut state);
        replace_file(&self.path, &serde_json::to_string(&state)?).map_err(|error| {
            PanelError::WriteState { path: self.path.clone(), source: error.into() }
        })
    }
}
