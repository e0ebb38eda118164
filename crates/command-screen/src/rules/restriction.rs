//! Finds the `deny` or `ask` rule that matches a tool call, or might.

use std::{
    cell::OnceCell,
    path::{Path, PathBuf},
};

use approval_core::{Action, Operation, ToolCategory};
use shell_syntax::Script;

use super::{
    access::{AccessKind, FileAccess, Recursion, list_file_accesses, list_patched_files},
    command::CommandPattern,
    matching::{Certainty, PatternMatch, RuleList, RuleMatch, matches_wildcard},
    parse::{FileTool, RuleKind, ToolPattern},
    path::{Anchors, PathMatcher},
    programs::takes_only_data,
    rule::{Rule, Rules},
    scan::CommandScan,
    scanned_command::Confidence,
    tool::{ToolCall, matches_domain, parse_host},
    traversal::{IndexedMatch, Traversal},
    word::{COMPUTED, ScannedWord, WILDCARD, is_listed},
};

/// The keys under which an unknown tool's arguments may hold a command.
const COMMAND_KEYS: &str = "command commands cmd commandline command_line script code chars keys stdin input args argv arguments";
/// The programs among those that run no argument that still open URLs.
const NETWORK_PROGRAMS: &str = "curl wget git gh open pip npm pnpm yarn bun cargo go docker";

fn to_rule_match((list, rule): (RuleList, &Rule), found: PatternMatch) -> RuleMatch {
    RuleMatch { list, rule: rule.to_string(), certainty: found.certainty, subject: found.subject }
}

fn select_strictest(matches: impl IntoIterator<Item = RuleMatch>) -> Option<RuleMatch> {
    matches.into_iter().min_by_key(|found| (found.certainty, found.list))
}

/// Matches the restrictions in `rules` against a call of `tool_name` whose action is not known.
pub(crate) fn find_name_restriction(tool_name: &str, rules: &Rules) -> Option<RuleMatch> {
    let call = ToolCall { name: tool_name, action: None };
    let matches = rules
        .restrictions()
        .filter_map(|entry| Some(to_rule_match(entry, match_tool_rule(call, entry.1)?)));
    select_strictest(matches)
}

fn match_tool_pattern(call: ToolCall, pattern: &ToolPattern) -> Option<Certainty> {
    let is_match = match pattern {
        ToolPattern::Mcp(name) => return call.match_mcp_restriction(name),
        ToolPattern::Builtin("Bash")
            if matches!(call.category(), Some(ToolCategory::ShellInput { .. })) =>
        {
            true
        }
        ToolPattern::Builtin(name) => call.is_tool(name),
        ToolPattern::Glob(glob) => {
            let mut builtins = ["Bash", "Read", "Edit", "WebFetch", "WebSearch"].into_iter();
            matches_wildcard(&glob.to_ascii_lowercase(), '*', &call.name.to_ascii_lowercase())
                || builtins.any(|name| matches_wildcard(glob, '*', name) && call.is_tool(name))
        }
    };
    is_match.then_some(Certainty::Certain)
}

/// Matches a rule that needs neither a command scan nor the file system.
fn match_tool_rule(call: ToolCall, rule: &Rule) -> Option<PatternMatch> {
    let certainty = match &rule.kind {
        RuleKind::Tool(tool) => match_tool_pattern(call, tool)?,
        RuleKind::Parameter { tool, name, pattern } => {
            match_tool_pattern(call, tool)?.max(call.match_parameter(name, pattern)?)
        }
        RuleKind::Domain(domain) => {
            let urls = call.list_fetched_urls()?;
            if let Some(url) = urls
                .iter()
                .find(|url| parse_host(url).is_some_and(|host| matches_domain(domain, &host)))
            {
                return Some(PatternMatch::new(Certainty::Certain, *url));
            }
            let has_unknown_host =
                urls.is_empty() || urls.iter().any(|url| parse_host(url).is_none());
            return has_unknown_host
                .then(|| PatternMatch::new(Certainty::Unchecked, "the URL's host is not known"));
        }
        // A single word may be the agent's own name for a tool, such as `apply_patch`.
        RuleKind::Command(_)
            if !matches!(call.operation(), Operation::Shell { .. })
                && rule.as_str() == call.name =>
        {
            Certainty::Certain
        }
        RuleKind::Command(_) if rule.as_str().starts_with("mcp_") => {
            call.match_mcp_restriction(&rule.as_str()[4..].replacen('_', "__", 1))?
        }
        _ => return None,
    };
    Some(PatternMatch::new(certainty, if call.name.is_empty() { "the tool" } else { call.name }))
}

