//! A position in a log, and the checks that every line must pass to move it on.

use std::path::{Path, PathBuf};

use approval_core::{Event, Header, Seq, State, Strictness, Violation};
use serde::{Deserialize, Serialize};

use super::blocks::{Block, Blocks};
use crate::{
    Corruption, Error, Format,
    format::{Checksum, Dialect, Row, dsh, header, write_event},
};

const BOM: &[u8] = "\u{feff}".as_bytes();

/// The fold of the lines so far.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    pub state: State,
    pub dialect: Dialect,
    /// The last line's checksum. dsh's logs have none.
    pub sum: Option<Checksum>,
    pub lines: u64,
    /// How many bytes those lines take, uncompressed.
    pub offset: u64,
}

impl Cursor {
    /// The position just after the header.
    pub fn new(
        header: &Header,
        dialect: Dialect,
        sum: Option<Checksum>,
        lines: u64,
        offset: u64,
    ) -> Self {
        let strictness = if sum.is_some() { Strictness::Strict } else { Strictness::Lenient };
        Self { state: State::new(header, strictness), dialect, sum, lines, offset }
    }

    pub fn format(&self) -> Format {
        self.dialect.format
    }

    /// Moves past `line`, which holds `row`. A line that fails a check changes nothing.
    pub fn advance(&mut self, line: &[u8], row: &Row) -> Result<(), Corruption> {
        let mut sum = self.sum;
        if let Some(found) = row.first_seq() {
            // Before the checksum, which would fail too but does not name the cause.
            let expected = Seq(self.state.events());
            if found != expected {
                return Err(Violation::Gap { expected, found }.into());
            }
            sum = sum.map(|previous| previous.check(line)).transpose()?;
        }
        self.fold_row(row, line.len())?;
        self.sum = sum;
        Ok(())
    }

    /// Moves past a line of `length` bytes, whose checksum the caller has dealt with.
    pub fn fold_row(&mut self, row: &Row, length: usize) -> Result<(), Violation> {
        match row {
            Row::Blank => {}
            Row::Skipped { first, count, .. } => self.state.skip(*first, *count)?,
            Row::Events(events) => events.iter().try_for_each(|event| self.state.apply(event))?,
        }
        self.lines += 1;
        self.offset += length as u64;
        Ok(())
    }

    /// Appends the lines of `events` to `text`, and moves past them.
    pub fn encode_events(&mut self, events: &[Event], text: &mut Vec<u8>) -> Result<(), Error> {
        for event in events {
            let start = text.len();
            self.state.apply(event)?;
            self.sum =
                Some(write_event(text, event, self.dialect, self.sum.unwrap_or(Checksum::START))?);
            self.lines += 1;
            self.offset += (text.len() - start) as u64;
        }
        Ok(())
    }

    /// The number of the line that comes next, from 1.
    pub fn next_line(&self) -> u64 {
        self.lines + 1
    }

    /// Checks what only the end of a log can show.
    pub fn check_end(&self, path: &Path) -> Result<(), Error> {
        self.state.check_complete().map_err(|short| Corruption::from(short).into_error(path, 1))
    }
}

/// A log of which only the header has been read.
pub(crate) struct OpenedLog {
    pub path: PathBuf,
    pub header: Header,
    pub cursor: Cursor,
    pub blocks: Blocks,
    /// The lines that were read along with the header.
    pub block: Block,
}

impl OpenedLog {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let mut blocks = Blocks::open(path, 0).map_err(Error::io("read", path))?;
        let mut block = Block::default();
        let (mut lines, mut offset) = (0, 0);
        loop {
            lines += 1;
            if block.is_empty() {
                blocks.fill_block(&mut block).map_err(|failure| failure.into_error(path, lines))?;
            }
            let Some(line) = block.take_line() else {
                let reason =
                    blocks.get_torn_line().map_or("the file is empty", |_| "it is unterminated");
                return Err(Error::NotALog {
                    path: path.into(),
                    line: lines,
                    reason: reason.into(),
                });
            };
            offset += line.len() as u64;
            let text = line.strip_prefix(BOM).unwrap_or(line).trim_ascii();
            if !text.is_empty() {
                let (mut header, dialect, sum) = header::parse(text, path, lines)?;
                // A pipe has no length and cannot be read twice. No override depends on the seed here.
                if dialect.has_seed_marker && blocks.fingerprint.len > 0 {
                    header.seed_length = Some(find_seed_length(path)?);
                }
                let cursor = Cursor::new(&header, dialect, sum, lines, offset);
                return Ok(Self { path: path.to_owned(), header, cursor, blocks, block });
            }
        }
    }

    /// The same log, to be read on from `cursor`, if the line before that position has its checksum.
    pub fn seek_to(&self, cursor: Cursor) -> Option<Self> {
        let start = cursor.offset.checked_sub(Checksum::SEAL_BYTES)?;
        let (mut blocks, mut block) = (Blocks::open(&self.path, start).ok()?, Block::default());
        blocks.fill_block(&mut block).ok()?;
        let seal = block.take_line()?;
        let (path, header) = (self.path.clone(), self.header.clone());
        cursor.sum?.is_seal(seal).then_some(Self { path, header, cursor, blocks, block })
    }
}

/// The seq of the last event that marks the end of an inherited seed in a dsh log.
fn find_seed_length(path: &Path) -> Result<u64, Error> {
    let mut blocks = Blocks::open(path, 0).map_err(Error::io("read", path))?;
    let (mut block, mut line_number, mut seed_length) = (Block::default(), 1, None);
    let marker_type = memchr::memmem::Finder::new(dsh::SEED_MARKER_TYPE);
    loop {
        blocks.fill_block(&mut block).map_err(|failure| failure.into_error(path, line_number))?;
        if block.is_empty() {
            let reason = "`isSeeded` is true, but no event ends the seed";
            return seed_length
                .ok_or_else(|| Corruption::json("header", &reason).into_error(path, 1));
        }
        for line in block.lines() {
            line_number += 1;
            if marker_type.find(line).is_some() {
                seed_length = dsh::parse_seed_marker(line).or(seed_length);
            }
        }
    }
}
