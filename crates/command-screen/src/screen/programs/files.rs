//! Programs whose operands are files to read or to list.

use super::program::{Grammar, Program};
use crate::screen::content::{ContentFilter, Extent};
use crate::screen::{
    argument::Arg,
    call::{Call, Stream},
    failure::{Proof, ProofFailure, require},
    filter::AllFiles,
    flags::{Flags, ParsedArgs, Style, is_digits},
    walk::Search,
};

const fn define_reader(flags: Flags) -> Grammar {
    Grammar::Flags(Style::Mixed, flags, prove_reader)
}

/// A program that prints only a count, a checksum or a type for each file.
const fn define_summarizer(flags: Flags) -> Grammar {
    Grammar::Flags(Style::Mixed, flags, |call, parsed| {
        prove_operands(call, parsed, Extent::Nothing)
    })
}

const fn define_lister(flags: Flags) -> Grammar {
    Grammar::Flags(Style::Mixed, flags, prove_lister)
}

#[rustfmt::skip]
pub(super) const PROGRAMS: &[Program] = &[
    Program {
        names: &["cat"],
        grammar: define_reader(Flags::switches("-A -b -e -E -n -s -t -T -u -v --number --show-all --squeeze-blank")),
        accepts: &["cat README.md src/*.rs", "cat -An -- missing.txt", "cat - /dev/null", "cat .env.example"],
        refuses: &["cat .env", "cat to-secret", "cat to-outside/notes.txt", "cat pipe", "cat twin", "cat .git/config"],
    },
    Program {
        names: &["ls"],
        grammar: define_lister(
            Flags::switches(
                "-1 -a -A -b -B -c -C -d -f -F -g -G -h -i -k -l -m -n -o -p -q -Q -r -R -s -S -t -u -U -v -x -X --all \
                 --almost-all --classify --directory --full-time --group-directories-first --human-readable --inode \
                 --recursive --reverse --size",
            )
            .optional("--color")
            .attached("--sort --time --time-style --ignore --hide --format --block-size"),
        ),
        accepts: &["ls", "ls -laR", "ls -l .env config", "ls --color=never src -t", "ls -d s*/"],
        refuses: &["ls ..", "ls /", "ls to-outside", "ls -RL", "ls --dereference", "ls ~", "ls --hide -- -RL", "ls --sort -- -RL"],
    },
    Program {
        names: &["head", "tail"],
        grammar: Grammar::Flags(
            Style::Mixed,
            Flags::switches("-NUM -q -v --quiet --verbose").numbers("-n -c --lines --bytes"),
            |call, parsed| prove_line_selector(call, parsed, "-NUM -n --lines", get_printed_extent(call, parsed)),
        ),
        accepts: &["head -20 README.md", "tail -n +5 README.md", "head -c1K README.md", "head -n -2 src/*.rs"],
        refuses: &["tail -f README.md", "head -n1 .env", "head README.md -n .env", "tail -5f README.md", "tail +1f README.md"],
    },
    Program {
        names: &["nl"],
        grammar: define_reader(Flags::switches("-p").values("-b -n -s --body-numbering").numbers("-i -v -w")),
        accepts: &["nl -ba src/main.rs", "nl -w 3 -s ': ' README.md"],
        refuses: &["nl -ba .env", "nl README.md -s .env"],
    },
    Program {
        names: &["wc"],
        grammar: define_summarizer(Flags::switches("-c -l -L -m -w --bytes --chars --lines --max-line-length --words")),
        accepts: &["wc -l src/*.rs", "wc -l < README.md"],
        refuses: &["wc --files0-from=list.txt", "wc --files0 list.txt", "wc -c .env"],
    },
    Program {
        names: &["sort"],
        grammar: Grammar::Flags(
            Style::Mixed,
            Flags::switches(
                "-b -d -f -g -h -M -n -r -s -u -V --human-numeric-sort --ignore-case --numeric-sort --reverse --stable \
                 --unique --version-sort",
            )
            .values("-k -t --key --field-separator"),
            |call, parsed| prove_line_selector(call, parsed, "-f -n -r -u -V", Extent::All),
        ),
        accepts: &["sort -rn README.md", "ls | sort -t: -k2,2n -u"],
        refuses: &["sort -ro out README.md", "sort --out=x", "sort --compress-program=sh", "sort -T . README.md"],
    },
    Program {
        names: &["uniq"],
        grammar: Grammar::Flags(
            Style::Mixed,
            Flags::switches("-c -d -i -u --count --ignore-case --repeated --unique").numbers("-f -s -w"),
            prove_single_input,
        ),
        accepts: &["uniq -c README.md", "ls | uniq"],
        refuses: &["uniq README.md out", "uniq - out", "uniq src/*.rs", "uniq README.md -c", "uniq -- a b"],
    },
    Program {
        names: &["xxd"],
        grammar: Grammar::Flags(Style::Separate, Flags::switches("-b -p -u").numbers("-c -g -l -s"), prove_single_input),
        accepts: &["xxd -l 64 README.md", "ls | xxd -p"],
        refuses: &["xxd README.md out", "xxd -r README.md", "xxd -pl 16 README.md"],
    },
    Program {
        names: &["cut"],
        grammar: define_reader(
            Flags::switches("-s --complement --only-delimited")
                .values("-b -c -d -f --bytes --characters --delimiter --fields --output-delimiter"),
        ),
        accepts: &["cut -d: -f1 README.md", "ls | cut -c 1-80"],
        refuses: &["cut -d= -f2 .env"],
    },
    Program {
        names: &["tac", "rev", "cksum"],
        grammar: define_reader(Flags::NONE),
        accepts: &["tac README.md | rev"],
        refuses: &["tac .env", "cksum -c list.txt"],
    },
    Program {
        names: &["md5sum", "sha1sum", "sha256sum", "sha512sum", "shasum"],
        grammar: define_summarizer(Flags::switches("-b --tag").numbers("-a")),
        accepts: &["sha256sum src/*.rs", "shasum -a 256 README.md"],
        refuses: &["sha256sum -c list.txt", "md5sum .env"],
    },
    Program {
        names: &["od"],
        grammar: define_reader(Flags::switches("-a -b -c -d -o -v -x").values("-A -t").numbers("-j -N")),
        accepts: &["od -An -tx1 -N 16 README.md"],
        refuses: &["od -c .env"],
    },
    Program {
        names: &["hexdump"],
        grammar: define_reader(Flags::switches("-b -c -C -d -o -v -x").numbers("-n -s")),
        accepts: &["hexdump -C -n 32 README.md"],
        refuses: &["hexdump -f .env README.md"],
    },
    Program {
        names: &["base64"],
        grammar: Grammar::Flags(Style::Mixed, Flags::switches("-d --decode").numbers("-w"), prove_single_input),
        accepts: &["base64 -w0 README.md"],
        refuses: &["base64 -o out README.md", "base64 .env"],
    },
    Program {
        names: &["paste"],
        grammar: define_reader(Flags::switches("-s").values("-d")),
        accepts: &["ls | paste -sd, -"],
        refuses: &["paste README.md .env"],
    },
    Program {
        names: &["column"],
        grammar: define_reader(Flags::switches("-t -x").values("-s").numbers("-c")),
        accepts: &["column -t -s, README.md"],
        refuses: &["column .env"],
    },
    Program {
        names: &["fold", "expand"],
        grammar: define_reader(Flags::switches("-s").numbers("-t -w")),
        accepts: &["fold -sw 80 README.md", "expand -t4 README.md"],
        refuses: &["fold .env"],
    },
    Program {
        names: &["comm"],
        grammar: define_reader(Flags::switches("-1 -2 -3")),
        accepts: &["comm -12 README.md list.txt"],
        refuses: &["comm README.md .env"],
    },
    Program {
        names: &["cmp"],
        grammar: define_reader(Flags::switches("-b -l -s --quiet --silent")),
        accepts: &["cmp -s README.md list.txt"],
        refuses: &["cmp -l /dev/zero README.md", "cmp -l README.md .env"],
    },
    Program {
        names: &["file"],
        grammar: define_summarizer(Flags::switches("-b -h -i -I -L --brief --mime --mime-encoding --mime-type")),
        accepts: &["file src/*", "file -b --mime-type README.md"],
        refuses: &["file -C -m README.md", "file -f list.txt", "file -z README.md"],
    },
    Program {
        names: &["diff"],
        grammar: Grammar::Flags(
            Style::Mixed,
            Flags::switches(
                "-a -b -B -c -i -N -p -q -r -s -u -w -y --brief --ignore-all-space --ignore-blank-lines --new-file \
                 --recursive --side-by-side --strip-trailing-cr --suppress-common-lines",
            )
            .values("-x --exclude --label")
            .numbers("-C -U -W")
            .optional("--color --unified"),
            prove_diff,
        ),
        accepts: &["diff -u README.md list.txt", "diff -rq src docs"],
        refuses: &["diff -rN src config", "diff links src", "diff --from-file=.env README.md", "diff -l a b"],
    },
    Program {
        names: &["stat"],
        // BSD's `-f` takes a format, which is then checked as one more name.
        grammar: define_lister(Flags::switches("-f -L -t").values("-c --format --printf")),
        accepts: &["stat -c '%s %n' README.md .env", "stat -f %z README.md"],
        refuses: &["stat /etc/passwd", "stat -L to-outside"],
    },
    Program {
        names: &["du"],
        grammar: define_lister(
            Flags::switches("-a -b -c -h -k -m -s -x --apparent-size --human-readable --summarize --total")
                .values("--exclude")
                .numbers("-d --max-depth"),
        ),
        accepts: &["du -sh src docs", "du -h --max-depth=1"],
        refuses: &["du -L", "du --files0-from=list.txt", "du -X .env", "du /"],
    },
    Program {
        names: &["tree"],
        grammar: Grammar::Flags(
            Style::Separate,
            Flags::switches("-a -C -d -D -f -F -h -i -n -p -s --dirsfirst --du --noreport --prune")
                .values("-I -P --charset")
                .numbers("-L --filelimit"),
            prove_lister,
        ),
        accepts: &["tree -a -L 2 -I 'target|.git' src"],
        refuses: &["tree -o out", "tree -Io x out", "tree -l", "tree -R -L 1", "tree --fromfile .env", "tree ..", "tree --gitignore .env"],
    },
    Program {
        names: &["realpath", "readlink"],
        grammar: define_lister(Flags::switches("-e -f -m -n -q")),
        accepts: &["realpath src/../README.md", "readlink -f to-secret"],
        refuses: &["readlink /proc/self/cwd", "realpath --relative-to=/etc ."],
    },
];

