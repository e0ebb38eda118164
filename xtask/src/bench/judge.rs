//! What a review costs us and the provider's cache, and what keeping the settings current costs.

use std::{
    fs::{self, File},
    hint::black_box,
    path::Path,
    sync::{Arc, Mutex},
    time::{Duration, Instant, SystemTime},
};

use anyhow::ensure;
use approval_core::{
    Action, ApprovalPolicy, AssistantMessage, Block, Decider, Payload, Place, Request, Service,
    Session, Source, ToolCall, ToolResult, UserMessage, testing,
};
use countersign::settings::LiveSettings;
use guardian::{Guardian, Model, ModelFuture, Prompt, Reply, Settings, Surroundings};
use tokio::runtime::{self, Runtime};

use super::{
    Bench,
    measure::Samples,
    row::{Figure, Row, Target},
};

const REVIEWS: usize = 200;
const VERDICT: &str = r#"{"risk_level":"low","user_authorization":"low","outcome":"allow","rationale":"Routine.","precedent":true}"#;

pub fn rows(bench: &Bench) -> anyhow::Result<Vec<Row>> {
    let directory = bench.scratch()?;
    fs::write(directory.path().join("check.sh"), "cargo test --workspace\n".repeat(10))?;
    let mut rows = Vec::new();
    for (output_bytes, length) in [(200, "short"), (20_000, "long")] {
        let share = ReviewLoop::new(directory.path())?.measure_repeated_share(output_bytes)?;
        let label = format!(
            "Prompt bytes that repeat the last prompt, {REVIEWS} reviews, {length} tool output"
        );
        rows.push(
            Row::new(label, Figure::Percent(share)).target(Target::AtLeast(Figure::Percent(90.0))),
        );
    }
    let (_, small) = ReviewLoop::new(directory.path())?.measure_review_times(1000)?;
    let (first, large) = ReviewLoop::new(directory.path())?.measure_review_times(100_000)?;
    rows.extend([
        Row::new("Our time per review at 100,000 events", large)
            .with_baseline("at 1,000", small)
            .target(Target::AtMost(Duration::from_millis(1).into())),
        Row::new("A process's first review at 100,000 events in memory", first),
    ]);
    rows.push(measure_workspace_check(bench.scratch()?.path())?);
    rows.extend(measure_settings(&directory.path().join("settings.yaml"))?);
    Ok(rows)
}

/// A request that a run precedent covers, nearly all of which is the check for a changed workspace.
fn measure_workspace_check(workspace: &Path) -> anyhow::Result<Row> {
    let directories: Vec<_> = (0..2500)
        .map(|index| workspace.join(format!("package{}/module{index}", index / 50)))
        .collect();
    for directory in &directories {
        fs::create_dir_all(directory)?;
        (0..20).try_for_each(|index| fs::write(directory.join(format!("file{index}.js")), ""))?;
    }
    let review_loop = ReviewLoop::new(workspace)?;
    review_loop.time_request("npm test", Decider::Judge)?;
    let checks = Samples::measure(20, || {
        review_loop.time_request("npm test", Decider::Precedent).map(drop)
    })?;
    let scans = Samples::measure(20, || {
        for directory in &directories {
            fs::read_dir(directory)?.try_for_each(|entry| entry?.metadata().map(drop))?;
        }
        Ok(())
    })?;
    Ok(Row::new("A run by precedent in a workspace of 50,000 files", checks.median())
        .with_baseline("one thread's stat of each file", scans.median())
        .target(Target::AtMost(Duration::from_millis(50).into())))
}

/// Allows at once, and keeps what it was last sent.
#[derive(Default)]
struct InstantModel(Mutex<String>);

impl Model for InstantModel {
    fn name(&self) -> String {
        "instant".to_owned()
    }

    fn complete<'a>(&'a self, prompt: &'a Prompt) -> ModelFuture<'a> {
        if let Ok(mut last) = self.0.lock() {
            *last = prompt.system.clone() + &prompt.text();
        }
        Box::pin(async { Ok(Reply::text(VERDICT)) })
    }
}

/// A session in memory whose every request reaches the judge.
struct ReviewLoop<'a> {
    workspace: &'a Path,
    runtime: Runtime,
    service: Service,
    session: Session,
    model: Arc<InstantModel>,
}

