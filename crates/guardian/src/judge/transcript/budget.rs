//! The size limits of the transcript.

use serde::{Deserialize, Serialize};

pub(super) const KIB: usize = 1024;
/// Maximum size of all entries together.
pub(super) const MAX_TOTAL_BYTES: usize = 100 * KIB;

/// Each kind of entry has its own budget, so that many of one kind cannot evict another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum BudgetCategory {
    /// What the person wrote, pasted, chose or rejected.
    User,
    /// What gives their words a meaning: the questions that they answered, and their approvals.
    Context,
    /// What the agent said and did.
    Agent,
    /// What tools and files returned.
    Output,
}

impl BudgetCategory {
    pub const ALL: [Self; 4] = [Self::User, Self::Context, Self::Agent, Self::Output];

    pub const fn capacity(self) -> usize {
        match self {
            Self::User => 65 * KIB,
            Self::Context => 24 * KIB,
            Self::Agent | Self::Output => 32 * KIB,
        }
    }

    /// The size to which a trim reduces it.
    pub const fn trimmed_size(self) -> usize {
        match self {
            Self::User => 32 * KIB,
            Self::Context => 10 * KIB,
            Self::Agent | Self::Output => 4 * KIB,
        }
    }
}
