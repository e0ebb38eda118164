//! Performs [`LogOperation`]s.

use std::{collections::HashMap, sync::Arc};

use approval_core::{ApprovalPolicy, Event, Payload, Restriction, Session};
use parking_lot::Mutex;

use super::{
    entry::{
        LogEntry, LogError, MAX_ID_BYTES, build_policy_notices, build_turn_start, tighten_mode,
    },
    locator::LogLocator,
};
use crate::{
    approval_mode::ApprovalMode,
    host::Config,
    store_call::{Job, LogKey, LogOperation, LogSpec, Origin, Reply, SessionStatus, UserInput},
};

const LOST_MESSAGE: &str = "one of your messages could not be logged";

type Observer = Arc<dyn Fn(LogKey, &Event) + Send + Sync>;

/// Holds the open logs.
pub struct LogExecutor {
    config: Config,
    observer: Observer,
    /// An entry is locked during its I/O, and this map is not. An entry may lock one with a lower key.
    entries: Mutex<HashMap<LogKey, Arc<Mutex<LogEntry>>>>,
}

/// The result of an operation. A successful [`LogOperation::Ask`] also gives the job to start.
pub type Execution = (Reply, Option<(Session, Box<Job>)>);

impl LogExecutor {
    /// `observer` receives each event that is appended to an open log.
    pub fn new(config: Config, observer: Observer) -> Self {
        Self { config, observer, entries: Mutex::default() }
    }

    pub fn execute(&self, key: LogKey, operation: LogOperation) -> Execution {
        let (mut reply, mut started) = (Reply::default(), None);
        let result = match operation {
            LogOperation::Register(spec) => {
                self.register_log(key, spec);
                Ok(())
            }
            LogOperation::Close => {
                let entry = self.entries.lock().remove(&key);
                drop(entry);
                Ok(())
            }
            operation => self.get_entry(key).and_then(|entry| {
                started = self.apply_operation(key, &mut entry.lock(), operation, &mut reply)?;
                Ok(())
            }),
        };
        if let Err(error) = result {
            tracing::warn!(%error, log = key.0, "a store call failed");
            reply.error = Some(error.to_string());
        }
        (reply, started)
    }

    fn register_log(&self, key: LogKey, spec: LogSpec) {
        let create_entry = || Arc::new(Mutex::new(LogEntry::new(spec.clone())));
        let entry = self.entries.lock().entry(key).or_insert_with(create_entry).clone();
        entry.lock().spec = spec;
    }

    fn get_entry(&self, key: LogKey) -> Result<Arc<Mutex<LogEntry>>, LogError> {
        self.entries.lock().get(&key).cloned().ok_or(LogError::Closed)
    }

