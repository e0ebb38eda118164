//! Follows a script through its lists, pipelines, branches and loops.

use std::{cell::Cell, slice};

use approval_core::text::visible;
use shell_syntax::{RedirectKind, Script, Syntax, Word, ast};

use super::{
    call::{CommandProver, Context, Stream, WorkingDirectory},
    expand::Dialect,
    failure::{Proof, ProofFailure, require},
    freshness::Effect,
    scope::{SYSCALL_STEPS, Scope},
    simple_command::{DirectoryState, Shell},
};
use crate::part::PartInput;

/// Maximum number of directories that the shell may be in at one point of a script.
const MAX_DIRECTORIES: usize = 8;

/// Where the shell might be after a command, by exit status. Neither list is ever empty, so no command
/// is skipped as unreachable.
#[derive(Debug, Default)]
struct Flow {
    succeeded: Vec<WorkingDirectory>,
    failed: Vec<WorkingDirectory>,
}

impl Flow {
    fn unchanged(directories: &[WorkingDirectory]) -> Self {
        Self { succeeded: directories.to_vec(), failed: directories.to_vec() }
    }

    fn into_directories(mut self) -> Proof<Vec<WorkingDirectory>> {
        merge_directories(&mut self.succeeded, self.failed)?;
        Ok(self.succeeded)
    }
}

fn merge_directories(
    directories: &mut Vec<WorkingDirectory>,
    others: Vec<WorkingDirectory>,
) -> Proof {
    for directory in others {
        if !directories.contains(&directory) {
            directories.push(directory);
        }
    }
    require(
        directories.len() <= MAX_DIRECTORIES,
        "cd",
        "could leave the shell in too many directories",
    )
}

/// Proves `text`, which was tokenized as `script`, for a new shell.
pub(super) fn prove_script(
    scope: &Scope,
    prover: &dyn CommandProver,
    (text, script): (&str, &Script),
    dialect: Dialect,
    context: Context,
) -> Proof {
    let syntax = Syntax::parse(script)?;
    require(visible(text).len() == text.len(), text, "holds a control or invisible character")?;
    if syntax.program.complete_commands.is_empty() {
        return Err(ProofFailure::new("there is no command"));
    }
    let (loop_variables, directory_state) = (Vec::new(), Cell::default());
    let shell = Shell { scope, prover, script, dialect, loop_variables, directory_state };
    let mut interpreter = Interpreter { shell, syntax: &syntax };
    let mut directories = vec![context.directory.clone()];
    for list in &syntax.program.complete_commands {
        directories = interpreter.prove_list(list, &directories, context)?.into_directories()?;
    }
    Ok(())
}

struct Interpreter<'a> {
    shell: Shell<'a>,
    syntax: &'a Syntax<'a>,
}

