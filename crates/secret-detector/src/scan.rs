//! One pass over plain text that finds each trigger and calls its matcher.

use std::ops::Range;

use crate::{assignment, label, prefixed, private_key, program, url, value};

#[derive(Clone, Copy)]
enum Trigger {
    Label,
    Prefix(&'static (&'static str, usize)),
    Program(&'static program::Program),
    Url,
    PrivateKey,
}

const TRIGGER_COUNT: usize =
    label::STEMS.len() + prefixed::PREFIXES.len() + program::PROGRAMS.len() + 2;

static TRIGGERS: [(&str, Trigger); TRIGGER_COUNT] = {
    let mut triggers = [("://", Trigger::Url); TRIGGER_COUNT];
    triggers[1] = (private_key::MARKER, Trigger::PrivateKey);
    let mut index = 2;
    while index < TRIGGER_COUNT {
        let prefix_start = 2 + label::STEMS.len();
        let program_start = prefix_start + prefixed::PREFIXES.len();
        triggers[index] = if index < prefix_start {
            (label::STEMS[index - 2], Trigger::Label)
        } else if index < program_start {
            let prefix = &prefixed::PREFIXES[index - prefix_start];
            (prefix.0, Trigger::Prefix(prefix))
        } else {
            let program = &program::PROGRAMS[index - program_start];
            (program.name, Trigger::Program(program))
        };
        index += 1;
    }
    triggers
};

/// How much of a value is searched again for labels, as in `--secret=id=a,token=b`. It bounds the
/// work on text that is one long chain of labels.
const MAX_RESCAN_BYTES: usize = 160;

const BUCKET_BITS: u32 = 14;
const NO_TRIGGER: u8 = u8::MAX;

/// A hash table from a trigger's first three bytes to its index, with chaining. It is built at
/// compile time because a hook process cannot spare the time to build an automaton.
struct TriggerTable {
    first: [u8; 1 << BUCKET_BITS],
    next: [u8; TRIGGER_COUNT],
}

static TABLE: TriggerTable = {
    assert!(TRIGGER_COUNT < NO_TRIGGER as usize);
    let mut table =
        TriggerTable { first: [NO_TRIGGER; 1 << BUCKET_BITS], next: [NO_TRIGGER; TRIGGER_COUNT] };
    let mut index = 0;
    while index < TRIGGER_COUNT {
        let bytes = TRIGGERS[index].0.as_bytes();
        let bucket = hash_trigram([bytes[0], bytes[1], bytes[2], 0]);
        table.next[index] = table.first[bucket];
        table.first[bucket] = index as u8;
        index += 1;
    }
    table
};

/// Hashes the first three of `bytes`, ignoring ASCII case.
const fn hash_trigram(bytes: [u8; 4]) -> usize {
    let trigram = (u32::from_le_bytes(bytes) | 0x0020_2020) << 8;
    (trigram.wrapping_mul(0x9e37_79b1) >> (u32::BITS - BUCKET_BITS)) as usize
}

/// The byte ranges of the credentials in `text`, in no set order. They may overlap.
pub fn find_credentials(text: &str) -> Vec<Range<usize>> {
    let (bytes, mut spans) = (text.as_bytes(), Vec::new());
    let (mut label_end, mut token_end, mut has_private_key) = (0, 0, false);
    for (offset, window) in bytes.array_windows().enumerate() {
        let mut index = TABLE.first[hash_trigram(*window)];
        while index != NO_TRIGGER {
            let (pattern, trigger) = TRIGGERS[usize::from(index)];
            index = TABLE.next[usize::from(index)];
            let candidate = bytes.get(offset..offset + pattern.len()).unwrap_or_default();
            if !candidate.eq_ignore_ascii_case(pattern.as_bytes()) {
                continue;
            }
            match trigger {
                Trigger::Label if offset >= label_end => {
                    let name = label::find_name_around(text, offset);
                    let word_end =
                        value::find_run(text, name.end, |byte| !value::is_delimiter(byte)).end;
                    label_end = name.end.max(word_end.saturating_sub(MAX_RESCAN_BYTES));
                    spans.extend(assignment::find_value(text, name));
                }
                Trigger::Prefix(prefix) if offset >= token_end => {
                    if let Some(candidate) = prefixed::find_candidate(text, offset, prefix) {
                        token_end = candidate.span.end;
                        spans.extend(candidate.is_token.then_some(candidate.span));
                    }
                }
                Trigger::Label | Trigger::Prefix(_) => {}
                Trigger::Program(program) => spans.extend(program.find_password(text, offset)),
                Trigger::Url => spans.extend(url::find_password(text, offset + pattern.len())),
                Trigger::PrivateKey => has_private_key = true,
            }
        }
    }
    spans.extend(
        memchr::memchr_iter(b'@', bytes).filter_map(|at| url::find_bare_password(text, at)),
    );
    if has_private_key {
        spans.extend(private_key::find_bodies(text));
    }
    spans
}
