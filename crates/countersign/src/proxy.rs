//! `countersign proxy`.

mod host;

use std::{
    env,
    ffi::OsString,
    path::Path,
    process::{self, Command, ExitCode},
    sync::Arc,
};

use acp_bridge::{Config, Error};
use anyhow::Context;
use approval_core::{ApprovalPolicy, text};

use self::host::{ProxyHost, print_warning};
use crate::{
    app::{self, App},
    platform,
};

/// Reviews mostly wait. Store calls and the screen run on the runtime's blocking threads.
const WORKER_THREAD_COUNT: usize = 2;

/// A shell's exit code for a program that it cannot find.
const NOT_FOUND: u8 = 127;

/// Stand between an editor and an ACP agent, on stdio
#[derive(clap::Args)]
#[command(after_help = "Example: countersign proxy -- opencode acp")]
pub struct Args {
    /// The policy of sessions that have none of their own: ask or never [default: approval.policy in settings.yaml]
    #[arg(long, value_name = "ask|never")]
    policy: Option<ApprovalPolicy>,
    /// Supervise the agent for the proxy with this process id
    #[arg(long, hide = true)]
    supervise_for: Option<u32>,
    /// The command that starts the agent
    #[arg(required = true, trailing_var_arg = true, value_name = "AGENT")]
    agent: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (program, arguments) = args.agent.split_first().context("name the agent after `--`")?;
    if let Some(proxy_pid) = args.supervise_for {
        let mut agent = Command::new(program);
        agent.args(arguments);
        let result =
            app::create_runtime()?.block_on(process_group::supervise_descendants(agent, proxy_pid));
        return to_exit_code(result.map_err(Error::from));
    }

    let app = App::new()?;
    let host = Arc::new(ProxyHost::new(&app, args.agent.clone()));
    let config = Config {
        service: Arc::new(app.create_service(host.guardian.clone(), args.policy)),
        store: app.store.clone(),
        host: host.clone(),
        notices: host.notices.clone(),
        agent_name: Path::new(program).file_name().unwrap_or(program).to_string_lossy().into(),
        agent_folder: env::current_dir()
            .context("cannot find the current directory; start the proxy in one that exists")?,
    };
    let mut supervisor =
        Command::new(env::current_exe().context("cannot find this program's own file")?);
    supervisor
        .args(["proxy", "--supervise-for", &process::id().to_string(), "--"])
        .args(&args.agent);
    supervisor.env(agent_hooks::BEHIND_PROXY, "1");
    let (input, output) =
        platform::open_unbuffered_stdio().context("cannot use stdin and stdout")?;

    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(WORKER_THREAD_COUNT)
        .enable_all()
        .build();
    let runtime = runtime.context("cannot start the async runtime")?;
    let result = runtime.block_on(acp_bridge::proxy(config, supervisor, input, output));
    host.close_session_judge();
    // A blocked file system call must not keep the editor waiting.
    runtime.shutdown_background();
    to_exit_code(result)
}

fn to_exit_code(result: Result<u8, Error>) -> anyhow::Result<ExitCode> {
    match result {
        Ok(code) => Ok(code.into()),
        Err(error @ Error::Start { .. }) => {
            print_warning(&text::visible_line(&format!(
                "{error}; check the command after `--`, and that it is installed and on the PATH that the editor gives"
            )));
            Ok(NOT_FOUND.into())
        }
        Err(error) => {
            anyhow::bail!("{error}; check this user's limits on processes and open files")
        }
    }
}
