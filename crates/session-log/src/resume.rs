//! How a writer takes over a session, and closes what the last one left open.

use std::time::Duration;

use approval_core::{EndReason, HolderStatus, Session};

use crate::Error;

/// How to take over a session that exists.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Resume {
    /// How long to wait for its present writer to close it. By default, not at all.
    pub wait: Duration,
    /// What to do with a turn that the last writer left open.
    pub open_turn: OpenTurn,
}

/// What becomes of a turn that the last writer left open.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OpenTurn {
    /// Its pending requests are cancelled, and it ends as interrupted.
    #[default]
    Interrupt,
    /// It stays open, for hosts that write one turn from several short processes. A request whose
    /// holder has exited is cancelled. If the last writer crashed while it had the log locked, and
    /// no other process holds a request, the turn is interrupted all the same.
    Keep,
}

impl Resume {
    /// For a short process that shares a session with others: waits its turn, and keeps an open turn.
    pub fn shared(wait: Duration) -> Self {
        Self { wait, open_turn: OpenTurn::Keep }
    }

    /// Closes what the last writer left open. A store calls this on each session that it resumes,
    /// with `torn` set if it had to drop a partly written event.
    pub fn recover(self, session: Session, torn: bool) -> Result<Session, Error> {
        let holders = session.list_holders()?;
        let mut statuses = holders.iter().map(|(_, status)| *status);
        let has_crashed =
            torn || statuses.clone().any(|status| status == HolderStatus::Unregistered);
        let is_in_use = statuses.any(HolderStatus::is_active);
        if self.open_turn == OpenTurn::Interrupt || has_crashed && !is_in_use {
            session.end_turn(EndReason::Interrupted)?;
        } else {
            let abandoned = holders.into_iter().filter(|(_, status)| !status.is_active());
            session.cancel_abandoned(abandoned.map(|(id, _)| id))?;
        }
        Ok(session)
    }
}
