//! Turns a word into the arguments that a program would get.

use std::path::Path;

use shell_syntax::{
    Piece, RedirectKind, Script, Token, Word, WordChar, chars_to_string, expand_braces, is_pattern,
};

use super::{
    argument::{Arg, MAX_NAMES, Origin},
    failure::{Proof, ProofFailure, require},
    scope::Scope,
};
use crate::paths::{FileKind, Pattern};

/// How a shell reads brace expansion, `$'…'` and `&>`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    /// bash and zsh.
    Bash,
    /// Braces and the `$` are literal, and `&` starts a background job.
    Dash,
    /// `sh`, which may be either. None of the three is accepted.
    AnyPosix,
}

impl Dialect {
    /// The dialects in which `script` must be proved when the agent's shell is unknown.
    pub fn list_distinct(script: &Script) -> &'static [Self] {
        let differs = |piece: &Piece| match piece {
            Piece::Bare(text) => text.contains('{') && text != "{}",
            piece => matches!(piece, Piece::Decoded(_)),
        };
        let is_write_both = |token: &Token| matches!(token, Token::Redirect(redirect) if redirect.kind == RedirectKind::WriteBoth);
        if script.words().flat_map(|word| &word.pieces).any(differs)
            || script.tokens.iter().any(is_write_both)
        {
            &[Self::Bash, Self::Dash]
        } else {
            &[Self::Bash]
        }
    }
}

/// What the expansion of a word depends on.
pub(super) struct Expander<'a> {
    pub scope: &'a Scope<'a>,
    pub directory: &'a Path,
    /// The variables of the enclosing loops, innermost last.
    pub variables: &'a [(String, String)],
    pub dialect: Dialect,
}

