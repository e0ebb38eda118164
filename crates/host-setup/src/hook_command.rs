//! Recognises `countersign hook HOST` in a hook's shell command.

use std::path::Path;

use agent_hooks::Host;
use approval_settings::{Pin, PinError};

use crate::{error::Error, setup::Setup};

const PIN_OPTION: &str = "--pin";

/// A shell command that runs Countersign's hook, possibly among words that the user added.
#[derive(Debug, Clone)]
pub(crate) struct HookCommand {
    pub text: String,
    pub program: String,
    pub pins: Vec<Pin>,
    /// The program, `hook`, the host and the pins, as `init` quotes them.
    invocation: String,
    /// Whether the command sets a location variable itself, which a pin would override.
    pub sets_location: bool,
}

impl HookCommand {
    pub fn format(program: &str, host: Host, pins: &[Pin]) -> Result<String, Error> {
        let pins: Vec<String> = pins.iter().map(Pin::to_string).collect();
        let options = pins.iter().flat_map(|pin| [PIN_OPTION, pin]);
        Ok(shlex::try_join([program, "hook", host.name()].into_iter().chain(options))?)
    }

    pub fn parse(text: &str, host: Host, setup: &Setup) -> Option<Self> {
        let words = shlex::split(text)?;
        let start = words.iter().position(|word| setup.is_countersign(word) && !word.contains('='));
        let start = start.or_else(|| words.iter().position(|word| setup.is_countersign(word)))?;
        let mut arguments = words[start + 1..].iter().filter(|word| *word != "--verbose");
        if arguments.next()? != "hook" || arguments.next()?.trim_end_matches(';') != host.name() {
            return None;
        }
        let values = words.array_windows().filter(|[option, _]| option == PIN_OPTION);
        // The hook itself reports an invalid pin.
        let pins: Vec<Pin> = values.flat_map(|[_, value]| value.parse()).collect();
        let program = words[start].clone();
        let sets_location =
            words[..start].iter().any(|word| word.parse::<Pin>() != Err(PinError::UnknownVariable));
        let invocation = Self::format(&program, host, &pins).ok()?;
        Some(Self { text: text.to_owned(), program, pins, invocation, sets_location })
    }

    /// Whether the command is exactly what `init` writes, in this release or the last.
    pub fn is_generated(&self) -> bool {
        self.text == self.invocation && Path::new(&self.program).is_absolute()
    }

    /// The command with `invocation` in place of its own, and the user's other words unchanged.
    /// `None` if that cannot be done by a plain substitution.
    pub fn replace_invocation(&self, invocation: &str) -> Option<String> {
        let (before, after) = self.text.split_once(&self.invocation)?;
        let is_delimited = (before.is_empty() || before.ends_with(' '))
            && (after.is_empty() || after.starts_with([' ', ';']));
        (is_delimited && !self.sets_location && !after.contains(PIN_OPTION))
            .then(|| format!("{before}{invocation}{after}"))
    }
}
