//! Process groups that are killed on drop.

use std::{io, process::Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

/// Kills a process group on drop.
#[derive(Debug)]
pub struct GroupGuard(pub Pid);

impl GroupGuard {
    pub fn send_signal(&self, signal: Signal) {
        if let Err(error) = kill_process_group(self.0, signal) {
            tracing::trace!(%error, ?signal, "the process group has already ended");
        }
    }
}

impl Drop for GroupGuard {
    fn drop(&mut self) {
        self.send_signal(Signal::KILL);
    }
}

/// A process group that is killed on drop, and also when this process dies in any way.
#[derive(Debug)]
pub struct ProcessGroup {
    _guard: GroupGuard,
    /// The group's leader. It waits for the end of a pipe that only this process holds.
    _watchdog: Child,
}

impl ProcessGroup {
    /// Starts `command` in a new group.
    pub fn spawn(command: &mut Command) -> io::Result<(Self, Child)> {
        let watchdog = Command::new("/bin/sh")
            .args(["-c", "read line; kill -s KILL 0"])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let id = watchdog.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let id = id.ok_or(io::ErrorKind::NotFound)?;
        let group = Self { _guard: GroupGuard(id), _watchdog: watchdog };
        let child = command.process_group(id.as_raw_pid()).spawn()?;
        Ok((group, child))
    }
}
