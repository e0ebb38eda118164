//! Proves that a git command's operands are readable and name no secret.

use std::path::{Path, PathBuf};

use super::{
    commands::Command,
    pathspecs::{WILDCARDS, is_exclusion, list_operands},
};
use crate::{
    paths::{PathError, Pattern, is_secret, normalize_lexically},
    screen::{
        argument::Arg,
        call::Call,
        content::ContentFilter,
        failure::{FailureKind, Proof, ProofFailure, require},
        filter::AllFiles,
        flags::ParsedArgs,
        repository::{Repository, config::RepositoryAccess},
        walk::Search,
    },
};

/// A wildcard that matches one of these may match a secret that is only in the history.
const TYPICAL_SECRETS: [&str; 7] =
    [".env", ".env.local", "a.env", "a.key", "a.pem", "id_rsa", "credentials"];

/// Only the repository knows whether an operand is a revision, a path or `revision:path`, so each
/// must be safe as all three.
pub(super) fn check_operands(
    call: &Call,
    parsed: &ParsedArgs,
    command: &Command,
    access: RepositoryAccess,
    repository: Option<&Repository>,
) -> Proof {
    let root = repository.map_or(call.directory(), |repository| &repository.root);
    let operands = list_operands(parsed, command)?;
    let texts = operands.iter().map(|(arg, _)| arg.text.as_str());
    for text in texts.chain(parsed.values("-L").filter(|range| range.contains(':'))) {
        if is_exclusion(text) {
            continue;
        }
        let has_magic = text.starts_with(":(") || text.starts_with(":/");
        require(!has_magic, text, "is a pathspec that the screen does not follow")?;
        // `git show` prints a file's contents whatever its flags.
        for (colon, _) in text.match_indices(':') {
            call.scope.charge_steps(text.len() / 16)?;
            let path = &text[colon + 1..];
            let file = resolve_object_path(call, root, path);
            require(call.scope.roots.contains(&file), text, "is outside the workspace")?;
            if is_secret(Path::new(path)) || call.scope.roots.is_secret(&file) {
                return Err(
                    ProofFailure::at(text, PathError::Secret).with_kind(FailureKind::Secret)
                );
            }
            call.scope.check_not_hidden(&file, false)?;
        }
        if access < RepositoryAccess::Contents {
            call.prove_listable(text)?;
            continue;
        }
        call.prove_readable(text)?;
        if text.contains(WILDCARDS) {
            let pattern = Pattern::for_name(text);
            let may_match_secret = TYPICAL_SECRETS.iter().any(|secret| pattern.may_match(secret));
            require(
                !may_match_secret || text.ends_with("/*") || text.ends_with("/**"),
                text,
                "may match a secret",
            )?;
        }
    }
    Ok(())
}

/// With no repository, or a path that leaves it, `git diff` compares files and directories as `diff -r` does.
pub(super) fn check_untracked_diff(
    call: &Call,
    parsed: &ParsedArgs,
    repository: Option<&Repository>,
) -> Proof {
    let mut leaves_repository = repository.is_none();
    for Arg { text, .. } in &parsed.operands {
        let resolved = call.prove_listable(text)?;
        leaves_repository |= Path::new(text).iter().any(|name| name == "..")
            || repository.is_some_and(|repository| !resolved.path.starts_with(&repository.root));
    }
    let mut search = Search::of_text_files(call.scope, true);
    if parsed.has_any("-a --binary --text") {
        search.content_filter = Some(ContentFilter::default());
    }
    let mut compared = parsed.operands.iter().filter(|_| leaves_repository);
    compared.try_for_each(|Arg { text, .. }| {
        search.prove_root(call.resolve_readable(text)?, text, AllFiles)
    })
}

/// The absolute path for the `path` of `revision:path`, which is relative to `root` unless it starts with a dot.
pub(super) fn resolve_object_path(call: &Call, root: &Path, path: &str) -> PathBuf {
    let is_relative_to_directory = path.starts_with("./") || path.starts_with("../");
    normalize_lexically(&if is_relative_to_directory { call.directory() } else { root }.join(path))
}
