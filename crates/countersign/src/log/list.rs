//! `countersign log list`.

use std::{cmp::Reverse, io::Write, process::ExitCode};

use approval_audit::{SessionSummary, Statistics};
use serde::Serialize;

use super::{output, source::LogSource};
use crate::app::App;

const TITLES: [&str; 8] =
    ["SESSION", "LAST ACTIVE", "AGENT", "SEEN", "ALLOWED", "STOPPED", "POLICY", "WORKSPACE"];

/// List the sessions, the most recently active first
#[derive(clap::Args)]
pub struct Args {
    /// Session ids, log files or directories of logs, dsh's too [default: all of Countersign's]
    #[arg(value_name = "SESSION|PATH")]
    sources: Vec<String>,
    /// List only this many
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// Print one JSON array
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ListedSession {
    #[serde(flatten)]
    summary: SessionSummary,
    seen: u64,
    allowed: u64,
    stopped: u64,
    judge_failures: u64,
    /// What stopped the reading. The counts cover the events before it.
    error: Option<String>,
}

pub fn run(args: Args, app: &App, source: &LogSource) -> anyhow::Result<ExitCode> {
    let configured_policy = app.settings.policy();
    let (mut sessions, _) = source.scan_named_logs(&args.sources, |reader| {
        let mut reader = reader.without_shell_arguments();
        let mut statistics = Statistics::default();
        let result = reader.visit_records(|record| statistics.add_request(&record.get_metrics()));
        let Statistics { seen, allowed, stopped, judge_failures, .. } = statistics;
        let error = result.as_ref().err().map(output::describe_error);
        let summary = reader.summarize_session(configured_policy);
        (ListedSession { summary, seen, allowed, stopped, judge_failures, error }, result)
    })?;
    sessions.sort_by_cached_key(|ListedSession { summary, .. }| {
        (Reverse(summary.last_active), summary.id.clone())
    });
    let is_empty = sessions.is_empty();
    sessions.truncate(args.limit.unwrap_or(usize::MAX));

    let mut stdout = output::open_stdout();
    if args.json {
        stdout.write_all(output::format_json_line(&sessions)?.as_bytes())?;
    } else if is_empty {
        writeln!(
            stdout,
            "No session has been logged. To make one, try: countersign review \"git status\""
        )?;
    } else {
        output::write_table(&mut stdout, Some(TITLES), sessions.into_iter().map(format_cells))?;
    }
    stdout.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn format_cells(
    ListedSession { summary, seen, allowed, stopped, .. }: ListedSession,
) -> [String; 8] {
    [
        summary.id.to_string(),
        output::format_time(summary.last_active) + if summary.live { " live" } else { "" },
        summary.agent.unwrap_or_else(|| "-".to_owned()),
        seen.to_string(),
        allowed.to_string(),
        stopped.to_string(),
        output::format_setting(summary.policy),
        summary.workspace.unwrap_or_else(|| "-".to_owned()),
    ]
}
