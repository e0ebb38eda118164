//! The precedents in force and the unreviewed edits, folded from a session's events.

use std::{
    collections::{BTreeSet, VecDeque},
    path::PathBuf,
};

use approval_core::{
    Action, Asked, CallId, Decided, Decider, Event, Header, Operation, Outcome, Payload,
    PrecedentClass, Projection, RequestId, Review, ReviewResult, ReviewScope, RiskLevel, Saved,
    Seq, Source,
};
use serde::{Deserialize, Serialize};

use crate::{
    classification::Classification,
    effects::{Effects, may_run_code},
    fingerprint::hash_text,
    unreviewed::{UnreviewedEdit, append_edit},
};

/// Maximum number of precedents, of requests left at the host's prompt, and of calls whose result
/// is awaited. The oldest is dropped.
const MAX_ENTRIES: usize = 64;
/// The tool under which a host logs the start of a subagent that has its own log. Behind hooks, a
/// subagent's calls are in its parent's log.
const SUBAGENT_TOOL: &str = "subagent";
/// Maximum number of created files that are remembered. Edits of further ones are reviewed.
const MAX_CREATED_FILES: usize = 4096;

/// The precedents of one session. Get it with [`Session::project`](approval_core::Session::project).
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Precedents {
    /// Events before this one were copied from a parent, and set no precedent here.
    seed_length: u64,
    /// Whether this session is a subagent or has one in the background. The other side would run its
    /// edits, and has a log of its own.
    shares_workspace: bool,
    precedents: VecDeque<Precedent>,
    /// The last event that ended all precedents, and the last that ended those for edits and commits.
    all_ended_at: Option<Seq>,
    edits_ended_at: Option<Seq>,
    pending: Vec<TrackedRequest>,
    /// Requests that were left to the host's own prompt.
    handed_over: VecDeque<TrackedRequest>,
    /// Calls whose result will bring outside content.
    outside_calls: VecDeque<CallId>,
    unreviewed_edits: Vec<UnreviewedEdit>,
    created_files: BTreeSet<PathBuf>,
    has_background_command: bool,
    host_mode: Option<String>,
    context_hash: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Precedent {
    /// The request that was reviewed.
    id: RequestId,
    class: PrecedentClass,
    settings: String,
    workspace_state: Option<String>,
    workspace: PathBuf,
    leaves_sandbox: bool,
}

#[derive(Debug, Serialize, Deserialize)]
struct TrackedRequest {
    id: RequestId,
    /// When its evidence was gathered.
    started_at: Seq,
    workspace: PathBuf,
    leaves_sandbox: bool,
    may_run_code: bool,
    effects: Effects,
    edit: Option<UnreviewedEdit>,
    /// Whether its review allowed it at low risk, and set a precedent.
    has_precedent_verdict: bool,
    scope: ReviewScope,
}

impl Precedents {
    /// The review whose precedent covers `action`, if every class in `classification` has one.
    ///
    /// `settings` and `workspace_state` are the present values of a [`PrecedentScope`](approval_core::PrecedentScope)'s fields.
    pub fn find_precedent(
        &self,
        action: &Action,
        classification: &Classification,
        settings: &str,
        workspace_state: Option<&str>,
    ) -> Option<&RequestId> {
        let classes = self.list_classes(classification);
        if classification.can_run_code && !self.unreviewed_edits.is_empty() {
            return None;
        }
        // A command that is being decided would run this edit without its review having seen it.
        let has_pending_run = self.pending.iter().any(|request| request.may_run_code);
        if has_pending_run && matches!(action.operation, Operation::Edit { .. }) {
            return None;
        }
        let find_for_class = |class: &PrecedentClass| {
            self.precedents.iter().find(|precedent| {
                precedent.class == *class
                    && precedent.settings == settings
                    && precedent.workspace == action.workspace
                    && (precedent.leaves_sandbox || !action.leaves_sandbox)
                    && (!is_run(class)
                        || workspace_state.is_some()
                            && precedent.workspace_state.as_deref() == workspace_state)
            })
        };
        let found = classes.iter().map(find_for_class).collect::<Option<Vec<_>>>()?;
        found.last().map(|precedent| &precedent.id)
    }

    /// Whether each class of `classification` has a precedent. If not, hashing the workspace for
    /// [`find_precedent`](Self::find_precedent) is pointless.
    pub fn has_candidates(&self, classification: &Classification) -> bool {
        let has_precedent = |class: &PrecedentClass| {
            self.precedents.iter().any(|precedent| precedent.class == *class)
        };
        classification.classes.iter().all(has_precedent)
    }

    /// The classes of `classification` in this session: none if it changes a file that the session
    /// did not create and git cannot restore, or is an edit that another agent could run.
    pub fn list_classes<'a>(&self, classification: &'a Classification) -> &'a [PrecedentClass] {
        let is_recoverable =
            classification.unrecoverable_files.iter().all(|path| self.created_files.contains(path));
        let is_shared_edit =
            self.shares_workspace && classification.classes.contains(&PrecedentClass::Edit);
        if is_recoverable && !is_shared_edit { &classification.classes } else { &[] }
    }

    /// The edits that no review has seen, oldest first.
    pub fn unreviewed_edits(&self) -> &[UnreviewedEdit] {
        &self.unreviewed_edits
    }

    /// Whether a precedent granted an edit that no review has seen.
    pub fn has_unreviewed_precedent_edit(&self) -> bool {
        self.unreviewed_edits.iter().any(|edit| edit.is_by_precedent)
    }

    /// Whether the agent has started a background command, which may still be running.
    pub fn has_background_command(&self) -> bool {
        self.has_background_command
    }

    fn end_all(&mut self, seq: Seq) {
        self.precedents.clear();
        self.all_ended_at = Some(seq);
    }

    fn end_edits(&mut self, seq: Seq) {
        self.precedents.retain(|precedent| !is_edit_or_commit(&precedent.class));
        self.edits_ended_at = Some(seq);
    }

    fn end_runs(&mut self) {
        self.precedents.retain(|precedent| !is_run(&precedent.class));
    }

    fn apply_effects(&mut self, effects: Effects, seq: Seq) {
        self.has_background_command |= effects.runs_in_background;
        if effects.ends_edit_precedents() {
            self.end_edits(seq);
        }
    }

    /// Outside content enters when the result arrives, which may be after a later review.
    fn await_result(&mut self, effects: Effects, call_id: Option<&CallId>) {
        if let Some(call_id) = call_id.filter(|_| effects.returns_outside_content) {
            push_bounded(&mut self.outside_calls, call_id.clone());
        }
    }

    fn apply_mode(&mut self, mode: Option<&String>, seq: Seq) {
        if mode.is_some() && self.host_mode.as_ref() != mode {
            self.host_mode = mode.cloned();
            self.end_all(seq);
        }
    }

    fn apply_asked(&mut self, asked: &Asked, seq: Seq) {
        let action = asked.action.as_ref();
        self.apply_mode(action.and_then(|action| action.mode.as_ref()), seq);
        let effects = Effects::of_action(&asked.tool_name, action);
        self.await_result(effects, asked.call_id.as_ref());
        self.pending.push(TrackedRequest {
            id: asked.id.clone(),
            started_at: seq,
            workspace: action.map(|action| action.workspace.clone()).unwrap_or_default(),
            leaves_sandbox: action.is_some_and(|action| action.leaves_sandbox),
            may_run_code: action.is_none_or(|action| may_run_code(&asked.tool_name, action)),
            effects,
            edit: action.and_then(|action| UnreviewedEdit::from_action(action, seq)),
            has_precedent_verdict: false,
            scope: ReviewScope::new(asked.id.clone()),
        });
    }

    fn find_pending(&mut self, id: &RequestId) -> Option<&mut TrackedRequest> {
        self.pending.iter_mut().find(|request| request.id == *id)
    }

    fn apply_review(&mut self, review: &Review, seq: Seq) {
        if !review.allows() {
            self.end_all(seq);
        }
        let sets_precedent = matches!(&review.result, ReviewResult::Judged { verdict, .. }
            if verdict.precedent && verdict.risk_level == RiskLevel::Low);
        if let Some(request) = self.find_pending(&review.id) {
            request.has_precedent_verdict = sets_precedent && review.allows();
        }
    }

    fn apply_decided(&mut self, decided: &Decided, seq: Seq) {
        let is_by_person = matches!(decided.by, Some(Decider::Human | Decider::Approver) | None);
        // The person may have rejected it at the host's own prompt, which need not tell us.
        let is_unanswered = matches!(decided.outcome, Outcome::Unavailable | Outcome::Cancelled);
        if is_unanswered
            || decided.feedback.is_some()
            || (is_by_person && decided.outcome == Outcome::Rejected)
        {
            self.end_all(seq);
        }
        let Some(index) = self.pending.iter().position(|request| request.id == decided.id) else {
            return;
        };
        let mut request = self.pending.remove(index);
        let edit = request.edit.take();
        if decided.outcome == Outcome::Rejected {
            return;
        }
        if edit.is_some() {
            self.end_runs();
        }
        if decided.by == Some(Decider::Judge) {
            self.set_precedents(&request);
        }
        self.apply_effects(request.effects, seq);
        if is_unanswered {
            return push_bounded(&mut self.handed_over, request);
        }
        self.mark_edits_reviewed(request.scope.edits_through);
        if self.created_files.len() < MAX_CREATED_FILES && seq.0 >= self.seed_length {
            self.created_files.extend(request.scope.created);
        }
        if let Some(edit) = edit.filter(|_| !is_by_person && decided.by != Some(Decider::Judge)) {
            let is_by_precedent = decided.by == Some(Decider::Precedent);
            append_edit(
                &mut self.unreviewed_edits,
                UnreviewedEdit { seq, is_by_precedent, ..edit },
            );
        }
    }

    fn set_precedents(&mut self, request: &TrackedRequest) {
        let (Some(scope), true) = (&request.scope.precedent, request.has_precedent_verdict) else {
            return;
        };
        // What happened during the review ends the precedent that it would set.
        if request.started_at.0 < self.seed_length || self.all_ended_at > Some(request.started_at) {
            return;
        }
        self.precedents.retain(|precedent| {
            precedent.settings == scope.settings && !scope.classes.contains(&precedent.class)
        });
        let have_edits_ended = self.edits_ended_at > Some(request.started_at);
        for class in
            scope.classes.iter().filter(|class| !(have_edits_ended && is_edit_or_commit(class)))
        {
            let precedent = Precedent {
                id: request.id.clone(),
                class: class.clone(),
                settings: scope.settings.clone(),
                workspace_state: scope.workspace_state.clone(),
                workspace: request.workspace.clone(),
                leaves_sandbox: request.leaves_sandbox,
            };
            push_bounded(&mut self.precedents, precedent);
        }
    }

    fn mark_edits_reviewed(&mut self, through: Option<Seq>) {
        self.unreviewed_edits.retain(|edit| Some(edit.seq) > through);
    }
}

