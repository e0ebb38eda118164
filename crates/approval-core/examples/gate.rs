//! Gates an agent's tool calls with an answerer of your own. It needs no async runtime and no files.

use std::sync::Arc;

use approval_core::{
    Action, Answer, AnswerFuture, Answerer, ApprovalPolicy, Decider, Decision, EndReason, Outcome,
    Place, Question, Request, Service,
    gate::{self, Gate},
    testing,
};
use futures::executor::block_on;

/// Allows one command and passes on the rest.
struct AllowTests;

impl Answerer for AllowTests {
    fn answer<'a>(&'a self, question: &'a Question<'a>) -> AnswerFuture<'a> {
        Box::pin(async move {
            Ok(match &question.request().action {
                Some(action) if action.summary() == "cargo test" => {
                    Answer::Decide(Decision::new(Outcome::AllowedOnce, Decider::Rule))
                }
                _ => Answer::Pass,
            })
        })
    }
}

fn main() -> Result<(), approval_core::Error> {
    let service = Service::new(ApprovalPolicy::Ask);
    service.add(Place::AUTOMATIC, Arc::new(AllowTests));
    // For a session on disk, see the `session-log` crate.
    let session = testing::session();

    let call = |command: &str| {
        let request = Request::about("bash", Action::shell(command, "/project"));
        match block_on(gate::pass(Gate::Ask, Some(&service), &session, request)) {
            Ok(_) => println!("{command}: runs"),
            Err(refusal) => println!("{command}: the model is told: {refusal}"),
        }
    };

    session.start_turn()?;
    call("cargo test");
    call("git push");
    session.set_policy(ApprovalPolicy::Never)?;
    call("cargo test");
    session.end_turn(EndReason::Completed)
}
