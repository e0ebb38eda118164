//! `countersign log`.

mod export;
mod list;
pub mod output;
mod prune;
mod push;
mod show;
pub mod source;
mod state;
mod stats;
mod verify;

use std::process::ExitCode;

use self::source::LogSource;
use crate::app::App;

/// Read the audit trail
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Read a team's logs from this PostgreSQL database, and not the local ones
    #[arg(long, global = true, value_name = "URL")]
    database_url: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    List(list::Args),
    Show(show::Args),
    Stats(stats::Args),
    State(state::Args),
    Verify(verify::Args),
    Export(export::Args),
    Prune(prune::Args),
    Push(push::Args),
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let app = App::new()?;
    anyhow::ensure!(
        args.database_url.is_none()
            || !matches!(args.command, Command::Prune(_) | Command::Push(_)),
        "this command is for the local logs, so omit --database-url; `serve --retention` prunes a database"
    );
    let source = &LogSource::open(&app, args.database_url.as_deref())?;
    let result = match args.command {
        Command::List(args) => list::run(args, &app, source),
        Command::Show(args) => show::run(args, &app, source),
        Command::Stats(args) => stats::run(args, source),
        Command::State(args) => state::run(args, &app, source),
        Command::Verify(args) => verify::run(args, source),
        Command::Export(args) => export::run(args, source),
        Command::Prune(args) => prune::run(args, &app, source),
        Command::Push(args) => push::run(args, &app),
    };
    result.map_err(|error| match error.downcast_ref() {
        Some(store_error) => anyhow::Error::msg(output::describe_error(store_error)),
        None => error,
    })
}
