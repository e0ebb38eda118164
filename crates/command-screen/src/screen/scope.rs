//! The file system as one proof sees it: the path rules, and the limits on work.

use std::{
    cell::{Cell, OnceCell},
    fmt::Display,
    fs::{self, DirEntry, FileType, Metadata},
    io,
    path::{Path, PathBuf},
};

use approval_core::Action;

use super::{
    agent_ignores::{AgentIgnoreCache, AgentIgnores},
    failure::{FailureKind, Proof, ProofFailure, require},
    freshness::Freshness,
    roots::Roots,
    scan_budget::ScanBudget,
    self_access::SelfAccessDetector,
};
use crate::{
    paths::{
        FileKind, PathError, ResolvedPath, Workspace, is_not_found, normalize_lexically,
        read_bounded,
    },
    rules::ReadRestrictions,
    surroundings::Surroundings,
};

/// Maximum work for one proof. Reading one directory entry is one step.
const MAX_STEPS: usize = 200_000;
/// The cost of one system call, or of checking one command.
pub(super) const SYSCALL_STEPS: usize = 4;
/// `PATH_MAX` on Linux.
pub(super) const MAX_PATH_LENGTH: usize = 4096;

/// [`ReadRestrictions`] without its lifetime, in which it is invariant.
pub(super) trait PathRestrictions {
    fn is_empty(&self) -> bool;
    fn covers_path(&self, path: &Path) -> bool;
}

impl PathRestrictions for ReadRestrictions<'_> {
    fn is_empty(&self) -> bool {
        ReadRestrictions::is_empty(self)
    }

    fn covers_path(&self, path: &Path) -> bool {
        self.covers(path)
    }
}

pub(super) struct Scope<'a> {
    pub roots: Roots<'a>,
    pub surroundings: &'a Surroundings,
    pub freshness: Freshness,
    pub self_access: &'a SelfAccessDetector<'a>,
    pub read_restrictions: &'a dyn PathRestrictions,
    /// The workspace's path as the host gave it.
    pub given_workspace: &'a Path,
    /// Whether searched directories and printed files are checked for secrets.
    pub checks_contents: bool,
    pub scan_budget: ScanBudget,
    /// The workspace's possible programs. Loaded only if `PATH` is unknown.
    pub workspace_programs: OnceCell<Vec<PathBuf>>,
    agent_ignores: AgentIgnoreCache,
    remaining_steps: Cell<usize>,
}

/// One entry of a directory.
pub(super) struct Entry {
    pub name: String,
    pub kind: FileType,
    inner: DirEntry,
}

impl Entry {
    pub fn read_metadata(&self) -> io::Result<Metadata> {
        self.inner.metadata()
    }
}

impl<'a> Scope<'a> {
    pub fn new(
        action: &'a Action,
        surroundings: &'a Surroundings,
        self_access: &'a SelfAccessDetector<'a>,
        read_restrictions: &'a dyn PathRestrictions,
    ) -> Proof<Self> {
        let given_workspace = action.workspace.as_path();
        let workspace =
            Workspace::new(given_workspace).map_err(|error| to_failure(given_workspace, error))?;
        if workspace.root().parent().is_none() {
            return Err(ProofFailure::new("the workspace is the whole file system"));
        }
        // The agent may run in a container or on another machine, whose files we cannot see.
        if !workspace.root().is_dir() {
            return Err(ProofFailure::new("the workspace is not a directory on this machine"));
        }
        let added = [&action.additional_directories[..], &surroundings.readable_directories];
        Ok(Self {
            roots: Roots::new(workspace, added),
            surroundings,
            freshness: Freshness::default(),
            self_access,
            read_restrictions,
            given_workspace,
            checks_contents: true,
            scan_budget: ScanBudget::default(),
            workspace_programs: OnceCell::new(),
            agent_ignores: AgentIgnoreCache::default(),
            remaining_steps: Cell::new(MAX_STEPS),
        })
    }

    pub fn charge_steps(&self, step_count: usize) -> Proof {
        let remaining = self.remaining_steps.get().checked_sub(step_count);
        self.remaining_steps.set(remaining.unwrap_or(0));
        remaining
            .map(drop)
            .ok_or_else(|| ProofFailure::new("it involves too many files or steps to check"))
    }

    /// Resolves an absolute `directory` that a command might run in.
    pub fn resolve_working_directory(&self, directory: &Path) -> Proof<PathBuf> {
        let root = self.roots.workspace.root();
        if directory == self.given_workspace {
            return Ok(root.to_owned());
        }
        require(directory.is_absolute(), &directory.to_string_lossy(), "is not an absolute path")?;
        Ok(self.resolve_listable(root, directory)?.path)
    }

