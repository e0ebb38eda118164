//! Many sessions and requests through one proxy.

use std::{path::Path, time::Instant};

use anyhow::ensure;
use approval_core::Outcome;

use super::{
    audit::Audit,
    harness::Fixture,
    judge::Judge,
    traffic::{Counters, Traffic},
};
use crate::bench::measure;

pub fn run(binary: &Path, session_count: usize, requests: u64) -> anyhow::Result<()> {
    let judge = Judge::start()?;
    let fixture = Fixture::new(binary, &judge.settings)?;
    let (harness, mut counters, start) = (fixture.start()?, Counters::default(), Instant::now());
    let sessions: Vec<_> = (0..session_count).map(|index| format!("session-{index}")).collect();
    let mut traffic =
        Traffic::start(&harness, &mut counters, requests, &fixture.workspace, &sessions, false);
    let mut memory = Vec::new();
    while !traffic.is_done() {
        ensure!(traffic.handle_next_message()?, "the proxy closed its output");
        if traffic.counters.answered * 5 >= (memory.len() as u64 + 1) * requests {
            memory.push(measure::resident(harness.proxy.id())?.to_string());
        }
    }
    let elapsed = start.elapsed();
    harness.wait_for_exit()?;

    let audit = Audit::read(&fixture.home.join("sessions"))?;
    let logged = audit.decisions.len() as u64;
    ensure!(
        counters.answered == requests && logged == requests,
        "{} were answered, {logged} logged",
        counters.answered
    );
    ensure!(
        audit.undecided == 0 && audit.logs == session_count,
        "{} undecided in {} logs",
        audit.undecided,
        audit.logs
    );
    audit.check_grants(&counters, &judge.record.lock().allowed)?;
    let allowed =
        audit.decisions.values().filter(|(outcome, _)| *outcome == Outcome::AllowedOnce).count();
    ensure!(
        allowed == counters.granted.len(),
        "{allowed} grants were logged, {} received",
        counters.granted.len()
    );
    println!(
        "load: {requests} requests in {session_count} sessions took {elapsed:.1?}, with {} cancels and {} failed reviews.\n  \
         Each was answered once and logged, and each grant had its cause: {}.\n  \
         Resident after each fifth: {}.",
        counters.cancels,
        audit.judge_failures,
        audit.format_summary(),
        memory.join(", "),
    );
    Ok(())
}