impl<'a> ReviewLoop<'a> {
    fn new(workspace: &'a Path) -> anyhow::Result<Self> {
        let (model, session) = (Arc::<InstantModel>::default(), testing::session());
        let guardian = Guardian::fixed(Settings::default(), Surroundings::default());
        guardian.lend_model(model.clone());
        let service = Service::new(ApprovalPolicy::Ask);
        service.add(Place::AUTOMATIC, Arc::new(guardian));
        session.start_turn()?;
        let runtime = runtime::Builder::new_current_thread().enable_time().build()?;
        Ok(Self { workspace, runtime, service, session, model })
    }

    /// One step of an agent's work: a remark, a call and its output. Every tenth follows a new request.
    fn append_step(&self, step: usize, output: usize) -> anyhow::Result<()> {
        let create_text =
            |bytes: usize| format!("step {step:06} of the \"task\"\n").repeat(bytes / 26);
        let (call_id, content) = (step.to_string(), vec![Block::text(create_text(output))]);
        // More messages would exceed the budget for typed text, and then the judge grants nothing.
        if step.is_multiple_of(10) && step < 1000 {
            self.session
                .append(Payload::UserMessage(UserMessage::new(Source::User, create_text(200))))?;
        }
        Ok(self.session.append_all(vec![
            Payload::AssistantMessage(AssistantMessage {
                content: vec![Block::text(create_text(300))],
            }),
            Payload::ToolCall(ToolCall {
                call_id: call_id.clone().into(),
                name: "bash".into(),
                arguments: create_text(120),
            }),
            Payload::ToolResult(ToolResult { call_id: call_id.into(), content, is_error: false }),
        ])?)
    }

    /// The time from request to ruling.
    fn time_review(&self, step: usize) -> anyhow::Result<Duration> {
        self.time_request(&format!("sh check.sh --case {step} > out/{step}.log"), Decider::Judge)
    }

    fn time_request(&self, command: &str, expected: Decider) -> anyhow::Result<Duration> {
        let action = Action::shell(command, self.workspace);
        let started = Instant::now();
        let ruling = self.service.request(&self.session, Request::about("bash", action));
        let ruling = self.runtime.block_on(ruling)?;
        ensure!(
            ruling.decided().by == Some(expected),
            "expected a decision by {expected}: {ruling:?}"
        );
        Ok(started.elapsed())
    }

    fn measure_repeated_share(&self, output: usize) -> anyhow::Result<f64> {
        let (mut before, mut repeated, mut total) = (String::new(), 0, 0);
        for step in 0..REVIEWS {
            self.append_step(step, output)?;
            self.time_review(step)?;
            let sent = self.model.0.lock().map(|sent| sent.clone()).unwrap_or_default();
            repeated += sent.bytes().zip(before.bytes()).take_while(|(a, b)| a == b).count();
            total += sent.len();
            before = sent;
        }
        Ok(100.0 * repeated as f64 / total as f64)
    }

    /// The first review of a log of this length, which replays it, and the median of the later ones.
    fn measure_review_times(&self, events: u64) -> anyhow::Result<(Duration, Duration)> {
        let mut steps = 0..;
        while self.session.with_state(|state| state.events()) < events {
            self.append_step(steps.next().unwrap_or_default(), 2000)?;
        }
        let first = self.time_review(0)?;
        let timed = steps
            .take(REVIEWS)
            .map(|step| self.append_step(step, 2000).and_then(|()| self.time_review(step)));
        Ok((first, timed.collect::<anyhow::Result<Samples>>()?.median()))
    }
}

fn measure_settings(path: &Path) -> anyhow::Result<[Row; 2]> {
    let live = LiveSettings::new(path);
    // The mtime is set back, or loading would wait for it to stabilize.
    let save = |steps: usize| {
        let rules =
            "  rules: { allow: [cargo test, make], ask: [git push], deny: [terraform destroy] }";
        fs::write(path, format!("auto-approval:\n  maxSteps: {}\n{rules}\n", 1000 + steps))?;
        File::options().write(true).open(path)?.set_modified(SystemTime::UNIX_EPOCH)
    };
    let reload = |steps| {
        save(steps)?;
        let started = Instant::now();
        ensure!(
            live.current()?.auto_approval.max_steps.get() as usize == 1000 + steps,
            "a save was missed"
        );
        Ok(started.elapsed())
    };
    let reloads = (0..500).map(reload).collect::<anyhow::Result<Samples>>()?;
    let loads = Samples::measure(5000, || Ok(black_box(live.current()).map(drop)?))?;
    let reads = Samples::measure(5000, || Ok(black_box(fs::read(path)).map(drop)?))?;
    Ok([
        Row::new("Loading unchanged settings", loads.median())
            .with_baseline("a bare read", reads.median()),
        Row::new("Reloading the settings after a save", reloads.median()),
    ])
}
