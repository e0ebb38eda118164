//! A host's own JSON Lines record of a session. Its format is not stable, so whatever is not found
//! in it counts as unknown.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Seek},
    iter,
    ops::Range,
    os::unix::fs::FileExt,
    path::Path,
    rc::Rc,
};

use approval_core::json;
use memchr::memmem::{self, Finder};
use serde_json::Value;

/// How much of the end of the file is read for recent records.
const TAIL_BYTES: u64 = 512 << 10;

/// How much of it is read at once, unless a line is longer.
const BLOCK_BYTES: u64 = 32 << 10;

pub struct Transcript(Rc<File>);

impl Transcript {
    pub fn open(path: &Path) -> Option<Self> {
        // Opening a FIFO would block.
        if !path.is_file() {
            return None;
        }
        trace_error(File::open(path)).map(|file| Self(file.into()))
    }

    pub fn read_first_record(&self) -> Option<Value> {
        parse_record(&self.read_lines().next()?)
    }

    /// Every record whose text contains one of `needles`, oldest first.
    pub fn find_records<'a>(&'a self, needles: &'a [&str]) -> impl Iterator<Item = Value> + 'a {
        let finders: Vec<_> = needles.iter().map(Finder::new).collect();
        self.read_lines()
            .filter(move |line| finders.iter().any(|finder| finder.find(line).is_some()))
            .filter_map(|line| parse_record(&line))
    }

    /// The recent records whose text contains `needle`, newest first, read and parsed on demand.
    pub fn find_recent_records<'a>(
        &self,
        needle: &'a str,
    ) -> impl Iterator<Item = Value> + use<'a> {
        let mut reader = trace_error(ReverseReader::new(self.0.clone()));
        let mut indices = Vec::new();
        iter::from_fn(move || {
            let reader = reader.as_mut()?;
            loop {
                let Some(index) = indices.pop() else {
                    indices =
                        memmem::find_iter(trace_error(reader.read_previous_block())??, needle)
                            .collect();
                    continue;
                };
                let lines = reader.get_lines();
                let start = memchr::memrchr(b'\n', &lines[..index]).unwrap_or(0);
                let end = memchr::memchr(b'\n', &lines[index..]).map_or(lines.len(), |n| index + n);
                indices.truncate(indices.partition_point(|index| *index < start));
                if let Some(record) = parse_record(&lines[start..end]) {
                    return Some(record);
                }
            }
        })
    }

    fn read_lines(&self) -> impl Iterator<Item = Vec<u8>> {
        let mut file = &*self.0;
        let lines = trace_error(file.rewind()).map(|()| BufReader::new(file).split(b'\n'));
        lines.into_iter().flatten().map_while(trace_error)
    }
}

/// Reads the tail of a file backwards, in blocks of whole lines.
struct ReverseReader {
    file: Rc<File>,
    unread: Range<u64>,
    block: Vec<u8>,
    /// The length of the part of a line with which `block` starts.
    partial_length: usize,
}

impl ReverseReader {
    fn new(file: Rc<File>) -> io::Result<Self> {
        let length = file.metadata()?.len();
        let unread = length.saturating_sub(TAIL_BYTES)..length;
        Ok(Self { file, unread, block: Vec::new(), partial_length: 0 })
    }

    fn get_lines(&self) -> &[u8] {
        &self.block[self.partial_length..]
    }

    /// The lines before those of the previous call, if there are any.
    fn read_previous_block(&mut self) -> io::Result<Option<&[u8]>> {
        let mut block_bytes = BLOCK_BYTES;
        while !self.unread.is_empty() {
            let start = self.unread.end.saturating_sub(block_bytes).max(self.unread.start);
            self.block.resize((self.unread.end - start) as usize, 0);
            self.file.read_exact_at(&mut self.block, start)?;
            let is_first = start == self.unread.start;
            if let Some(length) =
                is_first.then_some(0).or_else(|| memchr::memchr(b'\n', &self.block))
            {
                (self.partial_length, self.unread.end) = (length, start + length as u64);
                return Ok(Some(self.get_lines()));
            }
            block_bytes *= 4;
        }
        Ok(None)
    }
}

/// The text blocks of a message's `content`, one to a line.
pub fn join_text_blocks(content: &Value) -> Option<String> {
    let texts: Vec<&str> =
        content.as_array()?.iter().filter_map(|block| block["text"].as_str()).collect();
    (!texts.is_empty()).then(|| texts.join("\n"))
}

/// The tail starts inside a line, and the host may be writing the last one.
pub fn parse_record(bytes: &[u8]) -> Option<Value> {
    json::parse(&json::replace_lone_surrogates(&String::from_utf8_lossy(bytes)))
        .inspect_err(|error| tracing::trace!(category = ?error.classify(), "skipped a record"))
        .ok()
}

pub fn trace_error<T>(result: io::Result<T>) -> Option<T> {
    result.inspect_err(|error| tracing::debug!(%error, "cannot read a file of the host's")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recent_records_are_found_once_and_newest_first_whatever_their_length() {
        for padding in [0, 1000, BLOCK_BYTES as usize - 30, 3 * BLOCK_BYTES as usize] {
            let format_line =
                |number| format!("{{\"n\":{number},\"m\":\"n{}\"}}\n", "x".repeat(padding));
            let count = (400_000 / (padding + 100)) as u64;
            let text: String = (0..count).map(format_line).collect();
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, text + "{\"n\":").unwrap();
            let records = Transcript::open(file.path()).unwrap().find_recent_records("\"n");
            assert!(
                records.map(|record| record["n"].as_u64().unwrap()).eq((0..count).rev()),
                "{padding}"
            );
        }
    }
}
