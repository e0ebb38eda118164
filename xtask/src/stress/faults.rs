//! One fault at a time.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use approval_core::Outcome;
use serde_json::{Value, json};

use super::{
    audit::Audit,
    harness::{Fixture, ProxyHarness, Side},
    traffic::{self, Counters, RULES, Traffic},
};
use crate::bench::measure;

const SESSION: &str = "session";

type Fault = fn(&Fixture) -> anyhow::Result<String>;

pub fn run(binary: &Path) -> anyhow::Result<()> {
    let faults: [(&str, Fault); 5] = [
        ("full disk", check_full_disk),
        ("read-only home", check_read_only_home),
        ("stalled editor", check_stalled_editor),
        ("agent dies", check_agent_exit),
        ("50 MiB line", check_long_line),
    ];
    for (name, fault) in faults {
        let fixture = Fixture::new(binary, &format!("auto-approval: {{ {RULES} }}\n"))?;
        println!("{name}: {}.", fault(&fixture).context(name)?);
    }
    Ok(())
}

fn run_traffic(
    fixture: &Fixture,
    harness: &ProxyHarness,
    requests: u64,
) -> anyhow::Result<Counters> {
    let mut counters = Counters::default();
    let mut traffic = Traffic::start(
        harness,
        &mut counters,
        requests,
        &fixture.workspace,
        &[SESSION.to_owned()],
        false,
    );
    while !traffic.is_done() {
        ensure!(traffic.handle_next_message()?, "the proxy closed its output");
    }
    ensure!(counters.answered == requests, "only {} were answered", counters.answered);
    Ok(counters)
}

/// Opens the session and starts a turn.
fn begin_turn(fixture: &Fixture, harness: &ProxyHarness) -> anyhow::Result<()> {
    run_traffic(fixture, harness, 0)?;
    harness.send_message(Side::Editor, traffic::build_prompt(SESSION));
    harness.receive_until(Side::Agent, |message| message["method"] == "session/prompt").map(drop)
}

fn format_chunk(text: &str) -> String {
    let update = format!(
        r#"{{"sessionUpdate":"agent_message_chunk","content":{{"type":"text","text":"{text}"}}}}"#
    );
    format!(
        r#"{{"jsonrpc":"2.0","method":"session/update","params":{{"sessionId":"{SESSION}","update":{update}}}}}"#
    ) + "\n"
}

fn get_chunk_text(message: &Value) -> &str {
    message["params"]["update"]["content"]["text"].as_str().unwrap_or_default()
}

fn check_full_disk(fixture: &Fixture) -> anyhow::Result<String> {
    let harness = fixture.start_on_tmpfs("size=128k")?;
    let counters = run_traffic(fixture, &harness, 2000)?;
    let mounted_directory = PathBuf::from(format!(
        "/proc/{}/root{}/sessions",
        harness.proxy.id(),
        fixture.home.display()
    ));
    let audit = Audit::read(&mounted_directory)?;
    audit.check_grants(&counters, &HashSet::new())?;
    let logged = audit.decisions.len();
    ensure!(
        (1..2000).contains(&logged),
        "the disk should have filled up, but {logged} were logged"
    );
    Ok(format!("{logged} of 2000 requests fitted; all were answered, and no grant went unlogged"))
}

fn check_read_only_home(fixture: &Fixture) -> anyhow::Result<String> {
    let harness = fixture.start_on_tmpfs("ro")?;
    ensure!(
        run_traffic(fixture, &harness, 100)?.granted.is_empty(),
        "something was granted with no log"
    );
    let harness = fixture.start_on_tmpfs("ro")?;
    begin_turn(fixture, &harness)?;
    harness.send_message(Side::Agent, traffic::build_request(SESSION, 1, "cat notes.txt"));
    harness.receive_until(Side::Editor, |message| {
        get_chunk_text(message).contains("Read-only file system")
    })?;
    Ok("all 100 requests were answered, none was granted, and the editor was told why".to_owned())
}

fn check_stalled_editor(fixture: &Fixture) -> anyhow::Result<String> {
    const CHUNKS: usize = 50_000;
    let harness = fixture.start()?;
    begin_turn(fixture, &harness)?;
    let pause = harness.editor_pause.lock();
    let filler = "x".repeat(4000);
    (0..CHUNKS).for_each(|index| {
        harness.send_line(Side::Agent, format_chunk(&format!("{index} {filler}")))
    });
    thread::sleep(Duration::from_secs(3));
    harness.send_message(Side::Editor, json!({"method": "_still/there"}));
    harness.receive_until(Side::Agent, |message| message["method"] == "_still/there")?;
    drop(pause);
    for index in 0..CHUNKS {
        let message = harness
            .receive_until(Side::Editor, |message| get_chunk_text(message).ends_with('x'))?;
        ensure!(
            get_chunk_text(&message).starts_with(&format!("{index} ")),
            "chunk {index} was lost or came out of order"
        );
    }
    let peak = measure::peak_resident(harness.proxy.id())?;
    Ok(format!("200 MB waited behind a 3 s stall and arrived in order; the proxy peaked at {peak}"))
}

fn check_agent_exit(fixture: &Fixture) -> anyhow::Result<String> {
    let mut harness = fixture.start()?;
    begin_turn(fixture, &harness)?;
    harness.send_message(Side::Agent, traffic::build_request(SESSION, 1, "git push"));
    harness
        .receive_until(Side::Editor, |message| message["method"] == "session/request_permission")?;
    let start = Instant::now();
    harness.close_output(Side::Agent);
    harness.proxy.wait()?;
    let audit = Audit::read(&fixture.home.join("sessions"))?;
    ensure!(
        matches!(audit.decisions.get(&1), Some((Outcome::Cancelled, _))),
        "the log says {:?}",
        audit.decisions
    );
    Ok(format!(
        "its open request was logged as cancelled, and the proxy exited after {:.0?}",
        start.elapsed()
    ))
}

fn check_long_line(fixture: &Fixture) -> anyhow::Result<String> {
    let harness = fixture.start()?;
    begin_turn(fixture, &harness)?;
    let text = "x".repeat(50 << 20);
    harness.send_line(Side::Agent, format_chunk(&text));
    harness.receive_until(Side::Editor, |message| get_chunk_text(message) == text)?;
    let peak = measure::peak_resident(harness.proxy.id())?;
    harness.send_message(Side::Agent, traffic::build_request(SESSION, 1, "cat notes.txt"));
    ensure!(
        traffic::is_grant(&harness.receive_until(Side::Agent, |message| message["id"] == 1)?),
        "the next request was not screened"
    );
    let after = measure::resident(harness.proxy.id())?;
    Ok(format!(
        "it arrived whole and the next request was screened; the proxy peaked at {peak} and fell back to {after}"
    ))
}
