//! Finds the requests whose text holds every term of a search, in any letter case.

use std::collections::{BTreeSet, HashMap};

use approval_audit::{AuditReader, RequestRecord};
use approval_core::{Seq, text::visible};
use rayon::prelude::*;
use regex::{Match, Regex, RegexBuilder};
use serde_json::Value;

use crate::{
    error::{MAX_SEARCH_CHARS, PanelError},
    index::{IndexedLog, LogIndex},
    row::Row,
};

/// A term must match this much of the start of a session's id.
const MIN_ID_PREFIX_BYTES: usize = 6;

#[derive(Default)]
pub(crate) struct Search {
    query: String,
    terms: Vec<Regex>,
    /// By log key, for the logs that have partial rows.
    scans: HashMap<u32, LogScan>,
}

/// A search through one log, which continues as the log grows.
struct LogScan {
    reader: AuditReader,
    matches: BTreeSet<Seq>,
}

impl Search {
    /// Prepares to search for `query`. If it is the previous query, only new events are read.
    pub fn prepare_query(&mut self, query: &str, index: &LogIndex) -> Result<(), PanelError> {
        if query.chars().count() > MAX_SEARCH_CHARS {
            return Err(PanelError::SearchTooLong);
        }
        if query != self.query {
            let compile_term = |term| {
                RegexBuilder::new(&regex::escape(&visible(term))).case_insensitive(true).build()
            };
            let terms = query.split_whitespace().map(compile_term).collect::<Result<_, _>>()?;
            *self = Self { query: query.to_owned(), terms, scans: HashMap::new() };
        }
        if self.terms.is_empty() {
            return Ok(());
        }
        let previous_scans: Vec<_> = (index.logs().iter())
            .filter(|log| log.iter_rows().any(|row| row.is_partial))
            .map(|log| (log, self.scans.remove(&log.key)))
            .collect();
        self.scans = previous_scans
            .into_par_iter()
            .filter_map(|(log, scan)| Some((log.key, self.continue_scan(index, log, scan)?)))
            .collect();
        Ok(())
    }

    /// The index reports a log that cannot be read, so an error here is only traced.
    fn continue_scan(
        &self,
        index: &LogIndex,
        log: &IndexedLog,
        scan: Option<LogScan>,
    ) -> Option<LogScan> {
        let trace_error = |error: &_| tracing::debug!(%error, "cannot search the log");
        let mut scan = scan.or_else(|| {
            let reader = AuditReader::open(index.store(), &log.location).inspect_err(trace_error);
            Some(LogScan {
                reader: reader.ok()?.without_shell_arguments(),
                matches: BTreeSet::new(),
            })
        })?;
        let terms = self.list_remaining_terms(log);
        let result = scan.reader.visit_records(|record| {
            let text = collect_record_text(record);
            if terms.iter().all(|term| term.is_match(&text)) {
                scan.matches.insert(record.seq);
            } else {
                scan.matches.remove(&record.seq);
            }
        });
        result.unwrap_or_else(|error| trace_error(&error));
        Some(scan)
    }

    /// The terms that the session's own names do not match. A short term would match many a random
    /// id by chance, and the parent directories that all workspaces share.
    fn list_remaining_terms(&self, log: &IndexedLog) -> Vec<&Regex> {
        let reader = &log.reader;
        let [agent, path, id] =
            [reader.agent(), reader.workspace(), Some(reader.log().header().id.as_str())]
                .map(|name| visible(name.unwrap_or_default()));
        let directory_name = path.rsplit('/').find(|name| !name.is_empty()).unwrap_or_default();
        let is_id_prefix =
            |found: Match| found.start() == 0 && found.end() >= id.len().min(MIN_ID_PREFIX_BYTES);
        let matches_session = |term: &Regex| {
            term.is_match(&agent)
                || term.is_match(if term.as_str().contains('/') { &path } else { directory_name })
                || term.find(&id).is_some_and(is_id_prefix)
        };
        self.terms.iter().filter(|term| !matches_session(term)).collect()
    }

    /// The predicate for the rows of `log`.
    pub fn create_matcher(&self, log: &IndexedLog) -> impl Fn(&Row) -> bool + use<'_> {
        let terms = self.list_remaining_terms(log);
        let matches = self.scans.get(&log.key).map(|scan| &scan.matches);
        move |row| match matches {
            Some(matches) if row.is_partial => matches.contains(&row.seq),
            _ => terms.iter().all(|term| term.is_match(row.text())),
        }
    }
}

fn collect_record_text(record: &RequestRecord) -> String {
    let (summary, explanation) = (record.format_summary(), record.explain_status());
    let mut texts =
        vec![&*summary, explanation.badge.as_deref().unwrap_or_default(), &explanation.text];
    let mut values: Vec<_> =
        record.arguments().filter(|_| record.command().is_none()).into_iter().collect();
    while let Some(value) = values.pop() {
        match value {
            Value::String(text) => texts.push(text),
            Value::Array(items) => values.extend(items),
            Value::Object(fields) => values.extend(fields.values()),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
    texts.into_iter().map(visible).collect::<Vec<_>>().join("\0")
}
