//! Reads commits, trees and blobs from a repository, within the proof's limit on work.

use std::{
    collections::HashSet,
    ffi::OsStr,
    fmt::Display,
    fs,
    path::{Path, PathBuf},
};

use gix_hash::{ObjectId, Prefix};
use gix_object::{
    CommitRefIter, Find, FindHeader, Kind, TagRefIter, TreeRefIter,
    tree::{Entry, EntryRef},
};
use gix_odb::store::init::Options;
use gix_pack::cache::lru::StaticLinkedList;

use super::{
    Repository,
    references::{get_hash_kind, read_ids},
};
use crate::{
    paths::entry_exists,
    screen::{
        failure::{Proof, ProofFailure, require},
        scope::Scope,
    },
};

const MAX_OBJECT_BYTES: usize = 8 << 20;
const MAX_CACHE_BYTES: usize = 8 << 20;
/// The cost of finding and decompressing one object.
const OBJECT_STEPS: usize = 16;

pub(in crate::screen) struct Objects<'a> {
    scope: &'a Scope<'a>,
    directory: PathBuf,
    hash: gix_hash::Kind,
    store: gix_odb::Handle,
    /// The commits at which a shallow clone ends. Git gives them no parents.
    shallow: HashSet<ObjectId>,
}

/// Ordered by time.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::screen) struct Commit {
    pub time: i64,
    pub tree: ObjectId,
    pub parents: Vec<ObjectId>,
}

impl<'a> Objects<'a> {
    pub fn open(scope: &'a Scope<'a>, repository: &Repository) -> Proof<Self> {
        let (directory, hash) = (repository.common.join("objects"), get_hash_kind(repository));
        let grafts = repository.common.join("info/grafts");
        if entry_exists(&grafts) {
            return Err(scope.fail_at(&grafts, "changes the history that git sees"));
        }
        let packs = directory.join("pack");
        if !scope.read_directory(&packs)?.iter().all(|entry| entry.kind.is_file()) {
            return Err(scope.fail_at(&packs, "holds something other than files"));
        }
        let options = Options {
            decode_limits: gix_pack::data::DecodeLimits {
                max_entry_bytes: Some(MAX_OBJECT_BYTES as u64),
                max_decode_workspace_bytes: Some(MAX_OBJECT_BYTES as _),
            },
            current_dir: Some(repository.root.clone()),
            ..Options::default()
        };
        let store = gix_odb::at_opts(&directory, hash, None, options)
            .map_err(|error| scope.fail_at(&directory, format_args!("cannot be read: {error}")))?
            .with_pack_cache(|| Box::new(StaticLinkedList::<64>::new(MAX_CACHE_BYTES)));
        let shallow = read_ids(scope, &repository.common.join("shallow"), hash)?;
        Ok(Self { scope, directory, hash, store, shallow: shallow.into_iter().collect() })
    }

    /// The objects whose ids start with `digits`, if those could be the start of an id.
    pub fn find_by_prefix(&self, digits: &str) -> Proof<Vec<ObjectId>> {
        let prefix = Prefix::from_hex(digits).ok();
        let Some(prefix) = prefix.filter(|prefix| prefix.hex_len() <= self.hash.len_in_hex())
        else {
            return Ok(Vec::new());
        };
        self.scope.charge_steps(OBJECT_STEPS)?;
        let mut found = HashSet::new();
        self.store
            .lookup_prefix(prefix, Some(&mut found))
            .map_err(|error| to_failure(digits, error))?;
        // Git resolves these two without storing them.
        let empty = [self.hash.empty_tree(), self.hash.empty_blob()];
        found
            .extend(empty.into_iter().filter(|id| id.to_string().starts_with(&prefix.to_string())));
        Ok(found.into_iter().collect())
    }

    /// The commit that `id` is or tags. `None` for a blob or a tree, which has no name to check.
    pub fn peel_to_commit(&self, mut id: ObjectId) -> Proof<Option<ObjectId>> {
        loop {
            self.check_loose_object(id)?;
            let header = self.store.try_header(&id).map_err(|error| to_failure(id, error))?;
            match header.map(|header| header.kind) {
                Some(Kind::Commit) => return Ok(Some(id)),
                Some(Kind::Tag) => {
                    let tag = self.read_object(id, Kind::Tag)?;
                    id = TagRefIter::from_bytes(&tag, self.hash)
                        .target_id()
                        .map_err(|error| to_failure(id, error))?;
                }
                Some(Kind::Blob | Kind::Tree) | None => return Ok(None),
            }
        }
    }

