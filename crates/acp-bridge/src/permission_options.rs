//! The answers that an agent offers with a permission request, and what the client's choice means.

use approval_core::{
    Channel, ChosenOption, Decider, Decision, OptionKind, Outcome, Responder, text,
};
use serde::{Deserialize, de::value::StrDeserializer};

use crate::json::{self, Json};

/// The options of one request. They are distinguished by kind, never by position or name.
#[derive(Debug, Default)]
pub struct PermissionOptions(Vec<PermissionOption>);

#[derive(Debug)]
struct PermissionOption {
    id: Option<String>,
    /// `None` for a kind that ACP does not define.
    kind: Option<OptionKind>,
    is_rejection: bool,
}

impl PermissionOptions {
    pub fn parse(list: &[Json<'_>]) -> Self {
        let parse_option = |option: &Json<'_>| {
            let option = option.to_object();
            // Of two kinds the agent may mean either, so the option is not a safe rejection.
            let has_one_kind =
                option.iter().filter(|(key, _)| key.eq_ignore_ascii_case("kind")).count() == 1;
            let kind = option.get_text("kind").filter(|_| has_one_kind).unwrap_or_default();
            PermissionOption {
                id: option.get_text("optionId").map(String::from),
                kind: OptionKind::deserialize(StrDeserializer::<serde_json::Error>::new(&kind))
                    .ok(),
                is_rejection: kind.starts_with("reject"),
            }
        };
        Self(list.iter().map(parse_option).collect())
    }

    /// The id that grants this call and nothing more, if exactly one does.
    pub fn find_grant(&self) -> Option<&str> {
        let mut grants = self.filter_by_kind(OptionKind::AllowOnce);
        let grant = grants.next().filter(|_| grants.next().is_none())?;
        self.get_unique_id(grant)
    }

    /// The id that rejects this call and nothing more.
    pub fn find_rejection(&self) -> Option<&str> {
        self.get_unique_id(self.filter_by_kind(OptionKind::RejectOnce).next()?)
    }

    pub fn contains(&self, id: &str) -> bool {
        self.filter_by_id(id).next().is_some()
    }

    fn filter_by_kind(&self, kind: OptionKind) -> impl Iterator<Item = &PermissionOption> {
        self.0.iter().filter(move |option| option.kind == Some(kind))
    }

    fn filter_by_id(&self, id: &str) -> impl Iterator<Item = &PermissionOption> {
        self.0.iter().filter(move |option| option.id.as_deref() == Some(id))
    }

    /// An id that two options share could mean either to the agent.
    fn get_unique_id<'a>(&self, option: &'a PermissionOption) -> Option<&'a str> {
        option.id.as_deref().filter(|id| self.filter_by_id(id).count() == 1)
    }

    /// What the `result` of the client's response decides.
    pub fn parse_decision(&self, result: Json<'_>) -> Decision {
        let outcome = result.to_object().get_object("outcome");
        match (outcome.get_text("outcome").as_deref(), outcome.get_text("optionId")) {
            _ if !json::is_unambiguous(result.raw()) => {
                build_unanswered_decision("the editor's answer can be read in two ways")
            }
            (Some("cancelled"), _) => build_editor_decision(Outcome::Cancelled),
            (Some("selected"), Some(id)) => self.resolve_choice(&id),
            _ => build_unanswered_decision("the editor's answer selects no option"),
        }
    }

    fn resolve_choice(&self, id: &str) -> Decision {
        // Whatever might grant is logged as a grant.
        let Some(option) = self.filter_by_id(id).min_by_key(|option| option.is_rejection) else {
            let reason = format!("the editor chose {id:?}, which the agent did not offer");
            return build_unanswered_decision(&reason);
        };
        let outcome = if option.is_rejection { Outcome::Rejected } else { Outcome::AllowedOnce };
        let decision = build_editor_decision(outcome);
        match option.kind {
            Some(kind) => {
                Decision { option: Some(ChosenOption { id: id.to_owned(), kind }), ..decision }
            }
            None => {
                decision.because(format!("the option {id:?} is of a kind that ACP does not define"))
            }
        }
    }
}

fn build_editor_decision(outcome: Outcome) -> Decision {
    let responder = Responder { via: Channel::Editor, name: None };
    Decision { responder: Some(responder), ..Decision::new(outcome, Decider::Human) }
}

/// The decision when the client gives no usable answer.
pub fn build_unanswered_decision(reason: &str) -> Decision {
    Decision::new(Outcome::Unavailable, Decider::Nobody).because(text::clip(reason, 1024))
}
