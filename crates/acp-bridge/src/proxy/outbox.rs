//! The output buffer of one side.
//!
//! The thread that reads the other side writes them itself, and blocks as a bare pipe would: that is
//! the back-pressure. Other threads leave lines for a writer thread, and so never wait on this side.

use std::{io::Write, mem};

use parking_lot::{Condvar, Mutex, MutexGuard};

/// Maximum backlog of the writer thread. Past it, the side that causes the backlog is not read.
const MAX_BACKLOG_BYTES: usize = 16 << 20;
/// Capacity to which a buffer shrinks after a long line.
const RETAINED_CAPACITY: usize = 1 << 20;

pub struct Outbox {
    state: Mutex<State>,
    /// A write has ended.
    write_finished: Condvar,
    /// There is work for the writer thread.
    work_available: Condvar,
}

struct State {
    sink: Sink,
    queued: Vec<u8>,
    spare: Vec<u8>,
    /// How much of `queued` was left for the writer thread.
    backlog: usize,
}

enum Sink {
    Idle(Box<dyn Write + Send>),
    Writing,
    Closed,
}

impl Outbox {
    pub fn new(sink: impl Write + Send + 'static) -> Self {
        let state = State {
            sink: Sink::Idle(Box::new(sink)),
            queued: Vec::new(),
            spare: Vec::new(),
            backlog: 0,
        };
        Self {
            state: Mutex::new(state),
            write_finished: Condvar::new(),
            work_available: Condvar::new(),
        }
    }

    /// Takes the bytes out of `lines`. The caller must then [`flush`](Self::flush) if
    /// `is_relayed`, and otherwise [`deliver`](Self::deliver).
    pub fn push(&self, lines: &mut Vec<u8>, is_relayed: bool) {
        let mut state = self.state.lock();
        if matches!(state.sink, Sink::Closed) {
            return lines.clear();
        }
        if !is_relayed {
            state.backlog += lines.len();
        }
        if state.queued.is_empty() {
            mem::swap(&mut state.queued, lines);
        } else {
            state.queued.append(lines);
            lines.shrink_to(RETAINED_CAPACITY);
        }
    }

    /// Has the backlog written: by this thread if `may_block` and no write is in progress, and
    /// otherwise by the writer thread.
    pub fn deliver(&self, may_block: bool) {
        let mut state = self.state.lock();
        if state.backlog == 0 {
            return;
        }
        if may_block && matches!(state.sink, Sink::Idle(_)) {
            self.drain(&mut state);
        } else {
            self.work_available.notify_one();
        }
    }

    /// Writes all that is queued, and returns whether the side is still open.
    pub fn flush(&self) -> bool {
        let mut state = self.state.lock();
        self.drain(&mut state);
        !matches!(state.sink, Sink::Closed)
    }

    fn drain(&self, state: &mut MutexGuard<'_, State>) {
        self.write_finished.wait_while(state, |state| matches!(state.sink, Sink::Writing));
        if state.queued.is_empty() {
            return;
        }
        let spare = mem::take(&mut state.spare);
        let mut lines = mem::replace(&mut state.queued, spare);
        state.backlog = 0;
        state.sink = match mem::replace(&mut state.sink, Sink::Writing) {
            Sink::Idle(mut sink) => MutexGuard::unlocked(state, || sink.write_all(&lines))
                .inspect_err(
                    |error| tracing::debug!(%error, "closing the output after a failed write"),
                )
                .map_or(Sink::Closed, |()| Sink::Idle(sink)),
            Sink::Writing | Sink::Closed => Sink::Closed,
        };
        lines.clear();
        lines.shrink_to(RETAINED_CAPACITY);
        state.spare = lines;
        self.write_finished.notify_all();
    }

    /// The writer thread. It returns when the side is closed.
    pub fn run_writer(&self) {
        let mut state = self.state.lock();
        while !matches!(state.sink, Sink::Closed) {
            if state.backlog == 0 {
                self.work_available.wait(&mut state);
            } else {
                self.drain(&mut state);
            }
        }
    }

    pub fn wait_for_capacity(&self) {
        self.write_finished.wait_while(&mut self.state.lock(), |state| {
            state.backlog > MAX_BACKLOG_BYTES && !matches!(state.sink, Sink::Closed)
        });
    }

    pub fn has_backlog(&self) -> bool {
        self.state.lock().backlog > 0
    }

    pub fn is_writing(&self) -> bool {
        matches!(self.state.lock().sink, Sink::Writing)
    }

    /// Writes what is queued, and ends the side's input.
    pub fn close(&self) {
        let mut state = self.state.lock();
        self.drain(&mut state);
        state.sink = Sink::Closed;
        self.work_available.notify_one();
    }
}
