//! Proves that a git command prints no secret from a commit. A file that was once committed stays in
//! the history after it is deleted or ignored, and a stash may hold files that never were tracked.

use gix_hash::ObjectId;

use super::{
    commands::{Command, ContentSource},
    history::HistoryWalker,
    operands::resolve_object_path,
    output::{OutputChecker, TrackedOutput},
    pathspecs::{Pathspecs, WILDCARDS, is_exclusion, list_operands},
};
use crate::{
    paths::FileKind,
    screen::{
        call::Call,
        failure::Proof,
        flags::ParsedArgs,
        repository::{
            Repository,
            config::{Config, RepositoryAccess},
            objects::Objects,
            revisions::{Revision, RevisionResolver},
        },
    },
};

/// These choose commits, or what each is compared with, in ways that are not followed.
const UNMODELLED_FLAGS: &str = "-g --all --boundary --branches --merge-base --not --remotes \
    --simplify-by-decoration --tags --walk-reflogs";
/// These leave no commit out, so that a count limits how far back git goes.
const KEEP_EVERY_COMMIT: &str = "-NUM -M -U -b -m -n -p -w --abbrev-commit --color --date --decorate \
    --first-parent --format --graph --max-count --no-color --no-ext-diff --oneline --patch --pretty \
    --reverse --stat --unified --word-diff";

/// Checks what the command prints from commits, and returns what it prints from the index and the worktree.
pub(super) fn check_commits(
    call: &Call,
    parsed: &ParsedArgs,
    (command, source): (&Command, ContentSource),
    repository: &Repository,
    output: &OutputChecker,
) -> Proof<TrackedOutput> {
    let prints = command.get_access(parsed) == RepositoryAccess::Contents;
    let operands = list_operands(parsed, command)?;
    // `git blame` also takes a revision after `--` and the file.
    let may_be_revisions = || {
        operands
            .iter()
            .filter(|(_, is_path)| !is_path || source == ContentSource::Blame)
            .map(|(arg, _)| arg)
    };
    let has_revisions = may_be_revisions().next().is_some();
    let is_staged = parsed.has_any("--cached --staged");
    let reads_commits = match source {
        ContentSource::Tracked => false,
        ContentSource::Comparison => prints && (is_staged || has_revisions),
        ContentSource::Search => has_revisions,
        // It prints a file that is named by its id, whatever the flags.
        ContentSource::Commits => prints || has_revisions,
        _ => prints,
    };
    let tracked_output = match source {
        _ if !prints => TrackedOutput::Nothing,
        ContentSource::Search => TrackedOutput::Everything,
        ContentSource::Comparison | ContentSource::Tracked | ContentSource::Blame => {
            TrackedOutput::Unstaged
        }
        _ => TrackedOutput::Nothing,
    };
    if !reads_commits {
        return Ok(tracked_output);
    }

    let resolver = RevisionResolver::open(call.scope, repository)?;
    let mut is_unknown = parsed.has_any(UNMODELLED_FLAGS) || source == ContentSource::Reflog;
    let mut revisions = Vec::new();
    for arg in may_be_revisions() {
        if let Some(path) = arg.text.strip_prefix(':').filter(|_| !is_exclusion(&arg.text)) {
            check_staged_file(call, repository, &resolver.objects, path, output)?;
        }
        let Some(revision) = resolver.parse_revision(&arg.text)? else { continue };
        if let (Revision::Path(commits), Some((_, path))) = (&revision, arg.text.split_once(':')) {
            let file = resolve_object_path(call, &repository.root, path);
            for commit in commits {
                let relative = file.strip_prefix(&repository.root).unwrap_or(&file);
                if let Some(blob) = resolver.objects.find_blob(*commit, relative)? {
                    output.check_blob(&resolver.objects, &file, blob)?;
                }
            }
        }
        let may_be_path = parsed.separator_index.is_none()
            && (arg.text.contains(WILDCARDS)
                || call.prove_listable(&arg.text)?.kind != FileKind::Missing);
        is_unknown |= may_be_path
            || source == ContentSource::Stashes
            || matches!(revision, Revision::Unknown(_));
        revisions.push(revision);
    }
    if !prints || source == ContentSource::Object {
        return Ok(TrackedOutput::Nothing);
    }
    let has_paths = revisions.len() < operands.len();
    match source {
        ContentSource::Stash | ContentSource::Stashes => {
            revisions.extend(resolver.parse_revision("stash@{0}")?)
        }
        ContentSource::Comparison if !is_staged => {}
        ContentSource::Search | ContentSource::Blame => {}
        _ if revisions.is_empty() => revisions.extend(resolver.parse_revision("HEAD")?),
        _ => {}
    }
    let commits: Vec<_> = revisions.iter().flat_map(Revision::commits).collect();

    let user = Config::load_user(call.scope)?;
    let is_set = |section, key| {
        [&repository.config, &user]
            .iter()
            .any(|config| config.get_all(section, key).next().is_some())
    };
    let pathspecs = match source {
        ContentSource::Log | ContentSource::Commits if is_set("log", "follow") => Pathspecs::NONE,
        _ => Pathspecs::new(call, parsed, command)?,
    };
    let history = HistoryWalker {
        scope: call.scope,
        output,
        root: &repository.root,
        objects: &resolver.objects,
        pathspecs,
        compares_every_parent: parsed.has_any("-m --cc")
            || matches!(source, ContentSource::Comparison | ContentSource::Trees | ContentSource::Commits)
            // A stash's third parent holds its untracked files.
            || source == ContentSource::Stash && is_set("stash", "showincludeuntracked"),
        includes_unchanged: source != ContentSource::Blame && parsed.has_any("-C --find-copies"),
        enters_submodules: user.get_all("diff", "submodule").any(|setting| setting.value == "diff"),
    };

    // Without `--cached`, a comparison of two commits prints no tracked file.
    let staged_output =
        || if is_staged { TrackedOutput::Everything } else { TrackedOutput::Nothing };
    let is_exact = !history.includes_unchanged && !history.enters_submodules;
    match (source, &revisions[..]) {
        _ if is_unknown => {
            history.check_log([commits, resolver.list_all_commits()?].concat(), None, usize::MAX)?
        }
        (ContentSource::Comparison, []) if !is_staged => return Ok(TrackedOutput::Unstaged),
        (ContentSource::Comparison, [Revision::Commit(base)]) if is_exact && base.len() == 1 => {
            let base = history.list_files(base[0])?;
            return Ok(TrackedOutput::Differences { base, includes_worktree: !is_staged });
        }
        // What differs from the merge base was changed on some path down to it.
        (ContentSource::Comparison, [Revision::Fork { from, to }]) => {
            return history
                .check_log(to.clone(), get_unique_commit(from), usize::MAX)
                .map(|()| staged_output());
        }
        (
            ContentSource::Comparison,
            [Revision::Range { .. }] | [Revision::Commit(_), Revision::Commit(_)],
        ) => {
            return history.check_between(&commits).map(|()| staged_output());
        }
        (ContentSource::Comparison, [_, _, ..]) => history.check_log(commits, None, usize::MAX)?,
        (ContentSource::Comparison | ContentSource::Search | ContentSource::Blame, _) => {
            history.check_all_files(&commits)?
        }
        (ContentSource::Stash | ContentSource::Stashes, _) => {
            history.check_log(commits, None, 1)?
        }
        (ContentSource::Trees, _) => {
            history.check_between(&commits)?;
            history.check_log(commits, None, 1)?;
        }
        _ => check_logs(
            &history,
            &revisions,
            count_generations(parsed, source, &revisions, has_paths),
        )?,
    }
    Ok(if source == ContentSource::Comparison { TrackedOutput::Everything } else { tracked_output })
}

