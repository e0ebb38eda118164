//! The one path by which staged batches reach a journal, on the caller's thread or in the background.
//!
//! Lock order: `journal`, then `ledger`. Observers are called with neither held.

use std::{
    collections::{BTreeSet, VecDeque},
    mem,
    panic::{self, AssertUnwindSafe},
    sync::{Arc, OnceLock},
    thread::{self, Thread},
    time::Duration,
};

use super::ledger::{Batch, Completion, Ledger, collect_restrictions};
use crate::{
    Ambient, Event, Journal, JournalError, Outcome, Payload, Restriction, SharedJournal, State,
    background::spawn_thread, mutex::Mutex,
};

/// A request writes twice, and waking a thread takes less time than spawning one.
const THREAD_IDLE_TIMEOUT: Duration = Duration::from_millis(100);

type Observer = Arc<dyn Fn(&Event) + Send + Sync>;

pub(super) struct Writer {
    pub ledger: Mutex<Ledger>,
    /// `None` once the session is closed.
    pub journal: Mutex<Option<OpenJournal>>,
    /// How long to wait for the log's lock. Set if the session is shared with other processes.
    pub lock_timeout: OnceLock<Duration>,
    is_blocking: bool,
    coalescing_delay: Option<Duration>,
    outbox: Mutex<Outbox>,
}

pub(super) struct OpenJournal {
    pub journal: Box<dyn Journal>,
    /// Whether other processes may write the log between this session's appends.
    pub is_released: bool,
}

/// Finished batches whose observers and waiters are yet to be notified, in order.
#[derive(Default)]
struct Outbox {
    observers: Vec<Observer>,
    notifications: VecDeque<(Vec<Event>, Arc<Completion>)>,
    is_delivering: bool,
}

impl Writer {
    pub fn new(state: State, mut journal: Box<dyn Journal>, ambient: Arc<dyn Ambient>) -> Self {
        let mut ledger = Ledger::new(state, ambient);
        ledger.stage_restrictions(&journal.load_restrictions());
        Self {
            ledger: Mutex::new(ledger),
            is_blocking: journal.is_blocking(),
            coalescing_delay: journal.get_coalescing_delay(),
            journal: Mutex::new(Some(OpenJournal { journal, is_released: false })),
            lock_timeout: OnceLock::new(),
            outbox: Mutex::default(),
        }
    }

    pub fn add_observer(&self, observer: Observer) {
        self.outbox.lock().observers.push(observer);
    }

    /// Whether async callers make journal calls on their own thread.
    pub fn is_inline(&self) -> bool {
        !self.is_blocking || self.lock_timeout.get().is_some()
    }

    /// Runs `stage` on the ledger. A shared session holds the log's lock meanwhile, and writes at once.
    pub fn submit_batch<R>(&self, stage: impl FnOnce(&mut Ledger) -> R) -> R {
        if self.lock_timeout.get().is_some() {
            self.run_transaction(|ledger, _| stage(ledger))
        } else {
            stage(&mut self.ledger.lock())
        }
    }

    /// Takes the log's lock if it is released, runs `stage`, writes the queue, and releases the
    /// lock again. `stage` gets the journal if it is shareable and the lock is held.
    pub fn run_transaction<R>(
        &self,
        stage: impl FnOnce(&mut Ledger, Option<&mut dyn SharedJournal>) -> R,
    ) -> R {
        let output = self.write_with(stage);
        self.deliver_notifications();
        output
    }

    fn write_with<R>(
        &self,
        stage: impl FnOnce(&mut Ledger, Option<&mut dyn SharedJournal>) -> R,
    ) -> R {
        let mut guard = self.journal.lock();
        let Some(open) = guard.as_mut() else { return stage(&mut self.ledger.lock(), None) };
        let was_released = open.is_released;
        // Staging goes ahead without the lock, so that a restriction in the batch still applies.
        let acquired = self.reacquire(open);
        let (output, batches) = {
            let mut ledger = self.ledger.lock();
            let shared = open.journal.as_shared().filter(|_| acquired.is_ok());
            (stage(&mut ledger, shared), ledger.take_queue())
        };
        match acquired {
            Ok(()) => self.write_batches(&mut *open.journal, batches),
            Err(error) => self.fail_batches(&mut *open.journal, batches, &error),
        }
        if was_released {
            self.release(open);
        }
        output
    }

