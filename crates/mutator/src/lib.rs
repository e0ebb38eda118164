//! Damages real inputs in repeatable ways, for the fuzz tests of the other crates.
//!
//! A case depends only on its number. `FUZZ_CASES` sets how many run, and `FUZZ_FROM` the first.

mod structure;

use std::{env, thread};

use fastrand::Rng;
use serde_json::Value;

/// What JSON, YAML, shells, terminals and UTF-8 give a meaning to.
#[rustfmt::skip]
const FRAGMENTS: &[&[u8]] = &[
    b"\"", b"'", b"\\", b"{", b"}", b"[", b"]", b"(", b")", b",", b":", b": ", b"- ", b"#", b"&a ", b"*a", b"!", b"|", b">", b"? ", b"---\n",
    b" ", b"\t", b"\n", b"\r", b"\r\n", b"\0", b"\x0c", b"\x1b[2J", b"\x7f", b"\xff", b"\xc3", b"\xed\xa0\x80", b"0", b"-", b"+", b".", b"e9",
    b"\\u", b"\\ud83d", b"\\u0000", b"/", b"../", b"~", b"; rm x", b"$(", b"`", b"```", b"<think>", b"</think>", b"null",
    "é".as_bytes(), "İ".as_bytes(), "🦀".as_bytes(), "\u{85}".as_bytes(), "\u{a0}".as_bytes(), "\u{2028}".as_bytes(),
    "\u{202e}".as_bytes(), "\u{feff}".as_bytes(),
];

/// Runs `case` `cases` times, or as often as the environment says. `donors` lend their parts to
/// mutations. A case returns whether its input got past the parser, which some must and some must not.
pub fn fuzz(cases: u64, donors: &[Value], mut case: impl FnMut(&mut Mutator) -> bool) {
    let number = |name: &str| {
        let value = env::var(name).ok()?;
        Some(value.parse::<u64>().unwrap_or_else(|_| panic!("set {name} to a whole number")))
    };
    let (first, count) = (number("FUZZ_FROM").unwrap_or(0), number("FUZZ_CASES").unwrap_or(cases));
    let mut mutator = Mutator { rng: Rng::with_seed(0), parts: Vec::new() };
    donors.iter().for_each(|donor| structure::collect("", donor, &mut mutator.parts));
    let mut accepted = 0;
    for number in first..first + count {
        let _running = Running(number);
        mutator.rng.seed(number);
        accepted += u64::from(case(&mut mutator));
    }
    println!("{count} cases, {accepted} accepted");
    assert!(count < cases || (1..count).contains(&accepted), "these cases prove nothing");
}

/// Names the case if it fails.
struct Running(u64);

impl Drop for Running {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("to repeat this case alone, set FUZZ_FROM={} FUZZ_CASES=1", self.0);
        }
    }
}

/// One case's source of choices and damage.
pub struct Mutator {
    rng: Rng,
    /// Every value in the donors, with its key.
    parts: Vec<(String, Value)>,
}

impl Mutator {
    /// True once in `times`.
    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    /// A number under `limit`.
    pub fn below(&mut self, limit: usize) -> usize {
        self.rng.usize(..limit)
    }

    /// One of `items`.
    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    /// `text` with its structure damaged if it is JSON, or with its bytes damaged.
    pub fn damage(&mut self, text: &[u8]) -> Vec<u8> {
        let damaged = match serde_json::from_slice(text) {
            Ok(value) if !self.one_in(3) => self.structure(&value).into_bytes(),
            _ => self.bytes(text),
        };
        if self.one_in(4) { self.damage(&damaged) } else { damaged }
    }

    /// `text` with one change that knows nothing of its syntax.
    pub fn bytes(&mut self, text: &[u8]) -> Vec<u8> {
        // Parsers treat the two ends specially, and an even spread would seldom hit them.
        let start =
            if self.one_in(8) { *self.pick(&[0, text.len()]) } else { self.below(text.len() + 1) };
        let reach = *self.pick(&[1, 1, 4, 40]);
        let (before, rest) = text.split_at(start);
        let (span, after) = rest.split_at(reach.min(rest.len()));
        let fragment = *self.pick(FRAGMENTS);
        match self.below(9) {
            0 => [before, after].concat(),
            1 => before.to_vec(),
            2 => [before, span, rest].concat(),
            3 => [before, &[self.rng.u8(..)], after].concat(),
            4 => [before, &span.to_ascii_uppercase(), after].concat(),
            5 => [before, fragment, after].concat(),
            _ => [before, fragment, rest].concat(),
        }
    }

    /// Drops, repeats or moves one of `items`.
    pub fn disorder<T: Clone>(&mut self, items: &mut Vec<T>) {
        if items.is_empty() {
            return;
        }
        let (from, to) = (self.below(items.len()), self.below(items.len()));
        match self.below(3) {
            0 => _ = items.remove(from),
            1 => items.insert(to, items[from].clone()),
            _ => items.swap(from, to),
        }
    }

    /// `text` with a few of its lines damaged or out of order.
    pub fn lines(&mut self, text: &[u8]) -> Vec<u8> {
        let mut lines: Vec<_> = text.split(|byte| *byte == b'\n').map(<[u8]>::to_vec).collect();
        let line = self.below(lines.len());
        match self.below(8) {
            0 => self.disorder(&mut lines),
            1 => lines = vec![self.bytes(text)],
            _ => lines[line] = self.damage(&lines[line]),
        }
        let damaged = lines.join(&b'\n');
        if self.one_in(3) { self.lines(&damaged) } else { damaged }
    }
}
