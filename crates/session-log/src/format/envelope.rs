//! The members of an event's line.
//!
//! Most of a log's bytes are the `data` of events that the reader has no use for. jiter checks a
//! value's syntax and finds its text in one pass, where serde_json's `RawValue` takes two.

use approval_core::{Seq, Timestamp};
use jiter::{Jiter, JiterError};

use crate::Corruption;

/// Each member as JSON text whose syntax has been checked.
#[derive(Default)]
pub(super) struct Envelope<'a> {
    pub name: Member<'a>,
    pub seq: Member<'a>,
    pub time: Member<'a>,
    pub seq0: Member<'a>,
    pub time0: Member<'a>,
    pub data: Member<'a>,
    pub surface_op: Member<'a>,
    pub sum: Member<'a>,
    pub requires_format: Member<'a>,
    source_event_seqs: Member<'a>,
    ignorable: Member<'a>,
}

type Member<'a> = Option<&'a str>;

impl<'a> Envelope<'a> {
    pub fn parse(line: &'a str) -> Result<Self, Corruption> {
        let syntax = |error: JiterError| Corruption::json("JSON", &error.error_type);
        let mut envelope = Self::default();
        let mut parser = Jiter::new(line.as_bytes());
        let mut next = parser.next_object().map_err(syntax)?;
        while let Some(key) = next {
            let member = envelope.find_vacant_member(key)?;
            let first = parser.peek().map_err(syntax)?;
            let start = parser.current_index();
            parser.known_skip(first).map_err(syntax)?;
            *member = line.get(start..parser.current_index());
            next = parser.next_key().map_err(syntax)?;
        }
        parser.finish().map_err(syntax)?;
        Ok(envelope)
    }

    fn find_vacant_member(&mut self, key: &str) -> Result<&mut Member<'a>, Corruption> {
        let member = match key {
            "type" => &mut self.name,
            "seq" => &mut self.seq,
            "time" => &mut self.time,
            "seq0" => &mut self.seq0,
            "time0" => &mut self.time0,
            "data" => &mut self.data,
            "surfaceOp" => &mut self.surface_op,
            "requiresFormat" => &mut self.requires_format,
            "sum" => &mut self.sum,
            "sourceEventSeqs" => &mut self.source_event_seqs,
            "ignorable" => &mut self.ignorable,
            _ => return Err(Corruption::json("event", &format!("unknown field `{key}`"))),
        };
        if member.is_some() {
            return Err(Corruption::json("event", &format!("duplicate field `{key}`")));
        }
        Ok(member)
    }
}

/// A seq and a time, if both are there and are whole numbers.
pub(super) fn parse_position(seq: Member<'_>, time: Member<'_>) -> Option<(Seq, Timestamp)> {
    Some((Seq(seq?.parse().ok()?), Timestamp(time?.parse().ok()?)))
}
