//! The value that follows a label: `KEY=value`, `key: value`, `--flag value`, `<key>value` and headers.

use std::ops::Range;

use crate::{
    label::Label,
    value::{self, Context, Syntax, Word, find_run, find_word},
};

const AUTHORIZATION_SCHEMES: [&str; 5] = ["bearer", "basic", "token", "apikey", "bot"];

/// How far back the start of a line is searched for.
const MAX_INDENT_BYTES: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Separator {
    /// `=` with no space around it.
    Equals,
    /// `:`, `:=`, `=>`, or `=` with spaces.
    Assignment,
    /// The `>` of an XML tag.
    Tag,
    Space,
}

/// The credential that the name at `name_span` labels.
pub fn find_value(text: &str, name_span: Range<usize>) -> Option<Range<usize>> {
    let name = &text[name_span.clone()];
    let (separator, mut start) = find_separator(text, name_span.clone())?;
    let is = |word: &str| name.eq_ignore_ascii_case(word);
    if is("bearer") {
        return find_header_value(text, start, Syntax::Ambiguous);
    }
    if is("identified") && starts_with_word(text, start, "by") {
        let Word { span, is_quoted } = find_word(text, start + "by ".len());
        let context = Context::explicit(Label::Password);
        return (is_quoted && value::is_credential(&text[span.clone()], context)).then_some(span);
    }
    let is_cookie = is("cookie") || is("set-cookie") || is("--cookie");
    let is_session = separator == Separator::Equals
        && ["session", "sessionid", "jsessionid"].into_iter().any(is);
    let label = Label::classify(name).or((is_session && !is_flag(name)).then_some(Label::Weak))?;
    let unquoted_start = find_run(text, start, |byte| b"\\\"'".contains(&byte)).end;
    if let Some(scheme) =
        AUTHORIZATION_SCHEMES.iter().find(|scheme| starts_with_word(text, unquoted_start, scheme))
        && separator != Separator::Space
    {
        let syntax = if label == Label::Weak { Syntax::Explicit } else { Syntax::Ambiguous };
        return find_header_value(text, unquoted_start + scheme.len() + 1, syntax);
    }
    if is_cookie {
        let cookie_name =
            find_run(text, unquoted_start, |byte| byte != b'=' && !value::is_delimiter(byte));
        return text[cookie_name.end..]
            .starts_with('=')
            .then(|| find_header_value(text, cookie_name.end + 1, Syntax::Ambiguous))?;
    }
    // OpenSSL's `-passin pass:word`.
    let is_openssl = is("pass") && text[name_span.end..start] == *":";
    if text[start..].starts_with("pass:") {
        start += "pass:".len();
    }

    let Word { mut span, is_quoted } = find_word(text, start);
    let is_variable = separator == Separator::Equals
        && (!name.bytes().any(|byte| byte.is_ascii_lowercase()) || name.starts_with('_'));
    let syntax = if (is_flag(name) || is_variable || is_openssl)
        && !text[span.end..].starts_with('(')
    {
        Syntax::Explicit
    } else if is_quoted {
        let is_sql = name == "PASSWORD" || text[start..].starts_with('\'');
        if separator != Separator::Space || is_sql { Syntax::Literal } else { Syntax::Ambiguous }
    } else {
        let word = &text[span.clone()];
        if text[span.end..].starts_with('(')
            || word.contains('[') && word.trim_end_matches(',').ends_with(']')
        {
            return None;
        }
        let trimmed = word.trim_end_matches([',', '}', ']', '.', ':']);
        let is_whole = trimmed.len() == word.len()
            && is_literal_position(text, name_span.start, separator, span.end);
        span.end = span.start + trimmed.len();
        if is_whole { Syntax::Literal } else { Syntax::Ambiguous }
    };
    value::is_credential(&text[span.clone()], Context { label, syntax }).then_some(span)
}

fn is_flag(name: &str) -> bool {
    name.starts_with('-') && !name.starts_with("--no-") && !name.starts_with("--ask-")
}

fn starts_with_word(text: &str, start: usize, word: &str) -> bool {
    let candidate = text.as_bytes().get(start..=start + word.len());
    matches!(candidate, Some([letters @ .., b' ']) if letters.eq_ignore_ascii_case(word.as_bytes()))
}

fn find_header_value(text: &str, start: usize, syntax: Syntax) -> Option<Range<usize>> {
    let span = find_run(text, start, |byte| !value::is_delimiter(byte) && byte != b',');
    let token = &text[span.clone()];
    let is_long = token.len() >= 16 && value::is_credential(token, Context::explicit(Label::Token));
    (is_long || value::is_credential(token, Context { label: Label::Token, syntax }))
        .then_some(span)
}

/// The separator after a name, and where the value starts.
fn find_separator(text: &str, name: Range<usize>) -> Option<(Separator, usize)> {
    let is_blank = |byte| byte == b' ' || byte == b'\t';
    let key_end = find_run(text, name.end, |byte| b"\\\"']".contains(&byte)).end;
    let operator = find_run(text, key_end, is_blank).end;
    let (separator, length) = match text.as_bytes()[operator..] {
        [b'=', b'=', ..] | [b':', b':', ..] | [b':', b'/', b'/', ..] => return None,
        [b'=', b'>', ..] | [b':' | b'?', b'=', ..] => (Separator::Assignment, 2),
        [b'=', next, ..] if operator == name.end && !is_blank(next) => (Separator::Equals, 1),
        // In a shell, `KEY= command` assigns nothing.
        [b'=', ..] if operator == name.end => return None,
        [b'=' | b':', ..] => (Separator::Assignment, 1),
        [b'>', ..] if operator == name.end && text[..name.start].ends_with('<') => {
            (Separator::Tag, 1)
        }
        [b',', ..] if key_end > name.end && is_flag(&text[name.clone()]) => (Separator::Space, 1),
        _ if operator > key_end && key_end == name.end => (Separator::Space, 0),
        _ => return None,
    };
    Some((separator, find_run(text, operator + length, is_blank).end))
}

/// Whether an unquoted value that ends at `value_end` is part of configuration, a query or a
/// connection string, and not of source code or prose.
fn is_literal_position(
    text: &str,
    name_start: usize,
    separator: Separator,
    value_end: usize,
) -> bool {
    let after = text[value_end..].trim_start_matches([' ', '\t']);
    let ends_line = after.is_empty()
        || after.starts_with(['\n', '\r', '#'])
        || after.starts_with("\\n")
        || after.starts_with("\\r");
    let before =
        &text[text.floor_char_boundary(name_start.saturating_sub(MAX_INDENT_BYTES))..name_start];
    let line = before.rsplit('\n').next().unwrap_or(before);
    let line = line.rsplit("\\n").next().unwrap_or(line);
    match separator {
        Separator::Equals => !after.starts_with(')'),
        Separator::Tag => after.starts_with("</"),
        // The line may start with a list marker, a diff marker, or the location that grep prints.
        Separator::Assignment => {
            let prefix =
                line.trim_end_matches(|c: char| c.is_whitespace() || "-+#\u{feff}".contains(c));
            ends_line
                && (prefix.is_empty() || prefix.ends_with(|c: char| c == ':' || c.is_ascii_digit()))
        }
        // A line of `.netrc`.
        Separator::Space => ends_line && line.contains("login ") && line.contains("machine "),
    }
}
