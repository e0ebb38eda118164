//! Reads git's configuration files, and finds the settings that make a read run or fetch something.

use std::{
    iter::Peekable,
    path::{Path, PathBuf},
    str::Chars,
};

use crate::{
    paths::is_git_config,
    screen::{
        content::{Extent, scan_named_file},
        failure::{Proof, ProofFailure},
        flags::list_contains,
        scope::Scope,
    },
};

const MAX_BYTES: u64 = 1024 * 1024;
/// As in git itself.
const MAX_INCLUDE_DEPTH: usize = 10;

/// Which parts of a repository a command accesses. More configuration applies at each level.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::screen) enum RepositoryAccess {
    /// References, commits and the names in trees.
    History,
    /// Compares the working tree with the index, through filters and into submodules.
    Worktree,
    /// Compares contents, through diff drivers, and prints only names and counts.
    Summary,
    /// Prints the contents of files.
    Contents,
}

/// One `key = value`. The section and key are in lower case.
#[derive(Debug, PartialEq, Eq)]
pub(in crate::screen) struct Setting {
    pub section: String,
    pub subsection: String,
    pub key: String,
    pub value: String,
}

/// Every setting in some files and in all that they include, whatever the include's condition.
#[derive(Default)]
pub(in crate::screen) struct Config {
    pub settings: Vec<Setting>,
    /// The included files, whether or not they exist.
    pub included: Vec<PathBuf>,
}

impl Config {
    /// The system's and the user's configuration.
    pub fn load_user(scope: &Scope) -> Proof<Self> {
        let mut config = Self::default();
        scope.surroundings.git_config.iter().try_for_each(|file| config.load(scope, file))?;
        Ok(config)
    }

    pub fn load(&mut self, scope: &Scope, file: &Path) -> Proof {
        self.load_at_depth(scope, file, 0)
    }

    fn load_at_depth(&mut self, scope: &Scope, file: &Path, depth: usize) -> Proof {
        let Some(bytes) = scope.read_control_file(file, MAX_BYTES)? else { return Ok(()) };
        let settings = str::from_utf8(&bytes)
            .ok()
            .and_then(parse_config)
            .filter(|_| depth <= MAX_INCLUDE_DEPTH);
        let read_failure =
            || scope.fail_at(file, "is git configuration that the screen cannot read");
        for setting in settings.ok_or_else(read_failure)? {
            scope.charge_steps(1)?;
            if list_contains("include includeif", &setting.section) && setting.key == "path" {
                let included = setting.resolve_path(scope, file.parent().unwrap_or(file))?;
                self.load_at_depth(scope, &included, depth + 1)?;
                self.included.push(included);
            }
            self.settings.push(setting);
        }
        Ok(())
    }

    pub fn get_all(&self, section: &str, key: &str) -> impl Iterator<Item = &Setting> {
        self.settings.iter().filter(move |setting| setting.section == section && setting.key == key)
    }
}

