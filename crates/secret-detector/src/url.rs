//! Credentials in the user information of a URL.

use std::ops::Range;

use crate::{
    label::Label,
    value::{self, Context, Syntax, find_run},
};

const MAX_USER_INFO_BYTES: usize = 512;

/// Words before a colon that are a scheme, and not a user's name.
const SCHEMES: &[&str] =
    &["docker", "github", "jsr", "mailto", "npm", "patch", "sip", "workspace", "xmpp"];

fn is_user_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.%+@".contains(&byte)
}

/// The password, or a token in the place of the user, of the authority that begins at `start`.
pub fn find_password(text: &str, start: usize) -> Option<Range<usize>> {
    let user = find_run(text, start, is_user_byte);
    let Some(rest) = text[user.end..].strip_prefix(':') else {
        let (name, _) = text[user].split_once('@')?;
        let context = Context { label: Label::Weak, syntax: Syntax::Literal };
        return value::is_credential(name, context).then_some(start..start + name.len());
    };
    // Masking a port and a path would misstate the host that the URL names.
    let after_digits = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    if after_digits.starts_with(['/', '?', '\\', ';', '&', '|', ')', '>', ','])
        || (after_digits.starts_with('#') && text[user.clone()].contains('.'))
    {
        return None;
    }
    // Users do not always percent-encode a password, so it may hold `/`, `#` or `@`.
    let rest = &rest[..rest.floor_char_boundary(MAX_USER_INFO_BYTES)];
    let rest = rest.split("://").next()?.split(|c: char| c <= ' ' || "\"'`".contains(c)).next()?;
    let first_at = rest.find('@')?;
    let host_end =
        rest[first_at..].find(['/', '?', ',', ';']).map_or(rest.len(), |end| first_at + end);
    let password = &rest[..rest[..host_end].rfind('@')?];
    value::is_credential(password, Context::explicit(Label::Password))
        .then_some(user.end + 1..user.end + 1 + password.len())
}

/// The password in `user:password@host` with no scheme, given the offset of the `@`.
pub fn find_bare_password(text: &str, at: usize) -> Option<Range<usize>> {
    let host =
        find_run(text, at + 1, |byte| byte.is_ascii_alphanumeric() || b".-:".contains(&byte));
    if host.is_empty() || text[host.end..].starts_with('@') {
        return None;
    }
    let before = text.as_bytes()[..at].iter().rev().take(MAX_USER_INFO_BYTES);
    let length =
        before.take_while(|byte| !value::is_delimiter(**byte) && !b"=/,".contains(byte)).count();
    let (user, password) = text.get(at - length..at)?.split_once(':')?;
    let host = &text[host];
    let has_port = host
        .split_once(':')
        .is_some_and(|(_, port)| port.starts_with(|c: char| c.is_ascii_digit()));
    let is_address = !user.is_empty()
        && user.bytes().all(is_user_byte)
        && !user.rsplit('@').any(|name| SCHEMES.contains(&name))
        && !text[..at - length].ends_with('/')
        && !host.starts_with("sha256:")
        && (has_port || host.starts_with(|c: char| c.is_ascii_alphabetic()));
    let syntax = if has_port || host == "tcp" { Syntax::Explicit } else { Syntax::Ambiguous };
    (is_address && value::is_credential(password, Context { label: Label::Password, syntax }))
        .then_some(at - password.len()..at)
}
