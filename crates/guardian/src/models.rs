//! The model that the settings select as the judge.

use std::sync::Arc;

use model_providers::{Model, Provider};
use parking_lot::Mutex;

use crate::settings::{Choice, NoJudge, Settings};

type ModelFactory = Box<dyn FnOnce() -> Option<Arc<dyn Model>> + Send>;
type Environment = Box<dyn Fn(&str) -> Option<String> + Send + Sync>;

#[derive(Default)]
pub(crate) struct Models {
    pub environment: Option<Environment>,
    pub lent: Mutex<Option<Arc<dyn Model>>>,
    /// Replaces `lent` when a lent model is next needed.
    pub factory: Mutex<Option<ModelFactory>>,
    /// Built for the first review, and kept for its connections.
    served: Mutex<Option<(Choice, Arc<dyn Model>)>>,
}

impl Models {
    /// The model's name for the log, and the model.
    pub fn select_model(&self, settings: &Settings) -> Result<(String, Arc<dyn Model>), NoJudge> {
        let choice = settings.judge()?;
        let model = match &choice {
            Choice::Lent => {
                let mut lent = self.lent.lock();
                if let Some(factory) = self.factory.lock().take() {
                    *lent = factory().or(lent.take());
                }
                lent.clone().ok_or(NoJudge::NotLent)?
            }
            Choice::Served { provider, model } => match &mut *self.served.lock() {
                Some((cached, model)) if *cached == choice => model.clone(),
                slot => {
                    let variable = provider.api_key_env.as_ref().zip(self.environment.as_ref());
                    let key = variable.and_then(|(name, get_variable)| get_variable(name.as_str()));
                    let model = connect_provider(provider, model, key)?;
                    slot.insert((choice, model)).1.clone()
                }
            },
        };
        Ok((settings.auto_approval.model().map_or_else(|| model.name(), str::to_owned), model))
    }
}

#[cfg(feature = "http")]
fn connect_provider(
    provider: &Provider,
    model: &str,
    key: Option<String>,
) -> Result<Arc<dyn Model>, NoJudge> {
    Ok(model_providers::connect(provider, model, key))
}

#[cfg(not(feature = "http"))]
fn connect_provider(_: &Provider, _: &str, _: Option<String>) -> Result<Arc<dyn Model>, NoJudge> {
    Err(NoJudge::NoHttp)
}
