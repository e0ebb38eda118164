//! The router as a library: over the memory store, behind the caller's own middleware.

#![allow(clippy::unwrap_used, reason = "test helpers")]

use std::{net::SocketAddr, sync::Arc};

use approval_core::{
    Action, ApprovalPolicy, Channel, Header, Request, RequestContext, Responder, Service,
};
use approval_inbox::{Inbox, InboxSettings, SocketQueue};
use approval_panel::{Panel, ResponderName};
use axum::Extension;
use serde_json::{Value, json};
use session_log::{MemoryStore, Store};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

/// Returns the status and the JSON body, if there is one.
async fn send_request(address: SocketAddr, request_line: &str, body: &Value) -> (u16, Value) {
    let (mut stream, body) = (TcpStream::connect(address).await.unwrap(), body.to_string());
    let headers = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
    let request = format!("{request_line} HTTP/1.0\r\n{headers}\r\n\r\n{body}");
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).await.unwrap();
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), serde_json::from_str(body).unwrap_or_default())
}

#[tokio::test]
async fn team_panel_answers_filters_by_user_and_has_no_local_controls() {
    let (store, directory) = (Arc::new(MemoryStore::new()), tempfile::tempdir().unwrap());
    let queue = Arc::new(SocketQueue::new(directory.path()).with_channel(Channel::Server));
    let router = Panel::for_team(store.clone(), queue).into_router();
    let router = router.layer(Extension(ResponderName("on-call".into())));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, router).into_future());
    let get_json =
        async |path: &str| send_request(address, &format!("GET {path}"), &json!(0)).await.1;

    let settings = || InboxSettings { wait_ms: 600_000, ..InboxSettings::default() };
    let inbox = Inbox::new(directory.path(), settings);
    for user in ["ci", "dev"] {
        let session = store.create(Header::new(user.into(), store.now())).unwrap();
        session.start_turn().unwrap();
        let context = RequestContext { user: Some(user.into()), ..RequestContext::default() };
        let service = Service::new(ApprovalPolicy::Ask).with_context(move |_| context.clone());
        let request = Request::about("bash", Action::shell(format!("make {user}"), "/code"));
        let (ruling, ()) = tokio::join!(service.request_with(&session, request, &inbox), async {
            let card = loop {
                if let Some(card) = get_json("/api/inbox").await["cards"].get(0) {
                    break card.clone();
                }
            };
            let answer = json!({ "id": card["id"], "nonce": card["nonce"], "outcome": "rejected" });
            assert_eq!(send_request(address, "POST /api/answer", &answer).await.0, 204);
        });
        let expected = Responder { via: Channel::Server, name: Some("on-call".into()) };
        assert_eq!(ruling.unwrap().decided().responder, Some(expected));
    }

    let view = get_json("/api/view?user=dev").await;
    assert_eq!((&view["users"], &view["settings"]), (&json!(["ci", "dev"]), &Value::Null));
    assert_eq!(view["page"]["matching"], 1);
    assert_eq!(view["page"]["rows"][0]["action"], "make dev");
    for route in ["settings", "clear", "restore", "dismiss"] {
        let request_line = format!("POST /api/{route}");
        assert_eq!(send_request(address, &request_line, &json!({ "auto": true })).await.0, 405);
    }
}
