//! The RFC 6962 tree over event hashes, computed as they stream past.

use std::ops::Range;

use tlog_tiles::{EMPTY_HASH, Hash as Node, node_hash, record_hash};

use crate::engine::id::Hash;

/// Keeps the root of each complete subtree: one for each set bit of `leaves`.
#[derive(Default)]
pub(super) struct Tree {
    leaves: u64,
    peaks: Vec<Node>,
}

impl Tree {
    pub(super) fn push(&mut self, event: Hash) {
        let mut node = record_hash(&event.0);
        for _ in 0..self.leaves.trailing_ones() {
            node = self.peaks.pop().map_or(node, |left| node_hash(left, node));
        }
        self.peaks.push(node);
        self.leaves += 1;
    }

    pub(super) fn root(&self) -> Node {
        let peaks = self.peaks.iter().rev().copied();
        peaks.reduce(|right, left| node_hash(left, right)).unwrap_or(EMPTY_HASH)
    }
}

/// Builds the audit path of one leaf (RFC 6962, section 2.1.1).
pub(super) struct Prover {
    /// The leaves under each sibling on the way, from the leaf up.
    siblings: Vec<(Range<u64>, Tree)>,
    next: u64,
}

impl Prover {
    /// `leaf` counts from 0, and is less than `size`.
    pub(super) fn new(leaf: u64, size: u64) -> Self {
        let (mut range, mut siblings) = (0..size, Vec::new());
        while range.end - range.start > 1 {
            // The left subtree holds the largest power of two that leaves some for the right.
            let split = range.start + (1 << (range.end - range.start - 1).ilog2());
            let (left, right) = (range.start..split, split..range.end);
            let (own, other) = if leaf < split { (left, right) } else { (right, left) };
            siblings.insert(0, (other, Tree::default()));
            range = own;
        }
        Self { siblings, next: 0 }
    }

    pub(super) fn push(&mut self, event: Hash) {
        if let Some((_, tree)) =
            self.siblings.iter_mut().find(|(range, _)| range.contains(&self.next))
        {
            tree.push(event);
        }
        self.next += 1;
    }

    pub(super) fn path(&self) -> Vec<Node> {
        self.siblings.iter().map(|(_, tree)| tree.root()).collect()
    }
}

#[cfg(test)]
mod tests {
    use tlog_tiles::check_record;

    use super::*;
    use crate::engine::id::Bytes;

    #[test]
    fn every_proof_up_to_100_leaves_checks_and_no_corrupted_one_does() {
        let event = |index: u64| Bytes([index as u8; 32]);
        let mut tree = Tree::default();
        for size in 1..=100 {
            tree.push(event(size - 1));
            for leaf in 0..size {
                let mut prover = Prover::new(leaf, size);
                (0..size).for_each(|index| prover.push(event(index)));
                let checks = |path: &Vec<Node>, of| {
                    check_record(path, size, tree.root(), leaf, record_hash(&event(of).0)).is_ok()
                };
                let path = prover.path();
                assert!(checks(&path, leaf), "leaf {leaf} of {size}");
                assert!(!checks(&path, leaf + 1));
                for step in 0..path.len() {
                    let mut corrupted = path.clone();
                    corrupted[step].0[0] ^= 1;
                    assert!(!checks(&corrupted, leaf));
                }
            }
        }
    }
}
