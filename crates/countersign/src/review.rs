//! `countersign review`: the full request sequence for each command, with a prompt in the terminal.

mod terminal;

use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::anyhow;
use approval_core::{
    AbortSignal, Action, Decided, Decider, EndReason, Header, Outcome, Place, Referral, Request,
    Review, Ruling, text,
};
use guardian::NoJudge;
use serde::Serialize;
use session_log::{Store, SystemAmbient};

use crate::app::{self, App};

/// Decide commands as if an agent had asked, and log the decisions
///
/// Each command goes through the policy, your rules, the screen and the judge. If none of them
/// settles it and standard input is a terminal, you are asked. No command is ever run. The exit
/// code is 0 if all are allowed, 1 if not, and 2 on an error.
#[derive(clap::Args)]
pub struct Args {
    /// The workspace, and where the commands would run
    #[arg(long, value_name = "DIR", default_value = ".")]
    cwd: PathBuf,
    /// Print one line of JSON for each command
    #[arg(long)]
    json: bool,
    /// The shell commands, each quoted as one word
    #[arg(value_name = "COMMAND", required = true)]
    commands: Vec<String>,
}

#[derive(Serialize)]
struct Report<'a> {
    command: &'a str,
    #[serde(flatten)]
    decided: &'a Decided,
    #[serde(skip_serializing_if = "Option::is_none")]
    review: Option<&'a Review>,
    #[serde(skip_serializing_if = "Option::is_none")]
    referral: Option<&'a Referral>,
    log: &'a Path,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let app = App::new()?;
    let workspace = app::resolve_workspace(&args.cwd)?;
    let settings = app.settings.for_workspace(&workspace);
    settings.check_location()?;
    settings.current()?;
    app.create_team_launcher().wake_agent();
    let guardian = app.create_guardian();
    let service = app.create_service(guardian.clone(), None);
    if io::stdin().is_terminal() {
        service.add(Place::PERSON, Arc::new(app.create_inbox().race(Arc::new(terminal::Terminal))));
    } else {
        service.add(Place::PERSON, Arc::new(app.create_inbox()));
    }

    let session = app.store.create(Header {
        cwd: Some(workspace.clone()),
        agent: Some("review".to_owned()),
        ..Header::new(SystemAmbient::fresh_session_id(), app.store.now())
    })?;
    let log = app.store.path(session.id());
    session.start_turn()?;
    let interrupt = AbortSignal::new();
    let all_allowed = app::create_runtime()?.block_on(async {
        tokio::spawn(abort_on_ctrl_c(interrupt.clone()));
        // Lets that task install its handler before the first prompt.
        tokio::task::yield_now().await;
        let mut all_allowed = true;
        for command in &args.commands {
            let action = Action::shell(command, &workspace);
            let request =
                Request { signal: Some(interrupt.clone()), ..Request::about("bash", action) };
            let ruling = service.request(&session, request).await?;
            all_allowed &= ruling.outcome() == Outcome::AllowedOnce;
            print_line(&if args.json {
                format_json(command, &ruling, &log)?
            } else {
                format_text(command, &ruling)
            })?;
        }
        anyhow::Ok(all_allowed)
    });
    let turn_result = session.end_turn(if interrupt.is_aborted() {
        EndReason::Aborted
    } else {
        EndReason::Completed
    });
    let all_allowed = all_allowed?;
    turn_result?;
    if !args.json {
        print_line(&format!("\nNothing was run. Logged in {}", log.display()))?;
        if !all_allowed && matches!(guardian.judge_name(), Err(NoJudge::NotLent)) {
            print_line(
                "No judge took part: here there is no agent to lend its model. To get one, set auto-approval.judgeProvider.",
            )?;
        }
    }
    Ok(ExitCode::from(u8::from(!all_allowed)))
}

async fn abort_on_ctrl_c(signal: AbortSignal) {
    match tokio::signal::ctrl_c().await {
        Ok(()) => signal.abort(),
        Err(error) => tracing::warn!(%error, "cannot install the SIGINT handler"),
    }
}

/// Our exit code is a verdict, so a closed pipe must not change it.
fn print_line(line: &str) -> anyhow::Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(anyhow!("cannot print the result: {error}"))
        }
        _ => Ok(()),
    }
}

fn format_json(command: &str, ruling: &Ruling, log: &Path) -> serde_json::Result<String> {
    let remarks = ruling.remarks();
    let (review, referral) = (remarks.review.as_ref(), remarks.referral.as_ref());
    serde_json::to_string(&Report { command, decided: ruling.decided(), review, referral, log })
}

fn format_text(command: &str, ruling: &Ruling) -> String {
    let decided = ruling.decided();
    let by = decided.by.unwrap_or(Decider::Nobody);
    let mut reasons = ruling.remarks().lines();
    match by {
        Decider::Nobody => reasons.push("this needs a person, and no terminal answered".to_owned()),
        // The person has just been shown the remarks.
        Decider::Human => reasons.clear(),
        // The remarks already hold the rationale.
        Decider::Judge => {}
        _ => reasons
            .extend(decided.reason.iter().map(|reason| text::visible_line(reason).into_owned())),
    }
    reasons
        .extend(decided.feedback.iter().map(|feedback| text::visible_line(feedback).into_owned()));
    let head = format!("{:<12} by {by:<6}  {}", decided.outcome, text::visible_line(command));
    reasons.iter().fold(head, |text, reason| format!("{text}\n{:24}{reason}", ""))
}
