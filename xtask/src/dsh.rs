//! Runs DeepSeek Harness's published packages, through the benchmark script in the outside data.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context;
use serde::{Deserialize, de::DeserializeOwned};

use crate::project;

const FILES: [&str; 2] = ["package.json", "bench.mjs"];

/// An installed copy of the script.
pub struct Dsh(PathBuf);

/// A log that dsh wrote.
#[derive(Deserialize)]
pub struct Generated {
    /// The store that holds it.
    #[serde(skip)]
    pub root: PathBuf,
    /// Its path from the root.
    pub file: PathBuf,
    pub events: u64,
}

/// What dsh makes of a log.
#[derive(Deserialize)]
pub struct Loaded {
    pub policy: approval_core::ApprovalPolicy,
    pub events: u64,
    pub seconds: f64,
    #[serde(rename = "peakRssMiB")]
    pub peak_mebibytes: f64,
}

impl Generated {
    pub fn path(&self) -> PathBuf {
        self.root.join(&self.file)
    }
}

impl Dsh {
    /// Installs the script's pinned packages, unless that is done already.
    pub fn install(shared: &Path) -> anyhow::Result<Self> {
        let (source, directory) =
            (shared.join("dsh/bench"), project::get_tools_directory().join("dsh-bench"));
        let read = |directory: &Path| FILES.map(|file| fs::read(directory.join(file)).ok());
        let done = directory.join("installed");
        if !done.exists() || read(&source) != read(&directory) {
            remove_directory_if_exists(&directory)?;
            fs::create_dir_all(&directory)?;
            for file in FILES {
                fs::copy(source.join(file), directory.join(file)).with_context(|| {
                    format!(
                        "cannot read {:?}: check the path of the outside data",
                        source.join(file)
                    )
                })?;
            }
            project::capture_output(
                Command::new("npm").args(["install", "--ignore-scripts"]).current_dir(&directory),
            )?;
            fs::write(done, "")?;
        }
        Ok(Self(directory))
    }

    /// Runs one of the script's commands. Its scratch logs go on the checkout's disk, as ours do.
    pub fn run<T: DeserializeOwned>(&self, args: &[&str]) -> anyhow::Result<T> {
        let mut node = Command::new("node");
        node.arg(self.0.join("bench.mjs"))
            .args(args)
            .env("TMPDIR", project::get_target_directory());
        Ok(serde_json::from_str(&project::capture_output(&mut node)?)?)
    }

    /// A log of about `events` events. It is kept between runs, since a million take dsh a minute.
    pub fn generate(&self, events: u64, flags: &[&str]) -> anyhow::Result<Generated> {
        let root = self.0.join(format!("log-{events}{}", flags.concat()));
        let report = root.with_extension("json");
        if !report.exists() {
            remove_directory_if_exists(&root)?;
            let count = events.to_string();
            let generated: serde_json::Value =
                self.run(&[&["gen", &count, to_utf8(&root)?], flags].concat())?;
            fs::write(&report, generated.to_string())?;
        }
        Ok(Generated { root, ..serde_json::from_slice(&fs::read(report)?)? })
    }

    /// Loads the one session under `root`. dsh repairs a crashed log in place.
    pub fn load(&self, root: &Path) -> anyhow::Result<Loaded> {
        self.run(&["load", to_utf8(root)?])
    }
}

/// How a dsh release whose format is 3 loads a session.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FormatReport {
    /// The store that holds the session and nothing else.
    pub root: PathBuf,
    pub events: u64,
    pub seed_length: u64,
    pub policy: Option<approval_core::ApprovalPolicy>,
    pub seconds: f64,
}

/// Has dsh's packages write a forked session of `turn_count` turns under `root`: in formats 1, 2
/// and 3, and in format 3 with zstd.
pub fn write_newer_formats(root: &Path, turn_count: u64) -> anyhow::Result<Vec<FormatReport>> {
    run_formats_script("write", root, &turn_count.to_string())
}

/// Copies `log` under `root`, and has dsh migrate it to format 3.
pub fn migrate_log(log: &Generated, root: &Path) -> anyhow::Result<FormatReport> {
    let copy = root.join(&log.file);
    fs::create_dir_all(copy.parent().unwrap_or(root))?;
    fs::copy(log.path(), &copy)?;
    let id = session_log::Reader::open(copy)?.header().id.to_string();
    run_formats_script("migrate", root, &id)?.pop().context("dsh reported no session")
}

fn run_formats_script(
    command: &str,
    root: &Path,
    argument: &str,
) -> anyhow::Result<Vec<FormatReport>> {
    const MANIFEST: &str = include_str!("dsh_formats/package.json");
    let directory = project::get_tools_directory().join("dsh-formats");
    let marker = directory.join("installed");
    if !fs::read_to_string(&marker).is_ok_and(|installed| installed == MANIFEST) {
        remove_directory_if_exists(&directory)?;
        fs::create_dir_all(&directory)?;
        fs::write(directory.join("package.json"), MANIFEST)?;
        // The packages' peer ranges conflict, and npm's resolver does not terminate on them.
        let arguments = ["install", "--ignore-scripts", "--legacy-peer-deps"];
        project::capture_output(Command::new("npm").args(arguments).current_dir(&directory))?;
        fs::write(marker, MANIFEST)?;
    }
    let script = directory.join("formats.mjs");
    fs::write(&script, include_str!("dsh_formats/formats.mjs"))?;
    let mut node = Command::new("node");
    node.arg(script).arg(command).arg(root).arg(argument);
    Ok(serde_json::from_str(&project::capture_output(&mut node)?)?)
}

fn remove_directory_if_exists(directory: &Path) -> std::io::Result<()> {
    if directory.exists() { fs::remove_dir_all(directory) } else { Ok(()) }
}

fn to_utf8(path: &Path) -> anyhow::Result<&str> {
    path.to_str().with_context(|| format!("{path:?} is not UTF-8: move the checkout"))
}
