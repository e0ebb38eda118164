//! Reads a host's configuration files, and gathers their rules and what could not be interpreted.

use std::{
    fmt::Display,
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    time::Duration,
};

use approval_core::text::clip;
use command_screen::{Rule, RuleList, RuleMatch, Rules};
use serde_json::Value;

/// The largest configuration file that is read.
const MAX_FILE_BYTES: u64 = 4 << 20;
/// An empty file that is younger than this may be in the middle of being saved.
const SAVE_DURATION: Duration = Duration::from_secs(2);
/// The most bytes of a parser's message that are kept.
const MAX_CAUSE_BYTES: usize = 200;

/// The source of a rule that is in no file.
pub(super) const COMMAND_LINE: &str = "its command line";
pub(super) const ALL_TOOLS: &str = "*";
pub(super) const SHELL_TOOLS: &str = "Bash";

/// A file or rule that could not be interpreted.
#[derive(Debug, Clone)]
pub(super) struct Failure {
    /// An `ask` rule for the tools that it may be about.
    pub scope: Rules,
    pub source: String,
    pub cause: String,
}

#[derive(Debug, Clone)]
pub(super) enum AllowRule {
    /// Text in Claude Code's syntax, and the directory that a `/path` starts from.
    Unparsed(String, Option<PathBuf>),
    Parsed(Rule),
}

/// Claude Code's `sandbox` settings.
#[derive(Debug, Clone, Default)]
pub(super) struct SandboxSettings {
    pub is_enabled: Option<bool>,
    pub allows_sandboxed_commands: Option<bool>,
}

