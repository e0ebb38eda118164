//! A session's in-memory side: its state, its projections, and the batches that await the journal.
//!
//! A batch is folded when it is staged, so reading the state never waits for I/O. If the journal
//! then fails, the state is rolled back.

use std::{
    any::Any,
    collections::{BTreeSet, HashMap},
    mem,
    sync::{Arc, OnceLock},
    thread::Thread,
};

use crate::{
    AbortSignal, Ambient, ApprovalPolicy, AutoApproval, Decided, Decision, Event, JournalError,
    Payload, Projection, RequestId, Restriction, Review, ReviewScope, ReviewStart, SandboxMode,
    Seq, State, Violation,
};

/// The result of writing one batch.
#[derive(Default)]
pub(crate) struct Completion {
    /// Set once the batch is written, and synced if it must be, or has failed.
    pub result: OnceLock<Result<(), JournalError>>,
    /// Fires after `result` is set and the observers have been called.
    pub delivered: AbortSignal,
}

/// Connects a pending request to the future that waits for it.
#[derive(Default)]
pub(crate) struct RequestSlot {
    /// The staged decision, and the completion of its batch.
    pub decision: OnceLock<(Decided, Arc<Completion>)>,
    /// Fires once `decision` is set, or the request itself could not be written.
    pub decided: AbortSignal,
    /// Fires when the session's Auto switch is off.
    pub handed_over: AbortSignal,
    /// Fires if an answerer's record of the request could not be written.
    pub remark_lost: AbortSignal,
}

/// Events that are written whole or not at all.
pub(super) struct Batch {
    pub events: Vec<Event>,
    pub completion: Arc<Completion>,
    pub needs_sync: bool,
    /// Whether it holds conversation events whose caller has returned, and so cannot handle a failure.
    pub is_detached: bool,
    pub state_after: State,
}

pub(crate) struct Ledger {
    /// The fold of the journal's events.
    written: State,
    /// The fold of the journal's events and the staged ones.
    state: State,
    queue: Vec<Batch>,
    ambient: Arc<dyn Ambient>,
    slots: HashMap<RequestId, Arc<RequestSlot>>,
    projections: Vec<Box<dyn Projection>>,
    /// Whether a background thread is writing the queue.
    pub(super) is_flushing: bool,
    /// Whether that thread must write the queue once more.
    pub(super) is_flush_requested: bool,
    /// Whether that write is only for a new request, and so may wait for its decision.
    pub(super) is_flush_deferrable: bool,
    /// The background thread, while it waits for more work.
    pub(super) idle_thread: Option<Thread>,
}

