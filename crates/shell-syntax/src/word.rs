//! One word of shell text, and the expansions that need no file system.

use crate::limits::MAX_LENGTH;

/// Maximum number of words that brace expansion of one word may produce.
const MAX_BRACE_WORDS: usize = 256;

/// A word, split where its quoting changes.
#[derive(Debug, Clone, Default)]
pub struct Word {
    /// The pieces, in order.
    pub pieces: Vec<Piece>,
    /// The source text, including quotes.
    pub written: String,
}

/// A run of a word with uniform quoting.
#[derive(Debug, Clone)]
pub enum Piece {
    /// Unquoted text, in which braces, wildcards and `~` are expanded.
    Bare(String),
    /// Quoted or escaped text.
    Quoted(String),
    /// The value of `$'…'`, which not every `sh` supports.
    Decoded(String),
    /// `$name`, `${name}` or `$?`.
    Variable {
        /// The name, without `$` or braces.
        name: String,
        /// Whether it is inside double quotes.
        quoted: bool,
    },
    /// A substitution, arithmetic, or any other expansion.
    Computed,
    /// The value of `"$(cat <<'END' … END)"`, provided that `cat` is the standard program.
    DocumentText(String),
}

impl Piece {
    /// Whether the shell may run a command to expand this piece.
    pub fn is_substitution(&self) -> bool {
        matches!(self, Self::Computed | Self::DocumentText(_))
    }
}

/// One character of a word, and whether it is unquoted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WordChar {
    /// The character.
    pub value: char,
    /// Whether it is unquoted.
    pub bare: bool,
}

impl WordChar {
    /// Whether this is `value`, unquoted.
    pub fn is(self, value: char) -> bool {
        self.bare && self.value == value
    }

    /// The characters of `text`, each unquoted if `bare` is set.
    pub fn from_text(text: &str, bare: bool) -> impl Iterator<Item = Self> {
        text.chars().map(move |value| Self { value, bare })
    }
}

impl Word {
    /// The text, if none of it is quoted or expanded.
    pub fn as_unquoted(&self) -> Option<&str> {
        match self.pieces.as_slice() {
            [Piece::Bare(text)] => Some(text),
            _ => None,
        }
    }

    /// The characters, if no variable or substitution is among them.
    pub fn to_chars(&self) -> Option<Vec<WordChar>> {
        let mut chars = Vec::with_capacity(self.written.len());
        for piece in &self.pieces {
            match piece {
                Piece::Bare(text) => chars.extend(WordChar::from_text(text, true)),
                Piece::Quoted(text) | Piece::Decoded(text) => {
                    chars.extend(WordChar::from_text(text, false));
                }
                Piece::Variable { .. } | Piece::Computed | Piece::DocumentText(_) => return None,
            }
        }
        Some(chars)
    }

    /// The text without its quotes, if no variable or substitution is in it.
    pub fn to_literal(&self) -> Option<String> {
        self.to_chars().as_deref().map(chars_to_string)
    }

    /// The text without its quotes, with variables left as `${name}` and `${_}` for anything computed.
    pub fn to_template(&self) -> String {
        let mut template = String::new();
        for piece in &self.pieces {
            match piece {
                Piece::Bare(text) | Piece::Quoted(text) | Piece::Decoded(text) => template += text,
                Piece::Variable { name, .. } => template.extend(["${", name, "}"]),
                Piece::Computed | Piece::DocumentText(_) => template += "${_}",
            }
        }
        template
    }

    /// Whether the word sets a variable when it comes before a command's name.
    pub fn is_assignment(&self) -> bool {
        let Some(Piece::Bare(text)) = self.pieces.first() else { return false };
        let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        rest.len() < text.len()
            && (rest.starts_with('=')
                || rest.starts_with("+=")
                || (rest.starts_with('[') && self.written.contains("]=")))
    }
}

/// The characters of `word`, if it has no variable, substitution, brace expansion or wildcard.
pub(crate) fn expand_to_single_word(word: &Word) -> Option<Vec<WordChar>> {
    let chars = word.to_chars()?;
    let [expanded] = <[_; 1]>::try_from(expand_braces(&chars)?).ok()?;
    (expanded == chars && !is_pattern(&chars) && !chars.is_empty()).then_some(chars)
}

/// The text of `chars`, without quoting.
pub fn chars_to_string(chars: &[WordChar]) -> String {
    chars.iter().map(|c| c.value).collect()
}

/// Whether the shell would match the word against file names.
pub fn is_pattern(chars: &[WordChar]) -> bool {
    chars.iter().any(|c| c.is('*') || c.is('?'))
        || chars.iter().skip_while(|c| !c.is('[')).any(|c| c.value == ']')
}

/// Expands `{a,b}` and `{1..3}`. Returns `None` for too many words, and for nested or unpaired braces
/// and other forms on which shells disagree.
pub fn expand_braces(chars: &[WordChar]) -> Option<Vec<Vec<WordChar>>> {
    let is_brace = |c: &WordChar| c.is('{') || c.is('}');
    let mut words = vec![Vec::new()];
    let mut rest = chars;
    while let Some(open) = rest.iter().position(is_brace) {
        let close = open + 1 + rest[open + 1..].iter().position(is_brace)?;
        if !rest[open].is('{') || !rest[close].is('}') {
            return None;
        }
        let inner = &rest[open + 1..close];
        let choices: Vec<Vec<WordChar>> = if inner.iter().any(|c| c.is(',')) {
            inner.split(|c| c.is(',')).map(<[WordChar]>::to_vec).collect()
        } else if chars_to_string(inner).contains("..") {
            expand_sequence(inner)?
        } else {
            vec![rest[open..=close].to_vec()]
        };
        if words.len() * choices.len() > MAX_BRACE_WORDS {
            return None;
        }
        let before = &rest[..open];
        if let [only] = choices.as_slice() {
            words.iter_mut().for_each(|word| word.extend(before.iter().chain(only)));
        } else {
            let append_choices = |word: &Vec<WordChar>| {
                choices.iter().map(|choice| [word, before, choice].concat()).collect::<Vec<_>>()
            };
            words = words.iter().flat_map(append_choices).collect();
        }
        // The words together may not be longer than a command may be.
        if words.len() * chars.len() > MAX_LENGTH {
            return None;
        }
        rest = &rest[close + 1..];
    }
    words.iter_mut().for_each(|word| word.extend(rest));
    Some(words)
}

fn expand_sequence(inner: &[WordChar]) -> Option<Vec<Vec<WordChar>>> {
    let text = chars_to_string(inner);
    let (first, last) = text.split_once("..")?;
    // A sign or a leading zero changes how the numbers are written.
    let number = |text: &str| text.parse::<u16>().ok().filter(|number| number.to_string() == text);
    let numbers = number(first)?..=number(last)?;
    let simple = inner.iter().all(|c| c.bare) && (1..=MAX_BRACE_WORDS).contains(&numbers.len());
    simple.then(|| {
        numbers.map(|number| WordChar::from_text(&number.to_string(), true).collect()).collect()
    })
}
