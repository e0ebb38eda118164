//! Kills the proxy at random moments, and starts it again on the same sessions.

use std::{path::Path, thread, time::Duration};

use anyhow::{Context, ensure};
use rustix::process::{Pid, Signal, kill_process};
use session_log::{JsonlStore, Resume, Store};

use super::{
    audit::Audit,
    harness::Fixture,
    judge::Judge,
    traffic::{Counters, Traffic},
};

/// How many proxies in a row share a set of sessions. Each but the first must recover their logs.
const RESTARTS_PER_SESSION: u64 = 10;

pub fn run(binary: &Path, kills: u64) -> anyhow::Result<()> {
    let judge = Judge::start()?;
    let fixture = Fixture::new(binary, &judge.settings)?;
    let (mut counters, mut rng) = (Counters::default(), fastrand::Rng::with_seed(1));
    for kill in 0..kills {
        let sessions: Vec<_> = (0..8)
            .map(|index| format!("session-{}-{index}", kill / RESTARTS_PER_SESSION))
            .collect();
        let harness = fixture.start()?;
        let (proxy, delay) =
            (Pid::from_child(&harness.proxy), Duration::from_micros(rng.u64(..100_000)));
        let mut traffic = Traffic::start(
            &harness,
            &mut counters,
            u64::MAX,
            &fixture.workspace,
            &sessions,
            kill % RESTARTS_PER_SESSION > 0,
        );
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(delay);
                kill_process(proxy, Signal::KILL)
            });
            while traffic.handle_next_message().with_context(|| format!("before kill {kill}"))? {}
            anyhow::Ok(())
        })?;
    }

    let directory = fixture.home.join("sessions");
    let crashed = Audit::read(&directory)?;
    crashed.check_grants(&counters, &judge.record.lock().allowed)?;
    ensure!(!counters.granted.is_empty(), "no proxy lived long enough to grant anything");
    let store = JsonlStore::new(&directory);
    for header in store.list()? {
        let id = header?.id;
        drop(store.resume(&id, Resume::default())?);
        session_log::verify(store.path(&id))?;
    }
    ensure!(Audit::read(&directory)?.undecided == 0, "recovery left a request undecided");
    println!(
        "crashes: after {kills} kills, all {} grants that the agent received were on disk, and all {} logs opened and verified.",
        counters.granted.len(),
        crashed.logs,
    );
    Ok(())
}
