//! What differs between operating systems.

#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::{fs::Metadata, path::Path, time::Duration};

/// Whether agents run commands with bash, zsh or sh. The screen models no other shell.
pub(crate) const HAS_POSIX_SHELL: bool = cfg!(unix);

/// Whether a link such as `/proc/self/cwd` has another target in the agent's process than in ours.
pub(crate) fn link_depends_on_process(link: &Path) -> bool {
    link.starts_with("/proc") || link.parent() == Some(Path::new("/dev"))
}

/// Whether a file has more than one hard link. Only Unix reports it.
pub(crate) fn is_hard_linked(metadata: &Metadata) -> bool {
    cfg_select! {
        unix => metadata.nlink() > 1,
        _ => false,
    }
}

pub(crate) fn is_executable(metadata: &Metadata) -> bool {
    cfg_select! {
        unix => metadata.is_file() && metadata.mode() & 0o111 != 0,
        _ => metadata.is_file(),
    }
}

/// A file's ctime and mtime since the Unix epoch.
pub(crate) fn get_timestamps(metadata: &Metadata) -> Option<[Duration; 2]> {
    let to_duration = |seconds: i64, nanoseconds: i64| {
        Some(Duration::new(seconds.try_into().ok()?, nanoseconds.try_into().ok()?))
    };
    cfg_select! {
        unix => Some([
            to_duration(metadata.ctime(), metadata.ctime_nsec())?,
            to_duration(metadata.mtime(), metadata.mtime_nsec())?,
        ]),
        _ => None,
    }
}
