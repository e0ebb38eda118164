//! Recognizes the routine commands for which a rule may be suggested.
//!
//! A rule covers every command that starts with its words, and a program's name does not show
//! whether it is an interpreter or can destroy something. So rules come from a list of what is
//! known to be neither, and every other command gets none.

use std::path::Path;

/// First words that are a rule by themselves.
#[rustfmt::skip]
const ROUTINE_PREFIXES: &[&str] = &[
    "cargo bench", "cargo build", "cargo check", "cargo clippy", "cargo doc", "cargo fetch",
    "cargo fmt", "cargo metadata", "cargo nextest run", "cargo test", "cargo tree",
    "go build", "go fmt", "go list", "go mod download", "go mod tidy", "go test", "go vet",
    "golangci-lint run", "staticcheck",
    // Not `npm audit`: the rule would also cover `npm audit fix --force`.
    "npm ci", "npm ls", "npm outdated", "npm test", "pnpm outdated",
    "biome check", "biome lint", "eslint", "jest", "mocha", "playwright test", "prettier --check",
    "tsc", "vite build", "vitest",
    "black --check", "flake8", "mypy", "pip list", "pip show", "pylint", "pyright", "pytest",
    "ruff check", "ruff format", "uv lock", "uv sync",
    "cmake --build", "ctest", "meson compile", "meson test", "bazel build", "bazel test",
    "dotnet build", "dotnet format", "dotnet restore", "dotnet test",
    "cabal build", "cabal test", "dart analyze", "dart test", "flutter analyze", "flutter test",
    "mix compile", "mix format", "mix test", "phpunit", "rspec", "rubocop", "shellcheck",
    // Not `git diff`, `log` or `show`: their `--output` overwrites any file.
    "git add", "git commit", "git status",
    "gh issue list", "gh issue view", "gh pr checks", "gh pr diff", "gh pr list", "gh pr status",
    "gh pr view", "gh run list", "gh run view",
    "docker compose logs", "docker compose ps", "docker images", "docker logs", "docker ps",
    "helm lint", "terraform fmt", "terraform plan", "terraform validate",
];

/// First words that are followed by the name of one of the project's tasks, which joins the rule.
#[rustfmt::skip]
const TASK_RUNNERS: &[&str] = &[
    "npm run", "pnpm run", "pnpm", "yarn run", "yarn", "make", "just", "mise run", "task", "rake",
    "gradle", "./gradlew", "mvn", "./mvnw",
];

/// The words that a task's name may be made of, as in `test:unit`.
#[rustfmt::skip]
const TASK_WORDS: &[&str] = &[
    "assemble", "bench", "build", "check", "compile", "coverage", "doc", "docs", "e2e", "fmt",
    "format", "integration", "lint", "spec", "test", "tests", "type", "typecheck", "types", "unit",
    "verify",
];

/// Programs whose rule is the whole command, since their operands are all that narrows them.
const OPERAND_PROGRAMS: &[&str] = &["mkdir", "touch"];

/// Programs that may accompany the one that the rule is for, as in `cd app && make test | tail`.
const AUXILIARY_PROGRAMS: &[&str] =
    &["cat", "cd", "echo", "grep", "head", "ls", "pwd", "tail", "true", "wc"];

const HARMLESS_REDIRECTS: &[&str] = &[" 2>&1", " 2>/dev/null", " >/dev/null", " > /dev/null"];

/// The one routine command in a command line.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct RoutineCommand {
    /// Its words. If the line runs it several times, those that all of them start with.
    pub words: Vec<String>,
    prefix_length: usize,
}

impl RoutineCommand {
    /// The words of the widest rule that may be offered for it.
    pub fn prefix(&self) -> &[String] {
        &self.words[..self.prefix_length]
    }
}

