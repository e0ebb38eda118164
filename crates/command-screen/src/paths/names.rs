//! Names that mark a secret or a protected path. Matching ignores case, as the default file systems of
//! macOS and Windows do.

use std::{borrow::Cow, ffi::OsStr, path::Path};

/// Words that editors, file managers and people add to the name of a copy.
#[rustfmt::skip]
const COPY_MARKERS: [&str; 18] = [
    "copy", "backup", "bak", "bkp", "bk", "old", "original", "orig", "saved", "save", "previous", "prev",
    "swp", "swo", "temp", "tmp", "gz", "b64",
];

/// Whether `path`, relative to the workspace's root, names a file that may hold a secret, or lies in
/// a directory of secrets. Only the text counts, so [`resolve`](super::resolve) it first.
pub fn is_secret(path: &Path) -> bool {
    let mut names = path.iter();
    let file_name = names.next_back().unwrap_or_default();
    DirectoryContext::new(names, false).is_secret_entry(file_name)
}

/// What a directory's path implies for its entries. A search computes this once for each directory.
#[derive(Default)]
pub(crate) struct DirectoryContext<'a> {
    name: Cow<'a, str>,
    pub is_in_key_store: bool,
    is_in_secret_directory: bool,
    is_in_git_directory: bool,
}

impl<'a> DirectoryContext<'a> {
    pub(super) fn new(names: impl Iterator<Item = &'a OsStr>, is_in_key_store: bool) -> Self {
        names.map(fold_case).fold(Self { is_in_key_store, ..Self::default() }, |parent, name| {
            let original = strip_copy_markers(&name);
            Self {
                is_in_key_store: parent.is_in_key_store || is_key_store(&parent.name, original),
                is_in_secret_directory: parent.is_in_secret_directory
                    || is_secret_directory(original),
                is_in_git_directory: parent.is_in_git_directory || original == ".git",
                name,
            }
        })
    }

    pub fn is_secret_entry(&self, name: &OsStr) -> bool {
        let name = fold_case(name);
        let original = strip_copy_markers(&name);
        if self.is_in_key_store || is_key_store(&self.name, original) {
            return true;
        }
        if is_sample(original) {
            return false;
        }
        if is_source(original) {
            return is_environment_file(original);
        }
        self.is_in_secret_directory
            || (self.is_in_git_directory && matches!(original, "config" | "config.worktree"))
            || is_secret_or_variant(&self.name, &name)
    }
}

/// `name` without the affixes of a copy: `server.pem` for `Copy of server.pem.bak2`.
fn strip_copy_markers(name: &str) -> &str {
    let is_separator = |c: char| matches!(c, ' ' | '.' | '_' | '-' | '(' | ')' | '~' | '#');
    let prefixes = ["copy of ", "copy_of_", "old_", "old-", "backup_", "backup-", "._", ".#", "#"];
    let mut name = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    loop {
        let without_marker = COPY_MARKERS.iter().find_map(|marker| {
            name.strip_suffix(marker).filter(|rest| rest.ends_with(is_separator))
        });
        let shorter = without_marker.unwrap_or_else(|| {
            name.trim_end_matches(|c: char| is_separator(c) || c.is_ascii_digit())
        });
        if shorter.len() == name.len() || shorter.is_empty() {
            return name;
        }
        name = shorter;
    }
}

/// Whether `name` is a secret's name, that of a copy, or one with any suffix after its extension.
fn is_secret_or_variant(parent: &str, name: &str) -> bool {
    let original = strip_copy_markers(name);
    // `credentials (1).json`
    let with_original_stem = original.rsplit_once('.').and_then(|(stem, extension)| {
        let original_stem = strip_copy_markers(stem);
        (original_stem.len() < stem.len()).then(|| [original_stem, ".", extension].concat())
    });
    // `.dev.vars.production`, `server.key_2026`
    let extension_start = name.find('.').map_or(name.len(), |dot| dot + 2);
    let boundaries = name.match_indices(|c: char| !c.is_ascii_alphabetic()).map(|(index, _)| index);
    let prefixes = boundaries.filter(|index| *index >= extension_start).map(|index| &name[..index]);
    let variants = [original].into_iter().filter(|original| original.len() < name.len());
    let mut names =
        [name].into_iter().chain(variants).chain(with_original_stem.as_deref()).chain(prefixes);
    names.any(|name| is_secret_file(parent, name))
}

