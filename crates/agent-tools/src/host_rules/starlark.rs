//! The declarative subset of Starlark that Codex's `.rules` files are written in: calls and assignments
//! whose values are strings, lists, constants and earlier names.

use std::collections::HashMap;

const MAX_DEPTH: usize = 8;
/// The most bytes that names may expand to in one file.
const MAX_EXPANDED_BYTES: usize = 4 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Literal {
    String(String),
    List(Vec<Literal>),
    /// `True`, `False` or `None`.
    Constant,
}

impl Literal {
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    fn count_bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::String(text) => text.len(),
                Self::List(items) => items.iter().map(Self::count_bytes).sum(),
                Self::Constant => 0,
            }
    }

    fn measure_depth(&self) -> usize {
        if let Self::List(items) = self {
            1 + items.iter().map(Self::measure_depth).max().unwrap_or(0)
        } else {
            0
        }
    }
}

#[derive(Debug)]
pub(super) struct Call<'a> {
    pub function: &'a str,
    arguments: Vec<(Option<&'a str>, Literal)>,
}

impl Call<'_> {
    /// The argument that is given by `name`, or at `position`.
    pub fn get_argument(&self, position: usize, name: &str) -> Option<&Literal> {
        let named = self.arguments.iter().find(|(key, _)| *key == Some(name));
        named
            .or(self.arguments.get(position).filter(|(key, _)| key.is_none()))
            .map(|(_, value)| value)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("line {line_number} is not a call or assignment with literal values")]
pub(super) struct UnsupportedSyntax {
    line_number: usize,
}

pub(super) fn parse_calls(text: &str) -> Result<Vec<Call<'_>>, UnsupportedSyntax> {
    let mut parser = Parser { rest: text, variables: HashMap::new(), expanded_byte_count: 0 };
    parser.parse_file().ok_or_else(|| UnsupportedSyntax {
        line_number: 1 + text[..text.len() - parser.rest.len()].matches('\n').count(),
    })
}

struct Parser<'a> {
    rest: &'a str,
    variables: HashMap<&'a str, Literal>,
    expanded_byte_count: usize,
}

impl<'a> Parser<'a> {
    fn parse_file(&mut self) -> Option<Vec<Call<'a>>> {
        let mut calls = Vec::new();
        loop {
            self.consume(";");
            if self.rest.is_empty() {
                return Some(calls);
            }
            let name = self.parse_name()?;
            if self.consume("=") {
                let value = self.parse_expression(0)?;
                self.variables.insert(name, value);
            } else {
                self.consume("(").then_some(())?;
                calls.push(Call {
                    function: name,
                    arguments: self.parse_sequence(")", Self::parse_argument)?,
                });
            }
        }
    }

    /// Skips blanks and comments, and then `token` if it is next.
    fn consume(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest).trim_start();
        }
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn parse_name(&mut self) -> Option<&'a str> {
        self.consume("");
        let (name, rest) = self.rest.split_at(
            self.rest
                .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .unwrap_or(self.rest.len()),
        );
        self.rest = rest;
        (!name.is_empty()).then_some(name)
    }

    fn parse_sequence<T>(
        &mut self,
        end: &str,
        parse_item: impl Fn(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.consume(end) {
            items.push(parse_item(self)?);
            if !self.consume(",") {
                return self.consume(end).then_some(items);
            }
        }
        Some(items)
    }

    fn parse_argument(&mut self) -> Option<(Option<&'a str>, Literal)> {
        let start = self.rest;
        let name = self.parse_name().filter(|_| self.consume("="));
        if name.is_none() {
            self.rest = start;
        }
        Some((name, self.parse_expression(0)?))
    }

    fn parse_expression(&mut self, depth: usize) -> Option<Literal> {
        let mut value = self.parse_operand(depth)?;
        while self.consume("+") {
            match (&mut value, self.parse_operand(depth)?) {
                (Literal::String(text), Literal::String(suffix)) => *text += &suffix,
                (Literal::List(items), Literal::List(more)) => items.extend(more),
                _ => return None,
            }
        }
        Some(value)
    }

    fn parse_operand(&mut self, depth: usize) -> Option<Literal> {
        if self.consume("[") {
            (depth < MAX_DEPTH).then_some(())?;
            return self
                .parse_sequence("]", |parser| parser.parse_expression(depth + 1))
                .map(Literal::List);
        }
        let is_raw = self.rest.starts_with("r\"") || self.rest.starts_with("r'");
        self.rest = &self.rest[usize::from(is_raw)..];
        if let Some(quote) =
            ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| self.consume(quote))
        {
            return self.parse_string(quote, is_raw).map(Literal::String);
        }
        match self.parse_name()? {
            "True" | "False" | "None" => Some(Literal::Constant),
            name => {
                let value = self.variables.get(name)?;
                self.expanded_byte_count += value.count_bytes();
                (self.expanded_byte_count <= MAX_EXPANDED_BYTES
                    && depth + value.measure_depth() <= MAX_DEPTH)
                    .then(|| value.clone())
            }
        }
    }

    fn parse_string(&mut self, quote: &str, is_raw: bool) -> Option<String> {
        let mut text = String::new();
        let mut characters = self.rest.chars();
        loop {
            if let Some(rest) = characters.as_str().strip_prefix(quote) {
                self.rest = rest;
                return Some(text);
            }
            match characters.next()? {
                '\\' if is_raw => text.extend(['\\', characters.next()?]),
                '\\' => match characters.next()? {
                    'n' => text.push('\n'),
                    'r' => text.push('\r'),
                    't' => text.push('\t'),
                    '\n' => {}
                    escaped @ ('\\' | '"' | '\'') => text.push(escaped),
                    kind @ ('x' | 'u') => {
                        let (digits, rest) = characters
                            .as_str()
                            .split_at_checked(if kind == 'x' { 2 } else { 4 })?;
                        let code = digits
                            .chars()
                            .try_fold(0, |code, digit| Some(code * 16 + digit.to_digit(16)?))?;
                        text.push(char::from_u32(code)?);
                        characters = rest.chars();
                    }
                    other if other.is_ascii_alphanumeric() => return None,
                    other => text.extend(['\\', other]),
                },
                other => text.push(other),
            }
        }
    }
}
