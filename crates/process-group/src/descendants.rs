//! An intermediate process that ends a child and all of its descendants.

use std::{
    fs::{self, File},
    io,
    os::unix::process::parent_id,
    process::Command,
    time::Duration,
};

use rustix::process::{self, Pid, Signal, WaitOptions};
use tokio::time;

use crate::supervisor::{StartError, SupervisedChild};

const SIGTERM_GRACE_PERIOD: Duration = Duration::from_secs(2);
const PARENT_POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Runs `command`, and ends it and all that it started once it exits or the process `parent_pid`
/// dies, even by SIGKILL. Returns the code to exit with.
///
/// The child gets this process's stdin, stdout and signals. On Linux, processes that leave its group
/// are ended too. This process must start no others.
pub async fn supervise_descendants(
    mut command: Command,
    parent_pid: u32,
) -> Result<u8, StartError> {
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid())).map_err(io::Error::from)?;
    let mut child = SupervisedChild::spawn(&mut command, SIGTERM_GRACE_PERIOD)?;
    child.reaps_orphans = true;
    // This process's copies would hide from the parent that the child has closed its own.
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)
        .and_then(|()| rustix::stdio::dup2_stdout(&null))
        .map_err(io::Error::from)?;

    let orphaned = async {
        while parent_id() == parent_pid {
            time::sleep(PARENT_POLL_INTERVAL).await;
        }
    };
    let code = child.wait_for_exit(orphaned).await?;
    // The children of each killed process are reparented to this one.
    let kill_child = |pid: &Pid| process::kill_process(*pid, Signal::KILL).is_ok();
    while list_children().into_iter().filter(kill_child).count() > 0 {
        if let Err(error) = process::wait(WaitOptions::empty()) {
            tracing::debug!(%error, "cannot wait for a killed descendant");
        }
    }
    Ok(code)
}

/// This process's children, according to `/proc`.
fn list_children() -> Vec<Pid> {
    // Most children leave no orphans, and then there is no need to scan every process.
    if process::wait(WaitOptions::NOHANG).is_err() {
        return Vec::new();
    }
    let own_pid = std::process::id().to_string();
    let parse_child = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The program's name comes first, in parentheses, and may contain any byte.
        let parent_pid =
            stat.rsplit(|byte| *byte == b')').next()?.split(|byte| *byte == b' ').nth(2)?;
        (parent_pid == own_pid.as_bytes()).then_some(pid)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(parse_child).collect()
}
