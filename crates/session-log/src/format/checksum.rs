//! The running checksum that ties each line to all those before it.

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use crate::Corruption;

const OPENING: &[u8] = br#","sum":""#;
const CLOSING: &[u8] = br#""}"#;
const DIGITS: usize = 16;
const SUFFIX: usize = OPENING.len() + DIGITS + CLOSING.len();

/// The XXH3-64 of a line's body, seeded with the line before's checksum. The body is everything
/// before `,"sum":`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Checksum(pub u64);

impl Checksum {
    /// What comes before a file's first line.
    pub const START: Self = Self(0);

    /// How many bytes [`seal`](Self::seal) adds to a line.
    pub const SEAL_BYTES: u64 = SUFFIX as u64 + 1;

    /// Ends the line whose body is `out[start..]`, and returns its checksum.
    pub fn seal(self, out: &mut Vec<u8>, start: usize) -> Self {
        let sum = self.compute_next(&out[start..]);
        out.extend_from_slice(&sum.format_suffix());
        out.push(b'\n');
        sum
    }

    /// Checks that `line` was written after the line that has this checksum, and returns its own.
    pub fn check(self, line: &[u8]) -> Result<Self, Corruption> {
        let sum = self.compute_next(Self::get_body(line));
        if line.trim_ascii_end().ends_with(&sum.format_suffix()) {
            Ok(sum)
        } else {
            Err(Corruption::Checksum)
        }
    }

    /// Whether `end` is just what [`seal`](Self::seal) added to a line with this checksum.
    pub fn is_seal(self, end: &[u8]) -> bool {
        end.strip_suffix(b"\n") == Some(&self.format_suffix())
    }

    /// The part of a line that its checksum covers.
    pub fn get_body(line: &[u8]) -> &[u8] {
        let line = line.trim_ascii();
        &line[..line.len().saturating_sub(SUFFIX)]
    }

    fn compute_next(self, body: &[u8]) -> Self {
        Self(XxHash3_64::oneshot_with_seed(self.0, body))
    }

    fn format_suffix(self) -> [u8; SUFFIX] {
        let mut suffix = [0; SUFFIX];
        let (opening, rest) = suffix.split_at_mut(OPENING.len());
        let (digits, closing) = rest.split_at_mut(DIGITS);
        opening.copy_from_slice(OPENING);
        for (index, digit) in digits.iter_mut().rev().enumerate() {
            *digit = b"0123456789abcdef"[(self.0 >> (4 * index)) as usize & 0xf];
        }
        closing.copy_from_slice(CLOSING);
        suffix
    }
}
