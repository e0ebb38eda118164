//! `rg`, which by default skips hidden and ignored files.

use std::{path::Path, sync::OnceLock};

use ignore::types::{Types, TypesBuilder};

use super::{
    grep,
    ignore_files::IgnoreFiles,
    program::{Grammar, Program},
};

use crate::{
    paths::{FileKind, Pattern},
    screen::{
        call::{Call, Stream},
        failure::{Proof, require},
        filter::Filter,
        flags::{Flags, ParsedArgs, Style},
        scope::{Entry, Scope},
        walk::Search,
    },
};

#[rustfmt::skip]
pub(super) const RG: Program = Program {
    names: &["rg"],
    grammar: Grammar::Flags(
        Style::Mixed,
        Flags::switches(
            "-. -0 -a -b -c -F -h -H -i -I -l -n -N -o -p -P -q -s -S -u -U -v -w -x --byte-offset --case-sensitive --column \
             --count --count-matches --crlf --files --files-with-matches --files-without-match --fixed-strings --heading \
             --hidden --ignore-case --invert-match --json --line-buffered --line-number --line-regexp --max-columns-preview \
             --multiline --multiline-dotall --no-config --no-filename --no-heading --no-ignore --no-ignore-vcs \
             --no-line-number --no-messages --null --only-matching --passthru --pcre2 --pretty --quiet --smart-case --stats \
             --text --trim --type-list --unrestricted --vimgrep --with-filename --word-regexp",
        )
        .values(
            "-e -f -g -r -t -T --color --context-separator --engine --file --glob --iglob --regexp --replace --sort --sortr --type \
             --type-not",
        )
        .numbers(
            "-A -B -C -j -m -M --after-context --before-context --context --max-columns --max-count --max-depth \
             --max-filesize --threads",
        ),
        prove_ripgrep,
    ),
    accepts: &[
        "rg -n 'a|b' src -S", "rg x app", "rg --files", "rg --files -g '*.key' config", "rg -t rust x", "rg -g '*.{rs,md}' x",
        "rg x -g '!*.key' config", "rg x -g '!config' -g '!{odd,unhidden}/'", "cat README.md | rg x", "rg x links", "rg --version",
        "rg -uu x src", "rg x missing", "rg --files src | xargs wc", "rg --iglob '*.RS' x src",
 "rg x -g '*.key' -g '!**/config/**'",
    ],
    refuses: &[
        "rg x", "rg x config", "rg x .env", "rg --hidden x app", "rg -uu x app", "rg -u x app", "rg -g '*' x app",
        "rg -g .env x app", "rg x app/build", "rg x unhidden", "rg -L x links", "rg --pre sh x src", "rg -z x src",
        "rg --hostname-bin=sh x src", "rg --files ..", "rg -f .env src", "rg --ignore-file list.txt x app", "rg -t all x app",
        "rg -g '!*.key' -g '*.key' x config", "ls | rg x < /dev/null", "rg --type-add 'a:*' -ta x", "rg -g=.env x app",
        "rg x -g '!**/config/**' -g '*.key'", "ls | rg -f -", "rg --engine --pre=sh x src", "rg --engine -- x --pre=sh src",
        "rg --iglob '.ENV' x app", "rg --files config | xargs cat", "rg x config -g '!*.key{,x}'", "rg -f=.env src",
    ],
};

fn prove_ripgrep(call: &Call, parsed: &ParsedArgs) -> Proof<Stream> {
    // Before version 14, `rg` reads a flag where most other flags expect their value.
    for (flag, value) in &parsed.flags {
        let value = value.filter(|_| !matches!(*flag, "-e" | "--regexp")).unwrap_or_default();
        require(!value.starts_with('-'), value, "may be read as a flag")?;
    }
    let lists_names = parsed.has_any("--files --type-list");
    if lists_names && !call.context.needs_file_names {
        parsed.operands.iter().try_for_each(|root| call.prove_listable(&root.text).map(drop))?;
        return Ok(Stream::Text);
    }
    // `rg` drops the `=` of `-f=name`.
    for patterns in parsed.values("-f").filter_map(|value| value.strip_prefix('=')) {
        call.prove_readable(patterns)?;
    }
    let files = if lists_names { &parsed.operands } else { grep::get_file_operands(call, parsed)? };
    let is_piped = !matches!(call.context.input, Stream::Inherited) && !parsed.has_any("-f --file");
    if files.is_empty() && is_piped && !lists_names {
        return Ok(Stream::Text);
    }
    let prints_names = call.context.needs_file_names
        && parsed.has_any("-l --files")
        && parsed.has_only("--files -l -e -F -g -i -n -S -t -w --glob --type");
    let names = prints_names.then(Vec::new);
    let mut search = Search {
        scope: call.scope,
        follows_links: false,
        content_filter: (!lists_names).then(|| grep::get_content_filter(parsed)),
        names,
    };
    let options = Options::new(parsed);
    for root in files.iter().map(|file| file.text.as_str()).chain(files.is_empty().then_some("")) {
        let resolved = call.resolve_readable(root)?;
        let mut ignores = IgnoreFiles::default();
        if resolved.kind == FileKind::Directory {
            ignores = IgnoreFiles::load_ancestors(call.scope, &resolved.path)?;
        }
        search.prove_root(resolved, root, Selection { options: &options, ignores })?;
    }
    Ok(search.names.map_or(Stream::Text, Stream::Lines))
}