/// Whether `path` is a repository's configuration, which is a secret only for the credentials that a
/// remote's address may carry.
pub(crate) fn is_git_config(path: &Path) -> bool {
    path.iter().any(|name| name == ".git")
        && (path.ends_with("config") || path.ends_with("config.worktree"))
}

/// Whether `path` is or lies in a directory where a well-known program stores credentials.
pub(super) fn is_in_key_store(path: &Path) -> bool {
    DirectoryContext::new(path.iter(), false).is_in_key_store
}

/// Whether a package manager may have hard-linked `path` from its cache.
pub(crate) fn is_shared_by_tool(path: &Path) -> bool {
    path.iter().any(|name| name == "node_modules" || name == "site-packages")
}

/// A name as a case-insensitive file system compares it.
fn fold_case(name: &OsStr) -> Cow<'_, str> {
    let name = name.to_string_lossy();
    if name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        return name;
    }
    if name.is_ascii() {
        return Cow::Owned(name.to_ascii_lowercase());
    }
    // Through upper case, so that `ſ` and `ﬁ` become `s` and `fi`. HFS+ skips these invisible marks.
    let is_ignored = |c| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    Cow::Owned(name.replace(is_ignored, "").to_uppercase().to_lowercase())
}

#[rustfmt::skip]
fn is_key_store(parent: &str, name: &str) -> bool {
    matches!(name, ".ssh" | ".gnupg" | ".aws" | ".azure" | ".kube" | ".oci" | ".password-store" | ".secrets")
        || matches!(
            (parent, name),
            (".config", "gh" | "gcloud" | "hub" | "op" | "rclone" | "sops" | "doctl" | "glab-cli" | "github-copilot")
                | ("library", "keychains")
                | ("share", "keyrings")
                | (".git", "git-crypt")
        )
}

fn is_secret_directory(name: &str) -> bool {
    matches!(name, "secrets" | "credentials" | ".credentials" | ".envs" | "private_keys")
}

fn get_extension(name: &str) -> &str {
    name.rsplit_once('.').map_or("", |(_, extension)| extension)
}

fn is_sample(name: &str) -> bool {
    matches!(get_extension(name), "example" | "sample" | "template" | "dist" | "pub")
}

/// Source code and documentation about secrets are not secrets by name.
#[rustfmt::skip]
fn is_source(name: &str) -> bool {
    matches!(
        get_extension(name),
        "md" | "mdx" | "rst" | "html" | "css" | "map" | "snap"
            | "rs" | "go" | "py" | "pyi" | "pyc" | "js" | "mjs" | "cjs" | "jsx" | "ts" | "tsx" | "vue" | "java" | "class"
            | "kt" | "scala" | "rb" | "c" | "h" | "cc" | "cpp" | "hpp" | "cs" | "swift" | "proto" | "adoc"
    )
}

fn is_environment_file(name: &str) -> bool {
    let suffix =
        name.strip_prefix('.').and_then(|name| name.trim_start_matches('.').strip_prefix("env"));
    suffix.is_some_and(|suffix| !suffix.starts_with(|c: char| c.is_ascii_alphabetic()))
}

#[rustfmt::skip]
fn is_secret_file(parent: &str, name: &str) -> bool {
    let bare = name.trim_start_matches('.');
    let (stem, extension) = (bare.split_once('.').map_or(bare, |(stem, _)| stem), get_extension(bare));
    let is_hidden = bare.len() < name.len();
    let is_data = matches!(extension, "" | "json" | "yaml" | "yml" | "toml" | "ini" | "txt" | "xml" | "csv" | "conf" | "cfg" | "properties");
    is_environment_file(name) || matches!(
        extension,
        "env" | "key" | "pem" | "p8" | "p12" | "pfx" | "pkcs12" | "ppk" | "jks" | "keystore" | "keytab" | "kdbx"
            | "gpg" | "pgp" | "ovpn" | "tfvars" | "tfstate" | "secret" | "secrets" | "token" | "kubeconfig"
            | "keychain" | "keychain-db" | "credentials"
    ) || matches!(stem, "secret" | "secrets" | "credential" | "credentials" | "kubeconfig" | "htpasswd" | "_netrc")
        || is_hidden && (stem.ends_with("history") || matches!(
            stem,
            "envrc" | "flaskenv" | "netrc" | "npmrc" | "pypirc" | "pgpass" | "git-credentials" | "dockercfg" | "s3cfg"
                | "boto" | "vault-token" | "vault_pass" | "terraformrc" | "authinfo" | "sentryclirc" | "token"
        ))
        || ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"].iter().any(|key| stem.starts_with(key))
        || is_data && (
            matches!(stem, "token" | "password" | "passwords" | "apikey" | "serviceaccountkey")
                || ["secret", "secrets", "credentials", "_key", "-key", "_token", "-token", "_rsa", "_ed25519"].iter().any(|end| stem.ends_with(end))
                || ["client_secret", "service-account", "service_account"].iter().any(|start| stem.starts_with(start) && extension == "json")
        )
        || matches!(name, ".dev.vars" | ".my.cnf" | ".claude.json" | "auth.json" | "oauth_creds.json" | "wp-config.php")
                || matches!((parent, name), (".docker", "config.json") | (".m2", "settings.xml") | ("etc", "shadow"))
}

