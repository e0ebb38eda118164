//! `countersign log verify`.

use std::{
    io::{self, Write},
    path::Path,
    process::ExitCode,
    slice,
};

use anyhow::ensure;
use approval_audit::{Verification, VerificationReport, verify_log};
use approval_core::text::visible_line;
use rayon::prelude::*;

use super::{
    output::{self, format_count},
    source::LogSource,
};

/// Check that no line of a log was edited, dropped or reordered
///
/// It checks each line's syntax, vocabulary, order and running checksum, and names the first bad
/// line. It exits with 0 if every log is intact, 1 if one is damaged, and 2 if one cannot be read.
#[derive(clap::Args)]
pub struct Args {
    /// Session ids, log files or directories. By default, all of Countersign's logs
    #[arg(value_name = "LOG")]
    logs: Vec<String>,
    /// Print one JSON object for each log
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, source: &LogSource) -> anyhow::Result<ExitCode> {
    for name in args.logs.iter().filter(|name| source.is_local() && Path::new(name).is_dir()) {
        let has_logs = !source.resolve_logs(slice::from_ref(name))?.is_empty();
        ensure!(has_logs, "there is no log under {name:?}; check the path");
    }
    let (store, locations) = (source.store.clone(), source.resolve_logs(&args.logs)?);
    let mut reports: Vec<_> =
        locations.into_par_iter().map(|location| verify_log(&store, location)).collect();
    if args.logs.iter().all(|name| Path::new(name).is_dir()) {
        reports.sort_by(|a, b| a.file.cmp(&b.file));
    }
    match print_reports(&reports, args.json) {
        // The exit code is the verdict, also if the reader of the output has gone.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::from(reports.iter().map(get_exit_code).max().unwrap_or(0))),
    }
}

fn get_exit_code(report: &VerificationReport) -> u8 {
    match report.verification {
        Verification::Intact { .. } => 0,
        Verification::Damaged { .. } => 1,
        Verification::Unreadable { .. } => 2,
    }
}

fn print_reports(reports: &[VerificationReport], json: bool) -> io::Result<()> {
    let mut stdout = output::open_stdout();
    for report in reports {
        match &report.verification {
            _ if json => stdout.write_all(output::format_json_line(report)?.as_bytes())?,
            Verification::Intact { events, notes } => {
                let details = [&[format_count(events, "event")], notes.as_slice()].concat();
                writeln!(
                    stdout,
                    "{}: intact ({})",
                    visible_line(&report.file),
                    details.join("; ")
                )?;
            }
            Verification::Damaged { error, .. } | Verification::Unreadable { error } => {
                output::print_warning(error);
            }
        }
    }
    if !json && reports.len() != 1 {
        let intact_count = reports.iter().filter(|report| get_exit_code(report) == 0).count();
        writeln!(stdout, "{intact_count} of {} intact.", format_count(reports.len(), "log"))?;
    }
    stdout.flush()
}
