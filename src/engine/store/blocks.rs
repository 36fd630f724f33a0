//! The log as sled holds it: sealed blocks with their caches, then a tail of recent events.

mod caches;
mod packed;

use std::{
    cell::RefCell,
    collections::VecDeque,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use self::caches::put_caches;
pub(crate) use self::{caches::Caches, packed::Packed};
use super::{
    KeyFilter, batch, index,
    kv::{BackgroundKv, Changes, Key, Kv, Table},
};
use crate::{
    Error, Result,
    engine::{
        codec::{decode, encode},
        id::Seq,
        machine::Machine,
        record::{Head, Record, record_in},
    },
    time::Timestamp,
};

const MANIFEST: Key = Key(Table::Manifest, 0, 0);
/// So that a page of the directory is one chunk.
const SPANS_PER_PAGE: usize = 128;
const DECODED_BLOCKS_KEPT: usize = 4;

/// Written with every change, so that anything missing is noticed.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Manifest {
    blocks: usize,
    sealed: Head,
    head: Head,
    /// How many blocks have caches, and which version made them.
    cached_blocks: usize,
    cache_version: u32,
}

/// What a block covers, for finding a position or a time without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Span {
    pub last: Seq,
    pub recorded_min: Timestamp,
    pub at_min: Timestamp,
    pub at_max: Timestamp,
}

impl Span {
    pub(crate) fn of<M: Machine>(records: &[Record<M>]) -> Self {
        let events = || records.iter().map(|record| &record.event);
        Self {
            last: records.last().map(Record::seq).unwrap_or_default(),
            recorded_min: events().map(|event| event.recorded_at).min().unwrap_or_default(),
            at_min: events().map(|event| event.at()).min().unwrap_or_default(),
            at_max: events().map(|event| event.at()).max().unwrap_or_default(),
        }
    }
}

type NumberedBlock<M> = (usize, Arc<Vec<Record<M>>>);

pub(crate) struct Blocks<M: Machine> {
    kv: BackgroundKv,
    manifest: Manifest,
    spans: Vec<Span>,
    /// Every event after the last block. sled has those up to `manifest.head`.
    tail: Vec<Record<M>>,
    /// The key and length of each value that sled holds the tail in.
    tail_values: Vec<(Key, usize)>,
    decoded: RefCell<VecDeque<NumberedBlock<M>>>,

    /// It may be moved to a later opening of the same store, if the lock is held in between.
    pub key_filter: RefCell<KeyFilter>,
}

impl<M: Machine> Blocks<M> {
    pub(super) fn open(dir: &Path, cache_version: u32) -> Result<Self> {
        let kv = Kv::open(dir)?;
        let stored = kv.get(MANIFEST)?.map(|bytes| decode("the manifest", &bytes)).transpose()?;
        let mut manifest: Manifest = stored.unwrap_or_default();
        if manifest.cache_version != cache_version {
            manifest = Manifest { cached_blocks: 0, cache_version, ..manifest };
        }
        let mut spans: Vec<Span> = Vec::new();
        for page in 0..manifest.blocks.div_ceil(SPANS_PER_PAGE) {
            let what = "the list of blocks";
            let bytes = kv.require(Key(Table::Directory, page as u64, 0), what)?;
            spans.extend(decode::<Vec<Span>>(what, &bytes)?);
        }
        let sealed = spans.last().map(|span| span.last).unwrap_or_default();
        if (spans.len(), sealed) != (manifest.blocks, manifest.sealed.seq) {
            return Err(Error::damaged("the list of blocks disagrees with the manifest"));
        }
        let (tail, tail_values, decoded, key_filter) = Default::default();
        let mut blocks =
            Self { kv: kv.into(), manifest, spans, tail, tail_values, decoded, key_filter };
        while blocks.head().seq < manifest.head.seq {
            let first = blocks.head().seq.next();
            let (key, what) = (Key(Table::Tail, first.0, 0), format!("event {first}"));
            let bytes = blocks.kv.settled()?.require(key, &what)?;
            blocks.extend(batch::decode(&what, &bytes)?)?;
            blocks.tail_values.push((key, bytes.len()));
            if blocks.head().seq < first {
                return Err(Error::damaged(format!("{what} is missing from sled")));
            }
        }
        Ok(blocks)
    }

