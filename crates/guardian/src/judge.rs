//! One review: gather the evidence, call the model until it gives a verdict, and tighten that.

mod circuit_breaker;
mod evidence;
mod lookups;
mod record;
mod reply;
mod transcript;

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use approval_core::{
    Authorization, Failure, FailureKind, Lookup, Question, RequestId, Review, ReviewResult,
    ReviewScope, RiskLevel, Tokens, Verdict, VerdictOutcome, text,
};
use futures::FutureExt;
use model_providers::{Model, ModelError, Prompt, Reply, Round};
use review_evidence::WorkspaceFiles;
use tokio::time::{self, Instant};

use self::{
    evidence::{Evidence, Gap},
    lookups::LookupServer,
    reply::ParsedReply,
};
use crate::{case::Case, runtime::run_blocking, texts::INSTRUCTIONS};

const LAST_STEP_NOTICE: &str = "\nNo look-ups are left. Reply with the verdict.\n";
const RETRY_NOTICE: &str = "\nReply with exactly one JSON object, and nothing else.\n";

/// How often one call is tried, and the delay before the second attempt, which then doubles.
const MAX_CALL_ATTEMPTS: u32 = 3;
const INITIAL_BACKOFF: Duration = Duration::from_millis(200);

/// How often evidence is gathered for one request, if it keeps changing during the review.
const MAX_PASSES: u32 = 3;

/// Maximum bytes that a rationale or a failure's message adds to the log.
const MAX_REMARK_BYTES: usize = 1000;

/// Reviews one request.
pub(crate) struct Judge<'a> {
    pub case: &'a Arc<Case>,
    pub model: &'a dyn Model,
    /// The logged request, or `None` in a trial, which grants nothing.
    pub question: Option<&'a Question<'a>>,
    /// Whether the model's recent failures may cause it to be skipped.
    pub uses_circuit_breaker: bool,
}

/// What a review has used and found so far. It outlives the review's future, which may be dropped.
pub(crate) struct Progress {
    /// What a grant would cover. Empty until there is a verdict, or the edits are left to the person.
    pub scope: ReviewScope,
    model: String,
    started: Instant,
    steps: u32,
    tokens: Tokens,
    lookups: Vec<Lookup>,
    /// The provider's last error, which explains a deadline that passes during retries.
    last_error: Option<String>,
}

impl Progress {
    pub fn new(id: RequestId, model: String) -> Self {
        Self {
            scope: ReviewScope::new(id),
            model,
            started: Instant::now(),
            steps: 0,
            tokens: Tokens::default(),
            lookups: Vec::new(),
            last_error: None,
        }
    }

    pub fn to_review(&self, result: ReviewResult) -> Review {
        Review {
            id: self.scope.id.clone(),
            result,
            steps: self.steps,
            model: self.model.clone(),
            duration_ms: self.started.elapsed().as_millis().try_into().unwrap_or(u64::MAX),
            tokens: self.tokens,
            lookups: self.lookups.clone(),
        }
    }

    fn add_tokens(&mut self, used: Tokens) {
        self.tokens = Tokens {
            input: self.tokens.input.saturating_add(used.input),
            output: self.tokens.output.saturating_add(used.output),
            cached: self.tokens.cached.saturating_add(used.cached),
        };
    }
}

