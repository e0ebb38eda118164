//! The background process of a machine. Hooks and proxies start it, and it exits when they are idle.

use std::{
    cell::Cell,
    collections::HashMap,
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use approval_core::Channel;
use approval_inbox::SocketQueue;
use approval_settings::{Environment, Home, LiveSettings, TeamSettings};
use session_log::JsonlStore;
use tokio::time::sleep;

use crate::{
    client::TeamClient,
    cursor::SendProgress,
    error::Error,
    protocol::LIVE_DURATION,
    relay::Relay,
    sender::{LogSender, test_liveness},
};

const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const INBOX_POLL_INTERVAL: Duration = Duration::from_millis(100);
const MIN_SCAN_INTERVAL: Duration = Duration::from_millis(500);
/// A scan of many logs is followed by a pause this many times as long, which bounds its CPU use.
const SCAN_BACKOFF_FACTOR: u32 = 50;
const RETRY_DELAY: Duration = Duration::from_secs(3);

/// The lock that the running agent holds. Its file's mtime is the time of the last activity.
#[derive(Debug)]
pub struct AgentLock {
    file: File,
    path: PathBuf,
}

impl AgentLock {
    /// Records activity, which keeps a running agent alive. Returns `false` if none is running.
    pub fn wake_agent(home: &Home) -> Result<bool, Error> {
        let lock = Self::open(home)?;
        // The mtime comes first: an agent that is exiting checks it after it has unlocked.
        lock.file.set_modified(SystemTime::now()).map_err(Error::wrap_io(&lock.path))?;
        Ok(!lock.interpret_attempt(lock.file.try_lock_shared())?)
    }

    fn open(home: &Home) -> Result<Self, Error> {
        let path = home.team_directory().join("agent.lock");
        let open = || File::options().create(true).append(true).open(&path);
        let file = open().or_else(|error| match error.kind() {
            io::ErrorKind::NotFound => fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(home.team_directory())
                .and_then(|()| open()),
            _ => Err(error),
        });
        Ok(Self { file: file.map_err(Error::wrap_io(&path))?, path })
    }

    /// Returns `false` if another agent has the lock. A hook holds it only for an instant.
    async fn acquire(&self) -> Result<bool, Error> {
        for _ in 0..10 {
            if self.interpret_attempt(self.file.try_lock())? {
                return Ok(true);
            }
            sleep(Duration::from_millis(10)).await;
        }
        Ok(false)
    }

    fn interpret_attempt(&self, attempt: Result<(), TryLockError>) -> Result<bool, Error> {
        match attempt {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(Error::wrap_io(&self.path)(error)),
        }
    }

    /// The time since the last activity, or `None` if the data directory has been removed.
    fn get_idle_time(&self) -> Option<Duration> {
        let metadata = self.file.metadata().ok().filter(|metadata| metadata.nlink() > 0)?;
        Some(metadata.modified().ok()?.elapsed().unwrap_or_else(|ahead| ahead.duration()))
    }
}

/// Sends new events and relays answers, for every process that uses one data directory.
#[derive(Debug)]
pub struct TeamAgent {
    /// The machine's files.
    pub home: Home,
    /// Their `team` section names the server.
    pub settings: LiveSettings,
    /// It holds the token.
    pub environment: Environment,
}

/// What the server was last told of a log.
#[derive(Clone, Copy)]
struct SentState {
    length_and_mtime: (u64, i64, i64),
    live_since: Option<Instant>,
}

impl TeamAgent {
    /// Runs until the machine has been idle for a minute, or `team` is unset. It returns at once if
    /// another agent is running.
    pub async fn run_until_idle(&self) -> Result<(), Error> {
        let lock = AgentLock::open(&self.home)?;
        while let Some(team) = self.settings.load_team()
            && lock.acquire().await?
        {
            self.serve_team(&team, &lock).await?;
            lock.file.unlock().map_err(Error::wrap_io(&lock.path))?;
            if lock.get_idle_time().is_none_or(|idle_time| idle_time >= IDLE_TIMEOUT) {
                break;
            }
        }
        Ok(())
    }

    /// Returns when the machine is idle, or the settings name another server.
    async fn serve_team(&self, team: &TeamSettings, lock: &AgentLock) -> Result<(), Error> {
        let client = TeamClient::new(team, &self.environment)?;
        let sender = LogSender::new(client.clone(), SendProgress::new(&self.home, &team.url));
        let queue = SocketQueue::new(self.home.inbox()).with_channel(Channel::Server);
        let mut relay = Relay::new(client, Arc::new(queue));
        let has_waiting_request = Cell::new(false);
        let relay_answers = async {
            loop {
                has_waiting_request.set(relay.update_offers().await);
                sleep(INBOX_POLL_INTERVAL).await;
            }
        };
        let send_logs = async {
            let mut states = HashMap::new();
            while let Some(idle_time) = lock.get_idle_time()
                && self.settings.load_team().as_ref() == Some(team)
            {
                let result = self.send_changed_logs(&sender, &mut states).await;
                let has_live_log =
                    result.is_ok() && states.values().any(|state| state.live_since.is_some());
                // A new agent may have a valid token in its environment.
                let is_unauthorized =
                    matches!(result, Err(Error::Refused { status: 401 | 403, .. }));
                if idle_time >= IDLE_TIMEOUT && !has_live_log && !has_waiting_request.get() {
                    break;
                }
                sleep(result.as_ref().map_or(RETRY_DELAY, |pause| *pause)).await;
                match result {
                    Err(error) if is_unauthorized => return Err(error),
                    Err(error) => tracing::warn!(?error, "cannot send the logs"),
                    Ok(_) => {}
                }
            }
            Ok(())
        };
        tokio::select! {
            result = send_logs => result,
            result = relay_answers => result,
        }
    }

    /// Returns the pause before the next scan.
    async fn send_changed_logs(
        &self,
        sender: &LogSender,
        states: &mut HashMap<PathBuf, SentState>,
    ) -> Result<Duration, Error> {
        let started = Instant::now();
        let logs: HashMap<_, _> =
            JsonlStore::new(self.home.sessions()).walk().filter_map(read_fingerprint).collect();
        let pause =
            (started.elapsed() * SCAN_BACKOFF_FACTOR).clamp(MIN_SCAN_INTERVAL, LIVE_DURATION / 3);
        states.retain(|path, _| logs.contains_key(path));
        for (path, length_and_mtime) in logs {
            let previous = states.get(&path).copied();
            let is_changed =
                previous.is_none_or(|state| state.length_and_mtime != length_and_mtime);
            let live_since = previous.and_then(|state| state.live_since);
            if !is_changed && live_since.is_none() {
                continue;
            }
            // It is tested before the lines are read, so a session that is not live has no later ones.
            let is_live = test_liveness(&path);
            let is_current =
                live_since.map_or(!is_live, |time| is_live && time.elapsed() < LIVE_DURATION / 3);
            if is_current && !is_changed {
                continue;
            }
            let result = send_if_needed(sender, &path, is_live, is_current).await;
            let live_since = match result {
                Err(error) if error.affects_all_logs() => return Err(error),
                Err(error) => {
                    tracing::warn!(?path, ?error, "the log is not sent until it changes");
                    None
                }
                Ok(is_sent) => {
                    live_since.filter(|_| !is_sent).or_else(|| is_live.then(Instant::now))
                }
            };
            states.insert(path, SentState { length_and_mtime, live_since });
        }
        Ok(pause)
    }
}

async fn send_if_needed(
    sender: &LogSender,
    path: &Path,
    is_live: bool,
    is_liveness_current: bool,
) -> Result<bool, Error> {
    let is_needed = !is_liveness_current || sender.progress().has_unsent_events(path)?;
    if is_needed {
        sender.send_with_liveness(path, is_live).await?;
    }
    Ok(is_needed)
}

fn read_fingerprint(
    path: Result<PathBuf, session_log::Error>,
) -> Option<(PathBuf, (u64, i64, i64))> {
    let path = path.inspect_err(|error| tracing::warn!(%error, "cannot list a log")).ok()?;
    let metadata = fs::metadata(&path)
        .inspect_err(|error| tracing::debug!(?path, %error, "the log is gone"))
        .ok()?;
    Some((path, (metadata.len(), metadata.mtime(), metadata.mtime_nsec())))
}
