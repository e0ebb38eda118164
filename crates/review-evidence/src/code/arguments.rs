//! Follows the code that a wrapper, an interpreter or an unknown program is given.

use super::{Collector, Input, Launch, Outcome, scope::Scope};
use crate::{
    imports,
    programs::{self, ProgramKind, classify_program, get_program_name, has_script_extension},
    runners,
    shell::split_assignment,
};

impl Collector<'_> {
    /// Searches the arguments of a wrapper or an unknown program for a command.
    pub(super) fn follow_arguments(
        &mut self,
        arguments: &[String],
        is_wrapper: bool,
        input: Option<Input>,
        scope: &mut Scope,
    ) -> Outcome {
        let mut is_command_position = is_wrapper;
        for (index, word) in arguments.iter().enumerate() {
            let program = get_program_name(word);
            let kind = classify_program(program);
            let previous = index.checked_sub(1).map_or("", |previous| &*arguments[previous]);
            is_command_position |= programs::is_listed("run exec -exec -execdir -x --", previous);
            if let Some((name, value)) = split_assignment(word) {
                self.assign_variable(&name, &value, scope)?;
            } else if word.contains(' ') {
                if is_command_position || previous == "-c" {
                    self.follow_nested_text(word, &[], scope);
                }
            } else if let Some(script) = word.strip_prefix("npm:") {
                self.follow_task("npm", &["run".to_owned(), script.to_owned()], scope)?;
            } else if is_command_position && matches!(previous, "-C" | "--chdir" | "--directory") {
                scope.change_directory(Some(word), self.files)?;
            } else if is_command_position && kind == ProgramKind::NonExecuting {
                break;
            } else if runners::is_task_runner(word)
                || !matches!(kind, ProgramKind::Unknown | ProgramKind::NonExecuting)
            {
                let mut child = scope.create_child(None, &[]);
                return self.follow_command(&arguments[index..], input, &mut child);
            } else if is_command_position && !word.contains("${") && !word.starts_with('-') {
                let rest = &arguments[index + 1..];
                if has_script_extension(word) && !word.ends_with("sh") && !word.contains('*') {
                    self.follow_file(word, Launch::Interpreted, rest, scope)?;
                } else if word.starts_with("./") || word.contains('/') || word.ends_with(".sh") {
                    self.follow_file(word, Launch::Direct, rest, scope)?;
                }
                // The first word that is no option, option value or number is the program.
                is_command_position = previous.starts_with('-') && previous != "--"
                    || word.starts_with(|c: char| c.is_ascii_digit());
            }
        }
        Ok(())
    }

    pub(super) fn follow_interpreter(
        &mut self,
        program: &str,
        arguments: &[String],
        input: Option<Input>,
        scope: &mut Scope,
    ) -> Outcome {
        let is_shell = classify_program(program) == ProgramKind::Shell;
        let launch = if is_shell { Launch::Shell } else { Launch::Interpreted };
        let invocation = programs::parse_invocation(program, arguments);
        for name in invocation.preloads {
            self.follow_file(name, launch, &[], scope)?;
        }
        match (invocation.inline_code, invocation.module, invocation.operands) {
            (Some(code), _, operands) if is_shell => {
                self.follow_nested_text(code, operands.get(1..).unwrap_or_default(), scope);
                Ok(())
            }
            (Some(code), ..) => self.follow_imports(code, &mut scope.create_child(None, &[])),
            (_, Some(module), operands) => {
                let main = imports::list_module_files(&format!("{module}.__main__"));
                let mut names = imports::list_module_files(module).into_iter().chain(main);
                names.try_for_each(|name| self.follow_file(&name, launch, operands, scope))
            }
            (.., []) => input.map_or(Ok(()), |input| self.follow_input(input, launch, scope)),
            (.., [name, rest @ ..]) => {
                self.follow_file(name, launch, rest, scope)?;
                if is_shell || has_script_extension(name) || name.contains("${") {
                    return Ok(());
                }
                // `node tool` and `python tool` add a suffix. Or `name` was an unknown option's value.
                let suffixes = [".js", ".ts", "/index.js", "/__main__.py"];
                let mut names = suffixes.map(|suffix| format!("{name}{suffix}")).to_vec();
                let is_subcommand = matches!(program, "bun" | "deno");
                let later_script = rest.iter().find(|word| has_script_extension(word));
                names.extend(later_script.filter(|_| !is_subcommand).cloned());
                names.iter().try_for_each(|name| self.follow_file(name, launch, &[], scope))
            }
        }
    }

    /// Follows the code that an interpreter reads from its standard input.
    pub(super) fn follow_input(
        &mut self,
        input: Input,
        launch: Launch,
        scope: &mut Scope,
    ) -> Outcome {
        let mut command = input.command;
        let mut earlier = input.earlier.iter().rev();
        loop {
            let documents = input.documents.iter().filter(|_| command.has_document);
            for text in documents.chain(&command.input_text) {
                match launch {
                    Launch::Shell => self.follow_nested_text(text, &[], scope),
                    _ => self.follow_imports(text, &mut scope.create_child(None, &[]))?,
                }
            }
            if let Some(name) = &command.input_file {
                self.follow_file(name, launch, &[], scope)?;
            }
            let Some(previous) = earlier.next().filter(|_| command.is_piped) else { return Ok(()) };
            command = previous;
            match command.words.as_slice() {
                [program, text @ ..] if program == "echo" || program == "printf" => {
                    self.follow_nested_text(&text.join(" "), &[], scope);
                }
                words => {
                    for word in words.iter().skip(1).filter(|word| !word.contains(['$', ':', '*']))
                    {
                        self.follow_file(word, launch, &[], scope)?;
                    }
                }
            }
        }
    }
}
