//! What can be asked of any event, whichever domain it is from.

use strum::VariantNames;

use super::{
    fact::Fact,
    kind::{FactKind, OutcomeInfo, OutcomeKind},
    machine::{Body, Event},
    outcome::Outcome,
};
use crate::{
    domains::{
        ExtensionFact, ExtensionOutcome,
        delegation::{DelegationFact, DelegationOutcome},
        desk::{DeskFact, DeskOutcome},
        gate::{Command, Room, Stance, TurnId},
        mail::{MailFact, MailOutcome},
        requests::{Call, Said},
        room::RoomFact,
    },
    engine::{Sender, Seq, Source},
};

impl Event {
    pub(crate) fn kinds() -> impl Iterator<Item = &'static str> {
        let format_1 = [
            Fact::VARIANTS,
            Outcome::VARIANTS,
            DelegationFact::VARIANTS,
            DelegationOutcome::VARIANTS,
            MailFact::VARIANTS,
            MailOutcome::VARIANTS,
            DeskFact::VARIANTS,
            DeskOutcome::VARIANTS,
            RoomFact::VARIANTS,
        ];
        let later = ExtensionFact::KINDS.iter().chain(ExtensionOutcome::KINDS).copied();
        let kinds = format_1.into_iter().chain(later).flatten().copied();
        // A variant that only wraps a domain's own keeps its Rust name.
        kinds.filter(|kind| !kind.starts_with(char::is_uppercase))
    }

    pub(crate) fn sender(&self) -> Option<&Sender> {
        self.fact().map_or_else(|| self.outcome()?.sender(), |fact| fact.info().sender)
    }

    /// Where a message was said.
    pub(crate) fn room(&self) -> Option<&Room> {
        self.fact()?.info().room
    }

    /// The agent that an input is from.
    pub(crate) fn agent(&self) -> Option<&str> {
        let input = self.input()?;
        input
            .fact
            .info()
            .acting_agent
            .or((input.source == Source::Agent).then(|| input.actor.name()))
    }

    /// The action, tool, verb or capability that it asks for or decides on.
    pub(crate) fn call_name(&self) -> Option<&str> {
        match &self.body {
            Body::Input(input) => match input.fact.request_message().map(|it| &it.said) {
                Some(Said::Ask { call, .. }) => Some(&call.name),
                _ if let Some(call) = input.fact.extension::<Call>() => Some(&call.name),
                _ => input.fact.info().command.map(|it| it.verb.name()),
            },
            Body::Outcome { outcome: Outcome::Delegation(it), .. } => Some(it.capability()),
            Body::Outcome { outcome, .. } => outcome.command().map(|it| it.verb.name()),
        }
    }

    /// The turn that it names.
    pub(crate) fn turn(&self) -> Option<&TurnId> {
        self.fact().map_or_else(|| self.outcome()?.info().turn, |fact| fact.info().turn)
    }

    /// The targets of the commands that it asks for, answers or decides, or its capability.
    pub(crate) fn targets(&self) -> impl Iterator<Item = &str> {
        let own = match &self.body {
            Body::Input(input) => input.fact.info().command.map(Command::target),
            Body::Outcome { outcome, .. } => {
                let OutcomeInfo { command, target, .. } = outcome.info();
                command.map(Command::target).or(target)
            }
        };
        let answered = self
            .utterance()
            .map(|utterance| &utterance.reading.reply)
            .filter(|reply| reply.stance != Stance::Unclear)
            .into_iter()
            .flat_map(|reply| reply.targets.iter().map(String::as_str));
        let stopped = self.outcome().and_then(Outcome::called_off).into_iter();
        let stopped = stopped.flat_map(|off| off.echoes.iter().chain(&off.nonces));
        let command = self.outcome().and_then(Outcome::command).filter(|it| it.request().is_some());
        let requested = command.into_iter().flat_map(|it| it.values().chain([it.verb.name()]));
        own.into_iter()
            .chain(requested)
            .chain(answered)
            .chain(stopped.map(|reached| reached.command.target()))
    }

    /// The inputs that made the delegation, card, message, inbox item, request or memory that it is about.
    pub(crate) fn subjects(&self) -> impl Iterator<Item = Seq> {
        self.outcome().into_iter().flat_map(|outcome| outcome.info().subjects).flatten()
    }

    /// The earlier inputs that it rests on.
    pub(crate) fn cites(&self) -> Vec<Seq> {
        let mut cited = match &self.body {
            Body::Input(input) => input.fact.info().cites.into_iter().flatten().collect(),
            Body::Outcome { outcome, .. } => outcome.cites(),
        };
        cited.retain(|seq| (Seq(1)..self.seq).contains(seq));
        cited
    }
}
