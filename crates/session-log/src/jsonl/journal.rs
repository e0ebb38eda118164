//! Appends to a log: one write for each batch, and no buffering.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    io::Write,
    mem,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use approval_core::{
    Ambient, Event, HolderStatus, Journal, JournalError, Payload, Projection, RequestId,
    Restriction, SessionId, SharedJournal, Timestamp,
};

use super::{checkpoint::Checkpoint, folds, lease, lock::LockedFile, markers, recovery};
use crate::{
    Error, Reader,
    format::KindSet,
    platform::FileFingerprint,
    read::{OpenedLog, scan},
};

pub(super) struct FileJournal {
    id: SessionId,
    path: PathBuf,
    /// `None` while the log is released.
    lock: Option<LockedFile>,
    /// The end of the log as this journal knows it. It is saved before the log is unlocked.
    end: Checkpoint,
    leases: HashMap<RequestId, LockedFile>,
    /// The markers to remove after the next sync.
    cleared_restrictions: BTreeSet<Restriction>,
    /// After a failed sync the system may discard the data and report the next sync as a success.
    is_poisoned: bool,
    ambient: Arc<dyn Ambient>,
}

impl FileJournal {
    pub fn new(
        id: SessionId,
        lock: LockedFile,
        end: Checkpoint,
        ambient: Arc<dyn Ambient>,
    ) -> Self {
        Self {
            id,
            path: lock.path.clone(),
            lock: Some(lock),
            end,
            leases: HashMap::new(),
            cleared_restrictions: BTreeSet::new(),
            is_poisoned: false,
            ambient,
        }
    }

    fn get_lock(&self) -> Result<&LockedFile, Error> {
        if self.is_poisoned {
            return Err(Error::InDoubt(self.path.clone()));
        }
        self.lock.as_ref().ok_or_else(|| Error::Locked(self.id.clone()))
    }

    /// The lock does not keep out an editor or `rm`, and a decision that is written to a deleted
    /// or corrupt log is not on record.
    fn check_unmodified(&mut self) -> Result<(), Error> {
        let lock = self.get_lock()?;
        let fingerprint = lock.fingerprint()?;
        if fingerprint == self.end.fingerprint {
            return Ok(());
        }
        // A backup's hard link or a `chmod` changes the fingerprint too, and does no harm.
        let is_intact = lock.is_linked()?
            && fingerprint.len == self.end.cursor.offset
            && scan(OpenedLog::open(&self.path)?, KindSet::of([]), None)?.cursor == self.end.cursor;
        if !is_intact {
            return Err(Error::Changed(self.path.clone()));
        }
        self.end.fingerprint = fingerprint;
        Ok(())
    }

    /// Writes all of `text` or none of it.
    fn write_atomically(&mut self, text: &[u8]) -> Result<(), Error> {
        let lock = self.get_lock()?;
        let written = (&lock.file).write_all(text).map_err(Error::io("write", &self.path));
        let error = match written.and_then(|()| lock.fingerprint()) {
            Ok(fingerprint) => {
                self.end.fingerprint = fingerprint;
                return Ok(());
            }
            Err(error) => error,
        };
        let undone =
            lock.file.set_len(self.end.cursor.offset).map_err(Error::io("repair", &self.path));
        match undone.and_then(|()| lock.fingerprint()) {
            Ok(fingerprint) => self.end.fingerprint = fingerprint,
            Err(error) => {
                tracing::error!(%error, "cannot undo a failed write");
                self.is_poisoned = true;
            }
        }
        Err(error)
    }

    /// Keeps the markers and leases in step with `event`, which is now in the log.
    fn update_sidecars(&mut self, event: &Event) {
        if let Payload::Decided(decided) = &event.payload {
            lease::remove_lease(&self.path, &decided.id);
        }
        if let Some(restriction) = Restriction::cleared_by(&event.payload) {
            self.cleared_restrictions.insert(restriction);
        } else if let Some(restriction) = Restriction::required_by(&event.payload)
            && restriction != Restriction::MessageLost
            && let Err(error) = self.save_restriction(restriction)
        {
            tracing::warn!(%error, "the restriction is only in the log");
        }
    }

    fn save_checkpoint_and_unlock(&mut self) {
        let Some(lock) = self.lock.take() else { return };
        let is_complete = !self.is_poisoned && self.end.fingerprint.len == self.end.cursor.offset;
        // Without a checkpoint the next writer reads the log, and loses only time.
        if is_complete
            && lock.is_linked().unwrap_or(false)
            && let Err(error) = self.end.save(&self.path)
        {
            tracing::debug!(%error, path = ?self.path, "cannot save the checkpoint");
        }
    }

