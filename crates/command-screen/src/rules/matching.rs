//! The result of matching a `deny` or `ask` rule, and the wildcard matching that all patterns share.

/// How sure a match is. A lower value is surer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// The action does what the rule names.
    Certain,
    /// The action might do what the rule names.
    Possible,
    /// Part of the action cannot be analyzed.
    Unchecked,
}

/// The list that a restricting rule is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RuleList {
    /// `deny`.
    Deny,
    /// `ask`.
    Ask,
}

/// A `deny` or `ask` rule that matches an action, or might.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RuleMatch {
    /// The list that holds the rule.
    pub list: RuleList,
    /// The rule, as the user wrote it.
    pub rule: String,
    /// How sure the match is.
    pub certainty: Certainty,
    /// The matched command, path, URL or tool, in the agent's own text. For
    /// [`Certainty::Unchecked`], the reason why the analysis is incomplete.
    pub subject: String,
}

/// A match of one pattern.
#[derive(Debug)]
pub(super) struct PatternMatch {
    pub certainty: Certainty,
    pub subject: String,
}

impl PatternMatch {
    pub fn new(certainty: Certainty, subject: impl Into<String>) -> Self {
        Self { certainty, subject: subject.into() }
    }
}

/// Whether all of `text` matches `pattern`, in which `wildcard` stands for any text.
pub(super) fn matches_wildcard(pattern: &str, wildcard: char, text: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once(wildcard) else { return pattern == text };
    let (middle, suffix) = rest.rsplit_once(wildcard).unwrap_or(("", rest));
    let inner = text.strip_prefix(prefix).and_then(|text| text.strip_suffix(suffix));
    inner.is_some_and(|inner| {
        middle
            .split(wildcard)
            .try_fold(inner, |rest, part| Some(rest.split_once(part)?.1))
            .is_some()
    })
}
