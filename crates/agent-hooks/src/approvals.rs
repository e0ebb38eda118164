//! The request path that every hook and plugin shares.

use std::{sync::Arc, time::Duration};

use approval_core::{
    AbortSignal, Answer, AnswerFuture, Answerer, ApprovalPolicy, Asked, AutoApproval, Decided,
    Decider, Decision, Deferral, Outcome, Place, Question, Referral, Remarks, Request, RequestId,
    Service, Session,
};
use approval_inbox::{Inbox, WaitingRequest};
use approval_settings::LiveSettings;
use futures_lite::future::block_on;
use guardian::{Finding, Guardian, Model, NoJudge, Surroundings};

use crate::{
    context::HookContext,
    conversation::append_in_turn,
    error::HookError,
    host::PROMPT_TIMEOUT_SECONDS,
    inbox::{HostPrompt, WaitResult, wait_for_inbox},
    reply::{Reply, describe_remarks},
};

const NO_SESSION_JUDGE: &str = "the host's own model cannot be the judge: its program is not on \
                                the PATH, and auto-approval.judgeProvider names no other";

/// Creates the host's own model, if it can be used.
pub type ModelFactory = Box<dyn FnOnce() -> Option<Arc<dyn Model>> + Send + Sync>;

/// Returns why an automatic grant is void, for causes that the log does not show.
pub type GrantCheck = Box<dyn Fn(&Session, Decider) -> Option<&'static str> + Send + Sync>;

/// The service and the guardian of one hook call.
pub struct Approvals {
    session: Session,
    settings: LiveSettings,
    inbox: Inbox,
    service: Service,
    guardian: Arc<Guardian>,
    abort: AbortSignal,
}

/// What the settings and the session's switches say before a request is made.
pub struct Switches {
    pub is_policy_never: bool,
    /// The user left Auto on. Broken settings count as on, so that their error is shown.
    pub is_auto_enabled: bool,
    /// What the screen or an allow rule approves would be granted.
    pub can_grant: bool,
    /// The user chose a judge, even one that cannot be used.
    pub is_judge_enabled: bool,
}

/// A request after the automatic answerers.
#[allow(clippy::large_enum_variant, reason = "one value exists for each hook call")]
pub enum Progress {
    Decided { decided: Decided, remarks: Remarks },
    Pending(PendingRequest),
}

/// A request that is pending in the log, for this process or a later one to decide.
pub struct PendingRequest {
    pub id: RequestId,
    pub request: Request,
    pub remarks: Remarks,
}

/// What happens to a request that the inbox does not answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fallback {
    /// The host asks the person.
    HostPrompt,
    /// Nobody can be asked, so the call is refused.
    Nobody,
}

impl Approvals {
    /// `settings` must be resolved for the session's workspace.
    /// A subagent's calls share its parent's log, so with `is_subagent` no precedent is used or set.
    pub fn new(
        context: &HookContext,
        session: Session,
        settings: LiveSettings,
        create_model: ModelFactory,
        check_grant: GrantCheck,
        is_subagent: bool,
    ) -> Self {
        let abort = AbortSignal::new();
        let (environment, review_abort) = (context.environment.clone(), abort.clone());
        let guardian = create_guardian(&settings, &context.surroundings, is_subagent)
            .with_environment(move |name| Some(environment.get(name)?.to_str()?.to_owned()))
            .on_review_start(move || abort_on_signal(review_abort.clone()));
        guardian.lend_model_with(create_model);
        let guardian = Arc::new(guardian);
        let service = settings.create_service(None);
        let answerer = CheckedGuardian { guardian: guardian.clone(), check_grant };
        service.add(Place::AUTOMATIC, Arc::new(answerer));
        Self { session, settings, inbox: context.inbox.clone(), service, guardian, abort }
    }

    pub fn guardian(&self) -> &Guardian {
        &self.guardian
    }

    fn is_policy_never(&self) -> bool {
        self.service.policy(&self.session) == ApprovalPolicy::Never
    }

    pub fn read_switches(&self) -> Switches {
        let current = self.settings.for_guardian();
        let auto = &current.settings.auto_approval;
        let is_switched_on =
            self.session.with_state(|state| state.resolve_auto().value) == AutoApproval::On;
        Switches {
            is_policy_never: self.is_policy_never(),
            is_auto_enabled: is_switched_on && auto.enabled,
            can_grant: !auto.shadow && current.find_auto_approval_blocker().is_none(),
            is_judge_enabled: !matches!(current.settings.judge(), Err(NoJudge::Unwanted)),
        }
    }

