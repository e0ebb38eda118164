//! Lists the simple commands in shell text, whether or not the whole text parses.
//!
//! Words are templates: quotes are removed, a variable is `${name}`, a positional parameter is
//! `${1}` or `${@}`, and anything else that the shell computes is [`COMPUTED`].

use shell_syntax::{RedirectKind, Script, Token, Word};

/// Stands for a substitution or a complex expansion in a word.
pub(crate) const COMPUTED: &str = "${_}";

#[derive(Debug, Default)]
pub(crate) struct SimpleCommand {
    /// Each variable that it sets, with a value. A `for` loop's variable is listed once for each value.
    pub assignments: Vec<(String, String)>,
    pub words: Vec<String>,
    /// The target of `<`.
    pub input_file: Option<String>,
    /// The text of `<<<`.
    pub input_text: Option<String>,
    pub output_files: Vec<String>,
    /// Whether the previous command's output is its input.
    pub is_piped: bool,
    pub has_document: bool,
}

#[derive(Debug, Default)]
pub(crate) struct ShellText {
    /// In order, with those of substitutions last.
    pub commands: Vec<SimpleCommand>,
    /// The text of each here-document.
    pub documents: Vec<String>,
}

pub(crate) fn parse_shell(text: &str) -> ShellText {
    let mut parsed = ShellText::default();
    let mut append_script = |script: Script| {
        for tokens in [&script.tokens].into_iter().chain(&script.nested) {
            append_commands(tokens, &mut parsed.commands);
        }
        parsed.documents.extend(script.documents);
    };
    let text = text.replace("\r\n", "\n");
    let script = Script::tokenize(&text);
    let is_complete = script.lex_error.is_none();
    append_script(script);
    if !is_complete {
        // The lexer may have lost its position, so each line gets a fresh start.
        text.lines().map(Script::tokenize).for_each(append_script);
    }
    parsed
}

fn append_commands(tokens: &[Token], commands: &mut Vec<SimpleCommand>) {
    let is_separator = |token: &Token| matches!(token, Token::Operator(_) | Token::Keyword("do"));
    let mut is_piped = false;
    for run in tokens.split_inclusive(is_separator) {
        let mut command = SimpleCommand { is_piped, ..SimpleCommand::default() };
        for token in run {
            match token {
                Token::Word(word) if command.words.is_empty() && word.is_assignment() => {
                    command.assignments.extend(split_assignment(&to_template(word)));
                }
                Token::Word(word) => command.words.push(to_template(word)),
                Token::Redirect(redirect) => {
                    let target = to_template(&redirect.target);
                    match redirect.kind {
                        RedirectKind::Read => command.input_file = Some(target),
                        RedirectKind::Text => command.input_text = Some(target),
                        RedirectKind::Document => command.has_document = true,
                        RedirectKind::Write | RedirectKind::WriteBoth => {
                            command.output_files.push(target);
                        }
                        _ => {}
                    }
                }
                Token::Keyword(_) | Token::Operator(_) => {}
            }
        }
        if run.iter().any(|token| matches!(token, Token::Keyword("for"))) {
            let mut words = std::mem::take(&mut command.words).into_iter();
            let name = words.next().unwrap_or_default();
            command.assignments.extend(words.map(|value| (name.clone(), value)));
        }
        let is_empty = command.words.is_empty() && command.assignments.is_empty();
        // A line break may follow `|`.
        is_piped =
            matches!(run.last(), Some(Token::Operator("|" | "|&"))) || (is_piped && is_empty);
        if !is_empty || command.input_file.is_some() || !command.output_files.is_empty() {
            commands.push(command);
        }
    }
}

fn to_template(word: &Word) -> String {
    let unquoted = word.written.replace('"', "");
    let parameter = unquoted.strip_prefix('$').map(|name| name.trim_matches(['{', '}']));
    match parameter.map(str::as_bytes) {
        Some([b'@' | b'*']) => "${@}".to_owned(),
        Some([digit @ b'0'..=b'9']) => format!("${{{}}}", char::from(*digit)),
        _ => word.to_template(),
    }
}

/// The name and value of `name=value` or `name+=value`.
pub(crate) fn split_assignment(word: &str) -> Option<(String, String)> {
    let (name, value) = word.split_once('=')?;
    let name = name.trim_end_matches('+');
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| (name.to_owned(), value.to_owned()))
}

/// `words` as shell text that yields them again.
pub(crate) fn quote_words(words: &[String]) -> String {
    let quoted = words.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''")));
    quoted.collect::<Vec<_>>().join(" ")
}

/// Template `words` as shell text in which their variables are live.
pub(crate) fn format_template(words: &[String]) -> String {
    let quote_word = |word: &String| {
        let is_plain = !word.is_empty()
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=,+@".contains(c));
        match word.contains("${") {
            _ if is_plain => word.clone(),
            true => format!("\"{}\"", word.replace(['"', '\\', '`'], " ")),
            false => quote_words(std::slice::from_ref(word)),
        }
    };
    words.iter().map(quote_word).collect::<Vec<_>>().join(" ")
}
