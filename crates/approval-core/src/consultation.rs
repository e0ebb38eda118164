//! Consults a request's answerers in order.

use std::{
    future,
    panic::{self, AssertUnwindSafe},
    pin::pin,
    task::Poll,
};

use crate::{
    Answer, Answerer, Decider, Decision, Outcome, Question,
    mutex::Mutex,
    registry::{Rank, Registry},
    session::PendingRequestGuard,
};

/// The answerers that a request has yet to consult.
pub(crate) struct RemainingAnswerers<'a> {
    pub registry: &'a Mutex<Registry>,
    pub previous: Option<Rank>,
    pub last: Option<&'a dyn Answerer>,
}

/// Consults the answerers until the request is aborted or withdrawn. Their futures are dropped on
/// return, so whatever they log on drop precedes an abort's decision.
pub(crate) async fn consult_until_withdrawn(
    question: &Question<'_>,
    guard: &PendingRequestGuard,
    answerers: &mut RemainingAnswerers<'_>,
) -> Option<Decision> {
    let mut aborted = pin!(async {
        match &question.request.signal {
            Some(signal) => signal.aborted().await,
            None => future::pending().await,
        }
    });
    let mut withdrawn = pin!(guard.slot.decided.aborted());
    let mut answer = pin!(answerers.find_decision(question));
    future::poll_fn(|context| {
        if aborted.as_mut().poll(context).is_ready() || withdrawn.as_mut().poll(context).is_ready()
        {
            // A withdrawal is already staged, and `settle` returns that instead.
            return Poll::Ready(Some(build_abort_decision()));
        }
        let answer = answer.as_mut().poll(context);
        if answer.is_pending() {
            question.session.release();
        }
        answer
    })
    .await
}

impl RemainingAnswerers<'_> {
    async fn find_decision(&mut self, question: &Question<'_>) -> Option<Decision> {
        let agent = question.request.agent.as_ref();
        // Looked up at each step, so that a removal applies to requests in progress.
        let find_next = |previous| self.registry.lock().find_next(previous, agent);
        while let Some((rank, answerer)) = find_next(self.previous) {
            self.previous = Some(rank);
            if let Some(decision) = invoke_answerer(&*answerer, question).await {
                return Some(decision);
            }
        }
        invoke_answerer(self.last.take()?, question).await
    }
}

/// One answerer's decision, or `None` if it passes.
async fn invoke_answerer(answerer: &dyn Answerer, question: &Question<'_>) -> Option<Decision> {
    // The async block defers the call of `answer`, so that a panic in it is caught too.
    let mut answer = pin!(async { answerer.answer(question).await });
    let caught = future::poll_fn(|context| {
        match panic::catch_unwind(AssertUnwindSafe(|| answer.as_mut().poll(context))) {
            Ok(poll) => poll.map(Some),
            Err(_) => Poll::Ready(None),
        }
    });
    match caught.await {
        Some(Ok(Answer::Decide(decision))) => {
            (!is_automatic_grant(&decision) || question.person_only().is_none()).then_some(decision)
        }
        Some(Ok(Answer::Pass)) => None,
        Some(Err(error)) => {
            Some(build_unavailable_decision(format!("an answerer failed: {error}")))
        }
        None => Some(build_unavailable_decision("an answerer panicked")),
    }
}

pub(crate) fn is_automatic_grant(decision: &Decision) -> bool {
    decision.outcome == Outcome::AllowedOnce
        && !matches!(decision.by, Decider::Human | Decider::Approver)
}

pub(crate) fn build_abort_decision() -> Decision {
    Decision::new(Outcome::Cancelled, Decider::Host).because("the request was aborted")
}

pub(crate) fn build_unavailable_decision(reason: impl Into<String>) -> Decision {
    Decision::new(Outcome::Unavailable, Decider::Nobody).because(reason)
}
