//! Checks that a log is intact, and says what limits that result.

use std::sync::Arc;

use serde::Serialize;
use session_log::{Error, Format, LogLocation, Store, Summary};

use crate::{reader::AuditReader, scan::format_error};

/// The result for one log. It serializes as a line of `countersign log verify --json`.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct VerificationReport {
    /// The log's path, or its name in a store without files.
    pub file: String,
    /// The result.
    #[serde(flatten)]
    pub verification: Verification,
}

/// Whether a log is intact.
#[derive(Debug, Serialize)]
#[serde(tag = "status", rename_all = "kebab-case")]
pub enum Verification {
    /// Every line passed.
    Intact {
        /// How many events it has.
        events: u64,
        /// What limits the meaning of "intact".
        notes: Vec<String>,
    },
    /// A line was edited, dropped or reordered, or the log was truncated.
    Damaged {
        /// The first bad line, counted from 1.
        line: u64,
        /// What is wrong with it.
        error: String,
    },
    /// The log could not be read.
    Unreadable {
        /// The cause.
        error: String,
    },
}

/// Verifies one item of [`Store::list_logs`].
pub fn verify_log(
    store: &Arc<dyn Store>,
    location: Result<LogLocation, Error>,
) -> VerificationReport {
    let file = match &location {
        Ok(location) => location.to_string(),
        Err(Error::Io { path, .. }) => path.display().to_string(),
        Err(_) => String::new(),
    };
    let result = location.and_then(|location| {
        let summary = store.verify_log(&location)?;
        let is_live = AuditReader::open(store, &location).map_or_else(
            |error| {
                tracing::debug!(%error, "cannot reopen the log");
                false
            },
            |reader| reader.is_live(),
        );
        Ok(Verification::Intact {
            events: summary.state.events(),
            notes: list_notes(&summary, is_live),
        })
    });
    let verification = result.unwrap_or_else(|error| match error {
        Error::Damaged { line, .. } | Error::NotALog { line, .. } => {
            Verification::Damaged { line, error: format_error(&error) }
        }
        _ => Verification::Unreadable { error: format_error(&error) },
    });
    VerificationReport { file, verification }
}

fn list_notes(summary: &Summary, is_live: bool) -> Vec<String> {
    let pending_count = summary.state.pending().len();
    let plural = if pending_count == 1 { "" } else { "s" };
    let notes = [
        (summary.format == Format::Dsh)
            .then(|| "dsh's format has no checksums, so an edit may not show".to_owned()),
        is_live.then(|| "live".to_owned()),
        summary.torn.then(|| "its unterminated last line was left out".to_owned()),
        (pending_count > 0).then(|| format!("{pending_count} request{plural} undecided")),
        (summary.state.last_lost_message())
            .map(|seq| format!("a message from the person was lost before event {seq}")),
    ];
    notes.into_iter().flatten().collect()
}
