//! The private directory of one judge process.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use tempfile::TempDir;

use crate::{
    error::{Result, SessionJudgeError},
    platform,
};

/// A directory that is younger than this may be about to be locked.
const MIN_ABANDONED_AGE: Duration = Duration::from_secs(60);

/// Holds an empty working directory and, beside it, the files that confine the agent. Removed on drop.
///
/// It is among Countersign's own files and not in the system's temporary directory, where an agent's
/// sandbox may write: whoever can change these files can instruct the judge.
pub struct PrivateDirectory {
    root: TempDir,
    _lock: File,
}

impl PrivateDirectory {
    pub fn create(parent: &Path) -> Result<Self> {
        let create = || {
            platform::create_private_directory(parent)?;
            for entry in fs::read_dir(parent)? {
                if let Err(error) = entry.and_then(|entry| remove_if_abandoned(&entry.path())) {
                    tracing::debug!(%error, "cannot remove an abandoned judge directory");
                }
            }
            let root = tempfile::Builder::new().prefix("judge-").tempdir_in(parent)?;
            let lock = File::open(root.path())?;
            lock.lock()?;
            fs::create_dir(root.path().join("empty"))?;
            Ok(Self { root, _lock: lock })
        };
        create().map_err(SessionJudgeError::from_io("create a directory in", parent))
    }

    pub fn working_directory(&self) -> PathBuf {
        self.join("empty")
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// Writes a file, and the directories above it, and returns its path.
    pub fn write_file(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.join(name);
        let result = fs::create_dir_all(path.parent().unwrap_or(&path))
            .and_then(|()| fs::write(&path, text));
        result.map_err(SessionJudgeError::from_io("write", &path))?;
        Ok(path)
    }
}

/// Removes the directory `path` if the process that locked it was killed.
fn remove_if_abandoned(path: &Path) -> io::Result<()> {
    let directory = File::open(path)?;
    let is_old =
        directory.metadata()?.modified()?.elapsed().is_ok_and(|age| age > MIN_ABANDONED_AGE);
    if is_old && directory.try_lock().is_ok() { fs::remove_dir_all(path) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn only_abandoned_directories_are_removed() {
        let parent = tempfile::tempdir().unwrap();
        let live = PrivateDirectory::create(parent.path()).unwrap();
        let [abandoned, recent] = ["abandoned", "recent"].map(|name| parent.path().join(name));
        fs::create_dir(&abandoned).unwrap();
        fs::create_dir(&recent).unwrap();
        for old in [&abandoned, live.root.path()] {
            File::open(old).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        PrivateDirectory::create(parent.path()).unwrap();
        assert_eq!(
            [abandoned, recent, live.working_directory()].map(|path| path.exists()),
            [false, true, true]
        );
    }
}