    /// Fails if sled finds damage in anything that it holds.
    pub(super) fn check_all(&self) -> Result<()> {
        self.kv.settled()?.read_all()
    }

    /// Fails unless sled can give back every event after `base`. Opening has read the tail.
    pub(super) fn check_after(&self, base: Seq) -> Result<()> {
        let mut later = self.block_of(base.next())..self.spans.len();
        later.try_for_each(|block| self.packed(block).map(drop))
    }

    pub(crate) fn head(&self) -> Head {
        self.tail.last().map_or(self.manifest.sealed, Record::head)
    }

    /// Adds to the tail in memory; [`Self::save_tail`] gives it to sled.
    pub(super) fn extend(&mut self, records: impl IntoIterator<Item = Record<M>>) -> Result<()> {
        for record in records {
            if !record.follows(self.head()) {
                let (seq, head) = (record.seq(), self.head().seq);
                return Err(Error::damaged(format!("event {seq} does not follow event {head}")));
            }
            self.tail.push(record);
        }
        Ok(())
    }

    fn saved_events(&self) -> usize {
        (self.manifest.head.seq.0.saturating_sub(self.manifest.sealed.seq.0)) as usize
    }

    pub(super) fn unsaved_events(&self) -> usize {
        self.tail.len().saturating_sub(self.saved_events())
    }

    pub(super) fn save_tail(&mut self) -> Result<()> {
        let unsaved = self.saved_events()..self.tail.len();
        if unsaved.is_empty() {
            return self.settle();
        }
        let mut changes = Changes::default();
        let value = put_tail(&mut changes, &self.tail[unsaved]);
        self.commit(changes, Manifest { head: self.head(), ..self.manifest })?;
        self.tail_values.extend(value);
        Ok(())
    }

    fn commit(&mut self, changes: Changes, manifest: Manifest) -> Result<()> {
        store(self.kv.settled()?, changes, &manifest)?;
        self.manifest = manifest;
        Ok(())
    }

    /// Returns once sled has on disk all that it was given. Until then, a seal may yet fail.
    pub(crate) fn settle(&self) -> Result<()> {
        self.kv.settled().map(drop)
    }

    /// Whether a use of sled would have to wait for a seal.
    pub(crate) fn is_sealing(&self) -> bool {
        self.kv.is_busy()
    }

    /// Turns the first `count` events of the tail into a block, in one transaction, which another
    /// thread carries out. After an error, the store has to be dropped.
    pub(crate) fn seal(&mut self, count: usize, caches: Caches) -> Result<()> {
        self.seal_then(count, caches, Ok)
    }

    /// The same, and then that thread opens sled again, and reads back the events after `base`.
    pub(super) fn seal_and_reopen(
        &mut self,
        (count, caches): (usize, Caches),
        dir: PathBuf,
        base: Seq,
    ) -> Result<()> {
        let later = self.block_of(base.next())..=self.spans.len();
        self.seal_then(count, caches, move |kv| {
            let manifest = kv.get(MANIFEST)?;
            drop(kv);
            let kv = Kv::open(&dir)?;
            if kv.get(MANIFEST)? != manifest {
                return Err(Error::damaged("sled has rolled back"));
            }
            later.into_iter().try_for_each(|it| kv.require(block_key(it), "a block").map(drop))?;
            Ok(kv)
        })
    }