    fn apply_operation(
        &self,
        key: LogKey,
        entry: &mut LogEntry,
        operation: LogOperation,
        reply: &mut Reply,
    ) -> Result<Option<(Session, Box<Job>)>, LogError> {
        let read_default_policy = || self.config.service.default_policy();
        match operation {
            LogOperation::Register(_) | LogOperation::Close => {}
            LogOperation::Open { reopen } => {
                if reopen {
                    entry.release_log();
                }
                let result = self.open_log(key, entry);
                entry.last_status = None;
                reply.status = Some(self.read_status(entry, read_default_policy()));
                result?;
            }
            LogOperation::Append { agent_events } => {
                if let Some(log) = &entry.log {
                    log.append_all(agent_events)?;
                }
            }
            LogOperation::RecordInput { agent_events, input, add_notices } => {
                let result = self.record_input(key, entry, agent_events, &input);
                let default_policy = read_default_policy();
                reply.status = Some(self.read_status(entry, default_policy));
                if let Some(log) = entry.log.as_ref().filter(|_| add_notices) {
                    log.append_with(|state| {
                        let events;
                        (reply.notices, events) = build_policy_notices(state, default_policy);
                        events
                    })?;
                }
                result?;
            }
            LogOperation::Ask { agent_events, mut job } => {
                let result = self.append_in_turn(key, entry, agent_events, &[]);
                let status = self.read_status(entry, read_default_policy());
                let request = &mut job.request;
                let loss = entry.has_lost_message.then(|| LOST_MESSAGE.to_owned());
                request.person_only = request.person_only.take().or(loss);
                let blocker = reply.status.insert(status).blocker.clone();
                let log = result?;
                if let Some(agent) = job.agent {
                    self.config.host.apply_agent_rules(agent, request);
                }
                if request.person_only.is_none() {
                    (request.person_only, job.is_self_explanatory) = (blocker, true);
                }
                return Ok(Some((log, job)));
            }
            // If this fails the turn stays open, and the next one continues it.
            LogOperation::EndTurn { agent_events, reason } => {
                if let Some(log) = &entry.log {
                    log.append_with(|state| [agent_events, state.closing_events(reason)].concat())?;
                }
            }
            LogOperation::Switch(mode) => {
                let default_policy = read_default_policy();
                let result = self.switch_mode(key, entry, mode, default_policy);
                entry.last_status = None;
                reply.status = Some(self.read_status(entry, default_policy));
                result?;
            }
            LogOperation::Tighten(mode) => match &entry.log {
                Some(log) => tighten_mode(log, mode)?,
                None => entry.minimum_mode = entry.minimum_mode.max(mode),
            },
            LogOperation::ReportModel(model) => {
                entry.model = Some(model);
                self.report_model(entry);
            }
        }
        Ok(None)
    }

    /// The entry's log, opened if necessary.
    fn open_log(&self, key: LogKey, entry: &mut LogEntry) -> Result<Session, LogError> {
        if let Some(log) = &entry.log {
            return Ok(log.clone());
        }
        if entry.spec.session.len() > MAX_ID_BYTES {
            return Err(LogError::IdTooLong);
        }
        let log = match entry.spec.origin.clone() {
            Origin::New => entry.locator(&*self.config.store).create_log()?,
            Origin::Reopened => entry.locator(&*self.config.store).reopen_log()?,
            Origin::ForkOf(parent, parent_key) => {
                self.fork_log(entry, &parent, parent_key.filter(|parent_key| *parent_key < key))?
            }
            Origin::ChildOf(_, parent_key) => self.delegate_log(entry, parent_key)?,
        };
        let observer = self.observer.clone();
        log.observe(move |event| observer(key, event));
        // The session applies both of these even if it cannot write them.
        let mut result = tighten_mode(&log, entry.minimum_mode);
        if entry.has_lost_message {
            result = result.and(log.record_lost_message(LOST_MESSAGE));
        }
        (entry.log, entry.minimum_mode) = (Some(log.clone()), ApprovalMode::Auto);
        self.report_model(entry);
        result?;
        Ok(log)
    }

    fn fork_log(
        &self,
        entry: &mut LogEntry,
        parent: &str,
        parent_key: Option<LogKey>,
    ) -> Result<Session, LogError> {
        let mut source = None;
        if let Some(Ok(parent)) = parent_key.map(|key| self.get_entry(key)) {
            let parent = parent.lock();
            entry.has_lost_message |= parent.has_lost_message;
            entry.minimum_mode = entry.minimum_mode.max(parent.own_mode());
            if let Some(log) = &parent.log {
                source = Some((log.header().clone(), log.state()));
                log.flush()?;
            }
        }
        let locator = entry.locator(&*self.config.store);
        if source.is_none() {
            source = LogLocator { session: parent, ..locator }.find_log()?;
        }
        Ok(match source {
            Some((header, state)) => locator.fork_log(&header, &state)?,
            None => locator.create_log()?,
        })
    }

