//! Runs the tests under `interop/`: real agents and a real browser against the binary.

use std::{env, fs, path::PathBuf, process::Command};

use anyhow::ensure;

use crate::project;

/// Test against real agents and a real browser (needs Linux, Node 26, iproute2, tmux and Chromium)
#[derive(clap::Args)]
pub struct Args {
    /// Run only the test files whose names contain one of these words
    files: Vec<String>,
    /// Run only the tests whose names match this pattern
    #[arg(long)]
    name: Option<String>,
    /// Test this binary and do not build one
    #[arg(long)]
    binary: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let binary = project::resolve_binary(args.binary)?;
    let (root, kit) =
        (project::get_root_directory(), project::get_root_directory().join("interop/kit"));

    let agents = env::var_os("AGENTS_DIR")
        .map_or_else(|| project::get_tools_directory().join("agents"), PathBuf::from);
    project::run_command(Command::new(kit.join("setup.sh")).arg(&agents))?;
    if !root.join("node_modules").exists() {
        project::run_command(
            Command::new("npm").args(["ci", "--ignore-scripts"]).current_dir(root),
        )?;
    }

    let mut files = Vec::new();
    for entry in fs::read_dir(root.join("interop"))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name.ends_with(".test.mjs")
            && (args.files.is_empty() || args.files.iter().any(|word| name.contains(word)))
        {
            files.push(format!("interop/{name}"));
        }
    }
    ensure!(!files.is_empty(), "no file under interop/ matches {:?}", args.files);
    files.sort();

    project::run_command(
        Command::new(kit.join("offline.sh"))
            .args(["node", "--test", "--test-concurrency=2", "--test-reporter=spec"])
            .args(args.name.map(|pattern| format!("--test-name-pattern={pattern}")))
            .args(files)
            .env("COUNTERSIGN_BIN", binary)
            .env("AGENTS_DIR", agents)
            .current_dir(root),
    )
}
