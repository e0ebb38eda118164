//! Reads the file system for one review, and detects later changes to what it read.

use std::{
    collections::HashMap,
    fs::{self, File},
    hash::{BuildHasher, RandomState},
    io::{self, Read},
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use approval_core::Action;
use command_screen::{
    Surroundings,
    paths::{self, PathError, Workspace},
};
use globset::GlobBuilder;
use serde_json::{Value, json};

use crate::error::{MissingCode, ReadError};

/// Maximum number of entries that one directory listing returns.
const MAX_ENTRIES: usize = 2000;
/// Maximum number of paths that one glob may visit.
const MAX_GLOB_PATHS: usize = 2000;
/// ELF, Mach-O (64-bit and universal) and PE.
const EXECUTABLE_MAGIC: [&[u8]; 4] =
    [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ\x90\0"];

/// What a path resolves to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum PathKind {
    /// Nothing.
    Missing,
    /// A regular file.
    File,
    /// A directory.
    Directory,
    /// A device, pipe or socket.
    Special,
}

impl PathKind {
    /// The name in a record.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::File => "file",
            Self::Directory => "directory",
            Self::Special => "device, pipe or socket",
        }
    }
}

/// The start of a text file.
#[derive(Debug)]
#[non_exhaustive]
pub struct FileText {
    /// The text. If it is not the whole file, it ends at a word boundary.
    pub text: String,
    /// How many bytes follow it.
    pub omitted_bytes: u64,
}

/// A file system query whose result is part of the evidence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Query {
    Kind,
    Contents { limit: usize },
    Entries,
}

/// The file system as one review may see it: metadata anywhere, and contents inside the workspace.
#[derive(Debug)]
pub struct WorkspaceFiles {
    root: PathBuf,
    /// The workspace, then the directories that the person added. Unresolvable ones are left out.
    readable_roots: Vec<Workspace>,
    surroundings: Arc<Surroundings>,
    hasher: RandomState,
    /// The hash of each query's first result.
    results: HashMap<(Query, PathBuf), u64>,
}

impl WorkspaceFiles {
    /// The view for a review of `action`.
    pub fn new(action: &Action, surroundings: Arc<Surroundings>) -> Self {
        let roots = [&action.workspace].into_iter().chain(&action.additional_directories);
        let resolve_root = |root: &PathBuf| {
            Workspace::new(root)
                .inspect_err(|error| tracing::debug!(?root, %error, "root is not readable"))
                .ok()
        };
        Self {
            root: action.workspace.clone(),
            readable_roots: roots.filter_map(resolve_root).collect(),
            surroundings,
            hasher: RandomState::new(),
            results: HashMap::new(),
        }
    }

