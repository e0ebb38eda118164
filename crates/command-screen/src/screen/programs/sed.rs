//! `sed`, with scripts that only select, change and print lines.

use super::delimited::{skip_delimited, skip_regex};
use super::program::{Grammar, Program};
use crate::screen::content::Extent;
use crate::screen::{
    argument::Arg,
    call::{Call, Stream},
    failure::{Proof, require},
    flags::{Flags, ParsedArgs, Style},
};

#[rustfmt::skip]
pub(super) const SED: Program = Program {
    names: &["sed"],
    grammar: Grammar::Flags(
        Style::Leading,
        Flags::switches("-E -n -r -s -u --quiet --regexp-extended --silent").values("-e --expression"),
        prove_sed,
    ),
    accepts: &[
        "sed -n '1,200p' README.md", "sed -n '/^fn a/,/^}/p;$=' src/main.rs", "sed -ne 5,+3p -e '9{p;q}' README.md",
        r"ls | sed -E 's/(a|b)\/w x/\1;e/g; s|[[:space:]]*$||'", "sed 10q README.md", "sed '/x/!d' README.md",
    ],
    refuses: &[
        "sed -i s/a/b/ README.md", "sed -ni p README.md", "sed p README.md -i", "sed --in-pl p README.md", "sed -f x README.md",
        "sed -n '1w out' README.md", "sed 'p;W out'", "sed '1r .env'", "sed 'R .env'", "sed '1e id'", "sed s/a/b/e",
        "sed 's/a/b/gw out'", "sed 's/a/b/ w out'", "sed -n p .env", "sed -e p .env", "sed 'w out' -e p", "sed -e p -e 'w x'",
        "sed 'G;D' README.md", "sed 's/[/]/p;s/w out/'", "sed '/[/p;/]/w out'", "sed 'p\nw out'", r"sed '\,x,w out'", "sed 's/a/b\\\n/w x'",
    ],
};

fn prove_sed(call: &Call, parsed: &ParsedArgs) -> Proof<Stream> {
    let mut scripts: Vec<_> = parsed.values("-e --expression").collect();
    let mut files = parsed.operands.as_slice();
    if scripts.is_empty() {
        let (script, rest) = parsed.split_first_operand()?;
        (scripts, files) = (vec![script], rest);
    }
    for script in scripts {
        require(
            validate_script(script).is_some(),
            script,
            "is a script that may do more than print",
        )?;
    }
    prove_files_after_script(call, files)
}

/// Proves the files that follow a script. A flag among them is one to GNU tools, and a file to BSD's.
pub(super) fn prove_files_after_script(call: &Call, files: &[&Arg]) -> Proof<Stream> {
    for file in files {
        require(
            file.text == "-" || !file.text.starts_with('-'),
            &file.text,
            "is a flag after an operand",
        )?;
    }
    call.prove_files_readable(files.iter().copied(), Extent::All)?;
    Ok(Stream::Text)
}

fn validate_script(script: &str) -> Option<()> {
    let mut rest = script;
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\n', ';', '}']);
        if rest.is_empty() {
            return Some(());
        }
        rest = skip_address(rest)?;
        if let Some(second) = rest.strip_prefix(',') {
            rest = skip_address(second.trim_start_matches(' '))?;
        }
        let mut chars = rest.trim_start_matches([' ', '!']).chars();
        rest = match chars.next()? {
            '{' => {
                rest = chars.as_str();
                continue;
            }
            // `D` restarts the script without reading a line, so it may not end.
            'p' | 'P' | 'd' | 'n' | 'N' | 'g' | 'G' | 'h' | 'H' | 'x' | 'l' | 'q' | 'Q' | '=' => {
                chars.as_str()
            }
            's' => {
                let delimiter = chars.next().filter(|c| "/|#,:@!%_~".contains(*c))?;
                let replacement = skip_regex(chars.as_str(), delimiter)?;
                let flags = skip_delimited(replacement, delimiter)?;
                flags.trim_start_matches(|c: char| c.is_ascii_digit() || "gpiI".contains(c))
            }
            _ => return None,
        };
        rest = rest.trim_start_matches(' ');
        (rest.is_empty() || rest.starts_with([';', '\n', '}'])).then_some(())?;
    }
}

fn skip_address(text: &str) -> Option<&str> {
    let rest = match text.strip_prefix('/') {
        Some(regex) => skip_regex(regex, '/')?.trim_start_matches('I'),
        None => text.trim_start_matches(|c: char| c.is_ascii_digit() || "$+~".contains(c)),
    };
    Some(rest.trim_start_matches(' '))
}
