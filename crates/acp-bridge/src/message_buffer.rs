//! Accumulates the chunks of an agent's message for the log.

use std::mem;

use approval_core::text::clip;

use crate::json::Json;

/// A logged message keeps this much of its start, and of any one chunk.
const HEAD_BYTES: usize = 448 << 10;
/// It keeps at least this much of its end.
const TAIL_BYTES: usize = 32 << 10;

/// The message that an agent is streaming. It stays escaped until it is complete, which also
/// rejoins a surrogate pair that fell across two chunks.
#[derive(Debug, Default)]
pub struct MessageBuffer {
    pub message_id: Option<String>,
    head: Vec<u8>,
    older: Vec<u8>,
    newer: Vec<u8>,
    dropped_byte_count: usize,
}

impl MessageBuffer {
    pub fn push(&mut self, escaped: &[u8]) {
        if self.newer.is_empty() && self.head.len() + escaped.len() <= HEAD_BYTES {
            return self.head.extend_from_slice(escaped);
        }
        if self.newer.len() >= TAIL_BYTES {
            self.dropped_byte_count += self.older.len();
            mem::swap(&mut self.older, &mut self.newer);
            self.newer.clear();
        }
        if escaped.len() <= HEAD_BYTES {
            return self.newer.extend_from_slice(escaped);
        }
        // An escape must not be cut in two.
        let quoted =
            serde_json::Value::from(clip(&unescape([escaped.to_vec()]), HEAD_BYTES)).to_string();
        self.newer.extend_from_slice(&quoted.as_bytes()[1..quoted.len() - 1]);
    }

    /// The message so far, if there is any. The buffer is cleared.
    pub fn take(&mut self) -> Option<String> {
        if self.head.is_empty() && self.newer.is_empty() {
            return None;
        }
        let Self { head, older, newer, dropped_byte_count: count, .. } = mem::take(self);
        let marker = if count > 0 { format!("[… {count} bytes cut …]") } else { String::new() };
        Some(unescape([head, marker.into(), older, newer]))
    }
}

fn unescape(pieces: impl IntoIterator<Item = Vec<u8>>) -> String {
    let mut quoted = vec![b'"'];
    pieces.into_iter().for_each(|piece| quoted.extend(piece));
    quoted.push(b'"');
    let quoted = String::from_utf8_lossy(&quoted);
    Json::parse(&quoted).and_then(Json::to_text).unwrap_or(quoted[..].into()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_whole_up_to_a_limit_and_then_keeps_both_ends() {
        let mut buffer = MessageBuffer::default();
        [r"a\n\ud83e", r"\udd80"].iter().for_each(|piece| buffer.push(piece.as_bytes()));
        assert_eq!(buffer.take().as_deref(), Some("a\n🦀"));
        assert_eq!(buffer.take(), None);

        buffer.push(b"first");
        (0..100_000).for_each(|_| buffer.push(&[b'x'; 100]));
        buffer.push(r"\n".repeat(1 << 20).as_bytes());
        buffer.push(b"last");
        let text = buffer.take().unwrap();
        assert!(
            text.starts_with("firstx") && text.ends_with("\nlast") && text.contains("bytes cut")
        );
        assert!(text.len() < 4 * HEAD_BYTES);
    }
}
