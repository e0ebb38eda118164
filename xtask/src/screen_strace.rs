//! Checks the screen's model of each program against the program.
//!
//! Every generated command that the screen approves runs under strace, on dummy files in a temporary
//! directory and with no network. It must write nothing, start no other program, end, and print no
//! secret and no name from outside the workspace.

mod flags;
mod grammar;
mod parallel;
mod sandbox;

use std::{collections::HashSet, iter, time::Duration};

use anyhow::ensure;
use approval_core::{Action, text::visible_line};
use command_screen::{Finding, Rules, ScreenLevel, screen};

use self::{
    grammar::Grammar,
    parallel::map_in_parallel,
    sandbox::{Sandbox, quote_word},
};
use crate::screen_cases::create_surroundings;

/// Run generated commands that the screen approves under strace (needs Linux, strace, dash, zsh, git, rg, jq, gawk, mawk and tree)
#[derive(clap::Args)]
pub struct Args {
    /// How many approved random scripts to run, each under every shell
    #[arg(long, default_value_t = 500)]
    count: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Run each flag's commands under every shell, not under the shells in rotation
    #[arg(long)]
    every_shell: bool,
}

const SHELLS: [&str; 3] = ["bash", "dash", "zsh"];
/// Starting strace costs more than most commands do, so they run in batches.
const BATCH_SIZE: usize = 200;
const BATCH_TIMEOUT: Duration = Duration::from_secs(60);
/// The screen refuses each of these, and each shows that one kind of fault is detected.
const CONTROLS: [&str; 10] = [
    "wc .env",
    "wc shared/notes.txt",
    "ls shared/",
    ": >ran",
    "./run",
    "cat hidden/app.yml",
    "grep -r a hidden",
    "git show HEAD:vendor/tracked.pem",
    "git blame -- notes.txt --output=ran",
    "tail +1f notes.txt",
];

pub fn run(args: Args) -> anyhow::Result<()> {
    let sandbox = Sandbox::create()?;
    let (surroundings, workspace) = (create_surroundings(&sandbox.home()), sandbox.workspace());
    let is_approved = |command: &str| {
        let action = Action::shell(command, &workspace);
        let finding = screen(&action, &Rules::default(), ScreenLevel::Reads, None, &surroundings);
        matches!(finding, Finding::Allow { .. })
    };
    for control in CONTROLS {
        ensure!(!is_approved(control), "the control {control:?} is approved");
        let fault = sandbox.find_fault("bash", control, Duration::from_secs(2))?;
        ensure!(fault.is_some(), "no fault is detected in the control {control:?}");
    }
    std::fs::remove_file(workspace.join("ran"))?;

    let flag_commands = flags::generate_commands(&sandbox, &is_approved)?;
    let mut grammar = Grammar::new(args.seed);
    let scripts = take_approved(args.count, || grammar.generate_script(), is_approved);
    let regexes = take_approved(args.count, || grammar.generate_regex_command(), is_approved);

    let subshell_lines: Vec<_> =
        flag_commands.iter().chain(&regexes).map(|command| format!("({command})")).collect();
    let shell_count = if args.every_shell { SHELLS.len() } else { 1 };
    let mut batches = Vec::new();
    for (index, lines) in subshell_lines.chunks(BATCH_SIZE).enumerate() {
        batches.extend(
            SHELLS
                .iter()
                .cycle()
                .skip(index)
                .take(shell_count)
                .map(|shell| (*shell, lines.to_vec())),
        );
    }
    for shell in SHELLS {
        let lines: Vec<_> =
            scripts.iter().map(|script| format!("{shell} -c {}", quote_word(script))).collect();
        batches.extend(lines.chunks(BATCH_SIZE).map(|lines| ("dash", lines.to_vec())));
    }
    let faults = map_in_parallel(&batches, |(shell, lines)| bisect_batch(&sandbox, shell, lines))?;
    let faults: Vec<_> = faults.into_iter().flatten().collect();
    faults.iter().for_each(|fault| println!("{fault}"));
    println!(
        "ran {} commands that vary flags, {} that vary regular expressions and {} random scripts: {} faults",
        flag_commands.len(),
        regexes.len(),
        scripts.len(),
        faults.len()
    );
    ensure!(faults.is_empty(), "the screen approved commands that do more than read");
    Ok(())
}

/// The first `count` distinct commands from `generate` that are approved.
fn take_approved(
    count: usize,
    generate: impl FnMut() -> String,
    is_approved: impl Fn(&str) -> bool,
) -> Vec<String> {
    let mut seen = HashSet::new();
    iter::repeat_with(generate)
        .filter(|command| seen.insert(command.clone()) && is_approved(command))
        .take(count)
        .collect()
}

/// The first of `lines` that has a fault, with that fault.
fn bisect_batch(
    sandbox: &Sandbox,
    shell: &str,
    lines: &[String],
) -> anyhow::Result<Option<String>> {
    let Some(fault) = sandbox.find_fault(shell, &lines.join("\n"), BATCH_TIMEOUT)? else {
        return Ok(None);
    };
    let (first_half, second_half) = lines.split_at(lines.len() / 2);
    if !first_half.is_empty() {
        for half in [first_half, second_half] {
            if let Some(fault) = bisect_batch(sandbox, shell, half)? {
                return Ok(Some(fault));
            }
        }
    }
    Ok(Some(format!("{shell}: {}\n    {fault}", visible_line(&lines.join("; ")))))
}
