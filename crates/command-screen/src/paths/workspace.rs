//! A directory tree whose files may be read, apart from its secrets.

use std::path::{Path, PathBuf};

use super::{
    names::{DirectoryContext, is_in_key_store, is_secret, is_shared_by_tool},
    resolution::{FileKind, PathError, ResolvedPath, resolve},
};

/// The directory that the person opened.
#[derive(Debug, Clone)]
pub struct Workspace {
    root: PathBuf,
    is_in_key_store: bool,
}

impl Workspace {
    /// Resolves the absolute path `root`.
    pub fn new(root: &Path) -> Result<Self, PathError> {
        let root = resolve(root, Path::new(""))?;
        Ok(Self { is_in_key_store: is_in_key_store(&root), root })
    }

    /// The root, with no link in it.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Whether a path from [`resolve`] is the root or below it.
    pub fn contains(&self, resolved: &Path) -> bool {
        resolved.starts_with(&self.root)
    }

    /// Resolves `path` from the directory `base`, if it ends inside. Its name may then be listed.
    pub fn inside(&self, base: &Path, path: &Path) -> Result<PathBuf, PathError> {
        Ok(self.resolve_inside(base, path)?.path)
    }

    /// Resolves `path` from the directory `base`, if it ends inside and is no pipe, device, hard link
    /// or secret by name. It may be missing. Neither its contents nor a directory's entries are checked.
    pub fn readable(&self, base: &Path, path: &Path) -> Result<PathBuf, PathError> {
        let resolved = self.resolve_inside(base, path)?;
        self.check_readable(&resolved, path)?;
        Ok(resolved.path)
    }

    fn resolve_inside(&self, base: &Path, path: &Path) -> Result<ResolvedPath, PathError> {
        let resolved = self.resolve_from(&resolve(base, Path::new(""))?, path)?;
        if self.contains(&resolved.path) { Ok(resolved) } else { Err(PathError::Outside) }
    }

    /// Resolves `path` from the already resolved directory `base`. The result may be outside.
    pub(crate) fn resolve_from(&self, base: &Path, path: &Path) -> Result<ResolvedPath, PathError> {
        match path.strip_prefix(&self.root) {
            Ok(relative) => ResolvedPath::resolve(self.root.clone(), relative),
            Err(_) => ResolvedPath::resolve(base.to_owned(), path),
        }
    }

    /// Checks the name and kind of `resolved`, which the action calls `operand`.
    pub(crate) fn check_readable(
        &self,
        resolved: &ResolvedPath,
        operand: &Path,
    ) -> Result<(), PathError> {
        // A link's own name counts too: `.env` is a secret whatever its target.
        if self.is_secret(&resolved.path) || is_secret(self.to_relative(operand)) {
            return Err(PathError::Secret);
        }
        match resolved.kind {
            FileKind::Special => Err(PathError::Special),
            FileKind::File { hard_linked: true, .. } if !is_shared_by_tool(&resolved.path) => {
                Err(PathError::HardLinked)
            }
            _ => Ok(()),
        }
    }

    /// Whether a resolved path is a secret by name. Above the root, only well-known key stores count.
    pub(crate) fn is_secret(&self, resolved: &Path) -> bool {
        self.is_in_key_store || is_secret(self.to_relative(resolved))
    }

    /// [`is_secret`](Self::is_secret) for any name in the resolved `directory`.
    pub(crate) fn get_directory_context<'a>(&self, directory: &'a Path) -> DirectoryContext<'a> {
        DirectoryContext::new(self.to_relative(directory).iter(), self.is_in_key_store)
    }

    /// The part of `path` below the root, or all of it.
    pub(crate) fn to_relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }
}