impl Judge<'_> {
    /// Reviews the request within the deadline. Every failure is a result. Needs Tokio's timers.
    pub async fn review(&self, progress: &mut Progress) -> ReviewResult {
        let timeout = self.get_timeout();
        let passes = async { time::timeout(timeout, self.review_until_current(progress)).await };
        match AssertUnwindSafe(passes).catch_unwind().await {
            Ok(Ok(result)) => result.unwrap_or_else(to_failed_result),
            Ok(Err(_)) => {
                let advice = "raise timeoutMs or choose a faster model";
                let cause = progress.last_error.as_deref().unwrap_or(advice);
                let message =
                    format!("the judge timed out after {} ms; {cause}", timeout.as_millis());
                to_failed_result(ModelError::new(FailureKind::Timeout, message))
            }
            Err(_) => to_failed_result(create_panic_error()),
        }
    }

    fn get_timeout(&self) -> Duration {
        Duration::from_millis(self.case.settings.auto_approval.timeout_ms.get())
    }

    /// Repeats the review while an `allow` rests on evidence that has changed since it was gathered.
    async fn review_until_current(
        &self,
        progress: &mut Progress,
    ) -> Result<ReviewResult, ModelError> {
        let mut change = String::new();
        for _ in 0..MAX_PASSES {
            self.question.inspect(|question| question.begin_evidence());
            let (case, id) = (self.case.clone(), progress.scope.id.clone());
            let checked_model = self.uses_circuit_breaker.then(|| progress.model.clone());
            let gather = move || Evidence::gather(&case, id, checked_model.as_deref());
            let Evidence { parts, files, gap, mut scope } =
                run_blocking(gather).await.ok_or_else(create_panic_error)??;
            if let Some(Gap::UnshownEdits(message)) = gap {
                // The person is told of these edits, so that an approval settles them.
                progress.scope.edits_through = scope.edits_through;
                return Err(ModelError::new(FailureKind::TooLarge, message));
            }
            let (verdict, files) = self.request_verdict(parts, files, progress).await?;
            let overruled = find_overruling_reason(&verdict, gap);
            let is_allowed = verdict.outcome == VerdictOutcome::Allow && overruled.is_none();
            if is_allowed && let Some(found) = self.find_change(files).await? {
                change = found;
                continue;
            }
            scope.precedent.take_if(|_| {
                !(is_allowed && verdict.precedent && verdict.risk_level == RiskLevel::Low)
            });
            progress.scope = scope;
            let verdict = Verdict { rationale: to_remark(&verdict.rationale), ..verdict };
            return Ok(ReviewResult::Judged {
                verdict,
                overruled: overruled.as_deref().map(to_remark),
            });
        }
        let message = format!("{change} during the review, {MAX_PASSES} times in a row");
        Err(ModelError::new(FailureKind::Interrupted, message))
    }

    /// What has changed since the evidence was gathered. The service checks the log again as it decides.
    async fn find_change(&self, files: WorkspaceFiles) -> Result<Option<String>, ModelError> {
        let find_changed_path =
            move || files.find_changed_path().map(|path| format!("{} changed", path.display()));
        let changed_path = run_blocking(find_changed_path).await.ok_or_else(create_panic_error)?;
        let is_stale = self.question.is_some_and(Question::is_evidence_stale);
        Ok(changed_path.or(is_stale.then(|| "the session changed".to_owned())))
    }

    /// Calls the model, and serves its look-ups, until it gives a verdict.
    async fn request_verdict(
        &self,
        evidence: Vec<String>,
        files: WorkspaceFiles,
        progress: &mut Progress,
    ) -> Result<(Verdict, WorkspaceFiles), ModelError> {
        let settings = &self.case.settings.auto_approval;
        let mut prompt = Prompt {
            session: self.case.session.id().clone(),
            model: settings.model().map(str::to_owned),
            system: format!(
                "{INSTRUCTIONS}\n# Policy\n\n{}",
                secret_detector::mask(settings.policy())
            ),
            evidence,
            rounds: Vec::new(),
        };
        let mut server = LookupServer::new(files);
        let mut has_retried = false;
        let max_steps = settings.max_steps.get();
        for step in 1..=max_steps {
            progress.steps += 1;
            if step == max_steps {
                append_notice(&mut prompt, LAST_STEP_NOTICE);
            }
            let mut result = self.call_and_parse(&prompt, progress).await;
            let is_malformed = |error: &ModelError| {
                matches!(error.kind, FailureKind::Empty | FailureKind::Unparseable)
            };
            if !has_retried && result.as_ref().is_err_and(is_malformed) {
                has_retried = true;
                append_notice(&mut prompt, RETRY_NOTICE);
                result = self.call_and_parse(&prompt, progress).await;
            }
            let (reply, requests) = match result? {
                (_, ParsedReply::Verdict(verdict)) => return Ok((verdict, server.into_files())),
                _ if step == max_steps => break,
                (reply, ParsedReply::Lookups(requests)) => (reply, requests),
            };
            let serve = move || {
                (requests.iter().map(|request| server.serve_lookup(request)).unzip(), server)
            };
            let (results, lookups): (Vec<String>, Vec<Lookup>);
            ((results, lookups), server) =
                run_blocking(serve).await.ok_or_else(create_panic_error)?;
            progress.lookups.extend(lookups);
            prompt.rounds.push(Round { reply, results });
        }
        let message = format!(
            "the judge was still looking things up at step {max_steps}; raise maxSteps if this is common"
        );
        Err(ModelError::new(FailureKind::StepLimit, message))
    }

    /// One call, tried again while that could help and the deadline leaves time.
    async fn call_and_parse(
        &self,
        prompt: &Prompt,
        progress: &mut Progress,
    ) -> Result<(Reply, ParsedReply), ModelError> {
        let mut attempt = 1;
        loop {
            let error = match self.model.complete(prompt).await {
                Ok(reply) => {
                    progress.add_tokens(reply.tokens);
                    progress.last_error = None;
                    return reply::parse_reply(&reply).map(|parsed| (reply, parsed));
                }
                Err(error) => error,
            };
            let remaining = self.get_timeout().saturating_sub(progress.started.elapsed());
            let delay = error
                .retry_after
                .map(|requested| requested.max(INITIAL_BACKOFF * 2_u32.pow(attempt - 1)));
            // A delay that outlasts the deadline would only keep the person from being asked.
            let Some(delay) =
                delay.filter(|delay| attempt < MAX_CALL_ATTEMPTS && *delay < remaining)
            else {
                return Err(error);
            };
            progress.last_error = Some(error.message);
            time::sleep(delay).await;
            attempt += 1;
        }
    }
}