    /// Logs `request` and consults the automatic answerers. The log is released during a review.
    pub fn start_request(&self, mut request: Request) -> Result<Progress, HookError> {
        append_in_turn(&self.session, Vec::new())?;
        request.signal = Some(self.abort.clone());
        let timeout = Duration::from_secs(PROMPT_TIMEOUT_SECONDS.into());
        let deferral = self.service.request_or_defer(&self.session, request.clone(), timeout);
        Ok(match block_on(deferral)? {
            Deferral::Decided(ruling) => Progress::Decided {
                decided: ruling.decided().clone(),
                remarks: ruling.remarks().clone(),
            },
            Deferral::Deferred { id, remarks } => {
                // No event withdraws the request if the settings switch to `never` during a review.
                if self.is_policy_never()
                    && let Some(decided) =
                        self.service.decide(&self.session, &id, build_never_decision())?
                {
                    return Ok(Progress::Decided { decided, remarks });
                }
                Progress::Pending(PendingRequest { id, request, remarks })
            }
        })
    }

    /// Takes a request to its decision in this process, where the host has no prompt open.
    /// Returns `Allow`, `Deny`, `Refuse`, or `AbstainBecause` if the host is to ask.
    pub fn finish_request(
        &self,
        progress: Progress,
        fallback: Fallback,
    ) -> Result<Reply, HookError> {
        let (decided, remarks) = match progress {
            Progress::Decided { decided, remarks } => (Some(decided), remarks),
            Progress::Pending(pending) => {
                let result = if self.inbox.is_configured() {
                    self.wait_for_answer(&pending, HostPrompt::NotOpen)?
                } else {
                    WaitResult::NoAnswer
                };
                let decision = match result {
                    WaitResult::Answer(decision) => decision,
                    WaitResult::NoAnswer => build_fallback_decision(fallback),
                    WaitResult::Signalled | WaitResult::Orphaned => build_cancellation(),
                };
                (self.decide(&pending, decision)?, pending.remarks)
            }
        };
        if let Some(reply) = decided.as_ref().and_then(Reply::from_decided) {
            return Ok(reply);
        }
        let reason = match decided.filter(|decided| decided.outcome == Outcome::Cancelled) {
            Some(Decided { reason: Some(reason), .. }) => reason,
            _ => self.explain_referral(&remarks),
        };
        Ok(match fallback {
            Fallback::HostPrompt => Reply::AbstainBecause(reason),
            Fallback::Nobody => Reply::refuse(&reason),
        })
    }

    /// Waits for the inbox while the host's prompt is open. If the person answers there instead, the
    /// request stays pending until a later hook learns the answer.
    pub fn race_host_prompt(
        &self,
        pending: &PendingRequest,
        has_closed: &dyn Fn() -> bool,
    ) -> Result<Reply, HookError> {
        let decision = match self.wait_for_answer(pending, HostPrompt::Open { has_closed })? {
            WaitResult::Answer(decision) => decision,
            WaitResult::NoAnswer | WaitResult::Signalled => return Ok(Reply::Abstain),
            WaitResult::Orphaned => build_cancellation(),
        };
        let decided = self.decide(pending, decision)?;
        Ok(decided.as_ref().and_then(Reply::from_decided).unwrap_or(Reply::Abstain))
    }

    /// Decides a pending request as left to the host's prompt.
    pub fn leave_to_host(&self, pending: &PendingRequest) -> Result<Reply, HookError> {
        self.decide(pending, build_fallback_decision(Fallback::HostPrompt))?;
        Ok(Reply::AbstainBecause(self.explain_referral(&pending.remarks)))
    }

    /// Why the automatic answerers left a request to the person.
    pub fn explain_referral(&self, remarks: &Remarks) -> String {
        let reason = describe_remarks(remarks).unwrap_or_else(|| "it needs your approval".into());
        if remarks.review.is_none() && self.guardian.judge_name() == Err(NoJudge::NotLent) {
            return format!("{reason}; {NO_SESSION_JUDGE}");
        }
        reason
    }

