//! Proves the actions of an agent's file tools.

use std::path::{Path, PathBuf};

use approval_core::{Change, ChangeKind, text::visible_line};

use super::{
    call::WorkingDirectory,
    failure::{Proof, ProofFailure, require},
    filter::AllFiles,
    repository::list_control_paths,
    scope::{MAX_PATH_LENGTH, Scope},
    search_path::list_writable_directories,
    walk::Search,
};
use crate::paths::{FileKind, PathError, Workspace, is_protected, normalize_lexically, resolve};

const USER_CONFIGURATION: &str = ".bashrc.d .cargo .claude .codex .config .cursor .dsh .emacs.d .gemini .local/bin \
    .oh-my-zsh .vim .zsh";

/// Calls `prove` on each way in which a tool might interpret each of `paths`: as the kernel does, and
/// with `..` removed first.
fn prove_each_interpretation<'a>(
    scope: &Scope,
    directory: &WorkingDirectory,
    paths: impl ExactSizeIterator<Item = &'a PathBuf>,
    mut prove: impl FnMut(&Path) -> Proof,
) -> Proof {
    if paths.len() == 0 {
        return Err(ProofFailure::new("it names no path"));
    }
    for path in paths {
        let text = path.to_string_lossy();
        // Tools trim paths, and some expand `~`, `@`, variables and URLs.
        let is_literal = text.len() <= MAX_PATH_LENGTH
            && text.trim() == text
            && visible_line(&text) == text
            && !text.starts_with(['~', '@', '$', '"', '\''])
            && !text.contains("://");
        require(is_literal, &text, "may not be taken literally")?;
        if text.contains(['*', '?', '{']) {
            let exists =
                scope.resolve_listable(&directory.resolved, path)?.kind != FileKind::Missing;
            require(exists, &text, "may be taken for a pattern")?;
        }
        prove(path)?;
        if path.iter().any(|name| name == "..") {
            prove(&normalize_lexically(&directory.logical.join(path)))?;
        }
    }
    Ok(())
}

pub(super) fn prove_list(scope: &Scope, directory: &WorkingDirectory, paths: &[PathBuf]) -> Proof {
    prove_each_interpretation(scope, directory, paths.iter(), |path| {
        scope.resolve_listable(&directory.resolved, path).map(drop)
    })
}

/// Which files a tool skips below a directory is unknown, so it is assumed to read them all.
pub(super) fn prove_read(scope: &Scope, directory: &WorkingDirectory, paths: &[PathBuf]) -> Proof {
    let mut search = Search::of_text_files(scope, true);
    prove_each_interpretation(scope, directory, paths.iter(), |path| {
        let (resolved, text) =
            (scope.resolve_readable(&directory.resolved, path)?, path.to_string_lossy());
        require(
            resolved.kind != FileKind::Missing || !text.contains('['),
            &text,
            "may be taken for a pattern",
        )?;
        search.prove_root(resolved, &text, AllFiles)
    })
}

pub(super) fn prove_edit(scope: &Scope, directory: &WorkingDirectory, changes: &[Change]) -> Proof {
    if let Some(deletion) = changes.iter().find(|change| change.kind == ChangeKind::Delete) {
        return Err(scope.fail_at(&deletion.path, "would be deleted"));
    }
    prove_each_interpretation(scope, directory, changes.iter().map(|change| &change.path), |path| {
        match prove_ordinary_path(scope, &directory.resolved, path)? {
            FileKind::Directory => Err(scope.fail_at(path, "is a directory")),
            _ => Ok(()),
        }
    })
}

/// Proves that `path` is in the workspace, and that no program takes settings or code from it.
pub(super) fn prove_ordinary_path(scope: &Scope, base: &Path, path: &Path) -> Proof<FileKind> {
    let surroundings = scope.surroundings;
    if surroundings.home.is_none()
        || surroundings.search_path.is_empty()
        || surroundings.git_config.is_empty()
    {
        return Err(ProofFailure::new(
            "the home directory, PATH or git's configuration is not known, so any file may control a program",
        ));
    }
    let resolved = scope.resolve_readable(base, path)?;
    if resolved.kind == FileKind::Missing {
        scope.check_not_hidden(&resolved.path, false)?;
    }
    let workspace = &scope.roots.workspace;
    // A linked worktree under `.claude/worktrees` is a checkout, not an agent's settings.
    let worktree =
        scope.roots.find_worktree(&resolved.path).filter(|tree| workspace.contains(tree.root()));
    let tree = worktree.unwrap_or(workspace);
    let lexical = normalize_lexically(&base.join(path));
    let error = match resolved.kind {
        _ if !workspace.contains(&resolved.path) => PathError::Outside,
        FileKind::File { hard_linked: true, .. } => PathError::HardLinked,
        _ if controls_program(scope, tree, &resolved.path, &lexical)? => PathError::Protected,
        kind => return Ok(kind),
    };
    Err(scope.fail_at(path, error))
}

/// Whether a file in `tree` is protected by its `resolved` or `lexical` name, or by what refers to it.
fn controls_program(
    scope: &Scope,
    tree: &Workspace,
    resolved: &Path,
    lexical: &Path,
) -> Proof<bool> {
    let root = tree.root();
    let lexical_tree = if tree.contains(lexical) { tree } else { &scope.roots.workspace };
    if is_protected(tree.to_relative(resolved))
        || (lexical_tree.contains(lexical) && is_protected(lexical_tree.to_relative(lexical)))
        || is_user_configuration(scope, resolved)
    {
        return Ok(true);
    }
    let mut control_paths = list_control_paths(scope, resolved)?;
    let search_path = list_writable_directories(scope, root).into_iter();
    control_paths.extend(search_path.filter(|directory| normalize_lexically(directory) != root));
    // As when `CLAUDE.md` is a link to `docs/agents.txt`.
    let links = scope.read_directory(root)?.into_iter().filter(|entry| entry.kind.is_symlink());
    control_paths
        .extend(links.map(|link| PathBuf::from(link.name)).filter(|name| is_protected(name)));
    let to_lowercase = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
    let file = to_lowercase(resolved);
    Ok(control_paths
        .iter()
        .any(|path| resolve(root, path).is_ok_and(|path| file.starts_with(to_lowercase(&path)))))
}

/// A workspace such as `~/.config/fish` is all configuration. Agents also keep checkouts in such directories.
fn is_user_configuration(scope: &Scope, file: &Path) -> bool {
    let relative = scope.surroundings.home.as_ref().and_then(|home| file.strip_prefix(home).ok());
    relative.is_some_and(|relative| {
        USER_CONFIGURATION.split_whitespace().any(|directory| relative.starts_with(directory))
            && !relative.iter().any(|name| name == "worktrees" || name == "worktree")
    })
}
