//! Reading events by number without keeping others out: a block is unpacked with the store free.

use std::collections::VecDeque;

use super::Ledger;
use crate::{
    Result,
    engine::{
        id::Seq,
        machine::Machine,
        record::{Record, record_in},
        store::Term,
    },
};

const BLOCKS_KEPT: usize = 4;

/// It lasts for one operation, so that it does not keep text that has been erased since.
pub(crate) struct Records<'a, M: Machine> {
    pub ledger: &'a mut Ledger<M>,
    /// The most recently used first.
    blocks: VecDeque<Vec<Record<M>>>,
}

impl<M: Machine> Ledger<M> {
    pub(crate) fn records(&mut self) -> Records<'_, M> {
        Records { ledger: self, blocks: VecDeque::new() }
    }

    /// A copy of one block's events. Past the last block, those of the tail.
    pub(crate) fn copy_block(&mut self, block: usize) -> Result<Vec<Record<M>>> {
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

    /// Visits the events from `first` on in the blocks that may have `term`, and in the tail.
    pub(crate) fn each_near(
        &mut self,
        term: impl Into<Term>,
        first: Seq,
        mut visit: impl FnMut(&Record<M>),
    ) -> Result<()> {
        let blocks = self.session()?.blocks();
        let tail = blocks.spans().len();
        for block in
            blocks.find(term.into(), blocks.block_of(first)..tail)?.into_iter().chain([tail])
        {
            self.copy_block(block)?.iter().filter(|it| it.seq() >= first).for_each(&mut visit);
        }
        Ok(())
    }
}

impl<M: Machine> Records<'_, M> {
    pub(crate) fn get(&mut self, seq: Seq) -> Result<Record<M>> {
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
