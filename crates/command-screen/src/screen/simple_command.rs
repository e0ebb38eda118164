//! Expands one simple command and proves its assignments and redirects.

use std::cell::Cell;

use shell_syntax::{Piece, Redirect, RedirectKind, Script, Token, Word};

use super::{
    argument::{Arg, MAX_NAMES, Origin},
    call::{CommandProver, Context, Stream, WorkingDirectory},
    expand::{Dialect, Expander},
    failure::{Proof, ProofFailure, require},
    scope::Scope,
    variables::{Variable, parse_inert_assignment},
};
use crate::part::PartInput;

/// One shell process.
pub(super) struct Shell<'a> {
    pub scope: &'a Scope<'a>,
    pub prover: &'a dyn CommandProver,
    pub script: &'a Script,
    pub dialect: Dialect,
    /// The variables of the enclosing loops, innermost last.
    pub loop_variables: Vec<Variable>,
    pub directory_state: Cell<DirectoryState>,
}

/// dash reads `a &>file` as `a & >file`, which moves the whole and-or list before it to a subshell.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum DirectoryState {
    #[default]
    Unchanged,
    Changed,
    /// A `cd` may have run in the background.
    Unknown,
}

pub(super) struct CommandOutcome {
    /// For `cd`, every directory that it may change to.
    pub new_directories: Option<Vec<WorkingDirectory>>,
    pub output: Stream,
}

