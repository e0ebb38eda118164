//! Encodes evidence so that no content can forge a frame, a record or a role.

use approval_core::text;
use serde_json::Value;

use secret_detector::mask;

/// The frames, and the delimiters by which common chat templates start a turn. A server that applies its
/// template to plain text would take those for the real thing.
const DELIMITERS: &[&str] = &[
    ">>>",
    "<|",
    "<｜",
    "<start_of_turn>",
    "<end_of_turn>",
    "<think>",
    "</think>",
    "</s>",
    "[INST]",
    "[/INST]",
];

/// One record, masked and on a line of its own.
pub(super) fn encode_line(record: &Value) -> String {
    escape_delimiters(&mask(&record.to_string())) + "\n"
}

/// Rewrites compact JSON, with the same meaning, so that it holds no delimiter and no hidden character.
pub(super) fn escape_delimiters(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len() + 1);
    let mut copied = 0;
    for (index, c) in json.char_indices() {
        let escape = match c {
            '>' | '<' | '[' => {
                DELIMITERS.iter().any(|delimiter| json[index..].starts_with(delimiter))
            }
            ' '..='~' => false,
            _ => text::visible(c.encode_utf8(&mut [0; 4])).len() != c.len_utf8(),
        };
        if escape {
            escaped.push_str(&json[copied..index]);
            escaped.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
            copied = index + c.len_utf8();
        }
    }
    escaped + &json[copied..]
}

/// About how long `text` is once encoded, without encoding it.
pub(super) fn estimate_encoded_length(text: &str) -> usize {
    // Without branches and in narrow sums this is vectorised, which a replay of a long log needs.
    let extra = |&byte: &u8| {
        let spacing = (byte == b'\n') | (byte == b'\r') | (byte == b'\t');
        let short = spacing | (byte == b'"') | (byte == b'\\');
        u16::from(u8::from(short) + 5 * u8::from((byte < b' ') & !spacing))
    };
    let extras = text.as_bytes().chunks(4096).map(|chunk| chunk.iter().map(extra).sum::<u16>());
    text.len() + extras.map(usize::from).sum::<usize>()
}

/// The two ends of `text`, with an encoded length of about `limit` at most.
pub(super) fn clip_to_budget(text: &str, limit: usize) -> String {
    let mut max_bytes = limit;
    loop {
        let clipped = clip_at_words(text, max_bytes);
        let length = estimate_encoded_length(&clipped);
        // The slack is for the cut marker.
        if length <= limit + 32 {
            return clipped;
        }
        max_bytes = max_bytes.min(text.len()) * limit / length;
    }
}

/// Like [`text::clip`], but it splits no word: half of a key would escape the mask.
fn clip_at_words(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let head = secret_detector::without_last_word(&text[..text.floor_char_boundary(max_bytes / 2)]);
    let tail = secret_detector::without_first_word(
        &text[text.ceil_char_boundary(text.len() - max_bytes / 2)..],
    );
    format!("{head}[… {} bytes cut …]{tail}", text.len() - head.len() - tail.len())
}
