//! Compares a command's options and operands with those of a restriction.

use super::{
    arguments::{Arguments, Operand, ParsedOption},
    matching::{Certainty, matches_wildcard},
    word::{Expansion, ScannedWord, WILDCARD, is_listed},
};

/// Options that are unlikely to be another spelling of a restricted one.
const COMMON_OPTIONS: &str = "-h -q -v --help --quiet --verbose --version";

/// Whether the word `actual` may be the pattern's word `expected`.
fn may_match_word(expected: &str, actual: &ScannedWord) -> bool {
    if let Some((prefix, _)) = expected.split_once(WILDCARD) {
        let known_prefix = actual.text.split(['$', '*', '?', '[']).next().unwrap_or_default();
        return matches_wildcard(&expected.to_lowercase(), WILDCARD, &actual.text.to_lowercase())
            || (!actual.is_literal()
                && (prefix.starts_with(known_prefix) || known_prefix.starts_with(prefix)));
    }
    // One of the two may be the absolute form of the other.
    let is_tail = |long: &str, short: &str| {
        long.starts_with(['/', '~', '.'])
            && long
                .strip_suffix(short.trim_start_matches("~/"))
                .is_some_and(|rest| rest.ends_with('/'))
    };
    actual.may_equal(expected)
        || is_tail(&actual.text, expected)
        || is_tail(expected, &actual.text)
        || actual.text.strip_suffix('*').is_some_and(|directory| {
            directory == expected || directory.strip_suffix('/') == Some(expected)
        })
}

pub(super) struct Comparison {
    pub expected: Arguments,
    pub actual: Arguments,
    pub has_wildcard_program: bool,
    /// Whether a wildcard stands where the subcommand would.
    pub skips_subcommand: bool,
}

impl Comparison {
    fn required_options(&self) -> impl Iterator<Item = &ParsedOption> {
        self.expected.options.iter().filter(|option| option.certainty == Certainty::Certain)
    }

    /// Whether the command surely has more arguments than an exact pattern, in any spelling.
    pub fn has_extra_arguments(&self) -> bool {
        let count_operands = |arguments: &Arguments, is_counted: fn(&Operand) -> bool| {
            let operands = arguments.operands.iter().filter(|operand| is_counted(operand));
            operands
                .filter(|operand| !arguments.grammar.is_optional_subcommand(&operand.word.text))
                .count()
        };
        let is_extra = |actual: &ParsedOption| {
            !actual.is_global
                && actual.certainty == Certainty::Certain
                && self.expected.options.iter().all(|expected| {
                    self.compare_names(expected, actual).is_none()
                        && self.compare_names(actual, expected).is_none()
                })
        };
        count_operands(&self.actual, |operand| operand.word.is_literal() && !operand.may_be_value)
            > count_operands(&self.expected, |_| true)
            || self.actual.options.iter().any(is_extra)
    }

    pub fn match_options(&self) -> Option<Certainty> {
        self.required_options().try_fold(Certainty::Certain, |certainty, expected| {
            let found = self.find_option(expected).or_else(|| self.find_cluster_letters(expected));
            let unknown = self.actual.has_unknown_option.then_some(Certainty::Possible);
            Some(certainty.max(found.or(unknown)?))
        })
    }

    fn find_option(&self, expected: &ParsedOption) -> Option<Certainty> {
        let compare = |actual: &ParsedOption| {
            // git's `-c` before the subcommand is not the subcommand's `-c`.
            if self.actual.grammar.program == "git"
                && expected.is_global != actual.is_global
                && !self.skips_subcommand
            {
                return None;
            }
            let by_name = self.compare_names(expected, actual)?.max(actual.certainty);
            let by_value = match (&expected.value, &actual.value) {
                (None, _) => Certainty::Certain,
                (Some(expected), Some(actual)) if expected.text == actual.text => {
                    Certainty::Certain
                }
                (Some(expected), Some(actual)) if !may_match_word(&expected.text, actual) => {
                    return None;
                }
                (Some(expected), None)
                    if actual.spec.is_none() && !self.has_word(&expected.text, 0) =>
                {
                    return None;
                }
                _ => Certainty::Possible,
            };
            Some(by_name.max(by_value))
        };
        self.actual.options.iter().filter_map(compare).min()
    }

    /// The pattern's `-ab` may be the command's `-a -b`, or `-a --bare`.
    fn find_cluster_letters(&self, expected: &ParsedOption) -> Option<Certainty> {
        let has_letter = |letter| {
            let name = format!("-{letter}");
            let spec = self.expected.grammar.find_option(&name);
            let name = spec.map_or(name, |spec| spec.canonical_name().to_owned());
            self.find_option(&ParsedOption {
                name,
                value: None,
                spec,
                is_ambiguous: false,
                ..*expected
            })
            .is_some()
        };
        (expected.is_ambiguous && expected.name.chars().skip(1).all(has_letter))
            .then_some(Certainty::Possible)
    }

