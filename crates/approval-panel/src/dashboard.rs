//! Everything that the page shows, apart from the inbox. It has no HTTP in it.

use std::{
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use approval_audit::{
    AuditReader, RequestRecord, RequestStatus, SessionSummary, Statistics, Suggestions,
    format_error,
};
use approval_core::{RequestId, Seq, SessionId, Timestamp};
use itertools::Itertools;
use jiff::tz::TimeZone;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    action_view::ActionView,
    chart::Chart,
    controls::LocalControls,
    error::PanelError,
    index::LogIndex,
    listing::{Filter, Page, RowView},
    row::{MemoryBudget, Row},
    search::Search,
    settings_view::SettingsView,
    state_file::HiddenState,
};

const LATEST_SESSION_COUNT: usize = 6;
const MAX_LISTED_PROBLEMS: usize = 20;
/// A host does not report every answer to its prompt, so a request left there is listed only this long.
const HOST_PROMPT_LIFETIME_MS: i64 = 15 * 60_000;
/// A request is briefly waiting between two automatic steps.
const MIN_WAITING_MS: i64 = 1000;

pub(crate) struct Dashboard {
    pub index: LogIndex,
    /// `None` on a team's panel.
    controls: Option<Arc<LocalControls>>,
    search: Search,
}

/// The whole page, as `page/api.js` describes it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct View<'a> {
    version: String,
    settings: Option<SettingsView>,
    problems: Vec<String>,
    problem_count: usize,
    /// How many logs the figures do not include yet.
    unloaded_count: usize,
    cleared_at: Option<Timestamp>,
    dismissed_count: usize,
    waiting: Vec<WaitingView<'a>>,
    statistics: Statistics,
    chart: Option<Chart>,
    page: Page<'a>,
    agents: BTreeSet<&'a str>,
    users: BTreeSet<&'a str>,
    machines: BTreeSet<&'a str>,
    /// The session that the list is filtered by.
    scope: Option<SessionSummary>,
    sessions: Vec<SessionSummary>,
    suggestions: Option<Suggestions<'a>>,
}

/// A request that its log shows as left to the person. The inbox may have no entry for it.
#[derive(Hash, Serialize)]
#[serde(rename_all = "camelCase")]
struct WaitingView<'a> {
    log: u32,
    seq: Seq,
    time: Timestamp,
    id: &'a RequestId,
    session: &'a SessionId,
    agent: Option<&'a str>,
    workspace: Option<&'a str>,
    is_at_host_prompt: bool,
}

impl Dashboard {
    pub fn new(index: LogIndex, controls: Option<Arc<LocalControls>>) -> Self {
        Self { index, controls, search: Search::default() }
    }

    pub fn refresh_logs(&mut self) {
        self.index.refresh_if_due();
    }

