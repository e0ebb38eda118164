//! Follows a shell command to the scripts and recipes that it would run.
//!
//! The analysis over-approximates: it follows every branch and every directory that the shell might
//! be in. It proves nothing, and the judge reads what it returns.

mod arguments;
mod scope;

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use approval_core::{Action, Operation, ToolCategory};
use command_screen::paths::PathError;
use serde_json::Value;

use self::scope::Scope;
use crate::{
    error::{MissingCode, ReadError},
    files::WorkspaceFiles,
    imports,
    programs::{self, ProgramKind, classify_program, get_program_name, has_script_extension},
    runners,
    shell::{COMPUTED, SimpleCommand, format_template, parse_shell, split_assignment},
    sources::{self, MAX_CODE_BYTES, SourceKind, Sources},
    step::{Plan, Step, get_parent},
};

/// Maximum nesting of scripts, recipes and `sh -c`.
const MAX_DEPTH: usize = 32;
/// Maximum number of commands that are analysed for one action.
const MAX_COMMANDS: usize = 20_000;
/// Where installed programs are, besides the directories of `PATH`.
const SYSTEM_DIRECTORIES: [&str; 5] = ["/usr", "/bin", "/sbin", "/opt/homebrew", "/nix/store"];

/// One simple command that a script or recipe may run.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct NestedCommand {
    /// Its words as shell text, with known variables replaced. What else the shell computes is a variable.
    pub text: String,
    /// Every directory that it might run in.
    pub directories: Vec<PathBuf>,
}

/// How a file comes to run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Launch {
    /// As a command's first word.
    Direct,
    /// As a shell's operand.
    Shell,
    /// Through `source`.
    Sourced,
    /// As another interpreter's operand.
    Interpreted,
    /// As a module that a script imports. It is shown if it fits.
    Imported,
}

/// The records of the code that `action` would run, the first code that they lack, and its commands.
pub(crate) fn collect_code(
    action: &Action,
    files: &mut WorkspaceFiles,
) -> (Vec<Value>, Option<MissingCode>, Vec<NestedCommand>) {
    let command = match (&action.operation, &action.category) {
        (Operation::Shell { command }, _) => command,
        (_, Some(ToolCategory::ShellInput { text })) => text,
        _ => return (Vec::new(), None, Vec::new()),
    };
    let mut collector = Collector {
        files,
        sources: Sources::default(),
        visited_scripts: HashSet::new(),
        visited_tasks: HashSet::new(),
        command_count: 0,
        commands: BTreeSet::new(),
        missing_code: None,
    };
    collector.follow_text(command, &mut Scope::for_action(action));
    (
        collector.sources.into_records(),
        collector.missing_code,
        collector.commands.into_iter().collect(),
    )
}

struct Collector<'a> {
    files: &'a mut WorkspaceFiles,
    sources: Sources,
    /// Each script with its arguments and directories, so that recursion ends.
    visited_scripts: HashSet<(PathBuf, Launch, Vec<String>, Vec<PathBuf>)>,
    visited_tasks: HashSet<(PathBuf, Vec<String>)>,
    command_count: usize,
    commands: BTreeSet<NestedCommand>,
    missing_code: Option<MissingCode>,
}

type Outcome = Result<(), MissingCode>;

