//! The session so far, within fixed budgets, as records whose authors the host assigns.
//!
//! Entries are only appended until a budget is exceeded, and then most are dropped at once. Between
//! those rare trims each prompt extends the one before, which is what a provider's cache needs.

mod budget;
mod entry;

use std::{cmp::Reverse, collections::VecDeque, mem};

use approval_core::{
    Asked, Block, Decider, Event, Header, Outcome, Payload, RequestId, Source, UserAnswer,
    UserMessage,
};
use serde::{Deserialize, Serialize};

use self::{
    budget::{BudgetCategory, KIB, MAX_TOTAL_BYTES},
    entry::{Author, Entry},
};
use super::record::clip_to_budget;
use crate::texts::PASTED_ATTACHMENT_NAME;

/// Maximum size of one assistant message, tool call, output or attachment.
const MAX_ENTRY_BYTES: usize = KIB;
/// Maximum size of a question that the person answered, or of a parent agent's prompt.
const MAX_QUESTION_BYTES: usize = 4 * KIB;
/// Maximum size of one message or paste of the person's.
const MAX_MESSAGE_BYTES: usize = 56 * KIB;
/// What is kept of a paste when the person's budget is exceeded.
const SHORTENED_PASTE_BYTES: usize = 2 * KIB;
/// A page ends at the first record past this size.
const PAGE_BYTES: usize = KIB;
/// How many requests are remembered. A host may ask the person even after an automatic grant.
const MAX_OPEN_REQUESTS: usize = 32;

/// What the transcript lacks of the person's input. Later variants are more serious.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Omission {
    None,
    /// A part of a paste, or of an option that the agent worded.
    Quoted,
    /// Something that the person typed or decided.
    Typed,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Transcript {
    /// Before this seq, a message marked as the user's is the person's.
    person_until: u64,
    /// Before this seq, such a message may be the person's.
    seed_length: u64,
    entries: Vec<Entry>,
    used_bytes: [usize; BudgetCategory::ALL.len()],
    /// The subject of each request that the person may still answer.
    open_requests: VecDeque<(RequestId, String)>,
    omission: Omission,
}

impl Transcript {
    pub fn new(header: &Header) -> Self {
        let seed_length = header.seed_length.unwrap_or(0);
        // In a delegated session dsh marks the parent agent's prompt as the user's. So the mark is
        // good only in events copied straight from a top-level session.
        let person_until = match header.delegation_depth {
            0 => u64::MAX,
            1 => seed_length,
            _ => 0,
        };
        Self {
            person_until,
            seed_length,
            entries: Vec::new(),
            used_bytes: Default::default(),
            open_requests: VecDeque::new(),
            omission: Omission::None,
        }
    }

    pub fn omission(&self) -> Omission {
        self.omission
    }

    /// The framed transcript. All pages but the last are the same next time, unless there is a trim.
    pub fn render_pages(&mut self) -> Vec<String> {
        let mut pages = Vec::new();
        let mut page = String::from(">>> TRANSCRIPT START\n");
        for entry in &mut self.entries {
            if entry.follows_gap {
                page.push_str("{\"author\":\"host\",\"omitted\":true}\n");
            }
            page.push_str(entry.get_or_encode_line());
            if page.len() >= PAGE_BYTES {
                pages.push(mem::take(&mut page));
            }
        }
        pages.push(page + ">>> TRANSCRIPT END\n");
        pages
    }

    pub fn apply(&mut self, event: &Event) {
        match &event.payload {
            Payload::UserMessage(message) | Payload::SteeringMessage(message) => {
                self.add_message(message, event.seq.0)
            }
            Payload::UserAnswer(answer) => self.add_answer(answer),
            Payload::MessageLost(_) => self.omission = Omission::Typed,
            Payload::AssistantMessage(message) => {
                self.add_assistant_text(&Block::words(&message.content))
            }
            Payload::ToolCall(call) => {
                let entry =
                    create_short_entry(Author::ToolCall, BudgetCategory::Agent, &call.arguments);
                self.push_entry(entry.with_label("tool", &call.name));
            }
            Payload::ToolResult(result) => {
                let entry = create_short_entry(
                    Author::ToolOutput,
                    BudgetCategory::Output,
                    &Block::words(&result.content),
                );
                self.push_entry(if result.is_error {
                    entry.with_label("status", "failed")
                } else {
                    entry
                });
            }
            Payload::Asked(asked) => {
                if self.open_requests.len() == MAX_OPEN_REQUESTS {
                    self.open_requests.pop_front();
                }
                self.open_requests.push_back((asked.id.clone(), format_subject(asked)));
            }
            Payload::Decided(decided) => match (decided.outcome, decided.by) {
                // The person may yet answer at the host's own prompt.
                (Outcome::Unavailable | Outcome::Cancelled, _) => {}
                (outcome, Some(Decider::Human)) => {
                    self.add_decision(&decided.id, outcome, decided.feedback.as_deref())
                }
                (outcome, by) => {
                    // An approver restricts as the person does, and authorizes nothing further.
                    if by == Some(Decider::Approver) && outcome == Outcome::Rejected {
                        self.add_decision(&decided.id, outcome, None);
                    }
                    decided
                        .feedback
                        .iter()
                        .for_each(|text| self.add_user_text(Author::Injected, text));
                }
            },
            Payload::Answered(answered) => {
                self.add_decision(&answered.id, answered.outcome, answered.feedback.as_deref())
            }
            _ => {}
        }
    }

