//! Credentials reach the answerers and the grant, and never the journal.

use std::sync::Arc;

use approval_core::{Decider::*, Outcome::*, *};
use futures::executor::block_on;
use serde_json::json;

use crate::support::*;

const TOKEN: &str = "ghp_Dummy0123456789abcdefghijKLMNOPqrstuv";

#[test]
fn a_request_is_logged_masked_and_granted_unmasked() {
    let command = format!("GH_TOKEN={TOKEN} gh pr list");
    let arguments = json!({"command": command, "env": {"password": "Dummy123pw"}});
    let action = Action { arguments, ..Action::shell(&command, "/project") };
    let request =
        Request { reason: Some(command.clone()), ..Request::about(&command, action.clone()) };
    let service = create_service(Arc::new(FnAnswerer(|question: &Question<'_>| {
        let reason = question.request().action.as_ref().unwrap().summary();
        assert!(reason.contains(TOKEN));
        question.refer(Referral {
            id: question.id().clone(),
            reason: reason.clone(),
            rule: None,
            shadow: None,
        })?;
        Ok(Answer::Decide(Decision::new(AllowedOnce, Human).because(reason)))
    })));
    let session = create_session_in_turn();
    let grant = block_on(service.request(&session, request)).unwrap().into_grant().unwrap();
    assert_eq!(grant.request().action, Some(action));

    let events = testing::events(&session);
    let logged = format!("{events:?}");
    assert!(!logged.contains(TOKEN) && !logged.contains("Dummy123pw"), "{logged}");
    let Payload::Asked(asked) = &events[1].payload else { panic!("{logged}") };
    assert!(asked.is_masked());
    assert_eq!(asked.action.as_ref().unwrap().summary(), "GH_TOKEN=[masked] gh pr list");
}

#[test]
fn every_text_of_the_conversation_is_masked() {
    let content = json!([{"type": "text", "text": TOKEN}, {"type": "attachment", "name": TOKEN, "text": TOKEN}]);
    for (name, data) in [
        ("user/message", json!({"content": content, "envelope": {"displayContent": content}})),
        ("steering/message", json!({"content": content})),
        ("user/answer", json!({"question": TOKEN, "chosen": [TOKEN], "typed": [TOKEN]})),
        ("assistant/message", json!({"content": content})),
        (
            "tool/call",
            json!({"callId": "c", "name": "bash", "arguments": json!([TOKEN]).to_string()}),
        ),
        ("tool/result", json!({"callId": "c", "content": content})),
        ("request/header", json!({"header": {"system": TOKEN}})),
        (
            "approval/answered",
            json!({"id": "r", "outcome": "rejected", "responder": {"via": "panel"}, "feedback": TOKEN}),
        ),
        ("future/event", json!({"nested": [TOKEN]})),
    ] {
        let session = create_session_in_turn();
        session.append(Payload::decode(name, &data.to_string()).unwrap()).unwrap();
        let logged = json!(testing::events(&session)[1].payload).to_string();
        assert_eq!(
            logged.matches("[masked]").count(),
            data.to_string().matches(TOKEN).count(),
            "{logged}"
        );
    }
}

#[test]
fn ids_and_the_workspace_are_not_masked() {
    let workspace = format!("/project/{TOKEN}");
    let action = Action::new(Operation::Read { paths: vec!["a".into()] }, workspace);
    let request = Request { call_id: Some(TOKEN.into()), ..Request::about("read", action.clone()) };
    let session = create_session_in_turn();
    _ = block_on(create_allowing_service().request(&session, request)).unwrap();
    let Payload::Asked(asked) = testing::events(&session).remove(1).payload else {
        panic!("not asked")
    };
    assert!(!asked.is_masked());
    assert_eq!((asked.call_id, asked.action), (Some(TOKEN.into()), Some(action)));
}

#[test]
fn a_credential_in_a_path_is_masked() {
    let path = format!("/project/{TOKEN}.txt");
    let change = Change { path: path.clone().into(), kind: ChangeKind::Write };
    for operation in [
        Operation::Read { paths: vec![path.clone().into()] },
        Operation::List { paths: vec![path.into()] },
        Operation::Edit { changes: vec![change] },
    ] {
        let (session, service) = (create_session_in_turn(), Service::new(ApprovalPolicy::Ask));
        let request = Request::about("file", Action::new(operation, "/project"));
        assert_eq!(block_on(service.request(&session, request)).unwrap().outcome(), Unavailable);
        let events = testing::events(&session);
        assert!(!format!("{events:?}").contains(TOKEN));
        assert!(matches!(&events[1].payload, Payload::Asked(asked) if asked.is_masked()));
    }
}
