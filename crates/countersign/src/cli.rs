//! The command line, and how a failure becomes a message and an exit code.

use std::{
    env,
    io::{self, Write},
    process::ExitCode,
};

use clap::{CommandFactory, Parser, Subcommand};

use crate::{
    check, diagnostics, doctor, dsh_ui, eval, hook, init, log, panel, proxy, review, serve, token,
};

/// Answers a coding agent's permission prompts: what is plainly safe goes ahead, everything
/// doubtful reaches you, and every decision is on disk before it takes effect.
#[derive(Parser)]
#[command(
    name = "countersign",
    version,
    after_help = "COUNTERSIGN_HOME, when set, holds settings.yaml and sessions/. Otherwise the platform's config and data directories do.\nCOUNTERSIGN_LOG sets a filter for diagnostics, such as `debug` or `warn,guardian=trace`."
)]
struct Cli<C: Subcommand> {
    #[command(subcommand)]
    command: C,
    /// Print diagnostics to standard error
    #[arg(long, global = true)]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    Proxy(proxy::Args),
    Review(review::Args),
    Check(check::Args),
    Hook(hook::Args),
    Log(log::Args),
    Panel(panel::Args),
    Init(init::Args),
    Doctor(doctor::Args),
    Eval(eval::Args),
    Serve(serve::Args),
    Token(token::Args),
    #[command(hide = true)]
    DshUi(dsh_ui::Args),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// A tool call starts several hook processes, which need not build the other subcommands.
#[derive(Subcommand)]
enum HookCommand {
    Hook(hook::Args),
}

/// The definition of the command line.
pub fn command() -> clap::Command {
    Cli::<Command>::command()
}

/// Runs the program on the process's arguments.
pub fn main() -> ExitCode {
    // To a host, a hook's exit code 2 means "block the action", and no failure of ours may do that.
    let is_hook =
        env::args_os().skip(1).find(|word| word != "--verbose").is_some_and(|word| word == "hook");
    let failure = ExitCode::from(if is_hook { 1 } else { 2 });
    let parsed = if is_hook {
        Cli::try_parse().map(|Cli { command: HookCommand::Hook(args), verbose }| Cli {
            command: Command::Hook(args),
            verbose,
        })
    } else {
        Cli::try_parse()
    };
    let cli = match parsed {
        Ok(cli) => cli,
        Err(usage) => {
            if let Err(error) = usage.print() {
                tracing::debug!(%error, "cannot print the usage message");
            }
            return if usage.use_stderr() { failure } else { ExitCode::SUCCESS };
        }
    };
    diagnostics::install_subscriber(cli.verbose);
    run_command(cli.command).unwrap_or_else(|error| {
        if is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        diagnostics::print_error(&format!("{error:#}"));
        failure
    })
}

fn run_command(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Proxy(args) => proxy::run(args),
        Command::Review(args) => review::run(args),
        Command::Check(args) => check::run(args),
        Command::Hook(args) => hook::run(args),
        Command::Log(args) => log::run(args),
        Command::Panel(args) => panel::run(args),
        Command::Init(args) => init::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::DshUi(args) => dsh_ui::run(args),
        Command::Eval(args) => eval::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Token(args) => token::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut self::command(), "countersign", &mut script);
            io::stdout().write_all(&script)?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// A reader such as `head` closed the pipe, which is not a failure. A command whose exit code is a
/// verdict must not propagate such an error unchanged.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
