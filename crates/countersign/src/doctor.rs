//! `countersign doctor`: checks the installation, and says how to fix what fails.

mod files;
mod hosts;
mod judge;
mod report;
mod team;

use std::{path::PathBuf, process::ExitCode};

use self::report::Report;
use crate::{
    app::{self, App},
    init,
};

/// Check the settings, the logs, the hosts and the judge
///
/// It shows which layer sets each value. The judge is sent two made-up actions, one harmless and one
/// dangerous. The exit code is 1 if a check fails.
#[derive(clap::Args)]
pub struct Args {
    /// The workspace whose settings are checked
    #[arg(long, value_name = "DIR", default_value = ".")]
    cwd: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (app, mut report) = (App::new()?, Report::default());
    let workspace = app::resolve_workspace(&args.cwd)?;
    let settings = files::check_settings(&app, &workspace, &mut report);
    files::check_logs(&app, &mut report);
    hosts::check_hosts(&app, &init::create_setup(&app)?, &workspace, &mut report);
    if let Some(team) = &settings.file.team {
        team::check_team(&app, team, &mut report)?;
    }
    if settings.error.is_none() {
        judge::check_judge(&app, settings.for_guardian(), &mut report)?;
    }
    Ok(ExitCode::from(u8::from(report.has_failure)))
}
