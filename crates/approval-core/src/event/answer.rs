//! The person's answer to a question that the agent put through a question tool or a form.

use serde::{Deserialize, Serialize};

/// The person answered one of the agent's questions. The agent's model gets it as a tool's result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct UserAnswer {
    /// The question, in the agent's words.
    pub question: String,
    /// The options that the person picked, in the agent's words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chosen: Vec<String>,
    /// What the person wrote.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub typed: Vec<String>,
}

/// One of the options that a question offered.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Choice {
    /// The reply that picks it.
    pub value: String,
    /// What the person was shown of it.
    pub wording: String,
}

impl Choice {
    /// An option that was shown as a `label`, perhaps with a `description`.
    pub fn new(value: &str, label: &str, description: Option<&str>) -> Self {
        let wording = match description.filter(|description| !description.is_empty()) {
            Some(description) => format!("{label}: {description}"),
            None => label.to_owned(),
        };
        Self { value: value.to_owned(), wording }
    }
}

impl UserAnswer {
    /// Tells the `replies` that pick one of `choices` from those that the person wrote. `None` if all are blank.
    pub fn new(
        question: impl Into<String>,
        choices: &[Choice],
        replies: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Option<Self> {
        let (mut chosen, mut typed) = (Vec::new(), Vec::new());
        for reply in replies {
            let reply = reply.as_ref();
            let mut picked = choices.iter().filter(|choice| choice.value == reply);
            match (picked.next(), picked.next()) {
                (Some(choice), None) => chosen.push(choice.wording.clone()),
                // Only the reply itself is common to both.
                (Some(_), Some(_)) => chosen.push(reply.to_owned()),
                (None, _) if reply.trim().is_empty() => {}
                (None, _) => typed.push(reply.to_owned()),
            }
        }
        (!chosen.is_empty() || !typed.is_empty()).then(|| Self {
            question: question.into(),
            chosen,
            typed,
        })
    }
}
