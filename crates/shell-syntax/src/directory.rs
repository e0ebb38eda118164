//! How a command may change the working directory of a shell that outlives it.

use std::path::{Component, Path, PathBuf};

use crate::{
    token::{Script, Token, split_simple_commands},
    word::{Word, WordChar, chars_to_string, expand_to_single_word},
};

/// Words after which the next word is still the command name.
const COMMAND_PREFIXES: [&str; 8] =
    ["!", "{", "time", "builtin", "command", "noglob", "nocorrect", "-"];
/// Commands that may change to a directory that their text does not name.
#[rustfmt::skip]
const OPAQUE_COMMANDS: [&str; 15] = [
    ".", "source", "eval", "popd", "alias", "trap", "function", "shopt", "setopt", "chdir", "z", "j",
    "repeat", "foreach", "emulate",
];

/// Removes `.` and `..` from `path` without consulting the file system, as `cd` and most file tools
/// do. A `..` with no preceding name is dropped.
pub fn normalize_lexically(path: &Path) -> PathBuf {
    let mut normalized = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                normalized.pop();
            }
            other => normalized.push(other),
        }
    }
    normalized
}

/// The operand of each `cd` and `pushd` in `command`, in order, or `None` if the shell could end in
/// any directory. Any of them may fail or be skipped.
pub fn find_cd_targets(command: &str) -> Option<Vec<PathBuf>> {
    let script = Script::tokenize(command);
    if script.lex_error.is_some() {
        return None;
    }
    let mut targets = Vec::new();
    // Substitutions run in subshells, so only the top-level commands matter.
    for words in split_simple_commands(&script.tokens) {
        let is_prefix = |word: &Word| {
            word.is_assignment()
                || word.to_literal().is_some_and(|text| {
                    text.starts_with('-') || COMMAND_PREFIXES.contains(&text.as_str())
                })
        };
        let (prefix, rest) = words.split_at(words.iter().take_while(|w| is_prefix(w)).count());
        let Some((name, arguments)) = rest.split_first() else { continue };
        let name = chars_to_string(&expand_to_single_word(name)?);
        if OPAQUE_COMMANDS.contains(&name.as_str()) {
            return None;
        }
        if matches!(name.as_str(), "cd" | "pushd") {
            if prefix.iter().any(|word| word.is_assignment()) {
                return None;
            }
            targets.push(parse_cd_operand(arguments)?);
        }
    }
    let is_unbounded = may_repeat_commands(&script.tokens)
        || script.words().any(|word| word.to_template().to_ascii_uppercase().contains("CDPATH"));
    (targets.is_empty() || !is_unbounded).then_some(targets)
}

/// Whether `tokens` contain a loop or a function definition.
fn may_repeat_commands(tokens: &[Token]) -> bool {
    tokens.iter().any(|token| matches!(token, Token::Keyword("do" | "for" | "while" | "until")))
        || tokens
            .windows(2)
            .any(|pair| matches!(pair, [Token::Operator("("), Token::Operator(")")]))
}

fn parse_cd_operand(arguments: &[&Word]) -> Option<PathBuf> {
    let [operand] = arguments else { return None };
    let chars = expand_to_single_word(operand)?;
    let is_special = |first: &WordChar| matches!(first.value, '-' | '+') || first.is('=');
    let is_literal = !chars.first().is_some_and(is_special) && !chars.iter().any(|c| c.is('~'));
    is_literal.then(|| chars_to_string(&chars).into())
}

/// Whether a zero exit status of `command` proves that it first changed to an absolute path, in the
/// calling shell: `cd /path`, optionally followed by `&&` and more pipelines.
pub fn is_absolute_cd_chain(command: &str) -> bool {
    let script = Script::tokenize(command);
    let [Token::Word(name), Token::Word(target), rest @ ..] = script.tokens.as_slice() else {
        return false;
    };
    let preserves_failure = |token: &Token| match token {
        Token::Operator(operator) => matches!(*operator, "&&" | "|"),
        Token::Word(word) => {
            !matches!(word.to_literal().as_deref(), Some("exit" | "exec" | "return"))
        }
        Token::Redirect(_) => true,
        Token::Keyword(_) => false,
    };
    script.lex_error.is_none()
        && name.as_unquoted() == Some("cd")
        && parse_cd_operand(&[target]).is_some_and(|path| path.has_root())
        && matches!(rest.first(), None | Some(Token::Operator("&&")))
        && rest.iter().all(preserves_failure)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literal_cd_targets_are_found() {
        for (command, expected) in [
            ("echo cd /etc; ls $(cd /tmp; pwd)", &[][..]),
            ("cd sub && c\\d 'a;b' 2>/dev/null", &["sub", "a;b"]),
            ("if true; then builtin cd /etc; fi", &["/etc"]),
            (">/dev/null time { pushd ..; }", &[".."]),
            ("case a in a) cd x;; esac", &["x"]),
            ("cd sub && python -c 'f(); g({})'", &["sub"]),
            ("git commit -m \"$(cat <<'EOF'\nIt's (done)\nsource\nEOF\n)\"", &[]),
            ("for f in a; do [ -f $f ]; done # cd x", &[]),
        ] {
            let expected = expected.iter().map(PathBuf::from).collect();
            assert_eq!(find_cd_targets(command), Some(expected), "{command}");
        }
    }

    #[test]
    #[rustfmt::skip]
    fn other_directory_changes_are_unknown() {
        for command in [
            "cd", "cd -", "cd ~", "cd $X", "cd s*", "cd a b", "cd {a,b}", "popd", ". ./env.sh", "'eval' x", "$GO /etc", "c? /etc",
            "for i in 1 2; do cd ..; done", "up() { cd ..; }; up; up", "HOME=/ cd x", "export CDPATH=/; cd etc", "{cd,/etc}",
            "cat <<E\n'\nE\neval x", "`which cd` /etc", "echo '; $GO", "c\\\nd", "repeat 3 cd ..",
        ] {
            assert_eq!(find_cd_targets(command), None, "{command}");
        }
    }

    #[test]
    fn only_an_and_chain_proves_an_absolute_cd() {
        assert!(is_absolute_cd_chain("cd /w"));
        assert!(is_absolute_cd_chain("cd '/w/a b' && make 'a;b' 2>&1 | tail"));
        for command in [
            "cd w",
            "cd /w; ls",
            "cd /w && make &",
            "cd /w || true",
            "cd /w | cat",
            "cd /w && exit",
        ] {
            assert!(!is_absolute_cd_chain(command), "{command}");
        }
    }

    #[test]
    fn normalization_stops_at_the_root() {
        assert_eq!(normalize_lexically(Path::new("/a/./b/../../../c/")), Path::new("/c"));
    }
}
