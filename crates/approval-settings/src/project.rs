//! Selects the `projects:` entries that apply to a workspace.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::layer::SettingsLayer;

/// Checks a key under `projects:`, or an item of `readableDirectories`.
pub(crate) fn check_directory(directory: &str) -> Result<(), String> {
    if !(directory == "~" || directory.starts_with('/') || directory.starts_with("~/")) {
        return Err(format!(
            "`{directory}` is not an absolute path; write a directory such as \"~/work/shop\", with its settings indented below it"
        ));
    }
    if directory.contains(['*', '?']) || directory.ends_with([',', ' ', '”', '’']) {
        return Err(format!(
            "`{directory}` has a wildcard or trailing punctuation; write one directory, which also covers its subdirectories"
        ));
    }
    Ok(())
}

/// The absolute path of a checked directory. `None` if it starts with `~` and the home directory is unknown.
pub(crate) fn expand_directory(directory: &str, user_home: Option<&Path>) -> Option<PathBuf> {
    let path = match directory.strip_prefix('~') {
        Some(relative) => user_home?.join(relative.trim_start_matches('/')),
        None => directory.into(),
    };
    Some(resolve_links(&path))
}

/// `path` with the symbolic links of its existing part resolved.
pub(crate) fn resolve_links(path: &Path) -> PathBuf {
    guardian::paths::resolve(Path::new("/"), path).unwrap_or_else(|error| {
        tracing::debug!(?path, %error, "cannot resolve symbolic links");
        path.to_owned()
    })
}

/// The layer of each project in `file` that applies to `workspace`, by key, outermost first.
///
/// A project that contains the workspace applies whole. One that lies inside the workspace
/// contributes its deny and ask rules, since the agent can work there.
pub(crate) fn select_projects(
    file: &SettingsLayer,
    workspace: &Path,
    user_home: Option<&Path>,
) -> Vec<(String, SettingsLayer)> {
    if file.projects.is_empty() {
        return Vec::new();
    }
    let main_checkout = find_main_checkout(workspace);
    let roots = || [workspace].into_iter().chain(main_checkout.as_deref());
    let mut selected = Vec::new();
    for (key, project) in &file.projects {
        let directory = expand_directory(key, user_home);
        let mut layer = SettingsLayer::default();
        match &directory {
            Some(directory) if roots().any(|root| root.starts_with(directory)) => {
                layer.auto_approval.clone_from(&project.auto_approval);
                let readable = project.readable_directories.iter();
                layer.readable_directories =
                    readable.filter_map(|path| expand_directory(path, user_home)).collect();
            }
            Some(directory) if !roots().any(|root| directory.starts_with(root)) => continue,
            _ => layer.auto_approval = project.auto_approval.to_restrictive_rules(),
        }
        selected.push((directory.map(|directory| directory.components().count()), key, layer));
    }
    selected.sort_by_key(|(depth, ..)| *depth);
    selected.into_iter().map(|(_, key, layer)| (key.clone(), layer)).collect()
}

/// If `workspace` is in a linked git worktree, the same directory in the main checkout.
fn find_main_checkout(workspace: &Path) -> Option<PathBuf> {
    let worktree = workspace.ancestors().find(|directory| directory.join(".git").exists())?;
    let link = worktree.join(".git");
    let git_directory = read_path_file(&link, "gitdir:")?;
    // The workspace controls its own `.git` file, so the repository must point back at it.
    if read_path_file(&git_directory.join("gitdir"), "")? != link {
        return None;
    }
    let worktrees = git_directory.parent().filter(|path| path.ends_with(".git/worktrees"))?;
    Some(worktrees.parent()?.parent()?.join(workspace.strip_prefix(worktree).ok()?))
}

/// The path after `prefix` in one of git's one-line files.
fn read_path_file(file: &Path, prefix: &str) -> Option<PathBuf> {
    const MAX_BYTES: u64 = 8 << 10;
    if !fs::metadata(file).is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_BYTES) {
        return None;
    }
    let text = fs::read_to_string(file)
        .inspect_err(|error| tracing::debug!(?file, %error, "cannot read the worktree link"))
        .ok()?;
    Some(resolve_links(&file.parent()?.join(text.strip_prefix(prefix)?.trim())))
}
