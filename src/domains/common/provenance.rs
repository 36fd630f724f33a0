//! How the words behind an event reached the ledger. A sender's name alone does not say that, since
//! an operator can enter words under any name.

use std::fmt;

use super::{
    fact::Fact,
    kind::FactKind,
    machine::{Event, Input, Record},
    outcome::Outcome,
};
use crate::{
    Result,
    domains::{
        delegation::{DelegationFact, DelegationOutcome},
        gate::{Cited, Command, Route},
        mail::MailFact,
        requests::{Approved, Call, CallText, VoteCounted},
    },
    engine::{Seq, Source},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Arrival {
    Chat,
    /// By this user or token.
    Entered(String),
    Imported(String),
}

impl Arrival {
    pub(crate) fn of(input: &Input) -> Self {
        match input.source {
            _ if input.actor.is_chat() => Self::Chat,
            Source::Import => Self::Imported(input.actor.to_string()),
            _ => Self::Entered(input.actor.to_string()),
        }
    }

    pub(crate) fn entered_by(&self) -> Option<&str> {
        match self {
            Self::Chat => None,
            Self::Entered(actor) | Self::Imported(actor) => Some(actor),
        }
    }
}

impl fmt::Display for Arrival {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Chat => f.write_str("from the chat"),
            Self::Entered(actor) => write!(f, "entered by {actor}"),
            Self::Imported(actor) => write!(f, "imported by {actor}"),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Provenance {
    /// Each ask or approval that the event tells of, such as "the yes".
    parts: Vec<(&'static str, Arrival)>,
    /// The message that is cited as the ask does not read as this command.
    pub is_proposed_by_agent: bool,
    /// The arguments of a request that is approved.
    pub args: Option<serde_json::Value>,
}

impl Provenance {
    /// `fetch` gets an earlier event.
    pub(crate) fn of(event: &Event, mut fetch: impl FnMut(Seq) -> Result<Record>) -> Result<Self> {
        if let Some(input) = event.input().filter(|input| is_in_anothers_name(input)) {
            return Ok(Self { parts: vec![("", Arrival::of(input))], ..Self::default() });
        }
        let (relayed, sources) = sources(event);
        let mut found = Self::default();
        for (mut part, seq) in
            sources.into_iter().filter(|(_, seq)| (Seq(1)..event.seq).contains(seq))
        {
            let record = fetch(seq)?;
            if part == ASK && event.outcome().is_some_and(|it| it.extension::<Approved>().is_some())
            {
                found.args = CallText::of(&record).args;
            }
            let source = record.event;
            let asked = source.utterance().and_then(|message| message.reading.command());
            if part == ASK && relayed.is_some() && asked != relayed {
                (part, found.is_proposed_by_agent) = ("the cited message", true);
            }
            // An agent's own call is nobody's word that someone else could have entered.
            let is_agents = |input: &&Input| {
                input.fact.extension::<Call>().is_some() && !is_in_anothers_name(input)
            };
            found.parts.extend(
                source.input().filter(|it| !is_agents(it)).map(|input| (part, Arrival::of(input))),
            );
        }
        Ok(found)
    }

    /// The users and tokens that entered any part, unless all came from the chat.
    pub(crate) fn entered_by(&self) -> Option<String> {
        let mut actors: Vec<&str> =
            self.parts.iter().filter_map(|(_, it)| it.entered_by()).collect();
        actors.sort_unstable();
        actors.dedup();
        (!actors.is_empty()).then(|| actors.join(", "))
    }

    /// Such as "the ask from the chat; the yes entered by token:bo".
    pub(crate) fn words(&self) -> Option<String> {
        let (_, first) = self.parts.first()?;
        Some(match self.parts.len() {
            1 => first.to_string(),
            _ if self.parts.iter().all(|(_, arrival)| arrival == first) => format!("each {first}"),
            _ => {
                let parts = self.parts.iter().map(|(part, arrival)| format!("{part} {arrival}"));
                parts.collect::<Vec<_>>().join("; ")
            }
        })
    }
}

const ASK: &str = "the ask";

/// The command, if the agent relayed it, and the inputs that hold people's words.
fn sources(event: &Event) -> (Option<&Command>, Vec<(&'static str, Seq)>) {
    use DelegationOutcome::*;
    let named = |parts: [(&'static str, Option<Seq>); 3]| {
        parts.into_iter().filter_map(|(part, seq)| Some((part, seq?))).collect()
    };
    match (event.fact(), event.outcome()) {
        (Some(Fact::Relay(relay)), _) => {
            let yes = relay.affirmation.as_ref().map(|yes| &yes.message).and_then(Cited::seq);
            (
                relay.asked.command(),
                named([(ASK, relay.origin.seq()), ("the yes", yes), ("", None)]),
            )
        }
        (
            _,
            Some(
                Outcome::CommandAccepted { command, warrant, .. }
                | Outcome::NonceIssued { command, warrant, .. }
                | Outcome::Forwarded { command, warrant },
            ),
        ) => {
            let [yes, confirm] =
                [&warrant.approver, &warrant.confirmer].map(|it| Some(it.as_ref()?.message));
            let parts =
                [(ASK, Some(warrant.asker.message)), ("the yes", yes), ("the confirm", confirm)];
            ((warrant.route == Route::Relayed).then_some(command), named(parts))
        }
        (_, Some(Outcome::Delegation(Authorized { commit, approval, .. }))) => {
            (None, named([("the commit", Some(*commit)), ("the approval", *approval), ("", None)]))
        }
        (
            _,
            Some(
                Outcome::Affirmed { .. }
                | Outcome::NonceRedeemed { .. }
                | Outcome::Delegation(
                    Held { .. }
                    | Committed { .. }
                    | Discarded { .. }
                    | Revoked { .. }
                    | CardApproved { .. }
                    | CardDenied { .. },
                ),
            ),
        ) => (None, vec![("", event.commit())]),
        (_, Some(outcome)) if outcome.extension::<VoteCounted>().is_some() => {
            (None, vec![("", event.commit())])
        }
        (_, Some(outcome)) if let Some(Approved { request, votes, .. }) = outcome.extension() => (
            None,
            [(ASK, request.0)]
                .into_iter()
                .chain(votes.iter().map(|vote| ("a yes", *vote)))
                .collect(),
        ),
        _ => (None, Vec::new()),
    }
}

fn is_in_anothers_name(input: &Input) -> bool {
    match &input.fact {
        Fact::Delegation(DelegationFact::Rule { .. } | DelegationFact::Answer { .. }) => true,
        Fact::Mail(MailFact::Act { from, .. }) => from.as_str() != input.actor.name(),
        Fact::Extension(_) if let Some(call) = input.fact.extension::<Call>() => {
            call.agent.as_deref() != Some(input.actor.name())
        }
        Fact::Extension(_) => {
            input.fact.utterance().is_none() && input.fact.info().speaker.is_some()
        }
        _ => false,
    }
}
