//! Which version of its key an imported message is. Many rows may share a key.

use std::collections::{HashMap, HashSet};

use crate::{
    Result,
    domains::common::{Draft, Session},
    engine::versioned_key,
};

/// A key with fewer versions is quick to look up again, and is not worth the memory.
const REMEMBERED_FROM: u64 = 4;

/// The versions that one import has read, so that it reads each once.
#[derive(Default)]
pub(super) struct Versions(HashMap<String, Seen>);

#[derive(Default)]
struct Seen {
    count: u64,
    /// With its text erased, a version agrees with anything.
    has_erased: bool,
    texts: HashSet<blake3::Hash>,
}

fn digest<'a>(texts: impl Iterator<Item = &'a String>) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    for text in texts {
        hasher.update(&text.len().to_le_bytes()).update(text.as_bytes());
    }
    hasher.finalize()
}

impl Versions {
    /// Says whether an imported draft is new, and gives it the next version's key.
    pub(super) fn place(&mut self, session: &Session, draft: &mut Draft) -> Result<bool> {
        let Some(key) = draft.key.take() else { return Ok(true) };
        let (mut seen, own) = (self.0.remove(&key).unwrap_or_default(), digest(draft.texts.iter()));
        let is_new = |seen: &Seen| !seen.has_erased && !seen.texts.contains(&own);
        while is_new(&seen)
            && let Some(earlier) = session.keyed(&versioned_key(&key, seen.count + 1))?
        {
            seen.count += 1;
            seen.has_erased |= earlier.texts.iter().any(Option::is_none);
            seen.texts.insert(digest(earlier.texts.iter().flatten().map(|text| &text.words)));
        }
        draft.key = Some(versioned_key(&key, seen.count + 1));
        let is_new = is_new(&seen);
        if seen.count >= REMEMBERED_FROM {
            self.0.insert(key, seen);
        }
        Ok(is_new)
    }
}
