//! What only Unix can do.

use std::{
    fs::DirBuilder,
    io,
    os::unix::fs::{DirBuilderExt, symlink},
    path::Path,
};

/// Creates `path`, and the directories above it, so that only the user can enter them.
pub fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Makes `link` a symbolic link to `target`.
pub fn create_symlink(target: &Path, link: &Path) -> io::Result<()> {
    symlink(target, link)
}