    /// The page under `filter`, or `None` if it would be the same as at `known_version`.
    pub fn build_view(
        &mut self,
        filter: &Filter,
        zone: &TimeZone,
        known_version: Option<&str>,
    ) -> Result<Option<Value>, PanelError> {
        self.refresh_logs();
        let controls = self.controls.as_deref();
        let settings = controls.map(|controls| {
            SettingsView::new(controls.settings.path(), &controls.settings.resolve())
        });
        let policy = settings.as_ref().map(|settings| settings.policy).unwrap_or_default();
        let state = controls.map(|controls| controls.state_file.load_state()).transpose();
        let (hidden, state_error) = match state {
            Ok(hidden) => (hidden.unwrap_or_default(), None),
            Err(error) => (HiddenState::default(), Some(format_error(&error))),
        };
        let logs = self.index.logs();
        let latest_logs = logs
            .iter()
            .k_largest_by_key(LATEST_SESSION_COUNT, |log| (log.reader.last_active(), log.key));
        let sessions: Vec<_> =
            latest_logs.map(|log| log.reader.summarize_session(policy)).collect();
        let waiting = list_waiting_requests(&self.index);

        let mut hasher = DefaultHasher::new();
        (self.index.version(), &hidden, &state_error, &waiting).hash(&mut hasher);
        serde_json::to_string(&(&settings, &sessions))?.hash(&mut hasher);
        let version = format!("{:x}", hasher.finish());
        if known_version == Some(&version) {
            return Ok(None);
        }

        self.search.prepare_query(&filter.search, &self.index)?;
        let rows = logs.iter().flat_map(|log| hidden.iter_visible_rows(log));
        let metrics: Vec<_> = rows.map(|row| &row.metrics).collect();
        let requests = metrics.iter().filter(|metrics| metrics.status != RequestStatus::Observed);
        let problems: Vec<_> =
            state_error.iter().chain(self.index.iter_errors().sorted()).collect();
        let scope = logs.iter().find(|log| filter.selects_session(log));
        let view = View {
            version,
            problem_count: problems.len(),
            unloaded_count: self.index.unloaded_count(),
            problems: problems.into_iter().take(MAX_LISTED_PROBLEMS).cloned().collect(),
            cleared_at: hidden.cleared_at,
            dismissed_count: hidden.dismissed.len(),
            waiting,
            statistics: metrics.iter().copied().collect(),
            chart: Chart::new(requests.copied(), zone),
            page: filter.build_page(logs, &hidden, &self.search),
            agents: logs.iter().filter_map(|log| log.reader.agent()).collect(),
            users: logs.iter().filter_map(|log| log.user()).collect(),
            machines: logs.iter().filter_map(|log| log.machine()).collect(),
            scope: scope.map(|log| log.reader.summarize_session(policy)),
            sessions,
            suggestions: controls.map(|controls| controls.build_suggestions(&self.index, &hidden)),
            settings,
        };
        Ok(Some(serde_json::to_value(view)?))
    }

    /// One request in full, read from its log, and its session.
    pub fn load_detail(&self, log_key: u32, seq: Seq) -> Result<Value, PanelError> {
        let log = self.index.logs().iter().find(|log| log.key == log_key);
        let log = log.ok_or(PanelError::RequestNotFound)?;
        let record = AuditReader::open(self.index.store(), &log.location)?.find_record(seq);
        let record = record.ok_or(PanelError::RequestNotFound)?;
        let mut request = serde_json::to_value(&record)?;
        // `action` below has the same in the form that is shown.
        request["action"] = Value::Null;
        if let Some(context) = record.context.as_ref().filter(|context| !context.settings.is_null())
        {
            request["context"]["settings"] = format!("{:#}", context.settings).into();
        }
        let policy = self.controls.as_ref().map(|controls| controls.settings.policy());
        Ok(json!({
            "request": request,
            "action": ActionView::from_record(&record),
            "row": RowView::new(log, &Row::new(&record, &mut { MemoryBudget::FULL })),
            "session": log.reader.summarize_session(policy.unwrap_or_default()),
        }))
    }
}

/// Oldest first.
fn list_waiting_requests(index: &LogIndex) -> Vec<WaitingView<'_>> {
    let now = index.store().now();
    let is_waiting = |record: &&RequestRecord| match &record.decision {
        Some(decision) => {
            record.is_at_host_prompt
                && now.0.saturating_sub(decision.time.0) < HOST_PROMPT_LIFETIME_MS
        }
        None => {
            record.status == RequestStatus::Waiting
                && now.0.saturating_sub(record.time.0) >= MIN_WAITING_MS
        }
    };
    let requests = index.logs().iter().flat_map(|log| {
        log.reader.list_open_records().filter(is_waiting).map(|record| WaitingView {
            log: log.key,
            seq: record.seq,
            time: record.time,
            id: &record.asked.id,
            session: &log.reader.log().header().id,
            agent: log.reader.agent(),
            workspace: log.reader.workspace(),
            is_at_host_prompt: record.is_at_host_prompt,
        })
    });
    requests.sorted_by_key(|request| request.time).collect()
}
