//! The generated reference in `docs/reference`.

use anyhow::Context;
use catalog_gen::{Catalog, Inputs};

use crate::project;

/// Write the reference pages and JSON Schemas from the source
#[derive(clap::Args)]
pub struct Args {
    /// Write nothing, and fail if a committed file is out of date
    #[arg(long)]
    check: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let catalog = Catalog::generate(&Inputs {
        command: countersign::command(),
        settings: schemars::schema_for!(countersign::settings::SettingsFile),
        crates: project::get_root_directory().join("crates"),
    })?;
    let directory = project::get_root_directory().join("docs/reference");
    if args.check {
        catalog.check(&directory).context("run `cargo xtask catalog` and commit the result")
    } else {
        Ok(catalog.write(&directory)?)
    }
}
