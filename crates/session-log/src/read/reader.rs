//! Reads a log one event at a time.

use std::{
    fmt, fs,
    path::{Path, PathBuf},
    vec,
};

use approval_core::{Event, EventKind, Header, Seq, State, Timestamp};

use super::{
    blocks::{Block, Blocks},
    cursor::{Cursor, OpenedLog},
};
use crate::{
    Error, Format,
    format::{KindSet, Row},
    platform::FileFingerprint,
};

/// The events of a log file, ours or dsh's, plain or zstd, live or closed. Each line is checked
/// before its events are yielded.
///
/// `None` means that there is no more for now. The reader then holds no file and no buffer, and the
/// next call goes on from the same position, at the cost of one `stat` if nothing is new. After an
/// error it yields nothing more.
///
/// ```no_run
/// use approval_core::EventKind;
///
/// let mut reader = session_log::Reader::open("demo.jsonl")?.only([EventKind::Decided]);
/// let before = reader.by_ref().collect::<Result<Vec<_>, _>>()?;
/// // Later:
/// let since = reader.by_ref().collect::<Result<Vec<_>, _>>()?;
/// # Ok::<(), session_log::Error>(())
/// ```
pub struct Reader {
    path: PathBuf,
    header: Header,
    cursor: Cursor,
    yielded: KindSet,
    decoded: KindSet,
    /// The file as it was when it was last opened.
    fingerprint: FileFingerprint,
    phase: Phase,
    reopened: bool,
    last_time: Option<Timestamp>,
    /// The rest of the last line's events.
    ready: vec::IntoIter<Event>,
}

enum Phase {
    Reading(Blocks, Block),
    AtEnd { torn: bool },
    Failed,
}

impl Reader {
    /// Opens a log and reads its header.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        OpenedLog::open(path.as_ref()).map(Self::new)
    }

    pub(crate) fn new(OpenedLog { path, header, cursor, blocks, block }: OpenedLog) -> Self {
        Self {
            path,
            header,
            cursor,
            yielded: KindSet::ALL,
            decoded: KindSet::ALL,
            fingerprint: blocks.fingerprint,
            phase: Phase::Reading(blocks, block),
            reopened: false,
            last_time: None,
            ready: Vec::new().into_iter(),
        }
    }

    /// Yields only events of these types. The others are still checked and counted, and are decoded
    /// only if the [`state`](Self::state) needs them.
    #[must_use]
    pub fn only(self, kinds: impl IntoIterator<Item = EventKind>) -> Self {
        let yielded = KindSet::of(kinds);
        Self { yielded, decoded: yielded.and_state(), ..self }
    }

    /// Checks the lines before event `seq` without yielding or decoding them. A packed row that
    /// includes `seq` is skipped whole, so this is for Countersign's logs.
    pub(crate) fn skip_to(self, seq: Seq) -> Result<Self, Error> {
        let (yielded, decoded) = (self.yielded, self.decoded);
        let mut reader = self.only([]);
        while reader.state().events() < seq.0 && reader.next_line(|_, _| ())?.is_some() {}
        Ok(Self { yielded, decoded, ..reader })
    }

    /// The log's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The log's header.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Whose format the log is in.
    pub fn format(&self) -> Format {
        self.cursor.format()
    }

    /// The fold of the lines read so far, whatever their types.
    pub fn state(&self) -> &State {
        &self.cursor.state
    }

    /// The time of the last event read so far, whatever its type.
    pub fn last_time(&self) -> Option<Timestamp> {
        self.last_time
    }

    /// Whether reading has stopped at an unterminated last line.
    pub fn is_torn(&self) -> bool {
        matches!(self.phase, Phase::AtEnd { torn: true })
    }

    pub(crate) fn cursor(&self) -> &Cursor {
        &self.cursor
    }

    /// Checks the next line, and returns what `callback` makes of it.
    pub(crate) fn next_line<R>(
        &mut self,
        callback: impl FnOnce(&[u8], Row) -> R,
    ) -> Result<Option<R>, Error> {
        if matches!(self.phase, Phase::AtEnd { .. }) {
            self.reopen()?;
        }
        let Self { path, cursor, phase: Phase::Reading(blocks, block), .. } = self else {
            return Ok(None);
        };
        let number = cursor.next_line();
        if block.is_empty() {
            blocks.fill_block(block).map_err(|failure| failure.into_error(path, number))?;
        }
        let Some(line) = block.take_line() else {
            self.phase = Phase::AtEnd { torn: blocks.get_torn_line().is_some() };
            return cursor.check_end(path).map(|()| None);
        };
        let row = Row::parse(line, cursor.dialect, self.decoded)
            .and_then(|row| cursor.advance(line, &row).map(|()| row))
            .map_err(|corruption| corruption.into_error(path, number))?;
        self.last_time = row.last_time().or(self.last_time);
        Ok(Some(callback(line, row)))
    }

    /// Starts again after the last whole line, since recovery may have replaced what followed it.
    fn reopen(&mut self) -> Result<(), Error> {
        let path = &self.path;
        if FileFingerprint::of(&fs::metadata(path).map_err(Error::io("read", path))?)
            == self.fingerprint
        {
            return Ok(());
        }
        let blocks = Blocks::open(path, self.cursor.offset).map_err(Error::io("read", path))?;
        // Whatever else changed the file may have changed the part that is already read.
        let appended = blocks.fingerprint.is_same_file(&self.fingerprint)
            && blocks.fingerprint.len > self.fingerprint.len;
        if !appended {
            self.check_prefix()?;
        }
        self.reopened = true;
        self.fingerprint = blocks.fingerprint;
        self.phase = Phase::Reading(blocks, Block::default());
        Ok(())
    }

    /// Reads the file afresh, to check that it still leads to this reader's position.
    fn check_prefix(&self) -> Result<(), Error> {
        let same = Self::open(&self.path).is_ok_and(|again| {
            let mut again = again.only([]);
            while again.cursor.lines < self.cursor.lines
                && matches!(again.next_line(|_, _| ()), Ok(Some(())))
            {}
            again.cursor == self.cursor
        });
        if same { Ok(()) } else { Err(Error::Changed(self.path.clone())) }
    }
}

impl Iterator for Reader {
    type Item = Result<Event, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let yielded = self.yielded;
            if let Some(event) = self.ready.find(|event| yielded.has(event.payload.kind())) {
                return Some(Ok(event));
            }
            match self.next_line(|_, row| row).transpose()? {
                Ok(Row::Events(events)) => self.ready = events.into_iter(),
                Ok(Row::Blank | Row::Skipped { .. }) => {}
                Err(error) => {
                    self.phase = Phase::Failed;
                    // An edit that lengthens the file makes a reader start again in mid-line.
                    let suspect = self.reopened && matches!(error, Error::Damaged { .. });
                    let changed = suspect.then(|| self.check_prefix().err()).flatten();
                    return Some(Err(changed.unwrap_or(error)));
                }
            }
        }
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("path", &self.path).finish_non_exhaustive()
    }
}
