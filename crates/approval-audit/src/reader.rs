//! One log, read as request records.

use std::{fmt, mem, sync::Arc};

use approval_core::{ApprovalPolicy, Decider, Event, Payload, RequestId, Seq, Timestamp};
use session_log::{Error, LogLocation, LogReader, Store};

use crate::{
    fold::{FOLDED_KINDS, RequestFold},
    metrics::RequestStatus,
    record::RequestRecord,
};

/// Yields each record of a log once it can no longer change.
///
/// `None` means that there is no more for now: the next call continues from the same position.
/// After an error it yields nothing more.
pub struct AuditReader {
    log: Box<dyn LogReader>,
    fold: RequestFold,
    /// Requests whose holder was found dead. It may have decided first, so the log is read once more.
    orphan_candidates: Vec<RequestId>,
    /// The default policy that the last decision implies, for a log without `approval/context`.
    pub(crate) implied_default: ApprovalPolicy,
    is_corrupt: bool,
}

impl AuditReader {
    /// Opens the log at `location`, and reads its header.
    pub fn open(store: &Arc<dyn Store>, location: &LogLocation) -> Result<Self, Error> {
        let log = store.clone().open_log(location, FOLDED_KINDS)?;
        Ok(Self {
            fold: RequestFold::new(log.header()),
            log,
            orphan_candidates: Vec::new(),
            implied_default: ApprovalPolicy::default(),
            is_corrupt: false,
        })
    }

    /// Omits the tool arguments of shell commands, which repeat the command and are costly to mask.
    #[must_use]
    pub fn without_shell_arguments(mut self) -> Self {
        self.fold.drops_shell_arguments = true;
        self
    }

    /// The log's location and header, and its state as far as it has been read.
    pub fn log(&self) -> &dyn LogReader {
        &*self.log
    }

    /// The time of the last event read, or of the session's creation if that is later.
    pub fn last_active(&self) -> Timestamp {
        let created_at = self.log.header().created_at;
        self.log.last_time().map_or(created_at, |last_time| last_time.max(created_at))
    }

    /// Whether a process has the session open or holds one of its requests.
    pub fn is_live(&self) -> bool {
        self.log.is_live().unwrap_or_else(|error| {
            tracing::debug!(%error, "cannot test whether the session is live");
            false
        })
    }

    /// Whether reading has stopped at an error.
    pub fn is_corrupt(&self) -> bool {
        self.is_corrupt
    }

    /// The records that have not been yielded because they may still change, oldest first: those
    /// with no decision, and those that the person may yet answer at the host's prompt.
    pub fn list_open_records(&self) -> impl Iterator<Item = &RequestRecord> {
        self.fold.list_open_records()
    }

    /// Calls `callback` for every remaining record, the open ones last. On an error it has been
    /// called for the records before the corrupt line.
    pub fn visit_records(&mut self, mut callback: impl FnMut(&RequestRecord)) -> Result<(), Error> {
        let result = self.try_for_each(|record| record.map(|record| callback(&record)));
        self.list_open_records().for_each(callback);
        result
    }

    /// The record whose first event is at `seq`. The log is read only until that record is complete.
    pub fn find_record(mut self, seq: Seq) -> Option<RequestRecord> {
        let completed = self.by_ref().find_map(|record| {
            let record = record.inspect_err(|error| tracing::debug!(%error, "cannot read the log"));
            record.ok().filter(|record| record.seq == seq)
        });
        completed.or_else(|| self.list_open_records().find(|record| record.seq == seq).cloned())
    }

    fn apply_event(&mut self, event: Event) {
        if let Payload::Decided(decided) = &event.payload
            && self.log.state().overrides().approval.is_none()
        {
            match decided.by {
                Some(Decider::Policy) => self.implied_default = ApprovalPolicy::Never,
                Some(Decider::Host) | None => {}
                Some(_) => self.implied_default = ApprovalPolicy::Ask,
            }
        }
        self.fold.apply_event(event);
    }

    fn find_orphan_candidates(&self) -> Vec<RequestId> {
        let is_alive = |id: &RequestId| {
            self.log.is_request_alive(id).unwrap_or_else(|error| {
                tracing::debug!(%error, "cannot test whether the request's holder is alive");
                true
            })
        };
        self.fold.list_ids_in_progress().filter(|id| !is_alive(id)).cloned().collect()
    }

    fn mark_unfinished(&mut self, ids: Vec<RequestId>) {
        for id in ids {
            self.fold.set_status(&id, RequestStatus::Unfinished);
        }
    }
}

impl Iterator for AuditReader {
    type Item = Result<RequestRecord, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(record) = self.fold.pop_completed() {
                return Some(Ok(record));
            }
            match self.log.next() {
                Some(Ok(event)) => self.apply_event(event),
                Some(Err(error)) => {
                    self.is_corrupt = true;
                    self.mark_unfinished(self.fold.list_ids_in_progress().cloned().collect());
                    return Some(Err(error));
                }
                None if self.orphan_candidates.is_empty() => {
                    self.orphan_candidates = self.find_orphan_candidates();
                    if self.orphan_candidates.is_empty() {
                        return None;
                    }
                }
                None => {
                    let orphans = mem::take(&mut self.orphan_candidates);
                    self.mark_unfinished(orphans);
                    return None;
                }
            }
        }
    }
}

impl fmt::Debug for AuditReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AuditReader")
            .field("location", &self.log.location())
            .finish_non_exhaustive()
    }
}
