//! The order of automatic answers: rules and screen, then precedents, then the judge.

use std::{fmt, ops::ControlFlow, path::Path, sync::Arc, time::Duration};

use approval_core::{
    Answer, AnswerFuture, Answerer, Decider, Decision, FailureKind, Outcome, Question, Remarks,
    Request, Review, ReviewResult, ReviewScope, Session, State,
};
use command_screen::{Finding, ScreenLevel, Surroundings, screen_tool_name};
use model_providers::Model;
use parking_lot::Mutex;

use crate::{
    case::{Case, add_readable_directories},
    checks::{Check, Preview, check_case, screen_with_nested_commands},
    coverage::{self, Covering},
    judge::{Judge, Progress},
    models::Models,
    recording::{
        ReviewGuard, apply_decision, apply_finding, record_scope, refer_request, to_failure,
        trace_log_error,
    },
    runtime::{LazyRuntime, run_blocking},
    settings::{Current, NoJudge, Settings},
};

/// How often a review in progress reads the settings. No event reports a change to them.
const SETTINGS_POLL_INTERVAL: Duration = Duration::from_millis(500);

const NO_ACTION: &str = "the request does not say what would run";

type SettingsSource = Box<dyn Fn(Option<&Path>) -> Current + Send + Sync>;

/// Answers what the user's rules, the screen, a precedent or the judge can, and passes on the rest.
///
/// It never fails a request: whatever goes wrong is logged, and the next answerer is asked. It works
/// under any executor. Inside a Tokio runtime, that needs timers, and I/O for a provider over HTTP.
/// Outside one, the first review starts a thread with a runtime of its own.
pub struct Guardian {
    source: SettingsSource,
    surroundings: Arc<Surroundings>,
    models: Models,
    runtime: LazyRuntime,
    on_review_start: Box<dyn Fn() + Send + Sync>,
    /// The settings under which the judge was last tried. New ones may have fixed its failures.
    last_tried: Mutex<Option<Arc<Settings>>>,
    preview: Mutex<Option<Preview>>,
}

impl fmt::Debug for Guardian {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guardian").field("surroundings", &self.surroundings).finish_non_exhaustive()
    }
}

impl Guardian {
    /// A guardian that asks `source` for its settings as a request starts, and during and after a review.
    pub fn new(
        source: impl Fn() -> Current + Send + Sync + 'static,
        surroundings: Surroundings,
    ) -> Self {
        Self::for_workspaces(move |_| source(), surroundings)
    }

    /// The same as [`new`](Self::new), with settings for each workspace. `source` gets the
    /// workspace of the request's action or session, or `None` outside a request.
    pub fn for_workspaces(
        source: impl Fn(Option<&Path>) -> Current + Send + Sync + 'static,
        surroundings: Surroundings,
    ) -> Self {
        Self {
            source: Box::new(source),
            surroundings: Arc::new(surroundings),
            models: Models::default(),
            runtime: LazyRuntime::default(),
            on_review_start: Box::new(|| {}),
            last_tried: Mutex::default(),
            preview: Mutex::default(),
        }
    }

    /// A guardian whose settings never change.
    pub fn fixed(settings: Settings, surroundings: Surroundings) -> Self {
        let current = Current::from(settings);
        Self::new(move || current.clone(), surroundings)
    }

    /// Says how to read an environment variable. Only the chosen provider's key is ever asked for.
    #[must_use]
    pub fn with_environment(
        mut self,
        get_variable: impl Fn(&str) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.models.environment = Some(Box::new(get_variable));
        self
    }

    /// Calls `callback` before each review, in the context of the Tokio runtime that runs it.
    #[must_use]
    pub fn on_review_start(self, callback: impl Fn() + Send + Sync + 'static) -> Self {
        Self { on_review_start: Box::new(callback), ..self }
    }

    /// Supplies the model of `judgeProvider: session`, at any time. Until then that means no judge.
    pub fn lend_model(&self, model: Arc<dyn Model>) {
        *self.models.lent.lock() = Some(model);
    }

