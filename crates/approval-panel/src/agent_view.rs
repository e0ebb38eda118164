//! The panel's fold for one agent, for a host that shows it in its own interface.

use std::{
    error::Error,
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
    sync::Arc,
};

use approval_audit::{RequestStatus, Statistics, format_error};
use approval_core::{Decider, Outcome, Timestamp, text::visible};
use approval_settings::{LiveSettings, SettingsEdit};
use itertools::Itertools;
use serde::Serialize;
use session_log::Store;

use crate::{index::LogIndex, state_file::StateFile};

const MAX_DECISION_COUNT: usize = 100;

type ViewError = Box<dyn Error + Send + Sync>;

/// One agent's counts and latest decisions, with the Auto switch. It cannot answer a request. Calls block.
pub struct AgentView {
    agent: String,
    index: LogIndex,
    settings: LiveSettings,
    state_file: StateFile,
}

/// What an [`AgentView`] shows. Its strings have their invisible characters spelled out.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentSnapshot {
    version: String,
    auto: bool,
    notice: Option<String>,
    counts: Statistics,
    decisions: Vec<DecisionRow>,
}

#[derive(Debug, Serialize)]
struct DecisionRow {
    key: String,
    time: Timestamp,
    action: String,
    result: String,
    badge: String,
    rationale: String,
}

impl AgentView {
    /// A view of the sessions whose header names `agent`. `state_path` records what was cleared.
    pub fn new(
        agent: &str,
        store: Arc<dyn Store>,
        settings: LiveSettings,
        state_path: PathBuf,
    ) -> Self {
        Self {
            agent: agent.into(),
            index: LogIndex::new(store, None),
            settings,
            state_file: StateFile::new(state_path),
        }
    }

    /// The current contents, or `None` if they are the same as at `known_version`.
    pub fn build_snapshot(
        &mut self,
        known_version: Option<&str>,
    ) -> Result<Option<AgentSnapshot>, ViewError> {
        self.index.refresh_if_due();
        let (resolved, hidden) = (self.settings.resolve(), self.state_file.load_state()?);
        let section = &resolved.file.auto_approval;
        let auto = section.enabled && resolved.error.is_none();
        let shadow_notice =
            section.shadow.then(|| "Shadow mode is on, so you are always asked.".into());
        let notice = resolved
            .error
            .as_ref()
            .map(|error| escape_text(&format_error(error)))
            .or(shadow_notice);

        let mut hasher = DefaultHasher::new();
        (self.index.version(), &hidden, auto, &notice, std::process::id()).hash(&mut hasher);
        let version = format!("{:x}", hasher.finish());
        if known_version == Some(&version) {
            return Ok(None);
        }
        let logs = self.index.logs().iter().filter(|log| log.reader.agent() == Some(&self.agent));
        let rows: Vec<_> = logs
            .flat_map(|log| hidden.iter_visible_rows(log).map(|row| (log.key, row)))
            .filter(|(_, row)| row.metrics.status != RequestStatus::Observed)
            .collect();
        let latest = rows
            .iter()
            .k_largest_by_key(MAX_DECISION_COUNT, |(_, row)| (row.metrics.time, row.seq));
        let decisions = latest.map(|(log_key, row)| DecisionRow {
            key: format!("{log_key}:{}", row.seq.0),
            time: row.metrics.time,
            action: escape_text(row.action()),
            result: describe_result(row.metrics.status, row.metrics.by),
            badge: escape_text(row.badge()),
            rationale: escape_text(row.rationale()),
        });
        let counts = rows.iter().map(|(_, row)| &row.metrics).collect();
        Ok(Some(AgentSnapshot { version, auto, notice, counts, decisions: decisions.collect() }))
    }

    /// Sets `auto-approval.enabled` in the user's file. It fails if another layer keeps Auto off.
    pub fn set_auto(&self, is_enabled: bool) -> Result<(), ViewError> {
        self.settings.edit(&SettingsEdit::SetEnabled(is_enabled))?;
        if is_enabled && !self.settings.resolve().file.auto_approval.enabled {
            return Err(
                "Auto stays off, because the host's settings or the managed settings turn it off"
                    .into(),
            );
        }
        Ok(())
    }

    /// Hides the decisions so far. The logs keep them.
    pub fn clear_rows(&mut self) -> Result<(), ViewError> {
        self.index.refresh_now();
        let now = self.index.store().now();
        Ok(self.state_file.update_state(|state| state.clear_rows(self.index.logs(), now))?)
    }
}

impl fmt::Debug for AgentView {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("AgentView").field("agent", &self.agent).finish_non_exhaustive()
    }
}

fn escape_text(text: &str) -> String {
    visible(text).into_owned()
}

fn describe_result(status: RequestStatus, by: Option<Decider>) -> String {
    let decider = by.map(|by| format!(" by: {by}")).unwrap_or_default();
    match status {
        RequestStatus::Decided(Outcome::AllowedOnce) => format!("Allowed{decider}"),
        RequestStatus::Decided(Outcome::Rejected) => format!("Rejected{decider}"),
        RequestStatus::Decided(Outcome::Unavailable) => "Left to you".into(),
        RequestStatus::Decided(Outcome::Cancelled) => "Cancelled".into(),
        RequestStatus::Unfinished => "Unfinished".into(),
        _ => "In progress".into(),
    }
}
