//! `jq`, with filters that see nothing but their input.

use super::program::{Grammar, Program};
use crate::screen::content::Extent;
use crate::screen::{
    call::{Call, Stream},
    failure::{Proof, require},
    flags::{Flags, ParsedArgs, Style, list_contains},
};

#[rustfmt::skip]
pub(super) const JQ: Program = Program {
    names: &["jq"],
    grammar: Grammar::Flags(
        Style::Separate,
        Flags::switches(
            "-a -c -C -e -j -M -n -r -R -s -S --ascii-output --compact-output --exit-status --join-output --null-input \
             --raw-input --raw-output --slurp --sort-keys --tab",
        )
        .numbers("--indent")
        .pairs("--arg --argjson"),
        prove_jq,
    ),
    accepts: &["jq -r '.env.name, .include[]' package.json", "ls | jq -Rs", "jq --arg a b '{a: $a}' package.json"],
    refuses: &[
        "jq -n env", "jq -n '$ENV.A'", r#"jq -n '"\(env.A)"'"#, "jq -n '$ ENV'", r#"jq -n 'import "a" as $a; $a'"#,
        r#"jq 'include "a"; .'"#, "jq -R . .env", "jq --rawfile a .env -n '$a'", "jq --slurpfile a .env .", "jq -f .env",
        "jq -n 'repeat(1)'", "jq -n 'def f: f; f'", "jq -n 'range(infinite)'",
        "jq -L .. .", "jq -n '[.[]|env]'", "jq -n '$__prog_args'",
    ],
};

/// The names that read the environment or other files.
const FORBIDDEN: &str =
    "env ENV import include modulemeta get_search_list get_prog_origin get_jq_origin __prog_args";

/// The names with which a filter may not end.
const UNBOUNDED: &str = "combinations def range recurse repeat until while";

fn prove_jq(call: &Call, parsed: &ParsedArgs) -> Proof<Stream> {
    if parsed.operands.is_empty() {
        return Ok(Stream::Text);
    }
    let (filter, files) = parsed.split_first_operand()?;
    // Strings are searched too, since they can hold code. After a dot, a name is only a field.
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    for path in filter.split(|c| !is_name(c) && c != '.') {
        let name = path.split('.').next().unwrap_or(path);
        require(!list_contains(FORBIDDEN, name), name, "reads the environment or another file")?;
        require(!list_contains(UNBOUNDED, name), name, "may not end")?;
    }
    call.prove_files_readable(files.iter().copied(), Extent::All)?;
    Ok(Stream::Text)
}
