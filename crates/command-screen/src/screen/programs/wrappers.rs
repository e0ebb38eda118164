//! Programs that run another command.

use super::program::{Grammar, Program};
use crate::screen::{call::Context, expand::Dialect, variables::parse_inert_assignment};

use crate::screen::{
    argument::Arg,
    call::{Call, Stream},
    failure::{Proof, ProofFailure, require},
    flags::{Flags, ParsedArgs, Style, is_digits, list_contains},
};

#[rustfmt::skip]
pub(super) const PROGRAMS: &[Program] = &[
    Program {
        names: &["bash", "zsh", "sh", "dash"],
        grammar: Grammar::Wrapper(prove_shell),
        accepts: &["bash -lc 'cd src && ls'", "sh -c \"bash -c 'cat README.md'\"", "zsh -l -c pwd"],
        refuses: &[
            "bash script.sh", "ls | sh", "bash -c 'rm x'", "bash -ic ls", "bash --rcfile x -c ls", "bash -c 'cat $0' .env",
            "bash -O dotglob -c 'cat *'", "sh -c 'cat {a,b}'", "/bin/bash -c ls", "bash -c -i ls", "bash -c +x rm",
            "sh -c 'cd src &>/dev/null && grep -r . ../outside/'",
        ],
    },
    Program {
        names: &["timeout"],
        grammar: Grammar::Wrapper(prove_timeout),
        accepts: &["timeout 5 ls", "timeout -k 1 2.5s grep -r x src"],
        refuses: &["timeout 5 rm x", "timeout ls", "timeout 5 cd src", "timeout 5 ./ls", "timeout -s QUIT 1 sleep 2"],
    },
    Program {
        names: &["nice"],
        grammar: Grammar::Wrapper(|call| prove_prefix_command(call, Flags::NONE.numbers("-n"))),
        accepts: &["nice -n 5 ls"],
        refuses: &["nice", "nice rm x"],
    },
    Program {
        names: &["time", "command"],
        grammar: Grammar::Wrapper(|call| prove_prefix_command(call, Flags::switches("-p"))),
        accepts: &["time -p ls", "command cat README.md"],
        refuses: &["time -o out ls", "time X=1 ls", "command -v ls", "command cd ..", "command eval ls"],
    },
    Program {
        names: &["env"],
        grammar: Grammar::Wrapper(prove_env),
        accepts: &["env NO_COLOR=1 LC_ALL=C ls", "env ls"],
        refuses: &["env", "env CI=1", "env -i ls", "env -S 'rm x'", "env PATH=. ls", "env - ls", "env CI=1 -u x ls", "env CI=1 cd src"],
    },
    Program {
        names: &["xargs"],
        grammar: Grammar::Custom(prove_xargs),
        accepts: &[
            "find src -name '*.rs' | xargs grep -l fn", "find . -name '*.md' -print0 | xargs -0 wc -l",
            "grep -rl fn src | sort | head -3 | xargs -I {} cat {}", "git ls-files | grep -v x | xargs wc -l",
            "rg -l fn src | xargs -n 1 head -1", "ls | xargs echo", "git ls-files -z | xargs -0 wc", "ls | xargs",
        ],
        refuses: &[
            "cat list.txt | xargs cat", "xargs cat < list.txt", "xargs -a list.txt cat", "find config | xargs cat",
            "find src | xargs rm", "find src | xargs sed -n", "find src | xargs uniq", "find src 2>&1 | xargs cat",
            "find src -name none | xargs grep -r x", "find src | tr a b | xargs cat", "find odd | xargs cat",
            "find src | xargs -I{} sh -c 'cat {}'", "find src | xargs -I{} cat {}/../../.env", "find src | xargs -0 cat",
            "find src -printf '.env\\n' | xargs cat", "find src | head -c 3 | xargs cat", "find src | xargs -I cat cat x",
            "find src | grep -o .env | xargs cat", "find src | xargs timeout 5", "ls | xargs -I{} {}",
        ],
    },
];

fn prove_shell(call: &Call) -> Proof<Stream> {
    let parsed =
        ParsedArgs::parse(call.args, &[Flags::switches("-c -e -l -u --login")], Style::Leading)?;
    let ([script], true) = (parsed.tail, parsed.has_any("-c")) else {
        return Err(ProofFailure::at(call.name, "is only followed with `-c` and one script"));
    };
    let text = script.require_exact()?;
    require(!text.starts_with(['+', '-']), text, "would be read as a flag")?;
    let dialect =
        if matches!(call.name, "sh" | "dash") { Dialect::AnyPosix } else { Dialect::Bash };
    call.prover.prove_script(text, dialect, call.get_nested_context()?)?;
    Ok(Stream::Text)
}