    /// The same as [`lend_model`](Self::lend_model), but `factory` runs only once the model is needed.
    pub fn lend_model_with(
        &self,
        factory: impl FnOnce() -> Option<Arc<dyn Model>> + Send + 'static,
    ) {
        *self.models.factory.lock() = Some(Box::new(factory));
    }

    /// The finding that rejects `request` or reserves it for the person, if a `deny` or `ask` rule
    /// or one of Countersign's own paths causes one. It logs nothing and calls no model.
    pub fn find_restriction(&self, request: &Request) -> Option<Finding> {
        let Current { settings, .. } =
            (self.source)(request.action.as_ref().map(|action| &*action.workspace));
        let auto = &settings.auto_approval;
        let Some(action) = &request.action else {
            return screen_tool_name(&request.tool_name, &auto.rules);
        };
        let action = add_readable_directories(action, &settings);
        let find_at_level = |level| {
            let (tool_name, surroundings) = (&request.tool_name, &self.surroundings);
            let finding = screen_with_nested_commands(
                tool_name,
                &action,
                &auto.rules,
                level,
                None,
                surroundings,
            );
            matches!(finding, Finding::Deny { .. } | Finding::Person { .. }).then_some(finding)
        };
        // The screen's proof may scan many files, and can only clear a rule that is in doubt.
        match find_at_level(ScreenLevel::Off)? {
            Finding::Person { .. } if auto.screen != ScreenLevel::Off => find_at_level(auto.screen),
            finding => Some(finding),
        }
    }

    /// What the rules and the screen say of `request`, whatever the switches. It logs nothing. If
    /// the same request is made at once, the screen does not run again.
    pub fn preview_request(&self, session: &Session, request: &Request) -> Option<Finding> {
        let Current { settings, .. } = (self.source)(get_workspace(session, request));
        let Some(case) = Case::new(session, request, &settings, &self.surroundings) else {
            return screen_tool_name(&request.tool_name, &settings.auto_approval.rules);
        };
        let preview = Preview::new(&case);
        Some(self.preview.lock().insert(preview).finding.clone())
    }

    /// Whether `request` could run edits that a precedent granted and no review has seen. A host that
    /// would run it with no approval must then make a request for it. It logs nothing and calls no model.
    pub fn needs_edit_review(&self, session: &Session, request: &Request) -> bool {
        let needs_review = |action| {
            coverage::needs_edit_review(session, &request.tool_name, action, &self.surroundings)
        };
        request.action.as_ref().is_some_and(needs_review)
    }

    /// The judge's model under the present settings, or why there is no judge. It calls nothing.
    pub fn judge_name(&self) -> Result<String, NoJudge> {
        Ok(self.models.select_model(&*self.get_trusted_settings(None)?)?.0)
    }

    /// The model that the present settings select. Lend it to other guardians to share its connections.
    pub fn judge_model(&self) -> Result<Arc<dyn Model>, NoJudge> {
        Ok(self.models.select_model(&*self.get_trusted_settings(None)?)?.1)
    }

    /// Has the judge alone review `request`, whatever the rules, the screen and the switches say.
    /// It logs nothing and grants nothing: it is for trying a judge out.
    pub async fn review(&self, session: &Session, request: &Request) -> Result<Review, NoJudge> {
        let settings = self.get_trusted_settings(get_workspace(session, request))?;
        let (name, model) = self.models.select_model(&settings)?;
        let mut progress = Progress::new("trial".into(), name);
        let Some(case) = Case::new(session, request, &settings, &self.surroundings) else {
            return Ok(progress.to_review(to_failure(FailureKind::TooLarge, NO_ACTION)));
        };
        let judge =
            Judge { case: &case, model: &*model, question: None, uses_circuit_breaker: false };
        let result = self.runtime.run_task(judge.review(&mut progress)).await;
        Ok(progress.to_review(
            result.unwrap_or_else(|error| to_failure(FailureKind::Provider, &error.to_string())),
        ))
    }

