//! Finds the files and commands that a script in another language than the shell's may use.

use crate::programs::has_script_extension;

/// A longer string literal is data.
const MAX_LITERAL_LENGTH: usize = 1024;

/// The text between any two quotes on one line. Pairing quotes would need the language's grammar, so
/// code between two literals is returned too.
pub(crate) fn list_string_literals(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.lines().flat_map(|line| line.split(['"', '\'', '`']).skip(1));
    pieces.filter(|piece| (2..=MAX_LITERAL_LENGTH).contains(&piece.len()))
}

/// Whether `line` calls a function that starts a process.
pub(crate) fn starts_process(line: &str) -> bool {
    let names =
        ["subprocess", "system(", "exec", "spawn", "popen", "Popen", "check_call", "$`", "run("];
    names.iter().any(|name| line.contains(name)) || line.trim_start().starts_with("sh ")
}

/// Relative paths that `text` may import. Most of them do not exist.
pub(crate) fn list_import_candidates(text: &str) -> Vec<String> {
    let mut candidates = Vec::new();
    for literal in list_string_literals(text).filter(|literal| !literal.contains(' ')) {
        if has_script_extension(literal) {
            candidates.push(literal.to_owned());
        } else if literal.starts_with("./") || literal.starts_with("../") {
            let suffixes = [".js", ".ts", ".mjs", ".cjs", ".rb", "/index.js", "/index.ts"];
            candidates.extend(suffixes.map(|suffix| format!("{literal}{suffix}")));
        }
    }
    for line in text.lines() {
        let words: Vec<_> =
            line.split([' ', ',']).filter(|word| !word.is_empty()).take(8).collect();
        match words.as_slice() {
            ["import", modules @ ..] => {
                candidates.extend(modules.iter().flat_map(|module| list_module_files(module)));
            }
            ["from", module, "import", names @ ..] => {
                candidates.extend(list_module_files(module));
                let submodules = names.iter().map(|name| format!("{module}.{name}"));
                candidates.extend(submodules.flat_map(|module| list_module_files(&module)));
            }
            _ => {}
        }
    }
    candidates
}

/// The files that may hold a Python module.
pub(crate) fn list_module_files(module: &str) -> [String; 2] {
    let path = module.trim_start_matches('.').replace('.', "/");
    [format!("{path}.py"), format!("{path}/__init__.py")]
}
