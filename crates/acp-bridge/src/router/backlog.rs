//! The lines that wait while their family is held.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use crate::{
    store_call::RequestKey,
    wire::{Id, Side},
};

/// What an entry costs besides its line.
const ENTRY_OVERHEAD_BYTES: usize = 128;

/// Where a hold or a deferred line came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// A message, an answer to a form, or a switch: something that no grant may overtake.
    UserInput,
    Other(Side),
}

impl Cause {
    pub fn side(self) -> Side {
        match self {
            Self::UserInput => Side::Client,
            Self::Other(side) => side,
        }
    }
}

/// Defers a family's lines until it is [released](Backlogs::release).
#[derive(Debug)]
#[must_use]
pub struct Hold {
    family: Arc<str>,
    cause: Cause,
}

/// A name that a deferred line introduces. Later lines that use it belong to the same family.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Alias {
    Request(Side, Id),
    Session(Arc<str>),
}

#[derive(Debug)]
pub enum Deferred {
    Line(Side, Vec<u8>),
    /// A request to put to the service again.
    Retry(RequestKey),
}

impl Deferred {
    fn byte_count(&self) -> usize {
        ENTRY_OVERHEAD_BYTES + if let Self::Line(_, line) = self { line.len() } else { 0 }
    }
}

#[derive(Debug, Default)]
struct Backlog {
    hold_count: usize,
    /// How many holds and entries are caused by [`Cause::UserInput`].
    user_input_count: usize,
    entries: VecDeque<(Deferred, Cause, Option<Alias>)>,
}

#[derive(Debug, Default)]
pub struct Backlogs {
    /// Only the families that have a hold or an entry.
    families: HashMap<Arc<str>, Backlog>,
    /// Families whose last hold was released.
    released: Vec<Arc<str>>,
    aliases: HashMap<Alias, Arc<str>>,
    byte_count: usize,
    /// The number of holds and entries from each [`Side`].
    side_counts: [usize; 2],
}

impl Backlogs {
    pub fn is_empty(&self) -> bool {
        self.families.is_empty()
    }

    pub fn is_held(&self, family: &str) -> bool {
        self.families.contains_key(family)
    }

    pub fn has_lines_from(&self, side: Side) -> bool {
        self.side_counts[side as usize] > 0
    }

    /// Whether input of the person's has arrived for `family` and is not yet logged.
    pub fn has_user_input(&self, family: &str) -> bool {
        self.families.get(family).is_some_and(|backlog| backlog.user_input_count > 0)
    }

    pub fn byte_count(&self) -> usize {
        self.byte_count
    }

    pub fn find_family(&self, alias: &Alias) -> Option<&Arc<str>> {
        self.aliases.get(alias)
    }

    pub fn hold(&mut self, family: &Arc<str>, cause: Cause) -> Hold {
        self.count_cause(family, cause).hold_count += 1;
        Hold { family: family.clone(), cause }
    }

    pub fn release(&mut self, Hold { family, cause }: Hold) {
        self.side_counts[cause.side() as usize] -= 1;
        if let Some(backlog) = self.families.get_mut(&family) {
            backlog.user_input_count -= usize::from(cause == Cause::UserInput);
            backlog.hold_count -= 1;
            if backlog.hold_count == 0 {
                self.released.push(family);
            }
        }
    }

    /// Queues `deferred` behind the holds of `family`, which must be held.
    pub fn defer(
        &mut self,
        family: &Arc<str>,
        deferred: Deferred,
        cause: Cause,
        alias: Option<Alias>,
    ) {
        self.byte_count += deferred.byte_count();
        self.aliases.extend(alias.clone().map(|alias| (alias, family.clone())));
        self.count_cause(family, cause).entries.push_back((deferred, cause, alias));
    }

    /// The oldest entry of a family that has no hold.
    pub fn pop_ready(&mut self) -> Option<Deferred> {
        while let Some(family) = self.released.last() {
            if let Some(backlog) = self.families.get_mut(family)
                && backlog.hold_count == 0
            {
                if let Some((deferred, cause, alias)) = backlog.entries.pop_front() {
                    backlog.user_input_count -= usize::from(cause == Cause::UserInput);
                    self.side_counts[cause.side() as usize] -= 1;
                    self.byte_count -= deferred.byte_count();
                    if let Some(alias) = alias {
                        self.aliases.remove(&alias);
                    }
                    return Some(deferred);
                }
                self.families.remove(family);
            }
            self.released.pop();
        }
        None
    }

    fn count_cause(&mut self, family: &Arc<str>, cause: Cause) -> &mut Backlog {
        self.side_counts[cause.side() as usize] += 1;
        let backlog = self.families.entry(family.clone()).or_default();
        backlog.user_input_count += usize::from(cause == Cause::UserInput);
        backlog
    }
}
