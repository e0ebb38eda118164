//! The words of a command, as far as they are known before it runs.

use shell_syntax::{Piece, Word, chars_to_string, expand_braces, is_pattern};

use crate::paths::Pattern;

/// Stands for `*` in the words of a command pattern, where a quoted `*` may also be literal. The
/// parser rejects a rule that contains it.
pub(super) const WILDCARD: char = '\u{e000}';
/// How `Word::to_template` writes a computed value.
pub(super) const COMPUTED: &str = "${_}";

/// One word of a simple command, after the prover has expanded it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct CommandWord<'a> {
    pub text: &'a str,
    /// False for a word that comes from a glob, a listing or `$?`.
    pub is_exact: bool,
}

/// What the shell may still do to a word.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Expansion {
    None,
    /// It becomes file names.
    Glob,
    /// It becomes one word, with unknown text in place of each `${…}`.
    Quoted,
    /// It becomes any number of unknown words.
    Split,
}

#[derive(Debug, Clone)]
pub(super) struct ScannedWord {
    /// The word without quotes, with variables as `${name}`.
    pub text: String,
    pub expansion: Expansion,
}

impl ScannedWord {
    pub fn literal(text: impl Into<String>) -> Self {
        Self { text: text.into(), expansion: Expansion::None }
    }

    pub fn unknown() -> Self {
        Self { text: COMPUTED.to_owned(), expansion: Expansion::Split }
    }

    /// The words that `word` becomes by brace expansion.
    pub fn expand(word: &Word) -> Vec<Self> {
        if let Some(brace @ ("{" | "}")) = word.as_unquoted() {
            return vec![Self::literal(brace)];
        }
        let Some(characters) = word.to_chars() else { return vec![Self::with_variables(word)] };
        let Some(words) = expand_braces(&characters) else {
            return vec![Self { text: word.to_template(), expansion: Expansion::Split }];
        };
        let convert = |word: &Vec<_>| Self {
            text: chars_to_string(word),
            expansion: if is_pattern(word) { Expansion::Glob } else { Expansion::None },
        };
        words.iter().map(convert).collect()
    }

    fn with_variables(word: &Word) -> Self {
        let template = word.to_template();
        let text = [("${HOME}", "~"), ("${PWD}", ".")]
            .iter()
            .find_map(|(variable, path)| {
                Some(format!("{path}{}", template.strip_prefix(variable)?))
            })
            .unwrap_or(template);
        let is_quoted = word.written.ends_with('"')
            && !word.written.contains("$@")
            && !word.written.contains("[@]");
        let is_split = word.pieces.iter().any(|piece| match piece {
            Piece::Variable { name, quoted } => !quoted && name != "HOME" && name != "PWD",
            Piece::Computed => !is_quoted,
            _ => false,
        });
        let expansion = if is_split {
            Expansion::Split
        } else if text.contains("${") {
            Expansion::Quoted
        } else if text.contains(['*', '?', '[', '{']) {
            Expansion::Glob
        } else {
            Expansion::None
        };
        Self { text, expansion }
    }

    /// A word with the same expansion and a part of the text.
    pub fn with_text(&self, text: &str) -> Self {
        Self { text: text.to_owned(), expansion: self.expansion }
    }

    pub fn is_literal(&self) -> bool {
        self.expansion == Expansion::None
    }

    pub fn has_variable(&self) -> bool {
        matches!(self.expansion, Expansion::Quoted | Expansion::Split)
    }

    pub fn is_option(&self) -> bool {
        self.text.len() > 1 && self.text.starts_with('-')
    }

    /// Whether the word could become `expected`.
    pub fn may_equal(&self, expected: &str) -> bool {
        match self.expansion {
            Expansion::None => self.text.eq_ignore_ascii_case(expected),
            Expansion::Glob => {
                self.text == expected || Pattern::new(&self.text).may_match(expected)
            }
            // `Pattern` reads everything between braces as `*`.
            Expansion::Quoted => Pattern::new(&self.text.replace("${", "{")).may_match(expected),
            Expansion::Split => true,
        }
    }

    pub fn program_name(&self) -> &str {
        get_program_name(&self.text)
    }

    /// Whether the word names one of `programs`, a list separated by spaces.
    pub fn is_program_in(&self, programs: &str) -> bool {
        let name = strip_version(self.program_name());
        programs
            .split_ascii_whitespace()
            .any(|program| name.eq_ignore_ascii_case(strip_version(program)))
    }
}

/// The name in a program's path, without zsh's `=` or a Windows extension.
pub(super) fn get_program_name(path: &str) -> &str {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path).trim_start_matches('=');
    [".exe", ".EXE", ".cmd"]
        .iter()
        .find_map(|extension| name.strip_suffix(extension))
        .unwrap_or(name)
}

/// `python` for `python3.12`, and `prisma` for `prisma@6`.
pub(super) fn strip_version(name: &str) -> &str {
    let untagged = name.split_once('@').map_or(name, |(name, _)| name);
    match untagged.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        "" => name,
        stripped => stripped,
    }
}

/// Whether `list`, separated by spaces, has the item `text`.
pub(super) fn is_listed(list: &str, text: &str) -> bool {
    list.split_ascii_whitespace().any(|item| item == text)
}

pub(super) fn join_words(words: &[ScannedWord]) -> String {
    words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")
}
