//! `countersign token`.

use std::{io::Write, process::ExitCode};

use anyhow::{Context, ensure};
use approval_server::{Role, TokenName, TokenSelector, TokenStore};

use crate::{app, log::output, serve::DatabaseArgs};

/// Create, list and revoke the team server's tokens
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    database: DatabaseArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print a new token. Only its hash is stored
    Create {
        /// A machine appends to its own logs, a viewer reads, and an approver also answers
        #[arg(long, value_name = "machine|approver|viewer")]
        role: Role,
        /// The machine or person. An approver's name is logged with each answer
        name: TokenName,
    },
    /// List the tokens, without their secrets
    List {
        /// Print one JSON array
        #[arg(long)]
        json: bool,
    },
    /// Revoke every token with a name, or one by its id
    Revoke {
        /// The machine or person
        #[arg(required_unless_present = "id")]
        name: Option<TokenName>,
        /// The token's number in `token list`
        #[arg(long, conflicts_with = "name")]
        id: Option<i64>,
    },
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    app::create_runtime()?.block_on(async {
        let mut stdout = output::open_stdout();
        run_command(args.command, &args.database.open_server().await?.tokens(), &mut stdout)
            .await?;
        stdout.flush()?;
        Ok(ExitCode::SUCCESS)
    })
}

async fn run_command(
    command: Command,
    tokens: &TokenStore,
    stdout: &mut impl Write,
) -> anyhow::Result<()> {
    match command {
        Command::Create { role, name } => {
            writeln!(stdout, "{}", tokens.create_token(&name, role).await?)?
        }
        Command::List { json: true } => {
            stdout.write_all(output::format_json_line(&tokens.list_tokens().await?)?.as_bytes())?;
        }
        Command::List { json: false } => {
            let rows = tokens.list_tokens().await?.into_iter().map(|token| {
                let revoked_at = token.revoked_at.unwrap_or_else(|| "-".to_owned());
                [
                    token.id.to_string(),
                    token.name,
                    token.role.as_str().to_owned(),
                    token.created_at,
                    revoked_at,
                ]
            });
            output::write_table(stdout, Some(["ID", "NAME", "ROLE", "CREATED", "REVOKED"]), rows)?;
        }
        Command::Revoke { name, id } => {
            let selector = name.map(TokenSelector::Name).or(id.map(TokenSelector::Id));
            let count = tokens.revoke_tokens(&selector.context("give a name or --id")?).await?;
            ensure!(
                count > 0,
                "there is no such active token; `countersign token list` shows them"
            );
            writeln!(stdout, "Revoked {}.", output::format_count(count, "token"))?;
        }
    }
    Ok(())
}
