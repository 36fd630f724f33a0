//! The packed index: which blocks mention a term.
//!
//! An entry is 8 bytes: 40 bits of the term's hash, then a block's number. A *run* holds the
//! entries of 8^level blocks, sorted and cut into buckets by their leading bits. Eight runs merge
//! into one of the next level, so the count of blocks alone says which runs exist, and a lookup
//! reads one bucket of each. A hit is only a hint: the caller checks the block.

use std::{iter, ops::Range};

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{
    KeyFilter,
    kv::{Changes, Key, Kv, Table},
};
use crate::{Result, engine::codec::encode};

const BLOCK_BITS: u32 = 24;
pub(super) const BLOCKS_MAX: usize = 1 << BLOCK_BITS;
/// Idempotency keys and the keys of the archive have the upper half of each run to themselves, so they
/// can be read alone.
const KEY_BIT: u64 = 1 << 63;
const FANOUT_BITS: u32 = 3;
/// Keeps the largest merge to about 10 MB.
const LEVEL_MAX: u32 = 3;
/// Enough to clear away what one largest merge has replaced before the next.
const BUCKETS_CLEARED_PER_BLOCK: usize = 4;

/// The hash of something to look for, such as a sender or an idempotency key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Term(u64);

impl Term {
    pub(super) const FIRST_KEY: Self = Self(KEY_BIT);

    /// `field` keeps equal values of different fields apart. The engine uses 0 and 1.
    pub(crate) fn new(field: u8, parts: &[&[u8]]) -> Self {
        let hash = parts.iter().fold(field.into(), |seed, part| xxh3_64_with_seed(part, seed));
        Self::of_entry(hash & !KEY_BIT)
    }

    pub(crate) fn kind(kind: &str) -> Self {
        Self::new(0, &[kind.as_bytes()])
    }

    pub(crate) fn archived(key: &impl Serialize) -> Self {
        Self(Self::new(1, &[&encode(key)]).0 | KEY_BIT)
    }

    pub(crate) fn key(key: &str) -> Self {
        Self(Self::new(0, &[key.as_bytes()]).0 | KEY_BIT)
    }

    pub(crate) fn is_key(self) -> bool {
        self.0 & KEY_BIT != 0
    }

    pub(super) fn of_entry(entry: u64) -> Self {
        Self(entry >> BLOCK_BITS << BLOCK_BITS)
    }

    pub(super) fn next(self) -> Option<Self> {
        self.0.checked_add(1 << BLOCK_BITS).map(Self)
    }

    pub(crate) fn entry(self, block: usize) -> u64 {
        self.0 | block as u64
    }
}

#[derive(Clone, Copy)]
struct Run {
    level: u32,
    first_block: usize,
}

impl Run {
    fn blocks(self) -> Range<usize> {
        self.first_block..self.first_block + (1 << (FANOUT_BITS * self.level))
    }

    /// A block has a few thousand terms, so a bucket is about one chunk.
    fn bucket_bits(self) -> u32 {
        2 + FANOUT_BITS * self.level
    }

    fn buckets(self) -> Range<u32> {
        0..1 << self.bucket_bits()
    }

    fn bucket_of(self, entry: u64) -> u32 {
        (entry >> (64 - self.bucket_bits())) as u32
    }

    fn key(self, bucket: u32) -> Key {
        Key(Table::Index, u64::from(self.level) << 32 | self.first_block as u64, bucket)
    }

    fn read(self, kv: &Kv, bucket: u32) -> Result<Vec<u8>> {
        kv.require(self.key(bucket), "part of the index")
    }

    /// Moves a bucket's entries to `merged`. [`clear_replaced`] removes those of the largest runs.
    fn take(
        self,
        kv: &Kv,
        changes: &mut Changes,
        bucket: u32,
        merged: &mut Vec<u64>,
    ) -> Result<()> {
        let bytes = self.read(kv, bucket)?;
        merged.extend(entries(&bytes));
        if self.level < LEVEL_MAX - 1 {
            changes.remove(self.key(bucket), bytes.len());
        }
        Ok(())
    }
}

