//! Tests that the manual's examples and links hold.

use std::{fs, path::PathBuf};

use clap::Parser;
use countersign::settings::SettingsFile;
use pulldown_cmark::{CodeBlockKind, Event, Tag};
use serde_json::Value;

use crate::{Task, project};

fn read_pages() -> Vec<(PathBuf, String)> {
    let files = ["", "docs", "docs/reference"]
        .into_iter()
        .flat_map(|directory| fs::read_dir(project::get_root_directory().join(directory)).unwrap());
    let pages = files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// Every fenced block in `language`, with its page.
fn find_code_blocks(language: &str) -> Vec<(PathBuf, String)> {
    let mut blocks = Vec::new();
    for (page, text) in read_pages() {
        let events: Vec<_> =
            pulldown_cmark::TextMergeStream::new(pulldown_cmark::Parser::new(&text)).collect();
        for pair in events.windows(2) {
            if let [Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))), Event::Text(code)] =
                pair
                && **name == *language
            {
                blocks.push((page.clone(), code.to_string()));
            }
        }
    }
    assert!(!blocks.is_empty(), "the manual has no {language} example");
    blocks
}

fn parse_command(words: &[&str]) -> Result<(), clap::Error> {
    let parsed = match words {
        ["countersign", args @ ..]
        | ["cargo", "run", "--", args @ ..]
        | ["cargo", "run", _, "--", args @ ..] => {
            countersign::command().try_get_matches_from([&["countersign"], args].concat()).map(drop)
        }
        ["cargo", "xtask", ..] => Task::try_parse_from(&words[1..]).map(drop),
        _ => Ok(()),
    };
    // `--help` is reported as an error that goes to standard output.
    parsed.or_else(|error| if error.use_stderr() { Err(error) } else { Ok(()) })
}

#[test]
fn every_command_parses() {
    for (page, block) in find_code_blocks("sh") {
        for line in block.replace("\\\n", " ").lines() {
            let words =
                shlex::split(line).unwrap_or_else(|| panic!("{page:?}: unclosed quote in {line}"));
            let words: Vec<_> = words.iter().map(String::as_str).collect();
            for command in words.split(|word| ["|", "&&", ">", "<"].contains(word)) {
                parse_command(command).unwrap_or_else(|error| panic!("{page:?}: {line}: {error}"));
            }
        }
    }
}

#[test]
fn every_settings_example_loads() {
    for (page, block) in find_code_blocks("yaml") {
        // A list is a patch file of dsh's, which the hook's tests cover.
        if block.starts_with("- ") {
            continue;
        }
        SettingsFile::parse(&block).unwrap_or_else(|error| panic!("{page:?}: {error}\n{block}"));
    }
}

#[test]
fn every_json_example_parses_and_its_proxy_command_is_valid() {
    for (page, block) in find_code_blocks("json") {
        for value in serde_json::Deserializer::from_str(&block).into_iter::<Value>() {
            let value = value.unwrap_or_else(|error| panic!("{page:?}: {error}\n{block}"));
            for (_, agent) in value["agent_servers"].as_object().into_iter().flatten() {
                let args =
                    agent["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
                let words: Vec<_> = ["countersign"].into_iter().chain(args).collect();
                parse_command(&words).unwrap_or_else(|error| panic!("{page:?}: {error}"));
            }
        }
    }
}

#[test]
fn every_link_to_a_file_resolves() {
    for (page, text) in read_pages() {
        for event in pulldown_cmark::Parser::new(&text) {
            if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
                && !dest_url.contains("://")
            {
                let file = dest_url.split('#').next().unwrap();
                assert!(page.parent().unwrap().join(file).exists(), "{page:?} links to {dest_url}");
            }
        }
    }
}
