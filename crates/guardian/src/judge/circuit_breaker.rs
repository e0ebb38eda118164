//! Whether the judge has failed so often that it should be skipped. It is a fold of the log, so it
//! holds across restarts and across the short-lived processes of a hook.

use approval_core::{Event, FailureKind, Payload, ReviewResult, Timestamp};
use model_providers::ModelError;
use serde::{Deserialize, Serialize};

const FAILURE_THRESHOLD: u32 = 3;
const COOLDOWN_MS: i64 = 60_000;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct CircuitBreaker {
    consecutive: Option<ConsecutiveFailures>,
    /// The time of the last event. A review logs its start first, so this is the present.
    now: Timestamp,
}

/// One model's failures in a row.
#[derive(Debug, Serialize, Deserialize)]
struct ConsecutiveFailures {
    model: String,
    count: u32,
    last_at: Timestamp,
    last_message: String,
}

impl CircuitBreaker {
    pub fn apply(&mut self, event: &Event) {
        self.now = event.time;
        let Payload::Review(review) = &event.payload else { return };
        let ReviewResult::Failed { failure } = &review.result else {
            self.consecutive = None;
            return;
        };
        // These say nothing about the model.
        if let FailureKind::TooLarge | FailureKind::Resting | FailureKind::Interrupted =
            failure.kind
        {
            return;
        }
        let earlier =
            self.consecutive.take().filter(|consecutive| consecutive.model == review.model);
        self.consecutive = Some(ConsecutiveFailures {
            model: review.model.clone(),
            count: earlier.map_or(0, |consecutive| consecutive.count).saturating_add(1),
            last_at: event.time,
            last_message: failure.message.clone(),
        });
    }

    /// Fails if `model` is in its cooldown.
    pub fn check_model(&self, model: &str) -> Result<(), ModelError> {
        let Some(consecutive) = &self.consecutive else { return Ok(()) };
        let elapsed_ms = self.now.0.saturating_sub(consecutive.last_at.0);
        let is_open =
            consecutive.count >= FAILURE_THRESHOLD && (0..COOLDOWN_MS).contains(&elapsed_ms);
        if !is_open || consecutive.model != model {
            return Ok(());
        }
        let message = format!(
            "the judge is skipped for {} s more, after {} failures in a row; the last: {}",
            (COOLDOWN_MS - elapsed_ms + 999) / 1000,
            consecutive.count,
            consecutive.last_message
        );
        Err(ModelError::new(FailureKind::Resting, message))
    }
}
