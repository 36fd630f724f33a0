//! What the kinds of format 1 say about themselves. The gate's stand directly in [`Fact`] and
//! [`Outcome`], beside the ledger's own and a wrapper for each other domain.

use super::events::{Posted, Proposal, Relay, Speech, Utterance};
use crate::{
    domains::common::{Fact, FactInfo, FactKind, Outcome, OutcomeInfo, OutcomeKind},
    engine::{Seq, Source},
};

pub(crate) fn fact_info(fact: &Fact) -> FactInfo<'_> {
    let (operators, agents) = (
        |texts| FactInfo::new(&[Source::Operator], texts),
        |texts| FactInfo::new(&[Source::Agent], texts),
    );
    match fact {
        Fact::Created { .. }
        | Fact::PolicyApplied { .. }
        | Fact::ClockCorrected {}
        | Fact::Resumed {}
        | Fact::Claim { .. }
        | Fact::JobEnded { .. } => operators(&[]),
        Fact::Erased { .. } => operators(&["reason"]),
        Fact::Report { .. } => operators(&["output"]),
        Fact::WatchResolved { .. } => operators(&["summary"]),
        Fact::Note { .. } => FactInfo::new(&[Source::Operator, Source::Import], &["data"]),
        // A bridge also writes the captions and edits that are kept as inert history.
        Fact::Message(utterance) => FactInfo { is_open_to_bridges: true, ..utterance.info() },
        Fact::Posted(Posted { sender, room, about, quote, .. }) => FactInfo {
            sender: Some(sender),
            room: Some(room),
            cites: [Some(*about), quote.map(|quote| quote.of)],
            ..FactInfo::new(&[Source::Room], &["body"])
        },
        Fact::BeginTurn { turn } => FactInfo { turn: Some(turn), ..agents(&[]) },
        Fact::EndTurn {}
        | Fact::Listen {}
        | Fact::Narrate { .. }
        | Fact::Say(Speech { echo: Some(_), .. }) => agents(&[]),
        Fact::Say(Speech { echo: None, .. }) => agents(&["body"]),
        Fact::Propose { sender, origin } => FactInfo {
            sender: Some(sender),
            cites: [origin.seq(), None],
            ..agents(if origin.seq().is_none() { &["body"] } else { &[] })
        },
        Fact::Relay(relay) => relay_info(relay),
        Fact::Delegation(it) => it.info(),
        Fact::Mail(it) => it.info(),
        Fact::Desk(it) => it.info(),
        Fact::Room(it) => it.info(),
        Fact::Extension(it) => it.body().info(),
    }
}

impl Utterance {
    pub(super) fn info(&self) -> FactInfo<'_> {
        FactInfo {
            sender: Some(&self.sender),
            room: Some(&self.room),
            command: self.reading.command(),
            speaker: Some(&self.sender),
            ..FactInfo::new(&[Source::Room, Source::Import], &["body"])
        }
    }
}

/// Its texts are the messages that the agent cited and nobody sent.
fn relay_info(relay: &Relay) -> FactInfo<'_> {
    let (origin, yes) = (relay.origin.seq(), relay.affirmation.as_ref());
    let texts: &[&str] =
        match (origin.is_none(), yes.is_some_and(|yes| yes.message.seq().is_none())) {
            (true, true) => &["body", "affirm_body"],
            (true, false) => &["body"],
            (false, true) => &["affirm_body"],
            (false, false) => &[],
        };
    FactInfo {
        sender: Some(&relay.sender),
        author: yes.map(|yes| yes.sender.as_str()),
        turn: Some(&relay.turn),
        command: relay.asked.command(),
        cites: [origin, yes.and_then(|yes| yes.message.seq())],
        ..FactInfo::new(&[Source::Agent], texts)
    }
}