impl Projection for Precedents {
    fn new(header: &Header) -> Self {
        let seed_length = header.seed_length.unwrap_or(0);
        Self { seed_length, shares_workspace: header.delegation_depth > 0, ..Self::default() }
    }

    fn apply(&mut self, event: &Event) {
        let seq = event.seq;
        self.shares_workspace |= is_background_subagent_call(&event.payload);
        match &event.payload {
            Payload::UserMessage(message) | Payload::SteeringMessage(message) => {
                match message.source {
                    Source::User | Source::Agent | Source::Replay => self.end_all(seq),
                    Source::Other => self.end_edits(seq),
                    Source::Plugin { .. } => {}
                }
            }
            Payload::UserAnswer(_)
            | Payload::MessageLost(_)
            | Payload::PolicySwitch(_)
            | Payload::SandboxSwitch(_)
            | Payload::AutoSwitch(_)
            | Payload::PresetChoice(_) => self.end_all(seq),
            Payload::RequestContext(context) => {
                let hash =
                    Some(hash_text(&format!("{} {}", context.default_policy, context.settings)));
                if self.context_hash != hash {
                    self.context_hash = hash;
                    self.end_all(seq);
                }
            }
            Payload::ToolCall(call) => {
                let effects = Effects::of_tool_call(call);
                self.apply_effects(effects, seq);
                self.await_result(effects, Some(&call.call_id));
            }
            Payload::ToolResult(result) if self.outside_calls.contains(&result.call_id) => {
                self.outside_calls.retain(|call_id| *call_id != result.call_id);
                self.end_edits(seq);
            }
            Payload::Observed(observed) => {
                self.apply_mode(observed.mode.as_ref(), seq);
                let action = observed.action.as_ref();
                let effects = Effects::of_action(&observed.tool_name, action);
                self.apply_effects(effects, seq);
                self.await_result(effects, observed.call_id.as_ref());
                if let Some(edit) =
                    action.and_then(|action| UnreviewedEdit::from_action(action, seq))
                {
                    self.end_runs();
                    append_edit(&mut self.unreviewed_edits, edit);
                }
            }
            Payload::Asked(asked) => self.apply_asked(asked, seq),
            Payload::ReviewStart(start) => {
                if let Some(request) = self.find_pending(&start.id) {
                    request.started_at = seq;
                }
            }
            Payload::Review(review) => self.apply_review(review, seq),
            Payload::ReviewScope(scope) => {
                if let Some(request) = self.find_pending(&scope.id) {
                    request.scope = scope.clone();
                }
            }
            Payload::Decided(decided) => self.apply_decided(decided, seq),
            Payload::Answered(answered) => {
                let is_approved = answered.outcome == Outcome::AllowedOnce;
                if !is_approved || answered.feedback.is_some() {
                    self.end_all(seq);
                }
                let index = self.handed_over.iter().position(|request| request.id == answered.id);
                if let Some(request) =
                    index.and_then(|index| self.handed_over.remove(index)).filter(|_| is_approved)
                {
                    self.mark_edits_reviewed(request.scope.edits_through);
                    self.apply_effects(request.effects, seq);
                }
            }
            _ => {}
        }
    }

    fn saved_as(&mut self) -> Option<(&'static str, &mut dyn Saved)> {
        Some((concat!("precedents-", env!("CARGO_PKG_VERSION")), self))
    }
}

fn is_background_subagent_call(payload: &Payload) -> bool {
    let (tool_name, action) = match payload {
        Payload::Asked(asked) => (&asked.tool_name, &asked.action),
        Payload::Observed(observed) => (&observed.tool_name, &observed.action),
        _ => return false,
    };
    tool_name == SUBAGENT_TOOL && action.as_ref().is_some_and(|action| action.runs_in_background)
}

fn is_run(class: &PrecedentClass) -> bool {
    matches!(class, PrecedentClass::Run { .. })
}

fn is_edit_or_commit(class: &PrecedentClass) -> bool {
    matches!(class, PrecedentClass::Edit | PrecedentClass::Commit)
}

fn push_bounded<T>(entries: &mut VecDeque<T>, entry: T) {
    if entries.len() == MAX_ENTRIES {
        entries.pop_front();
    }
    entries.push_back(entry);
}
