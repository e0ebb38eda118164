//! How long each subcommand takes from start to exit when it has almost nothing to do.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use anyhow::{Context, ensure};
use serde_json::Value;

use super::{Bench, measure::Samples, row::Row};
use crate::project;

const RUNS: usize = 50;

pub fn rows(bench: &Bench) -> anyhow::Result<Vec<Row>> {
    let (home, workspace) = (bench.scratch()?, bench.scratch()?);
    fs::write(workspace.path().join("notes.txt"), "alpha\n")?;
    let countersign = |args: &[&str]| {
        let mut command = bench.countersign(home.path());
        // `doctor` must find no host of this machine's user, whose model it would call.
        command.args(args).current_dir(&workspace).env("HOME", home.path()).env("PATH", "");
        command
    };
    let baseline = Samples::measure_process(RUNS, &mut Command::new("true"), b"", 0)?.median();
    let row = |label: &str, samples: Samples| {
        Row::new(label, samples.median()).with_baseline("`true`", baseline)
    };

    project::capture_output(&mut countersign(&["init"]))?;
    let reviewed: Value = serde_json::from_str(&project::capture_output(&mut countersign(&[
        "review", "--json", "ls",
    ]))?)?;
    let log = reviewed["log"].as_str().context("review names its log")?;
    let mut rows = Vec::new();
    // Those that read the logs go first, while there is only one.
    for (name, rest) in [
        ("--version", &[][..]),
        ("completions", &["bash"]),
        ("init", &["claude-code"]),
        ("doctor", &[]),
        ("eval", &["--list"]),
        ("log list", &[]),
        ("log show", &[log]),
        ("log stats", &[]),
        ("log state", &[log]),
        ("log verify", &[log]),
        ("log prune", &["--older-than", "30d", "--yes"]),
        ("check", &["cat notes.txt"]),
        ("review", &["cat notes.txt"]),
        ("proxy", &["--", "/bin/cat"]),
    ] {
        let args: Vec<_> = name.split(' ').chain(rest.iter().copied()).collect();
        rows.push(row(
            &format!("`{name}`"),
            Samples::measure_process(RUNS, &mut countersign(&args), b"", 0)?,
        ));
    }

    let until_url = Samples::measure(RUNS, || {
        let mut panel = countersign(&["panel", "--no-open", "--port", "0"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let url = BufReader::new(panel.stdout.take().context("stdout is piped")?).lines().next();
        panel.kill()?;
        panel.wait()?;
        ensure!(
            url.transpose()?.is_some_and(|url| url.starts_with("http")),
            "the panel printed no URL"
        );
        Ok(())
    })?;
    rows.push(row("`panel`, until its URL", until_url));

    for count in [100, 1000] {
        let args = [vec!["review"], vec!["cat notes.txt"; count]].concat();
        let samples = Samples::measure_process(5, &mut countersign(&args), b"", 0)?;
        rows.push(Row::new(format!("`review` of {count} commands, each synced"), samples.median()));
    }
    Ok(rows)
}
