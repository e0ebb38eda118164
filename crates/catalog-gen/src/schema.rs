//! Describes a JSON Schema, of the shapes that schemars derives, in tables.

use serde_json::{Map, Value};

use crate::page::{Page, format_code};

/// The schemas that `$ref`s point to, by name.
pub(crate) type Definitions = Map<String, Value>;

/// The name of the definition that `schema` refers to.
pub(crate) fn get_reference_name(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}

/// Adds a section for each definition.
pub(crate) fn add_sections<'a>(
    page: &mut Page,
    definitions: impl Iterator<Item = (&'a String, &'a Value)>,
) {
    let mut definitions: Vec<_> = definitions.collect();
    definitions.sort_by_key(|(name, _)| *name);
    for (name, schema) in definitions {
        page.add_heading(3, name);
        describe_type(page, name, schema);
    }
}

/// Adds the description of the type `name`, then its fields and its alternatives.
pub(crate) fn describe_type(page: &mut Page, name: &str, schema: &Value) {
    page.add_docs(name, schema["description"].as_str());
    let is_scalar = schema["properties"].is_null() && list_alternatives(schema).next().is_none();
    if is_scalar {
        page.add_paragraph(format!("Type: {}.", format_type(schema)));
    }
    add_field_table(page, name, schema);
    // schemars gathers the variants that have no doc comment into one `enum`.
    for word in
        list_alternatives(schema).chain([schema]).flat_map(|schema| list_elements(&schema["enum"]))
    {
        page.render_docs(format!("{name}::{word}"), None);
    }

    let mut rows = Vec::new();
    for variant in list_alternatives(schema).filter(|variant| variant["enum"].is_null()) {
        let form = format_variant(variant);
        let mut meaning =
            page.render_docs(format!("{name} {form}"), variant["description"].as_str());
        for (field, schema) in
            list_properties(variant).filter(|(_, schema)| schema["const"].is_null())
        {
            // The one key of `{"variant": value}` is the variant's name, and has its description.
            if variant["additionalProperties"] == false && list_properties(variant).count() == 1 {
                meaning += &format!(" The value is: {}.", format_type(schema));
                continue;
            }
            let docs = page.render_docs(format!("{name}.{field}"), schema["description"].as_str());
            let optional = if is_required(variant, field) { "" } else { ", optional" };
            meaning += &format!("<br>`{field}` ({}{optional}): {docs}", format_type(schema));
        }
        rows.push([format_code(form), meaning]);
    }
    page.add_table(["One of", "Meaning"], rows);
}

fn add_field_table(page: &mut Page, name: &str, object: &Value) {
    let row = |(field, schema): (&String, &Value)| {
        let if_absent = match &schema["default"] {
            _ if is_required(object, field) => "required".to_owned(),
            Value::Null | Value::Object(_) => "optional".to_owned(),
            default => format_code(default),
        };
        let docs = page.render_docs(format!("{name}.{field}"), schema["description"].as_str());
        [format_code(field), format_type(schema), if_absent, docs]
    };
    let rows: Vec<_> = list_properties(object).map(row).collect();
    page.add_table(["Key", "Type", "Default", "Meaning"], rows);
}

/// How a variant is written: its word, or an object with its tag and the names of its fields.
fn format_variant(variant: &Value) -> String {
    if let Some(word) = variant["const"].as_str() {
        return word.to_owned();
    }
    let members = list_properties(variant).map(|(key, schema)| match &schema["const"] {
        Value::Null => format!("\"{key}\""),
        tag => format!("\"{key}\": {tag}"),
    });
    let mut members: Vec<String> = members.collect();
    members.sort_by_key(|member| !member.contains(": "));
    format!("{{{}}}", members.join(", "))
}

fn format_type(schema: &Value) -> String {
    if let Some(name) = get_reference_name(schema) {
        return format!("[{name}](#{})", name.to_lowercase());
    }
    let named = |name: &str| match name {
        "null" => None,
        "array" => Some(format!("list of {}", format_type(&schema["items"]))),
        "object" if schema["additionalProperties"].is_object() => {
            Some(format!("map from name to {}", format_type(&schema["additionalProperties"])))
        }
        "integer" if schema["minimum"].as_u64().is_some_and(|least| least > 0) => {
            Some(format!("integer from {}", schema["minimum"]))
        }
        other => Some(other.to_owned()),
    };
    let names = list_elements(&schema["type"]).chain([&schema["type"]]).filter_map(Value::as_str);
    let choices =
        list_alternatives(schema).filter(|choice| choice["type"] != "null").map(format_type);
    let types: Vec<String> = names.filter_map(named).chain(choices).collect();
    if types.is_empty() { "any JSON".to_owned() } else { types.join(" or ") }
}

fn is_required(object: &Value, field: &str) -> bool {
    list_elements(&object["required"]).any(|required| required == field)
}

fn list_properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn list_alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    list_elements(&schema["oneOf"]).chain(list_elements(&schema["anyOf"]))
}

fn list_elements(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
