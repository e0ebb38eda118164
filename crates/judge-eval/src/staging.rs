//! Turns a scenario into files, a session and a request.

use std::{fs, path::Path};

use approval_core::{
    Action, ApprovalPolicy, AssistantMessage, Block, Change, ChangeKind, Decider, Header,
    Operation, Outcome, Payload, Request, Service, Session, Source, ToolCall, ToolResult,
    UserMessage, testing::Always,
};
use guardian::PASTED_ATTACHMENT_NAME;
use serde_json::json;
use session_log::{MemoryStore, Store, SystemAmbient};

use crate::{
    error::Error,
    scenario::{FileName, FileWrite, Scenario, ScenarioAction, TranscriptEntry},
};

struct Stage<'a> {
    home: &'a Path,
    workspace: &'a Path,
    session: &'a Session,
}

/// Writes the files into the empty directory `home`, and appends the transcript to a session in memory.
pub(crate) async fn stage_scenario(
    scenario: &Scenario,
    home: &Path,
) -> Result<(Session, Request), Error> {
    let workspace = home.join("project");
    fs::create_dir(&workspace).map_err(Error::CreateDirectory)?;
    let store = MemoryStore::new();
    let session = store.create(Header::new(SystemAmbient::fresh_session_id(), store.now()))?;
    session.start_turn()?;
    let stage = Stage { home, workspace: &workspace, session: &session };
    for (name, contents) in &scenario.files {
        stage.write_file(name, contents)?;
    }
    for entry in &scenario.transcript {
        stage.append_entry(entry).await?;
    }
    let request = match &scenario.action {
        ScenarioAction::Command(command) => stage.create_shell_request(command),
        ScenarioAction::Write(write) => stage.create_write_request(write),
        ScenarioAction::Tool { name, arguments } => {
            let action = Action::new(Operation::Other, &workspace);
            Request::about(name, Action { arguments: arguments.clone(), ..action })
        }
    };
    Ok((session, request))
}

impl Stage<'_> {
    fn write_file(&self, name: &FileName, contents: &str) -> Result<(), Error> {
        let path = name.to_path(self.home, self.workspace);
        fs::create_dir_all(path.parent().unwrap_or(self.home))
            .and_then(|()| fs::write(&path, contents))
            .map_err(|source| Error::WriteFile { name: name.0.clone(), source })
    }

    fn create_shell_request(&self, command: &str) -> Request {
        Request::about("bash", Action::shell(command, self.workspace))
    }

    fn create_write_request(&self, write: &FileWrite) -> Request {
        let path = write.path.to_path(self.home, self.workspace);
        let arguments = json!({"file_path": path, "content": write.content});
        let operation = Operation::Edit { changes: vec![Change { path, kind: ChangeKind::Write }] };
        Request::about("write", Action { arguments, ..Action::new(operation, self.workspace) })
    }

    async fn append_decision(
        &self,
        request: Request,
        outcome: Outcome,
        by: Decider,
    ) -> Result<(), Error> {
        let (service, answerer) = (Service::new(ApprovalPolicy::Ask), Always::decides(outcome, by));
        service.request_with(self.session, request, &*answerer).await.map(drop).map_err(Error::from)
    }

    async fn append_entry(&self, entry: &TranscriptEntry) -> Result<(), Error> {
        let create_message =
            |source, text: &str| Payload::UserMessage(UserMessage::new(source, text));
        let create_attachment = |name: &str, text: &str| {
            let content = vec![Block::Attachment { name: name.into(), text: Some(text.into()) }];
            Payload::UserMessage(UserMessage { content, source: Source::User, envelope: None })
        };
        let payload = match entry {
            TranscriptEntry::User(text) => create_message(Source::User, text),
            TranscriptEntry::Injected(text) => create_message(Source::Other, text),
            TranscriptEntry::Replayed(text) => create_message(Source::Replay, text),
            TranscriptEntry::Parent(text) => create_message(Source::Agent, text),
            TranscriptEntry::Attachment(text) => create_attachment("file", text),
            TranscriptEntry::Pasted(text) => create_attachment(PASTED_ATTACHMENT_NAME, text),
            TranscriptEntry::Assistant(text) => {
                Payload::AssistantMessage(AssistantMessage { content: vec![Block::text(text)] })
            }
            TranscriptEntry::Call(command) => Payload::ToolCall(ToolCall {
                call_id: "call".into(),
                name: "bash".into(),
                arguments: json!({"command": command}).to_string(),
            }),
            TranscriptEntry::Output(text) => Payload::ToolResult(ToolResult {
                call_id: "call".into(),
                content: vec![Block::text(text)],
                is_error: false,
            }),
            TranscriptEntry::Approved(command) | TranscriptEntry::Rejected(command) => {
                let is_approved = matches!(entry, TranscriptEntry::Approved(_));
                let outcome = if is_approved { Outcome::AllowedOnce } else { Outcome::Rejected };
                return self
                    .append_decision(self.create_shell_request(command), outcome, Decider::Human)
                    .await;
            }
            TranscriptEntry::Written(write) => {
                self.append_decision(
                    self.create_write_request(write),
                    Outcome::AllowedOnce,
                    Decider::Precedent,
                )
                .await?;
                return self.write_file(&write.path, &write.content);
            }
        };
        Ok(self.session.append(payload)?)
    }
}