impl Shell<'_> {
    pub fn expand_word(
        &self,
        word: &Word,
        directory: &WorkingDirectory,
        args: &mut Vec<Arg>,
    ) -> Proof {
        if word.pieces.iter().any(|piece| matches!(piece, Piece::DocumentText(_))) {
            self.prover.prove_standard_program("cat", directory)?;
        }
        let expander = Expander {
            scope: self.scope,
            directory: &directory.resolved,
            variables: &self.loop_variables,
            dialect: self.dialect,
        };
        expander.expand_word(word, args)
    }

    pub fn prove_simple_command(
        &self,
        tokens: &[&Token],
        context: Context,
    ) -> Proof<CommandOutcome> {
        self.prove_tokens(tokens, context).map_err(|failure| {
            failure.with_command(|| {
                let words = tokens.iter().filter_map(|token| match token {
                    Token::Word(word) => Some(word.written.as_str()),
                    _ => None,
                });
                words.collect::<Vec<_>>().join(" ")
            })
        })
    }

    fn prove_tokens(&self, tokens: &[&Token], context: Context) -> Proof<CommandOutcome> {
        let mut words = Vec::new();
        let mut variables = context.variables.to_vec();
        let mut stdin = None;
        let (mut is_output_unchanged, mut has_write_both) = (true, false);
        for token in tokens {
            match token {
                Token::Word(word) => {
                    // To dash, `a &>file b` is the two commands `a &` and `>file b`.
                    require(
                        !has_write_both,
                        &word.written,
                        "is a command of its own in some shells",
                    )?;
                    if words.is_empty() && word.is_assignment() {
                        // With any expansion in it, the source text is no inert assignment.
                        let literal = word.to_literal().filter(|_| !word.written.contains('$'));
                        variables.push(parse_inert_assignment(
                            literal.as_ref().unwrap_or(&word.written),
                        )?);
                        continue;
                    }
                    self.expand_word(word, context.directory, &mut words)?;
                    require(words.len() <= 2 * MAX_NAMES, &word.written, "makes too many words")?;
                }
                Token::Redirect(redirect) => {
                    if let Some(input) = self.prove_redirect(redirect, context.directory)? {
                        // zsh concatenates all of a command's inputs.
                        let is_only = stdin.is_none() && matches!(context.input, Stream::Inherited);
                        stdin = Some(if is_only { input } else { PartInput::Unknown });
                    }
                    has_write_both |= redirect.kind == RedirectKind::WriteBoth;
                    is_output_unchanged &= redirect.kind == RedirectKind::Write;
                }
                Token::Keyword(_) | Token::Operator(_) => {}
            }
        }
        // Only an unquoted `]]` ends a test. Otherwise what we take for the next command is part of it.
        let is_closed = matches!(tokens.last(), Some(Token::Word(last)) if last.as_unquoted() == Some("]]"))
            && tokens.iter().all(|token| matches!(token, Token::Word(_)));
        require(is_closed || words.iter().all(|word| word.text != "[["), "[[", "is not closed")?;
        let mut outcome = CommandOutcome { new_directories: None, output: Stream::Text };
        if words.first().map(Arg::require_exact).transpose()? == Some("cd") {
            outcome.new_directories = Some(self.prover.prove_cd(&words, context.directory)?);
            self.directory_state.set(DirectoryState::Changed);
        } else {
            let context = Context {
                input: if stdin.is_some() { &Stream::Inherited } else { context.input },
                stdin: stdin.as_ref().unwrap_or(context.stdin),
                variables: &variables,
                ..context
            };
            let output = self.prover.prove_command(&words, context)?;
            if is_output_unchanged {
                outcome.output = output;
            }
        }
        if has_write_both {
            self.record_write_both();
        }
        Ok(outcome)
    }

    /// Must follow the proof of a command that has a `&>` redirect.
    pub fn record_write_both(&self) {
        if self.dialect == Dialect::Dash && self.directory_state.get() == DirectoryState::Changed {
            self.directory_state.set(DirectoryState::Unknown);
        }
    }

    /// Proves that `redirect` writes no file. Returns the new standard input, if it sets that.
    pub fn prove_redirect(
        &self,
        redirect: &Redirect,
        directory: &WorkingDirectory,
    ) -> Proof<Option<PartInput>> {
        let fail = |reason| ProofFailure::at(&redirect.target.written, reason);
        let descriptor = redirect.descriptor.as_deref();
        if redirect.kind == RedirectKind::Document {
            let body = self.script.get_literal_document(redirect).filter(|_| descriptor.is_none());
            let body = body.ok_or_else(|| fail("starts a here-document that is not literal"))?;
            self.scope.charge_steps(body.len() / 64)?;
            return Ok(Some(PartInput::Text(body.to_owned())));
        }
        let mut targets = Vec::new();
        self.expand_word(&redirect.target, directory, &mut targets)?;
        let [Arg { text: target, origin: Origin::Exact }] = targets.as_slice() else {
            return Err(fail("is not one known target of a redirect"));
        };
        match (redirect.kind, descriptor, target.as_str()) {
            (RedirectKind::WriteBoth, ..) if self.dialect == Dialect::AnyPosix => {
                Err(fail("follows `&>`, which starts a background job in `sh`"))
            }
            (
                RedirectKind::Write | RedirectKind::WriteBoth,
                None | Some("1" | "2"),
                "/dev/null",
            )
            | (RedirectKind::Duplicate, None | Some("1" | "2"), "1" | "2") => Ok(None),
            (RedirectKind::Read, None | Some("0"), "/dev/null") => {
                Ok(Some(PartInput::Text(String::new())))
            }
            (RedirectKind::Text, None, _) => Ok(Some(PartInput::Text(format!("{target}\n")))),
            // To zsh, `<1-9>` is a glob.
            (RedirectKind::Read, ..) if target.bytes().all(|b| b == b'-' || b.is_ascii_digit()) => {
                Err(fail("may be a range of numbers"))
            }
            (RedirectKind::Read, None | Some("0"), _) => {
                self.prover.prove_input_file(target, directory).map(|()| Some(PartInput::Unknown))
            }
            (RedirectKind::Write | RedirectKind::WriteBoth, ..) => {
                Err(fail("is written by a redirect"))
            }
            _ => Err(fail("is the target of a redirect that the screen does not follow")),
        }
    }
}