/// Whether a change to `path`, relative to the workspace's root, could change what git, a shell, an
/// editor, CI or an agent runs or trusts. Secrets are protected too.
pub fn is_protected(path: &Path) -> bool {
    let mut parent = Cow::Borrowed("");
    is_secret(path)
        || path.iter().map(fold_case).any(|name| {
            let is_match = is_protected_name(&parent, name.trim_end_matches([' ', '.']));
            parent = name;
            is_match
        })
}

#[rustfmt::skip]
fn is_protected_name(parent: &str, name: &str) -> bool {
    // Tools keep their configuration in hidden files, and there are new tools every month. So every
    // hidden name is protected, but for a few that run nothing and hide nothing from a search.
    if name.starts_with('.') {
        return !matches!(name, ".editorconfig" | ".gitkeep" | ".keep" | ".dockerignore" | ".prettierignore" | ".eslintignore" | ".mailmap");
    }
    matches!(
        name,
        // Agents
        "agents.md" | "agents.override.md" | "agent.md" | "claude.md" | "claude.local.md" | "gemini.md" | "qwen.md"
            | "opencode.json" | "opencode.jsonc" | "mcp.json" | "crush.json"
            // Hooks and CI
            | "githooks" | "git-hooks" | "jenkinsfile" | "azure-pipelines.yml" | "azure-pipelines.yaml"
            | "bitbucket-pipelines.yml" | "appveyor.yml" | "cloudbuild.yaml" | "cloudbuild.yml" | "buildspec.yml"
            | "codeowners"
            // Read on entering a directory or starting a tool
            | "mise.toml" | "mise.local.toml" | "bunfig.toml" | "pyrightconfig.json" | "gradle-wrapper.properties"
            | "maven-wrapper.properties" | "config.fish" | "sitecustomize.py" | "usercustomize.py"
            // With `objects` and `refs` beside it, this makes a directory a git repository.
            | "head"
    ) || name.starts_with("lefthook")
        || name.ends_with(".code-workspace")
        || name.ends_with(".git")
        || matches!((parent, name), ("library", "launchagents"))
        || parent == "hooks" && (name.starts_with("pre-") || name.starts_with("post-") || name.ends_with("-msg")) && !name.contains('.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[rustfmt::skip]
    fn copies_and_variants_of_a_secret_are_secrets() {
        for name in [
            ".env copy", ".env (1)", ".env2", "Copy of .env", "._.env", "#.env#", "..env.swp", "prod.env.txt", "prod.env-2026",
            "server.pem.bak2", "server.pem.2026-01-01", "server.key_new", "server (1).p12", "cert.p12.old", ".dev.vars.production",
            ".npmrc-work", "credentials (1).json", "secrets copy 2.yaml", "token.old.json", "id_rsa copy", "prod.tfvars.json",
            "terraform.tfstate.1700000000.backup", ".ssh.bak/config", "secrets-old/db.txt", ".git/config.bak", "wp-config.php.save",
        ] {
            assert!(is_secret(Path::new(name)), "{name}");
        }
        for name in [
            ".env.example", ".env.example.bak", "api.key.ts", "secrets.py.orig", "token-bucket.json", "id_rsa.pub", "environment.yml",
            "notes copy.txt", "a.keyboard.json", "secrets/README.md", "2026", ".", "backup",
        ] {
            assert!(!is_secret(Path::new(name)), "{name}");
        }
    }
}
