//! Suggests rules from the person's answers: where they overruled the automatic assessment, and
//! what they allow repeatedly.

mod routine;

use std::{cmp::Reverse, collections::HashMap, path::Path};

use approval_core::{Action, Operation};
use command_screen::{Finding, Rule, Rules, ScreenLevel, Surroundings, screen};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use self::routine::{RoutineCommand, find_routine_command};
use crate::metrics::RequestMetrics;

/// Suggestions come from this many of the latest answers. Every rejection restricts them.
const MAX_ANSWERS: usize = 1000;
const MIN_HABIT_COUNT: usize = 2;
const MAX_DISAGREEMENTS: usize = 50;
const MAX_HABITS: usize = 8;
/// How many distinct commands of a group are screened to confirm that its rule covers them.
const MAX_SCREENED_EXAMPLES: usize = 8;

/// A request that the person answered.
#[derive(Debug, Clone, Copy)]
pub struct AnsweredRequest<'a> {
    /// Its metrics.
    pub metrics: &'a RequestMetrics,
    /// The session's workspace.
    pub workspace: Option<&'a str>,
    /// The action as it is shown.
    pub summary: &'a str,
    /// The explanation as it is shown.
    pub rationale: &'a str,
    /// The action, if it is a shell command.
    pub shell_action: Option<&'a Action>,
    /// Whether one of the user's rules sent it to the person.
    pub has_rule: bool,
}

/// The settings of one workspace that determine what a new rule would do.
#[derive(Debug, Clone, Default)]
pub struct WorkspacePolicy {
    /// The rules in force there.
    pub rules: Rules,
    /// The screen's level there.
    pub screen: ScreenLevel,
}

/// What [`suggest_rules`] returns.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Suggestions<'a> {
    /// Actions on which the person and the automatic assessment differed, latest first.
    pub disagreements: Vec<Suggestion<'a>>,
    /// Actions that the person allowed repeatedly, those with a rule first.
    pub habits: Vec<Suggestion<'a>>,
}

/// A group of equal answers in one workspace.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Suggestion<'a> {
    /// Identifies the group across runs.
    pub key: String,
    /// The latest example.
    pub action: &'a str,
    /// Its explanation.
    pub rationale: &'a str,
    /// The workspace.
    pub workspace: Option<&'a str>,
    /// How many answers the group has.
    pub times: usize,
    /// Whether they were grants.
    pub person_allowed: bool,
    /// A rule that would give the same answer next time, if a safe one is known.
    pub offer: Option<RuleOffer>,
    /// Whether the offered rule is already in force.
    pub added: bool,
}

/// A rule, its list, and the project directory that it is for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleOffer {
    /// The list.
    pub list: SuggestedList,
    /// The rule.
    pub rule: Rule,
    /// The workspace in which the answers were given.
    pub project: String,
}

/// The rule lists that a suggestion can be for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SuggestedList {
    /// `allow`.
    Allow,
    /// `ask`.
    Ask,
}

/// An answer, and its command if that is a routine one.
struct ParsedAnswer<'a> {
    request: AnsweredRequest<'a>,
    is_allowed: bool,
    routine: Option<RoutineCommand>,
}

/// Answers of one kind in one workspace, latest first. It is never empty.
type Group<'a, 'b> = Vec<&'b ParsedAnswer<'a>>;

