//! `grep`, in its GNU and BSD forms.

use crate::screen::content::{ContentFilter, Extent};
use std::path::Path;

use shell_syntax::{WordChar, chars_to_string, expand_braces};

use super::program::{Grammar, Program};
use crate::{
    paths::Pattern,
    screen::{
        argument::Arg,
        call::{Call, Stream},
        failure::Proof,
        filter::Filter,
        flags::{Flags, ParsedArgs, Style},
        scope::Entry,
        walk::Search,
    },
};

#[rustfmt::skip]
pub(super) const GREP: Program = Program {
    names: &["grep", "egrep", "fgrep"],
    // `-z` and `-Z` are left out, since BSD's `grep` decompresses with them.
    grammar: Grammar::Flags(
        Style::Mixed,
        Flags::switches(
            "-NUM -a -b -c -E -F -G -h -H -i -I -l -L -n -o -P -q -r -R -s -v -w -x --basic-regexp --byte-offset --count \
             --dereference-recursive --extended-regexp --files-with-matches --files-without-match --fixed-strings \
             --ignore-case --invert-match --line-buffered --line-number --line-regexp --no-filename --no-group-separator \
             --no-messages --null --only-matching --perl-regexp --quiet --recursive --silent --text --with-filename \
             --word-regexp",
        )
        .values("-e -f --binary-files --exclude --exclude-dir --file --include --regexp")
        .numbers("-A -B -C -m --after-context --before-context --max-count")
        .optional("--color --colour")
        .attached("--context"),
        prove_grep,
    ),
    accepts: &[
        "grep -n 'a\\|b' README.md missing.py", "grep -rn TODO src docs", "grep -A5 -e .env -e -x README.md",
        "grep -r x . --include='*.rs'", "grep -r --include=*.{rs,md} x", "grep -r x links", "ls | grep -v .env",
        "grep -r x config --exclude='*.key' --exclude=.env.production", "grep -rf list.txt src",
    ],
    refuses: &[
        "grep x .env", "grep -r x", "grep -r x config", "ls | grep -r x", "grep -R x links", "grep -f .env README.md",
        "grep -e x .env", "grep -d recurse x .", "grep --recur x .", "grep -r x . --include='*.k?y'",
        "grep -r --exclude='*.md' --include='*.rs' x .", "grep -r x config --include='*conf*'", "grep -C x .env",
        "grep -r --context 2 TOKEN",
        "grep -r x config --exclude='*' --include='*.key'", "grep -r x src --exclude-from=.env", "grep src/* README.md",
    ],
};

/// Flags that choose what is searched and what matches, and do not change how a result is printed.
const SELECTION_FLAGS: &str = "-e -E -F -i -I -r -s -v -w -x --exclude --exclude-dir --include";

/// The operands that are files, for `grep` and `rg`: the first is the pattern unless a flag gives one.
pub(super) fn get_file_operands<'a>(call: &Call, parsed: &'a ParsedArgs) -> Proof<&'a [&'a Arg]> {
    parsed.values("-f --file").try_for_each(|patterns| call.prove_readable(patterns))?;
    if parsed.has_any("-e -f --file --regexp") {
        Ok(&parsed.operands)
    } else {
        Ok(parsed.split_first_operand()?.1)
    }
}

/// Which files `grep`, `rg` or `git grep` prints from.
pub(super) fn get_content_filter(parsed: &ParsedArgs) -> ContentFilter {
    let skips_binary = !parsed.has_any("-a -u --binary-files --text --unrestricted");
    let first_operand = parsed.operands.first().filter(|_| !parsed.has_any("-e --regexp"));
    let patterns = parsed.values("-e --regexp").chain(first_operand.map(|arg| arg.text.as_str()));
    // `rg` drops the `=` of `-e=pattern`.
    let patterns = patterns.map(|pattern| pattern.strip_prefix('=').unwrap_or(pattern));
    let may_print_any = parsed.has_any("-f -v --file --invert-match --not --passthru");
    ContentFilter::for_patterns(patterns.filter(|_| !may_print_any), skips_binary)
}

