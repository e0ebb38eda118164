//! `countersign serve`.

use std::{
    env,
    io::{self, Write},
    process::ExitCode,
    time::{Duration, SystemTime},
};

use anyhow::{Context, ensure};
use approval_server::Server;
use session_log_postgres::PostgresStore;
use tokio::net::TcpListener;

use crate::{diagnostics, log::source::parse_age};

const URL_VARIABLE: &str = "COUNTERSIGN_DATABASE_URL";

/// Run the team server: central audit, and approvals from any machine
///
/// The first line printed is its address. It speaks plain HTTP, so put TLS in front of it. All its
/// state is in the database, which several instances can share.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    database: DatabaseArgs,
    /// The address and port to listen on. Port 0 takes any free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8477")]
    listen: String,
    /// Delete the machines' logs that have had no event for this long, such as 90d [default: keep all]
    #[arg(long, value_name = "AGE", value_parser = parse_retention)]
    retention: Option<Duration>,
}

#[derive(clap::Args)]
pub struct DatabaseArgs {
    /// The PostgreSQL database [default: COUNTERSIGN_DATABASE_URL, which keeps a password out of the process list]
    #[arg(long, global = true, value_name = "URL")]
    database_url: Option<String>,
}

impl DatabaseArgs {
    pub async fn open_server(&self) -> anyhow::Result<Server> {
        let url = self.database_url.clone().map_or_else(|| env::var(URL_VARIABLE), Ok);
        // The variable's error would quote its value.
        let url = url.map_err(|_| anyhow::anyhow!("pass --database-url, or set {URL_VARIABLE}"))?;
        Ok(Server::open(PostgresStore::connect(&url)?).await?)
    }
}

fn parse_retention(age: &str) -> anyhow::Result<Duration> {
    let cutoff = Duration::from_millis(parse_age(age)?.0.try_into().unwrap_or_default());
    let retention = SystemTime::UNIX_EPOCH.elapsed()?.saturating_sub(cutoff);
    ensure!(retention >= Duration::from_millis(500), "the retention must be at least 1s");
    Ok(retention)
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new().context("cannot start the async runtime")?;
    runtime.block_on(async {
        let server = args.database.open_server().await?;
        let listener = TcpListener::bind(&args.listen).await;
        let listener = listener.with_context(|| format!("cannot listen on {:?}", args.listen))?;
        let address = listener.local_addr()?;
        writeln!(io::stdout(), "http://{address}")?;
        if !address.ip().is_loopback() {
            diagnostics::print_error(
                "this address is not loopback, and the server has no TLS of its own",
            );
        }
        tokio::spawn(server.clone().run_maintenance(args.retention));
        axum::serve(listener, server.into_router()).await?;
        Ok(ExitCode::SUCCESS)
    })
}
