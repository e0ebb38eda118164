//! The request sequence: ask, consult, decide, sync, and only then reply.

use std::{fmt, sync::Arc, time::Duration};

use crate::{
    Answerer, AnswererId, ApprovalPolicy, AutoApproval, Decided, Decider, Decision, Deferral,
    Error, Outcome, Payload, Place, Question, Referral, Remarks, Request, RequestContext,
    RequestId, Ruling, Session, State, Violation,
    consultation::{
        RemainingAnswerers, build_abort_decision, build_unavailable_decision,
        consult_until_withdrawn, is_automatic_grant,
    },
    json,
    mutex::Mutex,
    prompt::{Cause, Notice},
    registry::Registry,
    session::{PendingRequestGuard, Settlement},
};

type ContextSource = Box<dyn Fn(&Session) -> RequestContext + Send + Sync>;

/// Answers approval requests for any number of sessions.
pub struct Service {
    default_policy: Box<dyn Fn() -> ApprovalPolicy + Send + Sync>,
    is_never_mandatory: Box<dyn Fn() -> bool + Send + Sync>,
    context: Option<ContextSource>,
    registry: Mutex<Registry>,
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").finish_non_exhaustive()
    }
}

/// What the host's configuration says of the approval policy.
#[derive(Clone, Copy)]
enum ConfiguredPolicy {
    Default(ApprovalPolicy),
    MandatoryNever,
}

impl ConfiguredPolicy {
    fn resolve(self, state: &State) -> ApprovalPolicy {
        match self {
            Self::Default(default) => state.resolve_approval(default).value,
            Self::MandatoryNever => ApprovalPolicy::Never,
        }
    }
}

impl Service {
    /// A service with no answerers. `default` applies in sessions that have no override.
    pub fn new(default: ApprovalPolicy) -> Self {
        Self::with_live_default(move || default)
    }

    /// The same, with a default that can change. It is read as a request starts and again before a grant.
    pub fn with_live_default(default: impl Fn() -> ApprovalPolicy + Send + Sync + 'static) -> Self {
        Self {
            default_policy: Box::new(default),
            is_never_mandatory: Box::new(|| false),
            context: None,
            registry: Mutex::default(),
        }
    }

    /// Logs the result of `get_context` as `approval/context` before each request for which it
    /// has changed. The service fills in `default_policy`.
    #[must_use]
    pub fn with_context(
        self,
        get_context: impl Fn(&Session) -> RequestContext + Send + Sync + 'static,
    ) -> Self {
        Self { context: Some(Box::new(get_context)), ..self }
    }

    /// Makes the policy `never` in every session while `is_mandatory` returns `true`, whatever
    /// the session's own override. It is called whenever the default is read.
    #[must_use]
    pub fn with_mandatory_never(
        self,
        is_mandatory: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { is_never_mandatory: Box::new(is_mandatory), ..self }
    }

    /// The service, with `answerer` [added](Self::add) at `place`.
    #[must_use]
    pub fn with_answerer(self, place: Place, answerer: impl Answerer + 'static) -> Self {
        self.add(place, Arc::new(answerer));
        self
    }

    /// Adds an answerer to the chain.
    pub fn add(&self, place: Place, answerer: Arc<dyn Answerer>) -> AnswererId {
        self.registry.lock().insert(place, answerer)
    }

    /// Removes an answerer, and returns whether it was there. No request consults it afterwards,
    /// though it may still answer a question that it already has.
    pub fn remove(&self, id: AnswererId) -> bool {
        let removed = self.registry.lock().remove(id);
        removed.is_some()
    }

    /// The policy of sessions that have no override.
    pub fn default_policy(&self) -> ApprovalPolicy {
        if (self.is_never_mandatory)() { ApprovalPolicy::Never } else { (self.default_policy)() }
    }

    /// The effective policy of `session`.
    pub fn policy(&self, session: &Session) -> ApprovalPolicy {
        let configured = self.read_configured_policy();
        session.with_state(|state| configured.resolve(state))
    }

