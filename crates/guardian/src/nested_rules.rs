//! Applies `deny` and `ask` rules to the commands inside the scripts and recipes that an action runs.

use std::sync::Arc;

use approval_core::{Action, Directory, Operation, ToolCategory, text};
use command_screen::{Certainty, Finding, RuleList, Rules, Surroundings, find_restriction};
use review_evidence::{NestedCommand, WorkspaceFiles, gather_facts};

/// Maximum size of a command that a reason quotes.
const MAX_QUOTED_BYTES: usize = 120;

/// Reads the code that `action` runs, unless there is no rule to apply. Blocks on file I/O.
pub(crate) fn check_nested_commands(
    tool_name: &str,
    action: &Action,
    rules: &Rules,
    surroundings: &Arc<Surroundings>,
) -> Option<Finding> {
    let is_command = matches!(action.operation, Operation::Shell { .. })
        || matches!(action.category, Some(ToolCategory::ShellInput { .. }));
    if !is_command || (rules.deny.is_empty() && rules.ask.is_empty()) {
        return None;
    }
    let facts = gather_facts(action, &mut WorkspaceFiles::new(action, surroundings.clone()));
    find_nested_restriction(tool_name, action, &facts.commands, rules, surroundings)
}

/// The first of `commands` that a rule may cover. The script need not reach it, so even a `deny`
/// rule leaves the decision to the person.
pub(crate) fn find_nested_restriction(
    tool_name: &str,
    action: &Action,
    commands: &[NestedCommand],
    rules: &Rules,
    surroundings: &Surroundings,
) -> Option<Finding> {
    if rules.deny.is_empty() && rules.ask.is_empty() {
        return None;
    }
    commands.iter().find_map(|command| {
        let directory = Directory::OneOf(command.directories.clone());
        let nested = Action { directory, ..Action::shell(&command.text, &action.workspace) };
        let found = find_restriction(tool_name, Some(&nested), rules, surroundings)?;
        // Most scripts have words that the shell computes, and such a word might be anything.
        let shares_word = || {
            let is_separator = |c: char| !c.is_alphanumeric() && c != '-' && c != '_' && c != '.';
            let mut words = command
                .text
                .split(is_separator)
                .filter(|word| word.len() > 1 && !word.starts_with('-'));
            words.any(|word| found.rule.split(is_separator).any(|rule_word| rule_word == word))
        };
        if found.certainty != Certainty::Certain && !shares_word() {
            return None;
        }
        let list = if found.list == RuleList::Deny { "deny" } else { "ask" };
        let quoted = text::clip(&command.text, MAX_QUOTED_BYTES);
        let reason = format!(
            "it may run `{}`, which the {list} rule `{}` may cover",
            text::visible_line(&quoted),
            found.rule
        );
        Some(Finding::Person { reason, rule: Some(found.rule) })
    })
}
