//! An open store with its fold at the head. Events are staged here, then made durable together.

mod following;

use std::{
    cell::OnceCell,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    fold::{Fold, cache_version},
    id::Seq,
    ledger::Label,
    log::{Append, Log, Upstream},
    machine::Machine,
    record::{Head, Record, record_in},
    state::{Lookup, Meta},
    store::{Blocks, Store, Term},
};
use crate::{Error, Result};

/// How many blocks' worth of events may wait for a seal that is under way.
const BLOCKS_PUT_OFF_MAX: usize = 4;

/// After an error from a method that takes `&mut self`, the fold may be ahead of the log, and
/// the session has to be dropped.
pub(crate) struct Session<M: Machine> {
    pub(super) dir: PathBuf,
    store: Store<M>,
    /// Includes `staged`.
    fold: Fold<M>,
    staged: Vec<Record<M>>,
    /// The label is known to allow this format.
    labelled: u16,
    /// The log that the store is a copy of, if hosts share one.
    upstream: Option<Arc<Upstream<M>>>,
    /// It keeps the other hosts from writing.
    has_turn: bool,
    /// Once it has been read.
    pub(super) digest_key: OnceCell<[u8; 32]>,
}

impl<M: Machine> Session<M> {
    /// The caller holds the ledger's lock.
    pub(crate) fn open(dir: &Path) -> Result<Self> {
        Self::over(dir, Store::open(dir, cache_version::<M>())?)
    }

    fn over(dir: &Path, mut store: Store<M>) -> Result<Self> {
        let fold = match fold_blocks(&mut store.blocks) {
            Err(Error::Damaged(cause)) => {
                tracing::warn!("{cause}; rebuilding the caches");
                store.blocks.drop_caches();
                fold_blocks(&mut store.blocks)?
            }
            result => result?,
        };
        let mut session = Self {
            dir: dir.into(),
            store,
            fold,
            staged: Vec::new(),
            labelled: 1,
            upstream: None,
            has_turn: false,
            digest_key: OnceCell::new(),
        };
        session.fold_tail()?;
        session.labelled = session.meta().format.max(1);
        session.blocks().settle()?;
        tracing::debug!(head = session.head().seq.0, "opened");
        Ok(session)
    }

    /// After a crash the tail can hold several blocks' worth.
    fn fold_tail(&mut self) -> Result<()> {
        let (blocks, fold) = (&mut self.store.blocks, &mut self.fold);
        while let Some(record) = blocks.tail().get(fold.unsealed_events()) {
            if fold.fills_a_block() && record.event.input().is_some() {
                blocks.seal(fold.unsealed_events(), fold.seal())?;
            } else {
                fold.push(blocks, record)?;
            }
        }
        Ok(())
    }

    pub(crate) fn head(&self) -> Head {
        self.staged.last().map_or(self.store.blocks.head(), Record::head)
    }

    pub(crate) fn state(&self) -> &M::State {
        &self.fold.state
    }

    pub(crate) fn meta(&self) -> &Meta {
        self.state().as_ref()
    }

    pub(crate) fn blocks(&self) -> &Blocks<M> {
        &self.store.blocks
    }

    pub(crate) fn log(&self) -> &impl Log<M> {
        &self.store
    }

    pub(crate) fn past(&self) -> impl Lookup<M> {
        self.fold.past(self.blocks(), &self.staged)
    }

    pub(crate) fn record(&self, seq: Seq) -> Result<Record<M>> {
        let record = match record_in(&self.staged, seq) {
            Some(record) => Some(record.clone()),
            None => self.blocks().record(seq)?,
        };
        record.ok_or_else(|| {
            Error::damaged(format!("event {seq} is referred to, and does not exist"))
        })
    }

    /// The latest record that has `term` and is `wanted`.
    pub(crate) fn find_last(
        &self,
        term: impl Into<Term>,
        wanted: impl Fn(&Record<M>) -> bool,
    ) -> Result<Option<Record<M>>> {
        let (term, blocks) = (term.into(), self.blocks());
        if self.fold.has_unsealed(term)
            && let Some(record) =
                blocks.tail().iter().chain(&self.staged).rfind(|record| wanted(record))
        {
            return Ok(Some(record.clone()));
        }
        for block in blocks.find(term, 0..blocks.spans().len())?.into_iter().rev() {
            if let Some(record) = blocks.block(block)?.iter().rfind(|record| wanted(record)) {
                return Ok(Some(record.clone()));
            }
        }
        Ok(None)
    }

    /// Visits the durable events from `first` on, until `visit` returns false.
    pub(crate) fn each_from(
        &self,
        first: Seq,
        visit: impl FnMut(&Record<M>) -> Result<bool>,
    ) -> Result<()> {
        let blocks = self.blocks();
        self.each_in(blocks.block_of(first)..blocks.spans().len(), first, visit)
    }

    /// Like [`Self::each_from`], but passes over blocks in which no event has `term`.
    pub(crate) fn each_near(
        &self,
        term: impl Into<Term>,
        first: Seq,
        visit: impl FnMut(&Record<M>) -> Result<bool>,
    ) -> Result<()> {
        let blocks = self.blocks();
        self.each_in(
            blocks.find(term.into(), blocks.block_of(first)..blocks.spans().len())?,
            first,
            visit,
        )
    }

