//! A session's methods for async code. They make no journal call on the caller's thread.

use super::{
    Ledger, Session, Staged, build_turn_start, reject_audit_events, stage_turn_end,
    stage_unless_empty,
};
use crate::{
    ApprovalPolicy, AutoApproval, AutoSwitch, EndReason, Error, JournalError, Payload,
    PolicySwitch, Projection, State, background::unblock,
};

impl Session {
    /// The async form of [`append`](Self::append).
    pub async fn append_async(&self, payload: Payload) -> Result<(), Error> {
        self.append_with_async(|_| vec![payload]).await
    }

    /// The async form of [`append_with`](Self::append_with). Once polled, the batch is written
    /// even if the future is dropped.
    pub async fn append_with_async(
        &self,
        build_batch: impl FnOnce(&State) -> Vec<Payload>,
    ) -> Result<(), Error> {
        self.commit_async(|ledger| {
            stage_unless_empty(ledger, reject_audit_events(build_batch(ledger.state()))?)
        })
        .await
    }

    /// The async form of [`start_turn`](Self::start_turn).
    pub async fn start_turn_async(&self) -> Result<(), Error> {
        self.append_with_async(build_turn_start).await
    }

    /// The async form of [`end_turn`](Self::end_turn).
    pub async fn end_turn_async(&self, reason: EndReason) -> Result<(), Error> {
        self.commit_async(|ledger| stage_turn_end(ledger, reason)).await
    }

    /// The async form of [`set_policy`](Self::set_policy).
    pub async fn set_policy_async(&self, policy: ApprovalPolicy) -> Result<(), Error> {
        self.append_async(Payload::PolicySwitch(PolicySwitch { policy, source: None })).await
    }

    /// The async form of [`set_auto`](Self::set_auto).
    pub async fn set_auto_async(&self, auto: AutoApproval) -> Result<(), Error> {
        self.append_async(Payload::AutoSwitch(AutoSwitch { auto })).await
    }

    /// The async form of [`project`](Self::project).
    pub async fn project_async<P: Projection, R>(
        &self,
        callback: impl FnOnce(&mut P) -> R,
    ) -> Result<R, JournalError> {
        if self.writer().is_inline() {
            return self.project(callback);
        }
        loop {
            if let Some(projection) = self.writer().ledger.lock().find_projection() {
                return Ok(callback(projection));
            }
            let session = self.clone();
            unblock(move || session.load_projection::<P>()).await?;
        }
    }

    /// Drops this clone on another thread. Dropping the last clone blocks until the journal is closed.
    pub async fn close(self) {
        if !self.writer().is_inline() {
            unblock(move || drop(self)).await;
        }
    }

    async fn commit_async(&self, stage: impl FnOnce(&mut Ledger) -> Staged) -> Result<(), Error> {
        match self.writer().submit_batch(stage)? {
            Some(completion) => Ok(self.writer().wait(&completion).await?),
            None => Ok(()),
        }
    }
}