    /// Takes the log's lock if it is released, and folds what other writers appended.
    pub fn reacquire(&self, open: &mut OpenJournal) -> Result<(), JournalError> {
        let Some(shared) = open.journal.as_shared().filter(|_| open.is_released) else {
            return Ok(());
        };
        let events = shared.reacquire(self.lock_timeout.get().copied().unwrap_or_default())?;
        open.is_released = false;
        let grants_held_request = |event: &Event| {
            matches!(&event.payload, Payload::Decided(decided)
                if decided.outcome == Outcome::AllowedOnce && self.ledger.lock().is_holding(&decided.id))
        };
        // The process that logged the grant may have exited before its sync.
        if events.iter().any(grants_held_request) {
            open.journal.sync()?;
        }
        let restrictions = open.journal.load_restrictions();
        let batch = self.ledger.lock().catch_up(events, restrictions).map_err(JournalError::new)?;
        self.outbox.lock().notifications.push_back((batch.events, batch.completion));
        Ok(())
    }

    /// Lets other processes write the log. On a failure the lock stays held, which only delays them.
    pub fn release(&self, open: &mut OpenJournal) {
        let Some(shared) = open.journal.as_shared().filter(|_| !open.is_released) else { return };
        let held_requests = self.ledger.lock().list_held_requests();
        match shared.release(&held_requests) {
            Ok(()) => open.is_released = true,
            Err(error) => tracing::warn!(%error, "cannot release the log"),
        }
    }

    /// Appends each batch, then syncs once for all of them.
    fn write_batches(&self, journal: &mut dyn Journal, mut batches: Vec<Batch>) {
        let mut append = |index, events: &[Event]| {
            let appended = (!events.is_empty()).then(|| catch_panic(|| journal.append(events)))?;
            appended.err().map(|error| (index, error))
        };
        let failure = if self.coalescing_delay.is_some() && batches.len() > 1 {
            append(0, &Vec::from_iter(batches.iter().flat_map(|batch| batch.events.clone())))
        } else {
            batches.iter().enumerate().find_map(|(index, batch)| append(index, &batch.events))
        };
        let failure = failure.map(|(index, error)| (batches.split_off(index), error));
        if let Some(last) = batches.last() {
            self.ledger.lock().set_written(last.state_after.clone());
        }
        let needs_sync = batches.iter().any(|batch| batch.needs_sync);
        let synced = if needs_sync { catch_panic(|| journal.sync()) } else { Ok(()) };
        if let Err(error) = &synced {
            tracing::warn!(%error, "cannot sync the log");
            save_restrictions(journal, collect_restrictions(&batches));
        }
        for Batch { events, completion, needs_sync, .. } in batches {
            completion.result.get_or_init(|| if needs_sync { synced.clone() } else { Ok(()) });
            self.outbox.lock().notifications.push_back((events, completion));
        }
        if let Some((failed, error)) = failure {
            self.fail_batches(journal, failed, &error);
        }
    }

    /// Fails `batches`, and those staged after them, whose seqs depend on them.
    fn fail_batches(
        &self,
        journal: &mut dyn Journal,
        mut batches: Vec<Batch>,
        error: &JournalError,
    ) {
        tracing::warn!(%error, "cannot append to the log");
        let restrictions = {
            let mut ledger = self.ledger.lock();
            batches.append(&mut ledger.take_queue());
            ledger.roll_back(&batches)
        };
        save_restrictions(journal, restrictions);
        for Batch { completion, .. } in batches {
            completion.result.get_or_init(|| Err(error.clone()));
            self.outbox.lock().notifications.push_back((Vec::new(), completion));
        }
    }

    /// One thread delivers at a time, so observers get events in order and may use the session.
    pub fn deliver_notifications(&self) {
        let mut outbox = self.outbox.lock();
        if outbox.is_delivering {
            return;
        }
        outbox.is_delivering = true;
        while let Some((events, completion)) = outbox.notifications.pop_front() {
            let observers = outbox.observers.clone();
            drop(outbox);
            for event in &events {
                for observer in &observers {
                    if panic::catch_unwind(AssertUnwindSafe(|| observer(event))).is_err() {
                        tracing::warn!(seq = event.seq.0, "an observer panicked");
                    }
                }
            }
            completion.delivered.abort();
            outbox = self.outbox.lock();
        }
        outbox.is_delivering = false;
    }

