//! Asks the person at the terminal.

use std::{
    io::{self, Write},
    time::Duration,
};

use approval_core::{
    Action, Answer, AnswerFuture, Answerer, Channel, Decider, Decision, Outcome, Question,
    Responder, text,
};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    termios::{QueueSelector, tcflush},
};

pub struct Terminal;

impl Answerer for Terminal {
    fn answer<'a>(&'a self, question: &'a Question<'a>) -> AnswerFuture<'a> {
        Box::pin(async move {
            let summary =
                question.request().action.as_ref().map(Action::summary).unwrap_or_default();
            let remarks: String =
                question.remarks().lines().iter().map(|line| format!("  {line}\n")).collect();
            write!(
                io::stderr(),
                "\n$ {}\n{remarks}Allow it? [y/N] ",
                text::visible_line(&summary)
            )?;

            let mut prompt = OpenPrompt { is_answered: false };
            let line = read_line().await?;
            prompt.is_answered = true;
            if line.is_empty() {
                return Ok(Answer::Pass);
            }
            let is_yes = ["y", "yes"].iter().any(|word| line.trim().eq_ignore_ascii_case(word));
            let outcome = if is_yes { Outcome::AllowedOnce } else { Outcome::Rejected };
            let name =
                uzers::get_current_username().map(|name| name.to_string_lossy().into_owned());
            Ok(Answer::Decide(Decision {
                responder: Some(Responder { via: Channel::Terminal, name }),
                ..Decision::new(outcome, Decider::Human)
            }))
        })
    }
}

/// Discards half-typed input if the prompt is withdrawn, so that it cannot answer the next one.
struct OpenPrompt {
    is_answered: bool,
}

impl Drop for OpenPrompt {
    fn drop(&mut self) {
        if !self.is_answered
            && let Err(error) = tcflush(io::stdin(), QueueSelector::IFlush)
        {
            tracing::debug!(%error, "cannot discard the terminal's pending input");
        }
    }
}

/// One line from the terminal, or an empty string at end of input. Dropping the future reads nothing.
async fn read_line() -> io::Result<String> {
    /// The size of the terminal driver's line buffer.
    const MAX_LINE_BYTES: usize = 4096;
    const POLL_INTERVAL: Duration = Duration::from_millis(10);
    let terminal = io::stdin();
    while poll(&mut [PollFd::new(&terminal, PollFlags::IN)], Some(&Timespec::default()))? == 0 {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    let mut buffer = [0; MAX_LINE_BYTES];
    let length = rustix::io::read(&terminal, &mut buffer)?;
    Ok(String::from_utf8_lossy(&buffer[..length]).into_owned())
}
