//! Private keys in PEM, OpenSSH and PGP armour.

use std::ops::Range;

use memchr::memmem;

use crate::value::{find_run, get_delimiter_length};

pub const MARKER: &str = "PRIVATE KEY";

struct Boundary {
    span: Range<usize>,
    is_begin: bool,
}

fn find_boundaries(text: &str) -> impl Iterator<Item = Boundary> {
    memmem::find_iter(text.as_bytes(), MARKER).filter_map(|offset| {
        let before = text.as_bytes()[..offset].iter().rev().take(32);
        let is_kind_byte = |byte: &&u8| byte.is_ascii_uppercase() || b" 2".contains(byte);
        let start = offset - before.take_while(is_kind_byte).count();
        let words = text[start..].trim_start_matches(' ');
        let is_begin = words.starts_with("BEGIN");
        (text[..start].ends_with("----") && (is_begin || words.starts_with("END")))
            .then_some(Boundary { span: start..offset + MARKER.len(), is_begin })
    })
}

/// Whether a line of `text` is the first line of a private key, whatever its body.
pub fn has_header_line(text: &str) -> bool {
    text.starts_with("PuTTY-User-Key-File-")
        || find_boundaries(text).any(|Boundary { span, is_begin }| {
            let line_end = find_run(text, span.end, |byte| b"- BLOCK".contains(&byte)).end;
            is_begin && text[line_end..].starts_with(['\n', '\r'])
        })
}

/// The base64 of each key, also where a cut removed its first or last line. Adjacent lines form one range.
pub fn find_bodies(text: &str) -> Vec<Range<usize>> {
    let (mut spans, mut body_start, mut is_open) = (Vec::new(), 0, false);
    for boundary in find_boundaries(text) {
        if is_open || !boundary.is_begin {
            collect_base64(text, body_start..boundary.span.start, &mut spans);
        }
        (body_start, is_open) = (boundary.span.end, boundary.is_begin);
    }
    if is_open {
        collect_base64(text, body_start..text.len(), &mut spans);
    }
    spans
}

fn collect_base64(text: &str, within: Range<usize>, spans: &mut Vec<Range<usize>>) {
    let mut position = within.start;
    while position < within.end {
        let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
        if !is_base64(text.as_bytes()[position]) {
            position += get_delimiter_length(&text.as_bytes()[position..]);
            continue;
        }
        let span = find_run(text, position, is_base64);
        position = span.end;
        let word = &text[span.clone()];
        let has_upper_case =
            word.contains(|c: char| c.is_ascii_uppercase()) && !word.starts_with('/');
        if word.len() >= 40 || (has_upper_case && (word.len() >= 16 || word.ends_with('='))) {
            match spans.last_mut() {
                Some(last) if text[last.end..span.start].trim().is_empty() => last.end = span.end,
                _ => spans.push(span),
            }
        }
    }
}
