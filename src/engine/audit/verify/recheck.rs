//! The part of a verification that makes every decision and cache again.

use std::hash::{BuildHasher, RandomState};

use super::Verification;
use crate::{
    Error, Result,
    engine::{
        audit::{
            replay::Replay,
            replayer::{Decided, Replayer},
            scan::Cached,
        },
        machine::Machine,
        record::Record,
        store::{Blocks, Span},
    },
};

/// A machine's own checks of the inputs in one chunk of the log.
pub(crate) trait InputCheck<M: Machine>: Clone + Send + 'static {
    /// `state` is that of some earlier event, so it is only a guess at the chunk's.
    fn new(state: &M::State) -> Self;

    /// Work that another core does in advance.
    fn prepare(&mut self, _chunk: &[Record<M>]) {}

    fn check(&self, _found: &mut Verification, _decided: &Decided<M>) -> Result<()> {
        Ok(())
    }
}

impl<M: Machine> InputCheck<M> for () {
    fn new(_: &M::State) {}
}

#[derive(Default)]
pub(super) struct Recheck {
    replay: Replay,
    /// A keyed sum over the index's entries, less those that the events call for.
    index_balance: u64,
    checks_index: bool,
    hasher: RandomState,
}

impl Recheck {
    /// Without this, [`Self::finish`] takes the index on trust.
    pub(super) fn count_index<M: Machine>(&mut self, blocks: &Blocks<M>) -> Result<()> {
        self.checks_index = true;
        blocks.each_index_entry(|entry| {
            self.index_balance = self.index_balance.wrapping_add(self.hasher.hash_one(entry));
        })
    }

    pub(super) fn commit<M: Machine>(&mut self, found: &mut Verification, decided: &Decided<M>) {
        self.replay.compare(&decided.input.event, &decided.recorded, decided.replayed, false);
        found.decisions = self.replay.decisions;
        if let Some(divergence) = self.replay.divergences.pop() {
            found.add_problem(format!(
                "event {} has outcomes that the rules do not give ({})",
                divergence.seq, divergence.summary
            ));
        }
    }

    pub(super) fn finish(self) -> Result<()> {
        if self.checks_index && self.index_balance != 0 {
            return Err(Error::damaged("the index is not what the events give"));
        }
        Ok(())
    }

    /// `show`, `query` and the gate itself rely on the caches, so a forged one matters.
    pub(super) fn caches<M: Machine>(
        &mut self,
        replayer: &mut Replayer<M>,
        cached: &Cached,
        has_its_tree: bool,
    ) -> Result<()> {
        let mut unsealed = std::mem::take(&mut replayer.unsealed);
        replayer.records().iter().for_each(|record| unsealed.add(record));
        let expected = unsealed.caches(&replayer.state);
        replayer.unsealed = unsealed;
        for term in expected.terms {
            self.index_balance =
                self.index_balance.wrapping_sub(self.hasher.hash_one(term.entry(cached.block)));
        }
        if !has_its_tree
            || (&expected.snapshot, &expected.archive, Span::of(replayer.records()))
                != (&cached.snapshot, &cached.archive, cached.span)
        {
            return Err(Error::damaged(format!(
                "the caches at event {} are not what its events give",
                cached.span.last
            )));
        }
        Ok(())
    }
}