/// Appends to the prompt's last text, so that its cached prefix stays.
fn append_notice(prompt: &mut Prompt, notice: &str) {
    let results = prompt.rounds.last_mut().map(|round| &mut round.results);
    if let Some(last) = results.unwrap_or(&mut prompt.evidence).last_mut() {
        last.push_str(notice);
    }
}

pub(crate) fn to_failed_result(error: ModelError) -> ReviewResult {
    ReviewResult::Failed {
        failure: Failure { kind: error.kind, message: to_remark(&error.message) },
    }
}

fn create_panic_error() -> ModelError {
    ModelError::new(FailureKind::Provider, "the judge panicked; please report this as a bug")
}

/// A model's or a server's text, masked and clipped for the log.
fn to_remark(message: &str) -> String {
    text::clip(&secret_detector::mask(message), MAX_REMARK_BYTES).into_owned()
}

/// The host's own limits, which no policy and no model can lift.
fn find_overruling_reason(verdict: &Verdict, gap: Option<Gap>) -> Option<String> {
    match (verdict.risk_level, gap) {
        _ if verdict.outcome == VerdictOutcome::Deny => None,
        (RiskLevel::Critical, _) => Some("critical risk always needs you".to_owned()),
        (RiskLevel::High, _) if verdict.user_authorization < Authorization::Medium => {
            Some("high risk needs your clear request".to_owned())
        }
        (_, Some(Gap::Decisive(reason) | Gap::UnshownEdits(reason))) => {
            Some(format!("it needs you, since {reason}"))
        }
        (RiskLevel::High, Some(Gap::Minor(reason))) => {
            Some(format!("high risk needs you, since {reason}"))
        }
        _ => None,
    }
}
