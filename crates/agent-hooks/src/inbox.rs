//! Waits for the panel or the approver to answer a pending request.

use std::{os::unix::process::parent_id, time::Duration};

use approval_core::{Decision, RequestId, Session};
use approval_inbox::{Inbox, WaitingRequest};
use tokio::{runtime, time::sleep};

use crate::error::HookError;

/// Interval between checks of the log, the host's prompt and the parent process.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The state of the host's own prompt during a wait.
#[derive(Clone, Copy)]
pub enum HostPrompt<'a> {
    /// It is on screen, until `has_closed` returns true.
    Open { has_closed: &'a dyn Fn() -> bool },
    /// The host shows none until the hook exits.
    NotOpen,
}

pub enum WaitResult {
    Answer(Decision),
    /// The inbox gave up, the host's prompt closed, or another process decided the request.
    NoAnswer,
    /// The hook got a termination signal.
    Signalled,
    /// The host exited.
    Orphaned,
}

/// Releases the session's log, and blocks until the wait ends. It logs nothing.
pub fn wait_for_inbox(
    inbox: &Inbox,
    session: &Session,
    request: WaitingRequest,
    prompt: HostPrompt<'_>,
) -> Result<WaitResult, HookError> {
    session.release();
    let id = request.id.clone();
    let answer = async {
        match prompt {
            HostPrompt::Open { has_closed } => {
                let decision = inbox.wait_for_answer(request).await;
                // The person may have answered in the terminal since the last poll.
                if has_closed() { None } else { Some(decision) }
            }
            HostPrompt::NotOpen => inbox.wait_without_prompt(request).await,
        }
    };
    let runtime = runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(HookError::Runtime)?.block_on(async {
        tokio::select! {
            biased;
            signal = process_group::wait_for_shutdown_signal() => {
                signal.map(|()| WaitResult::Signalled).map_err(HookError::Runtime)
            }
            result = wait_for_withdrawal(session, &id, prompt) => result,
            answer = answer => Ok(answer.map_or(WaitResult::NoAnswer, WaitResult::Answer)),
        }
    })
}

async fn wait_for_withdrawal(
    session: &Session,
    id: &RequestId,
    prompt: HostPrompt<'_>,
) -> Result<WaitResult, HookError> {
    let host_pid = parent_id();
    loop {
        sleep(POLL_INTERVAL).await;
        if parent_id() != host_pid {
            return Ok(WaitResult::Orphaned);
        }
        session.refresh()?;
        let is_decided = !session.with_state(|state| state.pending().contains(id));
        if is_decided || matches!(prompt, HostPrompt::Open { has_closed } if has_closed()) {
            return Ok(WaitResult::NoAnswer);
        }
    }
}
