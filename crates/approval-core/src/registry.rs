//! The ordered chain of answerers.

use std::sync::Arc;

use crate::{AgentId, Answerer};

/// An answerer's position in the chain, and whose requests it receives.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    /// Lower goes first. Answerers of equal order go in the order in which they were added.
    pub order: i32,
    /// The only agent whose requests it receives. `None` receives all.
    pub agent: Option<AgentId>,
}

impl Place {
    /// For answerers that need no person.
    pub const AUTOMATIC: Self = Self::at(0);
    /// For answerers that ask a person.
    pub const PERSON: Self = Self::at(1000);

    /// A position at `order` that receives every agent's requests.
    pub const fn at(order: i32) -> Self {
        Self { order, agent: None }
    }

    /// The same position, for the requests of `agent`.
    #[must_use]
    pub fn only_for(self, agent: AgentId) -> Self {
        Self { agent: Some(agent), ..self }
    }
}

/// Names an added answerer, so that it can be removed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct AnswererId(u64);

/// The sort key of the chain.
pub(crate) type Rank = (i32, AnswererId);

struct Entry {
    rank: Rank,
    agent: Option<AgentId>,
    answerer: Arc<dyn Answerer>,
}

#[derive(Default)]
pub(crate) struct Registry {
    /// Sorted by rank.
    entries: Vec<Entry>,
    next_id: u64,
}

impl Registry {
    pub fn insert(&mut self, place: Place, answerer: Arc<dyn Answerer>) -> AnswererId {
        let id = AnswererId(self.next_id);
        self.next_id += 1;
        self.entries.push(Entry { rank: (place.order, id), agent: place.agent, answerer });
        self.entries.sort_by_key(|entry| entry.rank);
        id
    }

    pub fn remove(&mut self, id: AnswererId) -> Option<Arc<dyn Answerer>> {
        let index = self.entries.iter().position(|entry| entry.rank.1 == id)?;
        Some(self.entries.remove(index).answerer)
    }

    /// The first answerer for `agent` that ranks after `previous`.
    pub fn find_next(
        &self,
        previous: Option<Rank>,
        agent: Option<&AgentId>,
    ) -> Option<(Rank, Arc<dyn Answerer>)> {
        let is_in_scope = |entry: &Entry| entry.agent.is_none() || entry.agent.as_ref() == agent;
        let entry =
            self.entries.iter().find(|entry| Some(entry.rank) > previous && is_in_scope(entry))?;
        Some((entry.rank, entry.answerer.clone()))
    }
}
