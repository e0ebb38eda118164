//! A saved projection saves time and changes nothing else.

use std::fs;

use approval_core::{Block, Event, Header, Payload, Projection, Saved};
use serde::{Deserialize, Serialize};
use session_log::Store;

use crate::support::{TestStore, create_message, id};

#[derive(Default, Serialize, Deserialize)]
struct Words {
    all: String,
    /// How many events this process folded.
    #[serde(skip)]
    folded: u64,
}

impl Projection for Words {
    fn new(_: &Header) -> Self {
        Self::default()
    }

    fn apply(&mut self, event: &Event) {
        self.folded += 1;
        if let Payload::UserMessage(message) = &event.payload {
            self.all += &Block::words(&message.content);
        }
    }

    fn saved_as(&mut self) -> Option<(&'static str, &mut dyn Saved)> {
        Some(("words", self))
    }
}

fn project_session(fixture: &TestStore) -> (String, u64) {
    fixture
        .resume()
        .unwrap()
        .project(|words: &mut Words| (words.all.clone(), words.folded))
        .unwrap()
}

/// A session of 200 messages that each say `word`, projected once.
fn create_saved_fold(word: &str) -> TestStore {
    let fixture = TestStore::new();
    fixture.create().append_all(vec![create_message(word); 200]).unwrap();
    assert_eq!(project_session(&fixture), (word.repeat(200), 200));
    fixture
}

#[test]
fn the_next_process_folds_only_what_is_new() {
    let fixture = create_saved_fold("a");
    assert_eq!(project_session(&fixture), ("a".repeat(200), 0));
    fixture.resume().unwrap().append(create_message("b")).unwrap();
    assert_eq!(project_session(&fixture), ("a".repeat(200) + "b", 1));
}

#[test]
fn a_fold_that_is_ahead_of_the_caller_is_not_used() {
    let (fixture, mut words) = (create_saved_fold("a"), Words::default());
    fixture.store.fold(&id(), 3, &mut words).unwrap();
    assert_eq!(words.all, "aaa");
    assert!(fixture.store.fold(&id(), 201, &mut Words::default()).is_err());
}

#[test]
fn a_fold_that_is_damaged_or_of_another_log_is_not_used() {
    let (fixture, other) = (create_saved_fold("a"), create_saved_fold("b"));
    let file = |fixture: &TestStore| fixture.get_sidecar_path("folds").join("words");
    let [own, foreign] =
        [&fixture, &other].map(|fixture| fs::read_to_string(file(fixture)).unwrap());
    for text in [&*own.replace("aaa", "ccc"), &own[..own.len() / 2], "", &foreign] {
        fs::write(file(&fixture), text).unwrap();
        assert_eq!(project_session(&fixture), ("a".repeat(200), 200));
    }
    fixture.write(fixture.read_text().replace('\n', "\r\n"));
    assert_eq!(project_session(&fixture), ("a".repeat(200), 200));
}

#[test]
fn removing_a_session_removes_its_folds() {
    let fixture = create_saved_fold("a");
    fixture.store.remove(&id()).unwrap();
    assert_eq!(fs::read_dir(fixture.store.root()).unwrap().count(), 0);
}
