//! `find`: tests, printing, and `-exec` of a command that can be proved on every name it might get.

use super::{
    program::{Grammar, Program},
    wrappers::prove_command_on_names,
};
use crate::{
    paths::Pattern,
    screen::{
        argument::{Arg, MAX_NAMES},
        call::{Call, Stream},
        failure::{Proof, ProofFailure, require},
        flags::list_contains,
    },
};

#[rustfmt::skip]
pub(super) const FIND: Program = Program {
    names: &["find"],
    grammar: Grammar::Custom(prove_find),
    accepts: &[
        "find . -name '*.rs' -not -path './target/*'", "find src docs -maxdepth 2 -type f -newer README.md",
        r"find . \( -name '*.rs' -o -name '*.md' \) -exec grep -l fn {} +", r"find src -type f -exec wc -l {} \;",
        "find . -name .git -prune -o -name -delete -print", "find -name .env",
        "find . -name '*.rs' -o -name '*.md' | xargs wc", r"find . -printf '%s %p\n'",
        "find config -type f ! -name '*.key' ! -name '.env*' -exec cat {} +",
    ],
    refuses: &[
        "find . -delete", "find . -fprint out", "find . -fprintf out x", "find . -fls out", "find -L .", "find . -follow",
        "find .. -name x", "find to-outside/", "find -files0-from list.txt", "find . -newer /etc/passwd", "find -f /etc",
        "find , -name a",
        r"find . -exec cat {} \;", r"find src -ok cat {} \;", r"find src -execdir cat {} \;", "find src -exec rm {} +",
        r"find . -name '*.rs' -o -exec cat {} \;", r"find . -exec cat {} \; -name '*.rs'", "find . -iname '*.KEY' -exec cat {} +",
        r"find src -exec sh -c 'cat {}' \;", r"find src -exec {} \;", r"find src -exec cat {} \; -delete", "find src -exec cat {}",
        r"find . -name '*.rs' , -exec cat {} +", r"find . ! \( -name '*.rs' \) -exec cat {} +", "find links -exec cat {} +",
        r"find src -exec echo + -delete", r"find src -name none -exec sed -n {} README.md \;",
    ],
};

const NO_VALUE: &str = "! ( ) , -a -and -depth -empty -executable -false -ls -mount -not -o -or -print -print0 \
                        -prune -quit -readable -true -writable -xdev";
const ONE_VALUE: &str = "-amin -atime -cmin -ctime -group -iname -ipath -iregex -iwholename -links -lname -maxdepth -mindepth -mmin \
                         -mtime -name -newer -newermt -path -perm -printf -regex -regextype -size -type -user -wholename";
const ACTIONS: &str = "-exec -ls -print -print0 -printf";

/// An operator, or a test or action with its value.
#[derive(Clone, Copy)]
struct Term<'a> {
    name: &'a str,
    value: &'a str,
}

fn prove_find(call: &Call) -> Proof<Stream> {
    let starts_expression =
        |arg: &Arg| arg.text.starts_with('-') || list_contains("! ( ) ,", &arg.text);
    let count = call.args.iter().position(starts_expression).unwrap_or(call.args.len());
    let (roots, mut rest) = call.args.split_at(count);
    roots.iter().try_for_each(|root| call.prove_listable(&root.text).map(drop))?;
    if let Some(first) = rest.first() {
        require(!list_contains(") ,", &first.text), &first.text, "is a path to GNU `find`")?;
    }
    let mut terms = Vec::new();
    let mut commands = Vec::new();
    while let Some((first, after)) = rest.split_first() {
        let mut term = Term { name: first.require_exact()?, value: "" };
        rest = after;
        if term.name == "-exec" {
            let (command, after) = split_command(rest)?;
            commands.push(command);
            rest = after;
        } else if list_contains(ONE_VALUE, term.name) {
            let (value, after) =
                rest.split_first().ok_or_else(|| ProofFailure::at(term.name, "lacks its value"))?;
            (term.value, rest) = (value.require_exact()?, after);
        } else {
            require(
                list_contains(NO_VALUE, term.name),
                term.name,
                "is not a test that is known to be harmless",
            )?;
        }
        if term.name == "-newer" {
            call.prove_listable(term.value)?;
        }
        terms.push(term);
    }
    if commands.is_empty() && !call.context.needs_file_names {
        return Ok(Stream::Text);
    }
    let names = list_candidates(call, roots, &terms)?;
    commands
        .iter()
        .try_for_each(|command| prove_command_on_names(call, command, Some("{}"), &names))?;
    let actions: Vec<_> =
        terms.iter().map(|term| term.name).filter(|name| list_contains(ACTIONS, name)).collect();
    Ok(match actions.as_slice() {
        [] | ["-print"] => Stream::Lines(names),
        ["-print0"] => Stream::Terminated(names),
        _ => Stream::Text,
    })
}

/// The command after `-exec`, and what follows its end.
fn split_command(words: &[Arg]) -> Proof<(&[Arg], &[Arg])> {
    for (index, word) in words.iter().enumerate() {
        if matches!(word.require_exact()?, ";" | "+") {
            let ends =
                word.text == ";" || words[..index].last().is_some_and(|last| last.text == "{}");
            require(ends, "+", "ends the command in some versions of `find` only")?;
            return Ok((&words[..index], &words[index + 1..]));
        }
    }
    Err(ProofFailure::at("-exec", "has no end"))
}

