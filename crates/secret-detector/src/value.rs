//! Where a value ends, and whether it is a credential or a reference, placeholder or identifier.

use std::ops::Range;

use crate::{MASK, label::Label};

/// The longest value that is read. It keeps the work linear in the text.
pub const MAX_VALUE_BYTES: usize = 4096;

/// The longest quoted value with delimiters in it that can be a passphrase.
const MAX_PASSPHRASE_BYTES: usize = 128;

/// Values that are keywords, type names or settings.
const KEYWORDS: &[&str] = &[
    "always",
    "any",
    "auto",
    "bool",
    "boolean",
    "bytes",
    "default",
    "disabled",
    "enabled",
    "false",
    "hidden",
    "include",
    "inherit",
    "masked",
    "never",
    "nil",
    "none",
    "null",
    "number",
    "optional",
    "prompt",
    "redacted",
    "required",
    "stdin",
    "str",
    "string",
    "text",
    "true",
    "undefined",
    "unknown",
    "value",
    "varchar",
    "write",
    "yes",
];

/// How firmly the syntax says that a value is a literal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// The value of a flag or an environment variable.
    Explicit,
    /// A quoted string, or all the rest of a line of configuration.
    Literal,
    /// A word that may be an expression or prose.
    Ambiguous,
}

#[derive(Debug, Clone, Copy)]
pub struct Context {
    pub label: Label,
    pub syntax: Syntax,
}

impl Context {
    pub fn explicit(label: Label) -> Self {
        Self { label, syntax: Syntax::Explicit }
    }

    pub fn quoted(label: Label) -> Self {
        Self { label, syntax: Syntax::Literal }
    }
}

/// Whether `byte` ends a shell word or a string. A mask never covers one.
pub fn is_delimiter(byte: u8) -> bool {
    byte <= b' '
        || matches!(
            byte,
            b'"' | b'\'' | b'`' | b'\\' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>'
        )
}

/// The length of the delimiter that starts `bytes`. An escape sequence counts as one delimiter.
pub fn get_delimiter_length(bytes: &[u8]) -> usize {
    match bytes {
        [b'\\', b'u', digits @ ..] => {
            2 + digits.iter().take(4).take_while(|digit| digit.is_ascii_hexdigit()).count()
        }
        [b'\\', b'n' | b'r' | b't' | b'b' | b'f' | b'\\', ..] => 2,
        _ => 1,
    }
}

/// Whether the byte at `offset` is the letter of `\n`, `\r` or `\t`.
pub fn is_escaped(text: &str, offset: usize) -> bool {
    matches!(text.as_bytes().get(..=offset), Some([.., b'\\', b'n' | b'r' | b't']))
}

/// Whether a word starts at `offset`.
pub fn is_word_start(text: &str, offset: usize) -> bool {
    text.as_bytes()[..offset].last().is_none_or(|byte| {
        !(byte.is_ascii_alphanumeric() || *byte == b'\\') || is_escaped(text, offset - 1)
    })
}

/// The bytes from `start` on that satisfy `predicate`.
pub fn find_run(text: &str, start: usize, predicate: impl Fn(u8) -> bool) -> Range<usize> {
    let bytes = text.as_bytes()[start..].iter().take(MAX_VALUE_BYTES);
    start..text.floor_char_boundary(start + bytes.take_while(|byte| predicate(**byte)).count())
}

pub struct Word {
    pub span: Range<usize>,
    pub is_quoted: bool,
}

/// The word or quoted string at `start`, without its quotes. They may be escaped, as in JSON.
pub fn find_word(text: &str, start: usize) -> Word {
    let content_start = find_run(text, start, |byte| byte == b'\\').end + 1;
    let Some(quote @ (b'"' | b'\'')) = text.as_bytes().get(content_start - 1).copied() else {
        return Word { span: find_run(text, start, |byte| !is_delimiter(byte)), is_quoted: false };
    };
    let content = find_run(text, content_start, |byte| byte != quote && byte >= b' ');
    let length = text[content.clone()].trim_end_matches('\\').len();
    let span = match text.as_bytes().get(content.end) == Some(&quote) {
        true => content.start..content.start + length,
        false => find_run(text, content_start, |byte| !is_delimiter(byte)),
    };
    Word { span, is_quoted: true }
}

