//! Every speed target, beside its peer or baseline, from one run.

mod hook;
mod judge;
mod log;
pub mod measure;
mod panel;
pub mod proxy;
mod replay;
mod row;
mod screen;
mod startup;
mod team;

use std::{
    env, fs,
    path::PathBuf,
    process::{self, Command},
};

use anyhow::{Context, ensure};
use tempfile::TempDir;

use self::row::Row;
use crate::project;

/// Time everything that has a speed target, and print one table
#[derive(clap::Args)]
pub struct Args {
    /// Time only these areas
    areas: Vec<String>,
    /// The directory with the outside data: real commands, and dsh's benchmark
    #[arg(long, default_value = "../shared")]
    shared: PathBuf,
}

/// What every area is given.
pub struct Bench {
    /// An installed copy of the release build of `countersign`.
    pub binary: PathBuf,
    /// The directory with the outside data.
    pub shared: PathBuf,
}

impl Bench {
    /// A throwaway directory on the checkout's disk. The system's may be in memory, where a sync is free.
    pub fn scratch(&self) -> anyhow::Result<TempDir> {
        Ok(tempfile::tempdir_in(project::get_target_directory())?)
    }

    /// The binary, with `home` as its `COUNTERSIGN_HOME`.
    pub fn countersign(&self, home: &std::path::Path) -> Command {
        let mut command = Command::new(&self.binary);
        command.env("COUNTERSIGN_HOME", home);
        command
    }
}

type Area = fn(&Bench) -> anyhow::Result<Vec<Row>>;

#[rustfmt::skip]
const AREAS: &[(&str, Area)] = &[
    ("startup", startup::rows),
    ("screen", screen::rows),
    ("log", log::rows),
    ("panel", panel::rows),
    ("proxy", proxy::rows),
    ("judge", judge::rows),
    ("hook", hook::rows),
    ("replay", replay::rows),
    ("team", team::rows),
];

pub fn run(args: Args) -> anyhow::Result<()> {
    if cfg!(debug_assertions) {
        // Some areas time library calls in this very process.
        let status =
            Command::new(project::build_release("xtask")?).args(env::args_os().skip(1)).status()?;
        process::exit(status.code().unwrap_or(1));
    }
    let names: Vec<&str> = AREAS.iter().map(|(name, _)| *name).collect();
    for area in &args.areas {
        ensure!(
            names.contains(&area.as_str()),
            "there is no area {area:?}: choose from {}",
            names.join(", ")
        );
    }
    let shared = args
        .shared
        .canonicalize()
        .with_context(|| format!("{:?} is missing: pass --shared", args.shared))?;
    // As `cargo install` does. The file that the linker wrote is slower to map.
    let installation = tempfile::tempdir_in(project::get_target_directory())?;
    let binary = installation.path().join("countersign");
    fs::copy(project::build_release("countersign")?, &binary)?;
    let bench = Bench { binary, shared };
    let mut rows = Vec::new();
    for (name, area) in AREAS
        .iter()
        .filter(|(name, _)| args.areas.is_empty() || args.areas.iter().any(|area| area == name))
    {
        eprintln!("timing {name}");
        rows.extend(
            area(&bench)
                .with_context(|| format!("in area {name}"))?
                .into_iter()
                .map(|row| (*name, row)),
        );
    }
    print!("{}", row::table(&rows));
    Ok(())
}
