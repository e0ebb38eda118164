//! Splits a command's arguments into options and operands, in a canonical spelling.

use super::{
    grammar::{Grammar, OptionSpec},
    matching::Certainty,
    word::{Expansion, ScannedWord, WILDCARD},
};

#[derive(Debug)]
pub(super) struct ParsedOption {
    /// The canonical spelling if the grammar has the option, else the written one, with its dashes.
    pub name: String,
    pub value: Option<ScannedWord>,
    pub spec: Option<OptionSpec>,
    /// `Possible` for an abbreviation, an implied option, or one after `--`.
    pub certainty: Certainty,
    /// Whether it comes before the subcommand.
    pub is_global: bool,
    /// Whether the written option may be a cluster, a single-dash long option, or one with a value attached.
    pub is_ambiguous: bool,
}

#[derive(Debug)]
pub(super) struct Operand {
    pub word: ScannedWord,
    /// Whether it may be the value of the unknown option before it.
    pub may_be_value: bool,
}

#[derive(Debug)]
pub(super) struct Arguments {
    pub grammar: Grammar,
    pub options: Vec<ParsedOption>,
    pub operands: Vec<Operand>,
    /// Whether a word that the shell computes may turn out to be any option.
    pub has_unknown_option: bool,
    follows_separator: bool,
}

impl Arguments {
    pub fn parse(program: &str, words: &[ScannedWord]) -> Self {
        let mut arguments = Self {
            grammar: Grammar::new(program),
            options: Vec::new(),
            operands: Vec::new(),
            has_unknown_option: false,
            follows_separator: false,
        };
        let mut words = words.iter();
        let mut may_be_value = false;
        while let Some(word) = words.next() {
            arguments.has_unknown_option |= word.expansion == Expansion::Split;
            if word.text == "--" {
                (arguments.follows_separator, may_be_value) = (true, false);
            } else if word.is_option() {
                let name = word.text.split('=').next().unwrap_or_default();
                arguments.has_unknown_option |=
                    !word.is_literal() && name.contains(['$', '*', '?', '[']);
                arguments.add_option_word(word, &mut words);
                may_be_value = arguments
                    .options
                    .last()
                    .is_some_and(|last| last.spec.is_none() && last.value.is_none());
            } else {
                arguments.has_unknown_option |= word.has_variable() && word.text.starts_with("${");
                arguments.add_operand(word, may_be_value);
                may_be_value = false;
            }
        }
        arguments
    }

    fn add_operand(&mut self, word: &ScannedWord, may_be_value: bool) {
        let mut text = word.text.as_str();
        if self.operands.is_empty() {
            // `cargo +nightly publish`.
            if self.grammar.program == "cargo" && text.starts_with('+') {
                return;
            }
            // An alias may add any option.
            self.has_unknown_option |= !may_be_value && self.grammar.may_be_alias(text, "");
            self.grammar.enter_subcommand(text.trim_matches(WILDCARD));
        } else if self.grammar.is_command("git push") {
            text = self.normalize_refspec(text);
        }
        let mut parts = vec![text];
        if self.grammar.program == "kubectl" && self.operands.len() == 1 {
            parts = text.splitn(2, '/').collect();
        }
        for part in parts {
            let word = word.with_text(&normalize_operand(self.grammar.canonicalize_operand(part)));
            self.operands.push(Operand { word, may_be_value });
        }
    }

