//! Scans the contents that an action would print for credentials.

use std::{
    fs::{File, Metadata},
    io::{Read, Seek, SeekFrom},
    path::Path,
};

use memchr::memmem;

use super::{
    failure::{FailureKind, Proof, ProofFailure},
    scan_budget::{ScanBudget, ScanError},
    scope::Scope,
};
use crate::{
    paths::{FileKind, ResolvedPath, is_shared_by_tool},
    platform,
};

/// Maximum size of a named file that is scanned to its end.
const MAX_NAMED_FILE_BYTES: u64 = 16 << 20;
/// How much of a larger file is scanned for `head` and `tail`.
const WINDOW_BYTES: u64 = 1 << 20;
const CHUNK_BYTES: usize = 256 << 10;
/// Consecutive chunks overlap, so that no credential is split.
const OVERLAP_BYTES: usize = 8 << 10;
/// `grep`, `rg`, `diff` and git all treat a file as binary if this prefix has a zero byte.
const BINARY_PREFIX_BYTES: usize = 4000;

/// How much of a named file a program prints.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// Only a count, a checksum or a type.
    Nothing,
    FirstLines(usize),
    LastLines(usize),
    FirstBytes(u64),
    LastBytes(u64),
    All,
}

/// Which files a search prints from.
#[derive(Debug, Clone, Default)]
pub(super) struct ContentFilter {
    /// Lower-case strings, one of which every match contains. Empty if any file may match.
    needles: Vec<String>,
    pub skips_binary: bool,
}

impl ContentFilter {
    pub const TEXT_FILES: Self = Self { needles: Vec::new(), skips_binary: true };

    /// The filter for `patterns` in any of the regular expression syntaxes of `grep`, `rg` and git.
    pub fn for_patterns<'a>(patterns: impl Iterator<Item = &'a str>, skips_binary: bool) -> Self {
        // Every top-level alternative starts at one of these splits, whichever syntax applies.
        let alternatives = patterns.flat_map(|pattern| {
            let has_inline_flags = pattern.contains("(?");
            (if has_inline_flags { "" } else { pattern }).split(['|', '\n'])
        });
        let needles: Option<_> = alternatives.map(extract_literal_prefix).collect();
        Self { needles: needles.unwrap_or_default(), skips_binary }
    }

    fn may_match(&self, content: &[u8]) -> bool {
        self.needles.is_empty() || {
            let lowercase = content.to_ascii_lowercase();
            self.needles.iter().any(|needle| memmem::find(&lowercase, needle.as_bytes()).is_some())
        }
    }
}

/// Text that every match of the regular expression `alternative` contains, in lower case.
fn extract_literal_prefix(alternative: &str) -> Option<String> {
    let is_literal = |c: char| c.is_ascii_alphanumeric() || " _-:/\"=,".contains(c);
    let text = alternative.strip_prefix('^').unwrap_or(alternative);
    let rest = text.trim_start_matches(is_literal);
    // A quantifier may make the last character optional.
    let may_be_quantified =
        rest.trim_start_matches('\\').starts_with(['*', '?', '+', '{', 'E', 'Q']);
    let length = (text.len() - rest.len()).checked_sub(may_be_quantified.into())?;
    (length > 0).then(|| text[..length].to_ascii_lowercase())
}

impl ScanError {
    pub fn into_failure(self, scope: &Scope, path: &Path) -> ProofFailure {
        match self {
            Self::Io(error) => scope.fail_on_io(path, &error),
            Self::BudgetExceeded => {
                ProofFailure::new(self.to_string()).with_kind(FailureKind::Secret)
            }
            _ => scope.fail_at(path, self).with_kind(FailureKind::Secret),
        }
    }
}

/// Proves that the `extent` of a named `file` holds no credential.
pub(super) fn scan_named_file(scope: &Scope, file: &ResolvedPath, extent: Extent) -> Proof {
    let FileKind::File { size: size @ 1.., .. } = file.kind else { return Ok(()) };
    let path = file.path.as_path();
    let scan = |reader: &mut dyn Read, size| {
        scan_content(reader, size, &ContentFilter::default(), &scope.scan_budget)
            .map_err(|error| error.into_failure(scope, path))
    };
    let is_window_enough = |window: &[u8]| match extent {
        Extent::FirstLines(count) | Extent::LastLines(count) => {
            memchr::memchr_iter(b'\n', window).count() > count
        }
        Extent::FirstBytes(count) | Extent::LastBytes(count) => count <= WINDOW_BYTES / 2,
        Extent::Nothing | Extent::All => false,
    };
    if extent == Extent::Nothing || !scope.checks_contents {
        return Ok(());
    }
    if extent != Extent::All && size > WINDOW_BYTES {
        let is_last = matches!(extent, Extent::LastLines(_) | Extent::LastBytes(_));
        let mut window = Vec::new();
        let mut reader = open_file(scope, path)?;
        reader
            .seek(SeekFrom::Start(if is_last { size - WINDOW_BYTES } else { 0 }))
            .and_then(|_| reader.take(WINDOW_BYTES).read_to_end(&mut window))
            .map_err(|error| scope.fail_on_io(path, &error))?;
        if is_window_enough(&window) {
            return scan(&mut window.as_slice(), WINDOW_BYTES);
        }
    }
    if size > MAX_NAMED_FILE_BYTES {
        let reason = format_args!(
            "is over {} MiB, too large to scan for secrets",
            MAX_NAMED_FILE_BYTES >> 20
        );
        return Err(scope.fail_at(path, reason).with_kind(FailureKind::Secret));
    }
    scan(&mut open_file(scope, path)?, size)
}