    /// Moves to the end of the log, and returns the events that other writers appended.
    fn catch_up(&mut self, lock: &LockedFile) -> Result<Vec<Event>, Error> {
        if lock.fingerprint()? == self.end.fingerprint {
            return Ok(Vec::new());
        }
        let (end, _) = recovery::recover_log(lock, OpenedLog::open(&self.path)?)?;
        let changed = || Error::Changed(self.path.clone());
        let rest =
            OpenedLog::open(&self.path)?.seek_to(self.end.cursor.clone()).ok_or_else(changed)?;
        let mut reader = Reader::new(rest);
        let events = reader.by_ref().collect::<Result<_, _>>()?;
        if *reader.cursor() != end.cursor {
            return Err(changed());
        }
        self.end = end;
        Ok(events)
    }
}

impl Journal for FileJournal {
    fn append(&mut self, events: &[Event]) -> Result<(), JournalError> {
        self.check_unmodified()?;
        let (mut cursor, mut text) = (self.end.cursor.clone(), Vec::with_capacity(1024));
        cursor.encode_events(events, &mut text)?;
        self.write_atomically(&text)?;
        self.end.cursor = cursor;
        events.iter().for_each(|event| self.update_sidecars(event));
        Ok(())
    }

    fn sync(&mut self) -> Result<(), JournalError> {
        let synced = self.get_lock()?.file.sync_data();
        self.is_poisoned = synced.is_err();
        synced.map_err(Error::io("sync", &self.path))?;
        self.end.synced_events = self.end.cursor.state.events();
        for restriction in mem::take(&mut self.cleared_restrictions) {
            if let Err(error) = markers::remove_marker(&self.path, restriction) {
                tracing::warn!(%error, "the restriction applies again when the session is resumed");
            }
        }
        Ok(())
    }

    fn replay(&mut self, projection: &mut dyn Projection) -> Result<(), JournalError> {
        if self.lock.is_some() {
            self.check_unmodified()?;
        }
        let event_count = self.end.cursor.state.events();
        Ok(folds::replay_projection(OpenedLog::open(&self.path)?, event_count, projection)?)
    }

    fn save_restriction(&mut self, restriction: Restriction) -> Result<(), JournalError> {
        self.cleared_restrictions.remove(&restriction);
        Ok(markers::save_marker(&self.path, restriction)?)
    }

    fn load_restrictions(&mut self) -> BTreeSet<Restriction> {
        markers::load_markers(&self.path)
    }

    fn as_shared(&mut self) -> Option<&mut dyn SharedJournal> {
        Some(self)
    }
}

impl SharedJournal for FileJournal {
    fn release(&mut self, held_requests: &[RequestId]) -> Result<(), JournalError> {
        self.leases.retain(|id, _| held_requests.contains(id));
        for id in held_requests {
            if !self.leases.contains_key(id) {
                self.leases.insert(id.clone(), lease::acquire_lease(&self.path, id)?);
            }
        }
        self.save_checkpoint_and_unlock();
        Ok(())
    }

    fn reacquire(&mut self, timeout: Duration) -> Result<Vec<Event>, JournalError> {
        let lock = LockedFile::acquire(self.path.clone(), timeout)?;
        let lock = lock.ok_or_else(|| Error::Locked(self.id.clone()))?;
        let events = self.catch_up(&lock)?;
        self.lock = Some(lock);
        Ok(events)
    }

    fn has_changed(&mut self) -> bool {
        !fs::metadata(&self.path)
            .is_ok_and(|metadata| FileFingerprint::of(&metadata) == self.end.fingerprint)
    }

    fn get_holder_status(&mut self, id: &RequestId) -> Result<HolderStatus, JournalError> {
        Ok(lease::get_holder_status(&self.path, id, self.ambient.now())?)
    }

    fn defer(&mut self, id: &RequestId, expires_at: Timestamp) -> Result<(), JournalError> {
        lease::defer_lease(&self.path, id, expires_at)?;
        self.leases.remove(id);
        Ok(())
    }
}

impl Drop for FileJournal {
    fn drop(&mut self) {
        self.save_checkpoint_and_unlock();
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::{io, os::fd::OwnedFd};

    use approval_core::Header;

    use super::*;
    use crate::{
        SystemAmbient,
        format::{Checksum, Dialect},
        read::Cursor,
    };

    #[test]
    fn after_a_failed_sync_nothing_more_is_accepted() {
        // A pipe accepts writes and cannot be synced.
        let (_reader, writer) = io::pipe().unwrap();
        let lock = LockedFile { file: OwnedFd::from(writer).into(), path: "pipe.jsonl".into() };
        let header = Header::new("a".into(), Timestamp(0));
        let cursor = Cursor::new(&header, Dialect::CURRENT, None, 0, 0);
        let fingerprint = lock.fingerprint().unwrap();
        let end = Checkpoint { first: Checksum::START, fingerprint, cursor, synced_events: 0 };
        let mut journal = FileJournal::new(header.id, lock, end, Arc::new(SystemAmbient));

        assert!(journal.sync().unwrap_err().to_string().starts_with("cannot sync pipe.jsonl"));
        for refused in [journal.append(&[]), journal.sync()] {
            assert!(refused.unwrap_err().to_string().contains("may not have reached the disk"));
        }
    }
}
