//! How much of each log the server has acknowledged. Losing a cursor only repeats a transfer.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    os::unix::fs::{DirBuilderExt, FileExt},
    path::{Path, PathBuf},
};

use approval_settings::{Home, TeamUrl, replace_file};
use serde::{Deserialize, Serialize};
use session_log::{LineCodec, MAX_LINE_BYTES};
use twox_hash::XxHash3_64;

use crate::error::Error;

/// The end of a line holds its checksum, which covers every line before it.
const TAIL_BYTES: u64 = 64;

/// The position after the last acknowledged line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Cursor {
    pub offset: u64,
    pub event_count: u64,
    /// The hash of the bytes just before `offset`.
    tail_hash: u64,
}

/// The record of what one server has stored of this machine's logs.
#[derive(Debug, Clone)]
pub struct SendProgress {
    directory: PathBuf,
}

impl SendProgress {
    /// The progress of the logs in `home` towards the server at `url`.
    pub fn new(home: &Home, url: &TeamUrl) -> Self {
        let hash = XxHash3_64::oneshot(url.join_path("").as_bytes());
        Self { directory: home.team_directory().join(format!("{hash:016x}")) }
    }

    /// Whether the log file at `path` has a line that the server has not acknowledged.
    pub fn has_unsent_events(&self, path: &Path) -> Result<bool, Error> {
        let Some(mut log) = LogFile::open(path)? else { return Ok(false) };
        let Some(cursor) = self.load_cursor(&log) else { return Ok(true) };
        Ok(log.read_lines(cursor, 0, &mut Vec::new())? != cursor)
    }

    /// Records that the log at `path` was pruned, so that a later session with the same id is stored
    /// as a new log and not refused as rewritten history.
    pub fn record_removal(&self, path: &Path) -> Result<(), Error> {
        let (cursor_path, generation_path) =
            (self.locate_file(path, "json"), self.locate_file(path, "generation"));
        let generation = self.load_generation(path)?.saturating_add(1);
        replace_file(&generation_path, &generation.to_string())
            .map_err(Error::wrap_io(&generation_path))?;
        match fs::remove_file(&cursor_path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(Error::wrap_io(&cursor_path)(error))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn load_generation(&self, path: &Path) -> Result<i32, Error> {
        let path = self.locate_file(path, "generation");
        match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(0),
            text => text
                .and_then(|text| text.trim().parse().map_err(io::Error::other))
                .map_err(Error::wrap_io(&path)),
        }
    }

    /// The saved cursor, unless it is missing or the log no longer has the same bytes before it.
    pub(crate) fn load_cursor(&self, log: &LogFile) -> Option<Cursor> {
        let load = || {
            let cursor: Cursor =
                serde_json::from_slice(&fs::read(self.locate_file(&log.path, "json"))?)?;
            io::Result::Ok(
                (log.create_cursor(cursor.offset, cursor.event_count)? == cursor).then_some(cursor),
            )
        };
        load().unwrap_or_else(|error| {
            tracing::debug!(path = ?log.path, %error, "the log is sent from its start");
            None
        })
    }

    /// It is not synced or atomic, since an invalid cursor counts as a missing one.
    pub(crate) fn save_cursor(&self, log: &LogFile, cursor: Cursor) -> Result<(), Error> {
        let path = self.locate_file(&log.path, "json");
        let save = || {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.directory)?;
            fs::write(&path, serde_json::to_vec(&cursor)?)
        };
        save().map_err(Error::wrap_io(&path))
    }

    /// The name does not depend on the log's directory, so the data directory can be moved.
    fn locate_file(&self, log_path: &Path, extension: &str) -> PathBuf {
        self.directory.join(log_path.file_name().unwrap_or_default()).with_extension(extension)
    }
}

/// A log of Countersign's, read as lines.
pub(crate) struct LogFile {
    path: PathBuf,
    reader: BufReader<File>,
    pub header: Vec<u8>,
    header_end: u64,
}

impl LogFile {
    /// `None` if the file has been removed, or is another program's log.
    pub fn open(path: &Path) -> Result<Option<Self>, Error> {
        if path.extension().is_none_or(|extension| extension != "jsonl") {
            return Ok(None);
        }
        let file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file.map_err(Error::wrap_io(path))?,
        };
        let mut log = Self {
            path: path.to_owned(),
            reader: BufReader::new(file),
            header: Vec::new(),
            header_end: 0,
        };
        let mut header = Vec::new();
        log.header_end =
            log.read_line(&mut header).map_err(Error::wrap_io(path))?.unwrap_or_default();
        log.header = header.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&header).to_vec();
        match LineCodec::decode_header(&String::from_utf8_lossy(&log.header), path) {
            Err(session_log::Error::Foreign { .. }) => Ok(None),
            result => Ok(result.map(|_| Some(log))?),
        }
    }

    /// The position of the first event.
    pub fn create_start_cursor(&self) -> Result<Cursor, Error> {
        self.create_cursor(self.header_end, 0).map_err(Error::wrap_io(&self.path))
    }

    /// Appends the lines after `start` to `output`, until they exceed `target_bytes`. Returns their end.
    pub fn read_lines(
        &mut self,
        start: Cursor,
        target_bytes: usize,
        output: &mut Vec<u8>,
    ) -> Result<Cursor, Error> {
        let mut read = || {
            let Cursor { mut offset, mut event_count, .. } = start;
            self.reader.seek(SeekFrom::Start(offset))?;
            loop {
                let previous_length = output.len();
                let Some(length) = self.read_line(output)? else { break };
                if output.len() > target_bytes && event_count > start.event_count {
                    output.truncate(previous_length);
                    break;
                }
                (offset, event_count) = (offset + length, event_count + 1);
            }
            self.create_cursor(offset, event_count)
        };
        read().map_err(Error::wrap_io(&self.path))
    }

    /// A line that a power cut could still remove must not reach the server, which never forgets it.
    pub fn sync(&self) -> Result<(), Error> {
        self.reader.get_ref().sync_data().map_err(Error::wrap_io(&self.path))
    }

    /// Appends the next line that is complete and not blank, trimmed and with a line feed. Returns
    /// the number of bytes consumed.
    fn read_line(&mut self, output: &mut Vec<u8>) -> io::Result<Option<u64>> {
        let (mut line, mut length) = (Vec::new(), 0);
        while line.trim_ascii().is_empty() {
            line.clear();
            let limit = MAX_LINE_BYTES as u64 + 2;
            length += (&mut self.reader).take(limit).read_until(b'\n', &mut line)? as u64;
            if !line.ends_with(b"\n") {
                let is_too_long = line.len() as u64 == limit;
                return if is_too_long {
                    Err(io::Error::other("a line is too long"))
                } else {
                    Ok(None)
                };
            }
        }
        output.extend_from_slice(line.trim_ascii());
        output.push(b'\n');
        Ok(Some(length))
    }

    fn create_cursor(&self, offset: u64, event_count: u64) -> io::Result<Cursor> {
        let start = offset.saturating_sub(TAIL_BYTES);
        let mut tail = vec![0; (offset - start) as usize];
        self.reader.get_ref().read_exact_at(&mut tail, start)?;
        Ok(Cursor { offset, event_count, tail_hash: XxHash3_64::oneshot(&tail) })
    }
}
