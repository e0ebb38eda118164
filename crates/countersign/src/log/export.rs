//! `countersign log export`.

use std::{io::Write, process::ExitCode};

use approval_audit::{AuditReader, RequestRecord, RequestStatus};
use approval_core::{Header, SessionId, Timestamp};
use itertools::Itertools;
use serde::Serialize;

use super::{
    output,
    source::{self, LogSource},
};

/// Print every request as JSON Lines
///
/// Each line is what `log show --json` prints, with its session and log. The exit code is 1 if a log
/// cannot be read to its end.
#[derive(clap::Args)]
pub struct Args {
    /// Session ids, log files or directories of logs [default: all of Countersign's]
    #[arg(value_name = "SESSION|PATH")]
    sources: Vec<String>,
    /// Print only requests younger than this, such as 12h or 7d
    #[arg(long, value_name = "AGE", value_parser = source::parse_age)]
    since: Option<Timestamp>,
    /// Also print the tool calls that the host decided itself
    #[arg(long)]
    observed: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ExportedRequest<'a> {
    session_id: &'a SessionId,
    file: &'a str,
    agent: Option<&'a str>,
    #[serde(flatten)]
    record: &'a RequestRecord,
}

pub fn run(args: Args, source: &LogSource) -> anyhow::Result<ExitCode> {
    let (locations, mut errors): (Vec<_>, Vec<_>) =
        source.resolve_logs(&args.sources)?.into_iter().partition_result();
    let mut stdout = output::open_stdout();
    for location in locations.iter().sorted() {
        let mut write_result = anyhow::Ok(());
        let read_result = AuditReader::open(&source.store, location).and_then(|mut reader| {
            let (Header { id, agent, .. }, file) =
                (reader.log().header().clone(), location.to_string());
            reader.visit_records(|record| {
                let is_selected = (args.observed || record.status != RequestStatus::Observed)
                    && args.since.is_none_or(|since| record.time >= since);
                if is_selected && write_result.is_ok() {
                    let request = ExportedRequest {
                        session_id: &id,
                        file: &file,
                        agent: agent.as_deref(),
                        record,
                    };
                    let line = output::format_json_line(&request).map_err(anyhow::Error::from);
                    write_result = line.and_then(|line| Ok(stdout.write_all(line.as_bytes())?));
                }
            })
        });
        write_result?;
        errors.extend(read_result.err().filter(|error| !error.is_not_found()));
    }
    stdout.flush()?;
    Ok(ExitCode::from(u8::from(!output::report_errors(&errors).is_empty())))
}
