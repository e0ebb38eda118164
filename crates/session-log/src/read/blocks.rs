//! Cuts a plain or zstd file into blocks of whole lines.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    ops::Range,
    path::{Path, PathBuf},
};

use crate::{Corruption, Error, MAX_LINE_BYTES, platform::FileFingerprint};

/// How every zstd frame starts.
const ZSTD_MAGIC: &[u8] = &[0x28, 0xB5, 0x2F, 0xFD];

/// Blocks start small, so that reading a header costs little, and grow to what fits a core's cache.
const BLOCK_BYTES: Range<usize> = 4 << 10..256 << 10;

/// A failure that the caller can locate in the file, since it knows the line.
#[derive(Debug)]
pub(crate) enum ReadFailure {
    Io(io::Error),
    Corruption(Corruption),
}

impl ReadFailure {
    pub fn into_error(self, path: &Path, line: u64) -> Error {
        match self {
            Self::Io(source) => Error::io("read", path)(source),
            Self::Corruption(corruption) => corruption.into_error(path, line),
        }
    }
}

/// Whole lines, in a buffer that is used again for the next block.
#[derive(Default)]
pub(crate) struct Block {
    buffer: Vec<u8>,
    unread: Range<usize>,
}

impl Block {
    pub fn is_empty(&self) -> bool {
        self.unread.is_empty()
    }

    /// The lines not yet taken, each with its newline.
    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        let text = &self.buffer[self.unread.clone()];
        let mut start = 0;
        memchr::memchr_iter(b'\n', text)
            .map(move |newline| &text[std::mem::replace(&mut start, newline + 1)..=newline])
    }

    pub fn take_line(&mut self) -> Option<&[u8]> {
        let length = self.lines().next()?.len();
        Some(self.take(length))
    }

    /// Takes the next line, whose length is known.
    pub fn take(&mut self, length: usize) -> &[u8] {
        let start = self.unread.start;
        self.unread.start += length;
        &self.buffer[start..self.unread.start]
    }

    pub fn capacity(&self) -> usize {
        self.buffer.capacity()
    }
}

pub(crate) struct Blocks {
    #[cfg_attr(
        not(feature = "zstd"),
        expect(dead_code, reason = "only zstd frames are read twice")
    )]
    path: PathBuf,
    source: Box<dyn Read + Send + Sync>,
    /// The file as it was before anything was read from it.
    pub fingerprint: FileFingerprint,
    pub compressed: bool,
    size: usize,
    /// What came after the last newline.
    rest: Vec<u8>,
    ended: bool,
    cut_frame: bool,
}

impl Blocks {
    /// Starts `offset` bytes into the file's text. From 0, the file may be a pipe.
    pub fn open(path: &Path, offset: u64) -> io::Result<Self> {
        let file = File::open(path)?;
        let fingerprint = FileFingerprint::of(&file.metadata()?);
        let mut file = BufReader::with_capacity(BLOCK_BYTES.start, file);
        let compressed = file.fill_buf()?.starts_with(ZSTD_MAGIC);
        let source: Box<dyn Read + Send + Sync> = if compressed {
            let mut text = decompress(file)?;
            io::copy(&mut text.by_ref().take(offset), &mut io::sink())?;
            Box::new(text)
        } else {
            if offset > 0 {
                file.seek(SeekFrom::Start(offset))?;
            }
            Box::new(file)
        };
        let size = BLOCK_BYTES.start;
        Ok(Self {
            path: path.to_owned(),
            source,
            fingerprint,
            compressed,
            size,
            rest: Vec::new(),
            ended: false,
            cut_frame: false,
        })
    }

    /// Puts the next lines in `block`. It is left empty at the end of the file.
    pub fn fill_block(&mut self, block: &mut Block) -> Result<(), ReadFailure> {
        let Block { buffer, unread } = block;
        *unread = 0..0;
        let mut filled = self.rest.len();
        buffer.resize(buffer.len().max(filled), 0);
        buffer[..filled].copy_from_slice(&self.rest);
        while !self.ended && unread.end == 0 {
            if filled >= MAX_LINE_BYTES {
                return Err(ReadFailure::Corruption(Corruption::TooLong));
            }
            // Counting what was carried over keeps a buffer at one size, until a line outgrows it.
            let end = self.size.max(filled + self.size / 2).min(MAX_LINE_BYTES);
            buffer.resize(buffer.len().max(end), 0);
            let count = self.read(&mut buffer[filled..end])?;
            if let Some(newline) = memchr::memrchr(b'\n', &buffer[filled..filled + count]) {
                unread.end = filled + newline + 1;
            }
            filled += count;
            self.ended = count == 0;
            self.size = (self.size * 2).min(BLOCK_BYTES.end);
        }
        self.rest.clear();
        self.rest.extend_from_slice(&buffer[unread.end..filled]);
        Ok(())
    }

    fn read(&mut self, into: &mut [u8]) -> Result<usize, ReadFailure> {
        loop {
            return match self.source.read(into) {
                Ok(count) => Ok(count),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) if !self.compressed || error.raw_os_error().is_some() => {
                    Err(ReadFailure::Io(error))
                }
                #[cfg(feature = "zstd")]
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    if super::frames::ends_in_complete_frame(
                        &self.path,
                        self.fingerprint.len,
                        ZSTD_MAGIC,
                    )
                    .map_err(ReadFailure::Io)?
                    {
                        let reason = "a frame runs past the end of the file".to_owned();
                        return Err(ReadFailure::Corruption(Corruption::Compression(reason)));
                    }
                    self.cut_frame = true;
                    Ok(0)
                }
                Err(error) => {
                    Err(ReadFailure::Corruption(Corruption::Compression(error.to_string())))
                }
            };
        }
    }

    /// Once the file has ended: what follows its last whole line, if a write was cut short.
    pub fn get_torn_line(&self) -> Option<&[u8]> {
        let torn = self.cut_frame || !self.rest.trim_ascii().is_empty();
        (self.ended && torn).then_some(&self.rest)
    }
}

#[cfg(feature = "zstd")]
fn decompress(file: BufReader<File>) -> io::Result<impl Read + Send + Sync> {
    zstd::Decoder::new(file)
}

#[cfg(not(feature = "zstd"))]
fn decompress(_: BufReader<File>) -> io::Result<io::Empty> {
    let message = "the log is compressed, and session-log was built without its `zstd` feature";
    Err(io::Error::new(io::ErrorKind::Unsupported, message))
}