/// The runs that cover the first `blocks` blocks, oldest first.
fn runs(blocks: usize) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for level in (0..=LEVEL_MAX).rev() {
        loop {
            let run = Run { level, first_block: runs.last().map_or(0, |run| run.blocks().end) };
            if run.blocks().end > blocks {
                break;
            }
            runs.push(run);
        }
    }
    runs
}

fn entries(bucket: &[u8]) -> impl Iterator<Item = u64> {
    bucket.as_chunks().0.iter().map(|entry| u64::from_be_bytes(*entry))
}

/// Indexes the next block, merging the runs that it completes.
pub(super) fn add(kv: &Kv, changes: &mut Changes, block: usize, terms: &[Term]) -> Result<()> {
    let Some(&merged) = runs(block + 1).last() else { return Ok(()) };
    let replaced = runs(block).into_iter().filter(|run| run.first_block >= merged.first_block);
    let (largest, smaller): (Vec<Run>, _) = replaced.partition(|run| run.level + 1 == merged.level);
    let mut newest: Vec<u64> = terms.iter().map(|term| term.entry(block)).collect();
    for run in smaller {
        run.buckets().try_for_each(|bucket| run.take(kv, changes, bucket, &mut newest))?;
    }
    newest.sort_unstable();
    // The largest runs have most of the entries, so they are read a bucket at a time.
    let (mut newest, mut own) = (newest.into_iter().peekable(), Vec::new());
    for bucket in merged.buckets() {
        if bucket % (1 << FANOUT_BITS) == 0 {
            for run in &largest {
                run.take(kv, changes, bucket >> FANOUT_BITS, &mut own)?;
            }
        }
        own.extend(iter::from_fn(|| newest.next_if(|entry| merged.bucket_of(*entry) == bucket)));
        own.sort();
        let count = own.partition_point(|entry| merged.bucket_of(*entry) <= bucket);
        let bytes: Vec<u8> = own.drain(..count).flat_map(u64::to_be_bytes).collect();
        changes.put_early(merged.key(bucket), &bytes);
    }
    clear_replaced(kv, changes, block)
}

/// The largest runs that a merge replaces go a little at a time, as new blocks fill their room.
/// All at once, they would leave empty segments, which sled wipes again at every open.
fn clear_replaced(kv: &Kv, changes: &mut Changes, block: usize) -> Result<()> {
    let Some(largest) = runs(block).into_iter().rfind(|run| run.level == LEVEL_MAX) else {
        return Ok(());
    };
    let mut replaced = runs(largest.blocks().end - 1);
    replaced.retain(|run| run.level == LEVEL_MAX - 1);
    let keys =
        replaced.into_iter().flat_map(|run| run.buckets().map(move |bucket| run.key(bucket)));
    let cleared = (block - largest.blocks().end) * BUCKETS_CLEARED_PER_BLOCK;
    for key in keys.skip(cleared).take(BUCKETS_CLEARED_PER_BLOCK) {
        if let Some(bytes) = kv.get(key)? {
            changes.remove(key, bytes.len());
        }
    }
    Ok(())
}

/// The blocks within `among` that may hold `term`, in order. `blocks` is how many are indexed.
pub(super) fn find(kv: &Kv, blocks: usize, term: Term, among: Range<usize>) -> Result<Vec<usize>> {
    let mut found = Vec::new();
    for run in runs(blocks) {
        if run.blocks().end <= among.start || run.first_block >= among.end {
            continue;
        }
        let bucket = run.read(kv, run.bucket_of(term.0))?;
        let wanted = term.entry(among.start)..term.entry(among.end);
        let packed = bucket.as_chunks::<8>().0;
        let start = packed.partition_point(|entry| u64::from_be_bytes(*entry) < wanted.start);
        let hits = entries(&bucket[start * 8..]).take_while(|entry| *entry < wanted.end);
        found.extend(hits.map(|entry| (entry - term.0) as usize));
    }
    Ok(found)
}

/// Visits every entry of the first `blocks` blocks.
pub(super) fn each(kv: &Kv, blocks: usize, mut visit: impl FnMut(u64)) -> Result<()> {
    for run in runs(blocks) {
        for bucket in run.buckets() {
            entries(&run.read(kv, bucket)?).for_each(&mut visit);
        }
    }
    Ok(())
}