    fn delegate_log(&self, entry: &mut LogEntry, parent_key: LogKey) -> Result<Session, LogError> {
        let parent = self.get_entry(parent_key)?;
        let mut parent = parent.lock();
        let parent_log = self.open_log(parent_key, &mut parent)?;
        entry.has_lost_message |= parent.has_lost_message;
        let earlier = entry.locator(&*self.config.store).find_log()?;
        if let Some((header, state)) = earlier
            && header.parent_session.as_ref() == Some(parent_log.id())
        {
            entry.minimum_mode = entry.minimum_mode.max(ApprovalMode::from_overrides(&state));
        }
        Ok(entry.locator(&*self.config.store).delegate_log(&parent_log)?)
    }

    fn append_in_turn(
        &self,
        key: LogKey,
        entry: &mut LogEntry,
        agent_events: Vec<Payload>,
        user_events: &[Payload],
    ) -> Result<Session, LogError> {
        let log = self.open_log(key, entry)?;
        log.append_with(|state| {
            let events = agent_events.into_iter().chain(user_events.iter().cloned());
            build_turn_start(state).into_iter().chain(events).collect()
        })?;
        Ok(log)
    }

    fn record_input(
        &self,
        key: LogKey,
        entry: &mut LogEntry,
        agent_events: Vec<Payload>,
        input: &UserInput,
    ) -> Result<(), LogError> {
        let result = self.append_in_turn(key, entry, agent_events, &input.events);
        entry.has_lost_message |= result.is_err() || input.loss.is_some();
        match (&entry.log, input.loss) {
            (None, _) => self.restrict_closed_log(entry, Restriction::MessageLost),
            (Some(log), Some(reason)) => log.record_lost_message(reason)?,
            // The session itself records a failed append of the person's input.
            (Some(_), None) => {}
        }
        result.map(drop)
    }

    fn switch_mode(
        &self,
        key: LogKey,
        entry: &mut LogEntry,
        mode: ApprovalMode,
        default_policy: ApprovalPolicy,
    ) -> Result<(), LogError> {
        let result = self.open_log(key, entry);
        if let Some(log) = &entry.log {
            return Ok(log.append_with(|state| mode.build_switches(state, default_policy))?);
        }
        entry.minimum_mode = entry.minimum_mode.max(mode);
        match mode {
            ApprovalMode::Never => self.restrict_closed_log(entry, Restriction::Never),
            ApprovalMode::Ask => self.restrict_closed_log(entry, Restriction::AutoOff),
            ApprovalMode::Auto => {}
        }
        result.map(drop)
    }

    /// Makes `restriction` outlast this process, though the log cannot be opened.
    fn restrict_closed_log(&self, entry: &LogEntry, restriction: Restriction) {
        let store = &*self.config.store;
        let id = entry.locator(store).guess_log_id();
        if let Err(error) = id.and_then(|id| store.record_restriction(&id, restriction)) {
            tracing::warn!(%error, ?restriction, "the restriction holds only in this process");
        }
    }

    fn read_status(&self, entry: &mut LogEntry, default_policy: ApprovalPolicy) -> SessionStatus {
        let host = &self.config.host;
        let blocker = match &entry.spec.workspace {
            Some(workspace) => host.find_auto_approval_blocker(workspace),
            None => host.auto_off(),
        };
        let read_mode =
            |log: &Session| log.with_state(|state| ApprovalMode::from_state(state, default_policy));
        let mode = match entry.log.as_ref().map(read_mode) {
            Some(ApprovalMode::Auto) if blocker.is_some() => ApprovalMode::Ask,
            mode => mode.unwrap_or(ApprovalMode::Never),
        };
        // The details are shown only with a new selector.
        let unchanged = entry.last_status.take().filter(|last| last.mode == mode);
        let status = SessionStatus {
            mode,
            own_mode: entry.own_mode(),
            blocker,
            details: unchanged.map_or_else(|| host.details(), |last| last.details),
            log_id: entry.log.as_ref().map(|log| log.id().clone()),
        };
        entry.last_status.insert(status).clone()
    }

    fn report_model(&self, entry: &LogEntry) {
        if let Some((log, model)) = entry.log.as_ref().zip(entry.model.as_ref()) {
            self.config.host.session_uses(log.id(), model);
        }
    }
}
