//! The RFC 6962 tree over event hashes. Each block keeps enough of it that a proof reads only the
//! blocks at its two ends.

use std::{
    cell::RefCell,
    collections::{BTreeMap, btree_map::Entry},
};

use serde::{Deserialize, Serialize};
use tlog_tiles::{EMPTY_HASH, HashReader, node_hash, record_hash, split_stored_hash_index};

use super::Blocks;
use crate::{
    Error, Result,
    engine::{
        Machine,
        id::{Bytes, Hash, Seq},
    },
};

pub(crate) type Node = tlog_tiles::Hash;

/// Smaller subtrees than those of 256 events are hashed again when they are needed.
const KEPT_FROM_LEVEL: u8 = 8;

/// A complete subtree: its level, and its place among those of that level.
type Place = (u8, u64);

/// Keeps the root of each complete subtree: one for each set bit of `leaves`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tree {
    leaves: u64,
    peaks: Vec<Hash>,
}

/// What a block adds to the tree.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct BlockTree {
    pub after: Tree,
    /// The subtrees that end in this block.
    completed: BTreeMap<Place, Hash>,
}

impl Tree {
    pub(crate) fn push(&mut self, event: Hash) {
        self.push_noting(event, |_, _| ());
    }

    fn push_noting(&mut self, event: Hash, mut note: impl FnMut(Place, Hash)) {
        let mut node = record_hash(&event.0);
        note((0, self.leaves), Bytes(node.0));
        for level in 1..=self.leaves.trailing_ones() as u8 {
            node = self.peaks.pop().map_or(node, |left| node_hash(tlog_tiles::Hash(left.0), node));
            note((level, self.leaves >> level), Bytes(node.0));
        }
        self.peaks.push(Bytes(node.0));
        self.leaves += 1;
    }

    pub(crate) fn root(&self) -> Node {
        let peaks = self.peaks.iter().rev().map(|peak| tlog_tiles::Hash(peak.0));
        peaks.reduce(|right, left| node_hash(left, right)).unwrap_or(EMPTY_HASH)
    }

    /// The cache of the block that has these events next.
    pub(crate) fn grown_by(self, events: impl IntoIterator<Item = Hash>) -> BlockTree {
        self.grown_keeping(KEPT_FROM_LEVEL, events)
    }

    fn grown_keeping(mut self, least: u8, events: impl IntoIterator<Item = Hash>) -> BlockTree {
        let mut completed = BTreeMap::new();
        for event in events {
            self.push_noting(event, |place, node| {
                completed.extend((place.0 >= least).then_some((place, node)))
            });
        }
        BlockTree { after: self, completed }
    }
}

/// Roots and proofs for any prefix of a store's log.
pub(crate) struct Prover<'a, M: Machine> {
    blocks: &'a Blocks<M>,
    /// The blocks that it has hashed again, with all of their subtrees.
    hashed: RefCell<BTreeMap<usize, BlockTree>>,
    /// `tlog_tiles` has no way to pass on an error of ours.
    failure: RefCell<Option<Error>>,
}

impl<'a, M: Machine> Prover<'a, M> {
    pub(crate) fn new(blocks: &'a Blocks<M>) -> Self {
        Self { blocks, hashed: RefCell::default(), failure: RefCell::default() }
    }

    pub(crate) fn root(&self, size: u64) -> Result<Node> {
        self.checked(tlog_tiles::tree_hash(size, self))
    }

    /// The audit path of RFC 6962, section 2.1.1.
    pub(crate) fn inclusion(&self, seq: Seq, size: u64) -> Result<Vec<Node>> {
        self.checked(tlog_tiles::prove_record(size, seq.previous().0, self))
    }

    /// The consistency proof of RFC 6962, section 2.1.2.
    pub(crate) fn consistency(&self, old_size: u64, size: u64) -> Result<Vec<Node>> {
        if old_size == 0 {
            return Ok(Vec::new());
        }
        self.checked(tlog_tiles::prove_tree(size, old_size, self))
    }

    fn checked<T>(&self, result: Result<T, tlog_tiles::Error>) -> Result<T> {
        result.map_err(|cause| self.failure.take().unwrap_or_else(|| Error::invalid(cause)))
    }

    fn node(&self, place @ (level, index): Place) -> Result<Node> {
        let blocks = self.blocks;
        let block = blocks.block_of(Seq((index + 1) << level));
        let is_sealed = block < blocks.spans().len();
        let found = match self.hashed.borrow_mut().entry(block) {
            Entry::Occupied(known) => known.get().completed.get(&place).copied(),
            _ if is_sealed && level >= KEPT_FROM_LEVEL => {
                blocks.tree(block)?.completed.remove(&place)
            }
            Entry::Vacant(unknown) => {
                let hashes = blocks.hashes(block)?;
                let tree = unknown.insert(blocks.tree_before(block)?.grown_keeping(0, hashes));
                tree.completed.get(&place).copied()
            }
        };
        let missing = || Error::damaged("a hash is missing from the cache of the tree");
        found.map(|node| tlog_tiles::Hash(node.0)).ok_or_else(missing)
    }
}

impl<M: Machine> HashReader for Prover<'_, M> {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<Node>, tlog_tiles::Error> {
        let nodes = indexes.iter().map(|index| self.node(split_stored_hash_index(*index)));
        nodes.collect::<Result<_>>().map_err(|cause| {
            self.failure.replace(Some(cause));
            tlog_tiles::Error::InvalidInput(String::new())
        })
    }
}
