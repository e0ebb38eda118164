//! Generated trees of sessions, checked after every step against the naive model.

use std::{collections::BTreeMap, sync::Arc};

use approval_core::{testing::Counting, *};
use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};

use crate::{model::Model, support::*};

#[derive(Debug, Clone)]
enum Step {
    Policy(ApprovalPolicy),
    Sandbox(SandboxMode),
    Auto(AutoApproval),
    /// Switches the policy away and straight back.
    ToggleAndRestorePolicy,
    StartOrEndTurn,
    /// Logs a system prompt, with the policy's section or without.
    Prompt(bool),
    /// The moment before a call of the model, when a notice may be due.
    Notice,
    Request(Ending),
    Fork(Index),
    Delegate {
        seeded: bool,
    },
    Restart,
    ChangeDefault(ApprovalPolicy),
}

#[derive(Debug, Clone, Copy)]
enum Ending {
    Answered,
    Dropped,
    TurnEnds,
    Never,
    Crash,
}

fn generate_steps() -> impl Strategy<Value = Vec<(Index, Step)>> {
    use Ending::*;
    let step = prop_oneof![
        2 => select(ApprovalPolicy::ALL).prop_map(Step::Policy),
        1 => select(SandboxMode::ALL).prop_map(Step::Sandbox),
        1 => select(AutoApproval::ALL).prop_map(Step::Auto),
        1 => Just(Step::ToggleAndRestorePolicy),
        4 => Just(Step::StartOrEndTurn),
        3 => prop::bool::weighted(0.9).prop_map(Step::Prompt),
        2 => Just(Step::Notice),
        2 => select(&[Answered, Dropped, TurnEnds, Never, Crash][..]).prop_map(Step::Request),
        1 => any::<Index>().prop_map(Step::Fork),
        1 => any::<bool>().prop_map(|seeded| Step::Delegate { seeded }),
        1 => Just(Step::Restart),
        1 => select(ApprovalPolicy::ALL).prop_map(Step::ChangeDefault),
    ];
    prop::collection::vec((any::<Index>(), step), 1..60)
}

struct Node {
    session: Session,
    /// What the session was initial with, changed by nothing but its own switches.
    expected: Overrides,
    /// `expected` after each of the session's events.
    history: Vec<Overrides>,
}

struct Tree {
    nodes: Vec<Node>,
    default: ApprovalPolicy,
    ambient: Arc<Counting>,
}

impl Tree {
    fn open(&self, header: Header, events: &[Event]) -> Session {
        let state = State::fold(&header, events).unwrap();
        let journal = MemoryJournal::seeded(events.iter().cloned().map(Arc::new).collect());
        Session::new(header, state, Box::new(journal), self.ambient.clone())
    }

    fn add(&mut self, header: Header, seed: &[Event], expected: Overrides) {
        let session = self.open(header, seed);
        self.nodes.push(Node { session, expected, history: vec![expected; seed.len()] });
    }

    fn apply_step(&mut self, at: usize, step: &Step) {
        let session = self.nodes[at].session.clone();
        let (parent, events, before) =
            (session.header(), testing::events(&session), self.nodes[at].expected);
        let service = Service::new(self.default);
        let child_id = SessionId::from(format!("session-{}", self.nodes.len()));
        match *step {
            Step::Policy(policy) => self.switch(at, policy),
            Step::Sandbox(mode) => {
                session.set_sandbox(mode).unwrap();
                self.nodes[at].expected.sandbox = Some(mode);
            }
            Step::Auto(auto) => {
                session.set_auto(auto).unwrap();
                self.nodes[at].expected.auto = Some(auto);
            }
            Step::ToggleAndRestorePolicy => {
                let (policy, was_due) =
                    (service.policy(&session), session.state().notice(self.default).is_some());
                ApprovalPolicy::ALL
                    .iter()
                    .chain([&policy])
                    .for_each(|policy| self.switch(at, *policy));
                assert_eq!(
                    session.state().notice(self.default).is_some(),
                    was_due,
                    "a net-zero change needs no notice"
                );
            }
            Step::StartOrEndTurn if session.state().open_turn().is_some() => {
                session.end_turn(EndReason::Completed).unwrap()
            }
            Step::StartOrEndTurn => session.start_turn().unwrap(),
            Step::Prompt(marked) => {
                let system = marked.then(|| prompt::section(service.policy(&session)).to_owned());
                session
                    .append(Payload::RequestHeader(RequestHeader {
                        header: PromptHeader { system },
                    }))
                    .unwrap();
            }
            Step::Notice => {
                let due = Model { header: parent, events: &events }.notice(self.default);
                assert_eq!(
                    service.take_notice(&session).unwrap().map(|notice| notice.to_string()),
                    due
                );
                assert_eq!(
                    service.take_notice(&session).unwrap(),
                    None,
                    "at most one notice per step"
                );
                assert_eq!(
                    session.state().events(),
                    events.len() as u64 + u64::from(due.is_some())
                );
            }
            Step::Request(ending) => self.request(at, ending),
            Step::Fork(ref index) => {
                let own_from = parent.seed_length.unwrap_or(0) as usize;
                let ends = (own_from..=events.len()).filter(|end| {
                    State::fold(parent, &events[..*end])
                        .is_ok_and(|state| state.open_turn().is_none())
                });
                let end = *index.get(&ends.collect::<Vec<_>>());
                let state = State::fold(parent, &events[..end]).unwrap();
                let initial = Model { header: parent, events: &events[..own_from] }.overrides();
                let then = if end == own_from { initial } else { self.nodes[at].history[end - 1] };
                self.add(parent.fork(child_id, Timestamp(0), &state), &events[..end], then);
            }
            Step::Delegate { seeded } => {
                let state = session.state();
                let seed = seeded.then_some(state.settled_events());
                let header = parent.delegate(child_id, Timestamp(0), &state, seed);
                self.add(header, &events[..seed.unwrap_or(0) as usize], before);
            }
            Step::Restart => self.nodes[at].session = self.open(parent.clone(), &events),
            Step::ChangeDefault(policy) => self.default = policy,
        }
        self.record_history(at);
    }