fn prove_grep(call: &Call, parsed: &ParsedArgs) -> Proof<Stream> {
    // `egrep` and `fgrep` are scripts that run `grep` through PATH.
    if call.name != "grep" {
        call.prover.prove_standard_program("grep", call.context.directory)?;
    }
    let files = get_file_operands(call, parsed)?;
    let follows_links = parsed.has_any("-R --dereference-recursive");
    if !follows_links && !parsed.has_any("-r --recursive") {
        call.prove_files_readable(files.iter().copied(), Extent::All)?;
        let is_line_filter = files.is_empty() && parsed.has_only(SELECTION_FLAGS);
        return Ok(if is_line_filter { call.get_filtered_input() } else { Stream::Text });
    }
    let prints_names = call.context.needs_file_names
        && parsed.has_any("-l")
        && parsed.has_only(&format!("-l -n {SELECTION_FLAGS}"))
        && !files.is_empty();
    let mut search = Search {
        scope: call.scope,
        follows_links,
        content_filter: Some(get_content_filter(parsed)),
        names: prints_names.then(Vec::new),
    };
    let selection = Selection::new(parsed);
    for root in files.iter().map(|file| file.text.as_str()).chain(files.is_empty().then_some(".")) {
        search.prove_root(call.resolve_readable(root)?, root, &selection)?;
    }
    Ok(search.names.map_or(Stream::Text, Stream::Lines))
}

/// The alternatives of a glob such as `*.{rs,md}`, or the glob itself if programs may expand it differently.
pub(super) fn expand_alternatives(glob: &str) -> Vec<String> {
    let chars: Vec<_> = WordChar::from_text(glob, true).collect();
    let is_plain_list = !glob.contains(['[', '\\'])
        && !["..", "{,", ",,", ",}"].iter().any(|special| glob.contains(special));
    let words = expand_braces(&chars).filter(|_| is_plain_list).unwrap_or(vec![chars]);
    words.iter().map(|word| chars_to_string(word)).collect()
}

/// `--include`, `--exclude` and `--exclude-dir`.
struct Selection {
    /// Patterns for files, in order, each with whether it includes.
    files: Vec<(Pattern, bool)>,
    directories: Vec<Pattern>,
}

impl Selection {
    fn new(parsed: &ParsedArgs) -> Self {
        let files = parsed.flags.iter().flat_map(|(flag, value)| match (*flag, value) {
            // Braces are literal to GNU `grep`, and a list to `ugrep`.
            ("--include", Some(text)) => {
                let literal = Pattern::with_quoting(text.chars().map(|c| (c, c != '{')));
                let alternatives =
                    expand_alternatives(text).into_iter().map(|text| Pattern::new(&text));
                alternatives.chain([literal]).map(|pattern| (pattern, true)).collect()
            }
            ("--exclude", Some(text)) => vec![(Pattern::new(text), false)],
            _ => Vec::new(),
        });
        let directories = parsed.values("--exclude-dir").map(Pattern::new);
        Self { files: files.collect(), directories: directories.collect() }
    }
}

impl Filter for &Selection {
    fn skips_entry(&self, entry: &Entry, _: &Path, display_path: &str) -> bool {
        if entry.kind.is_dir() {
            return self.directories.iter().any(|pattern| pattern.must_match(&entry.name));
        }
        // The last pattern that matches decides. BSD's `grep` tries the whole path as well.
        let decisive = self.files.iter().rfind(|(pattern, includes)| match includes {
            true => pattern.may_match(&entry.name) || pattern.may_match(display_path),
            false => pattern.must_match(&entry.name),
        });
        match decisive {
            Some((_, includes)) => !includes,
            None => self.files.first().is_some_and(|(_, includes)| *includes),
        }
    }

    fn pattern_count(&self) -> usize {
        self.files.len() + self.directories.len()
    }
}
