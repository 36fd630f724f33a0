//! Stops, and the other ways in which something that has not started is called off.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    command::{Command, Verb},
    facts::{Executor, Utterance},
    id::Room,
};
use crate::{
    domains::requests::RequestMessage,
    engine::{Sender, Seq},
    time::{Day, Timestamp},
};

/// A message that format 1 cannot hold: it calls something off, is no text, is in a thread, or is about requests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct ExtendedMessage {
    #[serde(flatten)]
    pub utterance: Utterance,
    pub stop: Option<Stop>,
    pub form: Form,
    /// For a reaction: the message that it is on, or the input that a post was about.
    pub about: Option<Seq>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<RequestMessage>,
    /// The chat's id of the root of its thread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<String>,
}

/// How a message arrived. Only text can ask for or approve anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Form {
    Text,
    /// A caption, an edit or an emote.
    Aside,
    Reaction,
}

/// What a message calls off. A no with no such reading is [`Force::Doubt`], and names nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Stop {
    pub names: Vec<StopName>,
    /// What it does in its room if it names nothing that is open or running.
    pub otherwise: Force,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Force {
    #[default]
    Nothing,
    /// It may be small talk. It takes back yeses and nonces, and drops no accepted command.
    Doubt,
    /// A bare no. It ends the echoes if one awaits its answer, and is firm if none does.
    Answer,
    /// It ends everything that has not started.
    Firm,
}

/// The commands that a stop names: by verb, by target, or by both.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct StopName {
    pub verb: Option<Verb>,
    pub target: Option<String>,
    /// The target is a bare number, and so may be a command's id.
    pub may_be_id: bool,
}

impl StopName {
    pub(crate) fn of(command: &Command) -> Self {
        Self { verb: Some(command.verb.clone()), target: command.arg.clone(), may_be_id: false }
    }

    pub(crate) fn covers(&self, command: &Command) -> bool {
        // "42" and "migrate 42" can mean `migrate 0042`. "#42" is an issue.
        let may_lack_zeros = self.may_be_id || self.verb.is_some();
        let is_target = |name: &str| {
            name.eq_ignore_ascii_case(command.target())
                || command.values().any(|value| value.eq_ignore_ascii_case(name))
                || may_lack_zeros && name == command.target().trim_start_matches('0')
        };
        // A request's command leaves out a value that fits a pattern, so it may be the one named.
        let may_be_named =
            self.verb.is_some() && command.request().is_some() && command.values().next().is_none();
        self.verb.as_ref().is_none_or(|verb| *verb == command.verb)
            && (may_be_named || self.target.as_deref().is_none_or(is_target))
    }

    pub(crate) fn id(&self) -> Option<Seq> {
        self.target
            .as_ref()
            .filter(|it| self.may_be_id && !it.starts_with('0'))?
            .parse()
            .ok()
            .map(Seq)
    }
}

/// Some of what was said in the room may not have been recorded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Gap {
    pub room: Room,
}

/// An operator ends a waiting command. The reason is its text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct DropCommand {
    pub id: Seq,
}

/// An operator asks for a running command's program to be ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct AbortCommand {
    pub id: Seq,
}

/// What a stop, a retraction or a gap reached. Each waiting command has a `command.dropped` as well.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct CalledOff {
    pub reason: DropReason,
    /// Who said it. A gap has nobody.
    pub sender: Option<Sender>,
    pub room: Room,
    /// By the room's clock, since messages can be recorded out of order.
    pub said_at: Option<Timestamp>,
    /// What it was limited to.
    pub names: Vec<StopName>,
    /// What it did to the rest of its room.
    pub force: Force,
    /// Echoes that no yes can answer any more.
    pub echoes: Vec<Reached>,
    /// Echoes that stay open, and whose yeses so far do not count.
    pub doubted: Vec<Reached>,
    pub nonces: Vec<Reached>,
    /// Commands that it came too late for.
    pub running: Vec<Reached>,
    /// Jobs that it came too late for.
    pub jobs: Vec<Command>,
    /// Whether the room is told.
    pub is_told: bool,
}

/// An echo by its `say.requested`, a nonce by its request, or a command by its id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Reached {
    pub id: Seq,
    pub command: Command,
}

/// A command that was accepted, and will never start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Dropped {
    pub id: Seq,
    pub command: Command,
    pub reason: DropReason,
    pub request: Seq,
    pub room: Room,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum DropReason {
    Stopped,
    Retracted,
    Gap,
    Operator,
    Expired,
    GateOff,
    ActionRemoved,
    Frozen,
    NotApprover,
    // These come only with requests.
    NotAsker,
    Denied,
    SaidNo,
    Capped,
    Lapsed,
    Withdrawn,
    Interrupted,
    Erased,
}

impl DropReason {
    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::Stopped => "someone said stop",
            Self::Retracted => "a message that it rests on was edited or deleted",
            Self::Gap => "some of the room went unheard, so a stop may have been missed",
            Self::Operator => "an operator dropped it",
            Self::Expired => "it waited longer than `outbox.maxWaitSecs`",
            Self::GateOff => "the gate is off",
            Self::ActionRemoved => "the policy no longer has that action or argument",
            Self::Frozen => "the action's `maxPerDay` is now 0",
            Self::NotApprover => "whoever approved it may no longer approve",
            Self::NotAsker => "whoever asked for it may no longer ask",
            Self::Denied => "the policy denies it",
            Self::SaidNo => "an approver said no",
            Self::Capped => "its cap for the UTC day is reached",
            Self::Lapsed => "its request expired",
            Self::Withdrawn => "its request was withdrawn",
            Self::Interrupted => "the clock was corrected, or the ledger restored",
            Self::Erased => "its text was erased",
        }
    }
}

/// The executor that has this command is to end its program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Aborting {
    pub id: Seq,
    pub command: Command,
    pub executor: Executor,
    pub request: Seq,
    pub room: Room,
}

/// The room is told, once, that the day's turns are used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct TurnsSpent {
    pub day: Day,
    pub cap: u32,
    pub room: Room,
}
