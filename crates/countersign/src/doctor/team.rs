//! Checks the connection to the team server.

use approval_settings::TeamSettings;
use team_client::{SendProgress, TeamClient};

use super::report::Report;
use crate::app::{self, App};

const SUBJECT: &str = "team";

pub fn check_team(app: &App, team: &TeamSettings, report: &mut Report) -> anyhow::Result<()> {
    let fetch_name = async { TeamClient::new(team, &app.environment)?.fetch_machine_name().await };
    match app::create_runtime()?.block_on(fetch_name) {
        Ok(name) => report.add_success(SUBJECT, format_args!("{} knows this machine as {name}", team.url)),
        Err(error) => report.add_failure(
            SUBJECT,
            anyhow::Error::from(error),
            format_args!("check team.url, and set {} to a machine's token; until then logs and prompts stay local", team.token_env.as_str()),
        ),
    }
    let progress = SendProgress::new(&app.home, &team.url);
    // The check of the logs reports those that cannot be read.
    let unsent_count = app
        .store
        .walk()
        .flatten()
        .filter(|path| matches!(progress.has_unsent_events(path), Ok(true)))
        .count();
    if unsent_count > 0 {
        report.add_note(
            SUBJECT,
            format_args!(
                "logs with unsent events: {unsent_count}; `countersign log push` sends them"
            ),
        );
    }
    Ok(())
}
