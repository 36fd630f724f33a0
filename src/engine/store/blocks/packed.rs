//! A sealed block's bytes.

use crate::{
    Error, Result,
    engine::{
        id::Seq,
        machine::Machine,
        record::Record,
        store::batch::{self, Links},
    },
};

/// A block as stored, which can be unpacked after the store is released.
pub(crate) struct Packed {
    pub(super) bytes: Vec<u8>,
    pub(super) first: Seq,
    pub(super) last: Seq,
}

impl Packed {
    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Its chain, if that and all its texts are intact. [`Self::unpack`] says what is wrong if not.
    pub(crate) fn links(&self) -> Option<Links> {
        let links = batch::links(&batch::decompress("a block", &self.bytes).ok()?, self.first)?;
        (links.head.seq == self.last).then_some(links)
    }

    pub(crate) fn unpack<M: Machine>(&self) -> Result<Vec<Record<M>>> {
        let what = format!("the block of events {} to {}", self.first, self.last);
        let records = batch::decode(&what, &batch::decompress(&what, &self.bytes)?)?;
        if !records.iter().map(|record| record.seq().0).eq(self.first.0..=self.last.0) {
            return Err(Error::damaged(format!("{what} holds other events")));
        }
        Ok(records)
    }
}
