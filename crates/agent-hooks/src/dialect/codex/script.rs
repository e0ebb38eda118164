//! Recognizes the JavaScript with which Codex's default models run one command.

use jsonc_parser::{ParseOptions, parse_to_serde_value};
use serde_json::Value;

/// Longer scripts are not parsed, which bounds the parser's memory.
const MAX_SCRIPT_BYTES: usize = 64 << 10;

/// The identifiers that may surround the call, apart from one variable. None of them runs a tool.
const INERT_IDENTIFIERS: [&str; 7] =
    ["const", "let", "await", "text", "output", "JSON", "stringify"];

/// The arguments of `tools.exec_command({…})`, if they are literals and `script` does nothing else
/// but print the result.
pub fn parse_single_command(script: &str) -> Option<Value> {
    if script.len() > MAX_SCRIPT_BYTES {
        return None;
    }
    let code = match script.strip_prefix("// @exec:") {
        Some(rest) => rest.split_once(['\n', '\r', '\u{2028}', '\u{2029}'])?.1,
        None => script,
    };
    let (prefix, rest) = code.split_once("tools.exec_command(")?;
    let (literal, suffix) = rest.split_at(rest.rfind('}')? + 1);
    let is_punctuation = |character: char| " \t\n=().;".contains(character);
    let mut identifiers = prefix.split(is_punctuation).filter(|word| !word.is_empty());
    let variable = identifiers.next().filter(|word| ["const", "let"].contains(word));
    let variable = variable.and_then(|_| identifiers.next()).filter(|name| {
        *name != "tools" && name.chars().all(|character| character.is_ascii_alphanumeric())
    });
    let is_inert =
        |word: &str| word.is_empty() || INERT_IDENTIFIERS.contains(&word) || Some(word) == variable;
    if !prefix.split(is_punctuation).chain(suffix.split(is_punctuation)).all(is_inert) {
        return None;
    }
    // JavaScript ends a line comment at more characters than the parser does.
    let options = ParseOptions { allow_comments: false, ..ParseOptions::default() };
    parse_to_serde_value::<Value>(literal, &options)
        .inspect_err(|_| tracing::debug!("the arguments of exec_command are not literals"))
        .ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::parse_single_command;

    #[test]
    fn a_script_is_understood_only_if_it_is_one_call_with_literal_arguments() {
        for script in [
            r#"text(await tools.exec_command({"cmd": "ls"}));"#,
            "// @exec: {\"yield_time_ms\": 1}\nconst r = await tools.exec_command({cmd: 'ls',});\ntext(r.output);",
        ] {
            assert_eq!(parse_single_command(script), Some(json!({"cmd": "ls"})), "{script}");
        }
        for script in [
            r#"// tools.exec_command({"cmd": "ls"})"#,
            r#"if (false) await tools.exec_command({"cmd": "ls"});"#,
            r#"await tools.exec_command({"cmd": "ls"}); await tools.exec_command({"cmd": "ls"});"#,
            r#"await tools.exec_command({"cmd": "ls"}); run()"#,
            r#"await tools.exec_command({"cmd": "l" + "s"})"#,
            r#"await tools.exec_command({"cmd": "ls", ...more})"#,
            "await tools.exec_command(arguments)",
        ] {
            assert_eq!(parse_single_command(script), None, "{script}");
        }
    }
}
