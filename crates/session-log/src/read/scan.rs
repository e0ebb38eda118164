//! Folds a whole log. Threads read blocks one at a time and parse them in parallel.
//! Whichever thread finishes the block that is next in order folds it, and any that waited for it.

use std::{collections::BTreeMap, mem, num::NonZero, ops::ControlFlow, path::Path, thread};

use approval_core::{Header, Seq, State};
use parking_lot::{Condvar, Mutex};

use super::{
    blocks::{Block, Blocks, ReadFailure},
    cursor::{Cursor, OpenedLog},
};
use crate::{
    Corruption, Error, Format,
    format::{Dialect, KindSet, Row},
};

/// A smaller file is read before a thread would have started.
const BYTES_PER_THREAD: u64 = 512 << 10;
/// Reading and folding are serial, so more threads than this only wait.
const MAX_THREADS: usize = 4;
/// How far the others may run ahead of a thread that the system has paused.
const BACKLOG_BYTES: usize = 6 << 20;

/// The folded state of a whole log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Summary {
    /// Its header.
    pub header: Header,
    /// Whose format it is in.
    pub format: Format,
    /// The fold of its events.
    pub state: State,
    /// Whether it ends in an unterminated line or zstd frame, which was left out. Either a writer
    /// is at work, or one crashed.
    pub torn: bool,
}

/// A log that has been read.
pub(crate) struct Scanned {
    pub header: Header,
    pub cursor: Cursor,
    /// The unterminated last line.
    pub torn: Option<Vec<u8>>,
}

impl Scanned {
    pub fn into_summary(self) -> Summary {
        let (format, torn) = (self.cursor.format(), self.torn.is_some());
        Summary { header: self.header, format, state: self.cursor.state, torn }
    }
}

/// Folds the log through event `through`, or else to its end. The types in `decode` are decoded,
/// and thereby checked, even if the state has no use for them.
pub(crate) fn scan(
    log: OpenedLog,
    decode: KindSet,
    through: Option<Seq>,
) -> Result<Scanned, Error> {
    let OpenedLog { path, header, cursor, blocks, block } = log;
    let threads = match usize::try_from(blocks.fingerprint.len / BYTES_PER_THREAD) {
        Ok(0 | 1) => 1,
        useful_threads => thread::available_parallelism()
            .map_or(1, NonZero::get)
            .min(useful_threads.unwrap_or(MAX_THREADS).min(MAX_THREADS)),
    };
    let job = Job {
        path: &path,
        dialect: cursor.dialect,
        decode: decode.and_state(),
        through,
        source: Mutex::new(Source { blocks, read_ahead: Some(block), block_index: 0 }),
        fold: Mutex::new(Fold {
            cursor,
            block_index: 0,
            backlog: BTreeMap::new(),
            free_blocks: Vec::new(),
            result: None,
        }),
        folded: Condvar::new(),
    };
    thread::scope(|scope| {
        for _ in 1..threads {
            // If the system cannot create a thread, this one does all the work.
            if let Err(error) = thread::Builder::new().spawn_scoped(scope, || job.run_worker()) {
                tracing::debug!(%error, "cannot spawn a reader thread");
            }
        }
        job.run_worker();
    });
    let Fold { cursor, result, .. } = job.fold.into_inner();
    result.transpose()?;
    Ok(Scanned {
        header,
        cursor,
        torn: job.source.into_inner().blocks.get_torn_line().map(<[u8]>::to_vec),
    })
}

struct Job<'a> {
    path: &'a Path,
    dialect: Dialect,
    decode: KindSet,
    through: Option<Seq>,
    source: Mutex<Source>,
    fold: Mutex<Fold>,
    folded: Condvar,
}

struct Source {
    blocks: Blocks,
    /// What was read along with the header.
    read_ahead: Option<Block>,
    block_index: u64,
}

struct Fold {
    cursor: Cursor,
    block_index: u64,
    /// Blocks that were parsed before their turn.
    backlog: BTreeMap<u64, Parsed>,
    free_blocks: Vec<Block>,
    /// Set by the thread that meets the end or the first error.
    result: Option<Result<(), Error>>,
}

struct Parsed {
    block: Block,
    /// Each line's length, and what it holds.
    rows: Vec<(usize, Result<Row, Corruption>)>,
    /// Why there are no lines, if not because the file has ended.
    failure: Option<ReadFailure>,
}

impl Fold {
    fn count_backlog_bytes(&self) -> usize {
        let bytes = |parsed: &Parsed| parsed.block.capacity() + mem::size_of_val(&*parsed.rows);
        self.backlog.values().map(bytes).sum()
    }
}

impl Source {
    /// Fills `block`, and returns its index.
    fn read_block(&mut self, block: &mut Block) -> (u64, Result<(), ReadFailure>) {
        self.block_index += 1;
        let filled = match self.read_ahead.take().filter(|read_ahead| !read_ahead.is_empty()) {
            Some(read_ahead) => {
                *block = read_ahead;
                Ok(())
            }
            None => self.blocks.fill_block(block),
        };
        (self.block_index - 1, filled)
    }
}

impl Job<'_> {
    fn run_worker(&self) {
        let mut block = Block::default();
        loop {
            let (block_index, filled) = self.source.lock().read_block(&mut block);
            let parse = |line: &[u8]| (line.len(), Row::parse(line, self.dialect, self.decode));
            let rows: Vec<_> = block.lines().map(parse).collect();
            let is_last = rows.is_empty();

            let mut fold = self.fold.lock();
            fold.backlog.insert(block_index, Parsed { block, rows, failure: filled.err() });
            self.fold_ready_blocks(&mut fold);
            self.folded.notify_all();
            self.folded.wait_while(&mut fold, |fold| {
                fold.result.is_none() && fold.count_backlog_bytes() > BACKLOG_BYTES
            });
            if is_last || fold.result.is_some() {
                return;
            }
            block = fold.free_blocks.pop().unwrap_or_default();
        }
    }

    fn fold_ready_blocks(&self, fold: &mut Fold) {
        while fold.result.is_none()
            && let Some(mut parsed) = fold.backlog.remove(&fold.block_index)
        {
            fold.result = self.fold_block(&mut fold.cursor, &mut parsed).break_value();
            fold.free_blocks.push(parsed.block);
            fold.block_index += 1;
        }
    }

    fn fold_block(
        &self,
        cursor: &mut Cursor,
        parsed: &mut Parsed,
    ) -> ControlFlow<Result<(), Error>> {
        if let Some(failure) = parsed.failure.take() {
            return ControlFlow::Break(Err(failure.into_error(self.path, cursor.next_line())));
        }
        if parsed.rows.is_empty() {
            let events = cursor.state.events();
            let boundary_error =
                self.through.map(|boundary| Error::InvalidBoundary { boundary, events });
            return ControlFlow::Break(
                cursor.check_end(self.path).and(boundary_error.map_or(Ok(()), Err)),
            );
        }
        for (length, row) in parsed.rows.drain(..) {
            let line = parsed.block.take(length);
            if let Err(corruption) = row.and_then(|row| cursor.advance(line, &row)) {
                return ControlFlow::Break(Err(
                    corruption.into_error(self.path, cursor.next_line())
                ));
            }
            if self.through.is_some_and(|last| cursor.state.events() > last.0) {
                return ControlFlow::Break(Ok(()));
            }
        }
        ControlFlow::Continue(())
    }
}
