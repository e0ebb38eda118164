//! An ACP agent that only generates traffic, as fast as it can. Each prompt is a [`Task`] as JSON.

use std::{
    env,
    io::{self, BufWriter, Write},
    time::Duration,
};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::slow_store;
use crate::bench::measure::Samples;

/// On this request the agent asks permission in session 1, then streams a chunk in session 0.
pub const INTERLEAVE_METHOD: &str = "_bench/interleave";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Task {
    Nothing,
    /// Streams words. Real agents write each line by itself; `batched` is as fast as a pipe can go.
    Chunks {
        count: usize,
        sessions: usize,
        batched: bool,
    },
    /// Starts tool calls, and finishes none.
    Calls {
        count: usize,
    },
    /// Asks to read a file, again and again, and reports the median wait.
    Requests {
        count: usize,
    },
}

pub fn run() -> anyhow::Result<()> {
    if let Ok(delay_ms) = env::var(slow_store::DELAY_VARIABLE) {
        return slow_store::run_proxy(Duration::from_millis(delay_ms.parse()?));
    }
    let (mut lines, mut session_count, mut request_count) = (io::stdin().lines(), 0, 0);
    let mut output = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    while let Some(line) = lines.next() {
        let request: Value = serde_json::from_str(&line?)?;
        let mut result = json!({ "stopReason": "end_turn" });
        if request["method"] == "session/new" {
            result = json!({ "sessionId": format_session_id(session_count) });
            session_count += 1;
        } else if request["method"].is_null() {
            continue;
        } else if request["method"] == INTERLEAVE_METHOD {
            request_count += 1;
            writeln!(output, "{}", build_permission_request(request_count, 1))?;
            run_task(
                Task::Chunks { count: 1, sessions: 1, batched: true },
                &mut lines,
                &mut output,
            )?;
        } else if let Some(task) = request["params"]["prompt"][0]["text"].as_str() {
            result["_meta"] =
                json!(run_task(serde_json::from_str(task)?, &mut lines, &mut output)?);
        }
        writeln!(output, "{}", json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }))?;
        output.flush()?;
    }
    Ok(())
}

pub fn format_session_id(number: usize) -> String {
    format!("0f6b8f5a-68ae-47e5-9683-{number:012}")
}

fn build_permission_request(id: usize, session_index: usize) -> Value {
    let input = json!({ "command": "cat notes.txt" });
    let params = json!({
        "sessionId": format_session_id(session_index),
        "toolCall": { "toolCallId": format!("read_{id}"), "kind": "execute", "rawInput": input },
        "options": [{ "optionId": "yes", "name": "Yes", "kind": "allow_once" }],
    });
    json!({ "jsonrpc": "2.0", "id": id, "method": "session/request_permission", "params": params })
}

fn run_task(
    task: Task,
    lines: &mut impl Iterator<Item = io::Result<String>>,
    output: &mut impl Write,
) -> anyhow::Result<Option<Duration>> {
    let format_prefix = |number| {
        format!(
            r#"{{"jsonrpc":"2.0","method":"session/update","params":{{"sessionId":"{}","update":{{"sessionUpdate":"#,
            format_session_id(number)
        )
    };
    match task {
        Task::Nothing => {}
        Task::Chunks { count, sessions, batched } => {
            let words = ["The ", r#"\"quoted\" "#, "résumé of a longer piece, ", r"a line.\n", "x"];
            let format_chunk = |index: usize| {
                let (prefix, text) = (format_prefix(index % sessions), words[index % words.len()]);
                format!(
                    r#"{prefix}"agent_message_chunk","messageId":"msg_1","content":{{"type":"text","text":"{text}"}}}}}}}}"#
                ) + "\n"
            };
            let chunks: Vec<String> = (0..sessions * words.len()).map(format_chunk).collect();
            for chunk in chunks.iter().cycle().take(count) {
                output.write_all(chunk.as_bytes())?;
                if !batched {
                    output.flush()?;
                }
            }
        }
        Task::Calls { count } => {
            let prefix = format_prefix(0);
            for index in 0..count {
                writeln!(
                    output,
                    r#"{prefix}"tool_call","toolCallId":"call_{index}","title":"ls","kind":"execute","status":"pending","rawInput":{{"command":"ls"}}}}}}}}"#
                )?;
                output.flush()?;
            }
        }
        Task::Requests { count } => {
            let mut id = 0;
            let waits = Samples::measure(count, || {
                id += 1;
                writeln!(output, "{}", build_permission_request(id, 0))?;
                output.flush()?;
                let answer = lines.next().context("the input ended")??;
                anyhow::ensure!(answer.contains(r#""optionId":"yes""#), "not granted: {answer}");
                Ok(())
            })?;
            return Ok(Some(waits.median()));
        }
    }
    Ok(None)
}
