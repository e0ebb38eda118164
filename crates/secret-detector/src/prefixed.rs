//! Tokens that their issuer marks with a prefix.

use std::ops::Range;

use crate::value::{find_run, is_word_start};

/// Each prefix, and the minimum length of a token that has it.
#[rustfmt::skip]
pub const PREFIXES: &[(&str, usize)] = &[
    ("sk-", 19), ("sk_live_", 18), ("sk_test_", 18), ("rk_live_", 18), ("rk_test_", 18), ("whsec_", 22),
    ("ghp_", 20), ("gho_", 20), ("ghu_", 20), ("ghs_", 20), ("ghr_", 20), ("github_pat_", 30),
    ("glpat-", 20), ("gldt-", 20), ("glrt-", 20), ("glptt-", 20), ("glsa_", 30),
    ("xoxa-", 15), ("xoxb-", 15), ("xoxp-", 15), ("xoxr-", 15), ("xoxs-", 15), ("xapp-", 20),
    ("AKIA", 20), ("ASIA", 20), ("ABSK", 60), ("AIza", 30), ("ya29.", 25), ("GOCSPX-", 25), ("eyJ", 40),
    ("npm_", 36), ("pypi-", 40), ("rubygems_", 40), ("hf_", 32), ("gsk_", 32), ("xai-", 36),
    ("pplx-", 36), ("r8_", 36), ("nvapi-", 36), ("SG.", 40), ("dop_v1_", 40), ("dckr_pat_", 25),
    ("shpat_", 30), ("shpss_", 30), ("hvs.", 28), ("hvb.", 28), ("AGE-SECRET-KEY-", 40),
    ("ATATT", 40), ("lin_api_", 36), ("ntn_", 40), ("sbp_", 40), ("sb_secret_", 30), ("sntrys_", 40),
    ("sntryu_", 40), ("tskey-", 25), ("dp.pt.", 40), ("dp.st.", 40), ("PMAK-", 40), ("figd_", 40), ("countersign_", 76),
    ("hooks.slack.com/services/", 50), ("discord.com/api/webhooks/", 60),
];

pub struct Candidate {
    pub span: Range<usize>,
    pub is_token: bool,
}

/// The word that starts at `offset`, where `prefix` matches if case is ignored.
pub fn find_candidate(
    text: &str,
    offset: usize,
    &(prefix, min_length): &(&str, usize),
) -> Option<Candidate> {
    if !text[offset..].starts_with(prefix) || !is_word_start(text, offset) {
        return None;
    }
    let is_url = prefix.ends_with('/');
    let has_dots = prefix.ends_with('.') || prefix == "eyJ";
    let body = find_run(text, offset + prefix.len(), |byte| {
        byte.is_ascii_alphanumeric()
            || matches!(byte, b'_' | b'-')
            || (has_dots && byte == b'.')
            || (is_url && byte == b'/')
    });
    let value = &text[body.clone()];
    // Words joined by underscores, such as npm's variables, and words in a path are names.
    let is_name = (value.contains('_')
        && value.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_'))
        || (!is_url
            && text[..offset].ends_with('/')
            && value.split(['_', '-']).all(|word| word.len() < 16));
    let start = if is_url { body.start } else { offset };
    Some(Candidate { is_token: body.end - offset >= min_length && !is_name, span: start..body.end })
}