impl SandboxSettings {
    pub fn allows_commands(&self) -> bool {
        self.is_enabled == Some(true) && self.allows_sandboxed_commands != Some(false)
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Collector {
    pub restrictions: Rules,
    pub failures: Vec<Failure>,
    /// Most requests need none of these, so they are parsed on demand.
    pub allow_rules: Vec<AllowRule>,
    pub additional_directories: Vec<PathBuf>,
    pub sandbox: SandboxSettings,
    deny_sources: Vec<String>,
    ask_sources: Vec<String>,
}

impl Collector {
    pub fn add_restriction(&mut self, list: RuleList, rule: Rule, source: &Path) {
        let (rules, sources) = match list {
            RuleList::Deny => (&mut self.restrictions.deny, &mut self.deny_sources),
            RuleList::Ask => (&mut self.restrictions.ask, &mut self.ask_sources),
        };
        rules.push(rule);
        sources.push(source.display().to_string());
    }

    /// Parses `text` as a restriction. If that fails, the tool that it names is restricted as a whole.
    pub fn parse_restriction(&mut self, text: &str, source: &Path) -> Option<Rule> {
        let error = match text.parse() {
            Ok(rule) => return Some(rule),
            Err(error) => error,
        };
        let mut names = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-*".contains(c));
        let tool = names.find(|name| !name.is_empty())?;
        // Text that starts with a program's name was meant for the shell.
        let is_command = !text.contains('(')
            && !tool.starts_with("mcp")
            && !tool.starts_with(char::is_uppercase);
        self.add_failure(
            if is_command || tool.eq_ignore_ascii_case(SHELL_TOOLS) { SHELL_TOOLS } else { tool },
            source,
            error,
        );
        None
    }

    pub fn add_ask_rule(&mut self, text: &str, source: &Path) {
        if let Some(rule) = self.parse_restriction(text, source) {
            self.add_restriction(RuleList::Ask, rule, source);
        }
    }

    /// Sends every request of `tool` to the person.
    pub fn add_failure(&mut self, tool: &str, source: &Path, cause: impl Display) {
        let rule = tool.parse().or_else(|_| ALL_TOOLS.parse::<Rule>());
        let cause = cause.to_string();
        // A parser's later lines quote the file, which may hold a secret.
        let cause = clip(cause.lines().next().unwrap_or_default(), MAX_CAUSE_BYTES).into_owned();
        tracing::debug!(?source, tool, "cannot interpret a host's rules");
        let scope = Rules { ask: rule.into_iter().collect(), ..Rules::default() };
        self.failures.push(Failure { scope, source: source.display().to_string(), cause });
    }

    pub fn find_source(&self, found: &RuleMatch) -> &str {
        let (rules, sources) = match found.list {
            RuleList::Deny => (&self.restrictions.deny, &self.deny_sources),
            RuleList::Ask => (&self.restrictions.ask, &self.ask_sources),
        };
        rules
            .iter()
            .zip(sources)
            .find(|(rule, _)| rule.as_str() == found.rule)
            .map_or("its settings", |(_, source)| source)
    }

    pub fn parse_allow_rules(&self) -> Vec<Rule> {
        let parse = |rule: &AllowRule| match rule {
            AllowRule::Parsed(rule) => Some(rule.clone()),
            AllowRule::Unparsed(text, directory) => {
                // The error quotes the rule, and a saved command may hold a secret.
                let rule = text
                    .parse::<Rule>()
                    .inspect_err(|_| {
                        tracing::debug!("skipping an allow rule that cannot be parsed")
                    })
                    .ok()?;
                Some(
                    directory
                        .iter()
                        .fold(rule, |rule, directory| rule.with_source_directory(directory)),
                )
            }
        };
        self.allow_rules.iter().filter_map(parse).collect()
    }

    /// The text of `path`, if it exists. A failure restricts `tool`.
    pub fn read_text(&mut self, path: &Path, tool: &str) -> Option<String> {
        let text = self.check_result(read_regular_file(path), path, tool)?;
        Some(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
    }

    pub fn read_json(&mut self, path: &Path) -> Option<Value> {
        let text = self.read_text(path, ALL_TOOLS)?;
        self.parse_json(&text, path)
    }

    /// Accepts comments and trailing commas. A host that does not has fewer rules than we find.
    pub fn parse_json(&mut self, text: &str, source: &Path) -> Option<Value> {
        match jsonc_parser::parse_to_serde_value::<Value>(text, &Default::default()) {
            Ok(Value::Null) => {}
            Ok(object @ Value::Object(_)) => return Some(object),
            Ok(_) => self.add_failure(ALL_TOOLS, source, "it is not a JSON object"),
            Err(error) => self.add_failure(ALL_TOOLS, source, error),
        }
        None
    }

    pub fn read_toml(&mut self, path: &Path, tool: &str) -> Option<Value> {
        let text = self.read_text(path, tool)?;
        toml::from_str(&text).map_err(|error| self.add_failure(tool, path, error.message())).ok()
    }

    /// The sorted files in `directory` whose names end in `suffix`. A failure restricts `tool`.
    pub fn list_files(&mut self, directory: &Path, suffix: &str, tool: &str) -> Vec<PathBuf> {
        let listing = fs::read_dir(directory)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> =
            self.check_result(listing, directory, tool).unwrap_or_default();
        paths.retain(|path| path.to_string_lossy().ends_with(suffix) && !path.is_dir());
        paths.sort();
        paths
    }

    /// The strings in `value`, which is one string or a list of them. Anything else restricts every tool.
    pub fn list_strings<'a>(&mut self, value: &'a Value, source: &Path) -> Vec<&'a str> {
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        if items.iter().any(|item| !item.is_string() && !item.is_null()) {
            self.add_failure(
                ALL_TOOLS,
                source,
                "a list of rules holds a value that is not a string",
            );
        }
        items.iter().filter_map(Value::as_str).collect()
    }

    fn check_result<T>(&mut self, result: io::Result<T>, path: &Path, tool: &str) -> Option<T> {
        match result {
            Ok(value) => return Some(value),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            Err(error) => self.add_failure(tool, path, error),
        }
        None
    }
}

/// Opening a pipe would block, so the file's type is checked first.
fn read_regular_file(path: &Path) -> io::Result<String> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        // A link to `/dev/null` is a common way to disable a file.
        let is_masked = fs::canonicalize(path)? == Path::new("/dev/null");
        return if is_masked {
            Ok(String::new())
        } else {
            Err(io::Error::other("it is not a regular file"))
        };
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    let text = fs::read_to_string(path)?;
    if text.is_empty()
        && fs::metadata(path)?.modified()?.elapsed().is_ok_and(|age| age < SAVE_DURATION)
    {
        return Err(io::Error::other("it is empty, and may be in the middle of being saved"));
    }
    Ok(text)
}
