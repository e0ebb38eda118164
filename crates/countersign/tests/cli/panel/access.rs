use std::{
    fs,
    net::{Ipv4Addr, TcpListener},
    os::unix::fs::PermissionsExt,
};

use super::{Panel, wait_until};
use crate::support::Sandbox;

fn assert_nothing_changed(sandbox: &Sandbox) {
    assert!(["panel.json", "settings.yaml"].iter().all(|name| !sandbox.home.join(name).exists()));
}

#[test]
fn a_public_url_adds_one_host_and_origin_and_prints_a_qr_code() {
    let sandbox = Sandbox::new();
    let arguments = ["panel", "--no-open", "--public-url", "https://desk.example/approve"];
    let mut panel = Panel::spawn_command(sandbox.command(&arguments));
    let lines: Vec<_> = panel.output.by_ref().take(12).map(Result::unwrap).collect();
    assert!(panel.host.starts_with("127.0.0.1:"));
    assert_eq!(lines[0], format!("https://desk.example/approve/?token={}", panel.token));
    assert!(lines[1..].iter().all(|line| line.chars().all(|c| " ▀▄█".contains(c))), "{lines:?}");
    for (host, origin, query, status) in [
        ("desk.example", "https://desk.example", "token=TOKEN", 204),
        ("desk.example:443", "https://desk.example", "token=TOKEN", 204),
        ("HOST", "https://desk.example", "token=TOKEN", 204),
        ("HOST", "http://HOST", "token=TOKEN", 204),
        ("desk.example", "https://desk.example", "", 401),
        ("desk.example", "http://desk.example", "token=TOKEN", 403),
        ("desk.example", "https://desk.example:8443", "token=TOKEN", 403),
        ("other.example", "https://desk.example", "token=TOKEN", 403),
    ] {
        let headers = [&*format!("Host: {host}"), &format!("Origin: {origin}")];
        let reply = panel.send_request(&format!("POST /api/restore?{query}"), &headers, "");
        assert_eq!(reply.status, status, "{headers:?} {query}");
    }
    for url in ["desk.example", "ftp://desk.example", "https://me:pw@desk.example", "https://a/?b"]
    {
        let output = sandbox.run(&["panel", "--no-open", "--public-url", url]);
        assert!(output.code == Some(2) && output.stderr.contains("--public-url"), "{output:?}");
    }
}

