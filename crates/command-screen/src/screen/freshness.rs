//! Whether the file system will still be as the screen sees it when a later part of the command runs.
//!
//! A part that only an `allow` rule covers may create a link, or change git's configuration, before a
//! later part reads it.

use std::cell::Cell;

use super::failure::{Proof, ProofFailure};

/// What a part of a command may change. Each variant includes the previous ones.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effect {
    #[default]
    Nothing,
    /// Git's index, references and objects.
    GitState,
    Files,
}

#[derive(Default)]
pub(super) struct Freshness {
    /// How many times the proof has relied on the current files.
    read_count: Cell<usize>,
    effect: Cell<Effect>,
    is_suspended: Cell<bool>,
}

impl Freshness {
    /// Must precede every access to the file system.
    pub fn record_read(&self) -> Proof {
        self.read_count.update(|count| count + usize::from(!self.is_suspended.get()));
        self.require_unaffected_by(Effect::Files)
    }

    /// Fails if an earlier part may have had `effect`.
    pub fn require_unaffected_by(&self, effect: Effect) -> Proof {
        if self.effect.get() >= effect && !self.is_suspended.get() {
            return Err(ProofFailure::new(
                "it depends on files that an allowed part may change first",
            ));
        }
        Ok(())
    }

    pub fn read_count(&self) -> usize {
        self.read_count.get()
    }

    pub fn effect(&self) -> Effect {
        self.effect.get()
    }

    pub fn record_effect(&self, effect: Effect) {
        self.effect.update(|previous| previous.max(effect));
    }

    /// Calls `inspect` without checking or counting its reads, for a part whose approval rests on a rule.
    pub fn suspend_during<T>(&self, inspect: impl FnOnce() -> T) -> T {
        let was_suspended = self.is_suspended.replace(true);
        let result = inspect();
        self.is_suspended.set(was_suspended);
        result
    }

    /// Starts the proof of another way in which the whole command might run.
    pub fn reset(&self) {
        self.effect.set(Effect::Nothing);
    }
}
