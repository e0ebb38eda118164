//! `allow` rules that cover a whole tool call. Those for simple commands are applied by the prover.

use std::{
    fs,
    path::{Path, PathBuf},
};

use approval_core::{Action, ChangeKind, Operation, ToolCategory};
use ignore::WalkBuilder;

use super::{
    matching::{Certainty, matches_wildcard},
    parse::{FileTool, RuleKind, ToolPattern},
    rule::{Rule, Rules},
    tool::{ToolCall, matches_domain, parse_host},
    word::CommandWord,
};
use crate::paths::{Workspace, is_protected, normalize_lexically, resolve};

/// The most entries below a directory that are checked for secrets before it is read.
const MAX_ENTRY_COUNT: usize = 5_000;

/// The `allow` rule that spells out the whole of `command`, operators included.
pub(crate) fn find_line_allow_rule<'a>(
    command: &str,
    action: &Action,
    rules: &'a Rules,
) -> Option<&'a Rule> {
    let is_same = |rule: &&Rule| matches!(&rule.kind, RuleKind::CommandLine { pattern, .. } if pattern == command.trim());
    rules.allow.iter().find(is_same).filter(|_| runs_in_workspace(action))
}

fn runs_in_workspace(action: &Action) -> bool {
    let is_inside = |directory: &PathBuf| {
        Workspace::new(&action.workspace)
            .is_ok_and(|workspace| workspace.inside(directory, Path::new("")).is_ok())
    };
    action.directory.candidates().is_some_and(|directories| directories.iter().all(is_inside))
}

/// The first `allow` rule needed to cover a call that is not a shell command. `is_secret` tells whether
/// the file at an absolute path may hold a secret.
pub(crate) fn find_tool_allow_rule<'a>(
    tool_name: &str,
    action: &Action,
    rules: &'a Rules,
    home: Option<&Path>,
    is_secret: &dyn Fn(&Path) -> bool,
) -> Option<&'a Rule> {
    let call = ToolCall { name: tool_name, action: Some(action) };
    let files = FileRules { call, action, rules, home, is_secret };
    match (&action.operation, &action.category) {
        _ if rules.allow.is_empty() => None,
        (Operation::Shell { .. }, _) => None,
        (Operation::Read { paths } | Operation::List { paths }, _) => {
            require_all(paths, |path| files.find_rule(FileTool::Read, path))
        }
        (Operation::Edit { changes }, _) => require_all(changes, |change| {
            files.find_rule(FileTool::Edit, &change.path).filter(|_| change.kind == ChangeKind::Write)
        }),
        (Operation::Other, Some(ToolCategory::ShellInput { text })) => {
            let words = split_plain_powershell(text).filter(|_| call.is_tool("PowerShell") && runs_in_workspace(action))?;
            rules.allow.iter().find(|rule| match &rule.kind {
                RuleKind::PowerShell(pattern) => pattern.allows(&words),
                RuleKind::Tool(ToolPattern::Builtin("PowerShell")) => true,
                _ => false,
            })
            .filter(|rule| words.iter().all(|word| rule.names_path(word.text) || !is_secret(&action.workspace.join(word.text))))
        }
        (Operation::Other, _) => rules.allow.iter().find(|rule| allows_tool(call, rule)).or_else(|| {
            require_all(&call.list_fetched_urls()?, |url| {
                let host = parse_host(url).filter(|_| url.starts_with("https://") || url.starts_with("http://"))?;
                rules.allow.iter().find(|rule| matches!(&rule.kind, RuleKind::Domain(domain) if matches_domain(domain, &host)))
            })
        }),
    }
}

/// The rule for the first of `items`, if each of them has one.
fn require_all<'a, T>(items: &[T], find_rule: impl Fn(&T) -> Option<&'a Rule>) -> Option<&'a Rule> {
    items.iter().map(find_rule).collect::<Option<Vec<_>>>()?.first().copied()
}

/// The words of PowerShell text that has no quoting, variable or operator.
fn split_plain_powershell(text: &str) -> Option<Vec<CommandWord<'_>>> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || " ._-/:".contains(c));
    is_plain.then(|| {
        text.split_ascii_whitespace().map(|text| CommandWord { text, is_exact: true }).collect()
    })
}

