//! A child that receives this process's signals, and whose exit code becomes this process's.

use std::{
    ffi::OsString,
    io, mem,
    os::unix::process::CommandExt,
    pin::pin,
    process::{Child, ChildStdin, ChildStdout, Command},
    time::Duration,
};

use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};
use tokio::time::{self, Instant};

use crate::{group::GroupGuard, signals::SignalListener};

/// Sent on to the child's whole group. They start the grace period.
const TERMINATION_SIGNALS: [Signal; 4] = [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT];
/// Sent on to the child alone.
const USER_SIGNALS: [Signal; 2] = [Signal::USR1, Signal::USR2];

/// A child could not be started or supervised.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// Its program did not start.
    #[error("cannot start {program:?}: {source}")]
    Spawn {
        /// The program.
        program: OsString,
        /// The system's error.
        source: io::Error,
    },
    /// The system refused a signal handler or a file descriptor.
    #[error("cannot supervise the child: {0}")]
    System(#[from] io::Error),
}

/// A child in a process group of its own, which is killed when the child exits or this is dropped.
#[derive(Debug)]
pub struct SupervisedChild {
    child: Child,
    pid: Pid,
    /// `None` once the group is killed: its id may then be reused.
    group: Option<GroupGuard>,
    signals: SignalListener,
    grace_period: Duration,
    /// Whether this process has no other children than this one and its orphans.
    pub(crate) reaps_orphans: bool,
    was_signalled: bool,
}

impl SupervisedChild {
    /// Starts `command`. `grace_period` is the time between a termination signal and SIGKILL.
    pub fn spawn(command: &mut Command, grace_period: Duration) -> Result<Self, StartError> {
        // Listening first leaves no moment in which a signal would end this process alone.
        let signals = TERMINATION_SIGNALS.into_iter().chain(USER_SIGNALS).chain([Signal::CHILD]);
        let signals = SignalListener::new(signals)?;
        let child = command.process_group(0).spawn().map_err(|source| StartError::Spawn {
            program: command.get_program().to_owned(),
            source,
        })?;
        let pid = Pid::from_child(&child);
        let group = Some(GroupGuard(pid));
        Ok(Self {
            child,
            pid,
            group,
            signals,
            grace_period,
            reaps_orphans: false,
            was_signalled: false,
        })
    }

    /// The child's stdin and stdout, which must both be piped.
    pub fn take_pipes(&mut self) -> io::Result<(ChildStdin, ChildStdout)> {
        let pipes = self.child.stdin.take().zip(self.child.stdout.take());
        pipes.ok_or_else(|| io::Error::other("the child's stdin and stdout are not piped"))
    }

    /// Passes signals on until the child exits, and returns its exit code as a shell would.
    ///
    /// When `shutdown` completes the child gets SIGTERM, and ending by that counts as success.
    pub async fn wait_for_exit(&mut self, shutdown: impl Future<Output = ()>) -> io::Result<u8> {
        let mut shutdown = pin!(shutdown);
        let (mut has_shut_down, mut is_exit_requested, mut deadline) = (false, false, None);
        let status = loop {
            if let Some(status) = self.reap_child()? {
                break status;
            }
            let signal = tokio::select! {
                signal = self.signals.receive_signal() => signal,
                () = &mut shutdown, if !has_shut_down => {
                    (has_shut_down, is_exit_requested) = (true, !self.was_signalled);
                    Signal::TERM
                }
                () = time::sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                    deadline = None;
                    Signal::KILL
                }
            };
            self.forward_signal(signal);
            if TERMINATION_SIGNALS.contains(&signal) && !mem::replace(&mut self.was_signalled, true)
            {
                deadline = Some(Instant::now() + self.grace_period);
            }
        };
        self.group = None;
        let signal_code = status.terminating_signal().map(|signal| 128 + signal);
        let code = status.exit_status().or(signal_code).unwrap_or(1);
        let was_terminated =
            [Signal::TERM, Signal::KILL].iter().any(|signal| code == 128 + signal.as_raw());
        Ok(if is_exit_requested && was_terminated { 0 } else { code as u8 })
    }

    /// Whether the child was sent a termination signal.
    pub fn was_signalled(&self) -> bool {
        self.was_signalled
    }

    /// Completes when this process next receives a termination signal.
    pub async fn wait_for_termination_signal(&mut self) {
        while !TERMINATION_SIGNALS.contains(&self.signals.receive_signal().await) {}
    }

    fn forward_signal(&self, signal: Signal) {
        if USER_SIGNALS.contains(&signal) {
            if let Err(error) = process::kill_process(self.pid, signal) {
                tracing::debug!(%error, ?signal, "cannot signal the child");
            }
        } else if let Some(group) = self.group.as_ref().filter(|_| signal != Signal::CHILD) {
            group.send_signal(signal);
        }
    }

    fn reap_child(&self) -> io::Result<Option<WaitStatus>> {
        loop {
            let exited = if self.reaps_orphans {
                process::wait(WaitOptions::NOHANG)
            } else {
                process::waitpid(Some(self.pid), WaitOptions::NOHANG)
            };
            match exited? {
                Some((pid, _)) if pid != self.pid => {}
                exited => return Ok(exited.map(|(_, status)| status)),
            }
        }
    }
}
