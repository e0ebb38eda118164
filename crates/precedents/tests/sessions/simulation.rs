//! Logs what the guardian would, and states the rules again by scanning the history backwards.

use approval_core::*;
use precedents::Precedents;
use serde_json::json;

use crate::steps::{Class, Interruption, Response, Step, WORKSPACE};

/// What happened, for the second statement of the rules.
#[derive(Debug, Clone, PartialEq, Eq)]
enum Fact {
    PrecedentSet(Class, RequestId),
    Interrupted(Interruption),
}

pub struct Simulation {
    header: Header,
    pub fold: Precedents,
    next_seq: u64,
    pub settings: u32,
    pub workspace_state: u32,
    history: Vec<Fact>,
    /// For each edit that nobody has seen, whether a precedent granted it.
    pub unseen_edits: Vec<bool>,
}

impl Simulation {
    pub fn new(seed_length: u64) -> Self {
        let header =
            Header { seed_length: Some(seed_length), ..Header::new("test".into(), Timestamp(0)) };
        let fold = Precedents::new(&header);
        Self {
            header,
            fold,
            next_seq: 0,
            settings: 0,
            workspace_state: 0,
            history: Vec::new(),
            unseen_edits: Vec::new(),
        }
    }

    pub fn append_event(&mut self, payload: Payload) {
        self.fold.apply(&Event { seq: Seq(self.next_seq), time: Timestamp(0), payload });
        self.next_seq += 1;
    }

    pub fn append_asked(&mut self, action: Action) -> RequestId {
        let id = RequestId::from(format!("request-{}", self.next_seq));
        self.append_event(Payload::Asked(Asked {
            id: id.clone(),
            tool_name: "tool".into(),
            call_id: None,
            reason: None,
            action: Some(action),
        }));
        id
    }

    pub fn append_decided(&mut self, id: &RequestId, outcome: Outcome, by: Decider) {
        self.append_event(Payload::Decided(Decision::new(outcome, by).of(id.clone())));
    }

    pub fn append_observed(&mut self, action: Action, mode: Option<String>) {
        self.append_event(Payload::Observed(Observed {
            tool_name: "tool".into(),
            call_id: None,
            action: Some(action),
            mode,
        }));
    }

    pub fn apply_interruption(&mut self, interruption: Interruption) {
        self.history.push(Fact::Interrupted(interruption));
        let unique = self.next_seq.to_string();
        match interruption {
            Interruption::Message => {
                self.append_event(Payload::UserMessage(UserMessage::new(Source::User, "Go on.")))
            }
            Interruption::LostMessage => {
                self.append_event(Payload::MessageLost(MessageLost { reason: unique }))
            }
            Interruption::AutoSwitch => {
                self.append_event(Payload::AutoSwitch(AutoSwitch { auto: AutoApproval::On }))
            }
            Interruption::HostMode => {
                self.append_observed(Action::shell("ls", WORKSPACE), Some(unique))
            }
            Interruption::Context => {
                let context = RequestContext {
                    settings: json!(unique),
                    default_policy: ApprovalPolicy::Ask,
                    ..RequestContext::default()
                };
                self.append_event(Payload::RequestContext(context));
            }
            Interruption::RejectionByPerson => {
                let id = self.append_asked(Action::shell("rm a", WORKSPACE));
                self.append_decided(&id, Outcome::Rejected, Decider::Human);
            }
            Interruption::WebSearch => {
                self.append_observed(
                    Action {
                        category: Some(ToolCategory::WebSearch),
                        ..Action::new(Operation::Other, WORKSPACE)
                    },
                    None,
                );
            }
            Interruption::FetchCall => {
                let arguments = json!({"command": "curl example.com"}).to_string();
                self.append_event(Payload::ToolCall(ToolCall {
                    call_id: unique.into(),
                    name: "bash".into(),
                    arguments,
                }));
            }
            Interruption::Background => {
                self.append_observed(Action::shell("npm run watch &", WORKSPACE), None)
            }
            Interruption::HostEdit => {
                self.append_observed(Class::Edit.to_action(), None);
                self.workspace_state += 1;
                self.unseen_edits.push(false);
            }
            Interruption::WorkspaceChange => self.workspace_state += 1,
            Interruption::SettingsChange => self.settings += 1,
            Interruption::Harmless => {
                let id = self.append_asked(Action::shell("rm b", WORKSPACE));
                self.append_decided(&id, Outcome::Rejected, Decider::Rule);
                self.append_event(Payload::ToolResult(ToolResult {
                    call_id: "local".into(),
                    content: Vec::new(),
                    is_error: false,
                }));
            }
        }
    }

    pub fn find_precedent(&self, class: Class, action: &Action) -> Option<RequestId> {
        let (settings, state) = (self.settings.to_string(), self.workspace_state.to_string());
        let classification = class.to_classification();
        let found = self.fold.find_precedent(action, &classification, &settings, Some(&state));
        assert!(found.is_none() || self.fold.has_candidates(&classification));
        found.cloned()
    }

