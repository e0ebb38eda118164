//! Encodes and decodes single lines, for stores and transports that keep a log's text.

use std::path::Path;

use approval_core::{Event, Header};

use super::{Checksum, Dialect, Format, KindSet, Row, header, write_event};
use crate::{Corruption, Error};

/// A position in a Countersign log: its version, and the checksum of its last line. Lines have no
/// line feed. The codec checks syntax and checksums, and leaves the log's rules to `State`.
#[derive(Debug, Clone, Copy)]
pub struct LineCodec {
    dialect: Dialect,
    checksum: Checksum,
}

impl LineCodec {
    /// The first line of a new log, and the position after it.
    pub fn encode_header(header: &Header) -> Result<(Self, String), Error> {
        let mut line = Vec::new();
        let checksum = header::write(&mut line, header)?;
        Ok((Self { dialect: Dialect::CURRENT, checksum }, to_text(&line)))
    }

    /// Parses a log's first line. `name` identifies the log in errors. dsh's headers are refused.
    pub fn decode_header(line: &str, name: &Path) -> Result<(Self, Header), Error> {
        match header::parse(line.trim_ascii().as_bytes(), name, 1)? {
            (header, dialect @ Dialect { format: Format::Countersign, .. }, Some(checksum)) => {
                Ok((Self { dialect, checksum }, header))
            }
            (header, ..) => Err(Error::Foreign { path: name.to_owned(), id: header.id }),
        }
    }

    /// The line of the next event. On an error the position is unchanged.
    pub fn encode_event(&mut self, event: &Event) -> Result<String, Error> {
        let mut line = Vec::new();
        self.checksum = write_event(&mut line, event, self.dialect, self.checksum)?;
        Ok(to_text(&line))
    }

    /// Parses the next line and checks its checksum. On an error the position is unchanged.
    pub fn decode_event(&mut self, line: &str) -> Result<Event, Corruption> {
        if line.len() >= super::MAX_LINE_BYTES {
            return Err(Corruption::TooLong);
        }
        let event = match Row::parse(line.as_bytes(), self.dialect, KindSet::ALL)? {
            Row::Events(mut events) if !line.contains('\n') => events.pop(),
            _ => None,
        };
        let event =
            event.ok_or_else(|| Corruption::json("event", &"it is not exactly one line"))?;
        self.checksum = self.checksum.check(line.as_bytes())?;
        Ok(event)
    }

    /// The checksum of the last line.
    pub fn checksum(&self) -> u64 {
        self.checksum.0
    }

    /// The position in the same log after the line that has `checksum`.
    #[must_use]
    pub fn with_checksum(self, checksum: u64) -> Self {
        Self { checksum: Checksum(checksum), ..self }
    }
}

fn to_text(line: &[u8]) -> String {
    String::from_utf8_lossy(line.trim_ascii_end()).into_owned()
}
