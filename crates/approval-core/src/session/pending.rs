//! Guarantees that every `approval/asked` gets its `approval/decided`.

use std::{sync::Arc, time::Duration};

use super::{
    Session,
    ledger::{Completion, RequestSlot},
};
use crate::{
    Asked, Decided, Decider, Decision, Error, Outcome, Payload, RequestContext, RequestId, Seq,
    State, Timestamp, Violation, masking::mask_value,
};

/// A pending request that this process holds. Dropping it undecided logs it as cancelled.
pub(crate) struct PendingRequestGuard {
    session: Session,
    pub id: RequestId,
    /// The seq of its `approval/asked`.
    pub seq: Seq,
    pub slot: Arc<RequestSlot>,
    /// The result of writing its `approval/asked`.
    completion: Arc<Completion>,
    is_deferred: bool,
}

/// The result of [`PendingRequestGuard::settle`].
pub(crate) enum Settlement {
    /// What the log says, which may be an earlier withdrawal.
    Logged(Box<Decided>),
    /// Nothing was logged, for this reason.
    Voided(&'static str),
}

impl Session {
    /// Logs the request that `build_asked` returns for a fresh id, after `context` if that has changed.
    pub(crate) async fn open_request(
        &self,
        mut context: Option<RequestContext>,
        build_asked: impl FnOnce(RequestId) -> Asked,
    ) -> Result<PendingRequestGuard, Error> {
        // The logged context is masked, so it is compared in that form.
        context.iter_mut().for_each(|context| mask_value(&mut context.settings));
        let (id, seq, slot, completion) = self.writer().submit_batch(|ledger| {
            let id = ledger.ambient().fresh_id();
            let context = context.filter(|context| ledger.state().context() != Some(context));
            let asked = Payload::Asked(build_asked(id.clone()));
            let payloads = context.map(Payload::RequestContext).into_iter().chain([asked]);
            let completion = ledger.stage_batch(payloads.collect())?.completion.clone();
            let seq = Seq(ledger.state().events() - 1);
            Ok::<_, Violation>((id.clone(), seq, ledger.add_slot(id), completion))
        })?;
        let guard = PendingRequestGuard {
            session: self.clone(),
            id,
            seq,
            slot,
            completion,
            is_deferred: false,
        };
        self.writer().write_request(&guard.completion).await?;
        Ok(guard)
    }

    /// Logs and syncs `decided` if its request is pending, and returns the logged form.
    pub(crate) fn decide_pending(&self, mut decided: Decided) -> Result<Option<Decided>, Error> {
        let mut is_pending = false;
        self.commit_batch(|ledger| {
            is_pending = ledger.state().pending().contains(&decided.id);
            if !is_pending {
                return Ok(None);
            }
            let batch = ledger.stage_batch(vec![Payload::Decided(decided.clone())])?;
            if let Some(Payload::Decided(masked)) = batch.events.first().map(|event| &event.payload)
            {
                decided = masked.clone();
            }
            Ok(Some(batch.completion.clone()))
        })?;
        Ok(is_pending.then_some(decided))
    }

    /// Appends an answerer's record of a pending request, without waiting for a background write.
    pub(crate) fn append_remark(&self, payload: Payload) -> Result<(), Error> {
        let writer = self.writer();
        let completion = writer.submit_batch(|ledger| {
            ledger.stage_batch(vec![payload]).map(|batch| batch.completion.clone())
        })?;
        if writer.is_inline() {
            return Ok(writer.wait_blocking(&completion)?);
        }
        writer.start_flush();
        Ok(())
    }
}

impl PendingRequestGuard {
    /// Logs and syncs the decision that `decide` returns, unless the request was withdrawn first.
    /// No event comes between the state that `decide` gets and its decision.
    pub async fn settle(
        &self,
        decide: impl FnOnce(&State) -> Result<Decision, &'static str>,
    ) -> Result<Settlement, Error> {
        if let Some(reason) = self.stage_or_explain(decide).await? {
            return Ok(Settlement::Voided(reason));
        }
        Ok(Settlement::Logged(Box::new(self.wait_for_decision().await?)))
    }

    /// The same as [`settle`](Self::settle), for a decision that holds in any state.
    pub async fn settle_with(&self, decision: Decision) -> Result<Decided, Error> {
        self.stage_or_explain(|_| Ok(decision)).await?;
        self.wait_for_decision().await
    }

    /// A request that could not be written cannot be decided, and the journal's error says why.
    async fn stage_or_explain(
        &self,
        decide: impl FnOnce(&State) -> Result<Decision, &'static str>,
    ) -> Result<Option<&'static str>, Error> {
        let staged = self.stage_decision(decide);
        if staged.is_err() {
            self.session.writer().wait(&self.completion).await?;
        }
        Ok(staged?)
    }

    async fn wait_for_decision(&self) -> Result<Decided, Error> {
        let staged = self.slot.decision.get();
        let (decided, completion) = staged.ok_or_else(|| Violation::NotOpen(self.id.clone()))?;
        self.session.writer().wait(completion).await?;
        Ok(decided.clone())
    }

    /// Returns the reason if `decide` voids its decision. Otherwise the slot has a decision afterwards.
    fn stage_decision(
        &self,
        decide: impl FnOnce(&State) -> Result<Decision, &'static str>,
    ) -> Result<Option<&'static str>, Violation> {
        if self.slot.decision.get().is_some() {
            return Ok(None);
        }
        self.session.writer().submit_batch(|ledger| {
            if self.slot.decision.get().is_some() {
                return Ok(None);
            }
            let decided = match decide(ledger.state()) {
                Ok(decision) => decision.of(self.id.clone()),
                Err(reason) => return Ok(Some(reason)),
            };
            // If the append fails, the request stays pending in the log until its turn ends.
            let staged = ledger.stage_batch(vec![Payload::Decided(decided)]).map(|_| None);
            ledger.remove_slot(&self.id);
            staged
        })
    }

    /// Leaves the request pending for `timeout`, for another process to decide. Returns `false` if
    /// it is already withdrawn, or the journal is not shareable.
    pub fn defer(&mut self, timeout: Duration) -> Result<bool, Error> {
        self.is_deferred = self.session.writer().run_transaction(|ledger, journal| {
            let Some(journal) = journal.filter(|_| self.slot.decision.get().is_none()) else {
                return Ok(false);
            };
            let timeout_ms = i64::try_from(timeout.as_millis()).unwrap_or(i64::MAX);
            journal
                .defer(&self.id, Timestamp(ledger.ambient().now().0.saturating_add(timeout_ms)))?;
            ledger.remove_slot(&self.id);
            Ok::<_, Error>(true)
        })?;
        Ok(self.is_deferred)
    }
}

impl Drop for PendingRequestGuard {
    fn drop(&mut self) {
        if self.is_deferred || self.slot.decision.get().is_some() {
            return;
        }
        let decision =
            Decision::new(Outcome::Cancelled, Decider::Host).because("the caller stopped waiting");
        match self.stage_decision(|_| Ok(decision)) {
            Ok(_) => self.session.writer().start_flush(),
            Err(error) => tracing::debug!(%error, "the dropped request was never logged"),
        }
    }
}
