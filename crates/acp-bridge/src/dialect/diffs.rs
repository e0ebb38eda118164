//! An edit that only ACP's `diff` content describes.

use std::collections::HashSet;

use agent_tools::{HumanOnlyReason::NoAction, Interpretation};
use approval_core::{Change, ChangeKind, Operation};
use serde_json::{Value, json};

use super::report::{CallReport, DialectResult, require_literal_path};
use crate::tool_call::ParsedCall;

const CONTEXT_LINE_COUNT: usize = 3;

fn list_diffs<'a>(call: &'a ParsedCall<'_>) -> impl Iterator<Item = &'a Value> {
    call.content.iter().filter(|item| item["type"] == "diff")
}

pub fn has_diff(call: &ParsedCall<'_>) -> bool {
    list_diffs(call).next().is_some()
}

pub fn interpret_diffs(report: &CallReport<'_>) -> DialectResult {
    let mut calls = [Some(&report.call), report.earlier.as_ref()].into_iter().flatten();
    let source = calls.find(|call| has_diff(call)).ok_or(NoAction)?;
    let (mut changes, mut files, mut seen_paths) = (Vec::new(), Vec::new(), HashSet::new());
    for diff in list_diffs(source) {
        let old_text = diff["oldText"].as_str().unwrap_or_default();
        let new_text = diff["newText"].as_str().ok_or(NoAction)?;
        // ACP has no way to say "delete", so emptying a file may be that.
        let is_deletion =
            diff["_meta"]["kind"] == "delete" || (new_text.is_empty() && !old_text.is_empty());
        let kind = if is_deletion { ChangeKind::Delete } else { ChangeKind::Write };
        let path = require_literal_path(diff["path"].as_str())?;
        let (line, old_text, new_text) = trim_unchanged_lines(old_text, new_text);
        files.push(json!({
            "path": path, "change": kind, "fromLine": line, "oldText": old_text, "newText": new_text,
        }));
        seen_paths.insert(report.session_directory.join(path));
        changes.push(Change { path: path.to_owned(), kind });
    }
    // The diff of a move names only its destination.
    for path in report.call.locations.iter().chain(&source.locations) {
        if seen_paths.insert(report.session_directory.join(path)) {
            files.push(json!({ "path": path, "change": ChangeKind::Delete }));
            changes.push(Change { path: path.clone(), kind: ChangeKind::Delete });
        }
    }
    let mut arguments = json!({});
    arguments["files"] = files.into();
    if report.call.has_input() {
        arguments["input"] = report.call.input.clone();
    }
    Ok(Interpretation::new(Operation::Edit { changes }, arguments, &report.context))
}

/// Agents send both whole files, which would exceed the judge's budget. This keeps every changed
/// line, and returns the number of the first line kept.
fn trim_unchanged_lines<'a>(old_text: &'a str, new_text: &'a str) -> (usize, &'a str, &'a str) {
    fn measure_common<'a>(
        old_lines: impl Iterator<Item = &'a str> + Clone,
        new_lines: impl Iterator<Item = &'a str>,
    ) -> (usize, usize, usize) {
        let count = old_lines.clone().zip(new_lines).take_while(|(a, b)| a == b).count();
        let trimmed_count = count.saturating_sub(CONTEXT_LINE_COUNT);
        let measure = |count| old_lines.clone().take(count).map(str::len).sum();
        (trimmed_count, measure(trimmed_count), measure(count))
    }
    let split = |text: &'a str| text.split_inclusive('\n');
    let (line_count, start, prefix_length) = measure_common(split(old_text), split(new_text));
    let (_, suffix_length, _) = measure_common(
        split(&old_text[prefix_length..]).rev(),
        split(&new_text[prefix_length..]).rev(),
    );
    let trim = |text: &'a str| &text[start..text.len() - suffix_length];
    (line_count + 1, trim(old_text), trim(new_text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unchanged_ends_are_trimmed() {
        let [old_text, new_text] =
            ["", "x\n"].map(|middle| format!("1\n2\n3\n4\n5\n{middle}6\n7\n8\n9"));
        assert_eq!(
            trim_unchanged_lines(&old_text, &new_text),
            (3, "3\n4\n5\n6\n7\n8\n", "3\n4\n5\nx\n6\n7\n8\n")
        );
        assert_eq!(trim_unchanged_lines("", "a\n"), (1, "", "a\n"));
    }
}