#[test]
fn the_screen_approves_no_read_of_the_token_or_the_inbox() {
    let sandbox = Sandbox::new();
    let panel = Panel::start(&sandbox);
    let output = format!("http://{}/?token={}\n", panel.host, panel.token);
    fs::write(sandbox.workspace.join("nohup.out"), output).unwrap();
    let (home, pid) = (sandbox.home.display(), panel.child.id());
    for command in [
        "cat nohup.out".to_owned(),
        "grep -r http .".to_owned(),
        format!("ls {home}/inbox"),
        format!("cat /proc/{pid}/fd/1"),
    ] {
        let output = sandbox.run(&["check", &command]);
        assert!(output.stdout.contains("decision"), "{output:?}");
        assert!(!output.stdout.contains(r#""decision":"allow""#), "{output:?}");
    }
}

#[test]
fn every_request_needs_the_whole_token() {
    let sandbox = Sandbox::new();
    let (panel, other) = (Panel::start(&sandbox), Panel::start(&sandbox));
    assert!(panel.host.starts_with("127.0.0.1:") && panel.token.len() == 64);
    let wrong =
        ["", "token=", "token=TOKEN0", "xtoken=TOKEN", "ticket=TOKEN", "ticket="].map(String::from);
    let wrong = wrong
        .into_iter()
        .chain([&panel.token[..63], &other.token].map(|token| format!("token={token}")));
    for query in wrong {
        for start in [
            "GET /",
            "GET /main.js",
            "GET /api/view",
            "GET /nothing",
            "GET /api/inbox",
            "POST /api/answer",
            "POST /api/clear",
            "PUT /api/clear",
        ] {
            let reply = panel.send_request(
                &format!("{start}?{query}"),
                &["Host: HOST", "Origin: http://HOST"],
                "",
            );
            assert!(
                reply.status == 401 && !format!("{reply:?}").contains(&panel.token),
                "{start}?{query}: {reply:?}"
            );
        }
    }
    assert_nothing_changed(&sandbox);
}

#[test]
fn a_token_does_not_excuse_a_foreign_host_or_origin() {
    let sandbox = Sandbox::new();
    let panel = Panel::start(&sandbox);
    let port = panel.host.split_once(':').unwrap().1;
    let rebound = format!("Host: panel.example:{port}");
    for headers in [
        &[][..],
        &[rebound.as_str()],
        &["Host: 127.0.0.1"],
        &["Host: HOST.example"],
        &["Host: HOST", "Host: panel.example"],
        &["Host: HOST", "Origin: null"],
        &["Host: HOST", "Origin: http://panel.example"],
        &["Host: HOST", "Origin: http://127.0.0.1:1"],
        &["Host: HOST", "Origin: http://HOST.example"],
        &["Host: HOST", "Origin: https://HOST"],
    ] {
        for start in ["GET /?token=TOKEN", "POST /api/settings?token=TOKEN"] {
            assert_eq!(
                panel.send_request(start, headers, r#"{"auto":false}"#).status,
                403,
                "{start} {headers:?}"
            );
        }
    }
    assert_eq!(panel.send_request("POST /api/clear?token=TOKEN", &["Host: HOST"], "").status, 403);
    assert_eq!(panel.get("/api/clear", "").status, 405);
    assert_nothing_changed(&sandbox);
    assert_eq!(
        panel.send_request("GET /?token=TOKEN", &[&format!("Host: localhost:{port}")], "").status,
        200
    );
}

#[test]
fn every_reply_has_the_strict_policy_and_no_cookie() {
    let panel = Panel::start(&Sandbox::new());
    let refused = panel.send_request("GET /", &["Host: HOST"], "");
    let replies = [
        panel.get("/", ""),
        panel.get("/api/view", ""),
        panel.get("/../Cargo.toml", ""),
        panel.get("/api/view", "by=x"),
        refused,
    ];
    assert_eq!(replies.each_ref().map(|reply| reply.status), [200, 200, 404, 400, 401]);
    for reply in replies {
        for expected in [
            "default-src 'none'",
            "frame-ancestors 'none'",
            "referrer-policy: no-referrer",
            "no-store",
        ] {
            assert!(reply.head.contains(expected), "{reply:?}");
        }
        for forbidden in ["unsafe-", "set-cookie", "access-control"] {
            assert!(!reply.head.contains(forbidden), "{reply:?}");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_browser_is_started_with_an_address_that_works_once() {
    let sandbox = Sandbox::new();
    let (launcher, launched) = (sandbox.user.join("xdg-open"), sandbox.user.join("launched"));
    fs::write(&launcher, "#!/bin/sh\necho \"$1\" > \"$HOME/launched\"\n").unwrap();
    fs::set_permissions(&launcher, fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = sandbox.command(&["panel"]);
    command.env("PATH", &sandbox.user);
    let panel = Panel::spawn_command(command);

    let url = wait_until(|| fs::read_to_string(&launched).ok().filter(|url| url.ends_with('\n')));
    assert!(!url.contains(&panel.token));
    let start = format!("GET {}", url.trim().split_once(&panel.host).unwrap().1);
    let first = panel.send_request(&start, &["Host: HOST"], "");
    assert!(first.status == 303 && first.head.contains(&panel.token), "{first:?}");
    assert_eq!(panel.send_request(&start, &["Host: HOST"], "").status, 401);
}

#[test]
fn a_port_in_use_is_an_error_that_says_what_to_do() {
    let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let output = Sandbox::new().run(&["panel", "--no-open", "--port", &port]);
    assert!(
        output.code == Some(2) && output.stdout.is_empty() && output.stderr.contains("--port"),
        "{output:?}"
    );
}
