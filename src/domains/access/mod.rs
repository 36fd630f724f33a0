//! Who may call a server, on the record: tokens that are made and revoked, and forbidden requests.

mod events;
mod intake;
mod kinds;
mod rules;
mod tokens;

pub(crate) use events::*;
pub(crate) use intake::AccessAsk;
pub(crate) use kinds::{AccessExtensionFact, AccessExtensionOutcome};
pub(crate) use rules::{Access, changes_tokens};

use super::common::Domain;

pub(crate) const ACCESS: Domain =
    Domain { name: "access", snapshot_version: 1, apply: rules::apply, operations: &[] };
