//! Parses a rule: a command prefix, or Claude Code's `Tool` and `Tool(specifier)`.

use approval_core::text::visible_line;
use shell_syntax::{LexError, Script, Token};

use super::{
    command::{CommandPattern, Suffix},
    error::RuleDefect,
    path::PathPattern,
    tool::{MCP_PREFIX, TOOL_NAMES, parse_host, sanitize_mcp_name},
    word::{ScannedWord, WILDCARD, is_listed},
};

const TYPOGRAPHIC_QUOTES: &str = "“”„‟‘’‚‛«»‹›＂＇「」";
const TYPOGRAPHIC_DASHES: &str = "‐‑‒–—―−";
/// The parameters of the tools whose specifier is otherwise a command or a path.
const SHELL_PARAMETERS: &str =
    "run_in_background dangerouslyDisableSandbox timeout description allowed_domains";
const FILE_PARAMETERS: &str = "offset limit pages replace_all old_string new_string content output_mode pattern glob edit_mode";
const PRIMARY_PARAMETERS: &str = "command file_path path notebook_path url";

/// Selects tools by name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum ToolPattern {
    /// One of [`TOOL_NAMES`], and its equivalent in other agents.
    Builtin(&'static str),
    /// The text after `mcp__`.
    Mcp(String),
    /// An agent's own name for a tool, with `*` wildcards.
    Glob(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum FileTool {
    Read,
    Edit,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum RuleKind {
    Command(CommandPattern),
    PowerShell(CommandPattern),
    /// A `Bash(…)` pattern with an operator, redirect, assignment or variable.
    CommandLine {
        pattern: String,
        commands: Vec<CommandPattern>,
    },
    Path(FileTool, PathPattern),
    /// `Read(!…)` or `Edit(!…)`.
    PathException(FileTool, PathPattern),
    Domain(String),
    Tool(ToolPattern),
    Parameter {
        tool: ToolPattern,
        name: String,
        pattern: String,
    },
}

pub(super) fn parse_rule(text: &str) -> Result<RuleKind, RuleDefect> {
    let text = text.trim_matches([' ', '\t', '\r', '\n', '\u{feff}']);
    if let Some(character) = find_typographic_character(text) {
        return Err(RuleDefect::TypographicCharacter(character));
    }
    if text.ends_with([',', '，', '、']) || text.starts_with(',') {
        return Err(RuleDefect::ListSeparator);
    }
    let name_length = text
        .find(|c: char| !c.is_ascii_alphanumeric() && !"_-*.".contains(c))
        .unwrap_or(text.len());
    let (name, rest) = (&text[..name_length], text[name_length..].trim_start());
    if let Some(inner) = rest.strip_prefix('(').filter(|_| !name.is_empty()) {
        let specifier = inner
            .strip_suffix(')')
            .ok_or_else(|| RuleDefect::InvalidParentheses(name.to_owned()))?;
        if ["), ", "),", ") "]
            .iter()
            .any(|separator| specifier.split(separator).skip(1).any(starts_with_rule))
        {
            return Err(RuleDefect::ListSeparator);
        }
        return parse_specifier(name, specifier.trim());
    }
    if rest.is_empty()
        && let Some(tool) = parse_bare_tool(name)?
    {
        return Ok(RuleKind::Tool(tool));
    }
    if name.starts_with(MCP_PREFIX) {
        return Err(RuleDefect::InvalidMcpName);
    }
    if is_listed(TOOL_NAMES, name) {
        return Err(RuleDefect::InvalidParentheses(name.to_owned()));
    }
    parse_prefix(text)
}

fn starts_with_rule(text: &str) -> bool {
    text.split_once('(').is_some_and(|(name, _)| is_listed(TOOL_NAMES, name))
}

/// A character that a word processor or web page substitutes for ASCII. Inside a word it may be meant.
fn find_typographic_character(text: &str) -> Option<char> {
    let is_hidden = |c: &char| {
        !c.is_ascii()
            && (c.is_whitespace()
                || *c == WILDCARD
                || visible_line(c.encode_utf8(&mut [0; 4])).len() != c.len_utf8())
    };
    let at_word_boundary = text.split([' ', '(', ')']).find_map(|word| {
        let first = word
            .chars()
            .next()
            .filter(|c| TYPOGRAPHIC_QUOTES.contains(*c) || TYPOGRAPHIC_DASHES.contains(*c));
        first.or(word.chars().next_back().filter(|c| TYPOGRAPHIC_QUOTES.contains(*c) || *c == '…'))
    });
    text.chars()
        .find(|c| {
            is_hidden(c) || "（）＊".contains(*c) || (c.is_control() && !c.is_ascii_whitespace())
        })
        .or(at_word_boundary)
}

fn find_tool_name(name: &str) -> Option<&'static str> {
    TOOL_NAMES.split_ascii_whitespace().find(|tool| tool.eq_ignore_ascii_case(name))
}

fn find_similar_tool_name(name: &str) -> Option<&'static str> {
    let name = name.to_ascii_lowercase();
    let is_similar = |tool: &&str| {
        tool.len() > 3 && strsim::osa_distance(&tool.to_ascii_lowercase(), &name) <= 1
    };
    TOOL_NAMES.split_ascii_whitespace().find(is_similar)
}

/// Returns `None` for a word that is a program's name.
fn parse_bare_tool(name: &str) -> Result<Option<ToolPattern>, RuleDefect> {
    if let Some((_, rest)) = name
        .split_at_checked(MCP_PREFIX.len())
        .filter(|(prefix, _)| prefix.eq_ignore_ascii_case(MCP_PREFIX))
    {
        if rest.is_empty() || rest.starts_with('_') || rest.ends_with("__") {
            return Err(RuleDefect::InvalidMcpName);
        }
        return Ok(Some(ToolPattern::Mcp(sanitize_mcp_name(rest))));
    }
    let is_capitalized = name.starts_with(|c: char| c.is_ascii_uppercase());
    if name.contains('*') {
        // `rm*` is a mistyped command pattern, and would match no tool.
        let is_tool_glob = is_capitalized || name.starts_with('*') || name.contains('_');
        return if is_tool_glob {
            Ok(Some(ToolPattern::Glob(name.to_owned())))
        } else {
            Err(RuleDefect::InvalidPrefix)
        };
    }
    match find_tool_name(name) {
        // `bash`, `grep` and `read` are programs.
        Some(tool) if is_capitalized || tool.starts_with("Web") => {
            Ok(Some(ToolPattern::Builtin(tool)))
        }
        None if is_capitalized && let Some(suggestion) = find_similar_tool_name(name) => {
            Err(RuleDefect::MisspelledTool { name: name.to_owned(), suggestion })
        }
        _ => Ok(None),
    }
}

fn parse_prefix(text: &str) -> Result<RuleKind, RuleDefect> {
    let words = shell_syntax::split_literal_words(text).ok_or(RuleDefect::InvalidPrefix)?;
    if Script::tokenize(text).words().any(|word| word.written.ends_with(',')) {
        return Err(RuleDefect::ListSeparator);
    }
    check_program(&words[0])?;
    Ok(RuleKind::Command(CommandPattern { words, suffix: Suffix::Any }))
}

fn check_program(program: &str) -> Result<(), RuleDefect> {
    let is_invalid = program.starts_with(['-', '^', '!', '$', '•', '"', '\''])
        || program.contains(',')
        || (program.len() > 1 && program.ends_with(':'))
        || program.starts_with("mcp:")
        || program.starts_with("domain:")
        || program.contains("://")
        || (program.contains(' ') && !program.contains('/'));
    if is_invalid { Err(RuleDefect::InvalidProgram(program.to_owned())) } else { Ok(()) }
}

fn parse_specifier(name: &str, specifier: &str) -> Result<RuleKind, RuleDefect> {
    let tool = match (find_tool_name(name), parse_bare_tool(name)) {
        (Some(tool), _) => ToolPattern::Builtin(tool),
        (None, Ok(Some(tool @ ToolPattern::Mcp(_)))) => tool,
        (None, Err(defect)) => return Err(defect),
        (None, Ok(_)) if name.contains('_') => ToolPattern::Glob(name.to_owned()),
        (None, Ok(_)) => return Err(RuleDefect::UnknownTool(name.to_owned())),
    };
    if specifier.is_empty() {
        return Err(RuleDefect::EmptySpecifier);
    }
    let builtin = if let ToolPattern::Builtin(name) = tool { name } else { "" };
    let file_tool = match builtin {
        "Read" | "Grep" | "Glob" | "LS" | "NotebookRead" | "LSP" => Some(FileTool::Read),
        "Edit" | "Write" | "MultiEdit" | "NotebookEdit" => Some(FileTool::Edit),
        _ => None,
    };
    let is_shell = matches!(builtin, "Bash" | "Monitor" | "PowerShell");
    if specifier == "*" || specifier == ":*" {
        return Ok(RuleKind::Tool(tool));
    }
    let parameter = specifier.split_once(':').map(|(key, value)| (key.trim(), value.trim()));
    let parameter = parameter.filter(|(key, value)| {
        !key.is_empty()
            && !value.is_empty()
            && key.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'))
    });
    let with_parameter = |name: &str, pattern: &str| RuleKind::Parameter {
        tool: tool.clone(),
        name: name.to_owned(),
        pattern: pattern.to_owned(),
    };
    match (builtin, parameter) {
        // `Bash(timeout:*)` and `Bash(command:*)` are prefixes of those programs.
        (_, Some(("timeout" | "command", "*"))) if is_shell => {}
        (_, Some((key, value))) if is_shell && is_listed(SHELL_PARAMETERS, key) => {
            return Ok(with_parameter(key, value));
        }
        (_, Some((key, value))) if file_tool.is_some() && is_listed(FILE_PARAMETERS, key) => {
            return Ok(with_parameter(key, value));
        }
        (_, Some((key, _)))
            if (is_shell || file_tool.is_some()) && is_listed(PRIMARY_PARAMETERS, key) =>
        {
            return Err(RuleDefect::PrimaryParameter(key.to_owned()));
        }
        _ => {}
    }
    if let Some(file_tool) = file_tool {
        return Ok(match specifier.strip_prefix('!') {
            Some(exception) => RuleKind::PathException(file_tool, PathPattern::parse(exception)?),
            None => RuleKind::Path(file_tool, PathPattern::parse(specifier)?),
        });
    }
    match (builtin, parameter) {
        ("PowerShell", _) => match parse_command_pattern(specifier)? {
            RuleKind::Command(pattern) => Ok(RuleKind::PowerShell(pattern)),
            line => Ok(line),
        },
        _ if is_shell => parse_command_pattern(specifier),
        ("WebFetch", Some(("domain", domain))) => parse_domain(domain),
        ("WebFetch", Some(("prompt", value))) => Ok(with_parameter("prompt", value)),
        ("WebFetch", _) => Err(RuleDefect::InvalidDomain),
        ("Agent" | "Task", Some((key, value)))
            if is_listed(
                "model isolation subagent_type run_in_background description prompt mode name",
                key,
            ) =>
        {
            Ok(with_parameter(key, value))
        }
        ("Agent" | "Task", _) => Ok(with_parameter("subagent_type", specifier)),
        ("Skill", Some((key @ ("skill" | "args"), value))) => Ok(with_parameter(key, value)),
        ("Skill", _) => {
            let name = specifier.trim_start_matches('/');
            Ok(with_parameter(
                "skill",
                name.strip_suffix(" *").unwrap_or(name).replace(":*", "*").as_str(),
            ))
        }
        (_, Some((key, value))) => Ok(with_parameter(key, value)),
        (_, None) => Err(RuleDefect::InvalidSpecifier),
    }
}

fn parse_domain(domain: &str) -> Result<RuleKind, RuleDefect> {
    let is_ipv6 = domain.starts_with('[') && domain.ends_with(']');
    if domain.contains(['/', '@', '?', '#', ',', ' '])
        || domain.starts_with('.')
        || (domain.contains(':') && !is_ipv6)
    {
        return Err(RuleDefect::InvalidDomain);
    }
    // The URL parser gives the same ASCII form as it does for a request, but rejects `10.*.0.1`.
    let wildcard_pattern =
        || domain.contains('*').then(|| domain.trim_end_matches('.').to_ascii_lowercase());
    parse_host(domain)
        .or_else(wildcard_pattern)
        .map(RuleKind::Domain)
        .ok_or(RuleDefect::InvalidDomain)
}

fn parse_command_pattern(specifier: &str) -> Result<RuleKind, RuleDefect> {
    if specifier.contains(":* ") && !specifier.contains("run ") {
        return Err(RuleDefect::MisplacedPrefixWildcard);
    }
    let spaced = specifier
        .strip_suffix(":*")
        .map_or_else(|| specifier.to_owned(), |prefix| format!("{} *", prefix.trim_end()));
    let parts =
        spaced.split("\\*").map(|part| part.replace('*', WILDCARD.encode_utf8(&mut [0; 4])));
    let text = parts.collect::<Vec<_>>().join("\\*").replace("\\(", "(").replace("\\)", ")");
    let script = Script::tokenize(&text);
    let commands: Vec<_> = script
        .commands()
        .map(|words| build_command_pattern(words.into_iter().flat_map(ScannedWord::expand)))
        .collect();
    let is_plain_word = |token: &Token| matches!(token, Token::Word(word) if ScannedWord::expand(word).iter().all(|word| !word.has_variable()));
    let starts_with_assignment =
        matches!(script.tokens.first(), Some(Token::Word(word)) if word.is_assignment());
    // Claude Code saves prefixes that end inside a quotation, such as `git commit -m ':*`.
    let is_simple = script.lex_error.is_none_or(|error| error == LexError::Unfinished)
        && script.tokens.iter().all(is_plain_word)
        && !starts_with_assignment;
    match commands.as_slice() {
        [command] if is_simple => {
            check_program(&command.words[0])?;
            Ok(RuleKind::Command(command.clone()))
        }
        _ => {
            // Without its redirect, `echo * > *` would stand for every `echo`.
            let has_only_commands = !starts_with_assignment
                && script.tokens.iter().all(|token| !matches!(token, Token::Redirect(_)));
            Ok(RuleKind::CommandLine {
                pattern: text.replace("\\*", "*"),
                commands: if has_only_commands { commands } else { Vec::new() },
            })
        }
    }
}

fn build_command_pattern(words: impl Iterator<Item = ScannedWord>) -> CommandPattern {
    let mut words: Vec<_> = words.map(|word| word.text).collect();
    if let Some(last) = words.last_mut().filter(|last| last.trim_start() == WILDCARD.to_string()) {
        *last = WILDCARD.to_string();
    }
    let has_suffix =
        words.len() > 1 && words.pop_if(|last| *last == WILDCARD.to_string()).is_some();
    CommandPattern { words, suffix: if has_suffix { Suffix::Wildcard } else { Suffix::Nothing } }
}

impl RuleKind {
    /// The name of this form, if an `allow` list cannot hold it.
    pub fn find_restriction_only_form(&self) -> Option<&'static str> {
        match self {
            Self::CommandLine { pattern, .. } if pattern.contains(WILDCARD) => {
                Some("a wildcard together with an operator, redirect, assignment or variable")
            }
            Self::PathException(..) => Some("a negated path"),
            Self::Tool(ToolPattern::Glob(name)) if name.contains('*') => {
                Some("a wildcard in a tool name")
            }
            Self::Tool(ToolPattern::Mcp(name))
                if name.split("__").next().is_some_and(|server| server.contains('*')) =>
            {
                Some("a wildcard in a server name")
            }
            Self::Parameter { name, .. } if name != "subagent_type" && name != "skill" => {
                Some("a parameter")
            }
            _ => None,
        }
    }
}
