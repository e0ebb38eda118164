//! Reads a log's lines in pages, and checks each as a file's would be.

use std::{path::PathBuf, vec};

use approval_core::{Event, EventKind, Header, RequestId, State, Strictness, Timestamp};
use session_log::{Corruption, Error, Format, LineCodec, LogLocation, LogReader, Summary};

use crate::{
    catalog::{LogStatus, SessionRow, StatusSource},
    database::Database,
    error::DatabaseError,
    runtime::block_on,
};

const PAGE_LINE_COUNT: i64 = 2048;
const PAGE_BYTES: i64 = 8 << 20;

/// The lines from `from` on: at least one if there is any, and otherwise a bounded number of bytes.
pub(crate) async fn read_page(
    database: &Database,
    key: i64,
    from: u64,
) -> Result<Vec<String>, DatabaseError> {
    let select = "SELECT line FROM ( \
            SELECT seq, line, sum(octet_length(line)) OVER (ORDER BY seq) - octet_length(line) AS start \
            FROM countersign_events WHERE session = $1 AND seq >= $2 ORDER BY seq LIMIT $3 \
        ) AS page WHERE start < $4 ORDER BY seq";
    let from = i64::try_from(from).unwrap_or(i64::MAX);
    let rows = database.query(select, &[&key, &from, &PAGE_LINE_COUNT, &PAGE_BYTES]).await?;
    Ok(rows.iter().map(|row| row.get(0)).collect())
}

/// Decodes a log's lines in order, and folds them.
#[derive(Debug)]
pub(crate) struct LogDecoder {
    name: PathBuf,
    pub header: Header,
    pub codec: LineCodec,
    pub state: State,
}

impl LogDecoder {
    pub fn new(row: &SessionRow) -> Result<Self, Error> {
        let (codec, header) = row.decode_header()?;
        let state = State::new(&header, Strictness::Strict);
        Ok(Self { name: row.format_name(), header, codec, state })
    }

    pub fn decode_line(&mut self, line: &str) -> Result<Event, Error> {
        let event =
            self.codec.decode_event(line).map_err(|corruption| self.create_error(corruption))?;
        self.state.apply(&event).map_err(|violation| self.create_error(violation.into()))?;
        Ok(event)
    }

    /// The error for the next line.
    pub fn create_error(&self, corruption: Corruption) -> Error {
        Error::Damaged { path: self.name.clone(), line: self.state.events() + 2, corruption }
    }
}

#[derive(Debug)]
pub(crate) struct PostgresReader {
    statuses: StatusSource,
    key: i64,
    location: LogLocation,
    pub decoder: LogDecoder,
    /// `None` means every type.
    kinds: Option<Vec<EventKind>>,
    /// The number of events that the log is known to have.
    event_count: u64,
    last_time: Option<Timestamp>,
    page: vec::IntoIter<String>,
    has_failed: bool,
}

impl PostgresReader {
    pub fn new(
        statuses: StatusSource,
        row: &SessionRow,
        kinds: Option<&[EventKind]>,
    ) -> Result<Self, Error> {
        Ok(Self {
            statuses,
            key: row.key,
            location: row.location.clone(),
            decoder: LogDecoder::new(row)?,
            kinds: kinds.map(<[_]>::to_vec),
            event_count: row.event_count,
            last_time: None,
            page: Vec::new().into_iter(),
            has_failed: false,
        })
    }

    /// Passes each event to `callback` until `event_count` have been read, which the log must have.
    pub fn read_until(
        &mut self,
        event_count: u64,
        mut callback: impl FnMut(Event),
    ) -> Result<(), Error> {
        while self.decoder.state.events() < event_count {
            callback(self.read_event()?);
        }
        Ok(())
    }

    /// Reads the rest of the log as `row` describes it, and checks that it ends there.
    pub fn read_to_end(&mut self, row: &SessionRow) -> Result<(), Error> {
        self.read_until(row.event_count, drop)?;
        if self.decoder.codec.checksum() != row.checksum {
            return Err(self.decoder.create_error(Corruption::Checksum));
        }
        // A replica's seed may arrive in several batches.
        match self.decoder.state.check_complete() {
            Err(violation) if matches!(self.location, LogLocation::Session(_)) => {
                Err(self.decoder.create_error(violation.into()))
            }
            _ => Ok(()),
        }
    }

    pub fn into_summary(self) -> Summary {
        let LogDecoder { header, state, .. } = self.decoder;
        Summary { header, format: Format::Countersign, state, torn: false }
    }

    fn read_event(&mut self) -> Result<Event, Error> {
        let found = self.decoder.state.events();
        if self.page.len() == 0 {
            self.page = block_on(read_page(&self.statuses.database, self.key, found))?.into_iter();
        }
        let Some(line) = self.page.next() else {
            self.get_status()?;
            return Err(self
                .decoder
                .create_error(Corruption::Truncated { found, written: self.event_count }));
        };
        let event = self.decoder.decode_line(&line)?;
        self.last_time = Some(event.time);
        Ok(event)
    }

    fn read_selected_event(&mut self) -> Result<Option<Event>, Error> {
        loop {
            if self.page.len() == 0 && self.decoder.state.events() >= self.event_count {
                self.event_count = self.get_status()?.event_count;
                if self.decoder.state.events() >= self.event_count {
                    return Ok(None);
                }
            }
            let event = self.read_event()?;
            let is_selected =
                |kinds: &Vec<_>| event.payload.kind().is_some_and(|kind| kinds.contains(&kind));
            if self.kinds.as_ref().is_none_or(is_selected) {
                return Ok(Some(event));
            }
        }
    }

    fn get_status(&self) -> Result<LogStatus, Error> {
        let status = self.statuses.get_status(self.key)?;
        status.ok_or_else(|| Error::NotFound(self.decoder.header.id.clone()))
    }
}

impl Iterator for PostgresReader {
    type Item = Result<Event, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_failed {
            return None;
        }
        self.read_selected_event().inspect_err(|_| self.has_failed = true).transpose()
    }
}

impl LogReader for PostgresReader {
    fn location(&self) -> LogLocation {
        self.location.clone()
    }

    fn header(&self) -> &Header {
        &self.decoder.header
    }

    fn format(&self) -> Format {
        Format::Countersign
    }

    fn state(&self) -> &State {
        &self.decoder.state
    }

    fn last_time(&self) -> Option<Timestamp> {
        self.last_time
    }

    fn is_live(&self) -> Result<bool, Error> {
        Ok(self.get_status()?.is_live)
    }

    fn is_request_alive(&self, _request: &RequestId) -> Result<bool, Error> {
        self.is_live()
    }
}
