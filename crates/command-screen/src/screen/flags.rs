//! Splits a program's arguments into flags and operands, accepting only the flags in its table.

use super::{
    argument::Arg,
    failure::{Proof, ProofFailure, require},
};

/// The flags that a program may be given, each list separated by spaces. An abbreviation is not
/// accepted. A flag is listed only if it takes a value in all of the program's versions or in none,
/// and that value is never a file to open or a program to run.
#[derive(Debug, Clone, Copy)]
pub(super) struct Flags {
    /// Take no value. `-NUM` means any number, as in `head -20`.
    pub switches: &'static str,
    /// Take any text, attached or as the next word.
    pub values: &'static str,
    /// Take a number, attached or as the next word.
    pub numbers: &'static str,
    /// May have a value, but only attached: `--color=never`, `-U3`.
    pub optional: &'static str,
    /// Are accepted only with an attached value. Without one, some version takes the next word.
    pub attached: &'static str,
    /// Take the next two words.
    pub pairs: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Arity {
    Nothing,
    Value,
    Number,
    Optional,
    Attached,
    Pair,
}

impl Flags {
    pub const NONE: Self =
        Self { switches: "", values: "", numbers: "", optional: "", attached: "", pairs: "" };

    pub const fn switches(switches: &'static str) -> Self {
        Self { switches, ..Self::NONE }
    }

    pub const fn values(self, values: &'static str) -> Self {
        Self { values, ..self }
    }

    pub const fn numbers(self, numbers: &'static str) -> Self {
        Self { numbers, ..self }
    }

    pub const fn optional(self, optional: &'static str) -> Self {
        Self { optional, ..self }
    }

    pub const fn attached(self, attached: &'static str) -> Self {
        Self { attached, ..self }
    }

    pub const fn pairs(self, pairs: &'static str) -> Self {
        Self { pairs, ..self }
    }

    pub fn contains(&self, flag: &str) -> bool {
        self.find_flag(flag).is_some()
    }

    fn find_flag(&self, flag: &str) -> Option<(&'static str, Arity)> {
        let lists = [
            (self.numbers, Arity::Number),
            (self.switches, Arity::Nothing),
            (self.values, Arity::Value),
            (self.optional, Arity::Optional),
            (self.attached, Arity::Attached),
            (self.pairs, Arity::Pair),
        ];
        lists.into_iter().find_map(|(list, arity)| {
            Some((list.split_ascii_whitespace().find(|known| *known == flag)?, arity))
        })
    }
}

/// Whether `name` is in a list separated by spaces.
pub(super) fn list_contains(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known == name)
}

/// How a program reads its arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    /// As `getopt_long` does: flags may follow operands, and short ones may be bundled.
    Mixed,
    /// The same, but flags end at the first operand.
    Leading,
    /// A flag with a value is a word of its own. These programs misparse anything else.
    Separate,
    /// As `Mixed`, but no value may look like a flag, since it is parsed in several passes.
    Passes,
}

#[derive(Debug, Default)]
pub(super) struct ParsedArgs<'a> {
    pub flags: Vec<(&'static str, Option<&'a str>)>,
    pub operands: Vec<&'a Arg>,
    /// Every word from the first operand on. BSD programs take them all for operands.
    pub tail: &'a [Arg],
    /// How many operands came before `--`, if there was one.
    pub separator_index: Option<usize>,
}

impl<'a> ParsedArgs<'a> {
    pub fn parse(args: &'a [Arg], tables: &[Flags], style: Style) -> Proof<Self> {
        let mut parsed = Self::default();
        let mut words = args.iter();
        while let (rest, Some(word)) = (words.as_slice(), words.next()) {
            let is_flag = word.text.starts_with('-') && word.text != "-";
            let are_flags_ended = parsed.separator_index.is_some()
                || (style == Style::Leading && !parsed.tail.is_empty());
            if are_flags_ended || !is_flag {
                // `git blame` and `git stash list` read flags after `--`, and `xxd` and `tree` may.
                let honours_separator = matches!(style, Style::Mixed | Style::Leading);
                require(!is_flag || honours_separator, &word.text, "may be read as a flag")?;
                if parsed.operands.is_empty() {
                    parsed.tail = rest;
                }
                parsed.operands.push(word);
            } else if word.text == "--" {
                parsed.separator_index = Some(parsed.operands.len());
            } else {
                parsed.parse_flag(&word.text, &mut words, tables, style)?;
            }
        }
        Ok(parsed)
    }