impl Ledger {
    pub(super) fn new(state: State, ambient: Arc<dyn Ambient>) -> Self {
        Self {
            written: state.clone(),
            state,
            queue: Vec::new(),
            ambient,
            slots: HashMap::new(),
            projections: Vec::new(),
            is_flushing: false,
            is_flush_requested: false,
            is_flush_deferrable: false,
            idle_thread: None,
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn ambient(&self) -> &dyn Ambient {
        &*self.ambient
    }

    pub(super) fn has_queued_batches(&self) -> bool {
        !self.queue.is_empty()
    }

    pub(super) fn take_queue(&mut self) -> Vec<Batch> {
        self.is_flush_requested = false;
        mem::take(&mut self.queue)
    }

    pub(super) fn set_written(&mut self, state: State) {
        self.written = state;
    }

    pub(super) fn find_projection<P: Projection>(&mut self) -> Option<&mut P> {
        let mut projections = self.projections.iter_mut();
        projections.find_map(|projection| (&mut **projection as &mut dyn Any).downcast_mut())
    }

    /// Keeps `projection`, which has folded the journal's events, up to date from now on.
    pub(super) fn add_projection(&mut self, mut projection: impl Projection) {
        self.queue.iter().flat_map(|batch| &batch.events).for_each(|event| projection.apply(event));
        self.projections.push(Box::new(projection));
    }

    /// Makes this session the holder of the pending request `id`.
    pub(super) fn add_slot(&mut self, id: RequestId) -> Arc<RequestSlot> {
        let slot = Arc::<RequestSlot>::default();
        if self.state.resolve_auto().value == AutoApproval::Off {
            slot.handed_over.abort();
        }
        self.slots.insert(id, slot.clone());
        slot
    }

    pub(super) fn remove_slot(&mut self, id: &RequestId) {
        self.slots.remove(id);
    }

    pub(super) fn is_holding(&self, id: &RequestId) -> bool {
        self.slots.contains_key(id)
    }

    pub(super) fn list_held_requests(&self) -> Vec<RequestId> {
        self.slots.keys().cloned().collect()
    }

    /// Checks, masks, folds and queues a batch, with the withdrawals that it implies. On an error
    /// nothing changes.
    pub(super) fn stage_batch(&mut self, payloads: Vec<Payload>) -> Result<&mut Batch, Violation> {
        let time = self.ambient.now();
        let mut state = self.state.clone();
        let mut events = Vec::with_capacity(payloads.len());
        for mut payload in payloads {
            payload.mask_credentials();
            for payload in add_withdrawals(payload, &state) {
                let event = Event { seq: Seq(state.events()), time, payload };
                state.apply(&event)?;
                events.push(event);
            }
        }
        self.state = state.clone();
        let completion = Arc::default();
        events.iter().for_each(|event| self.publish_event(event, &completion));
        let needs_sync = events.iter().any(|event| requires_sync(&event.payload));
        let batch =
            Batch { events, completion, needs_sync, is_detached: false, state_after: state };
        Ok(self.queue.push_mut(batch))
    }

    /// Updates the projections, and wakes the requests that `event` concerns. A request that is
    /// woken ends, even if the event is never written.
    fn publish_event(&mut self, event: &Event, completion: &Arc<Completion>) {
        self.projections.iter_mut().for_each(|projection| projection.apply(event));
        match &event.payload {
            Payload::Decided(decided) => {
                if let Some(slot) = self.slots.remove(&decided.id) {
                    slot.decision.get_or_init(|| (decided.clone(), completion.clone()));
                    slot.decided.abort();
                }
            }
            Payload::AutoSwitch(switch) if switch.auto == AutoApproval::Off => {
                self.slots.values().for_each(|slot| slot.handed_over.abort());
            }
            _ => {}
        }
    }

    /// Stages those of `restrictions` that the state lacks. They are written before the next batch.
    pub(super) fn stage_restrictions(&mut self, restrictions: &BTreeSet<Restriction>) {
        let missing =
            restrictions.iter().filter(|restriction| !self.state.has_restriction(**restriction));
        let payloads: Vec<_> = missing.map(|restriction| restriction.to_payload()).collect();
        self.stage_tightening(payloads);
    }

    fn stage_tightening(&mut self, payloads: Vec<Payload>) {
        if !payloads.is_empty()
            && let Err(error) = self.stage_batch(payloads)
        {
            tracing::error!(%error, "cannot stage a restriction");
        }
    }

    /// Returns to the journal's state after `failed` could not be written, and stages again
    /// whatever in it tightened the session. Returns the restrictions among that.
    pub(super) fn roll_back(&mut self, failed: &[Batch]) -> BTreeSet<Restriction> {
        self.state = self.written.clone();
        self.projections.clear();
        let restrictions = collect_restrictions(failed);
        self.stage_restrictions(&restrictions);
        for event in failed.iter().flat_map(|batch| &batch.events) {
            if let Payload::ReviewStart(ReviewStart { id, .. })
            | Payload::Review(Review { id, .. })
            | Payload::ReviewScope(ReviewScope { id, .. }) = &event.payload
                && let Some(slot) = self.slots.get(id)
            {
                slot.remark_lost.abort();
            }
            if let Payload::Asked(asked) = &event.payload
                && let Some(slot) = self.slots.remove(&asked.id)
            {
                slot.decided.abort();
            }
            // Without an override the host's default applies, and only `read-only` cannot widen that.
            let current = self.state.overrides().sandbox;
            if let Payload::SandboxSwitch(switch) = &event.payload
                && switch.mode < current.unwrap_or(SandboxMode::WorkspaceWrite)
            {
                self.stage_tightening(vec![event.payload.clone()]);
            }
        }
        restrictions
    }

    /// Folds `events`, which other writers appended while the log was released. The queue, which
    /// then holds only restrictions, is staged again after them.
    pub(super) fn catch_up(
        &mut self,
        events: Vec<Event>,
        mut restrictions: BTreeSet<Restriction>,
    ) -> Result<Batch, Violation> {
        let mut state = self.written.clone();
        events.iter().try_for_each(|event| state.apply(event))?;
        let queued = self.take_queue();
        if !queued.is_empty() {
            self.projections.clear();
        }
        (self.written, self.state) = (state.clone(), state.clone());
        let completion = Arc::new(Completion { result: Ok(()).into(), ..Completion::default() });
        events.iter().for_each(|event| self.publish_event(event, &completion));
        for batch in &queued {
            batch.completion.result.get_or_init(|| Ok(()));
        }
        restrictions.extend(collect_restrictions(&queued));
        self.stage_restrictions(&restrictions);
        Ok(Batch { events, completion, needs_sync: false, is_detached: false, state_after: state })
    }
}

/// The restrictions that apply if `batches` are lost.
pub(super) fn collect_restrictions(batches: &[Batch]) -> BTreeSet<Restriction> {
    let events = batches.iter().flat_map(|batch| &batch.events);
    let unreported = batches.iter().any(|batch| batch.is_detached);
    events
        .filter_map(|event| Restriction::required_by(&event.payload))
        .chain(unreported.then_some(Restriction::MessageLost))
        .collect()
}

/// `payload`, with the decisions that withdraw the pending requests if it ends the turn or
/// switches to `never`.
fn add_withdrawals(payload: Payload, state: &State) -> Vec<Payload> {
    match &payload {
        Payload::TurnEnd(end) => {
            let mut payloads = state.closing_events(end.reason);
            payloads.pop();
            payloads.push(payload);
            payloads
        }
        Payload::PolicySwitch(switch) if switch.policy == ApprovalPolicy::Never => {
            let reject =
                |id: &RequestId| Payload::Decided(Decision::rejected_by_policy().of(id.clone()));
            [payload].into_iter().chain(state.pending().iter().map(reject)).collect()
        }
        _ => vec![payload],
    }
}

/// What takes effect outside the log must be on disk first.
fn requires_sync(payload: &Payload) -> bool {
    use Payload::{AutoSwitch, Decided, MessageLost, PolicySwitch, PresetChoice, SandboxSwitch};
    matches!(
        payload,
        Decided(_)
            | PolicySwitch(_)
            | SandboxSwitch(_)
            | AutoSwitch(_)
            | PresetChoice(_)
            | MessageLost(_)
    )
}
