//! Unix-specific handling of the standard streams.

use std::{fs::File, io, os::fd::AsFd, time::Duration};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Waits up to `timeout` for the reader of standard output to close it, and returns whether it did.
/// A program that has nothing to write would otherwise not detect that.
pub fn wait_for_stdout_close(timeout: Duration) -> bool {
    let stdout = io::stdout();
    let mut descriptors = [PollFd::new(&stdout, PollFlags::HUP)];
    let ready = poll(&mut descriptors, Timespec::try_from(timeout).ok().as_ref());
    let is_closed = descriptors[0].revents().intersects(PollFlags::ERR | PollFlags::HUP);
    if !is_closed && ready != Ok(0) {
        // Some systems cannot poll a terminal, and return immediately.
        std::thread::sleep(timeout);
    }
    is_closed
}

/// Standard input and output, without the standard library's locks and line buffering.
pub fn open_unbuffered_stdio() -> io::Result<(File, File)> {
    Ok((
        io::stdin().as_fd().try_clone_to_owned()?.into(),
        io::stdout().as_fd().try_clone_to_owned()?.into(),
    ))
}
