//! The events of the front desk: greetings, routed requests, their results, and memory.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

use super::reading::{DeskReading, ErrorReading, Nature, Teaching};
use crate::{
    domains::{
        common::{Event, Fact},
        delegation::DelegationId,
        gate::{Command, Summary, Verb},
    },
    engine::{Sender, Seq, handle_type, word_enum},
};

handle_type!(
    /// Something that the desk remembers, named after the input that holds its words.
    MemoryId,
    "mem-"
);

word_enum!(
    /// Whom a memory is for. One for a `conversation` is its user's, and ends with it.
    Scope { User, Project, Conversation }
);

word_enum!(
    /// What came of an operation. `not_run` is a handler with no program.
    Ending { Ok, Failed, NotRun }
);

/// In each, `sender` is the person at the desk.
#[derive(
    Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, IntoStaticStr, VariantNames,
)]
pub(crate) enum DeskFact {
    #[strum(serialize = "desk.opened")]
    Greet { sender: Sender },
    #[strum(serialize = "desk.requested")]
    Request(Enquiry),
    /// One run of a request's handler; the first is number 1.
    #[strum(serialize = "desk.attempted")]
    Attempt {
        sender: Sender,
        request: Seq,
        number: u8,
        is_repeatable: bool,
        result: Ending,
        error: Option<ErrorReading>,
    },
    /// Another tool's output, or its error, was put into words.
    #[strum(serialize = "desk.translated")]
    Output { sender: Sender, exit_code: Option<i32>, result: Ending, error: Option<ErrorReading> },
    #[strum(serialize = "teach.requested")]
    Teach { sender: Sender, scope: Option<Scope>, reading: Teaching, kin: Vec<Kin> },
    /// `matches` are the memories that have its words, best first; with no words, it wants all.
    #[strum(serialize = "recall.requested")]
    Recall { sender: Sender, matches: Option<Vec<MemoryId>> },
    /// `as_operator` reaches other people's memories too.
    #[strum(serialize = "forget.requested")]
    Forget { sender: Sender, id: MemoryId, as_operator: bool },
    #[strum(serialize = "desk.left")]
    Close { sender: Sender },
}

/// Something that a person said to the desk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Enquiry {
    pub sender: Sender,
    pub provider: Option<String>,
    /// It accepts emulation in advance.
    pub emulate: bool,
    pub reading: Box<DeskReading>,
    /// The request in this conversation, with the same words, that the desk asked about.
    pub repeats: Option<Seq>,
    /// The memories on the subject of what it teaches.
    pub kin: Vec<Kin>,
}

/// A memory on the same subject as a new teaching. It says the same, unless it contradicts it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Kin {
    pub id: MemoryId,
    pub contradicts: bool,
}

#[derive(
    Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, IntoStaticStr, VariantNames,
)]
pub(crate) enum DeskOutcome {
    #[strum(serialize = "desk.greeted")]
    Greeted { sender: Sender, briefing: Box<Briefing> },
    #[strum(serialize = "desk.routed")]
    Routed(Routing),
    #[strum(serialize = "desk.retried")]
    Retried { sender: Sender, request: Seq },
    /// The last word on a request's handler, or on another tool's output.
    #[strum(serialize = "desk.reported")]
    Reported { sender: Sender, request: Option<Seq>, result: Ending, offers_issue: bool },
    #[strum(serialize = "memory.taught")]
    Taught { sender: Sender, id: MemoryId, scope: Scope, nature: Nature },
    /// A teaching of what is already remembered.
    #[strum(serialize = "memory.repeated")]
    Repeated { sender: Sender, id: MemoryId, scope: Scope },
    #[strum(serialize = "memory.superseded")]
    Superseded { sender: Sender, id: MemoryId, by: MemoryId },
    #[strum(serialize = "memory.recalled")]
    Recalled { sender: Sender, memories: Vec<MemoryId> },
    #[strum(serialize = "memory.forgotten")]
    Forgotten { sender: Sender, id: MemoryId },
    #[strum(serialize = "desk.closed")]
    Closed { sender: Sender, tally: Tally, waiting: Box<Waiting> },
}

