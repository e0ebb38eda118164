//! Path resolution, and the names that may not be read or changed without asking.
//!
//! The screen and the judge's read-only tools share these rules.

mod names;
mod pattern;
mod resolution;
mod workspace;

pub(crate) use names::{is_git_config, is_shared_by_tool};
pub use names::{is_protected, is_secret};
pub(crate) use pattern::Pattern;
pub(crate) use resolution::{
    CachingResolver, FileKind, ResolvedPath, entry_exists, is_not_found, read_bounded,
};
pub use resolution::{PathError, resolve, resolve_from};
pub use shell_syntax::normalize_lexically;
pub use workspace::Workspace;
