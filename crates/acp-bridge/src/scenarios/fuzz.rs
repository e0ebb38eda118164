//! Every recorded trace, with lines damaged, lost, repeated and out of order.

use std::{collections::HashMap, fs, path::Path, sync::Arc};

use approval_core::ApprovalPolicy;
use mutator::fuzz;
use serde_json::Value;
use session_log::MemoryStore;

use super::harness::*;
use crate::{
    json::{Json, Object},
    router::Input,
    wire::{self, Id, Side},
};

fn load_traces() -> Vec<Vec<(Side, Value)>> {
    let directory = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("traces")).unwrap();
    let mut names: Vec<_> = directory
        .filter_map(|entry| {
            Some(entry.unwrap().file_name().to_str()?.strip_suffix(".jsonl")?.to_owned())
        })
        .collect();
    names.sort();
    names.iter().map(|name| super::traces::load_trace(name)).collect()
}

/// The messages that a JavaScript peer finds in `text`.
fn parse_messages(text: &str) -> impl Iterator<Item = Object<'_>> {
    let values = text.lines().filter_map(|line| Json::parse(line.trim_start_matches('\u{feff}')));
    values
        .flat_map(|value| if value.is_array() { value.to_array() } else { vec![value] })
        .map(Json::to_object)
}

/// What the agent has asked under one id.
#[derive(Default)]
struct OpenRequests {
    unanswered: usize,
    /// The id and kind of each option that would let a call run.
    grants: Vec<(String, String)>,
    /// It also named a request of another kind, whose answer is not the bridge's business.
    shared: bool,
}

/// The agent's own account of its permission requests.
#[derive(Default)]
struct Agent {
    requests: HashMap<Id, OpenRequests>,
    granted: usize,
    /// How many of those grants were for more than one call.
    lasting: usize,
}

impl Agent {
    fn record_sent(&mut self, text: &str) {
        for message in parse_messages(text) {
            let is_call = message.iter().any(|(key, _)| key.eq_ignore_ascii_case("method"));
            let Some(id) = message.get_nullable("id").filter(|_| is_call) else { continue };
            let requests = self.requests.entry(id.into()).or_default();
            if requests.unanswered == 0 {
                requests.grants.clear();
            }
            requests.unanswered += 1;
            requests.shared |= message.get_text("method").as_deref() != Some(wire::PERMISSION);
            let options =
                message.get_object("params").get_array("options").into_iter().map(Json::to_object);
            requests.grants.extend(options.filter_map(|option| {
                let kind = option.get_text("kind").filter(|kind| kind.starts_with("allow"))?;
                Some((option.get_text("optionId")?.into(), kind.into()))
            }));
        }
    }

    /// Returns whether each answer was to a request that was still open.
    fn record_received(&mut self, text: &str) -> bool {
        for message in parse_messages(text).filter(|message| message.get("method").is_none()) {
            let Some(id) = message.get_nullable("id") else { continue };
            let outcome = message.get_object("result").get_object("outcome");
            if outcome.get("outcome").is_none() {
                continue;
            }
            match self.requests.get_mut(&id.into()) {
                Some(OpenRequests { shared: true, .. }) => {}
                None | Some(OpenRequests { unanswered: 0, .. }) => return false,
                Some(requests) => {
                    requests.unanswered -= 1;
                    let selects = outcome.get_text("outcome").as_deref() != Some("cancelled");
                    let option = outcome.get_text("optionId").filter(|_| selects);
                    let mut chosen = requests
                        .grants
                        .iter()
                        .filter(|(id, _)| option.as_deref() == Some(id))
                        .peekable();
                    if chosen.peek().is_some() {
                        self.granted += 1;
                        self.lasting += usize::from(chosen.all(|(_, kind)| kind != "allow_once"));
                    }
                }
            }
        }
        true
    }
}

fn list_logs(harness: &TestHarness) -> Vec<String> {
    harness.store.list().unwrap().into_iter().map(|header| header.unwrap().id.to_string()).collect()
}