#[derive(Debug)]
struct PathRestriction<'a> {
    entry: (RuleList, &'a Rule),
    tool: FileTool,
    matcher: PathMatcher,
}

/// The paths that `Read(…)` and `Edit(…)` restrictions cover. Patterns are anchored on first use.
#[derive(Debug)]
pub(crate) struct ReadRestrictions<'a> {
    rules: &'a Rules,
    action: &'a Action,
    home: Option<&'a Path>,
    restrictions: OnceCell<Vec<PathRestriction<'a>>>,
    /// The first restriction, by index, that the prover met, and the path.
    first_hit: OnceCell<(usize, PathBuf)>,
}

impl<'a> ReadRestrictions<'a> {
    pub fn new(rules: &'a Rules, action: &'a Action, home: Option<&'a Path>) -> Self {
        Self { rules, action, home, restrictions: OnceCell::new(), first_hit: OnceCell::new() }
    }

    /// Whether there is no `Read(…)` restriction.
    pub fn is_empty(&self) -> bool {
        !self
            .rules
            .restrictions()
            .any(|(_, rule)| matches!(rule.kind, RuleKind::Path(FileTool::Read, _)))
    }

    /// Whether a `Read(…)` restriction covers the absolute, resolved `path`.
    pub fn covers(&self, path: &Path) -> bool {
        let index = self.restrictions().iter().position(|restriction| {
            restriction.tool == FileTool::Read && restriction.matcher.matches(path)
        });
        index.map(|index| self.first_hit.get_or_init(|| (index, path.to_owned()))).is_some()
    }

    fn restrictions(&self) -> &[PathRestriction<'a>] {
        self.restrictions.get_or_init(|| {
            let anchors = OnceCell::new();
            let anchor = |entry: (RuleList, &'a Rule)| {
                let RuleKind::Path(tool, pattern) = &entry.1.kind else { return None };
                let anchors = anchors.get_or_init(|| Anchors::new(self.action, self.home));
                Some(PathRestriction {
                    entry,
                    tool: *tool,
                    matcher: pattern.anchor_for_restriction(anchors),
                })
            };
            self.rules.restrictions().filter_map(anchor).collect()
        })
    }
}

/// The search for a restriction on one tool call.
#[derive(Debug)]
pub(crate) struct RestrictionSearch<'a, 'r> {
    call: ToolCall<'a>,
    paths: &'a ReadRestrictions<'r>,
    script: Option<&'a Script>,
    scan: OnceCell<CommandScan>,
    /// The strictest match that `find_certain` met and that is not certain.
    uncertain_match: OnceCell<RuleMatch>,
}

impl<'a, 'r> RestrictionSearch<'a, 'r> {
    /// `script` is the tokenized command of a shell operation.
    pub fn new(
        tool_name: &'a str,
        paths: &'a ReadRestrictions<'r>,
        script: Option<&'a Script>,
    ) -> Self {
        let call = ToolCall { name: tool_name, action: Some(paths.action) };
        Self { call, paths, script, scan: OnceCell::new(), uncertain_match: OnceCell::new() }
    }

    /// The commands that the call may run.
    pub fn scan(&self) -> &CommandScan {
        self.scan
            .get_or_init(|| self.script.map_or_else(|| self.scan_arguments(), CommandScan::new))
    }

    fn scan_arguments(&self) -> CommandScan {
        let mut scan = CommandScan::default();
        if let Some(ToolCategory::ShellInput { text }) = self.call.category() {
            scan.add_shell_input(text, Confidence::Certain, 0);
            // A later call may complete a line that is typed into a process.
            let last_line = text.rsplit(['\n', '\r', '\u{3}', '\u{4}']).next().unwrap_or_default();
            if !self.call.is_tool("PowerShell") && !last_line.trim().is_empty() {
                let completion = if last_line.ends_with(' ') { "" } else { "*" };
                scan.add_text(
                    &format!("{last_line}{completion} {COMPUTED}"),
                    Confidence::Likely,
                    0,
                );
            }
        } else if *self.call.operation() == Operation::Other {
            let arguments = self.call.list_string_arguments();
            let commands = arguments.iter().filter(|(key, _)| is_listed(COMMAND_KEYS, key));
            let texts: Vec<_> = commands.flat_map(|(_, texts)| texts.iter().copied()).collect();
            if texts.len() > 1 {
                scan.add_text(&texts.join(" "), Confidence::Speculative, 0);
            }
            texts.iter().for_each(|text| scan.add_shell_input(text, Confidence::Speculative, 0));
        }
        scan
    }

