//! A mutex without poisoning.

use std::sync::{self, MutexGuard, PoisonError};

/// A caller's closure may panic under a lock. No invariant is broken at those points, so the
/// session stays usable.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(sync::Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