    /// Returns the destination of `refspec`, and adds the options that its form stands for.
    fn normalize_refspec<'a>(&mut self, refspec: &'a str) -> &'a str {
        let unforced = refspec.trim_start_matches('+');
        if unforced.len() < refspec.len() {
            self.add_option("-f", None, Certainty::Certain);
        }
        if unforced.len() > 1 && unforced.starts_with(':') {
            self.add_option("-d", None, Certainty::Certain);
        }
        if unforced.contains("://") || (unforced.contains('@') && self.operands.len() == 1) {
            return refspec;
        }
        let destination = unforced.rsplit(':').next().unwrap_or(unforced);
        let name = destination.strip_prefix("refs/").unwrap_or(destination);
        name.strip_prefix("heads/").or(name.strip_prefix("tags/")).unwrap_or(name)
    }

    fn add_option_word<'a>(
        &mut self,
        word: &ScannedWord,
        rest: &mut impl Iterator<Item = &'a ScannedWord>,
    ) {
        let (name, attached) = match word.text.split_once('=') {
            Some((name, value)) => (name, Some(word.with_text(value))),
            None => (word.text.as_str(), None),
        };
        let name = match self.grammar.takes_clusters() {
            true => name,
            false => name.strip_prefix('-').filter(|name| name.starts_with('-')).unwrap_or(name),
        };
        let spec = self.grammar.find_option(name);
        let is_single = spec.is_some()
            || name.starts_with("--")
            || name.len() == 2
            || !self.grammar.takes_clusters();
        if !is_single && self.add_cluster(word, rest) {
            return;
        }
        if spec.is_none() && name.starts_with("--") {
            let abbreviated = self
                .grammar
                .options()
                .filter(|spec| spec.spellings().any(|long| long.starts_with(name)));
            for spec in abbreviated {
                self.add_option(spec.canonical_name(), None, Certainty::Possible);
            }
        }
        let value = attached.or_else(|| self.take_value(spec, rest));
        self.add_option(name, value, Certainty::Certain);
        if let Some(option) = self.options.last_mut() {
            option.is_ambiguous = !is_single;
        }
    }

    /// Adds the letters of a cluster up to the first that the grammar lacks. Returns whether that was all.
    fn add_cluster<'a>(
        &mut self,
        word: &ScannedWord,
        rest: &mut impl Iterator<Item = &'a ScannedWord>,
    ) -> bool {
        let mut certainty = Certainty::Certain;
        for (index, letter) in word.text.char_indices().skip(1).take(MAX_CLUSTER_LENGTH) {
            let name = format!("-{letter}");
            let spec = self.grammar.find_option(&name);
            if spec.is_none() && self.grammar.expand_shorthand(&name).next().is_none() {
                // The remaining letters may be this option's value.
                certainty = Certainty::Possible;
                continue;
            }
            if certainty == Certainty::Certain && spec.is_some_and(OptionSpec::takes_value) {
                let value = match &word.text[index + letter.len_utf8()..] {
                    "" => self.take_value(spec, rest),
                    attached => Some(word.with_text(attached)),
                };
                self.add_option(&name, value, certainty);
                return true;
            }
            self.add_option(&name, None, certainty);
        }
        self.has_unknown_option |= word.text.len() > MAX_CLUSTER_LENGTH;
        certainty == Certainty::Certain
    }

    fn take_value<'a>(
        &mut self,
        spec: Option<OptionSpec>,
        rest: &mut impl Iterator<Item = &'a ScannedWord>,
    ) -> Option<ScannedWord> {
        if !spec?.takes_value() {
            return None;
        }
        let value = rest.next()?;
        self.has_unknown_option |= value.expansion == Expansion::Split;
        Some(value.clone())
    }

    fn add_option(&mut self, spelling: &str, value: Option<ScannedWord>, certainty: Certainty) {
        let mut parts = self.grammar.expand_shorthand(spelling).peekable();
        if parts.peek().is_some() {
            return parts.for_each(|part| self.add_option(part, None, certainty));
        }
        let spec = self.grammar.find_option(spelling);
        let name = spec.map_or(spelling, |spec| spec.canonical_name());
        for implied in self.grammar.list_implied_options(name) {
            self.add_option(implied, None, Certainty::Possible);
        }
        if self.grammar.program == "git" && self.operands.is_empty() {
            let is_setting = matches!(name, "-c" | "--config-env");
            self.has_unknown_option |= is_setting && value.as_ref().is_some_and(may_replace_option);
        }
        self.options.push(ParsedOption {
            name: name.to_owned(),
            value,
            spec,
            // After `--` it is an operand, unless the program passes it on to another.
            certainty: if self.follows_separator { Certainty::Possible } else { certainty },
            is_global: self.operands.is_empty() && self.grammar.count_subcommand_levels() > 0,
            is_ambiguous: false,
        });
    }
}

/// Whether git's `-c setting` may have an option's effect, as `core.hooksPath` has that of `--no-verify`.
fn may_replace_option(setting: &ScannedWord) -> bool {
    let inert = "user. color. advice. pager. i18n. safe. core.quotepath core.pager core.editor";
    let key = setting.text.to_lowercase();
    !inert.split(' ').any(|prefix| key.starts_with(prefix))
}

/// The most letters of a cluster that are read one by one.
const MAX_CLUSTER_LENGTH: usize = 64;

/// Removes `.`, `..` and repeated or trailing slashes from an operand that may be a path.
fn normalize_operand(text: &str) -> String {
    if !text.contains('/') || text.contains("://") {
        return text.to_owned();
    }
    let mut segments = Vec::new();
    for segment in text.split('/').filter(|segment| !matches!(*segment, "" | ".")) {
        match segments.last() {
            Some(&last) if segment == ".." && last != ".." && last != "~" => {
                segments.truncate(segments.len() - 1)
            }
            None if segment == ".." && text.starts_with('/') => {}
            _ => segments.push(segment),
        }
    }
    match (text.starts_with('/'), segments.join("/")) {
        (true, path) => format!("/{path}"),
        (false, path) if path.is_empty() => ".".to_owned(),
        (false, path) => path,
    }
}
