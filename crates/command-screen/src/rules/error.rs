//! Why a text is not a rule.

/// A rule that could never match.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the rule {text:?} cannot match; {defect}")]
pub struct RuleError {
    text: String,
    defect: RuleDefect,
}

impl RuleError {
    pub(super) fn new(text: &str, defect: RuleDefect) -> Self {
        Self { text: text.to_owned(), defect }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(super) enum RuleDefect {
    #[error(
        "write the first words of one command, such as \"cargo test\", with no wildcard, variable, \
         operator or redirect, or a pattern such as \"Bash(cargo test *)\""
    )]
    InvalidPrefix,
    #[error(
        "it contains the typographic or invisible character {0:?}; use plain ASCII punctuation"
    )]
    TypographicCharacter(char),
    #[error("it contains a list separator; write one rule for each list item, with no comma")]
    ListSeparator,
    #[error("{0:?} is not a program name")]
    InvalidProgram(String),
    #[error("{0:?} is not a known tool")]
    UnknownTool(String),
    #[error("{name:?} is not a known tool; did you mean {suggestion:?}?")]
    MisspelledTool { name: String, suggestion: &'static str },
    #[error("write it as {0}(…), with nothing after the closing parenthesis")]
    InvalidParentheses(String),
    #[error("the parentheses are empty")]
    EmptySpecifier,
    #[error("`:*` is only valid at the end of a command pattern")]
    MisplacedPrefixWildcard,
    #[error("the parameter {0:?} cannot be matched by name; write its pattern alone")]
    PrimaryParameter(String),
    #[error("the path is not a valid gitignore pattern")]
    InvalidPath,
    #[error("write WebFetch(domain:HOST), where HOST has no scheme, port or path")]
    InvalidDomain,
    #[error("write mcp__SERVER or mcp__SERVER__TOOL")]
    InvalidMcpName,
    #[error("this tool takes only a PARAMETER:VALUE specifier")]
    InvalidSpecifier,
    #[error("{0} is valid only in `deny` and `ask`")]
    RestrictionOnly(&'static str),
}
