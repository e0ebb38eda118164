//! Scans the files that a recursive search reads, in parallel.

use std::{
    iter, mem,
    path::PathBuf,
    sync::{
        Mutex, OnceLock,
        mpsc::{self, TrySendError},
    },
    thread,
};

use super::{
    content::{ContentFilter, scan_searched_file},
    failure::{Proof, require},
    filter::Filter,
    scan_budget::{ScanBudget, ScanError},
    scope::{Entry, Scope},
};

/// Each queued batch keeps its directory open, so they must fit well within the limit on descriptors.
const MAX_QUEUED_BATCHES: usize = 32;
/// This many files are scanned in about the time in which another thread starts.
const MAX_BATCH_FILES: usize = 32;
const MAX_THREADS: usize = 8;
/// How many bytes can be scanned in the time that it takes to try one pattern.
const PATTERN_COST: u64 = 32;
/// The same, for opening and reading a file.
const FILE_COST: u64 = 4 << 10;

/// The regular files of one directory that a search may read.
pub(super) struct DirectoryFiles<F> {
    pub path: PathBuf,
    /// What the program prints before a file's name.
    pub display_prefix: String,
    pub filter: F,
    pub files: Vec<Entry>,
}

impl<F: Filter> DirectoryFiles<F> {
    /// Removes some of the files, if any are left.
    fn take_batch(&mut self) -> Option<Self> {
        let files = self.files.split_off(self.files.len().saturating_sub(MAX_BATCH_FILES));
        (!files.is_empty()).then(|| Self {
            path: self.path.clone(),
            display_prefix: self.display_prefix.clone(),
            filter: self.filter.clone(),
            files,
        })
    }

    /// The path and the error of `entry`, unless the search skips it or it holds no credential.
    fn find_error(
        &self,
        entry: &Entry,
        content_filter: &ContentFilter,
        budget: &ScanBudget,
    ) -> Option<(PathBuf, ScanError)> {
        let metadata = entry.read_metadata();
        if metadata.as_ref().is_ok_and(|metadata| metadata.len() == 0) {
            return None;
        }
        let path = self.path.join(&entry.name);
        let filter_cost = self.filter.pattern_count() as u64 * PATTERN_COST;
        let is_skipped = || {
            let display_path = [&*self.display_prefix, &entry.name].concat();
            budget.charge_bytes(filter_cost).is_ok()
                && self.filter.skips_entry(entry, &path, &display_path)
        };
        // Either check clears the file, so the cheaper one runs first.
        let size = metadata.as_ref().map_or(0, |metadata| metadata.len());
        let is_filter_first = filter_cost < size + FILE_COST;
        if is_filter_first && is_skipped() {
            return None;
        }
        let result = metadata
            .map_err(ScanError::from)
            .and_then(|metadata| scan_searched_file(&path, &metadata, content_filter, budget));
        let error = result.err().filter(|_| is_filter_first || !is_skipped())?;
        Some((path, error))
    }
}

/// Calls `walk`, and proves that the search prints no credential from the files that it passes to its
/// argument. Once there are many, other threads scan them while the walk goes on.
pub(super) fn scan_while_walking<F: Filter>(
    scope: &Scope,
    content_filter: &ContentFilter,
    walk: impl FnOnce(&mut dyn FnMut(DirectoryFiles<F>) -> Proof) -> Proof,
) -> Proof {
    let (budget, first_error) = (&scope.scan_budget, OnceLock::new());
    let scan_batch = |batch: DirectoryFiles<F>| {
        let mut files = batch.files.iter().take_while(|_| first_error.get().is_none());
        if let Some(error) = files.find_map(|entry| batch.find_error(entry, content_filter, budget))
        {
            first_error.get_or_init(|| error);
        }
    };
    let (sender, receiver) = mpsc::sync_channel(MAX_QUEUED_BATCHES);
    let receiver = Mutex::new(receiver);
    let scan_queue = || iter::from_fn(|| receiver.lock().ok()?.recv().ok()).for_each(scan_batch);
    let walked = thread::scope(|threads| {
        let (mut file_count, mut has_threads) = (0, false);
        let walked = walk(&mut |mut directory| {
            file_count += directory.files.len();
            if file_count > MAX_BATCH_FILES && !mem::replace(&mut has_threads, true) {
                let core_count = thread::available_parallelism().map_or(1, usize::from);
                for _ in 1..core_count.min(MAX_THREADS) {
                    if let Err(error) = thread::Builder::new().spawn_scoped(threads, scan_queue) {
                        tracing::debug!(%error, "scanning with fewer threads");
                    }
                }
            }
            while let Some(batch) = directory.take_batch() {
                if let Err(TrySendError::Full(batch)) = sender.try_send(batch) {
                    scan_batch(batch);
                }
            }
            // The scan's own error replaces this one.
            require(first_error.get().is_none(), "the search", "was not scanned")
        });
        drop(sender);
        scan_queue();
        walked
    });
    first_error.into_inner().map_or(walked, |(path, error)| Err(error.into_failure(scope, &path)))
}
