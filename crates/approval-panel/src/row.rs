//! The part of each request that is kept in memory. The rest is read from its log on demand.

use approval_audit::{AnsweredRequest, RequestMetrics, RequestRecord};
use approval_core::{
    Action, Operation, Seq,
    text::{clip, visible},
};

/// More than a row of the list can show.
const CLIPPED_BYTES: usize = 320;
const MEAN_BYTES: usize = 400;
const MAX_BYTES: usize = 8 << 10;
const MAX_ANSWERED_COMMAND_BYTES: usize = 64 << 10;
/// A log may hold any number as a time, but calendar dates end near the year 9999.
const MAX_TIME_MS: i64 = 250_000_000_000_000;

/// How many bytes of text a log's rows may still keep. Short rows leave their share to the rare
/// long one, so that memory is bounded and a search seldom reads the store.
#[derive(Clone, Copy)]
pub(crate) struct MemoryBudget(usize);

impl MemoryBudget {
    pub const FULL: Self = Self(MAX_BYTES);

    /// The length to clip each of a row's texts to, if they have `length` bytes together.
    fn reserve_bytes(&mut self, length: usize) -> usize {
        let remainder = (self.0 + MEAN_BYTES).min(MAX_BYTES).checked_sub(length);
        self.0 = remainder.unwrap_or(self.0);
        if remainder.is_some() { length } else { CLIPPED_BYTES }
    }
}

pub(crate) struct Row {
    pub seq: Seq,
    pub decision_seq: Option<Seq>,
    pub metrics: RequestMetrics,
    /// The action, the badge and the rationale as they are shown, separated by NUL.
    text: Box<str>,
    /// Whether a search must read the log, because `text` is clipped or omits the arguments.
    pub is_partial: bool,
    /// A shell command that the person answered, without its arguments.
    answered_action: Option<Box<Action>>,
    has_rule: bool,
}

impl Row {
    pub fn new(record: &RequestRecord, budget: &mut MemoryBudget) -> Self {
        let action = record.asked.action.as_ref();
        let is_file_action = action.is_some_and(|action| {
            !matches!(action.operation, Operation::Shell { .. } | Operation::Other)
        });
        let mut summary = record.format_summary();
        if let Some(action) = action.filter(|_| is_file_action) {
            // The workspace is shown beside the row, and would push the file's name out of view.
            summary = summary.replace(&format!(" {}/", action.workspace.display()), " ").into();
        }
        let explanation = record.explain_status();
        let limit = budget.reserve_bytes(summary.len() + explanation.text.len());
        let badge = explanation.badge.as_deref().unwrap_or_default();
        let [shown_summary, shown_rationale] =
            [&summary, &explanation.text].map(|text| clip(text, limit));
        let mut metrics = record.get_metrics();
        metrics.time.0 = metrics.time.0.clamp(-MAX_TIME_MS, MAX_TIME_MS);
        let answered_command =
            record.command().filter(|_| metrics.is_allowed_by_person().is_some());
        Self {
            seq: record.seq,
            decision_seq: record.decision.as_ref().map(|decision| decision.seq),
            metrics,
            text: [&*visible(&shown_summary), badge, &visible(&shown_rationale)].join("\0").into(),
            is_partial: is_file_action || summary.len().max(explanation.text.len()) > limit,
            answered_action: answered_command.zip(action).map(|(command, action)| {
                Box::new(Action {
                    directory: action.directory.clone(),
                    leaves_sandbox: action.leaves_sandbox,
                    runs_in_background: action.runs_in_background,
                    additional_directories: action.additional_directories.clone(),
                    ..Action::shell(clip(command, MAX_ANSWERED_COMMAND_BYTES), &action.workspace)
                })
            }),
            has_rule: record.rule().is_some(),
        }
    }

    /// All the text that is kept, for a search.
    pub fn text(&self) -> &str {
        &self.text
    }

    fn get_field(&self, index: usize) -> &str {
        self.text.split('\0').nth(index).unwrap_or_default()
    }

    pub fn action(&self) -> &str {
        self.get_field(0)
    }

    pub fn badge(&self) -> &str {
        self.get_field(1)
    }

    pub fn rationale(&self) -> &str {
        self.get_field(2)
    }

    /// `None` unless the person answered it.
    pub fn to_answered_request<'a>(
        &'a self,
        workspace: Option<&'a str>,
    ) -> Option<AnsweredRequest<'a>> {
        self.metrics.is_allowed_by_person()?;
        Some(AnsweredRequest {
            metrics: &self.metrics,
            workspace,
            summary: self.action(),
            rationale: self.rationale(),
            shell_action: self.answered_action.as_deref(),
            has_rule: self.has_rule,
        })
    }
}