    fn parse_flag(
        &mut self,
        word: &'a str,
        words: &mut impl Iterator<Item = &'a Arg>,
        tables: &[Flags],
        style: Style,
    ) -> Proof {
        let find = |flag: &str| {
            let found = tables.iter().find_map(|table| table.find_flag(flag));
            found
                .ok_or_else(|| ProofFailure::at(flag, "is not a flag that is known to be harmless"))
        };
        let mut next = || {
            let value = words
                .next()
                .ok_or_else(|| ProofFailure::at(word, "lacks its value"))?
                .require_exact()?;
            require(
                style != Style::Passes || !value.starts_with('-'),
                value,
                "may be read as a flag",
            )?;
            Ok::<_, ProofFailure>(value)
        };
        let ((flag, arity), attached) = if word.starts_with("--") {
            let (name, value) = word.split_once('=').map_or((word, None), |(n, v)| (n, Some(v)));
            (find(name)?, value)
        } else if is_digits(&word[1..])
            && let Ok((flag, _)) = find("-NUM")
        {
            ((flag, Arity::Number), Some(&word[1..]))
        } else {
            let mut chars = word[1..].chars();
            loop {
                let Some(character) = chars.next() else { return Ok(()) };
                let (flag, arity) = find(&format!("-{character}"))?;
                if arity != Arity::Nothing {
                    require(
                        style != Style::Separate || word == flag,
                        word,
                        "must be a word of its own",
                    )?;
                    break ((flag, arity), Some(chars.as_str()).filter(|rest| !rest.is_empty()));
                }
                self.flags.push((flag, None));
            }
        };
        let value = match (arity, attached) {
            (Arity::Nothing | Arity::Pair, Some(_)) => {
                return Err(ProofFailure::at(word, "takes no value"));
            }
            (Arity::Attached, None) => {
                return Err(ProofFailure::at(word, "is only accepted with `=` and a value"));
            }
            (Arity::Value | Arity::Number, None) => Some(next()?),
            (Arity::Pair, None) => Some(next().and_then(|_| next())?),
            (_, attached) => attached,
        };
        if let (Arity::Number, Some(value)) = (arity, value) {
            let digits =
                value.trim_start_matches(['+', '-']).trim_end_matches(['k', 'K', 'M', 'G']);
            require(is_digits(digits), value, "is not a number")?;
        }
        self.flags.push((flag, value));
        Ok(())
    }

    /// Whether any of the flags in `list` was given.
    pub fn has_any(&self, list: &str) -> bool {
        self.flags.iter().any(|(flag, _)| list_contains(list, flag))
    }

    /// Whether no flag but those in `list` was given.
    pub fn has_only(&self, list: &str) -> bool {
        self.flags.iter().all(|(flag, _)| list_contains(list, flag))
    }

    /// The values given to the flags in `list`, in order.
    pub fn values(&self, list: &str) -> impl Iterator<Item = &'a str> {
        self.flags
            .iter()
            .filter(move |(flag, _)| list_contains(list, flag))
            .filter_map(|(_, value)| *value)
    }

    /// The first operand, which is a pattern or a script, and the operands after it.
    pub fn split_first_operand(&self) -> Proof<(&'a str, &[&'a Arg])> {
        let missing = || ProofFailure::new("the pattern or script is missing");
        let (first, rest) = self.operands.split_first().ok_or_else(missing)?;
        Ok((first.require_exact()?, rest))
    }
}

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
