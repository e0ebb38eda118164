//! Finds and removes the logs of idle sessions.

use std::sync::Arc;

use approval_core::{ApprovalPolicy, Timestamp};
use session_log::{Error, Store};

use crate::{
    metrics::RequestStatus,
    reader::AuditReader,
    scan::{ScanResult, scan_logs},
    session::SessionSummary,
};

/// A session whose log is intact and has no recent event. It may still be live.
#[derive(Debug)]
pub struct IdleSession {
    /// The session, when it was found.
    pub summary: SessionSummary,
    /// How many requests it holds.
    pub request_count: u64,
    reader: AuditReader,
}

/// The sessions whose last event precedes `cutoff`, the least recently active first.
pub fn find_idle_sessions(
    store: &Arc<dyn Store>,
    cutoff: Timestamp,
) -> Result<ScanResult<IdleSession>, Error> {
    let ScanResult { results, errors } = scan_logs(store, store.list_logs()?, |mut reader| {
        let mut request_count = 0;
        let result = reader.visit_records(|record| {
            request_count += u64::from(record.status != RequestStatus::Observed);
        });
        let session = (result.is_ok() && reader.last_active() < cutoff).then(|| IdleSession {
            summary: reader.summarize_session(ApprovalPolicy::default()),
            request_count,
            reader,
        });
        (session, result)
    });
    let mut results: Vec<_> = results.into_iter().flatten().collect();
    results.sort_by_cached_key(|session| (session.summary.last_active, session.summary.id.clone()));
    Ok(ScanResult { results, errors })
}

impl IdleSession {
    /// Removes the log from `store`. Returns `false`, and removes nothing, if the session is in use
    /// or has been written since it was found.
    pub fn remove_from(&mut self, store: &dyn Store) -> Result<bool, Error> {
        let event_count = self.reader.log().state().events();
        self.reader.visit_records(|_| ())?;
        let log = self.reader.log();
        Ok(log.state().events() == event_count && store.remove_log(&log.location())?)
    }
}
