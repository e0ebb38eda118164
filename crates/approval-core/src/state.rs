//! The reducer: folds events into policy state, one at a time, and checks the log's rules as it goes.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    Action, ApprovalPolicy, AutoApproval, Decider, Decision, EndReason, Event, EventKind, Header,
    Operation, Outcome, Payload, RequestContext, RequestId, Restriction, SandboxMode, Seq,
    SwitchSource, TurnEnd, Violation,
    chain::Chain,
    prompt::{self, Cause, Notice},
};

/// Where a setting's value comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// A grant for one call.
    Grant,
    /// A switch made in this session.
    OwnSwitch,
    /// The delegating session.
    Delegation,
    /// A switch among the events copied from the parent.
    Seed,
    /// The configured default.
    Default,
}

/// A setting's value, and where it comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resolved<T> {
    /// The value.
    pub value: T,
    /// Where it comes from.
    pub origin: Origin,
}

/// What a session's log says of each setting. Defaults are never part of it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Overrides {
    /// The approval policy.
    pub approval: Option<ApprovalPolicy>,
    /// The sandbox mode.
    pub sandbox: Option<SandboxMode>,
    /// The Auto switch.
    pub auto: Option<AutoApproval>,
}

/// Whether a request may outlast its turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Strictness {
    /// It may not. Every log that this crate writes is so.
    Strict,
    /// It may, as in dsh's logs: dsh neither withdraws a request at a turn's end nor closes one after a crash.
    Lenient,
}

/// Everything that policy depends on. Its size does not grow with the log.
///
/// It serializes so that a store can cache it; that form is not stable between releases.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    strictness: Strictness,
    seed_length: u64,
    events: u64,
    last_turn: u64,
    turn_open: bool,
    /// How many events there were when the last turn ended.
    settled: u64,
    pending: BTreeSet<RequestId>,
    approval: Chain<ApprovalPolicy>,
    sandbox: Chain<SandboxMode>,
    auto: Chain<AutoApproval>,
    preset: Option<String>,
    /// The marker of the last `request/header`, unless a notice came later.
    marker: Option<ApprovalPolicy>,
    last_notice: Option<ApprovalPolicy>,
    switched_since_header: bool,
    last_user_input: Option<Seq>,
    last_lost_message: Option<Seq>,
    /// Whether the person has written nothing since `last_lost_message`.
    is_last_input_lost: bool,
    /// The pending requests whose operation is an edit.
    pending_edits: BTreeSet<RequestId>,
    last_precedent_edit: Option<Seq>,
    context: Option<Arc<RequestContext>>,
}

impl State {
    /// The state of a session that has no events yet.
    pub fn new(header: &Header, strictness: Strictness) -> Self {
        Self {
            strictness,
            seed_length: header.seed_length.unwrap_or(0),
            events: 0,
            last_turn: 0,
            turn_open: false,
            settled: 0,
            pending: BTreeSet::new(),
            approval: Chain::new(header.approval_policy),
            sandbox: Chain::new(header.sandbox_mode),
            auto: Chain::new(header.auto_approval),
            preset: None,
            marker: None,
            last_notice: None,
            switched_since_header: false,
            last_user_input: None,
            last_lost_message: None,
            is_last_input_lost: false,
            pending_edits: BTreeSet::new(),
            last_precedent_edit: None,
            context: None,
        }
    }

