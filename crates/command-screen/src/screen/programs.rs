//! The programs that the screen models. Each is defined beside commands that it accepts and refuses.
//!
//! The examples run in the workspace that `tests::fixture` describes.

mod awk;
mod builtins;
mod delimited;
mod files;
mod find;
#[cfg(feature = "git")]
mod git;
mod grep;
mod ignore_files;
mod jq;
mod program;
mod ripgrep;
mod sed;
mod wrappers;

use self::program::Program;

const SINGLE_PROGRAMS: &[Program] = &[
    sed::SED,
    ripgrep::RG,
    grep::GREP,
    #[cfg(feature = "git")]
    git::GIT,
    find::FIND,
    awk::AWK,
    jq::JQ,
];

fn list_programs() -> impl Iterator<Item = &'static Program> {
    [SINGLE_PROGRAMS, files::PROGRAMS, builtins::PROGRAMS, wrappers::PROGRAMS].into_iter().flatten()
}

pub(super) fn find_program(name: &str) -> Option<&'static Program> {
    list_programs().find(|program| program.names.contains(&name))
}

/// The name of every program that the screen can approve without a rule, and of every such git
/// command, as in `git stash list`.
pub fn list_known_programs() -> Vec<String> {
    let names = list_programs().flat_map(|program| program.names).map(|name| (*name).to_owned());
    #[cfg(feature = "git")]
    let names = names.chain(
        git::commands::COMMANDS
            .iter()
            .flat_map(|command| command.names)
            .map(|name| format!("git {name}")),
    );
    names.collect()
}

/// The commands that every model accepts, and those that it refuses.
#[cfg(all(test, feature = "git"))]
pub(super) fn list_examples() -> impl Iterator<Item = [&'static [&'static str]; 2]> {
    let git_examples =
        git::commands::COMMANDS.iter().map(|command| [command.accepts, command.refuses]);
    list_programs().map(|program| [program.accepts, program.refuses]).chain(git_examples)
}
