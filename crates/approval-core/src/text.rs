//! Makes an agent's text safe to show to a person, and small enough to keep.

use std::borrow::Cow;

use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

/// Writes as `\u{…}` each character that could hide or disguise text: controls, terminal escapes,
/// zero-width and direction marks, and spaces other than the plain one. Line feeds and tabs stay.
pub fn visible(text: &str) -> Cow<'_, str> {
    escape_matching(text, |c| !matches!(c, '\n' | '\t') && is_hidden(c))
}

/// The same as [`visible`], on one line: line feeds and tabs become `\n` and `\t`.
pub fn visible_line(text: &str) -> Cow<'_, str> {
    escape_matching(text, is_hidden)
}

fn escape_matching(text: &str, predicate: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.chars().any(&predicate) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if predicate(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    Cow::Owned(escaped)
}

fn is_hidden(c: char) -> bool {
    const BRAILLE_BLANK: char = '\u{2800}';
    if c.is_ascii() {
        return c.is_ascii_control();
    }
    // The characters with Unicode's Default_Ignorable_Code_Point property that are letters or marks.
    let is_ignorable = matches!(
        c,
        '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
            | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{ffa0}' | '\u{e0100}'..='\u{e01ef}'
    );
    c == BRAILLE_BLANK
        || is_ignorable
        || matches!(
            c.general_category_group(),
            GeneralCategoryGroup::Other | GeneralCategoryGroup::Separator
        )
}

/// Keeps at most `max_bytes` of `text`, from its two ends, around a mark that says how much is missing.
pub fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return Cow::Borrowed(text);
    }
    let head = text.floor_char_boundary(max_bytes / 2);
    let tail = text.ceil_char_boundary(text.len() - max_bytes / 2);
    Cow::Owned(format!("{}[… {} bytes cut …]{}", &text[..head], tail - head, &text[tail..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_characters_are_spelled_out() {
        for (text, escaped) in [
            ("ls\u{200b} -l", r"ls\u{200b} -l"),
            ("\u{1b}[2Jx\r", r"\u{1b}[2Jx\r"),
            ("a\u{202e}b\u{9b}", r"a\u{202e}b\u{9b}"),
            (
                "a\u{a0}\u{2028}\u{3164}\u{2800}\u{fe0f}\u{e0041}",
                r"a\u{a0}\u{2028}\u{3164}\u{2800}\u{fe0f}\u{e0041}",
            ),
            ("résumé 配置 🦀\n\t\"x\\", "résumé 配置 🦀\n\t\"x\\"),
        ] {
            assert_eq!(visible(text), escaped);
        }
        assert_eq!(visible_line("a\nb\tc"), r"a\nb\tc");
    }

    #[test]
    fn every_default_ignorable_character_is_hidden() {
        use icu_properties::{CodePointSetData, props::DefaultIgnorableCodePoint};
        let code_points =
            CodePointSetData::new::<DefaultIgnorableCodePoint>().iter_ranges().flatten();
        let characters: Vec<char> = code_points.filter_map(char::from_u32).collect();
        assert!(characters.len() > 4000 && characters.into_iter().all(is_hidden));
    }

    #[test]
    fn clipping_keeps_both_ends_and_whole_characters() {
        assert_eq!(clip("abcd", 4), "abcd");
        assert_eq!(clip("abcdefgh", 4), "ab[… 4 bytes cut …]gh");
        assert_eq!(clip("配置配置配置", 8), "配[… 12 bytes cut …]置");
        assert_eq!(clip("abc", 0), "[… 3 bytes cut …]");
    }
}
