//! Walks commits and their trees, and checks each file that a command would print from them.

use std::{
    collections::{BinaryHeap, HashMap, HashSet},
    mem,
    path::{Path, PathBuf},
};

use gix_hash::ObjectId;
use gix_object::{bstr::ByteSlice, tree::Entry};

use super::{output::OutputChecker, pathspecs::Pathspecs};
use crate::screen::{
    failure::{Proof, require},
    repository::objects::{Commit, Objects},
    scope::Scope,
};

const MAX_DIRECTORY_DEPTH: usize = 64;

pub(super) struct HistoryWalker<'a> {
    pub scope: &'a Scope<'a>,
    pub output: &'a OutputChecker<'a>,
    /// The root of the working tree.
    pub root: &'a Path,
    pub objects: &'a Objects<'a>,
    pub pathspecs: Pathspecs,
    /// Otherwise a merge is compared with its first parent alone.
    pub compares_every_parent: bool,
    /// An unchanged file may be printed too, as the source of a copy.
    pub includes_unchanged: bool,
    pub enters_submodules: bool,
}

impl HistoryWalker<'_> {
    /// Checks what changed in `commits` and their ancestors, to a depth of `generations`. The
    /// commit `hidden` and its ancestors may be skipped.
    pub fn check_log(
        &self,
        mut commits: Vec<ObjectId>,
        hidden: Option<ObjectId>,
        generations: usize,
    ) -> Proof {
        let mut hidden = Ancestry::new(self.objects, hidden)?;
        let mut seen = HashSet::new();
        for _ in 0..generations {
            commits.retain(|id| seen.insert(*id));
            if commits.is_empty() {
                break;
            }
            for id in mem::take(&mut commits) {
                let commit = self.objects.read_commit(id)?;
                if hidden.contains_commit(id, commit.time)? {
                    continue;
                }
                if commit.parents.is_empty() {
                    self.check_trees([None, Some(commit.tree)])?;
                }
                for parent in commit.parents.iter().take(if self.compares_every_parent {
                    usize::MAX
                } else {
                    1
                }) {
                    let before = self.objects.read_commit(*parent)?.tree;
                    self.check_trees([Some(before), Some(commit.tree)])?;
                }
                commits.extend(commit.parents);
            }
        }
        Ok(())
    }

    /// Checks what differs between any two of `commits`.
    pub fn check_between(&self, commits: &[ObjectId]) -> Proof {
        let get_tree = |id| self.objects.read_commit(id).map(|commit| Some(commit.tree));
        commits
            .windows(2)
            .try_for_each(|pair| self.check_trees([get_tree(pair[0])?, get_tree(pair[1])?]))
    }

    /// Checks every file in `commits`.
    pub fn check_all_files(&self, commits: &[ObjectId]) -> Proof {
        let check = |id| self.check_trees([None, Some(self.objects.read_commit(id)?.tree)]);
        commits.iter().copied().try_for_each(check)
    }

    /// The id of every file and submodule in `commit` that the pathspecs may include, by absolute path.
    pub fn list_files(&self, commit: ObjectId) -> Proof<HashMap<PathBuf, ObjectId>> {
        let mut files = HashMap::new();
        let trees = [None, Some(self.objects.read_commit(commit)?.tree)];
        self.visit_differences(self.root, trees, 0, &mut |path, entry| {
            files.insert(path, entry.oid);
            Ok(())
        })?;
        Ok(files)
    }

    /// Checks the files that differ between two root `trees`.
    fn check_trees(&self, trees: [Option<ObjectId>; 2]) -> Proof {
        if self.includes_unchanged && trees.iter().all(Option::is_some) {
            return trees.into_iter().try_for_each(|tree| self.check_trees([None, tree]));
        }
        self.visit_differences(self.root, trees, 0, &mut |path, entry| {
            if !entry.mode.is_commit() {
                return self.output.check_blob(self.objects, &path, entry.oid);
            }
            match self.enters_submodules {
                true => {
                    Err(self.scope.fail_at(&path, "is a submodule whose history would be printed"))
                }
                false => Ok(()),
            }
        })
    }

    /// Calls `visit` with each file and submodule that differs between two versions of `directory`.
    fn visit_differences(
        &self,
        directory: &Path,
        trees: [Option<ObjectId>; 2],
        depth: usize,
        visit: &mut dyn FnMut(PathBuf, &Entry) -> Proof,
    ) -> Proof {
        if trees[0] == trees[1] {
            return Ok(());
        }
        require(
            depth <= MAX_DIRECTORY_DEPTH,
            "git",
            "has directories nested too deep in its history",
        )?;
        let sides = self.objects.diff_trees(trees)?;
        for (side, entry) in
            [0, 1].into_iter().flat_map(|side| sides[side].iter().map(move |entry| (side, entry)))
        {
            self.scope.charge_steps(1 + self.pathspecs.pattern_count() / 16)?;
            let is_valid_name =
                !entry.filename.contains(&b'/') && !matches!(&entry.filename[..], b"." | b"..");
            require(is_valid_name, "git", "has a malformed directory in its history")?;
            let path = directory.join(entry.filename.to_os_str_lossy());
            if entry.mode.is_tree() {
                let others = &sides[1 - side];
                let other =
                    others.binary_search(entry).map_or(None, |index| Some(others[index].oid));
                if (side == 0 || other.is_none()) && self.pathspecs.may_include_below(&path) {
                    self.visit_differences(&path, [other, Some(entry.oid)], depth + 1, visit)?;
                }
            } else if self.pathspecs.may_include(&path)
                || entry.mode.is_commit() && self.pathspecs.may_include_below(&path)
            {
                visit(path, entry)?;
            }
        }
        Ok(())
    }
}

/// A commit and its ancestors, found only as far back in time as they are asked about.
struct Ancestry<'a> {
    objects: &'a Objects<'a>,
    ancestors: HashSet<ObjectId>,
    newest_first: BinaryHeap<Commit>,
}

impl<'a> Ancestry<'a> {
    fn new(objects: &'a Objects<'a>, tip: Option<ObjectId>) -> Proof<Self> {
        let newest_first = tip.iter().map(|id| objects.read_commit(*id)).collect::<Proof<_>>()?;
        Ok(Self { objects, ancestors: tip.into_iter().collect(), newest_first })
    }

    /// A wrong clock can make this miss an ancestor, and never makes it find one.
    fn contains_commit(&mut self, id: ObjectId, time: i64) -> Proof<bool> {
        while !self.ancestors.contains(&id)
            && self.newest_first.peek().is_some_and(|newest| newest.time >= time)
            && let Some(newest) = self.newest_first.pop()
        {
            for parent in newest.parents.into_iter().filter(|parent| self.ancestors.insert(*parent))
            {
                self.newest_first.push(self.objects.read_commit(parent)?);
            }
        }
        Ok(self.ancestors.contains(&id))
    }
}
