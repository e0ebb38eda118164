//! Tells a zstd file that was cut short from one that only looks so.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
};

use zstd::zstd_safe::{BLOCKSIZE_MAX, find_frame_compressed_size};

/// Whether the file, which was `len` bytes long when reading began, ends in a whole frame.
///
/// A corrupt length can make one block swallow the frames after it. The decoder then reports the
/// same as for a write that was cut short, and those frames could hold a switch to `never`.
pub(super) fn ends_in_complete_frame(path: &Path, len: u64, magic: &[u8]) -> io::Result<bool> {
    if len == 0 {
        // A pipe, which cannot be read again.
        return Ok(false);
    }
    let mut file = File::open(path)?;
    let start = file.seek(SeekFrom::Start(len.saturating_sub(BLOCKSIZE_MAX.into())))?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail)?;
    let is_last_frame = |at: usize| {
        find_frame_compressed_size(&tail[at..]).is_ok_and(|size| at + size == tail.len())
    };
    // If the file has grown, a writer was in the middle of its last frame.
    Ok(start + tail.len() as u64 == len
        && memchr::memmem::find_iter(&tail, magic).any(is_last_frame))
}
