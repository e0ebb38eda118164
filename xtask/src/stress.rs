//! Puts the release binary under load, crashes and faults. Every run is bounded and on loopback.

mod audit;
mod crashes;
mod faults;
mod harness;
mod judge;
mod load;
mod traffic;

use std::path::PathBuf;

use anyhow::Context;

use crate::project;

/// Run the proxy under load, kill -9, and faults (needs Linux with user namespaces)
#[derive(clap::Args)]
pub struct Args {
    /// Run only these
    runs: Vec<Run>,
    /// How many sessions the load run keeps busy
    #[arg(long, default_value_t = 200)]
    sessions: usize,
    /// How many requests it makes in all
    #[arg(long, default_value_t = 100_000)]
    requests: u64,
    /// How many times the crash run kills the proxy
    #[arg(long, default_value_t = 1000)]
    kills: u64,
    /// Test this binary and do not build one
    #[arg(long)]
    binary: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Run {
    Load,
    Crashes,
    Faults,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let binary = project::resolve_binary(args.binary)?;
    for run in [Run::Load, Run::Crashes, Run::Faults] {
        if args.runs.is_empty() || args.runs.contains(&run) {
            match run {
                Run::Load => load::run(&binary, args.sessions, args.requests),
                Run::Crashes => crashes::run(&binary, args.kills),
                Run::Faults => faults::run(&binary),
            }
            .with_context(|| format!("the {run:?} run failed"))?;
        }
    }
    Ok(())
}
