//! Wildcard patterns, parsed conservatively.
//!
//! Shells, `fnmatch`, ripgrep and git disagree on brackets, braces, escapes and what one character
//! is. A proof never needs the exact answer: only all that might match, or all that certainly does.

/// A pattern in which `*` also matches `/`.
#[derive(Debug, Clone)]
pub(crate) struct Pattern {
    parts: Vec<Part>,
    /// Whether every implementation interprets it the same way.
    exact: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Part {
    Byte(u8),
    One,
    Any,
}

impl Pattern {
    /// A pattern that a program is given as an argument.
    pub fn new(text: &str) -> Self {
        Self::with_quoting(text.chars().map(|c| (c, true)))
    }

    /// What the last part of a path must match for the path to match `text`.
    pub fn for_name(text: &str) -> Self {
        let text = text.trim_end_matches('/');
        match text.rsplit_once('/') {
            // The slash might be inside brackets or braces.
            Some((first, _)) if first.contains(['[', '{']) => Self::new("*"),
            Some((_, last)) => Self::new(last),
            None => Self::new(text),
        }
    }

    /// A pattern from characters, each with whether it may have a special meaning.
    pub fn with_quoting(chars: impl Iterator<Item = (char, bool)>) -> Self {
        let chars: Vec<_> = chars.collect();
        // All from the first construct that we do not model to the end of the last counts as `*`.
        let first =
            chars.iter().position(|(c, is_unquoted)| *is_unquoted && matches!(c, '[' | '{' | '\\'));
        let last = chars.iter().rposition(|(c, _)| matches!(c, '[' | ']' | '{' | '}' | '\\'));
        let mut parts = Vec::with_capacity(chars.len());
        for (index, character) in chars.iter().enumerate() {
            let is_unmodelled = first.is_some_and(|first| first <= index) && Some(index) <= last;
            if is_unmodelled || *character == ('*', true) {
                if parts.last() != Some(&Part::Any) {
                    parts.push(Part::Any);
                }
            } else if *character == ('?', true) {
                parts.push(Part::One);
            } else {
                parts.extend(character.0.encode_utf8(&mut [0; 4]).bytes().map(Part::Byte));
            }
        }
        Self { parts, exact: first.is_none() }
    }

    /// False only if no implementation would match `name`.
    pub fn may_match(&self, name: &str) -> bool {
        self.matches(name.as_bytes(), !name.is_ascii())
    }

    /// True only if every implementation would match `name`.
    pub fn must_match(&self, name: &str) -> bool {
        self.exact
            && (name.is_ascii() || !self.parts.contains(&Part::One))
            && self.matches(name.as_bytes(), false)
    }

    /// With `is_multibyte`, `?` matches any run of bytes, since the size of a character depends on the locale.
    fn matches(&self, name: &[u8], is_multibyte: bool) -> bool {
        let (mut part, mut offset) = (0, 0);
        let mut retry = None;
        loop {
            match (self.parts.get(part), name.get(offset)) {
                (None, None) => return true,
                (Some(Part::Any), _) => retry = Some((part, offset)),
                (Some(Part::One), _) if is_multibyte => retry = Some((part, offset)),
                (Some(Part::One), Some(_)) => offset += 1,
                (Some(Part::Byte(expected)), Some(byte)) if expected == byte => offset += 1,
                _ => match retry {
                    Some((star, from)) if from < name.len() => {
                        (part, offset) = (star, from + 1);
                        retry = Some((part, offset));
                    }
                    _ => return false,
                },
            }
            part += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ambiguity_widens_may_match_and_narrows_must_match() {
        for (pattern, name, may, must) in [
            ("*.rs", "main.rs", true, true),
            ("*.rs", "main.rs.key", false, false),
            ("a*b*c", "abxbyc", true, true),
            (".en?", ".env", true, true),
            ("?", "é", true, false),
            ("[a-z].key", "b.key", true, false),
            ("[a-z].key", "b.rs", false, false),
            (r"\.env", ".env", true, false),
            ("*.{rs,key}", "a.key", true, false),
            ("", "a", false, false),
        ] {
            let parsed = Pattern::new(pattern);
            assert_eq!((parsed.may_match(name), parsed.must_match(name)), (may, must), "{pattern}");
        }
    }
}
