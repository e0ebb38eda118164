//! Prints the reference pages of a small program's command line and settings.

use clap::{Arg, Command};
use schemars::JsonSchema;

/// The settings of a small program.
#[derive(JsonSchema)]
pub struct Settings {
    /// How many tasks may run at once.
    pub jobs: u32,
}

fn main() -> Result<(), catalog_gen::Error> {
    let command =
        Command::new("host").about("Runs an agent").arg(Arg::new("TASK").help("What to do"));
    println!("{}", catalog_gen::command_page(command)?);
    println!("{}", catalog_gen::settings_page(&schemars::schema_for!(Settings))?);
    Ok(())
}
