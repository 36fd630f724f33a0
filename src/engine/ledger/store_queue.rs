//! The queue of threads that wait for a shared store.
//!
//! They get it in order of arrival, but operators and the chat go ahead of agents and auditors.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
    thread::{self, Thread},
    time::{Duration, Instant},
};

/// After this many leases with priority in a row, the other queue gets one.
const PRIORITY_RUN_MAX: usize = 16;

pub(super) struct StoreQueue<T>(Mutex<Waiting<T>>);

struct Waiting<T> {
    /// `None` while a thread has it.
    store: Option<T>,
    with_priority: VecDeque<Thread>,
    others: VecDeque<Thread>,
    priority_run: usize,
}

impl<T> Waiting<T> {
    fn queue(&mut self, has_priority: bool) -> &mut VecDeque<Thread> {
        if has_priority { &mut self.with_priority } else { &mut self.others }
    }

    /// The thread that may take the store now.
    fn next(&self) -> Option<&Thread> {
        let (first, other) = (self.with_priority.front(), self.others.front());
        let next =
            if self.priority_run < PRIORITY_RUN_MAX { first.or(other) } else { other.or(first) };
        next.filter(|_| self.store.is_some())
    }
}

impl<T> StoreQueue<T> {
    pub(super) fn new(store: T) -> Self {
        let (with_priority, others) = Default::default();
        Self(Mutex::new(Waiting { store: Some(store), with_priority, others, priority_run: 0 }))
    }

    fn lock(&self) -> MutexGuard<'_, Waiting<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if the store has not come to it within `limit`.
    pub(super) fn take(&self, has_priority: bool, limit: Duration) -> Option<T> {
        let (me, started, mut waiting) = (thread::current(), Instant::now(), self.lock());
        waiting.queue(has_priority).push_back(me.clone());
        loop {
            if waiting.next().is_some_and(|next| next.id() == me.id()) {
                waiting.queue(has_priority).pop_front();
                let has_overtaken = has_priority && !waiting.others.is_empty();
                waiting.priority_run = if has_overtaken { waiting.priority_run + 1 } else { 0 };
                return waiting.store.take();
            }
            let Some(left) = limit.checked_sub(started.elapsed()) else {
                waiting.queue(has_priority).retain(|other| other.id() != me.id());
                return None;
            };
            drop(waiting);
            thread::park_timeout(left);
            waiting = self.lock();
        }
    }

    pub(super) fn give_back(&self, store: T) {
        let mut waiting = self.lock();
        waiting.store = Some(store);
        let next = waiting.next().cloned();
        drop(waiting);
        next.iter().for_each(Thread::unpark);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn priority_goes_first_and_starves_nobody() {
        let queue = &StoreQueue::new(Vec::new());
        let held = queue.take(false, Duration::ZERO).unwrap();
        assert!(queue.take(true, Duration::ZERO).is_none());
        thread::scope(|scope| {
            for number in 0..20 {
                scope.spawn(move || {
                    let mut order = queue.take(number >= 2, Duration::MAX).unwrap();
                    order.push(number);
                    queue.give_back(order);
                });
                let count = |it: MutexGuard<Waiting<_>>| it.with_priority.len() + it.others.len();
                while count(queue.lock()) <= number {
                    thread::yield_now();
                }
            }
            queue.give_back(held);
        });
        let expected: Vec<usize> = (2..18).chain([0, 18, 19, 1]).collect();
        assert_eq!(queue.take(false, Duration::ZERO).unwrap(), expected);
    }
}
