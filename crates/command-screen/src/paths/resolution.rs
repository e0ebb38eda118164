//! Resolves a path as the kernel does.

use std::{
    fs,
    io::{self, ErrorKind},
    path::{Component, Path, PathBuf},
};

use crate::platform;

/// Maximum number of symbolic links followed for one path, as on Linux.
const MAX_LINKS: u32 = 40;

/// Why a path may not be used without asking. Each message completes a sentence about the path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PathError {
    /// A link loop, an inaccessible directory, or a link whose target depends on the process.
    #[error("cannot be resolved")]
    Unresolved,
    /// It resolves to a path outside the workspace.
    #[error("is outside the workspace")]
    Outside,
    /// It names or resolves to a secret.
    #[error("may hold a secret")]
    Secret,
    /// It is a pipe, socket or device.
    #[error("is not a regular file or directory")]
    Special,
    /// It has another name, which could be anywhere.
    #[error("has another hard link")]
    HardLinked,
    /// Changing it changes what other programs run or trust.
    #[error("is a protected path")]
    Protected,
}

/// Resolves `path` from the absolute directory `base` as the kernel would: through every link, dangling
/// ones too, with `..` applied to a link's target. Components that do not exist are kept unchanged.
pub fn resolve(base: &Path, path: &Path) -> Result<PathBuf, PathError> {
    let joined = base.join(path);
    if !joined.is_absolute() {
        return Err(PathError::Unresolved);
    }
    Ok(ResolvedPath::resolve(PathBuf::new(), &joined)?.path)
}

/// The same as [`resolve`], for a `base` that is already its result. It checks only `path`.
pub fn resolve_from(base: &Path, path: &Path) -> Result<PathBuf, PathError> {
    Ok(ResolvedPath::resolve(base.to_owned(), path)?.path)
}

/// Resolves a sequence of absolute paths, skipping the prefix that each shares with the previous result.
#[derive(Default)]
pub(crate) struct CachingResolver {
    previous: PathBuf,
}

impl CachingResolver {
    pub fn resolve(&mut self, path: &Path) -> Result<PathBuf, PathError> {
        // No component of a resolved path is a link, so neither is any in the common prefix.
        let common = path.components().zip(self.previous.components()).take_while(|(a, b)| a == b);
        let base: PathBuf = common.map(|(name, _)| name).collect();
        let rest: PathBuf = path.components().skip(base.components().count()).collect();
        self.previous = ResolvedPath::resolve(base, &rest)?.path;
        Ok(self.previous.clone())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileKind {
    Missing,
    File { hard_linked: bool, size: u64 },
    Directory,
    Special,
}

/// A path with no link in it, and the kind of file there.
#[derive(Debug, Clone)]
pub(crate) struct ResolvedPath {
    pub path: PathBuf,
    pub kind: FileKind,
}

impl ResolvedPath {
    /// Resolves `path` from the already resolved directory `base`.
    pub fn resolve(base: PathBuf, path: &Path) -> Result<Self, PathError> {
        let mut resolved = Self { path: base, kind: FileKind::Directory };
        resolved.append_path(path, &mut 0)?;
        Ok(resolved)
    }

    fn append_path(&mut self, path: &Path, link_count: &mut u32) -> Result<(), PathError> {
        // The number of components below the last one that exists. None of them can be a link.
        let mut missing_depth = 0_usize;
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::Prefix(_) | Component::RootDir => self.path.push(component),
                Component::ParentDir => {
                    self.path.pop();
                    missing_depth = missing_depth.saturating_sub(1);
                    self.kind =
                        if missing_depth == 0 { FileKind::Directory } else { FileKind::Missing };
                }
                Component::Normal(name) => {
                    self.path.push(name);
                    if missing_depth == 0 {
                        self.resolve_last_component(link_count)?;
                    }
                    missing_depth += usize::from(self.kind == FileKind::Missing);
                }
            }
        }
        Ok(())
    }

    fn resolve_last_component(&mut self, link_count: &mut u32) -> Result<(), PathError> {
        let to_unresolved = |error: io::Error| {
            tracing::debug!(%error, "cannot resolve a path component");
            PathError::Unresolved
        };
        self.kind = match fs::symlink_metadata(&self.path) {
            Ok(metadata) if metadata.is_symlink() => {
                *link_count += 1;
                if *link_count > MAX_LINKS || platform::link_depends_on_process(&self.path) {
                    return Err(PathError::Unresolved);
                }
                let target = fs::read_link(&self.path).map_err(to_unresolved)?;
                self.path.pop();
                self.kind = FileKind::Directory;
                self.append_path(&target, link_count)?;
                self.kind
            }
            Ok(metadata) if metadata.is_dir() => FileKind::Directory,
            Ok(metadata) if metadata.is_file() => FileKind::File {
                hard_linked: platform::is_hard_linked(&metadata),
                size: metadata.len(),
            },
            Ok(_) => FileKind::Special,
            Err(error) if is_not_found(&error) => FileKind::Missing,
            Err(error) => return Err(to_unresolved(error)),
        };
        Ok(())
    }
}

pub(crate) fn is_not_found(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Whether anything, even a dangling link, is at `path`.
pub(crate) fn entry_exists(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok()
}

/// The contents of `path`, or `None` if it does not exist. Opening a pipe or a device could block, so
/// anything but a regular file of at most `max_bytes` is an error.
pub(crate) fn read_bounded(path: &Path, max_bytes: u64) -> io::Result<Option<Vec<u8>>> {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() && metadata.len() <= max_bytes => {
            fs::read(path).map(Some)
        }
        Ok(_) if path == Path::new("/dev/null") => Ok(None),
        Ok(_) => Err(io::Error::other(format!("not a regular file of at most {max_bytes} bytes"))),
        Err(error) if is_not_found(&error) => Ok(None),
        Err(error) => Err(error),
    }
}
