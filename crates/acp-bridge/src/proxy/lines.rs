//! Splits a byte stream into runs of whole lines, without copying them.

use std::io::{ErrorKind, Read};

use memchr::{memchr, memrchr};

const READ_BYTES: usize = 128 << 10;
/// How much of a line that is too long is kept, to find its id.
const HEAD_BYTES: usize = 1 << 10;

#[derive(Debug, PartialEq, Eq)]
pub enum Input<'a> {
    /// One or more lines. Only the stream's last may lack its line feed.
    Lines(&'a [u8]),
    /// The start of a line that is past the limit. The rest of it is skipped.
    TooLong(&'a [u8]),
}

/// Reads `source` to its end. `limit` does not count the line feed, and is more than one read.
pub fn read_lines(mut source: impl Read, limit: usize, mut callback: impl FnMut(Input<'_>)) {
    let (mut buffer, mut filled, mut skipping) = (vec![0; READ_BYTES], 0, false);
    loop {
        if buffer.len() - filled < READ_BYTES / 2 {
            buffer.resize(filled + READ_BYTES, 0);
        }
        // A read stops just past the limit, so that no longer line is ever whole.
        let read_limit = buffer.len().min(limit + 1);
        let mut unscanned = filled;
        filled += match source.read(&mut buffer[filled..read_limit]) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Ok(0) => break,
            Err(error) => {
                tracing::warn!(%error, "treating a failed read as the end of the input");
                break;
            }
            Ok(count) => count,
        };
        if skipping {
            let end = memchr(b'\n', &buffer[..filled]);
            let skipped = end.map_or(filled, |end| end + 1);
            buffer.copy_within(skipped..filled, 0);
            (filled, unscanned, skipping) = (filled - skipped, 0, end.is_none());
        }
        let used = match memrchr(b'\n', &buffer[unscanned..filled]) {
            Some(last) => {
                callback(Input::Lines(&buffer[..=unscanned + last]));
                unscanned + last + 1
            }
            None if filled > limit => {
                callback(Input::TooLong(&buffer[..HEAD_BYTES]));
                skipping = true;
                filled
            }
            None => continue,
        };
        buffer.copy_within(used..filled, 0);
        filled -= used;
        if buffer.len() > 8 * READ_BYTES {
            buffer.truncate(filled + READ_BYTES);
            buffer.shrink_to_fit();
        }
    }
    if filled > 0 {
        callback(Input::Lines(&buffer[..filled]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_at_the_limit_passes_and_a_longer_one_is_skipped_whole() {
        let limit = 10 * READ_BYTES;
        let [fits, over, far_over] = [limit, limit + 1, 3 * limit].map(|length| "x".repeat(length));
        let (mut passed, mut refused) = (Vec::new(), 0);
        read_lines(
            format!("a\r\n{fits}\n{over}\nb\n{far_over}\n\nlast").as_bytes(),
            limit,
            |input| match input {
                Input::Lines(lines) => passed.extend_from_slice(lines),
                Input::TooLong(_) => refused += 1,
            },
        );
        assert!(passed == format!("a\r\n{fits}\nb\n\nlast").as_bytes());
        assert_eq!(refused, 2);
    }
}
