//! The rows of every log, kept current by reading only what has been appended.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use approval_audit::{AuditReader, format_error};
use itertools::Itertools;
use rayon::prelude::*;
use session_log::{Error, LogLocation, Store};

use crate::row::{MemoryBudget, Row};

/// After a poll that found nothing new, the next waits this many times as long as it took. Polling
/// then takes about 1% of a core at most, however many pages are open.
const BACKOFF_FACTOR: u32 = 100;
/// Bounds the lag after one poll that a busy disk delayed.
const MAX_BACKOFF: Duration = Duration::from_secs(2);

pub(crate) struct LogIndex {
    store: Arc<dyn Store>,
    logs: Vec<IndexedLog>,
    /// Why some logs could not be listed or opened.
    open_errors: Vec<String>,
    next_key: u32,
    version: u64,
    next_poll: Instant,
    /// If set, one refresh starts to load no log after this time, and leaves the rest to the next.
    load_budget: Option<Duration>,
    unloaded_count: usize,
}

pub(crate) struct IndexedLog {
    /// Identifies the log to the page. A log that is replaced gets a new key.
    pub key: u32,
    /// Identifies the log across runs. A name alone may be reused after a prune.
    pub identity: String,
    pub location: LogLocation,
    pub reader: AuditReader,
    completed_rows: Vec<Row>,
    /// Those that may still change.
    open_rows: Vec<Row>,
    budget: MemoryBudget,
    /// What stopped the reading, and the log's revision before it was read.
    corruption: Option<(String, Option<u64>)>,
}

fn get_revision(store: &dyn Store, location: &LogLocation) -> Option<u64> {
    store
        .get_log_revision(location)
        .inspect_err(|error| tracing::debug!(%error, "cannot get the log's revision"))
        .ok()
}

impl IndexedLog {
    fn load(key: u32, store: &Arc<dyn Store>, location: LogLocation) -> Result<Self, Error> {
        let revision = get_revision(&**store, &location);
        let reader = AuditReader::open(store, &location)?.without_shell_arguments();
        let name = match &location {
            LogLocation::File(path) => path.file_name().unwrap_or_default().display().to_string(),
            other => other.to_string(),
        };
        let mut log = Self {
            key,
            identity: format!("{name}@{}", reader.log().header().created_at.0),
            location,
            reader,
            completed_rows: Vec::new(),
            open_rows: Vec::new(),
            budget: MemoryBudget::FULL,
            corruption: None,
        };
        log.corruption = log.read_new_events().err().map(|error| (format_error(&error), revision));
        log.completed_rows.shrink_to_fit();
        Ok(log)
    }

    pub fn event_count(&self) -> u64 {
        self.reader.log().state().events()
    }

    pub fn user(&self) -> Option<&str> {
        self.reader.log().state().context()?.user.as_deref()
    }

    pub fn machine(&self) -> Option<&str> {
        self.reader.log().state().context()?.machine.as_deref()
    }

    pub fn iter_rows(&self) -> impl Iterator<Item = &Row> + Clone {
        self.completed_rows.iter().chain(&self.open_rows)
    }

    /// Returns whether any row or the session's state changed.
    fn read_new_events(&mut self) -> Result<bool, Error> {
        let previous_count = self.event_count();
        let result = self.reader.try_for_each(|record| {
            record.map(|record| self.completed_rows.push(Row::new(&record, &mut self.budget)))
        });
        let previous_statuses = self.open_rows.iter().map(|row| row.metrics.status);
        let has_changed = self.event_count() != previous_count
            || previous_statuses.ne(self.reader.list_open_records().map(|record| record.status));
        if has_changed {
            let (records, mut budget) = (self.reader.list_open_records(), self.budget);
            self.open_rows = records.map(|record| Row::new(record, &mut budget)).collect();
        }
        result.map(|()| has_changed)
    }

    /// Returns whether anything changed, or `None` if the log must be loaded again.
    fn poll_changes(&mut self, store: &dyn Store) -> Option<bool> {
        match &self.corruption {
            None => self
                .read_new_events()
                .inspect_err(|error| tracing::debug!(%error, "reloading the log"))
                .ok(),
            Some((_, revision)) => {
                (*revision == get_revision(store, &self.location)).then_some(false)
            }
        }
    }
}

impl LogIndex {
    pub fn new(store: Arc<dyn Store>, load_budget: Option<Duration>) -> Self {
        Self {
            store,
            logs: Vec::new(),
            open_errors: Vec::new(),
            next_key: 0,
            version: 0,
            next_poll: Instant::now(),
            load_budget,
            unloaded_count: 0,
        }
    }

    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    pub fn logs(&self) -> &[IndexedLog] {
        &self.logs
    }

    /// How many logs the last refresh had no time for.
    pub fn unloaded_count(&self) -> usize {
        self.unloaded_count
    }

    /// Changes whenever the logs or the errors do.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn iter_errors(&self) -> impl Iterator<Item = &String> {
        let corruptions = self.logs.iter().filter_map(|log| Some(&log.corruption.as_ref()?.0));
        self.open_errors.iter().chain(corruptions)
    }

    /// Polls the store, unless a recent poll found nothing new.
    pub fn refresh_if_due(&mut self) {
        if Instant::now() >= self.next_poll {
            self.refresh_now();
        }
    }

    pub fn refresh_now(&mut self) {
        let start = Instant::now();
        if self.poll_known_logs() | self.load_new_logs() {
            self.version += 1;
        } else {
            self.next_poll = start + (start.elapsed() * BACKOFF_FACTOR).min(MAX_BACKOFF);
        }
    }

    fn poll_known_logs(&mut self) -> bool {
        let mut has_changed = false;
        self.logs.retain_mut(|log| {
            let result = log.poll_changes(&*self.store);
            has_changed |= result != Some(false);
            result.is_some()
        });
        has_changed
    }

    fn load_new_logs(&mut self) -> bool {
        let listing = self.store.list_logs().unwrap_or_else(|error| vec![Err(error)]);
        let (mut locations, mut errors): (Vec<_>, Vec<_>) = listing.into_iter().partition_result();
        let known: HashSet<_> = self.logs.iter().map(|log| &log.location).collect();
        locations.retain(|location| !known.contains(location));
        let (start, new_count) = (Instant::now(), locations.len());
        let has_time = || self.load_budget.is_none_or(|budget| start.elapsed() < budget);
        // The bridge takes the logs in the store's order.
        let mut results: Vec<_> = (locations.into_iter().enumerate())
            .take_while(|_| has_time())
            .par_bridge()
            .map(|(index, location)| {
                let key = self.next_key.wrapping_add(index as u32);
                (index, IndexedLog::load(key, &self.store, location))
            })
            .collect();
        results.sort_unstable_by_key(|(index, _)| *index);
        self.unloaded_count = new_count - results.len();
        self.next_key = self.next_key.wrapping_add(results.len() as u32);

        let previous_count = self.logs.len();
        for (_, result) in results {
            match result {
                Ok(log) => self.logs.push(log),
                Err(error) if error.is_not_found() => {
                    tracing::debug!(%error, "the log was removed")
                }
                Err(error) => errors.push(error),
            }
        }
        let errors: Vec<_> = errors.iter().map(|error| format_error(error)).collect();
        let has_changed = self.logs.len() != previous_count || errors != self.open_errors;
        self.open_errors = errors;
        has_changed
    }
}
