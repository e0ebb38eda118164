//! A grant rests on current evidence, and restrictions apply even if they cannot be logged.

use std::sync::{Arc, atomic::Ordering::SeqCst};

use approval_core::{Decider::*, Outcome::*, testing::Always, *};
use futures::executor::block_on;
use serde_json::json;

use crate::support::*;

fn create_judge_then_person() -> (Arc<ManualAnswerer>, Service) {
    let (judge, service) = ManualAnswerer::with_service();
    service.add(Place::PERSON, Always::decides(Rejected, Human));
    (judge, service)
}

#[test]
fn input_during_a_review_voids_a_grant_by_the_judge_or_a_precedent() {
    let steering = Payload::SteeringMessage(UserMessage::new(Source::User, "Hold off."));
    let answer = Payload::UserAnswer(UserAnswer::new("Push?", &[], ["no"]).unwrap());
    let lost = Restriction::MessageLost.to_payload();
    let injected = Payload::UserMessage(UserMessage::new(Source::Agent, "Hold off."));
    for (payload, is_input) in [
        (Payload::user_message("Hold off."), true),
        (steering, true),
        (answer, true),
        (lost, true),
        (injected, false),
    ] {
        for decider in [Judge, Precedent, Rule, Screen, Human] {
            let ((judge, service), session) =
                (create_judge_then_person(), create_session_in_turn());
            let waiting = start_request(&service, &session, Request::new("bash"));
            session.append(payload.clone()).unwrap();
            judge.allow(decider);
            let ruling = block_on(waiting).unwrap();
            let is_voided = is_input && matches!(decider, Judge | Precedent);
            assert_eq!(ruling.remarks().referral.is_some(), is_voided);
            let expected = if is_voided { (Rejected, Human) } else { (AllowedOnce, decider) };
            assert_eq!(get_outcome(Ok(ruling)), expected, "{payload:?}");
        }
    }
}

#[test]
fn the_persons_rejection_of_another_request_voids_a_review_and_their_grant_does_not() {
    for (other, expected) in [(Rejected, Human), (AllowedOnce, Judge)] {
        let ((judge, service), session) = (create_judge_then_person(), create_session_in_turn());
        let waiting = start_request(&service, &session, Request::new("bash"));
        _ = send_request(&create_service(Always::decides(other, Human)), &session).unwrap();
        judge.allow(Judge);
        assert_eq!(get_outcome(block_on(waiting)).1, expected);
    }
}

#[test]
fn an_edit_by_precedent_voids_the_review_of_a_command_but_not_of_an_edit() {
    let edit =
        Request::about("write", Action::new(Operation::Edit { changes: vec![] }, "/project"));
    for (request, expected) in [(Request::shell("make", "/project"), Human), (edit.clone(), Judge)]
    {
        let ((judge, service), session) = (create_judge_then_person(), create_session_in_turn());
        let waiting = start_request(&service, &session, request);
        let precedent = create_service(Always::decides(AllowedOnce, Precedent));
        _ = block_on(precedent.request(&session, edit.clone())).unwrap();
        judge.allow(Judge);
        assert_eq!(get_outcome(block_on(waiting)).1, expected);
    }
}

#[test]
fn a_second_review_of_the_new_input_can_grant() {
    let service = create_service(Arc::new(FnAnswerer(|question: &Question<'_>| {
        question.session().append(Payload::user_message("Go ahead."))?;
        assert!(question.is_evidence_stale());
        question.begin_evidence();
        assert!(!question.is_evidence_stale());
        Ok(Answer::Decide(Decision::new(AllowedOnce, Judge)))
    })));
    assert_eq!(
        get_outcome(send_request(&service, &create_session_in_turn())),
        (AllowedOnce, Judge)
    );
}

