//! dsh's packed rows: one line for a run of `assistant/chunk` events.

use std::iter;

use approval_core::{Event, Seq, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::row::{Row, decode_data};
use crate::Corruption;

/// The kind of delta that a row packs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub(super) enum Packing {
    #[serde(rename = "text-delta")]
    Text,
    #[serde(rename = "reasoning-delta")]
    Reasoning,
    #[serde(rename = "tool-call-delta")]
    ToolCall,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Packed<'a> {
    turn: u64,
    step: u64,
    index: u64,
    /// The gaps between neighbours. A clock that was set back makes one negative.
    dt: Vec<i64>,
    #[serde(borrow)]
    texts: Option<Vec<&'a RawValue>>,
    args: Option<Vec<&'a RawValue>>,
    id: Option<&'a RawValue>,
    name: Option<&'a RawValue>,
}

#[derive(Serialize)]
struct Chunk<'a> {
    turn: u64,
    step: u64,
    chunk: Delta<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Delta<'a> {
    r#type: Packing,
    index: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments_delta: Option<&'a RawValue>,
}

impl Packing {
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "text-chunks" => Some(Self::Text),
            "reasoning-chunks" => Some(Self::Reasoning),
            "tool-call-chunks" => Some(Self::ToolCall),
            _ => None,
        }
    }

    /// Checks a row's `data`, and either counts its events or expands them.
    pub fn unpack_row(
        self,
        first: Seq,
        start: Timestamp,
        data: &str,
        expand: bool,
    ) -> Result<Row, Corruption> {
        let invalid = |reason: &dyn std::fmt::Display| Corruption::json("packed row", reason);
        let row: Packed<'_> = serde_json::from_str(data).map_err(|error| invalid(&error))?;
        let is_call = self == Self::ToolCall;
        let pieces = match (&row.texts, &row.args, row.id, row.name) {
            (Some(texts), None, None, None) if !is_call => texts,
            (None, Some(args), Some(_), _) if is_call => args,
            _ => return Err(invalid(&"its keys do not fit its type")),
        };
        if !pieces.iter().chain(&row.id).chain(&row.name).all(|raw| raw.get().starts_with('"')) {
            return Err(invalid(&"a chunk, id or name is not a string"));
        }
        if row.dt.len() + 1 != pieces.len() {
            return Err(invalid(&"`dt` must have one entry fewer than there are chunks"));
        }
        if !expand {
            let last_time = Timestamp(row.dt.iter().copied().fold(start.0, i64::saturating_add));
            return Ok(Row::Skipped { first, count: pieces.len() as u64, last_time });
        }

        let Packed { turn, step, index, id, name, .. } = row;
        let mut time = start;
        let gaps = iter::once(&0).chain(&row.dt);
        let events = pieces.iter().zip(gaps).zip(0..).map(|((&piece, &gap), offset)| {
            time = Timestamp(time.0.saturating_add(gap));
            let (text, arguments_delta) = ((!is_call).then_some(piece), is_call.then_some(piece));
            let chunk = Delta { r#type: self, index, id, name, text, arguments_delta };
            let data = serde_json::to_string(&Chunk { turn, step, chunk })
                .map_err(|error| invalid(&error))?;
            let seq = Seq(first.0.saturating_add(offset));
            Ok(Event { seq, time, payload: decode_data("assistant/chunk", &data)? })
        });
        events.collect::<Result<_, _>>().map(Row::Events)
    }
}
