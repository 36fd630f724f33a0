//! Ranks short texts by the words that they share with a query.

use std::{cmp::Reverse, collections::BTreeSet};

use crate::text::words::{split, stems};

pub(crate) struct Found {
    /// Its place among the texts.
    pub index: usize,
    pub has_every_word: bool,
}

/// The texts that share a word with the query, closest first. A word counts for more the fewer
/// texts have it. `None` if the query has no word that matters.
pub(crate) fn rank(query: &str, texts: &[impl AsRef<str>]) -> Option<Vec<Found>> {
    let set = |text: &str| BTreeSet::from_iter(stems(&split(text)));
    let wanted = Some(set(query)).filter(|wanted| !wanted.is_empty())?;
    let texts: Vec<_> = texts.iter().map(|text| set(text.as_ref())).collect();
    let mut scores = vec![(0, 0); texts.len()];
    for word in &wanted {
        let holders: Vec<usize> = (0..texts.len()).filter(|&at| texts[at].contains(word)).collect();
        for &index in &holders {
            let (shared, weight) = &mut scores[index];
            (*shared, *weight) = (*shared + 1, *weight + 1000 * texts.len() / holders.len());
        }
    }
    let mut order: Vec<usize> = (0..texts.len()).filter(|&index| scores[index].0 > 0).collect();
    order.sort_by_key(|&index| Reverse(scores[index].1));
    let found = |index: usize| Found { index, has_every_word: scores[index].0 == wanted.len() };
    Some(order.into_iter().map(found).collect())
}
