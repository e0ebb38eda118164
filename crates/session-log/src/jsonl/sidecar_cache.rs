//! A file beside a log that holds what reading the log would give, and so saves time.
//!
//! One that is missing, torn, edited or from another release is not used.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Write},
    path::Path,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    MAX_LINE_BYTES,
    format::{Checksum, write_object},
    platform,
};

/// Another release may fold the same events differently.
const RELEASE: &str = concat!(env!("CARGO_PKG_VERSION"), "+format-2");

#[derive(Serialize, Deserialize)]
struct Saved<R, C> {
    release: R,
    checkpoint: C,
}

pub(super) fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    read_saved(path).filter(|saved| saved.release == RELEASE).map(|saved| saved.checkpoint)
}

/// For a type whose meaning is the same in every release.
pub(super) fn load_from_any_release<T: DeserializeOwned>(path: &Path) -> Option<T> {
    read_saved(path).map(|saved| saved.checkpoint)
}

fn read_saved<T: DeserializeOwned>(path: &Path) -> Option<Saved<String, T>> {
    let read = || -> io::Result<_> {
        let mut line = Vec::new();
        let file = File::open(path)?.take(MAX_LINE_BYTES as u64);
        BufReader::new(file).read_until(b'\n', &mut line)?;
        Checksum::START.check(&line).map_err(io::Error::other)?;
        Ok(serde_json::from_slice(&line)?)
    };
    read().inspect_err(|error| tracing::trace!(kind = %error.kind(), ?path, "no usable cache")).ok()
}

/// Overwrites in place. Emptying or replacing the file would make ext4 flush it, which costs as
/// much as a decision's own sync.
pub(super) fn save(path: &Path, checkpoint: &impl Serialize) -> io::Result<()> {
    let mut line = Vec::with_capacity(1024);
    write_object(&mut line, &Saved { release: RELEASE, checkpoint }, Checksum::START)
        .map_err(io::Error::other)?;
    let mut file = platform::private_file_options().write(true).create(true).open(path)?;
    file.write_all(&line)?;
    file.set_len(line.len() as u64)
}
