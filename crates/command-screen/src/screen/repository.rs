//! Finds the repository that git would use, and proves that its own files make git run nothing.

pub(super) mod config;
pub(super) mod index;
#[cfg(feature = "git")]
pub(super) mod objects;
#[cfg(feature = "git")]
mod references;
#[cfg(feature = "git")]
pub(super) mod revisions;

use std::{
    fs,
    path::{Path, PathBuf},
};

use shell_syntax::MAX_DEPTH;

use self::{
    config::{Config, RepositoryAccess},
    index::{Index, IndexEntry, IndexError},
};
use super::{
    failure::{FailureKind, Proof},
    scope::Scope,
    search_path::prove_program_trusted,
    worktrees::{GitDirectories, MAX_POINTER_BYTES},
};
use crate::{
    git_facts::{GitFacts, GitFileState},
    paths::{entry_exists, resolve},
    platform,
};

const MAX_INDEX_BYTES: u64 = 32 << 20;

pub(super) struct Repository {
    /// The resolved root of the worktree.
    pub root: PathBuf,
    /// Holds this worktree's `HEAD` and index.
    pub private: PathBuf,
    /// Holds the objects, configuration and hooks.
    pub common: PathBuf,
    pub config: Config,
    is_on_branch: bool,
}

impl Repository {
    /// The repository that git would use in the resolved `directory`, if there is one.
    pub fn locate(scope: &Scope, directory: &Path) -> Proof<Option<Self>> {
        scope.freshness.record_read()?;
        for root in directory.ancestors() {
            if entry_exists(&root.join(".git")) {
                // A repository of dotfiles would list the whole home directory.
                let home = scope.surroundings.home.as_deref();
                let may_hold_home = || {
                    home.is_none_or(|home| {
                        resolve(home, Path::new("")).is_ok_and(|home| home.starts_with(root))
                    })
                };
                if !scope.roots.contains(root) && may_hold_home() {
                    return Err(
                        scope.fail_at(root, "is a repository that may hold the home directory")
                    );
                }
                return Self::open(scope, root).map(Some);
            }
            // Such a directory can be committed, with any configuration in it.
            if entry_exists(&root.join("HEAD")) {
                return Err(scope.fail_at(root, "may be a bare repository"));
            }
        }
        Ok(None)
    }

    fn open(scope: &Scope, root: &Path) -> Proof<Self> {
        let marker = root.join(".git");
        let directories =
            GitDirectories::read(root).map_err(|error| scope.fail_on_io(&marker, &error))?;
        let is_inside = |path: &Path| path.starts_with(root) || scope.roots.contains(path);
        let is_own = (is_inside(&directories.private) && is_inside(&directories.common))
            || directories.is_linked_to(root).map_err(|error| scope.fail_on_io(&marker, &error))?;
        let GitDirectories { private, common } = directories;
        // Git skips a directory that lacks these, and would use a repository that we have not read.
        let head =
            scope.read_control_file(&private.join("HEAD"), MAX_POINTER_BYTES)?.unwrap_or_default();
        let is_on_branch = head.starts_with(b"ref: refs/");
        let is_detached = head.get(..40).is_some_and(|id| id.iter().all(u8::is_ascii_hexdigit));
        let is_directory =
            |name| fs::symlink_metadata(common.join(name)).is_ok_and(|file| file.is_dir());
        if !(is_on_branch || is_detached)
            || private.join("HEAD").is_symlink()
            || !is_directory("objects")
            || !is_directory("refs")
        {
            return Err(scope.fail_at(&marker, "is not a repository of the usual kind"));
        }
        let mut config = Config::default();
        config.load(scope, &common.join("config"))?;
        config.load(scope, &private.join("config.worktree"))?;
        let repository = Self { root: root.to_owned(), private, common, config, is_on_branch };
        // A submodule keeps its history in the superproject, and names its worktree there.
        let is_submodule = || {
            let mut settings = repository.config.get_all("core", "worktree");
            settings.any(|setting| repository.is_root(&setting.value))
        };
        if !is_own && !is_submodule() {
            return Err(scope.fail_at(&marker, "leads to a repository outside the workspace"));
        }
        Ok(repository)
    }

    /// Whether a value of `core.worktree` resolves to this worktree.
    fn is_root(&self, worktree: &str) -> bool {
        resolve(&self.private, Path::new(worktree)).is_ok_and(|path| path == self.root)
    }

    /// Proves that a command with this `access` runs no other program and uses no network.
    pub fn check_configuration(&self, scope: &Scope, access: RepositoryAccess) -> Proof {
        for setting in &self.config.settings {
            if setting.may_run_program(access) {
                return Err(setting.to_failure("may make git run a program or use the network"));
            }
            if setting.names_a_file() && !setting.names_public_file(scope, &self.root)? {
                return Err(setting.to_failure("names a secret, or a file outside the workspace"));
            }
        }
        if let Some(setting) =
            self.config.get_all("core", "worktree").find(|setting| !self.is_root(&setting.value))
        {
            return Err(setting.to_failure("moves the working tree"));
        }
        let alternates = self.common.join("objects/info/alternates");
        if entry_exists(&alternates) {
            return Err(scope.fail_at(&alternates, "borrows objects from another repository"));
        }
        if access >= RepositoryAccess::Worktree {
            // The filter of Git LFS is accepted, and is found through PATH.
            prove_program_trusted(scope, &self.root, "git-lfs")?;
            // These commands refresh the index, which triggers a hook.
            for directory in self.list_hook_directories(scope)? {
                let hook = directory.join("post-index-change");
                if entry_exists(&hook) {
                    return Err(scope.fail_at(&hook, "is a hook that this command may run"));
                }
            }
        }
        Ok(())
    }

