//! What has passed between the ledger and a chat outside it.

pub(crate) mod describe;
mod events;
mod intake;
mod kinds;
mod outgoing;
mod rules;

pub(crate) use events::*;
pub(crate) use intake::RoomAsk;
pub(crate) use kinds::{RoomExtensionFact, RoomExtensionOutcome};
pub(crate) use outgoing::{Post, announcement};
pub(crate) use rules::Delivery;

use super::common::Domain;

pub(crate) const ROOM: Domain = Domain {
    name: "room",
    snapshot_version: 1,
    apply: |state, archive, event| state.delivery.apply(archive, event),
    operations: &[],
};
