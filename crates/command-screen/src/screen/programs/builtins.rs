//! Builtins, and programs that open no file.

use super::program::{Grammar, Program};
use crate::screen::{
    argument::Arg,
    call::{Call, Stream},
    failure::{Proof, ProofFailure, require},
    flags::{Flags, ParsedArgs, Style, is_digits, list_contains},
};

const fn define_text_program(flags: Flags) -> Grammar {
    Grammar::Flags(Style::Leading, flags, |_, _| Ok(Stream::Text))
}

#[rustfmt::skip]
pub(super) const PROGRAMS: &[Program] = &[
    Program {
        names: &["echo", "true", "false", ":"],
        grammar: Grammar::Custom(|_| Ok(Stream::Text)),
        accepts: &["echo -n '$(x)' \"status: $?\" src/*", "echo ===", "false || true"],
        refuses: &["echo $HOME", "echo \"${PATH}\"", "echo /etc/*", "echo =ls", ": ${x:=1}", "echo $((1))"],
    },
    Program {
        names: &["printf"],
        grammar: Grammar::Custom(prove_printf),
        accepts: &[r"printf '%-10s %s\n' a b", r"printf 'exit %d, 100%%\n' $?", r"printf -- '---\n'"],
        refuses: &["printf -v PATH %s .", "printf %n PATH", "printf %999999999s a", "printf %d PATH=0", r"printf '\x25n' PATH"],
    },
    Program {
        names: &["test", "[", "[["],
        grammar: Grammar::Custom(prove_test),
        accepts: &["test -f .env", "[ ! -d src ]", "[[ -e README.md ]]", "[ $? -eq 0 ]", "[ a != b ]", "[ -n x ]"],
        refuses: &[
            "test -v 'a[$(x)]'", "[[ 'a[$(x)]' -eq 0 ]]", "[ -f /etc/passwd ]", "[ -f a -o -f ../b ]", "[ -f a",
            "[[ -n ']]' && echo -eq 'a[$(x)]' ]]", "time [[ -n a ']]' || echo -eq 'a[$(x)]' ]]",
        ],
    },
    Program {
        names: &["pwd", "whoami", "nproc"],
        grammar: Grammar::Flags(Style::Mixed, Flags::switches("-L -P"), require_no_operands),
        accepts: &["pwd -P", "whoami"],
        refuses: &["pwd x"],
    },
    Program {
        names: &["uname"],
        grammar: Grammar::Flags(Style::Mixed, Flags::switches("-a -m -r -s"), require_no_operands),
        accepts: &["uname -sm"],
        refuses: &["uname -S name"],
    },
    Program {
        names: &["date"],
        grammar: Grammar::Flags(Style::Mixed, Flags::switches("-R -u --utc").optional("-I --iso-8601"), prove_date),
        accepts: &["date", "date -u +%Y-%m-%d", "date -Iseconds"],
        refuses: &["date -s now", "date 01010000", "date -f .env", "date -r /etc/passwd"],
    },
    Program {
        names: &["basename", "dirname"],
        grammar: define_text_program(Flags::switches("-a").values("-s")),
        accepts: &["basename src/main.rs .rs", "dirname /a/b"],
        refuses: &["basename $PWD"],
    },
    Program {
        names: &["tr"],
        grammar: define_text_program(Flags::switches("-c -C -d -s")),
        accepts: &[r"ls | tr -d '\n'", "tr a-z A-Z < README.md"],
        refuses: &["tr a b < .env"],
    },
    Program {
        names: &["seq"],
        grammar: Grammar::Flags(Style::Leading, Flags::switches("-w").values("-s"), prove_seq),
        accepts: &["seq 1 10"],
        refuses: &["seq inf", "seq 1 0 5", "seq 0 0.00000001 999", "seq 99999999999"],
    },
    Program {
        names: &["sleep"],
        grammar: Grammar::Flags(Style::Leading, Flags::NONE, |_, parsed| require_small_numbers(parsed, 1, 2)),
        accepts: &["sleep 2", "sleep 0.5"],
        refuses: &["sleep infinity", "sleep 9d", "sleep 99 99 99"],
    },
    Program {
        names: &["exit", "break", "continue"],
        grammar: Grammar::Flags(Style::Leading, Flags::NONE, |_, parsed| require_small_numbers(parsed, 1, 3)),
        accepts: &["cd src || exit 1", "for f in a b; do continue; done"],
        refuses: &["exit 'a[$(x)]'", "exit; rm x"],
    },
    Program {
        names: &["set"],
        grammar: Grammar::Custom(prove_set),
        accepts: &["set -euo pipefail; ls", "set +e", "set -o pipefail"],
        refuses: &["set", "set -o", "set -f", "set -a", "set -o posix", "set -- x", "set -k"],
    },
];

