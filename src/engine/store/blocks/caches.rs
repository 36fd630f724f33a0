//! What is kept beside each block: its snapshot, its archive, its part of the tree, and the index.

use std::ops::Range;

use super::{Blocks, Manifest};
use crate::{
    Result,
    engine::{
        codec::{decode, encode},
        id::Hash,
        machine::Machine,
        record::Record,
        store::{
            BlockTree, Tree, batch,
            index::{self, Term},
            kv::{Changes, Key, Kv, Table},
        },
    },
};

/// What the folds derived from one block. All of it can be computed again from the events.
pub(crate) struct Caches {
    /// The state after the block's last event.
    pub snapshot: Vec<u8>,
    /// What its events wrote to the archive.
    pub archive: Vec<u8>,
    /// Without repeats.
    pub terms: Vec<Term>,
}

impl<M: Machine> Blocks<M> {
    /// The blocks before this number have caches.
    pub(crate) fn cached_blocks(&self) -> usize {
        self.manifest.cached_blocks
    }

    /// Disowns every cache, so that [`Self::cache_next`] writes them again.
    pub(crate) fn drop_caches(&mut self) {
        self.manifest.cached_blocks = 0;
    }

    /// Stores the caches of the first block that has none.
    pub(crate) fn cache_next(&mut self, caches: Caches) -> Result<()> {
        let (block, mut changes) = (self.cached_blocks(), Changes::default());
        self.key_filter.get_mut().add(&caches.terms);
        put_caches(self.kv.settled()?, &mut changes, block, caches, &self.block(block)?)?;
        self.commit(changes, Manifest { cached_blocks: block + 1, ..self.manifest })
    }

    pub(crate) fn snapshot(&self, block: usize) -> Result<Vec<u8>> {
        self.cache(Table::Snapshot, block, "a snapshot")
    }

    pub(crate) fn archive(&self, block: usize) -> Result<Vec<u8>> {
        self.cache(Table::Archive, block, "part of the archive")
    }

    pub(crate) fn tree(&self, block: usize) -> Result<BlockTree> {
        tree(self.kv.settled()?, block)
    }

    /// The tree over the events before a block.
    pub(crate) fn tree_before(&self, block: usize) -> Result<Tree> {
        tree_before(self.kv.settled()?, block)
    }

    /// The hashes of a block's events. Past the last block, those of the tail.
    pub(in crate::engine::store) fn hashes(&self, block: usize) -> Result<Vec<Hash>> {
        let sealed = (block < self.spans.len()).then(|| self.block(block)).transpose()?;
        Ok(sealed
            .as_deref()
            .map(Vec::as_slice)
            .unwrap_or(&self.tail)
            .iter()
            .map(|record| record.hash)
            .collect())
    }

    fn cache(&self, table: Table, block: usize, what: &str) -> Result<Vec<u8>> {
        batch::decompress(what, &self.kv.settled()?.require(Key(table, block as u64, 0), what)?)
    }

    /// The blocks within `among` that may hold `term`, in order.
    pub(crate) fn find(&self, term: Term, among: Range<usize>) -> Result<Vec<usize>> {
        if among.is_empty() {
            return Ok(Vec::new());
        }
        if term.is_key() {
            let filter = &mut self.key_filter.borrow_mut();
            if filter.rules_out(term) {
                return Ok(Vec::new());
            }
            index::tend(filter, self.kv.settled()?, self.cached_blocks())?;
        }
        index::find(self.kv.settled()?, self.cached_blocks(), term, among)
    }

    pub(crate) fn each_index_entry(&self, visit: impl FnMut(u64)) -> Result<()> {
        index::each(self.kv.settled()?, self.cached_blocks(), visit)
    }
}

pub(super) fn put_caches<M: Machine>(
    kv: &Kv,
    changes: &mut Changes,
    block: usize,
    caches: Caches,
    records: &[Record<M>],
) -> Result<()> {
    let grown = tree_before(kv, block)?.grown_by(records.iter().map(|record| record.hash));
    changes.put(tree_key(block), &encode(&grown));
    changes.put(Key(Table::Snapshot, block as u64, 0), &batch::compress(&caches.snapshot)?);
    changes.put(Key(Table::Archive, block as u64, 0), &batch::compress(&caches.archive)?);
    index::add(kv, changes, block, &caches.terms)
}

fn tree(kv: &Kv, block: usize) -> Result<BlockTree> {
    let what = "part of the tree";
    decode(what, &kv.require(tree_key(block), what)?)
}

fn tree_before(kv: &Kv, block: usize) -> Result<Tree> {
    block.checked_sub(1).map_or(Ok(Tree::default()), |last| Ok(tree(kv, last)?.after))
}

/// Next to the snapshot, so that a seal rewrites no more of sled's pages.
fn tree_key(block: usize) -> Key {
    Key(Table::Snapshot, block as u64, 1)
}
