//! Splits shell text into tokens, in one pass and to a fixed depth.
//!
//! The grammar is brush-parser's, but its tokenizer is unsuitable. It recurses without a
//! limit, ends `\$'a\'` at a different offset than bash does, and returns no tokens for text with an error,
//! in which deny rules must still find commands.

mod documents;
mod quoting;

use std::mem;

use self::documents::PendingDocument;
use crate::{
    limits::{MAX_DEPTH, MAX_LENGTH, MAX_TOKENS},
    token::{LexError, Redirect, RedirectKind, Script, Token},
    word::{Piece, Word},
};

const OPERATORS: [&str; 12] = [";;&", "&&", "||", "|&", ";;", ";&", "&", "|", ";", "(", ")", "\n"];
const KEYWORDS: [&str; 14] = [
    "!", "{", "}", "if", "then", "elif", "else", "fi", "for", "in", "while", "until", "do", "done",
];
const REDIRECTS: [(&str, RedirectKind); 12] = [
    ("<<<", RedirectKind::Text),
    ("<<-", RedirectKind::Document),
    ("&>>", RedirectKind::WriteBoth),
    ("<<", RedirectKind::Document),
    ("&>", RedirectKind::WriteBoth),
    (">>", RedirectKind::Write),
    (">|", RedirectKind::Write),
    (">&", RedirectKind::Duplicate),
    ("<&", RedirectKind::Other),
    ("<>", RedirectKind::Other),
    ("<", RedirectKind::Read),
    (">", RedirectKind::Write),
];

impl Script {
    /// Splits `text` into tokens. Errors are recorded in the result, so that callers can still search
    /// malformed text for commands.
    pub fn tokenize(text: &str) -> Self {
        let mut script = Self::default();
        if text.len() > MAX_LENGTH {
            script.lex_error = Some(LexError::TooLong);
        } else {
            script.tokens = Lexer::new(text, &mut script, 0).read_tokens(false);
        }
        script
    }
}

/// The `2>&1` that `|&` abbreviates.
fn redirect_stderr_to_stdout() -> Token {
    Token::Redirect(Redirect {
        descriptor: Some("2".into()),
        kind: RedirectKind::Duplicate,
        target: Word { pieces: vec![Piece::Bare("1".into())], written: "1".into() },
        document_index: None,
    })
}

struct Lexer<'a> {
    rest: &'a str,
    script: &'a mut Script,
    depth: usize,
    /// In arithmetic `<<` is a shift, and only a full parse tells where arithmetic ends.
    saw_arithmetic: bool,
}

impl<'a> Lexer<'a> {
    fn new(text: &'a str, script: &'a mut Script, depth: usize) -> Self {
        Self { rest: text, script, depth, saw_arithmetic: false }
    }

    fn record_error(&mut self, error: LexError) {
        self.script.lex_error = self.script.lex_error.max(Some(error));
    }

