//! The paths that a host's tool may mean. A proof must hold for whichever one the host takes.

use std::path::{Component, Path, PathBuf};

use approval_core::Directory;
use shell_syntax::normalize_lexically;

use crate::context::CallContext;

/// Every interpretation of `text`. Hosts trim a path, expand `~`, and remove `a/..` before the
/// kernel can follow `a` as a link.
pub fn list_interpretations(text: &str, context: &CallContext) -> Vec<PathBuf> {
    let trimmed = Path::new(text.trim());
    let expanded = match (trimmed.strip_prefix("~"), &context.home_directory) {
        (Ok(rest), Some(home_directory)) => home_directory.join(rest),
        _ => trimmed.to_owned(),
    };
    let mut paths = vec![PathBuf::from(text), expanded.clone()];
    if has_parent_component(&expanded) {
        if expanded.is_absolute() {
            paths.push(normalize_lexically(&expanded));
        } else {
            let bases = context.directory.candidates().unwrap_or_default();
            paths.extend(bases.iter().map(|base| normalize_lexically(&base.join(&expanded))));
        }
    }
    paths.dedup();
    paths
}

/// Whether `text` starts with `~` or `$`, which some tools expand and others do not.
pub fn may_expand(text: &str) -> bool {
    text.trim_start().starts_with(['~', '$'])
}

/// The directories that `names` lead to from `base`. With no names, that is `base` itself.
///
/// A name that is `None`, empty, or starts with `~` or `$` could lead anywhere.
pub fn resolve_directories<'a>(
    base: &Directory,
    names: impl IntoIterator<Item = Option<&'a str>>,
) -> Directory {
    let mut directories = Vec::new();
    for name in names {
        let Some(name) = name.filter(|name| !name.is_empty() && !may_expand(name)).map(Path::new)
        else {
            return Directory::Unknown;
        };
        let joined = match base.candidates() {
            _ if name.is_absolute() => vec![name.to_owned()],
            Some(bases) => bases.iter().map(|base| base.join(name)).collect(),
            None => return Directory::Unknown,
        };
        for path in joined {
            if has_parent_component(&path) {
                directories.push(normalize_lexically(&path));
            }
            directories.push(path);
        }
    }
    directories.sort();
    directories.dedup();
    match <[PathBuf; 1]>::try_from(directories) {
        Ok([directory]) => Directory::Known(directory),
        Err(directories) if directories.is_empty() => base.clone(),
        Err(directories) => Directory::OneOf(directories),
    }
}

/// Whether a glob `pattern` can select files outside the directory that it is applied to.
pub fn pattern_may_escape(pattern: &str) -> bool {
    let is_rooted = |alternative: &str| alternative.trim_start().starts_with(['/', '~', '\\', ':']);
    pattern.contains("..") || pattern.split(['{', ',']).any(is_rooted)
}

/// The directories at the start of a glob `pattern` that contain no wildcard.
pub fn find_literal_prefix(pattern: &str) -> Option<&str> {
    let literal = pattern.split(['*', '?', '[', '{']).next()?;
    literal.rsplit_once('/').map(|(prefix, _)| prefix)
}

fn has_parent_component(path: &Path) -> bool {
    path.components().any(|component| component == Component::ParentDir)
}
