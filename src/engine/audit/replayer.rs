//! Feeding recorded inputs through `decide` again, from the first event, with no cache trusted.

use std::{cell::RefCell, collections::VecDeque};

use super::scratch::Scratch;
use crate::{
    Error, Result,
    engine::{
        Fold, archived_after,
        event::{Body, Event},
        fold::Unsealed,
        id::Seq,
        ledger::Ledger,
        machine::Machine,
        record::{Record, record_in},
        state::{Archive, Context, Lookup, apply},
        store::Blocks,
    },
};

/// Relays cite recent messages, so a few chunks spare nearly every trip back to the store.
const CHUNKS_KEPT: usize = 8;

/// A change to history, for a replay that asks what would have happened.
pub(crate) trait Revision<M: Machine> {
    /// Changes an input to what it would have been. `state` is the one just before it.
    fn revise(&mut self, input: &mut Record<M>, state: &M::State) -> Result<()>;

    /// The same for an earlier input, which the rules have looked up again.
    fn of_earlier(&self, _state: &M::State) -> Option<Reviser<M>> {
        None
    }
}

pub(crate) type Reviser<M> = Box<dyn Fn(&mut Record<M>)>;

/// One commit, decided again.
pub(crate) struct Decided<'a, M: Machine> {
    pub input: &'a Record<M>,
    pub recorded: Vec<&'a M::Outcome>,
    pub replayed: &'a [M::Outcome],
    /// The state just before the input.
    pub state: &'a M::State,
    pub past: &'a Past<'a, M>,
}

pub(crate) struct Replayer<M: Machine> {
    revision: Option<Box<dyn Revision<M>>>,
    pub state: M::State,
    /// What the last chunk added to the archive.
    pub unsealed: Unsealed<M>,
    scratch: Scratch<M>,
    chunks: VecDeque<Vec<Record<M>>>,
    /// How many blocks lie before its first event, whose caches it trusts.
    trusted_blocks: usize,
}

impl<M: Machine> Replayer<M> {
    pub(crate) fn new(revision: Option<Box<dyn Revision<M>>>) -> Self {
        let (state, chunks) = Default::default();
        Self {
            revision,
            state,
            unsealed: Unsealed::default(),
            scratch: Scratch::new(),
            chunks,
            trusted_blocks: 0,
        }
    }

    /// Starts from the store's own caches of its first `sealed` blocks.
    pub(crate) fn after_blocks(blocks: &Blocks<M>, sealed: usize) -> Result<Self> {
        let state = Fold::after_blocks(blocks, sealed)?.state;
        Ok(Self { state, trusted_blocks: sealed, ..Self::new(None) })
    }

    /// Replays the next chunk. A what-if carries its own outcomes forward; a plain replay carries
    /// the recorded ones, so that one wrong verdict is reported once.
    pub(crate) fn run(
        &mut self,
        ledger: &mut Ledger<M>,
        records: Vec<Record<M>>,
        mut visit: impl FnMut(Decided<M>) -> Result<()>,
    ) -> Result<()> {
        let before = records.first().map_or(Seq(0), |record| record.seq().previous());
        self.scratch.extend(std::mem::take(&mut self.unsealed).archived, before)?;
        self.chunks.truncate(CHUNKS_KEPT - 1);
        self.chunks.push_front(records);
        let ledger = RefCell::new(ledger);
        let mut next = 0;
        while next < self.chunks[0].len() {
            let trusted_blocks = self.trusted_blocks;
            let Self { state, unsealed, scratch, chunks, revision, .. } = self;
            revision.iter_mut().try_for_each(|it| it.revise(&mut chunks[0][next], state))?;
            let (record, later) = (&chunks[0][next], &chunks[0][next + 1..]);
            let Some(input) = record.event.input() else {
                return Err(Error::damaged(format!(
                    "event {} is an outcome with no input",
                    record.seq()
                )));
            };
            let recorded: Vec<&M::Outcome> =
                later.iter().map_while(|record| record.event.outcome()).collect();
            let commit = &chunks[0][next..=next + recorded.len()];
            next += commit.len();

            let reviser = revision.as_ref().and_then(|revision| revision.of_earlier(state));
            let mut past =
                Past { ledger: &ledger, chunks, scratch, unsealed, reviser, trusted_blocks };
            let replayed = M::decide(Context::of(state, &past, &record.event), input)?;
            visit(Decided { input: record, recorded, replayed: &replayed, state, past: &past })?;
            if revision.is_some() {
                apply(state, &mut past, &record.event)?;
                for outcome in replayed {
                    let Event { seq, recorded_at, .. } = record.event;
                    let body = Body::Outcome { cause: seq, outcome };
                    apply(
                        state,
                        &mut past,
                        &Event { commitments: Vec::new(), seq, recorded_at, body },
                    )?;
                }
            } else {
                commit.iter().try_for_each(|record| apply(state, &mut past, &record.event))?;
            }
        }
        Ok(())
    }