/// Checks the index's version of the file that an operand `:path` or `:stage:path` names.
fn check_staged_file(
    call: &Call,
    repository: &Repository,
    objects: &Objects,
    path: &str,
    output: &OutputChecker,
) -> Proof {
    let without_stage = ["0:", "1:", "2:", "3:"].iter().find_map(|stage| path.strip_prefix(stage));
    let file = resolve_object_path(call, &repository.root, without_stage.unwrap_or(path));
    repository.visit_index(call.scope, |path, entry| {
        if entry.is_submodule || !file.strip_prefix(&repository.root).is_ok_and(|file| file == path)
        {
            return Ok(());
        }
        output.check_blob(objects, &file, ObjectId::from_bytes_or_panic(entry.object_id))
    })
}

/// How many generations of commits may be printed.
fn count_generations(
    parsed: &ParsedArgs,
    source: ContentSource,
    revisions: &[Revision],
    has_paths: bool,
) -> usize {
    let is_single =
        |revision: &Revision| matches!(revision, Revision::Commit(_) | Revision::Path(_));
    let counts =
        parsed.values("-NUM -n --max-count").map(|count| count.parse().unwrap_or(usize::MAX));
    match counts.max() {
        None if source == ContentSource::Commits && revisions.iter().all(is_single) => 1,
        Some(count) if parsed.has_only(KEEP_EVERY_COMMIT) && !has_paths => count,
        _ => usize::MAX,
    }
}

/// Checks each revision as if it were the only one. Together they can only hide more.
fn check_logs(history: &HistoryWalker, revisions: &[Revision], generations: usize) -> Proof {
    let hidden = revisions.iter().find_map(|revision| match revision {
        Revision::Not(commits) => get_unique_commit(commits),
        _ => None,
    });
    revisions.iter().try_for_each(|revision| match revision {
        Revision::Commit(to) => history.check_log(to.clone(), hidden, generations),
        Revision::Range { from, to } => {
            history.check_log(to.clone(), get_unique_commit(from), generations)
        }
        Revision::Fork { from, to } => {
            history.check_log(to.clone(), get_unique_commit(from), generations)?;
            history.check_log(from.clone(), get_unique_commit(to), generations)
        }
        Revision::Path(_) | Revision::Not(_) | Revision::Unknown(_) => Ok(()),
    })
}

/// A commit hides its ancestors only if it is certainly the one that git takes.
fn get_unique_commit(commits: &[ObjectId]) -> Option<ObjectId> {
    commits.first().copied().filter(|_| commits.len() == 1)
}
