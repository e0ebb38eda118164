//! Counters and gauges in Prometheus's text format.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use axum::{extract::State, response::Response};
use parking_lot::Mutex;
use session_log_postgres::{DatabaseError, PostgresStore};

use crate::queue::DatabaseQueue;

/// The counters of one instance.
#[derive(Debug, Default)]
pub(crate) struct Metrics {
    pub received_lines: AtomicU64,
    pub rewritten_batches: AtomicU64,
    responses_by_status: Mutex<BTreeMap<u16, u64>>,
}

pub(crate) async fn count_response(
    State(metrics): State<Arc<Metrics>>,
    response: Response,
) -> Response {
    *metrics.responses_by_status.lock().entry(response.status().as_u16()).or_default() += 1;
    response
}

impl Metrics {
    pub async fn render_text(
        &self,
        store: &PostgresStore,
        queue: &DatabaseQueue,
    ) -> Result<String, DatabaseError> {
        let (totals, waiting_count) = (store.count_logs().await?, queue.count_entries().await?);
        let format_help = |name: &str, help: &str| {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            format!("# HELP countersign_{name} {help}\n# TYPE countersign_{name} {kind}\n")
        };
        let samples = [
            ("logs", "Logs in the database.", totals.log_count),
            ("events", "Events in the database.", totals.event_count),
            ("machines", "Machines that have a log in the database.", totals.machine_count),
            (
                "waiting_requests",
                "Requests that wait for an answer.",
                waiting_count.cast_unsigned(),
            ),
            (
                "received_lines_total",
                "Event lines in accepted batches.",
                self.received_lines.load(Ordering::Relaxed),
            ),
            (
                "rewritten_batches_total",
                "Batches refused as rewritten history.",
                self.rewritten_batches.load(Ordering::Relaxed),
            ),
        ];
        let mut text: String = samples
            .into_iter()
            .map(|(name, help, value)| {
                format!("{}countersign_{name} {value}\n", format_help(name, help))
            })
            .collect();
        text += &format_help("http_responses_total", "HTTP responses, by status code.");
        for (status, count) in self.responses_by_status.lock().iter() {
            text += &format!("countersign_http_responses_total{{code=\"{status}\"}} {count}\n");
        }
        Ok(text)
    }
}