#[test]
fn after_a_failed_append_of_a_message_the_judge_grants_nothing_until_the_next_one() {
    let (disk, session) = FakeDisk::with_session();
    let service = create_service(Always::decides(AllowedOnce, Judge));
    disk.full.store(true, SeqCst);
    assert!(session.append(Payload::user_message("Do not push.")).is_err());
    disk.full.store(false, SeqCst);
    assert_eq!(get_outcome(send_request(&service, &session)), (Unavailable, Nobody));
    assert_eq!(list_event_names(&session)[1..3], ["user/lost", "approval/asked"]);
    session.append(Payload::user_message("Push.")).unwrap();
    assert_eq!(get_outcome(send_request(&service, &session)), (AllowedOnce, Judge));
    assert_eq!(session.state().last_lost_message(), Some(Seq(1)));
}

#[test]
fn a_switch_that_cannot_be_logged_applies_only_if_it_tightens() {
    let (disk, session) = FakeDisk::with_session();
    session.set_sandbox(SandboxMode::WorkspaceWrite).unwrap();
    disk.full.store(true, SeqCst);
    assert!(session.set_policy(ApprovalPolicy::Never).is_err());
    assert!(session.set_auto(AutoApproval::Off).is_err());
    assert!(session.set_sandbox(SandboxMode::ReadOnly).is_err());
    assert!(session.set_policy(ApprovalPolicy::Ask).is_err());
    assert!(session.set_auto(AutoApproval::On).is_err());
    assert!(session.set_sandbox(SandboxMode::DangerFullAccess).is_err());
    disk.full.store(false, SeqCst);
    assert_eq!(get_outcome(send_request(&create_allowing_service(), &session)), (Rejected, Policy));
    let logged = State::fold(&create_header(), &testing::events(&session)).unwrap().overrides();
    assert_eq!(
        (logged.approval, logged.auto, logged.sandbox),
        (Some(ApprovalPolicy::Never), Some(AutoApproval::Off), Some(SandboxMode::ReadOnly))
    );
}

#[test]
fn a_mandatory_never_outranks_the_sessions_switch() {
    let (service, session) =
        (create_allowing_service().with_mandatory_never(|| true), create_session_in_turn());
    session.append(Payload::system_prompt(prompt::section(ApprovalPolicy::Ask))).unwrap();
    session.set_policy(ApprovalPolicy::Ask).unwrap();
    assert_eq!(get_outcome(send_request(&service, &session)), (Rejected, Policy));
    assert_eq!(service.take_notice(&session).unwrap().unwrap().cause, prompt::Cause::Operator);
    assert_eq!(service.take_notice(&session).unwrap(), None);
}

#[test]
fn the_context_is_logged_only_when_it_changes() {
    let session = create_session_in_turn();
    for release in ["1", "1", "2"] {
        let service = create_allowing_service().with_context(move |_| RequestContext {
            release: Some(release.to_owned()),
            settings: json!({"baseUrl": "https://me:Dummy123pw@judge.example"}),
            ..RequestContext::default()
        });
        _ = send_request(&service, &session).unwrap();
    }
    let names = list_event_names(&session).into_iter().enumerate();
    let indexes: Vec<_> =
        names.filter(|(_, name)| name == "approval/context").map(|(index, _)| index).collect();
    assert_eq!(indexes, [1, 6]);
    assert_eq!(session.state().context().unwrap().release.as_deref(), Some("2"));
}

#[test]
fn a_decision_from_elsewhere_wins_once_and_only_a_person_may_grant() {
    let ((_manual, service), session) = (ManualAnswerer::with_service(), create_session_in_turn());
    let waiting = start_request(&service, &session, Request::new("bash"));
    let decide =
        |outcome, by| service.decide(&session, &"request-1".into(), Decision::new(outcome, by));
    assert!(decide(AllowedOnce, Judge).is_err());
    assert!(decide(AllowedOnce, Human).unwrap().is_some());
    assert_eq!(decide(Rejected, Human).unwrap(), None);
    assert_eq!(get_outcome(block_on(waiting)), (AllowedOnce, Human));
}
