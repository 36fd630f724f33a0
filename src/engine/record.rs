//! An event as it is stored: its bytes, its place in the hash chain, and its erasable text.

use serde::{Deserialize, Serialize};

use super::{
    codec::{decode, decode_start, encode},
    event::{Body, Event},
    id::{Bytes, Hash, Salt, Seq},
    machine::Machine,
};
use crate::{Result, time::Timestamp};

/// Text that stands beside an event. The event holds only a commitment to it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Text {
    pub salt: Salt,
    pub words: String,
}

impl Text {
    pub(crate) fn commitment(&self) -> Hash {
        digest(&self.salt.0, self.words.as_bytes())
    }
}

/// The end of a chain. The default is that of the empty one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Head {
    pub seq: Seq,
    pub hash: Hash,
}

impl Head {
    /// The head after an event's bytes, if it has the next number and these are all of its texts.
    pub(crate) fn over(self, raw: &[u8], texts: &[Option<(Salt, &str)>]) -> Option<Self> {
        let (count, mut rest) = decode_start::<usize>(raw)?;
        for text in texts {
            let (salt, words) = text.as_ref()?;
            rest = rest.strip_prefix(&digest(&salt.0, words.as_bytes()).0)?;
        }
        let (seq, _) = decode_start::<Seq>(rest)?;
        (count == texts.len() && seq == self.seq.next())
            .then(|| Self { seq, hash: digest(&self.hash.0, raw) })
    }
}

/// Invariants: `event` is what `raw` decodes to, and `hash` covers `previous` and `raw`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Record<M: Machine> {
    pub event: Event<M>,
    pub raw: Vec<u8>,
    pub previous: Hash,
    pub hash: Hash,
    /// One for each of the event's commitments; `None` once erased.
    pub texts: Vec<Option<Text>>,
}

impl<M: Machine> Record<M> {
    /// The event that follows `head`.
    pub(crate) fn after(
        head: Head,
        recorded_at: Timestamp,
        body: Body<M>,
        texts: Vec<Text>,
    ) -> Self {
        let commitments = texts.iter().map(Text::commitment).collect();
        let event = Event { commitments, seq: head.seq.next(), recorded_at, body };
        let raw = encode(&event);
        let hash = digest(&head.hash.0, &raw);
        Self { event, raw, previous: head.hash, hash, texts: texts.into_iter().map(Some).collect() }
    }

    pub(crate) fn from_raw(previous: Hash, raw: Vec<u8>, texts: Vec<Option<Text>>) -> Result<Self> {
        let event = decode("an event", &raw)?;
        let hash = digest(&previous.0, &raw);
        Ok(Self { event, raw, previous, hash, texts })
    }

    pub(crate) fn seq(&self) -> Seq {
        self.event.seq
    }

    pub(crate) fn head(&self) -> Head {
        Head { seq: self.seq(), hash: self.hash }
    }

    /// Whether it is the very next link after `head`.
    pub(crate) fn follows(&self, head: Head) -> bool {
        self.seq() == head.seq.next() && self.previous == head.hash
    }

    /// Whether it has a text or an erased one for each commitment, and each text is the committed one.
    pub(crate) fn texts_match(&self) -> bool {
        let is_committed = |(text, commitment): (&Option<Text>, &Hash)| {
            text.as_ref().is_none_or(|text| text.commitment() == *commitment)
        };
        self.texts.len() == self.event.commitments.len()
            && self.texts.iter().zip(&self.event.commitments).all(is_committed)
    }

    /// Its first text, unless that was erased.
    pub(crate) fn text(&self) -> Option<&str> {
        self.text_at(0)
    }

    pub(crate) fn text_at(&self, slot: usize) -> Option<&str> {
        self.texts.get(slot)?.as_ref().map(|text| text.words.as_str())
    }
}

/// Finds an event among consecutive records.
pub(crate) fn record_in<M: Machine>(records: &[Record<M>], seq: Seq) -> Option<&Record<M>> {
    let index = seq.0.checked_sub(records.first()?.seq().0)?;
    records.get(usize::try_from(index).ok()?)
}

fn digest(prefix: &[u8], bytes: &[u8]) -> Hash {
    // Most are short, and for those one call is much quicker than a hasher.
    let mut short = [0; 384];
    let Some(joined) = short.get_mut(..prefix.len() + bytes.len()) else {
        return Bytes(blake3::Hasher::new().update(prefix).update(bytes).finalize().into());
    };
    joined[..prefix.len()].copy_from_slice(prefix);
    joined[prefix.len()..].copy_from_slice(bytes);
    Bytes(blake3::hash(joined).into())
}
