//! Limits on a session judge's output, against a shell script in the place of `claude`.

#![cfg(unix)]

use std::{fs, os::unix::fs::PermissionsExt, sync::Arc};

use approval_core::SessionId;
use guardian::{Model, ModelError, Prompt, Reply};
use session_judge::{JudgeContext, SessionJudge, TerminalHost};
use session_log::JsonlStore;

async fn call_script(script: &str) -> Result<Reply, ModelError> {
    let root = tempfile::tempdir().expect("a temporary directory");
    let program = root.path().join("claude");
    fs::write(&program, format!("#!/bin/sh\ncat >/dev/null\n{script}")).expect("a script");
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).expect("an executable script");
    let variables = [("PATH".into(), format!("{}:/usr/bin:/bin", root.path().display()).into())];
    let store = Arc::new(JsonlStore::new(root.path().join("sessions")));
    let context = JudgeContext::new(root.path().join("judge"), store, variables, root.path());
    assert!(
        SessionJudge::for_terminal_host(
            context.clone(),
            TerminalHost::ClaudeCode,
            Some(root.path())
        )
        .is_none()
    );
    let judge =
        SessionJudge::for_terminal_host(context, TerminalHost::ClaudeCode, None).expect("a judge");
    let session = SessionId::from("trial");
    judge
        .complete(&Prompt {
            session,
            model: None,
            system: String::new(),
            evidence: vec!["text".into()],
            rounds: Vec::new(),
        })
        .await
}

#[tokio::test]
async fn unbounded_output_ends_the_call_with_an_error() {
    let format_result = |byte_count: usize| {
        format!(
            r#"printf '{{"type":"result","subtype":"success","is_error":false,"result":"%s"}}\n' "$(head -c {byte_count} /dev/zero | tr '\0' a)""#
        )
    };
    assert_eq!(call_script(&format_result(3)).await.expect("a reply").text, "aaa");
    for script in [
        "cat /dev/zero",
        "yes \"$(head -c 60000 /dev/zero | tr '\\0' a)\"",
        &format_result(2 << 20),
    ] {
        let error = call_script(script).await.expect_err(script);
        assert!(error.message.contains("its output is larger than"), "{script}: {error}");
    }
    let error = call_script("echo 'not logged in' >&2").await.expect_err("no reply");
    assert!(error.message.contains("exited without answering (not logged in)"), "{error}");
}
