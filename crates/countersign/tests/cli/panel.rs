//! The panel's server, over real HTTP. The page itself is tested in a browser, under `interop/`.

mod access;
mod inbox;
mod sequences;
mod settings;
mod view;

use std::{
    io::{BufRead, BufReader, Lines, Read, Write},
    net::TcpStream,
    process::{Child, ChildStdout, Command, Stdio},
    thread,
    time::Duration,
};

use serde_json::Value;

use crate::support::Sandbox;

struct Panel {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
    host: String,
    token: String,
}

#[derive(Debug)]
struct Reply {
    status: u16,
    head: String,
    body: String,
}

impl Panel {
    fn start(sandbox: &Sandbox) -> Self {
        Self::spawn_command(sandbox.command(&["panel", "--no-open"]))
    }

    fn spawn_command(mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
        let url = output.next().unwrap().unwrap();
        let (host, token) = url.strip_prefix("http://").unwrap().split_once("/?token=").unwrap();
        Self { child, output, host: host.into(), token: token.into() }
    }

    /// Sends just these headers, with `HOST` and `TOKEN` filled in.
    fn send_request(&self, start: &str, headers: &[&str], body: &str) -> Reply {
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        let head = format!("{start} HTTP/1.1\r\n{headers}")
            .replace("HOST", &self.host)
            .replace("TOKEN", &self.token);
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let request = format!(
            "{head}Connection: close\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.write_all(request.as_bytes()).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        Reply { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    fn get(&self, path: &str, query: &str) -> Reply {
        self.send_request(&format!("GET {path}?token=TOKEN&{query}"), &["Host: HOST"], "")
    }

    fn post(&self, path: &str, body: &Value) -> Reply {
        self.send_request(
            &format!("POST /api/{path}?token=TOKEN"),
            &["Host: HOST", "Origin: http://HOST"],
            &body.to_string(),
        )
    }

    fn get_view(&self, query: &str) -> Value {
        let reply = self.get("/api/view", query);
        assert_eq!(reply.status, 200, "{reply:?}");
        serde_json::from_str(&reply.body).unwrap()
    }

    /// The opened form of the newest row under `query`.
    fn get_detail(&self, query: &str) -> Value {
        let row = &self.get_view(query)["page"]["rows"][0];
        let reply = self.get("/api/request", &format!("log={}&seq={}", row["log"], row["seq"]));
        serde_json::from_str(&reply.body).unwrap()
    }

    /// The actions that are listed under `query`.
    fn list_actions(&self, query: &str) -> Vec<String> {
        get_column(&self.get_view(query)["page"]["rows"], "action")
    }

    /// The first view that passes `test`. The panel backs off between polls of the store.
    fn wait_for_view(&self, test: impl Fn(&Value) -> bool) -> Value {
        wait_until(|| Some(self.get_view("")).filter(&test))
    }
}

impl Drop for Panel {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

fn get_column(items: &Value, field: &str) -> Vec<String> {
    items.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap().into()).collect()
}

fn wait_until<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let attempt_after_delay = |_| {
        thread::sleep(Duration::from_millis(10));
        attempt()
    };
    (0..2000).find_map(attempt_after_delay).expect("timed out waiting for the condition")
}
