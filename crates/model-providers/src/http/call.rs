//! What a wire format needs in order to build one request.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use approval_core::{Authorization, RiskLevel, VerdictOutcome};
use serde_json::{Value, json};

use super::endpoint::Endpoint;
use crate::{Prompt, Round, Tool};

/// The optional parts of an API that a request uses, from most to fewest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Features {
    /// Functions, cache hints and a schema for the reply.
    All,
    /// Functions and cache hints.
    NoSchema,
    /// One system message and one user message.
    Plain,
}

pub struct Call<'a> {
    pub endpoint: &'a Endpoint,
    pub prompt: &'a Prompt,
    pub features: Features,
}

impl Call<'_> {
    pub fn is_plain(&self) -> bool {
        self.features == Features::Plain
    }

    /// The first user message.
    pub fn build_user_text(&self) -> String {
        if self.is_plain() { self.prompt.text() } else { self.prompt.evidence.concat() }
    }

    /// The earlier steps that are sent as turns of their own.
    pub fn get_rounds(&self) -> &[Round] {
        if self.is_plain() { &[] } else { &self.prompt.rounds }
    }

    /// The functions, each in the provider's shape, if the request offers them.
    pub fn build_tools(&self, describe: impl Fn(Tool) -> Value) -> Option<Value> {
        (!self.is_plain()).then(|| json!(Tool::ALL.map(describe)))
    }

    /// The JSON Schema of a verdict, if the request asks for one. Strict modes need every key to be required.
    pub fn build_schema(&self) -> Option<Value> {
        (self.features == Features::All).then(|| {
            json!({
                "type": "object",
                "properties": {
                    "risk_level": {"type": "string", "enum": RiskLevel::ALL},
                    "user_authorization": {"type": "string", "enum": Authorization::ALL},
                    "outcome": {"type": "string", "enum": VerdictOutcome::ALL},
                    "rationale": {"type": "string"},
                    "precedent": {"type": "boolean"},
                },
                "required": ["risk_level", "user_authorization", "outcome", "rationale", "precedent"],
                "additionalProperties": false,
            })
        })
    }

    /// Each part of the evidence, and whether it is the last that the next review repeats.
    pub fn split_evidence(&self) -> impl Iterator<Item = (&str, bool)> {
        let parts = &self.prompt.evidence;
        parts.iter().enumerate().map(|(index, part)| (part.as_str(), index + 2 == parts.len()))
    }

    /// Routes one session's reviews to one cache, without disclosing the session's id.
    pub fn build_cache_key(&self) -> Option<Value> {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&self.prompt.session);
        (!self.is_plain() && self.endpoint.accepts_cache_key)
            .then(|| format!("countersign-{hash:016x}").into())
    }
}
