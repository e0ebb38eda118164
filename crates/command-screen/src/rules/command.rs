//! Patterns for one simple command.
//!
//! An `allow` rule must match the words as they are spelled. A restriction also matches every other
//! spelling that may mean the same.

use std::borrow::Cow;

use super::{
    arguments::Arguments,
    comparison::Comparison,
    matching::{Certainty, matches_wildcard},
    word::{
        CommandWord, Expansion, ScannedWord, WILDCARD, get_program_name, is_listed, join_words,
        strip_version,
    },
};

/// PowerShell's cmdlets, each with its aliases.
const CMDLET_ALIASES: &str = "remove-item ri rm rmdir del erase rd, move-item mi mv move, copy-item cpi cp copy, \
    get-content gc cat type, get-childitem gci ls dir, invoke-webrequest iwr curl wget, invoke-restmethod irm, \
    invoke-expression iex, start-process saps start, stop-process spps kill, set-content sc, new-item ni";
/// What Claude Code never approves through a wildcard.
const EXEC_WRAPPERS: &str = "watch setsid ionice flock";
const FIND_ACTIONS: &str =
    "-exec -execdir -ok -okdir -delete -rm -fprint -fprint0 -fprintf -fls -files0-from";

/// What may follow the words of a pattern.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Suffix {
    /// Anything: one of our own prefix rules.
    Any,
    /// Claude Code's trailing ` *` or `:*`.
    Wildcard,
    Nothing,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct CommandPattern {
    /// At least one word. [`WILDCARD`] stands for any text, spaces included.
    pub words: Vec<String>,
    pub suffix: Suffix,
}

impl CommandPattern {
    pub fn has_inner_wildcard(&self) -> bool {
        self.words.iter().any(|word| word.contains(WILDCARD))
    }

    /// Whether the pattern, as an `allow` rule, covers `words`.
    pub fn allows(&self, words: &[CommandWord]) -> bool {
        let has_wildcard = self.suffix == Suffix::Wildcard || self.has_inner_wildcard();
        let Some(program) = words.first() else { return false };
        let runs_arguments = is_listed(EXEC_WRAPPERS, program.text)
            || (program.text == "find"
                && words.iter().any(|word| is_listed(FIND_ACTIONS, word.text)));
        if has_wildcard && runs_arguments && self.words != [WILDCARD.to_string()] {
            return false;
        }
        // A glob's matches may be absent or reordered, so only a wildcard may stand for them.
        let ends_in_wildcard = self.words.last().is_some_and(|last| last.ends_with(WILDCARD));
        let texts = words.iter().enumerate().map(|(index, word)| {
            let is_reliable = word.is_exact || (ends_in_wildcard && index + 1 >= self.words.len());
            if is_reliable { word.text } else { "\u{1}" }
        });
        // No argument can contain NUL, so `'cargo test'` as one word does not match two.
        self.matches_joined(&self.words.join("\0"), &texts.collect::<Vec<_>>().join("\0"), '\0')
    }

    /// Whether the pattern matches all of the shell text `text`.
    pub fn matches_text(&self, text: &str) -> bool {
        self.matches_joined(&self.words.join(" "), text, ' ')
    }

    fn matches_joined(&self, pattern: &str, text: &str, separator: char) -> bool {
        let with_arguments =
            || matches_wildcard(&format!("{pattern}{separator}{WILDCARD}"), WILDCARD, text);
        match self.suffix {
            Suffix::Nothing => matches_wildcard(pattern, WILDCARD, text),
            // A trailing wildcard is optional only if it is the only one.
            _ if self.has_inner_wildcard() => with_arguments(),
            _ => pattern == text || with_arguments(),
        }
    }

