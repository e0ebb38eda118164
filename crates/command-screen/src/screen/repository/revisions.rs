//! Finds the commits that a command's operands might name. See gitrevisions(7).

use std::collections::HashSet;

use gix_hash::ObjectId;

use super::{Repository, objects::Objects, references::References};
use crate::screen::{
    failure::{Proof, ProofFailure, require},
    flags::is_digits,
    scope::Scope,
};

/// One operand that may be a revision. Each list holds all that it might resolve to.
#[derive(Debug)]
pub(in crate::screen) enum Revision {
    Commit(Vec<ObjectId>),
    /// `commit:path`
    Path(Vec<ObjectId>),
    /// `^commit`
    Not(Vec<ObjectId>),
    /// `from..to`
    Range {
        from: Vec<ObjectId>,
        to: Vec<ObjectId>,
    },
    /// `from...to`
    Fork {
        from: Vec<ObjectId>,
        to: Vec<ObjectId>,
    },
    /// A form that is not modelled. It names an ancestor of one of these commits or of any reference.
    Unknown(Vec<ObjectId>),
}

impl Revision {
    pub fn commits(&self) -> impl Iterator<Item = ObjectId> {
        let (from, to): (&[_], _) = match self {
            Self::Commit(to) | Self::Path(to) | Self::Not(to) | Self::Unknown(to) => (&[], to),
            Self::Range { from, to } | Self::Fork { from, to } => (from, to),
        };
        from.iter().chain(to).copied()
    }
}

pub(in crate::screen) struct RevisionResolver<'a> {
    pub objects: Objects<'a>,
    references: References<'a>,
}

impl<'a> RevisionResolver<'a> {
    pub fn open(scope: &'a Scope<'a>, repository: &'a Repository) -> Proof<Self> {
        let objects = Objects::open(scope, repository)?;
        Ok(Self { objects, references: References::open(scope, repository)? })
    }

    /// Every commit in a reference or a reflog.
    pub fn list_all_commits(&self) -> Proof<Vec<ObjectId>> {
        self.filter_commits(self.references.list_all()?)
    }

    /// The commits among `objects`. A reflog may name commits that were pruned.
    fn filter_commits(&self, objects: Vec<ObjectId>) -> Proof<Vec<ObjectId>> {
        let objects: HashSet<_> = objects.into_iter().collect();
        objects
            .into_iter()
            .filter_map(|object| self.objects.peel_to_commit(object).transpose())
            .collect()
    }

    /// `None` if git would take `text` for a path, or refuse it.
    pub fn parse_revision(&self, text: &str) -> Proof<Option<Revision>> {
        // Git prints the file of `a..b:path` and of `^a:path`, which are not modelled.
        let combines_path = text.split_once(':').is_some_and(|(commit, path)| {
            commit.starts_with('^')
                || commit.contains("..")
                || path.replace("../", "").contains("..")
        });
        require(!combines_path, text, "names a file in a range of revisions")?;
        if let Some((from, rest)) = text.split_once("..") {
            let to = rest.strip_prefix('.');
            let end = |text: &str| self.parse_single(if text.is_empty() { "HEAD" } else { text });
            // Braces may hold dots of their own, as in `main^{/a..b}`.
            match (end(from)?, end(to.unwrap_or(rest))?) {
                (Some(Revision::Commit(from)), Some(Revision::Commit(end))) => {
                    return Ok(Some(match to {
                        Some(_) => Revision::Fork { from, to: end },
                        None => Revision::Range { from, to: end },
                    }));
                }
                (Some(from), Some(to)) => {
                    return Ok(Some(Revision::Unknown(
                        from.commits().chain(to.commits()).collect(),
                    )));
                }
                _ => {}
            }
        }
        let Some(negated) = text.strip_prefix('^') else { return self.parse_single(text) };
        Ok(self.parse_single(negated)?.map(|revision| match revision {
            Revision::Commit(commits) => Revision::Not(commits),
            other => Revision::Unknown(other.commits().collect()),
        }))
    }

    fn parse_single(&self, text: &str) -> Proof<Option<Revision>> {
        let (commit, path) = text.split_once(':').map_or((text, None), |(a, b)| (a, Some(b)));
        let (base, steps) = commit.split_at(commit.find(['~', '^']).unwrap_or(commit.len()));
        let (name, selector) = base.split_once("@{").map_or((base, None), |(a, b)| (a, Some(b)));
        let name = if name == "@" { "HEAD" } else { name };
        let mut objects = self.references.resolve_name(name)?;
        // What `git describe` prints ends in an id.
        objects.extend(self.objects.find_by_prefix(name.rsplit("-g").next().unwrap_or(name))?);
        let unnamed_object_failure = || {
            ProofFailure::at(
                text,
                "may name a file or directory by its id, and that may hold a secret",
            )
        };
        let peel = |object| self.objects.peel_to_commit(object)?.ok_or_else(unnamed_object_failure);
        let mut commits = objects.into_iter().map(peel).collect::<Proof<Vec<_>>>()?;
        if selector.is_some() {
            commits.extend(self.filter_commits(self.references.resolve_reflog(name)?)?);
        }
        commits.sort();
        commits.dedup();
        let is_selector_modelled = selector
            .is_none_or(|rest| name == "stash" && rest.strip_suffix('}').is_some_and(is_digits));
        if commits.is_empty() && is_selector_modelled {
            return Ok(None);
        }
        let stepped =
            if is_selector_modelled { self.follow_steps(commits.clone(), steps)? } else { None };
        Ok(Some(match stepped {
            None if path.is_some() => {
                return Err(ProofFailure::at(text, "names a file in a revision that is not known"));
            }
            Some(commits) if path.is_some() => Revision::Path(commits),
            Some(commits) => Revision::Commit(commits),
            None => Revision::Unknown(commits),
        }))
    }

    /// Follows `steps` such as `~2^2`, or returns `None` for any others.
    fn follow_steps(
        &self,
        mut commits: Vec<ObjectId>,
        mut steps: &str,
    ) -> Proof<Option<Vec<ObjectId>>> {
        while let Some(rest) = steps.strip_prefix(['~', '^']) {
            let (digits, after) = rest.split_at(rest.find(['~', '^']).unwrap_or(rest.len()));
            let number = if digits.is_empty() { Some(1) } else { digits.parse().ok() };
            let Some(number) = number.filter(|_| !digits.starts_with('+')) else { return Ok(None) };
            let (repeat_count, parent) = match steps.starts_with('~') {
                true => (number, 0),
                false => (usize::min(number, 1), number.saturating_sub(1)),
            };
            for _ in 0..repeat_count {
                if commits.is_empty() {
                    break;
                }
                let parents = commits
                    .iter()
                    .map(|id| Ok(self.objects.read_commit(*id)?.parents.get(parent).copied()));
                commits = parents.filter_map(Result::transpose).collect::<Proof<_>>()?;
            }
            steps = after;
        }
        Ok(Some(commits))
    }
}
