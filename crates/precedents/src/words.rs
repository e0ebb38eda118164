//! Word lists, written as space-separated strings.

pub(crate) fn is_listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == word)
}

/// The last component of a command's first word.
pub(crate) fn get_program_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}
