//! The fold over the stored log: a snapshot, plus the events since.

use std::{
    borrow::Borrow,
    collections::{BTreeMap, HashSet},
    sync::Mutex,
};

use super::{
    codec::{decode, encode},
    event::Event,
    id::Seq,
    machine::Machine,
    record::{Record, record_in},
    state::{Archive, ArchiveKey, Lookup, apply},
    store::{Blocks, Caches, Term},
};
use crate::{Result, system::mutex::locked};

/// Raise it when the engine's own part of a snapshot, the archive or the index changes.
const ENGINE_CACHE_VERSION: u32 = 11;

pub(crate) const BLOCK_EVENTS: usize = 1024;
/// Long messages close a block early, which bounds the memory that reading one takes.
const BLOCK_BYTES: usize = 4 << 20;
/// In a server a stop that reads sled waits for a seal, so blocks are smaller there.
const SHARED_BLOCK_BYTES: usize = 1 << 20;

pub(crate) type Archived<M> = BTreeMap<<M as Machine>::Key, Vec<u8>>;

/// Stands for the versions of all parts of the state. Caches under any other are built again.
pub(crate) fn cache_version<M: Machine>() -> u32 {
    xxhash_rust::xxh3::xxh3_64(&encode(&(ENGINE_CACHE_VERSION, M::snapshot_versions()))) as u32
}

/// What the events since the last block have added to the archive and the index.
pub(crate) struct Unsealed<M: Machine> {
    pub archived: Archived<M>,
    /// With repeats. A list is quicker to fill than a set, and these are seldom looked for.
    terms: Vec<Term>,
    /// Each keyed write looks for one of these.
    keys: HashSet<Term>,
    events: usize,
    bytes: usize,
}

impl<M: Machine> Default for Unsealed<M> {
    fn default() -> Self {
        let (archived, terms, keys) = Default::default();
        Self { archived, terms, keys, events: 0, bytes: 0 }
    }
}

impl<M: Machine> Unsealed<M> {
    pub(crate) fn add(&mut self, record: &Record<M>) {
        self.terms.push(Term::kind(record.event.kind()));
        self.keys
            .extend(record.event.input().and_then(|input| input.key.as_deref()).map(Term::key));
        M::terms(record, &mut self.terms);
        self.events += 1;
        let text_bytes = record.texts.iter().flatten().map(|text| text.words.len());
        self.bytes += record.raw.len() + text_bytes.sum::<usize>();
    }

    /// The caches of a block that ends here, with `state` after it.
    pub(crate) fn caches(&self, state: &M::State) -> Caches {
        let archived = self.archived.keys().map(Term::archived);
        let mut terms: Vec<Term> =
            self.terms.iter().chain(&self.keys).copied().chain(archived).collect();
        terms.sort_unstable();
        terms.dedup();
        Caches { snapshot: encode(state), archive: encode(&self.archived), terms }
    }
}

/// The state at one position, and the way to the archive as it stood there.
pub(crate) struct Fold<M: Machine> {
    pub state: M::State,
    /// How many blocks lie wholly before the position.
    sealed: usize,
    unsealed: Unsealed<M>,
    /// The archive of the block that it sealed last, which can be read while that seal is under way.
    newest: Archived<M>,
    last_read: LastRead<M>,
}

/// The archive of the block that was read last. A walk over many items finds most of them there.
type LastRead<M> = Mutex<Option<(usize, Archived<M>)>>;

impl<M: Machine> Fold<M> {
    /// The fold of the first `sealed` blocks, from their last snapshot.
    pub(crate) fn after_blocks(blocks: &Blocks<M>, sealed: usize) -> Result<Self> {
        let state = match sealed.checked_sub(1) {
            Some(last) => decode("a snapshot", &blocks.snapshot(last)?)?,
            None => M::State::default(),
        };
        let (unsealed, newest, last_read) = Default::default();
        Ok(Self { state, sealed, unsealed, newest, last_read })
    }

    /// The fold of the log up to and including `seq`.
    pub(crate) fn through(blocks: &Blocks<M>, seq: Seq) -> Result<Self> {
        let block = blocks.block_of(seq);
        let mut fold = Self::after_blocks(blocks, block)?;
        let sealed = (block < blocks.spans().len()).then(|| blocks.block(block)).transpose()?;
        let records = sealed.as_deref().map(Vec::as_slice).unwrap_or(blocks.tail());
        for record in records.iter().take_while(|record| record.seq() <= seq) {
            fold.apply(blocks, &record.event)?;
        }
        Ok(fold)
    }

