//! Finds the commands that a text may run, for `deny` and `ask` rules.
//!
//! This is the opposite of a proof. It needs no valid syntax and no file system, and it errs toward
//! finding a command.

use std::iter;

use shell_syntax::{LexError, MAX_DEPTH, RedirectKind, Script, Token};

use super::{
    command::CommandPattern,
    matching::{Certainty, PatternMatch},
    programs::{
        INTERPRETERS, JOINING_PROGRAMS, MAX_PROGRAM_COUNT, POWERSHELLS, SHELL_TEXT_PROGRAMS,
        SHELLS, is_script_option, may_spawn_process, runs_standard_input,
    },
    scanned_command::{Confidence, ScannedCommand, is_message, may_name_program},
    word::{COMPUTED, ScannedWord, WILDCARD, is_listed, join_words},
};

/// How many bytes may be scanned again as nested text. Wrappers could otherwise multiply it.
const MAX_RESCANNED_BYTES: usize = 512 * 1024;
/// The most words that are kept from one text.
const MAX_WORD_COUNT: usize = 64 * 1024;
/// The most bytes in those words. Brace expansion could otherwise multiply the text.
const MAX_WORD_BYTES: usize = 1 << 20;

/// All that could be found in one text.
#[derive(Debug, Default)]
pub(crate) struct CommandScan {
    pub(super) commands: Vec<ScannedCommand>,
    pub(super) redirects: Vec<(RedirectKind, ScannedWord, Confidence)>,
    /// Every word, also of assignments and loops.
    pub(super) all_words: Vec<ScannedWord>,
    /// The tokens of inline code, which may be paths or URLs.
    pub(super) code_tokens: Vec<String>,
    pub(super) documents: Vec<String>,
    /// Why some command may have been missed.
    pub(super) incomplete_reason: Option<String>,
    rescanned_byte_count: usize,
    word_byte_count: usize,
}

type NestedTexts = Vec<(String, Confidence)>;

impl CommandScan {
    pub fn new(script: &Script) -> Self {
        let mut scan = Self::default();
        scan.add_script(script, Confidence::Certain, 0);
        scan
    }

