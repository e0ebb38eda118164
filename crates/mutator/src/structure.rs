//! Changes that keep JSON's syntax. They yield text, since a [`Value`] cannot hold a repeated key,
//! a lone surrogate or a huge number.

use serde_json::Value;

use crate::Mutator;

#[rustfmt::skip]
const ODD_VALUES: &[&str] = &[
    "null", "true", "false", "0", "1", "-1", "-0", "1.0", "0.5", "1e999", "4294967296", "9223372036854775807", "-9223372036854775808",
    "18446744073709551615", "18446744073709551616", "[]", "[[]]", "[null]", "{}", r#"{"":{}}"#,
    r#""""#, r#"" ""#, r#"".""#, r#""..""#, r#""\u0000""#, r#""\ud83d""#, r#""é\u202e] (\"\\""#,
];

/// Adds `value` and all that is in it to `parts`, parents first.
pub(crate) fn collect(key: &str, value: &Value, parts: &mut Vec<(String, Value)>) {
    parts.push((key.to_owned(), value.clone()));
    children(key, value).for_each(|(key, child)| collect(key, child, parts));
}

/// An item goes by its array's key.
fn children<'a>(key: &'a str, value: &'a Value) -> impl Iterator<Item = (&'a str, &'a Value)> {
    let members = value.as_object().into_iter().flatten().map(|(key, child)| (&**key, child));
    members.chain(value.as_array().into_iter().flatten().map(move |item| (key, item)))
}

fn size(value: &Value) -> usize {
    1 + children("", value).map(|(_, child)| size(child)).sum::<usize>()
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// The text of one of `parent`'s members or items.
fn entry(parent: &Value, key: &str, text: &str) -> String {
    if parent.is_object() { format!("{}:{text}", quoted(key)) } else { text.to_owned() }
}

fn enclose(parent: &Value, entries: &[String]) -> String {
    let inside = entries.join(",");
    if parent.is_object() { format!("{{{inside}}}") } else { format!("[{inside}]") }
}

impl Mutator {
    /// The text of `value`, with one part changed.
    pub fn structure(&mut self, value: &Value) -> String {
        let target = self.below(size(value));
        self.write("", value, target)
    }

    /// `target` counts parts, parents first.
    fn write(&mut self, key: &str, value: &Value, target: usize) -> String {
        if target == 0 {
            return self.change(key, value);
        }
        let mut first = 1;
        let entries = children(key, value).map(|(key, child)| {
            let span = first..first + size(child);
            first = span.end;
            let text = if span.contains(&target) {
                self.write(key, child, target - span.start)
            } else {
                child.to_string()
            };
            entry(value, key, &text)
        });
        enclose(value, &entries.collect::<Vec<_>>())
    }

    fn change(&mut self, key: &str, value: &Value) -> String {
        match (self.below(12), value) {
            (0, _) => {
                // On either side of serde_json's limit.
                let depth = *self.pick(&[1, 1, 118, 122, 126, 300]);
                format!("{}{value}{}", "[".repeat(depth), "]".repeat(depth))
            }
            (1, _) => format!("{0}{value}{0}", self.pick(&[" ", "\t", "\r"])),
            (2..8, Value::Object(_) | Value::Array(_)) => self.change_entries(key, value),
            (2, Value::String(text)) => {
                let escapes = text.encode_utf16().map(|unit| format!("\\u{unit:04x}"));
                format!("\"{}\"", escapes.collect::<String>())
            }
            (3..8, Value::String(text)) => {
                quoted(&String::from_utf8_lossy(&self.damage(text.as_bytes())))
            }
            _ => self.other_value(key),
        }
    }

    fn change_entries(&mut self, key: &str, parent: &Value) -> String {
        let old: Vec<_> = children(key, parent).collect();
        let mut entries: Vec<_> =
            old.iter().map(|(key, child)| entry(parent, key, &child.to_string())).collect();
        let place = self.below(entries.len() + 1);
        match self.below(6) {
            // Serde fills a struct from an array.
            0 => {
                return Value::from_iter(old.iter().map(|(_, child)| (*child).clone())).to_string();
            }
            1 | 2 if !old.is_empty() => {
                let key = self.pick(&old).0;
                let twin = if self.one_in(3) { key.to_uppercase() } else { key.to_owned() };
                entries.insert(place, entry(parent, &twin, &self.other_value(key)));
            }
            3 if !self.parts.is_empty() => {
                let (key, part) = &self.parts[self.rng.usize(..self.parts.len())];
                entries.insert(place, entry(parent, key, &part.to_string()));
            }
            _ => self.disorder(&mut entries),
        }
        enclose(parent, &entries)
    }

    /// What a donor has under `key`, which is likely to be accepted, or else something odd.
    fn other_value(&mut self, key: &str) -> String {
        let alike: Vec<_> = self.parts.iter().filter(|(name, _)| name == key).collect();
        let lent = self.rng.choice(alike).map(|(_, part)| part.to_string());
        lent.filter(|_| self.rng.bool()).unwrap_or_else(|| (*self.pick(ODD_VALUES)).to_owned())
    }
}
