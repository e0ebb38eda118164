//! A session that several processes write, each holding the log's lock only while it appends.

use std::time::Duration;

use super::{Session, stage_unless_empty};
use crate::{Decider, Decision, Error, HolderStatus, Outcome, Payload, RequestId};

impl Session {
    /// Lets the session [release](Self::release) its log, and wait up to `lock_timeout` to
    /// reacquire it. A request releases the log as soon as an answerer has to wait.
    ///
    /// This is for short-lived processes: every journal call is made on the caller's thread. With
    /// a journal that is not [shareable](crate::Journal::as_shared), the log stays locked.
    #[must_use]
    pub fn into_shared(self, lock_timeout: Duration) -> Self {
        self.writer().lock_timeout.get_or_init(|| lock_timeout);
        self
    }

    /// Lets other processes write the log of a [shared](Self::into_shared) session. From then on,
    /// each append takes the lock, folds their events, writes, and releases the lock again.
    pub fn release(&self) {
        let writer = self.writer();
        if writer.lock_timeout.get().is_some()
            && let Some(open) = writer.journal.lock().as_mut()
        {
            writer.release(open);
        }
    }

    /// Folds what other processes have appended to a released log. That may withdraw a request.
    pub fn refresh(&self) -> Result<(), Error> {
        let writer = self.writer();
        if writer.lock_timeout.get().is_none() {
            return Ok(());
        }
        let has_changed = writer.journal.lock().as_mut().is_some_and(|open| {
            open.is_released && open.journal.as_shared().is_some_and(|shared| shared.has_changed())
        });
        if has_changed { self.flush() } else { Ok(()) }
    }

    /// The status of each pending request's holder. A store calls this when it resumes a session.
    pub fn list_holders(&self) -> Result<Vec<(RequestId, HolderStatus)>, Error> {
        let pending = self.with_state(|state| state.pending().clone());
        let mut guard = self.writer().journal.lock();
        let mut shared = guard.as_mut().and_then(|open| open.journal.as_shared());
        let get_status = |id: RequestId| {
            let status = shared.as_mut().map(|shared| shared.get_holder_status(&id)).transpose()?;
            Ok((id, status.unwrap_or(HolderStatus::Unregistered)))
        };
        pending.into_iter().map(get_status).collect()
    }

    /// Cancels those of `ids` that are still pending, because their holders have exited.
    pub fn cancel_abandoned(&self, ids: impl IntoIterator<Item = RequestId>) -> Result<(), Error> {
        let decision = Decision::new(Outcome::Cancelled, Decider::Host)
            .because("the process that held the request has exited");
        self.commit_batch(|ledger| {
            let pending = ids.into_iter().filter(|id| ledger.state().pending().contains(id));
            let payloads = pending.map(|id| Payload::Decided(decision.clone().of(id))).collect();
            stage_unless_empty(ledger, payloads)
        })
    }
}
