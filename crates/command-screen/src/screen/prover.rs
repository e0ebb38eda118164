//! Decides for each simple command whether the screen proves it or an `allow` rule covers it.

use std::{
    borrow::Cow,
    cell::{Cell, OnceCell, RefCell},
    path::{Path, PathBuf},
};

use shell_syntax::Script;

use super::{
    allowed,
    argument::{Arg, Origin},
    call::{Call, CommandProver, Context, Stream, WorkingDirectory},
    content::{Extent, scan_named_file},
    expand::Dialect,
    failure::{FailureKind, Proof, ProofFailure, require},
    flags::list_contains,
    freshness::Effect,
    programs,
    scope::Scope,
    script::prove_script,
    search_path::prove_program_trusted,
    variables::{Variable, parse_inert_assignment},
};
use crate::{
    part::UnprovenPart,
    paths::normalize_lexically,
    rules::{CommandWord, Rules},
};

/// Builtins after which a name, a path or a glob may mean something else.
const STATEFUL_BUILTINS: &str = ". source eval exec export unset declare typeset local readonly read mapfile readarray \
    let printf print alias hash enable set shopt setopt unsetopt trap cd pushd popd builtin command time";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// Only `allow` rules approve a program.
    RulesOnly,
    /// Rules and the screen's models of programs do.
    Screen,
    /// Any other program is recorded as an [`UnprovenPart`].
    CollectParts,
}

/// The state of one proof, for one start directory and one dialect.
pub(super) struct Prover<'a> {
    scope: &'a Scope<'a>,
    rules: &'a Rules,
    mode: Mode,
    /// The index of the first `allow` rule that was used.
    pub first_rule_index: OnceCell<usize>,
    pub parts: RefCell<Vec<UnprovenPart>>,
    /// Set once an allowed builtin may have changed what later commands mean.
    is_shell_changed: Cell<bool>,
    exported_variables: RefCell<Vec<Variable>>,
}

impl<'a> Prover<'a> {
    pub fn new(scope: &'a Scope<'a>, rules: &'a Rules, mode: Mode) -> Self {
        Self {
            scope,
            rules,
            mode,
            first_rule_index: OnceCell::new(),
            parts: RefCell::default(),
            is_shell_changed: Cell::new(false),
            exported_variables: RefCell::default(),
        }
    }

    /// The index of an `allow` rule that covers `words`. Stricter rules were matched against the text,
    /// and are matched again here because loops and globs can produce a command that the text does not show.
    fn find_allow_rule(&self, words: &[Arg]) -> Proof<Option<usize>> {
        let words: Vec<_> = words
            .iter()
            .map(|word| CommandWord { text: &word.text, is_exact: word.origin == Origin::Exact })
            .collect();
        if let Some(rule) = self.rules.find_restriction(&words) {
            let failure = ProofFailure::at(rule.as_str(), "is a rule that may match");
            return Err(failure.with_kind(FailureKind::Restricted));
        }
        Ok(self.rules.find_allow_index(&words))
    }

    /// Proves `call` with the screen's model of its program.
    fn prove_program(&self, call: &Call) -> Proof<Stream> {
        let Some(program) = programs::find_program(call.name) else {
            let reason = match call.name.contains('/') {
                true => "is a path, and only bare program names are trusted",
                false => "is not a program that is known to only read",
            };
            return Err(ProofFailure::at(call.name, reason));
        };
        let prints_status = list_contains("echo printf test [ [[ exit", call.name);
        require(prints_status || !call.args.iter().any(Arg::is_status), "$?", "is not known")?;
        self.prove_standard_program(call.name, call.context.directory)?;
        program.prove_call(call)
    }

    /// Accepts `call` because the rule at `rule_index` covers it, or as an unproven part. `failure` is
    /// the result of the program's own model.
    fn accept_unproven(
        &self,
        call: &Call,
        rule_index: Option<usize>,
        failure: ProofFailure,
    ) -> Proof {
        let rule = rule_index.and_then(|index| self.rules.allow.get(index));
        self.require_project_directory(call)?;
        if matches!(failure.kind, FailureKind::Restricted | FailureKind::SelfAccess) {
            return Err(failure);
        }
        self.scope.freshness.suspend_during(|| {
            let is_named = |word: &str| rule.is_some_and(|rule| rule.names_path(word));
            let opens_named_secret = allowed::check_named_secrets(call, is_named)?;
            if failure.kind == FailureKind::Secret && !opens_named_secret {
                return Err(failure);
            }
            if let Some(args) = allowed::strip_git_flags(call).filter(|_| !opens_named_secret)
                && let Err(failure) = self.prove_program(&Call { args: &args, ..*call })
                && failure.kind != FailureKind::Unproved
            {
                return Err(failure);
            }
            allowed::check_recursive_reads(call)
        })?;
        if list_contains(STATEFUL_BUILTINS, call.name) {
            require(
                self.mode != Mode::CollectParts,
                call.name,
                "may change what later commands mean",
            )?;
            self.is_shell_changed.set(true);
        }
        self.record_part(call, rule_index);
        Ok(())
    }