    /// Adds PowerShell text, or input that is typed into a running process.
    pub(super) fn add_shell_input(&mut self, text: &str, confidence: Confidence, depth: usize) {
        if !self.reserve_bytes(text.len(), depth) {
            return;
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let is_editing_key = |c: char| c.is_control() && !matches!(c, '\n' | '\u{3}' | '\u{4}');
        if confidence < Confidence::Speculative
            && text.lines().any(|line| line.trim_start_matches('\t').contains(is_editing_key))
        {
            self.incomplete_reason =
                Some("it contains keys that edit or recall a command line".into());
        }
        let text = text.replace(['\u{3}', '\u{4}'], "\n");
        self.add_text(&text, confidence, depth);
        // PowerShell escapes with a backquote, and cmd with a caret.
        let tokens = split_code_tokens(&text.replace(['`', '^'], ""));
        let is_encoded = |token: &String| {
            let token = token.to_ascii_lowercase();
            is_listed("iex invoke-expression", &token)
                || (token.starts_with("-enc") && "-encodedcommand".starts_with(&token))
        };
        if tokens.iter().any(is_encoded) {
            self.incomplete_reason = Some("it runs encoded or computed text".into());
        }
        self.add_code_tokens(tokens, true);
    }

    pub(super) fn add_text(&mut self, text: &str, confidence: Confidence, depth: usize) {
        if self.reserve_bytes(text.len(), depth) {
            self.add_script(&Script::tokenize(text), confidence, depth + 1);
        }
    }

    fn reserve_bytes(&mut self, byte_count: usize, depth: usize) -> bool {
        self.rescanned_byte_count += byte_count + 16;
        let is_within_limits =
            depth < MAX_DEPTH && self.rescanned_byte_count <= MAX_RESCANNED_BYTES;
        if !is_within_limits {
            self.incomplete_reason = Some(LexError::TooDeep.to_string());
        }
        is_within_limits
    }

    fn add_script(&mut self, script: &Script, confidence: Confidence, depth: usize) {
        if let Some(error) = script.lex_error.filter(|error| error.hides_commands())
            && (confidence < Confidence::Speculative || error == LexError::TooLong)
        {
            self.incomplete_reason = Some(error.to_string());
        }
        let first_word_index = self.all_words.len();
        let mut nested = NestedTexts::new();
        for word in script.words() {
            let expanded = ScannedWord::expand(word);
            self.word_byte_count += expanded.iter().map(|word| word.text.len()).sum::<usize>();
            self.all_words.extend(expanded);
            if self.all_words.len() > MAX_WORD_COUNT || self.word_byte_count > MAX_WORD_BYTES {
                self.incomplete_reason = Some("it has too many words".into());
                return;
            }
            // As in `GIT_SSH_COMMAND='…' git fetch`.
            if word.is_assignment() {
                nested.extend(extract_embedded_command(&word.to_template()));
            }
        }
        let mut has_input = false;
        for token in iter::once(&script.tokens).chain(&script.nested).flatten() {
            match token {
                Token::Operator("|") => has_input = true,
                Token::Redirect(redirect) => {
                    has_input |= matches!(
                        redirect.kind,
                        RedirectKind::Read | RedirectKind::Text | RedirectKind::Document
                    );
                    let targets = ScannedWord::expand(&redirect.target).into_iter();
                    self.redirects
                        .extend(targets.map(|target| (redirect.kind, target, confidence)));
                }
                _ => {}
            }
        }
        // What may reach a program's standard input.
        let phrases = self.all_words[first_word_index..]
            .iter()
            .filter(|word| has_input && word.text.contains(' '));
        let mut input_texts: Vec<_> =
            phrases.map(|word| word.text.clone()).chain(script.documents.iter().cloned()).collect();
        self.documents.extend(script.documents.iter().cloned());
        let mut input_confidence = None;
        for words in script.commands() {
            let command = ScannedCommand::new(
                words.into_iter().flat_map(ScannedWord::expand).collect(),
                confidence,
            );
            let runs_input = self.add_nested(&command, has_input, &input_texts, &mut nested, depth);
            input_confidence = input_confidence.into_iter().chain(runs_input).min();
            self.commands.push(command);
        }
        if let Some(confidence) = input_confidence {
            if confidence < Confidence::Speculative {
                self.incomplete_reason = Some("a shell runs what it is given as input".into());
            }
            nested.extend(input_texts.drain(..).map(|text| (text, confidence)));
        }
        for (text, confidence) in nested {
            self.add_text(&text, confidence, depth);
        }
    }

    /// Collects the text that `command` passes to a shell or interpreter. Returns how sure it is that
    /// the command runs its input as shell text.
    fn add_nested(
        &mut self,
        command: &ScannedCommand,
        has_input: bool,
        input_texts: &[String],
        nested: &mut NestedTexts,
        depth: usize,
    ) -> Option<Confidence> {
        let words = &command.words;
        if command.program_indexes.len() > MAX_PROGRAM_COUNT {
            self.incomplete_reason = Some("it has too many wrappers".into());
        }
        let likely = command.confidence.max(Confidence::Likely);
        let known = command.program_indexes.iter().map(|&index| (index, command.confidence));
        let programs = known.chain(command.candidate_indexes.iter().map(|&index| (index, likely)));
        let find_program =
            |list| programs.clone().find(|(index, _)| words[*index].is_program_in(list));
        // The earliest such program has the later ones among its arguments.
        let shell = [SHELLS, SHELL_TEXT_PROGRAMS].into_iter().filter_map(find_program).min();
        if let Some((index, confidence)) = shell {
            let confidence = if words[index].is_program_in("env")
                && !words[index..].iter().any(is_split_string_option)
            {
                Confidence::Speculative
            } else {
                confidence
            };
            nested
                .extend(list_script_arguments(&words[index + 1..]).map(|text| (text, confidence)));
        }
        if let Some((index, confidence)) =
            find_program(SHELLS).filter(|found| Some(*found) != shell)
        {
            nested
                .extend(list_script_arguments(&words[index + 1..]).map(|text| (text, confidence)));
        }
        if let Some((index, confidence)) = find_program(JOINING_PROGRAMS) {
            let next_program = command.program_indexes.iter().copied().find(|next| *next > index);
            let start =
                if words[index].is_program_in("eval") { Some(index + 1) } else { next_program };
            nested.extend(start.map(|start| (join_words(&words[start..]), confidence)));
        }
        if let Some((index, confidence)) = find_program(POWERSHELLS) {
            let arguments = &words[index + 1..];
            if arguments.iter().any(|word| is_listed("-e -ec", &word.text.to_ascii_lowercase())) {
                self.incomplete_reason = Some("it runs encoded or computed text".into());
            }
            for text in iter::once(&join_words(arguments)).chain(input_texts) {
                self.add_shell_input(text, confidence, depth + 1);
            }
        }
        if let Some((index, _)) = find_program(INTERPRETERS) {
            let arguments = words[index + 1..].iter().map(|word| &word.text);
            for code in
                arguments.filter(|text| text.contains([' ', '(', '`', '"'])).chain(input_texts)
            {
                if !self.reserve_bytes(code.len(), depth) {
                    break;
                }
                self.add_code_tokens(
                    split_code_tokens(code),
                    may_spawn_process(&words[index], code),
                );
            }
        } else if words.first().is_some_and(|program| program.text == "alias") {
            let values = words[1..].iter().filter_map(|word| word.text.split_once('='));
            nested.extend(
                values.map(|(_, value)| (format!("{value} {COMPUTED}"), command.confidence)),
            );
        } else if let Some(start) = command.find_opaque_arguments() {
            // What was taken for the program may be the value of an option such as `npm exec -c`.
            let arguments =
                ((start - 1).max(1)..words.len()).filter(|&index| !is_message(words, index));
            let entry_points =
                words.array_windows().filter(|[option, _]| option.text == "--entrypoint");
            nested.extend(entry_points.map(|[_, program]| {
                (format!("{} {COMPUTED}", program.text), Confidence::Speculative)
            }));
            nested
                .extend(arguments.filter_map(|index| extract_embedded_command(&words[index].text)));
        }
        let reads_script = |(index, confidence): &(usize, Confidence)| {
            let is_remote_shell =
                words[*index].is_program_in("ssh") && command.program_indexes.last() == Some(index);
            let is_scheduler =
                words[*index].is_program_in("at batch") && *confidence == command.confidence;
            let is_known = *confidence == command.confidence;
            ((has_input || is_known) && runs_standard_input(&words[*index..]))
                || (has_input && (is_remote_shell || is_scheduler))
        };
        let shell_input = programs
            .clone()
            .take(MAX_PROGRAM_COUNT * 4)
            .find(reads_script)
            .map(|(_, confidence)| confidence);
        let has_opaque_input = has_input
            && command.find_opaque_arguments().is_some()
            && find_program(INTERPRETERS).is_none();
        shell_input.or(has_opaque_input.then_some(Confidence::Speculative))
    }

    fn add_code_tokens(&mut self, tokens: Vec<String>, may_spawn: bool) {
        if may_spawn {
            self.commands.push(ScannedCommand {
                words: tokens.iter().map(ScannedWord::literal).collect(),
                confidence: Confidence::Speculative,
                program_indexes: Vec::new(),
                candidate_indexes: (0..tokens.len())
                    .filter(|&index| may_name_program(&tokens[index]))
                    .collect(),
                is_code: true,
            });
        }
        self.code_tokens.extend(tokens);
    }

    /// Every word, and the text of every here-document.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.all_words
            .iter()
            .map(|word| word.text.as_str())
            .chain(self.documents.iter().map(String::as_str))
    }

