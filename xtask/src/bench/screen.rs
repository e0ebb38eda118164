//! The screen, called as a library.

use std::{fmt::Write, fs, hint::black_box, path::Path, process::Command, time::Duration};

use anyhow::ensure;
use approval_core::Action;
use command_screen::Finding;

use super::{
    Bench,
    measure::Samples,
    row::{Row, Target},
};
use crate::{project, screen_cases::Cases};

const ROUNDS: usize = 5;

pub fn rows(bench: &Bench) -> anyhow::Result<Vec<Row>> {
    // Outside the checkout, so that no repository or ignore file of ours lies above the cases.
    let directories = tempfile::tempdir()?;
    let cases = Cases::new(&bench.shared, directories.path())?;
    let actions: Vec<_> = cases
        .read_cases("real-commands.jsonl")?
        .iter()
        .map(|case| cases.create_action(case))
        .collect();
    let mut next = actions.iter().cycle();
    let real = Samples::measure(ROUNDS * actions.len(), || {
        black_box(next.next().map(|action| cases.screen_action(action)));
        Ok(())
    })?;
    let at_most = |micros| Target::AtMost(Duration::from_micros(micros).into());
    let mut rows = vec![
        Row::new("real commands, median", real.median()).target(at_most(100)),
        Row::new("real commands, p99", real.percentile(99)).target(at_most(2_000)),
    ];

    let tree = directories.path().join("tree");
    write_tree(&tree, "")?;
    let measure_median = |command: &str, workspace: &Path| {
        let action = Action::shell(command, workspace);
        let times = Samples::measure(2 * ROUNDS, || {
            let finding = cases.screen_action(&action);
            ensure!(matches!(finding, Finding::Allow { .. }), "{}", finding.reason());
            Ok(())
        });
        times.map(|times| times.median())
    };
    for command in ["grep -rn needle .", "rg needle"] {
        let row =
            Row::new(format!("`{command}` in 50,000 empty files"), measure_median(command, &tree)?);
        rows.push(row.target(at_most(100_000)));
    }

    write_tree(&tree, &"fn add(a: u32, b: u32) -> u32 { a + b }\n".repeat(50))?;
    let mut search = Command::new("rg");
    search.args(["needle", "."]).current_dir(&tree);
    let row = Row::new("`rg needle` in 50,000 files of 2 KB", measure_median("rg needle", &tree)?);
    rows.push(row.with_baseline(
        "running it",
        Samples::measure_process(ROUNDS, &mut search, b"", 1)?.median(),
    ));

    let repository = directories.path().join("repository");
    write_history(&repository)?;
    for command in
        ["git show", "git diff HEAD~20...HEAD", "git diff --cached", "git log -p -- package-1"]
    {
        let mut git = Command::new("git");
        git.args(command.split(' ').skip(1)).current_dir(&repository);
        let own = Samples::measure(ROUNDS, || project::capture_output(&mut git).map(drop))?;
        let row = Row::new(
            format!("`{command}`, 2,000 commits of 10,000 files"),
            measure_median(command, &repository)?,
        );
        rows.push(row.with_baseline("running it", own.median()));
    }
    Ok(rows)
}

/// 50,000 files that hold `text`, 20 to a directory.
fn write_tree(tree: &Path, text: &str) -> anyhow::Result<()> {
    for directory in 0..2_500 {
        let directory = tree.join(format!("package-{}/src/module_{directory}", directory / 50));
        fs::create_dir_all(&directory)?;
        for (file, extension) in
            ["rs", "ts", "json", "md", "py"].iter().cycle().take(20).enumerate()
        {
            fs::write(directory.join(format!("Source_file{file}.{extension}")), text)?;
        }
    }
    Ok(())
}

/// A packed repository, in which each commit but the first changes five files.
fn write_history(directory: &Path) -> anyhow::Result<()> {
    let git = |words: &str| {
        let mut git = Command::new("git");
        git.args(words.split(' ')).current_dir(directory);
        git
    };
    let (script, mut text) = (directory.with_extension("import"), String::new());
    for commit in 0..2_000 {
        writeln!(
            text,
            "commit refs/heads/main\ncommitter A <a@example.com> {commit} +0000\ndata 0"
        )?;
        for change in 0..if commit == 0 { 10_000 } else { 5 } {
            let file = (commit * 7919 + change) % 10_000;
            let path = format!("package-{}/module_{}/file_{file}.rs", file / 500, file / 20);
            writeln!(text, "M 644 inline {path}\ndata 9\n{commit:04}{change:04}")?;
        }
    }
    fs::write(&script, text)?;
    fs::create_dir(directory)?;
    project::run_command(&mut git("init --quiet --initial-branch=main"))?;
    project::run_command(git("fast-import --quiet").stdin(fs::File::open(script)?))?;
    project::run_command(&mut git("repack -adfq"))?;
    project::run_command(&mut git("reset --quiet --hard"))
}
