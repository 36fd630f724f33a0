//! The vocabulary: events, their names, their bytes and their hashes.
//!
//! The types of format 1 are stored with no field names. So they never change, and none uses serde's
//! `tag`, `flatten` or `skip_serializing_if`; `schema/layout.json` pins them. New kinds of event go
//! in `extension.rs`.

mod code;
mod codec;
mod command;
mod delegation;
mod desk;
mod desk_reading;
mod extension;
mod id;
mod input;
mod mail;
mod outcome;
mod reading;
mod record;
mod room;
mod stop;
mod time;

use serde::{Deserialize, Serialize};
use strum::VariantNames;

pub use code::Code;
pub(crate) use codec::*;
pub(crate) use command::*;
pub(crate) use delegation::*;
pub(crate) use desk::*;
pub(crate) use desk_reading::*;
pub(crate) use extension::*;
pub use id::Seq;
pub(crate) use id::*;
pub use input::CommandResult;
pub(crate) use input::*;
pub(crate) use mail::*;
pub(crate) use outcome::*;
pub(crate) use reading::*;
pub(crate) use record::*;
pub(crate) use room::*;
pub(crate) use stop::*;
pub(crate) use time::Day;
pub use time::Timestamp;

/// The newest version of the bytes of events, ledgers and exports.
pub(crate) const FORMAT: u16 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Event {
    /// One for each text. They come first, so that a verifier finds them with no decoder.
    pub commitments: Vec<Hash>,
    pub seq: Seq,
    pub recorded_at: Timestamp,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Body {
    Input(Box<Input>),
    /// `cause` is the input that opens this commit.
    Outcome {
        cause: Seq,
        outcome: Outcome,
    },
}

impl Event {
    pub(crate) fn kinds() -> impl Iterator<Item = &'static str> {
        let families = [
            Fact::VARIANTS,
            Outcome::VARIANTS,
            DelegationFact::VARIANTS,
            DelegationOutcome::VARIANTS,
            MailFact::VARIANTS,
            MailOutcome::VARIANTS,
            DeskFact::VARIANTS,
            DeskOutcome::VARIANTS,
            RoomFact::VARIANTS,
            ExtensionFact::VARIANTS,
            ExtensionOutcome::VARIANTS,
        ];
        // A variant that only wraps a domain's own keeps its Rust name.
        families.into_iter().flatten().copied().filter(|kind| !kind.starts_with(char::is_uppercase))
    }

    pub(crate) fn kind(&self) -> &'static str {
        match &self.body {
            Body::Input(input) => (&input.fact).into(),
            Body::Outcome { outcome, .. } => outcome.kind(),
        }
    }

    /// The oldest format that can hold it. What a policy needs is for the policy to say.
    pub(crate) fn format(&self) -> u16 {
        match (self.fact(), self.outcome()) {
            (Some(Fact::Extension(_)), _) | (_, Some(Outcome::Extension(_))) => 2,
            (Some(Fact::Report { result, .. }), _) => result.format(),
            (Some(Fact::Created { format, .. }), _) => *format,
            _ => 1,
        }
    }

    pub(crate) fn input(&self) -> Option<&Input> {
        match &self.body {
            Body::Input(input) => Some(input),
            Body::Outcome { .. } => None,
        }
    }

    pub(crate) fn fact(&self) -> Option<&Fact> {
        self.input().map(|input| &input.fact)
    }

    pub(crate) fn outcome(&self) -> Option<&Outcome> {
        match &self.body {
            Body::Input(_) => None,
            Body::Outcome { outcome, .. } => Some(outcome),
        }
    }

    /// The input of its commit: itself, or its cause.
    pub(crate) fn commit(&self) -> Seq {
        match &self.body {
            Body::Input(_) => self.seq,
            Body::Outcome { cause, .. } => *cause,
        }
    }

    pub(crate) fn utterance(&self) -> Option<&Utterance> {
        self.fact()?.utterance()
    }

    pub(crate) fn stop(&self) -> Option<&Stop> {
        self.fact()?.stop()
    }

    pub(crate) fn desk_fact(&self) -> Option<&DeskFact> {
        match self.fact()? {
            Fact::Desk(fact) => Some(fact),
            _ => None,
        }
    }

    /// The utterance, if it can ask for or approve anything: it is text, and not imported history.
    pub(crate) fn live_utterance(&self) -> Option<&Utterance> {
        let input = self.input().filter(|input| input.source != Source::Import)?;
        let is_text = input.fact.stop_message().is_none_or(|message| message.form == Form::Text);
        input.fact.utterance().filter(|_| is_text)
    }

    /// The room's time for it, or else the ledger's.
    pub(crate) fn at(&self) -> Timestamp {
        self.input().and_then(|input| input.at).unwrap_or(self.recorded_at)
    }

    pub(crate) fn sender(&self) -> Option<&Sender> {
        match self.fact() {
            Some(
                Fact::Posted(Posted { sender, .. })
                | Fact::Propose { sender, .. }
                | Fact::Relay(Relay { sender, .. }),
            ) => Some(sender),
            Some(Fact::Delegation(fact)) => fact.sender(),
            Some(Fact::Desk(fact)) => Some(fact.sender()),
            Some(fact) => fact.utterance().map(|message| &message.sender),
            None => self.outcome()?.sender(),
        }
    }

    /// Where a message was said.
    pub(crate) fn room(&self) -> Option<&Room> {
        match self.fact()? {
            Fact::Posted(Posted { room, .. }) => Some(room),
            fact => fact.utterance().map(|message| &message.room),
        }
    }

    /// The turn that it names.
    pub(crate) fn turn(&self) -> Option<&TurnId> {
        match self.fact() {
            Some(Fact::BeginTurn { turn } | Fact::Relay(Relay { turn, .. })) => Some(turn),
            _ => self.outcome()?.turn(),
        }
    }

    /// The targets of the commands that it asks for, answers or decides, or its capability.
    pub(crate) fn targets(&self) -> impl Iterator<Item = &str> {
        let command = match self.fact() {
            Some(Fact::Relay(relay)) => relay.asked.command(),
            Some(fact) => fact.utterance().and_then(|message| message.reading.command()),
            None => self.outcome().and_then(Outcome::command),
        };
        let answered = self
            .utterance()
            .map(|utterance| &utterance.reading.reply)
            .filter(|reply| reply.stance != Stance::Unclear)
            .into_iter()
            .flat_map(|reply| reply.targets.iter().map(String::as_str));
        let capability = match self.outcome() {
            Some(Outcome::Delegation(outcome)) => Some(outcome.capability()),
            _ => None,
        };
        let stopped = self.outcome().and_then(Outcome::called_off).into_iter();
        let stopped = stopped.flat_map(|off| off.echoes.iter().chain(&off.nonces));
        let stopped = stopped.map(|reached| reached.command.target());
        command.map(Command::target).or(capability).into_iter().chain(answered).chain(stopped)
    }

    /// The inputs that made the delegation, card, message, inbox item, request or memory that it is about.
    pub(crate) fn subjects(&self) -> impl Iterator<Item = Seq> {
        let subjects = match self.outcome() {
            Some(Outcome::Delegation(outcome)) => {
                [outcome.delegation().map(|id| id.0), outcome.card().map(|id| id.0)]
            }
            Some(Outcome::Mail(MailOutcome::Sent(sent))) => {
                [Some(sent.id.0), sent.reply_to.map(|id| id.0)]
            }
            Some(Outcome::Mail(outcome)) => [outcome.subject(), None],
            Some(Outcome::Desk(outcome)) => [outcome.subject(), None],
            _ => [None, None],
        };
        subjects.into_iter().flatten()
    }

    /// What rows call each of its texts.
    pub(crate) fn text_names(&self) -> &'static [&'static str] {
        match self.fact() {
            Some(
                Fact::Message(_) | Fact::Posted(_) | Fact::Extension(ExtensionFact::Message(_)),
            )
            | Some(Fact::Say(Speech { echo: None, .. }))
            | Some(Fact::Propose { origin: Cited::Unrecorded(_), .. }) => &["body"],
            Some(Fact::Note { .. }) => &["data"],
            Some(Fact::Room(RoomFact::Announced { .. })) => &["body"],
            Some(Fact::Mail(fact)) => fact.text_names(),
            Some(Fact::Desk(fact)) => fact.text_names(),
            Some(Fact::Report { .. }) => &["output"],
            Some(Fact::WatchResolved { .. }) => &["summary"],
            Some(Fact::Erased { .. } | Fact::Extension(ExtensionFact::Drop(_))) => &["reason"],
            Some(Fact::Delegation(DelegationFact::Authorize { .. })) => &["action"],
            Some(Fact::Relay(relay)) => {
                let invented_yes =
                    relay.affirmation.as_ref().is_some_and(|yes| yes.message.seq().is_none());
                match (relay.origin.seq().is_none(), invented_yes) {
                    (true, true) => &["body", "affirm_body"],
                    (true, false) => &["body"],
                    (false, true) => &["affirm_body"],
                    (false, false) => &[],
                }
            }
            _ => &[],
        }
    }
}
