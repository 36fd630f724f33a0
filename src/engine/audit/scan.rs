//! Reading long stretches of the log without keeping others out.
//!
//! Blocks are fetched a batch at a time and unpacked after the lock is released. That lets writers
//! in, and keeps a slow reader of the output from holding anything. Opening sled again is dear, so
//! a [`Sweep`] keeps the lock while nobody else wants it.

use std::{collections::VecDeque, ops::RangeInclusive};

use crate::{
    Result,
    engine::{
        id::Seq,
        ledger::{Ledger, erasure_term},
        log::Log,
        machine::{Lifecycle, Machine},
        record::{Head, Record},
        store::{BlockTree, Links, Packed, Span, Tree},
    },
    system::ahead::Ahead,
};

/// Batches start small for callers that stop early, and grow so that reopening stays cheap.
/// A shared store is not reopened, and others wait for it, so there they stay small.
const BATCH_BYTES_FIRST: usize = 256 << 10;
const BATCH_BYTES_MAX: usize = 16 << 20;

pub(crate) struct Scan<M: Machine> {
    wanted: VecDeque<RangeInclusive<Seq>>,
    fetched: VecDeque<Piece<M>>,
    batch_bytes: usize,
    /// Its caller never blocks, so it keeps the store open until someone else wants it.
    never_waits: bool,
    with_caches: bool,
    last: Seq,
}

/// Consecutive events, as the store gave them.
pub(crate) struct Piece<M: Machine> {
    range: RangeInclusive<Seq>,
    fetched: Fetched<M>,
}

impl<M: Machine> Piece<M> {
    pub(crate) fn unpack(self) -> Result<Chunk<M>> {
        Ok(match self.fetched {
            Fetched::Tail(records) => Chunk { records, cached: None },
            Fetched::Block(packed, cached) => {
                let mut records = packed.unpack()?;
                let whole = records.len();
                records.retain(|record| self.range.contains(&record.seq()));
                Chunk { cached: cached.filter(|_| records.len() == whole), records }
            }
        })
    }

    /// Its chain, if it is a whole block in which every hash and text is intact.
    pub(crate) fn links(&self) -> Option<Links> {
        let Fetched::Block(packed, _) = &self.fetched else { return None };
        packed.links().filter(|links| (links.before.seq.next()..=links.head.seq) == self.range)
    }
}

enum Fetched<M: Machine> {
    Block(Packed, Option<Cached>),
    Tail(Vec<Record<M>>),
}

/// What the store holds about a block, besides its events.
pub(crate) struct Cached {
    pub block: usize,
    pub span: Span,
    pub snapshot: Vec<u8>,
    pub archive: Vec<u8>,
    pub tree_before: Tree,
    pub tree: BlockTree,
}

/// Consecutive events. In a scan of the whole log, no commit is split between chunks.
pub(crate) struct Chunk<M: Machine> {
    pub records: Vec<Record<M>>,
    pub cached: Option<Cached>,
}

impl<M: Machine> Scan<M> {
    /// `wanted` are ascending, and within the log.
    pub(crate) fn of(wanted: impl IntoIterator<Item = RangeInclusive<Seq>>) -> Self {
        let wanted: VecDeque<_> = wanted.into_iter().filter(|range| !range.is_empty()).collect();
        let last = wanted.back().map(|range| *range.end()).unwrap_or_default();
        Self {
            wanted,
            fetched: VecDeque::new(),
            batch_bytes: BATCH_BYTES_FIRST,
            never_waits: false,
            with_caches: false,
            last,
        }
    }

    pub(crate) fn through(last: Seq) -> Self {
        Self::among(Seq(1)..=last)
    }

    pub(crate) fn among(seqs: RangeInclusive<Seq>) -> Self {
        Self { batch_bytes: BATCH_BYTES_MAX, ..Self::of([seqs]) }
    }

    pub(crate) fn with_caches(self) -> Self {
        Self { with_caches: true, ..self }
    }

    pub(crate) fn next(&mut self, ledger: &mut Ledger<M>) -> Result<Option<Chunk<M>>> {
        self.next_piece(ledger)?.map(Piece::unpack).transpose()
    }

    fn next_piece(&mut self, ledger: &mut Ledger<M>) -> Result<Option<Piece<M>>> {
        if self.fetched.is_empty() && !self.wanted.is_empty() {
            self.refill(ledger).inspect_err(|_| ledger.release())?;
        }
        let piece = self.fetched.pop_front();
        match &piece {
            Some(piece) => (ledger.progress)(piece.range.start().0, Some(self.last.0)),
            None => ledger.release(),
        }
        Ok(piece)
    }

