//! Limits on the text that is parsed.

/// Maximum length of a script, in bytes.
pub const MAX_LENGTH: usize = 64 * 1024;
/// Maximum number of tokens in a script, including its substitutions. A token and its node in the
/// syntax tree take several hundred bytes, so this is what bounds memory.
pub const MAX_TOKENS: usize = 4096;
/// Maximum nesting depth of groups and loops, of substitutions, and of wrappers, each counted separately.
pub const MAX_DEPTH: usize = 16;
