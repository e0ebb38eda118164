//! The files that a shell command may read or write, for `Read(…)` and `Edit(…)` restrictions.

use shell_syntax::RedirectKind;

use super::{
    programs::find_subcommand_index,
    scan::{CommandScan, split_code_tokens},
    scanned_command::Confidence,
    word::{ScannedWord, is_listed},
};

/// Programs that open none of their operands.
const NAME_PROGRAMS: &str = "[ [[ basename cd dirname echo false printf pushd pwd readlink realpath sleep stat test tr true type which";
const LISTERS: &str = "ls tree du find";
/// Programs that read every operand, and write none.
const READERS: &str =
    "cat head tail less more nl tac rev wc strings od hexdump base64 bat source .";
/// Programs that read some of their operands, and write none.
const FILTERS: &str =
    "cut paste column fold cmp comm file jq sha1sum sha256sum md5sum shasum awk gawk mawk sed sort";
const SEARCHERS: &str = "grep egrep fgrep rg ag ack";
/// Programs that change every operand.
const WRITERS: &str = "rm rmdir unlink shred touch tee mkdir";
/// Programs that read their sources and write their last operand.
const COPIERS: &str = "cp mv ln install rsync scp";
/// Programs that run or check the project's code. What that code opens is not visible in the command.
const PROJECT_TOOLS: &str =
    "cargo go npm pnpm yarn make just pip uv poetry pytest jest vitest mocha tsc mypy pyright";
/// Programs that read source files, and may rewrite those that git does not ignore.
const FORMATTERS: &str = "prettier eslint biome ruff black isort gofmt rustfmt";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum AccessKind {
    /// Shows the names in a directory.
    List,
    Read,
    Write,
}

/// What an access to a directory covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Recursion {
    None,
    /// The files below it that git does not ignore.
    Unignored,
    All,
}

#[derive(Debug, Clone)]
pub(super) struct FileAccess {
    pub kind: AccessKind,
    pub path: ScannedWord,
    pub recursion: Recursion,
    /// Whether the word is surely a path that is accessed in this way.
    pub is_certain: bool,
}

#[derive(Debug, Default)]
struct AccessList {
    accesses: Vec<FileAccess>,
    /// The kinds of access that are made to a path which the shell computes.
    computed_kinds: Vec<AccessKind>,
}

pub(super) fn list_file_accesses(scan: &CommandScan) -> Vec<FileAccess> {
    let mut list = AccessList::default();
    for (kind, target, confidence) in &scan.redirects {
        let kinds: &[_] = match kind {
            RedirectKind::Read => &[AccessKind::Read],
            RedirectKind::Write | RedirectKind::WriteBoth | RedirectKind::Duplicate => {
                &[AccessKind::Write]
            }
            RedirectKind::Other => &[AccessKind::Read, AccessKind::Write],
            _ => &[],
        };
        for &kind in kinds {
            list.add(kind, [target], Recursion::None, *confidence == Confidence::Certain);
        }
    }
    for command in scan.commands.iter().filter(|command| !command.is_code) {
        // Each program has the words up to the next one, which leaves a wrapper only its own options.
        let ends = command.program_indexes.iter().copied().skip(1).chain([command.words.len()]);
        for (&start, end) in command.program_indexes.iter().zip(ends) {
            list.add_invocation(&command.words[start..end], command.confidence);
        }
        // A script is read, and so may be an option's value that was taken for a program.
        let programs = command.program_indexes.iter().map(|&index| &command.words[index]);
        list.add(
            AccessKind::Read,
            programs.filter(|program| program.is_literal()),
            Recursion::None,
            false,
        );
    }
    let tokens: Vec<_> = scan.code_tokens.iter().map(ScannedWord::literal).collect();
    for kind in [AccessKind::Read, AccessKind::Write] {
        list.add(kind, &tokens, Recursion::None, false);
        if list.computed_kinds.contains(&kind) {
            // The value may come from any other word: an assignment, a loop's list, or `echo`.
            let values = scan.all_words.iter().map(|word| {
                word.with_text(word.text.split_once('=').map_or(&word.text, |(_, value)| value))
            });
            list.add(kind, &values.collect::<Vec<_>>(), Recursion::None, false);
        }
    }
    list.accesses
}

