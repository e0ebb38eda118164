//! Roles, revocation and limits.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::Value;

use crate::harness::Team;

const READERS: &[&str] = &["approver", "viewer"];

/// Each route, the roles that may use it, and its status for them when the body is `{}`.
const ROUTES: &[(&str, &str, &[&str], u16)] = &[
    ("GET", "/", READERS, 200),
    ("GET", "/main.js", READERS, 200),
    ("GET", "/missing", READERS, 404),
    ("GET", "/metrics", READERS, 200),
    ("GET", "/api/view", READERS, 200),
    ("GET", "/api/inbox", READERS, 200),
    ("GET", "/api/request?log=0&seq=0", READERS, 409),
    ("POST", "/api/answer", &["approver"], 422),
    ("POST", "/api/settings", &["approver"], 405),
    ("POST", "/api/clear", &["approver"], 405),
    ("POST", "/api/restore", &["approver"], 405),
    ("POST", "/api/dismiss", &["approver"], 405),
    ("GET", "/team/v1/identity", &["machine"], 200),
    ("POST", "/team/v1/events?generation=0&from=0&live=false", &["machine"], 400),
    ("POST", "/team/v1/wait", &["machine"], 422),
    ("POST", "/team/v1/finish", &["machine"], 422),
];

#[test]
#[ignore = "needs PostgreSQL"]
fn every_route_is_tried_with_every_role_and_with_revoked_tokens() {
    let team = Team::start();
    let server = team.start_instance(&[]);
    let tokens =
        ["machine", "approver", "viewer"].map(|role| (role, team.create_token(role, role)));
    for (method, path, roles, status) in ROUTES {
        for (role, token) in &tokens {
            let expected = if roles.contains(role) { *status } else { 403 };
            assert_eq!(
                server.send_request(method, path, token, "{}").0,
                expected,
                "{role}: {method} {path}"
            );
        }
    }
    let page = format!("/?token={}", tokens[2].1);
    assert!(
        send_raw_request(&server.url, &format!("GET {page} HTTP/1.0\r\n\r\n")).contains(" 200 ")
    );

    let stored = team.run_sql("SELECT t::text FROM countersign_tokens AS t")
        + &team.run_command(&["token", "list"]).stdout;
    assert!(
        tokens.iter().all(|(role, token)| stored.contains(role) && !stored.contains(&token[12..]))
    );
    for selector in [&["machine"][..], &["approver"], &["--id", "3"]] {
        let revoke = [&["token", "revoke"], selector].concat();
        assert_eq!(
            [team.run_command(&revoke).code, team.run_command(&revoke).code],
            [Some(0), Some(2)]
        );
    }
    let listed: Vec<Value> =
        serde_json::from_str(&team.run_command(&["token", "list", "--json"]).stdout).unwrap();
    assert_eq!(listed.iter().filter(|token| token["revokedAt"].is_string()).count(), 3);
    let unknown = format!("countersign_{}", "0".repeat(64));
    for (method, path, ..) in ROUTES {
        for token in tokens.iter().map(|(_, token)| token.as_str()).chain(["", &unknown]) {
            assert_eq!(server.send_request(method, path, token, "{}").0, 401, "{method} {path}");
        }
    }
    assert_eq!(team.run_command(&["token", "create", "--role", "machine", "a:b"]).code, Some(2));
}

fn send_raw_request(url: &str, request: &str) -> String {
    let mut stream = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    let mut status_line = [0; 13];
    stream.read_exact(&mut status_line).unwrap();
    String::from_utf8_lossy(&status_line).into_owned()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn oversized_bodies_are_refused_and_health_follows_the_database() {
    let team = Team::start();
    let (server, token) = (team.start_instance(&[]), team.create_token("machine", "laptop"));
    let events = "/team/v1/events?generation=0&from=0&live=false";
    let request = format!(
        "POST {events} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {token}\r\nContent-Length: 70000000\r\n\r\n"
    );
    assert!(send_raw_request(&server.url, &request).contains(" 413 "));
    assert_eq!(
        server.send_request("POST", "/team/v1/wait", &token, vec![b' '; (2 << 20) + 1]).0,
        413
    );

    let check_health = || server.send_request("GET", "/healthz", "", "").0;
    assert_eq!(check_health(), 200);
    team.postgres.crash().unwrap();
    assert_eq!(
        [check_health(), server.send_request("GET", "/team/v1/identity", &token, "").0],
        [503; 2]
    );
    team.postgres.resume().unwrap();
    assert_eq!(check_health(), 200);
}