    fn invocations(&self) -> impl Iterator<Item = &[ScannedWord]> {
        let commands =
            self.commands.iter().filter(|command| command.confidence < Confidence::Speculative);
        commands.flat_map(|command| {
            command.program_indexes.iter().map(|index| &command.words[*index..])
        })
    }

    pub fn runs_program(&self, program: &str) -> bool {
        self.invocations().any(|words| words[0].is_program_in(program))
    }

    /// The target of each `cd`, and of each `-C`, in order.
    pub fn directory_changes(&self) -> impl Iterator<Item = &str> {
        self.invocations().filter_map(|words| {
            if words[0].is_program_in("cd pushd") {
                return Some(words[1..].last().map_or("~", |target| target.text.as_str()));
            }
            let option = words.array_windows().find(|[option, _]| option.text == "-C");
            option
                .filter(|_| words[0].is_program_in("git make env tar pnpm"))
                .map(|[_, target]| target.text.as_str())
        })
    }

    /// The surest match of `pattern`, as a restriction.
    pub(super) fn find_match(&self, pattern: &CommandPattern) -> Option<PatternMatch> {
        let mut possible = None;
        for command in &self.commands {
            let known = command.program_indexes.iter().map(|&index| (index, command.confidence));
            let candidates =
                command.candidate_indexes.iter().map(|&index| (index, Confidence::Speculative));
            let programs = known.chain(candidates).filter(|&(index, confidence)| {
                let word = &command.words[index];
                // A pattern such as `* --force` has already seen the whole command.
                let is_plain =
                    word.is_literal() && (index == 0 || !pattern.words[0].starts_with(WILDCARD));
                (confidence < Confidence::Speculative || is_plain)
                    && pattern.may_match_program(word)
            });
            for (count, (index, confidence)) in programs.enumerate() {
                let end = if command.is_code {
                    command.words.len().min(index + MAX_PROGRAM_COUNT)
                } else {
                    command.words.len()
                };
                let words = &command.words[index..end];
                if count > MAX_PROGRAM_COUNT && !command.is_code {
                    possible.get_or_insert(words);
                    break;
                }
                match pattern.match_restriction(words, command.is_code) {
                    Some(Certainty::Certain) if confidence == Confidence::Certain => {
                        return Some(PatternMatch::new(Certainty::Certain, join_words(words)));
                    }
                    Some(_) => _ = possible.get_or_insert(words),
                    None => {}
                }
            }
        }
        let possible =
            possible.map(|words| PatternMatch::new(Certainty::Possible, join_words(words)));
        possible.or_else(|| {
            self.incomplete_reason
                .as_ref()
                .map(|reason| PatternMatch::new(Certainty::Unchecked, reason))
        })
    }
}

