//! The page's files, embedded in the binary.

use std::sync::LazyLock;

use regex::Regex;

macro_rules! embed_files {
    ($($name:literal)+) => { &[$(($name, include_str!(concat!("page/", $name)))),+] };
}

const FILES: &[(&str, &str)] = embed_files! {
    "index.html" "icon.svg" "layout.css" "statistics.css" "list.css" "inbox.css"
    "main.js" "action.js" "api.js" "detail.js" "dom.js" "filters.js" "format.js" "inbox.js"
    "list.js" "rules.js" "sessions.js" "statistics.js" "status.js" "suggestions.js"
};

/// A quoted link from one of the files to another.
static LINK_PATTERN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"["']\./[a-z]+\.[a-z]+"#).expect("the pattern is valid"));

/// The media type and text of the file at `path`. Every request needs the token, and a browser
/// adds none to a stylesheet or an import, so it is written into each link.
pub(crate) fn render_asset(path: &str, token: Option<&str>) -> Option<(&'static str, String)> {
    let requested = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
    let (name, text) = FILES.iter().find(|(name, _)| *name == requested)?;
    let media_type = match name.rsplit('.').next()? {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    // The token comes from the request, and must not be able to end the link's quotes.
    let is_inert = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    let text = match token.filter(|token| token.bytes().all(is_inert)) {
        Some(token) => LINK_PATTERN.replace_all(text, format!("$0?token={token}")).into_owned(),
        None => (*text).to_owned(),
    };
    Some((media_type, text))
}