    /// Folds a whole log, strictly.
    pub fn fold<'a>(
        header: &Header,
        events: impl IntoIterator<Item = &'a Event>,
    ) -> Result<Self, Violation> {
        let mut state = Self::new(header, Strictness::Strict);
        events.into_iter().try_for_each(|event| state.apply(event))?;
        state.check_complete()?;
        Ok(state)
    }

    /// Whether [`apply`](Self::apply) looks inside events of this type. A reader may
    /// [`skip`](Self::skip) the others, and unknown types, without decoding them.
    pub const fn reads(kind: EventKind) -> bool {
        !matches!(
            kind,
            EventKind::Observed
                | EventKind::AssistantMessage
                | EventKind::ToolCall
                | EventKind::ToolResult
        )
    }

    /// Counts `count` events from `first` on, of types that the state does not [read](Self::reads).
    pub fn skip(&mut self, first: Seq, count: u64) -> Result<(), Violation> {
        self.check_seq(first)?;
        self.events += count;
        Ok(())
    }

    /// Folds the log's next event. On an error the state is unchanged.
    pub fn apply(&mut self, event: &Event) -> Result<(), Violation> {
        self.check_seq(event.seq)?;
        self.check_payload(&event.payload)?;
        let is_own = event.seq.0 >= self.seed_length;
        self.events += 1;
        if event.payload.is_user_input() {
            self.record_user_input(event);
        }
        match &event.payload {
            Payload::TurnStart(start) => (self.turn_open, self.last_turn) = (true, start.turn),
            Payload::TurnEnd(_) => (self.turn_open, self.settled) = (false, self.events),
            Payload::Asked(asked) => {
                self.pending.insert(asked.id.clone());
                if let Some(Action { operation: Operation::Edit { .. }, .. }) = asked.action {
                    self.pending_edits.insert(asked.id.clone());
                }
            }
            Payload::Decided(decided) => {
                self.pending.remove(&decided.id);
                if self.pending_edits.remove(&decided.id) && decided.by == Some(Decider::Precedent)
                {
                    self.last_precedent_edit = Some(event.seq);
                }
            }
            Payload::PolicySwitch(switch) => {
                self.approval.apply_switch(switch.policy, is_own, get_origin(switch.source));
                self.switched_since_header = is_own && switch.source.is_none();
            }
            Payload::SandboxSwitch(switch) => {
                self.sandbox.apply_switch(switch.mode, is_own, get_origin(switch.source))
            }
            Payload::AutoSwitch(switch) => {
                self.auto.apply_switch(switch.auto, is_own, Origin::OwnSwitch)
            }
            Payload::PresetChoice(choice)
                if is_own || !(self.approval.has_baseline() || self.sandbox.has_baseline()) =>
            {
                self.preset = Some(choice.preset.clone());
            }
            Payload::RequestContext(context) => self.context = Some(Arc::new(context.clone())),
            Payload::RequestHeader(request) => {
                self.marker = request.header.system.as_deref().and_then(prompt::find_last_marker);
                self.switched_since_header = false;
            }
            Payload::UserMessage(message) => {
                if let Some(policy) = prompt::parse_notice(message) {
                    (self.marker, self.last_notice) = (None, Some(policy));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn record_user_input(&mut self, event: &Event) {
        self.last_user_input = Some(event.seq);
        match event.payload {
            Payload::MessageLost(_) => {
                (self.last_lost_message, self.is_last_input_lost) = (Some(event.seq), true);
            }
            Payload::UserMessage(_) | Payload::SteeringMessage(_) => {
                self.is_last_input_lost = false
            }
            _ => {}
        }
    }

    fn check_seq(&self, found: Seq) -> Result<(), Violation> {
        let expected = Seq(self.events);
        if found == expected { Ok(()) } else { Err(Violation::Gap { expected, found }) }
    }

    fn check_payload(&self, payload: &Payload) -> Result<(), Violation> {
        let check_pending = |id: &RequestId| {
            if self.pending.contains(id) { Ok(()) } else { Err(Violation::NotOpen(id.clone())) }
        };
        match payload {
            Payload::TurnStart(_) if self.turn_open => {
                Err(Violation::TurnStillOpen(self.last_turn))
            }
            Payload::TurnEnd(_) if !self.turn_open => {
                Err(Violation::NoOpenTurn(EventKind::TurnEnd.name()))
            }
            Payload::TurnEnd(_) if self.strictness == Strictness::Strict => {
                self.pending.first().map_or(Ok(()), |id| Err(Violation::Undecided(id.clone())))
            }
            Payload::Asked(_) if !self.turn_open => {
                Err(Violation::NoOpenTurn(EventKind::Asked.name()))
            }
            Payload::Asked(asked) if asked.tool_name.is_empty() => Err(Violation::EmptyToolName),
            Payload::Asked(asked) if self.pending.contains(&asked.id) => {
                Err(Violation::AlreadyOpen(asked.id.clone()))
            }
            Payload::Answered(answered) if self.pending.contains(&answered.id) => {
                Err(Violation::AlreadyOpen(answered.id.clone()))
            }
            Payload::Decided(decided) => check_pending(&decided.id),
            Payload::ReviewStart(start) => check_pending(&start.id),
            Payload::Review(review) => check_pending(&review.id),
            Payload::ReviewScope(scope) => check_pending(&scope.id),
            Payload::Referral(referral) => check_pending(&referral.id),
            _ => Ok(()),
        }
    }

    /// Checks what can only be checked at the end of a log: that it holds its whole seed.
    pub fn check_complete(&self) -> Result<(), Violation> {
        if self.seed_length > self.events {
            return Err(Violation::SeedTooLong {
                seed_length: self.seed_length,
                events: self.events,
            });
        }
        Ok(())
    }

    /// How many events have been folded.
    pub fn events(&self) -> u64 {
        self.events
    }

    /// How many events there are up to and including the last `turn/end`.
    pub fn settled_events(&self) -> u64 {
        self.settled
    }

    /// The number of the open turn.
    pub fn open_turn(&self) -> Option<u64> {
        self.turn_open.then_some(self.last_turn)
    }

    /// The number that the next turn gets.
    pub fn next_turn(&self) -> u64 {
        self.last_turn.saturating_add(1)
    }

    /// The requests that are asked and not yet decided.
    pub fn pending(&self) -> &BTreeSet<RequestId> {
        &self.pending
    }

    /// The events that end the open turn: a cancellation of each pending request, then `turn/end`.
    /// Empty if no turn is open.
    pub fn closing_events(&self, reason: EndReason) -> Vec<Payload> {
        let Some(turn) = self.open_turn() else { return Vec::new() };
        let message = if reason == EndReason::Interrupted {
            "the session was interrupted"
        } else {
            "the turn ended"
        };
        let withdrawal = Decision::new(Outcome::Cancelled, Decider::Host).because(message);
        let withdrawals =
            self.pending.iter().map(|id| Payload::Decided(withdrawal.clone().of(id.clone())));
        withdrawals.chain([Payload::TurnEnd(TurnEnd { turn, reason })]).collect()
    }

    /// The seq of the last event that is [input from the person](Payload::is_user_input).
    pub fn last_user_input(&self) -> Option<Seq> {
        self.last_user_input
    }

    /// Whether there is input from the person at `seq` or later.
    pub fn has_user_input_since(&self, seq: Seq) -> bool {
        self.last_user_input >= Some(seq)
    }

    /// The seq of the last `user/lost`.
    pub fn last_lost_message(&self) -> Option<Seq> {
        self.last_lost_message
    }

    /// Whether a message was lost, and the person has written none since.
    pub fn is_last_input_lost(&self) -> bool {
        self.is_last_input_lost
    }

    /// The seq of the last decision that granted an edit by precedent.
    pub fn last_precedent_edit(&self) -> Option<Seq> {
        self.last_precedent_edit
    }

    /// The last `approval/context`.
    pub fn context(&self) -> Option<&RequestContext> {
        self.context.as_deref()
    }

    /// Whether `restriction` is a switch that is in force.
    pub fn has_restriction(&self, restriction: Restriction) -> bool {
        match restriction {
            Restriction::Never => self.overrides().approval == Some(ApprovalPolicy::Never),
            Restriction::AutoOff => self.overrides().auto == Some(AutoApproval::Off),
            Restriction::MessageLost => false,
        }
    }

    /// The session's overrides.
    pub fn overrides(&self) -> Overrides {
        Overrides {
            approval: self.approval.get_override().map(|found| found.value),
            sandbox: self.sandbox.get_override().map(|found| found.value),
            auto: self.auto.get_override().map(|found| found.value),
        }
    }

    /// The effective approval policy: the override, else `default`.
    pub fn resolve_approval(&self, default: ApprovalPolicy) -> Resolved<ApprovalPolicy> {
        self.approval.resolve(default)
    }

    /// The effective sandbox mode: the mode granted for one call, else the override, else `default`.
    pub fn resolve_sandbox(
        &self,
        granted: Option<SandboxMode>,
        default: SandboxMode,
    ) -> Resolved<SandboxMode> {
        granted.map_or_else(
            || self.sandbox.resolve(default),
            |value| Resolved { value, origin: Origin::Grant },
        )
    }

    /// The session's Auto switch, which is on unless it was switched off.
    pub fn resolve_auto(&self) -> Resolved<AutoApproval> {
        self.auto.resolve(AutoApproval::On)
    }

    /// The last preset chosen. A delegated session does not inherit its parent's choice.
    pub fn chosen_preset(&self) -> Option<&str> {
        self.preset.as_deref()
    }

    /// The policy that the model was last told of, by a marker or a notice.
    pub fn told(&self) -> Option<ApprovalPolicy> {
        self.marker.or(self.last_notice)
    }

    /// The notice that is due before the model's next step, if what it was told no longer holds.
    pub fn notice(&self, default: ApprovalPolicy) -> Option<Notice> {
        let Resolved { value: new, origin } = self.resolve_approval(default);
        let old = self.told().filter(|told| *told != new)?;
        let cause = match origin {
            _ if self.switched_since_header => Cause::User,
            Origin::Delegation => Cause::Delegation,
            _ => Cause::Operator,
        };
        Some(Notice { old, new, cause })
    }
}

fn get_origin(source: Option<SwitchSource>) -> Origin {
    match source {
        Some(SwitchSource::Delegation) => Origin::Delegation,
        None => Origin::OwnSwitch,
    }
}
