//! Reading events by number without keeping others out: a block is unpacked with the store free.

use std::collections::VecDeque;

use super::{Facet, Ledger};
use crate::{
    Result, Seq,
    event::{Record, record_in},
};

const BLOCKS_KEPT: usize = 4;

/// It lasts for one operation, so that it does not keep text that has been erased since.
pub(crate) struct Records<'a> {
    pub ledger: &'a mut Ledger,
    /// The most recently used first.
    blocks: VecDeque<Vec<Record>>,
}

impl Ledger {
    pub(crate) fn records(&mut self) -> Records<'_> {
        Records { ledger: self, blocks: VecDeque::new() }
    }

    /// A copy of one block's events. Past the last block, those of the tail.
    pub(crate) fn copy_block(&mut self, block: usize) -> Result<Vec<Record>> {
        let blocks = self.session()?.blocks();
        if block >= blocks.spans().len() {
            let tail = blocks.tail().to_vec();
            self.give_way();
            return Ok(tail);
        }
        let packed = blocks.packed(block)?;
        self.give_way();
        packed.unpack()
    }

    /// Visits the events from `first` on in the blocks that may have `facet`, and in the tail.
    pub(crate) fn each_near(
        &mut self,
        facet: Facet,
        first: Seq,
        mut visit: impl FnMut(&Record),
    ) -> Result<()> {
        let blocks = self.session()?.blocks();
        let tail = blocks.spans().len();
        for block in
            blocks.find(facet.term(), blocks.block_of(first)..tail)?.into_iter().chain([tail])
        {
            self.copy_block(block)?.iter().filter(|it| it.seq() >= first).for_each(&mut visit);
        }
        Ok(())
    }
}

impl Records<'_> {
    pub(crate) fn get(&mut self, seq: Seq) -> Result<Record> {
        let kept = self.blocks.iter().position(|block| record_in(block, seq).is_some());
        let block = match kept.and_then(|index| self.blocks.remove(index)) {
            Some(block) => block,
            None => {
                let session = self.ledger.session()?;
                let block = session.blocks().block_of(seq);
                if block == session.blocks().spans().len() {
                    let record = session.record(seq);
                    self.ledger.give_way();
                    return record;
                }
                self.ledger.copy_block(block)?
            }
        };
        self.ledger.give_way();
        let record = record_in(&block, seq).cloned();
        self.blocks.truncate(BLOCKS_KEPT - 1);
        self.blocks.push_front(block);
        record.map_or_else(|| self.ledger.session()?.record(seq), Ok)
    }
}
