//! The requests that wait on any machine, and the hand-over of an answer between instances.

use std::{sync::Arc, time::Duration};

use approval_inbox::{InboxEntry, MAX_FEEDBACK_BYTES, QueueError, RequestQueue, Submission};
use axum::http::StatusCode;
use futures::future::BoxFuture;
use session_log_postgres::{Database, DatabaseError};
use team_client::protocol::{RemoteAnswer, WAIT_TIMEOUT, WaitResult};
use tokio::time::timeout;

use crate::error::HttpError;

/// An entry outlasts one wait of its machine by this much.
const EXPIRY_MARGIN: Duration = Duration::from_secs(5);
const ACKNOWLEDGEMENT_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_ENTRIES_PER_MACHINE: i64 = 100;
const MAX_NONCE_LENGTH: usize = 64;

#[derive(Debug, Clone)]
pub(crate) struct DatabaseQueue {
    pub database: Database,
}

impl DatabaseQueue {
    /// Lists `entry` for the approvers, and waits up to [`WAIT_TIMEOUT`] for an answer.
    pub async fn wait_for_answer(
        &self,
        machine: &str,
        mut entry: InboxEntry,
    ) -> Result<Option<RemoteAnswer>, HttpError> {
        if !is_valid_nonce(&entry.nonce) {
            return Err(HttpError::new(
                StatusCode::BAD_REQUEST,
                "The nonce must be 1 to 64 letters and digits.",
            ));
        }
        // The name comes from the token and is first, so that no machine can pose as another.
        let agent = entry.request.agent.as_deref().unwrap_or("agent");
        entry.request.agent = Some(format!("{machine}: {agent}"));
        let json = serde_json::to_string(&entry)
            .map_err(|error| HttpError(StatusCode::BAD_REQUEST, error.to_string()))?;
        // The entry itself is never updated, so an answer applies to what was shown.
        let upsert = "INSERT INTO countersign_waiting_requests AS waiting (nonce, machine, request_id, entry, expires_at) \
            SELECT $1, $2, $3, $4, now() + make_interval(secs => $5) WHERE ( \
                SELECT count(*) FROM countersign_waiting_requests \
                WHERE machine = $2 AND nonce <> $1 AND expires_at > now() AND is_accepted IS NULL) < $6 \
            ON CONFLICT (nonce) DO UPDATE SET expires_at = excluded.expires_at, is_accepted = NULL, \
                answer = CASE WHEN waiting.is_accepted IS NULL AND waiting.expires_at > now() THEN waiting.answer END \
            WHERE waiting.machine = $2 AND waiting.entry = $4 RETURNING nonce";
        let lifetime = (WAIT_TIMEOUT + EXPIRY_MARGIN).as_secs_f64();
        let mut subscription = self.database.subscribe(format_topic(&entry.nonce)).await?;
        let request_id = entry.request.id.as_str().as_bytes();
        let stored = self
            .database
            .query_optional(
                upsert,
                &[&entry.nonce, &machine, &request_id, &json, &lifetime, &MAX_ENTRIES_PER_MACHINE],
            )
            .await?;
        if stored.is_none() {
            let message =
                "The nonce belongs to another entry, or this machine has 100 waiting requests.";
            return Err(HttpError::new(StatusCode::CONFLICT, message));
        }
        let select = "SELECT answer FROM countersign_waiting_requests \
            WHERE nonce = $1 AND answer IS NOT NULL AND is_accepted IS NULL";
        let read_answer = async {
            loop {
                if let Some(row) = self.database.query_optional(select, &[&entry.nonce]).await? {
                    let answer = serde_json::from_str(row.get(0));
                    return answer.map(Some).map_err(|error| {
                        HttpError(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
                    });
                }
                subscription.wait_for_change().await;
            }
        };
        timeout(WAIT_TIMEOUT, read_answer).await.unwrap_or(Ok(None))
    }

    pub async fn finish_wait(
        &self,
        machine: &str,
        result: &WaitResult,
    ) -> Result<(), DatabaseError> {
        if is_valid_nonce(&result.nonce) {
            let update = "UPDATE countersign_waiting_requests SET is_accepted = $3 \
                WHERE nonce = $1 AND machine = $2 AND is_accepted IS NULL";
            self.database.query(update, &[&result.nonce, &machine, &result.is_accepted]).await?;
            self.database.publish(format_topic(&result.nonce));
        }
        Ok(())
    }

    pub async fn count_entries(&self) -> Result<i64, DatabaseError> {
        let select = "SELECT count(*) FROM countersign_waiting_requests WHERE expires_at > now() AND is_accepted IS NULL";
        Ok(self.database.query_optional(select, &[]).await?.map_or(0, |row| row.get(0)))
    }

    pub async fn remove_expired_entries(&self) -> Result<(), DatabaseError> {
        let delete = "DELETE FROM countersign_waiting_requests WHERE expires_at < now() - interval '10 seconds'";
        self.database.query(delete, &[]).await.map(drop)
    }

    /// Stores the first answer, and waits until the machine reports whether it was also first there.
    async fn deliver_answer(&self, answer: RemoteAnswer) -> Result<(), QueueError> {
        let Submission { id, nonce, .. } = &answer.submission;
        let json = serde_json::to_string(&answer).map_err(wrap_error)?;
        let mut subscription =
            self.database.subscribe(format_topic(nonce)).await.map_err(wrap_error)?;
        let update = "UPDATE countersign_waiting_requests SET answer = $3 \
            WHERE nonce = $1 AND request_id = $2 AND answer IS NULL AND is_accepted IS NULL AND expires_at > now() \
            RETURNING nonce";
        let claimed =
            self.database.query_optional(update, &[nonce, &id.as_str().as_bytes(), &json]).await;
        claimed.map_err(wrap_error)?.ok_or(QueueError::NotWaiting)?;
        self.database.publish(format_topic(nonce));

        let select = "SELECT is_accepted FROM countersign_waiting_requests WHERE nonce = $1 AND is_accepted IS NOT NULL";
        let read_acknowledgement = async {
            loop {
                if let Some(row) =
                    self.database.query_optional(select, &[nonce]).await.map_err(wrap_error)?
                {
                    return if row.get(0) { Ok(()) } else { Err(QueueError::NotWaiting) };
                }
                subscription.wait_for_change().await;
            }
        };
        if let Ok(result) = timeout(ACKNOWLEDGEMENT_TIMEOUT, read_acknowledgement).await {
            return result;
        }
        // An answer that is reported as undelivered must not be delivered later.
        let withdraw = "UPDATE countersign_waiting_requests SET answer = NULL WHERE nonce = $1 AND is_accepted IS NULL";
        self.database.query(withdraw, &[nonce]).await.map_err(wrap_error)?;
        Err(QueueError::Timeout)
    }
}

impl RequestQueue for DatabaseQueue {
    fn list_entries(&self) -> BoxFuture<'_, Result<Vec<Arc<InboxEntry>>, QueueError>> {
        Box::pin(async {
            let select = "SELECT entry FROM countersign_waiting_requests \
                WHERE expires_at > now() AND answer IS NULL AND is_accepted IS NULL ORDER BY created_at, nonce";
            let rows = self.database.query(select, &[]).await.map_err(wrap_error)?;
            rows.iter().map(|row| serde_json::from_str(row.get(0)).map_err(wrap_error)).collect()
        })
    }

    fn submit_answer(
        &self,
        submission: Submission,
        responder: Option<String>,
    ) -> BoxFuture<'_, Result<(), QueueError>> {
        Box::pin(async move {
            let feedback_length = submission.feedback.as_ref().map_or(0, String::len);
            if feedback_length > MAX_FEEDBACK_BYTES {
                return Err(QueueError::FeedbackTooLong(feedback_length));
            }
            if !is_valid_nonce(&submission.nonce) {
                return Err(QueueError::NotWaiting);
            }
            // The task withdraws an undelivered answer even if the approver's connection closes.
            let queue = self.clone();
            let delivery =
                async move { queue.deliver_answer(RemoteAnswer { submission, responder }).await };
            tokio::spawn(delivery).await.map_err(wrap_error)?
        })
    }
}

fn wrap_error(error: impl std::error::Error + Send + Sync + 'static) -> QueueError {
    QueueError::Backend(error.into())
}

fn is_valid_nonce(nonce: &str) -> bool {
    (1..=MAX_NONCE_LENGTH).contains(&nonce.len())
        && nonce.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

fn format_topic(nonce: &str) -> String {
    format!("wait/{nonce}")
}