fn prove_prefix_command(call: &Call, flags: Flags) -> Proof<Stream> {
    call.prove_command(
        ParsedArgs::parse(call.args, &[flags], Style::Leading)?.tail,
        call.context.input,
    )?;
    Ok(Stream::Text)
}

fn prove_env(call: &Call) -> Proof<Stream> {
    let assignment_count = call.args.iter().take_while(|arg| arg.text.contains('=')).count();
    let (assignments, command) = call.args.split_at(assignment_count);
    let program =
        command.first().ok_or_else(|| ProofFailure::at("env", "prints the environment"))?;
    require(
        !program.text.starts_with('-'),
        &program.text,
        "is not a flag that is known to be harmless",
    )?;
    let mut variables = call.context.variables.to_vec();
    for assignment in assignments {
        variables.push(parse_inert_assignment(assignment.require_exact()?)?);
    }
    let context = Context { variables: &variables, ..call.get_nested_context()? };
    call.prover.prove_command(command, context)
}

fn prove_timeout(call: &Call) -> Proof<Stream> {
    let flags =
        Flags::switches("--foreground --preserve-status").values("-k -s --kill-after --signal");
    let parsed = ParsedArgs::parse(call.args, &[flags], Style::Leading)?;
    for signal in parsed.values("-s --signal") {
        let is_safe = list_contains("HUP INT KILL TERM 9 15", signal.trim_start_matches("SIG"));
        require(is_safe, signal, "is a signal that may stop the program or write a core file")?;
    }
    let (duration, _) = parsed.split_first_operand()?;
    let number = duration.trim_end_matches(['s', 'm', 'h']);
    require(number.split('.').all(is_digits), duration, "is not a duration")?;
    call.prove_command(&parsed.tail[1..], call.context.input)
}

fn prove_xargs(call: &Call) -> Proof<Stream> {
    let flags =
        Flags::switches("-0 -r -t --no-run-if-empty --null").values("-I").numbers("-L -n -P");
    let parsed = ParsedArgs::parse(call.args, &[flags], Style::Leading)?;
    let marker = parsed.values("-I").last();
    let Some(program) = parsed.tail.first() else {
        return call.prove_command(&[Arg::from_literal("echo")], &Stream::Inherited);
    };
    if program.require_exact()? == "echo" && marker.is_none() {
        return call.prove_command(parsed.tail, &Stream::Inherited);
    }
    let names = match (call.context.input, parsed.has_any("-0 --null")) {
        (Stream::Terminated(names), true) => names,
        (Stream::Lines(names), false) => {
            // `xargs` splits at blanks and removes quotes, and some programs quote unusual names.
            let is_literal = |c: char| c.is_ascii_graphic() && !matches!(c, '\'' | '"' | '\\');
            for name in names {
                require(
                    name.chars().all(is_literal),
                    name,
                    "is a name that `xargs` would split or unquote",
                )?;
            }
            names
        }
        _ => {
            return Err(ProofFailure::at(
                "xargs",
                "gets arguments that are only known when it runs",
            ));
        }
    };
    // Of `-I` and `-n`, the later one cancels the other.
    require(marker.is_none() || !parsed.has_any("-L -n"), "-I", "conflicts with another flag")?;
    prove_command_on_names(call, parsed.tail, marker, names)?;
    Ok(Stream::Text)
}

/// Proves `words` run on any of `names`, which replace `marker` or else come last.
pub(super) fn prove_command_on_names(
    call: &Call,
    words: &[Arg],
    marker: Option<&str>,
    names: &[String],
) -> Proof {
    let prove_with_names = |names: &[String]| {
        let listed = || names.iter().cloned().map(Arg::from_listing);
        let mut command = Vec::new();
        for word in words {
            match marker {
                Some(marker) if word.text.contains(marker) => {
                    require(word.text == marker, &word.text, "would have a file name put into it")?;
                    call.scope.charge_steps(names.len())?;
                    command.extend(listed());
                }
                _ => command.push(Ok(word.clone())),
            }
        }
        command.extend(listed().filter(|_| marker.is_none()));
        call.prove_command(&command.into_iter().collect::<Proof<Vec<_>>>()?, &Stream::Inherited)
            .map(drop)
    };
    if marker.is_none() {
        // With no input, GNU `xargs` still runs the command.
        prove_with_names(&[])?;
    }
    // A placeholder shows whether a name could become a pattern, a script or a program.
    if names.is_empty() {
        prove_with_names(&["any file".to_owned()])
    } else {
        prove_with_names(names)
    }
}
