//! One person's conversation with the front desk.
//!
//! Every decision is the rules'. This module sends requests down the write path, runs the handlers
//! that they name, and puts the outcomes into words.

mod briefing;
mod memory;
mod output;
mod reply;
mod route;
mod wording;

pub(crate) use reply::Reply;

use super::{
    events::DeskOutcome,
    handlers::Handlers,
    intake::{DeskAsk, DeskRequest},
};
use crate::{
    Error, Result,
    domains::common::{Ledger, Outcome, Receipt, Verdict},
    engine::{Role, Sender, Source},
};

/// The desk, as one person meets it.
pub(crate) struct Desk<'a> {
    ledger: &'a mut Ledger,
    handlers: Box<dyn Handlers>,
    sender: Sender,
    /// An operator who has named no user, and so is not confined to one.
    is_for_anyone: bool,
}

impl<'a> Desk<'a> {
    pub(crate) fn new(
        ledger: &'a mut Ledger,
        handlers: Box<dyn Handlers>,
        user: Option<&str>,
    ) -> Result<Self> {
        let sender = ledger.caller.desk_user(user)?;
        let is_for_anyone = user.is_none() && ledger.caller.require_reader().is_ok();
        Ok(Self { ledger, handlers, sender, is_for_anyone })
    }

    /// Leaves the ledger free, since a person or a program comes next.
    fn submit(&mut self, ask: DeskAsk) -> Result<Verdict<Receipt>> {
        let is_operator = self.ledger.caller.role == Role::Operator;
        let source = if is_operator { Source::Operator } else { Source::Agent };
        let ask = DeskRequest { sender: self.sender.clone(), source, ask };
        let verdict = match ask.ask {
            DeskAsk::Attempt { .. } => {
                self.ledger.on_own_behalf(|ledger| ledger.submit(ask.into()))
            }
            _ => self.ledger.submit(ask.into()),
        };
        self.ledger.release();
        verdict
    }

    /// For what the rules never refuse. Gives the input's number and its first outcome.
    fn record(&mut self, ask: DeskAsk) -> Result<(crate::engine::Seq, DeskOutcome)> {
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