impl Expander<'_> {
    pub fn expand_word(&self, word: &Word, args: &mut Vec<Arg>) -> Proof {
        let ambiguity_failure =
            || ProofFailure::at(&word.written, "is expanded differently by different shells");
        let (mut chars, origin) = match self.dialect {
            Dialect::Dash if word.pieces.iter().any(is_decoded) => self.substitute_variables(
                &read_without_ansi_c_quotes(word).ok_or_else(ambiguity_failure)?,
            )?,
            _ => self.substitute_variables(word)?,
        };
        if self.dialect == Dialect::Dash {
            chars.iter_mut().for_each(|c| c.bare &= !matches!(c.value, '{' | '}'));
        }
        self.scope.charge_steps(1 + chars.len() / 8)?;
        if !chars.iter().any(|character| character.bare && "{}*?[~=".contains(character.value)) {
            args.push(Arg { text: chars_to_string(&chars), origin });
            return Ok(());
        }
        let words = expand_braces(&chars).ok_or_else(ambiguity_failure)?;
        let has_variable = word.pieces.iter().any(|piece| matches!(piece, Piece::Variable { .. }));
        // Braces come first, so in `$a{b,c}` they change the variable's name.
        if words != [chars]
            && (self.dialect != Dialect::Bash || has_variable || words.iter().any(Vec::is_empty))
        {
            return Err(ambiguity_failure());
        }
        for mut chars in words {
            self.scope.charge_steps(1 + chars.len() / 8)?;
            let from_home = word.as_unquoted() == Some("~") || word.written.starts_with("~/");
            if from_home {
                let home = self.scope.surroundings.home.as_deref().and_then(Path::to_str);
                let home = home.ok_or_else(|| ProofFailure::at("~", "is not known"))?;
                chars.splice(..1, WordChar::from_text(home, false));
                // Even printing the home directory's name would be reading the environment.
                self.scope.resolve_listable(self.directory, chars_to_string(&chars))?;
            }
            if has_other_expansion(&chars) {
                return Err(ambiguity_failure());
            }
            if !is_pattern(&chars) {
                args.push(Arg { text: chars_to_string(&chars), origin });
            } else if origin == Origin::Exact {
                self.expand_glob(&chars, args)?;
            } else {
                return Err(ambiguity_failure());
            }
        }
        Ok(())
    }

    fn substitute_variables(&self, word: &Word) -> Proof<(Vec<WordChar>, Origin)> {
        let unknown_value_failure =
            || ProofFailure::at(&word.written, "has a value that is only known when it runs");
        let mut chars = Vec::with_capacity(word.written.len());
        let mut origin = Origin::Exact;
        for piece in &word.pieces {
            let text = match piece {
                Piece::Bare(text) | Piece::Quoted(text) | Piece::DocumentText(text) => text,
                Piece::Decoded(text) if self.dialect == Dialect::Bash => text,
                Piece::Variable { name, .. } if name == "?" => {
                    origin = Origin::Status;
                    "0"
                }
                Piece::Variable { name, quoted } => {
                    let bound = self.variables.iter().rfind(|(bound, _)| bound == name);
                    let (_, value) = bound.ok_or_else(unknown_value_failure)?;
                    // Without quotes, bash splits and globs the value, and zsh does not.
                    let is_special = |c: char| c.is_whitespace() || "*?[]\\(".contains(c);
                    let is_one_word = *quoted || !(value.is_empty() || value.contains(is_special));
                    require(is_one_word, &word.written, "would be split or matched against files")?;
                    self.scope.charge_steps(value.len() / 16)?;
                    value
                }
                Piece::Decoded(_) | Piece::Computed => {
                    return Err(unknown_value_failure());
                }
            };
            chars.extend(WordChar::from_text(text, matches!(piece, Piece::Bare(_))));
        }
        Ok((chars, origin))
    }

    /// Adds every name that bash or zsh might make of a pattern.
    fn expand_glob(&self, chars: &[WordChar], args: &mut Vec<Arg>) -> Proof {
        let text = chars_to_string(chars);
        require(!text.contains("***"), &text, "follows links in zsh")?;
        let components: Vec<_> = chars.split(|character| character.value == '/').collect();
        let mut matches = vec![String::new()];
        for (index, component) in components.iter().enumerate() {
            let slash = if index + 1 == components.len() { "" } else { "/" };
            if is_pattern(component) {
                let mut extended = Vec::new();
                for prefix in &matches {
                    self.match_component(prefix, component, slash, &mut extended)?;
                    require(extended.len() <= MAX_NAMES, &text, "matches too many files")?;
                }
                matches = extended;
            } else {
                self.scope.charge_steps(matches.len())?;
                let name = chars_to_string(component);
                matches.iter_mut().for_each(|prefix| prefix.extend([&name, slash]));
            }
        }
        // With no match the pattern itself is the argument. Our matches are a superset, so that
        // may happen even if we found names.
        let is_match_certain =
            components.iter().rfind(|last| !last.is_empty()).is_some_and(|last| is_pattern(last))
                && !text.contains(['[', '?', '{'])
                && !text.contains("**");
        if matches.is_empty() {
            args.push(Arg { text, origin: Origin::Exact });
            return Ok(());
        }
        for name in matches.into_iter().chain((!is_match_certain).then_some(text)) {
            args.push(Arg::from_listing(name)?);
        }
        Ok(())
    }

    /// Adds the matches of one component of a pattern in the directory `prefix`.
    fn match_component(
        &self,
        prefix: &str,
        component: &[WordChar],
        slash: &str,
        matches: &mut Vec<String>,
    ) -> Proof {
        let resolved = self.scope.resolve_listable(self.directory, prefix)?;
        if resolved.kind != FileKind::Directory {
            return Ok(());
        }
        let pattern = Pattern::with_quoting(component.iter().map(|c| (c.value, c.bare)));
        let matches_hidden = component.first().is_some_and(|first| first.value == '.');
        // To zsh, and to bash with `globstar`, this is any number of directories.
        let recursive = chars_to_string(component) == "**";
        if recursive && !slash.is_empty() {
            matches.push(prefix.to_owned());
        }
        // Before version 5.2, bash matches these too.
        for dots in [".", ".."].into_iter().filter(|dots| matches_hidden && pattern.may_match(dots))
        {
            matches.push([prefix, dots, slash].concat());
        }
        let mut directories = vec![(prefix.to_owned(), resolved.path)];
        while let Some((prefix, directory)) = directories.pop() {
            for entry in self.scope.read_directory(&directory)? {
                if (entry.name.starts_with('.') && !matches_hidden)
                    || (entry.kind.is_file() && !slash.is_empty())
                    || !pattern.may_match(&entry.name)
                {
                    continue;
                }
                matches.push([&prefix, &entry.name, slash].concat());
                if recursive && entry.kind.is_dir() {
                    directories
                        .push(([&prefix, &entry.name, "/"].concat(), directory.join(&entry.name)));
                }
            }
        }
        Ok(())
    }
}

fn is_decoded(piece: &Piece) -> bool {
    matches!(piece, Piece::Decoded(_))
}

/// `word` as a shell without `$'…'` reads it: a literal `$`, then ordinary single quotes.
fn read_without_ansi_c_quotes(word: &Word) -> Option<Word> {
    let decoded_count = word.pieces.iter().filter(|piece| is_decoded(piece)).count();
    if word.written.matches("$'").count() != decoded_count {
        return None;
    }
    match <[_; 1]>::try_from(Script::tokenize(&word.written.replace("$'", r"\$'")).tokens) {
        Ok([Token::Word(word)]) => Some(word),
        _ => None,
    }
}

/// Finds `~user`, the `~` of `name=~/path`, and zsh's `=program`.
fn has_other_expansion(chars: &[WordChar]) -> bool {
    matches!(chars, [first, ..] if first.is('~'))
        || matches!(chars, [first, second, ..] if first.is('=') && second.value != '=')
        || chars.windows(2).any(|pair| matches!(pair[0].value, '=' | ':') && pair[1].is('~'))
}
