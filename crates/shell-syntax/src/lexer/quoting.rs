//! Reads one word: its quotes, escapes and everything that starts with `$`.

use super::Lexer;
use crate::{
    token::LexError,
    word::{Piece, Word},
};

fn ends_word(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>')
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

impl Lexer<'_> {
    pub(super) fn read_word(&mut self) -> Word {
        let start = self.rest;
        let mut pieces = Vec::new();
        loop {
            let bare =
                self.take_until(|c| ends_word(c) || matches!(c, '\\' | '\'' | '"' | '$' | '`'));
            if !bare.is_empty() {
                pieces.push(Piece::Bare(bare.to_owned()));
            }
            if self.is_at_process_substitution() {
                self.rest = &self.rest[2..];
                pieces.push(self.read_substitution());
            } else if self.rest.starts_with(ends_word) || !self.read_special(&mut pieces) {
                return Word { pieces, written: start[..start.len() - self.rest.len()].to_owned() };
            }
        }
    }

    /// Reads whatever the next character starts, outside quotes. False at the end of the text.
    fn read_special(&mut self, pieces: &mut Vec<Piece>) -> bool {
        match self.next_char() {
            None => return false,
            Some('\\') => match self.next_char() {
                Some('\n') => {}
                Some(c) => pieces.push(Piece::Quoted(c.into())),
                None => self.record_error(LexError::Unfinished),
            },
            Some('\'') => {
                pieces.push(Piece::Quoted(self.take_until(|c| c == '\'').to_owned()));
                self.consume_terminator("'");
            }
            Some('"') => self.read_interpolated(Some('"'), pieces),
            Some('`') => pieces.push(self.read_backquoted()),
            Some('$') => pieces.push(self.read_dollar(false)),
            Some(c) => pieces.push(Piece::Bare(c.into())),
        }
        true
    }

    fn consume_terminator(&mut self, end: &str) {
        if !self.consume_prefix(end) {
            self.record_error(LexError::Unfinished);
        }
    }

    /// Reads the inside of double quotes, or with no `end`, a here-document.
    pub(super) fn read_interpolated(&mut self, end: Option<char>, pieces: &mut Vec<Piece>) {
        loop {
            let text = self.take_until(|c| matches!(c, '\\' | '$' | '`') || Some(c) == end);
            pieces.push(Piece::Quoted(text.to_owned()));
            match self.next_char() {
                Some('\\') => match self.next_char() {
                    Some('\n') | None => {}
                    Some(c @ ('$' | '`' | '"' | '\\')) => pieces.push(Piece::Quoted(c.into())),
                    Some(c) => pieces.push(Piece::Quoted(['\\', c].into_iter().collect())),
                },
                Some('$') => pieces.push(self.read_dollar(true)),
                Some('`') => pieces.push(self.read_backquoted()),
                None if end.is_some() => return self.record_error(LexError::Unfinished),
                _ => return,
            }
        }
    }

    fn read_substitution(&mut self) -> Piece {
        self.saw_arithmetic |= self.rest.starts_with('(');
        self.read_nested(|lexer| {
            let tokens = lexer.read_tokens(true);
            lexer.script.nested.push(tokens);
        });
        Piece::Computed
    }

    fn read_backquoted(&mut self) -> Piece {
        let mut text = String::new();
        loop {
            text += self.take_until(|c| matches!(c, '\\' | '`'));
            if !self.consume_prefix("\\") {
                break;
            }
            if !self.rest.starts_with(['$', '`', '\\', '"']) {
                text.push('\\');
            }
            text.extend(self.next_char());
        }
        self.consume_terminator("`");
        self.read_nested(|lexer| {
            let tokens = Lexer::new(&text, lexer.script, lexer.depth).read_tokens(false);
            lexer.script.nested.push(tokens);
        });
        Piece::Computed
    }

    /// Reads what follows a `$`.
    fn read_dollar(&mut self, quoted: bool) -> Piece {
        while self.consume_prefix("\\\n") {
            self.record_error(LexError::Ambiguous);
        }
        if self.consume_prefix("(") {
            let computed = self.read_substitution();
            return quoted.then(|| self.evaluate_cat_substitution()).flatten().unwrap_or(computed);
        }
        if self.consume_prefix("{") {
            return self.read_braced(quoted);
        }
        if !quoted && self.consume_prefix("'") {
            return self.read_ansi_c_quoted();
        }
        let name =
            if self.consume_prefix("?") { "?" } else { self.take_until(|c| !is_name_char(c)) };
        if name.is_empty() {
            self.saw_arithmetic |= self.rest.starts_with('[');
            let plain = |c| ends_word(c) || "\\/.,:]}%'".contains(c) || (quoted && c == '"');
            let literal = self.rest.is_empty() || self.rest.starts_with(plain);
            // `$$` is one expansion, so its second `$` starts nothing.
            self.consume_prefix("$");
            return if literal { Piece::Quoted("$".into()) } else { Piece::Computed };
        }
        // zsh reads `$name[1]` and `$name:h` as one expansion, even in quotes.
        let modifier = |rest: &str| rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '&');
        if self.rest.starts_with('[')
            || self.rest.starts_with("\\\n")
            || self.rest.strip_prefix(':').is_some_and(modifier)
            || (name == "?" && self.rest.starts_with(is_name_char))
        {
            return Piece::Computed;
        }
        Piece::Variable { name: name.to_owned(), quoted }
    }

    /// Reads what follows `${`.
    fn read_braced(&mut self, quoted: bool) -> Piece {
        let name = self.take_until(|c| !is_name_char(c));
        if !name.is_empty() && self.consume_prefix("}") {
            return Piece::Variable { name: name.to_owned(), quoted };
        }
        // Newer shells run `${ command; }`.
        if name.is_empty() && self.rest.starts_with([' ', '\t', '\n', '|', '(']) {
            self.record_error(LexError::Ambiguous);
        }
        self.read_nested(|lexer| {
            while !lexer.consume_prefix("}") {
                if (quoted && lexer.rest.starts_with('\'')) || lexer.is_at_process_substitution() {
                    lexer.record_error(LexError::Ambiguous);
                }
                if !lexer.read_special(&mut Vec::new()) {
                    return lexer.record_error(LexError::Unfinished);
                }
            }
        });
        Piece::Computed
    }

    /// Reads what follows `$'`.
    fn read_ansi_c_quoted(&mut self) -> Piece {
        let mut text = String::new();
        let mut known = true;
        loop {
            text += self.take_until(|c| matches!(c, '\\' | '\''));
            if !self.consume_prefix("\\") {
                break;
            }
            let decoded = self.read_escape();
            known &= decoded.is_some();
            text.extend(decoded);
        }
        self.consume_terminator("'");
        if known { Piece::Decoded(text) } else { Piece::Computed }
    }

    fn read_escape(&mut self) -> Option<char> {
        let (radix, max_digit_count) = match () {
            () if self.rest.starts_with(|c: char| c.is_digit(8)) => (8, 3),
            () if self.consume_prefix("x") => (16, 2),
            () => {
                return match self.next_char()? {
                    'n' => Some('\n'),
                    'r' => Some('\r'),
                    't' => Some('\t'),
                    c @ ('\\' | '"') => Some(c),
                    '\'' => {
                        // A shell without `$'…'` ends the quote here.
                        self.record_error(LexError::Ambiguous);
                        Some('\'')
                    }
                    _ => None,
                };
            }
        };
        let length =
            self.rest.chars().take(max_digit_count).take_while(|c| c.is_digit(radix)).count();
        let (digits, rest) = self.rest.split_at(length);
        self.rest = rest;
        u8::from_str_radix(digits, radix)
            .ok()
            .filter(|byte| (1..128).contains(byte))
            .map(char::from)
    }
}
