//! Read-only `git`: the command line, the repository's own configuration, and what it would print.

pub(super) mod commands;
mod committed;
mod history;
mod operands;
mod output;
mod pathspecs;
mod tracked;

use self::{commands::find_command, output::OutputChecker};
use super::{
    grep::get_content_filter,
    program::{Grammar, Program},
};
use crate::screen::{
    call::{Call, Context, Stream, WorkingDirectory},
    content::ContentFilter,
    failure::{Proof, ProofFailure, require},
    flags::{ParsedArgs, Style, list_contains},
    freshness::Effect,
    repository::{
        Repository,
        config::{RepositoryAccess, checks_signatures},
    },
};

#[rustfmt::skip]
pub(super) const GIT: Program = Program {
    names: &["git"],
    grammar: Grammar::Custom(prove_git),
    accepts: &["git --version", "git -C src --no-pager log -1", "git -c color.ui=never -c core.quotepath=off status"],
    refuses: &[
        "git", "git -c core.pager=sh log", "git -c alias.x=!id x", "git -C .. status", "git -C to-outside log", "git -p log",
        "git --git-dir=../x log", "git --work-tree=/ status", "git --exec-path=. status", "git --config-env=a.b=C log",
        "git st", "git help log", "git log --help", "git push", "git checkout .", "git -C .git log", "git fetch",
    ],
};

fn prove_git(call: &Call) -> Proof<Stream> {
    let mut directory = call.directory().to_owned();
    let mut words = call.args.iter();
    let name = loop {
        let mut next_word = || {
            words.next().ok_or_else(|| ProofFailure::at("git", "has no command"))?.require_exact()
        };
        match next_word()? {
            "--version" | "version" if call.args.len() == 1 => return Ok(Stream::Text),
            "--no-pager" | "-P" | "--no-optional-locks" => {}
            "-C" => directory = call.scope.resolve_listable(&directory, next_word()?)?.path,
            "-c" => {
                let setting = next_word()?.to_ascii_lowercase();
                let is_safe =
                    ["color.", "core.quotepath="].iter().any(|key| setting.starts_with(key));
                require(is_safe, &setting, "is a setting that may name a program")?;
            }
            name => break name,
        }
    };
    let directory = WorkingDirectory { logical: directory.clone(), resolved: directory };
    let call = Call { context: Context { directory: &directory, ..call.context }, ..*call };
    let scope = call.scope;
    let (command, source, args) = find_command(name, words.as_slice())?;
    let parsed = ParsedArgs::parse(args, command.flags, Style::Passes)?;
    for value in parsed.values("--format --pretty --sort") {
        require(!checks_signatures(value), value, "would run a program to check signatures")?;
    }
    (command.validate_operands)(&parsed)?;
    require(
        !scope.surroundings.git_config.is_empty(),
        "git",
        "depends on configuration whose location is not known",
    )?;
    let access = command.get_access(&parsed);
    if access == RepositoryAccess::Contents || call.context.needs_file_names {
        scope.freshness.require_unaffected_by(Effect::GitState)?;
    }
    let repository = Repository::locate(scope, call.directory())?;
    if let Some(repository) = &repository {
        repository.check_configuration(scope, access)?;
    }
    operands::check_operands(&call, &parsed, command, access, repository.as_ref())?;
    if name == "diff" {
        operands::check_untracked_diff(&call, &parsed, repository.as_ref())?;
    }
    let Some(repository) = repository else { return Ok(Stream::Text) };
    if list_contains("config remote", name) {
        repository.check_credentials(scope)?;
    }
    // An attribute can make `git diff` print a binary file.
    let filter =
        if name == "grep" { get_content_filter(&parsed) } else { ContentFilter::default() };
    let output = OutputChecker::new(scope, filter);
    let tracked_output =
        committed::check_commits(&call, &parsed, (command, source), &repository, &output)?;
    if access >= RepositoryAccess::Worktree {
        let names = tracked::check_tracked_files(
            &call,
            &parsed,
            command,
            &repository,
            (&output, tracked_output),
        )?;
        if name == "ls-files" && parsed.has_only("-z") {
            let to_stream = if parsed.has_any("-z") { Stream::Terminated } else { Stream::Lines };
            return Ok(names.map_or(Stream::Text, to_stream));
        }
    }
    Ok(Stream::Text)
}
