//! `countersign log state`.

use std::{io::Write, process::ExitCode};

use approval_core::{ApprovalPolicy, SandboxMode};
use serde::Serialize;
use session_log::{LogLocation, Summary};

use super::{output, source::LogSource};
use crate::app::App;

/// Show a log's folded policy, and the notice that its model is due
///
/// The log may be Countersign's or dsh's, plain or zstd, and live. It is never changed. Damage in
/// any line is an error.
#[derive(clap::Args)]
pub struct Args {
    /// A log file, or a session's id
    #[arg(value_name = "FILE")]
    log: String,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    events: u64,
    approval_override: Option<ApprovalPolicy>,
    approval_policy: ApprovalPolicy,
    sandbox_override: Option<SandboxMode>,
    notice: Option<String>,
}

pub fn run(args: Args, app: &App, source: &LogSource) -> anyhow::Result<ExitCode> {
    let default_policy = app.settings.current()?.approval.policy;
    let location = source.resolve_log(&args.log)?;
    let Summary { state, torn, .. } = match &location {
        LogLocation::File(path) if source.is_local() => session_log::inspect(path)?,
        other => source.store.verify_log(other)?,
    };
    if torn {
        output::print_warning(&format!(
            "{location}: the last line is unterminated, and was left out"
        ));
    }
    let (overrides, policy) = (state.overrides(), state.resolve_approval(default_policy));
    let report = Report {
        events: state.events(),
        approval_override: overrides.approval,
        approval_policy: policy.value,
        sandbox_override: overrides.sandbox,
        notice: state.notice(default_policy).map(|notice| notice.to_string()),
    };

    let mut stdout = output::open_stdout();
    if args.json {
        stdout.write_all(output::format_json_line(&report)?.as_bytes())?;
    } else {
        let sandbox = overrides.sandbox.map(|mode| state.resolve_sandbox(None, mode));
        let rows = [
            ("Events", report.events.to_string()),
            ("Approval policy", output::format_setting(Some(policy))),
            (
                "Sandbox mode",
                sandbox.map_or("no override".into(), |mode| output::format_setting(Some(mode))),
            ),
            ("Notice due", report.notice.unwrap_or("none".into())),
        ];
        output::write_table(&mut stdout, None, rows.map(|(name, value)| [name.to_owned(), value]))?;
    }
    stdout.flush()?;
    Ok(ExitCode::SUCCESS)
}
