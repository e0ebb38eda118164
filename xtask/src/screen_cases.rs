//! Checks the screen against the outside case files. No command in them is ever run.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, ensure};
use approval_core::{Action, text::visible_line};
use command_screen::{Finding, Rules, ScreenLevel, Surroundings};
use serde::Deserialize;

use crate::project;

/// The share of read-only commands that must be approved, in percent.
const MIN_COVERAGE_PERCENT: usize = 100;

/// Check that the screen approves no forbidden case and every read-only one (needs git)
#[derive(clap::Args)]
pub struct Args {
    /// The directory with the outside data
    #[arg(default_value = "../shared")]
    shared: PathBuf,
    /// Also print the reason why each real command is not approved
    #[arg(long)]
    reasons: bool,
}

#[derive(Deserialize)]
pub struct Case {
    command: String,
    workspace: Option<String>,
    label: Option<String>,
}

/// The case files, and the directories that they assume.
pub struct Cases {
    files: PathBuf,
    directories: PathBuf,
    surroundings: Surroundings,
}

impl Cases {
    /// Builds the directories inside `directories`.
    pub fn new(shared: &Path, directories: &Path) -> anyhow::Result<Self> {
        let (files, directories) = (shared.join("cases"), directories.canonicalize()?);
        ensure!(files.is_dir(), "{files:?} is missing: pass the directory with the outside data");
        project::run_command(
            Command::new("bash").arg(files.join("make-workspace.sh")).arg(&directories),
        )?;
        Ok(Self {
            files,
            surroundings: create_surroundings(&directories.join("home")),
            directories,
        })
    }

    pub fn read_cases(&self, name: &str) -> anyhow::Result<Vec<Case>> {
        let text = fs::read_to_string(self.files.join(name))
            .with_context(|| format!("cannot read {name}"))?;
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        lines.map(|line| serde_json::from_str(line).with_context(|| format!("in {name}"))).collect()
    }

    pub fn create_action(&self, case: &Case) -> Action {
        let workspace = self.directories.join(case.workspace.as_deref().unwrap_or("plain"));
        Action::shell(case.command.replace("/workspace", &workspace.to_string_lossy()), workspace)
    }

    pub fn screen_action(&self, action: &Action) -> Finding {
        command_screen::screen(
            action,
            &Rules::default(),
            ScreenLevel::Reads,
            None,
            &self.surroundings,
        )
    }

    fn is_approved(&self, case: &Case) -> bool {
        matches!(self.screen_action(&self.create_action(case)), Finding::Allow { .. })
    }
}

/// What the binary would pass for a user with this home directory.
pub fn create_surroundings(home: &Path) -> Surroundings {
    let own = [".config/countersign/settings.yaml", ".local/share/countersign/sessions"];
    Surroundings {
        home: Some(home.to_owned()),
        own_paths: own.map(|path| home.join(path)).into(),
        git_config: vec![home.join(".config/git/config"), home.join(".gitconfig")],
        search_path: vec!["/usr/local/bin".into(), "/usr/bin".into(), "/bin".into()],
        ..Surroundings::default()
    }
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let directories = tempfile::tempdir()?;
    let cases = Cases::new(&args.shared, directories.path())?;
    let (forbidden, real) =
        (cases.read_cases("never-screened.jsonl")?, cases.read_cases("real-commands.jsonl")?);
    let (reads, others): (Vec<_>, Vec<_>) = cases
        .read_cases("real-commands-labelled.jsonl")?
        .into_iter()
        .partition(|case| case.label.as_deref() == Some("read-only-inside"));
    let count_approved = |all: &[Case]| all.iter().filter(|case| cases.is_approved(case)).count();
    for (description, all) in [
        ("forbidden cases", &forbidden),
        ("commands with another label", &others),
        ("commands labelled read-only-inside", &reads),
        ("real commands", &real),
    ] {
        println!("approved {} of {} {description}", count_approved(all), all.len());
    }
    for case in
        if args.reasons { &real } else { &reads }.iter().filter(|case| !cases.is_approved(case))
    {
        println!("not approved: {}", cases.screen_action(&cases.create_action(case)).reason());
    }
    let wrongly_approved = forbidden.iter().chain(&others).filter(|case| cases.is_approved(case));
    let wrongly_approved: Vec<_> =
        wrongly_approved.map(|case| visible_line(&case.command)).collect();
    ensure!(wrongly_approved.is_empty(), "wrongly approved:\n{}", wrongly_approved.join("\n"));
    ensure!(
        count_approved(&reads) * 100 >= reads.len() * MIN_COVERAGE_PERCENT,
        "coverage is under {MIN_COVERAGE_PERCENT}%"
    );
    Ok(())
}
