//! A log's first line.

use std::path::Path;

use approval_core::Header;
use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{Checksum, Dialect, FORMAT_VERSION, Format, MAX_DSH_VERSION, write_object};
use crate::{Corruption, Error};

const TYPE: &str = "session";
const WRITER: &str = "countersign";

/// What every version's header has, so that an unknown version is refused before it is misread.
#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
#[serde(rename_all = "camelCase")]
struct Label {
    r#type: String,
    version: Option<u64>,
    writer: Option<String>,
    sum: Option<IgnoredAny>,
    is_seeded: Option<bool>,
}

/// Adds the header's line to `out`, and returns its checksum.
pub(crate) fn write(out: &mut Vec<u8>, header: &Header) -> Result<Checksum, Error> {
    #[derive(Serialize)]
    struct Line<'a> {
        r#type: &'static str,
        version: u64,
        writer: &'static str,
        #[serde(flatten)]
        header: &'a Header,
    }
    let line = Line { r#type: TYPE, version: FORMAT_VERSION, writer: WRITER, header };
    write_object(out, &line, Checksum::START)
        .map_err(|source| Error::Unwritable { subject: "the header".to_owned(), source })
}

/// Reads `text`, which is line `line` of `path`. There is a checksum unless the log is dsh's.
pub(crate) fn parse(
    text: &[u8],
    path: &Path,
    line: u64,
) -> Result<(Header, Dialect, Option<Checksum>), Error> {
    let not_a_log = |reason: String| Error::NotALog { path: path.to_owned(), line, reason };
    // Serde checks no text that it skips, and would fill a struct from an array too.
    if !str::from_utf8(text).is_ok_and(|text| text.starts_with('{')) {
        return Err(not_a_log("it is not a JSON object in UTF-8".to_owned()));
    }
    let label: Label = serde_json::from_slice(text)
        .map_err(|error| not_a_log(Corruption::json("JSON", &error).to_string()))?;
    if label.r#type != TYPE {
        return Err(not_a_log(format!("its type is \"{}\"", label.r#type)));
    }
    let version = label.version.ok_or_else(|| not_a_log("it has no version".to_owned()))?;
    let summed = match (label.writer.as_deref(), version) {
        (Some(WRITER), 1..=FORMAT_VERSION) => true,
        // Relabelling a log as dsh's must not switch its checksums off.
        (None, 0..=MAX_DSH_VERSION) => label.sum.is_some(),
        _ => {
            let writer = label.writer.unwrap_or_else(|| Format::Dsh.to_string());
            return Err(Error::UnsupportedVersion { path: path.to_owned(), writer, version });
        }
    };
    let format = if summed { Format::Countersign } else { Format::Dsh };
    let checked = || {
        let header =
            serde_json::from_slice(text).map_err(|error| Corruption::json("header", &error))?;
        let sum = summed.then(|| Checksum::START.check(text)).transpose()?;
        let mut dialect = Dialect { format, version, has_seed_marker: false };
        if dialect.is_dsh_since(1) {
            dialect.has_seed_marker = super::dsh::check_header(&header, version, label.is_seeded)?;
        }
        Ok((header, dialect, sum))
    };
    checked().map_err(|corruption: Corruption| corruption.into_error(path, line))
}
