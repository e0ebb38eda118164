//! Proves that an action only reads, or that `allow` rules cover the rest of it.

mod agent_ignores;
mod allowed;
mod argument;
mod call;
mod content;
mod expand;
pub(crate) mod failure;
mod file_tools;
mod filter;
mod flags;
mod freshness;
mod programs;
mod prover;
mod repository;
mod roots;
mod scan_budget;
mod scan_queue;
mod scope;
mod script;
mod search_path;
mod self_access;
mod simple_command;
#[cfg(test)]
#[cfg(all(unix, feature = "git"))]
mod tests;
mod variables;
mod walk;
mod worktrees;

use std::{collections::HashSet, path::Path};

use approval_core::{Action, Operation, SandboxMode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shell_syntax::Script;

pub use self::programs::list_known_programs;
use self::{
    call::{Context, Stream, WorkingDirectory},
    expand::Dialect,
    failure::{Proof, ProofFailure},
    prover::{Mode, Prover},
    repository::Repository,
    scope::Scope,
    self_access::SelfAccessDetector,
};
use crate::{
    git_facts::{GitFacts, GitFileState},
    part::{PartInput, UnprovenPart},
    platform,
    rules::{ReadRestrictions, Rule, Rules},
    surroundings::Surroundings,
};

/// What the screen may approve by itself.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ScreenLevel {
    /// Nothing. Rules still apply.
    Off,
    /// Actions that provably only read inside the workspace, and read no secret.
    #[default]
    Reads,
    /// Those, and edits inside the workspace that delete nothing and touch no protected path.
    Edits,
}

pub(crate) const READ_ONLY_REASON: &str = "it only reads inside the workspace";

/// The inputs of the proofs about one action.
pub(crate) struct Screen<'a> {
    pub action: &'a Action,
    pub rules: &'a Rules,
    pub level: ScreenLevel,
    pub surroundings: &'a Surroundings,
    pub self_access: SelfAccessDetector<'a>,
    pub read_restrictions: ReadRestrictions<'a>,
    /// False only for a prediction, which grants nothing.
    pub checks_contents: bool,
}

impl<'a> Screen<'a> {
    pub fn new(
        action: &'a Action,
        rules: &'a Rules,
        level: ScreenLevel,
        surroundings: &'a Surroundings,
    ) -> Self {
        let self_access = SelfAccessDetector::new(action, surroundings);
        let read_restrictions = ReadRestrictions::new(rules, action, surroundings.home.as_deref());
        Self {
            action,
            rules,
            level,
            surroundings,
            self_access,
            read_restrictions,
            checks_contents: true,
        }
    }