struct Options<'a> {
    hidden: bool,
    obeys_ignore_files: bool,
    globs: Vec<Glob>,
    type_names: Vec<&'a str>,
    /// Costly to build, and needed only for an entry that requires a check.
    types: OnceLock<Option<Types>>,
}

/// One `-g`, as patterns for the last part of a path.
enum Glob {
    Include(Vec<Pattern>),
    Exclude { patterns: Vec<Pattern>, target: Target },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    Anything,
    /// `name/`
    Directory,
    /// `**/name/**`. The directory is still entered, so a later glob can re-include its files.
    Contents,
}

impl Glob {
    fn new(text: &str) -> Self {
        // As a line of an ignore file, with that syntax's comments and trailing blanks.
        if text.starts_with(['=', '#']) || text.trim() != text || text.is_empty() {
            return Self::Include(vec![Pattern::new("*")]);
        }
        let Some(text) = text.strip_prefix('!') else {
            return Self::Include(
                grep::expand_alternatives(text)
                    .iter()
                    .map(|pattern| Pattern::for_name(pattern))
                    .collect(),
            );
        };
        let anywhere = text.strip_prefix("**/");
        let (text, target) = match anywhere.and_then(|rest| rest.strip_suffix("/**")) {
            Some(name) => (name, Target::Contents),
            None => {
                let text = anywhere.unwrap_or(text);
                text.strip_suffix('/')
                    .map_or((text, Target::Anything), |name| (name, Target::Directory))
            }
        };
        let patterns =
            grep::expand_alternatives(text).iter().map(|pattern| Pattern::new(pattern)).collect();
        Self::Exclude { patterns, target }
    }

    fn patterns(&self) -> &[Pattern] {
        let (Self::Include(patterns) | Self::Exclude { patterns, .. }) = self;
        patterns
    }
}

impl<'a> Options<'a> {
    fn new(parsed: &ParsedArgs<'a>) -> Self {
        let unrestricted =
            parsed.flags.iter().filter(|(flag, _)| matches!(*flag, "-u" | "--unrestricted"));
        Self {
            hidden: parsed.has_any("-. --hidden") || unrestricted.count() > 1,
            obeys_ignore_files: !parsed.has_any("-u --unrestricted --no-ignore --no-ignore-vcs"),
            // An `--iglob` comes after every `-g`, and is assumed to include every file.
            globs: parsed
                .values("-g --glob")
                .chain(parsed.values("--iglob").map(|_| "*"))
                .map(Glob::new)
                .collect(),
            type_names: parsed.values("-t --type").collect(),
            types: OnceLock::new(),
        }
    }

    /// Whether a file certainly has none of the requested types. Versions of `rg` differ on which
    /// hidden files are of the type `sh`, so only the types of programming languages count.
    fn is_of_another_type(&self, name: &str) -> bool {
        let known = ["c", "cpp", "go", "java", "js", "md", "py", "python", "ruby", "rust", "ts"];
        let types = self.types.get_or_init(|| {
            let mut builder = TypesBuilder::new();
            builder.add_defaults();
            for name in &self.type_names {
                known.contains(name).then(|| builder.select(name))?;
            }
            builder.build().ok()
        });
        types.as_ref().is_some_and(|types| types.matched(name, false).is_ignore())
    }
}

#[derive(Clone)]
struct Selection<'a> {
    options: &'a Options<'a>,
    ignores: IgnoreFiles,
}

impl Filter for Selection<'_> {
    fn enter_directory(&self, scope: &Scope, directory: &Path, entries: &[Entry]) -> Proof<Self> {
        Ok(Self {
            options: self.options,
            ignores: self.ignores.enter_directory(scope, directory, entries)?,
        })
    }

    /// Precedence: globs, then ignore files, then types. A match by any of them includes a hidden file.
    fn skips_entry(&self, entry: &Entry, path: &Path, _: &str) -> bool {
        let (options, name, is_directory) =
            (self.options, entry.name.as_str(), entry.kind.is_dir());
        if !is_directory && !entry.kind.is_file() {
            return true;
        }
        let mut has_include = false;
        for glob in options.globs.iter().rev() {
            match glob {
                Glob::Include(patterns)
                    if patterns.iter().any(|pattern| pattern.may_match(name)) =>
                {
                    return false;
                }
                Glob::Include(_) => has_include = true,
                Glob::Exclude { patterns, target } => {
                    let applies = match target {
                        Target::Anything => true,
                        Target::Directory => is_directory,
                        Target::Contents => is_directory && !has_include,
                    };
                    if applies && patterns.iter().any(|pattern| pattern.must_match(name)) {
                        return true;
                    }
                }
            }
        }
        if has_include && !is_directory {
            return true;
        }
        let is_reincluded = self.ignores.may_reinclude(name, is_directory);
        if !is_reincluded
            && options.obeys_ignore_files
            && self.ignores.must_ignore(path, is_directory)
        {
            return true;
        }
        if !is_directory && !options.type_names.is_empty() {
            return options.is_of_another_type(name);
        }
        name.starts_with('.') && !options.hidden && !is_reincluded
    }

    fn pattern_count(&self) -> usize {
        let globs = self.options.globs.iter().map(|glob| glob.patterns().len());
        globs.sum::<usize>() + self.ignores.pattern_count()
    }
}
