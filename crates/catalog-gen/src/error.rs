//! What can go wrong, by kind.

use std::{
    io,
    path::{Path, PathBuf},
};

/// The catalog could not be made, saved or confirmed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// These items have no documentation.
    #[error("undocumented: {}", .0.join(", "))]
    Undocumented(Vec<String>),
    /// These files differ from the catalog, are missing, or are no longer part of it.
    #[error(
        "out of date: {}",
        .0.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
    )]
    Drift(Vec<PathBuf>),
    /// A text that a model can be shown has no example to print.
    #[error("{0} has no example in catalog-gen")]
    NoExample(String),
    /// A scenario of the policy tables breaks the log's rules.
    #[error("the reducer refused a scenario: {0}")]
    #[cfg(feature = "catalog")]
    Scenario(#[from] approval_core::Violation),
    /// A source file or manifest is not valid.
    #[error("cannot parse {}: {source}", path.display())]
    Syntax {
        /// The file.
        path: PathBuf,
        /// The parser's error.
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file or directory.
        path: PathBuf,
        /// The system's error.
        source: io::Error,
    },
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }

    pub(crate) fn syntax<E: Into<Box<dyn std::error::Error + Send + Sync>>>(
        path: &Path,
    ) -> impl FnOnce(E) -> Self {
        move |source| Self::Syntax { path: path.to_owned(), source: source.into() }
    }
}
