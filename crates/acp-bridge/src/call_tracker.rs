//! The unfinished tool calls of all sessions, in bounded memory: an agent need not ever finish one.

use std::{collections::VecDeque, sync::Arc};

use foldhash::HashMap;

use crate::tool_call::CallState;

const MAX_BYTES: usize = 1 << 20;
/// What an entry costs besides its text. It also bounds the entry count, at 2,048.
const OVERHEAD_BYTES: usize = 512;
/// This many of the newest entries are kept, whatever their size.
const MIN_ENTRY_COUNT: usize = 8;

#[derive(Debug, Default)]
pub struct TrackedCall {
    pub state: CallState,
    /// Whether the agent has sent an update about it, as opposed to only a request.
    pub is_announced: bool,
    /// Whether the agent has reported it as running.
    pub is_started: bool,
    /// Whether the log has its `tool/call`.
    pub is_logged: bool,
    /// Whether the log has its `approval/observed`.
    pub is_observed: bool,
    /// Whether the agent has asked about it.
    pub is_asked: bool,
    /// The decision's note, to show again after the agent's last update has replaced it.
    pub note: Option<String>,
}

impl TrackedCall {
    /// Whether it runs unasked, and the log does not say so yet.
    pub fn needs_observation(&self) -> bool {
        self.is_started && !self.is_asked && !self.is_observed
    }
}

#[derive(Debug)]
struct Entry {
    call: Box<TrackedCall>,
    byte_count: usize,
    /// The sequence number of the `insert` that stored it.
    sequence: u64,
}

#[derive(Debug)]
struct Insertion {
    session: Arc<str>,
    call_id: Arc<str>,
    sequence: u64,
}

type Entries = HashMap<Arc<str>, HashMap<Arc<str>, Entry>>;

#[derive(Debug, Default)]
pub struct CallTracker {
    sessions: Entries,
    /// Oldest first. Insertions whose entries were since removed are skipped lazily.
    insertions: VecDeque<Insertion>,
    last_sequence: u64,
    entry_count: usize,
    byte_count: usize,
}

impl CallTracker {
    pub fn remove(&mut self, session: &str, call_id: &str) -> Option<Box<TrackedCall>> {
        let entry = self.sessions.get_mut(session)?.remove(call_id)?;
        self.entry_count -= 1;
        self.byte_count -= entry.byte_count;
        Some(entry.call)
    }

    /// For the flags and the note. A change of size must go through `remove` and `insert`.
    pub fn get_mut(&mut self, session: &str, call_id: &str) -> Option<&mut TrackedCall> {
        Some(&mut self.sessions.get_mut(session)?.get_mut(call_id)?.call)
    }

    /// The calls of `session` for which the log lacks an event, oldest first.
    pub fn list_unlogged(&mut self, session: &str) -> impl Iterator<Item = &mut TrackedCall> {
        let entries = self.sessions.get_mut(session).into_iter().flat_map(HashMap::values_mut);
        let mut entries: Vec<_> = entries
            .filter(|entry| !entry.call.is_logged || entry.call.needs_observation())
            .collect();
        entries.sort_by_key(|entry| entry.sequence);
        entries.into_iter().map(|entry| &mut *entry.call)
    }

    /// Stores a call that is not stored now. Calls `on_eviction` with the session of each evicted
    /// call that may still be asked about.
    pub fn insert(
        &mut self,
        session: &Arc<str>,
        call: Box<TrackedCall>,
        mut on_eviction: impl FnMut(&str),
    ) {
        let (call_id, byte_count) =
            (call.state.id.clone(), call.state.byte_count() + OVERHEAD_BYTES);
        self.last_sequence += 1;
        self.entry_count += 1;
        self.byte_count += byte_count;
        let sequence = self.last_sequence;
        let insertion = Insertion { session: session.clone(), call_id: call_id.clone(), sequence };
        self.insertions.push_back(insertion);
        let entry = Entry { call, byte_count, sequence };
        self.sessions.entry(session.clone()).or_default().insert(call_id, entry);

        while self.byte_count > MAX_BYTES
            && self.entry_count > MIN_ENTRY_COUNT
            && let Some(oldest) = self.insertions.pop_front()
        {
            if oldest.is_current(&self.sessions)
                && self.remove(&oldest.session, &oldest.call_id).is_some_and(|call| !call.is_asked)
            {
                on_eviction(&oldest.session);
            }
        }
        if self.insertions.len() > 2 * self.entry_count + 256 {
            self.insertions.retain(|insertion| insertion.is_current(&self.sessions));
            self.sessions.retain(|_, calls| {
                calls.shrink_to_fit();
                !calls.is_empty()
            });
        }
    }
}

impl Insertion {
    fn is_current(&self, sessions: &Entries) -> bool {
        let entry = sessions.get(&self.session).and_then(|calls| calls.get(&self.call_id));
        entry.is_some_and(|entry| entry.sequence == self.sequence)
    }
}
