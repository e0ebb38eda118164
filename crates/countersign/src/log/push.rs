//! `countersign log push`.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::Context;
use team_client::{LogSender, SendProgress, TeamAgent, TeamClient};

use super::output::{self, format_count};
use crate::app::{self, App};

/// Send the unsent events to the team server
///
/// Hooks and proxies send them in the background, so this is for the end of a CI job. It exits with
/// 0 once the server has stored all of them, 1 if it refused a log, and 2 if it cannot be used.
#[derive(clap::Args)]
pub struct Args {
    /// Run as the machine's background agent
    #[arg(long, hide = true)]
    background: bool,
}

pub fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    let runtime = app::create_runtime()?;
    if args.background {
        let agent = TeamAgent {
            home: app.home.clone(),
            settings: app.settings.clone(),
            environment: app.environment.clone(),
        };
        runtime.block_on(agent.run_until_idle())?;
        return Ok(ExitCode::SUCCESS);
    }
    let Some(team) = app.settings.load_team() else {
        app.settings.current()?;
        anyhow::bail!("there is no team server; set team.url in {}", app.home.settings.display());
    };
    let client = TeamClient::new(&team, &app.environment)?;
    let machine = runtime
        .block_on(client.fetch_machine_name())
        .with_context(|| format!("cannot use {}", team.url))?;
    let sender = LogSender::new(client, SendProgress::new(&app.home, &team.url));
    let (mut event_count, mut failure_count) = (0, 0);
    for path in app.store.walk() {
        let path = path?;
        match runtime.block_on(sender.send_log(&path)) {
            Ok(count) => event_count += count,
            Err(error) => {
                let is_fatal = error.affects_all_logs();
                let error =
                    anyhow::Error::from(error).context(format!("cannot send {}", path.display()));
                if is_fatal {
                    return Err(error);
                }
                output::print_warning(&format!("{error:#}"));
                failure_count += 1;
            }
        }
    }
    let summary =
        format!("Sent {} to {} as {machine}.", format_count(event_count, "event"), team.url);
    // The exit code is the verdict, so a closed pipe must not change it.
    if let Err(error) = writeln!(io::stdout(), "{summary}") {
        tracing::debug!(%error, "cannot print the summary");
    }
    Ok(ExitCode::from(u8::from(failure_count > 0)))
}