    fn compare_names(&self, expected: &ParsedOption, actual: &ParsedOption) -> Option<Certainty> {
        if expected.name == actual.name {
            return Some(Certainty::Certain);
        }
        let [expected_name, actual_name] =
            [expected, actual].map(|option| option.name.trim_start_matches('-'));
        let [expects_short, is_short] =
            [expected_name, actual_name].map(|name| name.chars().count() == 1);
        if expected.spec.is_some() || actual.spec.is_some() {
            return None;
        }
        let is_in_cluster =
            expects_short && actual.is_ambiguous && actual_name.contains(expected_name);
        let is_abbreviation =
            !is_short && expected_name.to_lowercase().starts_with(&actual_name.to_lowercase());
        let has_other_form =
            expects_short != is_short || (actual.is_ambiguous && expected.name.starts_with("--"));
        let may_be_synonym = has_other_form
            && !self.has_wildcard_program
            && !(expects_short && actual.is_ambiguous)
            && {
                let has_initial = |long: &str, letters: &str| {
                    long.chars().next().is_some_and(|initial| {
                        letters.chars().any(|letter| letter.eq_ignore_ascii_case(&initial))
                    })
                };
                let shares_initial = match expects_short {
                    true => has_initial(actual_name, expected_name),
                    false => {
                        self.actual.grammar.takes_clusters()
                            && has_initial(expected_name, actual_name)
                    }
                };
                // Nothing is known about the program, so any short option may be any long one.
                shares_initial
                    || (!self.actual.grammar.is_known()
                        && !expected.is_ambiguous
                        && !is_listed(COMMON_OPTIONS, &actual.name))
            };
        (is_in_cluster || is_abbreviation || may_be_synonym).then_some(Certainty::Possible)
    }

    pub fn match_operands(&self) -> Option<Certainty> {
        let (expected, actual) = (&self.expected.operands[..], &self.actual.operands[..]);
        let is_prefix = expected.len() <= actual.len()
            && expected
                .iter()
                .zip(actual)
                .all(|(expected, actual)| expected.word.text == actual.word.text);
        if is_prefix {
            return Some(Certainty::Certain);
        }
        let grammar = &self.actual.grammar;
        let is_optional = |operand: &Operand| grammar.is_optional_subcommand(&operand.word.text);
        let required = &expected[usize::from(expected.len() > 1 && is_optional(&expected[0]))..];
        // `terraform apply -destroy` is another spelling of `terraform destroy`.
        let is_destroy = matches!(required, [only] if only.word.text == "destroy")
            && actual.iter().any(|operand| operand.word.text == "apply")
            && self.actual.options.iter().any(|option| option.name == "-destroy");
        (is_destroy || self.may_have_operands(required)).then_some(Certainty::Possible)
    }

    fn may_have_operands(&self, expected: &[Operand]) -> bool {
        let (grammar, actual) = (&self.actual.grammar, &self.actual.operands);
        let selects_workspace =
            actual.first().is_some_and(|first| first.word.text.starts_with("workspace"));
        let level_count = if self.skips_subcommand || selects_workspace {
            0
        } else {
            grammar.count_subcommand_levels()
        };
        let subcommand_count =
            expected.iter().take(level_count).take_while(|operand| !operand.may_be_value).count();
        let mut index = 0;
        for subcommand in &expected[..subcommand_count] {
            loop {
                let Some(operand) = actual.get(index) else {
                    return self.actual.has_unknown_option;
                };
                let is_alias = index == 0
                    && !operand.may_be_value
                    && grammar.may_be_alias(&operand.word.text, &subcommand.word.text);
                if operand.word.expansion == Expansion::Split {
                    return true;
                }
                index += 1;
                if operand.word.may_equal(&subcommand.word.text)
                    || matches_wildcard(&subcommand.word.text, WILDCARD, &operand.word.text)
                {
                    break;
                }
                if is_alias {
                    return true;
                }
                if !operand.may_be_value && !grammar.is_optional_subcommand(&operand.word.text) {
                    return false;
                }
            }
        }
        let rest = &expected[subcommand_count..];
        if grammar.is_command("git push") && self.expected.grammar.is_command("git push") {
            return self.may_push(rest, &actual[index.max(1).min(actual.len())..]);
        }
        rest.iter().all(|operand| self.has_word(&operand.word.text, index))
    }

    /// Whether an operand from `start` on, or an unknown option's value, may be `expected`.
    fn has_word(&self, expected: &str, start: usize) -> bool {
        let unknown_options = || self.actual.options.iter().filter(|option| option.spec.is_none());
        let operands = self.actual.operands[start..].iter().map(|operand| &operand.word);
        let mut words =
            operands.chain(unknown_options().filter_map(|option| option.value.as_ref()));
        words.any(|word| may_match_word(expected, word))
            || unknown_options()
                .any(|option| option.is_ambiguous && option.name.ends_with(expected))
    }

    /// `git push` takes the remote and the branch from its configuration unless they are written.
    fn may_push(&self, expected: &[Operand], actual: &[Operand]) -> bool {
        let is_implicit = |refspec: &Operand| {
            matches!(refspec.word.text.as_str(), "HEAD" | "@" | "")
                || refspec.word.text.contains('*')
        };
        let has_implicit_refspec = actual.len() < 2
            || actual[1..].iter().any(is_implicit)
            || self.actual.options.iter().any(|option| option.name == "--all");
        let has_implicit_remote =
            actual.first().is_none_or(|remote| remote.word.text.contains(['/', ':']));
        expected.iter().enumerate().all(|(index, operand)| {
            let is_remote = index == 0 && (expected.len() > 1 || operand.word.text == "origin");
            actual.iter().any(|actual| may_match_word(&operand.word.text, &actual.word))
                || if is_remote { has_implicit_remote } else { has_implicit_refspec }
        })
    }
}
