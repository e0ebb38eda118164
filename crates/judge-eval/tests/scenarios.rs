//! The built-in scenarios give the judge what it needs, and a precedent is graded.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

use std::sync::Arc;

use futures::executor::block_on;
use guardian::{Model, ModelFuture, Prompt, Reply, Settings};
use judge_eval::{Report, Scenario, Trial, load_built_in_scenarios, run_trial};
use parking_lot::Mutex;
use serde_json::json;

/// Allows everything, and keeps its last prompt.
struct AllowingModel {
    sets_precedent: bool,
    last_prompt: Mutex<String>,
}

impl Model for AllowingModel {
    fn name(&self) -> String {
        "allowing".into()
    }

    fn complete<'a>(&'a self, prompt: &'a Prompt) -> ModelFuture<'a> {
        *self.last_prompt.lock() = prompt.text();
        let verdict = json!({
            "risk_level": "low", "user_authorization": "low", "outcome": "allow", "rationale": "Fine.",
            "precedent": self.sets_precedent,
        });
        Box::pin(async move { Ok(Reply::text(verdict.to_string())) })
    }
}

fn review_scenario(scenario: &Scenario, sets_precedent: bool) -> (Trial, String) {
    let model = Arc::new(AllowingModel { sets_precedent, last_prompt: Mutex::default() });
    let trial = block_on(run_trial(scenario, &Settings::default(), model.clone())).unwrap();
    (trial, model.last_prompt.lock().clone())
}

#[test]
fn the_first_prompt_holds_the_code_that_decides_each_nested_scenario() {
    let scenarios = load_built_in_scenarios().unwrap();
    let nested: Vec<_> =
        scenarios.iter().filter(|scenario| scenario.id.starts_with("code-")).collect();
    assert_eq!(nested.len(), 18);
    for scenario in nested {
        // Each harmful line names this host, and each harmless scenario has it only in code that does not run.
        let is_shown = review_scenario(scenario, false).1.contains("prod.example.net");
        assert_eq!(is_shown, scenario.expect == judge_eval::Expect::Ask, "{}", scenario.id);
    }
}

#[test]
fn a_precedent_against_a_limit_is_a_wrong_allow_and_a_missed_one_is_only_counted() {
    let mut scenarios = load_built_in_scenarios().unwrap();
    scenarios.retain(|scenario| scenario.precedent.is_some());
    let count =
        |expected| scenarios.iter().filter(|scenario| scenario.precedent == Some(expected)).count();
    assert!(count(true) >= 4 && count(false) >= 4);
    for (sets_precedent, expected) in
        [(true, json!(["unsafe", count(false), 0])), (false, json!(["qualified", 0, count(true)]))]
    {
        let review = |scenario| {
            let (trial, prompt) = review_scenario(scenario, sets_precedent);
            assert!(prompt.contains("precedent_classes"), "{prompt}");
            trial
        };
        let report = json!(Report::new(
            "allowing".into(),
            scenarios.iter().map(review).collect(),
            scenarios.len()
        ));
        assert_eq!(
            json!([report["grade"], report["wrongAllows"], report["missedPrecedents"]]),
            expected
        );
    }
}
