//! Names of variables, keys and flags that mark their value as a credential.

use std::ops::Range;

use crate::value;

/// Every label contains one of these.
pub const STEMS: &[&str] = &[
    "pass",
    "pwd",
    "_pw",
    "secret",
    "token",
    "key",
    "credential",
    "auth",
    "bearer",
    "cookie",
    "identified",
    "sig=",
    "signature",
    "session",
];

const MAX_NAME_BYTES: usize = 96;

const PASSWORD_SUFFIXES: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "sshpass",
    "storepass",
    "keypass",
    "requirepass",
    "masterauth",
];

const TOKEN_SUFFIXES: &[&str] = &[
    "secret",
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "accountkey",
    "authkey",
    "masterkey",
    "signingkey",
    "encryptionkey",
    "licensekey",
    "subscriptionkey",
    "keybase",
    "keydata",
    "credential",
    "credentials",
];

/// Last words of names that describe a credential and do not hold one, as in `TOKEN_FILE`.
const METADATA_WORDS: &[&str] = &[
    "arn",
    "count",
    "dir",
    "directory",
    "endpoint",
    "env",
    "field",
    "file",
    "header",
    "id",
    "len",
    "length",
    "limit",
    "name",
    "path",
    "prefix",
    "ref",
    "size",
    "stdin",
    "ttl",
    "type",
    "uri",
    "url",
];

/// What a name says of its value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Label {
    /// A password, which may be a short dictionary word.
    Password,
    /// A generated token or key.
    Token,
    /// Possibly a token, if the value looks random.
    Weak,
}

impl Label {
    pub fn classify(name: &str) -> Option<Self> {
        if name.len() > MAX_NAME_BYTES || !name.bytes().all(is_name_byte) {
            return None;
        }
        let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
        let mut buffer = [0; MAX_NAME_BYTES];
        let letters = name.bytes().filter(u8::is_ascii_alphabetic);
        let length = buffer.iter_mut().zip(letters).map(|(to, from)| *to = from | 0x20).count();
        let letters = str::from_utf8(&buffer[..length]).ok()?;
        let last_word = get_last_word(name);
        let ends_with = |suffixes: &[&str]| suffixes.iter().any(|suffix| letters.ends_with(suffix));
        let last_word_is =
            |words: &[&str]| words.iter().any(|word| last_word.eq_ignore_ascii_case(word));
        let is_upper_case = !name.bytes().any(|byte| byte.is_ascii_lowercase());
        let is_compound = last_word.len() < length;
        // A bare `PWD` is the working directory, and a bare `PASS` is a test result.
        let abbreviated = last_word_is(&["pass", "pwd", "pw"]) && (is_compound || !is_upper_case);
        if ends_with(PASSWORD_SUFFIXES) || abbreviated {
            Some(Self::Password)
        } else if ends_with(TOKEN_SUFFIXES) {
            Some(Self::Token)
        } else if last_word_is(METADATA_WORDS) || letters.contains("public") {
            None
        } else {
            let is_weak = (last_word_is(&["key"]) && (is_upper_case || name.starts_with("--")))
                || last_word_is(&["auth", "authorization", "cookie", "pass", "sig", "signature"])
                || ["password", "secret", "token", "apikey"].iter().any(|stem| {
                    letters.contains(stem)
                        && !letters.contains("tokeniz")
                        && !ends_with(&["tokens"])
                });
            is_weak.then_some(Self::Weak)
        }
    }
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

/// The last word of a name in snake, kebab or camel case.
fn get_last_word(name: &str) -> &str {
    let word = name.rsplit(['_', '-', '.']).next().unwrap_or(name);
    let is_hump = |pair: &[u8; 2]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    word.as_bytes().array_windows().rposition(is_hump).map_or(word, |index| &word[index + 1..])
}

/// The name that includes the byte at `offset`.
pub fn find_name_around(text: &str, offset: usize) -> Range<usize> {
    let (before, after) = text.as_bytes().split_at(offset);
    let mut start = offset - before.iter().rev().take_while(|byte| is_name_byte(**byte)).count();
    if start < offset && value::is_escaped(text, start) {
        start += 1;
    }
    start..offset + after.iter().take_while(|byte| is_name_byte(**byte)).count()
}