fn require_no_operands(_: &Call, parsed: &ParsedArgs) -> Proof<Stream> {
    match parsed.operands.first() {
        Some(extra) => Err(ProofFailure::at(&extra.text, "is not expected")),
        None => Ok(Stream::Text),
    }
}

/// Accepts at most `max_count` operands, each with at most `max_digit_count` digits before its point.
fn require_small_numbers(
    parsed: &ParsedArgs,
    max_count: usize,
    max_digit_count: usize,
) -> Proof<Stream> {
    for (index, Arg { text, .. }) in parsed.operands.iter().enumerate() {
        let (integer, fraction) = text.split_once('.').unwrap_or((text, "0"));
        let is_small =
            is_digits(integer) && is_digits(fraction) && integer.len() <= max_digit_count;
        require(is_small && index < max_count, text, "is not a small number")?;
    }
    Ok(Stream::Text)
}

/// An increment below 1 may never reach the last number.
fn prove_seq(_: &Call, parsed: &ParsedArgs) -> Proof<Stream> {
    if let [_, increment, _] = parsed.operands[..] {
        require(!increment.text.starts_with('0'), &increment.text, "is an increment below 1")?;
    }
    require_small_numbers(parsed, 3, 5)
}

fn prove_date(_: &Call, parsed: &ParsedArgs) -> Proof<Stream> {
    for Arg { text, .. } in &parsed.operands {
        require(text.starts_with('+'), text, "would set the clock")?;
    }
    Ok(Stream::Text)
}

fn require_exact_args<'a>(call: &Call<'a>) -> Proof<Vec<&'a str>> {
    call.args.iter().map(Arg::require_exact).collect()
}

fn prove_set(call: &Call) -> Proof<Stream> {
    let words = require_exact_args(call)?;
    require(!words.is_empty(), "set", "prints the environment")?;
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        let rest = word.strip_prefix(['-', '+']).filter(|chars| !chars.is_empty());
        let is_safe = match rest.map(|chars| chars.trim_start_matches(['e', 'u', 'x'])) {
            Some("") => true,
            Some("o") => {
                words.next().is_some_and(|name| list_contains("errexit nounset pipefail", name))
            }
            _ => false,
        };
        require(is_safe, word, "may change what later commands mean")?;
    }
    Ok(Stream::Text)
}

/// `-v` and `%n` set variables, and zsh evaluates the argument of `%d` as arithmetic.
fn prove_printf(call: &Call) -> Proof<Stream> {
    let (format, values) = match call.args {
        [dashes, format, values @ ..] if dashes.text == "--" => (format.require_exact()?, values),
        [format, values @ ..] if !format.text.starts_with('-') => (format.require_exact()?, values),
        _ => return Err(ProofFailure::at("printf", "is only accepted with a format and no flag")),
    };
    let mut chars = format.chars();
    while let Some(c) = chars.next() {
        let is_safe = match c {
            '\\' => chars.next().is_some_and(|c| "nrt\\\"".contains(c)),
            '%' if chars
                .as_str()
                .trim_start_matches(['-', '.'])
                .get(..4)
                .is_some_and(is_digits) =>
            {
                false
            }
            '%' => match chars.find(|c| !matches!(c, '-' | '.' | '0'..='9')) {
                Some('s' | '%') => true,
                Some('d') => values.iter().all(|value| is_digits(&value.text)),
                _ => false,
            },
            _ => true,
        };
        require(is_safe, format, "is a format that may do more than print")?;
    }
    Ok(Stream::Text)
}

/// One test, perhaps negated. `-v`, and a comparison of anything but digits, can run code.
fn prove_test(call: &Call) -> Proof<Stream> {
    let mut words = require_exact_args(call)?;
    if call.name != "test" {
        let end = if call.name == "[" { "]" } else { "]]" };
        require(words.pop() == Some(end) && !words.contains(&end), call.name, "is not closed")?;
    }
    let is_safe = match words.strip_prefix(&["!"]).unwrap_or(&words) {
        [_] => call.name != "[[",
        ["-n" | "-z", _] | [_, "=" | "==" | "!=", _] => true,
        [check, path] if list_contains("-d -e -f -h -L -r -s -w -x", check) => {
            call.prove_listable(path).map(|_| true)?
        }
        [left, check, right] if list_contains("-eq -ne -lt -le -gt -ge", check) => {
            is_digits(left) && is_digits(right)
        }
        _ => false,
    };
    require(is_safe, call.name, "is only accepted with one test of a file, text or number")?;
    Ok(Stream::Text)
}
