//! Requests over time, in a fixed number of bars.

use approval_audit::RequestMetrics;
use itertools::Itertools;
use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;

const BAR_COUNT: i64 = 48;
const MINUTE_MS: i64 = 60_000;
const HOUR_MS: i64 = 60 * MINUTE_MS;
const DAY_MS: i64 = 24 * HOUR_MS;
#[rustfmt::skip]
const STEPS_MS: [i64; 10] = [
    MINUTE_MS, 5 * MINUTE_MS, 15 * MINUTE_MS, 30 * MINUTE_MS, HOUR_MS, 3 * HOUR_MS, 6 * HOUR_MS,
    DAY_MS, 7 * DAY_MS, 30 * DAY_MS,
];

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Chart {
    /// Nominal: a day with a daylight-saving change is shorter or longer.
    step_ms: i64,
    bars: Vec<Bar>,
}

#[derive(Debug, Default, Serialize)]
struct Bar {
    start: i64,
    allowed: u32,
    stopped: u32,
    other: u32,
}

impl Chart {
    /// Ends at the latest request, with the shortest step that reaches back to the first. Bars start
    /// on round wall-clock times in `zone`.
    pub fn new<'a>(
        requests: impl Iterator<Item = &'a RequestMetrics> + Clone,
        zone: &TimeZone,
    ) -> Option<Self> {
        let (first, last) =
            requests.clone().map(|metrics| metrics.time.0).minmax().into_option()?;
        let (step_ms, starts) = STEPS_MS
            .into_iter()
            .filter_map(|step_ms| match compute_bar_starts(last, step_ms, zone) {
                Ok(starts) => Some((step_ms, starts)),
                Err(error) => {
                    tracing::debug!(%error, step_ms, "the chart's range is not representable");
                    None
                }
            })
            .find_or_last(|(_, starts)| starts[0] <= first)?;
        let mut bars: Vec<_> =
            starts.iter().map(|&start| Bar { start, ..Bar::default() }).collect();
        for metrics in requests.filter(|metrics| metrics.time.0 >= starts[0]) {
            let bar = &mut bars[starts.partition_point(|start| *start <= metrics.time.0) - 1];
            match (metrics.is_auto_allowed(), metrics.is_stopped()) {
                (true, _) => bar.allowed += 1,
                (_, true) => bar.stopped += 1,
                _ => bar.other += 1,
            }
        }
        Some(Self { step_ms, bars })
    }
}

fn compute_bar_starts(
    last_ms: i64,
    step_ms: i64,
    zone: &TimeZone,
) -> Result<Vec<i64>, jiff::Error> {
    let offset_ms =
        i64::from(zone.to_offset(Timestamp::from_millisecond(last_ms)?).seconds()) * 1000;
    let last_wall_clock_ms = (last_ms + offset_ms).div_euclid(step_ms) * step_ms;
    let starts = (0..BAR_COUNT).rev().map(|index| {
        let wall_clock_ms = last_wall_clock_ms - index * step_ms;
        if step_ms <= HOUR_MS {
            return Ok(wall_clock_ms - offset_ms);
        }
        let wall_clock = TimeZone::UTC.to_datetime(Timestamp::from_millisecond(wall_clock_ms)?);
        Ok(zone.to_timestamp(wall_clock)?.as_millisecond())
    });
    starts.collect()
}
