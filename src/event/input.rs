//! Inputs: what came from outside, with everything impure that deciding on it needs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

use super::{
    Bytes, Command, DelegationFact, DeskFact, ExtensionFact, Form, MailFact, Nonce, Persona,
    Reading, Room, RoomFact, Sender, Seq, SpeechReading, Stop, StopMessage, Timestamp, TurnId,
    Verb,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Input {
    /// The system user who wrote it.
    pub actor: String,
    pub source: Source,
    /// When the room says that it was sent. Rules use it only to refuse.
    pub at: Option<Timestamp>,
    pub key: Option<String>,
    /// The wall clock was too far behind the ledger to be trusted with a deadline.
    pub clock_behind: bool,
    pub fact: Fact,
}

impl Input {
    /// The agent's name, whether it has a token of its own or an operator lends it access.
    pub(crate) fn agent(&self) -> &str {
        let own = self.actor.rsplit(" as ").next().unwrap_or_default();
        own.strip_prefix("token:").unwrap_or(own)
    }
}

/// The side of the gate that an input came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Source {
    Operator,
    Room,
    Agent,
    /// Inert: it asks for nothing and authorises nothing.
    Import,
}

/// The kinds of input. A variant is stored as its place in this list, and new kinds are extensions.
#[derive(
    Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, IntoStaticStr, VariantNames,
)]
pub(crate) enum Fact {
    #[strum(serialize = "ledger.created")]
    Created { format: u16, id: Bytes<16>, clock: Clock },
    /// `policy` is JSON with every default filled in.
    #[strum(serialize = "policy.applied")]
    PolicyApplied { policy: String },
    #[strum(serialize = "message")]
    Message(Utterance),
    /// What one of weftlog's personas said in the room.
    #[strum(serialize = "message")]
    Posted(Posted),
    #[strum(serialize = "note")]
    Note { topic: String },
    #[strum(serialize = "turn.requested")]
    BeginTurn { turn: TurnId },
    #[strum(serialize = "turn.released")]
    EndTurn {},
    #[strum(serialize = "listen.requested")]
    Listen {},
    #[strum(serialize = "propose.requested")]
    Propose { sender: Sender, origin: Cited },
    #[strum(serialize = "say.requested")]
    Say(Speech),
    #[strum(serialize = "relay.requested")]
    Relay(Relay),
    /// An executor asks for a command; `id` is the one that was due.
    #[strum(serialize = "outbox.claimed")]
    Claim { id: Seq, executor: Executor },
    #[strum(serialize = "outbox.reported")]
    Report { id: Seq, result: CommandResult },
    #[strum(serialize = "clock.corrected")]
    ClockCorrected {},
    #[strum(serialize = "job.ended")]
    JobEnded { number: u32, result: CommandResult },
    #[strum(serialize = "watch.resolved")]
    WatchResolved { number: u32, resolution: Resolution },
    #[strum(serialize = "narration.requested")]
    Narrate { topic: Topic, room: Room },
    /// The first write to a restored ledger, whose original may have gone on without it.
    #[strum(serialize = "ledger.resumed")]
    Resumed {},
    /// The text of these events is destroyed.
    #[strum(serialize = "text.erased")]
    Erased { events: Vec<Seq>, subject: Option<Sender> },
    #[strum(transparent)]
    Delegation(DelegationFact),
    #[strum(transparent)]
    Mail(MailFact),
    #[strum(transparent)]
    Desk(DeskFact),
    #[strum(transparent)]
    Room(RoomFact),
    #[strum(transparent)]
    Extension(ExtensionFact),
}

impl Fact {
    /// A person's text. It takes the compact form of format 1 unless there is a stop to store.
    pub(crate) fn message(utterance: Utterance, stop: Option<Stop>) -> Self {
        match stop {
            None => Self::Message(utterance),
            stop => StopMessage { utterance, stop, form: Form::Text, about: None }.into(),
        }
    }

    pub(crate) fn utterance(&self) -> Option<&Utterance> {
        match self {
            Self::Message(utterance) => Some(utterance),
            _ => self.stop_message().map(|message| &message.utterance),
        }
    }

