//! Folds session logs into request records, statistics and rule suggestions, over any
//! [`Store`](session_log::Store).
//!
//! An [`AuditReader`] yields one [`RequestRecord`] for each request of a log, with credentials
//! masked. [`scan_logs`] reads many logs in parallel. The text of a record comes from an agent or a
//! model: pass it through [`approval_core::text::visible`] before showing it.
//!
//! ```
//! use std::sync::Arc;
//!
//! use approval_audit::{Statistics, scan_logs};
//! use approval_core::Header;
//! use session_log::{MemoryStore, Store};
//!
//! let store: Arc<dyn Store> = Arc::new(MemoryStore::new());
//! store.create(Header::new("demo".into(), store.now()))?;
//!
//! let scan = scan_logs(&store, store.list_logs()?, |mut reader| {
//!     let mut statistics = Statistics::default();
//!     let result = reader.visit_records(|record| statistics.add_request(&record.get_metrics()));
//!     (statistics.seen, result)
//! });
//! assert_eq!(scan.results, [0]);
//! # Ok::<(), session_log::Error>(())
//! ```

mod diff;
mod fold;
mod metrics;
mod prune;
mod reader;
mod record;
mod scan;
mod serialization;
mod session;
mod statistics;
mod suggestion;
mod verification;

pub use self::{
    diff::{DiffLine, DiffLineKind, FileDiff, build_diffs},
    metrics::{Agreement, RequestMetrics, RequestStatus, ReviewOpinion},
    prune::{IdleSession, find_idle_sessions},
    reader::AuditReader,
    record::{Explanation, LoggedDecision, PrecedentLink, RequestRecord},
    scan::{ScanResult, find_logs_by_prefix, format_error, scan_logs},
    session::SessionSummary,
    statistics::{
        AgreementCounts, DeciderCounts, LatencySamples, OutcomeCounts, Percentiles, Statistics,
    },
    suggestion::{
        AnsweredRequest, RuleOffer, SuggestedList, Suggestion, Suggestions, WorkspacePolicy,
        suggest_rules,
    },
    verification::{Verification, VerificationReport, verify_log},
};
