//! Expands make's variables and its most common functions.

use std::collections::HashMap;

/// What a function or variable expands to when its value is not known.
pub(super) const UNKNOWN: &str = "$(:)";
/// Maximum number of references that are expanded for one line.
pub(super) const MAX_EXPANSIONS: usize = 500;
const MAX_DEPTH: usize = 16;
/// No reference is expanded once the result has this many bytes.
const MAX_LENGTH: usize = 64 << 10;

/// Expands `text` with value number `variant` of each variable, or its last. `locals` take precedence.
pub(super) fn expand_text(
    text: &str,
    variables: &HashMap<String, Vec<String>>,
    variant: usize,
    locals: &HashMap<String, String>,
) -> String {
    Expander { variables, variant, remaining: MAX_EXPANSIONS, depth: 0 }.expand_text(text, locals)
}

struct Expander<'a> {
    variables: &'a HashMap<String, Vec<String>>,
    /// Which value of each variable is used.
    variant: usize,
    remaining: usize,
    depth: usize,
}

impl Expander<'_> {
    fn expand_text(&mut self, text: &str, locals: &HashMap<String, String>) -> String {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, tail)) = rest.split_once('$')
            && let Some((reference, after)) = split_reference(tail)
        {
            expanded += before;
            rest = after;
            if reference == "$" {
                expanded.push('$');
            } else if self.remaining == 0 || self.depth == MAX_DEPTH || expanded.len() > MAX_LENGTH
            {
                expanded += UNKNOWN;
            } else {
                self.remaining -= 1;
                self.depth += 1;
                expanded += &self.expand_reference(reference, locals);
                self.depth -= 1;
            }
        }
        expanded + rest
    }

    fn expand_reference(&mut self, reference: &str, locals: &HashMap<String, String>) -> String {
        let Some(position) = find_top_level(reference, b" :") else {
            let name = self.expand_text(reference, locals);
            return match (locals.get(&name), self.variables.get(&name)) {
                (Some(value), _) => value.clone(),
                (_, Some(values)) => {
                    self.expand_text(&values[self.variant.min(values.len() - 1)], locals)
                }
                _ if name.contains('$') => UNKNOWN.to_owned(),
                _ if name == "HOME" || name == "PWD" => format!("${{{name}}}"),
                // As in make, unless the environment sets it.
                _ => String::new(),
            };
        };
        let (function, mut rest) = (&reference[..position], &reference[position + 1..]);
        if reference[position..].starts_with(':') {
            return format!("{UNKNOWN}{}", rest.rsplit(['=', '%']).next().unwrap_or_default());
        }
        let mut arguments = Vec::new();
        while let Some(comma) = find_top_level(rest, b",") {
            arguments.push(&rest[..comma]);
            rest = &rest[comma + 1..];
        }
        arguments.push(rest);
        let mut locals = locals.clone();
        match (function, arguments.as_slice()) {
            ("call", [name, values @ ..]) => {
                let values: Vec<_> =
                    values.iter().map(|value| self.expand_text(value, &locals)).collect();
                locals.extend(
                    values
                        .into_iter()
                        .enumerate()
                        .map(|(index, value)| ((index + 1).to_string(), value)),
                );
                self.expand_reference(name.trim(), &locals)
            }
            ("foreach", [name, list, body]) => {
                let list = self.expand_text(list, &locals);
                let expand_body = |value: &str| {
                    locals.insert(name.trim().to_owned(), value.to_owned());
                    self.expand_text(body, &locals)
                };
                list.split_ascii_whitespace().map(expand_body).collect::<Vec<_>>().join(" ")
            }
            ("addprefix" | "addsuffix", [affix, list]) => {
                let (affix, list) =
                    (self.expand_text(affix, &locals), self.expand_text(list, &locals));
                let add_affix = |word| {
                    if function == "addprefix" {
                        format!("{affix}{word}")
                    } else {
                        format!("{word}{affix}")
                    }
                };
                list.split_ascii_whitespace().map(add_affix).collect::<Vec<_>>().join(" ")
            }
            ("if", [_, branches @ ..]) | ("or", branches) if !branches.is_empty() => {
                self.expand_text(branches[self.variant.min(branches.len() - 1)], &locals)
            }
            ("patsubst", [_, replacement, _]) => {
                self.expand_text(replacement, &locals).replace('%', UNKNOWN)
            }
            (
                "wildcard" | "strip" | "sort" | "abspath" | "realpath" | "filter" | "filter-out",
                [.., list],
            ) => self.expand_text(list, &locals),
            ("info" | "warning" | "error" | "eval", _) => String::new(),
            _ => UNKNOWN.to_owned(),
        }
    }
}

/// The reference at the start of `text`, which follows a `$`, and the text after it.
pub(super) fn split_reference(text: &str) -> Option<(&str, &str)> {
    let first = text.chars().next()?;
    if first != '(' && first != '{' {
        return Some(text.split_at(first.len_utf8()));
    }
    let end = find_top_level(&text[1..], b")}")? + 1;
    Some((&text[1..end], &text[end + 1..]))
}

/// The position of the first of `delimiters` that is outside parentheses and braces.
pub(super) fn find_top_level(text: &str, delimiters: &[u8]) -> Option<usize> {
    let mut depth = 0_usize;
    text.bytes().position(|byte| {
        let is_found = depth == 0 && delimiters.contains(&byte);
        match byte {
            b'(' | b'{' => depth += 1,
            b')' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_found
    })
}
