//! The tests that need a database.

use crate::project;

/// Run the tests that need PostgreSQL. Each starts a throwaway server on loopback
///
/// They use Debian's package `postgresql`, or the programs in POSTGRES_BIN.
#[derive(clap::Args)]
pub struct Args {}

pub fn run(Args {}: Args) -> anyhow::Result<()> {
    // The whole workspace is selected, so that the build of `cargo test --workspace` is reused.
    let targets = ["--workspace", "--locked", "--test", "store", "--test", "team"];
    project::run_command(
        project::create_cargo_command().arg("test").args(targets).args(["--", "--ignored"]),
    )
}