impl Collector<'_> {
    /// Keeps the first error and continues, so that the judge sees all that can be shown.
    fn record_outcome(&mut self, outcome: Outcome) {
        self.missing_code = self.missing_code.take().or(outcome.err());
    }

    fn follow_text(&mut self, text: &str, scope: &mut Scope) {
        let parsed = parse_shell(text);
        // As in `eval "$(cat x.sh)"` and `source <(cat x.sh)`.
        let runs_substitution = parsed.commands.iter().any(runs_computed_code);
        for (index, command) in parsed.commands.iter().enumerate() {
            for (name, value) in &command.assignments {
                let outcome = self.assign_variable(name, value, scope);
                self.record_outcome(outcome);
            }
            if runs_substitution && command.words.first().is_none_or(|first| first == "cat") {
                for name in command.words.iter().skip(1).chain(&command.input_file) {
                    let outcome = self.follow_file(name, Launch::Sourced, &[], scope);
                    self.record_outcome(outcome);
                }
            }
            let earlier = &parsed.commands[..index];
            for words in scope.expand_words(&command.words) {
                let input = Input { command, earlier, documents: &parsed.documents };
                let outcome = self.follow_command(&words, Some(input), scope);
                self.record_outcome(outcome);
            }
        }
    }

    fn follow_nested_text(&mut self, text: &str, arguments: &[String], scope: &Scope) {
        self.follow_text(text, &mut scope.create_child(None, arguments));
    }

    fn assign_variable(&mut self, name: &str, value: &str, scope: &mut Scope) -> Outcome {
        scope.assign_variable(name, value);
        match name {
            "BASH_ENV" => self.follow_file(value, Launch::Shell, &[], scope),
            "NODE_OPTIONS" | "RUBYOPT" | "PYTHONSTARTUP" => self.follow_setting(value, scope),
            _ => Ok(()),
        }
    }

    /// Follows the files that a setting such as `--require ./setup.js` names.
    fn follow_setting(&mut self, value: &str, scope: &mut Scope) -> Outcome {
        let words = value.split([' ', '=', '"', '\'']).filter(|word| !word.contains([':', '$']));
        for word in words.filter(|word| word.contains('/') || has_script_extension(word)) {
            let launch = if has_script_extension(word) && !word.ends_with("sh") {
                Launch::Interpreted
            } else {
                Launch::Direct
            };
            self.follow_file(word, launch, &[], scope)?;
        }
        Ok(())
    }

    fn follow_command(
        &mut self,
        words: &[String],
        input: Option<Input>,
        scope: &mut Scope,
    ) -> Outcome {
        let [first, arguments @ ..] = words else { return Ok(()) };
        self.command_count += 1;
        if self.command_count > MAX_COMMANDS {
            return Err(MissingCode::LimitExceeded { limit: MAX_COMMANDS, unit: "commands" });
        }
        if scope.depth > MAX_DEPTH {
            return Err(MissingCode::LimitExceeded { limit: MAX_DEPTH, unit: "nested scripts" });
        }
        if scope.depth > 0 && !get_program_name(first).contains("${") {
            self.commands.insert(NestedCommand {
                text: format_template(words),
                directories: scope.directories.clone(),
            });
        }
        if first.contains('/') {
            self.follow_file(first, Launch::Direct, arguments, scope)?;
        } else {
            for path in scope.list_path_candidates(first, self.files) {
                self.follow_script(&path, Launch::Direct, arguments, scope)?;
            }
        }
        let program = get_program_name(first);
        let is_task_runner = runners::is_task_runner(program);
        if is_task_runner {
            self.follow_task(program, arguments, scope)?;
        }
        match (program, classify_program(program)) {
            ("cd" | "pushd", _) => scope.change_directory(arguments.last(), self.files),
            ("source" | ".", _) => match arguments {
                [name, rest @ ..] => self.follow_file(name, Launch::Sourced, rest, scope),
                [] => Ok(()),
            },
            ("eval" | "trap", _) => {
                self.follow_nested_text(&arguments.join(" "), &[], scope);
                Ok(())
            }
            ("export" | "local" | "readonly" | "declare" | "typeset", _) => {
                let mut assignments = arguments.iter().filter_map(|word| split_assignment(word));
                assignments.try_for_each(|(name, value)| self.assign_variable(&name, &value, scope))
            }
            ("cp" | "mv" | "ln" | "install", _) => {
                scope.record_copy(arguments, self.files);
                Ok(())
            }
            (_, ProgramKind::Shell | ProgramKind::Interpreter) => {
                self.follow_interpreter(program, arguments, input, scope)
            }
            (_, ProgramKind::FileOptionInterpreter) => {
                for name in crate::step::list_option_values(arguments, &["-f", "--file", "-init"]) {
                    self.follow_file(name, Launch::Interpreted, &[], scope)?;
                }
                let input = input.filter(|_| !program.ends_with("awk"));
                input.map_or(Ok(()), |input| self.follow_input(input, Launch::Interpreted, scope))
            }
            (_, ProgramKind::Wrapper) => self.follow_arguments(arguments, true, input, scope),
            (_, ProgramKind::Unknown) if program != "git" && !is_task_runner => {
                self.follow_arguments(arguments, false, input, scope)
            }
            _ => Ok(()),
        }
    }

    /// Follows every file that the word `name` may stand for.
    fn follow_file(
        &mut self,
        name: &str,
        launch: Launch,
        arguments: &[String],
        scope: &mut Scope,
    ) -> Outcome {
        match scope.resolve_word(name, self.files)? {
            Some(paths) => {
                paths.iter().try_for_each(|path| self.follow_script(path, launch, arguments, scope))
            }
            // The judge sees the command whose output this is.
            None if name == COMPUTED && launch == Launch::Sourced => Ok(()),
            None if programs::is_setup_file(Path::new(name)) => Ok(()),
            // A program such as `$JAVA_HOME/bin/java` is an installed one.
            None if launch == Launch::Direct
                && name.contains("${")
                && !has_script_extension(name) =>
            {
                Ok(())
            }
            None if launch == Launch::Imported => Ok(()),
            None => Err(MissingCode::UnknownLocation(name.to_owned())),
        }
    }

    fn follow_script(
        &mut self,
        path: &Path,
        launch: Launch,
        arguments: &[String],
        scope: &mut Scope,
    ) -> Outcome {
        if !self.files.is_file(path) {
            return Ok(());
        }
        let resolved = self.files.resolve_path(path);
        let key = (resolved.clone(), launch, arguments.to_vec(), scope.directories.clone());
        if !self.visited_scripts.insert(key) {
            return Ok(());
        }
        let is_optional = launch == Launch::Imported || programs::is_installed_package(path);
        let text = match self.files.read_whole(path, MAX_CODE_BYTES) {
            Ok(text) => text,
            Err(_) if is_optional || self.is_installed_tool(path, launch) => return Ok(()),
            Err(ReadError::Path(PathError::Secret)) if launch == Launch::Sourced => {
                return self.show_configuration(path, true, scope);
            }
            Err(source) => return Err(MissingCode::Unreadable { path: path.to_owned(), source }),
        };
        if !is_optional {
            self.sources.add_required(&resolved, SourceKind::Script, 0, &text)?;
        } else if !self.sources.add_optional(&resolved, &text) || launch != Launch::Imported {
            return Ok(());
        }
        let mut child = scope.create_child(Some(&resolved), arguments);
        match launch {
            Launch::Interpreted | Launch::Imported => {
                return self.follow_imports(&text, &mut child);
            }
            Launch::Direct if !programs::is_shell_script(&text) => {
                return self.follow_imports(&text, &mut child);
            }
            Launch::Direct | Launch::Shell => self.follow_text(&text, &mut child),
            Launch::Sourced => {
                self.follow_text(&text, &mut child);
                scope.adopt_variables(child);
            }
        }
        Ok(())
    }

    /// Whether `path` is a compiled program, or a part of the machine's own installation.
    fn is_installed_tool(&mut self, path: &Path, launch: Launch) -> bool {
        let is_outside = !self.files.is_inside(path);
        let search_path = &self.files.surroundings().search_path;
        let is_on_path = search_path.iter().any(|directory| directory == get_parent(path));
        let resolved = self.files.resolve_path(path);
        let is_system = SYSTEM_DIRECTORIES.iter().any(|directory| resolved.starts_with(directory));
        match launch {
            Launch::Sourced => is_outside && programs::is_setup_file(path),
            Launch::Direct => {
                (is_outside && (is_on_path || is_system)) || self.files.is_native_executable(path)
            }
            _ => false,
        }
    }

    /// Follows what a script in another language imports, and the commands that it starts.
    fn follow_imports(&mut self, text: &str, scope: &mut Scope) -> Outcome {
        if scope.depth > MAX_DEPTH {
            return Ok(());
        }
        for line in text.lines().filter(|line| imports::starts_process(line)) {
            let literals = imports::list_string_literals(line);
            let words =
                literals.filter(|literal| !literal.trim_start().starts_with([',', ')', ']']));
            let command = words.filter(|literal| !literal.contains('{')).collect::<Vec<_>>();
            self.follow_nested_text(&command.join(" "), &[], scope);
        }
        let mut bases = scope.directories.clone();
        bases.extend(scope.script.as_deref().map(|script| get_parent(script).to_owned()));
        for name in imports::list_import_candidates(text) {
            let launch = if name.ends_with(".sh") { Launch::Shell } else { Launch::Imported };
            for base in &bases {
                self.follow_script(&self.files.locate_path(base, &name), launch, &[], scope)?;
            }
        }
        Ok(())
    }

    fn follow_task(&mut self, program: &str, arguments: &[String], scope: &Scope) -> Outcome {
        let words = [&[program.to_owned()], arguments].concat();
        let mut has_steps = false;
        for directory in &scope.directories {
            if !self.visited_tasks.insert((directory.clone(), words.clone())) {
                has_steps = true;
                continue;
            }
            let mut plan = Plan { files: self.files, steps: Vec::new() };
            let outcome = runners::plan_task(&mut plan, program, arguments, directory);
            let steps = plan.steps;
            self.record_outcome(outcome);
            has_steps |= !steps.is_empty();
            for step in steps {
                let outcome = self.follow_step(step, scope);
                self.record_outcome(outcome);
            }
        }
        if scope.has_unknown_directory && !has_steps && runners::needs_task_file(program, arguments)
        {
            return Err(MissingCode::UnknownLocation(format!("the task file of {program}")));
        }
        Ok(())
    }

    fn follow_step(&mut self, step: Step, scope: &Scope) -> Outcome {
        match step {
            Step::ShowSection { path, index, text } => {
                let path = self.files.resolve_path(&path);
                self.sources.add_required(&path, SourceKind::Excerpt, index, &text)
            }
            Step::ShowConfiguration(path) => {
                self.show_configuration(&path, false, &mut scope.create_child_in(get_parent(&path)))
            }
            Step::RunScript { path, directory } => {
                let name = path.to_string_lossy();
                let is_interpreted = path.extension().is_some() && !name.ends_with("sh");
                let launch = if is_interpreted { Launch::Interpreted } else { Launch::Direct };
                self.follow_script(&path, launch, &[], &mut scope.create_child_in(&directory))
            }
            Step::RunShell { text, directory } => {
                self.follow_text(&text, &mut scope.create_child_in(&directory));
                Ok(())
            }
        }
    }

    /// Shows a file of settings. If `is_sourced`, a shell runs it, so no command may be withheld.
    fn show_configuration(&mut self, path: &Path, is_sourced: bool, scope: &mut Scope) -> Outcome {
        if !self.files.is_file(path) {
            return Ok(());
        }
        let to_missing_code = |source| MissingCode::Unreadable { path: path.to_owned(), source };
        let (kind, text) = match self.files.read_whole(path, MAX_CODE_BYTES) {
            Err(ReadError::Path(PathError::Secret)) => {
                let text = self.files.read_secret(path, MAX_CODE_BYTES).map_err(to_missing_code)?;
                let (redacted, hides_no_command) = sources::redact_settings(&text);
                if is_sourced && !hides_no_command {
                    return Err(to_missing_code(PathError::Secret.into()));
                }
                (SourceKind::Redacted, redacted)
            }
            result => (SourceKind::Script, result.map_err(to_missing_code)?),
        };
        self.sources.add_required(&self.files.resolve_path(path), kind, 0, &text)?;
        // Yarn's own release is a checked-in bundle of several megabytes.
        let mut values =
            sources::list_code_settings(&text).filter(|value| !value.contains(".yarn/releases/"));
        values.try_for_each(|value| self.follow_setting(value, scope))
    }
}

/// Whether `command` runs the output of a substitution as code.
fn runs_computed_code(command: &SimpleCommand) -> bool {
    let takes_code = |word: &str| programs::is_listed("eval source . -c -lc -e", word);
    command.words.array_windows().any(|[first, second]| takes_code(first) && second == COMPUTED)
}

/// What may feed a command's standard input.
#[derive(Clone, Copy)]
struct Input<'a> {
    command: &'a SimpleCommand,
    /// The commands before it, which include those of its pipeline.
    earlier: &'a [SimpleCommand],
    documents: &'a [String],
}