    fn consume_prefix(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take_until(&mut self, stop: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(stop).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn next_char(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    fn skip_blanks(&mut self) {
        while self.consume_prefix(" ") || self.consume_prefix("\t") || self.consume_prefix("\\\n") {
        }
    }

    /// Calls `read` at the next nesting depth. Past `MAX_DEPTH`, the remaining text is discarded.
    fn read_nested(&mut self, read: impl FnOnce(&mut Self)) {
        if self.depth == MAX_DEPTH {
            self.record_error(LexError::TooDeep);
            self.rest = "";
            return;
        }
        self.depth += 1;
        read(self);
        self.depth -= 1;
    }

    /// Reads to the end of the text or, in a substitution, through its closing parenthesis.
    fn read_tokens(&mut self, in_substitution: bool) -> Vec<Token> {
        let mut tokens = Vec::new();
        let mut pending_documents = Vec::new();
        let mut parentheses = 0_usize;
        loop {
            self.skip_blanks();
            if self.rest.starts_with('#') {
                self.take_until(|c| c == '\n');
            }
            if self.rest.is_empty() {
                if in_substitution {
                    self.record_error(LexError::Unfinished);
                }
                return tokens;
            }
            self.script.token_count += 1;
            if self.script.token_count > MAX_TOKENS {
                self.record_error(LexError::TooLong);
                self.rest = "";
                return tokens;
            }
            if let Some(redirect) = self.read_redirect(None, &mut pending_documents) {
                tokens.push(redirect);
            } else if let Some(operator) =
                OPERATORS.into_iter().find(|text| self.consume_prefix(text))
            {
                match operator {
                    "\n" => mem::take(&mut pending_documents)
                        .iter()
                        .for_each(|pending| self.read_document(pending)),
                    "(" => {
                        parentheses += 1;
                        self.saw_arithmetic |= self.rest.starts_with('(');
                    }
                    "|&" => {
                        tokens.extend([redirect_stderr_to_stdout(), Token::Operator("|")]);
                        continue;
                    }
                    ")" if in_substitution && parentheses == 0 => return tokens,
                    ")" => parentheses = parentheses.saturating_sub(1),
                    _ => {}
                }
                tokens.push(Token::Operator(operator));
            } else {
                let word = self.read_word();
                // Shells differ on whether a pending body starts inside a substitution.
                let has_substitution = word.pieces.iter().any(Piece::is_substitution);
                if has_substitution && !pending_documents.is_empty() && word.written.contains('\n')
                {
                    self.record_error(LexError::Ambiguous);
                }
                let token =
                    self.classify_word(word, &tokens, in_substitution, &mut pending_documents);
                tokens.push(token);
            }
        }
    }

    fn classify_word(
        &mut self,
        word: Word,
        before: &[Token],
        in_substitution: bool,
        pending_documents: &mut Vec<PendingDocument>,
    ) -> Token {
        let plain = word.pieces.iter().all(|piece| matches!(piece, Piece::Bare(_)));
        if plain && self.rest.starts_with(['<', '>']) {
            let text = word.to_template();
            if (text.bytes().all(|byte| byte.is_ascii_digit()) || text.starts_with('{'))
                && let Some(redirect) = self.read_redirect(Some(text), pending_documents)
            {
                return redirect;
            }
        }
        let starts_command = match before {
            [.., Token::Keyword("for" | "in")] => false,
            [] | [.., Token::Operator(_) | Token::Keyword(_)] | [.., Token::Keyword("for"), _] => {
                true
            }
            _ => false,
        };
        let Some(text) = word.as_unquoted().filter(|_| starts_command) else {
            return Token::Word(word);
        };
        // The `)` after a pattern would be taken for the end of the substitution.
        if in_substitution && text == "case" {
            self.record_error(LexError::Ambiguous);
        }
        let keyword = KEYWORDS.into_iter().find(|keyword| *keyword == text);
        keyword.map_or(Token::Word(word), Token::Keyword)
    }

    fn is_at_process_substitution(&self) -> bool {
        self.rest.starts_with("<(") || self.rest.starts_with(">(")
    }

    fn read_redirect(
        &mut self,
        descriptor: Option<String>,
        pending_documents: &mut Vec<PendingDocument>,
    ) -> Option<Token> {
        if !self.rest.starts_with(['<', '>', '&']) || self.is_at_process_substitution() {
            return None;
        }
        let (operator, kind) = REDIRECTS.into_iter().find(|(text, _)| self.consume_prefix(text))?;
        self.skip_blanks();
        let target = if self.rest.starts_with('#') { Word::default() } else { self.read_word() };
        let mut document_index = None;
        if target.written.is_empty() {
            self.record_error(LexError::Unfinished);
        } else if kind == RedirectKind::Document {
            match target.to_literal().filter(|_| !self.saw_arithmetic) {
                Some(delimiter) => pending_documents.push(PendingDocument {
                    index: *document_index.insert(self.script.documents.len()),
                    delimiter,
                    expands: target.pieces.iter().all(|piece| matches!(piece, Piece::Bare(_))),
                    strips_tabs: operator == "<<-",
                }),
                None => self.record_error(LexError::Ambiguous),
            }
        }
        self.script.documents.extend(document_index.map(|_| String::new()));
        Some(Token::Redirect(Redirect { descriptor, kind, target, document_index }))
    }
}