    fn seal_then(
        &mut self,
        count: usize,
        caches: Caches,
        next: impl FnOnce(Kv) -> Result<Kv> + Send + 'static,
    ) -> Result<()> {
        let block = self.spans.len();
        if block + 1 >= index::BLOCKS_MAX {
            return Err(Error::Unavailable("the ledger is full; start a new one".into()));
        }
        let rest = self.tail.split_off(count);
        let sealed = Arc::new(std::mem::replace(&mut self.tail, rest));
        let still_saved = &self.tail[..self.saved_events().saturating_sub(count)];
        let Some(last) = sealed.last().map(Record::head) else { return Ok(()) };
        let mut changes = Changes::default();
        self.spans.push(Span::of(&sealed));
        let page = block / SPANS_PER_PAGE;
        let spans = &self.spans[page * SPANS_PER_PAGE..];
        changes.put(Key(Table::Directory, page as u64, 0), &encode(&spans));
        for &(key, bytes) in &self.tail_values {
            changes.remove(key, bytes);
        }
        self.tail_values = put_tail(&mut changes, still_saved).into_iter().collect();
        let head = still_saved.last().map_or(last, Record::head);
        let (blocks, cached_blocks) = (block + 1, block + 1);
        let manifest = Manifest { blocks, sealed: last, head, cached_blocks, ..self.manifest };
        self.manifest = manifest;
        self.key_filter.get_mut().add(&caches.terms);
        self.keep_decoded(block, Arc::clone(&sealed));
        self.kv.start(move |kv| {
            changes.put(block_key(block), &batch::compress(&batch::encode(&sealed))?);
            put_caches(&kv, &mut changes, block, caches, &sealed)?;
            store(&kv, changes, &manifest)?;
            tracing::debug!(block, last = last.seq.0, "sealed");
            next(kv)
        })
    }

    /// The head of the last block.
    pub(super) fn sealed(&self) -> Head {
        self.manifest.sealed
    }

    pub(crate) fn spans(&self) -> &[Span] {
        &self.spans
    }

    pub(crate) fn tail(&self) -> &[Record<M>] {
        &self.tail
    }

    /// The block that holds `seq`; the count of blocks if it is in the tail.
    pub(crate) fn block_of(&self, seq: Seq) -> usize {
        self.spans.partition_point(|span| span.last < seq)
    }

    pub(crate) fn packed(&self, block: usize) -> Result<Packed> {
        let before = block.checked_sub(1).and_then(|block| self.spans.get(block));
        let first = before.map(|span| span.last).unwrap_or_default().next();
        let last = self.spans.get(block).map_or(first, |span| span.last);
        let what = format!("the block of events {first} to {last}");
        let bytes = self.kv.settled()?.require(block_key(block), &what)?;
        Ok(Packed { bytes, first, last })
    }

    pub(crate) fn block(&self, block: usize) -> Result<Arc<Vec<Record<M>>>> {
        if let Some((_, records)) = self.decoded.borrow().iter().find(|kept| kept.0 == block) {
            return Ok(Arc::clone(records));
        }
        let records = Arc::new(self.packed(block)?.unpack()?);
        self.keep_decoded(block, Arc::clone(&records));
        Ok(records)
    }

    pub(crate) fn record(&self, seq: Seq) -> Result<Option<Record<M>>> {
        match self.block_of(seq) {
            block if block < self.spans.len() => Ok(record_in(&self.block(block)?, seq).cloned()),
            _ => Ok(record_in(&self.tail, seq).cloned()),
        }
    }

    fn keep_decoded(&self, block: usize, records: Arc<Vec<Record<M>>>) {
        let mut decoded = self.decoded.borrow_mut();
        decoded.truncate(DECODED_BLOCKS_KEPT - 1);
        decoded.push_front((block, records));
    }
}

fn store(kv: &Kv, mut changes: Changes, manifest: &Manifest) -> Result<()> {
    changes.put(MANIFEST, &encode(manifest));
    kv.apply(changes)
}

fn block_key(block: usize) -> Key {
    Key(Table::Block, block as u64, 0)
}

fn put_tail<M: Machine>(changes: &mut Changes, records: &[Record<M>]) -> Option<(Key, usize)> {
    let key = Key(Table::Tail, records.first()?.seq().0, 0);
    let bytes = batch::encode(records);
    changes.put(key, &bytes);
    Some((key, bytes.len()))
}
