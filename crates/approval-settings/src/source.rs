//! Loads one settings file, and never mistakes a save in progress for new settings.
//!
//! Each load reads the file and compares its bytes, so unlike a watcher it cannot miss a save. The
//! last valid contents are also kept on disk as a snapshot, which gives a new process the same
//! previous version that a long-running one has in memory.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::{Duration, Instant, SystemTime},
};

use parking_lot::Mutex;

use crate::{error::SettingsError, file::SettingsFile, layer::SettingsLayer, salvage};

const MAX_BYTES: u64 = 1 << 20;

/// Time for which changed contents must stay unmodified before they are accepted.
const DEBOUNCE_INTERVAL: Duration = Duration::from_millis(250);
/// Maximum time that `load` waits for the file to stabilize.
const DEBOUNCE_TIMEOUT: Duration = Duration::from_millis(750);
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// Time for which an emptied file counts as being saved. `load` does not wait for it.
const EMPTY_FILE_GRACE_PERIOD: Duration = Duration::from_secs(2);
/// The snapshot of a file that does not exist.
const MISSING_FILE_SNAPSHOT: &[u8] = b"# There was no settings file.\n";

pub(crate) type Parser = fn(&str) -> Result<SettingsLayer, SettingsError>;

/// What it means when a file that held settings is deleted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Deletion {
    /// The file is broken until it exists again.
    IsError,
    /// Its settings end, as if it had been emptied.
    EndsSettings,
}

#[derive(Debug)]
pub(crate) struct SettingsSource {
    pub path: PathBuf,
    parser: Parser,
    deletion: Deletion,
    snapshot_path: Option<PathBuf>,
    /// The last version that was stable.
    accepted: Mutex<Option<Arc<Version>>>,
}

#[derive(Debug)]
pub(crate) struct Version {
    contents: Contents,
    /// The file's values, or only its restrictions if there is an `error`.
    pub layer: Arc<SettingsLayer>,
    pub error: Option<SettingsError>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Contents {
    Missing,
    Bytes(Vec<u8>),
    Unreadable(String),
}

impl SettingsSource {
    pub fn new(path: PathBuf, parser: Parser, deletion: Deletion) -> Self {
        Self { path, parser, deletion, snapshot_path: None, accepted: Mutex::default() }
    }

    pub fn with_snapshot(self, snapshot_path: PathBuf) -> Self {
        Self { snapshot_path: Some(snapshot_path), ..self }
    }

    /// The current version. Just after a save, this waits until the file is stable.
    pub fn load(&self) -> Arc<Version> {
        let mut accepted = self.accepted.lock();
        let mut contents = Contents::read(&self.path);
        // If the file is missing, another process may have seen it exist in the meantime.
        if let Some(version) = accepted.as_ref().filter(|version| version.contents == contents)
            && (version.exists() || version.error.is_some() || self.snapshot_path.is_none())
        {
            return version.clone();
        }
        let snapshot = self.read_snapshot();
        let is_known = snapshot.as_ref() == Some(&contents);
        let is_stable = is_known || self.wait_until_stable(&mut contents);
        let is_known = is_known || snapshot.as_ref() == Some(&contents);

        let snapshot_layer = snapshot.filter(|_| !is_known).and_then(|snapshot| {
            let layer = snapshot.parse(self.parser);
            layer
                .inspect_err(|error| tracing::warn!(%error, "the settings snapshot is invalid"))
                .ok()
        });
        let previous_layer = accepted.as_ref().map(|version| version.layer.clone());
        let previous: Vec<_> =
            previous_layer.as_deref().into_iter().chain(&snapshot_layer).collect();
        let had_settings = || {
            previous
                .iter()
                .any(|&layer| SettingsFile::from(layer.clone()) != SettingsFile::default())
        };
        let is_emptied = contents.is_empty() && had_settings();
        let is_deleted =
            is_emptied && contents == Contents::Missing && self.deletion == Deletion::IsError;
        let is_being_saved = !is_stable
            || is_emptied
                && !is_deleted
                && !is_known
                && get_age(&self.path) < EMPTY_FILE_GRACE_PERIOD;

        let parsed = if is_being_saved {
            Err(SettingsError::new(None, "it is being saved; try again in a moment"))
        } else if is_deleted {
            let message =
                "the file has disappeared; restore it, or create an empty one to use the defaults";
            Err(SettingsError::new(None, message))
        } else {
            contents.parse(self.parser)
        };
        let (layer, error) = match parsed {
            Ok(layer) => (layer, None),
            Err(error) => {
                let error = error.in_file(&self.path);
                tracing::warn!(%error, "the settings are unusable");
                (salvage::collect_restrictions(contents.as_bytes(), &previous), Some(error))
            }
        };
        if error.is_none() && !is_known {
            self.write_snapshot(&contents);
        }
        let version = Arc::new(Version { contents, layer: Arc::new(layer), error });
        if !is_being_saved {
            *accepted = Some(version.clone());
        }
        version
    }

    /// Records `text`, which this process has written whole, so that no process waits for that save.
    pub fn record_own_save(&self, text: &str, layer: SettingsLayer) {
        let contents = Contents::Bytes(text.into());
        let mut accepted = self.accepted.lock();
        self.write_snapshot(&contents);
        *accepted = Some(Arc::new(Version { contents, layer: Arc::new(layer), error: None }));
    }

