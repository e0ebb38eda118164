//! Every directory that Claude's shell might be in. A `cd` there runs unasked and persists.
//!
//! This is a superset, never a guess: any step may have failed, and Claude moves the shell back to
//! the session's directory when it leaves the project.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use approval_core::Directory;
use shell_syntax::{find_cd_targets, is_absolute_cd_chain, normalize_lexically};

use crate::tool_call::{CallState, ToolKind};

const MAX_DIRECTORY_COUNT: usize = 16;
/// The directories besides the session's own, or `None` for anywhere.
type Candidates = Option<BTreeSet<PathBuf>>;

#[derive(Debug, Clone)]
pub struct ShellDirectories {
    candidates: Candidates,
    last_change: Option<LastChange>,
    /// A tool other than the shell has moved it, so no later `cd` tells where the session's directory is.
    is_unknown: bool,
}

#[derive(Debug, Clone)]
struct LastChange {
    call_id: Arc<str>,
    previous: Candidates,
}

impl Default for ShellDirectories {
    fn default() -> Self {
        Self { candidates: Some(BTreeSet::new()), last_change: None, is_unknown: false }
    }
}

impl ShellDirectories {
    /// Records a call that may run, asked about or not.
    pub fn observe_call(&mut self, call: &CallState, root: &Path) {
        let arguments = call.parse_arguments();
        self.is_unknown |= match call.name.as_deref() {
            Some("EnterWorktree" | "ExitWorktree") => true,
            Some("Agent" | "Task") => arguments.get("isolation").or(arguments.get("cwd")).is_some(),
            _ => false,
        };
        let Some(command) = arguments.get_text("command").filter(|_| is_shell(call)) else {
            return;
        };
        let targets = find_cd_targets(&command);
        if targets.as_ref().is_some_and(Vec::is_empty) {
            return;
        }
        self.undo_call(&call.id);
        self.last_change =
            Some(LastChange { call_id: call.id.clone(), previous: self.candidates.clone() });
        self.candidates = self
            .candidates
            .take()
            .zip(targets)
            .and_then(|(candidates, targets)| follow_targets(candidates, &targets, root));
    }

    /// Forgets a call that did not run.
    pub fn undo_call(&mut self, call_id: &str) {
        if let Some(last_change) =
            self.last_change.take_if(|last_change| *last_change.call_id == *call_id)
        {
            self.candidates = last_change.previous;
        }
    }

    /// Records a call of the main agent that succeeded. After `cd /absolute && …`, earlier moves no longer count.
    pub fn confirm_call(&mut self, call: &CallState, root: &Path) {
        if self.last_change.take_if(|last_change| last_change.call_id == call.id).is_some()
            && call
                .parse_arguments()
                .get("run_in_background")
                .is_none_or(|flag| flag.raw() == "false")
            && let Some(command) =
                call.find_command().filter(|command| is_absolute_cd_chain(command))
            && let Some(targets) = find_cd_targets(&command)
        {
            self.candidates = follow_targets(BTreeSet::new(), &targets, root);
        }
    }

    /// Where the call `call_id` might start. Its own `cd` is part of its command.
    pub fn find_start_directory(&self, call_id: &str, root: &Path) -> Directory {
        let own = self.last_change.as_ref().filter(|last_change| *last_change.call_id == *call_id);
        match own.map_or(&self.candidates, |last_change| &last_change.previous) {
            Some(candidates) if !self.is_unknown => {
                let mut directories = candidates.clone();
                directories.insert(root.to_owned());
                match directories.len() {
                    1 => Directory::Known(root.to_owned()),
                    _ => Directory::OneOf(directories.into_iter().collect()),
                }
            }
            _ => Directory::Unknown,
        }
    }
}

fn follow_targets(
    mut candidates: BTreeSet<PathBuf>,
    targets: &[PathBuf],
    root: &Path,
) -> Candidates {
    for target in targets {
        let reached: Vec<PathBuf> = candidates
            .iter()
            .map(PathBuf::as_path)
            .chain([root])
            .map(|from| from.join(target))
            .collect();
        // Past a symbolic link, `..` means one directory to the shell and another to the kernel.
        candidates.extend(reached.into_iter().flat_map(|path| [normalize_lexically(&path), path]));
        if candidates.len() > MAX_DIRECTORY_COUNT {
            return None;
        }
    }
    Some(candidates)
}