fn count_logged_grants(harness: &TestHarness) -> usize {
    let decisions = list_logs(harness).into_iter().flat_map(|log| harness.list_decisions(&log));
    decisions.filter(|decision| decision.starts_with("allowed")).count()
}

#[test]
fn damaged_traffic_is_answered_at_most_once_and_wins_no_grant_that_is_not_logged() {
    let traces = load_traces();
    let donors: Vec<_> = traces.iter().flatten().map(|(_, message)| message.clone()).collect();
    fuzz(200, &donors, |mutator| {
        let policy = if mutator.one_in(3) { ApprovalPolicy::Never } else { ApprovalPolicy::Ask };
        let judge = *mutator.pick(&[Judge::Allows, Judge::Denies, Judge::Absent, Judge::Waits]);
        let harness =
            TestHarness::with_store(Arc::new(MemoryStore::new()), policy).with_judge(judge);
        let mut trace = mutator.pick(&traces).clone();
        (0..mutator.below(4)).for_each(|_| mutator.disorder(&mut trace));

        let (mut agent, mut transcript) = (Agent::default(), format!("under {policy}:\n"));
        let mut check = |sent: Option<(Side, &str)>, output: Output| {
            transcript += &format!("{sent:?}\n  {output:?}\n");
            if let Some((Side::Agent, text)) = sent {
                agent.record_sent(text);
            }
            let Agent { granted: before, lasting, .. } = agent;
            assert!(agent.record_received(&output.agent), "an answer too many {transcript}");
            assert!(
                agent.granted == before || agent.granted <= count_logged_grants(&harness),
                "{transcript}"
            );
            let from_person = matches!(sent, Some((Side::Client, _)));
            assert!(from_person || agent.lasting == lasting, "a lasting grant {transcript}");
            let asks_person = parse_messages(&output.client)
                .any(|message| message.get_text("method").as_deref() == Some(wire::PERMISSION));
            assert!(
                policy == ApprovalPolicy::Ask || agent.granted == 0 && !asks_person,
                "{transcript}"
            );
            for line in output.client.lines().chain(output.agent.lines()) {
                let is_json = Json::parse(line.trim_start_matches('\u{feff}')).is_some();
                assert!(
                    is_json || sent.is_some_and(|(_, text)| text.contains(line)),
                    "{transcript}"
                );
            }
        };
        for (from, message) in trace {
            let mut line = message.to_string().into_bytes();
            let matters =
                message["method"] == wire::PERMISSION || message["result"]["outcome"].is_object();
            if mutator.one_in(if matters { 2 } else { 5 }) {
                line = mutator.damage(&line);
            }
            line.push(b'\n');
            harness.bridge.handle_input(Input::Lines(from, &line));
            check(Some((from, &String::from_utf8_lossy(&line))), harness.run_until_idle());
            match mutator.below(30) {
                0 => check(None, harness.finish_review()),
                1 => check(None, harness.expire_timers()),
                _ => {}
            }
        }
        harness.shut_down();
        check(None, harness.run_until_idle());
        for log in list_logs(&harness) {
            assert_eq!(
                harness.list_asked(&log).len(),
                harness.list_decisions(&log).len(),
                "{transcript}"
            );
        }
        agent.granted > 0
    });
}

#[test]
fn an_option_of_two_kinds_is_never_taken_for_a_refusal() {
    let request = build_shell_request(1, "s")
        .to_string()
        .replace(r#""name":"no","#, r#""kind":"allow_once","#);
    let harness = TestHarness::new();
    harness.select_mode("s", "never");
    assert_eq!(harness.send_from_agent(&request).list_answers(), ["cancelled"]);

    let harness = TestHarness::new();
    assert!(harness.send_from_agent(&request).asks_person());
    harness.send_from_client(build_choice(1, "no"));
    assert_eq!(harness.list_decisions("s"), ["allowed-once by human"]);
}
