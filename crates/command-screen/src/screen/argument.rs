//! One expanded argument of a program.

use super::failure::{Proof, require};

/// Maximum number of file names that a glob, or one program for another, may produce.
pub(super) const MAX_NAMES: usize = 5_000;

#[derive(Debug, Clone)]
pub(super) struct Arg {
    pub text: String,
    pub origin: Origin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// The argument is present, at this index, with this text.
    Exact,
    /// One of the file names that a glob or another program might produce. Which of them are present,
    /// and in what order, is unknown, so it can only be one of any number of file operands.
    Listed,
    /// It contains `$?`, with `0` as a placeholder.
    Status,
}

impl Arg {
    pub fn from_literal(text: &str) -> Self {
        Self { text: text.to_owned(), origin: Origin::Exact }
    }

    /// A file name that is passed to a program with no `--` or `./` before it.
    pub fn from_listing(text: String) -> Proof<Self> {
        require(!text.starts_with('-'), &text, "is a file name that would be read as a flag")?;
        Ok(Self { text, origin: Origin::Listed })
    }

    pub fn is_status(&self) -> bool {
        self.origin == Origin::Status
    }

    /// The text, for an argument that is not a file operand.
    pub fn require_exact(&self) -> Proof<&str> {
        require(self.origin != Origin::Listed, &self.text, "is a file name in another role")?;
        Ok(&self.text)
    }
}
