//! Events in words. The result holds room text as it is: the caller escapes it for its medium.

use super::{
    kind::{FactKind, OutcomeKind},
    machine::Body,
    outcome::Outcome,
    row::Row,
};
use crate::{
    domains::{
        desk::{self, DeskOutcome},
        requests::verdict_word,
    },
    engine::{RestingCommand, Seq},
};

pub(crate) fn event(row: &Row) -> String {
    let own = match &row.event().body {
        Body::Input(input) => input.fact.describe(row),
        Body::Outcome { outcome, .. } => outcome.describe(row),
    };
    row.provenance.words().into_iter().fold(own, |own, how| format!("{own} ({how})"))
}

pub(crate) fn numbers(seqs: &[Seq]) -> String {
    const NAMED_MAX: usize = 12;
    let named: Vec<String> = seqs.iter().take(NAMED_MAX).map(Seq::to_string).collect();
    match seqs.len() {
        1 => format!("event {}", named[0]),
        0..=NAMED_MAX => format!("events {}", named.join(", ")),
        count => format!("events {} and {} more", named.join(", "), count - NAMED_MAX),
    }
}

/// A commit's outcomes in a word: the refusal's code, or else how far it got.
pub(super) fn verdict(outcomes: &[&Outcome]) -> String {
    if let Some(dropped) = outcomes.iter().find_map(|outcome| outcome.dropped()) {
        return format!("dropped:{}", dropped.reason);
    }
    if let Some(code) = outcomes.iter().find_map(|outcome| outcome.code()) {
        return code.to_string();
    }
    match outcomes.iter().rfind(|outcome| !outcome.info().is_bookkeeping) {
        Some(Outcome::Proposed(proposal)) => format!("proposal.{}", proposal.proposal),
        Some(Outcome::Desk(DeskOutcome::Routed(routing))) => {
            format!("routed {}", desk::describe::destination(routing))
        }
        Some(outcome) if let Some(word) = verdict_word(outcome) => word,
        Some(Outcome::StatusReported { .. }) => "command.accepted".into(),
        Some(outcome) => outcome.kind().into(),
        None => "nothing".into(),
    }
}

pub(crate) fn resting(RestingCommand { id, command, rests_on }: &RestingCommand) -> String {
    format!(
        "Command {id}, `{command}`, rests on {}, which could not be read again.",
        numbers(rests_on)
    )
}
