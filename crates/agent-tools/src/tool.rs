//! The vocabulary of the tables: what kind of tool a name denotes, and which input keys describe it.

/// Why only a person may grant a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HumanOnlyReason {
    /// A required argument is missing, empty or of the wrong type.
    #[error("the request does not say what it would do")]
    NoAction,
    /// The tool changes what later calls may do, or approves a plan.
    #[error("it switches the agent's mode or approves a plan")]
    ModeSwitch,
    /// The prompt is a question to the person, not a request for permission.
    #[error("it is a question for you")]
    Question,
    /// The grant covers more than this call.
    #[error("the grant would outlast this call")]
    OutlastsCall,
    /// The request also asks for permissions or settings that the command does not show.
    #[error("the request holds more than its command")]
    BeyondCommand,
    /// The request is about a network host, which the command does not show.
    #[error("it asks for network access, which the command does not show")]
    NetworkAccess,
    /// The host might interpret the input differently from the table.
    #[error("the request can be read in more than one way")]
    Ambiguous,
    /// The person has told the agent to plan and to change nothing.
    #[error("it edits files in plan mode")]
    EditInPlanMode,
}

/// Alternative names of one argument, across the releases of an agent.
pub type Keys = &'static [&'static str];

/// One row of an agent's table.
#[derive(Debug, Clone, Copy)]
pub enum Tool {
    /// Runs `command` in a POSIX shell.
    Shell {
        /// The argument that names the working directory.
        directory: Keys,
    },
    /// Runs `text` in an interpreter whose syntax the screen cannot parse.
    ShellInput {
        text: Keys,
        directory: Keys,
    },
    /// Reads the file at `path`.
    Read {
        path: Keys,
    },
    /// Searches file contents below the optional `path`.
    Search {
        path: Keys,
    },
    /// Matches names below the optional `path` against `pattern`.
    Glob {
        path: Keys,
    },
    /// Lists the optional `path`.
    List {
        path: Keys,
    },
    /// Creates or changes the file at `path`.
    Write {
        path: Keys,
    },
    /// Applies `text`, in the `*** Begin Patch` format.
    Patch {
        text: Keys,
    },
    /// Fetches each URL in `text`.
    WebFetch {
        text: Keys,
    },
    WebSearch,
    HumanOnly(HumanOnlyReason),
    /// Only its name and input describe it.
    Other,
}

pub const QUESTION: Tool = Tool::HumanOnly(HumanOnlyReason::Question);
pub const MODE_SWITCH: Tool = Tool::HumanOnly(HumanOnlyReason::ModeSwitch);
pub const OUTLASTS_CALL: Tool = Tool::HumanOnly(HumanOnlyReason::OutlastsCall);
