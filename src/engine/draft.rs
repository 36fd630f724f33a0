//! An input before it has a place in the log.

use super::{
    event::Source,
    id::{Salt, Seq},
    machine::Machine,
    record::Record,
    session::Session,
    store::Term,
};
use crate::{Result, time::Timestamp};

/// An input, but for who writes it and when.
#[derive(Clone, Debug)]
pub(crate) struct Draft<M: Machine> {
    pub source: Source,
    pub at: Option<Timestamp>,
    pub key: Option<String>,
    pub fact: M::Fact,
    pub texts: Vec<String>,
    /// An earlier input that it is a duplicate of if their contents agree, even with no key.
    pub may_repeat: Option<Seq>,
    /// Its texts are not all that its writer gave.
    pub is_masked: bool,
    /// For its first text, in place of a random one.
    pub salt: Option<Salt>,
}

impl<M: Machine> Draft<M> {
    pub(crate) fn new(source: Source, fact: M::Fact) -> Self {
        Self {
            source,
            at: None,
            key: None,
            fact,
            texts: Vec::new(),
            may_repeat: None,
            is_masked: false,
            salt: None,
        }
    }

    pub(crate) fn with_text(mut self, text: String) -> Self {
        self.texts.push(text);
        self
    }

    /// What two appends under one key have to agree on, besides their text.
    pub(crate) fn identity(&self) -> Vec<u8> {
        M::identity(&self.fact, self.at)
    }

    /// With its text erased, there is nothing left to disagree with.
    pub(crate) fn repeats(&self, earlier: &Record<M>) -> bool {
        let Some(input) = earlier.event.input() else { return false };
        let mut pairs = earlier.texts.iter().flatten().zip(&self.texts);
        let is_same_text = earlier.texts.len() == self.texts.len()
            && pairs.all(|(earlier, own)| M::is_same_text(&self.fact, &earlier.words, own));
        // Exports of one room spell its name and its times differently, so there only text counts.
        let is_alike = || {
            self.source == Source::Import || M::identity(&input.fact, input.at) == self.identity()
        };
        earlier.texts.iter().any(Option::is_none) || (is_same_text && is_alike())
    }
}

impl<M: Machine> Session<M> {
    /// The event that has this idempotency key.
    pub(crate) fn keyed(&self, key: &str) -> Result<Option<Record<M>>> {
        self.find_last(Term::key(key), |record| {
            record.event.input().is_some_and(|input| input.key.as_deref() == Some(key))
        })
    }

    /// Looks a draft's key up. An import that differs gets a new version's key.
    pub(crate) fn check_key(&self, draft: &mut Draft<M>) -> Result<KeyUse<M>> {
        let Some(first_key) = draft.key.clone() else { return Ok(KeyUse::New) };
        let mut key = first_key.clone();
        for version in 2_u64.. {
            match self.keyed(&key)? {
                None => break,
                Some(earlier) if draft.repeats(&earlier) => return Ok(KeyUse::Duplicate(earlier)),
                Some(_) if draft.source == Source::Import => {
                    key = versioned_key(&first_key, version)
                }
                Some(earlier) => return Ok(KeyUse::Conflict(earlier)),
            }
        }
        draft.key = Some(key);
        Ok(KeyUse::New)
    }
}

/// How a draft's idempotency key stands to the log.
pub(crate) enum KeyUse<M: Machine> {
    New,
    /// This event has the key and the same content.
    Duplicate(Record<M>),
    /// This event has the key and other content.
    Conflict(Record<M>),
}

/// The key of an imported message's first, second or later version.
pub(crate) fn versioned_key(key: &str, version: u64) -> String {
    if version == 1 { key.into() } else { format!("{key} v{version}") }
}
