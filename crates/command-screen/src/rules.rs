//! The user's rules: actions to allow, to ask about and to deny.

mod access;
mod allow;
mod arguments;
mod command;
mod comparison;
mod error;
mod grammar;
mod matching;
mod parse;
mod path;
mod programs;
mod restriction;
mod rule;
mod scan;
mod scanned_command;
mod tool;
mod traversal;
mod word;

pub(crate) use self::{
    allow::{find_line_allow_rule, find_tool_allow_rule},
    restriction::{ReadRestrictions, RestrictionSearch, find_name_restriction},
    word::CommandWord,
};
pub use self::{
    error::RuleError,
    matching::{Certainty, RuleList, RuleMatch},
    rule::{Rule, Rules},
};