    fn get_trusted_settings(&self, workspace: Option<&Path>) -> Result<Arc<Settings>, NoJudge> {
        let Current { settings, problem } = (self.source)(workspace);
        problem.map_or(Ok(settings), |problem| Err(NoJudge::Broken(problem)))
    }

    async fn answer_question(&self, question: &Question<'_>) -> Answer {
        let workspace = get_workspace(question.session(), question.request());
        let current = (self.source)(workspace);
        let (case, reason) = match self.answer_without_model(question, &current).await {
            ControlFlow::Break(answer) => return answer,
            ControlFlow::Continue(unanswered) => unanswered,
        };
        let (name, model) = match self.models.select_model(&current.settings) {
            Ok(judge) => judge,
            // These are no faults, and a host that wants to mention them does so once.
            Err(NoJudge::Unwanted | NoJudge::NotLent) => {
                return refer_request(question, reason, None);
            }
            Err(error) => return refer_request(question, format!("{reason}; {error}"), None),
        };
        if question.session().with_state(State::last_lost_message).is_some() {
            let reason = "one of your messages is missing from this session's log, so the judge cannot decide; \
                          a new session restores it";
            return refer_request(question, reason, None);
        }
        let rationale =
            match self.runtime.run_task(self.run_review(question, &case, name, &*model)).await {
                Ok(Some(rationale)) => rationale,
                Ok(None) => return Answer::Pass,
                Err(error) => {
                    return refer_request(
                        question,
                        format!("cannot start the judge's runtime: {error}"),
                        None,
                    );
                }
            };
        let latest = (self.source)(workspace);
        if latest == current {
            let grant = Decision::new(Outcome::AllowedOnce, Decider::Judge).because(rationale);
            return apply_decision(question, &current, grant);
        }
        // The verdict was reached under settings that no longer hold, so only a rejection may follow.
        let problem =
            find_blocker(question, &latest).unwrap_or("the settings changed during the review");
        let latest =
            Current { problem: Some(problem.to_owned()), settings: latest.settings.clone() };
        self.answer_without_model(question, &latest).await.break_value().unwrap_or(Answer::Pass)
    }

    /// Breaks with the answer of the switches, the rules, the screen or a precedent. Otherwise
    /// continues with the reason why the judge is next.
    async fn answer_without_model(
        &self,
        question: &Question<'_>,
        current: &Current,
    ) -> ControlFlow<Answer, (Arc<Case>, String)> {
        let (request, blocker) = (question.request(), find_blocker(question, current));
        let auto = &current.settings.auto_approval;
        if let Some(reason) = blocker.filter(|_| auto.rules.deny.is_empty()) {
            return ControlFlow::Break(refer_request(question, reason, None));
        }
        let Some(case) =
            Case::new(question.session(), request, &current.settings, &self.surroundings)
        else {
            let finding = screen_tool_name(&request.tool_name, &auto.rules);
            let finding =
                finding.unwrap_or(Finding::Person { reason: NO_ACTION.into(), rule: None });
            return ControlFlow::Break(apply_finding(question, current, &finding, blocker));
        };
        let (checked_case, is_blocked) = (case.clone(), blocker.is_some());
        let preview = self.preview.lock().take();
        ControlFlow::Break(
            match run_blocking(move || check_case(&checked_case, is_blocked, preview)).await {
                None => {
                    refer_request(question, "the screen failed; please report this as a bug", None)
                }
                Some(Check::Finding(Finding::Pass { reason })) if !is_blocked => {
                    return ControlFlow::Continue((case, reason));
                }
                Some(Check::Finding(finding)) => {
                    apply_finding(question, current, &finding, blocker)
                }
                Some(Check::Precedent(Covering { review_id, created_files })) => {
                    let scope = ReviewScope {
                        created: created_files,
                        ..ReviewScope::new(question.id().clone())
                    };
                    let grant = Decision::new(Outcome::AllowedOnce, Decider::Precedent)
                        .because("an earlier review covers it");
                    let grant = Decision { precedent: Some(review_id), ..grant };
                    if record_scope(question, scope) {
                        apply_decision(question, current, grant)
                    } else {
                        Answer::Pass
                    }
                }
            },
        )
    }