impl AccessList {
    fn add<'a>(
        &mut self,
        kind: AccessKind,
        paths: impl IntoIterator<Item = &'a ScannedWord>,
        recursion: Recursion,
        is_certain: bool,
    ) {
        for path in
            paths.into_iter().filter(|path| !path.text.is_empty() && path.text != "/dev/null")
        {
            if path.has_variable() && !self.computed_kinds.contains(&kind) {
                self.computed_kinds.push(kind);
            }
            self.accesses.push(FileAccess {
                kind,
                path: path.clone(),
                recursion,
                is_certain: is_certain && path.is_literal(),
            });
        }
    }

    /// Adds operands that are known to be files, so that a computed name may be any file.
    fn add_files(
        &mut self,
        kind: AccessKind,
        paths: &[ScannedWord],
        recursion: Recursion,
        is_certain: bool,
    ) {
        self.add(kind, paths, recursion, is_certain);
        if paths.iter().any(|path| path.has_variable() && path.text.ends_with('}')) {
            self.add_current_directory(kind, Recursion::All);
        }
    }

    fn add_current_directory(&mut self, kind: AccessKind, recursion: Recursion) {
        self.add(kind, [&ScannedWord::literal(".")], recursion, false);
    }

    fn add_invocation(&mut self, words: &[ScannedWord], confidence: Confidence) {
        use AccessKind::{List, Read, Write};
        let (program, arguments) = (&words[0], &words[1..]);
        let is_certain = confidence == Confidence::Certain;
        let operands: Vec<_> = arguments.iter().filter(|word| !word.is_option()).cloned().collect();
        let has_option = |letters: &str, long_prefixes: &[&str]| {
            arguments.iter().filter(|word| word.is_option()).any(|word| {
                match word.text.strip_prefix("--") {
                    Some(long) => long_prefixes.iter().any(|prefix| long.starts_with(prefix)),
                    None => word.text.contains(|letter| letters.contains(letter)),
                }
            })
        };
        if program.is_program_in(NAME_PROGRAMS) {
            return;
        }
        let embedded: Vec<_> = arguments.iter().flat_map(list_embedded_paths).collect();
        self.add(Read, &embedded, Recursion::None, false);
        let rewrites = (program.is_program_in("sed") && has_option("i", &["i"]))
            || (program.is_program_in("awk gawk") && has_option("i", &["inc"]))
            || (program.is_program_in("sort") && has_option("o", &["o"]));
        if program.is_program_in(LISTERS) {
            let roots = arguments
                .iter()
                .take_while(|word| !program.is_program_in("find") || !word.is_option());
            let roots: Vec<_> = roots.filter(|word| !word.is_option()).cloned().collect();
            self.add(List, &roots, Recursion::None, is_certain);
            if arguments.iter().any(|word| is_listed("-delete -fprint -fprintf -fls", &word.text)) {
                self.add(Write, &operands, Recursion::All, false);
                if roots.is_empty() {
                    self.add_current_directory(Write, Recursion::All);
                }
            } else if arguments
                .iter()
                .any(|word| is_listed("-exec -execdir -ok -okdir", &word.text))
            {
                self.add(Read, &roots, Recursion::All, false);
            }
        } else if program.is_program_in(READERS) {
            self.add_files(Read, &operands, Recursion::None, is_certain);
        } else if program.is_program_in(FILTERS) && !rewrites {
            self.add_files(Read, &operands, Recursion::None, false);
        } else if program.is_program_in(SEARCHERS) {
            let recursion = if !program.is_program_in("grep egrep fgrep") {
                if has_option("uUg", &["no-ignore", "unrestricted", "glob", "iglob"]) {
                    Recursion::All
                } else {
                    Recursion::Unignored
                }
            } else if has_option("rRd", &["rec", "der", "dir"]) {
                Recursion::All
            } else {
                Recursion::None
            };
            let files = &operands
                [usize::from(!has_option("ef", &["regexp", "file"])).min(operands.len())..];
            self.add_files(Read, files, recursion, false);
            // The pattern and the values of options are among the operands, so only a last word that
            // follows another operand is surely a path.
            let has_path = matches!(arguments.iter().rposition(|word| !word.is_option()),
                Some(index) if operands.len() > 1 && !arguments[index - 1].is_option() && arguments[index - 1].text.parse::<u32>().is_err()
                    && (operands.len() > 2 || !has_option("tgTe", &["type", "glob", "include", "exclude", "regexp"])));
            if !has_path && recursion != Recursion::None {
                self.add_current_directory(Read, recursion);
            }
        } else if program.is_program_in(WRITERS) {
            let recursion = if has_option("rR", &["r"]) { Recursion::All } else { Recursion::None };
            self.add_files(Write, &operands, recursion, is_certain);
        } else if program.is_program_in(COPIERS)
            && !has_option("t", &["t"])
            && let Some((target, sources)) = operands.split_last()
        {
            self.add_files(Read, sources, Recursion::All, false);
            if program.is_program_in("mv ln") {
                self.add_files(Write, sources, Recursion::All, false);
            }
            let copies = sources.iter().map(|source| {
                let name = source.text.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
                source.with_text(&format!("{}/{name}", target.text))
            });
            self.add(Write, &copies.collect::<Vec<_>>(), Recursion::All, false);
            self.add_files(Write, std::slice::from_ref(target), Recursion::None, false);
        } else if program.is_program_in("git") {
            self.add_git_invocation(words);
        } else if program.is_program_in(PROJECT_TOOLS) {
            self.add(Read, &operands, Recursion::None, false);
        } else if program.is_program_in(FORMATTERS) {
            self.add(Read, &operands, Recursion::None, false);
            if !has_option("l", &["check", "diff"]) || has_option("w", &["write", "fix"]) {
                self.add(Write, &operands, Recursion::Unignored, false);
            }
        } else {
            let recursion = if confidence == Confidence::Speculative {
                Recursion::None
            } else {
                Recursion::All
            };
            self.add(Read, &operands, recursion, false);
            if !program.is_program_in("diff") {
                self.add(Write, &operands, recursion, false);
                self.add(Write, &embedded, Recursion::None, false);
            }
            if program.is_program_in("patch unzip")
                || (program.is_program_in("tar")
                    && arguments.first().is_some_and(|mode| mode.text.contains('x')))
            {
                self.add_current_directory(Write, Recursion::All);
            }
        }
    }

    fn add_git_invocation(&mut self, words: &[ScannedWord]) {
        use AccessKind::{Read, Write};
        let Some(index) = find_subcommand_index(words) else { return };
        let (subcommand, arguments) = (words[index].text.as_str(), &words[index + 1..]);
        let has_argument = |list| arguments.iter().any(|word| is_listed(list, &word.text));
        let operands: Vec<_> = arguments.iter().filter(|word| !word.is_option()).cloned().collect();
        let has_pathspec = has_argument("--");
        let is_summary = has_argument(
            "--stat --numstat --shortstat --name-only --name-status --quiet -s --no-patch",
        ) && !has_argument("-p -u --patch");
        let prints_contents = match subcommand {
            "diff" | "show" | "grep" | "archive" | "format-patch" => !is_summary,
            "log" | "stash" => has_argument("-p --patch"),
            _ => false,
        };
        let rewrites_tree = is_listed("clean apply am", subcommand)
            || (subcommand == "reset" && has_argument("--hard"));
        let recursion = if subcommand == "clean" || has_argument("--no-index") {
            Recursion::All
        } else {
            Recursion::Unignored
        };
        if prints_contents {
            self.add(Read, &operands, recursion, false);
            if !has_pathspec {
                self.add_current_directory(Read, recursion);
            }
        } else if is_listed("add blame annotate cat-file hash-object mv", subcommand) {
            self.add(Read, &operands, Recursion::None, false);
        }
        if rewrites_tree && !has_pathspec {
            self.add_current_directory(Write, recursion);
        }
        if rewrites_tree || is_listed("checkout restore rm mv stash", subcommand) {
            self.add(Write, &operands, recursion, false);
        }
    }
}

