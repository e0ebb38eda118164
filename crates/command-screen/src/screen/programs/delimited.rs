//! Finds the end of a string or a regular expression in a script of `sed` or `awk`.
//!
//! Implementations disagree on whether a delimiter, a backslash or a bracket is special inside a bracket
//! expression. Only text that ends at the same offset under every reading is accepted.

/// The text after the first unescaped `delimiter`, which must be on the same line.
pub(super) fn skip_delimited(text: &str, delimiter: char) -> Option<&str> {
    let mut chars = text.chars();
    loop {
        match chars.next().filter(|c| *c != '\n')? {
            '\\' => chars.next().filter(|c| *c != '\n').map(drop)?,
            c if c == delimiter => return Some(chars.as_str()),
            _ => {}
        }
    }
}

/// The text after a regular expression and its closing `delimiter`.
pub(super) fn skip_regex(text: &str, delimiter: char) -> Option<&str> {
    let rest = skip_delimited(text, delimiter)?;
    let mut chars = text[..text.len() - rest.len() - 1].chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '[' => chars = skip_bracket_expression(chars.as_str(), delimiter)?.chars(),
            // gawk counts brackets, and this one would make the count negative.
            ']' => return None,
            _ => {}
        }
    }
    Some(rest)
}

fn skip_bracket_expression(text: &str, delimiter: char) -> Option<&str> {
    let text = text.strip_prefix('^').unwrap_or(text);
    let mut chars = text.strip_prefix(']').unwrap_or(text).chars();
    loop {
        match chars.next().filter(|c| *c != delimiter)? {
            ']' => return Some(chars.as_str()),
            '\\' if chars.as_str().starts_with([']', '[']) => return None,
            '[' => {
                let class = chars.as_str().strip_prefix(':').filter(|_| delimiter != ':')?;
                let rest = class.trim_start_matches(|c: char| c.is_ascii_lowercase());
                chars = rest.strip_prefix(":]").filter(|_| rest.len() < class.len())?.chars();
            }
            _ => {}
        }
    }
}
