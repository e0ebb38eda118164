//! Offers the local inbox's waiting requests to the server, and delivers its answers.

use std::{collections::HashMap, sync::Arc, time::Duration};

use approval_inbox::{InboxEntry, RequestQueue};
use tokio::{sync::oneshot, time::sleep};

use crate::{
    client::TeamClient,
    protocol::{RemoteAnswer, WaitResult},
};

const RETRY_DELAY: Duration = Duration::from_secs(2);

pub(crate) struct Relay {
    client: TeamClient,
    queue: Arc<dyn RequestQueue>,
    /// By nonce. Dropping a sender withdraws its entry from the server.
    offers: HashMap<String, oneshot::Sender<()>>,
}

impl Relay {
    pub fn new(client: TeamClient, queue: Arc<dyn RequestQueue>) -> Self {
        Self { client, queue, offers: HashMap::new() }
    }

    /// Offers the new entries and withdraws the finished ones. Returns whether any request waits.
    pub async fn update_offers(&mut self) -> bool {
        let entries = self.queue.list_entries().await.unwrap_or_else(|error| {
            tracing::warn!(?error, "cannot list the waiting requests");
            Vec::new()
        });
        self.offers.retain(|nonce, _| entries.iter().any(|entry| entry.nonce == *nonce));
        for entry in entries {
            self.offers.entry(entry.nonce.clone()).or_insert_with(|| {
                let (sender, withdrawal) = oneshot::channel();
                tokio::spawn(relay_entry(
                    self.client.clone(),
                    self.queue.clone(),
                    entry,
                    withdrawal,
                ));
                sender
            });
        }
        !self.offers.is_empty()
    }
}

async fn relay_entry(
    client: TeamClient,
    queue: Arc<dyn RequestQueue>,
    entry: Arc<InboxEntry>,
    withdrawal: oneshot::Receiver<()>,
) {
    let answer = tokio::select! {
        _ = withdrawal => None,
        answer = wait_for_answer(&client, &entry) => answer,
    };
    let mut is_accepted = false;
    if let Some(RemoteAnswer { submission, responder }) =
        answer.filter(|answer| answer.submission.nonce == entry.nonce)
    {
        match queue.submit_answer(submission, responder).await {
            Ok(()) => is_accepted = true,
            Err(error) => tracing::debug!(%error, "the remote answer was not the first"),
        }
    }
    if let Err(error) =
        client.finish_wait(&WaitResult { nonce: entry.nonce.clone(), is_accepted }).await
    {
        tracing::debug!(?error, "the server will drop the entry when it expires");
    }
}

/// `None` if the server does not take the entry.
async fn wait_for_answer(client: &TeamClient, entry: &InboxEntry) -> Option<RemoteAnswer> {
    loop {
        match client.wait_for_answer(entry).await {
            Ok(None) => {}
            Ok(answer) => return answer,
            Err(error) => {
                tracing::warn!(id = %entry.request.id, ?error, "cannot offer the request to the team");
                if !error.affects_all_logs() {
                    return None;
                }
                sleep(RETRY_DELAY).await;
            }
        }
    }
}
