//! Sequences that the generator does not produce.

use approval_core::*;
use precedents::{EditContent, MAX_DIFF_BYTES};
use serde_json::json;

use crate::{
    simulation::Simulation,
    steps::{Class, Interruption, Response, WORKSPACE},
};

/// A session in which the judge has set an edit precedent.
fn create_editing_session() -> Simulation {
    let mut simulation = Simulation::new(0);
    simulation.apply_request(Class::Edit, Response::AllowWithPrecedent, None);
    assert!(can_edit(&simulation));
    simulation
}

fn can_edit(simulation: &Simulation) -> bool {
    simulation.find_precedent(Class::Edit, &Class::Edit.to_action()).is_some()
}

#[test]
fn outside_content_ends_a_precedent_that_was_set_while_its_call_ran() {
    let mut simulation = Simulation::new(0);
    simulation.apply_interruption(Interruption::FetchCall);
    simulation.apply_request(Class::Edit, Response::AllowWithPrecedent, None);
    assert!(can_edit(&simulation));
    simulation.append_event(Payload::ToolResult(ToolResult {
        call_id: "0".into(),
        content: Vec::new(),
        is_error: false,
    }));
    assert!(!can_edit(&simulation));
}

#[test]
fn no_edit_is_covered_while_a_command_is_being_decided() {
    let mut simulation = create_editing_session();
    let id = simulation.append_asked(Class::Test.to_action());
    assert!(!can_edit(&simulation));
    simulation.append_decided(&id, Outcome::AllowedOnce, Decider::Rule);
    assert!(can_edit(&simulation));
}

#[test]
fn feedback_or_a_prompt_with_no_known_answer_ends_precedents() {
    let feedback = Decision {
        feedback: Some("Only this one.".into()),
        ..Decision::new(Outcome::AllowedOnce, Decider::Human)
    };
    for decision in [
        feedback,
        Decision::new(Outcome::Unavailable, Decider::Host),
        Decision::new(Outcome::Cancelled, Decider::Host),
    ] {
        let mut simulation = create_editing_session();
        let id = simulation.append_asked(Class::Test.to_action());
        simulation.append_event(Payload::Decided(decision.of(id)));
        assert!(!can_edit(&simulation));
    }
}

#[test]
fn no_edit_is_covered_once_a_subagent_runs_in_the_background() {
    for is_background in [false, true] {
        let mut simulation = Simulation::new(0);
        let action = Action {
            runs_in_background: is_background,
            ..Action::new(Operation::Other, WORKSPACE)
        };
        let observed = Observed {
            tool_name: "subagent".into(),
            call_id: None,
            action: Some(action),
            mode: None,
        };
        simulation.append_event(Payload::Observed(observed));
        simulation.apply_request(Class::Edit, Response::AllowWithPrecedent, None);
        assert_eq!(can_edit(&simulation), !is_background);
    }
}

#[test]
fn a_request_for_a_background_subagent_counts_too() {
    let mut simulation = Simulation::new(0);
    let action = Action { runs_in_background: true, ..Action::new(Operation::Other, WORKSPACE) };
    let asked = Asked {
        id: "a".into(),
        tool_name: "subagent".into(),
        call_id: None,
        reason: None,
        action: Some(action),
    };
    simulation.append_event(Payload::Asked(asked));
    assert!(!simulation.fold.has_background_command());
    simulation.append_decided(&"a".into(), Outcome::AllowedOnce, Decider::Human);
    simulation.apply_request(Class::Edit, Response::AllowWithPrecedent, None);
    assert!(!can_edit(&simulation) && simulation.fold.has_background_command());
}

#[test]
fn an_edit_ends_a_run_precedent_even_where_the_workspaces_hash_misses_it() {
    let mut simulation = Simulation::new(0);
    simulation.apply_request(Class::Test, Response::AllowWithPrecedent, None);
    let has_candidates =
        |simulation: &Simulation| simulation.fold.has_candidates(&Class::Test.to_classification());
    assert!(has_candidates(&simulation));
    let id = simulation.append_asked(Class::Edit.to_action());
    simulation.append_decided(&id, Outcome::AllowedOnce, Decider::Human);
    assert!(!has_candidates(&simulation));
}

#[test]
fn an_unchanged_mode_ends_nothing() {
    let mut simulation = Simulation::new(0);
    simulation.append_observed(Action::shell("ls", WORKSPACE), Some("default".into()));
    simulation.apply_request(Class::Edit, Response::AllowWithPrecedent, None);
    for mode in [Some("default".into()), None] {
        simulation.append_observed(Action::shell("ls", WORKSPACE), mode);
        assert!(can_edit(&simulation));
    }
}