impl Interpreter<'_> {
    fn prove_list(
        &mut self,
        list: &ast::CompoundList,
        directories: &[WorkingDirectory],
        context: Context,
    ) -> Proof<Flow> {
        let mut flow = Flow::unchanged(directories);
        for ast::CompoundListItem(chain, separator) in &list.0 {
            let is_sequential = matches!(separator, ast::SeparatorOperator::Sequence);
            require(is_sequential, "&", "leaves a command running in the background")?;
            flow = self.prove_pipeline(&chain.first, &flow.into_directories()?, context)?;
            for link in &chain.additional {
                flow = match link {
                    ast::AndOr::And(pipeline) => {
                        let mut next = self.prove_pipeline(pipeline, &flow.succeeded, context)?;
                        merge_directories(&mut next.failed, flow.failed)?;
                        next
                    }
                    ast::AndOr::Or(pipeline) => {
                        let mut next = self.prove_pipeline(pipeline, &flow.failed, context)?;
                        merge_directories(&mut next.succeeded, flow.succeeded)?;
                        next
                    }
                };
            }
        }
        Ok(flow)
    }

    fn prove_pipeline(
        &mut self,
        pipeline: &ast::Pipeline,
        directories: &[WorkingDirectory],
        outer: Context,
    ) -> Proof<Flow> {
        require(!pipeline.seq.is_empty(), "!", "has no command after it")?;
        let mut flow = Flow::default();
        // File names are only worth collecting for a command that will take them as arguments.
        let xargs_index = pipeline.seq.iter().rposition(|command| self.is_xargs(command));
        for directory in directories {
            let mut last = Flow::default();
            let mut input = Stream::Inherited;
            let freshness = &self.shell.scope.freshness;
            let initial_read_count = freshness.read_count();
            for (index, command) in pipeline.seq.iter().enumerate() {
                let has_earlier_reads = freshness.read_count() > initial_read_count;
                let context = Context {
                    directory,
                    input: &input,
                    stdin: if index == 0 { outer.stdin } else { &PartInput::Unknown },
                    needs_file_names: xargs_index.is_some_and(|xargs_index| index < xargs_index),
                    ..outer
                };
                (last, input) = self.prove_command(command, context)?;
                // The commands of a pipeline run concurrently.
                if has_earlier_reads {
                    freshness.require_unaffected_by(Effect::Files)?;
                }
            }
            if pipeline.bang || pipeline.seq.len() > 1 {
                // zsh runs the last command of a pipeline in the shell itself, and bash does not.
                merge_directories(&mut last.failed, vec![directory.clone()])?;
                last = Flow::unchanged(&last.into_directories()?);
            }
            merge_directories(&mut flow.succeeded, last.succeeded)?;
            merge_directories(&mut flow.failed, last.failed)?;
        }
        Ok(flow)
    }

    fn is_xargs(&self, command: &ast::Command) -> bool {
        let ast::Command::Simple(ast::SimpleCommand { word_or_name: Some(name), .. }) = command
        else {
            return false;
        };
        self.syntax.get_word(&name.value).is_ok_and(|word| word.as_unquoted() == Some("xargs"))
    }

    fn prove_command(&mut self, command: &ast::Command, context: Context) -> Proof<(Flow, Stream)> {
        self.shell.scope.charge_steps(SYSCALL_STEPS)?;
        let is_directory_known = self.shell.directory_state.get() != DirectoryState::Unknown;
        require(is_directory_known, "&>", "makes dash run an earlier `cd` in the background")?;
        let start = slice::from_ref(context.directory);
        let (compound, redirects) = match command {
            ast::Command::Simple(simple) => {
                let outcome =
                    self.shell.prove_simple_command(&self.syntax.get_tokens(simple)?, context)?;
                let succeeded = outcome.new_directories.unwrap_or_else(|| start.to_vec());
                return Ok((Flow { succeeded, failed: start.to_vec() }, outcome.output));
            }
            ast::Command::Compound(compound, redirects) => (compound, redirects),
            _ => return Err(ProofFailure::new("it defines a function")),
        };
        let (mut context, mut has_write_both) = (context, false);
        for redirect in redirects.iter().flat_map(|list| &list.0) {
            let redirect = self.syntax.get_redirect(redirect)?;
            has_write_both |= redirect.kind == RedirectKind::WriteBoth;
            if self.shell.prove_redirect(redirect, context.directory)?.is_some() {
                context.stdin = &PartInput::Unknown;
            }
        }
        let mut flow = match compound {
            ast::CompoundCommand::BraceGroup(group) => {
                self.prove_list(&group.list, start, context)?
            }
            ast::CompoundCommand::Subshell(subshell) => {
                self.prove_list(&subshell.list, start, context)?;
                Flow::unchanged(start)
            }
            ast::CompoundCommand::IfClause(clause) => self.prove_if(clause, context)?,
            ast::CompoundCommand::ForClause(clause) => self.prove_for(clause, context)?,
            _ => return Err(ProofFailure::new("it has a loop whose iterations are not known")),
        };
        if has_write_both {
            self.shell.record_write_both();
        }
        // If a redirect fails, nothing inside runs.
        merge_directories(&mut flow.failed, start.to_vec())?;
        Ok((flow, Stream::Text))
    }

    fn prove_if(&mut self, clause: &ast::IfClauseCommand, context: Context) -> Proof<Flow> {
        let else_branches =
            clause.elses.iter().flatten().map(|branch| (branch.condition.as_ref(), &branch.body));
        let mut final_directories = Vec::new();
        let mut untaken = vec![context.directory.clone()];
        for (condition, body) in
            [(Some(&clause.condition), &clause.then)].into_iter().chain(else_branches)
        {
            let tested = match condition {
                Some(condition) => self.prove_list(condition, &untaken, context)?,
                None => Flow::unchanged(&untaken),
            };
            let body_flow = self.prove_list(body, &tested.succeeded, context)?;
            merge_directories(&mut final_directories, body_flow.into_directories()?)?;
            untaken = tested.failed;
        }
        merge_directories(&mut final_directories, untaken)?;
        Ok(Flow::unchanged(&final_directories))
    }

    fn prove_for(&mut self, clause: &ast::ForClauseCommand, context: Context) -> Proof<Flow> {
        let variable = self.syntax.get_word(&clause.variable_name)?;
        let name = &variable.written;
        require(
            is_ordinary_variable(variable),
            name,
            "is a variable that the shell or a program may act on",
        )?;
        // After an inner loop over the same name, its value would depend on the order of a glob.
        let is_unbound = self.shell.loop_variables.iter().all(|(bound, _)| bound != name);
        require(is_unbound, name, "is the variable of an outer loop too")?;
        let mut values = Vec::new();
        for word in clause.values.iter().flatten() {
            self.shell.expand_word(
                self.syntax.get_word(&word.value)?,
                context.directory,
                &mut values,
            )?;
        }
        let are_values_known = !values.is_empty() && values.iter().all(|value| !value.is_status());
        require(are_values_known, "for", "runs over words that are not known")?;
        let start = slice::from_ref(context.directory);
        for value in values {
            self.shell.loop_variables.push((name.clone(), value.text));
            let end = self.prove_list(&clause.body.list, start, context)?.into_directories()?;
            self.shell.loop_variables.pop();
            require(end == start, "cd", "carries over from one iteration of a loop to the next")?;
        }
        Ok(Flow::unchanged(start))
    }
}

/// Variables that programs read are in upper case, but for a few. zsh ties some lower-case names to
/// them (`path` is `PATH`), and does arithmetic on the values of others.
#[rustfmt::skip]
fn is_ordinary_variable(word: &Word) -> bool {
    let Some(name) = word.as_unquoted() else { return false };
    let is_lower = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    let is_special = matches!(
        name,
        "path" | "cdpath" | "fpath" | "manpath" | "mailpath" | "module_path" | "fignore" | "psvar" | "watch" | "argv"
            | "status" | "pipestatus" | "histchars" | "prompt" | "options" | "commands" | "functions" | "aliases"
            | "galiases" | "saliases" | "builtins" | "parameters" | "modules" | "dirstack" | "nameddirs" | "signals"
            | "auto_resume"
    ) || name.ends_with("_proxy") || ["npm_", "zsh_", "dis_"].iter().any(|start| name.starts_with(start));
    (is_lower && !is_special) || matches!(name.as_bytes(), [b'A'..=b'Z'])
}
