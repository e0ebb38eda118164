//! `countersign log stats`.

use std::{io::Write, process::ExitCode};

use approval_audit::Statistics;
use approval_core::Timestamp;
use itertools::Itertools;
use parking_lot::Mutex;
use serde::Serialize;

use super::{
    output,
    source::{self, LogSource},
};

/// Count the decisions, who made them, and what the judge cost
#[derive(clap::Args)]
pub struct Args {
    /// Session ids, log files or directories of logs, dsh's too [default: all of Countersign's]
    #[arg(value_name = "SESSION|PATH")]
    sources: Vec<String>,
    /// Count only requests younger than this, such as 12h or 7d
    #[arg(long, value_name = "AGE", value_parser = source::parse_age)]
    since: Option<Timestamp>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    sessions: usize,
    #[serde(flatten)]
    statistics: Statistics,
    /// Why some logs are counted in part or not at all.
    errors: Vec<String>,
}

pub fn run(args: Args, source: &LogSource) -> anyhow::Result<ExitCode> {
    let is_recent = |time| args.since.is_none_or(|since| time >= since);
    let statistics = Mutex::new(Statistics::default());
    let (activity, errors) = source.scan_named_logs(&args.sources, |reader| {
        let mut reader = reader.without_shell_arguments();
        let result = reader.visit_records(|record| {
            if is_recent(record.time) {
                let metrics = record.get_metrics();
                statistics.lock().add_request(&metrics);
            }
        });
        (reader.last_active(), result)
    })?;
    let sessions = activity.into_iter().filter(|time| is_recent(*time)).count();
    let report = Report { sessions, statistics: statistics.into_inner(), errors };

    let mut stdout = output::open_stdout();
    if args.json {
        stdout.write_all(output::format_json_line(&report)?.as_bytes())?;
    } else {
        output::write_table(&mut stdout, None, format_rows(&report))?;
    }
    stdout.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// The non-zero counts, each followed by its label.
fn format_parts(parts: &[(u64, &str)]) -> String {
    parts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, label)| format!("{count} {label}"))
        .join(", ")
}

/// Each row is a name, a number, and that number's breakdown.
fn format_rows(Report { sessions, statistics, errors }: &Report) -> Vec<[String; 3]> {
    let Statistics { by, outcomes, tokens, agreement, .. } = statistics;
    let seen = format_parts(&[
        (outcomes.allowed_once, "allowed-once"),
        (outcomes.rejected, "rejected"),
        (outcomes.cancelled, "cancelled"),
        (outcomes.unavailable, "unavailable"),
        (statistics.in_progress, "in progress"),
        (statistics.unfinished, "unfinished"),
    ]);
    let allowed = if by.unrecorded > 0 {
        "other than by you, as far as logged"
    } else {
        "without asking you"
    };
    let stopped = format_parts(&[
        (statistics.allowed_by_person, "allowed by you"),
        (by.approver, "answered by the approver"),
    ]);
    let percent = (100 * statistics.prompts_saved).checked_div(statistics.seen).unwrap_or(0);
    let mut saved = format!(
        "{percent}% of those seen: {} by rule, {} by screen, {} by judge",
        by.rule, by.screen, by.judge
    );
    saved.extend((by.precedent > 0).then(|| format!(", {} by precedent", by.precedent)));
    let latency = statistics.review_ms.compute_percentiles();
    let latency = latency.map(|ms| format!("median {} ms, p95 {} ms", ms.median, ms.p95));
    let token_parts = format_parts(&[
        (tokens.input, "in"),
        (tokens.cached, "of them cached"),
        (tokens.output, "out"),
    ]);
    let comparison = format_parts(&[
        (agreement.agreed, "agreed"),
        (agreement.person_allowed, "stopped that you allowed"),
        (agreement.person_rejected, "approvable that you rejected"),
    ]);
    let compared_count = agreement.agreed + agreement.person_allowed + agreement.person_rejected;
    let precedents =
        format!("set by {}", output::format_count(statistics.precedents_set, "review"));

    let required_rows = [
        ("Sessions", *sessions as u64, format_parts(&[(errors.len() as u64, "not read whole")])),
        ("Seen", statistics.seen, seen),
        ("Allowed", statistics.allowed, allowed.to_owned()),
        ("Stopped for you", statistics.stopped, stopped),
        ("Judge failures", statistics.judge_failures, String::new()),
        ("Prompts saved", statistics.prompts_saved, saved),
        ("Reviews", statistics.reviews, latency.unwrap_or_default()),
        ("Tokens", tokens.input.saturating_add(tokens.output), token_parts),
    ];
    let optional_rows = [
        ("Held by shadow mode", statistics.held_by_shadow, "would have been decided without you"),
        ("Decided by policy", by.policy, "under `never`"),
        ("Decider unknown", by.unrecorded, "dsh does not log who decided"),
        ("By precedent", by.precedent, &precedents),
        ("Compared with you", compared_count, &comparison),
        ("Observed calls", statistics.observed, "decided by the host itself"),
    ];
    let optional_rows = (optional_rows.into_iter().filter(|(_, count, _)| *count > 0))
        .map(|(name, count, note)| (name, count, note.to_owned()));
    let rows = required_rows.into_iter().chain(optional_rows);
    rows.map(|(name, count, note)| [name.to_owned(), count.to_string(), note]).collect()
}