    /// The events of the last chunk.
    pub(crate) fn records(&self) -> &[Record<M>] {
        self.chunks.front().map_or(&[], Vec::as_slice)
    }

    /// Reads the state and the archive as replay has left them.
    pub(crate) fn inspect<T>(
        &mut self,
        ledger: &mut Ledger<M>,
        read: impl FnOnce(&M::State, &dyn Lookup<M>) -> T,
    ) -> T {
        let trusted_blocks = self.trusted_blocks;
        let Self { state, unsealed, scratch, chunks, .. } = self;
        read(
            state,
            &Past {
                ledger: &RefCell::new(ledger),
                chunks,
                scratch,
                unsealed,
                reviser: None,
                trusted_blocks,
            },
        )
    }
}

/// Gets an event that is no longer among the chunks.
trait Fetch<M: Machine> {
    fn fetch(&self, seq: Seq) -> Result<Record<M>>;
    fn archived(&self, sealed: usize, key: &M::Key) -> Result<Option<Vec<u8>>>;
}

impl<M: Machine> Fetch<M> for RefCell<&mut Ledger<M>> {
    fn fetch(&self, seq: Seq) -> Result<Record<M>> {
        self.borrow_mut().fetch(seq)
    }

    fn archived(&self, sealed: usize, key: &M::Key) -> Result<Option<Vec<u8>>> {
        let mut ledger = self.borrow_mut();
        let found = archived_after(ledger.session()?.blocks(), sealed, key);
        ledger.give_way();
        found
    }
}

pub(crate) struct Past<'a, M: Machine> {
    ledger: &'a dyn Fetch<M>,
    chunks: &'a VecDeque<Vec<Record<M>>>,
    scratch: &'a Scratch<M>,
    unsealed: &'a mut Unsealed<M>,
    reviser: Option<Reviser<M>>,
    trusted_blocks: usize,
}

impl<M: Machine> Past<'_, M> {
    pub(crate) fn record(&self, seq: Seq) -> Result<Record<M>> {
        if let Some(record) = self.chunks.iter().find_map(|chunk| record_in(chunk, seq)) {
            return Ok(record.clone());
        }
        let mut record = self.ledger.fetch(seq)?;
        self.reviser.iter().for_each(|revise| revise(&mut record));
        Ok(record)
    }
}

impl<M: Machine> Lookup<M> for Past<'_, M> {
    fn event(&self, seq: Seq) -> Result<Option<Event<M>>> {
        (seq > Seq(0)).then(|| self.record(seq).map(|record| record.event)).transpose()
    }

    fn archived(&self, key: &M::Key) -> Result<Option<Vec<u8>>> {
        if let Some(value) = self.unsealed.archived.get(key) {
            return Ok(Some(value.clone()));
        }
        match self.scratch.get(key)? {
            None if self.trusted_blocks > 0 => self.ledger.archived(self.trusted_blocks, key),
            found => Ok(found),
        }
    }
}

impl<M: Machine> Archive<M> for Past<'_, M> {
    fn put(&mut self, key: M::Key, value: Vec<u8>) {
        self.unsealed.archived.insert(key, value);
    }
}
