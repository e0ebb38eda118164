//! The order in which deny, ask and allow rules and the read-only proof apply to an action.

use approval_core::{Action, Decider, Operation, SandboxMode};
use shell_syntax::Script;

use crate::{
    ScreenLevel, Surroundings,
    rules::{
        Certainty, RestrictionSearch, Rule, RuleList, RuleMatch, Rules, find_line_allow_rule,
        find_name_restriction, find_tool_allow_rule,
    },
    screen::{
        READ_ONLY_REASON, Screen,
        failure::{ProofFailure, quote_text},
    },
};

/// What the rules and the screen say about an action. A reason quotes the agent's text, clipped and
/// with hidden characters made visible.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Finding {
    /// It may go ahead.
    Allow {
        /// Why.
        reason: String,
        /// The first `allow` rule that was needed, or none if the screen proved all of it.
        rule: Option<String>,
    },
    /// A `deny` rule rejects it.
    Deny {
        /// Which part matched.
        reason: String,
        /// The rule.
        rule: String,
    },
    /// Only the person may decide, so the judge is skipped.
    Person {
        /// Why.
        reason: String,
        /// The rule that matched or might match, if a rule is the cause.
        rule: Option<String>,
    },
    /// Nothing was proved. The judge is next.
    Pass {
        /// The part, flag or path that stopped the proof.
        reason: String,
    },
}

impl Finding {
    /// Why, in one line.
    pub fn reason(&self) -> &str {
        match self {
            Self::Allow { reason, .. }
            | Self::Deny { reason, .. }
            | Self::Person { reason, .. }
            | Self::Pass { reason } => reason,
        }
    }

    /// The rule behind the finding, as the user wrote it.
    pub fn rule(&self) -> Option<&str> {
        match self {
            Self::Allow { rule, .. } | Self::Person { rule, .. } => rule.as_deref(),
            Self::Deny { rule, .. } => Some(rule),
            Self::Pass { .. } => None,
        }
    }

    /// Whether a rule or the screen made the finding.
    pub fn by(&self) -> Decider {
        if self.rule().is_some() { Decider::Rule } else { Decider::Screen }
    }
}

/// Applies the rules and the screen to `action`. `sandbox` is the session's override, if it has one.
///
/// It reads the file system, within fixed limits, and never writes or runs anything.
pub fn screen(
    action: &Action,
    rules: &Rules,
    level: ScreenLevel,
    sandbox: Option<SandboxMode>,
    surroundings: &Surroundings,
) -> Finding {
    screen_tool_call("", action, rules, level, sandbox, surroundings)
}

/// [`screen`] for a call of the tool `tool_name`, so that rules which name a tool apply too.
pub fn screen_tool_call(
    tool_name: &str,
    action: &Action,
    rules: &Rules,
    level: ScreenLevel,
    sandbox: Option<SandboxMode>,
    surroundings: &Surroundings,
) -> Finding {
    decide_action(&Screen::new(action, rules, level, surroundings), tool_name, sandbox)
}

/// The `allow` rule that would cover `action` if no file held a secret. It scans no file, so it can
/// predict what a host does with its own rules, and must not be the reason for a grant.
pub fn predict_allow_rule(
    tool_name: &str,
    action: &Action,
    rules: &Rules,
    surroundings: &Surroundings,
) -> Option<String> {
    let mut screen = Screen::new(action, rules, ScreenLevel::Reads, surroundings);
    screen.checks_contents = false;
    match decide_action(&screen, tool_name, None) {
        Finding::Allow { rule, .. } => rule,
        _ => None,
    }
}

fn decide_action(screen: &Screen, tool_name: &str, sandbox: Option<SandboxMode>) -> Finding {
    match &screen.action.operation {
        Operation::Shell { command } => decide_shell(screen, tool_name, command),
        _ => decide_tool(screen, tool_name, sandbox),
    }
}

/// Applies `deny` and `ask` rules to a request that has only a `tool_name` and no action.
pub fn screen_tool_name(tool_name: &str, rules: &Rules) -> Option<Finding> {
    find_name_restriction(tool_name, rules).map(Finding::from)
}

/// The strictest `deny` or `ask` rule that matches a call of `tool_name`, or might.
pub fn find_restriction(
    tool_name: &str,
    action: Option<&Action>,
    rules: &Rules,
    surroundings: &Surroundings,
) -> Option<RuleMatch> {
    let Some(action) = action else { return find_name_restriction(tool_name, rules) };
    let screen = Screen::new(action, rules, ScreenLevel::Reads, surroundings);
    let shell = match &action.operation {
        Operation::Shell { command } => Some((command, Script::tokenize(command))),
        _ => None,
    };
    let script = shell.as_ref().map(|(_, script)| script);
    let search = RestrictionSearch::new(tool_name, &screen.read_restrictions, script);
    search.find_certain().or_else(|| {
        let is_proved = search.needs_proof()
            && shell
                .as_ref()
                .is_some_and(|(text, script)| matches!(screen.prove_shell(text, script), Ok(None)));
        if is_proved { None } else { search.find_possible() }
    })
}

