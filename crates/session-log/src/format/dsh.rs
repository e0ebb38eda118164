//! What differs between dsh's formats 1 to 4.

use approval_core::{Header, Source, prompt::NOTICE_PLUGIN};
use serde::Deserialize;

use super::envelope::{Envelope, parse_position};
use crate::Corruption;

/// From format 2, the seed is the events before the last of this type that has `inherited: true`.
pub(crate) const SEED_MARKER_TYPE: &str = "session/end-seed";

/// Checks the keys that `version` has dropped or added, and returns whether the log is seeded.
pub(super) fn check_header(
    header: &Header,
    version: u64,
    is_seeded: Option<bool>,
) -> Result<bool, Corruption> {
    let invalid =
        |reason: &str| Corruption::json("header", &format!("dsh's format {version} {reason}"));
    // dsh refuses these too. Accepting a baseline would let it outrank a switch in the seed.
    if header.approval_policy.is_some()
        || header.sandbox_mode.is_some()
        || header.auto_approval.is_some()
    {
        return Err(invalid("has no policy baselines"));
    }
    match (version, is_seeded, header.seed_length) {
        (1, _, _) => Ok(false),
        (_, Some(is_seeded), None) => Ok(is_seeded),
        _ => Err(invalid("has `isSeeded` in place of `seedLength`")),
    }
}

pub(super) fn is_seed_marker(name: &str, data: &str) -> bool {
    #[derive(Deserialize)]
    struct Data {
        inherited: bool,
    }
    name == SEED_MARKER_TYPE && serde_json::from_str(data).is_ok_and(|data: Data| data.inherited)
}

/// The seq of `line`, if it marks the end of an inherited seed. The reader reports a corrupt line.
pub(crate) fn parse_seed_marker(line: &[u8]) -> Option<u64> {
    let envelope = Envelope::parse(str::from_utf8(line).ok()?).ok()?;
    let (seq, _) = parse_position(envelope.seq, envelope.time)?;
    is_seed_marker(envelope.name?.trim_matches('"'), envelope.data?).then_some(seq.0)
}

/// From format 4, a plugin's name is the `kind` of its messages' source.
pub(super) fn parse_plugin_source(data: &str) -> Option<Source> {
    #[derive(Deserialize)]
    struct Message {
        source: MessageSource,
    }
    #[derive(Deserialize)]
    struct MessageSource {
        kind: String,
    }
    let kind = serde_json::from_str::<Message>(data).ok()?.source.kind;
    let plugin =
        kind.strip_prefix("plugin:").or((kind == NOTICE_PLUGIN).then_some(NOTICE_PLUGIN))?;
    Some(Source::Plugin { plugin: plugin.to_owned() })
}