fn is_split_string_option(word: &ScannedWord) -> bool {
    word.text.starts_with("--split-string")
        || (word.is_option() && !word.text.starts_with("--") && word.text.contains('S'))
}

/// The shell text in an argument such as `--command=make clean` or `!make clean`.
fn extract_embedded_command(text: &str) -> Option<(String, Confidence)> {
    let value =
        text.split_once('=').filter(|(key, _)| !key.contains(' ')).map_or(text, |(_, value)| value);
    let has_several_words = value.contains([' ', '\t', '\n', ';']);
    let command = value.trim_start_matches(['!', '\\', ':', '+']);
    let is_option_value = text.starts_with("--") && value.len() < text.len();
    (has_several_words || is_option_value || value.starts_with('!')).then(|| {
        // The program may append arguments, as `--entrypoint=PROGRAM` does.
        let suffix = if has_several_words { "" } else { COMPUTED };
        (format!("{command} {suffix}"), Confidence::Speculative)
    })
}

/// The arguments that may be shell text: any after `-c`, and any with more than one word in it.
fn list_script_arguments(arguments: &[ScannedWord]) -> impl Iterator<Item = String> {
    let mut follows_script_option = false;
    arguments.iter().filter_map(move |argument| {
        let is_script = (follows_script_option && !argument.is_option())
            || argument.text.contains([' ', '\t', '\n', ';', '|', '&']);
        follows_script_option =
            argument.is_option() && (follows_script_option || is_script_option(argument));
        let attached = ["-S", "--split-string=", "--command="]
            .iter()
            .find_map(|option| argument.text.strip_prefix(option));
        is_script.then(|| attached.unwrap_or(&argument.text).to_owned())
    })
}

/// The names, paths and options in code of any language.
pub(super) fn split_code_tokens(code: &str) -> Vec<String> {
    let code = code.replace("\\n", " ").replace("\\t", " ").replace('\\', "/");
    let tokens = code.split(|c: char| !c.is_alphanumeric() && !"_-./:@+~%*".contains(c));
    tokens
        .filter(|token| !matches!(*token, "" | "+" | "@" | "/"))
        .map(|token| token.trim_end_matches('/').to_owned())
        .collect()
}