/// Gives the filter the keys of one more bucket of the largest run, which takes about one lookup.
pub(super) fn tend(filter: &mut KeyFilter, kv: &Kv, blocks: usize) -> Result<()> {
    let Some(first) = filter.next_wanted() else { return Ok(()) };
    let runs = runs(blocks);
    let bits = runs.first().map_or(1, |largest| largest.bucket_bits());
    let wanted = first.0..=first.0 | u64::MAX >> bits;
    let mut keys = Vec::new();
    for run in runs {
        let bucket = run.read(kv, run.bucket_of(first.0))?;
        keys.extend(entries(&bucket).filter(|entry| wanted.contains(entry)).map(Term::of_entry));
    }
    filter.fill(&keys, Term::of_entry(*wanted.end()), keys.len() << (bits - 1));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_term_in_its_blocks_across_merges() {
        let dir = tempfile::tempdir().unwrap();
        let kv = Kv::open(&dir.path().join("sled")).unwrap();
        let term = |field, number: usize| Term::new(field, &[&number.to_le_bytes()]);
        let blocks = 64 + 8 + 3;
        for block in 0..blocks {
            let mut changes = Changes::default();
            add(&kv, &mut changes, block, &[term(0, block), term(1, block % 7)]).unwrap();
            kv.apply(changes).unwrap();
        }
        for block in 0..blocks {
            assert_eq!(find(&kv, blocks, term(0, block), 0..blocks).unwrap(), [block]);
        }
        assert_eq!(find(&kv, blocks, term(1, 3), 50..74).unwrap(), [52, 59, 66, 73]);
        assert!(find(&kv, blocks, term(0, blocks), 0..blocks).unwrap().is_empty());
        let mut count = 0;
        each(&kv, blocks, |_| count += 1).unwrap();
        assert_eq!(count, 2 * blocks);
    }

    #[test]
    fn a_filter_that_is_filled_across_merges_rules_out_only_new_keys() {
        let dir = tempfile::tempdir().unwrap();
        let kv = Kv::open(&dir.path().join("sled")).unwrap();
        let keys = |block: usize| (0..20).map(move |it| Term::key(&format!("{block}/{it}")));
        let mut filter = KeyFilter::default();
        // It is begun at 56 blocks, with 16 buckets of keys, and is half full when they become 128.
        for block in 0..140 {
            let (mut changes, terms) = (Changes::default(), Vec::from_iter(keys(block)));
            add(&kv, &mut changes, block, &terms).unwrap();
            kv.apply(changes).unwrap();
            filter.add(&terms);
            if block >= 39 {
                tend(&mut filter, &kv, block + 1).unwrap();
            }
            assert!((0..=block).flat_map(keys).all(|key| !filter.rules_out(key)), "{block}");
        }
        assert_eq!(filter.next_wanted(), None);
        assert!(keys(999).all(|key| filter.rules_out(key)));
    }

    #[test]
    fn only_runs_in_use_are_left_when_the_next_largest_merge_is_due() {
        let dir = tempfile::tempdir().unwrap();
        let kv = Kv::open(&dir.path().join("sled")).unwrap();
        let (term, blocks) = (Term::new(0, &[]), 2 * 512 - 1);
        for block in 0..blocks {
            let mut changes = Changes::default();
            add(&kv, &mut changes, block, &[term]).unwrap();
            kv.apply(changes).unwrap();
        }
        kv.apply(Changes::default()).unwrap();
        assert_eq!(find(&kv, blocks, term, 0..blocks).unwrap(), Vec::from_iter(0..blocks));
        let in_use: Vec<Key> = runs(blocks).iter().map(|run| run.key(0)).collect();
        for run in (1..blocks).filter_map(|count| runs(count).pop()) {
            let is_stored = |bucket| kv.get(run.key(bucket)).unwrap().is_some();
            assert!(run.buckets().all(|bucket| is_stored(bucket) == in_use.contains(&run.key(0))));
        }
    }
}
