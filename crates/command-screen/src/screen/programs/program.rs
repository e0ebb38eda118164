//! The screen's model of one program.

use crate::screen::{
    call::{Call, Stream},
    failure::Proof,
    flags::{Flags, ParsedArgs, Style},
};

pub(in crate::screen) struct Program {
    pub names: &'static [&'static str],
    pub grammar: Grammar,
    #[cfg_attr(not(test), expect(dead_code, reason = "the tests run the examples"))]
    pub accepts: &'static [&'static str],
    #[cfg_attr(not(test), expect(dead_code, reason = "the tests run the examples"))]
    pub refuses: &'static [&'static str],
}

/// How a program's arguments are proved.
pub(in crate::screen) enum Grammar {
    /// Flags from a table, and a check of the operands.
    Flags(Style, Flags, fn(&Call, &ParsedArgs) -> Proof<Stream>),
    /// A syntax of its own.
    Custom(fn(&Call) -> Proof<Stream>),
    /// It only runs another command, which is proved in turn.
    Wrapper(fn(&Call) -> Proof<Stream>),
}

impl Program {
    pub fn is_wrapper(&self) -> bool {
        matches!(self.grammar, Grammar::Wrapper(_))
    }

    pub fn prove_call(&self, call: &Call) -> Proof<Stream> {
        match self.grammar {
            Grammar::Flags(..) if matches!(call.args, [only] if only.text == "--version") => {
                Ok(Stream::Text)
            }
            Grammar::Flags(style, flags, prove) => {
                prove(call, &ParsedArgs::parse(call.args, &[flags], style)?)
            }
            Grammar::Custom(prove) | Grammar::Wrapper(prove) => prove(call),
        }
    }
}