    fn add_message(&mut self, message: &UserMessage, seq: u64) {
        let text = Block::words(message.authored());
        match message.source {
            _ if text.trim().is_empty() => {}
            Source::User if seq < self.person_until => {
                self.keep_question();
                self.add_user_text(Author::User, &text);
            }
            // These authorize nothing, but they may hold a limit that the person set.
            Source::User if seq < self.seed_length => {
                self.add_user_text(Author::ParentAgent, &text)
            }
            Source::Replay => self.add_quoted_text(Author::Replayed, &text),
            Source::User | Source::Agent => {
                let text = clip_to_budget(&text, MAX_QUESTION_BYTES);
                self.push_entry(Entry::new(Author::ParentAgent, BudgetCategory::Context, text));
            }
            Source::Plugin { .. } | Source::Other => {
                self.push_entry(create_short_entry(
                    Author::Injected,
                    BudgetCategory::Output,
                    &text,
                ));
            }
        }
        for block in message.authored() {
            let Block::Attachment { name, text } = block else { continue };
            let text = text.as_deref().unwrap_or_default();
            if name == PASTED_ATTACHMENT_NAME && message.source == Source::User {
                self.add_quoted_text(Author::Pasted, text);
            } else {
                let entry = create_short_entry(Author::Attachment, BudgetCategory::Output, text);
                self.push_entry(entry.with_label("name", name));
            }
        }
    }

    /// Adds text that no review may do without.
    fn add_user_text(&mut self, author: Author, text: &str) {
        let clipped = self.clip_user_text(text, MAX_MESSAGE_BYTES, Omission::Typed);
        self.push_entry(Entry::new(author, BudgetCategory::User, clipped));
    }

    /// Adds text that is whole until typed text needs its budget.
    fn add_quoted_text(&mut self, author: Author, text: &str) {
        let entry = Entry::new(
            author,
            BudgetCategory::User,
            self.clip_user_text(text, MAX_MESSAGE_BYTES, Omission::Quoted),
        );
        self.push_entry(entry.with_alternate_text(clip_to_budget(text, SHORTENED_PASTE_BYTES)));
    }

    fn clip_user_text(&mut self, text: &str, limit: usize, omission: Omission) -> String {
        let clipped = clip_to_budget(text, limit);
        if clipped != text {
            self.omission = self.omission.max(omission);
        }
        clipped
    }

    fn add_answer(&mut self, UserAnswer { question, chosen, typed }: &UserAnswer) {
        if !question.is_empty() {
            let question = clip_to_budget(question, MAX_QUESTION_BYTES);
            self.push_entry(Entry::new(Author::Assistant, BudgetCategory::Context, question));
        }
        for option in chosen {
            let option = self.clip_user_text(option, MAX_QUESTION_BYTES, Omission::Quoted);
            self.push_entry(Entry::new(Author::UserChoice, BudgetCategory::User, option));
        }
        typed.iter().for_each(|text| self.add_user_text(Author::User, text));
    }

    fn add_assistant_text(&mut self, text: &str) {
        if !text.trim().is_empty() {
            let entry = create_short_entry(Author::Assistant, BudgetCategory::Agent, text);
            self.push_entry(entry.with_alternate_text(clip_to_budget(text, MAX_QUESTION_BYTES)));
        }
    }

    /// Moves the assistant's last message to the budget that the agent's later work does not use.
    fn keep_question(&mut self) {
        let mut turn =
            self.entries.iter_mut().rev().take_while(|entry| entry.author != Author::User);
        let Some(question) = turn.find(|entry| entry.author == Author::Assistant) else { return };
        self.used_bytes[question.category as usize] -= question.size;
        question.category = BudgetCategory::Context;
        question.use_alternate_text();
        self.used_bytes[question.category as usize] += question.size;
    }

