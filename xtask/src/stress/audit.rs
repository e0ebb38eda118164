//! Compares the logs with what the agent, the person and the judge saw.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::Path,
};

use anyhow::{Context, ensure};
use approval_core::{Decider, Outcome, Payload};
use session_log::{JsonlStore, Reader};

use super::traffic::{Counters, Kind};

/// What the logs under one directory say.
#[derive(Default)]
pub struct Audit {
    pub logs: usize,
    pub undecided: usize,
    pub judge_failures: usize,
    /// By request number.
    pub decisions: HashMap<u64, (Outcome, Decider)>,
}

impl Audit {
    /// Reading checks every line's checksum and the log's rules.
    pub fn read(sessions: &Path) -> anyhow::Result<Self> {
        let mut audit = Self::default();
        for path in JsonlStore::new(sessions).walk() {
            let mut open = HashMap::new();
            for event in Reader::open(path?)? {
                match event?.payload {
                    Payload::Asked(asked) => {
                        open.insert(
                            asked.id,
                            asked
                                .call_id
                                .context("an ask names its call")?
                                .as_str()
                                .parse::<u64>()?,
                        );
                    }
                    Payload::Decided(decided) => {
                        let number = open.remove(&decided.id).context("a decision has an ask")?;
                        let decision =
                            (decided.outcome, decided.by.context("a decision names its decider")?);
                        ensure!(
                            audit.decisions.insert(number, decision).is_none(),
                            "request {number} was decided twice"
                        );
                    }
                    Payload::Review(review) => {
                        audit.judge_failures += usize::from(matches!(
                            review.result,
                            approval_core::ReviewResult::Failed { .. }
                        ));
                    }
                    _ => {}
                }
            }
            audit.logs += 1;
            audit.undecided += open.len();
        }
        Ok(audit)
    }

    /// Every grant that the agent received is on disk, and whoever is named for it really gave it.
    pub fn check_grants(
        &self,
        counters: &Counters,
        judge_allowed: &HashSet<u64>,
    ) -> anyhow::Result<()> {
        for number in &counters.granted {
            let has_cause = match self.decisions.get(number) {
                Some((Outcome::AllowedOnce, Decider::Screen)) => {
                    Kind::from_number(*number) == Kind::Read
                }
                Some((Outcome::AllowedOnce, Decider::Judge)) => judge_allowed.contains(number),
                Some((Outcome::AllowedOnce, Decider::Human)) => {
                    counters.person_allowed.contains(number)
                        && Kind::from_number(*number) != Kind::DenyRule
                }
                _ => false,
            };
            ensure!(
                has_cause,
                "request {number} ({:?}) was granted, and the log says {:?}",
                Kind::from_number(*number),
                self.decisions.get(number)
            );
        }
        Ok(())
    }

    pub fn format_summary(&self) -> String {
        let mut counts = BTreeMap::<_, u64>::new();
        self.decisions.values().for_each(|decision| *counts.entry(decision).or_default() += 1);
        counts
            .iter()
            .map(|((outcome, by), count)| format!("{count} {outcome} by {by}"))
            .collect::<Vec<_>>()
            .join(", ")
    }
}