    /// Writes the queue on this thread.
    pub fn flush(&self) {
        self.run_transaction(|_, _| ());
    }

    /// Starts to write the queue, and returns at once unless the session is inline.
    pub fn start_flush(self: &Arc<Self>) {
        self.request_flush(false);
    }

    /// Writes a new request. Returns before that only if the journal coalesces it with its decision.
    pub async fn write_request(
        self: &Arc<Self>,
        completion: &Completion,
    ) -> Result<(), JournalError> {
        if self.coalescing_delay.is_none() || self.is_inline() {
            return self.wait(completion).await;
        }
        self.request_flush(true);
        Ok(())
    }

    fn request_flush(self: &Arc<Self>, is_deferrable: bool) {
        let mut ledger = self.ledger.lock();
        // A shared session has already written what it staged.
        if !ledger.has_queued_batches() || self.lock_timeout.get().is_some() {
            return;
        }
        if !self.is_blocking {
            drop(ledger);
            return self.flush();
        }
        ledger.is_flush_deferrable = is_deferrable && !ledger.is_flush_requested;
        ledger.is_flush_requested = true;
        let was_flushing = mem::replace(&mut ledger.is_flushing, true);
        let idle_thread = ledger.idle_thread.take();
        drop(ledger);
        match idle_thread {
            Some(thread) => thread.unpark(),
            None if was_flushing => {}
            None => {
                let writer = self.clone();
                spawn_thread(move || writer.flush_until_idle());
            }
        }
    }

    fn flush_until_idle(&self) {
        loop {
            self.wait_for_decision();
            self.write_with(|_, _| ());
            let mut ledger = self.ledger.lock();
            // Cleared before the waiters wake, so that their next blocking append is not queued.
            let is_idle = !(ledger.is_flush_requested && ledger.has_queued_batches());
            (ledger.is_flushing, ledger.idle_thread) = (!is_idle, is_idle.then(thread::current));
            drop(ledger);
            self.deliver_notifications();
            if is_idle {
                thread::park_timeout(THREAD_IDLE_TIMEOUT);
                if self.ledger.lock().idle_thread.take().is_some() {
                    return;
                }
            }
        }
    }

    /// Parks the background thread while only a new request is queued, for at most the coalescing delay.
    fn wait_for_decision(&self) {
        let mut ledger = self.ledger.lock();
        if let Some(delay) = self.coalescing_delay.filter(|_| ledger.is_flush_deferrable) {
            ledger.idle_thread = Some(thread::current());
            drop(ledger);
            thread::park_timeout(delay);
            self.ledger.lock().idle_thread = None;
        }
    }

    /// Blocks until the batch of `completion` is written or has failed.
    pub fn wait_blocking(&self, completion: &Completion) -> Result<(), JournalError> {
        if completion.result.get().is_none() {
            self.flush();
        }
        completion.result.wait().clone()
    }

    /// The same, without blocking unless the session is inline.
    pub async fn wait(self: &Arc<Self>, completion: &Completion) -> Result<(), JournalError> {
        if !self.is_inline() {
            self.start_flush();
            completion.delivered.aborted().await;
        }
        self.wait_blocking(completion)
    }

    /// Writes what is queued, and drops the journal.
    pub fn close(&self) {
        if self.ledger.lock().has_queued_batches() {
            self.flush();
        }
        let journal = self.journal.lock().take();
        drop(journal);
        self.deliver_notifications();
        // The background thread holds the writer, and with it the observers.
        self.ledger.lock().idle_thread.iter().for_each(Thread::unpark);
    }
}

fn save_restrictions(journal: &mut dyn Journal, restrictions: BTreeSet<Restriction>) {
    for restriction in restrictions {
        if let Err(error) = catch_panic(|| journal.save_restriction(restriction)) {
            tracing::error!(%error, ?restriction, "the restriction applies only in this process");
        }
    }
}

/// A panic on the background thread would leave every waiter pending.
fn catch_panic(call: impl FnOnce() -> Result<(), JournalError>) -> Result<(), JournalError> {
    panic::catch_unwind(AssertUnwindSafe(call))
        .unwrap_or_else(|_| Err(JournalError::new("the journal panicked")))
}