    /// The last review of this class that set a precedent, unless anything since has ended it.
    pub fn find_expected_precedent(&self, class: Class) -> Option<RequestId> {
        if class.can_run_code() && !self.unseen_edits.is_empty() {
            return None;
        }
        let in_force = self.history.iter().rev().take_while(|fact| !matches!(fact, Fact::Interrupted(interruption) if interruption.ends_precedent(class)));
        in_force.into_iter().find_map(|fact| match fact {
            Fact::PrecedentSet(set_class, id) if *set_class == class => Some(id.clone()),
            _ => None,
        })
    }

    pub fn apply_request(
        &mut self,
        class: Class,
        response: Response,
        interruption: Option<Interruption>,
    ) {
        let id = self.append_asked(class.to_action());
        let mut is_run = true;
        if self.find_precedent(class, &class.to_action()).is_some() {
            assert!(!class.can_run_code() || self.unseen_edits.is_empty(), "an edit is run unseen");
            self.append_decided(&id, Outcome::AllowedOnce, Decider::Precedent);
            self.unseen_edits.extend((class == Class::Edit).then_some(true));
        } else {
            is_run = self.review_request(&id, class, response, interruption);
        }
        match class {
            Class::Edit if is_run => self.apply_interruption(Interruption::WorkspaceChange),
            Class::RemoteRead if is_run => {
                self.history.push(Fact::Interrupted(Interruption::WebSearch))
            }
            _ => {}
        }
    }

    /// Logs what the guardian would. Returns whether the action runs.
    fn review_request(
        &mut self,
        id: &RequestId,
        class: Class,
        response: Response,
        interruption: Option<Interruption>,
    ) -> bool {
        let is_own = Some(self.next_seq) >= self.header.seed_length;
        self.append_event(Payload::ReviewStart(ReviewStart {
            id: id.clone(),
            model: "model".into(),
        }));
        let shown = if class.can_run_code() { self.fold.unreviewed_edits() } else { &[] };
        let shown_count = shown.len();
        let scope = ReviewScope {
            precedent: Some(PrecedentScope {
                classes: class.to_classification().classes,
                settings: self.settings.to_string(),
                workspace_state: Some(self.workspace_state.to_string()),
            }),
            edits_through: shown.last().map(|edit| edit.seq),
            ..ReviewScope::new(id.clone())
        };
        if response == Response::AllowWithPrecedent && is_own {
            self.history.push(Fact::PrecedentSet(class, id.clone()));
        }
        interruption.into_iter().for_each(|interruption| self.apply_interruption(interruption));

        let is_allow = matches!(
            response,
            Response::AllowWithPrecedent | Response::AllowWithoutKey | Response::AllowAtMediumRisk
        );
        let verdict = Verdict {
            risk_level: if response == Response::AllowAtMediumRisk {
                RiskLevel::Medium
            } else {
                RiskLevel::Low
            },
            user_authorization: Authorization::High,
            outcome: if is_allow { VerdictOutcome::Allow } else { VerdictOutcome::Deny },
            rationale: String::new(),
            precedent: response != Response::AllowWithoutKey,
        };
        let has_verdict = response != Response::FailThenApprove;
        let result = match has_verdict {
            true => ReviewResult::Judged { verdict, overruled: None },
            false => ReviewResult::Failed {
                failure: Failure { kind: FailureKind::Timeout, message: String::new() },
            },
        };
        let (model, tokens) = ("model".into(), Tokens::default());
        self.append_event(Payload::Review(Review {
            id: id.clone(),
            result,
            steps: 1,
            model,
            duration_ms: 0,
            tokens,
            lookups: Vec::new(),
        }));
        if has_verdict {
            self.append_event(Payload::ReviewScope(scope));
        }
        let is_rejected =
            matches!(response, Response::DenyThenReject | Response::DenyThenRejectAtHost);
        let outcome = if is_rejected { Outcome::Rejected } else { Outcome::AllowedOnce };
        if matches!(response, Response::DenyThenApproveAtHost | Response::DenyThenRejectAtHost) {
            self.append_decided(id, Outcome::Unavailable, Decider::Host);
            let responder = Responder { via: Channel::Terminal, name: None };
            self.append_event(Payload::Answered(Answered {
                id: id.clone(),
                outcome,
                responder,
                feedback: None,
            }));
        } else {
            self.append_decided(
                id,
                outcome,
                if is_allow { Decider::Judge } else { Decider::Human },
            );
        }
        self.history
            .extend((!is_allow).then_some(Fact::Interrupted(Interruption::RejectionByPerson)));
        if has_verdict && !is_rejected {
            self.unseen_edits.drain(..shown_count);
        }
        !is_rejected
    }

    pub fn apply_step(&mut self, step: Step) {
        match step {
            Step::Request(class, response, interruption) => {
                self.apply_request(class, response, interruption)
            }
            Step::Interrupt(interruption) => self.apply_interruption(interruption),
            Step::Restart => {
                let saved = self.fold.saved_as().unwrap().1.save().unwrap();
                self.fold = Precedents::new(&self.header);
                self.fold.restore(&saved).unwrap();
            }
        }
    }
}
