//! `git add` and a new branch, which are in the edit class, and the commit class.
//!
//! Git accepts any prefix of a long option, so only the options listed here are covered.

use std::path::Path;

use approval_core::{Action, PrecedentClass};
use command_screen::{
    GitFacts, GitFileState, PartInput, Surroundings, UnprovenPart, get_git_file_state,
    is_ordinary_path, paths, read_git_facts,
};

use super::edit::is_build_file;
use crate::words::is_listed;

/// Maximum number of files that are searched for an untracked secret before `git add`.
const MAX_SEARCHED_FILES: usize = 100_000;

/// The facts of the workspace's repository, if `part` runs in that one and sets no variable.
pub(super) fn read_own_repository(
    part: &UnprovenPart,
    action: &Action,
    surroundings: &Surroundings,
) -> Option<GitFacts> {
    let facts = read_git_facts(&action.workspace, surroundings)?;
    let is_own =
        read_git_facts(&part.directory, surroundings)?.git_directory == facts.git_directory;
    (is_own && part.variables.is_empty()).then_some(facts)
}

pub(super) fn classify_git(
    part: &UnprovenPart,
    action: &Action,
    surroundings: &Surroundings,
) -> Option<PrecedentClass> {
    let facts = read_own_repository(part, action, surroundings)?;
    // A hook is project code, and an edit precedent runs none.
    let has_hook = |names: &[&str]| {
        facts
            .hook_directories
            .iter()
            .any(|directory| names.iter().any(|name| directory.join(name).exists()))
    };
    let is_ordinary = |word: &str| {
        !word.starts_with(['-', ':'])
            && !word.contains(['*', '?', '[', '\\'])
            && !is_build_file(Path::new(word))
            && is_ordinary_path(Path::new(word), &part.directory, action, surroundings)
    };
    let words: Vec<&str> = part.words.iter().map(String::as_str).collect();
    match words[1..] {
        ["add", ref arguments @ ..] => {
            let is_option = |word: &&str| {
                is_listed("-A --all -u --update -N --intent-to-add -v --verbose --", word)
            };
            let operands: Vec<&str> =
                arguments.iter().copied().filter(|word| !is_option(word)).collect();
            let mut roots: Vec<_> =
                operands.iter().map(|operand| part.directory.join(operand)).collect();
            if roots.is_empty() {
                roots.push(action.workspace.clone());
            }
            let is_covered = operands.iter().all(|operand| is_ordinary(operand))
                && !has_hook(&["post-index-change"])
                && roots.iter().all(|root| has_no_untracked_secret(root, action, surroundings));
            is_covered.then_some(PrecedentClass::Edit)
        }
        ["branch", name] | ["checkout", "-b", name] | ["switch", "-c" | "--create", name] => {
            let is_covered = !name.starts_with('-')
                && !has_hook(&["post-checkout", "reference-transaction", "post-index-change"]);
            is_covered.then_some(PrecedentClass::Edit)
        }
        ["commit", ref arguments @ ..] => {
            let mut arguments = arguments.iter().copied();
            while let Some(argument) = arguments.next() {
                let is_covered = match argument {
                    "-m" | "-am" | "-qm" | "-sm" | "--message" => arguments.next().is_some(),
                    "-F" | "--file" => {
                        arguments.next() == Some("-") && matches!(part.input, PartInput::Text(_))
                    }
                    "-a" | "--all" | "-q" | "--quiet" | "-s" | "--signoff" | "--no-edit"
                    | "--allow-empty" | "--" => true,
                    _ => {
                        argument.starts_with("--message=")
                            || argument.starts_with("-m")
                            || is_ordinary(argument)
                    }
                };
                if !is_covered {
                    return None;
                }
            }
            (facts.is_on_branch && !part.has_glob_matches).then_some(PrecedentClass::Commit)
        }
        _ => None,
    }
}

/// Whether `git add root` would stage no new file whose name marks a secret.
fn has_no_untracked_secret(root: &Path, action: &Action, surroundings: &Surroundings) -> bool {
    if !root.is_dir() {
        return true;
    }
    let mut builder = ignore::WalkBuilder::new(root);
    builder
        .hidden(false)
        .ignore(false)
        .git_global(false)
        .filter_entry(|entry| entry.file_name() != ".git");
    builder.build().enumerate().all(|(index, entry)| {
        index < MAX_SEARCHED_FILES
            && entry.is_ok_and(|entry| {
                let path = entry.path();
                !paths::is_secret(path.strip_prefix(&action.workspace).unwrap_or(path))
                    || path.is_dir()
                    || get_git_file_state(&action.workspace, path, surroundings)
                        != GitFileState::Untracked
            })
    })
}
