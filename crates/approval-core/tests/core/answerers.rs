//! The answerer chain: order, scope, removal, failure, and who may grant.

use std::sync::Arc;

use approval_core::{Decider::*, Outcome::*, testing::Always, *};
use futures::{FutureExt, executor::block_on};

use crate::support::*;

#[test]
fn the_lowest_order_that_answers_wins_whenever_it_was_added() {
    let service = Service::new(ApprovalPolicy::Ask);
    service.add(Place::PERSON, Always::decides(AllowedOnce, Human));
    service.add(Place::at(5), Always::decides(Rejected, Rule));
    service.add(Place::at(5), Always::decides(AllowedOnce, Screen));
    service.add(Place::at(-1), Arc::new(Always(Answer::Pass)));
    assert_eq!(get_outcome(send_request(&service, &create_session_in_turn())), (Rejected, Rule));
}

#[test]
fn a_scoped_answerer_hears_only_its_agent() {
    let service = Service::new(ApprovalPolicy::Ask);
    service.add(Place::AUTOMATIC.only_for("mine".into()), Always::decides(AllowedOnce, Rule));
    service.add(Place::PERSON, Always::decides(Rejected, Human));
    for (agent, expected) in [(Some("mine"), Rule), (Some("other"), Human), (None, Human)] {
        let request = Request { agent: agent.map(AgentId::from), ..Request::new("bash") };
        assert_eq!(
            get_outcome(block_on(service.request(&create_session_in_turn(), request))).1,
            expected
        );
    }
}

#[test]
fn a_removed_answerer_is_not_consulted_even_by_a_request_under_way() {
    let ((manual, service), session) = (ManualAnswerer::with_service(), create_session_in_turn());
    let id = service.add(Place::PERSON, Always::decides(AllowedOnce, Human));
    let waiting = start_request(&service, &session, Request::new("bash"));
    assert!(service.remove(id) && !service.remove(id));
    manual.answer_all(Answer::Pass);
    assert_eq!(get_outcome(block_on(waiting)), (Unavailable, Nobody));
}

#[test]
fn a_requests_own_answerer_goes_last() {
    let last = Always::decides(Rejected, Human);
    for (service, expected) in [
        (create_allowing_service(), AllowedOnce),
        (create_service(Arc::new(Always(Answer::Pass))), Rejected),
    ] {
        assert_eq!(
            get_outcome(block_on(service.request_with(
                &create_session_in_turn(),
                Request::new("bash"),
                &*last
            )))
            .0,
            expected
        );
    }
}

struct PanicsLater;

impl Answerer for PanicsLater {
    fn answer<'a>(&'a self, _: &'a Question<'a>) -> AnswerFuture<'a> {
        Box::pin(async { panic!("later") })
    }
}

#[test]
fn an_error_or_a_panic_is_unavailable_and_ends_the_chain() {
    let failing: [(Arc<dyn Answerer>, &str); 3] = [
        (
            Arc::new(FnAnswerer(|_: &Question<'_>| Err("no line".into()))),
            "an answerer failed: no line",
        ),
        (Arc::new(FnAnswerer(|_: &Question<'_>| panic!("at once"))), "an answerer panicked"),
        (Arc::new(PanicsLater), "an answerer panicked"),
    ];
    for (answerer, reason) in failing {
        let service = create_service(answerer);
        service.add(Place::PERSON, Always::decides(AllowedOnce, Human));
        let ruling = send_request(&service, &create_session_in_turn()).unwrap();
        assert_eq!(
            (ruling.outcome(), ruling.decided().reason.as_deref()),
            (Unavailable, Some(reason))
        );
    }
}

#[test]
fn answerers_see_the_callers_request_and_earlier_remarks() {
    let service = create_service(Arc::new(FnAnswerer(|question: &Question<'_>| {
        question.refer(Referral {
            id: question.id().clone(),
            reason: "odd\u{200b}\n".into(),
            rule: None,
            shadow: None,
        })?;
        Ok(Answer::Pass)
    })));
    let echo = FnAnswerer(|question: &Question<'_>| {
        let captured =
            format!("{:?} {}", question.request().reason, question.remarks().lines().concat());
        Ok(Answer::Decide(Decision::new(Rejected, Human).because(captured)))
    });
    let (session, request) = (
        create_session_in_turn(),
        Request { reason: Some("needed".into()), ..Request::new("bash") },
    );
    let ruling = block_on(service.request_with(&session, request, &echo)).unwrap();
    assert_eq!(ruling.decided().reason.as_deref(), Some(r#"Some("needed") odd\u{200b}\n"#));
    assert_eq!(
        list_event_names(&session)[1..],
        ["approval/asked", "review/referral", "rejected by human"]
    );
}

#[test]
fn where_only_a_person_may_grant_other_grants_pass_and_rejections_stand() {
    let person_only =
        Request { person_only: Some("a plan approval".into()), ..Request::new("plan") };
    let auto_off = create_session_in_turn();
    auto_off.set_auto(AutoApproval::Off).unwrap();
    for (session, request) in
        [(create_session_in_turn(), person_only), (auto_off, Request::new("bash"))]
    {
        for (first, expected) in
            [((AllowedOnce, Judge), (AllowedOnce, Human)), ((Rejected, Rule), (Rejected, Rule))]
        {
            let service = create_service(Always::decides(first.0, first.1));
            service.add(Place::PERSON, Always::decides(AllowedOnce, Human));
            assert_eq!(get_outcome(block_on(service.request(&session, request.clone()))), expected);
        }
    }
}

struct UntilHandedOver;

impl Answerer for UntilHandedOver {
    fn answer<'a>(&'a self, question: &'a Question<'a>) -> AnswerFuture<'a> {
        Box::pin(
            question.handed_over().map(|()| Ok(Answer::Decide(Decision::new(AllowedOnce, Judge)))),
        )
    }
}

#[test]
fn switching_auto_off_hands_a_review_to_the_person_and_voids_its_grant() {
    let (service, session) = (create_service(Arc::new(UntilHandedOver)), create_session_in_turn());
    service.add(Place::PERSON, Always::decides(Rejected, Human));
    let mut waiting = start_request(&service, &session, Request::new("bash"));
    session.set_auto(AutoApproval::On).unwrap();
    assert!(waiting.as_mut().now_or_never().is_none());
    session.set_auto(AutoApproval::Off).unwrap();
    assert_eq!(get_outcome(block_on(waiting)), (Rejected, Human));
}
