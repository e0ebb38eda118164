//! Detects a change to a workspace from its files' metadata.

use std::{
    ffi::OsStr,
    fs::{self, DirEntry, Metadata},
    io,
    path::Path,
    sync::atomic::{AtomicUsize, Ordering},
};

use ignore::gitignore::Gitignore;
use rayon::prelude::*;
use twox_hash::XxHash3_64;

/// Maximum number of entries in a workspace that has run precedents.
const MAX_ENTRIES: usize = 500_000;
const MAX_DEPTH: usize = 128;

/// A hash of `text` that is the same in every process.
pub fn hash_text(text: &str) -> String {
    format!("{:016x}", XxHash3_64::oneshot(text.as_bytes()))
}

/// A hash of the name, size, inode and change time of every file below `workspace`, or `None` if it
/// has too many or cannot be read. Blocks on file I/O.
///
/// Caches, ignored build output and git's own data are left out, since a run changes them.
/// Installed dependencies, other ignored files, and git's hooks and configuration count.
pub fn hash_workspace(workspace: &Path) -> Option<String> {
    let entry_count = AtomicUsize::new(0);
    let result = hash_directory(workspace, &[], &entry_count, 0);
    let hash =
        result.inspect_err(|error| tracing::debug!(%error, "cannot hash the workspace")).ok()?;
    Some(format!("{hash:016x}"))
}

/// Whether [`hash_workspace`] is certain to cover the file at `path`.
pub fn is_path_hashed(workspace: &Path, path: &Path) -> bool {
    let is_left_out = |name: &OsStr| {
        name.to_str().is_some_and(|name| is_cache_name(name) || is_output_name(name))
    };
    path.strip_prefix(workspace).is_ok_and(|relative| !relative.iter().any(is_left_out))
}

fn hash_directory(
    directory: &Path,
    outer_ignores: &[&Gitignore],
    entry_count: &AtomicUsize,
    depth: usize,
) -> io::Result<u64> {
    let entries = match fs::read_dir(directory) {
        Ok(entries) => entries.collect::<io::Result<Vec<_>>>()?,
        // The agent runs as the same user, so it cannot run what is there either.
        Err(error) if depth > 0 && error.kind() == io::ErrorKind::PermissionDenied => return Ok(0),
        Err(error) => return Err(error),
    };
    if entry_count.fetch_add(entries.len(), Ordering::Relaxed) > MAX_ENTRIES || depth > MAX_DEPTH {
        return Err(io::Error::other(format!(
            "more than {MAX_ENTRIES} entries or {MAX_DEPTH} levels"
        )));
    }
    let named: Vec<_> = entries.into_iter().map(|entry| (entry.file_name(), entry)).collect();
    let has_ignore_file = named.iter().any(|(name, _)| name == ".gitignore");
    // A pattern that cannot be parsed ignores nothing, so more files count.
    let own_ignore = has_ignore_file.then(|| Gitignore::new(directory.join(".gitignore")).0);
    let ignores = match directory.ends_with("node_modules") {
        // A package's `dist` is its code, whatever the project ignores.
        true => Vec::new(),
        false => own_ignore.iter().chain(outer_ignores.iter().copied()).collect(),
    };
    let is_git_directory = directory.ends_with(".git");
    let hash_entry = |(name, entry): &(_, DirEntry)| {
        let name: &OsStr = std::ffi::OsString::as_os_str(name);
        let file_type = entry.file_type()?;
        let is_ignored = || {
            let mut matches =
                ignores.iter().map(|ignore| ignore.matched(entry.path(), file_type.is_dir()));
            matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
        };
        let text = name.to_str().unwrap_or_default();
        if (is_git_directory && text != "hooks" && text != "config")
            || is_cache_name(text)
            || (is_output_name(text) && is_ignored())
        {
            return Ok(0);
        }
        let content_hash = if file_type.is_dir() {
            hash_directory(&entry.path(), &ignores, entry_count, depth + 1)?
        } else if file_type.is_symlink() {
            let target = fs::metadata(entry.path()).ok().filter(Metadata::is_file);
            hash_metadata(&entry.metadata()?) ^ target.map_or(0, |target| hash_metadata(&target))
        } else {
            hash_metadata(&entry.metadata()?)
        };
        let name_hash = XxHash3_64::oneshot(name.as_encoded_bytes());
        Ok(XxHash3_64::oneshot([name_hash, content_hash].map(u64::to_le_bytes).as_flattened()))
    };
    named.par_iter().map(hash_entry).try_reduce(|| 0, |left, right| Ok(left.wrapping_add(right)))
}

/// The change time cannot be set back, unlike the modification time.
#[cfg(unix)]
pub(crate) fn hash_metadata(metadata: &Metadata) -> u64 {
    use std::os::unix::fs::MetadataExt;
    let times = [metadata.ctime(), metadata.ctime_nsec(), metadata.mtime(), metadata.mtime_nsec()];
    let [a, b, c, d] = times.map(i64::cast_unsigned);
    XxHash3_64::oneshot(
        [a, b, c, d, metadata.ino(), metadata.len()].map(u64::to_le_bytes).as_flattened(),
    )
}

#[cfg(not(unix))]
pub(crate) fn hash_metadata(metadata: &Metadata) -> u64 {
    XxHash3_64::oneshot(format!("{:?} {}", metadata.modified(), metadata.len()).as_bytes())
}

/// Names that only tools write.
#[rustfmt::skip]
fn is_cache_name(name: &str) -> bool {
    matches!(name, "__pycache__" | ".pytest_cache" | ".mypy_cache" | ".ruff_cache" | ".hypothesis" | ".nyc_output"
        | ".eslintcache" | ".coverage" | ".DS_Store" | ".vite" | ".vite-temp" | ".vitest" | ".cache" | ".turbo")
}

/// Names that are build output where git ignores them.
#[rustfmt::skip]
fn is_output_name(name: &str) -> bool {
    matches!(name, "target" | "build" | "_build" | "dist" | "out" | "obj" | "coverage" | "htmlcov" | "tmp" | "log" | "logs"
        | "test-results" | "playwright-report" | ".next" | ".nuxt" | ".svelte-kit" | ".gradle" | ".build" | ".tox" | ".idea")
        || matches!(
            name.rsplit_once('.').map(|(_, extension)| extension),
            Some("log" | "out" | "o" | "d" | "pyc" | "class" | "tsbuildinfo" | "lcov" | "prof" | "swp")
        )
}
