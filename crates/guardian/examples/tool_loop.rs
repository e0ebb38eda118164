//! An agent's tool loop with a store, a guardian, the gate and policy notices.

use approval_core::gate::{self, Gate};
use approval_core::{ApprovalPolicy, EndReason, Header, Payload, Place, Request, Service, prompt};
use guardian::{Guardian, Settings, Surroundings};
use session_log::{JsonlStore, Store};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (workspace, log_directory) = (std::env::current_dir()?, tempfile::tempdir()?);
    let store = JsonlStore::new(log_directory.path());
    let header = Header::new("demo".into(), store.now());
    let session = approval_core::unblock(move || store.create(header)).await?;
    let guardian = Guardian::fixed(Settings::default(), Surroundings::default());
    // Add your own answerer, which asks the person, at `Place::PERSON`.
    let service = Service::new(ApprovalPolicy::Ask).with_answerer(Place::AUTOMATIC, guardian);

    session.start_turn_async().await?;
    session.append_async(Payload::system_prompt(prompt::section(service.policy(&session)))).await?;
    session.append_async(Payload::user_message("List the files.")).await?;
    for command in ["ls", "git push --force"] {
        if let Some(notice) = service.take_notice_async(&session).await? {
            println!("to the model: {notice}");
        }
        let request = Request::shell(command, &workspace);
        match gate::pass(Gate::Ask, Some(&service), &session, request).await {
            Ok(_) => println!("run: {command}"),
            Err(refusal) => println!("to the model: {refusal}"),
        }
        session.set_policy_async(ApprovalPolicy::Never).await?; // The person switches prompts off.
    }
    session.end_turn_async(EndReason::Completed).await?;
    session.close().await;
    Ok(())
}
