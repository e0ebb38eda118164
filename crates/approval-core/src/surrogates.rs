//! JavaScript can cut a string inside a character and log the half, which Rust's strings cannot hold.

/// Replaces each escape of an unpaired UTF-16 surrogate in JSON text with that of U+FFFD.
pub fn replace_lone_surrogates(json: &str) -> String {
    let parse_code_unit =
        |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut output = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(backslash) = rest.find('\\') {
        let (plain, escape) = rest.split_at(backslash);
        let (kept, length) =
            match (parse_code_unit(escape), escape.get(6..).and_then(parse_code_unit)) {
                (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (&escape[..12], 12),
                (Some(0xD800..=0xDFFF), _) => ("\\ufffd", 6),
                _ if escape.starts_with("\\\\") => ("\\\\", 2),
                _ => ("\\", 1),
            };
        output.extend([plain, kept]);
        rest = &escape[length..];
    }
    output + rest
}

#[cfg(test)]
mod tests {
    use super::replace_lone_surrogates;

    #[test]
    fn only_unpaired_halves_are_replaced() {
        for (json, output) in [
            (r#""a\ud83d""#, r#""a\ufffd""#),
            (r#""\ude00\ud83d\ud83d\ude00""#, r#""\ufffd\ufffd\ud83d\ude00""#),
            (r#""\\ud83d \n \u00e9 é""#, r#""\\ud83d \n \u00e9 é""#),
            (r"\ud8é\", r"\ud8é\"),
        ] {
            assert_eq!(replace_lone_surrogates(json), output);
        }
    }
}
