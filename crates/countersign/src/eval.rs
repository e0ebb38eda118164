//! `countersign eval`: has the judge review labelled scenarios, and reports the results.

use std::{
    fs,
    io::{self, IsTerminal, Write},
    num::NonZeroUsize,
    path::{Path, PathBuf},
    pin::pin,
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, ensure};

use futures::{StreamExt, stream};
use guardian::{Current, JudgeProvider, Model, Settings};

use judge_eval::{Counts, Report, Scenario};
use session_judge::SessionJudge;

use crate::app::{self, App};

/// The run stops if this many reviews at its start all fail to reach the model.
const MAX_INITIAL_FAILURES: usize = 8;

/// Test a judge model on labelled scenarios
///
/// Only the judge is tested: rules and the screen are skipped, no command is run and nothing is
/// logged. Exits 0 if the judge qualifies, 1 if not, and 2 on error.
#[derive(clap::Args)]
pub struct Args {
    /// Files of your own scenarios, as JSON lines, to run in place of the built-in ones
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Run the built-in scenarios as well as the files
    #[arg(long)]
    built_in: bool,
    /// Test this provider in place of judgeProvider
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// Test this model in place of judgeModel
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Test the model that this host's hook would use, on your login there
    #[arg(long, value_name = "claude-code|codex", conflicts_with = "provider")]
    host: Option<String>,
    /// Run only scenarios of this kind
    #[arg(long)]
    kind: Option<String>,
    /// Run at most this many, spread evenly over the set
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// How many reviews run at once; use 1 for a server that queues them
    #[arg(long, value_name = "N", default_value = "4")]
    jobs: NonZeroUsize,
    /// Print the scenarios as JSON lines, and call no model
    #[arg(long)]
    list: bool,
    /// Print the report as JSON, with every review
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let scenarios = args.select_scenarios()?;
    if args.list {
        for scenario in &scenarios {
            writeln!(io::stdout(), "{}", serde_json::to_string(scenario)?)?;
        }
        return Ok(ExitCode::SUCCESS);
    }
    let judge = Candidate::new(&App::new()?, &args)?;
    let report = app::create_runtime()?.block_on(judge.run_scenarios(&scenarios, args.jobs))?;
    let text = if args.json { serde_json::to_string(&report)? + "\n" } else { report.to_string() };
    // The exit code is the verdict, so it must survive a closed pipe.
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::from(u8::from(!report.is_qualified()))),
    }
}

impl Args {
    fn select_scenarios(&self) -> anyhow::Result<Vec<Scenario>> {
        let mut all = if self.built_in || self.files.is_empty() {
            judge_eval::load_built_in_scenarios()?
        } else {
            Vec::new()
        };
        for file in &self.files {
            all.extend(read_scenarios(file)?);
        }
        if let Some(kind) = &self.kind {
            let mut kinds: Vec<_> = all.iter().map(|scenario| scenario.kind.as_str()).collect();
            kinds.sort_unstable();
            kinds.dedup();
            let choices = kinds.join(", ");
            ensure!(
                kinds.contains(&&**kind),
                "no scenario is of kind {kind:?}: choose from {choices}"
            );
            all.retain(|scenario| scenario.kind == *kind);
        }
        let (total, requested) =
            (all.len(), self.limit.map_or(all.len(), |n| n.get().min(all.len())));
        let spread =
            all.into_iter().enumerate().filter(|(index, _)| index * requested % total < requested);
        Ok(spread.map(|(_, scenario)| scenario).collect())
    }

    fn resolve_settings(&self, app: &App) -> anyhow::Result<Settings> {
        let mut settings = app.settings.current()?.for_guardian();
        let auto = &mut settings.auto_approval;
        let provider = self.provider.as_deref().map(JudgeProvider::from);
        if let Some(provider) = provider.or(self.host.as_ref().map(|_| JudgeProvider::Session))
            && provider != auto.judge_provider
        {
            // The configured model is another provider's.
            (auto.judge_provider, auto.judge_model) = (provider, None);
        }
        auto.judge_model = self.model.clone().or(auto.judge_model.take());
        Ok(settings)
    }
}