    /// Runs and logs a review. Returns its rationale if it allows the action and is in the log.
    async fn run_review(
        &self,
        question: &Question<'_>,
        case: &Arc<Case>,
        name: String,
        model: &dyn Model,
    ) -> Option<String> {
        (self.on_review_start)();
        question.start_review(&name).inspect_err(trace_log_error).ok()?;
        let last_tried = self.last_tried.lock().replace(case.settings.clone());
        let uses_circuit_breaker = last_tried.is_none_or(|last| last == case.settings);
        let judge = Judge { case, model, question: Some(question), uses_circuit_breaker };
        let progress = Progress::new(question.id().clone(), name);
        let mut guard = ReviewGuard { question, progress, is_finished: false };
        let switched_off =
            || to_failure(FailureKind::Interrupted, "Auto was switched off during the review");
        let result = tokio::select! {
            biased;
            () = question.handed_over() => switched_off(),
            result = judge.review(&mut guard.progress) => result,
            () = self.wait_until_disabled(&case.action.workspace) => switched_off(),
        };
        guard.is_finished = true;
        let review = guard.progress.to_review(result);
        let rationale = review.allows().then(|| review.explanation());
        question.record_review(review).inspect_err(trace_log_error).ok()?;
        let is_logged = record_scope(question, guard.progress.scope.clone());
        rationale.filter(|_| is_logged)
    }

    /// Tells the person of the edits that the request may run, unless the judge has just seen them.
    async fn report_unreviewed_edits(&self, question: &Question<'_>) {
        let Remarks { review, referral } = question.remarks();
        let (session, request) = (question.session().clone(), question.request());
        let has_verdict =
            review.is_some_and(|review| matches!(review.result, ReviewResult::Judged { .. }));
        if has_verdict || session.with_state(State::last_precedent_edit).is_none() {
            return;
        }
        let Some(action) = request.action.clone() else { return };
        let (tool_name, surroundings) = (request.tool_name.clone(), self.surroundings.clone());
        let find_paths = move || {
            coverage::needs_edit_review(&session, &tool_name, &action, &surroundings)
                .then(|| coverage::format_unreviewed_paths(&session, &action.workspace))
        };
        if let Some(paths) = run_blocking(find_paths).await.flatten() {
            let (earlier, rule) = referral
                .map(|referral| (referral.reason + "; ", referral.rule))
                .unwrap_or_default();
            refer_request(
                question,
                format!("{earlier}no review has seen the latest edits to {paths}"),
                rule,
            );
        }
    }

    /// Completes once the settings switch Auto off, so that the person need not wait for a slow judge.
    async fn wait_until_disabled(&self, workspace: &Path) {
        loop {
            tokio::time::sleep(SETTINGS_POLL_INTERVAL).await;
            if !(self.source)(Some(workspace)).settings.auto_approval.enabled {
                return;
            }
        }
    }
}

impl Answerer for Guardian {
    fn answer<'a>(&'a self, question: &'a Question<'a>) -> AnswerFuture<'a> {
        Box::pin(async move {
            let answer = self.answer_question(question).await;
            if answer == Answer::Pass {
                self.report_unreviewed_edits(question).await;
            }
            Ok(answer)
        })
    }
}

fn get_workspace<'a>(session: &'a Session, request: &'a Request) -> Option<&'a Path> {
    request.action.as_ref().map(|action| &*action.workspace).or(session.header().cwd.as_deref())
}

/// Why nothing automatic may grant this request, if that is so.
fn find_blocker<'a>(question: &'a Question<'_>, current: &'a Current) -> Option<&'a str> {
    current.problem.as_deref().or(question.person_only()).or(current.find_auto_approval_blocker())
}
