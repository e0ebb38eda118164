//! What a log's lines look like. Nothing here touches a file.

mod checksum;
mod codec;
pub(crate) mod dsh;
mod envelope;
pub(crate) mod header;
mod packed;
mod row;

use std::fmt;

use approval_core::{Event, EventKind, Payload, Seq, Timestamp, Visibility};
use serde::{Deserialize, Serialize};

pub use self::codec::LineCodec;
pub(crate) use self::{
    checksum::Checksum,
    row::{KindSet, Row},
};
use crate::{Corruption, Error};

/// The version of Countersign's format that this release writes.
pub const FORMAT_VERSION: u64 = 2;

/// The newest version of dsh's format that this release reads.
pub(crate) const MAX_DSH_VERSION: u64 = 4;

/// The longest line that is written or read.
pub const MAX_LINE_BYTES: usize = 64 << 20;

/// Whose format a log is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    /// Countersign's, up to [`FORMAT_VERSION`]: every line has a running checksum.
    Countersign,
    /// DeepSeek Harness's, versions 0 to 4, which has no checksums. It is read and never written.
    Dsh,
}

/// A format and its version, as a log's header states them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Dialect {
    pub format: Format,
    pub version: u64,
    /// Whether the header says `isSeeded`, so that an event marks the seed's end.
    pub has_seed_marker: bool,
}

impl Dialect {
    pub const CURRENT: Self =
        Self { format: Format::Countersign, version: FORMAT_VERSION, has_seed_marker: false };

    /// Whether this is dsh's format, at `version` or later.
    pub fn is_dsh_since(self, version: u64) -> bool {
        self.format == Format::Dsh && self.version >= version
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Countersign => "countersign",
            Self::Dsh => "dsh",
        })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    r#type: &'a str,
    seq: Seq,
    time: Timestamp,
    data: &'a Payload,
    #[serde(skip_serializing_if = "Option::is_none")]
    surface_op: Option<&'static str>,
    /// Set in a log whose header has an older version. The release that wrote that header refuses
    /// an unknown key, where it would ignore an unknown event such as `user/lost`.
    #[serde(skip_serializing_if = "Option::is_none")]
    requires_format: Option<u64>,
}

/// Adds `event`'s line to `out`, and returns its checksum.
pub(crate) fn write_event(
    out: &mut Vec<u8>,
    event: &Event,
    dialect: Dialect,
    previous: Checksum,
) -> Result<Checksum, Error> {
    let Event { seq, time, payload } = event;
    let visible = payload.kind().map(EventKind::visibility) == Some(Visibility::ModelVisible);
    let line = Line {
        r#type: payload.name(),
        seq: *seq,
        time: *time,
        data: payload,
        surface_op: visible.then_some("append"),
        requires_format: (dialect != Dialect::CURRENT).then_some(FORMAT_VERSION),
    };
    let start = out.len();
    let unwritable =
        |source| Error::Unwritable { subject: format!("{} at seq {seq}", payload.name()), source };
    let sum = write_object(out, &line, previous).map_err(unwritable)?;
    // One line that the parser refuses would make the whole log unreadable. Only its limit on
    // nesting, or a foreign type with a reserved name, can cause that, so most lines need no trial.
    let written = &out[start..];
    if payload.kind().is_none() || memchr::memchr2_iter(b'{', b'[', written).count() > 100 {
        Row::parse(written, dialect, KindSet::ALL).map_err(unwritable)?;
    }
    Ok(sum)
}

/// Adds a line that holds `object` and its checksum to `out`, and returns that checksum.
pub(crate) fn write_object(
    out: &mut Vec<u8>,
    object: &impl Serialize,
    previous: Checksum,
) -> Result<Checksum, Corruption> {
    let start = out.len();
    serde_json::to_writer(&mut *out, object).map_err(|error| Corruption::json("value", &error))?;
    // The checksum goes in as the last member, in place of the closing brace.
    out.pop();
    let sum = previous.seal(out, start);
    if out.len() - start > MAX_LINE_BYTES {
        return Err(Corruption::TooLong);
    }
    Ok(sum)
}
