//! A form with which an agent asks the person something, and the answers in the editor's response.

use std::{collections::HashMap, sync::Arc};

use approval_core::{Choice, UserAnswer};

use crate::{
    dialect::Dialect,
    json::{Json, Object},
};

pub const METHOD: &str = "elicitation/create";

/// The longest request whose fields are read.
const MAX_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub struct Form {
    pub session: Arc<str>,
    message: Option<String>,
    /// `None` if the request was too long to keep.
    fields: Option<Vec<Field>>,
}

#[derive(Debug)]
struct Field {
    key: String,
    /// Its title and description, as far as it has them.
    labels: Vec<String>,
    choices: Vec<Choice>,
    /// The field whose question is answered by text typed here. If there is none, the text may be a
    /// password for an MCP server, and is not logged.
    free_text_target: Option<String>,
}

impl Form {
    pub fn parse(
        session: Arc<str>,
        params: &Object<'_>,
        byte_count: usize,
        dialect: Dialect,
    ) -> Self {
        if byte_count > MAX_BYTES {
            return Self { session, message: None, fields: None };
        }
        let parse_field = |(key, schema): (&str, Json<'_>)| {
            let schema = schema.to_object();
            let labels = [schema.get_text("title"), schema.get_text("description")];
            Field {
                key: key.to_owned(),
                labels: labels.into_iter().flatten().map(String::from).collect(),
                choices: parse_choices(&schema),
                free_text_target: dialect.find_free_text_target(params, key, &schema),
            }
        };
        let fields = params
            .get_object("requestedSchema")
            .get_object("properties")
            .iter()
            .map(parse_field)
            .collect();
        Self {
            session,
            message: params.get_text("message").map(String::from),
            fields: Some(fields),
        }
    }

    /// The answers in `result`, or `None` if the form was accepted but its fields were not kept.
    pub fn parse_answers(&self, result: &Object<'_>) -> Option<Vec<UserAnswer>> {
        if result.get_text("action").as_deref() != Some("accept") {
            return Some(Vec::new());
        }
        let (fields, content) = (self.fields.as_ref()?, result.get_object("content"));
        let mut replies = HashMap::<_, Vec<_>>::new();
        for field in fields {
            let Some(value) = content.get(&field.key) else { continue };
            for item in if value.is_array() { value.to_array() } else { vec![value] } {
                let reply = item.to_text().unwrap_or(item.raw().into());
                let is_choice = field.choices.iter().any(|choice| choice.value == reply);
                if let Some(key) =
                    is_choice.then_some(&field.key).or(field.free_text_target.as_ref())
                {
                    replies.entry(key).or_default().push(reply);
                }
            }
        }
        let build_answer = |field: &Field| {
            let replies = replies.remove(&field.key)?;
            let parts: Vec<_> =
                self.message.iter().chain(&field.labels).map(String::as_str).collect();
            UserAnswer::new(parts.join("\n"), &field.choices, replies)
        };
        Some(fields.iter().filter_map(build_answer).collect())
    }
}

fn parse_choices(schema: &Object<'_>) -> Vec<Choice> {
    if schema.get_text("type").as_deref() == Some("boolean") {
        return vec![Choice::new("true", "yes", None), Choice::new("false", "no", None)];
    }
    let parse_choice = |option: Json<'_>| {
        let titled = option.to_object();
        let value = option.to_text().or_else(|| titled.get_text("const"))?;
        let (title, description) = (titled.get_text("title"), titled.get_text("description"));
        Some(Choice::new(&value, title.as_deref().unwrap_or(&value), description.as_deref()))
    };
    let items = schema.get_object("items");
    let lists = [
        schema.get_array("oneOf"),
        schema.get_array("enum"),
        items.get_array("anyOf"),
        items.get_array("enum"),
    ];
    lists.into_iter().flatten().filter_map(parse_choice).collect()
}
