//! Rules and lists of rules, as settings hold them.

use std::{fmt, path::Path, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};

use super::{
    command::{CommandPattern, Suffix},
    error::{RuleDefect, RuleError},
    matching::RuleList,
    parse::{RuleKind, ToolPattern, parse_rule},
    word::{CommandWord, ScannedWord},
};

/// Rules for commands, files and tools. Each is the first words of a command, or uses Claude Code's
/// syntax. The strictest match wins.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    /// Actions that go ahead. A command rule covers its own part only: not the rest of a list or
    /// pipeline, a redirect to a file, or a substitution.
    #[serde(deserialize_with = "deserialize_allow_list")]
    pub allow: Vec<Rule>,
    /// Actions that always go to the person, with no review by the judge.
    #[serde(deserialize_with = "deserialize_restriction_list")]
    pub ask: Vec<Rule>,
    /// Actions that are rejected, also in another spelling or behind a wrapper.
    #[serde(deserialize_with = "deserialize_restriction_list")]
    pub deny: Vec<Rule>,
}

/// A key whose items are all commented out has no value, and that means no rules.
fn deserialize_allow_list<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<Rule>, D::Error> {
    let rules: Vec<Rule> = Option::deserialize(deserializer)?.unwrap_or_default();
    rules.iter().try_for_each(Rule::check_allowable).map_err(D::Error::custom)?;
    Ok(rules)
}

fn deserialize_restriction_list<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<Rule>, D::Error> {
    let mut rules: Vec<Rule> = Option::deserialize(deserializer)?.unwrap_or_default();
    Rule::bind_exceptions(&mut rules);
    Ok(rules)
}

impl Rules {
    /// The `deny` rules, then the `ask` rules.
    pub(super) fn restrictions(&self) -> impl Iterator<Item = (RuleList, &Rule)> + Clone {
        let deny = self.deny.iter().map(|rule| (RuleList::Deny, rule));
        deny.chain(self.ask.iter().map(|rule| (RuleList::Ask, rule)))
    }

    /// The index of the first `allow` rule that covers the simple command `words`.
    pub(crate) fn find_allow_index(&self, words: &[CommandWord]) -> Option<usize> {
        self.allow.iter().position(|rule| match &rule.kind {
            RuleKind::Command(pattern) => pattern.allows(words),
            RuleKind::Tool(ToolPattern::Builtin("Bash")) => true,
            _ => false,
        })
    }

    /// The first `deny` or `ask` rule that might match the simple command `words`. Loops and globs can
    /// spell a command that the text does not.
    pub(crate) fn find_restriction(&self, words: &[CommandWord]) -> Option<&Rule> {
        let program = ScannedWord::literal(words.first()?.text);
        self.restrictions().map(|(_, rule)| rule).find(|rule| {
            let RuleKind::Command(pattern) = &rule.kind else { return false };
            pattern.may_match_program(&program) && {
                let words: Vec<_> =
                    words.iter().map(|word| ScannedWord::literal(word.text)).collect();
                pattern.match_restriction(&words, false).is_some()
            }
        })
    }
}

/// The first words of a command, quoted as in a shell, such as `cargo test`; or a rule in Claude
/// Code's syntax, such as `Bash(git * main)`, `Edit(src/**)`, `WebFetch(domain:example.com)` or
/// `mcp__server__tool`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Rule {
    text: String,
    pub(super) kind: RuleKind,
}

impl Rule {
    /// A prefix rule for the literal `words`, shown as `text`. Returns `None` if there are no words.
    pub fn from_words(text: impl Into<String>, words: Vec<String>) -> Option<Self> {
        let has_words = !words.is_empty();
        has_words.then(|| Self {
            text: text.into(),
            kind: RuleKind::Command(CommandPattern { words, suffix: Suffix::Any }),
        })
    }

    /// The rule as the user wrote it.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The words that a command must start with. Empty for a rule that is not a command prefix.
    pub fn words(&self) -> &[String] {
        match &self.kind {
            RuleKind::Command(pattern)
                if pattern.suffix != Suffix::Nothing && !pattern.has_inner_wildcard() =>
            {
                &pattern.words
            }
            _ => &[],
        }
    }

    /// Makes a `/path` pattern start at `directory` instead of the workspace.
    #[must_use]
    pub fn with_source_directory(mut self, directory: &Path) -> Self {
        if let RuleKind::Path(_, pattern) = &mut self.kind {
            pattern.set_source_directory(directory);
        }
        self
    }

    /// Fails for a form that could never match in an `allow` list.
    pub fn check_allowable(&self) -> Result<(), RuleError> {
        match self.kind.find_restriction_only_form() {
            Some(form) => Err(RuleError::new(&self.text, RuleDefect::RestrictionOnly(form))),
            None => Ok(()),
        }
    }

    /// Applies each `Read(!…)` and `Edit(!…)` among `rules` to the rules before it. Call it on one
    /// source's list, before lists are merged, so that no source can loosen another.
    pub fn bind_exceptions(rules: &mut [Self]) {
        for index in 0..rules.len() {
            let (earlier, later) = rules.split_at_mut(index);
            let RuleKind::PathException(tool, exception) = &later[0].kind else { continue };
            for rule in earlier {
                if let RuleKind::Path(earlier_tool, pattern) = &mut rule.kind
                    && earlier_tool == tool
                {
                    pattern.add_exception(exception);
                }
            }
        }
    }

    /// Whether the rule spells out the operand `word`.
    pub(crate) fn names_path(&self, word: &str) -> bool {
        let is_same =
            |named: &String| named.trim_start_matches("./") == word.trim_start_matches("./");
        matches!(&self.kind, RuleKind::Command(pattern) if pattern.words.iter().any(is_same))
    }
}

impl TryFrom<String> for Rule {
    type Error = RuleError;

    fn try_from(text: String) -> Result<Self, RuleError> {
        match parse_rule(&text) {
            Ok(kind) => Ok(Self { text, kind }),
            Err(defect) => Err(RuleError::new(&text, defect)),
        }
    }
}

impl FromStr for Rule {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        text.to_owned().try_into()
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.text
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