    /// The last valid contents that any process read, unless there was no file then.
    pub fn read_snapshot_bytes(&self) -> Option<Vec<u8>> {
        match self.read_snapshot()? {
            Contents::Bytes(bytes) => Some(bytes),
            Contents::Missing | Contents::Unreadable(_) => None,
        }
    }

    /// Updates `contents` until they are unmodified for [`DEBOUNCE_INTERVAL`]. Returns `false` on timeout.
    fn wait_until_stable(&self, contents: &mut Contents) -> bool {
        let started = Instant::now();
        let (mut unchanged_since, mut modified) = (started, get_modified_time(&self.path));
        loop {
            // A truncation shows in a file's size slightly before it shows in its mtime.
            let is_confirmed = unchanged_since.elapsed() >= POLL_INTERVAL
                || !matches!(contents, Contents::Bytes(bytes) if bytes.is_empty());
            if is_confirmed
                && get_age(&self.path).max(unchanged_since.elapsed()) >= DEBOUNCE_INTERVAL
            {
                return true;
            }
            if started.elapsed() >= DEBOUNCE_TIMEOUT {
                return false;
            }
            thread::sleep(POLL_INTERVAL);
            let latest = (Contents::read(&self.path), get_modified_time(&self.path));
            if latest.0 != *contents || latest.1 != modified {
                (*contents, modified) = latest;
                unchanged_since = Instant::now();
            }
        }
    }

    fn read_snapshot(&self) -> Option<Contents> {
        match read_regular_file(self.snapshot_path.as_deref()?) {
            Ok(bytes) if bytes == MISSING_FILE_SNAPSHOT => Some(Contents::Missing),
            Ok(bytes) => Some(Contents::Bytes(bytes)),
            Err(error) => {
                tracing::debug!(%error, "cannot read the settings snapshot");
                None
            }
        }
    }

    fn write_snapshot(&self, contents: &Contents) {
        let Some(path) = &self.snapshot_path else { return };
        let bytes = match contents {
            Contents::Missing => MISSING_FILE_SNAPSHOT,
            contents => contents.as_bytes(),
        };
        let write = || {
            let directory = path.with_file_name("");
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
            let mut file = tempfile::NamedTempFile::new_in(directory)?;
            file.write_all(bytes)?;
            file.persist(path)?;
            io::Result::Ok(())
        };
        if let Err(error) = write() {
            tracing::warn!(?path, %error, "cannot write the settings snapshot");
        }
    }
}

impl Version {
    pub fn exists(&self) -> bool {
        self.contents != Contents::Missing
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.contents.as_bytes()
    }
}

fn get_modified_time(path: &Path) -> Option<SystemTime> {
    // A missing file has no mtime, and `Contents::read` reports any other error.
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}

/// Time since the file was written or, if it is missing, since its directory changed.
fn get_age(path: &Path) -> Duration {
    let modified = get_modified_time(path).or_else(|| get_modified_time(&path.with_file_name("")));
    // A file server's clock may be ahead of ours.
    modified.map_or(Duration::MAX, |time| time.elapsed().unwrap_or_else(|ahead| ahead.duration()))
}

/// Reads at most one byte more than [`MAX_BYTES`].
pub(crate) fn read_regular_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut metadata = fs::symlink_metadata(path)?;
    if metadata.is_symlink() {
        metadata = fs::metadata(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::other("it is a dangling symbolic link"),
            _ => error,
        })?;
    }
    // Opening a FIFO would block.
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::with_capacity(metadata.len().min(MAX_BYTES) as usize + 1);
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Contents {
    fn read(path: &Path) -> Self {
        match read_regular_file(path) {
            Ok(bytes) => Self::Bytes(bytes),
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Self::Unreadable(format!("it cannot be read: {error}; repair or remove it"))
            }
            Err(_)
                if path.extension().is_some_and(|extension| extension == "yaml")
                    && path.with_extension("yml").exists() =>
            {
                Self::Unreadable(
                    "it is missing, but a `.yml` file is beside it; rename that".into(),
                )
            }
            Err(_) => Self::Missing,
        }
    }

    fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Missing | Self::Unreadable(_) => &[],
        }
    }

    fn is_empty(&self) -> bool {
        self.as_bytes().is_empty() && !matches!(self, Self::Unreadable(_))
    }

    fn parse(&self, parser: Parser) -> Result<SettingsLayer, SettingsError> {
        let bytes = match self {
            Self::Missing => return Ok(SettingsLayer::default()),
            Self::Bytes(bytes) if bytes.len() as u64 <= MAX_BYTES => bytes,
            Self::Bytes(_) => {
                return Err(SettingsError::new(None, "it is larger than 1 MiB; shorten it"));
            }
            Self::Unreadable(message) => return Err(SettingsError::new(None, message)),
        };
        parser(str::from_utf8(bytes).map_err(|error| {
            let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
            SettingsError::new(Some(line as u64), "this is not UTF-8; save the file as UTF-8")
        })?)
    }
}
