//! The override chain, written once for every per-session setting.

use serde::{Deserialize, Serialize};

use crate::{Origin, Resolved};

/// One setting's baseline, and the last switch that counts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Chain<T> {
    baseline: Option<T>,
    switch: Option<Resolved<T>>,
}

impl<T: Copy> Chain<T> {
    pub fn new(baseline: Option<T>) -> Self {
        Self { baseline, switch: None }
    }

    pub fn has_baseline(&self) -> bool {
        self.baseline.is_some()
    }

    /// A baseline is at least as new as the seed, so it outranks the seed's switches.
    pub fn apply_switch(&mut self, value: T, is_own: bool, origin: Origin) {
        if is_own {
            self.switch = Some(Resolved { value, origin });
        } else if self.baseline.is_none() {
            self.switch = Some(Resolved { value, origin: Origin::Seed });
        }
    }

    /// The override. It never includes a default.
    pub fn get_override(&self) -> Option<Resolved<T>> {
        self.switch.or(self.baseline.map(|value| Resolved { value, origin: Origin::Delegation }))
    }

    pub fn resolve(&self, default: T) -> Resolved<T> {
        self.get_override().unwrap_or(Resolved { value: default, origin: Origin::Default })
    }
}
