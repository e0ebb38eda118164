//! Finds or creates the log of an ACP session.
//!
//! A log is named after its session. Two agents may use one id, and an agent may use one twice, so
//! later logs of that name are `ID~2`, `ID~3` and so on, and a header says whose each is.

use std::{collections::BTreeSet, path::Path};

use approval_core::{EndReason, Header, Restriction, Session, SessionId, State};
use session_log::{Error, Resume, Store};

/// How many consecutive names may be missing, as after a prune, before the search for later ones ends.
const MAX_GENERATION_GAP: u32 = 32;

pub struct LogLocator<'a> {
    pub store: &'a dyn Store,
    pub agent: &'a str,
    /// The agent's id for the session.
    pub session: &'a str,
    pub workspace: Option<&'a Path>,
}

impl LogLocator<'_> {
    pub fn create_log(&self) -> Result<Session, Error> {
        self.create_restricted_log(&BTreeSet::new())
    }

    /// The restrictions are stored first, so that no crash leaves the log without them.
    fn create_restricted_log(
        &self,
        restrictions: &BTreeSet<Restriction>,
    ) -> Result<Session, Error> {
        self.create_next_generation(|id| {
            for restriction in restrictions {
                self.store.record_restriction(&id, *restriction)?;
            }
            self.store.create(Header {
                agent: Some(self.agent.to_owned()),
                cwd: self.workspace.map(Path::to_owned),
                ..Header::new(id, self.store.now())
            })
        })
    }

    /// Takes over the session's log, or creates one if it has none.
    pub fn reopen_log(&self) -> Result<Session, Error> {
        match self.find_log()? {
            Some((header, _)) => self.store.resume(&header.id, Resume::default()),
            None => self.replace_removed_log(),
        }
    }

    /// Creates a log with the restrictions of every removed one, any of which may have been this
    /// session's.
    fn replace_removed_log(&self) -> Result<Session, Error> {
        let existing = self.list_generations()?;
        let last_generation = existing.last().unwrap_or(&0) + MAX_GENERATION_GAP;
        let mut restrictions = BTreeSet::new();
        for generation in (1..=last_generation).filter(|generation| !existing.contains(generation))
        {
            restrictions.extend(self.store.read_restrictions(&self.format_id(generation))?);
        }
        self.create_restricted_log(&restrictions)
    }

    pub fn fork_log(&self, parent: &Header, state: &State) -> Result<Session, Error> {
        self.create_next_generation(|id| {
            let mut header = parent.fork(id, self.store.now(), state);
            header.cwd = self.workspace.map(Path::to_owned).or(header.cwd);
            let session = self.store.create(header)?;
            session.end_turn(EndReason::Interrupted)?;
            Ok(session)
        })
    }

    /// Creates a subagent's log. One from an earlier run is not resumed, since it lacks what the
    /// person has written since.
    pub fn delegate_log(&self, parent: &Session) -> Result<Session, Error> {
        self.create_next_generation(|id| self.store.delegate_with_excerpt(parent, id))
    }

    /// This agent's newest log of the session, preferring one in the same workspace.
    ///
    /// A log that cannot be read might be that one, and might say `never`, so it is an error.
    pub fn find_log(&self) -> Result<Option<(Header, State)>, Error> {
        let mut in_other_workspace = None;
        for generation in self.list_generations()?.into_iter().rev() {
            let (header, state) = self.store.read(&self.format_id(generation), None)?;
            if header.agent.as_deref() != Some(self.agent) {
                continue;
            }
            if self.workspace.is_none() || header.cwd.as_deref() == self.workspace {
                return Ok(Some((header, state)));
            }
            in_other_workspace.get_or_insert((header, state));
        }
        Ok(in_other_workspace)
    }

    /// The id that the session's log most likely has or will get, for when it cannot be opened.
    pub fn guess_log_id(&self) -> Result<SessionId, Error> {
        Ok(self.format_id(self.list_generations()?.pop().unwrap_or(1)))
    }

    fn create_next_generation(
        &self,
        create: impl Fn(SessionId) -> Result<Session, Error>,
    ) -> Result<Session, Error> {
        let mut generation = self.list_generations()?.pop().unwrap_or(0);
        loop {
            generation += 1;
            match create(self.format_id(generation)) {
                // Another proxy took the name just now.
                Err(Error::AlreadyExists(_)) => {}
                result => return result,
            }
        }
    }

    fn list_generations(&self) -> Result<Vec<u32>, Error> {
        let (mut generations, mut generation) = (Vec::new(), 1);
        while generation <= generations.last().unwrap_or(&0) + MAX_GENERATION_GAP {
            match self.store.is_live(&self.format_id(generation)) {
                Ok(_) => generations.push(generation),
                Err(Error::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
            generation += 1;
        }
        Ok(generations)
    }

    fn format_id(&self, generation: u32) -> SessionId {
        // With its own tildes doubled, no id can collide with a later log of another.
        let id = self.session.replace('~', "~~");
        if generation == 1 { id } else { format!("{id}~{generation}") }.into()
    }
}
