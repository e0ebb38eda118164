//! Finds and masks credentials in text: for the judge's prompt, the log and the screen alike.
//!
//! It recognises tokens by their issuer's prefix, private keys, passwords in URLs, values that a
//! variable, key or flag labels as a credential, and the password options of common programs.
//! Time is linear in the text, and nothing is compiled at run time.
//!
//! A mask never covers whitespace, a quote, a backslash or a shell operator, so the structure of a
//! command stays visible.
//!
//! ```
//! let masked = secret_detector::mask("curl -u me:hunter2 https://example.com");
//! assert_eq!(masked, "curl -u me:[masked] https://example.com");
//! ```

mod assignment;
mod json;
mod label;
mod prefixed;
mod private_key;
mod program;
mod scan;
mod url;
mod value;

use std::borrow::Cow;

/// The text that replaces a credential.
pub const MASK: &str = "[masked]";

/// Masks the credentials in plain text or in JSON, which stays valid.
pub fn mask(text: &str) -> Cow<'_, str> {
    json::redact(text).map_or(Cow::Borrowed(text), |redacted| Cow::Owned(redacted.text))
}

/// Whether [`mask`] hides several words of `text` in a row, as it does for a passphrase or a private
/// key. A shell could run such words, so a review of the masked text proves nothing.
pub fn mask_may_hide_code(text: &str) -> bool {
    json::redact(text).is_some_and(|redacted| redacted.may_hide_code)
}

/// Whether the contents of a file hold a credential.
pub fn contains_secret(content: &[u8]) -> bool {
    // A terminal prints the ASCII characters of UTF-16 text legibly.
    if let [0xff, 0xfe, units @ ..] | [0xfe, 0xff, units @ ..] = content {
        let ascii = units.iter().filter(|byte| (1..0x80).contains(*byte));
        return contains_secret(&ascii.copied().collect::<Vec<_>>());
    }
    let text = str::from_utf8(content).map_or_else(|_| String::from_utf8_lossy(content), Cow::from);
    private_key::has_header_line(&text) || json::redact(&text).is_some()
}

/// Maximum bytes dropped from a cut word. A longer word is data, not a key.
const MAX_CUT_WORD_BYTES: usize = 200;

fn count_word_bytes<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    let is_word_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-+/=.".contains(byte);
    bytes.take(MAX_CUT_WORD_BYTES).take_while(is_word_byte).count()
}

/// `text` without the word that a cut at its end may have split. Half of a key is not recognised.
pub fn without_last_word(text: &str) -> &str {
    &text[..text.len() - count_word_bytes(text.as_bytes().iter().rev())]
}

/// `text` without the word that a cut at its start may have split.
pub fn without_first_word(text: &str) -> &str {
    &text[count_word_bytes(text.as_bytes().iter())..]
}
