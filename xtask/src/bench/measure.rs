//! Time and memory measurements.

use std::{
    fs,
    io::Write,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};

use super::row::Figure;

/// Timings, sorted.
pub struct Samples(Vec<Duration>);

impl Samples {
    /// Times `count` runs of `work`.
    pub fn measure(
        count: usize,
        mut work: impl FnMut() -> anyhow::Result<()>,
    ) -> anyhow::Result<Self> {
        let timed = |_| {
            let start = Instant::now();
            work().map(|()| start.elapsed())
        };
        (0..count).map(timed).collect()
    }

    /// Times `count` whole runs of a program that is given `input` and must exit with `code`.
    pub fn measure_process(
        count: usize,
        command: &mut Command,
        input: &[u8],
        code: i32,
    ) -> anyhow::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self::measure(count, || {
            let mut child = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
            child.stdin.take().context("stdin is piped")?.write_all(input)?;
            let status = child.wait()?;
            ensure!(status.code() == Some(code), "{command:?} ended with {status}");
            Ok(())
        })
    }

    pub fn median(&self) -> Duration {
        self.percentile(50)
    }

    pub fn percentile(&self, rank: usize) -> Duration {
        self.0[(self.0.len() * rank).div_ceil(100).max(1) - 1]
    }
}

impl FromIterator<Duration> for Samples {
    fn from_iter<I: IntoIterator<Item = Duration>>(times: I) -> Self {
        let mut times: Vec<_> = times.into_iter().collect();
        times.sort();
        Self(times)
    }
}

/// The memory that a running process has resident now.
pub fn resident(pid: u32) -> anyhow::Result<Figure> {
    status_bytes(pid, "VmRSS:")
}

/// The most memory that a running process has had resident.
pub fn peak_resident(pid: u32) -> anyhow::Result<Figure> {
    status_bytes(pid, "VmHWM:")
}

fn status_bytes(pid: u32, field: &str) -> anyhow::Result<Figure> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let value = status
        .lines()
        .find_map(|line| line.strip_prefix(field))
        .context("the process has ended")?;
    Ok(Figure::Bytes(value.trim_end_matches("kB").trim().parse::<u64>()? << 10))
}

/// Runs a program to its end under GNU time, and returns the most memory that it had resident.
pub fn measure_peak_memory(command: &Command) -> anyhow::Result<Figure> {
    let mut timed = Command::new("/usr/bin/time");
    timed
        .arg("--format=%M")
        .arg(command.get_program())
        .args(command.get_args())
        .stdout(Stdio::null());
    timed.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output = timed.output().context("cannot start /usr/bin/time: install GNU time")?;
    let report = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed: {report}");
    Ok(Figure::Bytes(report.lines().last().unwrap_or_default().parse::<u64>()? << 10))
}