impl Setting {
    pub fn to_failure(&self, reason: &str) -> ProofFailure {
        let parts = [&self.section, &self.subsection, &self.key];
        let name: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).cloned().collect();
        ProofFailure::at(&name.join("."), format_args!("in git's configuration {reason}"))
    }

    /// The value as a path from the directory `base`.
    pub fn resolve_path(&self, scope: &Scope, base: &Path) -> Proof<PathBuf> {
        match (self.value.strip_prefix("~/"), &scope.surroundings.home) {
            (Some(rest), Some(home)) => Ok(home.join(rest.trim_start_matches('/'))),
            // Older versions of git turn a tab into a space.
            _ if self.value.starts_with(['~', '%', ':']) || self.value.contains('\t') => {
                Err(self.to_failure("is a path that is not known"))
            }
            _ => Ok(base.join(&self.value)),
        }
    }

    /// Whether a command of this `access` might run a program or use the network because of this
    /// setting. In the sections that such commands consult most, a key must be known to be harmless.
    pub fn may_run_program(&self, access: RepositoryAccess) -> bool {
        let is_off = list_contains("false no off 0", &self.value.to_ascii_lowercase());
        match (self.section.as_str(), self.key.as_str()) {
            ("core", "pager") | ("pager", _) => {
                !(is_off || self.value == "cat" || self.value.is_empty())
            }
            ("core", "fsmonitor" | "bare") | ("log", "showsignature") | ("remote", "promisor") => {
                !is_off
            }
            ("core", key) => !list_contains(SAFE_CORE_KEYS, key) && !self.names_a_file(),
            ("extensions", key) => {
                !list_contains("objectformat refstorage relativeworktrees worktreeconfig", key)
            }
            ("remote", "partialclonefilter") | ("hook", _) | ("gpg", "program") => true,
            ("format" | "pretty", _) | ("branch" | "tag", "sort") => checks_signatures(&self.value),
            // What `git lfs install` writes. The program is the user's own, found through PATH.
            ("filter", _) if self.subsection == "lfs" && is_lfs(&self.value) => false,
            ("filter", key) => access >= RepositoryAccess::Worktree && key != "required",
            ("diff", key) => {
                access >= RepositoryAccess::Summary
                    && !list_contains(SAFE_DIFF_KEYS, key)
                    && !self.names_a_file()
            }
            ("log", "diffmerges") | ("grep", "fallbacktonoindex") => {
                access >= RepositoryAccess::Summary
            }
            // A submodule's `diff` settings apply when `git status` asks it for a summary.
            ("status", "submodulesummary") => access >= RepositoryAccess::Worktree && !is_off,
            _ => false,
        }
    }

    /// Whether git reads the file that the value names, and may quote it.
    pub fn names_a_file(&self) -> bool {
        matches!(
            (self.section.as_str(), self.key.as_str()),
            ("core", "attributesfile" | "excludesfile")
                | ("blame", "ignorerevsfile")
                | ("diff", "orderfile")
                | ("mailmap", "file")
        )
    }

    /// Whether the file that the value names, relative to `root`, may be printed.
    pub fn names_public_file(&self, scope: &Scope, root: &Path) -> Proof<bool> {
        let file = scope.resolve_readable(root, self.resolve_path(scope, root)?);
        Ok(file.and_then(|file| scan_named_file(scope, &file, Extent::All)).is_ok())
    }

    pub fn is_credential(&self) -> bool {
        let has_password = |text: &str| {
            // A proxy may be written `user:password@host`, with no scheme.
            let Some((scheme, rest)) = text.split_once("://") else {
                return text.split_once('@').is_some_and(|(user, _)| user.contains(':'));
            };

            let host = rest.split('/').next().unwrap_or(rest);
            let has_user = host.contains('@')
                && (scheme != "ssh"
                    || host.split('@').next().is_some_and(|user| user.contains(':')));
            has_user || rest.contains('?')
        };
        has_password(&self.value)
            || has_password(&self.subsection)
            || secret_detector::contains_secret(self.value.as_bytes())
            || (self.section == "credential" && self.value.starts_with('!'))
            || ["extraheader", "token", "pass", "secret", "apikey"]
                .iter()
                .any(|word| self.key.contains(word))
    }
}

/// `worktree` and `hookspath` are checked where the repository is opened. Editors and transports are
/// never started by a command that reads.
const SAFE_CORE_KEYS: &str = "abbrev askpass autocrlf checkstat commentchar commitgraph compression editor eol filemode \
    fscache fsync hidedotfiles hookspath ignorecase logallrefupdates longpaths multipackindex precomposeunicode preloadindex \
    protecthfs protectntfs quotepath repositoryformatversion safecrlf sharedrepository sparsecheckout sparsecheckoutcone \
    sshcommand symlinks trustctime untrackedcache whitespace worktree";
const SAFE_DIFF_KEYS: &str = "algorithm binary colormoved colormovedws context funcname guitool ignoresubmodules \
    indentheuristic mnemonicprefix noprefix renamelimit renames tool wordregex wserrorhighlight xfuncname";

fn is_lfs(command: &str) -> bool {
    matches!(command, "git-lfs clean -- %f" | "git-lfs smudge -- %f" | "git-lfs filter-process")
}

/// Whether a format or a sort key makes git run `gpg`, or whatever is configured instead.
pub(in crate::screen) fn checks_signatures(format: &str) -> bool {
    format.split('%').skip(1).any(|rest| rest.trim_start_matches(['+', '-', ' ']).starts_with('G'))
        || format.contains("signature")
}

/// Whether the resolved `file` is a repository's configuration, with no password or token in it.
pub(in crate::screen) fn is_credential_free_config(scope: &Scope, file: &Path) -> Proof<bool> {
    if !is_git_config(file) || scope.roots.is_secret(&file.with_file_name("HEAD")) {
        return Ok(false);
    }
    let mut config = Config::default();
    config.load(scope, file)?;
    Ok(!config.settings.iter().any(Setting::is_credential))
}