    fn wait_for_answer(
        &self,
        pending: &PendingRequest,
        prompt: HostPrompt<'_>,
    ) -> Result<WaitResult, HookError> {
        let PendingRequest { id, request, remarks } = pending;
        let asked = Asked {
            id: id.clone(),
            tool_name: request.tool_name.clone(),
            call_id: request.call_id.clone(),
            reason: request.reason.clone(),
            action: request.action.clone(),
        };
        let waiting = WaitingRequest::new(self.session.header(), &asked, remarks);
        wait_for_inbox(&self.inbox, &self.session, waiting, prompt)
    }

    /// Logs and syncs `decision`, unless another process decided first. Deny rules and `never` may
    /// have changed during a wait, so a grant is checked against them again.
    fn decide(
        &self,
        pending: &PendingRequest,
        mut decision: Decision,
    ) -> Result<Option<Decided>, HookError> {
        if decision.outcome == Outcome::AllowedOnce {
            if self.is_policy_never() {
                decision = build_never_decision();
            } else if let Some(finding @ Finding::Deny { .. }) =
                self.guardian.find_restriction(&pending.request)
            {
                decision =
                    Decision::new(Outcome::Rejected, Decider::Rule).because(finding.reason());
                decision.rule = finding.rule().map(str::to_owned);
            }
        }
        Ok(self.service.decide(&self.session, &pending.id, decision)?)
    }
}

const NEVER_REASON: &str = "the approval policy is \"never\"";

/// What the rules and the policy require of `request` when it cannot be logged: `Deny`,
/// `AbstainBecause` if the person must be asked, or nothing.
pub fn restrict_without_log(
    settings: &LiveSettings,
    surroundings: &Surroundings,
    request: &Request,
    applies_never: bool,
) -> Option<Reply> {
    match create_guardian(settings, surroundings, false).find_restriction(request) {
        Some(finding @ Finding::Deny { .. }) => Some(Reply::deny(finding.reason())),
        _ if applies_never && settings.policy() == ApprovalPolicy::Never => {
            Some(Reply::deny(NEVER_REASON))
        }
        finding => finding.map(|finding| Reply::AbstainBecause(finding.reason().into())),
    }
}

fn create_guardian(
    settings: &LiveSettings,
    surroundings: &Surroundings,
    is_subagent: bool,
) -> Guardian {
    let settings = settings.clone();
    let load_settings = move || {
        let mut current = settings.for_guardian();
        if is_subagent {
            Arc::make_mut(&mut current.settings).auto_approval.precedents = false;
        }
        current
    };
    Guardian::new(load_settings, surroundings.clone())
}

pub fn build_fallback_decision(fallback: Fallback) -> Decision {
    let (decider, reason) = match fallback {
        Fallback::HostPrompt => (Decider::Host, "left to the host's own prompt"),
        Fallback::Nobody => (Decider::Nobody, "the host has no prompt for this call"),
    };
    Decision::new(Outcome::Unavailable, decider).because(reason)
}

fn build_never_decision() -> Decision {
    Decision::new(Outcome::Rejected, Decider::Policy).because(NEVER_REASON)
}

pub fn build_cancellation() -> Decision {
    Decision::new(Outcome::Cancelled, Decider::Host).because("the host stopped waiting")
}

/// A host terminates its hook when the person answers or interrupts first.
fn abort_on_signal(abort: AbortSignal) {
    tokio::spawn(async move {
        match process_group::wait_for_shutdown_signal().await {
            Ok(()) => abort.abort(),
            Err(error) => tracing::warn!(%error, "cannot listen for termination signals"),
        }
    });
}

/// A guardian whose grants must also pass a [`GrantCheck`].
struct CheckedGuardian {
    guardian: Arc<Guardian>,
    check_grant: GrantCheck,
}

impl Answerer for CheckedGuardian {
    fn answer<'a>(&'a self, question: &'a Question<'a>) -> AnswerFuture<'a> {
        Box::pin(async move {
            let answer = self.guardian.answer(question).await?;
            if let Answer::Decide(Decision { outcome: Outcome::AllowedOnce, by, .. }) = &answer
                && let Some(reason) = (self.check_grant)(question.session(), *by)
            {
                let id = question.id().clone();
                question.refer(Referral { id, reason: reason.into(), rule: None, shadow: None })?;
                return Ok(Answer::Pass);
            }
            Ok(answer)
        })
    }
}
