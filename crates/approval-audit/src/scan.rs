//! Finds and reads many logs in parallel.

use std::{error, iter, sync::Arc};

use approval_core::text::visible_line;
use itertools::Itertools;
use rayon::prelude::*;
use session_log::{Error, LogLocation, Store};

use crate::reader::AuditReader;

/// The results of reading several logs.
#[derive(Debug)]
pub struct ScanResult<T> {
    /// One for each log that could be opened, in the order of the locations.
    pub results: Vec<T>,
    /// Why some logs could not be listed, opened or read to their end.
    pub errors: Vec<Error>,
}

/// Calls `read_log` for each of `locations`. It returns a result even for a corrupt log, along with
/// the error. An error does not stop the scan, and a log that was removed meanwhile is skipped.
pub fn scan_logs<T: Send>(
    store: &Arc<dyn Store>,
    locations: Vec<Result<LogLocation, Error>>,
    read_log: impl Fn(AuditReader) -> (T, Result<(), Error>) + Sync,
) -> ScanResult<T> {
    let outcomes: Vec<_> = locations
        .into_par_iter()
        .map(|location| AuditReader::open(store, &location?).map(&read_log))
        .collect();
    let mut scan = ScanResult { results: Vec::new(), errors: Vec::new() };
    for outcome in outcomes {
        match outcome {
            Ok((result, read_result)) => {
                scan.results.push(result);
                scan.errors.extend(read_result.err());
            }
            Err(error) if error.is_not_found() => tracing::debug!(%error, "the log was removed"),
            Err(error) => scan.errors.push(error),
        }
    }
    scan
}

/// The logs whose session id equals `prefix` or, if there are none, starts with it. The header is
/// consulted, because a log that was copied into a store is not named after its session.
pub fn find_logs_by_prefix(
    store: &Arc<dyn Store>,
    prefix: &str,
) -> Result<Vec<LogLocation>, Error> {
    let scan = scan_logs(store, store.list_logs()?, |reader| {
        let id = reader.log().header().id.as_str();
        let is_match = !prefix.is_empty() && id.starts_with(prefix);
        (is_match.then(|| (id == prefix, reader.log().location().clone())), Ok(()))
    });
    for error in scan.errors {
        tracing::debug!(%error, "skipping an unreadable log");
    }
    let exact_or_all = scan.results.into_iter().flatten().max_set_by_key(|(is_exact, _)| *is_exact);
    Ok(exact_or_all.into_iter().map(|(_, location)| location).sorted().collect())
}

/// `error` and its sources on one line. A parser may quote a log, so credentials are masked.
pub fn format_error(error: &(dyn error::Error + 'static)) -> String {
    let mut text = error.to_string();
    for source in iter::successors(error.source(), |error| error.source()) {
        // Some messages already include their source.
        let message = source.to_string();
        if !text.contains(&*visible_line(&message)) && !text.contains(&message) {
            text = format!("{text}: {message}");
        }
    }
    secret_detector::mask(&text).into_owned()
}
