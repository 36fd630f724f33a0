//! The front desk: it greets, routes, translates, remembers and closes.
//!
//! Every decision is the rules'. This module sends requests down the write path, runs the handlers
//! that they name, and puts the outcomes into words.

mod branch;
mod briefing;
pub(crate) mod install;
mod memory;
mod output;
mod reply;
mod route;
pub(crate) mod translate;
mod wording;

pub(crate) use branch::current_branch;
pub(crate) use reply::Reply;

use crate::{
    Error, Ledger, Receipt, Result, Verdict,
    effects::Config,
    event::{DeskOutcome, Outcome, Sender, Source},
    ledger::{Ask, DeskAsk, Role},
};

/// The desk, as one person meets it.
pub(crate) struct Desk<'a> {
    ledger: &'a mut Ledger,
    config: Option<Config>,
    sender: Sender,
    /// An operator who has named no user, and so is not confined to one.
    is_for_anyone: bool,
}

impl<'a> Desk<'a> {
    pub(crate) fn new(
        ledger: &'a mut Ledger,
        config: Option<Config>,
        user: Option<&str>,
    ) -> Result<Self> {
        let sender = ledger.caller.desk_user(user)?;
        let is_for_anyone = user.is_none() && ledger.caller.require_reader().is_ok();
        Ok(Self { ledger, config, sender, is_for_anyone })
    }

    /// Leaves the ledger free, since a person or a program comes next.
    fn submit(&mut self, ask: DeskAsk) -> Result<Verdict<Receipt>> {
        let is_operator = self.ledger.caller.role == Role::Operator;
        let source = if is_operator { Source::Operator } else { Source::Agent };
        let ask = Ask::Desk { sender: self.sender.clone(), source, ask };
        let verdict = match &ask {
            Ask::Desk { ask: DeskAsk::Attempt { .. }, .. } => {
                self.ledger.on_own_behalf(|ledger| ledger.submit(ask.into()))
            }
            _ => self.ledger.submit(ask.into()),
        };
        self.ledger.release();
        verdict
    }

    /// For what the rules never refuse. Gives the input's number and its first outcome.
    fn record(&mut self, ask: DeskAsk) -> Result<(crate::Seq, DeskOutcome)> {
        let receipt = self.submit(ask)?.map_err(Error::invalid)?;
        let outcome = outcomes(&receipt).next().cloned();
        receipt.events().first().map(|input| input.seq()).zip(outcome).ok_or_else(unexpected)
    }
}

fn outcomes(receipt: &Receipt) -> impl Iterator<Item = &DeskOutcome> {
    receipt.outcomes().filter_map(|outcome| match outcome {
        Outcome::Desk(outcome) => Some(outcome),
        _ => None,
    })
}

fn unexpected() -> Error {
    Error::damaged("the desk's rules did not give the outcome that this request calls for")
}
