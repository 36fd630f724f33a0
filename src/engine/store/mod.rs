//! The log on disk: sled, behind a redo journal. `docs/storage.md` gives the reasons.
//!
//! An append is durable after one `fdatasync` of the journal. sled gets the events at each seal
//! and at close. The caller holds the ledger's lock for as long as a [`Store`] is open.

mod batch;
mod blocks;
#[cfg(test)]
#[path = "../../../tools/fuzz/blocks.rs"]
mod fuzz;
mod index;
mod journal;
mod key_filter;
mod kv;
mod mark;
mod recovery;
mod salvage;
mod sled_files;
mod sled_tip;
mod tree;

use std::{
    fs,
    path::{Path, PathBuf},
};

pub(crate) use batch::Links;
pub(crate) use blocks::{Blocks, Caches, Packed, Span};
pub(crate) use index::Term;
pub(crate) use key_filter::KeyFilter;
pub(crate) use kv::is_panic_caught;
pub(crate) use salvage::Remains;
pub(crate) use tree::{BlockTree, Node, Prover, Tree};

use self::{journal::Journal, mark::Mark};
use super::{
    id::Seq,
    log::{Append, Log, check_chain},
    machine::Machine,
    record::{Head, Record},
};
use crate::{Error, Result, error::Doing, system::files};

const JOURNAL_FILE: &str = "journal";
const HEAD_FILE: &str = "head";
const SLED_DIR: &str = "sled";
const SLED_DAMAGED_DIR: &str = "sled.damaged";

/// Up to this size the journal keeps what sled already has, to repair sled with.
const JOURNAL_KEPT_BYTES: u64 = 1 << 20;
/// Only reopening lets the journal start afresh, and gives back the memory of sled's cache.
const REOPEN_AFTER_JOURNAL_BYTES: u64 = 16 << 20;

/// A write to sled costs a brief call a fifth of its time, and the next call a snapshot.
const UNSAVED_EVENTS_MAX: usize = 64;

pub(crate) struct Store<M: Machine> {
    dir: PathBuf,
    pub blocks: Blocks<M>,
    /// The last seal also reopens sled, and the journal starts afresh once that is done.
    is_reopening: bool,
    journal: Journal,
    mark: Mark,
    has_written: bool,
    /// If not, an append is durable only after [`Self::sync`].
    pub syncs_each_append: bool,
    is_unsynced: bool,
}

impl<M: Machine> Store<M> {
    /// Caches that another `cache_version` made are treated as absent.
    pub(crate) fn open(dir: &Path, cache_version: u32) -> Result<Self> {
        recovery::open(dir, cache_version)
    }

    /// Begins to seal the first `count` events of the tail. After an error here or in
    /// [`Self::settle`], the store has to be dropped.
    pub(crate) fn seal(&mut self, count: usize, caches: Caches) -> Result<()> {
        self.sync()?;
        self.settle()?;
        if self.journal.used_bytes() <= REOPEN_AFTER_JOURNAL_BYTES {
            return self.blocks.seal(count, caches);
        }
        self.is_reopening = true;
        self.blocks.seal_and_reopen((count, caches), self.dir.join(SLED_DIR), self.journal.base.seq)
    }

    /// Waits for the last seal.
    pub(crate) fn settle(&mut self) -> Result<()> {
        self.blocks.settle()?;
        if std::mem::take(&mut self.is_reopening) {
            let commits = self.blocks.tail().chunk_by(|_, next| next.event.input().is_none());
            let frames = commits.filter_map(|it| Some((it.last()?.head(), batch::encode(it))));
            self.journal.start_afresh(self.blocks.sealed(), frames)?;
        }
        Ok(())
    }

    pub(crate) fn sync(&mut self) -> Result<()> {
        if std::mem::take(&mut self.is_unsynced) {
            self.journal.sync()?;
            self.mark.set(self.blocks.head())?;
        }
        Ok(())
    }

    /// Gives sled the events that only the journal has, unless the call is brief and they are few.
    pub(crate) fn close(mut self, is_brief: bool) -> Result<()> {
        self.sync()?;
        let can_wait = is_brief
            && self.blocks.unsaved_events() <= UNSAVED_EVENTS_MAX
            && self.journal.used_bytes() <= JOURNAL_KEPT_BYTES;
        if can_wait { self.blocks.settle() } else { self.blocks.save_tail() }?;
        if self.has_written { self.mark.sync() } else { Ok(()) }
    }
}

impl<M: Machine> Log<M> for Store<M> {
    fn head(&self) -> Result<Head> {
        Ok(self.blocks.head())
    }

    fn append(&mut self, expected: Head, records: Vec<Record<M>>) -> Result<Append> {
        if expected != self.blocks.head() {
            return Ok(Append::HeadMoved);
        }
        if records.is_empty() {
            return Ok(Append::Done);
        }
        let head = check_chain(expected, &records)?;
        self.journal.append(head, &batch::encode(&records), self.syncs_each_append)?;
        (self.has_written, self.is_unsynced) = (true, !self.syncs_each_append);
        // The commit is durable by now, so it has to be acknowledged.
        if !self.is_unsynced
            && let Err(cause) = self.mark.set(head)
        {
            tracing::warn!("{cause}");
        }
        self.blocks.extend(records).map(|()| Append::Done)
    }

    fn read(&self, first: Seq, last: Seq) -> Result<Vec<Record<M>>> {
        let read = |seq| {
            let record = self.blocks.record(Seq(seq))?;
            record.ok_or_else(|| Error::damaged(format!("event {seq} is missing")))
        };
        (first.0..=last.0).map(read).collect()
    }
}

/// Makes an empty store in `dir`.
pub(crate) fn create_store(dir: &Path) -> Result<()> {
    fs::create_dir(dir).doing(format_args!("create {}", dir.display()))?;
    Mark::open(&dir.join(HEAD_FILE))?;
    Journal::create(&dir.join(JOURNAL_FILE), Head::default(), [])?;
    dir.parent().map_or(Ok(()), files::sync_dir)
}

/// The last acknowledged head, read without the lock. It is only a hint that something changed.
pub(crate) fn peek_head(dir: &Path) -> Option<Seq> {
    Mark::read(&dir.join(HEAD_FILE)).ok().flatten().map(|head| head.seq)
}