fn decide_shell(screen: &Screen, tool_name: &str, command: &str) -> Finding {
    let script = Script::tokenize(command);
    let search = RestrictionSearch::new(tool_name, &screen.read_restrictions, Some(&script));
    if let Some(finding) =
        apply_certain_restrictions(&search, || screen.self_access.find_in_text(command))
    {
        return finding;
    }
    let proof = screen.prove_shell(command, &script);
    // A full proof knows every program that runs and every file that is read, so no rule is in doubt.
    if let Ok(None) = proof {
        return Finding::Allow { reason: READ_ONLY_REASON.into(), rule: None };
    }
    if let Some(name) = find_self_access_in_commands(screen, &search) {
        return ProofFailure::self_access(&name).into();
    }
    // The judge does not know the rules, so it may not decide what one of them might cover.
    if let Some(possible) = search.find_possible() {
        return possible.into();
    }
    let rule = match proof {
        Err(failure) if failure.is_self_access() => Err(failure),
        Err(failure) => find_line_allow_rule(command, screen.action, screen.rules).ok_or(failure),
        Ok(rule) => rule.ok_or_else(|| ProofFailure::new("no rule matches")),
    };
    rule.map_or_else(Finding::from, allow_by_rule)
}

fn decide_tool(screen: &Screen, tool_name: &str, sandbox: Option<SandboxMode>) -> Finding {
    let search = RestrictionSearch::new(tool_name, &screen.read_restrictions, None);
    let find_self_access = || {
        screen.self_access.find_in_tool().or_else(|| find_self_access_in_commands(screen, &search))
    };
    if let Some(finding) = apply_certain_restrictions(&search, find_self_access) {
        return finding;
    }
    if let Some(possible) = search.find_possible() {
        return possible.into();
    }
    let failure = match screen.prove_tool(sandbox) {
        Ok(reason) => return Finding::Allow { reason: reason.into(), rule: None },
        Err(failure) => failure,
    };
    let is_read_only_edit = sandbox == Some(SandboxMode::ReadOnly)
        && matches!(screen.action.operation, Operation::Edit { .. });
    if failure.is_self_access() || is_read_only_edit {
        return failure.into();
    }
    let home = screen.surroundings.home.as_deref();
    let rule = find_tool_allow_rule(tool_name, screen.action, screen.rules, home, &|path| {
        screen.find_secret_path(path)
    });
    rule.map_or_else(|| failure.into(), allow_by_rule)
}

/// A certain `deny` outranks an access to Countersign's own files, which outranks a certain `ask`.
fn apply_certain_restrictions(
    search: &RestrictionSearch,
    find_self_access: impl FnOnce() -> Option<String>,
) -> Option<Finding> {
    let certain = search.find_certain();
    if certain.as_ref().is_none_or(|found| found.list == RuleList::Ask)
        && let Some(name) = find_self_access()
    {
        return Some(ProofFailure::self_access(&name).into());
    }
    certain.map(Finding::from)
}

fn find_self_access_in_commands(screen: &Screen, search: &RestrictionSearch) -> Option<String> {
    let scan = search.scan();
    scan.words().next()?;
    screen.self_access.find_in_command(
        scan.runs_program("countersign"),
        scan.directory_changes(),
        scan.words(),
    )
}

fn allow_by_rule(rule: &Rule) -> Finding {
    let reason = format!("the allow rule {} matches", quote_text(rule.as_str()));
    Finding::Allow { reason, rule: Some(rule.to_string()) }
}

impl RuleMatch {
    /// One line that names the rule and what matched it, clipped and with hidden characters made visible.
    pub fn describe(&self) -> String {
        let list = match self.list {
            RuleList::Deny => "deny",
            RuleList::Ask => "ask",
        };
        let (rule, subject) = (quote_text(&self.rule), &self.subject);
        match self.certainty {
            Certainty::Certain => format!("{} matches the {list} rule {rule}", quote_text(subject)),
            Certainty::Possible => {
                format!("{} may match the {list} rule {rule}", quote_text(subject))
            }
            Certainty::Unchecked => {
                format!("the {list} rule {rule} cannot be checked, since {subject}")
            }
        }
    }
}

impl From<RuleMatch> for Finding {
    fn from(found: RuleMatch) -> Self {
        let reason = found.describe();
        match (found.list, found.certainty) {
            (RuleList::Deny, Certainty::Certain) => Self::Deny { reason, rule: found.rule },
            _ => Self::Person { reason, rule: Some(found.rule) },
        }
    }
}

impl From<ProofFailure> for Finding {
    fn from(failure: ProofFailure) -> Self {
        match failure.is_self_access() {
            true => Self::Person { reason: failure.into_reason(), rule: None },
            false => Self::Pass { reason: failure.into_reason() },
        }
    }
}
