//! `countersign hook`: one call from a terminal agent, or from the dsh plugin.

use std::{
    env,
    io::{self, BufReader, Write},
    panic,
    process::ExitCode,
    sync::Arc,
};

use agent_hooks::{HookContext, HookError, Host, answer_dsh, answer_hook, answer_opencode};
use anyhow::anyhow;

use crate::app::{App, Pins};

/// Answer one hook call of a terminal agent: JSON in, JSON out
///
/// It prints the host's "allow" on a grant and its "deny" on a deny rule or the policy `never`.
/// Otherwise the host asks you. A failure grants nothing. `countersign init` sets it up.
#[derive(clap::Args)]
pub struct Args {
    /// The program that is calling
    host: Caller,
    #[command(flatten)]
    pins: Pins,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Caller {
    /// Claude Code's hooks
    ClaudeCode,
    /// Codex's hooks
    Codex,
    /// Qwen Code's hooks
    Qwen,
    /// The plugin for OpenCode
    Opencode,
    /// The plugin for DeepSeek Harness
    Dsh,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // A panic's own exit code would mean something else to a host.
    panic::catch_unwind(|| answer_call(&args))
        .map_err(|_| anyhow!("the hook panicked: please report this as a bug"))
        .flatten()
        .map_err(|error| match error.downcast_ref() {
            Some(HookError::Refusals(_)) => error,
            _ => error.context("no decision"),
        })?;
    Ok(ExitCode::SUCCESS)
}

fn answer_call(args: &Args) -> anyhow::Result<()> {
    let app = App::for_hook(&args.pins)?;
    let mut context =
        HookContext::new(app.environment.clone(), app.home.clone(), app.store.clone());
    context.settings = app.settings.clone();
    (context.surroundings, context.inbox) = (app.read_surroundings(), app.create_inbox());
    let launcher = app.create_team_launcher();
    context.on_log_open = Arc::new(move || launcher.wake_agent());
    context.current_directory = env::current_dir()
        .inspect_err(|error| tracing::debug!(%error, "the current directory is unknown"))
        .ok();
    let answer = |host| answer_hook(host, &context, io::stdin().lock(), io::stdout());
    let diagnostic = match args.host {
        Caller::ClaudeCode => answer(Host::ClaudeCode),
        Caller::Codex => answer(Host::Codex),
        Caller::Qwen => answer(Host::Qwen),
        Caller::Opencode => answer_opencode(&context, io::stdin().lock(), io::stdout()),
        Caller::Dsh => answer_dsh(&context, BufReader::new(io::stdin()), io::stdout()),
    }?;
    if let Some(diagnostic) = diagnostic {
        writeln!(io::stderr(), "countersign: {diagnostic}")?;
    }
    Ok(())
}