/// Groups `requests` and offers a rule for each group where one is safe. An `allow` rule is offered
/// only if the screen confirms that it covers the group's commands, and it matches no command that
/// the person rejected in that workspace. `rejections` may reach further back than `requests`.
pub fn suggest_rules<'a>(
    requests: impl Iterator<Item = AnsweredRequest<'a>>,
    rejections: impl Iterator<Item = AnsweredRequest<'a>>,
    is_dismissed: impl Fn(&str) -> bool,
    load_policy: impl Fn(&Path) -> WorkspacePolicy,
    surroundings: &Surroundings,
) -> Suggestions<'a> {
    let answers: Vec<_> = requests
        .filter(|request| !request.has_rule)
        .filter_map(|request| Some((request, request.metrics.is_allowed_by_person()?)))
        .k_largest_relaxed_by_key(MAX_ANSWERS, |(request, _)| request.metrics.time)
        .map(|(request, is_allowed)| ParsedAnswer {
            routine: get_command(&request).zip(request.workspace).and_then(
                |(command, workspace)| find_routine_command(command, Path::new(workspace)),
            ),
            request,
            is_allowed,
        })
        .collect();
    let mut builder = OfferBuilder {
        rejections: rejections
            .filter(|request| request.metrics.is_allowed_by_person() == Some(false))
            .collect(),
        answers: &answers,
        policies: HashMap::new(),
        load_policy: &load_policy,
        surroundings,
    };

    let disagreements = answers.iter().filter(|answer| answer.request.metrics.is_disagreement());
    let disagreements =
        group_answers("disagreement", disagreements, |answer| answer.request.summary.to_owned());
    let grants = answers.iter().filter(|answer| answer.is_allowed);
    let mut habits = group_answers("habit", grants, |answer| match &answer.routine {
        Some(routine) => routine.prefix().join(" "),
        None => format!("={}", answer.request.summary),
    });
    // A group that is one repeated disagreement is already listed as such.
    habits.retain(|(_, group)| {
        let is_listed = group.iter().all(|answer| answer.request.metrics.is_disagreement())
            && group.iter().map(|answer| answer.request.summary).all_equal();
        group.len() >= MIN_HABIT_COUNT && !is_listed
    });
    habits.sort_by_key(|(_, group)| (group[0].routine.is_none(), Reverse(group.len())));

    let mut build_all = |groups: Vec<(String, Group<'a, '_>)>, limit| {
        let groups = groups.into_iter().filter(|(key, _)| !is_dismissed(key));
        let mut new_count = 0;
        // Rules that are in force do not count, so that they never displace a new suggestion.
        (groups.map(|(key, group)| builder.build_suggestion(key, &group)))
            .take_while(|suggestion| {
                new_count += usize::from(!suggestion.added);
                new_count <= limit
            })
            .collect()
    };
    Suggestions {
        disagreements: build_all(disagreements, MAX_DISAGREEMENTS),
        habits: build_all(habits, MAX_HABITS),
    }
}

fn get_command<'a>(request: &AnsweredRequest<'a>) -> Option<&'a str> {
    match &request.shell_action?.operation {
        Operation::Shell { command } => Some(command),
        _ => None,
    }
}

