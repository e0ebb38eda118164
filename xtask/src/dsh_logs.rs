//! Checks the reader against logs that dsh recorded, and logs that its published packages write.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use approval_core::{ApprovalPolicy, Block, Event, Payload};
use serde_json::{Value, json};
use session_log::{JsonlStore, Reader, Summary};

use crate::dsh::{self, Dsh, Generated};

/// Enough for the reader to use several threads on a plain log.
const EVENTS: u64 = 5000;

/// Read dsh's recorded logs, and logs that dsh writes now (plain, zstd, packed). Needs Node and npm
#[derive(clap::Args)]
pub struct Args {
    /// The directory with the outside data
    #[arg(default_value = "../shared")]
    shared: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let directory = args.shared.join("dsh/logs");
    let recorded: Vec<PathBuf> = JsonlStore::new(&directory).walk().collect::<Result<_, _>>()?;
    ensure!(
        !recorded.is_empty(),
        "there are no logs in {directory:?}: pass the path of the outside data"
    );
    for path in recorded {
        let events = read_log(&path)?.1;
        compare_with_json(&path, &events).with_context(|| format!("in {path:?}"))?;
        println!("ok: {} ({} events)", path.display(), events.len());
    }

    check_newer_fixtures(&args.shared.join("dsh/newer-logs"))?;
    check_newer_formats()?;

    let dsh = Dsh::install(&args.shared)?;
    for shape in [&[][..], &["--chunks"]] {
        let plain = dsh.generate(EVENTS, shape)?;
        let events = read_log(&plain.path())?.1;
        compare_with_json(&plain.path(), &events)?;
        let compressed = dsh.generate(EVENTS, &[shape, &["--zstd"]].concat())?;
        let again = read_log(&compressed.path())?.1;
        ensure!(
            events.iter().map(summarize_event).eq(again.iter().map(summarize_event)),
            "zstd reads differently"
        );
        for log in [plain, compressed] {
            compare_with_dsh(&dsh, &log).with_context(|| format!("in {:?}", log.path()))?;
            println!("ok: {} ({} events)", log.path().display(), log.events);
        }
    }
    Ok(())
}

/// Reads dsh's fixtures for formats 2 to 4, after adding the `seq` and `time` that they omit.
fn check_newer_fixtures(directory: &Path) -> anyhow::Result<()> {
    for version in 2..=4 {
        let fixture = directory.join(format!("session.v{version}.jsonl"));
        let mut text = String::new();
        for (index, line) in fs::read_to_string(&fixture)?.lines().enumerate() {
            let mut row: Value = serde_json::from_str(line)?;
            if let Some(seq) = index.checked_sub(1) {
                (row["seq"], row["time"]) = (json!(seq), json!(0));
            }
            text += &format!("{row}\n");
        }
        let log = tempfile::NamedTempFile::new()?;
        fs::write(&log, text)?;
        let events = read_log(log.path()).with_context(|| format!("in {fixture:?}"))?.1;
        compare_with_json(log.path(), &events).with_context(|| format!("in {fixture:?}"))?;
        let expected = ("tool/result", "escalated\n".to_owned());
        ensure!(
            events.iter().any(|event| summarize_event(event) == expected),
            "{fixture:?} lacks {expected:?}"
        );
        println!("ok: {} ({} events)", fixture.display(), events.len());
    }
    Ok(())
}

/// Compares formats 1 to 3 with how dsh loads them.
fn check_newer_formats() -> anyhow::Result<()> {
    let root = tempfile::tempdir()?;
    for report in dsh::write_newer_formats(root.path(), EVENTS / 9)? {
        let logs: Vec<_> = JsonlStore::new(&report.root).walk().collect::<Result<_, _>>()?;
        let [path] = &logs[..] else { anyhow::bail!("expected one generation, found {logs:?}") };
        let Summary { header, state, .. } = read_log(path)?.0;
        let found = (state.events(), header.seed_length, state.overrides().approval);
        let expected = (report.events, Some(report.seed_length), report.policy);
        ensure!(found == expected, "{path:?}: found {found:?}, but dsh loads {expected:?}");
        println!("ok: {} ({} events)", path.display(), report.events);
    }
    Ok(())
}