/// Whether `call` runs in the session's shell. An MCP tool may also have an argument named `command`.
fn is_shell(call: &CallState) -> bool {
    let is_shell_tool = |name: &str| matches!(name, "Bash" | "Monitor");
    call.name.as_deref().map_or(call.kind == ToolKind::Execute, is_shell_tool)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::json::Object;

    fn build_call(id: usize, command: &str) -> CallState {
        let mut call = CallState::new(&id.to_string(), Some("Bash".into()));
        call.merge(
            &Object::parse(&json!({ "rawInput": { "command": command } }).to_string()).unwrap(),
        );
        call
    }

    /// Where a command might start after these have succeeded. Empty means anywhere.
    fn list_directories_after(commands: &[&str]) -> Vec<String> {
        let (mut directories, root) = (ShellDirectories::default(), Path::new("/w"));
        for (id, command) in commands.iter().enumerate() {
            directories.observe_call(&build_call(id, command), root);
            directories.confirm_call(&build_call(id, command), root);
        }
        let directory = directories.find_start_directory("next", root);
        directory
            .candidates()
            .unwrap_or_default()
            .iter()
            .map(|path| path.display().to_string())
            .collect()
    }

    #[test]
    fn literal_moves_are_followed() {
        assert_eq!(list_directories_after(&["ls", "echo cd /etc", "git add ."]), ["/w"]);
        assert_eq!(
            list_directories_after(&["cd sub && ls", "c\\d 'a b'"]),
            ["/w", "/w/a b", "/w/sub", "/w/sub/a b"]
        );
        assert_eq!(list_directories_after(&["if true; then builtin cd /etc; fi"]), ["/etc", "/w"]);
        for quoted in [
            "git commit -m \"$(cat <<'EOF'\nIt's (done)\n`x` and\nsource\nEOF\n)\"",
            "awk '{ a; $1 = 2 }' f | grep \"a\\|$b\" # it's; $x",
            "cat > f.json <<-E\n{\n$x\n\tE\nls $(pwd)/$x",
        ] {
            assert_eq!(list_directories_after(&[quoted]), ["/w"], "{quoted}");
        }
        assert_eq!(list_directories_after(&["cd sub && python -c 'f(); g({})'"]), ["/w", "/w/sub"]);
        assert_eq!(list_directories_after(&["cd 'a;b'"]), ["/w", "/w/a;b"]);
        assert_eq!(list_directories_after(&[">/dev/null cd /etc"]), ["/etc", "/w"]);
        assert_eq!(list_directories_after(&["cd .."]), ["/", "/w", "/w/.."]);
    }

    #[test]
    fn any_other_move_could_lead_anywhere() {
        for command in [
            "cd",
            "cd -",
            "cd ~",
            "cd $X",
            "cd $(pwd)/..",
            "cd s*",
            "cd a b",
            "popd",
            "source env.sh",
            ". ./env.sh",
            "eval \"$X\"",
            "$GO /etc",
            "for i in 1 2; do cd ..; done",
            "up() { cd ..; }; up; up",
            "A='x y' cd /etc",
            "CDPATH=/ cd etc",
            "{cd,/etc}",
            "cat <<E\n'\nE\neval x",
            "echo 'a' \"$(b)\"; 'eval' x",
            "`which cd` /etc",
            "echo '; $GO",
            "c\\\nd",
        ] {
            assert_eq!(list_directories_after(&[command]), [""; 0], "{command}");
        }
    }

    #[test]
    fn only_a_proven_absolute_move_narrows_the_set() {
        assert_eq!(
            list_directories_after(&["cd $X", "cd /w/sub && make 2>&1 | tail"]),
            ["/w", "/w/sub"]
        );
        for command in
            ["cd /w; ls", "cd /w && make &", "cd /w || true", "cd /w | cat", "cd /w && exit 0"]
        {
            assert_eq!(list_directories_after(&["cd $X", command]), [""; 0], "{command}");
        }
    }

    #[test]
    fn a_call_does_not_move_its_own_start_and_a_refused_one_moves_nothing() {
        let (mut directories, root) = (ShellDirectories::default(), Path::new("/w"));
        directories.observe_call(&build_call(1, "cd $X"), root);
        directories.observe_call(&build_call(1, "cd $X"), root);
        assert_eq!(directories.find_start_directory("1", root), Directory::Known(root.into()));
        assert_eq!(directories.find_start_directory("2", root), Directory::Unknown);
        directories.undo_call("1");
        assert_eq!(directories.find_start_directory("2", root), Directory::Known(root.into()));
    }
}
