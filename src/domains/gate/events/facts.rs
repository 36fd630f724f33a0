//! What the gate's inputs of format 1 hold.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    command::{Command, Verb},
    id::{Nonce, Room, TurnId},
    reading::{Persona, Reading, SpeechReading},
    stop::{ExtendedMessage, Form, Stop},
};
use crate::{
    domains::{
        common::{Event, Fact, Record},
        requests::RequestMessage,
    },
    engine::{Sender, Seq, Source},
};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Executor {
    BuiltIn,
    External,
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

impl Fact {
    /// A person's text. It takes the compact form of format 1 unless there is a stop to store.
    pub(crate) fn message(utterance: Utterance, stop: Option<Stop>) -> Self {
        match stop {
            None => Self::Message(utterance),
            stop => ExtendedMessage {
                utterance,
                stop,
                form: Form::Text,
                about: None,
                request: None,
                thread: None,
            }
            .into(),
        }
    }

    pub(crate) fn utterance(&self) -> Option<&Utterance> {
        match self {
            Self::Message(utterance) => Some(utterance),
            _ => self.extended_message().map(|message| &message.utterance),
        }
    }

    pub(crate) fn extended_message(&self) -> Option<&ExtendedMessage> {
        self.extension()
    }

    pub(crate) fn stop(&self) -> Option<&Stop> {
        self.extended_message()?.stop.as_ref()
    }

    pub(crate) fn request_message(&self) -> Option<&RequestMessage> {
        self.extended_message()?.request.as_ref()
    }
}

impl Event {
    pub(crate) fn utterance(&self) -> Option<&Utterance> {
        self.fact()?.utterance()
    }

    pub(crate) fn stop(&self) -> Option<&Stop> {
        self.fact()?.stop()
    }

    /// The utterance, if it can ask for or approve anything: it is text, and not imported history.
    pub(crate) fn live_utterance(&self) -> Option<&Utterance> {
        let input = self.input().filter(|input| input.source != Source::Import)?;
        let is_text =
            input.fact.extended_message().is_none_or(|message| message.form == Form::Text);
        input.fact.utterance().filter(|_| is_text)
    }
}

impl Record {
    /// A person's message as `listen` prints it: trimmed, and without a persona's mention.
    pub(crate) fn spoken(&self) -> Option<&str> {
        let mention_bytes = self.event.utterance()?.reading.mention_bytes;
        self.text()?.get(mention_bytes as usize..).map(str::trim)
    }
}