    /// Proves the command `text`, which was tokenized as `script`. Returns the first `allow` rule used.
    pub fn prove_shell(&self, text: &str, script: &Script) -> Proof<Option<&'a Rule>> {
        let mode = if self.level == ScreenLevel::Off { Mode::RulesOnly } else { Mode::Screen };
        let mut first_index = None;
        self.run_provers(text, script, mode, |prover| {
            first_index = first_index.or(prover.first_rule_index.into_inner());
        })?;
        match first_index.and_then(|index| self.rules.allow.get(index)) {
            None if mode == Mode::RulesOnly => Err(ProofFailure::new("the screen is off")),
            rule => Ok(rule),
        }
    }

    /// The distinct simple commands of `text` that are not proved to only read, if all else is proved.
    pub fn collect_unproven_parts(&self, text: &str) -> Proof<Vec<UnprovenPart>> {
        if let Some(name) = self.self_access.find_in_text(text) {
            return Err(ProofFailure::self_access(&name));
        }
        let mut parts = Vec::new();
        self.run_provers(text, &Script::tokenize(text), Mode::CollectParts, |prover| {
            parts.extend(prover.parts.into_inner());
        })?;
        let mut seen = HashSet::new();
        parts.retain(|part| seen.insert(part.clone()));
        Ok(parts)
    }

    /// Proves `text` in each directory and dialect that it might run in, and passes each prover to `collect`.
    fn run_provers(
        &self,
        text: &str,
        script: &Script,
        mode: Mode,
        mut collect: impl FnMut(Prover),
    ) -> Proof {
        if !platform::HAS_POSIX_SHELL {
            return Err(ProofFailure::new("the screen does not know this system's shell"));
        }
        self.prove_in_each_directory(|scope, directory| {
            for dialect in Dialect::list_distinct(script) {
                scope.freshness.reset();
                let prover = Prover::new(scope, self.rules, mode);
                let context = Context {
                    directory,
                    input: &Stream::Inherited,
                    stdin: &PartInput::Inherited,
                    variables: &[],
                    needs_file_names: false,
                    depth: 0,
                };
                script::prove_script(scope, &prover, (text, script), *dialect, context)?;
                collect(prover);
            }
            Ok(())
        })
    }

    /// Proves a file tool's action, and returns the reason for its approval.
    pub fn prove_tool(&self, sandbox: Option<SandboxMode>) -> Proof<&'static str> {
        match &self.action.operation {
            _ if self.level == ScreenLevel::Off => Err(ProofFailure::new("the screen is off")),
            Operation::Read { paths } => {
                self.prove_in_each_directory(|scope, directory| {
                    file_tools::prove_read(scope, directory, paths)
                })?;
                Ok(READ_ONLY_REASON)
            }
            Operation::List { paths } => {
                self.prove_in_each_directory(|scope, directory| {
                    file_tools::prove_list(scope, directory, paths)
                })?;
                Ok("it only lists names inside the workspace")
            }
            Operation::Edit { .. } if self.level != ScreenLevel::Edits => {
                Err(ProofFailure::new("it changes files, and the screen only approves reads"))
            }
            Operation::Edit { .. } if sandbox == Some(SandboxMode::ReadOnly) => {
                Err(ProofFailure::new("it changes files, and the session is read-only"))
            }
            Operation::Edit { changes } => {
                self.prove_in_each_directory(|scope, directory| {
                    file_tools::prove_edit(scope, directory, changes)
                })?;
                Ok("it only edits ordinary files inside the workspace")
            }
            Operation::Shell { .. } | Operation::Other => {
                Err(ProofFailure::new("only its arguments say what this tool does"))
            }
        }
    }

    /// Whether reading the absolute `path`, or anything below it, may reveal a secret.
    pub fn find_secret_path(&self, path: &Path) -> bool {
        let result =
            self.create_scope().and_then(|scope| allowed::check_no_secret_below(&scope, path));
        result
            .inspect_err(
                |failure| tracing::debug!(kind = ?failure.kind, "a path may hold a secret"),
            )
            .is_err()
    }

    /// Proves that `path`, relative to the absolute `directory`, may be created or changed.
    pub fn prove_ordinary_path(&self, directory: &Path, path: &Path) -> Proof {
        let scope = self.create_scope()?;
        file_tools::prove_ordinary_path(&scope, &scope.resolve_working_directory(directory)?, path)
            .map(drop)
    }

    pub fn read_git_file_state(&self, file: &Path) -> Proof<GitFileState> {
        let scope = self.create_scope()?;
        let file = scope.resolve_listable(scope.roots.workspace.root(), file)?.path;
        match Repository::locate(&scope, file.parent().unwrap_or(&file))? {
            Some(repository) => repository.read_file_state(&scope, &file),
            None => Ok(GitFileState::Untracked),
        }
    }

    pub fn read_git_facts(&self) -> Proof<Option<GitFacts>> {
        let scope = self.create_scope()?;
        let repository = Repository::locate(&scope, scope.roots.workspace.root())?;
        repository.map(|repository| repository.read_facts(&scope)).transpose()
    }

    fn create_scope(&self) -> Proof<Scope<'_>> {
        let mut scope =
            Scope::new(self.action, self.surroundings, &self.self_access, &self.read_restrictions)?;
        scope.checks_contents = self.checks_contents;
        Ok(scope)
    }

    fn prove_in_each_directory(
        &self,
        mut prove: impl FnMut(&Scope, &WorkingDirectory) -> Proof,
    ) -> Proof {
        let candidates = self.action.directory.candidates();
        let candidates = candidates
            .ok_or_else(|| ProofFailure::new("the directory that it would run in is not known"))?;
        let scope = self.create_scope()?;
        candidates.iter().try_for_each(|path| {
            scope.freshness.reset();
            prove(&scope, &WorkingDirectory::resolve(&scope, path)?)
        })
    }
}