/// The paths inside an argument such as `--file=PATH`, `-fPATH`, `if=PATH`, `@PATH` or `HEAD:PATH`.
fn list_embedded_paths(word: &ScannedWord) -> Vec<ScannedWord> {
    let text = word.text.as_str();
    if text.contains(char::is_whitespace)
        || text.starts_with("--exclude")
        || text.starts_with("--ignore")
    {
        return Vec::new();
    }
    let after_separator =
        text.match_indices(['=', '@', ':', '<']).take(4).map(|(index, _)| &text[index + 1..]);
    let after_letter = text.get(2..).filter(|_| word.is_option() && !text.starts_with("--"));
    let paths =
        after_separator.chain(after_letter).flat_map(|path| path.split([',', ':', ';']).next());
    paths.map(|path| word.with_text(path)).collect()
}

/// The files that a patch in a here-document names.
pub(super) fn list_patched_files(scan: &CommandScan) -> Vec<FileAccess> {
    let headers = scan
        .documents
        .iter()
        .flat_map(|document| document.lines())
        .filter(|line| line.starts_with("*** ") || line.starts_with("+++ "));
    let applies_patch = scan
        .commands
        .iter()
        .flat_map(|command| &command.words)
        .any(|word| is_listed("apply_patch patch apply", &word.text));
    let paths =
        headers.filter(|_| applies_patch).filter_map(|header| split_code_tokens(header).pop());
    paths
        .map(|path| FileAccess {
            kind: AccessKind::Write,
            path: ScannedWord::literal(path.strip_prefix("b/").unwrap_or(&path)),
            recursion: Recursion::None,
            is_certain: false,
        })
        .collect()
}