fn prove_reader(call: &Call, parsed: &ParsedArgs) -> Proof<Stream> {
    prove_operands(call, parsed, Extent::All)
}

fn prove_operands(call: &Call, parsed: &ParsedArgs, extent: Extent) -> Proof<Stream> {
    // `tail`, `sort`, `uniq` and `od` still accept the obsolete options `+1f` and the like.
    if let Some(option) = parsed.operands.iter().find(|operand| operand.text.starts_with('+')) {
        return Err(ProofFailure::at(&option.text, "may be read as a flag"));
    }
    call.prove_files_readable(parsed.tail, extent)?;
    Ok(Stream::Text)
}

/// How much of each file `head` or `tail` prints.
fn get_printed_extent(call: &Call, parsed: &ParsedArgs) -> Extent {
    let counts: Vec<_> =
        parsed.flags.iter().filter_map(|(flag, value)| Some((*flag, (*value)?))).collect();
    let (flag, count) = match counts[..] {
        [] => ("-n", 10),
        // BSD programs take a flag after an operand for a file.
        [(flag, count)] if is_digits(count) && parsed.tail.len() == parsed.operands.len() => {
            (flag, count.parse().unwrap_or(u32::MAX))
        }
        _ => return Extent::All,
    };
    match (call.name == "head", matches!(flag, "-c" | "--bytes")) {
        (true, false) => Extent::FirstLines(count as usize),
        (false, false) => Extent::LastLines(count as usize),
        (true, true) => Extent::FirstBytes(count.into()),
        (false, true) => Extent::LastBytes(count.into()),
    }
}