    /// The workspace, as the action names it.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn surroundings(&self) -> &Surroundings {
        &self.surroundings
    }

    /// A path whose kind, link target, contents or entries differ from when they were read.
    pub fn find_changed_path(&self) -> Option<&Path> {
        let mut results = self.results.iter();
        let changed = results.find(|((query, path), hash)| self.hash_query(*query, path) != **hash);
        changed.map(|((_, path), _)| path.as_path())
    }

    /// The absolute path that `name` stands for in the directory `base`. Links are not followed.
    pub fn locate_path(&self, base: &Path, name: &str) -> PathBuf {
        let (first, rest) = name.split_once('/').unwrap_or((name, ""));
        let path = match &self.surroundings.home {
            Some(home) if ["~", "$HOME", "${HOME}"].contains(&first) => {
                home.join(rest.trim_start_matches('/'))
            }
            _ => base.join(name),
        };
        path.components().collect()
    }

    /// `path` with no link in it, or unchanged if it cannot be resolved.
    pub(crate) fn resolve_path(&self, path: &Path) -> PathBuf {
        paths::resolve(&self.root, path).unwrap_or_else(|_| path.to_owned())
    }

    /// Whether `path` resolves into the workspace or an added directory.
    pub(crate) fn is_inside(&self, path: &Path) -> bool {
        let resolved = self.resolve_path(path);
        self.readable_roots.iter().any(|root| root.contains(&resolved))
    }

    /// What `path` resolves to. A path that cannot be examined counts as missing.
    pub(crate) fn get_kind(&mut self, path: &Path) -> PathKind {
        let result = self.query_kind(path);
        self.record_result(Query::Kind, path, self.hasher.hash_one(result.as_ref().ok()));
        result.map_or(PathKind::Missing, |(_, kind)| kind)
    }

    pub(crate) fn is_file(&mut self, path: &Path) -> bool {
        self.get_kind(path) == PathKind::File
    }

    /// The first file of one of these `names` in `directory`, or else in its nearest ancestor that has one.
    pub(crate) fn find_upward(&mut self, directory: &Path, names: &[&str]) -> Option<PathBuf> {
        let directory = self.resolve_path(directory);
        let mut candidates = directory
            .ancestors()
            .flat_map(|ancestor| names.iter().map(move |name| ancestor.join(name)));
        candidates.find(|path| self.is_file(path))
    }

    /// Adds to `record` what is at `path` and where that resolves to.
    pub fn describe_path(
        &mut self,
        path: &Path,
        record: &mut Value,
    ) -> Result<PathKind, ReadError> {
        self.get_kind(path);
        if let Ok(target) = fs::read_link(path) {
            record["symlink_to"] = json!(target.to_string_lossy());
        }
        let (resolved, kind) = self.query_kind(path)?;
        let workspace = Workspace::new(&self.root)?;
        record["resolves_to"] = json!(resolved.to_string_lossy());
        record["in_workspace"] = workspace.contains(&resolved).into();
        if kind == PathKind::File {
            record["bytes"] = fs::metadata(&resolved)?.len().into();
        }
        record["kind"] = kind.as_str().into();
        record["exists"] = (kind != PathKind::Missing).into();
        if paths::is_secret(resolved.strip_prefix(workspace.root()).unwrap_or(&resolved)) {
            record["may_hold_secrets"] = true.into();
        }
        Ok(kind)
    }

    /// Up to `limit` bytes of a regular text file that is inside the workspace and is no secret.
    pub fn read_head(&mut self, path: &Path, limit: usize) -> Result<FileText, ReadError> {
        self.check_readable(path)?;
        self.read_unchecked(path, limit)
    }

    /// The same as [`read_head`](Self::read_head), but a file over `limit` bytes is an error.
    pub(crate) fn read_whole(&mut self, path: &Path, limit: usize) -> Result<String, ReadError> {
        into_whole_text(self.read_head(path, limit)?, limit)
    }

    /// Reads a whole file inside the workspace although its name marks a secret. The caller must
    /// withhold the values in it.
    pub(crate) fn read_secret(&mut self, path: &Path, limit: usize) -> Result<String, ReadError> {
        if !self.is_inside(path) {
            return Err(PathError::Outside.into());
        }
        self.check_not_own(&self.resolve_path(path))?;
        into_whole_text(self.read_unchecked(path, limit)?, limit)
    }

    /// Whether `path` is a compiled program. It may be anywhere, since no content is returned.
    pub(crate) fn is_native_executable(&mut self, path: &Path) -> bool {
        let result = self.read_bytes(path, 4);
        result.is_ok_and(|(bytes, _)| EXECUTABLE_MAGIC.contains(&bytes.as_slice()))
    }

    /// Up to 2,000 sorted names in a directory inside the workspace. A directory ends in `/`, and a
    /// link is `name -> target`.
    pub fn list_directory(&mut self, path: &Path) -> Result<Vec<String>, ReadError> {
        self.check_readable(path)?;
        self.list_unchecked(path)
    }

    fn list_unchecked(&mut self, path: &Path) -> Result<Vec<String>, ReadError> {
        let result = query_entries(path);
        self.record_result(Query::Entries, path, self.hasher.hash_one(result.as_ref().ok()));
        Ok(result?)
    }

    /// The existing paths that `pattern` matches from `base`, or the one path that it names if it
    /// has no wildcard. `**` skips hidden directories and `node_modules`.
    pub(crate) fn expand_glob(
        &mut self,
        base: &Path,
        pattern: &str,
    ) -> Result<Vec<PathBuf>, MissingCode> {
        let is_pattern = |text: &str| text.contains(['*', '?', '[', '{']);
        if !is_pattern(pattern) {
            return Ok(vec![self.locate_path(base, pattern)]);
        }
        let base = if pattern.starts_with('~') { &self.locate_path(base, "~") } else { base };
        let (mut matches, mut visited_count) = (vec![base.to_owned()], 0);
        for component in Path::new(pattern.trim_start_matches("~/")).components() {
            let name = component.as_os_str().to_string_lossy();
            let glob = GlobBuilder::new(&name).build();
            let (Component::Normal(_), true, Ok(glob)) = (component, is_pattern(&name), glob)
            else {
                matches.iter_mut().for_each(|path| path.push(component));
                continue;
            };
            let (matcher, is_recursive) = (glob.compile_matcher(), name == "**");
            let mut pending = std::mem::take(&mut matches);
            while let Some(directory) = pending.pop() {
                if self.get_kind(&directory) != PathKind::Directory {
                    continue;
                }
                visited_count += 1;
                if visited_count > MAX_GLOB_PATHS {
                    let unit = "directories for one wildcard";
                    return Err(MissingCode::LimitExceeded { limit: MAX_GLOB_PATHS, unit });
                }
                // Only the names of matches are ever shown, so the directory may be anywhere.
                let entries = self.list_unchecked(&directory);
                let entries = entries.map_err(|source| MissingCode::Unreadable {
                    path: directory.clone(),
                    source,
                })?;
                if entries.len() == MAX_ENTRIES {
                    let unit = "entries in a directory that a wildcard reads";
                    return Err(MissingCode::LimitExceeded { limit: MAX_ENTRIES, unit });
                }
                for entry in &entries {
                    let entry_name = entry.split(" -> ").next().unwrap_or(entry);
                    let entry_name = entry_name.trim_end_matches('/');
                    if entry.starts_with('.') && !name.starts_with('.') {
                        continue;
                    }
                    if !is_recursive && matcher.is_match(entry_name) {
                        matches.push(directory.join(entry_name));
                    } else if is_recursive && entry.ends_with('/') && entry_name != "node_modules" {
                        pending.push(directory.join(entry_name));
                    }
                }
                matches.extend(is_recursive.then_some(directory));
            }
        }
        matches.retain(|path| self.get_kind(path) != PathKind::Missing);
        matches.sort();
        Ok(matches)
    }

    fn check_readable(&self, path: &Path) -> Result<(), PathError> {
        let mut results = self.readable_roots.iter().map(|root| root.readable(&self.root, path));
        let result = results.find(|result| *result != Err(PathError::Outside));
        self.check_not_own(&result.unwrap_or(Err(PathError::Outside))?)
    }

    /// Countersign's logs hold other sessions' words, and lie inside a workspace that is the home directory.
    fn check_not_own(&self, resolved: &Path) -> Result<(), PathError> {
        let mut own_paths = self.surroundings.own_paths.iter();
        if own_paths.any(|own| resolved.starts_with(self.resolve_path(own))) {
            return Err(PathError::Secret);
        }
        Ok(())
    }

    fn read_unchecked(&mut self, path: &Path, limit: usize) -> Result<FileText, ReadError> {
        let (bytes, omitted_bytes) = self.read_bytes(path, limit)?;
        if bytes.contains(&0) {
            return Err(ReadError::Binary);
        }
        let text = String::from_utf8_lossy(&bytes);
        if omitted_bytes == 0 {
            return Ok(FileText { text: text.into_owned(), omitted_bytes });
        }
        // The cut may have split a character, or a credential that the mask would then miss.
        let text = text.trim_end_matches(char::REPLACEMENT_CHARACTER);
        let text = secret_detector::without_last_word(text).to_owned();
        let omitted_bytes = omitted_bytes + bytes.len().saturating_sub(text.len()) as u64;
        Ok(FileText { text, omitted_bytes })
    }

    fn read_bytes(&mut self, path: &Path, limit: usize) -> Result<(Vec<u8>, u64), ReadError> {
        self.get_kind(path);
        let result = query_contents(path, limit);
        let hash = self.hasher.hash_one(result.as_ref().ok());
        self.record_result(Query::Contents { limit }, path, hash);
        result
    }

    fn record_result(&mut self, query: Query, path: &Path, hash: u64) {
        self.results.entry((query, path.to_owned())).or_insert(hash);
    }

    fn hash_query(&self, query: Query, path: &Path) -> u64 {
        match query {
            Query::Kind => self.hasher.hash_one(self.query_kind(path).as_ref().ok()),
            Query::Contents { limit } => {
                self.hasher.hash_one(query_contents(path, limit).as_ref().ok())
            }
            Query::Entries => self.hasher.hash_one(query_entries(path).as_ref().ok()),
        }
    }

    fn query_kind(&self, path: &Path) -> Result<(PathBuf, PathKind), ReadError> {
        let resolved = paths::resolve(&self.root, path)?;
        let kind = match fs::metadata(&resolved) {
            Ok(metadata) if metadata.is_file() => PathKind::File,
            Ok(metadata) if metadata.is_dir() => PathKind::Directory,
            Ok(_) => PathKind::Special,
            Err(error) => match error.kind() {
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => PathKind::Missing,
                _ => return Err(error.into()),
            },
        };
        Ok((resolved, kind))
    }
}

fn into_whole_text(head: FileText, limit: usize) -> Result<String, ReadError> {
    if head.omitted_bytes > 0 {
        return Err(ReadError::TooLarge(limit));
    }
    Ok(head.text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(head.text))
}

/// The first `limit` bytes of a regular file, and the number of bytes after them.
fn query_contents(path: &Path, limit: usize) -> Result<(Vec<u8>, u64), ReadError> {
    // Opening a pipe would block.
    if !fs::metadata(path)?.is_file() {
        return Err(ReadError::NotAFile);
    }
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    (&file).take(limit as u64).read_to_end(&mut bytes)?;
    let omitted_bytes = file.metadata()?.len().saturating_sub(bytes.len() as u64);
    Ok((bytes, omitted_bytes))
}

fn query_entries(path: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(path)?.take(MAX_ENTRIES) {
        let entry = entry?;
        let (name, file_type) = (entry.file_name(), entry.file_type()?);
        names.push(if file_type.is_symlink() {
            format!("{} -> {}", name.display(), fs::read_link(entry.path())?.display())
        } else {
            format!("{}{}", name.display(), if file_type.is_dir() { "/" } else { "" })
        });
    }
    names.sort();
    Ok(names)
}
