//! `awk`, with programs that only compute and print, and that terminate.

use super::{
    delimited::{skip_delimited, skip_regex},
    program::{Grammar, Program},
    sed::prove_files_after_script,
};
use crate::screen::{
    call::{Call, Stream},
    failure::{Proof, ProofFailure, require},
    flags::{Flags, ParsedArgs, Style, is_digits, list_contains},
};

#[rustfmt::skip]
pub(super) const AWK: Program = Program {
    names: &["awk", "gawk", "mawk"],
    grammar: Grammar::Flags(Style::Leading, Flags::NONE.values("-F -v"), prove_awk),
    accepts: &[
        "ls | awk '{print $1}'", r#"awk 'NR>=8 && NR<=20 {printf "%d: %s\n", NR, $0}' README.md"#,
        "awk -F: -v n=2 '/^a|b>/,/^}/ {sum += $n} END {print sum/NR}' README.md", "awk 'length($0) > 80 || !seen[$0]++'",
        r#"awk '{print $1 " -> " $2} NR > 5 {exit}' README.md"#, "awk '/^[[:space:]]*[a-z_.]+[:=]/'",
        "awk '{n[$1]++} END {for (k in n) print k, n[k]}'", "awk '{for (i = 2; i <= NF; i++) sum += $i; print sum}'",
    ],
    refuses: &[
        r#"awk 'BEGIN {system("id")}'"#, r#"awk '{print > "out"}'"#, r#"awk '{printf("x") >> "out"}'"#, r#"awk '{print | "sh"}'"#,
        r#"awk 'BEGIN {getline x < ".env"}'"#, r#"awk 'BEGIN {print ENVIRON["A"]}'"#, r#"awk 'BEGIN {ARGV[1] = ".env"; ARGC = 2} 1'"#,
        r#"awk '@load "x"'"#, r#"awk 'BEGIN {f = "sys" "tem"; @f("id")}'"#, "awk -f x.awk", "awk 1 .env", "awk -i inplace 1 README.md",
        r#"awk '{print 1,
          2 > "out"}'"#,
        r#"awk '{if (1) /"/; system("id") #"/}'"#, r#"awk '{x = a /"/"; system("id"); y = "/"}'"#, r#"awk '{print /"/ > "out" #"
        }'"#,
        r#"awk '/[/]"/ {system("id")} #"'"#, r#"awk 'BEGIN {x = 1system("id")}'"#, "awk -v ARGC=1 1", "awk 1 ARGC=1",
        r#"awk -v c='touch ran' '/][:[]/ || "]/ || 1 {system(c)} #"' README.md"#, "awk '/[]a]/'", "awk '/[a[]/'",
        "awk 'BEGIN {while (1) x++}'", "awk 'BEGIN {for (;;) x++}'", "awk 'BEGIN {do x++; while (1)}'", "awk 'BEGIN {1while (1) x++}'",
        "awk '{for (i = 1; i <= NF; i++) i--}'", "awk '{for (i = 1; i <= NF; i++) $(NF + 1) = 1}'", "awk '{for (i = 1; i <= NF; i++) NF += 1}'",
        "awk '{for (i = 1; i <= NF; i++) for (i in a) x++}'", r#"awk '{for (i = 1; i <= NF; i++) sub(/2/, 0, i)}'"#,
    ],
};

/// The names that run programs, open files, read the environment or may loop forever. They are also
/// forbidden inside a longer name.
const FORBIDDEN_NAMES: [&str; 10] = [
    "system",
    "getline",
    "ENVIRON",
    "ARGV",
    "ARGC",
    "PROCINFO",
    "SYMTAB",
    "FUNCTAB",
    "while",
    "textdomain",
];
const CALLABLE_NAMES: &str = "for gensub gsub if in index int length match print printf split sprintf sqrt sub substr \
                              tolower toupper";
const COMPOUND_OPERATORS: [&str; 16] = [
    "||", "&&", "++", "--", "+=", "-=", "*=", "/=", "%=", "^=", "==", "!=", "<=", ">=", ">>", "!~",
];
const ASSIGNMENT_OPERATORS: &str = "= ++ -- += -= *= /= %= ^=";
/// The placeholder for a string or a regular expression among the tokens.
const LITERAL: &str = "\"";