/// Where a request went. It has a handler or a fallback, never both.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Routing {
    pub sender: Sender,
    /// The input whose text is acted on. After a question, it is the one that was asked about.
    pub request: Seq,
    pub category: String,
    pub confidence_percent: u8,
    pub handler: Option<String>,
    pub fallback: Option<Fallback>,
    /// The fallback's question has been put once in this conversation, and is not put again.
    pub asked_before: bool,
}

/// Why a request has no handler.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Fallback {
    Unknown,
    /// It could as well be in this category.
    Ambiguous(String),
    Negated,
    /// The provider lacks this feature, and emulation is offered.
    EmulationOffered(String),
    /// The provider lacks this feature, and nothing emulates it, or the person has said no.
    CapabilityUnavailable(String),
    ScopeUnclear,
    /// It asks for a command that needs a yes in the room.
    Gated(Verb),
    Injection,
    /// It is a grant or a revocation.
    Delegation,
    /// It is a no to the desk's question.
    Declined,
}

/// What a greeting can truthfully mention.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Briefing {
    /// This person's last `desk.opened`.
    pub previous: Option<Seq>,
    pub waiting: Waiting,
    /// How many commands and jobs have failed since then, and the latest few.
    pub failures_total: u64,
    pub failures: Vec<Command>,
    /// The last result reported to this person, if it came since then and was a failure.
    pub failed_output: Option<Seq>,
    pub progress: Option<MemoryId>,
    pub reminder: Option<MemoryId>,
}

/// What is under way, and what waits for someone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Waiting {
    pub work: Summary,
    pub held_grants: Vec<DelegationId>,
    pub cards: u64,
    /// Commands that wait for a yes or a confirm.
    pub approvals: u64,
    /// Mail between agents that still wants an answer.
    pub open_mail: u64,
}

/// What one conversation has come to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Tally {
    pub completed: u64,
    pub failed: u64,
    pub not_run: u64,
    /// Handed to a handler that has not reported.
    pub unfinished: u64,
    pub remembered: u64,
    pub forgotten: u64,
    /// The desk's last question has had no answer.
    pub has_open_question: bool,
}

impl DeskFact {
    pub(crate) fn sender(&self) -> &Sender {
        match self {
            Self::Greet { sender }
            | Self::Request(Enquiry { sender, .. })
            | Self::Attempt { sender, .. }
            | Self::Output { sender, .. }
            | Self::Teach { sender, .. }
            | Self::Recall { sender, .. }
            | Self::Forget { sender, .. }
            | Self::Close { sender } => sender,
        }
    }

    /// No agent may say how a handler ended, or forget for someone else.
    pub(crate) fn needs_operator(&self) -> bool {
        matches!(self, Self::Attempt { .. } | Self::Forget { as_operator: true, .. })
    }

    /// What it teaches, and the memories on that subject.
    pub(crate) fn teaching(&self) -> Option<(&Teaching, &[Kin])> {
        match self {
            Self::Teach { reading, kin, .. } => Some((reading, kin)),
            Self::Request(Enquiry { reading, kin, .. }) => Some((reading.teaching.as_ref()?, kin)),
            _ => None,
        }
    }
}

impl DeskOutcome {
    pub(crate) fn sender(&self) -> &Sender {
        match self {
            Self::Greeted { sender, .. }
            | Self::Routed(Routing { sender, .. })
            | Self::Retried { sender, .. }
            | Self::Reported { sender, .. }
            | Self::Taught { sender, .. }
            | Self::Repeated { sender, .. }
            | Self::Superseded { sender, .. }
            | Self::Recalled { sender, .. }
            | Self::Forgotten { sender, .. }
            | Self::Closed { sender, .. } => sender,
        }
    }
}

impl Event {
    pub(crate) fn desk_fact(&self) -> Option<&DeskFact> {
        match self.fact()? {
            Fact::Desk(fact) => Some(fact),
            _ => None,
        }
    }
}