    fn read_configured_policy(&self) -> ConfiguredPolicy {
        if (self.is_never_mandatory)() {
            ConfiguredPolicy::MandatoryNever
        } else {
            ConfiguredPolicy::Default((self.default_policy)())
        }
    }

    /// Call before each step of the model: logs and returns the notice that is due, if one is.
    pub fn take_notice(&self, session: &Session) -> Result<Option<Notice>, Error> {
        let (default, mut notice) = (self.read_configured_policy(), None);
        session.append_with(|state| build_notice(state, default, &mut notice))?;
        Ok(notice)
    }

    /// The async form of [`take_notice`](Self::take_notice).
    pub async fn take_notice_async(&self, session: &Session) -> Result<Option<Notice>, Error> {
        let (default, mut notice) = (self.read_configured_policy(), None);
        session.append_with_async(|state| build_notice(state, default, &mut notice)).await?;
        Ok(notice)
    }

    /// Asks whether an action may go ahead.
    ///
    /// This logs one `approval/asked` and exactly one `approval/decided`, also when the future is
    /// dropped. It fails, and grants nothing, if no turn is open or the log cannot be written.
    /// A [blocking](crate::Journal::is_blocking) journal is written on a background thread.
    pub async fn request(&self, session: &Session, request: Request) -> Result<Ruling, Error> {
        self.run_request(session, request, None).await
    }

    /// The same as [`request`](Self::request), with one more answerer after all the others.
    pub async fn request_with(
        &self,
        session: &Session,
        request: Request,
        last: &dyn Answerer,
    ) -> Result<Ruling, Error> {
        self.run_request(session, request, Some(last)).await
    }

    /// The same as [`request`](Self::request), but if every answerer passes, the request stays
    /// pending for another process to [decide](Self::decide). After `timeout` it is cancelled by the
    /// next process that opens the log. With a journal that is not shareable it is `unavailable`.
    pub async fn request_or_defer(
        &self,
        session: &Session,
        request: Request,
        timeout: Duration,
    ) -> Result<Deferral, Error> {
        let mut guard = self.open_request(session, &request).await?;
        let (answerers, mut remarks) = (self.list_answerers(None), Remarks::default());
        let decided =
            self.consult_and_settle(session, &request, &guard, answerers, &mut remarks).await?;
        if decided.is_none() && guard.defer(timeout)? {
            return Ok(Deferral::Deferred { id: guard.id.clone(), remarks });
        }
        build_ruling(request, &guard, decided, remarks).await.map(Deferral::Decided)
    }

    /// Logs and syncs `decision` for the pending request `id`, whichever process holds it, and
    /// returns `None` if it is no longer pending. A holder that is waiting gets it as its ruling.
    ///
    /// This records an answer that was given elsewhere, so only a person or an approver may grant.
    pub fn decide(
        &self,
        session: &Session,
        id: &RequestId,
        decision: Decision,
    ) -> Result<Option<Decided>, Error> {
        if is_automatic_grant(&decision) {
            return Err(Violation::Reserved("an automatic grant").into());
        }
        session.decide_pending(decision.of(id.clone()))
    }

    async fn run_request(
        &self,
        session: &Session,
        request: Request,
        last: Option<&dyn Answerer>,
    ) -> Result<Ruling, Error> {
        let guard = self.open_request(session, &request).await?;
        let (answerers, mut remarks) = (self.list_answerers(last), Remarks::default());
        let decided =
            self.consult_and_settle(session, &request, &guard, answerers, &mut remarks).await?;
        build_ruling(request, &guard, decided, remarks).await
    }

    async fn open_request(
        &self,
        session: &Session,
        request: &Request,
    ) -> Result<PendingRequestGuard, Error> {
        let context = self.context.as_ref().map(|get_context| RequestContext {
            default_policy: self.default_policy(),
            ..get_context(session)
        });
        session.open_request(context, |id| request.to_asked(id)).await
    }

    fn list_answerers<'a>(&'a self, last: Option<&'a dyn Answerer>) -> RemainingAnswerers<'a> {
        RemainingAnswerers { registry: &self.registry, previous: None, last }
    }

