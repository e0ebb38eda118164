//! One line of the benchmark table.

use std::{fmt, time::Duration};

/// A measured amount.
#[derive(Debug, Clone, Copy)]
pub enum Figure {
    Time(Duration),
    Bytes(u64),
    Percent(f64),
}

impl Figure {
    pub const fn mebibytes(count: u64) -> Self {
        Self::Bytes(count << 20)
    }

    fn value(self) -> f64 {
        match self {
            Self::Time(time) => time.as_secs_f64(),
            Self::Bytes(count) => count as f64,
            Self::Percent(share) => share,
        }
    }
}

impl From<Duration> for Figure {
    fn from(time: Duration) -> Self {
        Self::Time(time)
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time(time) => write!(f, "{time:.1?}"),
            Self::Bytes(count) => write!(f, "{:.1} MiB", *count as f64 / f64::from(1 << 20)),
            Self::Percent(share) => write!(f, "{share:.1}%"),
        }
    }
}

/// What a figure must achieve.
#[derive(Debug, Clone, Copy)]
pub enum Target {
    /// The baseline is at least this many times ours.
    TimesFaster(f64),
    /// Ours is at most this many times the baseline.
    Within(f64),
    AtMost(Figure),
    AtLeast(Figure),
}

pub struct Row {
    label: String,
    ours: Figure,
    baseline: Option<(String, Figure)>,
    target: Option<Target>,
}

impl Row {
    pub fn new(label: impl Into<String>, ours: impl Into<Figure>) -> Self {
        Self { label: label.into(), ours: ours.into(), baseline: None, target: None }
    }

    /// Adds the peer or baseline, measured in the same run.
    pub fn with_baseline(self, name: impl Into<String>, figure: impl Into<Figure>) -> Self {
        Self { baseline: Some((name.into(), figure.into())), ..self }
    }

    pub fn target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    fn cells(&self) -> [String; 6] {
        let ours = self.ours.value();
        let share = self.baseline.as_ref().map(|(_, figure)| ours / figure.value());
        let ratio = share.map(|share| {
            if share < 0.5 { format!("{:.1}x less", 1.0 / share) } else { format!("{share:.2}x") }
        });
        let (target, is_met) = self
            .target
            .map(|target| match target {
                Target::TimesFaster(times) => {
                    (format!("{times}x less"), share.is_some_and(|share| share * times <= 1.0))
                }
                Target::Within(times) => {
                    (format!("≤ {times}x"), share.is_some_and(|share| share <= times))
                }
                Target::AtMost(limit) => (format!("≤ {limit}"), ours <= limit.value()),
                Target::AtLeast(limit) => (format!("≥ {limit}"), ours >= limit.value()),
            })
            .unzip();
        [
            self.label.clone(),
            self.ours.to_string(),
            self.baseline
                .as_ref()
                .map(|(name, figure)| format!("{name}: {figure}"))
                .unwrap_or_default(),
            ratio.unwrap_or_default(),
            target.unwrap_or_default(),
            is_met.map_or("", |is_met| if is_met { "yes" } else { "**no**" }).to_owned(),
        ]
    }
}

/// The rows of each area, as a Markdown table.
pub fn table(rows: &[(&str, Row)]) -> String {
    let head = "| Area | Measure | Countersign | Beside | Ratio | Target | Met |\n|---|---|---|---|---|---|---|\n";
    let lines =
        rows.iter().map(|(area, row)| format!("| {area} | {} |\n", row.cells().join(" | ")));
    lines.fold(head.to_owned(), |table, line| table + &line)
}