fn prove_awk(call: &Call, parsed: &ParsedArgs) -> Proof<Stream> {
    let (program, files) = parsed.split_first_operand()?;
    for assignment in parsed.values("-v") {
        let is_user_variable = assignment.starts_with(|c: char| c.is_ascii_lowercase())
            || assignment.starts_with("OFS=");
        require(
            is_user_variable && !assignment.contains("::"),
            assignment,
            "sets one of awk's own variables",
        )?;
    }
    if let Some(file) = files.iter().find(|file| file.text.contains('=')) {
        return Err(ProofFailure::at(&file.text, "would be read as an assignment"));
    }
    call.scope.charge_steps(program.len() / 8)?;
    let tokens = tokenize_program(program).filter(|tokens| !redirects_output(tokens));
    let tokens = tokens
        .ok_or_else(|| ProofFailure::at(program, "is a program that may do more than print"))?;
    require(are_loops_bounded(&tokens), program, "has a loop that may not end")?;
    prove_files_after_script(call, files)
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// `None` for a forbidden name or operator, and for text that implementations tokenize differently.
fn tokenize_program(program: &str) -> Option<Vec<&str>> {
    let mut tokens: Vec<&str> = Vec::new();
    let mut rest = program.trim_start_matches([' ', '\t']);
    while let Some(first) = rest.chars().next() {
        let after_first = &rest[first.len_utf8()..];
        let expects_value = tokens
            .last()
            .is_none_or(|last| *last == "\n" || list_contains("! && ( , ; { } || ~ !~", last));
        let after = match first {
            '"' => skip_delimited(after_first, '"')?,
            '/' if expects_value => {
                let after = skip_regex(after_first, '/')?;
                let regex = &after_first[..after_first.len() - after.len()];
                // Implementations differ on a `]` at the start of a bracket expression.
                (!regex.contains("[]") && !regex.contains("[^]")).then_some(after)?
            }
            // Implementations differ on whether this one divides. With no second `/`, nothing else parses.
            '/' if after_first.contains('/') => return None,
            // `1system` is a number and a name, so a number must consist of digits.
            _ if is_name_char(first) => {
                let after = rest.trim_start_matches(is_name_char);
                let name = &rest[..rest.len() - after.len()];
                let is_safe = !FORBIDDEN_NAMES.iter().any(|forbidden| name.contains(forbidden))
                    && (!first.is_ascii_digit() || is_digits(name))
                    && (!after.starts_with('(') || list_contains(CALLABLE_NAMES, name));
                is_safe.then_some(after)?
            }
            _ => match COMPOUND_OPERATORS.iter().find_map(|operator| rest.strip_prefix(operator)) {
                Some(after) => after,
                None => "\n!$%()*+,-./:;<=>?[]^{}~".contains(first).then_some(after_first)?,
            },
        };
        let is_literal = first == '"' || (first == '/' && expects_value);
        tokens.push(if is_literal { LITERAL } else { &rest[..rest.len() - after.len()] });
        rest = after.trim_start_matches([' ', '\t']);
    }
    Some(tokens)
}

/// Whether a `>` follows a `print` or `printf` in the same statement.
fn redirects_output(tokens: &[&str]) -> bool {
    tokens.split(|token| matches!(*token, ";" | "}")).any(|statement| {
        let mut after_print =
            statement.iter().skip_while(|token| !matches!(**token, "print" | "printf"));
        after_print.any(|token| token.starts_with('>'))
    })
}

/// Whether every `for` runs over an array's keys, or counts up to `NF` or a small number while nothing
/// changes its counter or the fields.
fn are_loops_bounded(tokens: &[&str]) -> bool {
    let (mut counters, mut key_variables, mut other_tokens) = (Vec::new(), Vec::new(), Vec::new());
    let mut rest = tokens;
    while let Some((first, after)) = rest.split_first() {
        rest = match (*first, after) {
            ("for", ["(", key, "in", _, ")", after @ ..]) => {
                key_variables.push(*key);
                after
            }
            (
                "for",
                [
                    "(",
                    counter,
                    "=",
                    start,
                    ";",
                    tested,
                    "<" | "<=",
                    limit,
                    ";",
                    incremented,
                    "++",
                    ")",
                    after @ ..,
                ],
            ) if counter == tested
                && counter == incremented
                && counter.starts_with(|c: char| c.is_ascii_lowercase())
                && is_digits(start)
                && (*limit == "NF" || is_digits(limit) && limit.len() <= 3) =>
            {
                counters.push(*counter);
                after
            }
            ("for", _) => return false,
            _ => {
                other_tokens.push(*first);
                after
            }
        };
    }
    let is_free_variable = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_lowercase()) && !counters.contains(&name)
    };
    let is_safe_token = |(index, token): (usize, &&str)| match &other_tokens[..index] {
        _ if list_contains("sub gsub split match", token) => false,
        _ if !list_contains(ASSIGNMENT_OPERATORS, token) => true,
        // `x ++ i` may increment `i`.
        _ if matches!(*token, "++" | "--")
            && other_tokens
                .get(index + 1)
                .is_some_and(|next| !matches!(*next, ";" | "}" | "\n")) =>
        {
            false
        }
        [.., "$", _] | [] => false,
        [.., target] => is_free_variable(target),
    };
    match counters.as_slice() {
        [] => true,
        [_] => {
            key_variables.iter().all(|key| is_free_variable(key))
                && other_tokens.iter().enumerate().all(is_safe_token)
        }
        _ => false,
    }
}
