//! Where hosts share a ledger, a command is claimed and run under the lease on its action. A lane takes
//! the leases on all of its actions, so it runs one command at a time across hosts.

use std::collections::BTreeSet;

use crate::{
    Result,
    domains::{
        common::Ledger,
        gate::{Executor, Verb},
    },
    engine::{Lease, Seq},
};

const PREFIX: &str = "action:";

/// The right to run some actions. On one machine there is nobody else to keep out.
#[derive(Clone, Default)]
pub(super) struct ActionLease(Option<Lease>);

fn name(verb: &Verb) -> String {
    format!("{PREFIX}{}", verb.name())
}

impl ActionLease {
    /// `None` while another host has any of them. With the leases, the ledger has all that their last
    /// holders recorded.
    pub(super) fn take(ledger: &mut Ledger, verbs: &[Verb]) -> Result<Option<Self>> {
        let Some(leases) = ledger.leases() else { return Ok(Some(Self(None))) };
        ledger.release();
        let Some(lease) =
            leases.take(Vec::from_iter(BTreeSet::from_iter(verbs.iter().map(name))))?
        else {
            return Ok(None);
        };
        ledger.catch_up().map(|()| Some(Self(Some(lease))))
    }

    /// The right to call a started command lost, which no run here stands for. `None` while its host lives.
    pub(super) fn for_orphan(ledger: &mut Ledger, id: Seq) -> Result<Option<Self>> {
        let Some(leases) = ledger.leases() else { return Ok(Some(Self(None))) };
        let started = ledger.session()?.state().outbox.started.get(&id);
        let Some(verb) = started.map(|(order, _)| order.command.verb.clone()) else {
            return Ok(None);
        };
        ledger.release();
        match leases.table.live(PREFIX)?.iter().find(|it| it.name == name(&verb)) {
            Some(live) if live.is_own => ledger.catch_up().map(|()| Some(Self(None))),
            Some(_) => Ok(None),
            None => Self::take(ledger, &[verb]),
        }
    }

    /// Fails if another host has had it since it was taken.
    pub(super) fn confirm(&self) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), Lease::confirm)
    }
}

/// The started commands that another host is attending to. With the database out of reach, none is known to be.
pub(super) fn running_elsewhere(ledger: &mut Ledger) -> Result<BTreeSet<Seq>> {
    let leases = ledger.leases();
    let started = &ledger.session()?.state().outbox.started;
    let live = leases
        .filter(|_| !started.is_empty())
        .and_then(|it| it.table.live(PREFIX).ok())
        .unwrap_or_default();
    let is_held = |verb| live.iter().any(|it| !it.is_own && it.name == name(verb));
    let running = started
        .iter()
        .filter(|(_, (order, by))| *by == Executor::BuiltIn && is_held(&order.command.verb));
    Ok(running.map(|(id, _)| *id).collect())
}