/// Groups by workspace, answer and subject. The groups keep the order of their first members.
fn group_answers<'a, 'b>(
    kind: &str,
    answers: impl Iterator<Item = &'b ParsedAnswer<'a>>,
    get_subject: impl Fn(&ParsedAnswer) -> String,
) -> Vec<(String, Group<'a, 'b>)> {
    let (mut indexes, mut groups) = (HashMap::new(), Vec::<(String, Group)>::new());
    for answer in answers {
        let workspace = answer.request.workspace.unwrap_or_default();
        let key = format!("{kind} {} {workspace:?} {:?}", answer.is_allowed, get_subject(answer));
        let index = *indexes.entry(key).or_insert_with_key(|key| {
            groups.push((key.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[index].1.push(answer);
    }
    groups
}

struct OfferBuilder<'a, 'b> {
    answers: &'b [ParsedAnswer<'a>],
    rejections: Vec<AnsweredRequest<'a>>,
    policies: HashMap<&'a str, WorkspacePolicy>,
    load_policy: &'b dyn Fn(&Path) -> WorkspacePolicy,
    surroundings: &'b Surroundings,
}

impl<'a> OfferBuilder<'a, '_> {
    fn build_suggestion(&mut self, key: String, group: &Group<'a, '_>) -> Suggestion<'a> {
        let latest = group[0];
        let (offer, added) = self.build_offer(group).unzip();
        Suggestion {
            key,
            action: latest.request.summary,
            rationale: latest.request.rationale,
            workspace: latest.request.workspace,
            times: group.len(),
            person_allowed: latest.is_allowed,
            offer,
            added: added.unwrap_or(false),
        }
    }

    /// The offer, and whether it is already in force.
    fn build_offer(&mut self, group: &Group<'a, '_>) -> Option<(RuleOffer, bool)> {
        let latest = group[0];
        let (routine, workspace) = (latest.routine.as_ref()?, latest.request.workspace?);
        let shared_length = (group.iter().filter_map(|answer| answer.routine.as_ref()))
            .map(|other| other.words.iter().zip(&routine.words).take_while(|(a, b)| a == b).count())
            .min()?;
        let (prefix, shared_words) = (routine.prefix(), &routine.words[..shared_length]);
        let (list, words) = if latest.is_allowed {
            // One answer says nothing about other arguments.
            let candidates = [prefix, shared_words].into_iter().skip(usize::from(group.len() == 1));
            let mut candidates = candidates.filter(|words| !self.is_rejected(workspace, words));
            (SuggestedList::Allow, candidates.next()?)
        } else {
            let has_grant = self.answers.iter().any(|other| {
                other.is_allowed
                    && other.request.workspace == Some(workspace)
                    && other.routine.as_ref().is_some_and(|other| other.words.starts_with(prefix))
            });
            (SuggestedList::Ask, if has_grant { shared_words } else { prefix })
        };
        let rule = parse_rule(words)?;

        let policy = (self.policies.entry(workspace))
            .or_insert_with(|| (self.load_policy)(Path::new(workspace)));
        let mut rules = policy.rules.clone();
        let list_rules = match list {
            SuggestedList::Allow => &mut rules.allow,
            SuggestedList::Ask => &mut rules.ask,
        };
        let is_added = list_rules.iter().any(|existing| existing.words() == rule.words());
        list_rules.insert(0, rule.clone());
        let examples = group.iter().unique_by(|answer| answer.request.summary);
        let is_effective = examples.take(MAX_SCREENED_EXAMPLES).all(|answer| {
            answer.request.shell_action.is_some_and(|action| {
                let finding = screen(action, &rules, policy.screen, None, self.surroundings);
                match (list, finding) {
                    (SuggestedList::Allow, Finding::Allow { rule, .. })
                    | (SuggestedList::Ask, Finding::Person { rule, .. }) => rule.is_some(),
                    _ => false,
                }
            })
        });
        is_effective.then(|| (RuleOffer { list, rule, project: workspace.to_owned() }, is_added))
    }

    /// Whether a rule of `words` in `workspace` might match a rejected command. The words need only
    /// occur in order, which includes spellings such as `CI=1 git -C src add`.
    fn is_rejected(&self, workspace: &str, words: &[String]) -> bool {
        let in_scope = self.rejections.iter().filter(|request| {
            request.workspace.is_none_or(|other| Path::new(other).starts_with(workspace))
        });
        in_scope.map(|request| get_command(request).unwrap_or(request.summary)).any(|command| {
            shell_syntax::find_simple_commands(command).iter().any(|rejected| {
                let mut remaining = rejected.iter();
                words.iter().all(|word| remaining.any(|other| other == word))
            })
        })
    }
}

/// `None` unless the rule reads back as exactly `words`. A masked word is not the real one.
fn parse_rule(words: &[String]) -> Option<Rule> {
    let quoted =
        words.iter().map(|word| match shell_syntax::split_literal_words(&format!("x {word}")) {
            Some(parsed) if parsed[1..] == [word.as_str()] => Some(word.into()),
            _ => shlex::try_quote(word).ok(),
        });
    let text = quoted.collect::<Option<Vec<_>>>()?.join(" ");
    let is_printable = approval_core::text::visible_line(&text) == text;
    let rule: Rule = text.parse().ok()?;
    (is_printable && rule.words() == words && !text.contains(secret_detector::MASK)).then_some(rule)
}
