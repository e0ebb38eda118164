//! Parses tokens with brush-parser's grammar of bash.

use brush_parser::{ParserOptions, SourceSpan, Token as ParserToken, ast};

use crate::{
    limits::MAX_DEPTH,
    token::{LexError, Redirect, Script, Token},
    word::Word,
};

/// A script's syntax tree. Its words and redirects are placeholders that index the script's
/// tokens, so that quoting is parsed only once.
#[derive(Debug)]
pub struct Syntax<'a> {
    /// The tree. Resolve its placeholders with [`get_word`](Self::get_word) and the like.
    pub program: ast::Program,
    tokens: &'a [Token],
}

/// Why a script has no syntax tree.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SyntaxError {
    /// The lexer reported an error.
    #[error(transparent)]
    LexError(#[from] LexError),
    /// The script has `((` or `()`.
    #[error("it defines a function or uses arithmetic")]
    Unsupported,
    /// The grammar rejects the tokens.
    #[error("it has a syntax error, or syntax that the screen does not follow")]
    Invalid,
}

impl<'a> Syntax<'a> {
    /// Parses the top-level tokens of `script`.
    pub fn parse(script: &'a Script) -> Result<Self, SyntaxError> {
        if let Some(error) = script.lex_error {
            return Err(error.into());
        }
        let tokens = script.tokens.as_slice();
        let span = SourceSpan::default();
        let mut parsed = Vec::with_capacity(tokens.len());
        let mut depth = 0_usize;
        for (index, token) in tokens.iter().enumerate() {
            match token {
                // The grammar backtracks over these, which takes exponential time.
                Token::Operator("(")
                    if matches!(tokens.get(index + 1), Some(Token::Operator("(" | ")"))) =>
                {
                    return Err(SyntaxError::Unsupported);
                }
                Token::Operator("(") | Token::Keyword("{" | "if" | "for" | "while" | "until") => {
                    depth += 1;
                }
                Token::Operator(")") | Token::Keyword("}" | "fi" | "done") => {
                    depth = depth.saturating_sub(1);
                }
                Token::Redirect(_) => parsed.push(ParserToken::Operator(">".into(), span.clone())),
                _ => {}
            }
            if depth > MAX_DEPTH {
                return Err(LexError::TooDeep.into());
            }
            parsed.push(match token {
                Token::Operator(text) => ParserToken::Operator((*text).into(), span.clone()),
                Token::Keyword(text) => ParserToken::Word((*text).into(), span.clone()),
                Token::Word(_) | Token::Redirect(_) => {
                    ParserToken::Word(format!("%{index}"), span.clone())
                }
            });
        }
        let program = brush_parser::parse_tokens(&parsed, &ParserOptions::default());
        // The parser's error names placeholders, so it is of no use as a source.
        Ok(Self { program: program.map_err(|_| SyntaxError::Invalid)?, tokens })
    }

    fn get_token(&self, placeholder: &str) -> Option<&'a Token> {
        self.tokens.get(placeholder.strip_prefix('%')?.parse::<usize>().ok()?)
    }

    /// The word for a `placeholder` in the tree.
    pub fn get_word(&self, placeholder: &str) -> Result<&'a Word, SyntaxError> {
        match self.get_token(placeholder) {
            Some(Token::Word(word)) => Ok(word),
            _ => Err(SyntaxError::Invalid),
        }
    }

    /// The redirect for a `placeholder` in the tree.
    pub fn get_redirect(&self, placeholder: &ast::IoRedirect) -> Result<&'a Redirect, SyntaxError> {
        use ast::{IoFileRedirectTarget::Filename, IoRedirect::File};
        let File(None, _, Filename(name)) = placeholder else { return Err(SyntaxError::Invalid) };
        match self.get_token(&name.value) {
            Some(Token::Redirect(redirect)) => Ok(redirect),
            _ => Err(SyntaxError::Invalid),
        }
    }

    /// A simple command's words and redirects, in order.
    pub fn get_tokens(&self, command: &ast::SimpleCommand) -> Result<Vec<&'a Token>, SyntaxError> {
        use ast::{
            CommandPrefixOrSuffixItem as Item, IoFileRedirectTarget::Filename, IoRedirect::File,
        };
        let item = |item: &Item| match item {
            Item::Word(name) | Item::IoRedirect(File(None, _, Filename(name))) => {
                self.get_token(&name.value)
            }
            _ => None,
        };
        let before = command.prefix.iter().flat_map(|prefix| &prefix.0).map(item);
        let name = command.word_or_name.iter().map(|name| self.get_token(&name.value));
        let after = command.suffix.iter().flat_map(|suffix| &suffix.0).map(item);
        before.chain(name).chain(after).collect::<Option<_>>().ok_or(SyntaxError::Invalid)
    }
}