/// The attributes of one file that the tests examine.
struct Candidate<'a> {
    display_path: &'a str,
    name: &'a str,
    /// The letter that `-type` uses.
    kind: char,
}

/// A test that the screen may be able to evaluate, optionally negated.
struct Test<'a> {
    term: Term<'a>,
    pattern: Pattern,
    negated: bool,
}

impl<'a> Test<'a> {
    fn new(term: Term<'a>, negated: bool) -> Self {
        let value =
            if term.name == "-iname" { term.value.to_lowercase() } else { term.value.into() };
        Self { term, pattern: Pattern::new(&value), negated }
    }

    fn may_match(&self, candidate: &Candidate) -> bool {
        match (self.term.name, self.negated) {
            ("-name", false) => self.pattern.may_match(candidate.name),
            ("-name", true) => !self.pattern.must_match(candidate.name),
            ("-path", false) => self.pattern.may_match(candidate.display_path),
            ("-path", true) => !self.pattern.must_match(candidate.display_path),
            ("-iname", false) if candidate.name.is_ascii() && self.term.value.is_ascii() => {
                self.pattern.may_match(&candidate.name.to_lowercase())
            }
            ("-type", false) => candidate.kind == '?' || self.term.value.contains(candidate.kind),
            _ => true,
        }
    }
}

/// What a file must satisfy to reach any action: one test from each list. Empty if the expression is
/// more than tests, and groups of tests joined by `-o`, one after the other.
fn extract_conditions<'a>(mut terms: &[Term<'a>]) -> Vec<Vec<Test<'a>>> {
    let is_test = |term: &Term| {
        !list_contains("! ( ) , -a -and -not -o -or", term.name)
            && !list_contains(ACTIONS, term.name)
    };
    let any_of = |terms: &[Term<'a>]| {
        let choices =
            terms.split(|term| list_contains("-o -or", term.name)).map(|choice| match choice {
                [test] if is_test(test) => Some(Test::new(*test, false)),
                _ => None,
            });
        choices.collect::<Option<Vec<_>>>()
    };
    if let Some(choices) = any_of(terms) {
        return vec![choices];
    }
    let mut conditions = Vec::new();
    loop {
        terms = match terms {
            [test, rest @ ..] if is_test(test) => {
                conditions.push(vec![Test::new(*test, false)]);
                rest
            }
            [Term { name: "!" | "-not", .. }, test, rest @ ..] if is_test(test) => {
                conditions.push(vec![Test::new(*test, true)]);
                rest
            }
            [Term { name: "-a" | "-and", .. }, rest @ ..] => rest,
            [Term { name: "(", .. }, rest @ ..] => {
                let Some(end) = rest.iter().position(|term| term.name == ")") else {
                    return Vec::new();
                };
                let Some(choices) = any_of(&rest[..end]) else { return Vec::new() };
                conditions.push(choices);
                &rest[end + 1..]
            }
            rest if rest.iter().all(|term| is_test(term) || list_contains(ACTIONS, term.name)) => {
                return conditions;
            }
            _ => return Vec::new(),
        }
    }
}

/// Every name that might reach an action.
fn list_candidates(call: &Call, roots: &[Arg], terms: &[Term]) -> Proof<Vec<String>> {
    let conditions = extract_conditions(terms);
    let depths = terms.iter().filter(|term| term.name == "-maxdepth");
    let max_depth = depths.map(|term| term.value.parse().unwrap_or(usize::MAX)).max();
    let mut names = Vec::new();
    for root in roots.iter().map(|root| root.text.as_str()).chain(roots.is_empty().then_some(".")) {
        // Versions differ on how they print what is below such a root.
        require(!root.ends_with("//"), root, "ends in more than one slash")?;
        let resolved = call.prove_listable(root)?;
        names.push(root.to_owned());
        let mut directories = vec![(resolved.path, root.trim_end_matches('/').to_owned(), 1)];
        while let Some((directory, prefix, depth)) = directories.pop() {
            for entry in call.scope.read_directory(&directory)? {
                call.scope.charge_steps(terms.len() / 16)?;
                let display_path = [&prefix, "/", &entry.name].concat();
                let kinds = [
                    (entry.kind.is_file(), 'f'),
                    (entry.kind.is_dir(), 'd'),
                    (entry.kind.is_symlink(), 'l'),
                ];
                let kind =
                    kinds.into_iter().find(|(matches, _)| *matches).map_or('?', |(_, kind)| kind);
                let candidate = Candidate { display_path: &display_path, name: &entry.name, kind };
                if conditions
                    .iter()
                    .all(|tests| tests.iter().any(|test| test.may_match(&candidate)))
                {
                    names.push(display_path.clone());
                    require(names.len() <= MAX_NAMES, root, "has too many files to pass on")?;
                }
                if entry.kind.is_dir() && max_depth.is_none_or(|limit| depth < limit) {
                    directories.push((directory.join(&entry.name), display_path, depth + 1));
                }
            }
        }
    }
    Ok(names)
}
