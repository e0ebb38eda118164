//! Parses shell text into words and a syntax tree, within size and nesting limits.
//!
//! The text is read as bash, dash and zsh all read it. Where they differ, the result carries
//! [`LexError::Ambiguous`]. Nothing here runs a command or reads the file system.
//!
//! ```
//! use shell_syntax::{Script, Syntax, find_cd_targets, find_simple_commands};
//!
//! let text = "cd src && CI=1 cargo 'test' 2>&1 | tail";
//! assert_eq!(find_simple_commands(text)[1], ["cargo", "test"]);
//! assert_eq!(find_cd_targets(text), Some(vec!["src".into()]));
//!
//! let script = Script::tokenize(text);
//! assert_eq!(Syntax::parse(&script)?.program.complete_commands.len(), 1);
//! # Ok::<(), shell_syntax::SyntaxError>(())
//! ```

mod directory;
mod lexer;
mod limits;
mod syntax;
mod token;
mod word;

/// The node types of [`Syntax::program`].
pub use brush_parser::ast;
pub use directory::{find_cd_targets, is_absolute_cd_chain, normalize_lexically};
pub use limits::{MAX_DEPTH, MAX_LENGTH, MAX_TOKENS};
pub use syntax::{Syntax, SyntaxError};
pub use token::{LexError, Redirect, RedirectKind, Script, Token};
pub use word::{Piece, Word, WordChar, chars_to_string, expand_braces, is_pattern};

/// The words of each simple command in `text`, with quotes removed, those inside substitutions last.
/// Leading assignments and redirects are omitted, and a word that the shell computes is returned as
/// source text. This is a best effort for hints and suggestions, and proves nothing.
pub fn find_simple_commands(text: &str) -> Vec<Vec<String>> {
    let script = Script::tokenize(text);
    let format_word = |word: &&Word| word.to_literal().unwrap_or_else(|| word.written.clone());
    script.commands().map(|words| words.iter().map(format_word).collect()).collect()
}

/// The words of `text`, if it is one simple command that the shell would take literally.
pub fn split_literal_words(text: &str) -> Option<Vec<String>> {
    let script = Script::tokenize(text.trim());
    let to_literal = |token: &Token| match token {
        Token::Word(word) => word::expand_to_single_word(word).as_deref().map(chars_to_string),
        _ => None,
    };
    let starts_with_name =
        matches!(script.tokens.first()?, Token::Word(word) if !word.is_assignment());
    let has_comment =
        text.contains(" #") && script.words().all(|word| !word.written.contains(" #"));
    (starts_with_name && !has_comment && script.lex_error.is_none())
        .then(|| script.tokens.iter().map(to_literal).collect())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn simple_commands_are_found_everywhere() {
        for (text, commands) in [
            ("A=1 cargo 'te'st 2>&1 | tail -5", "cargo,test;tail,-5"),
            ("if a; then b \"$X\"; fi > out", "a;b,\"$X\""),
            ("<in a 2>/dev/null b >>out", "a,b"),
            ("for f in x y; do rm $f; done", "rm,$f"),
            ("echo \"$(a `b`)\" <(c)", "echo,\"$(a `b`)\",<(c);b;a,`b`;c"),
            ("cat <<'E' && a\n$(b)\nE\nc", "cat;a;c"),
            ("cat <<-E\n\t$(b) 'x\n\tE\nc", "cat;c;b"),
            ("a # b; c\nd#e $'\\x41\\102\\t'", "a;d#e,AB\t"),
            ("echo \\$'a\\'; b #'", "echo,$a\\;b"),
            ("a \\\n b\\\nc; d 'open", "a,bc;d,open"),
        ] {
            let found: Vec<_> =
                find_simple_commands(text).iter().map(|words| words.join(",")).collect();
            assert_eq!(found.join(";"), commands, "{text}");
        }
    }

    #[test]
    fn tokens_are_limited_across_substitutions() {
        assert_eq!(Script::tokenize(&"a ".repeat(MAX_TOKENS)).lex_error, None);
        for text in
            ["a ".repeat(MAX_TOKENS + 1), "$(a)".repeat(MAX_TOKENS), "`a`".repeat(MAX_TOKENS)]
        {
            assert_eq!(Script::tokenize(&text).lex_error, Some(LexError::TooLong));
        }
    }

    #[test]
    fn a_substitution_that_prints_a_literal_document_has_a_value() {
        for (word, expected) in [
            ("\"$(cat <<'E'\nIt's `a` (b) $(c)\n\nE\n  )\"", Some("It's `a` (b) $(c)")),
            ("\"$(cat <<-E\n\t1) a\n\tE\n)\"", Some("1) a")),
            ("\"$(cat <<'E'\n(see `f()`\nor 'g') `h`\nE\n)\"", Some("(see `f()`\nor 'g') `h`")),
            ("$(cat <<'E'\na\nE\n)", None),
            ("\"$(cat <<E\n$a\nE\n)\"", None),
            ("\"$(cat x <<'E'\na\nE\n)\"", None),
            ("\"$(cat <<'E' | sh\na\nE\n)\"", None),
            ("\"$(cat <<'E'\na\nE\nrm x\n)\"", None),
            ("\"$(cat <<'E'\nE)\"; rm x\nE\n)\"", None),
            // bash 3.2 would run `rm x`.
            ("\"$(cat <<'E'\n'(' )$(rm x)\nE\n)\"", None),
            ("\"$(cat <<'E'\n'\nE\n)\" ')\"; rm x #'", None),
        ] {
            let script = Script::tokenize(word);
            let mut pieces = script.words().flat_map(|word| &word.pieces);
            let value = pieces.find_map(|piece| match piece {
                Piece::DocumentText(text) => Some(text.as_str()),
                _ => None,
            });
            assert_eq!(value, expected, "{word}");
        }
    }
}