    fn each_in(
        &self,
        sealed: impl IntoIterator<Item = usize>,
        first: Seq,
        mut visit: impl FnMut(&Record<M>) -> Result<bool>,
    ) -> Result<()> {
        for block in sealed.into_iter().map(Some).chain([None]) {
            let block = block.map(|block| self.blocks().block(block)).transpose()?;
            for record in block.as_deref().map(Vec::as_slice).unwrap_or(self.blocks().tail()) {
                if record.seq() >= first && !visit(record)? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    pub(crate) fn staged(&self) -> &[Record<M>] {
        &self.staged
    }

    pub(crate) fn stage(&mut self, record: Record<M>) -> Result<()> {
        self.fold.push(&self.store.blocks, &record)?;
        self.staged.push(record);
        Ok(())
    }

    /// Makes the staged commits durable, all or none. If another host has written first, they are
    /// dropped, and have to be decided again.
    pub(super) fn try_flush(&mut self) -> Result<Append> {
        if self.upstream.is_some() && self.append_upstream()? == Append::HeadMoved {
            return Ok(Append::HeadMoved);
        }
        self.store_staged().map(|()| Append::Done)
    }

    /// The same, for a caller that cannot decide again, and so has taken its turn.
    pub(crate) fn flush(&mut self) -> Result<()> {
        if self.staged.is_empty() {
            self.end_turn();
            return Ok(());
        }
        self.try_flush()?.or_busy()
    }

    fn store_staged(&mut self) -> Result<()> {
        if self.upstream.is_some() {
            self.prepare_directory()?;
        }
        if self.meta().format > self.labelled {
            Label::raise(&self.dir, self.meta().format)?;
            self.labelled = self.meta().format;
        }
        self.store.append(self.store.head()?, std::mem::take(&mut self.staged))?.or_busy()
    }

    fn seal(&mut self) -> Result<()> {
        self.store.seal(self.fold.unsealed_events(), self.fold.seal())
    }

    /// Between commits: begins to seal a full block.
    pub(super) fn tidy(&mut self) -> Result<()> {
        if self.fold.fills_a_block() { self.flush().and_then(|()| self.seal()) } else { Ok(()) }
    }

    /// Waits for the seal as well, so that no later request is the one to learn that it failed.
    pub(super) fn tidy_and_settle(&mut self) -> Result<()> {
        self.tidy().and_then(|()| self.store.settle())
    }

    /// For a store that threads share, where no request should wait for a seal. Nothing may be staged.
    pub(super) fn tidy_shared(&mut self) -> Result<()> {
        if self.is_shared_seal_due() {
            return self.seal();
        }
        if self.blocks().is_sealing() { Ok(()) } else { self.store.settle() }
    }

    /// While the last seal is under way, the next block grows, up to a limit.
    pub(super) fn is_shared_seal_due(&self) -> bool {
        self.fold.fills_shared_blocks(1)
            && (!self.blocks().is_sealing() || self.fold.fills_shared_blocks(BLOCKS_PUT_OFF_MAX))
    }

    pub(crate) fn reopen(self) -> Result<Self> {
        let (dir, key_filter) = (self.dir.clone(), self.store.blocks.key_filter.take());
        let upstream = self.upstream.clone();
        self.close()?;
        let mut store = Store::open(&dir, cache_version::<M>())?;
        store.blocks.key_filter = key_filter.into();
        Ok(Self::over(&dir, store)?.following(upstream))
    }

    /// Drops whatever is still staged.
    pub(crate) fn close(self) -> Result<()> {
        self.close_after(false)
    }

    /// After a brief call, a few events may stay in the journal alone.
    pub(super) fn close_after(mut self, is_brief: bool) -> Result<()> {
        self.end_turn();
        self.store.close(is_brief)
    }
}

/// The fold of every sealed block, with any missing caches made on the way.
fn fold_blocks<M: Machine>(blocks: &mut Blocks<M>) -> Result<Fold<M>> {
    let mut fold = Fold::after_blocks(blocks, blocks.cached_blocks())?;
    for block in blocks.cached_blocks()..blocks.spans().len() {
        blocks.block(block)?.iter().try_for_each(|record| fold.push(blocks, record))?;
        blocks.cache_next(fold.seal())?;
    }
    Ok(fold)
}

/// Fills a new store with events that were decided elsewhere. It has no effects.
pub(crate) struct StoreBuilder<M: Machine>(Option<Session<M>>);

impl<M: Machine> StoreBuilder<M> {
    pub(crate) fn new(dir: &Path) -> Result<Self> {
        Session::open(dir).map(Some).map(Self)
    }

    fn take(&mut self) -> Result<Session<M>> {
        self.0.take().ok_or_else(|| Error::Unavailable("the new store failed earlier".into()))
    }

    pub(crate) fn push(&mut self, record: Record<M>) -> Result<()> {
        let mut session = self.take()?;
        if record.event.input().is_some() {
            session.tidy()?;
        }
        session.stage(record)?;
        self.0 = Some(session);
        Ok(())
    }

    pub(crate) fn reopen(&mut self) -> Result<()> {
        let mut session = self.take()?;
        session.flush()?;
        self.0 = Some(session.reopen()?);
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Session<M>> {
        let mut session = self.take()?;
        session.flush()?;
        Ok(session)
    }
}