    /// Whether the program `word` may be the pattern's.
    pub fn may_match_program(&self, word: &ScannedWord) -> bool {
        let (expected, actual) = (get_program_name(&self.words[0]), word.program_name());
        if let Some((prefix, _)) = self.words[0].split_once(WILDCARD) {
            return !word.is_literal()
                || word.text.starts_with(prefix)
                || actual.starts_with(get_program_name(prefix));
        }
        if !word.is_literal() {
            return word.with_text(actual).may_equal(expected);
        }
        let [expected, actual] =
            [expected, actual].map(|name| strip_version(split_dashed_program(name).0));
        // A container image is written `name:tag`.
        expected.eq_ignore_ascii_case(actual.split(':').next().unwrap_or(actual))
            || expected.eq_ignore_ascii_case(actual)
            || (expected.contains('-') && is_cmdlet_alias(expected, actual))
    }

    /// Matches the pattern, as a restriction, against the simple command `words`.
    pub fn match_restriction(
        &self,
        words: &[ScannedWord],
        has_extra_words: bool,
    ) -> Option<Certainty> {
        let (program, arguments) = words.split_first()?;
        if !self.may_match_program(program) {
            return None;
        }
        if program.expansion == Expansion::Split {
            return Some(Certainty::Possible);
        }
        let line = join_words(words);
        let without_directory = &line[program.text.rfind('/').map_or(0, |index| index + 1)..];
        if self.matches_text(&line) || self.matches_text(without_directory) {
            return Some(Certainty::Certain);
        }
        let expected_program = get_program_name(&self.words[0]);
        let is_same_program = expected_program.eq_ignore_ascii_case(program.program_name());
        if expected_program.contains(WILDCARD)
            && program.is_literal()
            && !matches_wildcard(expected_program, WILDCARD, program.program_name())
        {
            return None;
        }
        let expected_words: Vec<_> =
            self.words[1..].iter().filter_map(|word| convert_pattern_word(word)).collect();
        let grammar_source =
            if program.is_literal() { program.program_name() } else { expected_program };
        let grammar_name = strip_version(split_dashed_program(grammar_source).0);
        let comparison = Comparison {
            expected: Arguments::parse(
                grammar_name,
                &insert_dashed_subcommand(expected_program, &expected_words),
            ),
            actual: Arguments::parse(
                grammar_name,
                &insert_dashed_subcommand(program.program_name(), arguments),
            ),
            has_wildcard_program: expected_program.contains(WILDCARD),
            skips_subcommand: self.words.get(1).is_some_and(|word| word.starts_with(WILDCARD)),
        };
        let is_exact =
            self.suffix == Suffix::Nothing && !self.has_inner_wildcard() && !has_extra_words;
        if is_exact && comparison.has_extra_arguments() {
            return None;
        }
        // A pattern such as `*secret*` has no structure to compare.
        if comparison.has_wildcard_program && expected_words.is_empty() && !program.is_literal() {
            return Some(Certainty::Possible);
        }
        let certainty = comparison.match_options()?.max(comparison.match_operands()?);
        let is_plain = is_same_program && !self.has_inner_wildcard();
        Some(if is_plain { certainty } else { Certainty::Possible })
    }
}

fn is_cmdlet_alias(cmdlet: &str, name: &str) -> bool {
    let [cmdlet, name] = [cmdlet, name].map(str::to_ascii_lowercase);
    CMDLET_ALIASES.split(',').any(|group| is_listed(group, &cmdlet) && is_listed(group, &name))
}

/// `git-push` is `git push`, and `docker-compose` is `docker compose`.
fn split_dashed_program(name: &str) -> (&str, Option<&str>) {
    match name.split_once('-') {
        Some((program @ ("git" | "docker" | "cargo"), subcommand)) => (program, Some(subcommand)),
        _ => (name, None),
    }
}

fn insert_dashed_subcommand<'a>(
    program: &str,
    arguments: &'a [ScannedWord],
) -> Cow<'a, [ScannedWord]> {
    match split_dashed_program(program).1 {
        Some(subcommand) => [&[ScannedWord::literal(subcommand)], arguments].concat().into(),
        None => arguments.into(),
    }
}

/// Drops a lone wildcard, and the wildcards around an option.
fn convert_pattern_word(word: &str) -> Option<ScannedWord> {
    match word.trim_matches(WILDCARD) {
        "" => None,
        option if option.starts_with('-') => Some(ScannedWord::literal(option)),
        _ => Some(ScannedWord::literal(word)),
    }
}
