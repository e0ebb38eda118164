//! Rewrites a user's configuration file.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{FileExt, MetadataExt, fchown},
    path::Path,
};

/// Replaces the contents of `path`, and keeps its owner, mode, symbolic links and hard links.
///
/// The change is atomic, unless the file has other hard links or its owner cannot be reproduced.
pub fn replace_file(path: &Path, contents: &str) -> io::Result<()> {
    let target = guardian::paths::resolve(Path::new("/"), &std::path::absolute(path)?)
        .map_err(io::Error::other)?;
    let directory = target.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let original = match fs::metadata(&target) {
        Ok(metadata) => Some(metadata),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    // A rename would bypass the write protection.
    if original.as_ref().is_some_and(|original| original.permissions().readonly()) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
    }
    if original.as_ref().is_some_and(|original| original.nlink() > 1) {
        return overwrite_in_place(&target, contents);
    }
    fs::create_dir_all(directory)?;
    let mut temporary = tempfile::NamedTempFile::new_in(directory)?;
    let file = temporary.as_file();
    match original {
        Some(original) => {
            if let Err(error) = fchown(file, Some(original.uid()), Some(original.gid())) {
                tracing::debug!(?target, %error, "cannot reproduce the owner; writing in place");
                return overwrite_in_place(&target, contents);
            }
            file.set_permissions(original.permissions())?;
        }
        // Under sudo, a new private file must be readable by the directory's owner.
        None if file.metadata()?.uid() == 0 => {
            let owner = fs::metadata(directory)?;
            fchown(file, Some(owner.uid()), Some(owner.gid()))?;
        }
        None => {}
    }
    temporary.write_all(contents.as_bytes())?;
    temporary.as_file().sync_all()?;
    temporary.persist(target)?;
    Ok(())
}

fn overwrite_in_place(path: &Path, contents: &str) -> io::Result<()> {
    let file = File::options().write(true).open(path)?;
    let original_length = file.metadata()?.len();
    // The file grows first, so that a full disk leaves the original contents.
    let tail = contents.as_bytes().get(original_length as usize..).unwrap_or_default();
    if let Err(error) = file.write_all_at(tail, original_length) {
        file.set_len(original_length)?;
        return Err(error);
    }
    file.write_all_at(contents.as_bytes(), 0)?;
    file.set_len(contents.len() as u64)?;
    file.sync_all()
}