fn prove_lister(call: &Call, parsed: &ParsedArgs) -> Proof<Stream> {
    parsed.tail.iter().try_for_each(|name| call.prove_listable(&name.text).map(drop))?;
    Ok(Stream::Text)
}

/// A reader that prints whole lines of its input as long as it has no flags but `line_flags`.
fn prove_line_selector(
    call: &Call,
    parsed: &ParsedArgs,
    line_flags: &str,
    extent: Extent,
) -> Proof<Stream> {
    prove_operands(call, parsed, extent)?;
    Ok(if parsed.tail.is_empty() && parsed.has_only(line_flags) {
        call.get_filtered_input()
    } else {
        Stream::Text
    })
}

/// A reader whose second operand would be a file to write.
fn prove_single_input(call: &Call, parsed: &ParsedArgs) -> Proof<Stream> {
    if let Some(second) = parsed.tail.get(1) {
        return Err(ProofFailure::at(&second.text, "could be taken for a file to write"));
    }
    parsed.tail.first().map(Arg::require_exact).transpose()?;
    prove_reader(call, parsed)
}

/// `diff` reads the files in a directory even without `-r`, and follows links.
fn prove_diff(call: &Call, parsed: &ParsedArgs) -> Proof<Stream> {
    let mut search = Search::of_text_files(call.scope, true);
    if parsed.has_any("-a") {
        search.content_filter = Some(ContentFilter::default());
    }
    for file in parsed.operands.iter().filter(|file| file.text != "/dev/null") {
        require(!file.text.is_empty(), &file.text, "is not a file name")?;
        search.prove_root(call.resolve_readable(&file.text)?, &file.text, AllFiles)?;
    }
    Ok(Stream::Text)
}
