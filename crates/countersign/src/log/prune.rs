//! `countersign log prune`.

use std::{
    io::{self, BufRead, Read, Write},
    process::ExitCode,
};

use anyhow::{Context, anyhow};
use approval_audit::{IdleSession, ScanResult, find_idle_sessions};
use approval_core::Timestamp;
use serde::Serialize;
use team_client::SendProgress;

use super::{
    output::{self, format_count},
    source::{self, LogSource},
};
use crate::app::App;

const MAX_ANSWER_BYTES: u64 = 256;

/// Remove the logs of sessions that have long been idle
///
/// It lists them first, and removes them only after a yes or with --yes. Sessions in use, and files
/// that cannot be read to their end as logs, are kept. So are logs that the team server lacks part of.
#[derive(clap::Args)]
pub struct Args {
    /// How long ago a session's last event must be, such as 12h, 30d or 6mo
    #[arg(long, value_name = "AGE", value_parser = source::parse_age)]
    older_than: Timestamp,
    /// List what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    dry_run: bool,
    /// In a dry run, those that would be removed.
    removed: Vec<SessionName>,
    /// Old enough, but in use.
    spared: Vec<SessionName>,
    /// Old enough, but not yet sent to the team server.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unsent: Vec<SessionName>,
    errors: Vec<String>,
}

#[derive(Serialize)]
struct SessionName {
    id: String,
    file: String,
}

impl From<IdleSession> for SessionName {
    fn from(IdleSession { summary, .. }: IdleSession) -> Self {
        Self { id: summary.id.to_string(), file: summary.file }
    }
}

pub fn run(args: Args, app: &App, source: &LogSource) -> anyhow::Result<ExitCode> {
    let store = source.store.clone();
    let ScanResult { results: mut sessions, errors } = find_idle_sessions(&store, args.older_than)?;
    let settings = app.settings.resolve();
    if let Some(error) = settings.error {
        return Err(error).context("the settings may name a team server, so nothing was removed");
    }
    let progress = settings.file.team.as_ref().map(|team| SendProgress::new(&app.home, &team.url));
    let is_unsent = |session: &mut IdleSession| {
        progress.as_ref().is_some_and(|progress| {
            progress.has_unsent_events(session.summary.file.as_ref()).unwrap_or_else(|error| {
                tracing::warn!(?error, "the log counts as unsent");
                true
            })
        })
    };
    let mut report = Report {
        dry_run: args.dry_run,
        removed: Vec::new(),
        spared: sessions.extract_if(.., |session| session.summary.live).map(Into::into).collect(),
        unsent: sessions.extract_if(.., is_unsent).map(Into::into).collect(),
        errors: output::report_errors(&errors),
    };

    let needs_confirmation = !args.yes && !args.dry_run && !sessions.is_empty();
    if !args.json {
        // As an `io::Error`, a closed pipe would end the command with success.
        write_candidates(&mut output::open_stdout(), &sessions, &args).map_err(|error| {
            anyhow!("cannot list the sessions ({error}), so none was removed; try --dry-run")
        })?;
    } else if needs_confirmation {
        write_candidates(&mut io::stderr(), &sessions, &args)?;
    }
    if needs_confirmation
        && !ask_confirmation(sessions.len()).context("nothing was removed; pass --yes")?
    {
        output::print_warning("nothing was removed; answer yes, or pass --yes");
        return Ok(ExitCode::FAILURE);
    }

    let mut failures = Vec::new();
    if !args.dry_run {
        failures.extend(app.store.remove_abandoned_drafts().err());
    }
    for mut session in sessions {
        match if args.dry_run { Ok(true) } else { session.remove_from(&*store) } {
            Ok(true) => {
                if let Some(progress) = progress.as_ref().filter(|_| !args.dry_run) {
                    let result = progress.record_removal(session.summary.file.as_ref());
                    failures.extend(
                        result.map_err(session_log::Error::backend("record a removal")).err(),
                    );
                }
                report.removed.push(session.into());
            }
            Ok(false) => report.spared.push(session.into()),
            Err(error) if error.is_not_found() => tracing::debug!(%error, "already removed"),
            Err(error) => failures.push(error),
        }
    }
    report.errors.extend(output::report_errors(&failures));
    let text = if args.json { output::format_json_line(&report)? } else { format_report(&report) };
    let write_result = io::stdout().write_all(text.as_bytes());
    if !failures.is_empty() {
        return Ok(ExitCode::from(2));
    }
    Ok(write_result.map(|()| ExitCode::SUCCESS)?)
}

fn write_candidates(
    writer: &mut impl Write,
    sessions: &[IdleSession],
    args: &Args,
) -> io::Result<()> {
    if !sessions.is_empty() {
        let verb = if args.dry_run { "would" } else { "will" };
        let cutoff = output::format_time(args.older_than);
        writeln!(writer, "Idle since before {cutoff}, these {verb} be removed:")?;
        let rows = sessions.iter().map(|IdleSession { summary, request_count, .. }| {
            [
                summary.id.to_string(),
                output::format_time(summary.last_active),
                request_count.to_string(),
                summary.workspace.clone().unwrap_or_default(),
            ]
        });
        output::write_table(
            writer,
            Some(["SESSION", "LAST ACTIVE", "REQUESTS", "WORKSPACE"]),
            rows,
        )?;
    }
    writer.flush()
}

/// Reads one line of standard input, whether or not it is a terminal. The end of input is a no.
fn ask_confirmation(session_count: usize) -> anyhow::Result<bool> {
    let mut answer = Vec::new();
    write!(io::stderr(), "Remove {} permanently? [y/N] ", format_count(session_count, "session"))
        .and_then(|()| io::stdin().lock().take(MAX_ANSWER_BYTES).read_until(b'\n', &mut answer))
        .map_err(|error| anyhow!("cannot ask for confirmation: {error}"))?;
    Ok(matches!(answer.trim_ascii().to_ascii_lowercase().as_slice(), b"y" | b"yes"))
}

fn format_report(Report { dry_run, removed, spared, unsent, .. }: &Report) -> String {
    let mut result = match (removed.len(), dry_run) {
        (0, _) => "Nothing to remove.".to_owned(),
        (count, true) => format!("Would remove {}.", format_count(count, "session")),
        (count, false) => format!("Removed {}.", format_count(count, "session")),
    };
    if !unsent.is_empty() {
        result += &format!(
            " Kept {}, which `countersign log push` sends.",
            format_count(unsent.len(), "unsent session")
        );
    }
    match spared.len() {
        0 => format!("{result}\n"),
        count => format!("{result} Kept {}.\n", format_count(count, "live session")),
    }
}