    pub(crate) fn stop_message(&self) -> Option<&StopMessage> {
        match self {
            Self::Extension(ExtensionFact::Message(message)) => Some(message),
            _ => None,
        }
    }

    pub(crate) fn stop(&self) -> Option<&Stop> {
        self.stop_message()?.stop.as_ref()
    }
}

impl From<StopMessage> for Fact {
    fn from(message: StopMessage) -> Self {
        Self::Extension(ExtensionFact::Message(Box::new(message)))
    }
}

/// Where a ledger takes its time from. It is fixed when the ledger is made.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Clock {
    /// The system's clock.
    #[default]
    System,
    /// A clock that the caller sets, for tests and simulations.
    Manual,
}

/// Something that a person said.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Utterance {
    pub sender: Sender,
    /// `*` is everyone.
    pub to: Sender,
    pub room: Room,
    pub reading: Reading,
    /// Randomness for a nonce, on a command typed to the daemon.
    pub draw: Option<Nonce>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Posted {
    pub sender: Sender,
    pub to: Sender,
    pub room: Room,
    pub persona: Persona,
    /// The input that it carries out or answers.
    pub about: Seq,
    pub quote: Option<Quote>,
}

/// Part of an earlier event's text, which a post includes without copying it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Quote {
    pub of: Seq,
    pub start_byte: u32,
    pub end_byte: u32,
    /// Where it goes in the post's own text.
    pub insert_at_byte: u32,
}

/// What became of a message that the agent named by its sender and text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Cited {
    Recorded(Seq),
    /// Nobody sent it. The event keeps the text that the agent claimed.
    Unrecorded(Box<Reading>),
}

impl Cited {
    pub(crate) fn seq(&self) -> Option<Seq> {
        match self {
            Self::Recorded(seq) => Some(*seq),
            Self::Unrecorded(_) => None,
        }
    }
}

/// The verb and argument that the agent gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Asked {
    Command(Command),
    /// The argument does not have the shape that this verb takes.
    Untypable(Verb),
    Confirm,
    NoVerb,
}

impl Asked {
    pub(crate) fn command(&self) -> Option<&Command> {
        match self {
            Self::Command(command) => Some(command),
            _ => None,
        }
    }

    pub(crate) fn verb(&self) -> Option<&Verb> {
        match self {
            Self::Command(Command { verb, .. }) | Self::Untypable(verb) => Some(verb),
            Self::Confirm | Self::NoVerb => None,
        }
    }
}

/// Something that the agent wants to say.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Speech {
    pub room: Room,
    pub reading: SpeechReading,
    /// Set by `echo`, which has no text of the agent's own.
    pub echo: Option<Asked>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Relay {
    pub turn: TurnId,
    pub asked: Asked,
    pub sender: Sender,
    pub origin: Cited,
    pub affirmation: Option<Affirmer>,
    /// Randomness for a nonce, whether or not one is issued.
    pub draw: Nonce,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Affirmer {
    pub sender: Sender,
    pub message: Cited,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Executor {
    BuiltIn,
    External,
}

/// How a command or a job ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum CommandResult {
    /// It succeeded.
    Ok,
    /// It failed.
    Failed,
    /// It may or may not have taken effect. It is never run again by itself.
    Unknown,
    /// It was ended at its time limit, and may have taken effect.
    TimedOut,
    /// An operator had it ended, and it may have taken effect.
    Aborted,
}

impl CommandResult {
    pub(crate) fn format(self) -> u16 {
        match self {
            Self::Ok | Self::Failed | Self::Unknown => 1,
            Self::TimedOut | Self::Aborted => 2,
        }
    }
}

/// How a watched issue was settled.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Resolution {
    Closed,
    Merged,
    Blocked,
    Expired,
}

/// What the daemon is asked to narrate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Topic {
    Digest,
    /// A digest, even if it repeats the last.
    ForcedDigest,
    /// The oldest watch result that has not been said.
    NextWatch,
}