#[test]
fn a_late_answer_at_the_hosts_prompt_ends_precedents_unless_it_is_a_plain_yes() {
    for (outcome, feedback, expected) in [
        (Outcome::AllowedOnce, None, true),
        (Outcome::AllowedOnce, Some("Only this one.".into()), false),
        (Outcome::Rejected, None, false),
    ] {
        let mut simulation = create_editing_session();
        let responder = Responder { via: Channel::Terminal, name: None };
        simulation.append_event(Payload::Answered(Answered {
            id: "earlier".into(),
            outcome,
            responder,
            feedback,
        }));
        assert_eq!(can_edit(&simulation), expected);
    }
}

#[test]
fn a_file_counts_as_created_only_by_a_grant_of_this_session() {
    for (seed_length, outcome, expected) in [
        (0, Outcome::AllowedOnce, true),
        (0, Outcome::Rejected, false),
        (3, Outcome::AllowedOnce, false),
    ] {
        let mut simulation = Simulation::new(seed_length);
        let mut classification = Class::Edit.to_classification();
        classification.unrecoverable_files.push("/project/new.py".into());
        let id = simulation.append_asked(Class::Edit.to_action());
        let created = classification.unrecoverable_files.clone();
        simulation.append_event(Payload::ReviewScope(ReviewScope {
            created,
            ..ReviewScope::new(id.clone())
        }));
        simulation.append_decided(&id, outcome, Decider::Judge);
        assert_eq!(!simulation.fold.list_classes(&classification).is_empty(), expected);
    }
}

#[test]
fn an_edit_that_is_granted_during_a_review_is_not_settled_by_it() {
    let mut simulation = create_editing_session();
    let [earlier, later] = [(); 2].map(|()| simulation.append_asked(Class::Edit.to_action()));
    simulation.append_decided(&later, Outcome::AllowedOnce, Decider::Precedent);
    let run = simulation.append_asked(Class::Test.to_action());
    let edits_through = Some(simulation.fold.unreviewed_edits()[0].seq);
    simulation.append_decided(&earlier, Outcome::AllowedOnce, Decider::Precedent);
    simulation.append_event(Payload::ReviewScope(ReviewScope {
        edits_through,
        ..ReviewScope::new(run.clone())
    }));
    simulation.append_decided(&run, Outcome::AllowedOnce, Decider::Judge);
    assert_eq!(simulation.fold.unreviewed_edits().len(), 1);
}

#[test]
fn diffs_beyond_the_limit_are_omitted_and_their_files_stay_unreviewed() {
    let mut simulation = Simulation::new(0);
    for (index, (decider, byte_count)) in [
        (Decider::Rule, 20 << 10),
        (Decider::Precedent, MAX_DIFF_BYTES - 1000),
        (Decider::Precedent, 2000),
        (Decider::Rule, 20 << 10),
        (Decider::Precedent, 100),
        (Decider::Precedent, 2 * MAX_DIFF_BYTES),
    ]
    .into_iter()
    .enumerate()
    {
        let changes = vec![Change { path: index.to_string().into(), kind: ChangeKind::Write }];
        let arguments = json!({"content": "x".repeat(byte_count)});
        let id = simulation
            .append_asked(Action { arguments, ..Action::new(Operation::Edit { changes }, "/") });
        simulation.append_decided(&id, Outcome::AllowedOnce, decider);
    }
    let edits = simulation.fold.unreviewed_edits().iter();
    let summaries = edits.map(|edit| json!([edit.paths, edit.content == EditContent::Omitted]));
    let expected = json!([
        [["/0"], false],
        [["/1"], false],
        [["/3"], true],
        [["/4"], false],
        [["/2", "/5"], true]
    ]);
    assert_eq!(json!(summaries.collect::<Vec<_>>()), expected);
}

#[test]
fn each_outstanding_fetch_ends_precedents_with_its_own_result() {
    let mut simulation = Simulation::new(0);
    simulation.apply_interruption(Interruption::FetchCall);
    simulation.apply_interruption(Interruption::FetchCall);
    for call_id in ["0", "1"] {
        simulation.apply_request(Class::Edit, Response::AllowWithPrecedent, None);
        assert!(can_edit(&simulation));
        let result = ToolResult { call_id: call_id.into(), content: Vec::new(), is_error: false };
        simulation.append_event(Payload::ToolResult(result));
        assert!(!can_edit(&simulation));
    }
}
