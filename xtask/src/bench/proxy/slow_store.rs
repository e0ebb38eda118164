//! The library's proxy on a store whose every call sleeps, in front of the benchmark's agent.

use std::{env, fs::File, io, os::fd::AsFd, process::Command, sync::Arc, thread, time::Duration};

use acp_bridge::{Config, Notices};
use approval_core::{
    ApprovalPolicy, Event, Header, Journal, JournalError, Projection, Seq, Service, Session,
    SessionId, State, Timestamp, testing,
};
use session_log::{Error, EventStream, Resume, Store};

/// Makes `xtask bench-agent` run this proxy, with each store call taking this many milliseconds.
pub const DELAY_VARIABLE: &str = "BENCH_STORE_DELAY_MS";

/// A store, and its journals, that keep nothing.
#[derive(Clone, Copy)]
struct SlowStore(Duration);

impl SlowStore {
    fn delay_result<T>(self, result: T) -> T {
        thread::sleep(self.0);
        result
    }

    fn report_missing<T>(self, id: &SessionId) -> Result<T, Error> {
        self.delay_result(Err(Error::NotFound(id.clone())))
    }
}

impl Journal for SlowStore {
    fn append(&mut self, _: &[Event]) -> Result<(), JournalError> {
        self.delay_result(Ok(()))
    }

    fn sync(&mut self) -> Result<(), JournalError> {
        self.delay_result(Ok(()))
    }

    fn replay(&mut self, _: &mut dyn Projection) -> Result<(), JournalError> {
        self.delay_result(Ok(()))
    }
}

impl Store for SlowStore {
    fn now(&self) -> Timestamp {
        Timestamp(0)
    }

    fn create(&self, header: Header) -> Result<Session, Error> {
        self.delay_result(Ok(testing::session_on(header, *self)))
    }

    fn resume(&self, id: &SessionId, _: Resume) -> Result<Session, Error> {
        self.report_missing(id)
    }

    fn read(&self, id: &SessionId, _: Option<Seq>) -> Result<(Header, State), Error> {
        self.report_missing(id)
    }

    fn list(&self) -> Result<Vec<Result<Header, Error>>, Error> {
        self.delay_result(Ok(Vec::new()))
    }

    fn follow(&self, id: &SessionId, _: Seq) -> Result<EventStream, Error> {
        self.report_missing(id)
    }

    fn is_live(&self, id: &SessionId) -> Result<bool, Error> {
        self.report_missing(id)
    }

    fn remove(&self, id: &SessionId) -> Result<(), Error> {
        self.report_missing(id)
    }
}

/// Runs the proxy on stdio. Its policy is `never`, so no request waits for the client.
pub fn run_proxy(delay: Duration) -> anyhow::Result<()> {
    let config = Config {
        service: Arc::new(Service::new(ApprovalPolicy::Never)),
        store: Arc::new(SlowStore(delay)),
        host: Arc::new(()),
        notices: Notices::default(),
        agent_name: "bench".into(),
        agent_folder: env::current_dir()?,
    };
    let mut agent = Command::new(env::current_exe()?);
    agent.arg("bench-agent").env_remove(DELAY_VARIABLE);
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(acp_bridge::proxy(config, agent, input, output))?;
    Ok(())
}