    fn list_hook_directories(&self, scope: &Scope) -> Proof<Vec<PathBuf>> {
        let user = Config::load_user(scope)?;
        let settings =
            self.config.get_all("core", "hookspath").chain(user.get_all("core", "hookspath"));
        settings
            .map(|setting| setting.resolve_path(scope, &self.root))
            .chain([Ok(self.common.join("hooks"))])
            .collect()
    }

    /// Proves that printing a remote's settings shows no password.
    pub fn check_credentials(&self, scope: &Scope) -> Proof {
        let user = Config::load_user(scope)?;
        let settings = self.config.settings.iter().chain(&user.settings);
        let mut printable =
            settings.filter(|setting| matches!(&*setting.section, "remote" | "url" | "branch"));
        printable.find(|setting| setting.is_credential()).map_or(Ok(()), |setting| {
            Err(setting.to_failure("holds a credential").with_kind(FailureKind::Secret))
        })
    }

    /// Calls `visit` with each entry of the index and its path relative to the root.
    pub fn visit_index(
        &self,
        scope: &Scope,
        mut visit: impl FnMut(&Path, &IndexEntry) -> Proof,
    ) -> Proof {
        let file = self.private.join("index");
        // The mtime is read first, so that a concurrent write can only make more entries look modified.
        let written = fs::metadata(&file).as_ref().map_or(None, platform::get_timestamps);
        let Some(bytes) = scope.read_control_file(&file, MAX_INDEX_BYTES)? else { return Ok(()) };
        let to_failure =
            |IndexError| scope.fail_at(&file, "is an index that the screen cannot read");
        let hash_length = if self.uses_sha256() { 32 } else { 20 };
        let mut index =
            Index::new(&bytes, hash_length, written.map(|[_, mtime]| mtime)).map_err(to_failure)?;
        while let Some(entry) = index.next_entry().map_err(to_failure)? {
            visit(Path::new(entry.path), &entry)?;
        }
        Ok(())
    }

    /// Calls `visit` with every tracked file and its repository, and proves the configuration of each submodule.
    pub fn visit_tracked_files(
        &self,
        scope: &Scope,
        access: RepositoryAccess,
        depth: usize,
        visit: &mut dyn FnMut(&Self, &Path, &IndexEntry) -> Proof,
    ) -> Proof {
        self.visit_index(scope, |path, entry| {
            visit(self, path, entry)?;
            if !entry.is_submodule || !entry_exists(&self.root.join(path).join(".git")) {
                return Ok(());
            }
            let root = self.root.join(path);
            if depth == MAX_DEPTH
                || !resolve(&self.root, path).is_ok_and(|resolved| resolved == root)
            {
                return Err(
                    scope.fail_at(&root, "is a submodule behind a link, or nested too deep")
                );
            }
            let submodule = Self::open(scope, &root)?;
            submodule.check_configuration(scope, access)?;
            submodule.visit_tracked_files(scope, access, depth + 1, visit)
        })
    }

    pub fn uses_sha256(&self) -> bool {
        self.config.get_all("extensions", "objectformat").any(|format| format.value == "sha256")
    }

    /// The state of the resolved `file`, which is below the root.
    pub fn read_file_state(&self, scope: &Scope, file: &Path) -> Proof<GitFileState> {
        let (mut state, relative) =
            (GitFileState::Untracked, file.strip_prefix(&self.root).unwrap_or(file));
        self.visit_index(scope, |path, entry| {
            if path.as_os_str() == relative.as_os_str() {
                let is_unmodified =
                    fs::symlink_metadata(file).is_ok_and(|file| entry.stat.matches(&file));
                state =
                    if is_unmodified { GitFileState::Unmodified } else { GitFileState::Modified };
            }
            Ok(())
        })?;
        Ok(state)
    }

    pub fn read_facts(&self, scope: &Scope) -> Proof<GitFacts> {
        Ok(GitFacts {
            remote_urls: self
                .config
                .get_all("remote", "url")
                .map(|setting| setting.value.clone())
                .collect(),
            hook_directories: self.list_hook_directories(scope)?,
            git_directory: self.common.clone(),
            is_on_branch: self.is_on_branch,
        })
    }
}

/// The files and directories that git takes settings and hooks from, for the resolved `path`.
pub(super) fn list_control_paths(scope: &Scope, path: &Path) -> Proof<Vec<PathBuf>> {
    let mut paths = Config::load_user(scope)?.included;
    paths.extend(scope.surroundings.git_config.iter().cloned());
    for root in path.ancestors().filter(|root| entry_exists(&root.join(".git"))) {
        let repository = Repository::open(scope, root)?;
        for hooks in repository.list_hook_directories(scope)? {
            let links =
                scope.read_directory(&hooks)?.into_iter().filter(|entry| entry.kind.is_symlink());
            paths.extend(links.map(|link| hooks.join(link.name)));
            paths.push(hooks);
        }
        paths.extend(repository.config.included);
        paths.extend([repository.private, repository.common]);
        // Only the innermost repository that holds the whole workspace applies.
        if !root.starts_with(scope.roots.workspace.root()) || root == scope.roots.workspace.root() {
            break;
        }
    }
    Ok(paths)
}
