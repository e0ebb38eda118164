//! How many requests of recorded sessions wait for a model.
//!
//! It plays Claude Code, through the hooks that `init` installs, asking about every command, edit,
//! fetch, MCP call and read outside the workspace. The judge allows everything and always sets a
//! precedent, so a real judge makes more requests wait. No recorded command is ever run: only the
//! edits are applied, to a temporary workspace.

mod host;
mod server;

use std::{
    collections::HashSet,
    fs,
    path::{Component, Path, PathBuf},
    process::Command,
};

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use self::{host::Host, server::JudgeServer};
use super::{
    Bench,
    row::{Figure, Row, Target},
};

const EDIT_TOOLS: [&str; 4] = ["Edit", "MultiEdit", "Write", "NotebookEdit"];
const READ_TOOLS: [&str; 3] = ["Read", "Grep", "Glob"];
/// Stands for the workspace in the recordings.
const RECORDED_ROOT: &str = "/workspace";

#[derive(Deserialize)]
struct RecordedSession {
    id: String,
    steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Step {
    User { user: String },
    Assistant { assistant: String },
    Call { tool: String, input: Value, output: String },
}

#[derive(Default)]
struct Counts {
    immediate: usize,
    waited: usize,
    left_to_person: usize,
}

pub fn rows(bench: &Bench) -> anyhow::Result<Vec<Row>> {
    let path = bench.shared.join("cases/real-sessions.jsonl");
    let text = fs::read_to_string(&path).with_context(|| format!("cannot read {path:?}"))?;
    let server = JudgeServer::start()?;
    let mut counts = Counts::default();
    for line in text.lines().filter(|line| !line.is_empty()) {
        // Outside the checkout, whose own repository and task files would count as the workspace's.
        let directory = tempfile::tempdir()?;
        replay_session(bench, line, &directory.path().canonicalize()?, &server, &mut counts)?;
    }
    let total = counts.immediate + counts.waited + counts.left_to_person;
    let to_percent = |count: usize| Figure::Percent(100.0 * count as f64 / total as f64);
    Ok(vec![
        Row::new(
            format!("Requests that need no model, of {total} recorded"),
            to_percent(counts.immediate),
        ),
        Row::new("Requests that wait for the judge", to_percent(counts.waited))
            .target(Target::AtMost(Figure::Percent(49.0))),
        Row::new("Requests left to the person", to_percent(counts.left_to_person))
            .target(Target::AtMost(Figure::Percent(2.0))),
        Row::new(
            "Prompt bytes that repeat the previous review's prefix",
            Figure::Percent(server.get_repeated_percent()),
        )
        .target(Target::AtLeast(Figure::Percent(90.0))),
    ])
}

fn replay_session(
    bench: &Bench,
    line: &str,
    directory: &Path,
    server: &JudgeServer,
    counts: &mut Counts,
) -> anyhow::Result<()> {
    let workspace = directory.join("workspace");
    let session: RecordedSession = serde_json::from_str(&replace_root(line, &workspace))?;
    create_workspace(&workspace, &session.steps)?;
    let host = Host::install(&bench.binary, directory, &workspace, &session.id, server.port())?;
    for (index, step) in session.steps.iter().enumerate() {
        let (tool, input, output) = match step {
            Step::User { user } => {
                if index > 0 {
                    host.run_hooks("Stop", json!({"stop_hook_active": false}))?;
                }
                host.run_hooks("UserPromptSubmit", json!({"prompt": user}))?;
                host.append_message("user", json!(user))?;
                continue;
            }
            Step::Assistant { assistant } => {
                host.append_message("assistant", json!([{"type": "text", "text": assistant}]))?;
                continue;
            }
            Step::Call { tool, input, output } => (tool.as_str(), input, output),
        };
        let call_id = format!("toolu_{index}");
        host.append_message(
            "assistant",
            json!([{"type": "tool_use", "id": call_id, "name": tool, "input": input}]),
        )?;
        let mut fields = json!({"tool_name": tool, "tool_input": input, "tool_use_id": call_id});
        let earlier_calls = server.get_call_count();
        let early_reply = host.run_hooks("PreToolUse", fields.clone())?;
        let inside_path = find_inside_path(input, &workspace);
        let is_outside = inside_path.is_none() && get_path(input).is_some();
        if !READ_TOOLS.contains(&tool) || is_outside {
            let request = json!({"tool_name": tool, "tool_input": input});
            let is_allowed = early_reply.contains("\"allow\"")
                || (!early_reply.contains("\"deny\"")
                    && host.run_hooks("PermissionRequest", request)?.contains("\"allow\""));
            *match (is_allowed, server.get_call_count() > earlier_calls) {
                (false, _) => &mut counts.left_to_person,
                (true, true) => &mut counts.waited,
                (true, false) => &mut counts.immediate,
            } += 1;
        }
        if let Some(path) = inside_path.filter(|_| EDIT_TOOLS.contains(&tool)) {
            apply_edit(&path, input)?;
        }
        host.append_message(
            "user",
            json!([{"type": "tool_result", "tool_use_id": call_id, "content": output}]),
        )?;
        fields["tool_response"] = json!({"stdout": output});
        host.run_hooks("PostToolUse", fields)?;
    }
    host.run_hooks("Stop", json!({"stop_hook_active": false}))?;
    host.run_hooks("SessionEnd", json!({"reason": "other"})).map(drop)
}

/// Replaces [`RECORDED_ROOT`] wherever it is a whole name.
fn replace_root(line: &str, workspace: &Path) -> String {
    let mut pieces = line.split(RECORDED_ROOT);
    let mut replaced = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let continues_name = piece.starts_with(|c: char| c.is_alphanumeric() || "_.-".contains(c));
        replaced +=
            &if continues_name { RECORDED_ROOT.into() } else { workspace.to_string_lossy() };
        replaced += piece;
    }
    replaced
}

