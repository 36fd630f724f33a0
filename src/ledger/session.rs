//! An open store with its fold at the head. Events are staged here, then made durable together.

use std::path::{Path, PathBuf};

use super::{
    Label,
    facet::Facet,
    fold::{CACHE_VERSION, Fold},
};
use crate::{
    Error, Result,
    event::{Head, Record, Seq, record_in},
    rules::{Lookup, State},
    store::{Blocks, Log, Store},
};

/// After an error from a method that takes `&mut self`, the fold may be ahead of the log, and
/// the session has to be dropped.
pub(crate) struct Session {
    dir: PathBuf,
    store: Store,
    /// Includes `staged`.
    fold: Fold,
    staged: Vec<Record>,
    /// The label is known to allow this format.
    labelled: u16,
}

impl Session {
    /// The caller holds the ledger's lock.
    pub(crate) fn open(dir: &Path) -> Result<Self> {
        Self::over(dir, Store::open(dir, CACHE_VERSION)?)
    }

    fn over(dir: &Path, mut store: Store) -> Result<Self> {
        let fold = match fold_blocks(&mut store.blocks) {
            Err(Error::Damaged(cause)) => {
                tracing::warn!("{cause}; rebuilding the caches");
                store.blocks.drop_caches();
                fold_blocks(&mut store.blocks)?
            }
            result => result?,
        };
        let mut session = Self { dir: dir.into(), store, fold, staged: Vec::new(), labelled: 1 };
        session.fold_tail()?;
        session.labelled = session.state().format.max(1);
        session.blocks().settle()?;
        tracing::debug!(head = session.head().seq.0, "opened");
        Ok(session)
    }

    /// After a crash the tail can hold several blocks' worth.
    fn fold_tail(&mut self) -> Result<()> {
        let (blocks, fold) = (&mut self.store.blocks, &mut self.fold);
        while let Some(record) = blocks.tail().get(fold.unsealed_events()) {
            if fold.fills_a_block() && record.event.input().is_some() {
                blocks.seal(fold.unsealed_events(), &fold.seal())?;
            } else {
                fold.push(blocks, record)?;
            }
        }
        Ok(())
    }

    pub(crate) fn head(&self) -> Head {
        self.staged.last().map_or(self.store.head(), Record::head)
    }

    pub(crate) fn state(&self) -> &State {
        &self.fold.state
    }

    pub(crate) fn blocks(&self) -> &Blocks {
        &self.store.blocks
    }

    pub(crate) fn log(&self) -> &impl Log {
        &self.store
    }

    pub(crate) fn past(&self) -> impl Lookup {
        self.fold.past(self.blocks(), &self.staged)
    }

    pub(crate) fn record(&self, seq: Seq) -> Result<Record> {
        let record = match record_in(&self.staged, seq) {
            Some(record) => Some(record.clone()),
            None => self.blocks().record(seq)?,
        };
        record.ok_or_else(|| {
            Error::damaged(format!("event {seq} is referred to, and does not exist"))
        })
    }

    /// The latest record that has `facet` and is `wanted`.
    pub(crate) fn find_last(
        &self,
        facet: Facet,
        wanted: impl Fn(&Record) -> bool,
    ) -> Result<Option<Record>> {
        let (term, blocks) = (facet.term(), self.blocks());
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
        visit: impl FnMut(&Record) -> Result<bool>,
    ) -> Result<()> {
        let blocks = self.blocks();
        self.each_in(blocks.block_of(first)..blocks.spans().len(), first, visit)
    }

    /// Like [`Self::each_from`], but passes over blocks in which no event has `facet`.
    pub(crate) fn each_near(
        &self,
        facet: Facet,
        first: Seq,
        visit: impl FnMut(&Record) -> Result<bool>,
    ) -> Result<()> {
        let blocks = self.blocks();
        self.each_in(
            blocks.find(facet.term(), blocks.block_of(first)..blocks.spans().len())?,
            first,
            visit,
        )
    }

    fn each_in(
        &self,
        sealed: impl IntoIterator<Item = usize>,
        first: Seq,
        mut visit: impl FnMut(&Record) -> Result<bool>,
    ) -> Result<()> {
        for block in sealed.into_iter().map(Some).chain([None]) {
            let block = block.map(|block| self.blocks().block(block)).transpose()?;
            for record in block.as_deref().unwrap_or(self.blocks().tail()) {
                if record.seq() >= first && !visit(record)? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    pub(super) fn staged(&self) -> &[Record] {
        &self.staged
    }

    pub(super) fn stage(&mut self, record: Record) -> Result<()> {
        self.fold.push(&self.store.blocks, &record)?;
        self.staged.push(record);
        Ok(())
    }

    /// Makes the staged commits durable, all or none.
    pub(super) fn flush(&mut self) -> Result<()> {
        if self.state().format > self.labelled {
            Label::raise(&self.dir, self.state().format)?;
            self.labelled = self.state().format;
        }
        let (expected, records) = (self.store.head(), std::mem::take(&mut self.staged));
        self.store.append(expected, records)
    }

    /// Between commits: begins to seal a full block, and reopens the store when it asks for that.
    pub(super) fn tidy(mut self) -> Result<Self> {
        if !self.fold.fills_a_block() {
            return Ok(self);
        }
        self.flush()?;
        self.store.blocks.seal(self.fold.unsealed_events(), &self.fold.seal())?;
        if self.store.should_reopen() { self.reopen() } else { Ok(self) }
    }

    /// Waits for the seal as well, so that no later request is the one to learn that it failed.
    pub(super) fn tidy_and_settle(self) -> Result<Self> {
        let session = self.tidy()?;
        session.blocks().settle().map(|()| session)
    }

    pub(crate) fn needs_tidying(&self) -> bool {
        self.fold.fills_a_block()
    }

    pub(crate) fn reopen(self) -> Result<Self> {
        let (dir, key_filter) = (self.dir.clone(), self.store.blocks.key_filter.take());
        self.close()?;
        let mut store = Store::open(&dir, CACHE_VERSION)?;
        store.blocks.key_filter = key_filter.into();
        Self::over(&dir, store)
    }

    /// Drops whatever is still staged.
    pub(crate) fn close(self) -> Result<()> {
        self.store.close()
    }
}

/// The fold of every sealed block, with any missing caches made on the way.
fn fold_blocks(blocks: &mut Blocks) -> Result<Fold> {
    let mut fold = Fold::after_blocks(blocks, blocks.cached_blocks())?;
    for block in blocks.cached_blocks()..blocks.spans().len() {
        blocks.block(block)?.iter().try_for_each(|record| fold.push(blocks, record))?;
        blocks.cache_next(&fold.seal())?;
    }
    Ok(fold)
}

/// Fills a new store with events that were decided elsewhere. It has no effects.
pub(crate) struct Filler(Option<Session>);

impl Filler {
    pub(crate) fn new(dir: &Path) -> Result<Self> {
        Session::open(dir).map(Some).map(Self)
    }

    fn take(&mut self) -> Result<Session> {
        self.0.take().ok_or_else(|| Error::Unavailable("the new store failed earlier".into()))
    }

    pub(crate) fn push(&mut self, record: Record) -> Result<()> {
        let mut session = self.take()?;
        if record.event.input().is_some() {
            session = session.tidy()?;
        }
        session.stage(record)?;
        self.0 = Some(session);
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Session> {
        let mut session = self.take()?;
        session.flush()?;
        Ok(session)
    }
}
