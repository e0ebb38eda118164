//! Here-documents, and the command substitution that only prints one.

use super::Lexer;
use crate::{
    token::{LexError, Token},
    word::Piece,
};

/// A here-document whose body starts after the next line feed.
pub(super) struct PendingDocument {
    /// Its index in `Script::documents`.
    pub index: usize,
    pub delimiter: String,
    pub expands: bool,
    pub strips_tabs: bool,
}

impl Lexer<'_> {
    pub(super) fn read_document(&mut self, pending: &PendingDocument) {
        let mut body = String::new();
        while !self.rest.is_empty() {
            let mut line = self.take_until(|c| c == '\n').to_owned();
            while self.consume_prefix("\n") && pending.expands && ends_in_escape(&line) {
                // Shells differ on whether a continued line can be the delimiter.
                if pending.delimiter.starts_with(line.trim_matches(['\t', '\\'])) {
                    self.record_error(LexError::Ambiguous);
                }
                line.pop();
                line += self.take_until(|c| c == '\n');
            }
            let line = if pending.strips_tabs { line.trim_start_matches('\t') } else { &line };
            if line == pending.delimiter {
                break;
            }
            // Inside a substitution, bash also ends the document at `END)`.
            let suffix = line.strip_prefix(&pending.delimiter);
            if self.depth > 0 && suffix.is_some_and(|suffix| suffix.contains(')')) {
                self.record_error(LexError::Ambiguous);
            }
            body.extend([line, "\n"]);
        }
        if pending.expands {
            self.read_nested(|lexer| {
                Lexer::new(&body, lexer.script, lexer.depth)
                    .read_interpolated(None, &mut Vec::new());
            });
        }
        self.script.documents[pending.index] = body;
    }

    /// The value of the double-quoted substitution just read, if it is `$(cat <<'END' … END)`.
    pub(super) fn evaluate_cat_substitution(&self) -> Option<Piece> {
        let [Token::Word(name), Token::Redirect(redirect), rest @ ..] =
            self.script.nested.last()?.as_slice()
        else {
            return None;
        };
        let body = self.script.get_literal_document(redirect)?;
        let only_prints = name.as_unquoted() == Some("cat")
            && redirect.descriptor.is_none()
            && !rest.is_empty()
            && rest.iter().all(|token| matches!(token, Token::Operator("\n")));
        (only_prints && self.script.lex_error.is_none() && is_inert_in_bash_3(body, self.rest))
            .then(|| Piece::DocumentText(body.trim_end_matches('\n').to_owned()))
    }
}

fn ends_in_escape(line: &str) -> bool {
    line.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1
}

/// bash 3.2, which macOS ships, finds the end of `$(…)` by matching quotes and parentheses, even inside a
/// here-document. Returns whether nothing can run if it ends the substitution inside `body` or inside
/// the text that `follows` it.
fn is_inert_in_bash_3(body: &str, follows: &str) -> bool {
    let (mut open_count, mut may_be_in_comment) = (0_usize, false);
    let mut chars = body.chars();
    while let Some(c) = chars.next() {
        let rest = chars.as_str();
        match c {
            '(' => open_count += 1,
            ')' if open_count > 0 => open_count -= 1,
            ')' if rest.contains(['"', '$', '`']) => return false,
            ')' => break,
            '#' => may_be_in_comment = true,
            '\n' if !may_be_in_comment => {}
            // A pair of quotes around plain text leaves any quoting state as it was.
            '\'' | '"' | '`'
                if let Some((quoted, after)) = rest.split_once(c)
                    && !quoted
                        .replace("()", "")
                        .contains(['\'', '"', '`', '\\', '\n', '(', ')', '{', '}', '#']) =>
            {
                chars = after.chars()
            }
            // A parenthesis before one of these may be quoted, and its counterpart not.
            '\'' | '"' | '`' | '\\' | '\n' | '}' => {
                if c == '\\' && rest.starts_with('(') {
                    chars.next();
                }
                (open_count, may_be_in_comment) = (0, may_be_in_comment && c != '\n');
            }
            _ => {}
        }
    }
    !(body.contains(['\'', '"', '`', '(', '{']) && follows.contains(')'))
}
