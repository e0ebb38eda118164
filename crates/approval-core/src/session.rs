//! A live session: its journal, and the state folded from it.

mod asynchronous;
mod ledger;
mod pending;
mod sharing;
mod writer;

use std::{fmt, sync::Arc};

pub(crate) use self::pending::{PendingRequestGuard, Settlement};
use self::{
    ledger::{Completion, Ledger},
    writer::Writer,
};
use crate::{
    Ambient, ApprovalPolicy, AutoApproval, AutoSwitch, EndReason, Error, Event, EventKind, Header,
    Journal, JournalError, MessageLost, Payload, PolicySwitch, Projection, SandboxMode,
    SandboxSwitch, SessionId, State, TurnStart, Violation,
};

/// The one writer of a session's log. Clones share it, and the journal closes with the last of them.
///
/// Methods that append block on the journal. In async code, use those that end in `_async`.
#[derive(Clone)]
pub struct Session(Arc<Handle>);

/// A background thread holds only the writer, so it does not keep the journal open.
struct Handle {
    header: Header,
    writer: Arc<Writer>,
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.writer.close();
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("id", self.id()).finish_non_exhaustive()
    }
}

impl Session {
    /// Takes over a log. `state` must be the fold of `header` and of the events that `journal` holds.
    pub fn new(
        header: Header,
        state: State,
        journal: Box<dyn Journal>,
        ambient: Arc<dyn Ambient>,
    ) -> Self {
        Self(Arc::new(Handle { header, writer: Arc::new(Writer::new(state, journal, ambient)) }))
    }

    /// The session's name.
    pub fn id(&self) -> &SessionId {
        &self.0.header.id
    }

    /// The session's header.
    pub fn header(&self) -> &Header {
        &self.0.header
    }

    /// A copy of the current state.
    pub fn state(&self) -> State {
        self.with_state(State::clone)
    }

    /// Passes the current state to `callback`, which must not call the session. It never waits for
    /// the journal: the state includes the events that are being written.
    pub fn with_state<R>(&self, callback: impl FnOnce(&State) -> R) -> R {
        callback(self.writer().ledger.lock().state())
    }

    /// Passes the session's fold of type `P` to `callback`, which must not call the session.
    ///
    /// The first call replays the log. From then on each append updates the fold, so later calls
    /// cost the same however long the log is.
    pub fn project<P: Projection, R>(
        &self,
        callback: impl FnOnce(&mut P) -> R,
    ) -> Result<R, JournalError> {
        self.refresh().map_err(JournalError::new)?;
        loop {
            if let Some(projection) = self.writer().ledger.lock().find_projection() {
                return Ok(callback(projection));
            }
            self.load_projection::<P>()?;
        }
    }

    fn load_projection<P: Projection>(&self) -> Result<(), JournalError> {
        let writer = self.writer();
        let mut guard = writer.journal.lock();
        let is_loaded = writer.ledger.lock().find_projection::<P>().is_some();
        if !is_loaded {
            let open = guard.as_mut().ok_or_else(|| JournalError::new("the session is closed"))?;
            let mut projection = P::new(self.header());
            open.journal.replay(&mut projection)?;
            writer.ledger.lock().add_projection(projection);
        }
        Ok(())
    }

    /// Calls `observer` after each later append, in order, possibly on another thread. Its panics
    /// are contained. It must not hold a clone of this session, which would then never close.
    pub fn observe(&self, observer: impl Fn(&Event) + Send + Sync + 'static) {
        self.writer().add_observer(Arc::new(observer));
    }

    /// Appends one event. See [`append_all`](Self::append_all).
    pub fn append(&self, payload: Payload) -> Result<(), Error> {
        self.append_with(|_| vec![payload])
    }

    /// Appends a batch, whole or not at all, with recognised credentials masked.
    ///
    /// A switch to `never` rejects the pending requests, and a `turn/end` cancels them. Switches and
    /// decisions are synced before this returns. Audit events are refused: only a request writes them.
    ///
    /// While another task's write is in progress in the background, messages and tool calls are
    /// queued behind it, and this returns at once. If they or any input of the person's cannot be
    /// written, `user/lost` is logged instead. A switch that tightens applies even if this fails.
    pub fn append_all(&self, payloads: Vec<Payload>) -> Result<(), Error> {
        self.append_with(|_| payloads)
    }

