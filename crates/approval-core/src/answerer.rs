//! The interface for whoever answers a request: a rule, a model, a person.

use std::pin::Pin;

use crate::{
    AbortSignal, Decision, Error, Operation, Payload, Referral, Request, RequestId, Review,
    ReviewScope, ReviewStart, Seq, Session, State, mutex::Mutex,
};

/// Why an answerer could not answer. The request then ends as `unavailable`.
pub type AnswerError = Box<dyn std::error::Error + Send + Sync>;

/// What [`Answerer::answer`] returns.
pub type AnswerFuture<'a> = Pin<Box<dyn Future<Output = Result<Answer, AnswerError>> + Send + 'a>>;

/// Answers questions, or passes them on.
pub trait Answerer: Send + Sync {
    /// Considers one question. The future is dropped if the request is withdrawn, so clean up on drop.
    ///
    /// An error or a panic ends the request as `unavailable`; later answerers are not consulted.
    fn answer<'a>(&'a self, question: &'a Question<'a>) -> AnswerFuture<'a>;
}

/// What an answerer says.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    /// Settle the request so.
    Decide(Decision),
    /// Ask the next answerer.
    Pass,
}

/// What earlier answerers recorded about a request, for later ones to show.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Remarks {
    /// The judge's review.
    pub review: Option<Review>,
    /// Why the request was otherwise left to the next answerer.
    pub referral: Option<Referral>,
}

impl Remarks {
    /// The remarks for a person, one to a line, with invisible characters made visible.
    pub fn lines(&self) -> Vec<String> {
        let review =
            self.review.iter().map(|review| format!("{} {}", review.badge(), review.explanation()));
        let referral = self.referral.iter().map(|referral| referral.reason.clone());
        review.chain(referral).map(|line| crate::text::visible_line(&line).into_owned()).collect()
    }
}

/// A request that is logged as asked and is waiting for an answer.
#[derive(Debug)]
pub struct Question<'a> {
    pub(crate) id: &'a RequestId,
    pub(crate) request: &'a Request,
    pub(crate) session: &'a Session,
    pub(crate) handed_over: &'a AbortSignal,
    pub(crate) has_collapsed_arguments: bool,
    pub(crate) remarks: Mutex<Remarks>,
    /// Input from the person at this seq or later voids a grant by the judge or a precedent.
    pub(crate) evidence_seq: Mutex<Seq>,
}

impl Question<'_> {
    /// The id of the audit pair.
    pub fn id(&self) -> &RequestId {
        self.id
    }

    /// The caller's own request.
    pub fn request(&self) -> &Request {
        self.request
    }

    /// The session that it belongs to.
    pub fn session(&self) -> &Session {
        self.session
    }

    /// Why only a person may grant this request, if that is so. The service then treats a grant by
    /// anyone else as a pass. A rejection still counts.
    pub fn person_only(&self) -> Option<&str> {
        let auto_is_off = self.handed_over.is_aborted().then_some("Auto is off in this session");
        let too_complex =
            self.has_collapsed_arguments.then_some("its arguments are too complex to check");
        self.request.person_only.as_deref().or(too_complex).or(auto_is_off)
    }

    /// Call before reading the transcript again for a new review. Only the person's input from
    /// now on, and no longer that since the request, voids a grant by the judge or a precedent.
    pub fn begin_evidence(&self) {
        self.refresh_session();
        *self.evidence_seq.lock() = Seq(self.session.with_state(State::events));
    }

    /// Whether the log has changed in a way that voids a grant by the judge or a precedent, since
    /// the request or the last [`begin_evidence`](Self::begin_evidence).
    pub fn is_evidence_stale(&self) -> bool {
        self.refresh_session();
        self.session.with_state(|state| self.find_stale_evidence(state).is_some())
    }

    pub(crate) fn find_stale_evidence(&self, state: &State) -> Option<&'static str> {
        let seq = *self.evidence_seq.lock();
        let operation = self.request.action.as_ref().map(|action| &action.operation);
        let can_run_code =
            matches!(operation, None | Some(Operation::Shell { .. } | Operation::Other));
        if state.has_user_input_since(seq) {
            Some("you wrote or answered something during the review")
        } else if can_run_code && state.last_precedent_edit() >= Some(seq) {
            Some("a file was edited during the review")
        } else {
            None
        }
    }

    /// A failure here changes no outcome: the decision is checked under the log's lock.
    fn refresh_session(&self) {
        if let Err(error) = self.session.refresh() {
            tracing::debug!(%error, "cannot refresh the session");
        }
    }

    /// Completes once the session's Auto switch is off. A slow automatic answerer should then pass.
    pub async fn handed_over(&self) {
        self.handed_over.aborted().await;
    }

    /// What earlier answerers recorded.
    pub fn remarks(&self) -> Remarks {
        self.remarks.lock().clone()
    }

    /// Logs that a review by `model` has begun.
    pub fn start_review(&self, model: impl Into<String>) -> Result<(), Error> {
        self.session.append_remark(Payload::ReviewStart(ReviewStart {
            id: self.id.clone(),
            model: model.into(),
        }))
    }

    /// Logs a finished review and shows it to later answerers. Fails if the request is already settled.
    pub fn record_review(&self, review: Review) -> Result<(), Error> {
        self.session.append_remark(Payload::Review(review.clone()))?;
        self.remarks.lock().review = Some(review);
        Ok(())
    }

    /// Logs what a grant of this request would cover and change.
    pub fn record_scope(&self, scope: ReviewScope) -> Result<(), Error> {
        self.session.append_remark(Payload::ReviewScope(scope))
    }

    /// Logs why the request is passed on and shows that to later answerers.
    pub fn refer(&self, referral: Referral) -> Result<(), Error> {
        self.session.append_remark(Payload::Referral(referral.clone()))?;
        self.remarks.lock().referral = Some(referral);
        Ok(())
    }
}
