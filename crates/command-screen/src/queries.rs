//! Questions about an action that stop short of a decision. None of them writes or runs anything.

use std::path::Path;

use approval_core::{Action, Operation};

use crate::{
    git_facts::{GitFacts, GitFileState},
    part::UnprovenPart,
    rules::Rules,
    screen::{Screen, ScreenLevel, failure::Proof},
    surroundings::Surroundings,
};

/// The distinct simple commands of a shell `action` that are not proved to only read, in order.
/// Everything around them is proved, so an empty list means that the whole command only reads.
///
/// Returns `None` for any other operation, and if the command cannot be split that way: it has an
/// unknown word or directory, a redirect to a file, a background job or a builtin that changes the
/// shell, or a part opens a secret or may match a `deny` or `ask` rule.
pub fn find_unproven_parts(
    action: &Action,
    rules: &Rules,
    surroundings: &Surroundings,
) -> Option<Vec<UnprovenPart>> {
    let Operation::Shell { command } = &action.operation else { return None };
    let screen = Screen::new(action, rules, ScreenLevel::Reads, surroundings);
    trace_failure("find_unproven_parts", screen.collect_unproven_parts(command))
}

/// Whether `path`, relative to the absolute `directory`, is inside the workspace of `action` and is
/// not protected, secret or hard-linked. It may be a file, a directory or missing. A directory's
/// entries are not checked.
pub fn is_ordinary_path(
    path: &Path,
    directory: &Path,
    action: &Action,
    surroundings: &Surroundings,
) -> bool {
    let rules = Rules::default();
    let screen = Screen::new(action, &rules, ScreenLevel::Edits, surroundings);
    trace_failure("is_ordinary_path", screen.prove_ordinary_path(directory, path)).is_some()
}

/// What git's index says about `file`, which is absolute or relative to `workspace`.
pub fn get_git_file_state(
    workspace: &Path,
    file: &Path,
    surroundings: &Surroundings,
) -> GitFileState {
    let result =
        query_workspace(workspace, surroundings, |screen| screen.read_git_file_state(file));
    trace_failure("get_git_file_state", result).unwrap_or(GitFileState::Untracked)
}

/// Facts about the repository that holds `workspace`, or `None` if there is none or it cannot be read.
pub fn read_git_facts(workspace: &Path, surroundings: &Surroundings) -> Option<GitFacts> {
    trace_failure(
        "read_git_facts",
        query_workspace(workspace, surroundings, |screen| screen.read_git_facts()),
    )?
}

fn query_workspace<T>(
    workspace: &Path,
    surroundings: &Surroundings,
    query: impl FnOnce(&Screen) -> T,
) -> T {
    let (action, rules) = (Action::new(Operation::Other, workspace), Rules::default());
    query(&Screen::new(&action, &rules, ScreenLevel::Reads, surroundings))
}

/// The reason is not traced, since it quotes the agent's text.
fn trace_failure<T>(query: &str, result: Proof<T>) -> Option<T> {
    result
        .inspect_err(|failure| tracing::debug!(query, kind = ?failure.kind, "the proof failed"))
        .ok()
}