    /// Proves that the name and metadata of `path`, and the names below it, may be printed.
    pub fn resolve_listable(&self, base: &Path, path: impl AsRef<Path>) -> Proof<ResolvedPath> {
        let path = path.as_ref();
        self.freshness.record_read()?;
        if path.as_os_str().len() > MAX_PATH_LENGTH {
            return Err(to_failure(path, PathError::Unresolved));
        }
        self.charge_steps(SYSCALL_STEPS * path.iter().count())?;
        let resolved = self
            .roots
            .workspace
            .resolve_from(base, path)
            .map_err(|error| to_failure(path, error))?;
        if !self.roots.contains(&resolved.path) {
            return Err(to_failure(path, PathError::Outside));
        }
        if self.self_access.is_own_path(&resolved.path) {
            return Err(ProofFailure::self_access(&path.to_string_lossy()));
        }
        Ok(resolved)
    }

    /// Proves that neither the name nor the kind of `path` forbids opening it. Its contents, and a
    /// directory's entries, are not checked.
    pub fn resolve_readable(&self, base: &Path, path: impl AsRef<Path>) -> Proof<ResolvedPath> {
        let resolved = self.resolve_listable(base, &path)?;
        self.check_readable(base, path.as_ref(), &resolved)?;
        Ok(resolved)
    }

    /// The checks of [`resolve_readable`](Self::resolve_readable) on `operand`, wherever it resolves to.
    pub fn check_readable(&self, base: &Path, operand: &Path, resolved: &ResolvedPath) -> Proof {
        let tree = self.roots.get_tree(&resolved.path);
        tree.check_readable(resolved, operand).map_err(|error| to_failure(operand, error))?;
        if resolved.kind == FileKind::Missing && self.read_restrictions.is_empty() {
            return Ok(());
        }
        let is_directory = resolved.kind == FileKind::Directory;
        self.check_not_hidden(&resolved.path, is_directory)?;
        // A rule or an ignore file may name a link, not its target.
        let lexical = normalize_lexically(&base.join(operand));
        if lexical == resolved.path {
            Ok(())
        } else {
            self.check_not_hidden(&lexical, is_directory)
        }
    }

    /// Proves that no `Read` rule and no agent's ignore file covers the absolute `path`.
    pub fn check_not_hidden(&self, path: &Path, is_directory: bool) -> Proof {
        if !is_directory && self.read_restrictions.covers_path(path) {
            let failure = self.fail_at(path, "is covered by a `Read` rule");
            return Err(failure.with_kind(FailureKind::Restricted));
        }
        if self.load_agent_ignores(path.parent().unwrap_or(path))?.is_ignored(path, is_directory) {
            let failure = self.fail_at(path, "is listed in an agent's ignore file");
            return Err(failure.with_kind(FailureKind::Secret));
        }
        Ok(())
    }

    /// The agents' ignore files that apply to the entries of the absolute `directory`.
    pub fn load_agent_ignores(&self, directory: &Path) -> Proof<AgentIgnores> {
        match self.roots.find_tree(directory) {
            Some(tree) => self.agent_ignores.load_for_directory(tree.root(), directory),
            None => Ok(AgentIgnores::default()),
        }
    }

    /// The entries of the resolved `directory`; none if it does not exist.
    pub fn read_directory(&self, directory: &Path) -> Proof<Vec<Entry>> {
        self.charge_steps(SYSCALL_STEPS)?;
        let listing = match fs::read_dir(directory) {
            Err(error) if is_not_found(&error) => return Ok(Vec::new()),
            listing => listing.map_err(|error| self.fail_on_io(directory, &error))?,
        };
        let entries = listing.map(|entry| {
            self.charge_steps(1)?;
            let inner = entry.map_err(|error| self.fail_on_io(directory, &error))?;
            let kind = inner.file_type().map_err(|error| self.fail_on_io(directory, &error))?;
            match inner.file_name().into_string() {
                Ok(name) => Ok(Entry { name, kind, inner }),
                Err(_) => Err(self.fail_at(directory, "holds a name that is not UTF-8")),
            }
        });
        entries.collect()
    }

    /// The contents of a file that controls a program's behaviour, or `None` if it does not exist.
    pub fn read_control_file(&self, path: &Path, max_bytes: u64) -> Proof<Option<Vec<u8>>> {
        self.charge_steps(SYSCALL_STEPS)?;
        let bytes = read_bounded(path, max_bytes).map_err(|error| self.fail_on_io(path, &error))?;
        self.charge_steps(bytes.as_ref().map_or(0, Vec::len) / 256)?;
        Ok(bytes)
    }

    /// A failure at the resolved `path`, which is shown relative to the workspace.
    pub fn fail_at(&self, path: &Path, reason: impl Display) -> ProofFailure {
        let display_path = self.roots.workspace.to_relative(path).to_string_lossy();
        ProofFailure::at(if display_path.is_empty() { "." } else { &display_path }, reason)
    }

    pub fn fail_on_io(&self, path: &Path, error: &io::Error) -> ProofFailure {
        self.fail_at(path, format_args!("cannot be read: {error}"))
    }
}

fn to_failure(path: &Path, error: PathError) -> ProofFailure {
    let kind = match error {
        PathError::Secret | PathError::HardLinked => FailureKind::Secret,
        _ => FailureKind::Unproved,
    };
    ProofFailure::at(&path.to_string_lossy(), error).with_kind(kind)
}
