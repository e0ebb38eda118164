//! The one dedicated connection of a process. It holds the advisory lock that shows that the
//! process's writers are alive, and it sends and receives notifications.

use std::{
    collections::{HashMap, HashSet},
    future::poll_fn,
    mem,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_postgres::{AsyncMessage, Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{error::DatabaseError, runtime::get_runtime};

/// The first key of every writer's advisory lock.
macro_rules! lock_class {
    () => {
        "1129534279"
    };
}
pub(crate) use lock_class;

/// The server releases the lock of a machine that has been unreachable for about 25 seconds.
const SESSION_SETUP: &str = "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; \
    SET tcp_keepalives_count = 3; SET tcp_user_timeout = 25000; SET idle_session_timeout = 0; \
    LISTEN countersign";

/// A transaction with a NOTIFY commits under a global lock, so notifications are sent in batches.
const NOTIFICATION_DELAY: Duration = Duration::from_millis(5);

pub(crate) struct Control {
    config: Config,
    tls: MakeRustlsConnect,
    connection: tokio::sync::Mutex<Option<Arc<ControlConnection>>>,
    subscribers: Arc<Subscribers>,
    unsent_topics: Mutex<HashSet<String>>,
}

pub(crate) struct ControlConnection {
    pub client: Client,
    /// The second key of this connection's advisory lock.
    pub writer_id: i32,
}

type Subscribers = Mutex<HashMap<String, watch::Sender<()>>>;

/// Wakes a task when any process [publishes](crate::Database::publish) a topic.
#[derive(Debug)]
pub struct Subscription {
    topic: String,
    receiver: watch::Receiver<()>,
    subscribers: Arc<Subscribers>,
}

impl Control {
    pub fn new(config: Config, tls: MakeRustlsConnect) -> Self {
        let (connection, subscribers, unsent_topics) = Default::default();
        Self { config, tls, connection, subscribers, unsent_topics }
    }

    /// The open connection. A new one has a new writer id, so earlier writers stay fenced off.
    pub async fn get_connection(&self) -> Result<Arc<ControlConnection>, DatabaseError> {
        let mut current = self.connection.lock().await;
        if let Some(connection) =
            current.as_ref().filter(|connection| !connection.client.is_closed())
        {
            return Ok(connection.clone());
        }
        let (client, mut messages) = self.config.connect(self.tls.clone()).await?;
        let subscribers = self.subscribers.clone();
        get_runtime()?.spawn(async move {
            while let Some(message) = poll_fn(|context| messages.poll_message(context)).await {
                match message {
                    Ok(AsyncMessage::Notification(notification)) => {
                        if let Some(sender) = subscribers.lock().get(notification.payload()) {
                            sender.send_replace(());
                        }
                    }
                    Ok(_) => {}
                    Err(error) => return tracing::warn!(%error, "the control connection failed"),
                }
            }
        });
        client.batch_execute(SESSION_SETUP).await?;
        // The sequence's advance is committed durably before any session names the id.
        let lock = concat!(
            "SELECT id, pg_advisory_lock(",
            lock_class!(),
            ", id), pg_current_xact_id()::text \
             FROM (SELECT nextval('countersign_writer_ids')::integer AS id) AS next"
        );
        let writer_id = client.query_one(lock, &[]).await?.try_get(0)?;
        client.batch_execute("SET synchronous_commit = off").await?;
        Ok(current.insert(Arc::new(ControlConnection { client, writer_id })).clone())
    }

    pub async fn subscribe(&self, topic: String) -> Result<Subscription, DatabaseError> {
        self.get_connection().await?;
        let receiver = self.subscribers.lock().entry(topic.clone()).or_default().subscribe();
        Ok(Subscription { topic, receiver, subscribers: self.subscribers.clone() })
    }

    pub fn publish(self: &Arc<Self>, topic: String) {
        let mut topics = self.unsent_topics.lock();
        let is_scheduled = !topics.is_empty();
        topics.insert(topic);
        if !is_scheduled && let Ok(runtime) = get_runtime() {
            let control = self.clone();
            runtime.spawn(async move {
                tokio::time::sleep(NOTIFICATION_DELAY).await;
                if let Err(error) = control.send_notifications().await {
                    tracing::debug!(?error, "cannot notify the subscribers");
                }
            });
        }
    }

    async fn send_notifications(&self) -> Result<(), DatabaseError> {
        let topics = Vec::from_iter(mem::take(&mut *self.unsent_topics.lock()));
        let notify = "SELECT pg_notify('countersign', topic) FROM unnest($1::text[]) AS topic";
        let parameters = [(&topics as _, tokio_postgres::types::Type::TEXT_ARRAY)];
        self.get_connection().await?.client.query_typed(notify, &parameters).await?;
        Ok(())
    }
}

impl Subscription {
    /// Time after which [`wait_for_change`](Self::wait_for_change) returns without a notification.
    /// One is lost if its sender is killed just after a commit, or a connection breaks.
    pub const RECHECK_INTERVAL: Duration = Duration::from_secs(2);

    /// Waits until the topic may have changed since the last call. It needs a tokio runtime.
    pub async fn wait_for_change(&mut self) {
        if tokio::time::timeout(Self::RECHECK_INTERVAL, self.receiver.changed()).await.is_err() {
            tracing::trace!(topic = self.topic, "no notification arrived");
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut subscribers = self.subscribers.lock();
        if subscribers.get(&self.topic).is_some_and(|sender| sender.receiver_count() == 1) {
            subscribers.remove(&self.topic);
        }
    }
}
