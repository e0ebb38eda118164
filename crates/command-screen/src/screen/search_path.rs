//! Proves that `PATH` finds no program in a directory that the agent can write to.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::{
    failure::{Proof, require},
    scope::Scope,
};
use crate::{
    paths::{FileKind, ResolvedPath, is_not_found},
    platform,
};

/// Maximum number of entries read to rule out a program when `PATH` is unknown.
const MAX_WORKSPACE_ENTRIES: usize = 500_000;

/// The directories of `PATH` that the agent can write to, for a command that runs in `directory`.
pub(super) fn list_writable_directories(scope: &Scope, directory: &Path) -> Vec<PathBuf> {
    let is_writable = |entry: &&PathBuf| {
        entry.is_relative()
            || entry.starts_with(scope.given_workspace)
            || scope.roots.workspace.contains(entry)
            || scope.roots.added_directories().any(|added| entry.starts_with(added))
    };
    let entries = scope.surroundings.search_path.iter().filter(is_writable);
    entries.map(|entry| directory.join(entry)).collect()
}

/// Proves that a command in `directory` would not find `program` in the workspace.
pub(super) fn prove_program_trusted(scope: &Scope, directory: &Path, program: &str) -> Proof {
    if scope.surroundings.search_path.is_empty() {
        return prove_absent_from_workspace(scope, program);
    }
    for entry in list_writable_directories(scope, directory) {
        scope.freshness.record_read()?;
        let is_absent = ResolvedPath::resolve(PathBuf::new(), &entry.join(program))
            .is_ok_and(|file| matches!(file.kind, FileKind::Missing | FileKind::Directory));
        require(is_absent, program, "would be found through PATH inside the workspace")?;
    }
    Ok(())
}

/// Whatever `PATH` is, it cannot find a program that no directory of the workspace holds.
fn prove_absent_from_workspace(scope: &Scope, program: &str) -> Proof {
    scope.freshness.record_read()?;
    let candidates = match scope.workspace_programs.get() {
        Some(candidates) => candidates,
        None => {
            let root = scope.roots.workspace.root();
            let candidates =
                list_candidates(root).map_err(|error| scope.fail_on_io(root, &error))?;
            scope.workspace_programs.get_or_init(|| candidates)
        }
    };
    scope.charge_steps(candidates.len() / 16)?;
    let is_program =
        |path: &Path| fs::metadata(path).is_ok_and(|file| platform::is_executable(&file));
    let is_found = candidates.iter().any(|path| match path.parent() {
        Some(link) if path.ends_with("*") => is_program(&link.join(program)),
        _ => path.ends_with(program) && is_program(path),
    });
    require(!is_found, program, "is a program inside the workspace, and PATH is not known")
}

/// The files below `root` that could have a known program's name, and `link/*` for each link to a directory.
fn list_candidates(root: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut candidates, mut directories, mut entry_count) = (Vec::new(), vec![root.to_owned()], 0);
    while let Some(directory) = directories.pop() {
        let entries = match fs::read_dir(directory) {
            // A build may be removing its temporary directories.
            Err(error) if is_not_found(&error) => continue,
            entries => entries?,
        };
        for entry in entries {
            let entry = entry?;
            let (kind, name) = (entry.file_type()?, entry.file_name());
            if kind.is_dir() {
                directories.push(entry.path());
            } else if kind.is_symlink() && entry.path().is_dir() {
                candidates.push(entry.path().join("*"));
            } else if name.len() <= 16 && !name.as_encoded_bytes().contains(&b'.') {
                candidates.push(entry.path());
            }
            entry_count += 1;
            if entry_count > MAX_WORKSPACE_ENTRIES {
                let message =
                    format!("over {MAX_WORKSPACE_ENTRIES} entries, and PATH is not known");
                return Err(io::Error::other(message));
            }
        }
    }
    Ok(candidates)
}
