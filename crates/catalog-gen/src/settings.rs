//! The settings file.

use schemars::Schema;
use serde_json::Value;

use crate::{page::Page, schema};

pub(crate) fn build_page(settings: &Schema) -> Page {
    let settings = settings.as_value();
    let mut page =
        Page::new("Settings", "Every key of `settings.yaml`, with its type and default.");
    schema::describe_type(&mut page, "the settings file", settings);
    page.add_heading(2, "Types");
    schema::add_sections(&mut page, settings["$defs"].as_object().into_iter().flatten());
    page
}

pub(crate) fn build_json_schema(settings: &Schema) -> Value {
    let mut schema = settings.clone();
    schema.insert("title".to_owned(), "Countersign's settings.yaml".into());
    schema.into()
}