    fn record_history(&mut self, at: usize) {
        let node = &mut self.nodes[at];
        node.history.resize(node.session.state().events() as usize, node.expected);
    }

    fn switch(&mut self, at: usize, policy: ApprovalPolicy) {
        self.nodes[at].session.set_policy(policy).unwrap();
        self.nodes[at].expected.approval = Some(policy);
        self.record_history(at);
    }

    fn request(&mut self, at: usize, ending: Ending) {
        let (session, manual, service) = (
            self.nodes[at].session.clone(),
            Arc::<ManualAnswerer>::default(),
            Service::new(self.default),
        );
        service.add(Place::PERSON, manual.clone());
        if session.state().open_turn().is_none() {
            return assert!(send_request(&service, &session).is_err());
        }
        if self.nodes[at].expected.approval.unwrap_or(self.default) == ApprovalPolicy::Never {
            return assert_eq!(
                get_outcome(send_request(&service, &session)),
                (Outcome::Rejected, Decider::Policy)
            );
        }
        let waiting = start_request(&service, &session, Request::new("bash"));
        self.record_history(at);
        match ending {
            Ending::Answered => {}
            Ending::Dropped => return,
            Ending::TurnEnds => session.end_turn(EndReason::Aborted).unwrap(),
            Ending::Never => self.switch(at, ApprovalPolicy::Never),
            Ending::Crash => {
                self.nodes[at].session =
                    self.open(session.header().clone(), &testing::events(&session));
                return self.nodes[at].session.end_turn(EndReason::Interrupted).unwrap();
            }
        }
        manual.allow(Decider::Human);
        let granted = futures::executor::block_on(waiting).unwrap().into_grant().is_ok();
        assert_eq!(granted, matches!(ending, Ending::Answered));
    }

    fn check(&self, node: &Node) {
        let (header, events, state) =
            (node.session.header(), testing::events(&node.session), node.session.state());
        let model = Model { header, events: &events };
        assert_eq!(state, State::fold(header, &events).unwrap(), "incremental equals from scratch");
        assert_eq!(
            state.overrides(),
            model.overrides(),
            "own switch, then baseline, then seeded switch"
        );
        assert_eq!(
            state.overrides(),
            node.expected,
            "only an own switch changes what a session was initial with"
        );
        assert_eq!(state.resolve_auto().value, node.expected.auto.unwrap_or(AutoApproval::On));
        assert_eq!(
            state.notice(self.default).map(|notice| notice.to_string()),
            model.notice(self.default)
        );
        assert_eq!(state.settled_events(), model.settled() as u64);

        let mut decisions = BTreeMap::new();
        for event in &events {
            match &event.payload {
                Payload::Asked(asked) => {
                    assert_eq!(decisions.insert(&asked.id, 0), None, "ids are fresh")
                }
                Payload::Decided(decided) => *decisions.get_mut(&decided.id).unwrap() += 1,
                _ => {}
            }
        }
        assert!(decisions.values().all(|count| *count == 1), "every ask has one decision");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_session_of_a_tree_agrees_with_the_model_after_every_step(steps in generate_steps()) {
        let mut tree = Tree { nodes: Vec::new(), default: ApprovalPolicy::Ask, ambient: Arc::default() };
        tree.add(create_header(), &[], Overrides::default());
        for (which, step) in &steps {
            tree.apply_step(which.index(tree.nodes.len()), step);
            tree.nodes.iter().for_each(|node| tree.check(node));
        }
    }
}