pub(crate) fn outcome_info(outcome: &Outcome) -> OutcomeInfo<'_> {
    let none = OutcomeInfo::default();
    let about = |command, sender| OutcomeInfo { sender, ..OutcomeInfo::of(command) };
    match outcome {
        Outcome::TurnBegan { turn, .. } => OutcomeInfo { turn: Some(turn), ..none },
        Outcome::TurnEnded { turn, .. } => {
            OutcomeInfo { turn: Some(turn), is_bookkeeping: true, ..none }
        }
        Outcome::Debited { .. } | Outcome::Voided { .. } => {
            OutcomeInfo { is_bookkeeping: true, ..none }
        }
        Outcome::BudgetRefused { code, .. }
        | Outcome::SayRefused { code }
        | Outcome::Refused { code } => OutcomeInfo { code: Some(*code), ..none },
        Outcome::Delivered { .. }
        | Outcome::SayAccepted { .. }
        | Outcome::StatusReported { .. }
        | Outcome::DigestNarrated { .. }
        | Outcome::WatchNarrated { .. } => none,
        Outcome::Proposed(Proposal { sender, command, .. }) => {
            about(command.as_ref(), Some(sender))
        }
        Outcome::Echoed { command, turn, .. } => {
            OutcomeInfo { turn: Some(turn), ..about(Some(command), None) }
        }
        Outcome::Affirmed { sender, command, .. }
        | Outcome::LateReply { sender, command, .. }
        | Outcome::NonceIssued { sender, command, .. }
        | Outcome::NonceRedeemed { sender, command, .. } => about(Some(command), Some(sender)),
        Outcome::RelayAccepted { turn, command, sender, .. } => {
            OutcomeInfo { turn: Some(turn), ..about(Some(command), Some(sender)) }
        }
        Outcome::RelayRefused { code, turn, command, sender, .. } => OutcomeInfo {
            code: Some(*code),
            turn: Some(turn),
            ..about(command.as_ref(), Some(sender))
        },
        Outcome::CommandRefused { code, sender, command, .. } => {
            OutcomeInfo { code: Some(*code), ..about(command.as_ref(), Some(sender)) }
        }
        Outcome::CommandAccepted { command, .. }
        | Outcome::CommandStarted { command, .. }
        | Outcome::CommandFinished { command, .. }
        | Outcome::Forwarded { command, .. } => about(Some(command), None),
        Outcome::Delegation(it) => it.info(),
        Outcome::Mail(it) => it.info(),
        Outcome::Desk(it) => it.info(),
        Outcome::Extension(it) => it.body().info(),
    }
}

pub(crate) fn outcome_cites(outcome: &Outcome) -> Vec<Seq> {
    match outcome {
        Outcome::Delivered { messages, .. } => messages.clone(),
        Outcome::RelayAccepted { echo, .. } => Vec::from_iter(*echo),
        Outcome::Affirmed { echo: seq, .. }
        | Outcome::LateReply { echo: seq, .. }
        | Outcome::NonceRedeemed { request: seq, .. }
        | Outcome::CommandStarted { id: seq, .. }
        | Outcome::CommandFinished { id: seq, .. }
        | Outcome::WatchNarrated { result: seq, .. } => vec![*seq],
        Outcome::TurnBegan { .. }
        | Outcome::TurnEnded { .. }
        | Outcome::Debited { .. }
        | Outcome::BudgetRefused { .. }
        | Outcome::Proposed { .. }
        | Outcome::SayAccepted { .. }
        | Outcome::SayRefused { .. }
        | Outcome::Echoed { .. }
        | Outcome::Voided { .. }
        | Outcome::RelayRefused { .. }
        | Outcome::NonceIssued { .. }
        | Outcome::CommandAccepted { .. }
        | Outcome::CommandRefused { .. }
        | Outcome::StatusReported { .. }
        | Outcome::DigestNarrated { .. }
        | Outcome::Refused { .. }
        | Outcome::Forwarded { .. } => Vec::new(),
        Outcome::Delegation(it) => it.cites(),
        Outcome::Mail(it) => it.cites(),
        Outcome::Desk(it) => it.cites(),
        Outcome::Extension(it) => it.body().cites(),
    }
}