/// Whether `value` mixes letters with digits, as generated tokens and most passwords do.
pub fn looks_random(value: &str) -> bool {
    value.bytes().any(|byte| byte.is_ascii_alphabetic())
        && value.bytes().any(|byte| byte.is_ascii_digit())
}

/// Whether `value` is a variable, template or placeholder.
fn is_reference(value: &str) -> bool {
    let lower_case = value.to_ascii_lowercase();
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let has_one_case =
            name == &lower_case[1..] || !name.contains(|c: char| c.is_ascii_lowercase());
        is_name && (has_one_case || !looks_random(name))
    });
    is_variable
        || value.starts_with(['<', '{', '['])
        || (value.starts_with('%') && (value.ends_with('%') || value.len() < 4))
        || ["${", "$(", "`", "{{", "#{", "...", "…", MASK].iter().any(|mark| value.contains(mark))
        || ["your", "env:", "file:", "fd:"].iter().any(|prefix| lower_case.starts_with(prefix))
        || lower_case.bytes().all(|byte| b"*x.-_#?".contains(&byte))
        || KEYWORDS.contains(&lower_case.as_str())
}

/// Whether `value` is a path, host name or member access, which a reviewer needs to see.
fn is_location(value: &str) -> bool {
    let has_upper_case = value.bytes().any(|byte| byte.is_ascii_uppercase());
    let is_base64 = value.len() >= 32
        && has_upper_case
        && looks_random(value)
        && !value.contains(['.', '_', '-']);
    let is_member = value.contains('.') && !looks_random(value) && value.len() < 60;
    (value.starts_with(['/', '.', '~']) && !(is_base64 && value.contains(['+', '='])))
        || value.contains("://")
        || value.contains("::")
        || value.contains("../")
        || is_member
        || (value.contains(['/', '.']) && !has_upper_case && !value.contains(['!', '#', '@', '%']))
}

/// Whether a value with delimiters in it reads as a passphrase, and not as part of a command.
fn is_passphrase(value: &str) -> bool {
    let is_argument = |word: &str| word.starts_with(['-', '/', '~', '.']);
    let ends_command = |word: &str| word.ends_with([';', '&', '|']);
    value.len() <= MAX_PASSPHRASE_BYTES
        && value.bytes().next().is_some_and(|byte| !is_delimiter(byte))
        && !value.contains('\n')
        && !value.ends_with(' ')
        && !value.split(' ').skip(1).any(is_argument)
        && !value.rsplit(' ').skip(1).any(ends_command)
}

/// Whether `value` is a credential, given its label and syntax.
pub fn is_credential(value: &str, Context { label, syntax }: Context) -> bool {
    if value.len() < 3
        || value.len() > MAX_VALUE_BYTES
        || value.starts_with('-')
        || is_reference(value)
    {
        return false;
    }
    if value.bytes().any(is_delimiter) {
        let has_random_word = value.split(' ').any(|word| word.len() >= 5 && looks_random(word));
        return label == Label::Password
            && is_passphrase(value)
            && (syntax == Syntax::Explicit || has_random_word);
    }
    if (label, syntax) == (Label::Password, Syntax::Explicit) {
        return !value.starts_with(['/', '~'])
            && !value.starts_with("./")
            && !value.contains("../");
    }
    if is_location(value) {
        return false;
    }
    let is_random = looks_random(value);
    // As in `password = password` or `secret: DB_SECRET`.
    let names_credential = || {
        !is_random && Label::classify(value).is_some() && {
            value.contains('_') || value.len() <= "Passphrase".len()
        }
    };
    let is_constant = value.contains('_') && !value.bytes().any(|byte| byte.is_ascii_lowercase());
    match (label, syntax) {
        (_, Syntax::Ambiguous) if is_constant || value.starts_with('_') => false,
        (Label::Password, Syntax::Ambiguous) => is_random && value.len() >= 6,
        (Label::Password, _) => value.len() >= 4 && !names_credential(),
        (Label::Token, Syntax::Explicit) => value.len() >= 6,
        (Label::Token, Syntax::Literal) => {
            (is_random && value.len() >= 8) || (value.len() >= 10 && !names_credential())
        }
        (Label::Token, Syntax::Ambiguous) | (Label::Weak, Syntax::Explicit) => {
            is_random && value.len() >= 8
        }
        (Label::Weak, _) => is_random && value.len() >= 16,
    }
}
