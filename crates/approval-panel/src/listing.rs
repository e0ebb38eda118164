//! One page of the list: the rows that pass the filters, newest first.

use std::{num::ParseIntError, str::FromStr};

use approval_audit::{Agreement, RequestMetrics, RequestStatus, ReviewOpinion};
use approval_core::{Decider, Outcome, Seq, Timestamp, text::visible};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{index::IndexedLog, row::Row, search::Search, state_file::HiddenState};

const PAGE_ROW_COUNT: usize = 50;

/// The rows that the page requests.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Filter {
    pub search: String,
    show: Option<ResultFilter>,
    by: Option<Decider>,
    agent: Option<String>,
    user: Option<String>,
    machine: Option<String>,
    session: Option<String>,
    /// The last row of the previous page.
    after: Option<PageCursor>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum ResultFilter {
    Allowed,
    Stopped,
    Rejected,
    Failed,
    Open,
    Unfinished,
    Cancelled,
    Agreed,
    Disagreed,
    Observed,
}

/// A row's position in the order of all rows, written `TIME.LOG.SEQ`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
struct PageCursor {
    time: Timestamp,
    log: u32,
    seq: Seq,
}

impl PageCursor {
    fn new(log: &IndexedLog, row: &Row) -> Self {
        Self { time: row.metrics.time, log: log.key, seq: row.seq }
    }
}

impl TryFrom<String> for PageCursor {
    type Error = ParseIntError;

    fn try_from(text: String) -> Result<Self, ParseIntError> {
        let mut parts = text.splitn(3, '.');
        let [time, log, seq] = [(); 3].map(|()| parts.next().unwrap_or_default());
        Ok(Self {
            time: Timestamp(time.parse()?),
            log: u32::from_str(log)?,
            seq: Seq(seq.parse()?),
        })
    }
}

#[derive(Serialize)]
pub(crate) struct Page<'a> {
    rows: Vec<RowView<'a>>,
    /// How many matching rows precede this page.
    newer: usize,
    matching: usize,
}

#[derive(Serialize)]
pub(crate) struct RowView<'a> {
    #[serde(flatten)]
    cursor: PageCursor,
    status: RequestStatus,
    by: Option<Decider>,
    opinion: Option<ReviewOpinion>,
    agent: Option<&'a str>,
    workspace: Option<&'a str>,
    action: &'a str,
    badge: &'a str,
    rationale: &'a str,
}

impl<'a> RowView<'a> {
    pub fn new(log: &'a IndexedLog, row: &'a Row) -> Self {
        Self {
            cursor: PageCursor::new(log, row),
            status: row.metrics.status,
            by: row.metrics.by,
            opinion: row.metrics.opinion,
            agent: log.reader.agent(),
            workspace: log.reader.workspace(),
            action: row.action(),
            badge: row.badge(),
            rationale: row.rationale(),
        }
    }
}

impl ResultFilter {
    fn matches_request(self, metrics: &RequestMetrics) -> bool {
        match self {
            Self::Allowed => metrics.is_auto_allowed(),
            Self::Stopped => metrics.is_stopped(),
            Self::Rejected => metrics.status == RequestStatus::Decided(Outcome::Rejected),
            Self::Failed => metrics.opinion == Some(ReviewOpinion::Failed),
            Self::Open => metrics.status.is_in_progress(),
            Self::Unfinished => metrics.status == RequestStatus::Unfinished,
            Self::Cancelled => metrics.status == RequestStatus::Decided(Outcome::Cancelled),
            Self::Agreed => metrics.get_agreement() == Some(Agreement::Agreed),
            Self::Disagreed => metrics.is_disagreement(),
            Self::Observed => metrics.status == RequestStatus::Observed,
        }
    }
}

impl Filter {
    /// Names are compared in their escaped form, which is the one that the page has.
    pub fn selects_session(&self, log: &IndexedLog) -> bool {
        self.session.as_deref() == Some(&visible(log.reader.log().header().id.as_str()))
    }

    fn matches_log(&self, log: &IndexedLog) -> bool {
        let names = [
            (&self.agent, log.reader.agent()),
            (&self.user, log.user()),
            (&self.machine, log.machine()),
        ];
        (self.session.is_none() || self.selects_session(log))
            && names.into_iter().all(|(requested, name)| {
                requested.is_none() || requested.as_deref() == name.map(visible).as_deref()
            })
    }

    fn matches_request(&self, metrics: &RequestMetrics) -> bool {
        let is_request = metrics.status != RequestStatus::Observed;
        self.show.map_or(is_request, |show| show.matches_request(metrics))
            && self.by.is_none_or(|by| metrics.by == Some(by))
    }

    pub fn build_page<'a>(
        &self,
        logs: &'a [IndexedLog],
        hidden: &'a HiddenState,
        search: &Search,
    ) -> Page<'a> {
        let mut matches = Vec::new();
        for log in logs.iter().filter(|log| self.matches_log(log)) {
            let matches_search = search.create_matcher(log);
            let rows = hidden.iter_visible_rows(log);
            let rows = rows.filter(|row| self.matches_request(&row.metrics) && matches_search(row));
            matches.extend(rows.map(|row| (PageCursor::new(log, row), log, row)));
        }
        let matching = matches.len();
        matches.retain(|(cursor, ..)| self.after.is_none_or(|after| *cursor < after));
        let newer = matching - matches.len();
        let rows =
            matches.into_iter().k_largest_relaxed_by_key(PAGE_ROW_COUNT, |(cursor, ..)| *cursor);
        Page { rows: rows.map(|(_, log, row)| RowView::new(log, row)).collect(), newer, matching }
    }
}