    /// Logs the first decision that holds. Returns `None`, with the request pending, if all pass.
    async fn consult_and_settle(
        &self,
        session: &Session,
        request: &Request,
        guard: &PendingRequestGuard,
        mut answerers: RemainingAnswerers<'_>,
        remarks: &mut Remarks,
    ) -> Result<Option<Decided>, Error> {
        let arguments = request.action.as_ref().map(|action| &action.arguments);
        let question = Question {
            id: &guard.id,
            request,
            session,
            handed_over: &guard.slot.handed_over,
            has_collapsed_arguments: arguments.is_some_and(json::is_collapsed),
            remarks: Mutex::new(remarks.clone()),
            evidence_seq: Mutex::new(guard.seq),
        };
        let decided = loop {
            let decision = if !request.is_aborted() && self.policy(session) == ApprovalPolicy::Never
            {
                Some(Decision::rejected_by_policy())
            } else {
                consult_until_withdrawn(&question, guard, &mut answerers).await
            };
            let decision =
                if request.is_aborted() { Some(build_abort_decision()) } else { decision };
            let Some(decision) = decision else { break None };
            // The default may have become `never` meanwhile, and no event says so.
            let default =
                (decision.outcome == Outcome::AllowedOnce).then(|| self.read_configured_policy());
            let confirm = |state: &State| match default {
                Some(_) if is_automatic_grant(&decision) && guard.slot.remark_lost.is_aborted() => {
                    Err("its review could not be logged")
                }
                Some(default) => confirm_grant(decision, state, default, &question),
                None => Ok(decision),
            };
            match guard.settle(confirm).await? {
                Settlement::Logged(decided) => break Some(*decided),
                Settlement::Voided(reason) => {
                    let (id, reason) = (guard.id.clone(), reason.to_owned());
                    if let Err(error) =
                        question.refer(Referral { id, reason, rule: None, shadow: None })
                    {
                        tracing::debug!(%error, "cannot log why a grant was voided");
                    }
                }
            }
        };
        *remarks = question.remarks();
        Ok(decided)
    }
}

/// Checks a grant against the state that it would follow in the log. An error voids it.
fn confirm_grant(
    grant: Decision,
    state: &State,
    configured: ConfiguredPolicy,
    question: &Question<'_>,
) -> Result<Decision, &'static str> {
    let depends_on_transcript = matches!(grant.by, Decider::Judge | Decider::Precedent);
    if configured.resolve(state) == ApprovalPolicy::Never {
        Ok(Decision::rejected_by_policy())
    } else if is_automatic_grant(&grant) && state.resolve_auto().value == AutoApproval::Off {
        Err("Auto is off in this session")
    } else if depends_on_transcript && state.is_last_input_lost() {
        Err("a message of yours is missing from the log")
    } else if depends_on_transcript && let Some(reason) = question.find_stale_evidence(state) {
        Err(reason)
    } else {
        Ok(grant)
    }
}

/// The ruling for `decided`. Without a decision, the request is logged as `unavailable`.
async fn build_ruling(
    request: Request,
    guard: &PendingRequestGuard,
    decided: Option<Decided>,
    remarks: Remarks,
) -> Result<Ruling, Error> {
    let decided = match decided {
        Some(decided) => decided,
        None => {
            guard.settle_with(build_unavailable_decision("no answerer took the request")).await?
        }
    };
    Ok(Ruling { request, decided, remarks })
}

fn build_notice(
    state: &State,
    configured: ConfiguredPolicy,
    notice: &mut Option<Notice>,
) -> Vec<Payload> {
    *notice = match configured {
        ConfiguredPolicy::Default(default) => state.notice(default),
        ConfiguredPolicy::MandatoryNever => {
            let (new, cause) = (ApprovalPolicy::Never, Cause::Operator);
            state.told().filter(|old| *old != new).map(|old| Notice { old, new, cause })
        }
    };
    notice.iter().map(|notice| Payload::UserMessage(notice.message())).collect()
}
