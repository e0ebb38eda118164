//! The protocol of the OpenCode plugin: one line with a header, then a call in the shared hook format.

use std::io::{BufRead, Read, Write};

use crate::{
    context::HookContext,
    dialect::opencode::OpenCode,
    error::{HookError, InputError},
    hook::answer_with_dialect,
    reply::Diagnostic,
};

/// The files of the plugin, by their paths in OpenCode's `plugins` directory. Only version 2 loads the second.
pub const OPENCODE_PLUGIN: [(&str, &str); 2] = [
    ("countersign.js", include_str!("../opencode-plugin/countersign.js")),
    ("countersign-toast/tui.js", include_str!("../opencode-plugin/tui.js")),
];

/// Maximum size of the header line.
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// [`answer_hook`](crate::answer_hook) for one call from the OpenCode plugin.
pub fn answer_opencode(
    context: &HookContext,
    mut input: impl BufRead,
    output: impl Write,
) -> Result<Option<Diagnostic>, HookError> {
    let mut header = serde_json::Deserializer::from_reader(input.by_ref().take(MAX_HEADER_BYTES));
    let dialect: OpenCode = serde::Deserialize::deserialize(&mut header)
        .map_err(|source| InputError::Json { expected: "the OpenCode plugin's header", source })?;
    answer_with_dialect("opencode", &dialect, context, input, output)
}
