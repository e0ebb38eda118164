//! A one-way signal that works on any async runtime.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

/// Withdraws a request. Its clones share one state, and once fired it stays fired.
#[derive(Debug, Clone, Default)]
pub struct AbortSignal(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    fired: AtomicBool,
    waiters: event_listener::Event,
}

impl AbortSignal {
    /// A signal that has not fired.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fires the signal.
    pub fn abort(&self) {
        self.0.fired.store(true, Ordering::SeqCst);
        self.0.waiters.notify(usize::MAX);
    }

    /// Whether it has fired.
    pub fn is_aborted(&self) -> bool {
        self.0.fired.load(Ordering::SeqCst)
    }

    /// Completes once it has fired.
    pub async fn aborted(&self) {
        // The listener is registered before the check, so no notification is missed.
        let fired = self.0.waiters.listen();
        if !self.is_aborted() {
            fired.await;
        }
    }
}