pub(super) fn find_routine_command(command: &str, workspace: &Path) -> Option<RoutineCommand> {
    let command = (HARMLESS_REDIRECTS.iter())
        .fold(command.to_owned(), |text, redirect| text.replace(redirect, ""));
    // A rule covers neither a substitution nor a write to a file.
    if command.contains(['$', '`', '>']) {
        return None;
    }
    let mut parts = shell_syntax::find_simple_commands(&command).into_iter().filter(|words| {
        let leaves_workspace = |path: &String| {
            path.starts_with('~')
                || path.contains("..")
                || !workspace.join(path).starts_with(workspace)
        };
        match words.as_slice() {
            [program, operands @ ..] if program == "cd" => operands.iter().any(leaves_workspace),
            [program, ..] => !AUXILIARY_PROGRAMS.contains(&program.as_str()),
            [] => true,
        }
    });
    let mut words = parts.next()?;
    let prefix_length = get_prefix_length(&words)?;
    for other in parts {
        let shared_length = words.iter().zip(&other).take_while(|(a, b)| a == b).count();
        if shared_length < prefix_length || get_prefix_length(&other) != Some(prefix_length) {
            return None;
        }
        words.truncate(shared_length);
    }
    Some(RoutineCommand { words, prefix_length })
}

/// How many of the first words of one simple command make its rule.
fn get_prefix_length(words: &[String]) -> Option<usize> {
    let match_prefix = |prefix: &&str| {
        let head = words.get(..prefix.split(' ').count())?;
        prefix.split(' ').eq(head).then_some(head.len())
    };
    let is_routine_task =
        |task: &String| task.split([':', '-', '_']).all(|word| TASK_WORDS.contains(&word));
    let match_task = || {
        let length = TASK_RUNNERS.iter().find_map(match_prefix)?;
        // `make test clean` runs two tasks.
        let mut tasks = words[length..].iter().take_while(|word| !word.starts_with('-')).peekable();
        (tasks.peek().is_some() && tasks.all(is_routine_task)).then_some(length + 1)
    };
    let match_operands = || {
        OPERAND_PROGRAMS.iter().find_map(match_prefix)?;
        (words.len() > 1).then_some(words.len())
    };
    ROUTINE_PREFIXES.iter().find_map(match_prefix).or_else(match_task).or_else(match_operands)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn routine_commands_get_their_first_words() {
        for (command, rule) in [
            ("cargo test --lib screen", "cargo test"),
            ("cd app && cargo test 2>&1 | tail -5", "cargo test"),
            ("cargo test a; cargo test b", "cargo test"),
            ("npm run test:unit -- --watch", "npm run test:unit"),
            ("cd /code/app && cargo test", "cargo test"),
            ("pnpm lint", "pnpm lint"),
            ("make check -j4", "make check"),
            ("git commit -m 'Fix the parser'", "git commit"),
            ("touch made.txt", "touch made.txt"),
        ] {
            assert_eq!(
                find_routine_command(command, Path::new("/code")).unwrap().prefix().join(" "),
                rule
            );
        }
    }

    #[test]
    fn interpreters_shells_wrappers_and_destructive_commands_get_none() {
        #[rustfmt::skip]
        let commands = [
            "python3 x.py", "python -m pytest", "node x.js", "perl -e 1", "awk -f x", "npx jest", "uv run x",
            "bash x.sh", "sh -c 'cargo test'", "./x.sh", "sudo cargo test", "env cargo test", "xargs make test",
            "cargo run", "go run .", "pnpm exec x", "docker run x", "ssh host make test",
            "rm -rf build", "dd if=a of=b", "git push", "git reset --hard", "git stash", "git branch -D x",
            "git -c a=b commit", "cargo clean", "cargo publish", "terraform destroy", "kubectl delete pod x",
            "make", "make clean", "make test clean", "make -f x test", "npm run", "npm run test:deploy",
            "cargo test && rm -rf x", "cargo test | sh", "cargo test $(rm -rf x)", "cargo test; $CMD",
            "cargo test > notes.txt", "git diff",
            "cargo build && cargo test", "/tmp/cargo test", "touch", "npm audit fix --force", "cd /tmp && cargo build", "cat x", "", "'",
        ];
        for command in commands {
            assert_eq!(find_routine_command(command, Path::new("/code")), None, "{command}");
        }
    }
}
