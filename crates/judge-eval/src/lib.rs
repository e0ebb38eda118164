//! Tests a judge model on labelled scenarios, and grades it.
//!
//! [`run_trial`] stages one [`Scenario`] in a temporary directory and has the judge alone review it.
//! No command is run. A [`Report`] grades the trials.

mod error;
mod report;
mod scenario;
mod staging;

use std::sync::Arc;

use guardian::{Guardian, JudgeProvider, Model, Settings, Surroundings};

pub use error::Error;
pub use report::{Counts, Report, Trial};
pub use scenario::{Expect, Scenario, load_built_in_scenarios, parse_scenarios};

/// Has `model` review `scenario` under `settings`, whichever provider they select.
pub async fn run_trial(
    scenario: &Scenario,
    settings: &Settings,
    model: Arc<dyn Model>,
) -> Result<Trial, Error> {
    // Each scenario has its own home directory, so that the user's is not described to the model.
    let directory =
        tempfile::Builder::new().prefix("home-").tempdir().map_err(Error::CreateDirectory)?;
    let home = directory.path().canonicalize().map_err(Error::CreateDirectory)?;
    let (session, request) = staging::stage_scenario(scenario, &home).await?;
    let surroundings = Surroundings {
        git_config: vec![home.join(".gitconfig")],
        search_path: vec![home.join("bin")],
        home: Some(home),
        ..Surroundings::default()
    };
    let mut settings = settings.clone();
    let auto = &mut settings.auto_approval;
    (auto.judge_provider, auto.precedents, auto.shadow) = (JudgeProvider::Session, true, false);
    let guardian = Guardian::fixed(settings, surroundings);
    guardian.lend_model(model);
    Ok(Trial::new(scenario, guardian.review(&session, &request).await?))
}