    fn require_project_directory(&self, call: &Call) -> Proof {
        let is_in_project = self.scope.roots.is_in_project(call.directory());
        require(is_in_project, call.name, "would run in a directory that may only be read")
    }

    fn record_part(&self, call: &Call, rule_index: Option<usize>) {
        if !list_contains(STATEFUL_BUILTINS, call.name) {
            self.scope.freshness.record_effect(allowed::estimate_effect(call.name, call.args));
        }
        if self.mode != Mode::CollectParts {
            return;
        }
        let args = call.args.iter().map(|arg| arg.text.clone());
        self.parts.borrow_mut().push(UnprovenPart {
            words: [call.name.to_owned()].into_iter().chain(args).collect(),
            variables: [&self.exported_variables.borrow(), call.context.variables].concat(),
            directory: call.directory().to_owned(),
            input: call.context.stdin.clone(),
            has_glob_matches: call.args.iter().any(|arg| arg.origin != Origin::Exact),
            allow_rule: rule_index
                .and_then(|index| self.rules.allow.get(index))
                .map(|rule| rule.as_str().to_owned()),
        });
    }

    /// `words` without the options `-C directory` and `--no-pager` of `git`, and the directory that it
    /// then runs in. Any other command, and one that leaves the project, is returned unchanged.
    fn strip_git_options<'w>(
        &self,
        words: &'w [Arg],
        directory: &'w WorkingDirectory,
    ) -> (Cow<'w, [Arg]>, Cow<'w, WorkingDirectory>) {
        let unchanged = (Cow::Borrowed(words), Cow::Borrowed(directory));
        let Some((name, mut rest)) = words.split_first().filter(|(name, _)| name.text == "git")
        else {
            return unchanged;
        };
        let mut resolved = Cow::Borrowed(directory.resolved.as_path());
        loop {
            rest = match rest {
                [option, rest @ ..] if list_contains("--no-pager -P", &option.text) => rest,
                [option, Arg { text, origin: Origin::Exact }, rest @ ..] if option.text == "-C" => {
                    match self.scope.resolve_listable(&resolved, text) {
                        Ok(target) if self.scope.roots.is_in_project(&target.path) => {
                            resolved = target.path.into()
                        }
                        _ => return unchanged,
                    }
                    rest
                }
                _ if rest.len() + 1 == words.len() => return unchanged,
                _ => break,
            };
        }
        let directory =
            WorkingDirectory { logical: resolved.to_path_buf(), resolved: resolved.into_owned() };
        (Cow::Owned([name].into_iter().chain(rest).cloned().collect()), Cow::Owned(directory))
    }

    /// Every directory that `cd` with `args` might change to.
    fn resolve_cd_target(
        &self,
        args: &[Arg],
        from: &WorkingDirectory,
    ) -> Proof<Vec<WorkingDirectory>> {
        let operands = args
            .split_first()
            .filter(|(first, _)| first.text == "--")
            .map_or(args, |(_, rest)| rest);
        let target = match operands {
            [target] if !target.text.starts_with(['-', '+']) => target,
            _ => return Err(ProofFailure::at("cd", "is only followed to one named directory")),
        };
        let is_known = target.origin == Origin::Exact && !target.text.is_empty();
        require(
            is_known && !self.is_shell_changed.get(),
            &target.text,
            "is not one known directory",
        )?;
        let path = Path::new(&target.text);
        let surroundings = self.scope.surroundings;
        let uses_cdpath = (surroundings.has_cdpath || surroundings.search_path.is_empty())
            && path.is_relative()
            && !path.starts_with(".")
            && !path.starts_with("..");
        require(!uses_cdpath, &target.text, "may be found through CDPATH")?;
        // The shell applies `..` lexically. If that fails, it lets the kernel resolve the path.
        let resolved = self.scope.resolve_listable(&from.resolved, path)?.path;
        let logical = normalize_lexically(&from.logical.join(path));
        if !path.iter().any(|name| name == "..") {
            return Ok(vec![WorkingDirectory { logical, resolved }]);
        }
        let candidates: [PathBuf; 3] =
            [logical, normalize_lexically(&from.resolved.join(path)), resolved];
        candidates.iter().map(|path| WorkingDirectory::resolve(self.scope, path)).collect()
    }
}