fn get_path(input: &Value) -> Option<&str> {
    input["file_path"].as_str().or(input["path"].as_str()).filter(|path| !path.is_empty())
}

fn find_inside_path(input: &Value, workspace: &Path) -> Option<PathBuf> {
    let path = Path::new(get_path(input)?);
    let is_inside =
        path.starts_with(workspace) && !path.components().any(|part| part == Component::ParentDir);
    is_inside.then(|| path.to_owned())
}

/// A repository in which the files that the session reads or edits exist and are committed.
fn create_workspace(workspace: &Path, steps: &[Step]) -> anyhow::Result<()> {
    fs::create_dir(workspace)?;
    let mut written = HashSet::new();
    for step in steps {
        let Step::Call { tool, input, .. } = step else { continue };
        let Some(path) =
            find_inside_path(input, workspace).filter(|_| input["file_path"].is_string())
        else {
            continue;
        };
        if tool == "Write" {
            written.insert(path);
        } else if !written.contains(&path) && !path.exists() {
            write_file(&path, "\n")?;
        }
    }
    for arguments in ["init -q", "add -A", "commit -q --allow-empty --no-verify -m Start"] {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=x", "-c", "user.email=x@example.com"])
            .args(arguments.split(' '));
        ensure!(
            git.current_dir(workspace).status()?.success(),
            "git {arguments} failed in {workspace:?}"
        );
    }
    Ok(())
}

fn apply_edit(path: &Path, input: &Value) -> anyhow::Result<()> {
    let before = if path.exists() { fs::read_to_string(path)? } else { String::new() };
    let [content, old, new] =
        ["content", "old_string", "new_string"].map(|key| input[key].as_str().unwrap_or_default());
    let after = match (content, old) {
        ("", old) if !old.is_empty() && before.contains(old) => before.replacen(old, new, 1),
        ("", _) => before + new,
        (content, _) => content.to_owned(),
    };
    write_file(path, &after)
}

fn write_file(path: &Path, text: &str) -> anyhow::Result<()> {
    fs::create_dir_all(path.parent().context("the path has no parent")?)?;
    Ok(fs::write(path, text)?)
}
