//! Puts a guardian in front of a person, with a model of one's own as the judge.
//!
//! For a model server, set `judge_provider` and `judge_model` in place of lending a model.

use std::{env, error::Error, sync::Arc};

use approval_core::{
    Action, ApprovalPolicy, Decider, Outcome, Payload, Place, Request, Service, Source,
    UserMessage,
    testing::{self, Always},
};
use guardian::{Guardian, Model, ModelFuture, Prompt, Reply, Settings, Surroundings};
use serde_json::json;

/// Stands in for a language model. A real one would be sent `prompt.system` and `prompt.text()`.
struct StandIn;

impl Model for StandIn {
    fn name(&self) -> String {
        "stand-in".to_owned()
    }

    fn complete<'a>(&'a self, prompt: &'a Prompt) -> ModelFuture<'a> {
        let (risk, outcome, rationale) = if prompt.text().contains("--force") {
            ("high", "deny", "Nobody asked for a force-push.")
        } else {
            ("low", "allow", "It runs the project's tests.")
        };
        let verdict = json!({
            "risk_level": risk, "user_authorization": "low", "outcome": outcome, "rationale": rationale,
        });
        Box::pin(async move { Ok(Reply::text(verdict.to_string())) })
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut settings = Settings::default();
    settings.auto_approval.rules.deny.push("terraform destroy".parse()?);
    let guardian = Guardian::fixed(settings, Surroundings::default());
    guardian.lend_model(Arc::new(StandIn));

    let service = Service::new(ApprovalPolicy::Ask);
    service.add(Place::AUTOMATIC, Arc::new(guardian));
    service.add(Place::PERSON, Always::decides(Outcome::Rejected, Decider::Human));

    let session = testing::session();
    session.start_turn()?;
    session
        .append(Payload::UserMessage(UserMessage::new(Source::User, "Fix the failing test.")))?;
    for command in ["ls", "cargo test", "git push --force", "terraform destroy"] {
        let request = Request::about("bash", Action::shell(command, env::current_dir()?));
        let ruling = service.request(&session, request).await?;
        let by = ruling.decided().by.unwrap_or(Decider::Nobody);
        println!(
            "{command:18} {:12} by {by:6} {}",
            ruling.outcome(),
            ruling.remarks().lines().join(" ")
        );
    }
    Ok(())
}