    fn get_command_text(&self) -> Option<&'a str> {
        match (self.call.operation(), self.call.category()) {
            (Operation::Shell { command: text }, _)
            | (_, Some(ToolCategory::ShellInput { text })) => Some(text),
            _ => None,
        }
    }

    /// The strictest restriction that surely matches. This lists no directory.
    pub fn find_certain(&self) -> Option<RuleMatch> {
        let restrictions = self.paths.rules.restrictions();
        let by_pattern =
            restrictions.filter_map(|entry| Some(to_rule_match(entry, self.match_rule(entry.1)?)));
        let strictest =
            select_strictest(by_pattern.chain(self.match_paths(Traversal::find_certain)))?;
        if strictest.certainty == Certainty::Certain {
            return Some(strictest);
        }
        self.uncertain_match.get_or_init(|| strictest);
        None
    }

    /// Whether a read-only proof could change what `find_possible` would give.
    pub fn needs_proof(&self) -> bool {
        self.uncertain_match.get().is_some() || !self.paths.restrictions().is_empty()
    }

    /// A restriction that might match. Call it after `find_certain`.
    pub fn find_possible(&self) -> Option<RuleMatch> {
        self.uncertain_match.get().cloned().or_else(|| self.find_possible_path())
    }

    /// A restriction on a path that the prover met, or that the call might reach.
    fn find_possible_path(&self) -> Option<RuleMatch> {
        let restrictions = self.paths.restrictions();
        if let Some((index, path)) = self.paths.first_hit.get() {
            let path = path.strip_prefix(&self.paths.action.workspace).unwrap_or(path);
            return Some(to_rule_match(
                restrictions[*index].entry,
                PatternMatch::new(Certainty::Possible, path.to_string_lossy()),
            ));
        }
        self.match_paths(Traversal::find_possible).or_else(|| {
            let (restriction, reason) =
                (restrictions.first()?, self.scan().incomplete_reason.as_ref()?);
            Some(to_rule_match(restriction.entry, PatternMatch::new(Certainty::Unchecked, reason)))
        })
    }

    fn match_rule(&self, rule: &Rule) -> Option<PatternMatch> {
        match_tool_rule(self.call, rule).or_else(|| match &rule.kind {
            RuleKind::Command(pattern) => self.match_command(pattern),
            RuleKind::PowerShell(pattern)
                if self.script.is_none() || self.scan().runs_program("pwsh powershell") =>
            {
                self.match_command(pattern)
            }
            RuleKind::CommandLine { pattern, commands } => {
                self.match_command_line(pattern, commands)
            }
            RuleKind::Domain(domain) => self.find_url_argument(domain),
            _ => None,
        })
    }

    fn match_command(&self, pattern: &CommandPattern) -> Option<PatternMatch> {
        let found = self.scan().find_match(pattern);
        if found.as_ref().is_some_and(|found| found.certainty == Certainty::Certain)
            || !pattern.has_inner_wildcard()
        {
            return found;
        }
        // A wildcard may also span quotes, assignments, redirects and here-documents.
        let text = self.get_command_text();
        let spanning = text.filter(|text| {
            pattern.words[0].starts_with(WILDCARD) && pattern.matches_text(text.trim())
        });
        spanning.map(|text| PatternMatch::new(Certainty::Certain, text)).or(found)
    }

    fn match_command_line(
        &self,
        pattern: &str,
        commands: &[CommandPattern],
    ) -> Option<PatternMatch> {
        let text = self.get_command_text()?;
        let compact =
            |text: &str| text.replace(|c: char| c.is_whitespace() || matches!(c, '"' | '\''), "");
        let (compact_pattern, compact_text) = (compact(pattern), compact(text));
        if matches_wildcard(&compact_pattern, WILDCARD, &compact_text) {
            return Some(PatternMatch::new(Certainty::Certain, text));
        }
        let is_possible = matches_wildcard(
            &format!("{WILDCARD}{compact_pattern}{WILDCARD}"),
            WILDCARD,
            &compact_text,
        ) || (!commands.is_empty()
            && commands.iter().all(|command| self.scan().find_match(command).is_some()));
        is_possible.then(|| PatternMatch::new(Certainty::Possible, text))
    }

    /// A URL on `domain` that a command or an unknown tool is given.
    fn find_url_argument(&self, domain: &str) -> Option<PatternMatch> {
        let scan = self.scan();
        let commands = scan.commands.iter().filter(|command| {
            command.program_indexes.last().is_some_and(|&index| {
                command.words[index].is_program_in(NETWORK_PROGRAMS)
                    || !takes_only_data(&command.words[index..])
            })
        });
        let words = commands
            .flat_map(|command| &command.words)
            .chain(scan.all_words.iter().filter(|word| word.text.contains("=http")));
        let arguments = if *self.call.operation() == Operation::Other {
            self.call.list_string_arguments()
        } else {
            Vec::new()
        };
        let mut texts = words
            .map(|word| word.text.as_str())
            .chain(scan.code_tokens.iter().map(String::as_str))
            .chain(arguments.into_iter().flat_map(|(_, texts)| texts));
        let url = texts.find(|text| {
            let url = text
                .split_once('=')
                .filter(|(key, _)| !key.contains(['/', '?']))
                .map_or(*text, |(_, value)| value);
            // A pattern such as `*` or `example.*` would match file names too.
            let may_be_url = url.contains("://") || (url.contains('.') && !domain.ends_with('*'));
            may_be_url
                && !url.contains(char::is_whitespace)
                && parse_host(url).is_some_and(|host| matches_domain(domain, &host))
        })?;
        Some(PatternMatch::new(Certainty::Possible, url))
    }

    fn match_paths(
        &self,
        find: fn(&Traversal<'a>, &[&PathMatcher], &FileAccess) -> Option<IndexedMatch>,
    ) -> Option<RuleMatch> {
        let restrictions = self.paths.restrictions();
        if restrictions.is_empty() {
            return None;
        }
        let traversal =
            Traversal::new(self.paths.action, self.paths.home, self.scan().directory_changes());
        let mut strictest = None;
        for access in self.list_accesses() {
            // An edit tool shows the file that it changes, so a `Read` restriction holds for it too.
            let applies = |restriction: &&PathRestriction| match access.kind {
                AccessKind::List | AccessKind::Read => restriction.tool == FileTool::Read,
                AccessKind::Write => {
                    restriction.tool == FileTool::Edit
                        || matches!(self.call.operation(), Operation::Edit { .. })
                }
            };
            let applicable: Vec<_> = restrictions.iter().filter(applies).collect();
            let matchers: Vec<_> =
                applicable.iter().map(|restriction| &restriction.matcher).collect();
            let Some((index, found)) = find(&traversal, &matchers, &access) else { continue };
            let found = to_rule_match(applicable[index].entry, found);
            // Only a certain `ask` can still be outranked, by a certain `deny`.
            if found.certainty != Certainty::Certain || found.list == RuleList::Deny {
                return Some(found);
            }
            strictest.get_or_insert(found);
        }
        strictest
    }

    fn list_accesses(&self) -> Vec<FileAccess> {
        let from_tool = |kind, recursion, is_certain, path: &str| FileAccess {
            kind,
            path: ScannedWord::literal(path),
            recursion,
            is_certain,
        };
        let certain = |kind, recursion, path: &PathBuf| {
            from_tool(kind, recursion, true, &path.to_string_lossy())
        };
        let mut accesses = match self.call.operation() {
            Operation::Read { paths } => {
                paths.iter().map(|path| certain(AccessKind::Read, Recursion::All, path)).collect()
            }
            Operation::List { paths } => {
                paths.iter().map(|path| certain(AccessKind::List, Recursion::None, path)).collect()
            }
            Operation::Edit { changes } => changes
                .iter()
                .map(|change| certain(AccessKind::Write, Recursion::All, &change.path))
                .collect(),
            Operation::Shell { .. } => Vec::new(),
            Operation::Other => {
                let is_path_key = |key: &str| {
                    ["path", "file", "dir", "uri", "source", "destination", "target"]
                        .iter()
                        .any(|part| key.contains(part))
                };
                let arguments = self.call.list_string_arguments();
                let paths = arguments
                    .iter()
                    .filter(|(key, _)| is_path_key(key))
                    .flat_map(|(_, texts)| texts);
                paths
                    .flat_map(|path| {
                        [AccessKind::Read, AccessKind::Write]
                            .map(|kind| from_tool(kind, Recursion::All, false, path))
                    })
                    .collect()
            }
        };
        accesses.extend(list_file_accesses(self.scan()));
        accesses.extend(list_patched_files(self.scan()));
        accesses
    }
}
