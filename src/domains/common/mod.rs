//! The domains put together as one state machine, and what they share.

mod code;
pub(crate) mod describe;
mod domain;
mod event;
mod extension;
mod facet;
mod fact;
mod kind;
mod machine;
mod mask;
pub(crate) mod operations;
mod outcome;
mod posts;
mod provenance;
mod read_ahead;
mod receipt;
mod request;
mod row;
mod rules;
#[cfg(test)]
mod tests;
mod write;

pub use code::Code;
pub(crate) use domain::{Domain, Intake, IntakeContext, domains};
pub(crate) use extension::{extension_kinds, join_extension_kinds};
pub(crate) use facet::Facet;
pub(crate) use fact::Fact;
pub(crate) use kind::{FactInfo, FactKind, OutcomeInfo, OutcomeKind};
pub(crate) use machine::{
    Archive, Body, Context, Draft, Event, Fold, Input, Ledger, Lookup, Record, Records, Session,
    SharedLedger, Weftlog,
};
pub(crate) use mask::{mask, mask_command, masked};
pub(crate) use outcome::Outcome;
pub(crate) use posts::{PostContext, PostDraft};
pub(crate) use provenance::Arrival;
pub(crate) use read_ahead::Readings;
pub(crate) use receipt::message_id;
pub use receipt::{Heard, Receipt, Refusal, Verdict};
pub use request::Request;
pub use row::Row;
pub(crate) use row::{ERASED, quote_of};
pub use rules::Projection;
pub(crate) use rules::{
    Backlog, Key, Queue, RECENT_MAX, archive, by_id, is_marked, mark, push_recent,
};
pub(crate) use write::{Written, draft_of, key_conflict};
