//! Any line after the header. Parsing one needs no other, so lines can be parsed in parallel.

use approval_core::{Event, EventKind, Payload, Seq, Source, State, Timestamp, json};
use jiter::Jiter;

use super::{
    Dialect, FORMAT_VERSION, Format, dsh,
    envelope::{Envelope, parse_position},
    packed::Packing,
};
use crate::Corruption;

/// A set of event types, in which all unknown types count as one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct KindSet(u64);

impl KindSet {
    pub const ALL: Self = Self(u64::MAX);

    pub fn of(kinds: impl IntoIterator<Item = EventKind>) -> Self {
        Self(kinds.into_iter().fold(0, |set, kind| set | Self::to_bit(Some(kind))))
    }

    /// These types, and those that the state is folded from.
    pub fn and_state(self) -> Self {
        let state = EventKind::ALL.iter().copied().filter(|kind| State::reads(*kind));
        Self(self.0 | Self::of(state).0)
    }

    pub fn has(self, kind: Option<EventKind>) -> bool {
        self.0 & Self::to_bit(kind) != 0
    }

    fn to_bit(kind: Option<EventKind>) -> u64 {
        const { assert!(EventKind::ALL.len() < u64::BITS as usize) };
        kind.map_or(1, |kind| 2 << kind as u32)
    }
}

/// What a line holds.
#[derive(Debug)]
pub(crate) enum Row {
    Blank,
    /// Events that are well-formed JSON, and were not decoded.
    Skipped {
        first: Seq,
        count: u64,
        last_time: Timestamp,
    },
    Events(Vec<Event>),
}

impl Row {
    /// Checks the syntax of a whole line, and decodes its events if they are of a type in `decode`.
    pub fn parse(line: &[u8], dialect: Dialect, decode: KindSet) -> Result<Self, Corruption> {
        let line = line.trim_ascii();
        if line.is_empty() {
            return Ok(Self::Blank);
        }
        let text = simdutf8::basic::from_utf8(line)
            .map_err(|_| Corruption::json("JSON", &"the line is not UTF-8"))?;
        Self::parse_text(text, dialect, decode)
            .or_else(|_| Self::parse_text(&json::replace_lone_surrogates(text), dialect, decode))
    }

    fn parse_text(text: &str, dialect: Dialect, decode: KindSet) -> Result<Self, Corruption> {
        let invalid = |reason: &str| Corruption::json("event", &reason);
        let line = Envelope::parse(text)?;
        if dialect.format == Format::Dsh && line.sum.is_some() {
            return Err(invalid("it has a checksum, but the header has none"));
        }
        if let Some(version) = line.requires_format
            && !version.parse().is_ok_and(|version: u64| version <= FORMAT_VERSION)
        {
            return Err(invalid(&format!("it requires format version {version}")));
        }
        let (Some(name), Some(data)) = (line.name, line.data) else {
            return Err(invalid("it needs `type` and `data`"));
        };
        let mut name = Jiter::new(name.as_bytes());
        let name = name.next_str().map_err(|_| invalid("its `type` is not a string"))?;

        if let Some(packing) = Packing::from_name(name) {
            let (first, start) = parse_position(line.seq0, line.time0)
                .filter(|_| {
                    dialect.format == Format::Dsh
                        && dialect.version < 2
                        && line.seq.or(line.time).is_none()
                })
                .ok_or_else(|| {
                    invalid("only dsh's formats 0 and 1 pack rows, with `seq0` and `time0`")
                })?;
            return packing.unpack_row(first, start, data, decode.has(None));
        }
        let (seq, time) = parse_position(line.seq, line.time)
            .filter(|_| line.seq0.or(line.time0).is_none())
            .ok_or_else(|| invalid("it needs whole numbers for `seq` and `time`"))?;
        if dialect.is_dsh_since(2) && !dialect.has_seed_marker && dsh::is_seed_marker(name, data) {
            return Err(invalid("it ends an inherited seed, but the header's `isSeeded` is false"));
        }
        if !decode.has(EventKind::from_name(name)) {
            return Ok(Self::Skipped { first: seq, count: 1, last_time: time });
        }
        let mut payload = decode_data(name, data)?;
        // A compaction replaces part of the conversation with a model's summary, in the user's role.
        if let Payload::UserMessage(message) | Payload::SteeringMessage(message) = &mut payload
            && line.surface_op.is_some_and(|op| op != r#""append""#)
            && message.source == Source::User
        {
            message.source = Source::Other;
        }
        if let Payload::UserMessage(message) = &mut payload
            && message.source == Source::Other
            && dialect.is_dsh_since(4)
        {
            message.source = dsh::parse_plugin_source(data).unwrap_or_default();
        }
        Ok(Self::Events(vec![Event { seq, time, payload }]))
    }

    /// The time of the row's last event.
    pub fn last_time(&self) -> Option<Timestamp> {
        match self {
            Self::Blank => None,
            Self::Skipped { last_time, .. } => Some(*last_time),
            Self::Events(events) => events.last().map(|event| event.time),
        }
    }

    /// The seq of the row's first event.
    pub fn first_seq(&self) -> Option<Seq> {
        match self {
            Self::Blank => None,
            Self::Skipped { first, .. } => Some(*first),
            Self::Events(events) => events.first().map(|event| event.seq),
        }
    }
}

pub(super) fn decode_data(name: &str, data: &str) -> Result<Payload, Corruption> {
    // serde would fill a struct from an array too.
    if !data.starts_with('{') && EventKind::from_name(name).is_some() {
        return Err(Corruption::json(name, &"`data` is not an object"));
    }
    Payload::decode(name, data).map_err(|error| Corruption::json(name, &error))
}
