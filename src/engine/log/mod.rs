//! The log: the one order of events that a ledger's hosts agree on.
//!
//! It holds events and their texts, and nothing that is derived from them. On one machine it is the
//! sled store. Where hosts share an upstream log, each host's store is its copy of that.

mod lease;
#[cfg(test)]
mod memory;
mod upstream;

pub(crate) use lease::{Lease, LeaseTable, Leases, LiveLease};
#[cfg(test)]
pub(crate) use memory::MemoryLog;
pub(crate) use upstream::{News, PURGE_DUE, SharedLog, Upstream};

use super::{
    id::Seq,
    machine::Machine,
    record::{Head, Record},
};
use crate::{Error, Result};

pub(crate) trait Log<M: Machine> {
    fn head(&self) -> Result<Head>;

    /// Appends whole commits atomically if the head is `expected`, and returns once they are
    /// durable. Records that do not form a chain from `expected` are an error.
    fn append(&mut self, expected: Head, records: Vec<Record<M>>) -> Result<Append>;

    /// The events from `first` to `last`, both included. It is an error if one is missing.
    fn read(&self, first: Seq, last: Seq) -> Result<Vec<Record<M>>>;
}

/// What came of an append.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub(crate) enum Append {
    Done,
    /// Another writer got there first, and nothing was written.
    HeadMoved,
}

impl Append {
    /// For a writer that cannot decide again.
    pub(crate) fn or_busy(self) -> Result<()> {
        match self {
            Self::Done => Ok(()),
            Self::HeadMoved => Err(lost_race()),
        }
    }
}

pub(crate) fn lost_race() -> Error {
    Error::Busy("the ledger is busy: another host wrote first".into())
}

/// The head after `records`, if each follows the one before.
pub(crate) fn check_chain<M: Machine>(from: Head, records: &[Record<M>]) -> Result<Head> {
    records.iter().try_fold(from, |head, record| match record.follows(head) {
        true => Ok(record.head()),
        false => Err(Error::damaged(format!("event {} does not follow the head", record.seq()))),
    })
}