/// Parses a file as git does, or returns `None` for anything that git might read differently.
fn parse_config(text: &str) -> Option<Vec<Setting>> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    (!text.contains(|c: char| c.is_ascii_control() && !matches!(c, '\n' | '\t'))).then_some(())?;
    let mut chars = text.chars().peekable();
    let mut header = None;
    let mut settings = Vec::new();
    while let Some(&first) = chars.peek() {
        match first {
            ' ' | '\t' | '\n' => drop(chars.next()),
            '#' | ';' => drop(chars.find(|c| *c == '\n')),
            '[' => header = Some(parse_section(&mut chars)?),
            _ => {
                let key = parse_name(&mut chars, "-")?;
                while chars.next_if(|c| matches!(c, ' ' | '\t')).is_some() {}
                let value = match chars.next() {
                    None | Some('\n') => "true".to_owned(),
                    Some('=') => parse_value(&mut chars)?,
                    Some(_) => return None,
                };
                let (section, subsection) = header.clone()?;
                settings.push(Setting { section, subsection, key, value });
            }
        }
    }
    Some(settings)
}

fn parse_name(chars: &mut Peekable<Chars>, extra_chars: &str) -> Option<String> {
    let next = || chars.next_if(|c| c.is_ascii_alphanumeric() || extra_chars.contains(*c));
    let name: String = std::iter::from_fn(next).map(|c| c.to_ascii_lowercase()).collect();
    (!name.is_empty()).then_some(name)
}

/// `[section]`, `[section "subsection"]` or `[section.subsection]`.
fn parse_section(chars: &mut Peekable<Chars>) -> Option<(String, String)> {
    chars.next();
    let name = parse_name(chars, "-.")?;
    let (section, dotted) = name.split_once('.').unwrap_or((&name, ""));
    let mut subsection = dotted.to_owned();
    if chars.next_if_eq(&' ').is_some() {
        chars.next_if_eq(&'"')?;
        loop {
            match chars.next().filter(|c| *c != '\n')? {
                '"' => break,
                '\\' => subsection.push(chars.next().filter(|c| *c != '\n')?),
                c => subsection.push(c),
            }
        }
    }
    chars.next_if_eq(&']').map(|_| (section.to_owned(), subsection))
}

fn parse_value(chars: &mut Peekable<Chars>) -> Option<String> {
    let mut value = String::new();
    // The length of `value` without trailing blanks.
    let mut trimmed_length = 0;
    let mut quoted = false;
    while let Some(c) = chars.next().filter(|c| *c != '\n') {
        match c {
            '#' | ';' if !quoted => {
                chars.find(|c| *c == '\n');
                break;
            }
            ' ' | '\t' if !quoted => {
                value.extend((!value.is_empty()).then_some(c));
                continue;
            }
            '"' => quoted = !quoted,
            '\\' => match chars.next()? {
                '\n' => {}
                'n' => value.push('\n'),
                't' => value.push('\t'),
                c @ ('\\' | '"') => value.push(c),
                _ => return None,
            },
            c => value.push(c),
        }
        trimmed_length = value.len();
    }
    value.truncate(trimmed_length);
    (!quoted).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_read_as_git_reads_them() {
        for (text, expected) in [
            ("\u{feff}[Core]\r\n\tFsMonitor = a b  # c\r\n", Some("core||fsmonitor|a b")),
            ("[a][diff \"X\\\"\"] textconv=\"a;\"\\\nb", Some("diff|X\"|textconv|a;b")),
            ("[Diff.X]\n# a \\\ncommand\n", Some("diff|x|command|true")),
            ("[a]\nb = c ; \\\nd = e", Some("a||b|c,a||d|e")),
            ("a = b", None),
            ("[a]\nb = \"c\nd = e\"", None),
            ("[a]\nb = c\rd = e", None),
            ("[a\t\"b\"]", None),
        ] {
            let show =
                |s: &Setting| format!("{}|{}|{}|{}", s.section, s.subsection, s.key, s.value);
            let found =
                parse_config(text).map(|all| all.iter().map(show).collect::<Vec<_>>().join(","));
            assert_eq!(found.as_deref(), expected, "{text:?}");
        }
    }
}