fn allows_tool(call: ToolCall, rule: &Rule) -> bool {
    // A shell or file tool whose operation is unknown has arguments that could not be read.
    let allows_name = |tool: &ToolPattern| match tool {
        ToolPattern::Builtin(
            "Bash" | "Monitor" | "PowerShell" | "Read" | "Grep" | "Glob" | "LS",
        )
        | ToolPattern::Builtin("Edit" | "Write" | "MultiEdit" | "NotebookEdit") => false,
        ToolPattern::Builtin(name) => {
            call.is_tool(name) && !matches!(call.category(), Some(ToolCategory::Mcp { .. }))
        }
        ToolPattern::Mcp(pattern) => call.matches_mcp_allow(pattern),
        ToolPattern::Glob(name) => name == call.name,
    };
    rule.check_allowable().is_ok()
        && match &rule.kind {
            RuleKind::Tool(tool) => allows_name(tool),
            RuleKind::Parameter { tool, name, pattern } => {
                allows_name(tool)
                    && call.match_parameter(name, pattern) == Some(Certainty::Certain)
                    && call.arguments()[name]
                        .as_str()
                        .is_some_and(|value| matches_wildcard(pattern, '*', value))
            }
            _ => false,
        }
}

struct FileRules<'a, 'r> {
    call: ToolCall<'a>,
    action: &'a Action,
    rules: &'r Rules,
    home: Option<&'a Path>,
    is_secret: &'a dyn Fn(&Path) -> bool,
}

impl<'r> FileRules<'_, 'r> {
    fn find_rule(&self, tool: FileTool, path: &Path) -> Option<&'r Rule> {
        let text = path.to_str()?;
        // Tools trim paths, and some expand `~`, `@`, variables and globs.
        if text.trim() != text
            || text.starts_with(['~', '@', '$', '"', '\''])
            || text.contains(['*', '?', '{'])
            || text.contains("://")
        {
            return None;
        }
        require_all(self.action.directory.candidates()?, |directory| {
            let spelled = normalize_lexically(&directory.join(path));
            // A tool may remove `..` before or after it follows links.
            let (Ok(resolved), Ok(resolved_spelling)) =
                (resolve(directory, path), resolve(&spelled, Path::new("")))
            else {
                return None;
            };
            let paths = [spelled.as_path(), &resolved];
            self.rules
                .allow
                .iter()
                .find(|rule| resolved == resolved_spelling && self.covers(rule, tool, paths))
        })
    }

    fn covers(&self, rule: &Rule, tool: FileTool, paths @ [_, resolved]: [&Path; 2]) -> bool {
        let is_named = match &rule.kind {
            RuleKind::Path(rule_tool, pattern) if *rule_tool == tool => {
                let matcher = pattern.anchor_for_allow(self.action, self.home);
                if !paths.iter().all(|path| matcher.matches(path)) {
                    return false;
                }
                paths.iter().all(|path| pattern.names_file(path))
            }
            // Claude Code limits `Edit(*)` to the working directories. We do so for the bare name too.
            RuleKind::Tool(ToolPattern::Builtin(name))
                if self.call.is_tool(name) && self.to_relative(resolved).is_relative() =>
            {
                false
            }
            _ => return false,
        };
        let metadata = fs::metadata(resolved);
        if metadata.as_ref().is_ok_and(|metadata| metadata.is_dir()) {
            return matches!(self.call.operation(), Operation::List { .. })
                || (tool == FileTool::Read && self.is_plain_directory(resolved));
        }
        let is_sensitive = |path: &&Path| {
            (self.is_secret)(path)
                || (tool == FileTool::Edit && is_protected(&self.to_relative(path)))
        };
        !metadata.is_ok_and(|metadata| !metadata.is_file())
            && (is_named || !paths.iter().any(is_sensitive))
    }

    /// The part of `path` below the workspace, or all of it.
    fn to_relative(&self, path: &Path) -> PathBuf {
        let resolved_root =
            Workspace::new(&self.action.workspace).map(|workspace| workspace.root().to_owned());
        let roots = [&self.action.workspace]
            .into_iter()
            .chain(&resolved_root)
            .chain(&self.action.additional_directories);
        roots.filter_map(|root| path.strip_prefix(root).ok()).next().unwrap_or(path).to_owned()
    }

    /// Whether `directory` is small enough to check, and holds no secret and no link.
    fn is_plain_directory(&self, directory: &Path) -> bool {
        WalkBuilder::new(directory).standard_filters(false).build().enumerate().all(
            |(count, entry)| {
                count < MAX_ENTRY_COUNT
                    && entry.is_ok_and(|entry| {
                        !entry.path_is_symlink() && !(self.is_secret)(entry.path())
                    })
            },
        )
    }
}
