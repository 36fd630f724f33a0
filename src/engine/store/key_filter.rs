//! Spares a long-lived process the index for a key that is new, as nearly all are.
//!
//! Each lookup that it cannot answer fills a little more of it, so no request waits for all of that.

use fastbloom::BloomFilter;

use super::index::Term;

const BITS_PER_KEY: usize = 16;
/// Each is a cache miss. With these, a full filter lets one new key in a thousand through.
const HASHES: u32 = 6;
/// Past about 25 million keys it turns fewer away, and takes no more memory.
const BITS_MAX: usize = 512 << 20;
const ROOM_MIN: usize = 1 << 16;

/// A short call makes fewer lookups than this, and so never pays for a filter.
const LOOKUPS_BEFORE_FILLING: usize = 16;

#[derive(Default)]
pub(crate) struct KeyFilter {
    /// Invariant: it has every key of the index up to and including the term beside it.
    filled: Option<(BloomFilter, Term)>,
    /// How many more keys it takes before it is better begun anew.
    room: usize,
    lookups: usize,
}

/// The filter wants all 64 bits to vary, and a term's low ones are zero.
fn spread(key: Term) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&key.entry(0).to_le_bytes())
}

impl KeyFilter {
    pub(crate) fn rules_out(&self, key: Term) -> bool {
        self.filled
            .as_ref()
            .is_some_and(|(bloom, last)| key <= *last && !bloom.contains_hash(spread(key)))
    }

    /// Notes a lookup, and gives the key that it should be filled from, if any.
    pub(super) fn next_wanted(&mut self) -> Option<Term> {
        self.lookups += 1;
        match &self.filled {
            Some((_, last)) => last.next(),
            None => (self.lookups > LOOKUPS_BEFORE_FILLING).then_some(Term::FIRST_KEY),
        }
    }

    /// `keys` are all that the index has from the wanted one up to `last`, out of about `count`.
    pub(super) fn fill(&mut self, keys: &[Term], last: Term, count: usize) {
        let (bloom, through) = self.filled.get_or_insert_with(|| {
            self.room = (count / 2).max(ROOM_MIN);
            let bits = ((count + self.room) * BITS_PER_KEY).min(BITS_MAX);
            (BloomFilter::with_num_bits(bits).hashes(HASHES), last)
        });
        keys.iter().for_each(|key| _ = bloom.insert_hash(spread(*key)));
        *through = last;
    }

    pub(super) fn add(&mut self, terms: &[Term]) {
        let Some((bloom, _)) = &mut self.filled else { return };
        for key in terms.iter().filter(|term| term.is_key()) {
            bloom.insert_hash(spread(*key));
            self.room = self.room.saturating_sub(1);
        }
        if self.room == 0 {
            *self = Self::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_filter_rules_out_nothing() {
        let mut filter = KeyFilter::default();
        filter.fill(&[], Term::of_entry(u64::MAX), 0);
        assert!(filter.rules_out(Term::key("new")));
        filter.add(&Vec::from_iter((0..ROOM_MIN).map(|n| Term::key(&n.to_string()))));
        assert!(!filter.rules_out(Term::key("new")));
    }
}
