//! What can happen in a session, and a generator of it.

use std::path::PathBuf;

use approval_core::*;
use precedents::Classification;
use proptest::{prelude::*, sample::select};
use serde_json::json;

pub const WORKSPACE: &str = "/project";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Edit,
    Commit,
    RemoteRead,
    Test,
    Lint,
}

pub const CLASSES: [Class; 5] =
    [Class::Edit, Class::Commit, Class::RemoteRead, Class::Test, Class::Lint];

impl Class {
    pub fn can_run_code(self) -> bool {
        matches!(self, Self::Commit | Self::Test | Self::Lint)
    }

    pub fn to_classification(self) -> Classification {
        let mut classification = Classification::default();
        classification.can_run_code = self.can_run_code();
        classification.classes.push(match self {
            Self::Edit => PrecedentClass::Edit,
            Self::Commit => PrecedentClass::Commit,
            Self::RemoteRead => PrecedentClass::RemoteRead,
            Self::Test | Self::Lint => PrecedentClass::Run { command: format!("{self:?}") },
        });
        classification
    }

    pub fn to_action(self) -> Action {
        let command = match self {
            Self::Edit => {
                let changes = vec![Change { path: PathBuf::from("a.py"), kind: ChangeKind::Write }];
                let arguments = json!({"old_string": "a", "new_string": "b"});
                return Action { arguments, ..Action::new(Operation::Edit { changes }, WORKSPACE) };
            }
            Self::Commit => "git commit -m x",
            Self::RemoteRead => "gh pr view",
            Self::Test => "npm test",
            Self::Lint => "npm run lint",
        };
        Action::shell(command, WORKSPACE)
    }
}

/// What the judge and the person do if a request reaches them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Response {
    AllowWithPrecedent,
    AllowWithoutKey,
    AllowAtMediumRisk,
    DenyThenApprove,
    DenyThenReject,
    FailThenApprove,
    DenyThenApproveAtHost,
    DenyThenRejectAtHost,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interruption {
    Message,
    LostMessage,
    AutoSwitch,
    HostMode,
    Context,
    RejectionByPerson,
    WebSearch,
    FetchCall,
    Background,
    HostEdit,
    WorkspaceChange,
    SettingsChange,
    Harmless,
}

impl Interruption {
    pub fn ends_precedent(self, class: Class) -> bool {
        match self {
            Self::WebSearch | Self::FetchCall | Self::Background => {
                matches!(class, Class::Edit | Class::Commit)
            }
            Self::HostEdit | Self::WorkspaceChange => matches!(class, Class::Test | Class::Lint),
            Self::Harmless => false,
            _ => true,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Step {
    /// The interruption, if any, comes during the review.
    Request(Class, Response, Option<Interruption>),
    Interrupt(Interruption),
    /// The fold is saved and restored, as between two hook processes.
    Restart,
}

pub fn generate_steps() -> impl Strategy<Value = Vec<Step>> {
    use {Interruption::*, Response::*};
    let interruption = select(vec![
        Message,
        LostMessage,
        AutoSwitch,
        HostMode,
        Context,
        RejectionByPerson,
        WebSearch,
        FetchCall,
        Background,
        HostEdit,
        WorkspaceChange,
        SettingsChange,
        Harmless,
    ]);
    let response = prop_oneof![
        3 => Just(AllowWithPrecedent),
        1 => select(vec![AllowWithoutKey, AllowAtMediumRisk, DenyThenApprove, DenyThenReject, FailThenApprove, DenyThenApproveAtHost, DenyThenRejectAtHost]),
    ];
    let class = prop_oneof![1 => Just(Class::Edit), 2 => select(CLASSES.to_vec())];
    let request = (class, response, prop::option::weighted(0.15, interruption.clone()));
    let step = prop_oneof![
        6 => request.prop_map(|(class, response, interruption)| Step::Request(class, response, interruption)),
        2 => interruption.prop_map(Step::Interrupt),
        1 => Just(Step::Restart),
    ];
    prop::collection::vec(step, 1..40)
}
