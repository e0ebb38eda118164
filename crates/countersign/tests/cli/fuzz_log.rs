//! Logs with odd contents, through the commands that show them.

use std::fs;

use mutator::fuzz;
use serde_json::{Value, json};

use crate::support::{Sandbox, parse_json_lines};

const FIXTURE: &str = include_str!("../../../session-log/tests/log/fixtures/countersign-1.jsonl");

/// The fixture in dsh's format, where no checksum keeps a change from the commands.
fn convert_to_dsh() -> Vec<Value> {
    let mut lines = parse_json_lines(FIXTURE);
    lines[0]["version"] = json!(0);
    for line in &mut lines {
        line.as_object_mut().unwrap().retain(|key, _| key != "sum" && key != "writer");
    }
    lines
}

#[test]
fn any_log_is_shown_as_text_or_refused() {
    let (sandbox, lines) = (Sandbox::new(), convert_to_dsh());
    let path = sandbox.home.join("sessions/sample.jsonl");
    fs::create_dir(sandbox.home.join("sessions")).unwrap();
    let file = path.to_str().unwrap();
    let seed: String = lines.iter().map(|line| format!("{line}\n")).collect();
    fuzz(20, &lines, |mutator| {
        // Most mutations make the log invalid. Keeping only the others lets them accumulate.
        let mut text = seed.clone().into_bytes();
        for _ in 0..40 {
            let next = mutator.lines(&text);
            fs::write(&path, &next).unwrap();
            if session_log::verify(&path).is_ok_and(|log| log.state.events() > 20) {
                text = next;
            }
        }
        if mutator.one_in(3) {
            text = mutator.lines(&text);
        }
        fs::write(&path, &text).unwrap();
        let is_intact = session_log::verify(&path).is_ok();
        for command in [&["show", file][..], &["state", file], &["list"], &["stats"]] {
            let output = sandbox.run(&[&["log"], command].concat());
            let context = format!("{command:?}: {output:?}\n{}", text.escape_ascii());
            assert!(
                output.code == Some(0) || !is_intact && matches!(output.code, Some(1 | 2)),
                "{context}"
            );
            let is_control =
                |c: char| c.is_control() && !matches!(c, '\n' | '\t') || c == '\u{202e}';
            assert!(
                !output.stdout.contains(is_control) && !output.stderr.contains(is_control),
                "{context}"
            );
        }
        is_intact
    });
}