    pub(crate) fn apply(&mut self, blocks: &Blocks<M>, event: &Event<M>) -> Result<()> {
        let archived = &mut self.unsealed.archived;
        let mut past = Past {
            blocks,
            sealed: self.sealed,
            staged: &[],
            archived,
            newest: &self.newest,
            last_read: &self.last_read,
        };
        apply(&mut self.state, &mut past, event)
    }

    /// Folds in the next event, and notes it for the block that it will be sealed into.
    pub(super) fn push(&mut self, blocks: &Blocks<M>, record: &Record<M>) -> Result<()> {
        self.unsealed.add(record);
        self.apply(blocks, &record.event)
    }

    pub(super) fn unsealed_events(&self) -> usize {
        self.unsealed.events
    }

    pub(super) fn fills_a_block(&self) -> bool {
        self.unsealed.events >= BLOCK_EVENTS || self.unsealed.bytes >= BLOCK_BYTES
    }

    pub(super) fn fills_shared_blocks(&self, count: usize) -> bool {
        let Unsealed { events, bytes, .. } = self.unsealed;
        events >= count * BLOCK_EVENTS || bytes >= count * SHARED_BLOCK_BYTES
    }

    /// Closes the block, and gives its caches.
    pub(super) fn seal(&mut self) -> Caches {
        let (caches, unsealed) =
            (self.unsealed.caches(&self.state), std::mem::take(&mut self.unsealed));
        (self.sealed, self.newest) = (self.sealed + 1, unsealed.archived);
        caches
    }

    pub(super) fn has_unsealed(&self, term: Term) -> bool {
        let Unsealed { keys, terms, .. } = &self.unsealed;
        if term.is_key() { keys.contains(&term) } else { terms.contains(&term) }
    }

    /// `staged` are events that have been folded in, and are not yet in `blocks`.
    pub(crate) fn past<'a>(
        &'a self,
        blocks: &'a Blocks<M>,
        staged: &'a [Record<M>],
    ) -> impl Lookup<M> {
        Past {
            blocks,
            sealed: self.sealed,
            staged,
            archived: &self.unsealed.archived,
            newest: &self.newest,
            last_read: &self.last_read,
        }
    }
}

struct Past<'a, M: Machine, A> {
    blocks: &'a Blocks<M>,
    sealed: usize,
    staged: &'a [Record<M>],
    archived: A,
    newest: &'a Archived<M>,
    last_read: &'a LastRead<M>,
}

impl<M: Machine, A: Borrow<Archived<M>>> Lookup<M> for Past<'_, M, A> {
    fn event(&self, seq: Seq) -> Result<Option<Event<M>>> {
        match record_in(self.staged, seq) {
            Some(record) => Ok(Some(record.event.clone())),
            None => Ok(self.blocks.record(seq)?.map(|record| record.event)),
        }
    }

    fn archived(&self, key: &M::Key) -> Result<Option<Vec<u8>>> {
        if let Some(value) = self.archived.borrow().get(key).or_else(|| self.newest.get(key)) {
            return Ok(Some(value.clone()));
        }
        let among = self.blocks.block_of(key.not_before())..self.sealed;
        for block in self.blocks.find(Term::archived(key), among)?.into_iter().rev() {
            let mut last_read = locked(self.last_read);
            let (_, archived) = match last_read.take().filter(|(read, _)| *read == block) {
                Some(same) => last_read.insert(same),
                None => last_read
                    .insert((block, decode("part of the archive", &self.blocks.archive(block)?)?)),
            };
            if let Some(value) = archived.get(key) {
                return Ok(Some(value.clone()));
            }
        }
        Ok(None)
    }
}

impl<M: Machine> Archive<M> for Past<'_, M, &mut Archived<M>> {
    fn put(&mut self, key: M::Key, value: Vec<u8>) {
        self.archived.insert(key, value);
    }
}

/// An archived item as it stood after the first `sealed` blocks.
pub(crate) fn archived_after<M: Machine>(
    blocks: &Blocks<M>,
    sealed: usize,
    key: &M::Key,
) -> Result<Option<Vec<u8>>> {
    Past {
        blocks,
        sealed,
        staged: &[],
        archived: Archived::<M>::new(),
        newest: &Archived::<M>::new(),
        last_read: &Mutex::default(),
    }
    .archived(key)
}