    fn add_decision(&mut self, id: &RequestId, outcome: Outcome, feedback: Option<&str>) {
        let index = self.open_requests.iter().position(|(open_id, _)| open_id == id);
        if let Some((_, subject)) = index.and_then(|index| self.open_requests.remove(index)) {
            let (category, answer) = match outcome {
                Outcome::AllowedOnce => (BudgetCategory::Context, "approved"),
                _ => (BudgetCategory::User, "rejected"),
            };
            self.push_entry(
                Entry::new(Author::UserDecision, category, subject).with_label("answer", answer),
            );
        }
        feedback.into_iter().for_each(|text| self.add_user_text(Author::User, text));
    }

    fn is_over_capacity(&self, category: BudgetCategory) -> bool {
        self.used_bytes[category as usize] > category.capacity()
    }

    fn push_entry(&mut self, entry: Entry) {
        self.used_bytes[entry.category as usize] += entry.size;
        self.entries.push(entry);
        let is_total_exceeded = self.used_bytes.iter().sum::<usize>() > MAX_TOTAL_BYTES;
        let [is_user_full, is_context_full, is_agent_full, is_output_full] =
            BudgetCategory::ALL.map(|category| self.is_over_capacity(category));
        if !(is_total_exceeded
            || is_user_full
            || is_context_full
            || is_agent_full
            || is_output_full)
        {
            return;
        }
        let mut is_dropped = vec![false; self.entries.len()];
        if is_user_full {
            self.trim_user_entries(&mut is_dropped);
        }
        if is_total_exceeded || is_user_full || is_context_full {
            self.trim_oldest(BudgetCategory::Context, &mut is_dropped);
        }
        // The provider's cache is lost either way, so these two are always trimmed too.
        self.trim_oldest(BudgetCategory::Agent, &mut is_dropped);
        self.trim_oldest(BudgetCategory::Output, &mut is_dropped);
        for (entry, follows_gap) in self.entries.iter_mut().skip(1).zip(&is_dropped) {
            entry.follows_gap |= follows_gap;
        }
        let mut is_dropped = is_dropped.into_iter();
        self.entries.retain(|_| is_dropped.next() != Some(true));
    }

    fn list_indexes(&self, category: BudgetCategory) -> Vec<usize> {
        (0..self.entries.len()).filter(|index| self.entries[*index].category == category).collect()
    }

    /// Marks all but the newest entries of `category` as dropped. The very newest always stays.
    fn trim_oldest(&mut self, category: BudgetCategory, is_dropped: &mut [bool]) {
        let mut indexes = self.list_indexes(category);
        indexes.pop();
        for index in indexes {
            if self.used_bytes[category as usize] > category.trimmed_size() {
                self.used_bytes[category as usize] -= self.entries[index].size;
                is_dropped[index] = true;
            }
        }
    }

    /// Shortens pastes, then drops them, and only then drops typed text. The longest go first.
    fn trim_user_entries(&mut self, is_dropped: &mut [bool]) {
        const USER: BudgetCategory = BudgetCategory::User;
        self.omission = self.omission.max(Omission::Quoted);
        let mut indexes = self.list_indexes(USER);
        indexes.sort_by_key(|index| Reverse(self.entries[*index].size));
        for &index in &indexes {
            let (entry, used_bytes) =
                (&mut self.entries[index], &mut self.used_bytes[USER as usize]);
            if *used_bytes > USER.trimmed_size() {
                *used_bytes -= entry.size;
                entry.use_alternate_text();
                *used_bytes += entry.size;
            }
        }
        let (pasted, typed): (Vec<_>, Vec<_>) =
            indexes.into_iter().partition(|index| self.entries[*index].author == Author::Pasted);
        for (indexes, omission) in [(pasted, Omission::Quoted), (typed, Omission::Typed)] {
            if self.is_over_capacity(USER) {
                self.omission = self.omission.max(omission);
                for index in indexes {
                    if self.used_bytes[USER as usize] > USER.trimmed_size() {
                        self.used_bytes[USER as usize] -= self.entries[index].size;
                        is_dropped[index] = true;
                    }
                }
            }
        }
    }
}

fn create_short_entry(author: Author, category: BudgetCategory, text: &str) -> Entry {
    Entry::new(author, category, clip_to_budget(text, MAX_ENTRY_BYTES))
}

/// What the person was asked about.
fn format_subject(asked: &Asked) -> String {
    let summary = asked.action.as_ref().map(|action| action.summary()).or(asked.reason.clone());
    clip_to_budget(
        &format!("{}: {}", asked.tool_name, summary.unwrap_or_default()),
        MAX_ENTRY_BYTES / 2,
    )
}
