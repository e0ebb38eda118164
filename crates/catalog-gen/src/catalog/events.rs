//! The event catalog, and the schema of a log's lines.

use approval_core::{EventKind, Header, Seq, State, Timestamp, Visibility};
use schemars::SchemaGenerator;
use serde_json::{Value, json};

use crate::{
    page::{Page, format_code},
    schema::{self, Definitions, get_reference_name},
};

/// References to the schemas of a log's parts, and the definitions that they lead to.
pub(crate) struct Events {
    header: Value,
    seq: Value,
    time: Value,
    data: Vec<(EventKind, Value)>,
    definitions: Definitions,
}

impl Events {
    pub fn new() -> Self {
        let mut generator = SchemaGenerator::default();
        Self {
            header: generator.subschema_for::<Header>().into(),
            seq: generator.subschema_for::<Seq>().into(),
            time: generator.subschema_for::<Timestamp>().into(),
            data: EventKind::ALL
                .iter()
                .map(|kind| (*kind, kind.schema(&mut generator).into()))
                .collect(),
            definitions: generator.take_definitions(true),
        }
    }

    pub fn build_page(&self) -> Page {
        let mut page =
            Page::new("Events", "The header of a session's log, and the `data` of every event.");
        page.add_paragraph(
            "[The log format](../log-format.md) describes the lines that hold them. An event of any \
             other type is kept and otherwise ignored.",
        );
        let rows = self.data.iter().map(|(kind, _)| {
            let link = format!("[`{}`](#{})", kind.name(), kind.name().replace('/', ""));
            let folded = if State::reads(*kind) { "yes" } else { "no" };
            [link, format_visibility(*kind).to_owned(), folded.to_owned()]
        });
        page.add_table(["Type", "Visibility", "Read by the reducer"], rows);

        page.add_heading(2, "Header");
        self.describe(&mut page, &self.header);
        page.add_heading(2, "Event types");
        for (kind, data) in &self.data {
            page.add_heading(3, format_code(kind.name()));
            self.describe(&mut page, data);
            page.add_paragraph(format!("Visibility: {}.", format_visibility(*kind)));
        }
        page.add_heading(2, "Types");
        let references = self.data.iter().map(|(_, data)| data).chain([&self.header]);
        let described: Vec<&str> = references.filter_map(get_reference_name).collect();
        schema::add_sections(
            &mut page,
            self.definitions.iter().filter(|(name, _)| !described.contains(&name.as_str())),
        );
        page
    }

    fn describe(&self, page: &mut Page, reference: &Value) {
        match get_reference_name(reference).and_then(|name| self.definitions.get_key_value(name)) {
            Some((name, definition)) => schema::describe_type(page, name, definition),
            None => schema::describe_type(page, "an event's data", reference),
        }
    }

    /// The schema of any one line that Countersign writes.
    pub fn build_line_schema(&self) -> Value {
        let header = json!({
            "allOf": [self.header],
            "properties": {
                "type": { "const": "session" },
                "version": { "type": "integer", "minimum": 1, "maximum": session_log::FORMAT_VERSION },
                "writer": { "const": "countersign" },
            },
            "required": ["version", "writer"],
        });
        let event = |mut properties: Value, required: &[&str]| {
            (properties["seq"], properties["time"]) = (self.seq.clone(), self.time.clone());
            json!({ "properties": properties, "required": ([&["seq", "time", "data"], required].concat()) })
        };
        let known = self.data.iter().map(|(kind, data)| {
            let mut properties = json!({ "type": { "const": kind.name() }, "data": data });
            if kind.visibility() == Visibility::LogOnly {
                return event(properties, &[]);
            }
            properties["surfaceOp"] = json!({ "const": "append" });
            event(properties, &["surfaceOp"])
        });
        let names: Vec<&str> =
            EventKind::ALL.iter().map(|kind| kind.name()).chain(["session"]).collect();
        let unknown = event(json!({ "type": { "not": { "enum": names } }, "data": true }), &[]);
        json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "title": "one line of a Countersign log",
            "type": "object",
            "properties": {
                "type": { "type": "string" },
                "requiresFormat": { "const": session_log::FORMAT_VERSION },
                "sum": { "type": "string", "pattern": "^[0-9a-f]{16}$" },
            },
            "required": ["type", "sum"],
            "oneOf": ([header].into_iter().chain(known).chain([unknown]).collect::<Vec<_>>()),
            "$defs": self.definitions,
        })
    }
}

fn format_visibility(kind: EventKind) -> &'static str {
    match kind.visibility() {
        Visibility::LogOnly => "log-only",
        Visibility::ModelVisible => "model-visible",
    }
}