/// Reads a log in every way there is. They must agree, and leave it as it was.
fn read_log(path: &Path) -> anyhow::Result<(Summary, Vec<Event>)> {
    let before = fs::read(path)?;
    let (summary, mut reader) = (session_log::verify(path)?, Reader::open(path)?);
    let events = reader.by_ref().collect::<Result<_, _>>()?;
    ensure!(session_log::inspect(path)? == summary, "{path:?}: inspect and verify differ");
    ensure!(*reader.state() == summary.state, "{path:?}: the reader and verify differ");
    ensure!(fs::read(path)? == before, "{path:?}: reading changed it");
    Ok((summary, events))
}

/// Compares the events with a naive reading of a plain log, which has no switch in a seed.
fn compare_with_json(path: &Path, events: &[Event]) -> anyhow::Result<()> {
    let text = fs::read_to_string(path)?;
    let mut lines = text.lines().map(serde_json::from_str::<Value>);
    let header = lines.next().context("it is empty")??;
    let mut overrides = [header["approvalPolicy"].clone(), header["sandboxMode"].clone()];
    let mut events = events.iter();
    for line in lines {
        let line = line?;
        let data = &line["data"];
        if let Some(pieces) = data["texts"].as_array().or(data["args"].as_array()) {
            for (piece, event) in pieces.iter().zip(events.by_ref()) {
                let chunk = &json!(event.payload)["chunk"];
                ensure!(
                    [&chunk["text"], &chunk["argumentsDelta"]].contains(&piece),
                    "{event:?} is not {piece}"
                );
            }
            continue;
        }
        let event = events.next().context("events are missing")?;
        let envelope = [json!(event.payload.name()), json!(event.seq), json!(event.time)];
        ensure!(
            envelope == ["type", "seq", "time"].map(|key| line[key].clone()),
            "{event:?} is not {line}"
        );
        match &event.payload {
            Payload::PolicySwitch(_) => overrides[0] = data["policy"].clone(),
            Payload::SandboxSwitch(_) => overrides[1] = data["mode"].clone(),
            Payload::Decided(decided) => {
                ensure!(json!(decided) == *data, "{event:?} is not {line}")
            }
            _ => {}
        }
    }
    ensure!(events.next().is_none(), "there are too many events");
    let found = session_log::inspect(path)?.state.overrides();
    ensure!(
        [json!(found.approval), json!(found.sandbox)] == overrides,
        "{found:?} is not {overrides:?}"
    );
    Ok(())
}

/// What is the same in two runs of the generator, whose times and ids vary.
fn summarize_event(event: &Event) -> (&str, String) {
    let words = match &event.payload {
        Payload::UserMessage(message) => Block::words(&message.content),
        Payload::AssistantMessage(message) => Block::words(&message.content),
        Payload::ToolResult(result) => Block::words(&result.content),
        Payload::Unknown(unknown) => unknown.data().to_string(),
        _ => String::new(),
    };
    (event.payload.name(), words)
}

/// Compares the whole log, and copies that are cut short as by a crash, with what dsh loads.
fn compare_with_dsh(dsh: &Dsh, log: &Generated) -> anyhow::Result<()> {
    let bytes = fs::read(log.path())?;
    let mut seen_never = false;
    // The generator is under `never` from about 20% to 25% of its events, and from 60% to 65%.
    for percent in [10, 23, 26, 63, 66, 100] {
        let root = tempfile::tempdir()?;
        let copy = root.path().join(&log.file);
        fs::create_dir_all(copy.parent().unwrap_or(root.path()))?;
        fs::write(&copy, &bytes[..bytes.len() * percent / 100])?;
        let state = read_log(&copy)?.0.state;
        let (policy, loaded) =
            (state.resolve_approval(ApprovalPolicy::Ask).value, dsh.load(root.path())?);
        ensure!(
            policy == loaded.policy,
            "cut at {percent}%, the policy is {policy} and not {}",
            loaded.policy
        );
        // dsh's repair adds at most a tool's result, a step's end and a turn's end.
        let added = if percent == 100 { 0..=0 } else { 0..=3 };
        ensure!(
            loaded.events.checked_sub(state.events()).is_some_and(|more| added.contains(&more)),
            "cut at {percent}%, there are {} events, and dsh loads {}",
            state.events(),
            loaded.events
        );
        read_log(&copy).context("after dsh repaired it")?;
        seen_never |= policy == ApprovalPolicy::Never;
    }
    ensure!(seen_never, "no cut fell under `never`, so the policy was not put to the test");
    Ok(())
}