    /// Appends the batch that `build_batch` derives from the state, with no other append in between.
    pub fn append_with(
        &self,
        build_batch: impl FnOnce(&State) -> Vec<Payload>,
    ) -> Result<(), Error> {
        self.commit_batch(|ledger| {
            let payloads = reject_audit_events(build_batch(ledger.state()))?;
            if ledger.is_flushing && !payloads.is_empty() && payloads.iter().all(is_conversation) {
                ledger.stage_batch(payloads)?.is_detached = true;
                ledger.is_flush_requested = true;
                return Ok(None);
            }
            stage_unless_empty(ledger, payloads)
        })
    }

    /// Returns once everything appended would survive a power cut.
    pub fn sync(&self) -> Result<(), Error> {
        self.commit_batch(|ledger| {
            let batch = ledger.stage_batch(Vec::new())?;
            batch.needs_sync = true;
            Ok(Some(batch.completion.clone()))
        })
    }

    /// Returns once the journal has every event that the state includes, so that a store can read them.
    pub fn flush(&self) -> Result<(), Error> {
        self.commit_batch(|ledger| Ok(Some(ledger.stage_batch(Vec::new())?.completion.clone())))
    }

    /// Opens the next turn. It is an error if one is open.
    pub fn start_turn(&self) -> Result<(), Error> {
        self.append_with(build_turn_start)
    }

    /// Cancels the pending requests and ends the open turn. With no open turn it does nothing.
    pub fn end_turn(&self, reason: EndReason) -> Result<(), Error> {
        self.commit_batch(|ledger| stage_turn_end(ledger, reason))
    }

    /// Switches the approval policy. A switch to `never` rejects the pending requests.
    pub fn set_policy(&self, policy: ApprovalPolicy) -> Result<(), Error> {
        self.append(Payload::PolicySwitch(PolicySwitch { policy, source: None }))
    }

    /// Switches the sandbox mode.
    pub fn set_sandbox(&self, mode: SandboxMode) -> Result<(), Error> {
        self.append(Payload::SandboxSwitch(SandboxSwitch { mode, source: None }))
    }

    /// Sets the Auto switch. Turning it off hands the pending requests to the person.
    pub fn set_auto(&self, auto: AutoApproval) -> Result<(), Error> {
        self.append(Payload::AutoSwitch(AutoSwitch { auto }))
    }

    /// Logs that a message of the person's is missing. A grant by the judge or a precedent is
    /// then void at least until the person writes again, even if this fails.
    pub fn record_lost_message(&self, reason: impl Into<String>) -> Result<(), Error> {
        self.append(Payload::MessageLost(MessageLost { reason: reason.into() }))
    }

    fn writer(&self) -> &Arc<Writer> {
        &self.0.writer
    }

    /// Stages a batch, and blocks until it is written.
    fn commit_batch(&self, stage: impl FnOnce(&mut Ledger) -> Staged) -> Result<(), Error> {
        match self.writer().submit_batch(stage)? {
            Some(completion) => Ok(self.writer().wait_blocking(&completion)?),
            None => Ok(()),
        }
    }
}

/// The completion to wait for, if there is one.
type Staged = Result<Option<Arc<Completion>>, Violation>;

fn stage_unless_empty(ledger: &mut Ledger, payloads: Vec<Payload>) -> Staged {
    if payloads.is_empty() {
        return Ok(None);
    }
    Ok(Some(ledger.stage_batch(payloads)?.completion.clone()))
}

fn stage_turn_end(ledger: &mut Ledger, reason: EndReason) -> Staged {
    stage_unless_empty(ledger, ledger.state().closing_events(reason))
}

fn build_turn_start(state: &State) -> Vec<Payload> {
    vec![Payload::TurnStart(TurnStart { turn: state.next_turn() })]
}

fn reject_audit_events(payloads: Vec<Payload>) -> Result<Vec<Payload>, Violation> {
    use EventKind::{Asked, Decided, Referral, Review, ReviewScope, ReviewStart};
    let is_audit = |kind: &EventKind| {
        matches!(kind, Asked | Decided | ReviewStart | Review | ReviewScope | Referral)
    };
    match payloads.iter().filter_map(Payload::kind).find(is_audit) {
        Some(kind) => Err(Violation::Reserved(kind.name())),
        None => Ok(payloads),
    }
}

fn is_conversation(payload: &Payload) -> bool {
    use Payload::*;
    matches!(
        payload,
        RequestHeader(_)
            | UserMessage(_)
            | SteeringMessage(_)
            | UserAnswer(_)
            | AssistantMessage(_)
            | ToolCall(_)
            | ToolResult(_)
            | Observed(_)
    )
}
