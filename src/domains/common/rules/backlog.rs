//! A first-in, first-out queue of any length that keeps only its two ends in the hot state.

use std::{collections::VecDeque, ops::Range};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::archive::{self, Key, Queue};
use crate::{
    Error, Result,
    domains::common::machine::{Archive, Lookup},
};

const PAGE_ITEMS: usize = 64;

/// In order: `front`, the archived `pages`, `back`. `front` is empty only when all are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Backlog<T> {
    queue: Queue,
    front: VecDeque<T>,
    pages: Range<u64>,
    back: VecDeque<T>,
}

impl<T: Clone + Serialize + DeserializeOwned> Backlog<T> {
    pub(crate) fn new(queue: Queue) -> Self {
        Self { queue, front: VecDeque::new(), pages: 0..0, back: VecDeque::new() }
    }

    pub(crate) fn len(&self) -> u64 {
        let paged = (self.pages.end - self.pages.start) * PAGE_ITEMS as u64;
        paged + (self.front.len() + self.back.len()) as u64
    }

    /// The oldest items: at least one, unless it is empty.
    pub(crate) fn front(&self) -> &VecDeque<T> {
        &self.front
    }

    pub(crate) fn push(&mut self, archive: &mut Archive, item: T) {
        if self.pages.is_empty() && self.back.is_empty() && self.front.len() < PAGE_ITEMS {
            return self.front.push_back(item);
        }
        self.back.push_back(item);
        if self.back.len() == PAGE_ITEMS {
            archive::put(archive, Key::Page(self.queue.clone(), self.pages.end), &self.back);
            self.back.clear();
            self.pages.end += 1;
        }
    }

    /// Takes items off the front for as long as `is_done` holds.
    pub(crate) fn pop_while(
        &mut self,
        lookup: &Lookup,
        is_done: impl Fn(&T) -> bool,
    ) -> Result<()> {
        while self.front.pop_front_if(|item| is_done(item)).is_some() {
            self.refill(lookup)?;
        }
        Ok(())
    }

    /// Takes out one item of [`Self::front`].
    pub(crate) fn take(
        &mut self,
        lookup: &Lookup,
        is_it: impl Fn(&T) -> bool,
    ) -> Result<Option<T>> {
        let item = self.front.iter().position(is_it).and_then(|index| self.front.remove(index));
        self.refill(lookup)?;
        Ok(item)
    }

    fn refill(&mut self, lookup: &Lookup) -> Result<()> {
        if self.front.is_empty() {
            self.front = match self.pages.next() {
                Some(page) => self.page(lookup, page)?,
                None => std::mem::take(&mut self.back),
            };
        }
        Ok(())
    }

    /// Visits items, oldest first, until `visit` returns false.
    pub(crate) fn visit(&self, lookup: &Lookup, mut visit: impl FnMut(&T) -> bool) -> Result<()> {
        let mut wants_more = self.front.iter().all(&mut visit);
        let mut pages = self.pages.clone();
        while wants_more && let Some(page) = pages.next() {
            wants_more = self.page(lookup, page)?.iter().all(&mut visit);
        }
        if wants_more {
            self.back.iter().all(visit);
        }
        Ok(())
    }

    fn page(&self, lookup: &Lookup, page: u64) -> Result<VecDeque<T>> {
        archive::get(lookup, &Key::Page(self.queue.clone(), page))?
            .ok_or_else(|| Error::damaged("a page of a queue is missing from the archive"))
    }
}
