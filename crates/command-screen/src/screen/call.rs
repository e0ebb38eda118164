//! One invocation of a program, and the interface through which it proves the commands that it runs.

use std::path::{Path, PathBuf};

use shell_syntax::MAX_DEPTH;

use super::{
    argument::{Arg, Origin},
    content::{Extent, scan_named_file},
    expand::Dialect,
    failure::{Proof, require},
    repository::config::is_credential_free_config,
    scope::Scope,
    variables::Variable,
};
use crate::{part::PartInput, paths::ResolvedPath};

/// A directory that the shell might be in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct WorkingDirectory {
    /// The value of `$PWD`, to which `cd ..` applies.
    pub logical: PathBuf,
    pub resolved: PathBuf,
}

impl WorkingDirectory {
    pub fn resolve(scope: &Scope, path: &Path) -> Proof<Self> {
        Ok(Self { logical: path.to_owned(), resolved: scope.resolve_working_directory(path)? })
    }
}

/// What one command of a pipeline passes to the next.
#[derive(Debug, Clone)]
pub(super) enum Stream {
    /// The shell's own input, or a file.
    Inherited,
    /// A pipe with any text.
    Text,
    /// A pipe with some of these file names, each followed by a line feed.
    Lines(Vec<String>),
    /// The same, each followed by a zero byte.
    Terminated(Vec<String>),
}

/// Where and how a command runs.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub directory: &'a WorkingDirectory,
    /// The output of the previous command in the same pipeline.
    pub input: &'a Stream,
    /// The standard input, also through enclosing groups and wrappers.
    pub stdin: &'a PartInput,
    /// The inert variables that are set for it.
    pub variables: &'a [Variable],
    /// Whether a later command takes this one's output as arguments.
    pub needs_file_names: bool,
    /// How many wrappers it is inside.
    pub depth: usize,
}

/// Proves the commands that a script or a wrapper runs.
pub(super) trait CommandProver {
    /// Proves a simple command other than `cd`, and returns its output.
    fn prove_command(&self, words: &[Arg], context: Context) -> Proof<Stream>;

    /// Proves the script of a nested shell.
    fn prove_script(&self, text: &str, dialect: Dialect, context: Context) -> Proof;

    /// Proves `cd`, and returns every directory that it may change to.
    fn prove_cd(&self, words: &[Arg], directory: &WorkingDirectory)
    -> Proof<Vec<WorkingDirectory>>;

    /// Proves a redirect of the standard input from `path`.
    fn prove_input_file(&self, path: &str, directory: &WorkingDirectory) -> Proof;

    /// Proves that the name `program` still means the standard program.
    fn prove_standard_program(&self, program: &str, directory: &WorkingDirectory) -> Proof;
}

/// One invocation of a program.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub scope: &'a Scope<'a>,
    pub prover: &'a dyn CommandProver,
    pub context: Context<'a>,
    pub name: &'a str,
    pub args: &'a [Arg],
}

impl<'a> Call<'a> {
    pub fn directory(&self) -> &'a Path {
        &self.context.directory.resolved
    }

    pub fn prove_listable(&self, path: &str) -> Proof<ResolvedPath> {
        self.scope.resolve_listable(self.directory(), path)
    }

    /// Proves the name and kind of `path`. The caller must scan what is printed from it.
    pub fn resolve_readable(&self, path: &str) -> Proof<ResolvedPath> {
        self.scope.resolve_readable(self.directory(), path)
    }

    /// Proves that the whole file `path` may be printed. A directory's entries are not covered.
    pub fn prove_readable(&self, path: &str) -> Proof {
        scan_named_file(self.scope, &self.resolve_readable(path)?, Extent::All)
    }

    /// Proves that the `extent` of each of `files` may be printed.
    pub fn prove_files_readable<'b>(
        &self,
        files: impl IntoIterator<Item = &'b Arg>,
        extent: Extent,
    ) -> Proof {
        for file in files.into_iter().filter(|file| file.text != "/dev/null") {
            let resolved = match self.resolve_readable(&file.text) {
                // Like a recursive search, `find . -type f` may include the repository's configuration.
                Err(failure) if file.origin == Origin::Listed => {
                    let resolved = self.prove_listable(&file.text)?;
                    if !is_credential_free_config(self.scope, &resolved.path)? {
                        return Err(failure);
                    }
                    self.scope.check_not_hidden(&resolved.path, false)?;
                    resolved
                }
                resolved => resolved?,
            };
            scan_named_file(self.scope, &resolved, extent)?;
        }
        Ok(())
    }

    /// The output of a program that prints some of its input's lines and nothing else.
    pub fn get_filtered_input(&self) -> Stream {
        match self.context.input {
            Stream::Lines(names) => Stream::Lines(names.clone()),
            _ => Stream::Text,
        }
    }

    /// The context of a command that this program runs.
    pub fn get_nested_context(&self) -> Proof<Context<'a>> {
        require(self.context.depth < MAX_DEPTH, self.name, "is inside too many wrappers")?;
        Ok(Context { depth: self.context.depth + 1, ..self.context })
    }

    /// Proves a command that this program runs with `input`.
    pub fn prove_command(&self, words: &[Arg], input: &Stream) -> Proof<Stream> {
        self.prover.prove_command(words, Context { input, ..self.get_nested_context()? })
    }
}
