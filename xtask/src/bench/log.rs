//! Requests, cold opens and forks, beside DeepSeek Harness (dsh) on sessions with the same events.

use std::{
    fs::{self, File},
    io::Write,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use approval_core::{
    ApprovalPolicy, Decider, Header, Outcome, Payload, Place, Request, Service, Session,
    testing::Always,
};
use futures::executor::block_on;
use serde::Deserialize;
use session_log::{JsonlStore, MemoryStore, Reader, Resume, Store, SystemAmbient};

use super::{
    Bench,
    measure::{self, Samples},
    row::{Figure, Row, Target},
};
use crate::dsh::{self, Dsh};

/// As many as dsh's script takes, so that both sessions grow alike while they are timed.
const SAMPLES: usize = 300;

#[derive(Deserialize)]
struct DshRequests {
    memory: DshRequest,
    durable: DshRequest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DshRequest {
    median_us: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DshFork {
    median_ms: f64,
}

impl DshRequest {
    fn median(&self) -> Duration {
        Duration::from_secs_f64(self.median_us / 1e6)
    }
}

pub fn rows(bench: &Bench) -> anyhow::Result<Vec<Row>> {
    let dsh = Dsh::install(&bench.shared)?;
    let mut rows = measure_requests(bench, &dsh)?;
    rows.extend(measure_cold_opens(bench, &dsh)?);
    rows.extend(measure_forks_and_resumes(bench, &dsh)?);
    Ok(rows)
}

fn measure_requests(bench: &Bench, dsh: &Dsh) -> anyhow::Result<Vec<Row>> {
    let service = create_allowing_service();
    let (mut rows, mut in_memory) = (Vec::new(), Vec::new());
    for (events, name, times) in [(1000, "1,000", 10.0), (100_000, "100,000", 200.0)] {
        let baseline: DshRequests = dsh.run(&["request", &events.to_string()])?;
        let log = dsh.generate(events, &[])?.path();

        let session = replay_log(&MemoryStore::new(), &log)?;
        session.start_turn()?;
        let measured = Samples::measure(SAMPLES, || send_request(&service, &session))?.median();
        in_memory.push(measured);
        rows.push(
            Row::new(format!("request in memory, at {name} events"), measured)
                .with_baseline("dsh", baseline.memory.median())
                .target(Target::TimesFaster(times)),
        );

        let (measured, bare) = measure_durable_request(bench, &service, &log)?;
        let what = format!("durable request, at {name} events");
        rows.push(
            Row::new(&what, measured)
                .with_baseline("bare write and sync", bare)
                .target(Target::Within(1.5)),
        );
        rows.push(Row::new(what, measured).with_baseline("dsh", baseline.durable.median()));
    }
    rows.push(
        Row::new("request in memory, at 100,000 events", in_memory[1])
            .with_baseline("at 1,000", in_memory[0])
            .target(Target::Within(1.5)),
    );
    Ok(rows)
}

/// Times requests in turn with bare writes of as many bytes, since a disk's speed drifts.
fn measure_durable_request(
    bench: &Bench,
    service: &Service,
    log: &Path,
) -> anyhow::Result<(Duration, Duration)> {
    let directory = bench.scratch()?;
    let store = JsonlStore::new(directory.path());
    let session = replay_log(&store, log)?;
    session.start_turn()?;
    let length = || fs::metadata(store.path(session.id())).map(|file| file.len());
    let before = length()?;
    send_request(service, &session)?;
    let bytes = vec![b'x'; (length()? - before).try_into()?];
    let mut file = File::create(directory.path().join("bare"))?;
    let (mut measured, mut bare) = (Vec::new(), Vec::new());
    for _ in 0..SAMPLES {
        let start = Instant::now();
        send_request(service, &session)?;
        measured.push(start.elapsed());
        let start = Instant::now();
        file.write_all(&bytes)?;
        file.sync_data()?;
        bare.push(start.elapsed());
    }
    Ok((Samples::from_iter(measured).median(), Samples::from_iter(bare).median()))
}

fn measure_cold_opens(bench: &Bench, dsh: &Dsh) -> anyhow::Result<Vec<Row>> {
    let home = bench.scratch()?;
    let open = |events, flags, name: &str| {
        let log = dsh.generate(events, flags)?;
        let mut state = bench.countersign(home.path());
        state.args(["log", "state", "--json"]).arg(log.path());
        // This run also brings the file into the page cache, for both.
        let report: serde_json::Value =
            serde_json::from_str(&crate::project::capture_output(&mut state)?)?;
        let baseline = dsh.load(&log.root)?;
        ensure!(
            report["events"] == baseline.events
                && report["approvalPolicy"] == baseline.policy.as_str(),
            "dsh reads the log differently from {report}"
        );
        let time = Samples::measure_process(5, &mut state, b"", 0)?.median();
        let peak = Figure::Bytes((baseline.peak_mebibytes * f64::from(1 << 20)) as u64);
        anyhow::Ok([
            Row::new(format!("cold open, {name}"), time)
                .with_baseline("dsh", Duration::from_secs_f64(baseline.seconds)),
            Row::new(format!("peak memory, {name}"), measure::measure_peak_memory(&state)?)
                .with_baseline("dsh", peak)
                .target(Target::AtMost(Figure::mebibytes(32))),
        ])
    };
    let [time, memory] = open(1_000_000, &[], "1,000,000 events")?;
    let mut rows = vec![time.target(Target::TimesFaster(15.0)), memory];
    rows.extend(open(100_000, &["--zstd"], "100,000 events in zstd")?);
    rows.extend(open(100_000, &["--chunks"], "100,000 events, mostly packed")?);

    let root = bench.scratch()?;
    let report = dsh::migrate_log(&dsh.generate(100_000, &[])?, root.path())?;
    let log = JsonlStore::new(&report.root).walk().next().context("the log is missing")??;
    let mut state = bench.countersign(home.path());
    state.args(["log", "state", "--json"]).arg(log);
    rows.push(
        Row::new(
            "cold open, 100,000 events in format 3",
            Samples::measure_process(5, &mut state, b"", 0)?.median(),
        )
        .with_baseline("dsh 0.1.5", Duration::from_secs_f64(report.seconds))
        .target(Target::TimesFaster(15.0)),
    );
    Ok(rows)
}

fn measure_forks_and_resumes(bench: &Bench, dsh: &Dsh) -> anyhow::Result<Vec<Row>> {
    let baseline: DshFork = dsh.run(&["fork", "100000"])?;
    let baseline = Duration::from_secs_f64(baseline.median_ms / 1e3);
    let log = dsh.generate(100_000, &[])?.path();
    let fork = |store: &dyn Store| {
        let parent = replay_log(store, &log)?;
        let forks = Samples::measure(5, || {
            let child = store.fork(parent.id(), SystemAmbient::fresh_session_id(), None)?;
            ensure!(child.state().events() == parent.state().events(), "the fork lacks events");
            Ok(())
        });
        anyhow::Ok((forks?.median(), parent.id().clone()))
    };
    let directory = bench.scratch()?;
    let store = JsonlStore::new(directory.path());
    let (in_memory, (on_disk, long)) = (fork(&MemoryStore::new())?.0, fork(&store)?);

    let short = replay_log(&store, &dsh.generate(1000, &[])?.path())?.id().clone();
    let resume =
        |id| Samples::measure(SAMPLES, || Ok(store.resume(id, Resume::default()).map(drop)?));
    Ok(vec![
        Row::new("fork in memory, at 100,000 events", in_memory)
            .with_baseline("dsh", baseline)
            .target(Target::TimesFaster(20.0)),
        Row::new("fork to a synced file, at 100,000 events", on_disk)
            .with_baseline("dsh, in memory", baseline),
        Row::new("resume and close, at 100,000 events", resume(&long)?.median())
            .with_baseline("at 1,000", resume(&short)?.median())
            .target(Target::Within(1.5)),
    ])
}

fn create_allowing_service() -> Service {
    let service = Service::new(ApprovalPolicy::Ask);
    service.add(Place::PERSON, Always::decides(Outcome::AllowedOnce, Decider::Human));
    service
}

/// The request that dsh's script makes.
fn send_request(service: &Service, session: &Session) -> anyhow::Result<()> {
    let request = Request {
        call_id: Some("call_100".into()),
        reason: Some("needs wider file access".into()),
        ..Request::new("bash")
    };
    let grant = block_on(service.request(session, request))?.into_grant();
    grant.map(drop).ok().context("the request was not granted")
}

/// A new session with the events of one of dsh's logs.
fn replay_log(store: &dyn Store, log: &Path) -> anyhow::Result<Session> {
    let session = store.create(Header::new(SystemAmbient::fresh_session_id(), store.now()))?;
    let service = create_allowing_service();
    for event in Reader::open(log)? {
        match event?.payload {
            Payload::Asked(asked) => {
                let request = Request {
                    call_id: asked.call_id,
                    reason: asked.reason,
                    ..Request::new(asked.tool_name)
                };
                _ = block_on(service.request(&session, request))?;
            }
            Payload::Decided(_) => {}
            payload => session.append(payload)?,
        }
    }
    Ok(session)
}