/// Checks that a search prints no credential from the file at `path`, which has `metadata`.
pub(super) fn scan_searched_file(
    path: &Path,
    metadata: &Metadata,
    filter: &ContentFilter,
    budget: &ScanBudget,
) -> Result<(), ScanError> {
    if !metadata.is_file() || metadata.len() == 0 {
        return Ok(());
    }
    let file = File::open(path)?;
    if !platform::is_hard_linked(metadata) || is_shared_by_tool(path) {
        return scan_content(file, metadata.len(), filter, budget);
    }
    // Build tools hard-link their binaries, from which a search prints nothing.
    let mut prefix = Vec::with_capacity(BINARY_PREFIX_BYTES);
    file.take(BINARY_PREFIX_BYTES as u64).read_to_end(&mut prefix)?;
    if filter.skips_binary && is_binary(&prefix) { Ok(()) } else { Err(ScanError::HardLinked) }
}

fn open_file(scope: &Scope, path: &Path) -> Proof<File> {
    File::open(path).map_err(|error| scope.fail_on_io(path, &error))
}

/// Checks that the `size` bytes of `reader` hold no credential, or do not pass `filter`.
pub(super) fn scan_content(
    reader: impl Read,
    size: u64,
    filter: &ContentFilter,
    budget: &ScanBudget,
) -> Result<(), ScanError> {
    // With a known size, a small file takes one read.
    let mut reader = reader.take(size);
    let mut chunk = Vec::with_capacity(size.min((CHUNK_BYTES + OVERLAP_BYTES) as u64) as usize);
    let (mut is_first, mut is_wide, mut may_match, mut has_secret) = (true, false, false, false);
    loop {
        let mut length = 0;
        if is_first && filter.skips_binary && size > CHUNK_BYTES as u64 {
            length = reader.by_ref().take(BINARY_PREFIX_BYTES as u64).read_to_end(&mut chunk)?;
        }
        // The rest of a large binary file's first chunk is not read.
        if !is_binary(&chunk[..length]) {
            length +=
                reader.by_ref().take((CHUNK_BYTES - length) as u64).read_to_end(&mut chunk)?;
        }
        budget.charge_bytes(length as u64)?;
        if is_first && filter.skips_binary && is_binary(&chunk) {
            return Ok(());
        }
        is_wide |= is_first && has_utf16_bom(&chunk);
        if is_wide {
            chunk.retain(|byte| (1..0x80).contains(byte));
        }
        let is_last = length < CHUNK_BYTES;
        may_match = may_match || filter.may_match(&chunk);
        has_secret =
            has_secret || ((may_match || !is_last) && secret_detector::contains_secret(&chunk));
        if may_match && has_secret {
            return Err(ScanError::Credential);
        }
        if is_last {
            return Ok(());
        }
        chunk.drain(..chunk.len().saturating_sub(OVERLAP_BYTES));
        is_first = false;
    }
}

fn has_utf16_bom(content: &[u8]) -> bool {
    matches!(content, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
}

/// `rg` transcodes UTF-16, so that is text.
fn is_binary(content: &[u8]) -> bool {
    !has_utf16_bom(content) && content.iter().take(BINARY_PREFIX_BYTES).any(|byte| *byte == 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn needles_are_required_by_every_match() {
        for (pattern, expected) in [
            ("TODO", &["todo"][..]),
            (r"^func.*Name\|a_b", &["func", "a_b"]),
            ("ab?c|de(f|g)*", &["a", "de", "g"]),
            (r"ab\{0\}", &["a"]),
            ("abc|.", &[]),
            ("abc|", &[]),
            ("a*", &[]),
            ("z(?x)|a b", &[]),
        ] {
            assert_eq!(
                ContentFilter::for_patterns([pattern].into_iter(), true).needles,
                expected,
                "{pattern}"
            );
        }
    }
}