    pub fn read_commit(&self, id: ObjectId) -> Proof<Commit> {
        let bytes = self.read_object(id, Kind::Commit)?;
        let fields = || CommitRefIter::from_bytes(&bytes, self.hash);
        // This comes after the parents, so it fails if one of them is malformed.
        let time = fields().committer().map_err(|error| to_failure(id, error))?.seconds();
        let tree = fields().tree_id().map_err(|error| to_failure(id, error))?;
        let parents = fields().parent_ids().filter(|_| !self.shallow.contains(&id)).collect();
        Ok(Commit { time, tree, parents })
    }

    /// The entries of each tree that the other lacks or that differ in it, sorted.
    pub fn diff_trees(&self, trees: [Option<ObjectId>; 2]) -> Proof<[Vec<Entry>; 2]> {
        let read = |tree: Option<ObjectId>| match tree {
            Some(id) if !id.is_empty_tree() => self.read_object(id, Kind::Tree),
            _ => Ok(Vec::new()),
        };
        let bytes = [read(trees[0])?, read(trees[1])?];
        let parse = |bytes| TreeRefIter::from_bytes(bytes, self.hash).entries();
        let (Ok(old), Ok(new)) = (parse(&bytes[0]), parse(&bytes[1])) else {
            return Err(ProofFailure::new(
                "git's history holds a directory that the screen cannot read",
            ));
        };
        // Git merges the two lists, so in any other order it would report other differences.
        let is_sorted = [&old, &new].iter().all(|entries| entries.is_sorted_by(|a, b| a < b));
        require(is_sorted, "git", "has a malformed directory in its history")?;
        let subtract = |entries: &[EntryRef], others: &[EntryRef]| {
            let mut others = others.iter().peekable();
            let differs = |entry: &&EntryRef| {
                while others.next_if(|other| other < entry).is_some() {}
                others.peek() != Some(entry)
            };
            entries.iter().filter(differs).map(|entry| Entry::from(*entry)).collect()
        };
        Ok([subtract(&old, &new), subtract(&new, &old)])
    }

    /// The blob at `path` in the commit `id`, or `None` if that is missing or is not a file.
    pub fn find_blob(&self, id: ObjectId, path: &Path) -> Proof<Option<ObjectId>> {
        let (mut id, mut is_tree) = (self.read_commit(id)?.tree, true);
        for name in path.iter().map(OsStr::as_encoded_bytes) {
            let [_, entries] = self.diff_trees([None, is_tree.then_some(id)])?;
            let entry =
                entries.iter().find(|entry| entry.filename == name && !entry.mode.is_commit());
            let Some(entry) = entry else { return Ok(None) };
            (id, is_tree) = (entry.oid, entry.mode.is_tree());
        }
        Ok((!is_tree).then_some(id))
    }

    /// Blobs count toward the limit on scanned bytes, not toward the limit on steps.
    pub fn read_blob(&self, id: ObjectId) -> Proof<Vec<u8>> {
        if id.is_empty_blob() { Ok(Vec::new()) } else { self.decompress_object(id, Kind::Blob) }
    }

    fn read_object(&self, id: ObjectId, kind: Kind) -> Proof<Vec<u8>> {
        let bytes = self.decompress_object(id, kind)?;
        self.scope.charge_steps(bytes.len() / 256)?;
        Ok(bytes)
    }

    fn decompress_object(&self, id: ObjectId, kind: Kind) -> Proof<Vec<u8>> {
        self.check_loose_object(id)?;
        let mut bytes = Vec::new();
        let object = self.store.try_find(&id, &mut bytes).map_err(|error| to_failure(id, error))?;
        let object = object.filter(|object| object.kind == kind);
        let length = object
            .ok_or_else(|| to_failure(id, format_args!("there is no such {kind}")))?
            .data
            .len();
        bytes.truncate(length);
        Ok(bytes)
    }

    /// Opening a FIFO at the path of the loose object `id` would block.
    fn check_loose_object(&self, id: ObjectId) -> Proof {
        self.scope.charge_steps(OBJECT_STEPS)?;
        let digits = id.to_string();
        let loose = fs::symlink_metadata(self.directory.join(&digits[..2]).join(&digits[2..]));
        if loose.is_ok_and(|found| !found.is_file()) {
            Err(to_failure(id, "it is not a regular file"))
        } else {
            Ok(())
        }
    }
}

fn to_failure(id: impl Display, cause: impl Display) -> ProofFailure {
    ProofFailure::at(&id.to_string(), format_args!("is a git object that cannot be read: {cause}"))
}