    fn refill(&mut self, ledger: &mut Ledger<M>) -> Result<()> {
        let holds_on = self.never_waits && !ledger.is_wanted();
        let is_short = holds_on || ledger.is_shared();
        self.fetch(ledger, if is_short { BATCH_BYTES_FIRST } else { self.batch_bytes })?;
        self.batch_bytes = (self.batch_bytes * 4).min(BATCH_BYTES_MAX);
        if !holds_on || self.wanted.is_empty() {
            ledger.release();
        }
        Ok(())
    }

    fn fetch(&mut self, ledger: &mut Ledger<M>, batch_bytes: usize) -> Result<()> {
        let mut bytes = 0;
        while bytes < batch_bytes
            && let Some(range) = self.wanted.pop_front()
        {
            let session = ledger.session()?;
            let (blocks, (first, last)) = (session.blocks(), range.clone().into_inner());
            let block = blocks.block_of(first);
            let Some(&span) = blocks.spans().get(block) else {
                let fetched = Fetched::Tail(session.log().read(first, last)?);
                self.fetched.push_back(Piece { range, fetched });
                continue;
            };
            if span.last < last {
                self.wanted.push_front(span.last.next()..=last);
            }
            let packed = blocks.packed(block)?;
            bytes += packed.len();
            let mut cached = None;
            if self.with_caches {
                let (snapshot, archive) = (blocks.snapshot(block)?, blocks.archive(block)?);
                bytes += snapshot.len() + archive.len();
                let (tree_before, tree) = (blocks.tree_before(block)?, blocks.tree(block)?);
                cached = Some(Cached { block, span, snapshot, archive, tree_before, tree });
            }
            let (range, fetched) = (first..=last.min(span.last), Fetched::Block(packed, cached));
            self.fetched.push_back(Piece { range, fetched });
        }
        Ok(())
    }
}

/// A scan of the whole log for a caller that only computes. Other cores prepare its pieces.
pub(crate) struct Sweep<M: Machine, T> {
    scan: Scan<M>,
    ahead: Ahead<Result<T>>,
}

impl<M: Machine, T: Send + 'static> Sweep<M, T> {
    pub(crate) fn new(scan: Scan<M>) -> Self {
        Self { scan: Scan { never_waits: true, ..scan }, ahead: Ahead::default() }
    }

    /// `prepare` is applied to later pieces than the one that this call gives.
    pub(crate) fn next(
        &mut self,
        ledger: &mut Ledger<M>,
        prepare: impl FnOnce(Piece<M>) -> Result<T> + Clone + Send + 'static,
    ) -> Result<Option<T>> {
        while self.ahead.has_room()
            && let Some(piece) = self.scan.next_piece(ledger).transpose()
        {
            if piece.is_err() {
                self.scan.wanted.clear();
            }
            let prepare = prepare.clone();
            self.ahead.push(move || prepare(piece?));
        }
        ledger.check_cancelled()?;
        self.ahead.pop().transpose()
    }
}

impl<M: Machine> Ledger<M> {
    /// Visits these events in order, and lets others in meanwhile.
    pub(crate) fn each_among(
        &mut self,
        seqs: RangeInclusive<Seq>,
        mut visit: impl FnMut(Record<M>) -> Result<()>,
    ) -> Result<()> {
        let mut scan = Scan::among(seqs);
        while let Some(chunk) = scan.next(self)? {
            chunk.records.into_iter().try_for_each(&mut visit)?;
        }
        Ok(())
    }

    /// The head, if text was erased after `last`. A scan up to `last` that ran meanwhile may have
    /// found text missing, and not the event that accounts for it.
    pub(crate) fn head_if_erased_after(&mut self, last: Seq) -> Result<Option<Head>> {
        let (session, mut is_erased) = (self.session()?, false);
        let looked = session.each_near(erasure_term::<M>(), last.next(), |record| {
            is_erased = matches!(record.event.lifecycle(), Some(Lifecycle::Erased { .. }));
            Ok(!is_erased)
        });
        let head = session.head();
        self.release();
        looked.map(|()| is_erased.then_some(head))
    }

    /// One event, for a reader that does not otherwise hold the lock.
    pub(crate) fn fetch(&mut self, seq: Seq) -> Result<Record<M>> {
        let record = self.session()?.record(seq);
        self.release();
        record
    }
}
