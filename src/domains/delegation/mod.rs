//! What operators let an agent do, and the approval cards for single actions.

pub(crate) mod describe;
mod events;
mod intake;
mod kinds;
pub(crate) mod operations;
mod posts;
pub(super) mod rules;

pub(crate) use events::*;
pub(crate) use intake::DelegationAsk;
pub(crate) use kinds::{DelegationExtensionFact, DelegationExtensionOutcome};
pub(crate) use rules::{
    Card, CardState, Delegations, Grant, GrantState, answer, commit, discard, hear, void_cards,
};

use super::common::Domain;

pub(crate) const DELEGATION: Domain = Domain {
    name: "delegation",
    snapshot_version: 2,
    apply: rules::apply,
    operations: &[operations::ALL],
};
