//! Lists the entries of git's index, versions 2 to 4. See gitformat-index(5).

use std::{fs::Metadata, time::Duration};

use crate::platform;

const GITLINK_MODE: u32 = 0o16;
const EXTENDED_FLAG: u16 = 0x4000;

pub(in crate::screen) struct IndexEntry<'a> {
    /// Relative to the root of the worktree.
    pub path: &'a str,
    pub object_id: &'a [u8],
    pub is_submodule: bool,
    pub stat: IndexStat,
}

/// A file's metadata when git last saw it match the index.
#[derive(Clone, Copy)]
pub(in crate::screen) struct IndexStat {
    /// The ctime and mtime. `None` if the file may have changed in the clock tick in which git wrote the index.
    timestamps: Option<[Duration; 2]>,
    size: u32,
}

impl IndexStat {
    /// True only if the file with this `metadata` still has the contents of the entry's object.
    pub fn matches(&self, metadata: &Metadata) -> bool {
        self.timestamps.is_some()
            && self.timestamps == platform::get_timestamps(metadata)
            && metadata.len() == u64::from(self.size)
    }
}

/// The index is corrupt, or keeps entries in another file or in whole trees.
pub(in crate::screen) struct IndexError;

pub(in crate::screen) struct Index<'a> {
    rest: &'a [u8],
    version: u32,
    remaining_count: u32,
    hash_length: usize,
    /// The mtime of the index file.
    mtime: Option<Duration>,
    path: Vec<u8>,
}

impl<'a> Index<'a> {
    pub fn new(
        bytes: &'a [u8],
        hash_length: usize,
        mtime: Option<Duration>,
    ) -> Result<Self, IndexError> {
        let mut index = Self {
            rest: bytes,
            version: 0,
            remaining_count: 0,
            hash_length,
            mtime,
            path: Vec::new(),
        };
        let has_signature = index.take_bytes(4)? == b"DIRC";
        (index.version, index.remaining_count) = (index.read_u32()?, index.read_u32()?);
        if has_signature && (2..=4).contains(&index.version) { Ok(index) } else { Err(IndexError) }
    }

    fn take_bytes(&mut self, count: usize) -> Result<&'a [u8], IndexError> {
        self.rest.split_off(..count).ok_or(IndexError)
    }

    fn read_array<const N: usize>(&mut self) -> Result<[u8; N], IndexError> {
        self.take_bytes(N)?.try_into().map_err(|_| IndexError)
    }

    fn read_u32(&mut self) -> Result<u32, IndexError> {
        self.read_array().map(u32::from_be_bytes)
    }

    fn read_timestamp(&mut self) -> Result<Duration, IndexError> {
        Ok(Duration::new(self.read_u32()?.into(), self.read_u32()?))
    }

    pub fn next_entry(&mut self) -> Result<Option<IndexEntry<'_>>, IndexError> {
        if self.remaining_count == 0 {
            return self.check_extensions().map(|()| None);
        }
        self.remaining_count -= 1;
        let start = self.rest.len();
        let [ctime, mtime] = [self.read_timestamp()?, self.read_timestamp()?];
        self.take_bytes(8)?;
        let mode = self.read_u32()?;
        self.take_bytes(8)?;
        let size = self.read_u32()?;
        let object_id = self.take_bytes(self.hash_length)?;
        let flags = u16::from_be_bytes(self.read_array()?);
        if flags & EXTENDED_FLAG != 0 {
            self.take_bytes(2)?;
        }
        let prefix_length = if self.version == 4 {
            self.path.len().checked_sub(self.read_prefix_removal()?)
        } else {
            Some(0)
        };
        self.path.truncate(prefix_length.ok_or(IndexError)?);
        let suffix = self.take_bytes(memchr::memchr(0, self.rest).ok_or(IndexError)?)?;
        self.path.extend(suffix);
        self.take_bytes(if self.version == 4 { 1 } else { 8 - (start - self.rest.len()) % 8 })?;
        // Git trusts the stated length, so it must agree with where the name ends.
        if usize::from(flags & 0xfff) != self.path.len() {
            return Err(IndexError);
        }
        let is_racy = self.mtime.is_none_or(|index_mtime| mtime >= index_mtime);
        let Ok(path) = str::from_utf8(&self.path) else { return Err(IndexError) };
        let stat = IndexStat { timestamps: (!is_racy).then_some([ctime, mtime]), size };
        Ok(Some(IndexEntry { path, object_id, is_submodule: mode >> 12 == GITLINK_MODE, stat }))
    }

    /// How much of the previous path a version 4 entry drops.
    fn read_prefix_removal(&mut self) -> Result<usize, IndexError> {
        match self.read_array()? {
            [low @ ..0x80] => Ok(low.into()),
            [high] => match self.read_array()? {
                [low @ ..0x80] => Ok(((usize::from(high & 0x7f) + 1) << 7) + usize::from(low)),
                _ => Err(IndexError),
            },
        }
    }

    /// An extension whose name starts in lower case changes what the entries mean.
    fn check_extensions(&mut self) -> Result<(), IndexError> {
        while self.rest.len() > self.hash_length {
            let [first, ..] = self.read_array::<4>()?;
            let length = self.read_u32()?;
            self.take_bytes(length as usize)?;
            if !first.is_ascii_uppercase() {
                return Err(IndexError);
            }
        }
        Ok(())
    }
}
