//! Spares a long-lived process the index for an idempotency key that is new, as nearly all are.
//!
//! It is built once the lookups have read as much as building it will, so a short call never pays.

use fastbloom::BloomFilter;

use super::index::Term;
use crate::Result;

const BITS_PER_KEY: usize = 16;
/// Past about 25 million keys it turns fewer away, and takes no more memory.
const BITS_MAX: usize = 512 << 20;
const ROOM_MIN: usize = 1 << 16;

/// Invariant: `bloom` has every key of the index.
#[derive(Default)]
pub(crate) struct KeyFilter {
    bloom: Option<BloomFilter>,
    /// How many more keys it takes before it is better built anew.
    room: usize,
    buckets_read: usize,
}

/// The filter wants all 64 bits to vary, and a term's low ones are zero.
fn spread(key: Term) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&key.entry(0).to_le_bytes())
}

impl KeyFilter {
    pub(crate) fn rules_out(&self, key: Term) -> bool {
        self.bloom.as_ref().is_some_and(|bloom| !bloom.contains_hash(spread(key)))
    }

    /// Notes a lookup that read `buckets`, and says whether building from `all_buckets` is due.
    pub(super) fn is_due_after(&mut self, buckets: usize, all_buckets: usize) -> bool {
        self.buckets_read += buckets;
        self.bloom.is_none() && self.buckets_read > all_buckets
    }

    /// `each_key` visits every key of the index, of which there are about `count`.
    pub(super) fn build(
        count: usize,
        each_key: impl FnOnce(&mut dyn FnMut(Term)) -> Result<()>,
    ) -> Result<Self> {
        let room = (count / 2).max(ROOM_MIN);
        let bits = ((count + room) * BITS_PER_KEY).min(BITS_MAX);
        let mut bloom = BloomFilter::with_num_bits(bits).expected_items(count + room);
        each_key(&mut |key| _ = bloom.insert_hash(spread(key)))?;
        Ok(Self { bloom: Some(bloom), room, buckets_read: 0 })
    }

    pub(super) fn add(&mut self, terms: &[Term]) {
        let Some(bloom) = &mut self.bloom else { return };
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
        let mut filter = KeyFilter::build(0, |_| Ok(())).unwrap();
        assert!(filter.rules_out(Term::key("new")));
        filter.add(&Vec::from_iter((0..ROOM_MIN).map(|n| Term::key(&n.to_string()))));
        assert!(!filter.rules_out(Term::key("new")));
    }
}
