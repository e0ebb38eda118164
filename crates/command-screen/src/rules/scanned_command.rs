//! One simple command of a scan, and the words in it that may name a program.

use super::{
    programs::{MESSAGE_OPTIONS, find_program_indexes, takes_only_data},
    word::{COMPUTED, Expansion, ScannedWord, is_listed},
};

/// How sure it is that a text is run as shell commands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Confidence {
    Certain,
    /// It is given to a shell that an unknown wrapper may run.
    Likely,
    /// It is an argument of an unknown program, and may be prose. Only literal program names count.
    Speculative,
}

/// One simple command.
#[derive(Debug)]
pub(super) struct ScannedCommand {
    pub words: Vec<ScannedWord>,
    pub confidence: Confidence,
    /// The indexes of the first word, and of the program behind each known wrapper.
    pub program_indexes: Vec<usize>,
    /// The indexes of words that an unknown wrapper may run.
    pub candidate_indexes: Vec<usize>,
    /// Whether the words are the tokens of code in another language, with no known end of a command.
    pub is_code: bool,
}

impl ScannedCommand {
    pub fn new(words: Vec<ScannedWord>, confidence: Confidence) -> Self {
        let program_indexes = find_program_indexes(&words);
        let mut command = Self {
            words,
            confidence,
            program_indexes,
            candidate_indexes: Vec::new(),
            is_code: false,
        };
        if let Some(start) = command.find_opaque_arguments() {
            let words = &command.words;
            let runs_images = words[start - 1].is_program_in("docker podman nerdctl");
            let is_candidate = |&index: &usize| {
                let follows_marker = is_listed("-- run exec", &words[index - 1].text);
                let text = &words[index].text;
                follows_marker
                    || (confidence < Confidence::Speculative
                        && !is_message(words, index)
                        && (runs_images || may_name_program(text)))
            };
            command.candidate_indexes = (start..words.len()).filter(is_candidate).collect();
        }
        command.mark_supplied_arguments();
        command
    }

    /// The index of the first argument of the innermost program, unless that is known to take only data.
    pub fn find_opaque_arguments(&self) -> Option<usize> {
        let index = *self.program_indexes.last()?;
        (!takes_only_data(&self.words[index..])).then_some(index + 1)
    }

    /// Marks the arguments that `xargs`, `parallel` and `find -exec` supply as unknown.
    fn mark_supplied_arguments(&mut self) {
        let mut indexes = self.program_indexes.iter().chain(&self.candidate_indexes).copied();
        let Some(index) =
            indexes.find(|index| self.words[*index].is_program_in("xargs parallel find fd"))
        else {
            return;
        };
        let supplies_paths = self.words[index].is_program_in("find fd");
        let declared =
            self.words[index..].array_windows().enumerate().find_map(|(offset, [option, next])| {
                let placeholder = match option.text.as_str() {
                    "-I" | "-J" => return Some((offset + 2, next.text.clone())),
                    "-i" | "--replace" => "{}",
                    text => text.strip_prefix("-I").or(text.strip_prefix("--replace="))?,
                };
                Some((offset + 1, placeholder.to_owned()))
            });
        let declared =
            declared.filter(|(_, placeholder)| !supplies_paths && !placeholder.is_empty());
        let (offset, placeholder) = declared.clone().unwrap_or((1, "{}".to_owned()));
        self.program_indexes.retain(|program| *program <= index || *program >= index + offset);
        for word in
            self.words[index + offset..].iter_mut().filter(|word| word.text.contains(&placeholder))
        {
            // A path from `find` starts with the directory that it searches, so it is no option.
            let replacement = if supplies_paths && word.text == "{}" { "./${_}" } else { COMPUTED };
            *word = ScannedWord {
                text: word.text.replace(&placeholder, replacement),
                expansion: Expansion::Quoted,
            };
        }
        if !supplies_paths && declared.is_none() {
            let separators = self.words.iter_mut().filter(|word| word.text.starts_with(":::"));
            separators.for_each(|separator| *separator = ScannedWord::unknown());
            self.words.push(ScannedWord::unknown());
        }
    }
}

/// Whether `text` has the form of a program's name or path, unlike `docs/npm`.
pub(super) fn may_name_program(text: &str) -> bool {
    text.rsplit_once('/')
        .is_none_or(|(directory, _)| directory == "." || directory.ends_with("bin"))
}

pub(super) fn is_message(words: &[ScannedWord], index: usize) -> bool {
    let attached = words[index].text.split_once('=').map(|(option, _)| option);
    attached.is_some_and(|option| is_listed(MESSAGE_OPTIONS, option))
        // Python's `-m` names a module.
        || (is_listed(MESSAGE_OPTIONS, &words[index - 1].text) && words[index].text.contains(' '))
}