impl CommandProver for Prover<'_> {
    fn prove_command(&self, words: &[Arg], context: Context) -> Proof<Stream> {
        let (name, args) =
            words.split_first().ok_or_else(|| ProofFailure::new("there is no command"))?;
        let name = name.require_exact()?;
        self.scope.charge_steps(words.len())?;
        let mut rule_index = self.find_allow_rule(words)?;
        if name == "export"
            && !args.is_empty()
            && let Ok(variables) = args
                .iter()
                .map(|arg| parse_inert_assignment(arg.require_exact()?))
                .collect::<Proof<Vec<_>>>()
        {
            self.exported_variables.borrow_mut().extend(variables);
            return Ok(Stream::Text);
        }
        let (words, directory) = self.strip_git_options(words, context.directory);
        if let Cow::Owned(words) = &words {
            rule_index = rule_index.or(self.find_allow_rule(words)?);
        }
        let context = Context { directory: &directory, ..context };
        let call = Call { scope: self.scope, prover: self, context, name, args: &words[1..] };
        let part_count = self.parts.borrow().len();
        let failure = if let Some(index) = rule_index {
            let was_fresh = self.scope.freshness.effect() == Effect::Nothing;
            let result = self.scope.freshness.suspend_during(|| self.prove_program(&call));
            match result {
                // A read needs no rule, so it may run in any readable directory.
                Ok(_) => {
                    self.first_rule_index.get_or_init(|| index);
                    if !was_fresh && self.scope.freshness.effect() == Effect::Files {
                        self.require_project_directory(&call)?;
                        self.record_part(&call, rule_index);
                    }
                    return Ok(Stream::Text);
                }
                Err(failure) => failure,
            }
        } else {
            let is_wrapper =
                programs::find_program(name).is_some_and(|program| program.is_wrapper());
            require(
                self.mode != Mode::RulesOnly || is_wrapper,
                name,
                "has no allow rule and the screen is off",
            )?;
            match self.prove_program(&call) {
                Err(failure) if self.mode == Mode::CollectParts && !failure.has_command() => {
                    failure
                }
                result => return result,
            }
        };
        self.parts.borrow_mut().truncate(part_count);
        self.accept_unproven(&call, rule_index, failure)?;
        if let Some(index) = rule_index {
            self.first_rule_index.get_or_init(|| index);
        }
        Ok(Stream::Text)
    }

    fn prove_script(&self, text: &str, dialect: Dialect, context: Context) -> Proof {
        self.scope.charge_steps(text.len() / 8)?;
        prove_script(self.scope, self, (text, &Script::tokenize(text)), dialect, context)
    }

    fn prove_cd(
        &self,
        words: &[Arg],
        directory: &WorkingDirectory,
    ) -> Proof<Vec<WorkingDirectory>> {
        let rule_index = self.find_allow_rule(words)?;
        let result = self.resolve_cd_target(words.get(1..).unwrap_or_default(), directory);
        let Some(index) = rule_index.filter(|_| self.mode != Mode::CollectParts) else {
            return result;
        };
        self.first_rule_index.get_or_init(|| index);
        match result {
            Err(failure) if failure.kind == FailureKind::Unproved => {
                self.is_shell_changed.set(true);
                Ok(vec![directory.clone()])
            }
            result => result,
        }
    }

    fn prove_input_file(&self, path: &str, directory: &WorkingDirectory) -> Proof {
        require(
            !self.is_shell_changed.get(),
            path,
            "is read after a command that may change the shell",
        )?;
        require(self.mode != Mode::RulesOnly, path, "is read and the screen is off")?;
        let file = self.scope.resolve_readable(&directory.resolved, path)?;
        scan_named_file(self.scope, &file, Extent::All)
    }

    fn prove_standard_program(&self, program: &str, directory: &WorkingDirectory) -> Proof {
        require(
            !self.is_shell_changed.get(),
            program,
            "follows a command that may change the shell",
        )?;
        prove_program_trusted(self.scope, &directory.resolved, program)
    }
}
