//! Finds every object that a reference's name might resolve to. Git takes the first of them, by rules
//! that differ between its versions, so the screen checks them all.

use std::path::{Path, PathBuf};

use gix_hash::{Kind, ObjectId};

use super::Repository;
use crate::{
    paths::entry_exists,
    screen::{
        failure::{Proof, ProofFailure},
        scope::Scope,
    },
};

/// The prefix with which a linked worktree names a reference of the main worktree.
const MAIN_WORKTREE_PREFIX: &str = "main-worktree/";
const MAX_BYTES: u64 = 16 << 20;
/// As in git itself.
const MAX_SYMBOLIC_DEPTH: usize = 5;

pub(in crate::screen) struct References<'a> {
    scope: &'a Scope<'a>,
    repository: &'a Repository,
    /// The text of `packed-refs`.
    packed: Vec<u8>,
}

impl<'a> References<'a> {
    pub fn open(scope: &'a Scope<'a>, repository: &'a Repository) -> Proof<Self> {
        let common = &repository.common;
        if entry_exists(&common.join("reftable")) {
            return Err(ProofFailure::new(
                "git keeps its references in a form that the screen cannot read",
            ));
        }
        let packed =
            scope.read_control_file(&common.join("packed-refs"), MAX_BYTES)?.unwrap_or_default();
        if !scope.read_directory(&common.join("refs/replace"))?.is_empty()
            || memchr::memmem::find(&packed, b" refs/replace/").is_some()
        {
            return Err(ProofFailure::at("refs/replace", "changes the history that git sees"));
        }
        Ok(Self { scope, repository, packed })
    }

    /// The objects that `name` may currently resolve to.
    pub fn resolve_name(&self, name: &str) -> Proof<Vec<ObjectId>> {
        let mut found = Vec::new();
        expand_short_name(name).try_for_each(|full| self.follow_reference(&full, 0, &mut found))?;
        Ok(found)
    }

    /// The objects in the reflogs of `name`.
    pub fn resolve_reflog(&self, name: &str) -> Proof<Vec<ObjectId>> {
        let mut found = Vec::new();
        for log in
            expand_short_name(name).flat_map(|full| self.get_locations(&format!("logs/{full}")))
        {
            found.extend(read_ids(self.scope, &log, get_hash_kind(self.repository))?);
        }
        Ok(found)
    }

    /// The objects of every reference and reflog, in every worktree.
    pub fn list_all(&self) -> Proof<Vec<ObjectId>> {
        let Repository { common, .. } = self.repository;
        let hash = get_hash_kind(self.repository);
        let linked = self.scope.read_directory(&common.join("worktrees"))?.into_iter();
        let git_directories = linked.map(|entry| common.join("worktrees").join(entry.name));
        let git_directories = git_directories.chain([common.clone()]);
        let mut paths: Vec<_> = git_directories
            .flat_map(|directory| ["HEAD", "refs", "logs"].map(|name| directory.join(name)))
            .collect();
        let mut found: Vec<_> = parse_ids(&self.packed, hash).collect();
        while let Some(path) = paths.pop() {
            paths.extend(
                self.scope.read_directory(&path)?.into_iter().map(|entry| path.join(entry.name)),
            );
            found.extend(read_ids(self.scope, &path, hash)?);
        }
        Ok(found)
    }

    fn follow_reference(&self, full: &str, depth: usize, found: &mut Vec<ObjectId>) -> Proof {
        let hash = get_hash_kind(self.repository);
        for file in self.get_locations(full) {
            let Some(bytes) = read_reference_file(self.scope, &file)? else { continue };
            let Some(target) = bytes.strip_prefix(b"ref:") else {
                found.extend(parse_ids(&bytes, hash).take(1));
                return Ok(());
            };
            return match str::from_utf8(target.trim_ascii()) {
                Ok(target) if depth < MAX_SYMBOLIC_DEPTH && is_valid_name(target) => {
                    self.follow_reference(target, depth + 1, found)
                }
                _ => Err(self.scope.fail_at(&file, "is a reference that the screen cannot follow")),
            };
        }
        self.scope.charge_steps(self.packed.len() / 4096)?;
        let full = full.strip_prefix(MAIN_WORKTREE_PREFIX).unwrap_or(full);
        for end in memchr::memmem::find_iter(&self.packed, &format!(" {full}\n")) {
            found.extend(parse_ids(&self.packed[end.saturating_sub(hash.len_in_hex())..end], hash));
        }
        Ok(())
    }

    /// The possible paths of the reference or reflog `name`. A linked worktree has private ones.
    fn get_locations(&self, name: &str) -> impl Iterator<Item = PathBuf> + use<> {
        let Repository { private, common, .. } = self.repository;
        let in_main = name.strip_prefix(MAIN_WORKTREE_PREFIX);
        let own = (private != common && in_main.is_none()).then(|| private.join(name));
        own.into_iter().chain([common.join(in_main.unwrap_or(name))])
    }
}

pub(super) fn get_hash_kind(repository: &Repository) -> Kind {
    if repository.uses_sha256() { Kind::Sha256 } else { Kind::Sha1 }
}

/// The full names that `name` is short for. See gitrevisions(7).
fn expand_short_name(name: &str) -> impl Iterator<Item = String> {
    let short = ["", "refs/", "refs/tags/", "refs/heads/", "refs/remotes/"];
    let full = short.into_iter().map(move |directory| format!("{directory}{name}"));
    full.chain([format!("refs/remotes/{name}/HEAD")]).filter(move |_| is_valid_name(name))
}

/// Whether `name` is a valid reference name, which cannot resolve outside the repository.
fn is_valid_name(name: &str) -> bool {
    !name.contains(['*', '?', '[', '\\'])
        && name.split('/').all(|part| !part.is_empty() && !part.starts_with('.'))
}

/// The ids that the lines of a file start with: one in a reference, two in a reflog.
pub(in crate::screen) fn read_ids(scope: &Scope, file: &Path, hash: Kind) -> Proof<Vec<ObjectId>> {
    Ok(parse_ids(&read_reference_file(scope, file)?.unwrap_or_default(), hash).collect())
}

fn read_reference_file(scope: &Scope, file: &Path) -> Proof<Option<Vec<u8>>> {
    match file.symlink_metadata() {
        Ok(found) if found.is_symlink() => {
            Err(scope.fail_at(file, "is a link among git's references"))
        }
        Ok(found) if !found.is_dir() => scope.read_control_file(file, MAX_BYTES),
        _ => scope.charge_steps(1).map(|()| None),
    }
}

fn parse_ids(text: &[u8], hash: Kind) -> impl Iterator<Item = ObjectId> {
    let lines = text.split(|byte| *byte == b'\n');
    let words = lines.flat_map(|line| line.split(u8::is_ascii_whitespace).take(2));
    let ids = words.filter_map(|word| ObjectId::from_hex(word).ok());
    ids.filter(move |id| id.kind() == hash && !id.is_null())
}
