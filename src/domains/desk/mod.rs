//! The front desk: it greets, routes, translates, remembers and closes.

mod conversation;
pub(crate) mod describe;
mod events;
mod handlers;
mod intake;
mod kinds;
pub(crate) mod operations;
pub(crate) mod read;
mod reading;
mod rules;
pub(crate) mod translate;

#[cfg(feature = "internal-bench")]
pub(crate) use conversation::Desk;
pub(crate) use conversation::Reply;
pub(crate) use events::*;
pub(crate) use handlers::{Brief, HandlerRun, Handlers};
pub(crate) use intake::{Comparisons, DeskBasis, DeskReader, DeskRequest};
#[cfg(test)]
pub(crate) use intake::{DeskAsk, Report};
pub(crate) use kinds::{DeskExtensionFact, DeskExtensionOutcome};
#[cfg(test)]
pub(crate) use reading::*;
pub(crate) use rules::DeskState;

use super::common::Domain;

pub(crate) const DESK: Domain = Domain {
    name: "desk",
    snapshot_version: 1,
    apply: |state, archive, event| state.desk.apply(archive, event),
    operations: &[operations::ALL],
};
