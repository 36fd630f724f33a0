//! An event-sourced, append-only ledger for any [`Machine`]. It knows no domain.

mod access;
mod audit;
mod codec;
mod draft;
mod event;
mod extension;
mod fold;
mod id;
mod json;
mod ledger;
mod log;
mod machine;
mod record;
mod session;
mod state;
mod store;
#[cfg(test)]
mod tests;
mod write;

#[cfg(test)]
pub(crate) use access::tokens::new_secret;
pub(crate) use access::{
    Caller, Principal, Quotas, Role,
    tokens::{self, Limits, REVOKED, Token, Tokens},
};
pub(crate) use audit::{
    Anchor, Consistency, Cosigned, Decided, Depth, Inclusion, InputCheck, OutputFile, Point, Proof,
    Proven, Relation, Repair, RestingCommand, Reviser, Revision, Scan, Signed, Stretch, Trusted,
    WitnessKey, check_proof, export, is_device, push_bounded, repair_ledger, sql,
};
pub use audit::{Diff, Divergence, Replay, Verification};
pub(crate) use codec::{decode, encode};
pub(crate) use draft::{Draft, KeyUse, versioned_key};
pub(crate) use event::{Body, Clock, Event, Input, Source};
pub(crate) use extension::Extension;
#[cfg(test)]
pub(crate) use fold::{Archived, BLOCK_EVENTS, Unsealed, cache_version};
pub(crate) use fold::{Fold, archived_after};
pub use id::Seq;
pub(crate) use id::{
    Bytes, Hash, NAME_BYTES_MAX, Salt, Sender, checked_name, handle_type, is_plain_name, name_type,
    word_enum,
};
pub(crate) use ledger::{
    Address, Charter, DEFAULT_NAME, Dir, Doomed, LOCK_TIMEOUT, Ledger, Progress, Records,
    SharedLedger, origin,
};
#[cfg(test)]
pub(crate) use ledger::{Label, copy_ledger};
#[cfg(test)]
pub(crate) use log::MemoryLog;
pub(crate) use log::{
    Append, Lease, LeaseTable, Leases, LiveLease, Log, News, SharedLog, Upstream, check_chain,
};
pub(crate) use machine::{Lifecycle, Machine};
pub(crate) use record::{Head, Record, Text, record_in};
pub(crate) use session::Session;
#[cfg(test)]
pub(crate) use session::StoreBuilder;
pub(crate) use state::{Archive, ArchiveKey, Context, Lookup, Meta, apply};
#[cfg(test)]
pub(crate) use store::{Caches, Store};
pub(crate) use store::{Term, is_panic_caught};
pub(crate) use write::{WriteRequest, Writer};