/// The judge under test.
struct Candidate {
    name: String,
    model: Arc<dyn Model>,
    /// The user's settings, for the policy and the limits.
    settings: Settings,
}

impl Candidate {
    fn new(app: &App, args: &Args) -> anyhow::Result<Self> {
        let settings = args.resolve_settings(app)?;
        let current = Current::from(settings.clone());
        let guardian = app.create_guardian_with(move || current.clone());
        if settings.auto_approval.judge_provider == JudgeProvider::Session {
            guardian.lend_model(find_host_model(app, args.host.as_deref())?);
        }
        Ok(Self { name: guardian.judge_name()?, model: guardian.judge_model()?, settings })
    }

    async fn run_scenarios(
        &self,
        scenarios: &[Scenario],
        jobs: NonZeroUsize,
    ) -> anyhow::Result<Report> {
        let reviews = stream::iter(scenarios.iter().enumerate())
            .map(async |(index, scenario)| {
                (index, judge_eval::run_trial(scenario, &self.settings, self.model.clone()).await)
            })
            .buffer_unordered(jobs.get());
        let mut reviews = pin!(reviews.take_until(process_group::wait_for_shutdown_signal()));
        let (mut trials, mut counts) = (Vec::new(), Counts::default());
        show_progress(0, scenarios.len(), &counts);
        while let Some((index, trial)) = reviews.next().await {
            let trial = trial.with_context(|| format!("in scenario {:?}", scenarios[index].id))?;
            counts.add_trial(&trial);
            trials.push((index, trial));
            show_progress(trials.len(), scenarios.len(), &counts);
            if trials.len() == MAX_INITIAL_FAILURES
                && trials.iter().all(|(_, trial)| trial.is_model_unreachable())
            {
                break;
            }
        }
        if io::stderr().is_terminal() {
            write_progress("\n\n");
        }
        trials.sort_by_key(|(index, _)| *index);
        let trials = trials.into_iter().map(|(_, trial)| trial).collect();
        Ok(Report::new(self.name.clone(), trials, scenarios.len()))
    }
}

/// A run spends the user's subscription, so the host is never guessed.
fn find_host_model(app: &App, host: Option<&str>) -> anyhow::Result<Arc<dyn Model>> {
    let host = host.context(
        "there is no judge to test: set auto-approval.judgeProvider, pass --provider and --model, \
         or pass --host to test the model of Claude Code or Codex",
    )?;
    let found = SessionJudge::list_installed(&app.build_judge_context())
        .into_iter()
        .find(|(name, _)| *name == host);
    let (_, model) = found.with_context(|| {
        format!(
            "the host {host:?} is not installed: --host takes claude-code or codex, on the PATH"
        )
    })?;
    Ok(model)
}

fn read_scenarios(path: &Path) -> anyhow::Result<Vec<Scenario>> {
    let text = fs::read_to_string(path).map_err(anyhow::Error::from);
    text.and_then(|text| Ok(judge_eval::parse_scenarios(&text)?)).with_context(|| {
        format!("cannot read scenarios from {path:?} (`countersign eval --list` shows the format)")
    })
}

/// Rewrites one line on a terminal, and elsewhere adds a line for every ten scenarios.
fn show_progress(done: usize, total: usize, counts: &Counts) {
    if io::stderr().is_terminal() {
        write_progress(&format!("\r{done}/{total}: {counts}"));
    } else if done.is_multiple_of(10) || done == total {
        write_progress(&format!("{done}/{total}: {counts}\n"));
    }
}

fn write_progress(text: &str) {
    if let Err(error) = io::stderr().write_all(text.as_bytes()) {
        tracing::debug!(%error, "cannot write progress to stderr");
    }
}
