//! Checks what a git command prints from the index and the worktree.

use std::{
    fs::{self, Metadata},
    mem,
    path::{Path, PathBuf},
};

use gix_hash::ObjectId;

use super::{
    commands::Command,
    output::{OutputChecker, TrackedOutput},
    pathspecs::{Pathspecs, list_operands},
};
use crate::{
    paths::{is_not_found, read_bounded},
    screen::{
        argument::MAX_NAMES,
        call::Call,
        failure::{Proof, require},
        flags::ParsedArgs,
        repository::{Repository, index::IndexEntry, objects::Objects},
        scope::Scope,
    },
};

/// A larger file whose metadata differs from the index's counts as modified, without a comparison.
const MAX_COMPARED_BYTES: u64 = 1 << 20;

/// Proves the submodules and each tracked file that would be printed. Returns the names of the tracked
/// files below the working directory, if a later command needs them.
pub(super) fn check_tracked_files(
    call: &Call,
    parsed: &ParsedArgs,
    command: &Command,
    repository: &Repository,
    (output, tracked_output): (&OutputChecker, TrackedOutput),
) -> Proof<Option<Vec<String>>> {
    let scope = call.scope;
    let pathspecs = Pathspecs::new(call, parsed, command)?;
    // Above this directory, a pathspec makes `git ls-files` print names that we do not collect.
    let stays_below = list_operands(parsed, command)?
        .iter()
        .all(|(arg, _)| !arg.text.contains("..") && !arg.text.starts_with(['/', ':']));
    let mut names = (call.context.needs_file_names && stays_below).then(Vec::new);
    let mut checker = TrackedFileChecker { scope, output, tracked_output, objects: None };
    let mut searched_directory = PathBuf::new();
    repository.visit_tracked_files(
        scope,
        command.get_access(parsed),
        0,
        &mut |owner, path, entry| {
            let prints = !matches!(checker.tracked_output, TrackedOutput::Nothing);
            if !prints && names.is_none() {
                return Ok(());
            }
            let file = owner.root.join(path);
            scope.charge_steps(pathspecs.pattern_count() / 16)?;
            if !pathspecs.may_include(&file) {
                return Ok(());
            }
            if let (Some(names), Ok(name)) = (&mut names, file.strip_prefix(call.directory())) {
                names.push(name.to_string_lossy().into_owned());
                require(names.len() <= MAX_NAMES, "git", "lists too many files to pass on")?;
            }
            // `git grep` opens tracked files by name, even if one of their directories has become a link.
            if command.names == ["grep"]
                && let Some(directory) =
                    file.parent().filter(|directory| *directory != searched_directory)
            {
                searched_directory = directory.to_owned();
                if scope.resolve_listable(&owner.root, directory)?.path != directory {
                    return Err(
                        scope.fail_at(directory, "is tracked as a directory and is now a link")
                    );
                }
            }
            if prints {
                checker.check_entry(owner, owner.root != repository.root, &file, entry)
            } else {
                Ok(())
            }
        },
    )?;
    checker.check_deleted_files(repository)?;
    Ok(names)
}

struct TrackedFileChecker<'a> {
    scope: &'a Scope<'a>,
    output: &'a OutputChecker<'a>,
    /// Each visited file is removed from a comparison's base, which leaves the deleted ones.
    tracked_output: TrackedOutput,
    /// The object store of the repository with this root, opened on first use.
    objects: Option<(PathBuf, Objects<'a>)>,
}

impl<'a> TrackedFileChecker<'a> {
    fn open_objects(&mut self, repository: &Repository) -> Proof<&Objects<'a>> {
        let cached = match self.objects.take().filter(|(root, _)| *root == repository.root) {
            Some(cached) => cached,
            None => (repository.root.clone(), Objects::open(self.scope, repository)?),
        };
        Ok(&self.objects.insert(cached).1)
    }

    fn check_entry(
        &mut self,
        owner: &Repository,
        is_in_submodule: bool,
        file: &Path,
        entry: &IndexEntry,
    ) -> Proof {
        let (output, id) = (self.output, ObjectId::from_bytes_or_panic(entry.object_id));
        self.scope.charge_steps(1)?;
        let (mut base_id, mut includes_worktree) = (Some(id), true);
        if let TrackedOutput::Differences { base, includes_worktree: is_included } =
            &mut self.tracked_output
        {
            // With the settings that allow an exact comparison, git prints only a submodule's commit id.
            if is_in_submodule {
                return Ok(());
            }
            (base_id, includes_worktree) = (base.remove(file), *is_included);
        }
        if entry.is_submodule {
            return Ok(());
        }
        if base_id != Some(id) {
            let objects = self.open_objects(owner)?;
            base_id
                .into_iter()
                .chain([id])
                .try_for_each(|id| output.check_blob(objects, file, id))?;
        }
        if !includes_worktree {
            return Ok(());
        }
        let metadata = match fs::symlink_metadata(file) {
            Err(error) if is_not_found(&error) => None,
            metadata => Some(metadata.map_err(|error| self.scope.fail_on_io(file, &error))?),
        };
        let prints_unmodified = matches!(self.tracked_output, TrackedOutput::Everything);
        match metadata {
            Some(metadata) if entry.stat.matches(&metadata) && prints_unmodified => {
                output.check_path(file)?;
                output.scan_worktree_file(file, &metadata)
            }
            Some(metadata) if entry.stat.matches(&metadata) => Ok(()),
            Some(metadata)
                if !prints_unmodified && self.has_contents_of(owner, file, &metadata, id)? =>
            {
                Ok(())
            }
            metadata => {
                output.check_blob(self.open_objects(owner)?, file, id)?;
                metadata.map_or(Ok(()), |metadata| output.scan_worktree_file(file, &metadata))
            }
        }
    }

    /// Whether `file`, whose `metadata` differs from the index's, still equals the blob `id`.
    fn has_contents_of(
        &mut self,
        owner: &Repository,
        file: &Path,
        metadata: &Metadata,
        id: ObjectId,
    ) -> Proof<bool> {
        if !metadata.is_file() || metadata.len() > MAX_COMPARED_BYTES {
            return Ok(false);
        }
        self.scope.charge_steps(metadata.len() as usize / 1024)?;
        let contents = read_bounded(file, MAX_COMPARED_BYTES)
            .map_err(|error| self.scope.fail_on_io(file, &error))?;
        Ok(contents == Some(self.open_objects(owner)?.read_blob(id)?))
    }

    fn check_deleted_files(&mut self, repository: &Repository) -> Proof {
        let TrackedOutput::Differences { base, .. } =
            mem::replace(&mut self.tracked_output, TrackedOutput::Nothing)
        else {
            return Ok(());
        };
        let output = self.output;
        base.into_iter()
            .try_for_each(|(file, id)| output.check_blob(self.open_objects(repository)?, &file, id))
    }
}
