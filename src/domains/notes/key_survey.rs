//! The first pass over entries to append: that all are valid, and what their keys come to.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
};

use super::{entry::Entry, intake::entry_draft};
use crate::{
    Result,
    domains::common::{Code, Ledger, Refusal, Verdict, key_conflict},
    engine::Seq,
};

/// New keys are filed by this many bits of their hash, and 32 more are kept. Two keys that share
/// all of those only cost another pass.
const SHARD_BITS: u32 = 16;

/// What it learnt, so that the second pass seldom has to look a key up.
#[derive(Default)]
pub(super) struct Survey {
    hasher: RandomState,
    /// Whether each entry is in the ledger already, up to the last that is.
    is_known: Vec<bool>,
    /// Hashes of the new keys that occur more than once among the entries.
    repeated: HashSet<(usize, u32)>,
    /// The rest of each new key's hash, in order, by shard.
    new_keys: Vec<Vec<u32>>,
    /// The head when the first key was looked up.
    looked_from: Option<Seq>,
}

impl Survey {
    /// Others may write meanwhile, so ask [`Self::still_holds`] before acting on it.
    pub(super) fn of<I: Iterator<Item = Result<(u64, Entry)>>>(
        ledger: &mut Ledger,
        unit: &str,
        entries: &mut impl FnMut() -> Result<I>,
    ) -> Result<Verdict<Self>> {
        let (mut survey, mut new_keys) = (Self::default(), vec![Vec::new(); 1 << SHARD_BITS]);
        for (index, numbered) in entries()?.enumerate() {
            let (number, entry) = numbered?;
            entry.validate().map_err(|cause| cause.within(format_args!("{unit} {number}")))?;
            let hash = entry.key.as_deref().map(|key| survey.hash(key));
            if hash.is_some() && survey.looked_from.is_none() {
                survey.looked_from = Some(ledger.head()?);
            }
            ledger.give_way();
            match is_in(ledger, entry)? {
                Ok(true) => {
                    survey.is_known.resize(index, false);
                    survey.is_known.push(true);
                }
                Ok(false) => {
                    hash.into_iter()
                        .for_each(|(shard, rest)| push_sparingly(&mut new_keys[shard], rest));
                }
                Err(refusal) => {
                    let message = format!("{unit} {number}: {}", refusal.message);
                    return Ok(Err(refusal.saying(message)));
                }
            }
        }
        for (shard, rests) in new_keys.iter_mut().enumerate() {
            rests.sort_unstable();
            let equal_pairs = rests.windows(2).filter(|pair| pair[0] == pair[1]);
            survey.repeated.extend(equal_pairs.map(|pair| (shard, pair[0])));
        }
        survey.new_keys = new_keys;
        if survey.repeated.is_empty() {
            return Ok(Ok(survey));
        }
        Ok(survey.check_repeats(ledger, unit, entries()?)?.map(|()| survey))
    }

    /// Takes the lock, and says whether the keys that were new still are.
    pub(super) fn still_holds(&mut self, ledger: &mut Ledger) -> Result<bool> {
        let (new_keys, session) = (std::mem::take(&mut self.new_keys), ledger.session()?);
        let mut holds = true;
        session.each_from(self.looked_from.unwrap_or(session.head().seq).next(), |record| {
            let key = record.event.input().and_then(|input| input.key.as_deref());
            let hash = key.map(|key| self.hash(key));
            holds = hash.is_none_or(|(shard, rest)| new_keys[shard].binary_search(&rest).is_err());
            Ok(holds)
        })?;
        Ok(holds)
    }

    /// Entries under one key have to agree.
    fn check_repeats(
        &self,
        ledger: &mut Ledger,
        unit: &str,
        entries: impl Iterator<Item = Result<(u64, Entry)>>,
    ) -> Result<Verdict<()>> {
        let (policy, mut first_uses) = (ledger.policy()?, HashMap::new());
        for numbered in entries {
            let (number, entry) = numbered?;
            ledger.give_way();
            let Some(key) = entry.key.clone().filter(|key| self.is_repeated(key)) else { continue };
            let draft = entry_draft(&policy, entry)?;
            let content = self.hasher.hash_one((draft.identity(), &draft.texts));
            // A second hash tells apart two keys that share the first.
            let hash = self.hasher.hash_one((&key, 0));
            let (first, earlier) = *first_uses.entry(hash).or_insert((number, content));
            if earlier != content {
                let message = format!(
                    "the key `{key}` has different contents between {unit} {first} and {unit} {number}"
                );
                return Ok(Err(Refusal::new(Code::KeyConflict).saying(message)));
            }
        }
        Ok(Ok(()))
    }

    pub(super) fn is_known(&self, index: usize) -> bool {
        self.is_known.get(index) == Some(&true)
    }

    pub(super) fn is_repeated(&self, key: &str) -> bool {
        !self.repeated.is_empty() && self.repeated.contains(&self.hash(key))
    }

    fn hash(&self, key: &str) -> (usize, u32) {
        let hash = self.hasher.hash_one(key);
        ((hash >> (u64::BITS - SHARD_BITS)) as usize, hash as u32)
    }
}

/// Whether the ledger has this key with this content. Only then is the text worth reading.
fn is_in(ledger: &mut Ledger, entry: Entry) -> Result<Verdict<bool>> {
    let Some(key) = &entry.key else { return Ok(Ok(false)) };
    let Some(earlier) = ledger.session()?.keyed(key)? else { return Ok(Ok(false)) };
    let policy = ledger.policy()?;
    ledger.give_way();
    let draft = entry_draft(&policy, entry)?;
    Ok(if draft.repeats(&earlier) { Ok(true) } else { Err(key_conflict(&earlier)) })
}

/// The shards fill evenly, so they would all double at once.
fn push_sparingly(shard: &mut Vec<u32>, rest: u32) {
    if shard.len() == shard.capacity() {
        shard.reserve_exact(shard.len() / 4 + 4);
    }
    shard.push(rest);
}
