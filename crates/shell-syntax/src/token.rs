//! The lexer's output.

use std::iter;

use crate::{
    limits::{MAX_DEPTH, MAX_LENGTH, MAX_TOKENS},
    word::{Piece, Word},
};

/// One token of a script.
#[derive(Debug, Clone)]
pub enum Token {
    /// A command name, an argument or an assignment.
    Word(Word),
    /// A reserved word, in a position where it is reserved.
    Keyword(&'static str),
    /// A control operator such as `&&`, or a line feed.
    Operator(&'static str),
    /// A redirect with its target.
    Redirect(Redirect),
}

/// A redirect such as `2>/dev/null`.
#[derive(Debug, Clone)]
pub struct Redirect {
    /// The `2` of `2>&1`, or the `{name}` of `{name}>file`.
    pub descriptor: Option<String>,
    /// The operator.
    pub kind: RedirectKind,
    /// The file, descriptor, here-string or here-document delimiter.
    pub target: Word,
    /// For a here-document, its index in [`Script::documents`].
    pub(crate) document_index: Option<usize>,
}

/// The operator of a [`Redirect`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RedirectKind {
    /// `<`
    Read,
    /// `>`, `>>` or `>|`
    Write,
    /// `&>` or `&>>`
    WriteBoth,
    /// `>&`
    Duplicate,
    /// `<<<`
    Text,
    /// `<<` or `<<-`
    Document,
    /// `<&` or `<>`
    Other,
}

/// Why the tokens may differ from what a shell reads. Variants are ordered by severity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[non_exhaustive]
pub enum LexError {
    /// A quote, substitution or redirect is unterminated.
    #[error("a quote, substitution or redirect in it is not finished")]
    Unfinished,
    /// bash, dash and zsh tokenize the text differently.
    #[error("shells differ on how to read it")]
    Ambiguous,
    /// Nesting exceeds [`MAX_DEPTH`].
    #[error("it is nested more than {MAX_DEPTH} deep")]
    TooDeep,
    /// The text exceeds [`MAX_LENGTH`] or [`MAX_TOKENS`].
    #[error("it is longer than {MAX_LENGTH} bytes or {MAX_TOKENS} tokens")]
    TooLong,
}

impl LexError {
    /// Whether a shell might run a command that is not among the tokens.
    pub fn hides_commands(self) -> bool {
        self > Self::Unfinished
    }
}

/// Shell text as tokens. Create one with [`Script::tokenize`].
#[derive(Debug, Default)]
pub struct Script {
    /// The top-level tokens.
    pub tokens: Vec<Token>,
    /// The tokens of each substitution, at any depth.
    pub nested: Vec<Vec<Token>>,
    /// The body of each here-document.
    pub documents: Vec<String>,
    /// The most severe error. The tokens before and after it are still available.
    pub lex_error: Option<LexError>,
    pub(crate) token_count: usize,
}

impl Script {
    fn token_lists(&self) -> impl Iterator<Item = &Vec<Token>> {
        iter::once(&self.tokens).chain(&self.nested)
    }

    /// Every word, including redirect targets.
    pub fn words(&self) -> impl Iterator<Item = &Word> {
        self.token_lists().flatten().filter_map(|token| match token {
            Token::Word(word) | Token::Redirect(Redirect { target: word, .. }) => Some(word),
            Token::Keyword(_) | Token::Operator(_) => None,
        })
    }

    /// The words of each simple command from its name on, whether or not the whole text parses.
    pub fn commands(&self) -> impl Iterator<Item = Vec<&Word>> {
        let commands = self.token_lists().flat_map(|tokens| split_simple_commands(tokens));
        commands.filter_map(|mut words| {
            words.drain(..words.iter().take_while(|word| word.is_assignment()).count());
            (!words.is_empty()).then_some(words)
        })
    }

    /// The body of the here-document that `redirect` starts, if the shell expands nothing in it.
    pub fn get_literal_document(&self, redirect: &Redirect) -> Option<&str> {
        let body = self.documents.get(redirect.document_index?)?;
        let delimiter = &redirect.target;
        // Shells differ on other delimiters, such as `$'E'`, `E!` and the empty one.
        let is_portable = delimiter.to_literal().is_some_and(|text| !text.is_empty())
            && delimiter.written.chars().all(|c| c.is_ascii_alphanumeric() || "_'\"\\".contains(c));
        let is_quoted = delimiter.pieces.iter().any(|piece| matches!(piece, Piece::Quoted(_)));
        (is_portable && (is_quoted || !body.contains(['$', '`', '\\']))).then_some(body)
    }
}

/// The words of each simple command in `tokens`, including leading assignments.
pub(crate) fn split_simple_commands(tokens: &[Token]) -> impl Iterator<Item = Vec<&Word>> {
    let is_separator = |token: &Token| matches!(token, Token::Operator(_) | Token::Keyword("do"));
    tokens.split(is_separator).map(|command| {
        command
            .iter()
            .take_while(|token| !matches!(token, Token::Keyword("for" | "in")))
            .filter_map(|token| if let Token::Word(word) = token { Some(word) } else { None })
            .collect()
    })
}
