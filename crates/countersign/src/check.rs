//! `countersign check`: what the rules and the screen say, with no model and no log.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, anyhow, ensure};
use approval_core::{Action, Decider, text};
use approval_settings::LiveSettings;
use encoding_rs_io::DecodeReaderBytesBuilder;
use guardian::{Current, Finding, Surroundings};
use serde::{Deserialize, Serialize};

use crate::app::{self, App};

const MAX_LINE_BYTES: u64 = 16 << 20;

/// Say what the rules and the screen make of a command, with no model and no log
///
/// Prints one line of JSON for each command: {"decision": "allow"|"deny"|"pass", "by", "reason"}.
/// The command is never run. For one command the exit code is 0 on "allow" and otherwise 1; for a
/// batch it is 0. It is 2 on an error.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("input").required(true))]
pub struct Args {
    /// The workspace, and where the command would run
    #[arg(long, value_name = "DIR", default_value = ".")]
    cwd: PathBuf,
    /// Check each line of this file: {"command", "cwd"?}, at most 16 MiB a line. `-` is standard input
    #[arg(long, value_name = "FILE", group = "input")]
    batch: Option<PathBuf>,
    /// The shell command, quoted as one word
    #[arg(group = "input")]
    command: Option<String>,
}

#[derive(Deserialize)]
struct BatchLine {
    command: String,
    cwd: Option<PathBuf>,
}

#[derive(Serialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Decision {
    Allow,
    Deny,
    Pass,
}

#[derive(Serialize)]
struct Report {
    decision: Decision,
    by: Decider,
    reason: String,
}

impl Report {
    fn write_line(&self, output: &mut impl Write) -> io::Result<()> {
        serde_json::to_writer(&mut *output, self)?;
        output.write_all(b"\n")
    }
}

/// A workspace, and the settings that apply in it.
struct Project {
    workspace: PathBuf,
    settings: Current,
}

impl Project {
    fn load(directory: &Path, settings: &LiveSettings) -> anyhow::Result<Self> {
        let workspace = app::resolve_workspace(directory)?;
        let settings = settings.for_workspace(&workspace).current()?.for_guardian().into();
        Ok(Self { workspace, settings })
    }
}

struct Checker {
    settings: LiveSettings,
    surroundings: Surroundings,
    default_project: Project,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let app = App::new()?;
    let checker = Checker {
        default_project: Project::load(&args.cwd, &app.settings)?,
        surroundings: app.read_surroundings(),
        settings: app.settings,
    };
    if let Some(file) = &args.batch {
        return checker.check_batch(file);
    }
    let report = checker.check_command(args.command.unwrap_or_default(), &checker.default_project);
    report
        .write_line(&mut io::stdout())
        .map_err(|error| anyhow!("cannot print the result: {error}"))?;
    Ok(ExitCode::from(u8::from(report.decision != Decision::Allow)))
}

impl Checker {
    fn check_command(&self, command: String, project: &Project) -> Report {
        let settings = &project.settings.settings.auto_approval;
        let mut action = Action::shell(command, &project.workspace);
        action.additional_directories.clone_from(&settings.readable_directories);
        let finding =
            guardian::screen(&action, &settings.rules, settings.screen, None, &self.surroundings);
        let reason = finding.reason().to_owned();
        let (decision, reason) = match (&finding, project.settings.find_auto_approval_blocker()) {
            (Finding::Allow { .. }, None) => (Decision::Allow, reason),
            (Finding::Allow { .. }, Some(_)) => {
                (Decision::Pass, format!("{reason}, but `auto-approval.enabled` is false"))
            }
            (Finding::Deny { .. }, _) => (Decision::Deny, reason),
            (Finding::Person { .. } | Finding::Pass { .. }, _) => (Decision::Pass, reason),
        };
        Report { decision, by: finding.by(), reason }
    }

    /// A bad line still gets a result, `pass`, so that the results stay aligned with the input.
    fn check_batch(&self, file: &Path) -> anyhow::Result<ExitCode> {
        let describe_read_error = || format!("cannot read {file:?}");
        let bytes: Box<dyn Read> = if file == "-" {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(file).with_context(describe_read_error)?)
        };
        let decoded =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let (mut input, mut output) =
            (BufReader::new(decoded), BufWriter::new(io::stdout().lock()));
        let (mut line, mut exit_code) = (Vec::new(), ExitCode::SUCCESS);
        for line_number in 1_u64.. {
            if !input.buffer().contains(&b'\n') {
                // The caller may be waiting for our answer before it writes more.
                output.flush()?;
            }
            line.clear();
            if input
                .by_ref()
                .take(MAX_LINE_BYTES + 1)
                .read_until(b'\n', &mut line)
                .with_context(describe_read_error)?
                == 0
            {
                break;
            }
            let report = if line.len() as u64 > MAX_LINE_BYTES && !line.ends_with(b"\n") {
                input.skip_until(b'\n').with_context(describe_read_error)?;
                Err(anyhow!("it is longer than {} MiB", MAX_LINE_BYTES >> 20))
            } else if line.trim_ascii().is_empty() {
                continue;
            } else {
                self.check_line(line.trim_ascii_end())
            };
            let report = report.unwrap_or_else(|error| {
                let reason =
                    text::visible_line(&format!("line {line_number}: {error:#}")).into_owned();
                if let Err(error) =
                    writeln!(io::stderr(), "countersign: {}: {reason}", file.display())
                {
                    tracing::debug!(%error, "cannot write to standard error");
                }
                exit_code = ExitCode::from(2);
                Report { decision: Decision::Pass, by: Decider::Nobody, reason }
            });
            report.write_line(&mut output)?;
        }
        output.flush()?;
        Ok(exit_code)
    }

    fn check_line(&self, line: &[u8]) -> anyhow::Result<Report> {
        const EXPECTED: &str = r#"expected {"command": "…"} with an optional "cwd""#;
        ensure!(line.trim_ascii_start().starts_with(b"{"), EXPECTED);
        let BatchLine { command, cwd } = serde_json::from_slice(line).map_err(|error| {
            // The parser sees one line at a time, so its own line number would mislead.
            anyhow!(
                "{EXPECTED}: {}",
                error.to_string().replace(" at line 1 column ", " at column ")
            )
        })?;
        Ok(match cwd {
            Some(cwd) => self.check_command(
                command,
                &Project::load(&self.default_project.workspace.join(cwd), &self.settings)?,
            ),
            None => self.check_command(command, &self.default_project),
        })
    }
}
