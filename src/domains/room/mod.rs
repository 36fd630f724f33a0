//! What has passed between the ledger and a chat outside it.

pub(crate) mod describe;
mod events;
mod intake;
mod kinds;
mod outgoing;
mod rules;

pub(crate) use events::*;
pub(crate) use intake::{RoomAsk, note_thread};
pub(crate) use kinds::{RoomExtensionFact, RoomExtensionOutcome};
pub(crate) use outgoing::{Post, announcement};
pub(crate) use rules::{Delivery, Grounds};

use super::common::Domain;

pub(crate) const ROOM: Domain = Domain {
    name: "room",
    snapshot_version: 3,
    apply: |state, archive, event| state.delivery.apply(archive, event),
    operations: &[],
};
