//! Reads other processes' arguments and parents.

use std::{io, iter, os::unix::process::parent_id};

use crate::{context::HookContext, transcript::trace_error};

/// The command lines of this process's ancestors, nearest first.
pub fn list_ancestor_arguments() -> impl Iterator<Item = Vec<String>> {
    let ancestors = iter::successors(Some(parent_id()), |pid| trace_error(read_parent_id(*pid))?);
    ancestors.take_while(|pid| *pid > 0).filter_map(|pid| trace_error(read_arguments(pid)))
}

/// Whether a hook may leave a rejection to the proxy. Any program can set the proxy's variable, and a
/// user can start any process under its name, which must not lift the managed layer.
pub fn can_rely_on_proxy(context: &HookContext) -> bool {
    !context.settings.has_managed_file() && has_proxy_ancestor()
}

/// Whether this process descends from `countersign proxy`, under whatever name it is installed.
pub fn has_proxy_ancestor() -> bool {
    list_ancestor_arguments().any(|arguments| {
        let subcommand = arguments.iter().skip(1).find(|word| !word.starts_with('-'));
        subcommand.is_some_and(|word| word == "proxy")
    })
}

#[cfg(target_os = "linux")]
pub fn read_arguments(pid: u32) -> io::Result<Vec<String>> {
    let bytes = std::fs::read(format!("/proc/{pid}/cmdline"))?;
    Ok(String::from_utf8_lossy(&bytes).split('\0').map(str::to_owned).collect())
}

#[cfg(target_os = "linux")]
fn read_parent_id(pid: u32) -> io::Result<Option<u32>> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status"))?;
    Ok(status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok()))
}

/// `ps` joins the arguments with spaces, so one that has a space is split.
#[cfg(not(target_os = "linux"))]
pub fn read_arguments(pid: u32) -> io::Result<Vec<String>> {
    Ok(run_ps(pid, "args=")?.split_whitespace().map(str::to_owned).collect())
}

#[cfg(not(target_os = "linux"))]
fn read_parent_id(pid: u32) -> io::Result<Option<u32>> {
    Ok(run_ps(pid, "ppid=")?.trim().parse().ok())
}

#[cfg(not(target_os = "linux"))]
fn run_ps(pid: u32, column: &str) -> io::Result<String> {
    let mut command = std::process::Command::new("/bin/ps");
    let output = command.args(["-ww", "-o", column, "-p", &pid.to_string()]).output()?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
